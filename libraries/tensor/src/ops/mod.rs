//! The ops, under the names of the array API where it has them.
//!
//! An axis counts from the end if it is negative, and `None` for some axes means all. Operands are broadcast and
//! promoted. 16-bit floats are worked on as `f32`, and rounded once in each op.

mod binary;
mod creation;
mod elementwise;
mod grids;
mod indexing;
mod joining;
mod moving;
mod neural;
pub(crate) mod places;
mod products;
mod random;
mod reductions;
mod scans;
mod searching;
mod sorting;
mod unary;
mod views;
mod windows;

pub use self::binary::*;
pub use self::creation::*;
pub use self::elementwise::*;
pub use self::grids::*;
pub use self::indexing::*;
pub use self::joining::*;
pub use self::moving::*;
pub use self::neural::*;
pub use self::products::*;
pub use self::random::*;
pub use self::reductions::*;
pub use self::scans::*;
pub use self::searching::*;
pub use self::sorting::*;
pub use self::unary::*;
pub use self::views::*;
pub use self::windows::*;

pub(crate) const TABLES: &[&[crate::dispatch::Op]] = &[
    binary::TABLE,
    creation::TABLE,
    elementwise::TABLE,
    grids::TABLE,
    indexing::TABLE,
    joining::TABLE,
    moving::TABLE,
    neural::activations::TABLE,
    neural::attention::TABLE,
    neural::convolution::TABLE,
    neural::distances::TABLE,
    neural::grid::TABLE,
    neural::normalisation::TABLE,
    neural::pooling::TABLE,
    neural::resampling::TABLE,
    neural::softmax::TABLE,
    neural::window::TABLE,
    products::TABLE,
    random::TABLE,
    reductions::TABLE,
    scans::TABLE,
    searching::TABLE,
    sorting::TABLE,
    unary::TABLE,
    views::TABLE,
    windows::TABLE,
    crate::sparse::making::TABLE,
];

/// Whether the op of this name is meant to share its operand's memory.
pub(crate) fn gives_view(name: &str) -> bool {
    [views::TABLE, windows::TABLE].iter().copied().flatten().any(|op| op.name == name)
}
