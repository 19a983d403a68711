//! A window that slides over the last axes of a tensor, as in a convolution or a pool, and the patches that it sees.
//!
//! Along each axis, tap `k` of the window at `i` is at `i * stride + k * dilation - padding`. Those numbers are
//! compiled in, so that a gradient can solve for `i`, and gather rather than scatter.

use crate::autograd::{self, Pullback};
use crate::define::{Array, Body, Expr, Size};
use crate::dispatch::declare;
use crate::error::ensure;
use crate::tensor::checked_count;
use crate::types::working;
use crate::{DType, Result, Tensor, record};

/// How a window moves along one axis.
#[derive(Clone, Copy)]
pub(super) struct Slide {
    pub(super) taps: usize,
    pub(super) stride: usize,
    pub(super) padding: usize,
    pub(super) dilation: usize,
}

impl Slide {
    /// How many places it covers, from its first tap to its last.
    pub(super) fn span(self) -> usize {
        (self.taps - 1) * self.dilation + 1
    }

    /// Steps that change nothing are left out, so that a window of one tap makes a plain read.
    fn place<'b>(self, position: Expr<'b>, tap: Expr<'b>) -> Expr<'b> {
        let start = if self.stride == 1 { position } else { position * self.stride };
        let place = if self.taps == 1 { start } else { start + tap * self.dilation };
        if self.padding == 0 { place } else { place - self.padding }
    }

    /// How many taps may be on one place. Without dilation, those are a stride apart.
    fn most_overlaps(self) -> usize {
        if self.dilation == 1 { self.taps.div_ceil(self.stride) } else { self.taps }
    }

    /// One of those taps, and the position of the only window that could have it on `place`.
    fn overlap<'b>(self, place: Expr<'b>, turn: Expr<'b>) -> (Expr<'b>, Expr<'b>) {
        let place = place + self.padding;
        match self.dilation {
            1 => (place.modulo(self.stride) + turn * self.stride, place.floor_div(self.stride) - turn),
            dilation => (turn, (place - turn * dilation).floor_div(self.stride)),
        }
    }

    /// How many windows an axis has.
    fn count(self, size: usize, rounds_up: bool) -> usize {
        let room = size + 2 * self.padding + if rounds_up { self.stride - 1 } else { 0 };
        let count = room.checked_sub(self.span()).map_or(0, |slack| slack / self.stride + 1);
        if rounds_up { count.min((size + self.padding).div_ceil(self.stride)) } else { count }
    }
}

#[derive(Clone)]
pub(super) struct Window {
    pub(super) slides: Vec<Slide>,
    /// Whether the last window may hang over the end of the padding, so long as it starts before that.
    pub(super) rounds_up: bool,
}

/// A number for each of `rank` axes, from as many or from one. They are small enough for their products to be counted.
pub(super) fn for_each_axis(numbers: &[usize], rank: usize, least: usize, name: &str) -> Result<Vec<usize>> {
    const MOST: usize = i32::MAX as usize;
    ensure!([1, rank].contains(&numbers.len()), Value, "`{name}` needs one number or {rank}, not {numbers:?}");
    let are_in_range = numbers.iter().all(|number| (least..=MOST).contains(number));
    ensure!(are_in_range, Value, "`{name}` must be from {least} to {MOST}, not {numbers:?}");
    Ok(numbers.iter().copied().cycle().take(rank).collect())
}

impl Window {
    pub(super) fn new(taps: &[usize], stride: &[usize], padding: &[usize], dilation: &[usize]) -> Result<Self> {
        let each = |numbers, least, name| for_each_axis(numbers, taps.len(), least, name);
        let (taps, stride) = (each(taps, 1, "window")?, each(stride, 1, "stride")?);
        let (padding, dilation) = (each(padding, 0, "padding")?, each(dilation, 1, "dilation")?);
        let slide =
            |at: usize| Slide { taps: taps[at], stride: stride[at], padding: padding[at], dilation: dilation[at] };
        Ok(Self { slides: (0..taps.len()).map(slide).collect(), rounds_up: false })
    }

    /// One that sees each element by itself.
    pub(super) fn point(rank: usize) -> Self {
        Self { slides: vec![Slide { taps: 1, stride: 1, padding: 0, dilation: 1 }; rank], rounds_up: false }
    }

