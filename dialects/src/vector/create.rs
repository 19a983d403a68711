//! Making vectors out of scalars and smaller vectors.

use tegula_ir::constraint::{Constraint, INDEX, VECTOR, element_of};
use tegula_ir::interp::{Datum, Scalar};
use tegula_ir::{Env, Eval, Evaluated, Fold, Folded, Ir, Op, Result, Type, Value, Verify};
use tegula_ir::{Flow, Parser, Printer, Syntax, ensure, op};

use super::moves::{Lane, Moves};
use super::shape::{Axis, FIXED, axes, lanes, ravel, unravel};

const INDEX_VECTOR: Constraint = Constraint::new("a vector of index with one axis", |ty| {
    ty.is_vector() && ty.rank() == 1 && ty.element() == Type::INDEX
});

/// Repeats a scalar, or repeats a vector along new leading axes and along its axes of size 1.
///
/// ```mlir
/// %v = vector.broadcast %x : f32 to vector<8xf32>
/// ```
#[op("vector.broadcast", Total)]
#[syntax("$source attr-dict `:` type($source) `to` type($result)")]
pub struct Broadcast {
    pub source: Value,
    #[result]
    #[ty(VECTOR)]
    pub result: Type,
}

pub(super) fn can_broadcast(source: Type, result: Type) -> bool {
    let mut pairs = axes(source).into_iter().rev().zip(axes(result).into_iter().rev());
    let stretches = source.is_vector()
        && source.element() == result.element()
        && source.rank() <= result.rank()
        && pairs.all(|(from, to)| from == Axis::UNIT || from == to);
    result.is_vector() && (source == result.element() || stretches)
}

impl Verify for Broadcast {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (source, result) = (ir.ty(self.source), self.result);
        ensure!(can_broadcast(source, result), "cannot broadcast {source} to {result}");
        Ok(())
    }
}

impl Moves for Broadcast {
    fn origin(&self, ir: &Ir, lane: usize) -> Option<Lane> {
        let (from, to) = (ir.ty(self.source).shape(), self.result.shape());
        let point = unravel(lane, to).into_iter().skip(to.len() - from.len());
        Some((self.source, ravel(point.zip(from).map(|(index, size)| index % size), from)))
    }
}

impl Eval for Broadcast {
    fn eval(&self, env: &mut Env) -> Evaluated {
        if env.ir.ty(self.source).is_vector() {
            return self.run(env);
        }
        Ok(Datum::splat(self.result, env.scalar(self.source))?.into())
    }
}

impl Fold for Broadcast {
    fn fold(&self, _: &Ir) -> Option<Folded> {
        Some(self.source.into())
    }
}

/// The indices 0, 1, 2 and so on.
///
/// ```mlir
/// %lanes = vector.step : vector<8xindex>
/// ```
#[op("vector.step", Total)]
#[syntax("attr-dict `:` type($result)")]
pub struct Step {
    #[result]
    #[ty(INDEX_VECTOR)]
    pub result: Type,
}

impl Eval for Step {
    fn eval(&self, _: &mut Env) -> Evaluated {
        Ok((0..lanes(self.result.shape()) as u64).map(Scalar::from).collect::<Datum>().into())
    }
}

/// The vector of these scalars, in row-major order.
///
/// ```mlir
/// %pair = vector.from_elements %x, %y : vector<2xf32>
/// ```
#[op("vector.from_elements", Total)]
#[syntax("$elements attr-dict `:` type($result)")]
pub struct FromElements {
    #[ty(element_of(result))]
    pub elements: Vec<Value>,
    #[result]
    #[ty(FIXED)]
    pub result: Type,
}

impl Verify for FromElements {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        let count = self.elements.len();
        ensure!(self.result.element_count() == Some(count), "cannot make {} from {count} elements", self.result);
        Ok(())
    }
}

impl Moves for FromElements {
    fn origin(&self, _: &Ir, lane: usize) -> Option<Lane> {
        Some((self.elements[lane], 0))
    }
}

/// The most results that a `vector.to_elements` may have.
const MOST_ELEMENTS: usize = 1 << 20;

/// The scalars of a vector, in row-major order.
///
/// ```mlir
/// %pair:2 = vector.to_elements %v : vector<2xf32>
/// ```
#[op("vector.to_elements", Total)]
pub struct ToElements {
    #[ty(VECTOR)]
    pub source: Value,
    #[result]
    pub elements: Vec<Type>,
}

/// The type of each lane. A scalable vector counts as its least size.
fn lane_types(vector: Type) -> Result<Vec<Type>> {
    let count = vector.shape().iter().fold(1, |count: usize, &size| count.saturating_mul(size as usize));
    ensure!(count <= MOST_ELEMENTS, "{vector} is over the limit of {MOST_ELEMENTS} elements to take apart");
    Ok(vec![vector.element(); count])
}

impl Syntax for ToElements {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let source = parser.operand()?;
        parser.attr_dict()?;
        let ty = parser.colon_type()?;
        Ok(Self { source: parser.resolve(source, ty)?, elements: lane_types(ty)? })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        printer.text(" ").value(self.source).attr_dict(op, &[]).text(" : ").type_of(self.source);
    }
}

impl Verify for ToElements {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let source = ir.ty(self.source);
        ensure!(self.elements == lane_types(source)?, "needs one result for each element of {source}");
        Ok(())
    }
}

impl Eval for ToElements {
    fn eval(&self, env: &mut Env) -> Evaluated {
        Ok(Flow::Next(env.get(self.source).lanes().iter().map(|&lane| lane.into()).collect()))
    }
}

/// The factor by which the target multiplies the size of a scalable axis. The interpreter has none, and refuses it.
///
/// ```mlir
/// %vscale = vector.vscale
/// ```
#[op("vector.vscale", Pure, result = INDEX)]
#[syntax("attr-dict")]
pub struct VScale {}
