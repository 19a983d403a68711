//! One step down a hierarchy. The methods differ only in the prolongation that they choose.

use crate::{Coarsening, Csr, NearNullspace, classical, galerkin, pairwise, smoothed};

/// A level that keeps more than this part of the rows costs more than it gains.
const MOST_KEPT: f64 = 0.9;

/// A coarser level, and the ways to and from it.
#[derive(Clone, Debug, PartialEq)]
pub struct Level {
    /// `P`, from this level to the finer one.
    pub prolongation: Csr,
    /// `R`, the transpose of `P`.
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
    let (prolongation, near) = match coarsening {
        Coarsening::Classical(options) => (classical::prolongation(matrix, options, is_symmetric)?, None),
        Coarsening::Pairwise(options) => (pairwise::prolongation(matrix, options)?, None),
        Coarsening::Smoothed(options) => {
            let (prolongation, near) = smoothed::prolongation(matrix, options, near, is_symmetric)?;
            (prolongation, Some(near))
        }
    };
    let restriction = prolongation.transposed();
    let matrix = galerkin(&restriction, matrix, &prolongation);
    Some((Level { prolongation, restriction, matrix }, near))
}

/// Whether going from `fine` rows to `coarse` rows is worth a level.
pub(crate) fn is_useful(fine: usize, coarse: usize) -> bool {
    coarse > 0 && coarse as f64 <= MOST_KEPT * fine as f64
}
