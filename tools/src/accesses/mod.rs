//! What a function does with the buffers that it is given, as far as its launcher must know.

pub(crate) mod contract;
mod counters;
mod offsets;
mod sources;

use tegula_ir::{Ir, Location, Result};

use crate::Entry;

/// What a kernel does with its buffers, for a launcher of memory that is not its own.
pub struct Accesses {
    function: Ir,
    writes: Vec<Option<Location>>,
}

impl Accesses {
    /// Those of `entry`, in a `module` that has not been lowered.
    pub fn of(module: &Ir, entry: &Entry) -> Result<Self> {
        let function = entry.function(module)?;
        Ok(Self { writes: contract::writes(module, function), function: function.clone() })
    }

    /// A place where it may write through the parameter at `position`, unless it never does.
    pub fn write(&self, position: usize) -> Option<&Location> {
        self.writes.get(position)?.as_ref()
    }

    /// Checks that no offset into a buffer of so many `bytes` can wrap before it gets to the buffer's end. `scalars` has
    /// the signed value of each parameter that is an integer. It passes any buffer of up to 2³¹ bytes.
    pub fn check_offsets(&self, position: usize, bytes: u64, scalars: &[Option<i64>], grid: [u32; 3]) -> Result {
        offsets::check(&self.function, position, bytes, scalars, grid)
    }
}
