//! Running totals along one axis.

use tegula_ir::interp::Datum;
use tegula_ir::{Env, Eval, Evaluated, Ir, Op, Result, Value, Verify, ensure, op};

use super::array::{Array, count_within_fuel};
use super::types::TENSOR;
use crate::arith::AtomicKind;

/// Gives each element combined with all before it along an axis or, in `reverse`, with all after it. The kind is any
/// but `assign`. How the elements are grouped is unspecified, so floats may round in another way than they do in turn.
///
/// ```mlir
/// %running = graph.scan addf %x along 1 : tensor<?x?xf32>
/// %least_from_here = graph.scan mins %places along 0 reverse : tensor<?xi64>
/// ```
#[op("graph.scan", Total, result = source)]
#[syntax("$kind $source `along` $axis (`reverse` $reverse^)? attr-dict `:` type($source)")]
pub struct Scan {
    #[ty(TENSOR)]
    pub source: Value,
    pub kind: AtomicKind,
    pub axis: usize,
    #[attr(unit)]
    pub reverse: bool,
}

impl Verify for Scan {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let ty = ir.ty(self.source);
        ensure!(self.axis < ty.rank(), "runs along axis {} of {ty}", self.axis);
        ensure!(self.kind != AtomicKind::Assign, "cannot combine with `assign`, which would change nothing");
        ensure!(self.kind.accepts(ty), "has a kind that cannot combine {}", ty.element());
        Ok(())
    }
}

impl Eval for Scan {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (source, ty) = (Array::of(env, self.source)?, env.result_type());
        let (count, mut lanes) = (count_within_fuel(env, &source.shape)?, source.lanes().to_vec());
        // The sizes of an empty tensor may be anything, but then nothing uses this.
        let stride = source.shape[self.axis + 1..].iter().fold(1, |all, &size| usize::wrapping_mul(all, size as usize));
        for turn in (0..count).filter(|turn| turn / stride % source.shape[self.axis] as usize > 0) {
            let (before, here) =
                if self.reverse { (count - 1 - turn + stride, count - 1 - turn) } else { (turn - stride, turn) };
            lanes[here] = self.kind.apply(ty.element(), lanes[before], lanes[here]);
        }
        Ok(Datum::tensor(ty, &source.shape, lanes.into()).into())
    }
}
