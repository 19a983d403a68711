//! The loop whose iterations may run in any order, or at once.

use std::ops::Range;

use indexmap::IndexSet;
use tegula_ir::constraint::INDEX;
use tegula_ir::interp::{Data, Datum};
use tegula_ir::{
    AffineExpr, AffineMap, Attr, Canonicalize, Diagnostic, Env, Eval, Evaluated, Flow, Ir, Loop, Match, Op,
};
use tegula_ir::{Parser, Printer, Region, RegionStyle, Result, Rewrite, Syntax, Type, Value, Verify, ensure, op};

use super::applied::substitute;
use super::{Applied, Groups, Reductions, Span, Steps, Yield, verify_body};
use crate::arith::{AtomicKind, Build as _, Constant};
use crate::scf::{grid, sharing};

/// Runs its body at every point of a box, in no set order. Each result combines what the body yields for it, and is
/// its reduction's identity if the box is empty. It is undefined behaviour for one iteration to write an element
/// that another touches, unless both do so atomically.
///
/// ```mlir
/// %sum = affine.parallel (%i, %j) = (0, 0) to (8, min(symbol(%n), 8)) step (1, 2) reduce ("addf") -> (f32) {
///   %x = affine.load %a[%i, %j] : memref<8x8xf32>
///   affine.yield %x : f32
/// }
/// ```
#[op("affine.parallel", RecursiveEffects, SingleBlock)]
pub struct Parallel {
    /// Those of `lower_map`, then those of `upper_map`.
    #[ty(INDEX)]
    pub operands: Vec<Value>,
    pub reductions: Reductions,
    #[attr("lowerBoundsMap")]
    pub lower_map: AffineMap,
    #[attr("lowerBoundsGroups")]
    pub lower_groups: Groups,
    #[attr("upperBoundsMap")]
    pub upper_map: AffineMap,
    #[attr("upperBoundsGroups")]
    pub upper_groups: Groups,
    pub steps: Steps,
    pub body: Region,
    #[result]
    pub results: Vec<Type>,
}

impl Parallel {
    /// The loop with one dimension for each of `spans`, and one result for each of `reductions`.
    pub fn new(spans: &[Span], reductions: &[(AtomicKind, Type)], body: Region) -> Self {
        let (lower, lower_groups) = join(spans.iter().map(|span| &span.lower));
        let (upper, upper_groups) = join(spans.iter().map(|span| &span.upper));
        let (kinds, results) = reductions.iter().copied().unzip();
        Self {
            operands: [lower.operands, upper.operands].concat(),
            reductions: Reductions(kinds),
            lower_map: lower.map,
            lower_groups,
            upper_map: upper.map,
            upper_groups,
            steps: Steps(spans.iter().map(|span| span.step).collect()),
            body,
            results,
        }
    }

    /// The bounds and step of each dimension.
    pub fn spans(&self) -> Vec<Span> {
        let (lower, upper) = self.bounds();
        let bounds = split(&lower, &self.lower_groups).zip(split(&upper, &self.upper_groups));
        bounds.zip(self.steps.iter()).map(|((lower, upper), &step)| Span { lower, upper, step }).collect()
    }

    /// The indices of a loop that has one dimension, numbers as its bounds, and a step of 1.
    pub fn constant_range(&self) -> Option<Range<i64>> {
        (*self.steps == [1]).then_some(self.lower_map.as_constant()?..self.upper_map.as_constant()?)
    }

    fn bounds(&self) -> (Applied, Applied) {
        let (lower, upper) = self.operands.split_at(self.lower_map.inputs().min(self.operands.len()));
        (Applied::new(&self.lower_map, lower), Applied::new(&self.upper_map, upper))
    }

    fn identities(&self) -> impl Iterator<Item = Attr> {
        self.reductions.iter().zip(&self.results).map(|(kind, &ty)| kind.identity(ty))
    }
}

