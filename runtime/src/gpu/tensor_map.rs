//! Tensor maps, which tell Hopper's copy engine the shape of a tensor and of the boxes that it moves.
//!
//! Axes are listed innermost first, as the driver takes them. The innermost is dense, and so has no stride.

use serde::{Deserialize, Serialize};

use super::error::{ensure, failure};
use super::{Expression, Result, Value};
use crate::DType;

/// What a load gives for an element outside the tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fill {
    /// Zero.
    Zero,
    /// A NaN, for floats only.
    Nan,
}

/// A tensor in a device's memory, cut into boxes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorMap {
    /// The type of its elements.
    pub element: DType,
    /// The address of its first element.
    pub address: u64,
    /// Its size along each axis, in elements.
    pub sizes: Vec<u64>,
    /// The distance between neighbours along each axis but the first, in bytes.
    pub strides: Vec<u64>,
    /// The size of a box along each axis, in elements.
    pub box_sizes: Vec<u32>,
    /// The bytes within which a box's rows are swizzled in shared memory: 32, 64 or 128, or 0 for none.
    pub swizzle: u32,
    /// What lies outside it.
    pub fill: Fill,
}

impl TensorMap {
    /// The size of an encoded map.
    pub const BYTES: usize = 128;
    pub(super) const ALIGNMENT: u64 = 16;
    pub(super) const RANK_LIMIT: usize = 5;

    /// The rules of `cuTensorMapEncodeTiled`, which itself says no more than "invalid argument".
    pub(super) fn check(&self) -> Result {
        let Self { element, address, sizes, strides, box_sizes, swizzle, fill } = self;
        let rank = sizes.len();
        ensure!((1..=Self::RANK_LIMIT).contains(&rank), "its rank is {rank}, but must be 1 to {}", Self::RANK_LIMIT);
        let is_whole = box_sizes.len() == rank && strides.len() == rank - 1;
        ensure!(is_whole, "its rank is {rank}, so it needs {rank} sizes of a box and {} strides", rank - 1);
        ensure!(address % Self::ALIGNMENT == 0, "its address, {address:#x}, is no multiple of 16");
        ensure!(sizes.iter().all(|size| (1..=1 << 32).contains(size)), "its sizes, {sizes:?}, must be 1 to 2^32");
        for &stride in strides {
            let is_valid = stride % Self::ALIGNMENT == 0 && stride < 1 << 40;
            ensure!(is_valid, "it has a stride of {} bytes, not a multiple of 16 from 0 to 2^40", stride as i64);
        }
        let box_fits = box_sizes.iter().all(|size| (1..=256).contains(size));
        ensure!(box_fits, "the sizes of its box, {box_sizes:?}, must be 1 to 256");
        let row = box_sizes[0] * element.size() as u32;
        ensure!(u64::from(row) % Self::ALIGNMENT == 0, "a row of its box has {row} bytes, which is no multiple of 16");
        ensure!([0, 32, 64, 128].contains(swizzle), "its swizzle is {swizzle} bytes, but must be 0, 32, 64 or 128");
        ensure!(*swizzle == 0 || row <= *swizzle, "a row of its box has {row} bytes, but its swizzle only {swizzle}");
        ensure!(*fill == Fill::Zero || element.is_float(), "{element} has no NaN to fill it with");
        Ok(())
    }
}

/// How to make a [`TensorMap`] from a kernel's arguments.
///
/// No map can be empty. If a size is not positive the kernel gets a map of one element, and copies only boxes outside it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    /// The type of the elements.
    pub element: DType,
    /// The position of the pointer that the tensor is reached from.
    pub base: usize,
    /// The distance from there to its first element, in bytes.
    pub offset: Expression,
    /// Its size along each axis, in elements.
    pub sizes: Vec<Expression>,
    /// The distance between neighbours along each axis but the first, in bytes.
    pub strides: Vec<Expression>,
    /// As [`TensorMap::box_sizes`].
    #[serde(rename = "box")]
    pub box_sizes: Vec<u32>,
    /// As [`TensorMap::swizzle`].
    pub swizzle: u32,
    /// As [`TensorMap::fill`].
    pub fill: Fill,
}

impl Recipe {
    /// The largest size of an axis. A kernel's coordinates have 32 bits, and it needs some that are outside every tensor.
    pub const SIZE_LIMIT: u64 = (1 << 31) - 256;

    pub(super) fn evaluate(&self, arguments: &[Value]) -> Result<TensorMap> {
        let Self { element, base, swizzle, fill, .. } = *self;
        let Some(&Value::Address(start)) = arguments.get(base) else {
            return Err(failure!("argument {base} is not a pointer"));
        };
        let bytes = |count: &Expression| Ok(count.evaluate(arguments)? as u64);
        let sizes = self.sizes.iter().map(|size| Ok(size.evaluate(arguments)?.max(0) as u64));
        let sizes: Vec<u64> = sizes.collect::<Result<_>>()?;
        let limit = Self::SIZE_LIMIT;
        ensure!(sizes.iter().all(|&size| size <= limit), "its sizes, {sizes:?}, must be at most {limit}");
        let mut strides: Vec<u64> = self.strides.iter().map(bytes).collect::<Result<_>>()?;
        // An axis of one element never takes its step, so any stride will do for it.
        let unused = strides.iter_mut().zip(sizes.iter().skip(1)).filter(|(_, size)| **size == 1);
        unused.for_each(|(stride, _)| *stride = TensorMap::ALIGNMENT);
        let address = start.wrapping_add(bytes(&self.offset)?);
        Ok(TensorMap { element, address, sizes, strides, box_sizes: self.box_sizes.clone(), swizzle, fill })
    }
}
