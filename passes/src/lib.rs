//! Tegula's analyses, transforms, conversions and pipelines.

mod convert;
mod fast_math;
pub mod layout;

use tegula_ir::Registry;

/// Adds every pass and pipeline of this crate to `registry`.
pub fn register(registry: &mut Registry) {
    registry.pass(&convert::lower_affine::LOWER_AFFINE);
    registry.pass(&fast_math::FAST_MATH);
}
