//! The constant distances between the addresses of an access, which let its instructions share a pointer.
//!
//! ```text
//! %pointers = splat %x + (splat %start + range 1024)      stride 1: a thread's loads are [p], [p+512], [p+1024], ...
//! ```
//!
//! A stride is read off the ops that compute the tile, and never rests on a hint. Offsets of 32 bits may wrap, so such a
//! stride holds only from one active element to the next. It is used if the mask, once false along the axis, stays so.

use rustc_hash::{FxHashMap, FxHashSet};
use tegula_dialects::arith::{self, IntPredicate, Overflow};
use tegula_dialects::{simt, tile};
use tegula_ir::limits::recurse;
use tegula_ir::{Attr, AttrValue, Ir, Op, Traits, Type, Value, sign_extend};

use crate::analysis::{AxisMap, BlockFacts, is_pointer_rename};
use crate::layout::Shape;

/// On an access: its [`Strides`].
const STRIDES: &str = "simt.strides";

/// For each axis of an access, the elements between neighbouring addresses, or zero if that is of no use.
pub(super) struct Strides(Vec<i64>);

impl Strides {
    pub(super) fn record(&self, ir: &mut Ir, op: Op) {
        let is_useful = self.0.iter().any(|&stride| stride != 0);
        ir.set_attr(op, STRIDES, is_useful.then(|| Attr::int_array(Type::I64, self.0.iter().copied())));
    }

    pub(super) fn recorded(ir: &Ir, op: Op) -> Self {
        Self(ir.attr(op, STRIDES).and_then(Vec::from_attr).unwrap_or_default())
    }

    /// The index of the element to take a pointer from, and the bytes from there to `index`, if those fit an instruction.
    pub(super) fn split(&self, shape: &Shape, index: u32, element_bytes: u32) -> Option<(u32, i32)> {
        let axes = || (0..shape.rank()).zip(&self.0).filter(|&(_, &stride)| stride != 0);
        let elements: i128 =
            axes().map(|(axis, &stride)| i128::from(shape.coordinate(index, axis)) * i128::from(stride)).sum();
        let base = axes().fold(index, |base, (axis, _)| base & !shape.mask(axis));
        Some((base, (elements * i128::from(element_bytes)).try_into().ok()?))
    }
}

/// The difference between neighbours along an axis, modulo the width of their type.
#[derive(Clone, Copy)]
struct Step {
    by: i64,
    /// Whether it is known only modulo 2³².
    may_wrap: bool,
}

const STILL: Step = Step { by: 0, may_wrap: false };

/// Finds steps. It follows only ops that cannot make some elements of a line poison and leave others defined.
pub(super) struct Stepper<'a> {
    ir: &'a Ir,
    facts: &'a BlockFacts,
    steps: FxHashMap<(Value, usize), Option<Step>>,
    falling: FxHashMap<(Value, usize), bool>,
}

impl<'a> Stepper<'a> {
    pub(super) fn new(ir: &'a Ir, facts: &'a BlockFacts) -> Self {
        Self { ir, facts, steps: FxHashMap::default(), falling: FxHashMap::default() }
    }

    pub(super) fn strides(&mut self, pointers: Value, mask: Option<Value>) -> Strides {
        let rank = self.ir.ty(pointers).rank();
        let stride = |axis| match self.step(pointers, axis) {
            Some(Step { by, may_wrap: false }) => by,
            Some(Step { by, .. }) if i32::try_from(by).is_ok() && mask.is_none_or(|mask| self.falls(mask, axis)) => by,
            _ => 0,
        };
        Strides((0..rank).map(stride).collect())
    }

    /// How far apart neighbours along `axis` are, unless they wrap.
    pub(super) fn distance(&mut self, value: Value, axis: usize) -> Option<u64> {
        Some(self.step(value, axis)?.by.unsigned_abs())
    }

    /// Whether the tile has a step along `axis`, so that if one element of a line is poison then all are.
    pub(super) fn is_regular(&mut self, value: Value, axis: usize) -> bool {
        self.step(value, axis).is_some()
    }

    /// Whether what differs along `axis` comes from memory.
    pub(super) fn is_gathered(&self, value: Value, axis: usize) -> bool {
        let (ir, mut pending, mut seen) = (self.ir, vec![(value, axis)], FxHashSet::default());
        while let Some((value, axis)) = pending.pop() {
            let Some(op) = ir.defining_op(value).filter(|_| seen.insert((value, axis))) else { continue };
            if let Some((source, from)) = renamed(ir, value, axis) {
                pending.extend(from.map(|from| (source, from)));
            } else if ir.is::<tile::Load>(op) {
                return true;
            } else if ir.has(op, Traits::Elementwise) {
                pending
                    .extend(ir.operands(op).iter().filter(|&&tile| ir.ty(tile).is_tensor()).map(|&tile| (tile, axis)));
            }
        }
        false
    }

    fn step(&mut self, value: Value, axis: usize) -> Option<Step> {
        if let Some(&known) = self.steps.get(&(value, axis)) {
            return known;
        }
        let width = self.ir.ty(value).element().width().unwrap_or(64).min(64);
        let step =
            recurse(|| self.derive(value, axis)).map(|step| Step { by: sign_extend(step.by as u64, width), ..step });
        self.steps.insert((value, axis), step);
        step
    }

