//! Reductions and scans along one axis, over one tile or several in step.
//!
//! The combiner takes an element of each source, then another of each, and yields one of each. It has no effects, but
//! may use values from outside.

use std::fmt::Write;

use tegula_ir::interp::{Data, Datum, Scalar};
use tegula_ir::{
    Builder, Env, Eval, Evaluated, Flow, Ir, Op, Parser, Printer, Region, RegionStyle, Result, Syntax, Type, Value,
    Verify, bail, ensure, op,
};

use super::types::{TILE, VALUE, lane_count, shaped};

/// Removes an axis by combining its elements, in any order: the combiner must be associative and commutative. A tile
/// with one axis gives a scalar.
///
/// ```mlir
/// %sums = tile.reduce %x axis 1 : tensor<4x8xf32> to tensor<4xf32> (%a, %b) {
///   %sum = arith.addf %a, %b : f32
///   tile.yield %sum : f32
/// }
/// ```
#[op("tile.reduce", RecursiveEffects, SingleBlock)]
pub struct Reduce {
    #[ty(TILE)]
    pub sources: Vec<Value>,
    pub axis: usize,
    pub combiner: Region,
    #[result]
    #[ty(VALUE)]
    pub results: Vec<Type>,
}

impl Reduce {
    /// Reduces `sources` with the combiner that `combine` builds from the left and the right elements.
    pub fn new(
        b: &mut Builder,
        sources: &[Value],
        axis: usize,
        combine: impl FnOnce(&mut Builder, &[Value], &[Value]) -> Vec<Value>,
    ) -> Self {
        let results = sources.iter().map(|&source| reduced(b.ty(source), axis)).collect();
        Self { sources: sources.to_vec(), axis, combiner: build_combiner(b, sources, combine), results }
    }
}

/// Gives each element combined with all before it along an axis or, in `reverse`, with all after it. The combiner must
/// be associative, and always gets what has been accumulated so far on its left.
///
/// ```mlir
/// %running = tile.scan %x axis 0 reverse : tensor<64xi32> (%a, %b) {
///   %sum = arith.addi %a, %b : i32
///   tile.yield %sum : i32
/// }
/// ```
#[op("tile.scan", RecursiveEffects, SingleBlock, results = sources)]
pub struct Scan {
    #[ty(TILE)]
    pub sources: Vec<Value>,
    pub axis: usize,
    #[attr(unit)]
    pub reverse: bool,
    pub combiner: Region,
}

/// Ends a combiner.
///
/// ```mlir
/// tile.yield %value, %index : f32, i32
/// ```
#[op("tile.yield", Pure, Terminator)]
#[syntax("attr-dict $operands `:` type($operands)")]
pub struct Yield {
    pub operands: Vec<Value>,
}

impl Verify for Yield {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        let is_combining = |parent| ir.is::<Reduce>(parent) || ir.is::<Scan>(parent);
        ensure!(ir.parent_op(op).is_some_and(is_combining), "must end a `tile.reduce` or a `tile.scan`");
        Ok(())
    }
}

fn reduced(source: Type, axis: usize) -> Type {
    shaped(&[&source.shape()[..axis], &source.shape()[axis + 1..]].concat(), source.element())
}

fn elements(ir: &Ir, sources: &[Value]) -> Vec<Type> {
    sources.iter().map(|&source| ir.ty(source).element()).collect()
}

fn build_combiner(
    b: &mut Builder,
    sources: &[Value],
    combine: impl FnOnce(&mut Builder, &[Value], &[Value]) -> Vec<Value>,
) -> Region {
    b.region(&elements(b, sources).repeat(2), |b, arguments| {
        let (left, right) = arguments.split_at(sources.len());
        let operands = combine(b, left, right);
        b.build(Yield { operands });
    })
}

fn verify_combiner(ir: &Ir, op: Op, sources: &[Value], axis: usize, combiner: Region) -> Result {
    let Some(shape) = sources.first().map(|&first| ir.ty(first).shape()) else { bail!("needs a source") };
    ensure!(sources.iter().all(|&source| ir.ty(source).shape() == shape), "needs sources of one shape");
    ensure!(axis < shape.len(), "asks for axis {axis} of a tile of rank {}", shape.len());
    let (elements, &[block]) = (elements(ir, sources), ir.blocks(combiner)) else { bail!("needs a combiner") };
    let arguments = elements.repeat(2);
    ensure!(ir.types(ir.arguments(block)) == arguments, "needs a combiner that takes {}", Type::list(&arguments));
    let yielded = ir.last_op(block).and_then(|last| ir.get::<Yield>(last)).map(|last| ir.types(&last.operands));
    ensure!(yielded.as_ref() == Some(&elements), "needs a `tile.yield` of {}", Type::list(&elements));
    ensure!(ir.is_effect_free(op), "needs a combiner that has no effects");
    Ok(())
}

impl Verify for Reduce {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        verify_combiner(ir, op, &self.sources, self.axis, self.combiner)?;
        let wanted: Vec<Type> = self.sources.iter().map(|&source| reduced(ir.ty(source), self.axis)).collect();
        let plain = self.results.iter().map(|result| shaped(result.shape(), result.element()));
        ensure!(plain.eq(wanted.iter().copied()), "gives {}, not {}", Type::list(&wanted), Type::list(&self.results));
        Ok(())
    }
}

