//! Equality saturation: finding cheaper forms of an expression without having to choose an order for the rules.

mod old;

pub use self::old::{EGRAPH, egraph};
