//! Quasi-affine expressions over the integers, and the sets that they describe.

mod index;

pub use self::index::{Atom, Index, Var};
