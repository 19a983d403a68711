//! The ops that make a sparse matrix from tensors.

use super::Csr;
use crate::dispatch::declare;
use crate::error::ensure;
use crate::ops::places::{Places, Subscript, holds_everywhere, unshared};
use crate::ops::{self, cast, sliced};
use crate::tensor::checked_count;
use crate::types::{self, Kind};
use crate::{DType, ErrorKind, Result, Tensor, record, trace};

/// The offsets of `count` rows, from the row of each element.
pub(super) fn offsets_of(rows: &Tensor, count: usize) -> Result<Tensor> {
    let lengths = Places::along(0, rows).accumulate(&[count], &ops::ones(&[], Some(DType::I64), rows.device())?)?;
    ops::cumulative_sum(&lengths, None, None, true)
}

fn check(holds: Tensor, message: String) -> Result<()> {
    trace::require(&holds_everywhere(&holds)?, ErrorKind::Value, || message)
}

fn check_pattern(offsets: &Tensor, columns: &Tensor, [height, width]: [usize; 2]) -> Result<()> {
    let (number, count) = (|value: usize| Tensor::number(value as i64), columns.size());
    check(ops::equal(&sliced(offsets, 0, 0, 1, 1), &number(0))?, "the first offset must be 0".into())?;
    check(ops::equal(&sliced(offsets, 0, height, 1, 1), &number(count))?, format!("the last offset must be {count}"))?;
    let rises = ops::less_equal(&sliced(offsets, 0, 0, height, 1), &sliced(offsets, 0, 1, height, 1))?;
    check(rises, "the offsets cannot fall".into())?;
    let fits = ops::logical_and(&ops::greater_equal(columns, &number(0))?, &ops::less(columns, &number(width))?)?;
    check(fits, format!("each column must be at least 0 and less than {width}"))
}

declare!(
    /// See [`Csr::new`].
    pub fn csr_matrix(values: &Tensor, columns: &Tensor, offsets: &Tensor, shape: &[usize]) -> Result<Csr> {
        ensure!(shape.len() == 2, Value, "a sparse matrix has two axes, not the shape {shape:?}");
        shape.iter().try_for_each(|&size| checked_count(&[size]).map(drop))?;
        record::device_of([values, columns, offsets])?;
        let (given, places, needed) = (values.shape(), columns.shape(), shape[0] + 1);
        let are_alike = given.len() == 1 && given == places;
        ensure!(are_alike, Value, "the values {given:?} and the columns {places:?} must be vectors of one length");
        ensure!(offsets.shape() == [needed], Value, "the offsets need the shape [{needed}], not {:?}", offsets.shape());
        // Whoever could write them could undo the checks.
        let integers = |part: &Tensor| {
            types::require(part.dtype(), &[Kind::Integer])?;
            unshared(&cast(part, DType::I64)?)
        };
        let (shape, offsets, columns) = ([shape[0], shape[1]], integers(offsets)?, integers(columns)?);
        check_pattern(&offsets, &columns, shape)?;
        Csr::of(shape, offsets, columns, unshared(values)?)
    }

    /// See [`Csr::from_dense`].
    pub fn to_csr(x: &Tensor) -> Result<Csr> {
        ensure!(x.rank() == 2, Value, "a sparse matrix has two axes, not the shape {:?}", x.shape());
        let (shape, found) = ([x.shape()[0], x.shape()[1]], ops::nonzero(x)?);
        let subscripts = found.iter().cloned().map(Subscript::At).collect();
        let values = Places { shape: found[0].shape().to_vec(), subscripts }.gather(x)?;
        let (rows, columns) = (found[0].clone(), found[1].clone());
        Ok(Csr { shape, offsets: offsets_of(&rows, shape[0])?, columns, rows, values })
    }
);
