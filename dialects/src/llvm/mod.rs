//! The part of upstream's `llvm` dialect that Tegula emits: raw pointers, and the accesses through them.
//!
//! ```mlir
//! %address = llvm.getelementptr %base[%i] : (!llvm.ptr, i64) -> !llvm.ptr, f32
//! %x = llvm.load %address {alignment = 16 : i64} : !llvm.ptr -> vector<4xf32>
//! ```
//!
//! In the interpreter, an access that is less aligned than it says is an error.

mod assembly;
mod atomic;
mod device;
mod intrinsic;
mod masked;
mod memory;
mod pointer;
mod types;
mod undef;

use tegula_ir::{Dialect, ops};

pub use self::assembly::InlineAsm;
pub use self::atomic::{AtomicOp, AtomicRmw, CmpXchg, ExtractValue, Fence, Ordering, fields};
pub(crate) use self::device::{Access, AccessKind, Device, record};
pub use self::intrinsic::{Approximation, CallIntrinsic};
pub use self::masked::{MaskedGather, MaskedLoad, MaskedScatter, MaskedStore};
pub(crate) use self::memory::{ANYWHERE, aligned};
pub use self::memory::{Assume, Freeze, Load, Prefetch, Store};
pub use self::pointer::{AddressOf, GetElementPtr, Global, IntToPtr, PtrToInt};
pub use self::types::{address_space, array, field_types, ptr, ptr_in, structure};
pub use self::undef::Undef;

/// The `llvm` dialect.
pub static DIALECT: Dialect = Dialect::new(
    "llvm",
    ops![
        AddressOf,
        Assume,
        AtomicRmw,
        CallIntrinsic,
        CmpXchg,
        ExtractValue,
        Fence,
        Freeze,
        GetElementPtr,
        Global,
        InlineAsm,
        IntToPtr,
        Load,
        MaskedGather,
        MaskedLoad,
        MaskedScatter,
        MaskedStore,
        Prefetch,
        PtrToInt,
        Store,
        Undef,
    ],
)
.types(&[&types::POINTER_TYPE, &types::ARRAY_TYPE, &types::STRUCT_TYPE])
.partial();

/// Declares that an op has the listed effects, given its fields.
macro_rules! effects {
    ($op:ty, |$this:pat_param| $effects:expr) => {
        impl tegula_ir::Effects for $op {
            fn effects(&self, _: &tegula_ir::Ir) -> tegula_ir::EffectList {
                let $this = self;
                $effects.into_iter().collect()
            }
        }
    };
}
pub(crate) use effects;
