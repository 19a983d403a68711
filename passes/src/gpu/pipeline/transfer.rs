//! One load as a copy into a ring.
//!
//! The ring holds the tile in the load's own shape, laid out so that its bytes are those that the first conversion to
//! shared memory would have written. The transposes and reshapes on the way there then only rename it.

use rustc_hash::FxHashSet;
use tegula_dialects::simt::{self, BulkRead, Convert, CopyTile, Ring, Slot, Window};
use tegula_dialects::tile::{Load, Reshape, Transpose, View};
use tegula_ir::limits::recurse;
use tegula_ir::{Builder, Ir, Mapping, Op, Traits, Type, Value};

use super::super::buffers::relabelled;
use super::super::coalesce::Run;
use super::super::dots::Product;
use super::super::encoding::{element_bytes, is_shared, layout_of, shape_of, with_layout};
use super::super::maps::Mapped;
use super::super::rules;
use super::super::strides::Strides;
use super::memory::Memory;
use crate::analysis::BlockFacts;
use crate::layout::{Layout, Panels};

/// The least that an asynchronous copy moves.
const LEAST_BYTES: u32 = 4;

/// How many ops are followed from a load in search of a product.
const REACH: usize = 64;

#[derive(Clone)]
pub(super) struct Transfer {
    pub(super) load: Op,
    /// The pointers as the analyses knew them.
    pub(super) pointer: Value,
    /// What a slot holds.
    pub(super) tile: Type,
    pub(super) is_bulk: bool,
    /// Whether the ring is only a stop on the way to registers. That pays in a loop alone.
    pub(super) is_staged: bool,
}

impl Transfer {
    /// The copy that can stand in for a load, if that feeds shared memory or a product. It is a bulk copy only if there are `facts`.
    pub(super) fn new(ir: &Ir, op: Op, warps: u32, memory: &Memory, facts: Option<&BlockFacts>) -> Option<Self> {
        let Load { pointer, other: None, volatile: false, ordering: None, .. } = ir.get(op)? else { return None };
        let loaded = Some(ir.ty(ir.result(op))).filter(|&ty| simt::holds_numbers(ty))?;
        let (held, bytes) = (layout_of(loaded, warps), element_bytes(loaded));
        let stored = stored_layout(ir, ir.result(op));
        if stored.is_none() && !becomes_factor(ir, op) {
            return None;
        }
        let run = Run::recorded(ir, op, &held).unwrap_or(Run { axis: 0, length: 1 });
        let mut order = held.order();
        order.sort_by_key(|&axis| run.length == 1 || axis != run.axis);
        let staged = match Panels::widest(held.shape(), &order, bytes) {
            Some(panels) => panels.layout(held.shape(), bytes),
            None => Layout::swizzled(held.shape(), &order, run.length, bytes),
        };
        stored.map(|layout| (layout, false)).into_iter().chain([(staged, true)]).find_map(|(layout, is_staged)| {
            let transfer = Self { load: op, pointer, tile: with_layout(loaded, &layout), is_bulk: false, is_staged };
            if facts.is_some_and(|facts| transfer.is_mapped(ir, facts) == Some(true)) && memory.is_constant(pointer) {
                return Some(Self { is_bulk: true, ..transfer });
            }
            (run.length * bytes >= LEAST_BYTES && keeps_run(&layout, run)).then_some(transfer)
        })
    }

    fn is_mapped(&self, ir: &Ir, facts: &BlockFacts) -> Option<bool> {
        let window: Window = ir.def(self.pointer)?;
        let view: View = ir.def(window.view)?;
        Some(Mapped::new(ir, &view, self.tile)?.is_aligned(facts, &view, &window.offsets))
    }

    fn load(&self, ir: &Ir) -> Load {
        ir.get(self.load).expect("a transfer is of a load")
    }

    fn window(&self, ir: &Ir) -> Option<Window> {
        ir.def(self.load(ir).pointer).filter(|_| self.is_bulk)
    }

    /// What the copy is made from.
    pub(super) fn operands(&self, ir: &Ir) -> Vec<Value> {
        match self.window(ir) {
            Some(Window { view, offsets, .. }) => [vec![view], offsets].concat(),
            None => ir.operands(self.load).to_vec(),
        }
    }

    pub(super) fn ring(&self, b: &mut Builder, slots: u32) -> Value {
        self.located(b, |b| b.value(Ring { result: simt::ring(slots, self.tile) }))
    }

