//! The operations with which a bulk copy combines its data with global memory.

use half::{bf16, f16};

use super::TensorElement;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reduction {
    Add,
    Min,
    Max,
    Inc,
    Dec,
    And,
    Or,
    Xor,
}

impl Reduction {
    pub const NAMES: [(&str, Self); 8] = {
        use Reduction::*;
        [("add", Add), ("min", Min), ("max", Max), ("inc", Inc), ("dec", Dec), ("and", And), ("or", Or), ("xor", Xor)]
    };

    /// Whether the hardware has this operation for `element`.
    pub fn takes(self, element: TensorElement) -> bool {
        use TensorElement::*;
        match self {
            Self::Add => matches!(element, U32 | S32 | U64 | F16 | BF16 | F32 | F32Ftz | F64),
            Self::Min | Self::Max => matches!(element, U32 | S32 | U64 | S64 | F16 | BF16),
            Self::Inc | Self::Dec => element == U32,
            Self::And | Self::Or | Self::Xor => matches!(element, U32 | S32 | U64 | S64),
        }
    }

    /// Combines each element of `terms` into its place in `totals`.
    pub fn combine(self, element: TensorElement, totals: &mut [u8], terms: &[u8]) {
        let size = element.bytes();
        let bits = |bytes: &[u8]| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        for (total, term) in totals.chunks_exact_mut(size).zip(terms.chunks_exact(size)) {
            let result = self.apply(element, bits(total), bits(term));
            total.copy_from_slice(&result.to_le_bytes()[..size]);
        }
    }

    fn apply(self, element: TensorElement, total: u64, term: u64) -> u64 {
        let single = |bits: u64| f32::from_bits(bits as u32);
        let flush = |value: f32| if value.is_subnormal() { 0f32.copysign(value) } else { value };
        match element {
            TensorElement::F16 => {
                let [total, term] = [total, term].map(|bits| f16::from_bits(bits as u16).to_f32());
                f16::from_f32(self.of_floats(total, term)).to_bits().into()
            }
            TensorElement::BF16 => {
                let [total, term] = [total, term].map(|bits| bf16::from_bits(bits as u16).to_f32());
                bf16::from_f32(self.of_floats(total, term)).to_bits().into()
            }
            TensorElement::F32 => (single(total) + single(term)).to_bits().into(),
            TensorElement::F32Ftz => flush(flush(single(total)) + flush(single(term))).to_bits().into(),
            TensorElement::F64 => (f64::from_bits(total) + f64::from_bits(term)).to_bits(),
            TensorElement::S32 => self.of_integers((total as i32).into(), (term as i32).into()),
            TensorElement::S64 => self.of_integers((total as i64).into(), (term as i64).into()),
            _ => self.of_integers(total.into(), term.into()),
        }
    }

    fn of_floats(self, total: f32, term: f32) -> f32 {
        match self {
            Self::Min => total.min(term),
            Self::Max => total.max(term),
            _ => total + term,
        }
    }

    fn of_integers(self, total: i128, term: i128) -> u64 {
        (match self {
            Self::Add => total + term,
            Self::Min => total.min(term),
            Self::Max => total.max(term),
            Self::Inc if total >= term => 0,
            Self::Inc => total + 1,
            Self::Dec if total == 0 || total > term => term,
            Self::Dec => total - 1,
            Self::And => total & term,
            Self::Or => total | term,
            Self::Xor => total ^ term,
        }) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_type_has_its_own_arithmetic() {
        use {Reduction::*, TensorElement::*};
        let cases = [
            (Min, S32, 0xffff_ffff, 1, 0xffff_ffff),
            (Min, U32, 0xffff_ffff, 1, 1),
            (Max, S64, u64::MAX, 1, 1),
            (Add, U32, 0xffff_ffff, 2, 1),
            (Inc, U32, 5, 5, 0),
            (Dec, U32, 0, 5, 5),
            (Xor, U64, 6, 3, 5),
            (Max, F16, 0xbc00, 0x7e00, 0xbc00),
            (Add, BF16, 0x3f80, 0x4000, 0x4040),
            (Add, F32, 1, 1, 2),
            (Add, F32Ftz, 1, 1, 0),
        ];
        for (reduction, element, total, term, expected) in cases {
            let (mut total, size) = (u64::to_le_bytes(total), element.bytes());
            reduction.combine(element, &mut total[..size], &u64::to_le_bytes(term)[..size]);
            assert_eq!(u64::from_le_bytes(total), expected, "{reduction:?} of {element:?}");
        }
    }
}
