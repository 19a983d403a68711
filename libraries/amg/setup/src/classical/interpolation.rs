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
use super::truncation::{MOST_WEIGHTS, Truncation};
use crate::sparse::{Accumulator, NONE, Part, build, build_rows};
use crate::{Classical, Csr, Interpolation};

/// What a point is to those that have it as a strong neighbour.
#[derive(Clone, Copy)]
enum Role {
    Coarse,
    /// It has no strong entries. Relaxation alone removes its error, which so counts as 0.
    Fixed,
    /// It stands for a mean of its coarse neighbours.
    Passing,
    /// It has no coarse neighbours, or a dense row of them, and counts as weak.
    Lumped,
}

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
        let scratch = || (Part::default(), Truncation::new(self.options));
        build(self.shape(), matrix.height(), matrix.entries(), scratch, |(weights, truncation), row, part| {
            if numbers[row] != NONE {
                return part.single(numbers[row], 1.0);
            }
            let (threshold, own) = (self.strength.thresholds[row], matrix.get(row, row));
            let (mut diagonal, mut opposed, mut used) = (0.0, 0.0, 0.0);
            let ((columns, values), mut count) = (weights.room(matrix.columns(row).len()), 0);
            for (column, value) in matrix.pairs(row) {
                if (value > 0.0) == (own > 0.0) {
                    diagonal += value;
                } else if self.strength.thresholds[column].admits_any() {
                    opposed += value;
                }
                if threshold.admits(value) && numbers[column] != NONE {
                    used += value;
                    (columns[count], values[count]) = (numbers[column], value);
                    count += 1;
                }
            }
            truncation.write((&columns[..count], &values[..count]), -diagonal * (used / opposed), part);
        })
    }

    /// The strong entries from fine points to coarse ones, by coarse number.
    fn coarse_entries(&self) -> Csr {
        let (matrix, numbers) = (self.matrix, &self.splitting.numbers[..]);
        build_rows(self.shape(), matrix.entries(), |row, part| {
            let mut count = 0;
            if numbers[row] == NONE {
                let threshold = self.strength.thresholds[row];
                let (columns, values) = part.room(matrix.columns(row).len());
                for (column, value) in matrix.pairs(row) {
                    if threshold.admits(value) && numbers[column] != NONE {
                        (columns[count], values[count]) = (numbers[column], value);
                        count += 1;
                    }
                }
            }
            part.end_row(count);
        })
    }

    fn distance_two(&self) -> Csr {
        let coarse = self.coarse_entries();
        let role = |point: usize| match coarse.row(point).1 {
            _ if self.splitting.numbers[point] != NONE => Role::Coarse,
            _ if !self.strength.thresholds[point].admits_any() => Role::Fixed,
            values if values.is_empty() || values.len() > MOST_WEIGHTS => Role::Lumped,
            _ => Role::Passing,
        };
        let (roles, sums): (Vec<Role>, Vec<f64>) =
            coarse.each_row().map(|point| (role(point), coarse.row(point).1.iter().sum::<f64>())).unzip();
        let scratch = || (Accumulator::new(self.splitting.count), Part::default(), Truncation::new(self.options));
        let (rows, work) = (self.matrix.height(), 2 * self.matrix.entries());
        build(self.shape(), rows, work, scratch, |(accumulator, shares, truncation), row, part| match roles[row] {
            Role::Coarse => part.single(self.splitting.numbers[row], 1.0),
            Role::Fixed => part.end_row(0),
            Role::Lumped | Role::Passing => {
                let (points, factors) = shares.room(self.matrix.columns(row).len() + 1);
                let (count, diagonal) = self.distribute(row, &roles, &sums, points, factors);
                let weights = match count {
                    1 => coarse.row(row),
                    _ => accumulator.multiply((&points[..count], &factors[..count]), coarse.rows()),
                };
                truncation.write(weights, -diagonal, part);
            }
        })
    }

    /// Lists the point itself and then its neighbours `k` with their shares `s_k`. Returns how many that makes, and the
    /// denominator.
    #[inline(never)]
    fn distribute(
        &self,
        row: usize,
        roles: &[Role],
        sums: &[f64],
        points: &mut [u32],
        shares: &mut [f64],
    ) -> (usize, f64) {
        let (threshold, is_symmetric) = (self.strength.thresholds[row], self.is_symmetric);
        let (mut count, mut diagonal) = (1, 0.0);
        (points[0], shares[0]) = (row as u32, 1.0);
        for (column, value) in self.matrix.pairs(row) {
            match (roles[column], threshold.admits(value)) {
                (Role::Fixed, _) | (Role::Coarse, true) => {}
                (Role::Passing, true) => {
                    let back = if is_symmetric { value } else { self.matrix.get(column, row) };
                    let back = if (back > 0.0) == (sums[column] > 0.0) { back } else { 0.0 };
                    let share = value / (sums[column] + back);
                    diagonal += share * back;
                    (points[count], shares[count]) = (column as u32, share);
                    count += 1;
                }
                _ => diagonal += value,
            }
        }
        (count, diagonal)
    }
}
