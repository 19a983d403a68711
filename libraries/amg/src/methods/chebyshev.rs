//! A Chebyshev polynomial, as a product of its factors: a step of the preconditioner for each root, weighted by the
//! root's reciprocal. So with Jacobi, each degree is one fused pass over the matrix.

use std::f64::consts::PI;

use tegula_base::{Result, ensure};

use super::stationary::Sweep;
use super::{Order, Problem, Stage};
use crate::algebra::{Guess, System};
use crate::config;
use crate::device::Vector;

/// Ordering the roots takes time that grows with the square of their number.
const MOST_DEGREES: usize = 1000;

/// The steps of an estimate, and the factor that covers its shortfall.
const ESTIMATE_STEPS: usize = 8;
const MARGIN: f64 = 1.1;

pub(super) struct Chebyshev {
    preconditioner: Stage,
    weights: Vec<f64>,
}

impl Chebyshev {
    pub(super) fn new(problem: &Problem, settings: &config::Chebyshev, preconditioner: Stage) -> Result<Self> {
        let degree = settings.degree;
        ensure!(
            (1..=MOST_DEGREES).contains(&degree),
            Value,
            "a Chebyshev polynomial's degree is from 1 to {MOST_DEGREES}, not {degree}"
        );
        let [least, greatest] = match settings.bounds {
            Some(bounds @ [least, greatest]) => {
                ensure!(
                    0.0 <= least && least < greatest && greatest.is_finite(),
                    Value,
                    "a Chebyshev polynomial's bounds must rise from 0 or more, but are {bounds:?}"
                );
                bounds
            }
            // A higher degree can damp a wider band as much.
            None => {
                let greatest = greatest_eigenvalue(problem, &preconditioner)?;
                [greatest / (1.0 + 2.0 * degree as f64), greatest]
            }
        };
        let root =
            |number| (greatest + least - (least - greatest) * (PI * (number as f64 + 0.5) / degree as f64).cos()) / 2.0;
        let weights = in_stable_order((0..degree).map(root).collect()).into_iter().map(f64::recip).collect();
        Ok(Self { preconditioner, weights })
    }
}

impl Sweep for Chebyshev {
    fn sweep(&self, system: &System, b: &Vector, x: Guess, order: Order) -> Result<Guess> {
        self.weights.iter().try_fold(x, |x, &weight| match self.preconditioner.diagonal() {
            Some(diagonal) => diagonal.step(system, b, &x, weight).map(Some),
            None => match self.preconditioner.improve(&system.residual(b, &x)?, None, 1, order)? {
                Some(correction) => system.add(&x, weight, &correction).map(Some),
                None => Ok(x),
            },
        })
    }
}

/// Leja's order: each root is the farthest from those before it, which keeps the partial products small.
fn in_stable_order(roots: Vec<f64>) -> Vec<f64> {
    let (mut ordered, mut left) = (Vec::new(), roots.into_iter().map(|root| (root, 0.0)).collect::<Vec<(f64, f64)>>());
    while let Some(next) = (0..left.len()).rev().max_by(|&a, &b| left[a].1.total_cmp(&left[b].1)) {
        let (root, _) = left.remove(next);
        left.iter_mut().for_each(|(other, distance)| *distance += (*other - root).abs().ln());
        ordered.push(root);
    }
    ordered
}

/// The eigenvalue of greatest magnitude of the preconditioned matrix, or a little beyond it.
fn greatest_eigenvalue(problem: &Problem, preconditioner: &Stage) -> Result<f64> {
    let (system, diagonal) = (&problem.system, preconditioner.diagonal());
    let bound = diagonal.map_or(f64::INFINITY, |diagonal| diagonal.bound);
    let estimate = if diagonal.is_some_and(|diagonal| diagonal.is_bound_close) {
        bound
    } else {
        let start = problem.random_vector(0)?;
        MARGIN
            * if problem.is_symmetric {
                lanczos(system, preconditioner, start)?
            } else {
                powers(system, preconditioner, start)?
            }
    };
    // The estimate fails only for a matrix or a preconditioner that is zero or indefinite.
    Ok([estimate.abs().min(bound).copysign(estimate), bound].into_iter().find(|value| value.is_normal()).unwrap_or(1.0))
}