/// One map with the results of all the `parts`, and how many each gave.
fn join<'a>(parts: impl Iterator<Item = &'a Applied>) -> (Applied, Groups) {
    let (mut dims, mut symbols) = (IndexSet::new(), IndexSet::new());
    let (mut results, mut groups) = (Vec::new(), Vec::new());
    for Applied { map, operands } in parts {
        let renumber = |(position, &value): (usize, &Value)| match position < map.dims() {
            true => AffineExpr::Dim(dims.insert_full(value).0),
            false => AffineExpr::Symbol(symbols.insert_full(value).0),
        };
        results.extend(substitute(map, &operands.iter().enumerate().map(renumber).collect::<Vec<_>>()));
        groups.push(map.results().len());
    }
    let map = AffineMap::new(dims.len(), symbols.len(), results);
    (Applied { map, operands: dims.into_iter().chain(symbols).collect() }, Groups(groups))
}

/// The inverse of [`join`].
fn split(Applied { map, operands }: &Applied, groups: &[usize]) -> impl Iterator<Item = Applied> {
    let mut results = map.results().iter().cloned();
    groups.iter().map(move |&size| {
        Applied::new(&AffineMap::new(map.dims(), map.symbols(), results.by_ref().take(size).collect()), operands)
    })
}

/// Reads `(bound, keyword(bound, bound), ...)`.
fn parse_bounds(parser: &mut Parser, keyword: &str) -> Result<Vec<Applied>> {
    parser.delimited("(", ")", |parser| {
        let (map, operands) = match parser.eat(keyword) {
            true => parser.affine_map_of_operands("(", ")")?,
            false => parser.affine_expr_of_operands()?,
        };
        Ok(Applied { map, operands })
    })
}

fn print_bounds<'a>(printer: &mut Printer, bounds: impl Iterator<Item = &'a Applied>, keyword: &str) {
    printer.text("(").list(bounds, |printer, Applied { map, operands }| {
        match map.results() {
            [_] => printer.affine_map_of_operands(map, operands),
            _ => printer.text(keyword).text("(").affine_map_of_operands(map, operands).text(")"),
        };
    });
    printer.text(")");
}

fn parse_kind(parser: &mut Parser) -> Result<AtomicKind> {
    let (location, name) = (parser.location(), parser.string()?);
    AtomicKind::from_keyword(&name).ok_or_else(|| Diagnostic::new(format!("`{name}` is no reduction")).at(&location))
}

impl Syntax for Parallel {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let indices = parser.delimited("(", ")", |parser| Ok((parser.argument()?, Type::INDEX)))?;
        parser.expect("=")?;
        let lower = parse_bounds(parser, "max")?;
        parser.expect("to")?;
        let (upper, count) = (parse_bounds(parser, "min")?, indices.len());
        let steps = if parser.eat("step") { parser.delimited("(", ")", Parser::integer)? } else { vec![1; count] };
        ensure!([lower.len(), upper.len(), steps.len()] == [count; 3], "expected bounds and steps for {count} indices");
        let kinds = if parser.eat("reduce") { parser.delimited("(", ")", parse_kind)? } else { Vec::new() };
        let (results, body) = (parser.arrow_types()?, parser.region(&indices)?);
        parser.ensure_terminator(body, Yield { operands: Vec::new() });
        parser.attr_dict()?;
        let spans = lower.into_iter().zip(upper).zip(steps).map(|((lower, upper), step)| Span { lower, upper, step });
        Ok(Self { reductions: Reductions(kinds), results, ..Self::new(&spans.collect::<Vec<_>>(), &[], body) })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        let (ir, spans) = (printer.ir(), self.spans());
        printer.text(" (").values(ir.arguments(ir.entry(self.body))).text(") = ");
        print_bounds(printer, spans.iter().map(|span| &span.lower), "max");
        print_bounds(printer.text(" to "), spans.iter().map(|span| &span.upper), "min");
        if self.steps.iter().any(|&step| step != 1) {
            printer.text(" step (").list(self.steps.iter(), |printer, step| _ = printer.text(&step.to_string()));
            printer.text(")");
        }
        if !self.results.is_empty() {
            let names = self.reductions.iter().map(|kind| Attr::string(kind.keyword()));
            printer.text(" reduce (").list(names, |printer, name| _ = printer.attr(&name));
            printer.text(") -> (").types(&self.results).text(")");
        }
        printer.text(" ").region(self.body, RegionStyle { entry_arguments: false, empty_terminator: false });
        let shown =
            ["reductions", "lowerBoundsMap", "lowerBoundsGroups", "upperBoundsMap", "upperBoundsGroups", "steps"];
        printer.attr_dict(op, &shown);
    }
}

