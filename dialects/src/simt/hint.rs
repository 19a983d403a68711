//! What a kernel's author promises about integers and pointers.

use tegula_ir::{Env, Eval, Evaluated, Ir, Op, Result, Value, Verify, ensure, op};

/// Its source, with promises that let a GPU's accesses be wider. Each list has a number for each axis, or one for a
/// scalar: the length of runs that count up by one, that of runs of equal elements, and a divisor of the first element of
/// each run that counts up. No element is below `least`.
///
/// Nothing checks a promise, since Triton's kernels make false ones about lanes whose results they discard. An access
/// that rests on one takes the address and the mask of a whole vector from its first element.
///
/// ```mlir
/// %rows = simt.hint %wrapped {contiguity = array<i64: 64>, divisibility = array<i64: 64>} : tensor<64xi32>
/// ```
#[op("simt.hint", Pure, result = source)]
#[syntax("$source attr-dict `:` type($source)")]
pub struct Hint {
    pub source: Value,
    pub contiguity: Option<Vec<i64>>,
    pub constancy: Option<Vec<i64>>,
    pub divisibility: Option<Vec<i64>>,
    pub least: Option<i64>,
}

impl Hint {
    /// The hint that promises nothing.
    pub fn new(source: Value) -> Self {
        Self { source, contiguity: None, constancy: None, divisibility: None, least: None }
    }
}

impl Verify for Hint {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let count = ir.ty(self.source).rank().max(1);
        let fits = |list: &Vec<i64>| list.len() == count && list.iter().all(|&number| number > 0);
        let lists = [&self.contiguity, &self.constancy, &self.divisibility];
        ensure!(lists.into_iter().flatten().all(fits), "needs a positive number for each axis in each list");
        Ok(())
    }
}

impl Eval for Hint {
    fn eval(&self, env: &mut Env) -> Evaluated {
        Ok(env.get(self.source).clone().into())
    }
}
