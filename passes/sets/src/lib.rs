//! Quasi-affine expressions over the integers, and the sets that they describe.

mod index;
mod interval;
mod linear;
mod set;
mod system;
#[cfg(test)]
mod tests;

pub use self::index::{Atom, Index, Var};
pub use self::interval::Interval;
pub use self::set::Set;
