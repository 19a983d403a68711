//! The ops between tensors and memory.

use tegula_ir::interp::MemRef;
use tegula_ir::{Env, Eval, Evaluated, Flow, Ir, Op, Result, Type, Value, Verify, ensure, op};

use super::array::{Array, tabulate};
use super::types::{BUFFER, TENSOR, agreed, contents};
use crate::memref::access::{accesses, lane_address, unravel};

/// What a memref holds now. A later write does not change the tensor; it is copied only if there may be one.
///
/// ```mlir
/// %image = graph.load %input : memref<3x?x?xf32>
/// ```
#[op("graph.load", result = contents(memref))]
#[syntax("$memref attr-dict `:` type($memref)")]
pub struct Load {
    #[ty(BUFFER)]
    pub memref: Value,
}

/// Writes a tensor to a memref of the same shape.
///
/// ```mlir
/// graph.store %blurred, %output : tensor<?x?xf32> to memref<?x?xf32>
/// ```
#[op("graph.store")]
#[syntax("$tensor `,` $memref attr-dict `:` type($tensor) `to` type($memref)")]
pub struct Store {
    #[ty(TENSOR)]
    pub tensor: Value,
    #[ty(BUFFER)]
    pub memref: Value,
}

accesses! { Read: Load; Write: Store; }

fn address(view: &MemRef, element: Type, index: &[i64]) -> Result<u64> {
    lane_address(view, element, index, element, 0)
}

impl Eval for Load {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (view, element) = (env.other::<MemRef>(self.memref)?, env.result_type().element());
        tabulate(env, &view.sizes, |index| env.machine.memory.load(address(view, element, index)?, element))
    }
}

impl Verify for Store {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (tensor, memref) = (ir.ty(self.tensor), ir.ty(self.memref));
        let sizes_fit = tensor.shape().iter().zip(memref.shape()).all(|(&a, &b)| agreed(a, b).is_some());
        let fits = tensor.rank() == memref.rank() && sizes_fit && tensor.element() == memref.element();
        ensure!(fits, "cannot store {tensor} to {memref}");
        Ok(())
    }
}

impl Eval for Store {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (tensor, view) = (Array::of(env, self.tensor)?, env.other::<MemRef>(self.memref)?.clone());
        let (shape, element) = (&tensor.shape, env.ir.ty(self.tensor).element());
        ensure!(*shape == view.sizes, "store of a tensor of shape {shape:?} to a memref of shape {:?}", view.sizes);
        for (position, &lane) in tensor.lanes().iter().enumerate() {
            env.machine.memory.store(address(&view, element, &unravel(position, shape))?, element, lane)?;
        }
        Ok(Flow::NEXT)
    }
}
