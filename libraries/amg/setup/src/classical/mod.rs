//! Classical coarsening: keep some points, and interpolate the others from them.
//!
//! Error that relaxation leaves behind varies slowly along a row's large entries, its strong ones. So the coarse
//! points are spread out until every point has one among its strong neighbours, and the weights come from the point's
//! own equation with a residual of 0.

mod first_pass;
mod interpolation;
mod splitting;
mod strength;
mod truncation;

use self::splitting::Splitting;
use self::strength::Strength;
use crate::level::is_useful;
use crate::{Classical, Csr};

pub(crate) fn prolongation(matrix: &Csr, options: &Classical, is_symmetric: bool) -> Option<Csr> {
    let strength = Strength::new(matrix, options);
    let splitting = Splitting::new(&strength.graph(matrix), options);
    is_useful(matrix.height(), splitting.count)
        .then(|| interpolation::interpolate(matrix, &strength, &splitting, options, is_symmetric))
}
