//! Conversions from one dialect to others.

pub(crate) mod lower_affine;
