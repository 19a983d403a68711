//! What Tegula's libraries share: devices, errors, and a way to write kernels in the `graph` dialect and run them.
//!
//! Only the types that the libraries export again are promised to anyone else.

#[doc(hidden)]
pub mod define;
mod device;
#[doc(hidden)]
pub mod error;
#[doc(hidden)]
pub mod host;
#[doc(hidden)]
pub mod kernel;
#[doc(hidden)]
pub mod number;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use tegula::runtime::DType;

pub use self::device::Device;
pub use self::error::{Error, ErrorKind, Result};

/// Nothing here leaves what it has locked half changed.
#[doc(hidden)]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
