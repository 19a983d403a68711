//! Element types, and the type that an op on several of them gives.
//!
//! Within a kind, promotion is the array API's. Between kinds it is PyTorch's: the higher kind's type wins, however
//! narrow. A plain number counts only if it is of a higher kind than every tensor.

pub(crate) use tegula_base::number::{convert, dtype_name, integer, ir_type, real, working};

use crate::error::{ensure, error};
use crate::{DType, Result, Tensor};

/// The type of floats where nothing says otherwise.
pub(crate) const FLOAT: DType = DType::F32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Bool,
    Integer,
    Float,
}

pub(crate) fn kind(dtype: DType) -> Kind {
    match dtype {
        DType::Bool => Kind::Bool,
        _ if dtype.is_float() => Kind::Float,
        _ => Kind::Integer,
    }
}

/// The type that holds the values of both. It is an error for `U64` and a signed integer.
pub fn promote(a: DType, b: DType) -> Result<DType> {
    let (narrow, wide) = if a.size() <= b.size() { (a, b) } else { (b, a) };
    if kind(a) != kind(b) {
        Ok(if kind(a) > kind(b) { a } else { b })
    } else if a.is_float() && a != b && a.size() == b.size() {
        Ok(DType::F32)
    } else if a.is_unsigned() == b.is_unsigned() {
        Ok(wide)
    } else {
        let (signed, unsigned) = if a.is_unsigned() { (b, a) } else { (a, b) };
        let holds_both = |dtype: &DType| dtype.size() >= signed.size() && dtype.size() > unsigned.size();
        let neither = || error!(Type, "no integer type holds both {} and {}", dtype_name(narrow), dtype_name(wide));
        [DType::I16, DType::I32, DType::I64].into_iter().find(holds_both).ok_or_else(neither)
    }
}

/// The type in which an elementwise op on `operands` works.
pub fn result_type(operands: &[&Tensor]) -> Result<DType> {
    let (mut tensors, mut numbers) = (DType::Bool, Kind::Bool);
    for operand in operands {
        match operand.is_number() {
            true => numbers = numbers.max(kind(operand.dtype())),
            false => tensors = promote(tensors, operand.dtype())?,
        }
    }
    Ok(match numbers {
        _ if numbers <= kind(tensors) => tensors,
        Kind::Float => FLOAT,
        _ => DType::I64,
    })
}

/// The type of a function such as `exp` of `dtype`.
pub(crate) fn floating(dtype: DType) -> DType {
    if dtype.is_float() { dtype } else { FLOAT }
}

/// Checks that `dtype` is of one of these kinds.
pub(crate) fn require(dtype: DType, kinds: &[Kind]) -> Result<DType> {
    let plural = |kind: &Kind| ["bools", "integers", "floats"][*kind as usize];
    let wanted = || kinds.iter().map(plural).collect::<Vec<_>>().join(" or ");
    ensure!(kinds.contains(&kind(dtype)), Type, "needs {}, not {}", wanted(), dtype_name(dtype));
    Ok(dtype)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DType::*;

    #[test]
    fn promotion_is_symmetric_and_follows_the_table() {
        let table = [
            (Bool, U8, U8),
            (U8, I8, I16),
            (U8, I32, I32),
            (U32, I8, I64),
            (U16, U64, U64),
            (I64, F16, F16),
            (F16, BF16, F32),
            (BF16, F64, F64),
        ];
        for (a, b, both) in table {
            assert_eq!((promote(a, b).unwrap(), promote(b, a).unwrap()), (both, both));
        }
        assert_eq!(promote(U64, I8).unwrap_err().to_string(), "no integer type holds both int8 and uint64");
    }
}
