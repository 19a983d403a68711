//! What a step passes to its kernel.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Slot;
use crate::{DType, Scalar};

/// Elements of a slot. The offset and the strides count elements, and a stride may be zero or negative.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct View {
    /// The memory that it looks into.
    pub slot: Slot,
    /// The type of its elements.
    pub dtype: DType,
    /// The position of its first element.
    pub offset: usize,
    /// Its size along each axis.
    pub shape: Vec<usize>,
    /// The distance between neighbours along each axis.
    pub strides: Vec<isize>,
}

/// What is passed for one parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operand {
    /// For a number.
    Scalar(Scalar),
    /// For a memref, or for a pointer to its first element.
    View(View),
}

impl View {
    /// A whole slot, in row-major order.
    pub fn dense(slot: Slot, dtype: DType, shape: &[usize]) -> Self {
        let mut strides = vec![1isize; shape.len()];
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis].saturating_mul(shape[axis].try_into().unwrap_or(isize::MAX));
        }
        Self { slot, dtype, offset: 0, shape: shape.to_vec(), strides }
    }

    /// The bytes from its lowest element to the end of its highest, unless they start before the slot or overflow.
    pub(super) fn span(&self) -> Option<Range<usize>> {
        if self.shape.contains(&0) {
            return self.shape.iter().all(|&size| isize::try_from(size).is_ok()).then_some(0..0);
        }
        let (mut lowest, mut highest) = (self.offset, self.offset);
        for (&size, &stride) in self.shape.iter().zip(&self.strides) {
            let reach = (isize::try_from(size).ok()? - 1).checked_mul(stride)?;
            let end = if reach < 0 { &mut lowest } else { &mut highest };
            *end = end.checked_add_signed(reach)?;
        }
        let size = self.dtype.size();
        Some(lowest.checked_mul(size)?..highest.checked_add(1)?.checked_mul(size)?)
    }

    /// The byte at which it starts, in a slot of so many that it fits. An empty view may have any offset.
    pub(super) fn start(&self, bytes: usize) -> usize {
        self.offset.checked_mul(self.dtype.size()).filter(|&start| start <= bytes).unwrap_or(0)
    }

    pub(super) fn elements(&self) -> usize {
        self.shape.iter().fold(1, |count, &size| count.saturating_mul(size))
    }
}

impl Operand {
    /// The view, if it is one.
    pub fn as_view(&self) -> Option<&View> {
        if let Self::View(view) = self { Some(view) } else { None }
    }
}
