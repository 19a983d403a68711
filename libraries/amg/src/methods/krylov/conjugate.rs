//! Conjugate gradients.

use tegula_base::Result;

use super::{Run, quotient};
use crate::device::Vector;

/// What an iteration leaves to the next.
struct Last {
    direction: Vector,
    image: Vector,
    /// `r . z` and `p . A p`.
    rho: f64,
    curvature: f64,
}

/// If it `is_flexible`, each direction is made conjugate to the last outright, which needs no fixed preconditioner. If
/// it `must_be_definite`, it gives up at the first sign that the matrix or the preconditioner is not.
pub(in crate::methods) fn conjugate_gradients(run: &mut Run, is_flexible: bool, must_be_definite: bool) -> Result<()> {
    let (system, mut last) = (run.system, None::<Last>);
    while run.watch.goes_on() {
        let z = (run.precondition)(&run.r)?;
        let (rho, direction) = match &last {
            None => (system.dot(&z, &run.r)?, z),
            Some(last) if is_flexible => {
                let dots = system.dots(&z, &[&run.r, &last.image])?;
                (dots[0], system.sum(&[(1.0, &z), (-dots[1] / last.curvature, &last.direction)])?)
            }
            Some(last) => {
                let rho = system.dot(&z, &run.r)?;
                (rho, system.sum(&[(1.0, &z), (rho / last.rho, &last.direction)])?)
            }
        };
        let image = system.matrix.product(&direction)?;
        let curvature = system.dot(&direction, &image)?;
        let Some(step) = quotient(rho, curvature) else { break };
        let has_turned =
            |last: &Last| last.rho.signum() != rho.signum() || last.curvature.signum() != curvature.signum();
        if must_be_definite && last.as_ref().is_some_and(has_turned) {
            break;
        }
        let residual = run.advance(step, &direction, &image)?;
        run.watch.record(residual)?;
        last = Some(Last { direction, image, rho, curvature });
    }
    Ok(())
}
