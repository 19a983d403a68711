//! Element types and single numbers.

use tegula::ir::{FloatKind, Type, sign_extend};
use tegula::runtime::{DType, Scalar};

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

/// The type that arithmetic on `dtype` is done in.
pub fn working(dtype: DType) -> DType {
    if matches!(dtype, DType::F16 | DType::BF16) { DType::F32 } else { dtype }
}

pub fn ir_type(dtype: DType) -> Type {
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
pub fn integer(number: Scalar) -> i128 {
    let is_signed = !number.dtype().is_unsigned() && number.dtype() != DType::Bool;
    if is_signed { sign_extend(number.bits(), number.dtype().bits()).into() } else { number.bits().into() }
}

/// The value of a number, rounded if it is a long integer.
pub fn real(number: Scalar) -> f64 {
    format(number.dtype()).map_or_else(|| integer(number) as f64, |format| format.decode(number.bits()))
}

/// Converts as `astype` does: floats round, and integers wrap.
pub fn convert(number: Scalar, to: DType) -> Scalar {
    let bits = match format(to) {
        _ if number.dtype() == to => number.bits(),
        Some(format) => format.encode(real(number)),
        None if to == DType::Bool => (real(number) != 0.0).into(),
        None if number.dtype().is_float() => real(number) as i128 as u64,
        None => integer(number) as u64,
    };
    Scalar::from_bits(to, bits)
}
