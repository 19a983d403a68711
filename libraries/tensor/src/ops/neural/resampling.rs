//! Ops that give the last axes new sizes.
//!
//! They work along one axis at a time. A new place takes a weighted sum of a few old ones, and which those are depends
//! only on the sizes, so it is looked up in a small table. One kernel then serves every ratio.

use super::in_floats;
use crate::define::{Body, Size};
use crate::dispatch::declare;
use crate::error::{ensure, error};
use crate::ops::{mean, reshaped, to_device};
use crate::tensor::checked_count;
use crate::{DType, Result, Tensor, record};

/// The table takes memory for each place of an axis, even if the tensor has none.
const LONGEST: usize = 1 << 28;

/// An axis, and the size that it is to have.
#[derive(Clone, Copy)]
struct Change {
    axis: usize,
    old: usize,
    new: usize,
    /// The distance between new places, in old ones.
    step: f64,
}

/// Those of the last axes of `x`. The very last is first, as it is the costliest to read out of order.
fn changes(x: &Tensor, size: &[usize], scales: Option<&[f64]>) -> Result<Vec<Change>> {
    let shape = x.shape();
    ensure!(size.len() <= shape.len(), Value, "the size {size:?} has more axes than the shape {shape:?}");
    let (leading, olds) = shape.split_at(shape.len() - size.len());
    ensure!(!olds.contains(&0), Value, "the shape {shape:?} has no elements to make the size {size:?} of");
    ensure!(olds.iter().chain(size).all(|&size| size <= LONGEST), Value, "an axis may have {LONGEST} places at most");
    checked_count(&[leading, size].concat())?;
    let are_sound = |scales: &[f64]| scales.len() == size.len() && scales.iter().all(|&scale| scale > 0.0);
    ensure!(scales.is_none_or(are_sound), Value, "`scales` needs a positive number for each of {} axes", size.len());
    let change = |at: usize| {
        let step = scales.map_or(olds[at] as f64 / size[at] as f64, |scales| scales[at].recip());
        Change { axis: leading.len() + at, old: olds[at], new: size[at], step }
    };
    Ok((0..size.len()).rev().map(change).filter(|change| change.old != change.new).collect())
}

impl Change {
    /// Applies `resample` to `x` as three axes, of which this is the middle one.
    fn apply(self, x: &Tensor, resample: impl FnOnce(&Tensor) -> Result<Tensor>) -> Result<Tensor> {
        let (before, after) = (&x.shape()[..self.axis], &x.shape()[self.axis + 1..]);
        let flat = reshaped(x, &[before.iter().product(), self.old, after.iter().product()])?;
        reshaped(&resample(&flat)?, &[before, &[self.new], after].concat())
    }

    fn nearest(self, x: &Tensor) -> Result<Tensor> {
        // PyTorch rounds to `f32` here, and that decides the places which fall on a border.
        let step = if x.dtype() == DType::F64 { self.step } else { f64::from(self.step as f32) };
        let source = |place: usize| ((place as f64 * step) as f32 as i64).min(self.old as i64 - 1);
        let sources: Vec<i64> = (0..self.new).map(source).collect();
        let sources = to_device(&Tensor::from_slice(&[self.new], &sources)?, x.device())?;
        self.apply(x, |x| {
            record::graph(|b| {
                let (x, sources) = (b.input(x), b.input(&sources));
                b.define(&[x.size(0), sources.size(0), x.size(2)], |i| {
                    x.at(&[i[0], sources.at(&i[1..2]).cast(DType::Index), i[2]])
                })
            })
        })
    }

