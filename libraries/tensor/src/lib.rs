//! Tensors whose every kernel Tegula generates.
//!
//! ```no_run
//! use tegula_tensor::{Tensor, ops};
//!
//! let x = Tensor::from_slice(&[2, 3], &[1f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
//! let w = Tensor::from_slice(&[3], &[0.5f32, -1.0, 0.25])?.variable()?;
//! let loss = ops::sum(&ops::tanh(&ops::matmul(&x, &w)?)?, None, None, false)?;
//! loss.backward(None)?;
//! println!("{:?}", w.grad().unwrap().to_vec::<f32>()?);
//! # Ok::<(), tegula_tensor::Error>(())
//! ```
//!
//! An [op](ops) checks its arguments and records its *definition*, a small function in the `graph` dialect. When a
//! result is read, the record is cut into groups, and each group is compiled once, for all sizes.

mod autograd;
mod define;
mod definition;
mod device;
mod dispatch;
mod error;
mod export;
mod host;
mod kernel;
mod layout;
mod lend;
mod node;
pub mod ops;
mod plan;
mod record;
pub mod sparse;
mod tensor;
mod tile;
mod trace;
mod types;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use tegula::runtime::{Buffer, DType, Scalar};

pub use self::autograd::{Tracking, gradients};
pub use self::device::Device;
pub use self::dispatch::{Argument, Kernel, Layout, Registration, call, register};
pub use self::error::{Error, ErrorKind, Result};
pub use self::host::{Statistics, statistics};
pub use self::sparse::Csr;
pub use self::tensor::{Tensor, evaluate};
pub use self::tile::{TileArgument, TileKernel};
pub use self::trace::{Input, Traced, trace};
pub use self::types::{promote, result_type};

/// What the Python package needs besides. None of it is promised to anyone else.
#[doc(hidden)]
pub mod embedding {
    pub use crate::dispatch::signatures;
    pub use crate::host::{Host, set_host};
    pub use crate::lend::{Loan, borrow, expose, is_plain, is_symbolic, lend, offset, set_apart, unshared};
    pub use crate::types::dtype_name;
}

/// Nothing here leaves what it has locked half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
