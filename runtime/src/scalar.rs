//! Numbers that are passed to a kernel or returned by it.

use std::fmt;
use std::num::IntErrorKind;

use half::{bf16, f16};

use crate::{DType, Result, error};

/// A number and its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    dtype: DType,
    bits: u64,
}

impl Scalar {
    /// The number whose representation is the low bits of `bits`.
    pub fn from_bits(dtype: DType, bits: u64) -> Self {
        Self { dtype, bits: bits & (u64::MAX >> (64 - dtype.bits())) }
    }

    /// Reads a number such as `-3`, `1e-05`, `inf` or `true`. A signless integer may be given signed or unsigned.
    pub fn parse(dtype: DType, text: &str) -> Result<Self> {
        let bits = if dtype.is_float() { parse_float(dtype, text)? } else { parse_integer(dtype, text)? };
        Ok(Self::from_bits(dtype, bits))
    }

    /// Its type.
    pub fn dtype(self) -> DType {
        self.dtype
    }

    /// Its representation, extended with zeros.
    pub fn bits(self) -> u64 {
        self.bits
    }

    /// Its representation, extended with its highest bit.
    pub(crate) fn signed(self) -> i64 {
        let unused = 64 - self.dtype.bits();
        (self.bits << unused) as i64 >> unused
    }

    fn float(self) -> Option<f64> {
        match self.dtype {
            DType::F16 => Some(f16::from_bits(self.bits as u16).into()),
            DType::BF16 => Some(bf16::from_bits(self.bits as u16).into()),
            DType::F32 => Some(f32::from_bits(self.bits as u32).into()),
            DType::F64 => Some(f64::from_bits(self.bits)),
            _ => None,
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.float() {
            Some(value) if self.dtype == DType::F64 => write!(f, "{value:?}"),
            Some(value) => write!(f, "{:?}", value as f32),
            None if self.dtype == DType::Bool || self.dtype.is_unsigned() => write!(f, "{}", self.bits),
            None => write!(f, "{}", self.signed()),
        }
    }
}

fn parse_integer(dtype: DType, text: &str) -> Result<u64> {
    let lowest = if dtype == DType::Bool || dtype.is_unsigned() { 0 } else { -1i128 << (dtype.bits() - 1) };
    let highest = (1i128 << dtype.bits()) - 1;
    match text.parse::<i128>() {
        Ok(value) if (lowest..=highest).contains(&value) => Ok(value as u64),
        Err(cause) if !matches!(cause.kind(), IntErrorKind::PosOverflow | IntErrorKind::NegOverflow) => {
            let truth = text.to_ascii_lowercase().parse::<bool>().ok().filter(|_| dtype == DType::Bool);
            truth.map(u64::from).ok_or_else(|| error!("`{text}` is not an integer"))
        }
        _ => Err(error!("{text} is outside the range of {dtype}, {lowest} to {highest}")),
    }
}

fn parse_float(dtype: DType, text: &str) -> Result<u64> {
    let (Ok(single), Ok(double)) = (text.parse::<f32>(), text.parse::<f64>()) else {
        return Err(error!("`{text}` is not a number"));
    };
    let bits = match dtype {
        DType::F16 => f16::from_f32(round_to_odd(double)).to_bits().into(),
        DType::BF16 => bf16::from_f32(round_to_odd(double)).to_bits().into(),
        DType::F32 => single.to_bits().into(),
        _ => double.to_bits(),
    };
    let infinite = Scalar { dtype, bits }.float().is_some_and(f64::is_infinite);
    if infinite && text.contains(|c: char| c.is_ascii_digit()) {
        return Err(error!("{text} is too large for {dtype}"));
    }
    Ok(bits)
}

/// Narrows `value` so that rounding the result to a still narrower type is the same as rounding `value` to it once:
/// an inexact result gets an odd last bit, and so is never taken for a tie.
pub(crate) fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if value.is_nan() || f64::from(nearest) == value {
        return nearest;
    }
    let toward_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f32::from_bits(toward_zero | 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_or_refused() {
        for (dtype, text, expected) in [
            (DType::I32, "-3", "-3"),
            (DType::I8, "255", "-1"),
            (DType::I8, "256", "256 is outside the range of i8, -128 to 255"),
            (DType::U8, "-1", "-1 is outside the range of u8, 0 to 255"),
            (DType::Index, "1.5", "`1.5` is not an integer"),
            (DType::Bool, "True", "1"),
            (DType::F32, "1e-05", "1e-5"),
            (DType::F32, "-inf", "-inf"),
            (DType::F64, "x.npy", "`x.npy` is not a number"),
            (DType::F16, "70000", "70000 is too large for f16"),
            // Just above a tie, which rounding twice would take down to 2048.
            (DType::F16, "2049.0000001", "2050.0"),
        ] {
            let read = Scalar::parse(dtype, text).map_or_else(|error| error.to_string(), |value| value.to_string());
            assert_eq!(read, expected);
        }
    }
}
