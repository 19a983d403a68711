//! Conversions from one dialect to others.

pub(crate) mod lower_affine;
pub(crate) mod ptx_to_llvm;
pub(crate) mod scf_to_cf;