impl Verify for Scan {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        verify_combiner(ir, op, &self.sources, self.axis, self.combiner)
    }
}

/// Reads `%x, %y axis 1 reverse : types`, where `reverse` is taken only if `may_reverse`.
fn parse_sources(parser: &mut Parser, may_reverse: bool) -> Result<(Vec<Value>, usize, bool)> {
    let sources = parser.list(Parser::operand)?;
    parser.expect("axis")?;
    let (axis, reverse) = (parser.integer()?, may_reverse && parser.eat("reverse"));
    parser.attr_dict()?;
    parser.expect(":")?;
    let types = parser.types()?;
    Ok((parser.resolve_all(&sources, &types)?, axis, reverse))
}

/// Reads `(%a, %b) { ... }`.
fn parse_combiner(parser: &mut Parser, sources: &[Value]) -> Result<Region> {
    let types = elements(parser.ir(), sources).repeat(2);
    let names = parser.delimited("(", ")", Parser::argument)?;
    if names.len() != types.len() {
        return Err(parser.error(format!("the combiner needs {} arguments: two for each source", types.len())));
    }
    parser.region(&names.into_iter().zip(types).collect::<Vec<_>>())
}

fn print_sources(printer: &mut Printer, op: Op, sources: &[Value], axis: usize, reverse: bool) {
    let _ = write!(printer.text(" ").values(sources), " axis {axis}{}", if reverse { " reverse" } else { "" });
    printer.attr_dict(op, &["axis", "reverse"]).text(" : ").types_of(sources);
}

fn print_combiner(printer: &mut Printer, combiner: Region) {
    let arguments = printer.ir().arguments(printer.ir().entry(combiner));
    printer.text(" (").values(arguments).text(") ");
    printer.region(combiner, RegionStyle { entry_arguments: false, empty_terminator: true });
}

impl Syntax for Reduce {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (sources, axis, _) = parse_sources(parser, false)?;
        parser.expect("to")?;
        let results = parser.types()?;
        Ok(Self { combiner: parse_combiner(parser, &sources)?, sources, axis, results })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        print_sources(printer, op, &self.sources, self.axis, false);
        print_combiner(printer.text(" to ").types(&self.results), self.combiner);
    }
}

impl Syntax for Scan {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (sources, axis, reverse) = parse_sources(parser, true)?;
        Ok(Self { combiner: parse_combiner(parser, &sources)?, sources, axis, reverse })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        print_sources(printer, op, &self.sources, self.axis, self.reverse);
        print_combiner(printer, self.combiner);
    }
}

/// The row-major positions of each line along `axis`, with the lines in the order of a reduction's result.
fn lines(ty: Type, axis: usize) -> impl Iterator<Item = Vec<usize>> {
    let (length, step) = (ty.shape()[axis] as usize, ty.shape()[axis + 1..].iter().product::<i64>() as usize);
    (0..lane_count(ty) / length).map(move |line| {
        let first = line / step * step * length + line % step;
        (0..length).map(|place| first + place * step).collect()
    })
}

fn elements_at(sources: &[Datum], position: usize) -> Data {
    sources.iter().map(|source| source.lane(position).into()).collect()
}

fn combine(env: &mut Env, combiner: Region, mut left: Data, right: Data) -> Result<Data> {
    left.extend(right);
    Ok(env.run(combiner, &left)?.values)
}

impl Reduce {
    /// Combines by halves, which keeps a float sum about as exact as a device's.
    fn reduce(&self, env: &mut Env, sources: &[Datum], positions: &[usize]) -> Result<Data> {
        if let &[only] = positions {
            return Ok(elements_at(sources, only));
        }
        let (left, right) = positions.split_at(positions.len() / 2);
        let (left, right) = (self.reduce(env, sources, left)?, self.reduce(env, sources, right)?);
        combine(env, self.combiner, left, right)
    }
}

impl Eval for Reduce {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (sources, ty) = (env.data(&self.sources), env.ir.ty(self.sources[0]));
        let mut totals =
            lines(ty, self.axis).map(|line| self.reduce(env, &sources, &line)).collect::<Result<Vec<_>>>()?;
        if ty.rank() == 1 {
            return Ok(Flow::Next(totals.remove(0)));
        }
        Ok(Flow::Next((0..sources.len()).map(|n| totals.iter().map(|total| total[n].lane(0)).collect()).collect()))
    }
}

impl Eval for Scan {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (sources, ty) = (env.data(&self.sources), env.ir.ty(self.sources[0]));
        let mut results = vec![vec![Scalar::POISON; lane_count(ty)]; sources.len()];
        for mut line in lines(ty, self.axis) {
            if self.reverse {
                line.reverse();
            }
            let mut so_far = None;
            for position in line {
                let next = elements_at(&sources, position);
                let total = if let Some(left) = so_far { combine(env, self.combiner, left, next)? } else { next };
                results.iter_mut().zip(&total).for_each(|(result, total)| result[position] = total.lane(0));
                so_far = Some(total);
            }
        }
        Ok(Flow::Next(results.into_iter().map(Datum::from_iter).collect()))
    }
}
