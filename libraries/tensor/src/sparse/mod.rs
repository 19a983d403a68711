//! Sparse matrices in compressed rows.
//!
//! ```no_run
//! use tegula_tensor::{Csr, Tensor};
//!
//! let dense = Tensor::from_slice(&[2, 3], &[0f32, 2.0, 0.0, 1.0, 0.0, 3.0])?;
//! let product = Csr::from_dense(&dense)?.matmul(&Tensor::from_slice(&[3], &[1f32, 10.0, 100.0])?)?;
//! assert_eq!(product.to_vec::<f32>()?, [20.0, 301.0]);
//! # Ok::<(), tegula_tensor::Error>(())
//! ```

mod entries;
pub(crate) mod making;
mod products;

pub(crate) use self::entries::TABLE;
use crate::{Argument, Result, Tensor, ops};

/// A matrix of which only some elements are stored. As a [`Tensor`] is, it is a value, and a clone costs nothing.
///
/// A row's elements may be in any order, and several in one column add up. Gradients reach its [values](Self::values).
#[derive(Clone, Debug)]
pub struct Csr {
    shape: [usize; 2],
    offsets: Tensor,
    columns: Tensor,
    /// The row of each element. It is computed if a gradient or a transpose needs it, and then kept.
    rows: Tensor,
    values: Tensor,
}

impl Csr {
    /// The matrix whose row `i` has the `values` from `offsets[i]` up to `offsets[i + 1]`, in their `columns`. It reads
    /// the offsets and the columns, to check them.
    pub fn new(shape: [usize; 2], offsets: &Tensor, columns: &Tensor, values: &Tensor) -> Result<Self> {
        making::csr_matrix(values, columns, offsets, &shape)
    }

    /// The matrix that stores the elements of `dense` that are not zero.
    pub fn from_dense(dense: &Tensor) -> Result<Self> {
        making::to_csr(dense)
    }

    /// That of parts which are known to be sound, and to be of no one else's to write.
    fn of(shape: [usize; 2], offsets: Tensor, columns: Tensor, values: Tensor) -> Result<Self> {
        Ok(Self { rows: ops::run_numbers(&offsets, values.size())?, shape, offsets, columns, values })
    }

    /// How many rows and columns it has.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// Where each row's elements start, and then where the last row's end, as `i64`.
    pub fn offsets(&self) -> &Tensor {
        &self.offsets
    }

    /// The column of each stored element, as `i64`.
    pub fn columns(&self) -> &Tensor {
        &self.columns
    }

    /// Its stored elements, a row after another.
    pub fn values(&self) -> &Tensor {
        &self.values
    }

    /// The matrix with other values in the same places.
    pub(crate) fn with_values(&self, values: Tensor) -> Self {
        Self { values, ..self.clone() }
    }

    /// All its elements.
    pub fn to_dense(&self) -> Result<Tensor> {
        entries::to_dense(self)
    }

    /// The matrix with its rows as columns. It takes a sort of the stored elements.
    pub fn transpose(&self) -> Result<Self> {
        entries::matrix_transpose(self)
    }

    /// Each stored element times `factor`, which is one number, or broadcasts to the matrix's shape.
    pub fn scale(&self, factor: &Tensor) -> Result<Self> {
        entries::multiply(&Argument::Csr(self.clone()), &Argument::Tensor(factor.clone()))
    }

    /// `self @ dense`, with the shapes of [`ops::matmul`].
    pub fn matmul(&self, dense: &Tensor) -> Result<Tensor> {
        entries::matmul(&Argument::Csr(self.clone()), &Argument::Tensor(dense.clone()))
    }

    /// `dense @ self`, with the shapes of [`ops::matmul`].
    pub fn rmatmul(&self, dense: &Tensor) -> Result<Tensor> {
        entries::matmul(&Argument::Tensor(dense.clone()), &Argument::Csr(self.clone()))
    }
}
