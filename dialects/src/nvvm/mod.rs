//! The part of upstream's `nvvm` dialect that Tegula emits: NVIDIA's tensor-core, copy and barrier instructions.
//!
//! The instructions that upstream lacks are in [`ptx`](crate::ptx).

use tegula_ir::{Dialect, ops};

/// The `nvvm` dialect.
#[rustfmt::skip]
pub static DIALECT: Dialect = Dialect::new("nvvm", ops![
    // Matrices.

    // Accesses and warp collectives.

    // Asynchronous copies.
])
.partial();
