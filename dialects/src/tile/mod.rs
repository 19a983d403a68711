//! The `tile` dialect: kernels that compute on whole tiles, launched over a grid of programs.
//!
//! A tile is a `tensor` with a static shape, so `arith` and `math` apply to it, and a kernel is a `func.func`. Memory
//! is reached through a view, which pads reads and clips writes at its edges, or through a tile of pointers and a mask.
//! The accesses of one program happen in program order, on every device.
//!
//! ```mlir
//! %vector = tile.view %x[%n] strides [%one] : !tile.view<f32, 1>
//! %tile = tile.read %vector[%start] : tensor<128xf32>
//! %square = arith.mulf %tile, %tile : tensor<128xf32>
//! tile.write %square, %vector[%start] : tensor<128xf32>
//! ```
//!
//! A tensor's encoding is kept wherever a type is derived from one of the same shape. Ops that change the shape spell
//! out their result's type, and leave its encoding free.

mod atomic;
mod buffer;
mod combine;
mod dot;
mod pointer;
mod program;
mod shape;
mod simplify;
mod types;
mod view;

use tegula_ir::{Dialect, ops};

pub use self::atomic::{Atomic, CompareAndSwap, Ordering, RmwKind, Scope};
pub use self::buffer::Buffer;
pub use self::combine::{Reduce, Scan, Yield};
pub use self::dot::{Dot, Precision};
pub use self::pointer::{Cast, Load, Offset, Store};
pub use self::program::{Assert, Barrier, NumPrograms, Print, Program, ProgramId};
pub use self::shape::{Broadcast, Extract, Gather, Join, Range, Reshape, Slice, Splat, Split, Transpose};
pub(crate) use self::types::TILE;
pub use self::types::{pointee, ptr, shaped, view, viewed};
pub use self::view::{Read, View, Write};

/// The parameter attribute that promises a multiple of a number: of bytes for a pointer, of one for an integer.
pub const DIVISIBILITY: &str = "tile.divisibility";

/// The function attribute that says that the buffers of its parameters may overlap.
pub const MAY_ALIAS: &str = "tile.may_alias";

/// The `tile` dialect.
#[rustfmt::skip]
pub static DIALECT: Dialect = Dialect::new("tile", ops![
    ProgramId, NumPrograms, Barrier, Print, Assert,
    Range, Splat, Extract, Broadcast, Reshape, Transpose, Slice, Join, Split, Gather,
    Offset, Cast, Load, Store, Atomic, CompareAndSwap, View, Read, Write, Buffer,
    Dot, Reduce, Scan, Yield,
])
.types(&[&types::POINTER_TYPE, &types::VIEW_TYPE]);
