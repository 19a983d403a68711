//! The matrix product.

use tegula_ir::interp::{Datum, Scalar};
use tegula_ir::{
    Env, Eval, Evaluated, Ir, Op, Result, Type, Value, Verify, ensure, enum_attr, op, sign_extend, truncate,
};

use super::types::NUMBERS;
use crate::arith::FastMath;

enum_attr! {
    /// How exactly a product of `f32` tiles must be computed. `tf32` allows, but does not ask, that the operands be cut
    /// to 10 bits of fraction.
    #[derive(Default)]
    pub enum Precision: "#tile.precision<" {
        #[default]
        Ieee "ieee" = 0,
        Tf32 "tf32" = 1,
    }
}

/// `acc + lhs x rhs`, for matrices or for a batch of them along a first axis. Products and sums are in the
/// accumulator's element type or a more exact one, in any order. Integers are signed, and wrap.
///
/// With `fastmath<reassoc>` a product of floats may be regrouped with the dots, sums and scales around it that have the
/// flag too. With `nnan` or `ninf`, such an element of the result is poison.
///
/// ```mlir
/// %d = tile.dot %a, %b, %c : tensor<64x32xf16>, tensor<32x16xf16> to tensor<64x16xf32>
/// ```
#[op("tile.dot", Total, result = acc)]
#[syntax(
    "$lhs `,` $rhs `,` $acc (`precision` $precision^)? (`fastmath` `` $fastmath^)? attr-dict \
     `:` type($lhs) `,` type($rhs) `to` type($acc)"
)]
pub struct Dot {
    #[ty(NUMBERS)]
    pub lhs: Value,
    #[ty(NUMBERS)]
    pub rhs: Value,
    #[ty(NUMBERS)]
    pub acc: Value,
    #[attr(default)]
    pub precision: Precision,
    #[attr(default)]
    pub fastmath: FastMath,
}

impl Verify for Dot {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let [lhs, rhs, acc] = [self.lhs, self.rhs, self.acc].map(|value| ir.ty(value));
        let shapes_fit = match (lhs.shape(), rhs.shape()) {
            (&[m, k], &[depth, n]) => k == depth && acc.shape() == [m, n],
            (&[batch, m, k], &[count, depth, n]) => (batch, k) == (count, depth) && acc.shape() == [batch, m, n],
            _ => false,
        };
        ensure!(shapes_fit, "needs shapes MxK, KxN and MxN, each perhaps after one batch axis");
        let (operand, sum) = (lhs.element(), acc.element());
        ensure!(operand == rhs.element(), "multiplies {operand} by {}, but needs one type", rhs.element());
        let widens = operand.is_float() == sum.is_float() && operand.width() < sum.width();
        ensure!(operand != Type::I1 && (operand == sum || widens), "cannot accumulate {operand} in {sum}");
        Ok(())
    }
}

impl Dot {
    /// The op with no flags.
    pub fn new(lhs: Value, rhs: Value, acc: Value, precision: Precision) -> Self {
        Self { lhs, rhs, acc, precision, fastmath: FastMath::NONE }
    }

    /// The product, with each element read by `decode` and each term added by `fused`. Poison is `None`.
    fn multiply<T: Copy>(
        &self,
        env: &Env,
        acc: &Datum,
        decode: impl Fn(Type, u64) -> T,
        fused: fn(T, T, T) -> T,
    ) -> Vec<Option<T>> {
        let tiles = [(self.lhs, env.get(self.lhs)), (self.rhs, env.get(self.rhs)), (self.acc, acc)];
        let [lhs, rhs, mut sums] = tiles.map(|(value, tile)| {
            let ty = env.ir.ty(value).element();
            tile.lanes().iter().map(|lane| Some(decode(ty, lane.bits()?))).collect::<Vec<_>>()
        });
        let last_two = |value| env.ir.ty(value).shape().last_chunk().expect("verified").map(|size| size as usize);
        let ([m, k], [_, n]) = (last_two(self.lhs), last_two(self.rhs));
        for (row, (sums, factors)) in sums.chunks_mut(n).zip(lhs.chunks(k)).enumerate() {
            for (&factor, terms) in factors.iter().zip(rhs[row / m * k * n..].chunks(n)) {
                for (sum, &term) in sums.iter_mut().zip(terms) {
                    *sum = factor.zip(term).zip(*sum).map(|((factor, term), sum)| fused(factor, term, sum));
                }
            }
        }
        sums
    }

    /// The result, if the accumulator is `acc`.
    pub(crate) fn added_to(&self, env: &Env, acc: &Datum) -> Datum {
        let element = env.result_type().element();
        let width = |ty: Type| ty.width().unwrap_or(64);
        if let Some(kind) = element.float_kind() {
            let decode = |ty: Type, bits| ty.float_kind().unwrap_or(kind).decode(bits);
            let sums = self.multiply(env, acc, decode, |a, b, sum| a * b + sum);
            let is_admitted = |&bits: &u64| self.fastmath == FastMath::NONE || self.fastmath.admits(kind.decode(bits));
            sums.into_iter().map(|sum| Scalar::from(sum.map(|sum| kind.encode(sum)).filter(is_admitted))).collect()
        } else {
            let decode = |ty, bits| sign_extend(bits, width(ty));
            let sums = self.multiply(env, acc, decode, |a, b, sum| a.wrapping_mul(b).wrapping_add(sum));
            sums.into_iter().map(|sum| Scalar::from(sum.map(|sum| truncate(sum as u64, width(element))))).collect()
        }
    }
}

impl Eval for Dot {
    fn eval(&self, env: &mut Env) -> Evaluated {
        Ok(self.added_to(env, env.get(self.acc)).into())
    }
}