    /// Parts what there is for each axis of a tensor into that of the leading axes, and that of those it slides over.
    pub(super) fn split<'a, T>(&self, all: &'a [T]) -> (&'a [T], &'a [T]) {
        all.split_at(all.len() - self.slides.len())
    }

    /// How many windows there are along each axis that it slides over.
    pub(super) fn counts(&self, shape: &[usize]) -> Result<Vec<usize>> {
        let spans = || self.slides.iter().map(|slide| slide.span()).collect::<Vec<_>>();
        ensure!(shape.len() >= self.slides.len(), Value, "a window of {:?} has more axes than {shape:?}", spans());
        let sizes = self.slides.iter().zip(self.split(shape).1);
        let counts: Vec<usize> = sizes.map(|(slide, &size)| slide.count(size, self.rounds_up)).collect();
        ensure!(!counts.contains(&0), Value, "a window that spans {:?} does not fit in the shape {shape:?}", spans());
        Ok(counts)
    }

    /// Whether a tap may be beyond the edges.
    pub(super) fn overhangs(&self) -> bool {
        self.rounds_up || self.slides.iter().any(|slide| slide.padding > 0)
    }

    pub(super) fn taps<'b>(&self, b: &'b Body) -> Vec<Size<'b>> {
        self.slides.iter().map(|slide| b.fixed(slide.taps)).collect()
    }

    /// Where a tap is, of the window whose leading indices and position are `index`.
    pub(super) fn place<'b>(&self, index: &[Expr<'b>], tap: &[Expr<'b>]) -> Vec<Expr<'b>> {
        let (leading, position) = self.split(index);
        let moved =
            self.slides.iter().zip(position).zip(tap).map(|((slide, &position), &tap)| slide.place(position, tap));
        leading.iter().copied().chain(moved).collect()
    }

    /// The element of `x` at a tap's place, or `fill` beyond the edges.
    pub(super) fn read<'b>(&self, x: Array<'b>, place: &[Expr<'b>], fill: Expr<'b>) -> Expr<'b> {
        if self.overhangs() { x.at_or(place, fill) } else { x.at(place) }
    }

    fn patches(&self, x: &Tensor, counts: &[usize]) -> Result<Tensor> {
        record::graph(|b| {
            let x = b.input(x);
            b.define(&[self.split(&x.sizes()).0, &self.taps(b), &b.sizes(counts)].concat(), |index| {
                let (outer, position) = self.split(index);
                let (leading, tap) = self.split(outer);
                self.read(x, &self.place(&[leading, position].concat(), tap), b.constant(x.dtype(), 0))
            })
        })
    }

    /// The adjoint of [`patches`](Self::patches), for axes of these `sizes`. Each place gathers from the taps that are
    /// on it. Differentiating that would give a scatter, so its gradient is said to be `patches`.
    pub(super) fn folded(self, patches: &Tensor, sizes: &[usize]) -> Result<Tensor> {
        let (dtype, counts) = (patches.dtype(), self.split(patches.shape()).1.to_vec());
        let sums = record::graph(|b| {
            let patches = b.input(&patches.detach());
            b.define(&[self.split(self.split(&patches.sizes()).0).0, &b.sizes(sizes)].concat(), |index| {
                let (leading, place) = self.split(index);
                let turns: Vec<Size> = self.slides.iter().map(|slide| b.fixed(slide.most_overlaps())).collect();
                let sum = b.sum(&turns, |turn| {
                    let axes = self.slides.iter().zip(place).zip(turn);
                    let (taps, positions): (Vec<_>, Vec<_>) =
                        axes.map(|((slide, &place), &turn)| slide.overlap(place, turn)).unzip();
                    let met = self.place(&positions, &taps).into_iter().zip(place);
                    let is_met =
                        met.fold(b.constant(DType::Bool, true), |all, (found, &wanted)| all & found.eq(wanted));
                    let there = [leading, &taps, &positions].concat();
                    is_met.select(patches.at_or(&there, b.constant(dtype, 0)).cast(working(dtype)), 0)
                });
                sum.cast(dtype)
            })
        })?;
        let rule = move |at: Pullback| self.patches(&at.cotangents[0], &counts);
        Ok(autograd::track(std::slice::from_ref(patches), vec![sums.view.clone()], rule).remove(0))
    }
}

declare!(
    /// What a window sees at each place along the last axes, with zeros beyond the edges. The result has the leading
    /// axes of `x`, then those of the window, and then those of its places.
    pub fn patches(
        x: &Tensor,
        window: &[usize],
        stride: &[usize],
        padding: &[usize],
        dilation: &[usize],
    ) -> Result<Tensor> {
        let window = Window::new(window, stride, padding, dilation)?;
        window.patches(x, &window.counts(x.shape())?)
    }

    /// Puts [`patches`] back along last axes of this `size`, and adds them up where they overlap.
    pub fn fold_patches(
        x: &Tensor,
        size: &[usize],
        stride: &[usize],
        padding: &[usize],
        dilation: &[usize],
    ) -> Result<Tensor> {
        let (shape, rank) = (x.shape(), size.len());
        checked_count(size)?;
        ensure!(shape.len() >= 2 * rank, Value, "patches of {rank} axes need {} axes, not {shape:?}", 2 * rank);
        let (taps, given) = shape[shape.len() - 2 * rank..].split_at(rank);
        let window = Window::new(taps, stride, padding, dilation)?;
        let counts = window.counts(size)?;
        ensure!(counts == given, Value, "the size {size:?} has {counts:?} patches, not {given:?}");
        window.folded(x, size)
    }
);
