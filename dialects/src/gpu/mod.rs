//! Upstream's `gpu` dialect, without its sparse-library calls. Tegula emits kernels as the code of one thread:
//!
//! ```mlir
//! gpu.module @kernels {
//!   gpu.func @fill(%out: !llvm.ptr<1>) kernel attributes {nvvm.reqntid = array<i32: 32, 1, 1>} {
//!     %thread = gpu.thread_id x
//!     %i = arith.index_cast %thread : index to i32
//!     %address = llvm.getelementptr %out[%i] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
//!     llvm.store %i, %address : i32, !llvm.ptr<1>
//!     gpu.return
//!   }
//! }
//! ```
//!
//! [`launch`] runs such a kernel in the interpreter, and reports races and divergent barriers.

mod attribution;
mod built_map;
mod collective;
mod coroutine;
mod device;
mod dispatch;
mod host;
mod kernel;
mod launch;
mod matrix;
mod printf;
mod races;
mod tensor_map;
mod thread;

use tegula_ir::{Dialect, ops};

pub(crate) use self::built_map::{BuiltMap, Place};
pub use self::collective::*;
pub(crate) use self::coroutine::{Group, Thread};
pub use self::device::{Device, attach};
pub use self::dispatch::{Launch, LaunchFunc, Terminator};
pub use self::host::*;
pub use self::kernel::{Binary, Func, Module, Resources, Return};
pub use self::launch::launch;
pub use self::matrix::*;
pub use self::printf::Printf;
pub use self::tensor_map::{Formula, Operator, TensorMap};
pub use self::thread::*;

/// The `gpu` dialect.
#[rustfmt::skip]
pub static DIALECT: Dialect = Dialect::new("gpu", ops![
    AllReduce, Alloc, Barrier, Binary, BlockDim, BlockId, ClusterBlockId, ClusterDim, ClusterDimBlocks, ClusterId,
    Dealloc, DynamicSharedMemory, Func, GlobalId, GridDim, HostRegister, HostUnregister, LaneId, Launch, LaunchFunc,
    MatrixElementwise, MatrixExtract, MatrixInsert, MatrixLoad, MatrixMultiply, MatrixSplat, MatrixStore, Memcpy,
    Memset, Module, NumSubgroups, Printf, Return, Rotate, SetDefaultDevice, Shuffle, SubgroupBroadcast, SubgroupId,
    SubgroupReduce, SubgroupSize, Terminator, ThreadId, Wait, WarpExecuteOnLane0, Yield,
])
.types(&[&host::TOKEN_TYPE, &matrix::MATRIX_TYPE])
.partial();

/// The number of threads in a warp.
pub const WARP_SIZE: u32 = 32;

/// The address space of the memory that the whole device sees.
pub const GLOBAL_SPACE: u32 = 1;

/// The address space of the memory that the threads of a block share.
pub const SHARED_SPACE: u32 = 3;
