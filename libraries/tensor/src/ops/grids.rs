//! Ops that lay out regular patterns.

use super::{cast, expand, reshaped};
use crate::dispatch::declare;
use crate::error::ensure;
use crate::types::FLOAT;
use crate::{DType, Device, Result, Tensor, record};

declare!(
    /// A matrix with ones on its diagonal `k`. The main one is 0, and those above it are positive.
    pub fn eye(n_rows: usize, n_cols: Option<usize>, k: isize, dtype: Option<DType>, device: Device) -> Result<Tensor> {
        let is_on = record::graph_on(Some(device), |b| {
            let (sizes, k) = ([b.size(n_rows), b.size(n_cols.unwrap_or(n_rows))], b.offset(k as i64));
            vec![b.define(&sizes, |index| (index[1] - index[0]).eq(k))]
        })?;
        cast(&is_on[0], dtype.unwrap_or(FLOAT))
    }

    /// `num` numbers at even steps from `start` to `stop`, which is the last of them if it is an `endpoint`.
    pub fn linspace(
        start: f64,
        stop: f64,
        num: usize,
        endpoint: bool,
        dtype: Option<DType>,
        device: Device,
    ) -> Result<Tensor> {
        let steps = num.saturating_sub(endpoint.into()).max(1);
        let numbers = record::graph_on(Some(device), |b| {
            let [start, stop, step] = [start, stop, (stop - start) / steps as f64].map(|x| b.number(DType::F64, x));
            let steps = b.offset(steps as i64);
            vec![b.define(&[b.size(num)], |index| {
                index[0].eq(steps).select(stop, start + index[0].cast(DType::F64) * step)
            })]
        })?;
        cast(&numbers[0], dtype.unwrap_or(FLOAT))
    }

    /// Each vector along an axis of its own, repeated along the others'. With `xy` for `ij`, the first two swap.
    pub fn meshgrid(arrays: &[Tensor], indexing: &str) -> Result<Vec<Tensor>> {
        ensure!(["xy", "ij"].contains(&indexing), Value, "`indexing` must be xy or ij, not `{indexing}`");
        ensure!(arrays.iter().all(|array| array.rank() == 1), Value, "each tensor needs just one axis");
        let mut axes: Vec<usize> = (0..arrays.len()).collect();
        if indexing == "xy" && arrays.len() > 1 {
            axes.swap(0, 1);
        }
        let shape: Vec<usize> = axes.iter().map(|&axis| arrays[axis].size()).collect();
        let spread = |(array, &axis): (&Tensor, &usize)| {
            expand(&reshaped(array, &[array.shape(), &vec![1; shape.len() - axis - 1]].concat())?, &shape)
        };
        arrays.iter().zip(&axes).map(spread).collect()
    }
);
