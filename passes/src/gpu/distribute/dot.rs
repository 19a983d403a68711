//! The matrix product, as a loop of fused multiply-adds over operands in shared memory.
//!
//! In each iteration a thread reads the next few columns of its rows of the left operand, and as many rows of its
//! columns of the right one. A long loop stays rolled, which keeps the code small and quick to compile. A
//! short one is written out, since its addresses would cost as much as its products.

use tegula_dialects::arith::{self, Build, FastMath};
use tegula_dialects::scf::Build as _;
use tegula_dialects::{math, tile};
use tegula_ir::{Builder, Type, Value};

use super::shared::Bits;
use super::{Distributor, Registers, thread};
use crate::layout::{Input, Layout, Matrix};

/// The most multiply-adds in an iteration that takes several steps at once.
const BODY_LIMIT: usize = 128;

/// The most steps that an iteration takes. The operand that is contiguous along the sum is read in vectors this long.
const STEP_LIMIT: usize = 4;

/// The most multiply-adds in a loop that is written out.
const UNROLL_LIMIT: usize = 512;

/// The first step of an iteration.
#[derive(Clone, Copy)]
enum Step {
    Known(u32),
    Counted(Value),
}

/// What one iteration reads of an operand.
struct Operand {
    tile: Value,
    /// The axis that is summed over.
    axis: usize,
    /// The elements that a thread reads in the first iteration.
    layout: Layout,
}

impl Operand {
    /// The index of the element that the product at `index` of the `result` takes in step `step`.
    fn index(&self, result: &Layout, index: u32, step: u32) -> u32 {
        self.layout.shape().index(|axis| if axis == self.axis { step } else { result.shape().coordinate(index, axis) })
    }
}

impl Distributor<'_> {
    pub(super) fn dot(&mut self, b: &mut Builder, dot: &tile::Dot) -> Registers {
        let (result, sums) = (self.layout(dot.acc), self.flattened(&[dot.acc]));
        let (last, ty) = (result.shape().rank() - 1, self.ir.ty(dot.acc).element());
        let depth = self.ir.ty(dot.lhs).shape()[last] as u32;
        let steps = ((BODY_LIMIT / sums.len()).clamp(1, STEP_LIMIT) as u32).min(1 << depth.trailing_zeros());
        let operands =
            [(dot.lhs, last), (dot.rhs, last - 1)].map(|(tile, axis)| self.operand(tile, axis, &result, steps));
        let [start, end, stride] = [0, depth, steps].map(|bound| self.thread.int(b, bound));
        let mut iteration = |b: &mut Builder, first: Step, sums: &[Value]| {
            let factors = operands.each_ref().map(|operand| self.factors(b, operand, first, steps, ty));
            let mut sums = sums.to_vec();
            for step in 0..steps {
                for (sum, index) in sums.iter_mut().zip(result.registers()) {
                    let register = |operand: &Operand| operand.layout.register_of(operand.index(&result, index, step));
                    *sum =
                        multiply_add(b, factors[0][register(&operands[0])], factors[1][register(&operands[1])], *sum);
                }
            }
            sums
        };
        if sums.len() * depth as usize <= UNROLL_LIMIT {
            return (0..depth)
                .step_by(steps as usize)
                .fold(sums, |sums, first| iteration(b, Step::Known(first), &sums));
        }
        b.for_loop(start, end, stride, &sums, |b, first, sums| iteration(b, Step::Counted(first), sums))
    }

    fn operand(&self, tile: Value, axis: usize, result: &Layout, steps: u32) -> Operand {
        let mut operand = Operand { tile, axis, layout: self.layout(tile) };
        let shape = operand.layout.shape().clone();
        let first = result.map(shape.clone(), |index| operand.index(result, index, 0));
        let later = Matrix::identity(steps.ilog2()).map(|step| operand.index(result, 0, step));
        let [lanes, warps] = [Input::Lane, Input::Warp].map(|input| first.bases(input).clone());
        operand.layout = Layout::distributed(shape, first.bases(Input::Register).beside(&later), lanes, warps);
        operand
    }

    /// Reads an operand for the `steps` steps from `first`, in the type `ty` of the sums.
    fn factors(&mut self, b: &mut Builder, operand: &Operand, first: Step, steps: u32, ty: Type) -> Registers {
        let (buffer, shape) = (self.buffer(operand.tile), operand.layout.shape());
        let offset = |step: u32| buffer.offsets.apply((step & !(steps - 1)) << shape.shift(operand.axis));
        let offsets = Matrix::identity(shape.axis_bits(operand.axis)).map(offset);
        let (origin, shift) = match first {
            Step::Known(first) => (first << shape.shift(operand.axis), None),
            Step::Counted(first) => {
                (0, Some(Bits { value: thread::apply(b, &offsets, first), support: offsets.support() }))
            }
        };
        let factors = self.read_at(b, &buffer, &operand.layout, origin, shift);
        let widen = |factor| match ty.is_float() && buffer.element != ty {
            true => b.value(arith::ExtF::new(factor, ty)),
            false if ty.is_float() => factor,
            false => b.cast_int(factor, ty),
        };
        factors.into_iter().map(widen).collect()
    }
}

fn multiply_add(b: &mut Builder, lhs: Value, rhs: Value, sum: Value) -> Value {
    if b.ty(sum).is_float() {
        return b.value(math::Fma { a: lhs, b: rhs, c: sum, fastmath: FastMath::NONE });
    }
    let product = b.muli(lhs, rhs);
    b.addi(product, sum)
}
