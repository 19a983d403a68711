//! Triton's ops on pointers.

use tegula_ir::constraint::{I64, bool_like};
use tegula_ir::{Value, enum_attr, op};

use super::types::{INTEGERS, POINTERS, pointed_to};
use crate::tile::Ordering;

/// Moves pointers by a number of elements.
///
/// ```mlir
/// %2 = tt.addptr %0, %1 : !tt.ptr<f32>, i32
/// ```
#[op("tt.addptr", Pure, Elementwise, result = pointer)]
#[syntax("$pointer `,` $offset attr-dict `:` type($pointer) `,` type($offset)")]
pub struct AddPtr {
    #[ty(POINTERS)]
    pub pointer: Value,
    #[ty(INTEGERS)]
    pub offset: Value,
}

/// `tl.load`.
///
/// ```mlir
/// %0 = tt.load %pointers, %mask, %other : tensor<16x!tt.ptr<f32>>
/// ```
#[op("tt.load", result = pointed_to(pointer))]
#[syntax("$pointer (`,` $mask^)? (`,` $other^)? attr-dict `:` type($pointer)")]
pub struct Load {
    #[ty(POINTERS)]
    pub pointer: Value,
    #[ty(bool_like(pointer))]
    pub mask: Option<Value>,
    #[ty(pointed_to(pointer))]
    pub other: Option<Value>,
    #[attr("isVolatile", default)]
    pub volatile: bool,
}

/// `tl.store`.
///
/// ```mlir
/// tt.store %pointers, %0, %mask : tensor<16x!tt.ptr<f32>>
/// ```
#[op("tt.store")]
#[syntax("$pointer `,` $value (`,` $mask^)? attr-dict `:` type($pointer)")]
pub struct Store {
    #[ty(POINTERS)]
    pub pointer: Value,
    #[ty(pointed_to(pointer))]
    pub value: Value,
    #[ty(bool_like(pointer))]
    pub mask: Option<Value>,
}

enum_attr! {
    /// Who sees an access as atomic.
    pub enum Scope: "i32" {
        Gpu "gpu" = 1,
        Cta "cta" = 2,
        System "sys" = 3,
    }
}

/// `tl.atomic_load`.
///
/// ```mlir
/// %0 = tt.atomic_load acquire, gpu, %pointer, %mask : (!tt.ptr<i32>, i1) -> i32
/// ```
#[op("tt.atomic_load", result = pointed_to(pointer))]
#[syntax("$ordering `,` $scope `,` $pointer (`,` $mask^)? attr-dict `:` functional-type(operands, results)")]
pub struct AtomicLoad {
    #[ty(POINTERS)]
    pub pointer: Value,
    #[ty(bool_like(pointer))]
    pub mask: Option<Value>,
    #[attr("sem")]
    pub ordering: Ordering,
    pub scope: Scope,
}

/// `tl.atomic_store`.
///
/// ```mlir
/// tt.atomic_store release, gpu, %pointer, %0, %mask : !tt.ptr<i32>
/// ```
#[op("tt.atomic_store")]
#[syntax("$ordering `,` $scope `,` $pointer `,` $value (`,` $mask^)? attr-dict `:` type($pointer)")]
pub struct AtomicStore {
    #[ty(POINTERS)]
    pub pointer: Value,
    #[ty(pointed_to(pointer))]
    pub value: Value,
    #[ty(bool_like(pointer))]
    pub mask: Option<Value>,
    #[attr("sem")]
    pub ordering: Ordering,
    pub scope: Scope,
}

/// Waits for memory to hold a value, perhaps for a limited number of nanoseconds, and says whether it did.
///
/// ```mlir
/// %0 = tt.atomic_poll acquire, gpu, %pointer, %expected timeout %limit : !tt.ptr<i32>, i32 -> i1
/// ```
#[op("tt.atomic_poll", result = bool_like(pointer))]
#[syntax(
    "$ordering `,` $scope `,` $pointer `,` $expected (`timeout` $timeout^)? attr-dict `:` type($pointer) `,` \
          type($expected) `->` type($result)"
)]
pub struct AtomicPoll {
    #[ty(POINTERS)]
    pub pointer: Value,
    #[ty(INTEGERS, pointed_to(pointer))]
    pub expected: Value,
    #[ty(I64)]
    pub timeout: Option<Value>,
    #[attr("sem")]
    pub ordering: Ordering,
    pub scope: Scope,
}

enum_attr! {
    /// What an atomic update does.
    pub enum RmwKind: "i32" {
        And "and" = 1,
        Or "or" = 2,
        Xor "xor" = 3,
        Add "add" = 4,
        FAdd "fadd" = 5,
        Max "max" = 6,
        Min "min" = 7,
        UMax "umax" = 8,
        UMin "umin" = 9,
        Exchange "exch" = 10,
    }
}

/// `tl.atomic_add` and its kin.
///
/// ```mlir
/// %1 = tt.atomic_rmw add, acq_rel, gpu, %pointer, %0, %mask : (!tt.ptr<i32>, i32, i1) -> i32
/// ```
#[op("tt.atomic_rmw", result = pointed_to(pointer))]
#[syntax(
    "$kind `,` $ordering `,` $scope `,` $pointer `,` $value (`,` $mask^)? attr-dict `:` \
          functional-type(operands, results)"
)]
pub struct AtomicRmw {
    #[attr("atomic_rmw_op")]
    pub kind: RmwKind,
    #[ty(POINTERS)]
    pub pointer: Value,
    #[ty(pointed_to(pointer))]
    pub value: Value,
    #[ty(bool_like(pointer))]
    pub mask: Option<Value>,
    #[attr("sem")]
    pub ordering: Ordering,
    pub scope: Scope,
}

/// `tl.atomic_cas`.
///
/// ```mlir
/// %1 = tt.atomic_cas acq_rel, gpu, %pointer, %expected, %0 : (!tt.ptr<i32>, i32, i32) -> i32
/// ```
#[op("tt.atomic_cas", result = pointed_to(pointer))]
#[syntax(
    "$ordering `,` $scope `,` $pointer `,` $expected `,` $value attr-dict `:` functional-type(operands, \
          results)"
)]
pub struct AtomicCas {
    #[ty(POINTERS)]
    pub pointer: Value,
    #[ty(pointed_to(pointer))]
    pub expected: Value,
    #[ty(pointed_to(pointer))]
    pub value: Value,
    #[attr("sem")]
    pub ordering: Ordering,
    pub scope: Scope,
}
