//! A dialect of polynomials, built on Tegula from outside it. `docs/out-of-tree.md` walks through it.
//!
//! ```mlir
//! %p = poly.constant #poly.coefficients<1, 2> : !poly.poly<3>   // 1 + 2x
//! %square = poly.mul %p, %p : !poly.poly<3>                     // 1 + 4x + 4x²
//! %value = poly.at %square[%x] : !poly.poly<3>
//! ```

mod factor;
mod lower;
pub mod ops;
mod simplify;
pub mod types;

use tegula::ir::{Dialect, Registry, ops};

/// The `poly` dialect.
pub static DIALECT: Dialect = Dialect::new("poly", ops![ops::Constant, ops::Add, ops::Mul, ops::At])
    .types(&[&types::POLY])
    .attributes(&[&types::COEFFICIENTS]);

/// All that Tegula has, with this dialect and its passes.
pub fn registry() -> Registry {
    let mut registry = tegula::standard();
    registry.dialect(&DIALECT).pass(&factor::FACTOR).pass(&simplify::SIMPLIFY).pass(&lower::LOWER);
    registry
}
