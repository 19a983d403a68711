//! The part of upstream's `gpu` dialect that Tegula emits: kernels as the code of one thread.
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

mod kernel;
mod launch;
mod printf;
mod races;
mod thread;

use tegula_ir::{Dialect, ops};

pub use self::kernel::{Func, Module, Resources, Return};
pub use self::launch::launch;
pub use self::printf::Printf;
pub use self::thread::{Barrier, BlockId, Dimension, GridDim, Shuffle, ShuffleMode, ThreadId};

/// The `gpu` dialect.
pub static DIALECT: Dialect =
    Dialect::new("gpu", ops![Barrier, BlockId, Func, GridDim, Module, Printf, Return, Shuffle, ThreadId]).partial();

/// The number of threads in a warp.
pub const WARP_SIZE: u32 = 32;

/// The address space of the memory that the whole device sees.
pub const GLOBAL_SPACE: u32 = 1;

/// The address space of the memory that the threads of a block share.
pub const SHARED_SPACE: u32 = 3;
