//! The semantics of elementwise ops, in one line each. All of these work alike on scalars, tensors and vectors.

use super::{Datum, Env, Evaluated, Int, Scalar};
use crate::{Result, Value, ensure, truncate};

impl Env<'_, '_> {
    /// Applies `lane` at each position. It sees poison, and may report undefined behaviour.
    pub fn zip<const N: usize>(
        &self,
        operands: [Value; N],
        mut lane: impl FnMut([Scalar; N]) -> Result<Scalar>,
    ) -> Result<Datum> {
        let operands = operands.map(|value| self.get(value));
        let mut at = |position| lane(operands.map(|operand| operand.lane(position)));
        match operands.iter().find(|operand| matches!(operand, Datum::Shaped(_) | Datum::Dynamic(_))) {
            Some(Datum::Dynamic(tensor)) => {
                let shape = &tensor.0;
                for operand in operands {
                    let Datum::Dynamic(other) = operand else { continue };
                    ensure!(other.0 == *shape, "the operands' shapes differ: {shape:?} and {:?}", other.0);
                }
                let lanes = (0..tensor.1.len()).map(at).collect::<Result<_>>()?;
                Ok(Datum::Dynamic((shape.clone(), lanes).into()))
            }
            Some(shaped) => (0..shaped.lanes().len()).map(at).collect(),
            None => at(0).map(Datum::Scalar),
        }
    }

    /// Applies `lane` to the bits at each position, and cuts what it gives to the result's width. Poison in, or
    /// nothing out, gives poison.
    pub fn bits<const N: usize>(&self, operands: [Value; N], lane: impl Fn([u64; N]) -> Option<u64>) -> Evaluated {
        let width = self.result_type().element().width().unwrap_or(64);
        let datum = self.zip(operands, |scalars| {
            let defined = scalars.iter().all(|scalar| scalar.bits().is_some());
            let result = defined.then(|| lane(scalars.map(|scalar| scalar.bits().unwrap_or(0)))).flatten();
            Ok(result.map(|bits| truncate(bits, width)).into())
        });
        Ok(datum?.into())
    }

    /// As [`bits`](Self::bits), for integer operands and an integer result.
    pub fn ints<const N: usize>(&self, operands: [Value; N], lane: impl Fn([Int; N]) -> Option<i64>) -> Evaluated {
        let widths = operands.map(|value| self.ir.ty(value).element().width().unwrap_or(64));
        self.bits(operands, |bits| Some(lane(std::array::from_fn(|n| Int { bits: bits[n], width: widths[n] }))? as u64))
    }

    /// As [`bits`](Self::bits), for float operands and a float result, which is rounded once to its type.
    pub fn floats<const N: usize>(&self, operands: [Value; N], lane: impl Fn([f64; N]) -> f64) -> Evaluated {
        let format = |ty: crate::Type| ty.element().float_kind().expect("`floats` is for ops on floats");
        let (formats, result) = (operands.map(|value| format(self.ir.ty(value))), format(self.result_type()));
        self.bits(operands, |bits| Some(result.encode(lane(std::array::from_fn(|n| formats[n].decode(bits[n]))))))
    }
}
