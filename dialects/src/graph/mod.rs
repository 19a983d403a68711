//! The `graph` dialect: pure computations on whole tensors, which say what to compute and nothing of how.
//!
//! A value is a `tensor` of any rank, whose sizes may be dynamic, so `arith` and `math` apply to it. `graph.load` and
//! `graph.store` join tensors to memory. A `graph.define` gives each element as a function of its indices; one with no
//! sizes gives a *field*, which has an element at every index, and is computed only where it is read.
//!
//! ```mlir
//! %x = graph.load %input : memref<?xf32>
//! %n = graph.dim %x, 0 : tensor<?xf32>
//! %pairs = graph.define "pairs" (%i < %n) : tensor<?xf32> {
//!   %here = graph.read %x[%i] : tensor<?xf32>
//!   %next = graph.read %x[%i + 1] clamp : tensor<?xf32>
//!   %sum = arith.addf %here, %next : f32
//!   graph.yield %sum : f32
//! }
//! graph.store %pairs, %output : tensor<?xf32> to memref<?xf32>
//! ```
//!
//! Sizes that must agree and do not are undefined behaviour, as is a negative size.

mod array;
mod axes;
mod define;
mod memory;
mod product;
mod read;
mod reduce;
mod scan;
mod scatter;
mod shape;
mod types;

use tegula_ir::{Dialect, ops};

pub use self::axes::Names;
pub use self::define::{Define, Yield};
pub use self::memory::{Load, Store};
pub use self::product::{Matmul, Sum};
pub use self::read::{Boundary, Read};
pub use self::reduce::Reduce;
pub use self::scan::Scan;
pub use self::scatter::Scatter;
pub use self::shape::{Broadcast, Dim, Reshape, Transpose};
pub use self::types::{element_and_rank, field};

/// The `graph` dialect.
#[rustfmt::skip]
pub static DIALECT: Dialect = Dialect::new("graph", ops![
    Load, Store, Define, Read, Reduce, Scan, Scatter, Yield,
    Dim, Broadcast, Transpose, Reshape, Matmul, Sum,
])
.types(&[&types::FIELD_TYPE]);
