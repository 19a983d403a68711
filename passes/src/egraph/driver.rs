//! Running equality saturation, with any rules and costs, on the functions of a module.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use tegula_ir::limits::recurse;
use tegula_ir::{Diagnostic, Ir, Location, Op, PassContext, Result};

use super::classes::Tables;
use super::cones::Cones;
use super::cost::{CostModel, Target};
use super::explain::Explainer;
use super::extract::{Extractor, Replacement};
use super::graph::Graph;
use super::graphviz::Drawing;
use super::import::Importer;
use super::remarks;
use super::rule::{Flags, RuleSet};
use super::rulebook::{Candidates, Rulebook};
use super::saturate::{Limits, Saturator};
use super::statistics::{Statistics, Stop};
use super::survey::{Survey, windows};
use crate::analysis::BlockFacts;

/// The most ops that a function may have and still get the whole budget for each. A larger one gets less, down to a
/// part.
const AMPLE_OPS: usize = 8192;
const SMALLEST_PART: usize = 6;

/// How many ops a graph is taken to have beyond its own, so that a small one has room for a few steps.
const SPARE_OPS: usize = 4;

/// Equality saturation, for a pass of your own to run. [`EGRAPH`](super::EGRAPH) is this with the shipped rules.
///
/// ```
/// use tegula_ir::{Ir, PassContext, Result, pass};
/// use tegula_passes::egraph::{RuleSet, Saturation, Target};
///
/// /// Simplifies with one more rule.
/// #[pass("simplify", module)]
/// fn simplify(ir: &mut Ir, context: &PassContext) -> Result {
///     let mut rules = RuleSet::shipped();
///     rules.extend(RuleSet::parse(context.registry(), "(x | y) - y => x & !y", "simplify.rules")?)?;
///     Saturation::new(&rules).costs(&Target::Cpu).run(ir, context)
/// }
/// ```
#[derive(Clone)]
pub struct Saturation<'a> {
    rules: &'a RuleSet,
    costs: &'a dyn CostModel,
    max_iterations: u32,
    nodes_per_op: u16,
    matches_per_op: u16,
    explains: bool,
    counts: bool,
    drawings: Option<PathBuf>,
}

impl<'a> Saturation<'a> {
    /// With these rules alone, [`Target::Generic`], and the bounds that `--egraph` has by default.
    pub fn new(rules: &'a RuleSet) -> Self {
        let (costs, drawings) = (&Target::Generic, None);
        let (max_iterations, nodes_per_op, matches_per_op) = (8, 24, 96);
        Self { rules, costs, max_iterations, nodes_per_op, matches_per_op, explains: false, counts: false, drawings }
    }

    /// Sets what ops cost.
    pub fn costs(self, costs: &'a dyn CostModel) -> Self {
        Self { costs, ..self }
    }

    /// Sets the most iterations on one graph. In each, the rules that shrink terms run out, and the others run once.
    pub fn max_iterations(self, max_iterations: u32) -> Self {
        Self { max_iterations, ..self }
    }

    /// Sets the most nodes that rules may add to a graph, for each op in it.
    pub fn nodes_per_op(self, nodes_per_op: u16) -> Self {
        Self { nodes_per_op, ..self }
    }

    /// Sets the most matches that are tried in a graph, for each op in it.
    pub fn matches_per_op(self, matches_per_op: u16) -> Self {
        Self { matches_per_op, ..self }
    }

    /// Sets whether each replacement gets a remark with the rules that led to it.
    pub fn explain(self, explains: bool) -> Self {
        Self { explains, ..self }
    }

    /// Sets whether a remark says how often each rule matched and applied, and why saturation stopped.
    pub fn statistics(self, counts: bool) -> Self {
        Self { counts, ..self }
    }

    /// Writes each saturated graph into this folder, as Graphviz.
    pub fn draw_into(self, folder: impl Into<PathBuf>) -> Self {
        Self { drawings: Some(folder.into()), ..self }
    }

