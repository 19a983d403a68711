//! The part of upstream's `nvvm` dialect that Tegula emits: NVIDIA's tensor-core, copy and barrier instructions.
//!
//! The instructions that upstream lacks are in [`ptx`](crate::ptx).

mod redux;

use tegula_ir::{Dialect, ops};

pub use self::redux::{Redux, ReduxKind};

/// The `nvvm` dialect.
#[rustfmt::skip]
pub static DIALECT: Dialect = Dialect::new("nvvm", ops![
    // Matrices.

    // Accesses and warp collectives.
    Redux,

    // Asynchronous copies.
])
.partial();
