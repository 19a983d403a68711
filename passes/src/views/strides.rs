//! The strides of tiles whose elements are `first + Σ index × stride`.
//!
//! Sums and products of such tiles are again such tiles, modulo the width of their type. Only widening and comparing
//! can tell that a value wrapped on the way, so each stride says how literally it can be taken.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tegula_dialects::arith::{AddI, Build, ExtSI, ExtUI, MulI, Overflow, ShLI, SubI, TruncI};
use tegula_dialects::tile::{Offset, Range, pointee};
use tegula_ir::limits::recurse;
use tegula_ir::{Builder, Ir, Op, Type, Value};

use super::elements::{Elements, folded, resize};
use crate::analysis::{AxisMap, BlockFacts, is_pointer_rename};

/// How the difference between neighbours relates to their stride, from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    /// They are equal as signed numbers.
    Exact,
    /// They are equal modulo the width of the type.
    Modular,
    /// They are equal modulo 2³²: something was widened that may have wrapped.
    Low32,
}

/// The step between neighbours along one axis.
#[derive(Clone, Copy)]
pub(super) struct Stride {
    /// A scalar of the tile's element type, or for pointers an `i64` that counts elements.
    pub value: Value,
    pub fit: Fit,
}

impl Stride {
    pub fn is_zero(self, ir: &Ir) -> bool {
        ir.constant_int(self.value) == Some(0)
    }
}

/// Finds strides on demand. Like [`Elements`], it builds their scalars just before the op that makes their tile.
pub(super) struct Strides {
    pub facts: Arc<BlockFacts>,
    pub elements: Elements,
    known: FxHashMap<Value, Option<Vec<Stride>>>,
}

fn width(ir: &Ir, value: Value) -> u32 {
    ir.ty(value).element().width().unwrap_or(u32::MAX)
}

impl Strides {
    pub fn new(ir: &Ir) -> Self {
        Self { facts: ir.analysis(), elements: Elements::default(), known: FxHashMap::default() }
    }

    /// The stride along each axis of a tile of integers or pointers. That of an axis of length one is zero.
    pub fn of(&mut self, ir: &mut Ir, tile: Value) -> Option<Vec<Stride>> {
        if let Some(known) = self.known.get(&tile) {
            return known.clone();
        }
        self.known.insert(tile, None);
        let op = ir.defining_op(tile).filter(|_| width(ir, tile) <= 64)?;
        let mut strides = recurse(|| self.find(&mut Builder::before(ir, op), op))?;
        for (axis, stride) in strides.iter_mut().enumerate().filter(|(_, stride)| stride.fit == Fit::Modular) {
            if pointee(ir.ty(tile).element()).is_none()
                && self.facts.of(tile).never_wraps(axis, ir.constant_int(stride.value))
            {
                stride.fit = Fit::Exact;
            }
        }
        self.known.insert(tile, Some(strides.clone()));
        Some(strides)
    }

    fn find(&mut self, b: &mut Builder, op: Op) -> Option<Vec<Stride>> {
        let tile = b.results(op).next().filter(|_| b.results(op).len() == 1)?;
        let ty = b.ty(tile);
        let scalar = if pointee(ty.element()).is_some() { Type::I64 } else { ty.element() };
        let zero = |b: &mut Builder| Stride { value: b.zero(scalar), fit: Fit::Exact };
        if self.elements.uniform(b, tile).is_some() {
            Some(vec![zero(b); ty.rank()])
        } else if b.is::<Range>(op) {
            Some(vec![Stride { value: b.int(scalar, 1), fit: Fit::Modular }])
        } else if let Some(map) = AxisMap::of(b, tile) {
            Some(map.forward(&self.of(b, map.source)?, |_| zero(b)))
        } else if let Some(Offset { pointer, offset }) = b.get(op) {
            let (pointer, offset) = (self.of(b, pointer)?, self.resized(b, offset, Type::I64)?);
            Some(combined(b, &pointer, &offset, Overflow::NONE, |b, x, y| b.addi(x, y)))
        } else if is_pointer_rename(b, op) {
            let source = b.operands(op)[0];
            self.of(b, source)
        } else {
            self.of_arithmetic(b, op)
        }
    }

