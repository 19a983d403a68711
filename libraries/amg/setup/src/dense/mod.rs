//! The dense inverse of the coarsest matrix.
//!
//! The matrix is balanced, so that a small pivot means dependence and not a choice of units, and is then eliminated.
//! Columns without a pivot are passed over. That leaves a generalised inverse `G` and bases of both nullspaces, and
//! projecting those out of `G` gives the pseudo-inverse for little more than the price of an inverse.

mod balance;
mod elimination;

use nalgebra::DMatrix;

use self::balance::{Balance, times_power_of_two};
use self::elimination::eliminate;
use crate::Csr;
use crate::sparse::finite;

/// A pivot of the balanced matrix is noise below this times the number of rows.
const NOISE: f64 = 1e-12;

/// The same for each row of the finest level. Galerkin products add up the rounding errors of all those rows, and the
/// last pivot of a singular problem is their sum.
const INHERITED_NOISE: f64 = 1e-15;

/// The inverse, dense and row-major, or the pseudo-inverse if the matrix is singular to rounding or not square.
pub fn inverse(matrix: &Csr) -> Vec<f64> {
    coarsest_inverse(matrix, matrix.height())
}

/// The same for the last level of a hierarchy, which is singular only to the rounding of the whole finest level.
pub fn coarsest_inverse(matrix: &Csr, finest_rows: usize) -> Vec<f64> {
    let [height, width] = matrix.shape();
    let balance = Balance::new(matrix);
    let mut tableau = DMatrix::zeros(height, width);
    for row in 0..height {
        for (column, value) in matrix.pairs(row) {
            tableau[(row, column)] = times_power_of_two(value, balance.rows[row] + balance.columns[column]);
        }
    }
    let pivots = eliminate(&mut tableau, (NOISE * height as f64).max(INHERITED_NOISE * finest_rows as f64));

    // nalgebra stores by columns, so this transpose of the inverse is the inverse by rows.
    let mut transpose = DMatrix::zeros(height, width);
    for &(pivot_row, column) in &pivots {
        for &(row, pivot_column) in &pivots {
            let exponent = balance.rows[row] + balance.columns[column];
            transpose[(row, column)] = finite(times_power_of_two(tableau[(pivot_row, pivot_column)], exponent));
        }
    }
    let mirrored: Vec<_> = pivots.iter().map(|&(row, column)| (column, row)).collect();
    if let Some(basis) = nullspace(&pivots, &balance.columns, |row, free| tableau[(row, free)]) {
        transpose -= &transpose * &basis * basis.transpose();
    }
    if let Some(basis) = nullspace(&mirrored, &balance.rows, |column, free| -tableau[(free, column)]) {
        transpose -= &basis * (basis.transpose() * &transpose);
    }
    Vec::from(transpose.data).into_iter().map(finite).collect()
}

/// An orthonormal basis of the nullspace, in the matrix's own units.
///
/// It has a vector for each column without a pivot. `tableau` says how each pivot's unknown follows that column's.
/// Unknowns that none follows are left out, since `G` is 0 for them already.
fn nullspace(
    pivots: &[(usize, usize)],
    exponents: &[i32],
    tableau: impl Fn(usize, usize) -> f64,
) -> Option<DMatrix<f64>> {
    let mut is_free = vec![true; exponents.len()];
    pivots.iter().for_each(|&(_, column)| is_free[column] = false);
    let is_followed = |free: usize| pivots.iter().any(|&(row, _)| tableau(row, free) != 0.0);
    let free: Vec<usize> = (0..exponents.len()).filter(|&column| is_free[column] && is_followed(column)).collect();
    if free.is_empty() {
        return None;
    }
    let mut basis = DMatrix::zeros(exponents.len(), free.len());
    for (mut vector, &free) in basis.column_iter_mut().zip(&free) {
        vector[free] = 1.0;
        for &(row, column) in pivots {
            vector[column] = finite(times_power_of_two(tableau(row, free), exponents[column] - exponents[free]));
        }
        vector /= vector.amax();
    }
    Some(basis.qr().q())
}
