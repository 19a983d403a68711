//! Ops that measure tensors, and move their elements about without computing on them.

use tegula_ir::constraint::INDEX;
use tegula_ir::interp::{Datum, Scalar};
use tegula_ir::{Attr, DYNAMIC, Env, Eval, Evaluated, Fold, Folded, Ir, Op, Result, Type, Value, Verify, ensure, op};

use super::Define;
use super::array::{Array, count, tabulate};
use super::define::evaluate_sizes;
use super::types::{NUMBERS, TENSOR, expect_result, parted, verify_axes};
use crate::mixed::Mixed;

/// The size of a tensor along one axis.
///
/// ```mlir
/// %width = graph.dim %image, 1 : tensor<?x?xf32>
/// ```
#[op("graph.dim", Pure, result = INDEX)]
#[syntax("$source `,` $axis attr-dict `:` type($source)")]
pub struct Dim {
    #[ty(TENSOR)]
    pub source: Value,
    pub axis: usize,
}

impl Verify for Dim {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        ensure!(self.axis < ir.ty(self.source).rank(), "asks for axis {} of {}", self.axis, ir.ty(self.source));
        Ok(())
    }
}

impl Eval for Dim {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let size = env.get(self.source).shape(env.ir.ty(self.source))[self.axis];
        Ok(Scalar::from(u64::try_from(size).ok()).into())
    }
}

impl Fold for Dim {
    fn fold(&self, ir: &Ir) -> Option<Folded> {
        let shape = ir.ty(self.source).shape();
        if shape[self.axis] != DYNAMIC {
            return Some(Attr::int(Type::INDEX, shape[self.axis]).into());
        }
        Some(Mixed(shape, &ir.def::<Define>(self.source)?.sizes).entries().nth(self.axis)?.1?.into())
    }
}

/// Repeats a tensor or a number along new axes, which are these axes of the result. The operands in parentheses are
/// the dynamic ones' sizes.
///
/// ```mlir
/// %rows = graph.broadcast %bias along [0] (%n) : tensor<64xf32> to tensor<?x64xf32>
/// ```
#[op("graph.broadcast", NoEffects)]
#[syntax("$source `along` $axes (` ` `(` $sizes^ `)`)? attr-dict `:` type($source) `to` type($result)")]
pub struct Broadcast {
    #[ty(NUMBERS)]
    pub source: Value,
    #[ty(INDEX)]
    pub sizes: Vec<Value>,
    pub axes: Vec<usize>,
    #[result]
    #[ty(TENSOR)]
    pub result: Type,
}

impl Verify for Broadcast {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        verify_axes(&self.axes, self.result.rank())?;
        let (source, (new, kept)) = (ir.ty(self.source), parted(self.result.shape(), &self.axes));
        let fits = kept == source.shape() && source.element() == self.result.element();
        ensure!(fits, "cannot make {} of {source} by adding the axes {:?}", self.result, self.axes);
        Mixed(&new, &self.sizes).verify("new sizes")
    }
}

impl Eval for Broadcast {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let source = Array::of(env, self.source)?;
        let mut shape = source.shape.clone();
        let new = evaluate_sizes(env, &parted(self.result.shape(), &self.axes).0, &self.sizes)?;
        self.axes.iter().zip(new).for_each(|(&axis, size)| shape.insert(axis, size));
        tabulate(env, &shape, |index| Ok(source.at(&parted(index, &self.axes).1)))
    }
}

/// Reorders the axes: axis `i` of the result is axis `order[i]` of the source.
///
/// ```mlir
/// %t = graph.transpose %m [1, 0] : tensor<?x8xf32> to tensor<8x?xf32>
/// ```
#[op("graph.transpose", Total)]
#[syntax("$source $order attr-dict `:` type($source) `to` type($result)")]
pub struct Transpose {
    #[ty(TENSOR)]
    pub source: Value,
    pub order: Vec<usize>,
    #[result]
    #[ty(TENSOR)]
    pub result: Type,
}

impl Transpose {
    fn permuted(&self, shape: &[i64]) -> Vec<i64> {
        self.order.iter().map(|&axis| shape[axis]).collect()
    }
}

impl Verify for Transpose {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (source, mut sorted) = (ir.ty(self.source), self.order.clone());
        sorted.sort_unstable();
        ensure!(sorted.into_iter().eq(0..source.rank()), "must list each of the {} axes once", source.rank());
        expect_result(source, &self.permuted(source.shape()), self.result)
    }
}

impl Eval for Transpose {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (source, mut there) = (Array::of(env, self.source)?, vec![0; self.order.len()]);
        tabulate(env, &self.permuted(&source.shape), |index| {
            self.order.iter().zip(index).for_each(|(&axis, &place)| there[axis] = place);
            Ok(source.at(&there))
        })
    }
}

/// The same elements, in row-major order, in another shape. The operands in parentheses are its dynamic sizes.
///
/// ```mlir
/// %rows = graph.reshape %images (%n) : tensor<?x4x4xf32> to tensor<?x16xf32>
/// ```
#[op("graph.reshape", NoEffects)]
#[syntax("$source (` ` `(` $sizes^ `)`)? attr-dict `:` type($source) `to` type($result)")]
pub struct Reshape {
    #[ty(TENSOR)]
    pub source: Value,
    #[ty(INDEX)]
    pub sizes: Vec<Value>,
    #[result]
    #[ty(TENSOR)]
    pub result: Type,
}

impl Verify for Reshape {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let source = ir.ty(self.source);
        if let Some((from, to)) = source.element_count().zip(self.result.element_count()) {
            ensure!(from == to, "cannot make {to} elements of {from}");
        }
        expect_result(source, self.result.shape(), self.result)?;
        Mixed(self.result.shape(), &self.sizes).verify("sizes")
    }
}

impl Eval for Reshape {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (source, shape) = (Array::of(env, self.source)?, evaluate_sizes(env, self.result.shape(), &self.sizes)?);
        ensure!(count(&shape)? == source.lanes().len(), "cannot reshape {:?} to {shape:?}", source.shape);
        Ok(Datum::tensor(self.result, &shape, source.lanes().into()).into())
    }
}
