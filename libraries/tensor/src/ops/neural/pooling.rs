//! Pools: the greatest element or the mean of each window over the last axes. `stride` is by default the window's size.
//! With `ceil_mode` a last window may hang over the end.

use super::window::{Slide, Window};
use crate::define::{Array, Body, Combine, Expr, Size};
use crate::dispatch::declare;
use crate::error::ensure;
use crate::ops::elementwise::{NUMBERS, elementwise};
use crate::ops::{cast, divide};
use crate::types::{floating, require, working};
use crate::{DType, Result, Tensor, autograd, record};

/// The windows of a tensor.
struct Pool<'a> {
    x: &'a Tensor,
    window: Window,
    counts: Vec<usize>,
}

/// What no number of this type is below.
fn lowest(b: &Body, dtype: DType) -> Expr<'_> {
    match dtype {
        _ if dtype.is_float() => b.constant(dtype, f64::NEG_INFINITY),
        _ if dtype.is_unsigned() => b.constant(dtype, 0),
        _ => b.constant(dtype, -1_i64 << (dtype.bits() - 1)),
    }
}

impl<'a> Pool<'a> {
    fn new(
        x: &'a Tensor,
        taps: &[usize],
        stride: Option<&[usize]>,
        padding: &[usize],
        dilation: &[usize],
        rounds_up: bool,
    ) -> Result<Self> {
        require(x.dtype(), NUMBERS)?;
        let window = Window { rounds_up, ..Window::new(taps, stride.unwrap_or(taps), padding, dilation)? };
        let is_narrow = window.slides.iter().all(|slide| slide.padding <= slide.span() / 2);
        ensure!(is_narrow, Value, "the padding {padding:?} is more than half of the window");
        Ok(Self { x, counts: window.counts(x.shape())?, window })
    }

    /// The sizes of the result.
    fn sizes<'b>(&self, b: &'b Body, x: Array<'b>) -> Vec<Size<'b>> {
        [self.window.split(&x.sizes()).0, &b.sizes(&self.counts)].concat()
    }

    /// A sum or a maximum of each window, in the type that it is worked out in.
    fn combined(&self, combine: Combine, dtype: DType) -> Result<Tensor> {
        record::graph(|b| {
            let x = b.input(self.x);
            b.define(&self.sizes(b, x), |index| {
                b.reduce(combine, &self.window.taps(b), |tap| {
                    let fill = if combine == Combine::Max { lowest(b, x.dtype()) } else { b.constant(x.dtype(), 0) };
                    self.window.read(x, &self.window.place(index, tap), fill).cast(working(dtype))
                })
            })
        })
    }

    /// The number of a place in row-major order among the pooled axes, and whether it is within them.
    fn number<'b>(&self, b: &'b Body, x: Array<'b>, place: &[Expr<'b>]) -> (Expr<'b>, Expr<'b>) {
        let (mut number, mut is_inside) = (b.index(0), b.constant(DType::Bool, true));
        for (size, &place) in self.window.split(&x.sizes()).1.iter().zip(self.window.split(place).1) {
            number = number * size.expr() + place;
            if self.window.overhangs() {
                is_inside = is_inside & place.ge(0) & place.lt(size.expr());
            }
        }
        (number.cast(DType::I64), is_inside)
    }

    /// Where each window has `greatest`: the first such place, or its last NaN; or -1 if it has only padding.
    fn places_of(&self, greatest: &Tensor) -> Result<Tensor> {
        let least_keys = record::graph(|b| {
            let (x, greatest) = (b.input(&self.x.detach()), b.input(greatest));
            b.define(&self.sizes(b, x), |index| {
                b.reduce(Combine::Min, &self.window.taps(b), |tap| {
                    let place = self.window.place(index, tap);
                    let element = self.window.read(x, &place, lowest(b, x.dtype())).cast(greatest.dtype());
                    let (number, is_inside) = self.number(b, x, &place);
                    let key = (is_inside & element.eq(greatest.at(index))).select(number, i64::MAX);
                    element.is_nan().select(!number, key)
                })
            })
        })?;
        elementwise([&least_keys], [DType::I64], DType::I64, |[key]| key.ne(i64::MAX).select(key.max(!key), -1))
    }

    /// The element that `places` names in each window. It is written as a sum so that its gradient needs no scatter.
    fn picked(&self, places: &Tensor) -> Result<Tensor> {
        let dtype = self.x.dtype();
        let sums = record::graph(|b| {
            let (x, places) = (b.input(self.x), b.input(places));
            b.define(&self.sizes(b, x), |index| {
                b.sum(&self.window.taps(b), |tap| {
                    let place = self.window.place(index, tap);
                    let element = self.window.read(x, &place, b.constant(dtype, 0)).cast(working(dtype));
                    self.number(b, x, &place).0.eq(places.at(index)).select(element, 0)
                })
            })
        })?;
        let dtypes = [sums.dtype(), DType::I64];
        elementwise([&sums, places], dtypes, dtype, |[sum, place]| place.ge(0).select(sum, f64::NEG_INFINITY))
    }

    /// How many taps of each window are on the tensor, or on that and its padding.
    fn coverage(&self, counts_padding: bool, dtype: DType) -> Result<Tensor> {
        if !self.window.rounds_up && (counts_padding || !self.window.overhangs()) {
            return Ok(Tensor::number(self.window.slides.iter().map(|slide| slide.taps as f64).product::<f64>()));
        }
        let areas = record::graph_on(Some(self.x.device()), |b| {
            let sizes = b.sizes(self.window.split(self.x.shape()).1);
            vec![b.define(&b.sizes(&self.counts), |position| {
                let axes = self.window.slides.iter().zip(position).zip(sizes);
                axes.fold(b.constant(dtype, 1), |area, ((&Slide { taps, stride, padding, .. }, &position), size)| {
                    let (start, margin) =
                        (position * stride - padding, if counts_padding { padding as i64 } else { 0 });
                    area * ((start + taps).min(size.expr() + margin) - start.max(-margin)).cast(dtype)
                })
            })]
        });
        Ok(areas?.remove(0))
    }
}