impl Verify for Parallel {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        let (lower, upper) = self.bounds();
        for (bound, groups) in [(lower, &self.lower_groups), (upper, &self.upper_groups)] {
            ensure!(groups.len() == self.steps.len(), "has {} bounds for {} steps", groups.len(), self.steps.len());
            let grouped: usize = groups.iter().sum();
            ensure!(grouped == bound.map.results().len(), "groups {grouped} results of `{}`", bound.map);
            bound.verify(ir, bound.map.dims())?;
        }
        let (kinds, results) = (self.reductions.len(), self.results.len());
        ensure!(kinds == results, "has {kinds} reductions for {results} results");
        for (kind, &ty) in self.reductions.iter().zip(&self.results) {
            ensure!(
                *kind != AtomicKind::Assign && kind.accepts(ty) && !ty.is_memref(),
                "cannot reduce {ty} with `{}`",
                kind.keyword()
            );
        }
        verify_body(ir, op, self.body, &vec![Type::INDEX; self.steps.len()])
    }
}

fn combine(kind: AtomicKind, ty: Type, total: &Datum, value: &Datum) -> Datum {
    let lane = |lane| kind.apply(ty.element(), total.lane(lane), value.lane(lane));
    if ty.element() == ty { lane(0).into() } else { (0..total.lanes().len()).map(lane).collect() }
}

impl Eval for Parallel {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let mut totals: Data = self.identities().map(|attr| Datum::from_attr(&attr)).collect::<Result<_>>()?;
        let backwards = env.machine.choices.runs_backwards();
        let axes: Vec<_> = self.spans().iter().map(|span| span.indices(env, backwards)).collect::<Result<_>>()?;
        let run = env.start_parallel_run(sharing::tolerates);
        grid::for_each_point(&axes, |point| {
            let yielded = env.run_iteration(run, point, self.body, point)?.values;
            for (slot, total) in totals.iter_mut().enumerate() {
                *total = combine(self.reductions[slot], self.results[slot], total, &yielded[slot]);
            }
            Ok(())
        })?;
        Ok(Flow::Next(totals))
    }
}

impl Loop for Parallel {
    fn repeated(&self) -> Vec<Region> {
        vec![self.body]
    }

    fn trip_count(&self, ir: &Ir) -> Option<u64> {
        self.spans().iter().try_fold(1u64, |count, span| count.checked_mul(span.trip_count(ir)?))
    }
}

impl Canonicalize for Parallel {
    fn canonicalize(self, m: Match) -> Rewrite {
        let spans = self.spans();
        if spans.iter().any(|span| span.trip_count(&m) == Some(0)) {
            return m.rewrite(|b| self.identities().map(|value| b.value(Constant { value })).collect());
        }
        if self.trip_count(&m) == Some(1) {
            let starts: Vec<i64> = spans.iter().filter_map(|span| Some(span.constant_range(&m)?.start)).collect();
            return m.rewrite(|b| {
                let point: Vec<Value> = starts.into_iter().map(|start| b.index(start)).collect();
                let yielded = b.inline_body(self.body, &point);
                let reduce = |((kind, value), yielded): ((&AtomicKind, Attr), Value)| {
                    let identity = b.value(Constant { value });
                    kind.combine(b, identity, yielded)
                };
                self.reductions.iter().zip(self.identities()).zip(yielded).map(reduce).collect()
            });
        }
        let (lower, upper) = self.bounds();
        let simpler = (lower.simplified(&m), upper.simplified(&m));
        m.require(simpler != (None, None))?;
        let (lower, upper) = (simpler.0.unwrap_or(lower), simpler.1.unwrap_or(upper));
        let operands = [lower.operands, upper.operands].concat();
        m.update(|op: &mut Self| (op.lower_map, op.upper_map, op.operands) = (lower.map, upper.map, operands))
    }
}
