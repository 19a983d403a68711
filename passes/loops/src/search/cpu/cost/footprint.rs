//! How much memory a part of a program touches, in cache lines and in unbroken runs of them.
//!
//! `a[i, j - 1] + a[i, j + 1]`, over 8 values of `i` and 100 of `j`, touches one box: 8 runs of 102 elements.

use smallvec::SmallVec;
use tegula_sets::{Atom, Index, Var};

use crate::tree::BufferId;

const LINE: f64 = 64.0;

/// The bytes of a page. Addresses that are whole pages apart compete for one set of a first-level cache.
const PAGE: u64 = 4096;

/// The runs that fit in a cache however they are placed.
const WAYS: f64 = 8.0;

/// The runs that a prefetcher can follow at once.
const STREAMS: f64 = 12.0;

/// The most boxes that are kept apart in one buffer.
const MOST_BOXES: usize = 4;

/// The values that an index takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Span {
    pub(super) first: f64,
    pub(super) last: f64,
    /// How many of those from `first` to `last` it takes.
    pub(super) count: f64,
}

impl Span {
    pub(super) fn point(value: f64) -> Self {
        Self { first: value, last: value, count: 1.0 }
    }

    /// At most `count` values from `first` to `last`, and at least one.
    pub(super) fn new(first: f64, last: f64, count: f64) -> Self {
        let last = last.max(first);
        Self { first, last, count: count.min(last - first + 1.0).max(1.0) }
    }

    /// The values of `index`, as if its variables were independent.
    pub(super) fn of(index: &Index, span: &impl Fn(Var) -> Self) -> Self {
        index.terms().iter().fold(Self::point(index.offset() as f64), |sum, (atom, factor)| {
            let term = Self::of_atom(atom, span);
            let ends = [term.first * *factor as f64, term.last * *factor as f64];
            Self::new(sum.first + ends[0].min(ends[1]), sum.last + ends[0].max(ends[1]), sum.count * term.count)
        })
    }

    fn of_atom(atom: &Atom, span: &impl Fn(Var) -> Self) -> Self {
        let extreme = |choices: &[Index], pick: fn(f64, f64) -> f64| {
            let join = |a: Self, b: Self| Self::new(pick(a.first, b.first), pick(a.last, b.last), a.count.max(b.count));
            choices.iter().map(|choice| Self::of(choice, span)).reduce(join).unwrap_or(Self::point(0.0))
        };
        match atom {
            Atom::Var(var) => span(*var),
            Atom::Quotient(dividend, divisor) => {
                let (inner, divisor) = (Self::of(dividend, span), *divisor as f64);
                Self::new((inner.first / divisor).floor(), (inner.last / divisor).floor(), inner.count)
            }
            Atom::Remainder(dividend, divisor) => {
                let (inner, divisor) = (Self::of(dividend, span), *divisor as f64);
                Self::new(0.0, (inner.last - inner.first).min(divisor - 1.0), inner.count)
            }
            Atom::Min(_) => extreme(atom.operands(), f64::min),
            Atom::Max(_) => extreme(atom.operands(), f64::max),
        }
    }

    fn width(self) -> f64 {
        self.last - self.first + 1.0
    }

    /// The part of it that is in a dimension of this size.
    pub(super) fn within(self, size: f64) -> Self {
        let first = self.first.min(size - self.width()).max(0.0);
        Self::new(first, (first + self.width()).min(size) - 1.0, self.count)
    }

    fn hull(self, other: Self) -> Self {
        let is_dense = self.count >= self.width() && other.count >= other.width();
        let count = if self == other && !is_dense { self.count } else { self.count + other.count };
        Self::new(self.first.min(other.first), self.last.max(other.last), count)
    }
}

/// The sizes of a buffer, and of its elements in bytes.
pub(super) struct Shape {
    pub(super) sizes: SmallVec<[f64; 4]>,
    pub(super) element: f64,
}

/// A box of elements in one buffer.
#[derive(Clone)]
pub(super) struct Touch {
    pub(super) buffer: BufferId,
    pub(super) spans: SmallVec<[Span; 4]>,
    pub(super) is_written: bool,
    /// The most bytes that are reached in one run, in the order of the loops.
    pub(super) longest_run: f64,
}

/// The size of a [`Footprint`].
#[derive(Clone, Copy, Default)]
pub(super) struct Volume {
    /// The bytes that move if none is in a cache. What is written moves twice.
    pub(super) traffic: f64,
    /// The unbroken runs, each of which a prefetcher must discover anew.
    pub(super) runs: f64,
    /// The bytes of cache that it takes up, which is more than its size if its runs compete for few sets.
    pub(super) pressure: f64,
}

