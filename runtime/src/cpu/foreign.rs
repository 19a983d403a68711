//! A launch on memory that another library owns.

use std::io::Write;

use super::{Kernel, Launch};
use crate::{Result, Scalar};

/// What is passed for one parameter of [`Kernel::launch_foreign`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Value {
    /// A number.
    Scalar(Scalar),
    /// The address for a pointer.
    Address(u64),
}

impl Kernel {
    /// As [`launch`](Self::launch), on memory that the caller owns.
    ///
    /// # Safety
    /// The arguments must fit the signature, and the kernel must keep within their memory.
    pub unsafe fn launch_foreign(
        &self,
        arguments: impl IntoIterator<Item = Value>,
        launch: &Launch,
        output: &mut (dyn Write + Send),
    ) -> Result<Vec<Scalar>> {
        let slot = |value| match value {
            Value::Scalar(number) => number.bits(),
            Value::Address(address) => address,
        };
        self.run(&arguments.into_iter().map(slot).collect::<Vec<_>>(), launch, output)
    }
}
