//! Tegula's analyses, transforms, conversions and pipelines.

pub mod layout;

use tegula_ir::Registry;

/// Adds every pass and pipeline of this crate to `registry`.
pub fn register(registry: &mut Registry) {
    let _ = registry;
}