/// The extreme eigenvalue of the tridiagonal matrix that the coefficients of conjugate gradients make.
fn lanczos(system: &System, preconditioner: &Stage, mut r: Vector) -> Result<f64> {
    let (mut rows, mut last) = (Vec::<[f64; 2]>::new(), None::<(Vector, f64, f64)>);
    for _ in 0..ESTIMATE_STEPS {
        let z = preconditioner.solve(&r)?;
        let rho = system.dot(&r, &z)?;
        let (p, beta, carried) = match &last {
            Some((p, before, alpha)) => (system.sum(&[(1.0, &z), (rho / before, p)])?, rho / before, alpha.recip()),
            None => (z, 0.0, 0.0),
        };
        let q = system.matrix.product(&p)?;
        let alpha = rho / system.dot(&p, &q)?;
        if !alpha.is_normal() || !(beta > 1e-10 || last.is_none()) {
            break;
        }
        rows.push([alpha.recip() + beta * carried, beta.sqrt() * carried]);
        r = system.sum(&[(1.0, &r), (-alpha, &q)])?;
        last = Some((p, rho, alpha));
    }
    let sign = rows.first().map_or(1.0, |row| row[0].signum());
    rows.iter_mut().for_each(|row| row[0] *= sign);
    Ok(sign * greatest_of_tridiagonal(&rows))
}

/// By bisection. Each row is its diagonal entry and the one before that.
fn greatest_of_tridiagonal(rows: &[[f64; 2]]) -> f64 {
    let exceeds_all = |value: f64| {
        let next = |pivot: f64, [diagonal, before]: &[f64; 2]| {
            Some(value - diagonal - before * (before / pivot)).filter(|&pivot| pivot > 0.0)
        };
        rows.iter().try_fold(1.0, next).is_some()
    };
    let (mut low, mut high) = (0.0, 3.0 * rows.as_flattened().iter().fold(0.0, |most, entry| entry.abs().max(most)));
    for _ in 0..20 {
        let middle = (low + high) / 2.0;
        *if exceeds_all(middle) { &mut high } else { &mut low } = middle;
    }
    high
}

/// How much repeated products stretch a vector, for a matrix that is not symmetric.
fn powers(system: &System, preconditioner: &Stage, mut x: Vector) -> Result<f64> {
    let mut stretch = 0.0;
    for _ in 0..2 * ESTIMATE_STEPS {
        let image = preconditioner.solve(&system.matrix.product(&x)?)?;
        let dots = system.dots(&image, &[&image, &x])?;
        stretch = dots[0].sqrt().copysign(dots[1]);
        x = system.sum(&[(stretch.recip(), &image)])?;
    }
    Ok(stretch)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bisection_finds_the_greatest_eigenvalue_of_a_second_difference() {
        let rows: Vec<_> = (0..9).map(|row| [2.0, if row == 0 { 0.0 } else { -1.0 }]).collect();
        assert!((greatest_of_tridiagonal(&rows) - (2.0 + 2.0 * (PI / 10.0).cos())).abs() < 1e-4);
    }

    #[test]
    fn ordered_roots_keep_every_partial_product_small() {
        let roots = in_stable_order((0..200).map(|k| 1.01 + (PI * (f64::from(k) + 0.5) / 200.0).cos()).collect());
        for eigenvalue in (1..=200).map(|step| f64::from(step) / 100.0) {
            let partial = roots.iter().scan(1.0, |product, root| {
                *product *= 1.0 - eigenvalue / root;
                Some(f64::abs(*product))
            });
            assert!(partial.fold(0.0, f64::max) < 1e4);
        }
    }
}
