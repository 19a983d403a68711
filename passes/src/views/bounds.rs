//! Masks as boxes. `start + range(64) < n` is true at the indices `0..clamp(n - start, 0, 64)`, if the sum cannot wrap.

use rustc_hash::FxHashMap;
use tegula_dialects::arith::{AndI, Build, CmpI, DivUI, IntPredicate, MinUI};
use tegula_ir::limits::recurse;
use tegula_ir::{Builder, Ir, Type, Value};

use super::elements::{folded, resize};
use super::strides::{Fit, Strides};
use crate::analysis::AxisMap;

/// The indices `start..end` of an axis. Each is an `i64` between zero and the axis' length, or nothing for no bound.
#[derive(Clone, Copy, Default)]
pub(super) struct Interval {
    pub start: Option<Value>,
    pub end: Option<Value>,
}

/// A mask that is true just inside a box, and there only if a condition holds.
#[derive(Clone)]
pub(super) struct Bounds {
    pub axes: Vec<Interval>,
    pub condition: Option<Value>,
}

impl Bounds {
    /// The mask that is true everywhere.
    pub fn whole(rank: usize) -> Self {
        Self { axes: vec![Interval::default(); rank], condition: None }
    }

    fn intersect(&self, b: &mut Builder, other: &Self) -> Self {
        let mut both = |x, y, merge: fn(&mut Builder, Value, Value) -> Value| match (x, y) {
            (Some(x), Some(y)) => Some(folded(b, |b| merge(b, x, y))),
            _ => x.or(y),
        };
        let axes = self.axes.iter().zip(&other.axes).map(|(x, y)| Interval {
            start: both(x.start, y.start, |b, x, y| b.maxsi(x, y)),
            end: both(x.end, y.end, |b, x, y| b.minsi(x, y)),
        });
        Self { axes: axes.collect(), condition: both(self.condition, other.condition, |b, x, y| b.andi(x, y)) }
    }
}

/// Finds the bounds of masks on demand, and builds their scalars just before the op that makes the mask.
#[derive(Default)]
pub(super) struct Masks(FxHashMap<Value, Option<Bounds>>);

impl Masks {
    pub fn bounds(&mut self, ir: &mut Ir, strides: &mut Strides, mask: Value) -> Option<Bounds> {
        if let Some(known) = self.0.get(&mask) {
            return known.clone();
        }
        self.0.insert(mask, None);
        let op = ir.defining_op(mask)?;
        let bounds = recurse(|| self.find(&mut Builder::before(ir, op), strides, mask));
        self.0.insert(mask, bounds.clone());
        bounds
    }

    fn find(&mut self, b: &mut Builder, strides: &mut Strides, mask: Value) -> Option<Bounds> {
        let whole = Bounds::whole(b.ty(mask).rank());
        if *strides.facts.of(mask).range().end() == -1 {
            Some(whole)
        } else if let Some(condition) = strides.elements.uniform(b, mask) {
            Some(Bounds { condition: Some(condition), ..whole })
        } else if let Some(map) = AxisMap::of(b, mask) {
            let source = self.bounds(b, strides, map.source)?;
            Some(Bounds { axes: map.forward(&source.axes, |_| Interval::default()), ..source })
        } else if let Some(AndI { lhs, rhs }) = b.def(mask) {
            let (lhs, rhs) = (self.bounds(b, strides, lhs)?, self.bounds(b, strides, rhs)?);
            Some(lhs.intersect(b, &rhs))
        } else {
            let compare = b.def(mask)?;
            let (axis, interval) = compared(b, strides, compare)?;
            let mut bounds = whole;
            bounds.axes[axis] = interval;
            Some(bounds)
        }
    }
}

/// The interval in which a comparison holds, if one side is uniform and the other steps exactly along one axis.
fn compared(b: &mut Builder, strides: &mut Strides, compare: CmpI) -> Option<(usize, Interval)> {
    use IntPredicate::{Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
    let (tile, limit, predicate) = match strides.elements.uniform(b, compare.rhs) {
        Some(limit) => (compare.lhs, limit, compare.predicate),
        None => (compare.rhs, strides.elements.uniform(b, compare.lhs)?, compare.predicate.swapped()),
    };
    let steps = strides.of(b, tile).filter(|steps| steps.iter().all(|step| step.fit == Fit::Exact))?;
    let mut moving = steps.iter().enumerate().filter(|(_, step)| !step.is_zero(b));
    let (axis, step) = moving.next().filter(|_| moving.next().is_none())?;
    let step = i32::try_from(b.constant_int(step.value)?).ok()?;
    let is_natural = |value| *strides.facts.of(value).range().start() >= 0;
    if matches!(predicate, Ult | Ule | Ugt | Uge) && !(is_natural(compare.lhs) && is_natural(compare.rhs)) {
        return None;
    }
    // A tile that counts down is one that counts up, with the two sides swapped.
    let first = strides.elements.first(b, tile)?;
    let (from, to, predicate) = if step > 0 { (first, limit, predicate) } else { (limit, first, predicate.swapped()) };
    let walk = Walk { from, to, step: i64::from(step).abs(), length: b.ty(tile).shape()[axis] };
    walk.step.checked_mul(walk.length.checked_add(1)?)?;
    let (start, end) = match predicate {
        Slt | Ult => (None, Some(walk.before(b))),
        Sle | Ule => (None, Some(walk.through(b))),
        Sge | Uge => (Some(walk.before(b)), None),
        Sgt | Ugt => (Some(walk.through(b)), None),
        Eq => (Some(walk.before(b)), Some(walk.through(b))),
        Ne => return None,
    };
    Some((axis, Interval { start: start.filter(|&start| b.constant_int(start) != Some(0)), end }))
}

/// The `length` numbers `from`, `from + step`, ... on their way to `to`, in unbounded integers.
struct Walk {
    from: Value,
    to: Value,
    step: i64,
    length: i64,
}

impl Walk {
    /// How many are less than `to`.
    fn before(&self, b: &mut Builder) -> Value {
        let distance = self.distance(b, self.length);
        let slack = b.int(Type::I64, self.step - 1);
        let rounded = folded(b, |b| b.addi(distance, slack));
        self.in_steps(b, rounded)
    }

    /// How many are at most `to`.
    fn through(&self, b: &mut Builder) -> Value {
        let distance = self.distance(b, self.length - 1);
        let (steps, zero, one) = (self.in_steps(b, distance), b.zero(Type::I64), b.int(Type::I64, 1));
        let count = folded(b, |b| b.addi(steps, one));
        let is_any = folded(b, |b| b.cmpi(IntPredicate::Sle, self.from, self.to));
        folded(b, |b| b.select(is_any, count, zero))
    }

    /// `to - from`, clamped between zero and so many steps. Read as unsigned, the difference cannot overflow.
    fn distance(&self, b: &mut Builder, steps: i64) -> Value {
        let (from, to) = (resize(b, self.from, Type::I64), resize(b, self.to, Type::I64));
        let to = folded(b, |b| b.maxsi(to, from));
        let (distance, most) = (folded(b, |b| b.subi(to, from)), b.int(Type::I64, steps * self.step));
        folded(b, |b| b.value(MinUI::new(distance, most)))
    }

    fn in_steps(&self, b: &mut Builder, distance: Value) -> Value {
        let step = b.int(Type::I64, self.step);
        folded(b, |b| b.value(DivUI::new(distance, step)))
    }
}
