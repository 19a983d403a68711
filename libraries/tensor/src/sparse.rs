//! Sparse matrices in compressed rows.

use crate::Tensor;
use crate::dispatch::Op;

/// A sparse matrix.
#[derive(Clone, Debug)]
pub struct Csr {
    values: Tensor,
}

impl Csr {
    /// Its stored elements, a row after another.
    pub fn values(&self) -> &Tensor {
        &self.values
    }

    /// The matrix with other values in the same places.
    pub(crate) fn with_values(&self, values: Tensor) -> Self {
        Self { values }
    }
}

pub(crate) const TABLE: &[Op] = &[];
