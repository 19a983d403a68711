//! The `memref` dialect: buffers, views of them, and their elements.
//!
//! ```mlir
//! %buffer = memref.alloc() : memref<8x8xf32>
//! %row = memref.subview %buffer[%i, 0] [1, 8] [1, 1] : memref<8x8xf32> to memref<8xf32, strided<[1], offset: ?>>
//! memref.store %x, %row[%j] : memref<8xf32, strided<[1], offset: ?>>
//! ```
//!
//! An element is any scalar that has a width, pointers included, or a vector of them. Making a view never traps; an
//! access outside the view, or outside the buffer beneath it, is undefined behaviour.

pub(crate) mod access;
mod allocation;
mod global;
mod subview;
mod view;

use tegula_ir::constraint::Constraint;
use tegula_ir::{Attr, DYNAMIC, Dialect, Type, TypeKind, ops};

pub use self::access::{Copy, Load, Store};
pub use self::allocation::{Alloc, Alloca, Dealloc};
pub use self::global::{GetGlobal, Global};
pub use self::subview::{ReinterpretCast, SubView};
pub use self::view::{Cast, Dim, Rank};

/// The `memref` dialect.
pub static DIALECT: Dialect = Dialect::new(
    "memref",
    ops![Alloc, Alloca, Cast, Copy, Dealloc, Dim, GetGlobal, Global, Load, Rank, ReinterpretCast, Store, SubView],
);

const ANY_MEMREF: Constraint =
    Constraint::new("a memref", |ty| matches!(ty.kind(), TypeKind::MemRef { .. } | TypeKind::UnrankedMemRef { .. }));

/// The memory space of a memref, unless it is the default one.
fn space(ty: Type) -> Option<&'static Attr> {
    match ty.kind() {
        TypeKind::MemRef { space, .. } | TypeKind::UnrankedMemRef { space, .. } => space.as_ref(),
        _ => None,
    }
}

/// Whether two lists of sizes or strides could be the same at run time.
fn may_agree(first: &[i64], second: &[i64]) -> bool {
    first.len() == second.len() && first.iter().zip(second).all(|(&a, &b)| a == b || a == DYNAMIC || b == DYNAMIC)
}
