//! Tegula's own entries for [`Layout::Csr`](crate::Layout::Csr).

use super::Csr;
use super::making::offsets_of;
use crate::dispatch::{Packed, Parameter, declare};
use crate::error::error;
use crate::ops::places::{Places, Subscript};
use crate::{Argument, DType, Device, Result, Tensor, ops};

// An operand that may be sparse or dense is taken as it comes.
impl Packed for Argument {
    fn pack(&self) -> Argument {
        self.clone()
    }

    fn unpack(argument: &Argument) -> Result<Self> {
        Ok(argument.clone())
    }
}

impl<'a> Parameter<'a> for &'a Argument {
    type Owned = Argument;

    fn lend(owned: &'a Argument) -> Self {
        owned
    }

    fn own(self) -> Argument {
        self.clone()
    }
}

/// The operand that is sparse, and the other.
fn sparse_and_dense<'a>(x1: &'a Argument, x2: &'a Argument) -> Result<(&'a Csr, Tensor)> {
    match (x1, x2) {
        (Argument::Csr(_), Argument::Csr(_)) => {
            Err(error!(Type, "only one operand may be sparse; convert the other with `to_dense`"))
        }
        (Argument::Csr(matrix), other) | (other, Argument::Csr(matrix)) => Ok((matrix, Tensor::unpack(other)?)),
        _ => Err(error!(Type, "needs a sparse matrix")),
    }
}

impl Csr {
    fn places(&self) -> Places {
        let subscripts = vec![Subscript::At(self.rows.clone()), Subscript::At(self.columns.clone())];
        Places { shape: self.columns.shape().to_vec(), subscripts }
    }

    /// What `dense` has where this has its stored elements.
    fn sample(&self, dense: &Tensor) -> Result<Tensor> {
        if dense.rank() == 0 { Ok(dense.clone()) } else { self.places().gather(&ops::expand(dense, &self.shape)?) }
    }
}

declare!(
    /// The product with a dense tensor, on either side.
    pub fn matmul(x1: &Argument, x2: &Argument) -> Result<Tensor> {
        let (matrix, dense) = sparse_and_dense(x1, x2)?;
        super::products::product(matrix, &dense, matches!(x1, Argument::Csr(_)))
    }

    /// Each stored element times what the other operand has there.
    pub fn multiply(x1: &Argument, x2: &Argument) -> Result<Csr> {
        let (matrix, dense) = sparse_and_dense(x1, x2)?;
        Ok(matrix.with_values(ops::multiply(&matrix.values, &matrix.sample(&dense)?)?))
    }

    /// Each stored element over what `x2` has there.
    pub fn divide(x1: &Csr, x2: &Tensor) -> Result<Csr> {
        Ok(x1.with_values(ops::divide(&x1.values, &x1.sample(x2)?)?))
    }

    /// Each stored element with the other sign.
    pub fn negative(x: &Csr) -> Result<Csr> {
        Ok(x.with_values(ops::negative(&x.values)?))
    }

    /// The stored elements as another type.
    pub fn astype(x: &Csr, dtype: DType) -> Result<Csr> {
        Ok(x.with_values(ops::cast(&x.values, dtype)?))
    }

    /// The same matrix on another device.
    pub fn to_device(x: &Csr, device: Device) -> Result<Csr> {
        let [offsets, columns, values] = [&x.offsets, &x.columns, &x.values].map(|part| ops::to_device(part, device));
        Csr::of(x.shape, offsets?, columns?, values?)
    }

    /// See [`Csr::transpose`].
    pub fn matrix_transpose(x: &Csr) -> Result<Csr> {
        let keys = if i32::try_from(x.shape[1]).is_ok() { DType::I32 } else { DType::I64 };
        let order = Places::along(0, &ops::argsort(&ops::cast(&x.columns, keys)?, 0, false)?);
        let [rows, columns, values] = [&x.columns, &x.rows, &x.values].map(|part| order.gather(part));
        let offsets = offsets_of(&x.columns, x.shape[1])?;
        Ok(Csr { shape: [x.shape[1], x.shape[0]], offsets, columns: columns?, rows: rows?, values: values? })
    }

    /// See [`Csr::to_dense`].
    pub fn to_dense(x: &Csr) -> Result<Tensor> {
        x.places().accumulate(&x.shape, &x.values)
    }
);
