//! Block-level data-flow analysis: what is known of every integer and pointer, alone or in a tile.
//!
//! With `%n` a multiple of 16, the analysis finds:
//!
//! ```text
//!                                      range                contiguity  constancy  first of a run
//! %start = program_id * 64             -2^31 ..= 2^31 - 64                         multiple of 64
//! %index = splat %start + range 64     any                  64          1          multiple of 64
//! %live  = %index < splat %n           any                  1           16
//! ```
//!
//! so sixteen neighbours can be loaded at once, under one condition. The [`Facts`] hold with wrapping arithmetic: above,
//! `%start` may well be negative. They say nothing about poison.
//!
//! ```text
//! let facts = ir.analysis::<BlockFacts>();
//! let width = facts.of(pointer).contiguity(axis).min(facts.of(mask).constancy(axis));
//! ```

mod axes;
mod facts;
mod solver;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod transfer;

pub(crate) use self::axes::{AxisMap, is_pointer_rename};
pub use self::facts::Facts;
pub use self::solver::BlockFacts;
