//! Finds that a matrix is a symmetric one whose rows have been scaled, as by their units, volumes or diagonals.
//!
//! Restriction adds up the residuals of neighbouring rows, which means little unless they are on one scale. The weights
//! with `w[i] a[i][j] = w[j] a[j][i]` follow from a walk of the graph, and every other entry then tests them.

use tegula_amg_setup::Csr;

/// The most that two mirrored entries may differ by, which allows for an assembly in `f32`.
const TOLERANCE: f64 = 1e-5;

/// Steady convection has such weights too, but they grow exponentially with the distance, and soon pass this.
const WIDEST_RANGE: f64 = 1e14;

/// The weights, if there are any, and the matrix with its rows multiplied by them.
pub(crate) fn symmetrised(matrix: &Csr) -> Option<(Vec<f64>, Csr)> {
    let weights = weights(matrix)?;
    let (starts, columns, _) = matrix.parts();
    let scaled = |(row, &weight): (usize, &f64)| matrix.row(row).1.iter().map(move |value| value * weight);
    let values: Vec<f64> = weights.iter().enumerate().flat_map(scaled).collect();
    let starts = starts.iter().map(|&start| u32::try_from(start).ok()).collect::<Option<Vec<_>>>()?;
    let scaled = Csr::from_compressed(matrix.shape(), &starts, columns, &values).ok()?;
    Some((weights, scaled))
}

fn weights(matrix: &Csr) -> Option<Vec<f64>> {
    let (mut weights, mut pending) = (vec![0.0_f64; matrix.shape()[0]], Vec::new());
    for first in 0..weights.len() {
        if weights[first] == 0.0 {
            weights[first] = 1.0;
            pending.push(first);
        }
        while let Some(row) = pending.pop() {
            for (column, value, mirror) in couplings(matrix, row) {
                let weight = weights[row] * value / mirror;
                if weights[column] == 0.0 {
                    (WIDEST_RANGE.recip()..WIDEST_RANGE).contains(&weight.abs()).then_some(())?;
                    weights[column] = weight;
                    pending.push(column);
                }
                ((weight / weights[column] - 1.0).abs() <= TOLERANCE).then_some(())?;
            }
        }
    }
    weights.iter().any(|weight| (weight - 1.0).abs() > TOLERANCE).then_some(weights)
}

/// The column of each entry in a row that is not zero, its value, and that of its mirror image.
///
/// A fixed unknown, whose row has only a diagonal, is left out: its column changes no eigenvalue.
pub(crate) fn couplings(matrix: &Csr, row: usize) -> impl Iterator<Item = (usize, f64, f64)> {
    let (columns, values) = matrix.row(row);
    columns.iter().zip(values).filter_map(move |(&column, &value)| {
        let (others, mirrors) = matrix.row(column as usize);
        mirrors.iter().filter(|&&mirror| mirror != 0.0).nth(1).filter(|_| value != 0.0)?;
        Some((column as usize, value, others.binary_search(&(row as u32)).map_or(0.0, |at| mirrors[at])))
    })
}
