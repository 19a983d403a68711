//! Ops on vectors. A total is of the part that this machine holds, and waits for the device.

use tegula::runtime::program::Memory;
use tegula_base::Result;

use super::kernels::Op;
use super::{Machine, Vector};

/// The most vectors that one kernel adds or multiplies. Longer lists go in groups.
const GROUP: usize = 4;

impl Machine {
    /// Zeros, as many as `like` has elements.
    pub(crate) fn zeros(&self, like: &Vector) -> Result<Vector> {
        self.numbers(self.length(like), std::iter::empty()).map(Vector)
    }

    /// `weight` times the product of `factors` and `vector`, element by element.
    pub(crate) fn scale(&self, weight: f64, factors: &Vector, vector: &Vector) -> Result<Vector> {
        let mut batch = self.batch();
        let views =
            [batch.coefficients(&[weight])?, batch.vector(factors), batch.vector(vector), batch.output_like(vector)];
        batch.launch(Op::Scale, views)?;
        batch.finish()
    }

    /// A linear combination of one vector or more.
    pub(crate) fn sum(&self, terms: &[(f64, &Vector)]) -> Result<Vector> {
        let (first, rest) = terms.split_at(terms.len().min(GROUP));
        let add = |total: Vector, group: &[(f64, &Vector)]| self.sum_group(&[&[(1.0, &total)], group].concat());
        rest.chunks(GROUP - 1).try_fold(self.sum_group(first)?, add)
    }

    fn sum_group(&self, terms: &[(f64, &Vector)]) -> Result<Vector> {
        let mut batch = self.batch();
        let mut views = vec![batch.coefficients(&terms.iter().map(|term| term.0).collect::<Vec<_>>())?];
        views.extend(terms.iter().map(|term| batch.vector(term.1)));
        views.push(batch.output_like(terms[0].1));
        batch.launch(Op::Sum(terms.len()), views)?;
        batch.finish()
    }

    /// The dot product of `vector` with each of `others`.
    pub(crate) fn dots(&self, vector: &Vector, others: &[&Vector]) -> Result<Vec<f64>> {
        let mut batch = self.batch();
        let mut totals = batch.totals(others.len());
        for group in others.chunks(GROUP) {
            let inputs: Vec<_> = [&vector].into_iter().chain(group).map(|vector| batch.vector(vector)).collect();
            batch.launch(Op::Dots(group.len()), inputs.into_iter().chain(totals.by_ref().take(group.len())))?;
        }
        let [totals] = batch.run()?;
        read(&totals)
    }

    /// `x + step * p`, `r - step * q`, and the square of the latter's length.
    pub(crate) fn advance(&self, step: f64, [x, p, r, q]: [&Vector; 4]) -> Result<(Vector, Vector, f64)> {
        let mut batch = self.batch();
        let mut views = vec![batch.coefficients(&[step])?];
        views.extend([x, p, r, q].map(|vector| batch.vector(vector)));
        views.extend([x, r].map(|vector| batch.output_like(vector)));
        views.extend(batch.totals(1));
        batch.launch(Op::Advance, views)?;
        let [x, r, square] = batch.run()?;
        Ok((Vector(x), Vector(r), read(&square)?[0]))
    }

    /// The sum of its magnitudes.
    pub(crate) fn magnitudes(&self, vector: &Vector) -> Result<f64> {
        self.total(Op::Magnitudes, vector)
    }

    /// The greatest of its magnitudes.
    pub(crate) fn greatest(&self, vector: &Vector) -> Result<f64> {
        self.total(Op::Greatest, vector)
    }

    fn total(&self, op: Op, vector: &Vector) -> Result<f64> {
        let mut batch = self.batch();
        let views = [batch.vector(vector)].into_iter().chain(batch.totals(1));
        batch.launch(op, views)?;
        let [total] = batch.run()?;
        Ok(read(&total)?[0])
    }
}

fn read(totals: &Memory) -> Result<Vec<f64>> {
    let mut numbers = vec![0.0; totals.bytes() / size_of::<f64>()];
    totals.read(0, bytemuck::cast_slice_mut(&mut numbers))?;
    Ok(numbers)
}
