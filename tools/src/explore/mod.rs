//! One HTML page that shows a program after each pass, and which source lines each of its lines came from.
//!
//! A [`Recorder`] turns each state of the program into a [`Step`]: lines of text, each with its origins. Those of IR
//! are its ops' locations, and those of LLVM IR and PTX are read from their debug information. A [`Page`] writes the
//! steps as plain elements, which its script only shows, hides and lights up.

mod debug_info;
mod diff;
mod page;

use std::time::{Duration, Instant};

use tegula_ir::{Ir, Location, Name, Observer, Pass, PassManager, Pipeline, PrintOptions, Registry, Result};

pub(crate) use self::page::Page;
use crate::opt::statistics::OpCounts;

/// A line of a source file.
#[derive(Clone, Copy, PartialEq)]
struct Origin {
    file: Name,
    line: u32,
}

struct Line {
    text: String,
    /// For inlined code, the callee's line and then each call's.
    origins: Vec<Origin>,
}

/// The program at one point on its way.
pub(crate) struct Step {
    name: &'static str,
    lines: Vec<Line>,
    /// The time of the pass that made it, its verification included.
    time: Option<Duration>,
    /// Only IR has these.
    counts: Option<OpCounts>,
}

/// Collects the steps.
pub(crate) struct Recorder {
    steps: Vec<Step>,
    pass_start: Instant,
}

impl Recorder {
    pub(crate) fn new(input: &Ir) -> Self {
        Self { steps: vec![Step::of_ir("input", input, None)], pass_start: Instant::now() }
    }

    pub(crate) fn run(&mut self, registry: &Registry, pipeline: &Pipeline, ir: &mut Ir) -> Result {
        PassManager::new(registry).observe(self).run(pipeline, ir)
    }

    pub(crate) fn add_llvm(&mut self, text: &str) {
        self.steps.push(Step { name: "LLVM IR", lines: debug_info::llvm_lines(text), time: None, counts: None });
    }

    pub(crate) fn add_assembly(&mut self, name: &'static str, text: &str) {
        self.steps.push(Step { name, lines: debug_info::assembly_lines(text), time: None, counts: None });
    }

    pub(crate) fn steps(&self) -> &[Step] {
        &self.steps
    }
}

impl Observer for Recorder {
    fn before(&mut self, _: &'static Pass, _: &Ir) -> Result {
        self.pass_start = Instant::now();
        Ok(())
    }

    fn after(&mut self, pass: &'static Pass, ir: &Ir) -> Result {
        self.steps.push(Step::of_ir(pass.name(), ir, Some(self.pass_start.elapsed())));
        Ok(())
    }
}

impl Step {
    fn of_ir(name: &'static str, ir: &Ir, time: Option<Duration>) -> Self {
        let (text, locations) = ir.print_traced(&PrintOptions::default());
        let (mut locations, mut end) = (locations.iter().peekable(), 0);
        let lines = text.split_inclusive('\n').map(|text| {
            end += text.len();
            let on_this_line = std::iter::from_fn(|| locations.next_if(|(offset, _)| *offset < end));
            Line { text: text.trim_end().into(), origins: on_this_line.flat_map(|(_, at)| origins(at)).collect() }
        });
        Self { name, lines: lines.collect(), time, counts: Some(OpCounts::of(ir)) }
    }
}

/// Every line that `location` names, innermost first.
fn origins(location: &Location) -> Vec<Origin> {
    let (mut found, mut pending) = (Vec::new(), vec![location]);
    while let Some(location) = pending.pop() {
        match location {
            Location::Named(_, inner) => pending.push(inner),
            Location::CallSite(site) => pending.extend([&site.1, &site.0]),
            Location::Fused(fused) => pending.extend(fused.1.iter().rev()),
            _ => found.extend(location.position().map(|at| Origin { file: at.file, line: at.line })),
        }
    }
    // The module that the parser puts around a file is at line 0.
    found.retain(|origin| origin.line > 0);
    found
}
