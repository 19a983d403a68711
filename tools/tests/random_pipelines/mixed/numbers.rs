//! The numbers that programs hold and are given.

use fastrand::Rng;
use tegula::runtime::{Argument, DType};

use super::LENGTH;
use crate::case::buffer;

#[derive(Clone, Copy, PartialEq)]
pub enum Contents {
    /// Any numbers, which are only read.
    Input,
    /// Zeros, which are written.
    Output,
    /// Subscripts from -128 to 300, in runs.
    Table,
    /// Runs that also pass the limits of their type.
    WildTable,
    /// A table that is written as well.
    Overwritten,
}

impl Contents {
    pub fn draw(self, element: DType, rng: &mut Rng) -> Argument {
        match self {
            Self::Input => {
                let numbers: Vec<u64> = (0..48).map(|_| any(element, rng)).collect();
                buffer(element, &[LENGTH], || numbers[rng.usize(..numbers.len())])
            }
            Self::Output => buffer(element, &[LENGTH], || 0),
            _ => {
                let mut runs = std::iter::repeat_with(|| run(element, self == Self::WildTable, rng)).flatten();
                buffer(element, &[LENGTH], || runs.next().expect("there is no end") as u64)
            }
        }
    }
}

/// The bits of a number: as often ordinary as at an edge. No NaN is a signalling one.
pub fn any(element: DType, rng: &mut Rng) -> u64 {
    const INFINITY: f64 = f64::INFINITY;
    const EDGES: &[f64] =
        &[0.0, -0.0, 1.0, -1.0, 0.5, -1.5, 2.5, INFINITY, -INFINITY, f64::NAN, 65504.0, 1e-7, 1e-40, 16777217.0];
    let lowest = 1 << (element.bits() - 1);
    let bits = match (element.is_float(), rng.u8(..4)) {
        (true, 0) => float(element, EDGES[rng.usize(..EDGES.len())]),
        (true, 1) => float(element, (rng.f64() - 0.5) * f64::from(rng.i32(-20..34)).exp2()),
        (true, _) => float(element, f64::from(rng.i32(-40..40)) / 4.0),
        (false, 0) => [0, 1, u64::MAX, lowest, lowest - 1, lowest + 1][rng.usize(..6)],
        (false, 1) => (rng.i64(..) >> rng.u32(..60)) as u64,
        (false, _) => rng.i64(-9..17) as u64,
    };
    bits & u64::MAX >> (64 - element.bits())
}

/// The bits of the nearest float.
pub fn float(element: DType, value: f64) -> u64 {
    match element {
        DType::F16 => half::f16::from_f64(value).to_bits().into(),
        DType::BF16 => half::bf16::from_f64(value).to_bits().into(),
        DType::F32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

/// Subscripts that count up, or that only seem to from their two ends, or that do not.
fn run(element: DType, is_wild: bool, rng: &mut Rng) -> Vec<i64> {
    let highest = i64::MAX >> (64 - element.bits());
    let start = match rng.u8(..4) {
        0 if is_wild => highest - rng.i64(0..20),
        1 => rng.i64(-20..4),
        _ => rng.i64(-100..250),
    };
    let mut run: Vec<i64> = (0..rng.i64(4..48)).map(|step| start.wrapping_add(step)).collect();
    let at = rng.usize(1..run.len());
    match rng.u8(..8) {
        0 => run.swap(at - 1, at),
        1 => run[at] = run[at - 1],
        2 => rng.shuffle(&mut run),
        3 => run.reverse(),
        _ => {}
    }
    run
}
