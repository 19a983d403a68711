//! The sequential loop.

use std::ops::Range;

use tegula_ir::constraint::INDEX;
use tegula_ir::interp::{Data, Datum};
use tegula_ir::{AffineExpr, AffineMap, AttrValue, Canonicalize, Env, Eval, Evaluated, Flow, Forwarding, Ir, Loop};
use tegula_ir::{Channel, ensure, op};
use tegula_ir::{Match, Op, Parser, Printer, Region, RegionStyle, Result, Rewrite, Syntax, Type, Value, Verify};

use super::applied::evaluate;
use super::{Applied, Step, Yield, verify_body};
use crate::arith::Build as _;
use crate::scf::{channels, grid};

/// The indices that one loop, or one dimension of a parallel loop, runs through.
#[derive(Clone, Debug)]
pub struct Span {
    /// The first index is the greatest of these.
    pub lower: Applied,
    /// Every index is below each of these.
    pub upper: Applied,
    /// The distance between indices, which is positive.
    pub step: i64,
}

impl Span {
    /// The bounds, if they are constants.
    pub fn constant_range(&self, ir: &Ir) -> Option<Range<i64>> {
        Some(self.lower.constants(ir)?.into_iter().max()?..self.upper.constants(ir)?.into_iter().min()?)
    }

    /// The number of indices, if the bounds are constants.
    pub fn trip_count(&self, ir: &Ir) -> Option<u64> {
        let Range { start, end } = self.constant_range(ir)?;
        Some(if start < end { end.abs_diff(start).div_ceil(self.step as u64) } else { 0 })
    }

    /// The indices at run time, from last to first if `backwards`.
    pub(super) fn indices(&self, env: &Env, backwards: bool) -> Result<impl Iterator<Item = Datum> + Clone + use<>> {
        let bounds = |bound: &Applied| evaluate(env, &bound.map, &bound.operands, "a loop bound");
        let start = bounds(&self.lower)?.into_iter().fold(i64::MIN, i64::max);
        let end = bounds(&self.upper)?.into_iter().fold(i64::MAX, i64::min);
        Ok(grid::axis(start..end, self.step as u64, backwards))
    }
}

/// Runs its body from the greatest lower bound up to, but not including, the least upper bound. The body takes the
/// index and the carried values, and yields their next values; the last of those are the results.
///
/// ```mlir
/// %total = affine.for %i = 0 to min affine_map<()[s0] -> (s0, 64)>()[%n] step 2 iter_args(%sum = %zero) -> (f32) {
///   %next = arith.addf %sum, %x : f32
///   affine.yield %next : f32
/// }
/// ```
#[op("affine.for", RecursiveEffects, SingleBlock, results = inits)]
pub struct For {
    #[ty(INDEX)]
    pub lower_operands: Vec<Value>,
    #[ty(INDEX)]
    pub upper_operands: Vec<Value>,
    pub inits: Vec<Value>,
    #[attr("lowerBoundMap")]
    pub lower_map: AffineMap,
    #[attr("upperBoundMap")]
    pub upper_map: AffineMap,
    pub step: Step,
    pub body: Region,
}

impl For {
    /// The loop over `span`.
    pub fn new(Span { lower, upper, step }: Span, inits: Vec<Value>, body: Region) -> Self {
        let (lower_operands, upper_operands) = (lower.operands, upper.operands);
        Self {
            lower_operands,
            upper_operands,
            inits,
            lower_map: lower.map,
            upper_map: upper.map,
            step: Step(step),
            body,
        }
    }

    /// Its bounds and step.
    pub fn span(&self) -> Span {
        let lower = Applied::new(&self.lower_map, &self.lower_operands);
        Span { lower, upper: Applied::new(&self.upper_map, &self.upper_operands), step: *self.step }
    }
}

/// Reads a number, a symbol or an applied map. A map with several results must follow `keyword`.
fn parse_bound(parser: &mut Parser, keyword: &str) -> Result<Applied> {
    let has_keyword = parser.eat(keyword);
    if parser.peek("%") {
        let name = parser.operand()?;
        let map = AffineMap::new(0, 1, vec![AffineExpr::Symbol(0)]);
        return Ok(Applied { map, operands: vec![parser.resolve(name, Type::INDEX)?] });
    }
    if parser.peek_integer() {
        return Ok(Applied::new(&AffineMap::constants(&[parser.integer()?]), &[]));
    }
    let map = AffineMap::parse(parser)?;
    if map.results().len() > 1 && !has_keyword {
        return Err(parser.error(format!("a bound with several results needs `{keyword}` before it")));
    }
    Applied::parse_operands(parser, map)
}

fn print_bound(printer: &mut Printer, bound: &Applied, keyword: &str) {
    match (bound.map.results(), &*bound.operands) {
        ([AffineExpr::Constant(number)], []) => _ = printer.text(&number.to_string()),
        ([AffineExpr::Symbol(0)], &[symbol]) => _ = printer.value(symbol),
        ([_], _) => bound.print_operands(printer.attr(&bound.map.to_attr())),
        _ => bound.print_operands(printer.text(keyword).text(" ").attr(&bound.map.to_attr())),
    }
}

