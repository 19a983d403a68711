//! The `tt` dialect: the text that Triton 3.9 gives as `compiled.asm["ttir"]`.
//!
//! These ops can be read and printed, but have no semantics of their own: `--import-triton` says what they mean in
//! `tile`, and what is ill-typed is caught there.

mod compute;
mod descriptor;
mod function;
mod memory;
mod types;

use tegula_ir::{Dialect, enum_attr, op, ops};

pub use self::compute::*;
pub use self::descriptor::*;
pub use self::function::*;
pub use self::memory::*;
pub use self::types::{block_of, pointee};

/// The `tt` dialect.
#[rustfmt::skip]
pub static DIALECT: Dialect = Dialect::new("tt", ops![
    Func, Call, Return, GetProgramId, GetNumPrograms, Print, Assert, GridDependencyWait, GridDependencyLaunch,
    MakeRange, Splat, Unsplat, ExpandDims, Broadcast, Reshape, Trans, Join, Split, Cat, Gather, Histogram,
    Bitcast, IntToPtr, PtrToInt, FpToFp, ClampF, PreciseSqrt, PreciseDivF, ApproxDivF, MulHiUI,
    Dot, DotScaled, Reduce, ReduceReturn, Scan, ScanReturn, MapElementwise, MapReturn, ExternElementwise, InlineAsm,
    AddPtr, Load, Store, AtomicLoad, AtomicStore, AtomicPoll, AtomicRmw, AtomicCas,
    MakeDescriptor, DescriptorLoad, DescriptorStore, DescriptorReduce, DescriptorGather, DescriptorScatter,
])
.types(&[&types::POINTER_TYPE, &types::DESCRIPTOR_TYPE]);

/// The one op of Triton's GPU dialect that reaches TTIR.
pub static GPU_DIALECT: Dialect = Dialect::new("ttg", ops![Barrier]);

enum_attr! {
    /// The memory that a barrier orders.
    pub enum Fenced: "i32" {
        Local "local" = 1,
        All "all" = 31,
    }
}

/// `tl.debug_barrier()`.
///
/// ```mlir
/// ttg.barrier all
/// ```
#[op("ttg.barrier")]
#[syntax("$fenced attr-dict")]
pub struct Barrier {
    #[attr("addrSpace")]
    pub fenced: Fenced,
}
