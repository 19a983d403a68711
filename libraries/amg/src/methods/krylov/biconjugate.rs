//! BiCGStab and CGS, which keep residuals orthogonal to products of the first one.

use tegula_base::Result;

use super::{Run, quotient};

pub(super) fn stabilised(run: &mut Run) -> Result<()> {
    let (system, shadow, mut p) = (run.system, run.r.clone(), run.r.clone());
    let mut rho = system.dot(&shadow, &run.r)?;
    while run.watch.goes_on() {
        let (direction, v) = run.direction(&p)?;
        let Some(alpha) = quotient(rho, system.dot(&shadow, &v)?) else { break };
        let halfway = run.advance(alpha, &direction, &v)?;
        if run.watch.accepts(halfway) {
            return run.watch.record(halfway);
        }
        let (direction, t) = run.direction(&run.r)?;
        let dots = system.dots(&t, &[&run.r, &t])?;
        let Some(omega) = quotient(dots[0], dots[1]) else { return run.watch.record(halfway) };
        let residual = run.advance(omega, &direction, &t)?;
        run.watch.record(residual)?;

        let next = system.dot(&shadow, &run.r)?;
        let Some(beta) = quotient(next / rho * alpha, omega) else { break };
        (p, rho) = (system.sum(&[(1.0, &run.r), (beta, &p), (-beta * omega, &v)])?, next);
    }
    Ok(())
}

pub(super) fn squared(run: &mut Run) -> Result<()> {
    let (system, shadow, mut p, mut u) = (run.system, run.r.clone(), run.r.clone(), run.r.clone());
    let mut rho = system.dot(&shadow, &run.r)?;
    while run.watch.goes_on() {
        let (_, v) = run.direction(&p)?;
        let Some(alpha) = quotient(rho, system.dot(&shadow, &v)?) else { break };
        let q = system.sum(&[(1.0, &u), (-alpha, &v)])?;
        let (direction, image) = run.direction(&system.sum(&[(1.0, &u), (1.0, &q)])?)?;
        let residual = run.advance(alpha, &direction, &image)?;
        run.watch.record(residual)?;

        let next = system.dot(&shadow, &run.r)?;
        let Some(beta) = quotient(next, rho) else { break };
        u = system.sum(&[(1.0, &run.r), (beta, &q)])?;
        (p, rho) = (system.sum(&[(1.0, &u), (beta, &q), (beta * beta, &p)])?, next);
    }
    Ok(())
}
