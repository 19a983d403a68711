//! Ops that make tiles, and move their elements about without computing on them.

use tegula_ir::constraint::element_of;
use tegula_ir::interp::{Datum, Scalar};
use tegula_ir::{
    Env, Eval, Evaluated, Flow, Ir, Op, Result, Type, Value, Verify, ensure, op, row_major_strides, sign_extend,
    truncate,
};

use super::types::{INTEGERS, TILE, lane_count, map_indices};

/// The tile of `shape` with the elements of `source`.
fn reshaped(ir: &Ir, source: Value, shape: &[i64]) -> Type {
    Type::tensor(shape, ir.ty(source).element())
}

/// Checks a result that holds elements of `source`.
fn expect_result(ir: &Ir, source: Value, result: Type, shape: &[i64]) -> Result {
    let wanted = reshaped(ir, source, shape);
    ensure!((result.shape(), result.element()) == (shape, wanted.element()), "gives {wanted}, not {result}");
    Ok(())
}

/// The tile whose element at an index is the one of `source` at row-major position `start + index . strides`.
fn strided(source: &Datum, result: Type, start: i64, strides: &[i64]) -> Datum {
    map_indices(result.shape(), |index| source.lane((start + position(index, strides)) as usize))
}

fn position(index: &[i64], strides: &[i64]) -> i64 {
    index.iter().zip(strides).map(|(place, stride)| place * stride).sum()
}

/// Consecutive integers, from 0 unless a start is given.
///
/// ```mlir
/// %0 = tile.range : tensor<64xi32>
/// %1 = tile.range from 8 : tensor<4xi64>
/// ```
#[op("tile.range", Total)]
#[syntax("(`from` $start^)? attr-dict `:` type($result)")]
pub struct Range {
    #[attr(default)]
    pub start: i64,
    #[result]
    #[ty(INTEGERS)]
    pub result: Type,
}

impl Range {
    /// `0..count`, in integers of type `element`.
    pub fn new(count: i64, element: Type) -> Self {
        Self { start: 0, result: Type::tensor(&[count], element) }
    }
}

impl Verify for Range {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        ensure!(self.result.rank() == 1, "gives a tile with one axis, not {}", self.result);
        let width = self.result.element().width().unwrap_or(64);
        let fits = |value: i64| sign_extend(truncate(value as u64, width), width) == value;
        let last = self.start.checked_add(self.result.shape()[0] - 1);
        ensure!(fits(self.start) && last.is_some_and(fits), "does not fit in a signed {}", self.result.element());
        Ok(())
    }
}

impl Eval for Range {
    fn eval(&self, _: &mut Env) -> Evaluated {
        let width = self.result.element().width().unwrap_or(64);
        let lanes = (0..self.result.shape()[0]).map(|step| truncate((self.start + step) as u64, width).into());
        Ok(lanes.collect::<Datum>().into())
    }
}

/// A tile with one scalar in every element.
///
/// ```mlir
/// %1 = tile.splat %0 : tensor<4x8xf32>
/// ```
#[op("tile.splat", Total)]
#[syntax("$value attr-dict `:` type($result)")]
pub struct Splat {
    #[ty(element_of(result))]
    pub value: Value,
    #[result]
    #[ty(TILE)]
    pub result: Type,
}

impl Splat {
    /// `value` in every element of `shape`.
    pub fn new(ir: &Ir, value: Value, shape: &[i64]) -> Self {
        Self { value, result: reshaped(ir, value, shape) }
    }
}

impl Eval for Splat {
    fn eval(&self, env: &mut Env) -> Evaluated {
        Ok(Datum::splat(self.result, env.scalar(self.value))?.into())
    }
}

/// The only element of a tile.
///
/// ```mlir
/// %1 = tile.extract %0 : tensor<1x1xf32>
/// ```
#[op("tile.extract", Total, result = element_of(source))]
#[syntax("$source attr-dict `:` type($source)")]
pub struct Extract {
    #[ty(TILE)]
    pub source: Value,
}

impl Verify for Extract {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        ensure!(lane_count(ir.ty(self.source)) == 1, "needs a tile of one element; `tile.slice` can cut one out");
        Ok(())
    }
}

impl Eval for Extract {
    fn eval(&self, env: &mut Env) -> Evaluated {
        Ok(env.scalar(self.source).into())
    }
}

