//! Moving lanes and bits about, with no arithmetic.

use tegula_ir::constraint::VECTOR;
use tegula_ir::interp::Datum;
use tegula_ir::{AttrValue, Flow, ensure, op};
use tegula_ir::{Env, Eval, Evaluated, Fold, Folded, Ir, Op, Parser, Printer, Result, Syntax, Type, Value, Verify};

use super::POISON_INDEX;
use super::moves::{Lane, Moves};
use super::shape::{Axis, FIXED, WITH_AXES, axes, lanes, ravel, unravel, vector_of, verify_result};

/// Picks along the first axis from two vectors laid end to end. An index of -1 gives poison.
///
/// ```mlir
/// %low = vector.shuffle %a, %b [0, 4, 1, 5] : vector<4xf32>, vector<4xf32>
/// ```
#[op("vector.shuffle", Pure)]
pub struct Shuffle {
    #[ty(FIXED)]
    pub lhs: Value,
    #[ty(FIXED)]
    pub rhs: Value,
    pub mask: Vec<i64>,
    #[result]
    pub result: Type,
}

/// The size of the first axis, and the shape after it. A vector of no axes counts as one lane.
fn rows(ty: Type) -> (i64, &'static [i64]) {
    ty.shape().split_first().map_or((1, &[]), |(&rows, rest)| (rows, rest))
}

impl Shuffle {
    /// The shuffle by `mask`, with the type that follows from it.
    pub fn new(ir: &Ir, lhs: Value, rhs: Value, mask: Vec<i64>) -> Self {
        let ty = ir.ty(lhs);
        Self { lhs, rhs, result: Type::vector(&[&[mask.len() as i64], rows(ty).1].concat(), ty.element()), mask }
    }
}

impl Syntax for Shuffle {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let (names, mask) = (parser.operands()?, Vec::parse(parser)?);
        ensure!(names.len() == 2, "expected two vectors to shuffle");
        parser.attr_dict()?;
        parser.expect(":")?;
        let types = parser.types()?;
        let operands = parser.resolve_all(&names, &types)?;
        Ok(Self::new(parser.ir(), operands[0], operands[1], mask))
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        self.mask.print(printer.text(" ").values(&[self.lhs, self.rhs]).text(" "));
        printer.attr_dict(op, &["mask"]).text(" : ").types_of(&[self.lhs, self.rhs]);
    }
}

impl Verify for Shuffle {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (lhs, rhs) = (ir.ty(self.lhs), ir.ty(self.rhs));
        let are_alike = lhs.element() == rhs.element() && lhs.rank() == rhs.rank() && rows(lhs).1 == rows(rhs).1;
        ensure!(are_alike, "cannot shuffle {lhs} with {rhs}: only their first sizes may differ");
        ensure!(!self.mask.is_empty(), "needs at least one index in its mask");
        let choices = POISON_INDEX..rows(lhs).0.saturating_add(rows(rhs).0);
        ensure!(self.mask.iter().all(|index| choices.contains(index)), "needs indices below {}", choices.end);
        let wanted = Self::new(ir, self.lhs, self.rhs, self.mask.clone()).result;
        ensure!(self.result == wanted, "gives {wanted}, not {}", self.result);
        Ok(())
    }
}

impl Moves for Shuffle {
    fn origin(&self, ir: &Ir, lane: usize) -> Option<Lane> {
        let (width, first_rows) = (lanes(rows(self.result).1), rows(ir.ty(self.lhs)).0 as usize);
        let row = usize::try_from(self.mask[lane / width]).ok()?;
        let (source, row) = if row < first_rows { (self.lhs, row) } else { (self.rhs, row - first_rows) };
        Some((source, row * width + lane % width))
    }
}

impl Fold for Shuffle {
    fn fold(&self, ir: &Ir) -> Option<Folded> {
        let counts_from = |start: i64| self.mask.iter().zip(0..).all(|(&index, step)| index - step == start);
        let whole = [(self.lhs, 0), (self.rhs, rows(ir.ty(self.lhs)).0)];
        whole.into_iter().find(|&(_, start)| counts_from(start)).map(|(value, _)| value.into())
    }
}

macro_rules! casts {
    ($($(#[$doc:meta])* $op:ident $name:literal;)*) => {$(
        $(#[$doc])*
        #[op($name, Total)]
        #[syntax("$source attr-dict `:` type($source) `to` type($result)")]
        pub struct $op {
            #[ty(VECTOR)]
            pub source: Value,
            #[result]
            #[ty(VECTOR)]
            pub result: Type,
        }

        impl Fold for $op {
            fn fold(&self, ir: &Ir) -> Option<Folded> {
                let is_unchanged = ir.ty(self.source) == self.result;
                Some(if is_unchanged { self.source } else { ir.def::<Self>(self.source)?.source }.into())
            }
        }
    )*};
}

casts! {
    /// The same bits as lanes of another type. Only the last axis changes, and the first lane has the lowest bits.
    ///
    /// ```mlir
    /// %words = vector.bitcast %halves : vector<8xf16> to vector<4xi32>
    /// ```
    BitCast "vector.bitcast";
    /// The same lanes, in row-major order, in another shape.
    ///
    /// ```mlir
    /// %flat = vector.shape_cast %v : vector<2x4xf32> to vector<8xf32>
    /// ```
    ShapeCast "vector.shape_cast";
}

impl Verify for BitCast {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let layout = |ty: Type| {
            let (&last, outer) = ty.shape().split_last().unwrap_or((&1, &[]));
            Some((ty.rank(), outer, i128::from(last) * i128::from(ty.element().width()?)))
        };
        let (source, result) = (ir.ty(self.source), self.result);
        ensure!(layout(source).is_some() && layout(source) == layout(result), "cannot cast {source} to {result}");
        Ok(())
    }
}

impl Eval for BitCast {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let [from, to] = [env.ir.ty(self.source), self.result].map(|ty| ty.element().width().unwrap_or(64) as usize);
        let source = env.get(self.source);
        let bit = |position: usize| Some(source.lane(position / from).bits()? >> (position % from) & 1);
        let lane = |lane: usize| (0..to).try_fold(0, |bits, place| Some(bits | bit(lane * to + place)? << place));
        Ok((0..lanes(self.result.shape())).map(|position| lane(position).into()).collect::<Datum>().into())
    }
}

