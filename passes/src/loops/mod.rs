//! Transforms of loops.

pub(crate) mod peel;
