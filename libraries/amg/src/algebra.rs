//! All that a method knows of its system. A solve that is spread over several machines would exchange the edges of a
//! vector inside an [`Operator`], and totals inside a [`Reduction`].

use std::sync::Arc;

use tegula_base::Result;
use tegula_base::define::Combine;

use crate::config::Norm;
use crate::device::{Machine, Vector};

/// A matrix, by what it does to vectors. Each method is one pass over it.
pub(crate) trait Operator: Send + Sync {
    /// `A x`.
    fn product(&self, x: &Vector) -> Result<Vector>;

    /// `base + factor * A x`.
    fn add_product(&self, base: &Vector, factor: f64, x: &Vector) -> Result<Vector>;

    /// `x + weight * factors * (b - A x)`.
    fn relax(&self, b: &Vector, x: &Vector, weight: f64, factors: &Vector) -> Result<Vector>;
}

/// How totals over a machine's part of a vector become totals over all of it.
pub(crate) trait Reduction: Send + Sync {
    /// Combines each of `totals` with those of the other parts.
    fn complete(&self, totals: &mut [f64], combine: Combine) -> Result<()>;
}

/// For vectors that have one part.
pub(crate) struct Whole;

impl Reduction for Whole {
    fn complete(&self, _: &mut [f64], _: Combine) -> Result<()> {
        Ok(())
    }
}

/// A guess at a solution. `None` is zero, which saves a product.
pub(crate) type Guess = Option<Vector>;

/// A square matrix, and the vectors that it acts on.
#[derive(Clone)]
pub(crate) struct System {
    pub(crate) machine: Machine,
    pub(crate) matrix: Arc<dyn Operator>,
    pub(crate) reduction: Arc<dyn Reduction>,
}

impl System {
    /// `b - A x`.
    pub(crate) fn residual(&self, b: &Vector, x: &Guess) -> Result<Vector> {
        x.as_ref().map_or_else(|| Ok(b.clone()), |x| self.matrix.add_product(b, -1.0, x))
    }

    /// A linear combination.
    pub(crate) fn sum(&self, terms: &[(f64, &Vector)]) -> Result<Vector> {
        match *terms {
            [(1.0, vector)] => Ok(vector.clone()),
            _ => self.machine.sum(terms),
        }
    }

    /// `x + weight * correction`.
    pub(crate) fn add(&self, x: &Guess, weight: f64, correction: &Vector) -> Result<Vector> {
        match x {
            Some(x) => self.sum(&[(1.0, x), (weight, correction)]),
            None => self.sum(&[(weight, correction)]),
        }
    }

    /// `x + weight * operator * vector`.
    pub(crate) fn add_product(
        &self,
        x: &Guess,
        weight: f64,
        operator: &dyn Operator,
        vector: &Vector,
    ) -> Result<Vector> {
        match x {
            Some(x) => operator.add_product(x, weight, vector),
            None => self.add(x, weight, &operator.product(vector)?),
        }
    }

    /// The elements of `x`, which is as long as `like`.
    pub(crate) fn or_zeros(&self, x: Guess, like: &Vector) -> Result<Vector> {
        x.map_or_else(|| self.machine.zeros(like), Ok)
    }

    /// The dot product of `vector` with each of `others`.
    pub(crate) fn dots(&self, vector: &Vector, others: &[&Vector]) -> Result<Vec<f64>> {
        let mut totals = self.machine.dots(vector, others)?;
        self.reduction.complete(&mut totals, Combine::Sum)?;
        Ok(totals)
    }

    pub(crate) fn dot(&self, left: &Vector, right: &Vector) -> Result<f64> {
        Ok(self.dots(left, &[right])?[0])
    }

    pub(crate) fn norm(&self, norm: Norm, vector: &Vector) -> Result<f64> {
        match norm {
            Norm::L1 => self.completed(self.machine.magnitudes(vector)?, Combine::Sum),
            Norm::L2 => self.dot(vector, vector).map(f64::sqrt),
            Norm::Max => self.completed(self.machine.greatest(vector)?, Combine::Max),
        }
    }

    /// Moves `x` by `step * direction`, whose product is `image`, and its residual `r` with it. Gives the latter's norm.
    pub(crate) fn advance(
        &self,
        [x, r]: [&mut Vector; 2],
        step: f64,
        [direction, image]: [&Vector; 2],
        norm: Norm,
    ) -> Result<f64> {
        let square;
        (*x, *r, square) = self.machine.advance(step, [x, direction, r, image])?;
        if norm == Norm::L2 { self.completed(square, Combine::Sum).map(f64::sqrt) } else { self.norm(norm, r) }
    }

    fn completed(&self, total: f64, combine: Combine) -> Result<f64> {
        let mut totals = [total];
        self.reduction.complete(&mut totals, combine).map(|()| totals[0])
    }
}
