//! The set-up phase of algebraic multigrid.

mod options;

pub use self::options::{Classical, Coarsening, Interpolation, Pairwise, Selector, Smoothed};