impl Touch {
    fn volume(&self, shape: &Shape) -> Volume {
        // The bytes of one run, how many there are, and how far apart.
        let (mut run, mut runs, mut pitch) = (shape.element, 1.0, None);
        let mut stride = shape.element;
        for (span, size) in self.spans.iter().zip(&shape.sizes).rev() {
            let gap = stride * span.width() / span.count - run;
            if runs == 1.0 && gap < LINE {
                run += stride * (span.width() - 1.0);
            } else if span.count > 1.0 {
                runs *= span.count;
                pitch = pitch.or(Some(stride as u64));
            }
            stride *= size;
        }
        let lines = run + LINE - shape.element.min(LINE);
        let period = pitch.filter(|_| runs > WAYS).map_or(0, |pitch| 1 << (pitch | PAGE).trailing_zeros());
        let traffic = runs * lines * if self.is_written { 2.0 } else { 1.0 };
        let broken = (runs * lines / self.longest_run).max(runs);
        Volume { traffic, runs: broken, pressure: runs * lines.max(f64::from(period)) }
    }

    fn hull(&self, other: &Self) -> Self {
        let spans = self.spans.iter().zip(&other.spans).map(|(a, b)| a.hull(*b)).collect();
        let (is_written, longest_run) = (self.is_written || other.is_written, self.longest_run.min(other.longest_run));
        Self { buffer: self.buffer, spans, is_written, longest_run }
    }

    fn elements(&self) -> f64 {
        self.spans.iter().map(|span| span.count).product()
    }
}

/// The boxes that a part of a program touches.
#[derive(Clone, Default)]
pub(super) struct Footprint(Vec<Touch>);

impl Footprint {
    /// Adds a box, which joins another if one box around both is no larger than the two.
    pub(super) fn add(&mut self, touch: Touch) {
        let others = self.0.iter_mut().filter(|other| other.buffer == touch.buffer);
        for (position, other) in others.enumerate() {
            let hull = other.hull(&touch);
            if position + 1 == MOST_BOXES || hull.elements() <= other.elements() + touch.elements() {
                *other = hull;
                return;
            }
        }
        self.0.push(touch);
    }

    pub(super) fn extend(&mut self, other: Self) {
        other.0.into_iter().for_each(|touch| self.add(touch));
    }

    /// Takes note that it is reached through iterations like `one`. If that has too many runs to follow, the next
    /// iteration starts each of them anew, even where the two adjoin. Jammed copies that walk through one page together
    /// also throw the prefetcher off, though by less.
    pub(super) fn reach_through(&mut self, one: &Self, is_jammed: bool, shapes: &[Shape]) {
        for part in &one.0 {
            let Volume { traffic, runs, .. } = part.volume(&shapes[part.buffer.0 as usize]);
            let bytes = if part.is_written { traffic / 2.0 } else { traffic };
            let longest = match runs {
                _ if runs > STREAMS => bytes / runs,
                1.0 if is_jammed && bytes <= PAGE as f64 => part.longest_run.min(2.0 * bytes),
                _ => part.longest_run,
            };
            for touch in self.0.iter_mut().filter(|touch| touch.buffer == part.buffer) {
                touch.longest_run = touch.longest_run.min(longest);
            }
        }
    }

    pub(super) fn volume(&self, shapes: &[Shape]) -> Volume {
        self.0.iter().map(|touch| touch.volume(&shapes[touch.buffer.0 as usize])).fold(Volume::default(), |a, b| {
            Volume { traffic: a.traffic + b.traffic, runs: a.runs + b.runs, pressure: a.pressure + b.pressure }
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn volume(sizes: [f64; 2], spans: [Span; 2]) -> Volume {
        let touch =
            Touch { buffer: BufferId(0), spans: spans.into_iter().collect(), is_written: false, longest_run: f64::MAX };
        touch.volume(&Shape { sizes: sizes.into_iter().collect(), element: 4.0 })
    }

    #[test]
    fn whole_rows_are_one_run_and_a_column_is_many() {
        let rows = volume([100.0, 1000.0], [Span::new(0.0, 9.0, 10.0), Span::new(0.0, 999.0, 1000.0)]);
        assert_eq!((rows.runs, rows.traffic), (1.0, 40_060.0));
        let column = volume([100.0, 1000.0], [Span::new(0.0, 99.0, 100.0), Span::point(3.0)]);
        assert_eq!((column.runs, column.traffic, column.pressure), (100.0, 6400.0, 6400.0));
    }

    #[test]
    fn a_column_of_power_of_two_rows_crowds_the_cache() {
        let column = volume([100.0, 1024.0], [Span::new(0.0, 99.0, 100.0), Span::point(3.0)]);
        assert_eq!((column.traffic, column.pressure), (6400.0, 409_600.0));
    }

    proptest! {
        #[test]
        fn a_span_holds_every_value(a in -4..5i64, b in -4..5i64, c in -9..9i64, divisor in 2..6i64, last in 0..9i64) {
            let (i, j) = (Index::from(Var(0)), Index::from(Var(1)));
            let index = Index::least([(i.clone() * a + c).floor_div(divisor) + j.clone() * b, i + 3]);
            let span = Span::of(&index, &|_| Span::new(0.0, last as f64, f64::MAX));
            for (i, j) in (0..=last).flat_map(|i| (0..=last).map(move |j| [i, j].into())) {
                let value = index.evaluate(&|var| if var == Var(0) { i } else { j }) as f64;
                prop_assert!(span.first <= value && value <= span.last);
            }
        }
    }
}
