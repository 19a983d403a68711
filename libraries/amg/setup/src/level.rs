//! One step down a hierarchy. The methods differ only in the transfers that they choose.

use crate::{Coarsening, Csr, NearNullspace, classical, galerkin, pairwise, smoothed};

/// A level that keeps more than this part of the rows costs more than it gains.
const MOST_KEPT: f64 = 0.9;

/// A coarser level, and the ways to and from it.
#[derive(Clone, Debug, PartialEq)]
pub struct Level {
    /// `P`, from this level to the finer one.
    pub prolongation: Csr,
    /// `R`. It is the transpose of `P`, except in smoothed aggregation of a matrix that is not symmetric.
    pub restriction: Csr,
    /// `R A P`, as [`galerkin`] gives it.
    pub matrix: Csr,
}

/// Makes the next level, and for smoothed aggregation its near-nullspace. The other methods ignore `near`.
///
/// `is_symmetric` allows shortcuts, so a wrong claim costs only quality. There is no level if nothing or nearly
/// everything would be kept, if the matrix is not square, or if `near` does not fit it.
pub fn coarsen(
    matrix: &Csr,
    coarsening: &Coarsening,
    near: Option<&NearNullspace>,
    is_symmetric: bool,
) -> Option<(Level, Option<NearNullspace>)> {
    if matrix.height() != matrix.width() || matrix.height() < 2 {
        return None;
    }
    let with_transpose = |prolongation: Csr| {
        let restriction = prolongation.transposed();
        (prolongation, restriction, None)
    };
    let (prolongation, restriction, near) = match coarsening {
        Coarsening::Classical(options) => with_transpose(classical::prolongation(matrix, options, is_symmetric)?),
        Coarsening::Pairwise(options) => with_transpose(pairwise::prolongation(matrix, options)?),
        Coarsening::Smoothed(options) => {
            let (prolongation, restriction, near) = smoothed::transfers(matrix, options, near, is_symmetric)?;
            (prolongation, restriction, Some(near))
        }
    };
    let matrix = galerkin(&restriction, matrix, &prolongation);
    Some((Level { prolongation, restriction, matrix }, near))
}

/// Whether going from `fine` rows to `coarse` rows is worth a level.
pub(crate) fn is_useful(fine: usize, coarse: usize) -> bool {
    coarse > 0 && coarse as f64 <= MOST_KEPT * fine as f64
}
