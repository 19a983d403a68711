//! Element types, and the type that an op on several of them gives.
//!
//! Within a kind, promotion is the array API's. Between kinds it is PyTorch's: the higher kind's type wins, however
//! narrow. A plain number counts only if it is of a higher kind than every tensor.

use tegula::ir::{FloatKind, Type, sign_extend};
use tegula::runtime::Scalar;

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

/// What the array API calls it.
pub fn dtype_name(dtype: DType) -> String {
    match dtype {
        DType::Bool => "bool".into(),
        DType::BF16 => "bfloat16".into(),
        _ if dtype.is_float() => format!("float{}", dtype.bits()),
        _ if dtype.is_unsigned() => format!("uint{}", dtype.bits()),
        _ => format!("int{}", dtype.bits()),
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

/// The type that arithmetic on `dtype` is done in.
pub(crate) fn working(dtype: DType) -> DType {
    if matches!(dtype, DType::F16 | DType::BF16) { DType::F32 } else { dtype }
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

pub(crate) fn ir_type(dtype: DType) -> Type {
    match dtype {
        DType::Index => Type::INDEX,
        DType::F16 => Type::F16,
        DType::BF16 => Type::BF16,
        DType::F32 => Type::F32,
        DType::F64 => Type::F64,
        _ => Type::int(dtype.bits()),
    }
}

fn format(dtype: DType) -> Option<FloatKind> {
    ir_type(dtype).float_kind()
}

/// The value of a number that is no float.
pub(crate) fn integer(number: Scalar) -> i128 {
    let is_signed = !number.dtype().is_unsigned() && number.dtype() != DType::Bool;
    if is_signed { sign_extend(number.bits(), number.dtype().bits()).into() } else { number.bits().into() }
}

/// The value of a number, rounded if it is a long integer.
pub(crate) fn real(number: Scalar) -> f64 {
    format(number.dtype()).map_or_else(|| integer(number) as f64, |format| format.decode(number.bits()))
}

/// Converts as `astype` does: floats round, and integers wrap.
pub(crate) fn convert(number: Scalar, to: DType) -> Scalar {
    let bits = match format(to) {
        _ if number.dtype() == to => number.bits(),
        Some(format) => format.encode(real(number)),
        None if to == DType::Bool => (real(number) != 0.0).into(),
        None if number.dtype().is_float() => real(number) as i128 as u64,
        None => integer(number) as u64,
    };
    Scalar::from_bits(to, bits)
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
