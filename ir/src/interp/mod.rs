//! The interpreter: the reference for what a program means.
//!
//! An op's semantics are written once, as [`Eval`], and serve as interpreter, constant folder and test oracle. Poison
//! is a value that spreads through arithmetic. Undefined behaviour, such as an access out of bounds or a branch on
//! poison, is an error at the op that commits it.
//!
//! ```text
//! impl Eval for AddI {
//!     fn eval(&self, env: &mut Env) -> Evaluated {
//!         env.ints([self.lhs, self.rhs], |[a, b]| Some(a.signed().wrapping_add(b.signed())))
//!     }
//! }
//! ```

mod choices;
mod conflicts;
mod datum;
mod env;
mod fold;
mod lanes;
mod machine;
mod memory;
mod sampling;

use smallvec::SmallVec;

pub use self::choices::Choices;
pub use self::conflicts::{ParallelRun, Tolerance, Touch};
pub use self::datum::{Datum, Int, MemRef, Scalar};
pub use self::env::Env;
pub(crate) use self::fold::evaluate_constants;
pub use self::machine::{Machine, Outside};
pub use self::memory::{Contents, Memory, Overrun};
pub use self::sampling::Sampling;
use crate::{Block, Op, Result};

/// The semantics of an op. One that has none is refused by name when it is run.
pub trait Eval {
    /// Runs the op. An error means undefined behaviour, unless it says that something "cannot be run" or is over a
    /// "limit". A semantic check tells them apart by those words.
    fn eval(&self, env: &mut Env) -> Evaluated;
}

/// What running one op comes to.
pub type Evaluated = Result<Flow>;

/// The values that an op or a region gives.
pub type Data = SmallVec<[Datum; 1]>;

/// Where control goes after an op.
#[non_exhaustive]
pub enum Flow {
    /// On to the next op, with these as the results. [`Flow::NEXT`] has none, and `datum.into()` has one.
    Next(Data),
    /// To another block of the region, with these arguments.
    Jump(Block, Data),
    /// Out of the region, with these values. A terminator that does not implement [`Eval`] exits with its operands.
    Exit(Data),
}

impl Flow {
    /// On to the next op, with no results.
    pub const NEXT: Flow = Flow::Next(SmallVec::new_const());
}

impl<T: Into<Datum>> From<T> for Flow {
    fn from(result: T) -> Self {
        Flow::Next(SmallVec::from_buf([result.into()]))
    }
}

/// How a region was left.
pub struct Exit {
    /// The terminator.
    pub op: Op,
    /// What it passed out.
    pub values: Data,
}
