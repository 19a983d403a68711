//! Combining the lanes along some axes.

use smallvec::smallvec;
use tegula_ir::constraint::{VECTOR, element_of};
use tegula_ir::interp::Datum;
use tegula_ir::{AttrValue, Env, Eval, Evaluated, Flow, Ir, Op, Parser, Printer, Result, Syntax, Unresolved, Value};
use tegula_ir::{Type, Verify, ensure, op};

use super::attributes::{CombiningKind, parse_case, print_case};
use super::mask::Enabled;
use super::shape::{Axis, WITH_AXES, axes, lanes, ravel, unravel, vector_or_element, verify_result};
use crate::arith::FastMath;

/// Reads `<kind>, %operand, ...`.
fn parse_start(parser: &mut Parser) -> Result<(CombiningKind, Vec<Unresolved>)> {
    let kind = parse_case(parser)?;
    parser.expect(",")?;
    Ok((kind, parser.list(Parser::operand)?))
}

fn print_start(printer: &mut Printer, kind: CombiningKind, op: Op) {
    print_case(printer, &kind);
    let operands = printer.ir().operands(op);
    printer.text(", ").values(operands);
}

/// Reads `: type separator type`.
fn parse_types(parser: &mut Parser, separator: &str) -> Result<[Type; 2]> {
    let first = parser.colon_type()?;
    parser.expect(separator)?;
    Ok([first, parser.ty()?])
}

/// Combines the lanes of a vector of one axis, in order, starting from `acc`. Without one a float sum starts from +0.
///
/// ```mlir
/// %sum = vector.reduction <add>, %v, %acc fastmath<reassoc> : vector<8xf32> into f32
/// ```
#[op("vector.reduction", Pure, result = element_of(vector))]
pub struct Reduction {
    pub kind: CombiningKind,
    #[ty(VECTOR)]
    pub vector: Value,
    #[ty(element_of(vector))]
    pub acc: Option<Value>,
    #[attr(default)]
    pub fastmath: FastMath,
}

impl Syntax for Reduction {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (kind, names) = parse_start(parser)?;
        ensure!(names.len() <= 2, "expected a vector, and at most an accumulator after it");
        let fastmath = if parser.eat("fastmath") { Some(FastMath::parse(parser)?) } else { None };
        parser.attr_dict()?;
        let fastmath = fastmath.or(parser.take_attr("fastmath")?).unwrap_or_default();
        let types = parse_types(parser, "into")?;
        ensure!(types[0].element() == types[1], "cannot reduce {} into {}", types[0], types[1]);
        let operands = parser.resolve_all(&names, &types[..names.len()])?;
        Ok(Self { kind, vector: operands[0], acc: operands.get(1).copied(), fastmath })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        print_start(printer, self.kind, op);
        if self.fastmath != FastMath::default() {
            self.fastmath.print(printer.text(" fastmath"));
        }
        let ty = printer.ir().ty(self.vector);
        printer.attr_dict(op, &["kind", "fastmath"]).text(" : ").ty(ty).text(" into ").ty(ty.element());
    }
}

impl Verify for Reduction {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let ty = ir.ty(self.vector);
        ensure!(ty.rank() <= 1, "reduces one axis, but {ty} has {}", ty.rank());
        self.kind.verify(ty.element())
    }
}

impl Eval for Reduction {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (enabled, ty) = (Enabled::of(env)?, env.result_type());
        let is_float_sum = self.kind == CombiningKind::Add && ty.is_float();
        let start = self.acc.map(|acc| env.scalar(acc)).or(is_float_sum.then_some(0.into()));
        let lanes = env.get(self.vector).lanes().iter().enumerate().filter(|(lane, _)| enabled.has(*lane));
        let total = start.into_iter().chain(lanes.map(|(_, &scalar)| scalar)).reduce(self.kind.combiner(ty)?);
        let identity = || self.kind.on(ty)?.identity(ty).as_bits();
        Ok(total.unwrap_or_else(|| identity().into()).into())
    }
}

/// Combines the lanes along the axes `reduction_dims` into `acc`, in row-major order.
///
/// ```mlir
/// %rows = vector.multi_reduction <add>, %v, %acc [1] : vector<4x8xf32> to vector<4xf32>
/// ```
#[op("vector.multi_reduction", Pure, result = acc)]
pub struct MultiReduction {
    pub kind: CombiningKind,
    #[ty(WITH_AXES)]
    pub source: Value,
    pub acc: Value,
    pub reduction_dims: Vec<usize>,
}

