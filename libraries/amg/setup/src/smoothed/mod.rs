//! Smoothed aggregation.
//!
//! Nodes are joined with their strong neighbours into aggregates. The near-nullspace vectors, cut up by aggregate and
//! made orthonormal, are the columns of a tentative prolongation `T`. One step of Jacobi lowers their energy, giving
//! `P = (I - ω D⁻¹ A) T`. If `A` is not symmetric, the restriction is smoothed with `Aᵀ` in the same way, since with
//! `Pᵀ` the coarse matrices of a flow lose their upwinding.

mod aggregates;
mod damping;
mod near_nullspace;
mod smoothing;
mod tentative;

use self::aggregates::{Aggregates, strong_nodes};
use self::damping::Damping;
pub use self::near_nullspace::NearNullspace;
use self::smoothing::Smoother;
use self::tentative::Tentative;
use crate::level::is_useful;
use crate::{Csr, Smoothed};

/// The prolongation, the restriction, and the coarse level's near-nullspace.
pub(crate) fn transfers(
    matrix: &Csr,
    options: &Smoothed,
    near: Option<&NearNullspace>,
    is_symmetric: bool,
) -> Option<(Csr, Csr, NearNullspace)> {
    let constants;
    let near = match near {
        Some(near) if near.count > 0 => near,
        _ => {
            constants = NearNullspace::new(matrix, 0, Vec::new(), near.map(|near| near.block)).ok()?;
            &constants
        }
    };
    near.check_shape(matrix.height()).ok()?;
    let diagonal = matrix.diagonal();
    let graph = strong_nodes(matrix, &diagonal, near.block, options.strength);
    let (aggregates, damping) =
        rayon::join(|| Aggregates::new(&graph, is_symmetric), || Damping::new(matrix, &diagonal, is_symmetric));
    if !is_useful(matrix.height(), aggregates.count * near.count) {
        return None;
    }
    let tentative = Tentative::new(&aggregates, near);
    let smoother = Smoother {
        matrix,
        diagonal: &diagonal,
        graph: &graph,
        aggregates: &aggregates,
        near,
        tentative: &tentative,
        damping,
    };
    let prolongation = smoother.prolongation();
    let restriction = if is_symmetric {
        prolongation.transposed()
    } else {
        Smoother { matrix: &matrix.transposed(), graph: &graph.transposed(), ..smoother }.prolongation().transposed()
    };
    Some((prolongation, restriction, tentative.coarse))
}
