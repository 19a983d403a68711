//! The layout algebra: where each element of a tile lives on a GPU.
//!
//! A [`Layout`] maps a *place* (a register of a lane of a warp, or an offset in shared memory) to the coordinates of
//! the element held there. The map is linear over GF(2): it is given by one *basis* for each bit of the place, and the
//! element at a place is the exclusive or of the bases of its set bits. A 4x32 tile on two warps, with two neighbouring
//! columns in each thread, is
//!
//! ```text
//! register bit 0 -> (0, 1)
//! lane bits 0..5 -> (0, 2) (0, 4) (0, 8) (0, 16) (1, 0)
//! warp bit 0     -> (2, 0)
//! ```
//!
//! so register 1 of lane 17 of warp 1 holds (0, 1) ^ (0, 2) ^ (1, 0) ^ (2, 0) = (3, 3). A zero basis is a *free* bit:
//! places that differ only in it hold copies of one element. A size that is no power of two is padded to the next one,
//! and places beyond the true size hold padding.
//!
//! Coalesced accesses, swizzles and tensor-core fragments are all such maps, so every question about them is linear
//! algebra. The idea is that of Triton's linear layouts.

#[cfg(test)]
mod bank_tests;
mod conversion;
mod fragments;
mod images;
mod linear;
mod matrix;
mod panels;
mod shape;
mod staging;
mod standard;
#[cfg(test)]
mod tests;
mod transfer;

pub(crate) use conversion::Swap;
pub use conversion::{Conversion, Route};
pub use fragments::{Fragment, MMA_COLUMNS, MMA_DEPTH_BYTES, MMA_ROWS, Side};
pub use linear::{Input, Layout};
pub use matrix::Matrix;
pub use panels::Panels;
pub use shape::Shape;
pub(crate) use staging::Staging;
pub(crate) use transfer::{Instruction, Means, Transfer, VECTOR_BYTES};

/// The number of bits in a lane's index within its warp.
pub const LANE_BITS: u32 = 5;
