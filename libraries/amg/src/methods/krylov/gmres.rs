//! Restarted GMRES: the least residual over an orthonormal basis that grows by a vector at each iteration.

use tegula_base::Result;

use super::Run;
use crate::algebra::System;
use crate::config::Norm;
use crate::device::Vector;

/// If it `is_flexible` it keeps each preconditioned vector, and otherwise preconditions their combination at the end.
pub(super) fn solve(run: &mut Run, b: &Vector, restart: usize, is_flexible: bool) -> Result<()> {
    while run.watch.goes_on() && cycle(run, restart, is_flexible)? && run.watch.goes_on() {
        run.r = run.system.matrix.add_product(b, -1.0, &run.x)?;
    }
    Ok(())
}

/// The iterations up to a restart. It says whether another cycle could do more.
fn cycle(run: &mut Run, restart: usize, is_flexible: bool) -> Result<bool> {
    let (system, length) = (run.system, run.system.norm(Norm::L2, &run.r)?);
    if !length.is_normal() {
        return Ok(false);
    }
    // Only the length is known between restarts. Another norm is taken to keep its ratio to that.
    let ratio = if run.watch.norm() == Norm::L2 { 1.0 } else { system.norm(run.watch.norm(), &run.r)? / length };
    let noise = 4.0 * if system.machine.is_single() { f32::EPSILON.into() } else { f64::EPSILON };
    let (mut basis, mut directions) = (vec![system.sum(&[(length.recip(), &run.r)])?], Vec::new());
    let mut least = LeastSquares { columns: Vec::new(), rotations: Vec::new(), rhs: vec![length] };
    while run.watch.goes_on() && least.columns.len() < restart.min(basis.len()) {
        let (direction, image) = run.direction(&basis[basis.len() - 1])?;
        let (rest, column) = orthogonalised(system, image, &basis)?;
        let (height, size) = (column[basis.len()], column.iter().fold(0.0, |size: f64, &entry| size.hypot(entry)));
        let Some(residual) = least.push(column, noise * size) else { break };
        run.watch.record(residual * ratio)?;
        directions.extend(is_flexible.then_some(direction));
        if height > noise * size && run.watch.goes_on() {
            basis.push(system.sum(&[(height.recip(), &rest)])?);
        }
    }
    if least.columns.is_empty() {
        return Ok(false);
    }
    let terms: Vec<_> = least.solution().into_iter().zip(if is_flexible { &directions } else { &basis }).collect();
    let combination = system.sum(&terms)?;
    let correction = if is_flexible { combination } else { (run.precondition)(&combination)? };
    run.x = system.sum(&[(1.0, &run.x), (1.0, &correction)])?;
    Ok(least.columns.len() == restart && least.rhs[restart].abs() < length * (1.0 - 1e-10))
}

/// What is left of `vector` beside an orthonormal `basis`; and its coordinates in that, followed by the rest's length.
///
/// Classical Gram-Schmidt takes all the dot products in one pass. Done twice, it is as exact as the modified kind.
pub(super) fn orthogonalised(system: &System, mut vector: Vector, basis: &[Vector]) -> Result<(Vector, Vec<f64>)> {
    let (basis, mut column): (Vec<&Vector>, _) = (basis.iter().collect(), vec![0.0; basis.len()]);
    for _ in 0..2 {
        let dots = system.dots(&vector, &basis)?;
        column.iter_mut().zip(&dots).for_each(|(total, dot)| *total += dot);
        let parts = dots.iter().map(|dot| -dot).zip(basis.iter().copied());
        vector = system.sum(&[(1.0, &vector)].into_iter().chain(parts).collect::<Vec<_>>())?;
    }
    column.push(system.norm(Norm::L2, &vector)?);
    Ok((vector, column))
}

/// A Hessenberg least-squares problem, which Givens rotations keep triangular.
struct LeastSquares {
    columns: Vec<Vec<f64>>,
    /// The cosine and sine of each.
    rotations: Vec<(f64, f64)>,
    rhs: Vec<f64>,
}

impl LeastSquares {
    /// Adds a column, and gives the least residual; unless it differs from the others' span only by `noise`.
    fn push(&mut self, mut column: Vec<f64>, noise: f64) -> Option<f64> {
        for (row, &(cos, sin)) in self.rotations.iter().enumerate() {
            let (upper, lower) = (column[row], column[row + 1]);
            (column[row], column[row + 1]) = (cos * upper + sin * lower, cos * lower - sin * upper);
        }
        let (last, below) = (self.columns.len(), column.pop()?);
        let pivot = Some(column[last].hypot(below)).filter(|&pivot| pivot > noise && pivot.is_finite())?;
        let (cos, sin) = (column[last] / pivot, below / pivot);
        column[last] = pivot;
        self.rhs.push(-sin * self.rhs[last]);
        self.rhs[last] *= cos;
        self.rotations.push((cos, sin));
        self.columns.push(column);
        Some(self.rhs[last + 1].abs())
    }

    fn solution(&self) -> Vec<f64> {
        let mut solution = self.rhs[..self.columns.len()].to_vec();
        for (position, column) in self.columns.iter().enumerate().rev() {
            let value = solution[position] / column[position];
            solution[..position].iter_mut().zip(column).for_each(|(above, entry)| *above -= entry * value);
            solution[position] = value;
        }
        solution
    }
}