    /// `terms` has as many old places and weights for each new place, and `width` makes a size of that number.
    fn mixed(self, x: &Tensor, terms: &[(usize, f64)], width: fn(&Body, usize) -> Size<'_>) -> Result<Tensor> {
        let shape = [self.new, terms.len() / self.new.max(1)];
        let (sources, weights): (Vec<i64>, Vec<f64>) =
            terms.iter().map(|&(source, weight)| (source as i64, weight)).unzip();
        let weights = match x.dtype() {
            DType::F64 => Tensor::from_slice(&shape, &weights)?,
            _ => Tensor::from_slice(&shape, &weights.iter().map(|&weight| weight as f32).collect::<Vec<_>>())?,
        };
        let (sources, weights) =
            (to_device(&Tensor::from_slice(&shape, &sources)?, x.device())?, to_device(&weights, x.device())?);
        self.apply(x, |x| {
            record::graph(|b| {
                let (x, sources, weights) = (b.input(x), b.input(&sources), b.input(&weights));
                b.define(&[x.size(0), sources.size(0), x.size(2)], |i| {
                    b.sum(&[width(b, shape[1])], |k| {
                        let (source, weight) =
                            (sources.at(&[i[1], k[0]]).cast(DType::Index), weights.at(&[i[1], k[0]]));
                        // A term that only fills up its row must not turn an infinity into NaN.
                        weight.ne(0).select(weight * x.at(&[i[0], source, i[2]]), 0)
                    })
                })
            })
        })
    }

    fn linear(self, x: &Tensor, aligns_corners: bool) -> Result<Tensor> {
        let last = self.old - 1;
        let neighbours = |place: usize| {
            let centre = match aligns_corners {
                true => place as f64 * last as f64 / (self.new - 1).max(1) as f64,
                false => ((place as f64 + 0.5) * self.step - 0.5).clamp(0.0, last as f64),
            };
            [(centre as usize, 1.0 - centre.fract()), (last.min(centre as usize + 1), centre.fract())]
        };
        self.mixed(x, &(0..self.new).flat_map(neighbours).collect::<Vec<_>>(), |b, size| b.fixed(size))
    }

    fn averaged(self, x: &Tensor) -> Result<Tensor> {
        let bin = |place: usize| place * self.old / self.new..((place + 1) * self.old).div_ceil(self.new);
        let widest = (0..self.new).map(|place| bin(place).len()).max().unwrap_or(0);
        let row = |place: usize| {
            let (start, share) = (bin(place).start, (bin(place).len() as f64).recip());
            bin(place).map(move |source| (source, share)).chain(std::iter::repeat((start, 0.0))).take(widest)
        };
        self.mixed(x, &(0..self.new).flat_map(row).collect::<Vec<_>>(), Body::size)
    }
}

declare!(
    /// Resamples the last axes to `size`. `mode` is "nearest", which takes the element that each new place starts in,
    /// or "linear", which is bilinear along two axes. With `align_corners` that matches the centres of the outer
    /// elements, and not their edges. `scales` stand in for the ratios of the new sizes to the old.
    pub fn interpolate(
        x: &Tensor,
        size: &[usize],
        mode: &str,
        align_corners: bool,
        scales: Option<&[f64]>,
    ) -> Result<Tensor> {
        let changes = changes(x, size, scales)?;
        match mode {
            "nearest" if align_corners => Err(error!(Value, "`align_corners` needs the mode \"linear\"")),
            "nearest" => changes.iter().try_fold(x.clone(), |x, change| change.nearest(&x)),
            "linear" => {
                in_floats(x, [], |x| changes.iter().try_fold(x.clone(), |x, change| change.linear(&x, align_corners)))
            }
            other => Err(error!(Value, "`mode` must be \"nearest\" or \"linear\", not {other:?}")),
        }
    }

    /// Brings the last axes to `size`. Each new place has the mean of the old ones that it overlaps.
    pub fn adaptive_avg_pool(x: &Tensor, size: &[usize]) -> Result<Tensor> {
        let changes = changes(x, size, None)?;
        if changes.iter().any(|change| !change.old.is_multiple_of(change.new)) {
            return in_floats(x, [], |x| changes.iter().try_fold(x.clone(), |x, change| change.averaged(&x)));
        }
        // Equal bins are a view, so their mean fuses with what comes before it.
        let (mut shape, mut bins) = (x.shape().to_vec(), Vec::new());
        for &Change { axis, old, new, .. } in &changes {
            bins.push(axis as isize - shape.len() as isize);
            shape.splice(axis..=axis, [new, old / new]);
        }
        mean(&reshaped(x, &shape)?, Some(&bins), false)
    }
);
