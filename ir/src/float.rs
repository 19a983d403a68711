//! Floating-point formats. A float is held as its bits, so NaN payloads and signed zeros survive.

use half::{bf16, f16};

/// Which bit patterns of a format are not numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Special {
    /// The highest exponent is for infinities and NaNs.
    Ieee,
    /// The greatest magnitude is a NaN.
    TopIsNan,
    /// What would be a negative zero is the one NaN.
    MinusZeroIsNan,
    /// There are only numbers.
    Nothing,
}

/// A sign, an exponent and a fraction, from the top bit down.
#[derive(Clone, Copy)]
struct Layout {
    keyword: &'static str,
    width: u32,
    exponent: u32,
    fraction: u32,
    bias: i32,
    special: Special,
}

macro_rules! formats {
    ($($name:ident $keyword:literal $width:literal $exponent:literal $fraction:literal $bias:literal $special:ident;)*) => {
        /// A binary floating-point format. Only [some](Self::is_computable) are computed with.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum FloatKind {
            $(#[doc = concat!("`", $keyword, "`")] $name,)*
        }

        const LAYOUTS: &[Layout] = &[$(Layout {
            keyword: $keyword,
            width: $width,
            exponent: $exponent,
            fraction: $fraction,
            bias: $bias,
            special: Special::$special,
        }),*];

        impl FloatKind {
            pub(crate) fn from_keyword(word: &str) -> Option<Self> {
                match word {
                    $($keyword => Some(Self::$name),)*
                    _ => None,
                }
            }
        }
    };
}

formats! {
    // name        keyword          width exponent fraction bias  special
    F16            "f16"            16    5        10       15    Ieee;
    BF16           "bf16"           16    8        7        127   Ieee;
    F32            "f32"            32    8        23       127   Ieee;
    F64            "f64"            64    11       52       1023  Ieee;
    F80            "f80"            80    15       63       16383 Ieee;
    F128           "f128"           128   15       112      16383 Ieee;
    TF32           "tf32"           19    8        10       127   Ieee;
    F8E5M2         "f8E5M2"         8     5        2        15    Ieee;
    F8E4M3         "f8E4M3"         8     4        3        7     Ieee;
    F8E3M4         "f8E3M4"         8     3        4        3     Ieee;
    F8E4M3FN       "f8E4M3FN"       8     4        3        7     TopIsNan;
    F8E8M0FNU      "f8E8M0FNU"      8     8        0        127   TopIsNan;
    F8E5M2FNUZ     "f8E5M2FNUZ"     8     5        2        16    MinusZeroIsNan;
    F8E4M3FNUZ     "f8E4M3FNUZ"     8     4        3        8     MinusZeroIsNan;
    F8E4M3B11FNUZ  "f8E4M3B11FNUZ"  8     4        3        11    MinusZeroIsNan;
    F6E2M3FN       "f6E2M3FN"       6     2        3        1     Nothing;
    F6E3M2FN       "f6E3M2FN"       6     3        2        3     Nothing;
    F4E2M1FN       "f4E2M1FN"       4     2        1        1     Nothing;
}

impl FloatKind {
    fn layout(self) -> Layout {
        LAYOUTS[self as usize]
    }

    /// The size in bits.
    pub fn width(self) -> u32 {
        self.layout().width
    }

    /// The bits of the significand, counting the implicit one.
    pub fn precision(self) -> u32 {
        self.layout().fraction + 1
    }

    /// Whether this is `f16`, `bf16`, `f32` or `f64`, the formats that are run, folded and compiled.
    pub fn is_computable(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    /// The number that `bits` stand for, exactly. The format has at most 64 bits.
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::F16 => f16::from_bits(bits as u16).to_f64(),
            Self::BF16 => bf16::from_bits(bits as u16).to_f64(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
            _ => self.decode_wide(bits.into()),
        }
    }

    /// The bits of the number nearest to `value`, with ties to even. The format has at most 64 bits.
    pub fn encode(self, value: f64) -> u64 {
        match self {
            Self::F16 => f16::from_f32(round_to_odd(value)).to_bits().into(),
            Self::BF16 => bf16::from_f32(round_to_odd(value)).to_bits().into(),
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => value.to_bits(),
            _ => self.encode_wide(value) as u64,
        }
    }

