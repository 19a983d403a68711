//! What a kernel did wrong.

use std::fmt;

use crate::source::SourceLine;

/// The kinds of [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultKind {
    /// An access outside every buffer or variable, or a write to one that is read-only.
    OutOfBounds,
    /// An address that is no multiple of what its access needs.
    Misaligned,
    /// A read of shared memory that nothing has written.
    Uninitialised,
    /// Two accesses, one of them a write, that nothing orders.
    Race,
    /// A barrier or another collective instruction that only some of its threads reach.
    DivergentBarrier,
    /// Threads that wait or spin for something that cannot happen.
    Deadlock,
    /// Any other use of an instruction that PTX leaves undefined.
    Undefined,
    /// `trap` or `brkpt`.
    Trap,
    /// A call of `__assertfail`.
    Assertion,
    /// A launch that the driver would refuse.
    InvalidLaunch,
    /// More than the simulator or its host can hold.
    Limit,
    /// The host ended the launch.
    Stopped,
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::OutOfBounds => "out of bounds",
            Self::Misaligned => "misaligned access",
            Self::Uninitialised => "uninitialised read",
            Self::Race => "race",
            Self::DivergentBarrier => "divergent barrier",
            Self::Deadlock => "deadlock",
            Self::Undefined => "undefined behaviour",
            Self::Trap => "trap",
            Self::Assertion => "assertion failed",
            Self::InvalidLaunch => "invalid launch",
            Self::Limit => "limit exceeded",
            Self::Stopped => "stopped",
        })
    }
}

/// A thread at an instruction.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Site {
    /// Its `%ctaid`.
    pub block: [u32; 3],
    /// Its `%tid`.
    pub thread: [u32; 3],
    /// The instruction's line in the PTX.
    pub ptx: SourceLine,
    /// Its column there, counted from 1.
    pub ptx_column: u32,
    /// The text of that line.
    pub instruction: String,
    /// The instruction's `.loc`.
    pub source: Option<SourceLine>,
    /// The column of that `.loc`, or 0.
    pub source_column: u32,
    /// The line of the kernel that `source` was inlined at.
    pub inlined_at: Option<SourceLine>,
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let triple = |[x, y, z]: [u32; 3]| format!("({x}, {y}, {z})");
        write!(f, "thread {} of block {} at ", triple(self.thread), triple(self.block))?;
        match (&self.source, &self.inlined_at) {
            (Some(source), Some(call)) => write!(f, "{source}, inlined at {call}")?,
            (Some(source), None) => write!(f, "{source}")?,
            (None, _) => return write!(f, "{}: {}", self.ptx, self.instruction),
        }
        write!(f, "\n    {}: {}", self.ptx, self.instruction)
    }
}

/// Why a launch, or an access by the host, failed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fault {
    /// What kind of thing went wrong.
    pub kind: FaultKind,
    /// The details.
    pub message: String,
    /// The thread at fault, and then any others that took part, such as the other side of a race.
    pub sites: Vec<Site>,
}

impl Fault {
    pub(crate) fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), sites: Vec::new() }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.message)?;
        for (index, site) in self.sites.iter().enumerate() {
            write!(f, "\n  {} {site}", if index == 0 { "in" } else { "and" })?;
        }
        Ok(())
    }
}

impl std::error::Error for Fault {}
