//! The number formats that tensor cores read and write.

use half::f16;

/// The format of a factor that `f32` holds exactly, which is every format but `f64`.
///
/// That includes the integers: a sum of 32 products of bytes is below 2^24, so `f32` computes it exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Element {
    F16,
    BF16,
    TF32,
    E4M3,
    E5M2,
    S8,
    U8,
}

impl Element {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "f16" => Self::F16,
            "bf16" => Self::BF16,
            "tf32" => Self::TF32,
            "e4m3" => Self::E4M3,
            "e5m2" => Self::E5M2,
            "s8" => Self::S8,
            "u8" => Self::U8,
            _ => return None,
        })
    }

    /// How many elements a 32-bit word holds.
    pub fn per_word(self) -> usize {
        match self {
            Self::TF32 => 1,
            Self::F16 | Self::BF16 => 2,
            Self::E4M3 | Self::E5M2 | Self::S8 | Self::U8 => 4,
        }
    }

    /// Whether tensor cores multiply this by `other` into a sum of the format `sum`.
    pub fn combines(self, other: Self, sum: Sum) -> bool {
        use Element::*;
        match (self, other) {
            (F16, F16) | (E4M3 | E5M2, E4M3 | E5M2) => matches!(sum, Sum::F16 | Sum::F32),
            (BF16, BF16) | (TF32, TF32) => sum == Sum::F32,
            (S8 | U8, S8 | U8) => matches!(sum, Sum::Wrapping | Sum::Saturating),
            _ => false,
        }
    }

    /// Writes the elements of `words` to the start of `values`, lowest bits first.
    #[inline(always)]
    pub fn unpack(self, words: &[u32], values: &mut [f32]) {
        #[inline(always)]
        fn each<const COUNT: usize>(words: &[u32], values: &mut [f32], decode: impl Fn(u32) -> f32) {
            for (word, values) in words.iter().zip(values.as_chunks_mut::<COUNT>().0) {
                *values = std::array::from_fn(|index| decode(word >> (index * 32 / COUNT)));
            }
        }
        match self {
            Self::F16 => each::<2>(words, values, from_f16),
            Self::BF16 => each::<2>(words, values, |bits| f32::from_bits(bits << 16)),
            // The hardware ignores the low 13 bits; it does not round.
            Self::TF32 => each::<1>(words, values, |bits| f32::from_bits(bits & !0x1fff)),
            Self::E4M3 => each::<4>(words, values, from_e4m3),
            Self::E5M2 => each::<4>(words, values, |bits| from_f16(bits << 8)),
            Self::S8 => each::<4>(words, values, |bits| f32::from(bits as i8)),
            Self::U8 => each::<4>(words, values, |bits| f32::from(bits as u8)),
        }
    }
}

/// The `f16` in the low bits. Unlike `half`'s conversion it has no branch, so loops over it vectorise.
#[inline(always)]
fn from_f16(bits: u32) -> f32 {
    const REBIAS: f32 = f32::from_bits((127 + 127 - 15) << 23);
    let size = (bits & 0x7fff) << 13;
    let special = if bits & 0x7c00 == 0x7c00 { 0x7f80_0000 } else { 0 };
    f32::from_bits((f32::from_bits(size) * REBIAS).to_bits() | special | (bits & 0x8000) << 16)
}

/// The `e4m3` in the low bits: a format with no infinity, and one NaN of each sign.
#[inline(always)]
fn from_e4m3(bits: u32) -> f32 {
    const REBIAS: f32 = f32::from_bits((127 + 127 - 7) << 23);
    let size = if bits & 0x7f == 0x7f { f32::NAN } else { f32::from_bits((bits & 0x7f) << 20) * REBIAS };
    f32::from_bits(size.to_bits() | (bits & 0x80) << 24)
}

/// The format of an accumulator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sum {
    F32,
    /// Two to a register.
    F16,
    /// `s32`.
    Wrapping,
    /// `s32` with `.satfinite`.
    Saturating,
}

impl Sum {
    pub fn named(name: &str, satfinite: bool) -> Option<Self> {
        Some(match (name, satfinite) {
            ("f32", false) => Self::F32,
            ("f16", false) => Self::F16,
            ("s32", false) => Self::Wrapping,
            ("s32", true) => Self::Saturating,
            _ => return None,
        })
    }

    /// How many of each thread's registers a 16x8 block of sums takes.
    pub fn registers_per_block(self) -> usize {
        if self == Self::F16 { 2 } else { 4 }
    }

    /// Adds its share of `product` to the accumulator's register number `index`, whose lanes are `sums`.
    #[inline(always)]
    pub fn add(self, sums: &mut [u32; 32], product: &[[f32; 32]; 4], index: usize) {
        let lanes = sums.iter_mut().zip(product[index]);
        match self {
            Self::F32 => lanes.for_each(|(sum, term)| *sum = (f32::from_bits(*sum) + term).to_bits()),
            Self::Wrapping => lanes.for_each(|(sum, term)| *sum = (*sum as i32).wrapping_add(term as i32) as u32),
            Self::Saturating => lanes.for_each(|(sum, term)| *sum = (*sum as i32).saturating_add(term as i32) as u32),
            Self::F16 => {
                let add = |bits: u32, term: f32| u32::from(f16::from_f32(from_f16(bits) + term).to_bits());
                for (lane, sum) in sums.iter_mut().enumerate() {
                    *sum = add(*sum, product[2 * index][lane]) | add(*sum >> 16, product[2 * index + 1][lane]) << 16;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_half_decodes_as_the_half_crate_says() {
        for bits in 0..=u16::MAX {
            let (ours, theirs) = (from_f16(0xabcd_0000 | u32::from(bits)), f16::from_bits(bits).to_f32());
            assert!(ours.to_bits() == theirs.to_bits() || ours.is_nan() && theirs.is_nan(), "{bits:#x}");
        }
    }

    #[test]
    fn small_floats_reach_their_limits() {
        let mut values = [0.0; 4];
        Element::E4M3.unpack(&[0x7f_fe_01_38], &mut values);
        assert_eq!(values[..3], [1.0, 2f32.powi(-9), -448.0]);
        assert!(values[3].is_nan());
        Element::E5M2.unpack(&[0xfc_7b_01_3c], &mut values);
        assert_eq!(values, [1.0, 2f32.powi(-16), 57344.0, f32::NEG_INFINITY]);
    }
}
