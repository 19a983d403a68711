//! Whether two runs gave the same results, but for the order of their sums.
//!
//! The error of a sum goes by the size of its terms, however they cancel. So a float is held to a fraction of its own
//! magnitude, or of the array's typical one if that is greater.

use half::{bf16, f16};
use tegula_runtime::{DType, Scalar};

/// About so many elements are looked at to find the typical magnitude.
const SAMPLES: usize = 4096;

/// The tolerance for a kernel on data of these types: that of the coarsest, which its other results pass through.
pub(crate) fn default_tolerance(dtypes: impl IntoIterator<Item = DType>) -> f64 {
    let tolerance = |dtype| match dtype {
        DType::BF16 => 4e-2,
        DType::F16 => 1e-2,
        DType::F32 => 1e-4,
        DType::F64 => 1e-10,
        _ => 0.0,
    };
    dtypes.into_iter().map(tolerance).fold(0.0, f64::max)
}

/// What one array should be.
pub(crate) struct Comparison<'a> {
    pub(crate) dtype: DType,
    /// What it was before the run. The elements that stay so may be anything, and say nothing of what is typical.
    pub(crate) input: &'a [u8],
    pub(crate) expected: &'a [u8],
    pub(crate) tolerance: f64,
}

/// The first element that is wrong, and how many are.
#[derive(Debug)]
pub(crate) struct Difference {
    pub(crate) position: usize,
    pub(crate) actual: Scalar,
    pub(crate) expected: Scalar,
    pub(crate) count: usize,
}

impl Comparison<'_> {
    pub(crate) fn difference(&self, actual: &[u8]) -> Option<Difference> {
        if actual == self.expected {
            return None;
        }
        let typical = self.typical_magnitude();
        let is_near = |actual, expected| match (float(actual), float(expected)) {
            (Some(actual), Some(expected)) if expected.is_finite() => {
                (actual - expected).abs() <= self.tolerance * expected.abs().max(typical)
            }
            (Some(actual), Some(expected)) => actual.is_nan() && expected.is_nan(),
            _ => false,
        };
        let pairs =
            (0..self.count()).filter_map(|at| Some((at, self.element(actual, at)?, self.element(self.expected, at)?)));
        let mut wrong = pairs.filter(|&(_, actual, expected)| actual != expected && !is_near(actual, expected));
        let (position, actual, expected) = wrong.next()?;
        Some(Difference { position, actual, expected, count: 1 + wrong.count() })
    }

    fn count(&self) -> usize {
        self.expected.len() / self.dtype.size()
    }

    fn element(&self, bytes: &[u8], position: usize) -> Option<Scalar> {
        // A whole word is quicker to read than its bytes, and the scalar keeps only its own bits of that.
        let rest = bytes.get(position * self.dtype.size()..).filter(|rest| !rest.is_empty())?;
        let by_bytes = || rest.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        Some(Scalar::from_bits(self.dtype, rest.first_chunk().map_or_else(by_bytes, |word| u64::from_le_bytes(*word))))
    }

    /// What nine in ten of the results are within. Unlike a mean, it is not moved by a few that are huge.
    fn typical_magnitude(&self) -> f64 {
        let magnitude = |position| {
            let result = self
                .element(self.expected, position)
                .filter(|&result| Some(result) != self.element(self.input, position));
            Some(float(result?)?.abs()).filter(|magnitude| magnitude.is_normal())
        };
        let of_sample = |step| {
            let mut magnitudes: Vec<_> = (0..self.count()).step_by(step).filter_map(magnitude).collect();
            magnitudes.sort_by(f64::total_cmp);
            Some(magnitudes[magnitudes.len().checked_sub(1)? * 9 / 10])
        };
        // An odd step does not keep to one column, but may still miss all of a few results.
        of_sample((self.count() / SAMPLES) | 1).or_else(|| of_sample(1)).unwrap_or(0.0)
    }
}

fn float(number: Scalar) -> Option<f64> {
    match number.dtype() {
        DType::F16 => Some(f16::from_bits(number.bits() as u16).into()),
        DType::BF16 => Some(bf16::from_bits(number.bits() as u16).into()),
        DType::F32 => Some(f32::from_bits(number.bits() as u32).into()),
        DType::F64 => Some(f64::from_bits(number.bits())),
        _ => None,
    }
}
