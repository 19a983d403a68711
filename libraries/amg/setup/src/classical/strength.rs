//! Which entries are strong. Each row has one threshold, of the opposite sign to its diagonal, and an entry is strong
//! if it lies beyond that. In the row `[-1, 4, -0.1, 2]` with a strength of 0.25 it is -0.25, and only -1 is strong.

use rayon::prelude::*;

use crate::sparse::{Graph, build_rows};
use crate::{Classical, Csr};

/// The value from which a row's entries are strong. It is infinite if none are.
#[derive(Clone, Copy)]
pub(super) struct Threshold(f64);

impl Threshold {
    #[inline]
    fn new(matrix: &Csr, row: usize, options: &Classical) -> Self {
        let (mut diagonal, mut sum, mut least, mut most) = (0.0, 0.0, 0.0, 0.0);
        for (column, value) in matrix.pairs(row) {
            if column == row {
                diagonal = value;
            }
            sum += value;
            least = if value < least { value } else { least };
            most = if value > most { value } else { most };
        }
        let greatest = if diagonal > 0.0 { -least } else { most };
        // A limit of 1 or more turns this test off.
        let is_dominant = options.max_row_sum < 1.0 && sum.abs() > options.max_row_sum * diagonal.abs();
        if diagonal == 0.0 || greatest == 0.0 || is_dominant {
            return Self(f64::INFINITY);
        }
        Self((options.strength.min(1.0) * greatest).max(f64::MIN_POSITIVE).copysign(-diagonal))
    }

    #[inline(always)]
    pub fn admits(self, value: f64) -> bool {
        value * 1.0_f64.copysign(self.0) >= self.0.abs()
    }

    #[inline(always)]
    pub fn admits_any(self) -> bool {
        self.0 != f64::INFINITY
    }
}

pub(super) struct Strength {
    pub thresholds: Vec<Threshold>,
}

impl Strength {
    pub fn new(matrix: &Csr, options: &Classical) -> Self {
        Self { thresholds: matrix.each_row().map(|row| Threshold::new(matrix, row, options)).collect() }
    }

    /// For each point, those on which it depends strongly.
    pub fn graph(&self, matrix: &Csr) -> Graph {
        build_rows(matrix.shape(), matrix.entries(), |row, part| {
            let ((columns, values), threshold) = (matrix.row(row), self.thresholds[row]);
            let (strong, mut count) = (part.room(columns.len()).0, 0);
            for (&column, &value) in columns.iter().zip(values) {
                if threshold.admits(value) {
                    strong[count] = column;
                    count += 1;
                }
            }
            part.end_row(count);
        })
    }
}