impl Verify for ShapeCast {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (source, result) = (ir.ty(self.source), self.result);
        let size = |ty: Type| {
            let least = ty.shape().iter().try_fold(1, |count: i128, &size| count.checked_mul(size.into()))?;
            Some((ty.element(), least, axes(ty).iter().filter(|axis| axis.is_scalable).count()))
        };
        let fits = size(source).is_some() && size(source) == size(result);
        ensure!(fits, "cannot cast {source} to {result}");
        Ok(())
    }
}

impl Moves for ShapeCast {
    fn origin(&self, _: &Ir, lane: usize) -> Option<Lane> {
        Some((self.source, lane))
    }
}

/// Permutes the axes: axis `n` of the result is axis `permutation[n]` of the source.
///
/// ```mlir
/// %t = vector.transpose %v, [1, 0] : vector<2x4xf32> to vector<4x2xf32>
/// ```
#[op("vector.transpose", Total)]
#[syntax("$source `,` $permutation attr-dict `:` type($source) `to` type($result)")]
pub struct Transpose {
    #[ty(VECTOR)]
    pub source: Value,
    pub permutation: Vec<usize>,
    #[result]
    pub result: Type,
}

impl Verify for Transpose {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (source, mut sorted) = (ir.ty(self.source), self.permutation.clone());
        sorted.sort_unstable();
        ensure!(sorted.into_iter().eq(0..source.rank()), "needs each axis of {source} once");
        let axes = axes(source);
        let permuted: Vec<Axis> = self.permutation.iter().map(|&axis| axes[axis]).collect();
        verify_result(self.result, vector_of(&permuted, source.element()))
    }
}

impl Moves for Transpose {
    fn origin(&self, ir: &Ir, lane: usize) -> Option<Lane> {
        let permuted = unravel(lane, self.result.shape());
        let mut point = permuted.clone();
        self.permutation.iter().zip(permuted).for_each(|(&axis, index)| point[axis] = index);
        Some((self.source, ravel(point, ir.ty(self.source).shape())))
    }
}

impl Fold for Transpose {
    fn fold(&self, _: &Ir) -> Option<Folded> {
        self.permutation.is_sorted().then(|| self.source.into())
    }
}

/// The vector with its last axis resized. One with no axes counts as one lane.
fn with_last_size(vector: Type, resize: fn(i64) -> Option<i64>) -> Option<Type> {
    let mut axes = axes(vector);
    let last = axes.pop().unwrap_or(Axis::UNIT);
    axes.push(Axis { size: resize(last.size)?, ..last });
    vector.is_vector().then(|| vector_of(&axes, vector.element()))
}

fn doubled(vector: Type) -> Option<Type> {
    with_last_size(vector, |size| size.checked_mul(2))
}

fn halved(vector: Type) -> Option<Type> {
    with_last_size(vector, |size| (size % 2 == 0).then_some(size / 2))
}

/// Takes lanes from two vectors in turn, along the last axis.
///
/// ```mlir
/// %zipped = vector.interleave %even, %odd : vector<4xf32> -> vector<8xf32>
/// ```
#[op("vector.interleave", Total, result = doubled(lhs))]
#[syntax("$lhs `,` $rhs attr-dict `:` type($lhs) `->` type($result)")]
pub struct Interleave {
    #[ty(VECTOR)]
    pub lhs: Value,
    #[ty(same_as(lhs))]
    pub rhs: Value,
}

impl Moves for Interleave {
    fn origin(&self, _: &Ir, lane: usize) -> Option<Lane> {
        Some(([self.lhs, self.rhs][lane % 2], lane / 2))
    }
}

/// The even lanes and the odd lanes, along the last axis.
///
/// ```mlir
/// %even, %odd = vector.deinterleave %v : vector<8xf32> -> vector<4xf32>
/// ```
#[op("vector.deinterleave", Total, even = halved(source), odd = halved(source))]
#[syntax("$source attr-dict `:` type($source) `->` type($even)")]
pub struct Deinterleave {
    #[ty(WITH_AXES)]
    pub source: Value,
}

impl Eval for Deinterleave {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let half = |start| env.get(self.source).lanes().iter().copied().skip(start).step_by(2).collect();
        Ok(Flow::Next((0..2).map(half).collect()))
    }
}