impl Syntax for For {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let mut arguments = vec![(parser.argument()?, Type::INDEX)];
        parser.expect("=")?;
        let lower = parse_bound(parser, "max")?;
        parser.expect("to")?;
        let upper = parse_bound(parser, "min")?;
        let step = if parser.eat("step") { parser.integer()? } else { 1 };
        let mut inits = Vec::new();
        if parser.eat("iter_args") {
            let pairs = parser.delimited("(", ")", |parser| {
                let name = parser.argument()?;
                parser.expect("=")?;
                Ok((name, parser.operand()?))
            })?;
            let ((names, operands), types): ((Vec<_>, Vec<_>), _) = (pairs.into_iter().unzip(), parser.arrow_types()?);
            inits = parser.resolve_all(&operands, &types)?;
            arguments.extend(names.into_iter().zip(types));
        }
        let body = parser.region(&arguments)?;
        parser.ensure_terminator(body, Yield { operands: Vec::new() });
        parser.attr_dict()?;
        Ok(Self::new(Span { lower, upper, step }, inits, body))
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        let (ir, span) = (printer.ir(), self.span());
        let arguments = ir.arguments(ir.entry(self.body));
        print_bound(printer.text(" ").value(arguments[0]).text(" = "), &span.lower, "max");
        print_bound(printer.text(" to "), &span.upper, "min");
        if span.step != 1 {
            printer.text(&format!(" step {}", span.step));
        }
        if !self.inits.is_empty() {
            printer.text(" iter_args(").list(arguments[1..].iter().zip(&self.inits), |printer, (&carried, &init)| {
                printer.value(carried).text(" = ").value(init);
            });
            printer.text(") -> (").types_of(&self.inits).text(")");
        }
        printer.text(" ").region(self.body, RegionStyle { entry_arguments: false, empty_terminator: false });
        printer.attr_dict(op, &["lowerBoundMap", "upperBoundMap", "step"]);
    }
}

impl Verify for For {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        let Span { lower, upper, .. } = self.span();
        for bound in [lower, upper] {
            ensure!(!bound.map.results().is_empty(), "needs at least one result in each bound");
            bound.verify(ir, bound.map.dims())?;
        }
        verify_body(ir, op, self.body, &[vec![Type::INDEX], ir.types(&self.inits)].concat())
    }
}

impl Eval for For {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let mut carried = env.data(&self.inits);
        for index in self.span().indices(env, false)? {
            let arguments: Data = std::iter::once(index).chain(carried).collect();
            carried = env.run(self.body, &arguments)?.values;
        }
        Ok(Flow::Next(carried))
    }
}

impl Loop for For {
    fn repeated(&self) -> Vec<Region> {
        vec![self.body]
    }

    fn counters(&self, ir: &Ir) -> Vec<tegula_ir::Counter> {
        let range = self.span().constant_range(ir).filter(|range| range.end.checked_add(*self.step).is_some());
        let Some(Range { start, end }) = range else { return Vec::new() };
        let [lower, upper, step] =
            [start, end, *self.step].map(|bound| tegula_ir::Attr::int(Type::INDEX, bound).into());
        vec![tegula_ir::Counter {
            variable: ir.arguments(ir.entry(self.body))[0],
            lower,
            upper,
            step,
            is_unsigned: false,
        }]
    }

    fn trip_count(&self, ir: &Ir) -> Option<u64> {
        self.span().trip_count(ir)
    }
}

impl Forwarding for For {
    fn channels(&self, ir: &Ir, op: Op) -> Vec<Channel> {
        let (body, first_init) = (ir.entry(self.body), ir.operands(op).len() - self.inits.len());
        let sources = [(op, first_init), (ir.terminator(body), 0)];
        channels::parallel(&sources, &[&ir.arguments(body)[1..], &ir.results(op).to_vec()])
    }
}

impl Canonicalize for For {
    fn canonicalize(self, m: Match) -> Rewrite {
        let span = self.span();
        let entry = m.entry(self.body);
        let is_idle = m.first_op(entry) == m.last_op(entry) && m.yielded(self.body) == &m.arguments(entry)[1..];
        match (span.trip_count(&m), span.constant_range(&m)) {
            (trips, _) if trips == Some(0) || is_idle => m.replace(&self.inits),
            (Some(1), Some(range)) => m.rewrite(|b| {
                let arguments = [vec![b.index(range.start)], self.inits].concat();
                b.inline_body(self.body, &arguments)
            }),
            _ => {
                let (lower, upper) = (span.lower.simplified(&m), span.upper.simplified(&m));
                if lower.is_none() && upper.is_none() {
                    return channels::prune(m);
                }
                let span = Span { lower: lower.unwrap_or(span.lower), upper: upper.unwrap_or(span.upper), ..span };
                m.update(|op: &mut Self| *op = Self::new(span, self.inits, self.body))
            }
        }
    }
}