    pub(crate) fn keyword(self) -> &'static str {
        self.layout().keyword
    }

    /// Decodes any format, from its layout alone. An `f80` or `f128` may be rounded.
    pub(crate) fn decode_wide(self, mut bits: u128) -> f64 {
        if self == Self::F80 {
            bits = bits >> 64 << 63 | bits & ones(63);
        }
        let Layout { exponent, fraction, bias, special, .. } = self.layout();
        let (negative, magnitude) = (bits >> (exponent + fraction) != 0, bits & ones(exponent + fraction));
        let (field, low) = ((magnitude >> fraction) as i32, magnitude & ones(fraction));
        let value = match special {
            Special::Ieee if magnitude == self.largest() + 1 => f64::INFINITY,
            Special::MinusZeroIsNan if negative && magnitude == 0 => f64::NAN,
            _ if magnitude > self.largest() => f64::NAN,
            _ if field == 0 && fraction > 0 => scale(low as f64, 1 - bias - fraction as i32),
            _ => scale((low | 1 << fraction) as f64, field - bias - fraction as i32),
        };
        if negative { -value } else { value }
    }

    /// Encodes any format. A number that is too large becomes an infinity, or else a NaN, or else the largest.
    pub(crate) fn encode_wide(self, value: f64) -> u128 {
        let Layout { width, exponent, fraction, special, .. } = self.layout();
        let sign = 1 << (exponent + fraction);
        let rounded = value.is_finite().then(|| self.round(value.abs())).filter(|&bits| bits <= self.largest());
        let magnitude = match (rounded, special) {
            (Some(0), Special::MinusZeroIsNan) => return 0,
            (Some(bits), _) => bits,
            (None, Special::Ieee) => (self.largest() + 1) | u128::from(value.is_nan()) << (fraction - 1),
            (None, Special::TopIsNan) => self.largest() + 1,
            (None, Special::MinusZeroIsNan) => return sign,
            (None, Special::Nothing) => self.largest(),
        };
        let bits = (magnitude | if value.is_sign_negative() { sign } else { 0 }) & ones(width);
        // An `f80` stores the leading bit of its significand.
        if self == Self::F80 {
            bits >> 63 << 64 | u128::from(magnitude >> 63 != 0) << 63 | bits & ones(63)
        } else {
            bits
        }
    }

    /// The bits of the largest finite number.
    fn largest(self) -> u128 {
        let Layout { exponent, fraction, special, .. } = self.layout();
        match special {
            Special::Ieee => (ones(exponent) << fraction) - 1,
            Special::TopIsNan => ones(exponent + fraction) - 1,
            Special::MinusZeroIsNan | Special::Nothing => ones(exponent + fraction),
        }
    }

    /// The bits nearest to a finite magnitude, were there no top to the exponent.
    fn round(self, value: f64) -> u128 {
        let Layout { fraction, bias, .. } = self.layout();
        if value == 0.0 {
            return 0;
        }
        let power = match (value.to_bits() >> 52) as i32 {
            0 => value.to_bits().ilog2() as i32 - 1074,
            field => field - 1023,
        };
        // With no fraction there are no subnormal numbers, and the lowest exponent is an ordinary one.
        let field = (power + bias).max(i32::from(fraction > 0));
        let significand = scale(value, fraction as i32 + bias - field).round_ties_even() as u128;
        (((field as u128) << fraction) + significand).saturating_sub(1 << fraction)
    }
}

fn ones(count: u32) -> u128 {
    u128::MAX.checked_shr(128 - count).unwrap_or(0)
}

/// `value * 2^power`, in two steps because the factor alone may be out of range.
fn scale(value: f64, power: i32) -> f64 {
    let factor = |power: i32| f64::from_bits(((power.clamp(-1022, 1023) + 1023) as u64) << 52);
    value * factor(power / 2) * factor(power - power / 2)
}

/// Narrows so that an inexact result is odd, which makes a second rounding to a shorter format correct.
fn round_to_odd(value: f64) -> f32 {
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
    fn layouts_agree_with_the_hardware_formats() {
        for kind in [FloatKind::F16, FloatKind::BF16] {
            for bits in (0..=0xFFFF).filter(|&bits| !kind.decode(bits).is_nan()) {
                let value = kind.decode(bits);
                assert_eq!(kind.decode_wide(bits.into()).to_bits(), value.to_bits());
                for near in [value, (value + kind.decode(bits ^ 1)) / 2.0, value * 1.0003] {
                    assert!(near.is_nan() || kind.encode_wide(near) == kind.encode(near).into(), "{near}");
                }
            }
        }
    }

    #[test]
    fn narrowing_rounds_once() {
        let just_above_a_tie = 1.0 + 2f64.powi(-11) + 2f64.powi(-40);
        assert_eq!(FloatKind::F16.encode(just_above_a_tie), 0x3C01);
        assert_eq!(FloatKind::F16.encode(1.0 + 2f64.powi(-11)), 0x3C00);
        assert_eq!(FloatKind::BF16.encode(1e300), 0x7F80);
        assert_eq!(FloatKind::BF16.encode(-1e-300), 0x8000);
    }
}
