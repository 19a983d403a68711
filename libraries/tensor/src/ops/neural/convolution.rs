//! Convolutions, and the linear layer, which is one with no window.
//!
//! Groups are an axis of their own, so all three come down to one sum of products of two reads, as their gradients do.
//! A kernel has no loops of size 1, so it has none for a single group, or for the channels of a depthwise filter.

use super::window::{Slide, Window, for_each_axis};
use crate::dispatch::declare;
use crate::error::{ensure, error};
use crate::ops::elementwise::NUMBERS;
use crate::ops::{add, cast, matrix_transpose, reshaped};
use crate::types::{require, result_type, working};
use crate::{DType, Result, Tensor, record};

/// Slides `filters`, (groups, outputs, channels, taps...), over `x`, (batch, groups, channels, sizes...). The result is
/// (batch, groups, outputs, counts...), and is not yet rounded.
fn correlation(x: &Tensor, filters: &Tensor, window: &Window, counts: &[usize]) -> Result<Tensor> {
    let dtype = working(x.dtype());
    record::graph(|b| {
        let (x, filters) = (b.input(x), b.input(filters));
        b.define(&[vec![x.size(0), x.size(1), filters.size(1)], b.sizes(counts)].concat(), |index| {
            b.sum(&[vec![x.size(2)], window.taps(b)].concat(), |step| {
                let place = window.place(&[&index[..2], &step[..1], &index[3..]].concat(), &step[1..]);
                let element = window.read(x, &place, b.constant(x.dtype(), 0));
                element.cast(dtype) * filters.at(&[&index[1..3], step].concat()).cast(dtype)
            })
        })
    })
}

/// `x` with the window's padding in place, and the window that then sees the same.
fn padded(x: Tensor, window: &Window) -> Result<(Tensor, Window)> {
    if !window.overhangs() {
        return Ok((x, window.clone()));
    }
    let margins = window.slides.iter().map(|slide| Slide { taps: 1, stride: 1, ..*slide }).collect();
    let margins = Window { slides: margins, rounds_up: false };
    let counts = margins.counts(x.shape())?;
    let wider = record::graph(|b| {
        let x = b.input(&x);
        b.define(&[margins.split(&x.sizes()).0, &b.sizes(&counts)].concat(), |index| {
            x.at_or(&margins.place(index, index), b.constant(x.dtype(), 0))
        })
    })?;
    let slides = window.slides.iter().map(|slide| Slide { padding: 0, ..*slide }).collect();
    Ok((wider, Window { slides, rounds_up: false }))
}

/// The operands of a layer, in one type.
struct Layer<'a> {
    /// (batch, groups, channels, sizes...)
    x: Tensor,
    /// It has been parted into groups along its first axis.
    weight: Tensor,
    bias: Option<&'a Tensor>,
    dtype: DType,
    /// The axes of the input that make up the batch.
    batch: &'a [usize],
}

impl<'a> Layer<'a> {
    fn new(x: &'a Tensor, weight: &Tensor, bias: Option<&'a Tensor>, groups: usize) -> Result<Self> {
        let dtype = require(result_type(&[x, weight].into_iter().chain(bias).collect::<Vec<_>>())?, NUMBERS)?;
        let (shape, filters) = (x.shape(), weight.shape());
        let has_axes = filters.len() >= 2 && shape.len() + 1 >= filters.len();
        ensure!(has_axes, Value, "a weight of shape {filters:?} does not fit an input of shape {shape:?}");
        let (batch, item) = shape.split_at(shape.len() + 1 - filters.len());
        let uneven = [item[0], filters[0]].into_iter().find(|count| groups == 0 || !count.is_multiple_of(groups));
        ensure!(uneven.is_none(), Value, "{} channels do not make {groups} groups", uneven.unwrap_or(0));
        let x =
            reshaped(&cast(x, dtype)?, &[&[batch.iter().product(), groups, item[0] / groups], &item[1..]].concat())?;
        let weight = reshaped(&cast(weight, dtype)?, &[&[groups, filters[0] / groups], &filters[1..]].concat())?;
        Ok(Self { x, weight, bias, dtype, batch })
    }

    /// Checks that the weight has the input's channels along `axis`.
    fn check_channels(&self, axis: usize) -> Result<()> {
        let (groups, given, wanted) = (self.x.shape()[1], self.x.shape()[2], self.weight.shape()[axis]);
        ensure!(given == wanted, Value, "the weight takes {} channels, not {}", groups * wanted, groups * given);
        Ok(())
    }