impl MultiReduction {
    /// Those of the items, one for each axis, whose axes are not reduced.
    fn kept<T>(&self, items: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
        items.into_iter().enumerate().filter(|(axis, _)| !self.reduction_dims.contains(axis)).map(|(_, item)| item)
    }
}

impl Syntax for MultiReduction {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (kind, names) = parse_start(parser)?;
        parser.attr_dict()?;
        let (reduction_dims, types) = (Vec::parse(parser)?, parse_types(parser, "to")?);
        let operands = parser.resolve_all(&names, &types)?;
        Ok(Self { kind, source: operands[0], acc: operands[1], reduction_dims })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        print_start(printer, self.kind, op);
        self.reduction_dims.print(printer.attr_dict(op, &["kind", "reduction_dims"]).text(" "));
        printer.text(" : ").type_of(self.source).text(" to ").type_of(self.acc);
    }
}

impl Verify for MultiReduction {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let source = ir.ty(self.source);
        ensure!(self.reduction_dims.iter().all(|&axis| axis < source.rank()), "reduces an axis that {source} lacks");
        let kept: Vec<Axis> = self.kept(axes(source)).collect();
        verify_result(ir.ty(self.acc), vector_or_element(&kept, source.element()))
    }
}

impl Eval for MultiReduction {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (enabled, source, result) = (Enabled::of(env)?, env.ir.ty(self.source), env.result_type());
        let (combine, mut totals) = (self.kind.combiner(source.element())?, env.get(self.acc).lanes().to_vec());
        for (lane, &scalar) in env.get(self.source).lanes().iter().enumerate().filter(|(lane, _)| enabled.has(*lane)) {
            let total = &mut totals[ravel(self.kept(unravel(lane, source.shape())), result.shape())];
            *total = combine(*total, scalar);
        }
        Ok(super::datum(result, totals).into())
    }
}

/// The running totals along one axis, and the last of them. An exclusive scan starts from `initial` and leaves out
/// each lane's own value. An inclusive one starts from the first lane.
///
/// ```mlir
/// %sums, %last = vector.scan <add>, %v, %zeros {inclusive = true, reduction_dim = 1 : i64}
///     : vector<4x8xf32>, vector<4xf32>
/// ```
#[op("vector.scan", Pure, totals = source, last = initial)]
pub struct Scan {
    pub kind: CombiningKind,
    #[ty(WITH_AXES)]
    pub source: Value,
    #[ty(VECTOR)]
    pub initial: Value,
    pub reduction_dim: usize,
    pub inclusive: bool,
}

impl Syntax for Scan {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (kind, names) = parse_start(parser)?;
        parser.attr_dict()?;
        let (Some(reduction_dim), Some(inclusive)) =
            (parser.take_attr("reduction_dim")?, parser.take_attr("inclusive")?)
        else {
            return Err(parser.error("expected the attributes `inclusive` and `reduction_dim`"));
        };
        let types = parse_types(parser, ",")?;
        let operands = parser.resolve_all(&names, &types)?;
        Ok(Self { kind, source: operands[0], initial: operands[1], reduction_dim, inclusive })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        print_start(printer, self.kind, op);
        printer.attr_dict(op, &["kind"]).text(" : ").types_of(&[self.source, self.initial]);
    }
}

impl Verify for Scan {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (source, initial) = (ir.ty(self.source), ir.ty(self.initial));
        ensure!(self.reduction_dim < source.rank(), "scans an axis that {source} lacks");
        let mut others = source.shape().to_vec();
        others.remove(self.reduction_dim);
        let fits = initial.shape() == others && initial.element() == source.element();
        ensure!(fits, "cannot start a scan of {source} from {initial}");
        self.kind.verify(source.element())
    }
}

impl Eval for Scan {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (ty, source) = (env.ir.ty(self.source), env.get(self.source).lanes());
        let (length, stride) = (ty.shape()[self.reduction_dim] as usize, lanes(&ty.shape()[self.reduction_dim + 1..]));
        let (combine, mut last) = (self.kind.combiner(ty.element())?, env.get(self.initial).lanes().to_vec());
        let totals = (0..source.len()).map(|lane| {
            let total = &mut last[lane / (stride * length) * stride + lane % stride];
            *total = match (self.inclusive, lane / stride % length) {
                (true, 0) => source[lane],
                (true, _) => combine(*total, source[lane]),
                (false, 0) => *total,
                (false, _) => combine(*total, source[lane - stride]),
            };
            *total
        });
        let totals: Datum = totals.collect();
        Ok(Flow::Next(smallvec![totals, last.into_iter().collect()]))
    }
}