    fn of_arithmetic(&mut self, b: &mut Builder, op: Op) -> Option<Vec<Stride>> {
        if let Some(AddI { lhs, rhs, flags }) = b.get(op) {
            let (lhs, rhs) = (self.of(b, lhs)?, self.of(b, rhs)?);
            Some(combined(b, &lhs, &rhs, flags, |b, x, y| b.addi(x, y)))
        } else if let Some(SubI { lhs, rhs, .. }) = b.get(op) {
            let (lhs, rhs) = (self.of(b, lhs)?, self.of(b, rhs)?);
            Some(combined(b, &lhs, &rhs, Overflow::NONE, |b, x, y| b.subi(x, y)))
        } else if let Some(MulI { lhs, rhs, .. }) = b.get(op) {
            let (tile, factor) = if self.elements.uniform(b, rhs).is_some() { (lhs, rhs) } else { (rhs, lhs) };
            self.scaled(b, tile, factor, i32::MAX.into(), |b, x, y| b.muli(x, y))
        } else if let Some(ShLI { lhs, rhs, .. }) = b.get(op) {
            self.scaled(b, lhs, rhs, 30, |b, x, y| b.shli(x, y))
        } else if let Some(ExtUI { operand, result, .. }) = b.get(op) {
            let strides = self.resized(b, operand, result)?;
            (*self.facts.of(operand).range().start() >= 0).then_some(strides)
        } else if b.is::<ExtSI>(op) || b.is::<TruncI>(op) {
            let (operand, result) = (b.operands(op)[0], b.ty(b.result(op)));
            self.resized(b, operand, result)
        } else {
            None
        }
    }

    /// The strides of `tile` once it is sign-extended or truncated.
    fn resized(&mut self, b: &mut Builder, tile: Value, ty: Type) -> Option<Vec<Stride>> {
        let (from, to) = (width(b, tile), ty.element().width()?);
        let strides = self.of(b, tile)?.into_iter().map(|Stride { value, fit }| {
            let fit = match fit {
                Fit::Exact | Fit::Modular if to < from => Fit::Modular,
                Fit::Low32 if to <= 32 => Fit::Modular,
                Fit::Modular if to > from && from < 32 => return None,
                Fit::Modular if to > from => Fit::Low32,
                same => same,
            };
            Some(Stride { value: resize(b, value, ty), fit })
        });
        strides.collect()
    }

    /// The strides of `tile` times a uniform `factor`.
    ///
    /// A stride that is known only modulo 2³² is of use because neighbours are taken to be close. A factor that may be
    /// over `most` suggests that they are not, and is refused.
    fn scaled(&mut self, b: &mut Builder, tile: Value, factor: Value, most: i64, scale: Binary) -> Option<Vec<Stride>> {
        let (scalar, strides) = (self.elements.uniform(b, factor)?, self.of(b, tile)?);
        let range = self.facts.of(factor).range();
        let is_small = -most - 1 <= *range.start() && *range.end() <= most;
        let strides = strides.into_iter().map(|stride| {
            let value = if stride.is_zero(b) { stride.value } else { folded(b, |b| scale(b, stride.value, scalar)) };
            (is_small || stride.fit != Fit::Low32).then_some(Stride { value, fit: stride.fit.max(Fit::Modular) })
        });
        strides.collect()
    }
}

type Binary = fn(&mut Builder, Value, Value) -> Value;

/// The strides of a sum or difference. Adding a constant with a promise not to wrap leaves a stride as good as it was.
fn combined(b: &mut Builder, lhs: &[Stride], rhs: &[Stride], flags: Overflow, combine: Binary) -> Vec<Stride> {
    let stride = |(&x, &y): (&Stride, &Stride)| {
        let is_shift = flags.contains(Overflow::NSW) && (x.is_zero(b) || y.is_zero(b));
        let fit = x.fit.max(y.fit).max(if is_shift { Fit::Exact } else { Fit::Modular });
        Stride { value: folded(b, |b| combine(b, x.value, y.value)), fit }
    };
    lhs.iter().zip(rhs).map(stride).collect()
}
