//! Autotuning: finding the fastest of many ways to compile one kernel, and remembering it.
//!
//! A [`Space`] holds the candidates and says which to try next. [`search`] decides what to time, and for how long. It
//! compiles and runs nothing itself, and has no clock: all that is a [`Bench`]'s. [`Records`] keep the winner.

mod difference;
mod list;
mod record;
mod search;
mod space;
#[cfg(test)]
mod tests;

pub(crate) use self::difference::{Comparison, default_tolerance};
pub use self::list::{Memo, Standings, race};
pub(crate) use self::record::{Key, Records};
pub(crate) use self::search::{Bench, Failure, Fate, Flaw, Limits, Trial, Winner, search};
pub(crate) use self::space::{Axis, Point, Space};
