//! The weight `ω = 4 / (3 ρ)` of the Jacobi step that smooths the prolongation, where `ρ` is the spectral radius of
//! `D⁻¹ A`.
//!
//! Gershgorin's bound on `ρ` is free, but far too high for systems and on coarse levels. Iterating with the whole
//! matrix would cost as much as the rest of the set-up. But the top of the spectrum oscillates from point to point, so
//! a small patch of the matrix has nearly the same, and Lanczos finds it there. For rows unlike the patch, each row's
//! own Gershgorin bound limits its weight.

use nalgebra::DMatrix;

use crate::Csr;
use crate::sparse::{NONE, build_rows, finite};

/// The fewest and the most rows in the patch.
const PATCH: [usize; 2] = [256, 2048];

/// The steps of Lanczos.
const STEPS: usize = 8;

/// A row's radius is taken to be at least this part of its Gershgorin bound.
const TRUSTED: f64 = 0.5;

#[derive(Clone, Copy)]
pub(super) struct Damping {
    /// There is none if the matrix is not symmetric.
    radius: Option<f64>,
}

impl Damping {
    pub fn new(matrix: &Csr, diagonal: &[f64], is_symmetric: bool) -> Self {
        Self { radius: is_symmetric.then(|| spectral_radius(&patch(matrix, diagonal))).flatten() }
    }

    /// `ω / a_ii` for a row whose magnitudes have this sum.
    #[inline(always)]
    pub fn factor(self, diagonal: f64, magnitudes: f64) -> f64 {
        let bound = self.radius.map_or(magnitudes, |radius| (radius * diagonal.abs()).max(TRUSTED * magnitudes));
        if diagonal != 0.0 && bound.is_normal() { (4.0 / 3.0 / bound).copysign(diagonal) } else { 0.0 }
    }
}

/// The rows and columns nearest to a long row, scaled symmetrically to a diagonal of ±1.
fn patch(matrix: &Csr, diagonal: &[f64]) -> Csr {
    let rows = matrix.height();
    let size = (rows / 32).clamp(PATCH[0], PATCH[1]).min(rows);
    // A large prime stride cannot fall into step with a grid, and the longest row is not on a boundary.
    let samples = (1..=16).map(|sample| (sample * 2_147_483_659_u64 % rows as u64) as usize);
    let centre = samples.max_by_key(|&row| matrix.columns(row).len()).unwrap_or(0);
    let (mut numbers, mut members, mut visited) = (vec![NONE; rows], vec![centre], 0);
    numbers[centre] = 0;
    while visited < members.len() && members.len() < size {
        for other in matrix.neighbours(members[visited]) {
            if numbers[other] == NONE && members.len() < size {
                numbers[other] = members.len() as u32;
                members.push(other);
            }
        }
        visited += 1;
    }
    members.sort_unstable();
    members.iter().enumerate().for_each(|(number, &row)| numbers[row] = number as u32);
    let scale = |&row: &usize| if diagonal[row] == 0.0 { 0.0 } else { 1.0 / diagonal[row].abs().sqrt() };
    let scales: Vec<f64> = members.iter().map(scale).collect();
    build_rows([members.len(); 2], 0, |number, part| {
        let ((columns, values), mut count) = (part.room(matrix.columns(members[number]).len()), 0);
        for (column, value) in matrix.pairs(members[number]) {
            if let Some(scale) = scales.get(numbers[column] as usize) {
                (columns[count], values[count]) = (numbers[column], finite(value * scales[number] * scale));
                count += 1;
            }
        }
        part.end_row(count);
    })
}

/// An estimate from below, unless the iteration overflows or the patch is too small to tell.
fn spectral_radius(patch: &Csr) -> Option<f64> {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let noise = |row: usize| f64::from((row as u32 + 1).wrapping_pow(3).wrapping_mul(0x9e37_79b1) as i32);
    let mut current: Vec<f64> = (0..patch.height()).map(noise).collect();
    let (mut previous, mut length) = (vec![0.0; current.len()], dot(&current, &current).sqrt());
    let mut tridiagonal = DMatrix::zeros(STEPS, STEPS);
    for step in 0..STEPS {
        current.iter_mut().for_each(|value| *value /= length);
        previous.iter_mut().enumerate().for_each(|(row, value)| *value = patch.times(row, &current) - length * *value);
        let overlap = dot(&previous, &current);
        previous.iter_mut().zip(&current).for_each(|(value, current)| *value -= overlap * current);
        std::mem::swap(&mut previous, &mut current);
        length = dot(&current, &current).sqrt();
        if !length.is_finite() {
            return None;
        }
        tridiagonal[(step, step)] = overlap;
        if length < 1e-8 || step + 1 == STEPS {
            break;
        }
        (tridiagonal[(step + 1, step)], tridiagonal[(step, step + 1)]) = (length, length);
    }
    let radius = tridiagonal.try_symmetric_eigen(1e-6, 30 * STEPS)?.eigenvalues.amax();
    (radius > 1.0 + 1e-6).then_some(radius)
}
