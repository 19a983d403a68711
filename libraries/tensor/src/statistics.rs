//! Counts of the work that has been done.

use crate::{host, kernel};

/// What this process has done so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// The kernels that it has made of recorded ops, whether or not the cache had their code.
    pub kernels: usize,
    /// The times that it has run a kernel.
    pub launches: usize,
}

/// The counts so far. Two of them show how well some ops fuse, or whether they compile anything new.
pub fn statistics() -> Statistics {
    Statistics { kernels: kernel::count(), launches: host::launches() }
}