    fn derive(&mut self, value: Value, axis: usize) -> Option<Step> {
        let ir = self.ir;
        if ir.ty(value).shape()[axis] == 1 || ir.def::<tile::Splat>(value).is_some() || ir.constant_int(value).is_some()
        {
            return Some(STILL);
        } else if let Some((source, from)) = renamed(ir, value, axis) {
            return from.map_or(Some(STILL), |from| self.step(source, from));
        }
        let op = ir
            .defining_op(value)
            .filter(|&op| ir.has(op, Traits::Elementwise) || ir.is::<tile::Range>(op) || ir.is::<simt::Hint>(op))?;
        let is_still = |this: &mut Self, &operand: &Value| {
            !ir.ty(operand).is_tensor() || this.step(operand, axis).is_some_and(|step| step.by == 0 && !step.may_wrap)
        };
        if ir.is::<tile::Range>(op) {
            return Some(Step { by: 1, may_wrap: false });
        } else if ir.operands(op).iter().all(|operand| is_still(self, operand)) {
            return Some(STILL);
        } else if ir
            .attr(op, "overflowFlags")
            .and_then(Overflow::from_attr)
            .is_some_and(|flags| flags != Overflow::default())
        {
            return None;
        }
        let sum = |x: Step, y: Step| Step { by: x.by.wrapping_add(y.by), may_wrap: x.may_wrap || y.may_wrap };
        let scaled = |x: Step, factor: i64| Step { by: x.by.wrapping_mul(factor), ..x };
        let constant = |value: Value| {
            Some(self.facts.of(value).range()).filter(|range| range.start() == range.end()).map(|range| *range.start())
        };
        match *ir.operands(op) {
            [x, ..] if ir.is::<simt::Window>(op) => self.step(x, axis),
            [x] if ir.is::<simt::Hint>(op) || is_pointer_rename(ir, op) => self.step(x, axis),
            [x] if ir.is::<arith::ExtSI>(op) => self.widened(x, axis),
            [x, y] if ir.is::<tile::Offset>(op) => Some(sum(self.step(x, axis)?, self.widened(y, axis)?)),
            [x, y] if ir.is::<arith::AddI>(op) => Some(sum(self.step(x, axis)?, self.step(y, axis)?)),
            [x, y] if ir.is::<arith::SubI>(op) => Some(sum(self.step(x, axis)?, scaled(self.step(y, axis)?, -1))),
            [x, y] if ir.is::<arith::MulI>(op) => {
                let (x, factor) = constant(y).map(|factor| (x, factor)).or_else(|| Some((y, constant(x)?)))?;
                Some(scaled(self.step(x, axis)?, factor))
            }
            [x, y] if ir.is::<arith::ShLI>(op) => {
                let places = constant(y).filter(|places| (0..63).contains(places))?;
                Some(scaled(self.step(x, axis)?, 1 << places))
            }
            _ => None,
        }
    }

    /// The step of an integer once it is sign-extended.
    fn widened(&mut self, value: Value, axis: usize) -> Option<Step> {
        let (step, width) = (self.step(value, axis)?, self.ir.ty(value).element().width().unwrap_or(64));
        match width == 64 || self.is_exact(value, axis, step) {
            true => Some(step),
            false => (width >= 32).then_some(Step { may_wrap: true, ..step }),
        }
    }

    fn is_exact(&self, value: Value, axis: usize, step: Step) -> bool {
        !step.may_wrap && (step.by == 0 || self.facts.of(value).never_wraps(axis, Some(step.by)))
    }

    /// Whether the elements before a true one along `axis` are all true.
    fn falls(&mut self, mask: Value, axis: usize) -> bool {
        if let Some(&known) = self.falling.get(&(mask, axis)) {
            return known;
        }
        let ir = self.ir;
        let falls = if self.step(mask, axis).is_some_and(|step| step.by == 0) {
            true
        } else if let Some((source, Some(from))) = renamed(ir, mask, axis) {
            recurse(|| self.falls(source, from))
        } else if let Some(arith::AndI { lhs, rhs }) = ir.def(mask) {
            recurse(|| self.falls(lhs, axis) && self.falls(rhs, axis))
        } else if let Some(arith::CmpI { predicate, lhs, rhs }) = ir.def(mask) {
            let is_natural = [lhs, rhs].iter().all(|&value| *self.facts.of(value).range().start() >= 0);
            let mut exact = |value| self.step(value, axis).filter(|&step| self.is_exact(value, axis, step));
            use IntPredicate::{Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
            match (exact(lhs), exact(rhs), predicate) {
                _ if !predicate.is_signed() && !is_natural => false,
                (Some(x), Some(y), Slt | Sle | Ult | Ule) => x.by >= y.by,
                (Some(x), Some(y), Sgt | Sge | Ugt | Uge) => x.by <= y.by,
                _ => false,
            }
        } else {
            false
        };
        self.falling.insert((mask, axis), falls);
        falls
    }
}

/// If `value` only renames the axes of another tile: that tile, and the axis of it that `axis` runs along.
fn renamed(ir: &Ir, value: Value, axis: usize) -> Option<(Value, Option<usize>)> {
    let map = AxisMap::of(ir, value)?;
    let axes: Vec<Option<usize>> = (0..ir.ty(map.source).rank()).map(Some).collect();
    Some((map.source, map.forward(&axes, |_| None)[axis]))
}
