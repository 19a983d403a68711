//! Sums and matrix products of whole tensors. They have names of their own so that rules can regroup them.

use tegula_ir::interp::Scalar;
use tegula_ir::{Env, Eval, Evaluated, Ir, Op, Result, Type, Value, Verify, bail, ensure, op};

use super::array::{Array, by_halves, count_within_fuel, tabulate};
use super::types::{TENSOR, agreed, expect_result, parted, verify_axes};
use crate::arith::{AtomicKind, FastMath};
use crate::memref::access::unravel;

/// The product of two matrices, or of each pair along equal leading axes. Sums start from +0 and are in any order, and
/// a product need not be rounded before it is added. Integers wrap.
///
/// With `fastmath<reassoc>` a product of floats may be regrouped with the ops around it that have the flag too. With
/// `nnan` or `ninf`, such an element of the result is poison.
///
/// ```mlir
/// %c = graph.matmul %a, %b : tensor<?x32xf32>, tensor<32x16xf32> to tensor<?x16xf32>
/// ```
#[op("graph.matmul", NoEffects)]
#[syntax("$lhs `,` $rhs (`fastmath` `` $fastmath^)? attr-dict `:` type($lhs) `,` type($rhs) `to` type($result)")]
pub struct Matmul {
    #[ty(TENSOR)]
    pub lhs: Value,
    #[ty(TENSOR)]
    pub rhs: Value,
    #[attr(default)]
    pub fastmath: FastMath,
    #[result]
    #[ty(TENSOR)]
    pub result: Type,
}

impl Matmul {
    /// The shape of the product of tensors of these shapes, if they can be multiplied.
    pub fn shape(lhs: &[i64], rhs: &[i64]) -> Option<Vec<i64>> {
        let ((left, &[rows, depth]), (right, &[other, columns])) = (lhs.split_last_chunk()?, rhs.split_last_chunk()?);
        agreed(depth, other).filter(|_| left.len() == right.len())?;
        left.iter().zip(right).map(|(&a, &b)| agreed(a, b)).chain([Some(rows), Some(columns)]).collect()
    }
}

impl Verify for Matmul {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (lhs, rhs) = (ir.ty(self.lhs), ir.ty(self.rhs));
        let Some(shape) = Self::shape(lhs.shape(), rhs.shape()) else {
            bail!("needs shapes MxK and KxN, each perhaps after the same batch axes, not {lhs} and {rhs}")
        };
        ensure!(
            lhs.element() == rhs.element(),
            "multiplies {} by {}, but needs one type",
            lhs.element(),
            rhs.element()
        );
        expect_result(lhs, &shape, self.result)
    }
}

impl Eval for Matmul {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (lhs, rhs, element) = (Array::of(env, self.lhs)?, Array::of(env, self.rhs)?, self.result.element());
        let Some(shape) = Self::shape(&lhs.shape, &rhs.shape) else {
            bail!("cannot multiply tensors of shapes {:?} and {:?}", lhs.shape, rhs.shape)
        };
        let (row, column) = (shape.len() - 2, shape.len() - 1);
        let times = if element.is_float() { AtomicKind::MulF } else { AtomicKind::MulI };
        count_within_fuel(env, &[&shape[..], &[lhs.shape[column]]].concat())?;
        tabulate(env, &shape, |index| {
            let (mut left, mut right) = (index.to_vec(), index.to_vec());
            Ok(sum(element, self.fastmath, lhs.shape[column] as usize, |step| {
                (left[column], right[row]) = (step as i64, step as i64);
                times.apply(element, lhs.at(&left), rhs.at(&right))
            }))
        })
    }
}

/// Removes axes by adding along them, from +0 and in any order. Its flags are as those of `graph.matmul`.
///
/// ```mlir
/// %totals = graph.sum %frames along [1, 2] : tensor<?x64x64xf32> to tensor<?xf32>
/// ```
#[op("graph.sum", Total)]
#[syntax("$source `along` $axes (`fastmath` `` $fastmath^)? attr-dict `:` type($source) `to` type($result)")]
pub struct Sum {
    #[ty(TENSOR)]
    pub source: Value,
    pub axes: Vec<usize>,
    #[attr(default)]
    pub fastmath: FastMath,
    #[result]
    #[ty(TENSOR)]
    pub result: Type,
}

impl Verify for Sum {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let source = ir.ty(self.source);
        verify_axes(&self.axes, source.rank())?;
        expect_result(source, &parted(source.shape(), &self.axes).1, self.result)
    }
}

impl Eval for Sum {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let source = Array::of(env, self.source)?;
        let (summed, kept) = parted(&source.shape, &self.axes);
        tabulate(env, &kept, |index| {
            Ok(sum(self.result.element(), self.fastmath, count_within_fuel(env, &summed)?, |position| {
                let mut there = index.to_vec();
                self.axes.iter().zip(unravel(position, &summed)).for_each(|(&axis, place)| there.insert(axis, place));
                source.at(&there)
            }))
        })
    }
}

/// The sum of `count` terms of type `element`, which is poison if `flags` do not admit it.
fn sum(element: Type, flags: FastMath, count: usize, mut term: impl FnMut(usize) -> Scalar) -> Scalar {
    let plus = if element.is_float() { AtomicKind::AddF } else { AtomicKind::AddI };
    let mut total = Scalar::from(0);
    if count > 0 {
        let terms =
            by_halves(&mut term, (0, count), &|term, at| Ok(term(at)), &|_, a, b| Ok(plus.apply(element, a, b)));
        total = plus.apply(element, total, terms.unwrap_or(Scalar::POISON));
    }
    let is_admitted = |&bits: &u64| element.float_kind().is_none_or(|kind| flags.admits(kind.decode(bits)));
    total.bits().filter(is_admitted).into()
}