declare!(
    /// The greatest element of each window, or NaN if it has one. Of ties, the first gets the gradient.
    pub fn max_pool(
        x: &Tensor,
        window: &[usize],
        stride: Option<&[usize]>,
        padding: &[usize],
        dilation: &[usize],
        ceil_mode: bool,
    ) -> Result<Tensor> {
        max_pool_with_indices(x, window, stride, padding, dilation, ceil_mode).map(|[greatest, _]| greatest)
    }

    /// [`max_pool`], and where each result came from, in row-major order among the pooled axes.
    pub fn max_pool_with_indices(
        x: &Tensor,
        window: &[usize],
        stride: Option<&[usize]>,
        padding: &[usize],
        dilation: &[usize],
        ceil_mode: bool,
    ) -> Result<[Tensor; 2]> {
        let pool = Pool::new(x, window, stride, padding, dilation, ceil_mode)?;
        let greatest = pool.combined(Combine::Max, x.dtype())?.detach();
        let places = pool.places_of(&greatest)?;
        let is_tracked = autograd::is_tracked(std::slice::from_ref(x));
        Ok([if is_tracked { pool.picked(&places)? } else { cast(&greatest, x.dtype())? }, places])
    }

    /// The gradient of [`max_pool`], for a caller that has kept the `indices` and not `x`, which gives only its shape.
    #[allow(clippy::too_many_arguments, reason = "it has those of the pool, and two more")]
    pub fn max_pool_gradient(
        cotangent: &Tensor,
        indices: &Tensor,
        x: &Tensor,
        window: &[usize],
        stride: Option<&[usize]>,
        padding: &[usize],
        dilation: &[usize],
        ceil_mode: bool,
    ) -> Result<Tensor> {
        let gradients = autograd::pull_back(&[x], &[cotangent], |x| {
            let pool = Pool::new(&x[0], window, stride, padding, dilation, ceil_mode)?;
            let (wanted, given) = ([pool.window.split(x[0].shape()).0, &pool.counts].concat(), indices.shape());
            ensure!(given == wanted, Value, "`indices` must have the shape {wanted:?}, not {given:?}");
            Ok(vec![pool.picked(&cast(indices, DType::I64)?)?])
        });
        Ok(gradients?.remove(0))
    }

    /// The mean of each window, among whose elements the zeros of the padding may count; or its sum over `divisor`.
    pub fn avg_pool(
        x: &Tensor,
        window: &[usize],
        stride: Option<&[usize]>,
        padding: &[usize],
        ceil_mode: bool,
        count_include_pad: bool,
        divisor: Option<f64>,
    ) -> Result<Tensor> {
        ensure!(divisor != Some(0.0), Value, "`divisor` cannot be 0");
        let (pool, dtype) = (Pool::new(x, window, stride, padding, &[1], ceil_mode)?, floating(x.dtype()));
        let divisor = match divisor {
            Some(divisor) => Tensor::number(divisor),
            None => pool.coverage(count_include_pad, working(dtype))?,
        };
        cast(&divide(&pool.combined(Combine::Sum, dtype)?, &divisor)?, dtype)
    }
);
