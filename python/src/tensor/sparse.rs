//! Sparse matrices.

use pyo3::prelude::*;

/// A sparse matrix in compressed rows.
#[pyclass(frozen, module = "tegula")]
pub(crate) struct Csr(pub(super) tegula_tensor::Csr);
