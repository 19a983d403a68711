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
mod atomic;
pub(crate) mod canonicalize;
pub(crate) mod dma;
mod global;
pub(crate) mod hint;
mod metadata;
mod regroup;
mod relayout;
mod scope;
mod subview;
mod view;

use tegula_ir::constraint::Constraint;
use tegula_ir::{Attr, DYNAMIC, Dialect, Type, TypeKind, ops};

pub use self::access::{Copy, Load, Store};
pub use self::allocation::{Alloc, Alloca, Dealloc, Realloc};
pub use self::atomic::{AtomicRmw, AtomicYield, GenericAtomicRmw};
pub use self::dma::{DmaStart, DmaWait};
pub use self::global::{GetGlobal, Global};
pub use self::hint::{AssumeAlignment, DistinctObjects, Prefetch};
pub use self::metadata::{ExtractAlignedPointerAsIndex, ExtractStridedMetadata};
pub use self::regroup::{CollapseShape, ExpandShape, Reassociation};
pub use self::relayout::{MemorySpaceCast, Reshape, Transpose, View};
pub use self::scope::{AllocaScope, AllocaScopeReturn};
pub use self::subview::{ReinterpretCast, SubView};
pub use self::view::{Cast, Dim, Rank};

/// The `memref` dialect.
#[rustfmt::skip]
pub static DIALECT: Dialect = Dialect::new("memref", ops![
    Alloc, Alloca, Realloc, Dealloc, AllocaScope, AllocaScopeReturn, Global, GetGlobal,
    Load, Store, Copy, AtomicRmw, GenericAtomicRmw, AtomicYield, DmaStart, DmaWait,
    Cast, MemorySpaceCast, SubView, ReinterpretCast, ExpandShape, CollapseShape, Reshape, Transpose, View,
    Dim, Rank, ExtractStridedMetadata, ExtractAlignedPointerAsIndex, AssumeAlignment, DistinctObjects, Prefetch,
]);

const ANY_MEMREF: Constraint =
    Constraint::new("a memref", |ty| matches!(ty.kind(), TypeKind::MemRef { .. } | TypeKind::UnrankedMemRef { .. }));

/// The memory space of a memref, unless it is the default one.
fn space(ty: Type) -> Option<&'static Attr> {
    match ty.kind() {
        TypeKind::MemRef { space, .. } | TypeKind::UnrankedMemRef { space, .. } => space.as_ref(),
        _ => None,
    }
}

fn layout(ty: Type) -> Option<&'static Attr> {
    if let TypeKind::MemRef { layout, .. } = ty.kind() { layout.as_ref() } else { None }
}

/// Whether a memref has no layout of its own, or one that spells the identity.
fn is_row_major(ty: Type) -> bool {
    layout(ty).is_none_or(|layout| matches!(layout, Attr::Strided(strides, 0) if **strides == [1]))
}

/// Whether two memrefs have the same element type and memory space.
fn holds_the_same(first: Type, second: Type) -> bool {
    first.element() == second.element() && space(first) == space(second)
}

/// A memref that holds the same as `ty`, in another shape and layout.
fn relaid(ty: Type, shape: Vec<i64>, layout: Option<Attr>) -> Type {
    Type::new(TypeKind::MemRef { shape, element: ty.element(), layout, space: space(ty).cloned() })
}

fn strided(ty: Type, shape: Vec<i64>, strides: &[i64], offset: i64) -> Type {
    relaid(ty, shape, Some(Attr::Strided(strides.into(), offset)))
}

/// Whether two lists of sizes or strides could be the same at run time.
fn may_agree(first: &[i64], second: &[i64]) -> bool {
    first.len() == second.len() && first.iter().zip(second).all(|(&a, &b)| a == b || a == DYNAMIC || b == DYNAMIC)
}

/// The product of two numbers that may each be [`DYNAMIC`].
fn multiply(a: i64, b: i64) -> i64 {
    if a != 0 && b != 0 && (a == DYNAMIC || b == DYNAMIC) { DYNAMIC } else { a.checked_mul(b).unwrap_or(DYNAMIC) }
}

fn add(a: i64, b: i64) -> i64 {
    if a == DYNAMIC || b == DYNAMIC { DYNAMIC } else { a.checked_add(b).unwrap_or(DYNAMIC) }
}
