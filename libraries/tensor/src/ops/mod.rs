//! The ops, under the names of the array API where it has them.
//!
//! An axis counts from the end if it is negative, and `None` for some axes means all. Operands are broadcast and
//! promoted. 16-bit floats are worked on as `f32`, and rounded once in each op.

mod binary;
mod creation;
mod elementwise;
mod products;
mod reductions;
mod unary;
mod views;

pub use self::binary::*;
pub use self::creation::*;
pub use self::elementwise::*;
pub use self::products::*;
pub use self::reductions::*;
pub use self::unary::*;
pub use self::views::*;

pub(crate) const TABLES: &[&[crate::dispatch::Op]] = &[
    binary::TABLE,
    creation::TABLE,
    elementwise::TABLE,
    products::TABLE,
    reductions::TABLE,
    unary::TABLE,
    views::TABLE,
];