    /// Simplifies `ir` if it is a function, and all the functions inside it.
    pub fn run(&self, ir: &mut Ir, context: &PassContext) -> Result {
        self.run_reporting(ir, context.threading(), &|ir, diagnostic| context.report(ir, diagnostic))
    }

    pub(super) fn run_reporting(&self, ir: &mut Ir, threading: bool, report: &Report) -> Result {
        let run = Run { options: self, book: Rulebook::new(self.rules), threading, report, total: Mutex::default() };
        remarks::idle_rules(&run.book).for_each(|warning| report(ir, warning));
        run.visit(ir, "")?;
        if self.counts {
            let total = run.total.into_inner().unwrap_or_else(PoisonError::into_inner);
            let remark = Diagnostic::remark(total.summary()).note(&Location::Unknown, total.stops());
            report(ir, remark.note(&Location::Unknown, total.table(&run.book)));
        }
        Ok(())
    }
}

type Report<'a> = dyn Fn(&Ir, Diagnostic) + Sync + 'a;

/// What the functions of a module share.
struct Run<'a> {
    options: &'a Saturation<'a>,
    book: Rulebook<'a>,
    threading: bool,
    report: &'a Report<'a>,
    total: Mutex<Statistics>,
}

impl Run<'_> {
    /// `outer` holds the names of the modules around `ir`.
    fn visit(&self, ir: &mut Ir, outer: &str) -> Result {
        let name = match ir.attr(ir.root(), "sym_name").and_then(|name| name.as_str()) {
            Some(name) if self.options.drawings.is_some() => format!("{outer}{}.", file_name(name)),
            _ => outer.to_owned(),
        };
        if ir.children().next().is_some() {
            ir.for_each_child(self.threading, |child| recurse(|| self.visit(child, &name)))?;
        }
        if ir.function_body().is_some() {
            // egg times each rebuild for its log, and calibrating its real clock would take longer than most kernels do.
            let (stopped, _) = quanta::Clock::mock();
            let statistics = quanta::with_clock(&stopped, || Function::new(self, ir, name).simplify(ir))?;
            self.total.lock().unwrap_or_else(PoisonError::into_inner).add(&statistics);
        }
        Ok(())
    }
}

/// A symbol as part of a file's name. No two give the same.
fn file_name(symbol: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    symbol.bytes().map(|byte| if is_plain(byte) { char::from(byte).into() } else { format!("%{byte:02X}") }).collect()
}

/// The ops of one graph.
struct Part<'a> {
    ops: &'a [Op],
    /// Those that may be replaced.
    roots: &'a [Op],
    /// For a cone, the flags that count in it.
    flags: Option<Flags>,
}

/// The work on one function.
struct Function<'a> {
    run: &'a Run<'a>,
    /// What the names of its drawings start with.
    name: String,
    survey: Survey,
    /// Those of wrapping arithmetic, which a window keeps true. A cone does so only for values that were not poison,
    /// and that is enough for the next cone.
    facts: Arc<BlockFacts>,
    extractor: Extractor<'a>,
    /// What the budget for each op is divided by.
    thrift: usize,
    tables: Option<Tables>,
    candidates: Vec<Candidates>,
    statistics: Statistics,
    has_warned: bool,
}

impl<'a> Function<'a> {
    fn new(run: &'a Run, ir: &Ir, name: String) -> Self {
        let survey = Survey::new(ir);
        let thrift = survey.scopes.iter().map(Vec::len).sum::<usize>().div_ceil(AMPLE_OPS).clamp(1, SMALLEST_PART);
        let (facts, extractor) = (ir.analysis(), Extractor::new(ir, run.options.costs));
        let (tables, candidates, statistics, has_warned) = Default::default();
        Self { run, name, survey, facts, extractor, thrift, tables, candidates, statistics, has_warned }
    }