macro_rules! to_shape {
    ($(#[$doc:meta])* $name:ident, $text:literal) => {
        $(#[$doc])*
        #[op($text, Total)]
        #[syntax("$source attr-dict `:` type($source) `to` type($result)")]
        pub struct $name {
            #[ty(TILE)]
            pub source: Value,
            #[result]
            #[ty(TILE)]
            pub result: Type,
        }

        impl $name {
            /// Takes `source` to `shape`.
            pub fn new(ir: &Ir, source: Value, shape: &[i64]) -> Self {
                Self { source, result: reshaped(ir, source, shape) }
            }
        }
    };
}

to_shape! {
    /// Repeats a tile along axes of size 1. The rank stays as it is.
    ///
    /// ```mlir
    /// %1 = tile.broadcast %0 : tensor<4x1xf32> to tensor<4x8xf32>
    /// ```
    Broadcast, "tile.broadcast"
}

impl Verify for Broadcast {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (from, to) = (ir.ty(self.source).shape(), self.result.shape());
        ensure!(from.len() == to.len(), "cannot change the rank; `tile.reshape` can add axes of size 1");
        ensure!(from.iter().zip(to).all(|(from, to)| from == to || *from == 1), "can only widen axes of size 1");
        expect_result(ir, self.source, self.result, to)
    }
}

impl Eval for Broadcast {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let shape = env.ir.ty(self.source).shape();
        let repeated = |(stride, &size)| if size == 1 { 0 } else { stride };
        let strides: Vec<i64> = row_major_strides(shape).into_iter().zip(shape).map(repeated).collect();
        Ok(strided(env.get(self.source), self.result, 0, &strides).into())
    }
}

to_shape! {
    /// The same elements, in row-major order, in another shape.
    ///
    /// ```mlir
    /// %1 = tile.reshape %0 : tensor<32xf32> to tensor<4x8xf32>
    /// ```
    Reshape, "tile.reshape"
}

impl Verify for Reshape {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (from, to) = (lane_count(ir.ty(self.source)), lane_count(self.result));
        ensure!(from == to, "cannot make {to} elements of {from}");
        expect_result(ir, self.source, self.result, self.result.shape())
    }
}

impl Eval for Reshape {
    fn eval(&self, env: &mut Env) -> Evaluated {
        Ok(env.get(self.source).clone().into())
    }
}

/// Reorders the axes: axis `i` of the result is axis `order[i]` of the source.
///
/// ```mlir
/// %1 = tile.transpose %0 [1, 0] : tensor<4x8xf32> to tensor<8x4xf32>
/// ```
#[op("tile.transpose", Total)]
#[syntax("$source $order attr-dict `:` type($source) `to` type($result)")]
pub struct Transpose {
    #[ty(TILE)]
    pub source: Value,
    pub order: Vec<usize>,
    #[result]
    #[ty(TILE)]
    pub result: Type,
}

impl Transpose {
    /// Puts the axes of `source` in `order`.
    pub fn new(ir: &Ir, source: Value, order: Vec<usize>) -> Self {
        Self { source, result: reshaped(ir, source, &permuted(ir.ty(source).shape(), &order)), order }
    }
}

pub(super) fn permuted<T: Copy>(items: &[T], order: &[usize]) -> Vec<T> {
    order.iter().map(|&axis| items[axis]).collect()
}

impl Verify for Transpose {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (shape, mut sorted) = (ir.ty(self.source).shape(), self.order.clone());
        sorted.sort_unstable();
        ensure!(sorted.into_iter().eq(0..shape.len()), "must list each of the {} axes once", shape.len());
        expect_result(ir, self.source, self.result, &permuted(shape, &self.order))
    }
}

impl Eval for Transpose {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let strides = permuted(&row_major_strides(env.ir.ty(self.source).shape()), &self.order);
        Ok(strided(env.get(self.source), self.result, 0, &strides).into())
    }
}

/// The box with the result's shape that starts at constant offsets.
///
/// ```mlir
/// %1 = tile.slice %0 [0, 5] : tensor<4x8xf32> to tensor<4x3xf32>
/// ```
#[op("tile.slice", Total)]
#[syntax("$source $offsets attr-dict `:` type($source) `to` type($result)")]
pub struct Slice {
    #[ty(TILE)]
    pub source: Value,
    pub offsets: Vec<i64>,
    #[result]
    #[ty(TILE)]
    pub result: Type,
}

impl Slice {
    /// The box of `shape` at `offsets` in `source`.
    pub fn new(ir: &Ir, source: Value, offsets: Vec<i64>, shape: &[i64]) -> Self {
        Self { source, offsets, result: reshaped(ir, source, shape) }
    }
}

impl Verify for Slice {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (whole, part) = (ir.ty(self.source).shape(), self.result.shape());
        let rank = whole.len();
        ensure!(self.offsets.len() == rank && part.len() == rank, "needs {rank} offsets, and a result of that rank");
        for (axis, offset) in self.offsets.iter().enumerate() {
            ensure!((0..=whole[axis] - part[axis]).contains(offset), "reaches outside its source along axis {axis}");
        }
        expect_result(ir, self.source, self.result, part)
    }
}

impl Eval for Slice {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let strides = row_major_strides(env.ir.ty(self.source).shape());
        Ok(strided(env.get(self.source), self.result, position(&self.offsets, &strides), &strides).into())
    }
}

