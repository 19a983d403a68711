//! Buffers, and the loading and launching of compiled kernels, with no compiler, LLVM or system linker.
//!
//! A [`Bundle`] is a file of compiled kernels. Loading one gives a [`cpu::Kernel`], which is object code mapped into
//! this process, or a kernel for [`gpu`], which runs PTX on a GPU or on the simulator. A [`Signature`] says what a
//! kernel takes, and turns command-line words into [`Argument`]s for any device. A [`Model`] is a bundle
//! of a whole function of arrays, with its weights.
//!
//! ```no_run
//! use tegula_runtime::{Bundle, cpu, npy};
//!
//! let kernel = Bundle::read("scale.bundle")?.load(None)?;
//! let mut arguments = kernel.signature().parse_arguments(&["x.npy", "1000"])?;
//! kernel.launch(&mut arguments, &cpu::Launch::new([8, 1, 1]), &mut std::io::stdout())?;
//! npy::write("scaled.npy".as_ref(), arguments[0].as_buffer().unwrap())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod buffer;
#[doc(hidden)]
pub mod bundle;
pub mod cache;
mod contract;
pub mod cpu;
mod dtype;
mod element;
mod file;
#[doc(hidden)]
pub mod formula;
pub mod gpu;
pub mod npy;
mod per_process;
#[doc(hidden)]
pub mod program;
mod scalar;
mod signature;

use std::fmt;

pub use buffer::Buffer;
#[doc(inline)]
pub use bundle::{ArrayType, Bundle, Model};
pub use cache::Cache;
pub use contract::Contract;
pub use dtype::DType;
pub use element::Element;
pub use file::write_file;
pub use scalar::Scalar;
pub use signature::{Argument, Parameter, Signature};

#[cfg(doctest)]
#[doc = include_str!("../../docs/bundles.md")]
struct Bundles;

/// A failure, as a message for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl From<gpu::Error> for Error {
    fn from(error: gpu::Error) -> Self {
        Self(error.to_string())
    }
}

/// The result of anything in the runtime that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Makes an [`Error`], as `format!` makes a string.
macro_rules! error {
    ($($format:tt)*) => { $crate::Error(format!($($format)*)) };
}
pub(crate) use error;
