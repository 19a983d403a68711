//! All the axes of one role, as one line of positions.

use tegula_dialects::arith::Build as _;
use tegula_dialects::scf::Build as _;
use tegula_ir::{Builder, Point, Type, Value};

use super::numbers::{Numbers as _, each};
use crate::contractions::arithmetic::number;
use crate::contractions::blocking::Cut;
use crate::contractions::place::Place;
use crate::cpu::marks::mark_for_vectors;

/// Neighbouring positions of a [`Line`].
#[derive(Clone, Copy)]
pub(super) struct Range {
    pub(super) start: Value,
    pub(super) count: Value,
}

/// Positions count through the axes as a number does through its digits.
pub(super) struct Line {
    /// Each axis, by its place in the nest, and its extent or else one. The first changes most quickly.
    pub(super) axes: Vec<(usize, Value)>,
    /// How many positions there are.
    pub(super) extent: Value,
}

impl Line {
    pub(super) fn new(b: &mut Builder, place: &Place, axes: &[usize]) -> Self {
        let mut line = Self { axes: Vec::new(), extent: number(b, 1) };
        for &axis in axes {
            let extent = place.fixed(b, &place.contraction.axes[axis].extent);
            let extent = b.most(extent, 0);
            line.extent = b.times(line.extent, extent);
            line.axes.push((axis, b.most(extent, 1)));
        }
        line
    }

    /// Its axis, if it has just one.
    pub(super) fn only_axis(&self) -> Option<usize> {
        (self.axes.len() == 1).then(|| self.axes[0].0)
    }

    /// `place`, moved to a position of this line.
    pub(super) fn enter<'a>(&self, b: &mut Builder, place: &Place<'a>, position: Value) -> Place<'a> {
        enter(b, place, &self.axes, position)
    }

    /// Emits `body` for each position of `range`, in vectors along the first axis. It is told how far into the range
    /// the position is.
    pub(super) fn in_lanes(
        &self,
        b: &mut Builder,
        place: &Place,
        range: Range,
        lanes: i64,
        body: impl FnOnce(&mut Builder, &Place, Value),
    ) {
        let (&(axis, length), outer) = self.axes.split_first().expect("rows, columns and depth have an axis");
        let end = b.plus(range.start, range.count);
        let run = |b: &mut Builder, place: &Place, origin: Value, bounds: [Value; 2]| {
            let ([lower, upper], one) = (bounds.map(|bound| b.cast_int(bound, Type::INDEX)), b.index(1));
            b.for_loop(lower, upper, one, &[], |b, index, _| {
                let (mut place, along) = (place.clone(), b.cast_int(index, Type::I64));
                place.enter(b, axis, Cut::SCALAR, along);
                let offset = b.minus(along, origin);
                body(b, &place, offset);
                Vec::new()
            });
            let built = match b.point() {
                Point::Before(next) => b.previous_op(next),
                Point::End(block) => b.last_op(block),
                _ => None,
            };
            mark_for_vectors(b, built.expect("the loop has just been built"), lanes);
        };
        if outer.is_empty() {
            return run(b, place, range.start, [range.start, end]);
        }
        let (first, last) = (b.over(range.start, length), b.over_up(end, length));
        each(b, first, last, 1, |b, number| {
            let (place, passed) = (enter(b, place, outer, number), b.times(number, length));
            let (origin, end) = (b.minus(range.start, passed), b.minus(end, passed));
            let bounds = [b.most(origin, 0), b.least(end, length)];
            run(b, &place, origin, bounds);
        });
    }
}

fn enter<'a>(b: &mut Builder, place: &Place<'a>, axes: &[(usize, Value)], mut position: Value) -> Place<'a> {
    let mut place = place.clone();
    let Some((&(outermost, _), inner)) = axes.split_last() else { return place };
    for &(axis, extent) in inner {
        let along = b.rest(position, extent);
        place.enter(b, axis, Cut::SCALAR, along);
        position = b.over(position, extent);
    }
    place.enter(b, outermost, Cut::SCALAR, position);
    place
}
