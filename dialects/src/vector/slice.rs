//! Reading and replacing a block of a vector.

use tegula_ir::{Ir, Op, Result, Type, Value, Verify, ensure, op};

use super::attributes::List;
use super::moves::{Lane, Moves};
use super::shape::{Axis, ONE_AXIS, WITH_AXES, axes, ravel, unravel, vector_of, verify_result};

/// The block of `sizes` at `offsets`. Axes past the end of those lists are taken whole. Every stride is 1.
///
/// ```mlir
/// %top = vector.extract_strided_slice %v {offsets = [0], sizes = [2], strides = [1]}
///     : vector<4x8xf32> to vector<2x8xf32>
/// ```
#[op("vector.extract_strided_slice", Pure)]
#[syntax("$source attr-dict `:` type($source) `to` type($result)")]
pub struct ExtractStridedSlice {
    #[ty(WITH_AXES)]
    pub source: Value,
    pub offsets: List<i64>,
    pub sizes: List<i64>,
    pub strides: List<i64>,
    #[result]
    pub result: Type,
}

/// The vector `dest`, with `value` along its last axes at `offsets`. Every stride is 1.
///
/// ```mlir
/// %w = vector.insert_strided_slice %row, %v {offsets = [1, 4], strides = [1]} : vector<4xf32> into vector<2x8xf32>
/// ```
#[op("vector.insert_strided_slice", Pure, result = dest)]
#[syntax("$value `,` $dest attr-dict `:` type($value) `into` type($dest)")]
pub struct InsertStridedSlice {
    #[ty(WITH_AXES)]
    pub value: Value,
    #[ty(WITH_AXES)]
    pub dest: Value,
    pub offsets: List<i64>,
    pub strides: List<i64>,
}

fn verify_block(offsets: &[i64], sizes: &[i64], strides: &[i64], vector: Type) -> Result {
    ensure!(strides.iter().all(|&stride| stride == 1), "needs strides of 1");
    for ((&offset, &size), &whole) in offsets.iter().zip(sizes).zip(vector.shape()) {
        let fits = (1..=whole).contains(&size) && (0..=whole - size).contains(&offset);
        ensure!(fits, "has {size} lanes at offset {offset}, which is out of range for {vector}");
    }
    Ok(())
}

impl Verify for ExtractStridedSlice {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (source, count) = (ir.ty(self.source), self.offsets.len());
        ensure!(self.sizes.len() == count && self.strides.len() == count, "needs as many sizes and strides as offsets");
        ensure!(count <= source.rank(), "has {count} offsets, which is too many for {source}");
        verify_block(&self.offsets, &self.sizes, &self.strides, source)?;
        let mut axes = axes(source);
        for (axis, &size) in axes.iter_mut().zip(self.sizes.iter()) {
            ensure!(!axis.is_scalable || axis.size == size, "must take all of a scalable axis");
            axis.size = size;
        }
        verify_result(self.result, vector_of(&axes, source.element()))
    }
}

impl Moves for ExtractStridedSlice {
    fn origin(&self, ir: &Ir, lane: usize) -> Option<Lane> {
        let mut point = unravel(lane, self.result.shape());
        point.iter_mut().zip(self.offsets.iter()).for_each(|(index, offset)| *index += offset);
        Some((self.source, ravel(point, ir.ty(self.source).shape())))
    }
}

impl InsertStridedSlice {
    /// The shape of `value`, with as many axes as `dest` has.
    fn sizes(&self, ir: &Ir) -> Vec<i64> {
        let shape = ir.ty(self.value).shape();
        [&vec![1; self.offsets.len() - shape.len()], shape].concat()
    }
}

impl Verify for InsertStridedSlice {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (value, dest) = (ir.ty(self.value), ir.ty(self.dest));
        let agree = |(part, whole): (Axis, Axis)| part == whole || !(part.is_scalable || whole.is_scalable);
        let fits = value.element() == dest.element()
            && value.rank() <= dest.rank()
            && axes(value).into_iter().rev().zip(axes(dest).into_iter().rev()).all(agree);
        ensure!(fits, "cannot insert {value} into {dest}");
        ensure!(self.offsets.len() == dest.rank(), "needs an offset for each axis of {dest}");
        ensure!(self.strides.len() == value.rank(), "needs a stride for each axis of {value}");
        verify_block(&self.offsets, &self.sizes(ir), &self.strides, dest)
    }
}

impl Moves for InsertStridedSlice {
    fn origin(&self, ir: &Ir, lane: usize) -> Option<Lane> {
        let (mut point, sizes) = (unravel(lane, ir.ty(self.dest).shape()), self.sizes(ir));
        point.iter_mut().zip(self.offsets.iter()).for_each(|(index, offset)| *index -= offset);
        let is_inside = point.iter().zip(&sizes).all(|(index, &size)| (0..size).contains(index));
        Some(if is_inside { (self.value, ravel(point, &sizes)) } else { (self.dest, lane) })
    }
}

/// The part of a scalable vector that starts at `position`, which is scaled too if the part is scalable.
///
/// ```mlir
/// %part = vector.scalable.extract %v[4] : vector<4xf32> from vector<[8]xf32>
/// ```
#[op("vector.scalable.extract", Pure)]
#[syntax("$source `[` $position `]` attr-dict `:` type($result) `from` type($source)")]
pub struct ScalableExtract {
    #[ty(ONE_AXIS)]
    pub source: Value,
    #[attr("pos")]
    pub position: i64,
    #[result]
    #[ty(ONE_AXIS)]
    pub result: Type,
}

/// The scalable vector `dest`, with `value` at `position`, which is scaled too if `value` is scalable.
///
/// ```mlir
/// %w = vector.scalable.insert %part, %v[4] : vector<4xf32> into vector<[8]xf32>
/// ```
#[op("vector.scalable.insert", Pure, result = dest)]
#[syntax("$value `,` $dest `[` $position `]` attr-dict `:` type($value) `into` type($dest)")]
pub struct ScalableInsert {
    #[ty(ONE_AXIS)]
    pub value: Value,
    #[ty(ONE_AXIS)]
    pub dest: Value,
    #[attr("pos")]
    pub position: i64,
}

fn verify_part(part: Type, whole: Type, position: i64) -> Result {
    ensure!(whole.is_scalable(), "needs a scalable vector, not {whole}");
    ensure!(part.element() == whole.element(), "cannot have {part} as a part of {whole}");
    ensure!(
        position.checked_rem(part.shape()[0]) == Some(0),
        "needs a position that is a multiple of the size of {part}"
    );
    Ok(())
}

impl Verify for ScalableExtract {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        verify_part(self.result, ir.ty(self.source), self.position)
    }
}

impl Verify for ScalableInsert {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        verify_part(ir.ty(self.value), ir.ty(self.dest), self.position)
    }
}