    /// Cones come first, since an op that a window rebuilds loses its promises.
    fn simplify(mut self, ir: &mut Ir) -> Result<Statistics> {
        let mut cones = Cones::new(ir, &self.survey);
        while let Some(cone) = cones.next(ir, &self.survey, |flags| self.run.book.has_use_for(flags)) {
            self.statistics.cones += 1;
            self.improve(ir, &Part { ops: &cone.ops, roots: &cone.own, flags: Some(cone.flags) })?;
        }
        if self.statistics.replacements > 0 {
            (self.survey, self.facts) = (Survey::new(ir), ir.analysis());
        }
        let all: Vec<Vec<Op>> = self.survey.scopes.iter().flat_map(|ops| windows(ir, ops)).collect();
        for mut ops in all {
            ops.retain(|&op| ir.contains(op));
            self.statistics.windows += 1;
            self.improve(ir, &Part { ops: &ops, roots: &ops, flags: None })?;
        }
        Ok(self.statistics)
    }

    fn improve(&mut self, ir: &mut Ir, part: &Part) -> Result {
        let (mut graph, stop) = self.saturate(ir, part, self.run.options.explains);
        self.statistics.ops += part.ops.len() as u64;
        self.statistics.nodes += graph.capacity() as u64;
        self.statistics.stopped(stop);
        self.draw(ir, &graph, part)?;
        if stop != Stop::Contradiction {
            self.extract(ir, &graph, part);
        } else if part.flags.is_none() && !self.has_warned {
            // The same again, with the log that tells how it came about.
            let counted = std::mem::take(&mut self.statistics);
            self.tables = Some(graph.into_tables());
            (graph, _) = self.saturate(ir, part, true);
            self.statistics = counted;
            if let Some(warning) = remarks::contradiction(&graph, &self.run.book) {
                (self.run.report)(ir, warning);
                self.has_warned = true;
            }
        }
        self.tables = Some(graph.into_tables());
        Ok(())
    }

    fn saturate(&mut self, ir: &Ir, part: &Part, is_logged: bool) -> (Graph, Stop) {
        let empty = Graph::new(self.tables.take().unwrap_or_default(), is_logged);
        let importer = Importer::new(ir, &self.survey, &self.facts, empty);
        let mut graph = match part.flags {
            Some(flags) => importer.cone(part.ops, flags),
            None => importer.window(part.ops),
        };
        let Self { run: Run { options, book, .. }, thrift, candidates, statistics, .. } = self;
        let budget = |each: u16| usize::from(each) * (part.ops.len() + SPARE_OPS) / *thrift;
        let (nodes, matches) = (budget(options.nodes_per_op), budget(options.matches_per_op));
        let (limits, is_cone) = (Limits { iterations: options.max_iterations, nodes, matches }, part.flags.is_some());
        let stop = Saturator { book, candidates, statistics, graph: &mut graph, limits, is_cone }.run();
        (graph, stop)
    }

    fn extract(&mut self, ir: &mut Ir, graph: &Graph, part: &Part) {
        let Self { run: Run { options, book, report, .. }, extractor, statistics, .. } = self;
        let mut explainer = None;
        extractor.improve(ir, graph, part.roots, &mut |ir: &Ir, replacement: &Replacement| {
            statistics.replacements += 1;
            if options.explains {
                let explainer = explainer.get_or_insert_with(|| Explainer::new(graph));
                replacement.built.iter().for_each(|&(value, head)| explainer.define(ir, value, head));
                let steps = explainer.between_values(replacement.old, replacement.new);
                report(ir, remarks::replacement(ir, replacement, &steps, book));
            }
        });
    }

    fn draw(&self, ir: &Ir, graph: &Graph, part: &Part) -> Result {
        let Some(folder) = &self.run.options.drawings else { return Ok(()) };
        let path = folder.join(match part.flags {
            Some(_) => format!("{}cone{}.dot", self.name, self.statistics.cones),
            None => format!("{}{}.dot", self.name, self.statistics.windows),
        });
        let text = Drawing { ir, graph }.to_string();
        let written = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, text));
        written.map_err(|cause| Diagnostic::new(format!("cannot write `{}`: {cause}", path.display())))
    }
}