    fn apply(&self, window: &Window) -> Result<Tensor> {
        self.check_channels(2)?;
        let counts = window.counts(&self.x.shape()[3..])?;
        let (x, window) = padded(self.x.clone(), window)?;
        self.finish(correlation(&x, &self.weight, &window, &counts)?)
    }

    /// Each input gives a patch of outputs, by one product, and those are added up. So a stride wastes no work.
    fn apply_transposed(&self, window: Window, sizes: &[usize]) -> Result<Tensor> {
        self.check_channels(1)?;
        let ((outer, places), (grouped, patch)) = (self.x.shape().split_at(3), self.weight.shape().split_at(2));
        let filters = matrix_transpose(&reshaped(&self.weight, &[grouped, &[patch.iter().product()]].concat())?)?;
        let filters = reshaped(&filters, &[filters.shape(), &vec![1; places.len()]].concat())?;
        let patches = correlation(&self.x, &filters, &Window::point(places.len()), places)?;
        self.finish(window.folded(&reshaped(&patches, &[&outer[..2], patch, places].concat())?, sizes)?)
    }

    /// Adds the bias to `sums`, which are (batch, groups, outputs, sizes...), and rounds them.
    fn finish(&self, mut sums: Tensor) -> Result<Tensor> {
        let (groups, outputs, sizes) = (sums.shape()[1], sums.shape()[2], sums.shape()[3..].to_vec());
        let channels = groups * outputs;
        if let Some(bias) = self.bias {
            ensure!(
                bias.shape() == [channels],
                Value,
                "`bias` must have the shape [{channels}], not {:?}",
                bias.shape()
            );
            sums = add(&sums, &reshaped(bias, &[vec![groups, outputs], vec![1; sizes.len()]].concat())?)?;
        }
        reshaped(&cast(&sums, self.dtype)?, &[self.batch, &[channels], &sizes].concat())
    }
}

/// The size of an axis of a transposed convolution's result.
fn transposed_size(slide: Slide, size: usize, extra: usize) -> Result<usize> {
    ensure!(
        extra < slide.stride.max(slide.dilation),
        Value,
        "`output_padding` must be below the stride or the dilation"
    );
    let whole =
        size.checked_sub(1).and_then(|steps| steps.checked_mul(slide.stride)?.checked_add(slide.span() + extra));
    let kept = whole.and_then(|whole| whole.checked_sub(2 * slide.padding)).filter(|&kept| kept > 0);
    kept.ok_or_else(|| error!(Value, "an axis of size {size} gives no result with a padding of {}", slide.padding))
}

declare!(
    /// `x @ weightᵀ + bias`, for a weight that is (outputs, inputs).
    pub fn linear(x: &Tensor, weight: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
        ensure!(weight.rank() == 2, Value, "the weight must be a matrix, not of shape {:?}", weight.shape());
        Layer::new(x, weight, bias, 1)?.apply(&Window::point(0))
    }

    /// The convolution of `x`, (..., channels, sizes...), with `weight`, (outputs, channels / groups, taps...), along
    /// any number of axes. As is usual in neural networks, the filters are not flipped. The padding is zeros, on both
    /// sides.
    pub fn conv(
        x: &Tensor,
        weight: &Tensor,
        bias: Option<&Tensor>,
        stride: &[usize],
        padding: &[usize],
        dilation: &[usize],
        groups: usize,
    ) -> Result<Tensor> {
        Layer::new(x, weight, bias, groups)?.apply(&Window::new(&weight.shape()[2..], stride, padding, dilation)?)
    }

    /// The adjoint of [`conv`], so `weight` is (channels, outputs / groups, taps...). Several sizes may have the same
    /// convolution, and `output_padding` says how far above the least of them the result's are.
    #[allow(clippy::too_many_arguments, reason = "they are those of every other library")]
    pub fn conv_transpose(
        x: &Tensor,
        weight: &Tensor,
        bias: Option<&Tensor>,
        stride: &[usize],
        padding: &[usize],
        dilation: &[usize],
        groups: usize,
        output_padding: &[usize],
    ) -> Result<Tensor> {
        let layer = Layer::new(x, weight, bias, groups)?;
        let window = Window::new(&weight.shape()[2..], stride, padding, dilation)?;
        let extras = for_each_axis(output_padding, window.slides.len(), 0, "output_padding")?;
        let axes = window.slides.iter().zip(window.split(x.shape()).1).zip(extras);
        let sizes =
            axes.map(|((&slide, &size), extra)| transposed_size(slide, size, extra)).collect::<Result<Vec<_>>>()?;
        layer.apply_transposed(window, &sizes)
    }
);
