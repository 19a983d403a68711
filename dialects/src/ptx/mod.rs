//! The `ptx` dialect: the instructions that upstream's `nvvm` dialect lacks, as typed ops.
//!
//! They are verified and interpreted like any other op. Only `convert-ptx-to-llvm`, the last pass before the back end,
//! [spells](Spell) them as inline assembly.

mod access;
mod assembly;
mod atomic;
mod bulk;
mod copy;
mod matrix_access;
mod registers;
mod wgmma;

use tegula_ir::{Builder, Dialect, Op, Value, ops};

pub use self::access::{Load, Require, Store};
pub(crate) use self::assembly::Assembly;
pub use self::atomic::Atomic;
pub use self::bulk::{BulkDrain, BulkLoad, BulkStore, MbarrierWait};
pub use self::copy::CopyAsync;
pub use self::matrix_access::{LoadMatrices, StoreMatrices};
pub use self::wgmma::{Descriptor, Wgmma, WgmmaFence, WgmmaWait};

/// An op that is a few lines of PTX.
pub(crate) trait Spell {
    /// Builds the `llvm.inline_asm` for `op`, which is this one, and gives what replaces its results.
    fn spell(&self, b: &mut Builder, op: Op) -> Vec<Value>;
}

macro_rules! instructions {
    ($($instruction:ty,)*) => {
        /// The `ptx` dialect.
        pub static DIALECT: Dialect = Dialect::new("ptx", ops![$($instruction),*]);

        /// Builds the inline assembly that `op` stands for, if it is of this dialect, and gives its results.
        pub fn spell(b: &mut Builder, op: Op) -> Option<Vec<Value>> {
            $(if let Some(instruction) = b.get::<$instruction>(op) {
                return Some(instruction.spell(b, op));
            })*
            None
        }
    };
}

instructions! {
    // Matrices.
    Wgmma, WgmmaFence, WgmmaWait,

    // Accesses and warp collectives.
    Load, Store, Atomic, LoadMatrices, StoreMatrices, Require,

    // Asynchronous copies.
    CopyAsync, BulkLoad, BulkStore, BulkDrain, MbarrierWait,
}
