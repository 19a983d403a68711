//! Contractions as tile code.
//!
//! A nest that a schedule has marked as a [contraction](tegula_loops::contraction) becomes what the author of a tile
//! kernel would write for it: each block of the result is a loop of `tile.dot`s. From there it takes the path of any
//! other kernel, so the same generators make its inner loops on both targets.
//!
//! ```text
//! affine.for %i = 0 to 512 {                       affine.parallel (%block) = (0) to (16) {
//!   affine.for %j = 0 to 512 {                       %c = tile.read .. : tensor<128x128xf32>
//!     affine.for %k = 0 to 512 {            =>       %sums = scf.for %k = 0 to 512 step 128 iter_args(%s = %c) {
//!       c[%i, %j] += a[%i, %k] * b[%k, %j]             .. tile.dot %a, %b, %s ..
//!     }                                              }
//!   }                                                tile.write %sums, ..
//! } {schedule.mode = "contraction"}                } {schedule.mode = "cores"}
//! ```
//!
//! [`blocking`] chooses the tiles' shapes, [`kernel`] emits a block, and [`frame`] works out an operand for it.
//!
//! Tiles have static shapes. On a CPU, a plain product whose sizes come at run time is left to [`panels`] instead.

mod arithmetic;
mod blocking;
mod frame;
mod host;
mod kernel;
mod memory;
mod panels;
mod place;

use rustc_hash::FxHashMap;
use tegula_ir::Value;
use tegula_loops::sets::Var;
use tegula_loops::tree::BufferId;

pub(crate) use self::host::CONTRACTIONS_TO_TILE;
pub(crate) use self::kernel::Kernel;

/// What a [`Kernel`]'s tiles are shaped for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Machine {
    Cpu {
        vector_bits: u32,
    },
    Gpu,
    /// A CPU, with at most these many rows, columns and steps of depth in a block.
    Given([i64; 3]),
}

/// What a [`Kernel`] takes from outside its nest.
#[derive(Default)]
pub(crate) struct Inputs {
    /// Each variable other than the nest's own indices, as an `i64`.
    pub(crate) variables: FxHashMap<Var, Value>,
    /// What stands for the value of each `Term::Outer`.
    pub(crate) values: FxHashMap<Value, Value>,
    /// Each buffer that the statement reads or writes.
    pub(crate) buffers: FxHashMap<BufferId, Memory>,
}

/// Where a buffer's elements are. Those of the type `index` are reached as `i64`.
pub(crate) struct Memory {
    /// A `!tile.ptr` to the first element.
    pub(crate) base: Value,
    /// An `i64` for each dimension, in elements.
    pub(crate) strides: Vec<Value>,
}
