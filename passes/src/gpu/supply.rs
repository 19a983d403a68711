//! Providing tiles in the layouts that their users need. Each copy is made once, right after the original.
//!
//! A floating tile is computed again, and any other is converted. A factor of tensor cores stays in registers if it is
//! nearly where they need it, or if a loop would otherwise read it again and again. Else the product reads it from
//! shared memory as it goes, which holds only a few registers at a time.

use rustc_hash::{FxHashMap, FxHashSet};
use tegula_dialects::simt;
use tegula_ir::limits::recurse;
use tegula_ir::{Builder, Definition, Ir, Mapping, Op, Point, Value};

use super::assign::set_layout;
use super::coalesce::VECTOR_BYTES;
use super::conversions::scratch_bytes;
use super::dots::{Factor, order_from};
use super::encoding::{element_bytes, layout_of, shape_of, with_layout};
use super::propagate::floating_layout;
use super::rules::{self, Need};
use super::warps::{self, Budget, loop_around};
use crate::layout::{Layout, MMA_DEPTH_BYTES, Panels};

pub(super) struct Supplier {
    warps: u32,
    floating: FxHashSet<Op>,
    staged: FxHashMap<Value, usize>,
    budget: Budget,
    supplied: FxHashMap<(Value, Layout), Value>,
}

impl Supplier {
    pub(super) fn new(warps: u32, floating: FxHashSet<Op>, staged: FxHashMap<Value, usize>, budget: Budget) -> Self {
        Self { warps, floating, staged, budget, supplied: FxHashMap::default() }
    }

    /// The `tile` as `user` needs it.
    pub(super) fn supply(&mut self, ir: &mut Ir, tile: Value, need: &Need, user: Op) -> Value {
        if self.floating_op(ir, tile).is_some() {
            let layout = floating_layout(&shape_of(ir.ty(tile)), need, self.warps);
            let copy = self.in_layout(ir, tile, &layout);
            return if need.is_met_by(&layout) { copy } else { self.supply(ir, copy, need, user) };
        }
        let layout = match need {
            Need::Registers(layout) => layout.clone(),
            Need::Shared => self.swizzled(ir, tile),
            Need::Factor(factor) => self.place_factor(ir, tile, factor, user),
        };
        if let (Need::Factor(factor), false) = (need, layout.is_shared())
            && self.staged.contains_key(&tile)
        {
            let stored = self.stored_factor(ir, tile, factor);
            let stored = self.in_layout(ir, tile, &stored);
            return self.in_layout(ir, stored, &layout);
        }
        self.in_layout(ir, tile, &layout)
    }

    fn floating_op(&self, ir: &Ir, tile: Value) -> Option<Op> {
        ir.defining_op(tile).filter(|op| self.floating.contains(op))
    }

    fn in_layout(&mut self, ir: &mut Ir, tile: Value, layout: &Layout) -> Value {
        let key = (tile, layout.clone());
        if let Some(&known) = self.supplied.get(&key) {
            return known;
        }
        let supplied = match self.floating_op(ir, tile) {
            Some(op) => recurse(|| self.copy(ir, op, layout)),
            None => self.move_to(ir, tile, layout),
        };
        self.supplied.insert(key, supplied);
        supplied
    }

    fn copy(&mut self, ir: &mut Ir, op: Op, layout: &Layout) -> Value {
        let copy = Builder::after(ir, op).clone_op(op, &mut Mapping::default());
        for (position, need) in rules::needs(ir, op, layout) {
            let operand = self.supply(ir, ir.operands(op)[position], &need, copy);
            ir.set_operand(copy, position, operand);
        }
        set_layout(ir, &[ir.result(copy)], layout);
        ir.result(copy)
    }

    fn move_to(&mut self, ir: &mut Ir, tile: Value, layout: &Layout) -> Value {
        let held = layout_of(ir.ty(tile), self.warps);
        if held == *layout {
            return tile;
        }
        if !layout.is_shared() && self.staged.contains_key(&tile) {
            let stored = self.panels(ir, tile).unwrap_or_else(|| self.swizzled(ir, tile));
            let stored = self.in_layout(ir, tile, &stored);
            return convert(ir, stored, layout);
        }
        convert(ir, tile, layout)
    }

    fn place_factor(&mut self, ir: &Ir, tile: Value, factor: &Factor, product: Op) -> Layout {
        let stored = self.stored_factor(ir, tile, factor);
        let Some(fragments) = factor.in_registers() else {
            return Some(stored)
                .filter(|stored| factor.accepts(stored))
                .or_else(|| factor.along_depth())
                .unwrap_or_else(|| self.swizzled(ir, tile));
        };
        let is_near = !self.staged.contains_key(&tile)
            && scratch_bytes(&layout_of(ir.ty(tile), self.warps), fragments, ir.ty(tile)) == 0;
        let repeating = loop_around(ir, product).filter(|&around| !ir.is_defined_inside(tile, around));
        let is_worth_holding = |around| self.budget.reserve(around, warps::registers(ir.ty(tile), fragments));
        if is_near || !factor.accepts(&stored) || repeating.is_some_and(is_worth_holding) {
            fragments.clone()
        } else {
            stored
        }
    }

    /// The shared layout that is easy both to write a factor to and to read its fragments from.
    fn stored_factor(&self, ir: &Ir, tile: Value, factor: &Factor) -> Layout {
        let (axis, bytes, shape) =
            (self.contiguous_axis(ir, tile), element_bytes(ir.ty(tile)), factor.fragments.shape());
        // Across the sum, a warp reads eight neighbours from each of four rows, so those are stored one after another.
        let across = || {
            let vector = (8 * bytes).clamp(VECTOR_BYTES, MMA_DEPTH_BYTES) / bytes;
            let layout = Layout::swizzled(shape, &order_from(shape, axis), vector, bytes);
            factor.rows_read_together(axis).into_iter().rfold(layout, |layout, (row, place)| {
                let swap =
                    |index: u32| if (index & row == 0) == (index & place == 0) { index } else { index ^ row ^ place };
                layout.map(shape.clone(), swap)
            })
        };
        factor.along(axis).unwrap_or_else(across)
    }

    fn contiguous_axis(&self, ir: &Ir, tile: Value) -> usize {
        self.staged.get(&tile).copied().unwrap_or_else(|| layout_of(ir.ty(tile), self.warps).order()[0])
    }

    /// The panels that a staged tile is copied to.
    fn panels(&self, ir: &Ir, tile: Value) -> Option<Layout> {
        let (shape, bytes) = (shape_of(ir.ty(tile)), element_bytes(ir.ty(tile)));
        Some(Panels::widest(&shape, &order_from(&shape, *self.staged.get(&tile)?), bytes)?.layout(&shape, bytes))
    }

    /// A shared layout that is easy to write the tile to, and that a reader can take whole vectors from.
    fn swizzled(&self, ir: &Ir, tile: Value) -> Layout {
        let (held, bytes) = (layout_of(ir.ty(tile), self.warps), element_bytes(ir.ty(tile)));
        Layout::swizzled(held.shape(), &held.order(), VECTOR_BYTES / bytes, bytes)
    }
}

fn convert(ir: &mut Ir, source: Value, layout: &Layout) -> Value {
    let result = with_layout(ir.ty(source), layout);
    let (point, op) = match ir.definition(source) {
        Definition::Result(op, _) => (Point::After(op), op),
        Definition::Argument(block, _) => (Point::Start(block), ir.terminator(block)),
    };
    Builder::before(ir, op).at(point).value(simt::Convert { source, result })
}