    /// Starts the copy, on its [operands](Self::operands) as `mapping` has them. A bulk copy needs `signals`.
    pub(super) fn start(&self, b: &mut Builder, mapping: &Mapping, ring: Value, slot: Value, signals: Option<Value>) {
        let operands: Vec<Value> = self.operands(b).into_iter().map(|operand| mapping.get(operand)).collect();
        self.located(b, |b| match signals.filter(|_| self.is_bulk) {
            Some(signals) => {
                _ = b.build(BulkRead { view: operands[0], offsets: operands[1..].to_vec(), ring, slot, signals })
            }
            None => {
                let copy = b.build(CopyTile { pointer: operands[0], ring, slot, mask: operands.get(1).copied() });
                Run::recorded(b, self.load, &layout_of(b.ty(operands[0]), 1)).inspect(|run| run.set(b, copy));
                Strides::recorded(b, self.load).record(b, copy);
            }
        });
    }

    /// Replaces the load with the tile in a slot, and gives that.
    pub(super) fn finish(&self, ir: &mut Ir, ring: Value, slot: Value) -> Value {
        let stored = Builder::before(ir, self.load).value(Slot { ring, slot });
        redirect(ir, self.load, stored);
        stored
    }

    fn located<T>(&self, b: &mut Builder, build: impl FnOnce(&mut Builder) -> T) -> T {
        let own = b.location(self.load).clone();
        let outer = b.locate(own);
        let built = build(b);
        b.locate(outer);
        built
    }
}

/// The first shared layout that a tile in registers is bound for, carried back to its own shape.
fn stored_layout(ir: &Ir, tile: Value) -> Option<Layout> {
    ir.users(tile).find_map(|user| {
        if let Some(Convert { result, .. }) = ir.get(user) {
            return is_shared(result).then(|| layout_of(result, 1));
        } else if let Some(Transpose { order, .. }) = ir.get(user) {
            let mut inverse: Vec<usize> = (0..order.len()).collect();
            inverse.sort_by_key(|&axis| order[axis]);
            return Some(recurse(|| stored_layout(ir, ir.result(user)))?.transposed(&inverse));
        }
        ir.get::<Reshape>(user)?;
        recurse(|| stored_layout(ir, ir.result(user)))?.reshaped(&shape_of(ir.ty(tile)))
    })
}

/// Whether what `load` gives goes on to be a factor of a product, element by element, as a weight that is scaled does.
fn becomes_factor(ir: &Ir, load: Op) -> bool {
    let (mut tiles, mut seen) = (vec![ir.result(load)], FxHashSet::default());
    while let Some(tile) = tiles.pop().filter(|_| seen.len() < REACH) {
        for user in ir.users(tile) {
            let passes = ir.has(user, Traits::Elementwise) || ir.is::<Convert>(user) || rules::relabels(ir, user);
            if Product::of(ir, user).is_some_and(|product| product.factors.contains(&tile)) {
                return true;
            } else if passes && ir.is_effect_free(user) && seen.insert(user) {
                tiles.extend(ir.results(user));
            }
        }
    }
    false
}

/// Whether the shared `layout` stores each of the run's vectors as one aligned vector.
pub(in crate::gpu) fn keeps_run(layout: &Layout, run: Run) -> bool {
    let shift = layout.shape().shift(run.axis);
    layout.inverse().columns().enumerate().all(|(bit, offset)| match 1 << bit >> shift {
        step if (1..run.length).contains(&step) => offset == step,
        _ => offset % run.length == 0,
    })
}

/// Erases `op`, whose result is in registers, and serves its users from the same tile in shared memory.
fn redirect(ir: &mut Ir, op: Op, stored: Value) {
    let (held, layout) = (ir.result(op), layout_of(ir.ty(stored), 1));
    for user in ir.users(held).collect::<Vec<_>>() {
        if !ir.contains(user) {
            continue;
        } else if ir.get::<Convert>(user).is_some_and(|convert| convert.result == ir.ty(stored)) {
            ir.replace(user, &[stored]);
        } else if ir.get::<Convert>(user).is_some_and(|convert| !is_shared(convert.result)) {
            ir.set_operand(user, 0, stored);
        } else if let Some(renamed) = relabelled(ir, user, &layout) {
            let alias = Builder::before(ir, user).clone_op(user, &mut Mapping::default());
            ir.set_operand(alias, 0, stored);
            ir.set_type(ir.result(alias), with_layout(ir.ty(ir.result(user)), &renamed));
            recurse(|| redirect(ir, user, ir.result(alias)));
        }
    }
    if ir.is_used(held) {
        let result = ir.ty(held);
        let read = Builder::before(ir, op).value(Convert { source: stored, result });
        ir.replace_uses(held, read);
    }
    ir.erase(op);
}
