//! IDR(s), in the biorthogonal form of van Gijzen and Sonneveld.
//!
//! `s` steps make the residual orthogonal to `s` shadow vectors, and one more takes it into a smaller space. Each of
//! them counts as an iteration.

use tegula_base::Result;

use super::gmres::orthogonalised;
use super::{Run, quotient};
use crate::device::Vector;
use crate::methods::Problem;

/// A least-residual step whose cosine is below this is lengthened, which keeps later coefficients accurate.
const LEAST_COSINE: f64 = 0.7;

/// Up to so many orthonormal vectors.
pub(super) fn shadows(problem: &Problem, count: usize) -> Result<Vec<Vector>> {
    let mut shadows = Vec::new();
    for number in 0..count.min(problem.rows()) {
        let mut vector = problem.random_vector(number as u64)?;
        let length = if shadows.is_empty() {
            problem.system.dot(&vector, &vector)?.sqrt()
        } else {
            let column;
            (vector, column) = orthogonalised(&problem.system, vector, &shadows)?;
            column[number]
        };
        shadows.push(problem.system.sum(&[(length.recip(), &vector)])?);
    }
    Ok(shadows)
}

/// A direction and its product, which is orthogonal to the shadows before its own.
#[derive(Clone)]
struct Step {
    direction: Vector,
    image: Vector,
    /// The dot products of `image` with the shadows.
    shade: Vec<f64>,
}

pub(super) fn solve(run: &mut Run, shadows: &[Vector]) -> Result<()> {
    let (system, shadows, mut omega) = (run.system, shadows.iter().collect::<Vec<_>>(), 1.0);
    let mut last: Vec<Step> = Vec::new();
    while run.watch.goes_on() {
        let (mut shade, mut steps) = (system.dots(&run.r, &shadows)?, Vec::new());
        for own in 0..shadows.len() {
            let step = next_step(run, &shadows, omega, &shade, &steps, last.get(own..).unwrap_or_default())?;
            let Some(length) = quotient(shade[own], step.shade[own]) else { return Ok(()) };
            let residual = run.advance(length, &step.direction, &step.image)?;
            run.watch.record(residual)?;
            if !run.watch.goes_on() {
                return Ok(());
            }
            subtract(&mut shade, length, &step.shade);
            steps.push(step);
        }
        let (direction, image) = run.direction(&run.r)?;
        let (dots, square) = (system.dots(&image, &[&run.r, &image])?, system.dot(&run.r, &run.r)?);
        let least = LEAST_COSINE * dots[1].sqrt() * square.sqrt();
        let Some(length) = quotient(dots[0].abs().max(least).copysign(dots[0]), dots[1]) else { break };
        let residual = run.advance(length, &direction, &image)?;
        run.watch.record(residual)?;
        (omega, last) = (length, steps);
    }
    Ok(())
}

/// The step that follows `steps`, from those of the last round that are still `unused`. `shade` is the residual's.
fn next_step(
    run: &Run,
    shadows: &[&Vector],
    omega: f64,
    shade: &[f64],
    steps: &[Step],
    unused: &[Step],
) -> Result<Step> {
    let system = run.system;
    let weights = eliminate(&mut shade.to_vec(), steps.len(), unused);
    let less = |first, weights: &[f64], steps, part: fn(&Step) -> &Vector| {
        let parts = weights.iter().map(|weight| -weight).zip(<[Step]>::iter(steps).map(part));
        system.sum(&[first].into_iter().chain(parts).collect::<Vec<_>>())
    };
    let preconditioned = (run.precondition)(&less((1.0, &run.r), &weights, unused, |step| &step.image)?)?;
    let opposite: Vec<f64> = weights.iter().map(|weight| -weight).collect();
    let direction = less((omega, &preconditioned), &opposite, unused, |step| &step.direction)?;
    let image = system.matrix.product(&direction)?;

    let mut shade = system.dots(&image, shadows)?;
    let weights = eliminate(&mut shade, 0, steps);
    let direction = less((1.0, &direction), &weights, steps, |step| &step.direction)?;
    Ok(Step { direction, image: less((1.0, &image), &weights, steps, |step| &step.image)?, shade })
}

/// Clears an entry of `shade` with each of `steps`, from the `first` on, and gives how much of each that took.
fn eliminate(shade: &mut [f64], first: usize, steps: &[Step]) -> Vec<f64> {
    let clear = |(own, step): (usize, &Step)| {
        let weight = shade[own] / step.shade[own];
        subtract(shade, weight, &step.shade);
        weight
    };
    (first..).zip(steps).map(clear).collect()
}

fn subtract(from: &mut [f64], weight: f64, other: &[f64]) {
    from.iter_mut().zip(other).for_each(|(entry, other)| *entry -= weight * other);
}
