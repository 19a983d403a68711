//! The `ub` dialect: poison as a value that a program can name.

use tegula_ir::interp::{Datum, Scalar};
use tegula_ir::{Attr, Dialect, Env, Eval, Evaluated, Type, op, ops};

/// The `ub` dialect.
pub static DIALECT: Dialect = Dialect::new("ub", ops![Poison]);

/// Poison of any type. It may be passed around and computed with, but acting on it is undefined behaviour.
///
/// ```mlir
/// %0 = ub.poison : vector<4xf32>
/// ```
#[op("ub.poison", Pure)]
#[syntax("attr-dict `:` type($result)")]
pub struct Poison {
    #[result]
    pub result: Type,
    #[attr(default = plain())]
    pub value: Attr,
}

/// Upstream lets a dialect say how much of a value is poison. Here all of it always is.
fn plain() -> Attr {
    Attr::Opaque("#ub.poison".into())
}

impl Poison {
    /// Poison of the type `result`.
    pub fn new(result: Type) -> Self {
        Self { result, value: plain() }
    }
}

impl Eval for Poison {
    fn eval(&self, _: &mut Env) -> Evaluated {
        let is_shaped = self.result.is_tensor() || self.result.is_vector();
        Ok(if is_shaped { Datum::splat(self.result, Scalar::POISON)? } else { Scalar::POISON.into() }.into())
    }
}
