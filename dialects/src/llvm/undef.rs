//! The value that C front ends give a variable before it is assigned.

use tegula_ir::{Env, Eval, Evaluated, Type, op};

use crate::ub::Poison;

/// An unspecified value. The interpreter takes it for poison, and so reports a program that depends on it.
///
/// ```mlir
/// %0 = llvm.mlir.undef : f64
/// ```
#[op("llvm.mlir.undef", Pure)]
#[syntax("attr-dict `:` type($result)")]
pub struct Undef {
    #[result]
    pub result: Type,
}

impl Eval for Undef {
    fn eval(&self, env: &mut Env) -> Evaluated {
        Poison::new(self.result).eval(env)
    }
}
