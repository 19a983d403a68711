//! Ops that make tensors from nothing. They take no memory until something needs it.

use super::elementwise::fitted;
use super::{cast, expand, reshaped};
use crate::dispatch::declare;
use crate::error::ensure;
use crate::layout::Layout;
use crate::node::{State, View};
use crate::tensor::checked_count;
use crate::types::{self, FLOAT, result_type};
use crate::{DType, Device, Result, Scalar, Tensor, record};

/// For a tensor of `shape`, each element's place along `axis`. It has a size of 1 along the others.
pub(crate) fn indices_along(shape: &[usize], axis: usize, device: Device) -> Result<Tensor> {
    let places = record::graph_on(Some(device), |b| vec![b.define(&[b.size(shape[axis])], |i| i[0].cast(DType::I64))])?;
    reshaped(&places[0], &(0..shape.len()).map(|at| if at == axis { shape[at] } else { 1 }).collect::<Vec<_>>())
}

fn plain_number(number: &Tensor) -> Result<Scalar> {
    let value = number.view.as_constant().map_or_else(|| number.item(), Ok)?;
    ensure!(number.size() == 1 && types::real(value).is_finite(), Value, "needs finite numbers, not {value}");
    Ok(value)
}

declare!(
    /// A tensor that has `fill_value` everywhere.
    pub fn full(shape: &[usize], fill_value: &Tensor, dtype: Option<DType>, device: Device) -> Result<Tensor> {
        let dtype = dtype.map_or_else(|| result_type(&[fill_value]), Ok)?;
        let value = if fill_value.is_number() { fitted(fill_value, dtype, device)? } else { cast(fill_value, dtype)? };
        expand(&super::to_device(&value, device)?, shape)
    }

    /// A tensor of zeros.
    pub fn zeros(shape: &[usize], dtype: Option<DType>, device: Device) -> Result<Tensor> {
        full(shape, &Tensor::number(0), dtype.or(Some(FLOAT)), device)
    }

    /// A tensor of ones.
    pub fn ones(shape: &[usize], dtype: Option<DType>, device: Device) -> Result<Tensor> {
        full(shape, &Tensor::number(1), dtype.or(Some(FLOAT)), device)
    }

    /// A tensor for a tile kernel to write, which saves clearing it. Ops read it as zeros.
    pub fn empty(shape: &[usize], dtype: Option<DType>, device: Device) -> Result<Tensor> {
        let (value, _) = (Scalar::from_bits(dtype.unwrap_or(FLOAT), 0), checked_count(shape)?);
        let state = State::Constant { value, is_arbitrary: true };
        Ok(Tensor::new(View::of(device, value.dtype(), Layout::uniform(shape), state), None))
    }

    /// The numbers from `start` on, `step` apart, that come before `stop`.
    pub fn arange(
        start: &Tensor,
        stop: &Tensor,
        step: &Tensor,
        dtype: Option<DType>,
        device: Device,
    ) -> Result<Tensor> {
        let natural = result_type(&[start, stop, step, &Tensor::number(0)])?;
        let [start, stop, step] = [plain_number(start)?, plain_number(stop)?, plain_number(step)?];
        ensure!(types::real(step) != 0.0, Value, "the step cannot be 0");
        let (exact, count) = if natural.is_float() {
            (DType::F64, ((types::real(stop) - types::real(start)) / types::real(step)).ceil() as usize)
        } else {
            let (span, step) = (types::integer(stop) - types::integer(start), types::integer(step));
            (DType::I64, ((span * step.signum()).max(0) as u128).div_ceil(step.unsigned_abs()).min(1 << 60) as usize)
        };
        let numbers = record::graph_on(Some(device), |b| {
            let (start, step) = (b.number(exact, start), b.number(exact, step));
            vec![b.define(&[b.size(count)], |i| (start + i[0].cast(exact) * step).cast(dtype.unwrap_or(natural)))]
        });
        Ok(numbers?.remove(0))
    }
);
