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
mod dispatch;
mod export;
mod kernel;
mod layout;
mod lend;
mod node;
pub mod ops;
mod plan;
mod record;
pub mod sparse;
mod statistics;
mod tensor;
mod tile;
mod trace;
mod types;

pub use tegula::runtime::{Buffer, DType, Scalar};
pub use tegula_base::{Device, Error, ErrorKind, Result};
use tegula_base::{error, host, lock};

pub use self::autograd::{Tracking, gradients};
pub use self::dispatch::{Argument, Kernel, Layout, Registration, call, register};
pub use self::sparse::Csr;
pub use self::statistics::{Statistics, statistics};
pub use self::tensor::{Tensor, evaluate};
pub use self::tile::{TileArgument, TileKernel};
pub use self::trace::{Input, Traced, trace};
pub use self::types::{promote, result_type};

/// What the Python package needs besides. None of it is promised to anyone else.
#[doc(hidden)]
pub mod embedding {
    pub use tegula_base::host::{Host, set_host};
    pub use tegula_base::number::dtype_name;

    pub use crate::dispatch::signatures;
    pub use crate::lend::{Loan, borrow, elements, expose, is_plain, is_symbolic, lend, offset, set_apart, unshared};
}
