//! The weights by which fine points are interpolated.
//!
//! Direct interpolation scales a point's strong coarse entries up to stand for its whole row.
//!
//! Distance-two interpolation is "extended+i" in the form of a matrix product (Li, Sjögreen and Yang, 2021). In the
//! equation of point `i`, each strong fine neighbour `k` is replaced by a mean of `i` and of `k`'s own strong coarse
//! neighbours, weighted by row `k`. Weak entries join the diagonal. With `β_k` the sum of those coarse entries:
//!
//! ```text
//! s_k = a_ik / (β_k + a_ki)        w_ij = -(a_ij + Σ s_k a_kj) / (a_ii + Σ weak a_in + Σ s_k a_ki)
//! ```
//!
//! So only the few coarse entries of each neighbour are read, not its whole row.

use rayon::prelude::*;

use super::splitting::Splitting;
use super::strength::Strength;
use crate::sparse::{Accumulator, NONE, Part, build};
use crate::{Classical, Csr, Interpolation};

/// No row has more weights, and no neighbour passes on more. A dense row would otherwise fill the coarse matrix.
const MOST_WEIGHTS: usize = 128;

struct Interpolator<'a> {
    matrix: &'a Csr,
    strength: &'a Strength,
    splitting: &'a Splitting,
    options: &'a Classical,
    is_symmetric: bool,
}

pub(super) fn interpolate(
    matrix: &Csr,
    strength: &Strength,
    splitting: &Splitting,
    options: &Classical,
    is_symmetric: bool,
) -> Csr {
    let interpolator = Interpolator { matrix, strength, splitting, options, is_symmetric };
    match options.interpolation {
        Interpolation::Direct => interpolator.direct(),
        Interpolation::DistanceTwo => interpolator.distance_two(),
    }
}

impl Interpolator<'_> {
    fn shape(&self) -> [usize; 2] {
        [self.matrix.height(), self.splitting.count]
    }

    fn direct(&self) -> Csr {
        let (matrix, numbers) = (self.matrix, &self.splitting.numbers[..]);
        build(self.shape(), matrix.height(), matrix.entries(), Vec::new, |weights, row, part| {
            if numbers[row] != NONE {
                return part.single(numbers[row], 1.0);
            }
            let (threshold, own) = (self.strength.thresholds[row], matrix.get(row, row));
            let (mut diagonal, mut opposed, mut used) = (0.0, 0.0, 0.0);
            weights.clear();
            for (column, value) in matrix.pairs(row) {
                if (value > 0.0) == (own > 0.0) {
                    diagonal += value;
                } else if self.strength.thresholds[column].admits_any() {
                    opposed += value;
                }
                if threshold.admits(value) && numbers[column] != NONE {
                    used += value;
                    weights.push((numbers[column], value));
                }
            }
            self.write(weights, -diagonal * (used / opposed), part);
        })
    }

    /// The strong entries from fine points to coarse ones, by coarse number.
    fn coarse_entries(&self) -> Csr {
        let (matrix, numbers) = (self.matrix, &self.splitting.numbers[..]);
        build(
            self.shape(),
            matrix.height(),
            matrix.entries(),
            || (),
            |(), row, part| {
                let mut count = 0;
                if numbers[row] == NONE {
                    let threshold = self.strength.thresholds[row];
                    let (columns, values) = part.room(matrix.columns(row).len());
                    for (column, value) in matrix.pairs(row) {
                        (columns[count], values[count]) = (numbers[column], value);
                        count += usize::from(threshold.admits(value) & (numbers[column] != NONE));
                    }
                }
                part.end_row(count);
            },
        )
    }

    fn distance_two(&self) -> Csr {
        let (matrix, numbers, thresholds) = (self.matrix, &self.splitting.numbers[..], &self.strength.thresholds[..]);
        let coarse = self.coarse_entries();
        let sums: Vec<f64> = coarse.each_row().map(|row| coarse.row(row).1.iter().sum()).collect();
        let scratch = || (Accumulator::new(self.splitting.count), Vec::new());
        build(self.shape(), matrix.height(), 2 * matrix.entries(), scratch, |(row_sum, weights), row, part| {
            if numbers[row] != NONE {
                return part.single(numbers[row], 1.0);
            }
            let (threshold, mut diagonal) = (thresholds[row], 0.0);
            row_sum.add(1.0, coarse.row(row));
            for (column, value) in matrix.pairs(row) {
                if !thresholds[column].admits_any() {
                    // Relaxation alone removes the error at such a point, so it counts as 0.
                } else if !threshold.admits(value) {
                    diagonal += value;
                } else if numbers[column] == NONE {
                    let (passed_on, sum) = (coarse.row(column), sums[column]);
                    if passed_on.0.is_empty() || passed_on.0.len() > MOST_WEIGHTS {
                        diagonal += value;
                        continue;
                    }
                    let back = if self.is_symmetric { value } else { matrix.get(column, row) };
                    let back = if (back > 0.0) == (sum > 0.0) { back } else { 0.0 };
                    let share = value / (sum + back);
                    diagonal += share * back;
                    row_sum.add(share, passed_on);
                }
            }
            weights.clear();
            weights.reserve(row_sum.bound());
            weights.extend(row_sum.drain());
            self.write(weights, -diagonal, part);
        })
    }

    /// Writes the greatest of the weights over `divisor`, scaled to have the sum that all of them had.
    #[inline]
    fn write(&self, weights: &mut Vec<(u32, f64)>, divisor: f64, part: &mut Part) {
        let total: f64 = weights.iter().map(|weight| weight.1).sum();
        let most = self.options.max_weights.map_or(MOST_WEIGHTS, |most| most.clamp(1, MOST_WEIGHTS));
        if weights.len() > most {
            weights.select_nth_unstable_by_key(most, |weight| (!(weight.1.abs() as f32).to_bits(), weight.0));
            weights.truncate(most);
        }
        if self.options.truncation > 0.0 {
            let greatest = weights.iter().fold(0.0, |greatest, weight| weight.1.abs().max(greatest));
            weights.retain(|weight| weight.1.abs() >= self.options.truncation.min(1.0) * greatest);
        }
        weights.sort_unstable_by_key(|weight| weight.0);
        let scale = total / weights.iter().map(|weight| weight.1).sum::<f64>() / divisor;
        let (columns, values) = part.room(weights.len());
        let mut count = 0;
        for &(column, weight) in weights.iter() {
            (columns[count], values[count]) = (column, weight * scale);
            count += usize::from(weight != 0.0 && (weight * scale).is_finite());
        }
        part.end_row(count);
    }
}
