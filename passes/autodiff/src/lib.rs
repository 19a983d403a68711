//! Reverse-mode differentiation.

use tegula_ir::{Ir, Registry, Result, bail};

/// Adds the pass `graph-differentiate` to `registry`.
pub fn register(_: &mut Registry) {}

/// The function that takes the parameters of `function`, its results, and a cotangent for each of those, and gives
/// the cotangent of one parameter.
pub fn gradient(_function: &Ir, _parameter: usize) -> Result<Ir> {
    bail!("to do")
}