/// Pairs up the elements of two tiles along a new last axis.
///
/// ```mlir
/// %2 = tile.join %0, %1 : tensor<8xf32> to tensor<8x2xf32>
/// ```
#[op("tile.join", Total)]
#[syntax("$lhs `,` $rhs attr-dict `:` type($lhs) `to` type($result)")]
pub struct Join {
    #[ty(TILE)]
    pub lhs: Value,
    #[ty(same_as(lhs))]
    pub rhs: Value,
    #[result]
    #[ty(TILE)]
    pub result: Type,
}

impl Join {
    /// Pairs `lhs` with `rhs`.
    pub fn new(ir: &Ir, lhs: Value, rhs: Value) -> Self {
        Self { lhs, rhs, result: reshaped(ir, lhs, &[ir.ty(lhs).shape(), &[2]].concat()) }
    }
}

impl Verify for Join {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        expect_result(ir, self.lhs, self.result, Self::new(ir, self.lhs, self.rhs).result.shape())
    }
}

impl Eval for Join {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let pairs = env.get(self.lhs).lanes().iter().zip(env.get(self.rhs).lanes());
        Ok(pairs.flat_map(|(&lhs, &rhs)| [lhs, rhs]).collect::<Datum>().into())
    }
}

/// Takes apart a last axis of size 2. It undoes `tile.join`.
///
/// ```mlir
/// %even, %odd = tile.split %0 : tensor<8x2xf32> to tensor<8xf32>
/// ```
#[op("tile.split", Total)]
#[syntax("$source attr-dict `:` type($source) `to` type($lhs)")]
pub struct Split {
    #[ty(TILE)]
    pub source: Value,
    #[result]
    #[ty(TILE)]
    pub lhs: Type,
    #[result]
    #[ty(same_as(lhs))]
    pub rhs: Type,
}

impl Split {
    /// Takes `source` apart.
    pub fn new(ir: &Ir, source: Value) -> Self {
        let shape = ir.ty(source).shape();
        let half = reshaped(ir, source, &shape[..shape.len() - 1]);
        Self { source, lhs: half, rhs: half }
    }
}

impl Verify for Split {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        ensure!(ir.ty(self.source).shape().last() == Some(&2), "needs a last axis of size 2");
        expect_result(ir, self.source, self.lhs, Self::new(ir, self.source).lhs.shape())
    }
}

impl Eval for Split {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let half = |first| env.get(self.source).lanes().iter().skip(first).step_by(2).copied().collect();
        Ok(Flow::Next((0..2).map(half).collect()))
    }
}

/// Picks elements along one axis: with axis 1, `result[i, j]` is `source[i, indices[i, j]]`. An index that is out of
/// range gives poison, and never traps.
///
/// ```mlir
/// %2 = tile.gather %0[%1] axis 1 : tensor<4x8xf32>, tensor<4x2xi32> to tensor<4x2xf32>
/// ```
#[op("tile.gather", Pure)]
#[syntax("$source `[` $indices `]` `axis` $axis attr-dict `:` type($source) `,` type($indices) `to` type($result)")]
pub struct Gather {
    #[ty(TILE)]
    pub source: Value,
    #[ty(INTEGERS)]
    pub indices: Value,
    pub axis: usize,
    #[result]
    #[ty(TILE)]
    pub result: Type,
}

impl Gather {
    /// Picks from `source` along `axis`.
    pub fn new(ir: &Ir, source: Value, indices: Value, axis: usize) -> Self {
        Self { source, indices, axis, result: ir.ty(indices).with_element(ir.ty(source).element()) }
    }
}

impl Verify for Gather {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (from, to) = (ir.ty(self.source).shape(), ir.ty(self.indices).shape());
        ensure!(self.axis < from.len(), "asks for axis {} of a tile of rank {}", self.axis, from.len());
        let agree = from.len() == to.len() && (0..to.len()).all(|axis| axis == self.axis || from[axis] == to[axis]);
        ensure!(agree, "needs indices with the source's shape on every other axis");
        expect_result(ir, self.source, self.result, to)
    }
}

impl Eval for Gather {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (source, shape) = (env.get(self.source), env.ir.ty(self.source).shape());
        let width = env.ir.ty(self.indices).element().width().unwrap_or(64);
        let mut strides = row_major_strides(shape);
        let step = std::mem::take(&mut strides[self.axis]);
        let mut indices = env.get(self.indices).lanes().iter();
        let picked: Datum = map_indices(self.result.shape(), |index| {
            let chosen = indices.next().and_then(|chosen| chosen.bits()).map(|bits| sign_extend(bits, width));
            let chosen = chosen.filter(|chosen| (0..shape[self.axis]).contains(chosen));
            chosen.map_or(Scalar::POISON, |chosen| source.lane((position(index, &strides) + chosen * step) as usize))
        });
        Ok(picked.into())
    }
}
