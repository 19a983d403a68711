//! Conversions from one dialect to others.

pub(crate) mod lower_affine;
pub(crate) mod scf_to_cf;
