//! Choosing layouts so that few conversions are left.
//!
//! Index arithmetic *floats*: it is cheaper to compute again than to move, so it gets no layout here and is later
//! copied into each layout that wants it. The other tiles fall into classes that elementwise ops and control flow tie
//! together. Dots and then wide accesses each claim a class, and layouts spread from those across the shape ops, both
//! forwards and backwards. Any choice is correct, since a conversion mends each mismatch.

use petgraph::unionfind::UnionFind;
use rustc_hash::{FxHashMap, FxHashSet};
use tegula_dialects::tile::{Broadcast, Dot, Extract, Reduce, Split, Store};
use tegula_ir::limits::recurse;
use tegula_ir::{Channel, Ir, Op, Traits, Use, Value};

use super::coalesce::Run;
use super::encoding::shape_of;
use super::rules::{self, Need};
use crate::layout::{LANE_BITS, Layout, Shape};

/// Each sweep spreads layouts as far as they go in one direction, so a few suffice.
const SWEEPS: usize = 3;

/// The layouts of one kernel.
pub(super) struct Choices {
    /// The ops whose results float, in order.
    pub(super) floating: Vec<Op>,
    /// The own layout of each other op that has tiles.
    pub(super) ops: Vec<(Op, Layout)>,
    /// The layout of each tile that control flow carries.
    pub(super) channels: Vec<(Channel, Layout)>,
}

/// Chooses layouts for `ops`, which list each definition before its uses.
pub(super) fn choose(ir: &Ir, ops: &[Op], runs: &FxHashMap<Op, Run>, warps: u32) -> Choices {
    let (floats, layouts, own, demanded) = Default::default();
    let classes = UnionFind::new(ir.value_capacity());
    let mut solver = Solver { ir, runs, warps, floats, classes, layouts, own, demanded };
    let (floating, fixed): (Vec<Op>, Vec<Op>) =
        ops.iter().filter(|&&op| rules::own_tile(ir, op).is_some()).partition(|&&op| solver.try_float(op));
    let channels: Vec<Channel> = ops.iter().flat_map(|&op| channels(ir, op)).collect();
    for &op in fixed.iter().filter(|&&op| rules::keeps_layout(ir, op) || ir.is::<Dot>(op)) {
        let skipped = if ir.is::<Dot>(op) { 2 } else { 0 };
        solver.tie(ir.operands(op)[skipped..].iter().copied().chain(ir.results(op)));
    }
    for channel in &channels {
        let sources = channel.sources.iter().map(|source| ir.operands(source.op)[source.position]);
        solver.tie(sources.chain(channel.targets.iter().copied()));
    }
    solver.claim(&fixed);
    for _ in 0..SWEEPS {
        fixed.iter().chain(fixed.iter().rev()).for_each(|&op| solver.settle(op, false));
    }
    fixed.iter().for_each(|&op| solver.settle(op, true));
    let carried = |channel: Channel| {
        let tile = channel.targets[0];
        (channel, solver.layout(tile).cloned().unwrap_or_else(|| default_layout(&shape_of(ir.ty(tile)), warps)))
    };
    let channels = channels.into_iter().map(carried).collect();
    Choices { floating, ops: fixed.into_iter().map(|op| (op, solver.own[&op].clone())).collect(), channels }
}

/// The layout of a tile that nothing has a wish for: neighbouring threads hold neighbouring elements.
pub(super) fn default_layout(shape: &Shape, warps: u32) -> Layout {
    Layout::blocked(shape, &row_major(shape), &vec![1; shape.rank()], warps)
}

/// Each thread of a dot holds a square of its result, so that each operand it reads serves several products.
fn dot_layout(shape: &Shape, warps: u32) -> Layout {
    let side = 1 << (shape.bits().saturating_sub(LANE_BITS + warps.ilog2()) / 2).min(2);
    let per_thread: Vec<u32> = (0..shape.rank()).map(|axis| if axis + 2 < shape.rank() { 1 } else { side }).collect();
    Layout::blocked(shape, &row_major(shape), &per_thread, warps)
}

fn row_major(shape: &Shape) -> Vec<usize> {
    (0..shape.rank()).rev().collect()
}

/// The tiles that the op passes on unchanged.
fn channels(ir: &Ir, op: Op) -> Vec<Channel> {
    let mut channels = ir.channels(op);
    if let Some(branch) = ir.as_branch(op) {
        for (successor, &block) in ir.successors(op).iter().enumerate() {
            let channel = |(position, &target)| Channel { sources: vec![Use { op, position }], targets: vec![target] };
            channels.extend(branch.passed(successor).zip(ir.arguments(block)).map(channel));
        }
    }
    channels.retain(|channel| channel.targets.first().is_some_and(|&target| ir.ty(target).is_tensor()));
    channels
}

struct Solver<'a> {
    ir: &'a Ir,
    runs: &'a FxHashMap<Op, Run>,
    warps: u32,
    floats: FxHashSet<Value>,
    classes: UnionFind<usize>,
    /// By the index of a class's representative.
    layouts: FxHashMap<usize, Layout>,
    own: FxHashMap<Op, Layout>,
    /// The floating tiles that have passed a demand on to their operands.
    demanded: FxHashSet<Value>,
}

impl Solver<'_> {
    /// A broadcast always floats, so that if anything has to move it is the small tile.
    fn try_float(&mut self, op: Op) -> bool {
        let ir = self.ir;
        let is_cheap = ir.has(op, Traits::Elementwise) || rules::is_source(ir, op) || rules::relabels(ir, op);
        let operands_float = ir.operands(op).iter().all(|&value| !self.is_fixed(value));
        let floats = ir.is::<Broadcast>(op) || (is_cheap && operands_float && ir.is_effect_free(op));
        floats && ir.results(op).len() == 1 && self.floats.insert(ir.result(op))
    }

    fn is_fixed(&self, value: Value) -> bool {
        self.ir.ty(value).is_tensor() && !self.floats.contains(&value)
    }

    fn tie(&mut self, values: impl Iterator<Item = Value>) {
        let fixed: Vec<Value> = values.filter(|&value| self.is_fixed(value)).collect();
        for pair in fixed.windows(2) {
            self.classes.union(pair[0].index(), pair[1].index());
        }
    }

    fn layout(&self, value: Value) -> Option<&Layout> {
        self.layouts.get(&self.classes.find(value.index()))
    }

    /// Gives the tile `layout` if it has none yet, or passes the demand through it if it floats.
    fn demand(&mut self, value: Value, layout: &Layout) {
        if self.is_fixed(value) {
            self.layouts.entry(self.classes.find(value.index())).or_insert_with(|| layout.clone());
        } else if self.floats.contains(&value) && self.demanded.insert(value) {
            let op = self.ir.defining_op(value).expect("only results float");
            recurse(|| self.demand_operands(op, layout));
        }
    }

    fn demand_operands(&mut self, op: Op, own: &Layout) {
        for (position, need) in rules::needs(self.ir, op, own) {
            if let Need::Registers(layout) = need {
                self.demand(self.ir.operands(op)[position], &layout);
            }
        }
    }

    /// The tile that an access reads or writes.
    fn data(&self, access: Op) -> Value {
        self.ir.get::<Store>(access).map_or_else(|| self.ir.result(access), |store| store.value)
    }

    fn claim(&mut self, ops: &[Op]) {
        let ir = self.ir;
        for result in ops.iter().filter(|&&op| ir.is::<Dot>(op)).map(|&op| ir.result(op)) {
            self.demand(result, &dot_layout(&shape_of(ir.ty(result)), self.warps));
        }
        let mut accesses: Vec<(Value, Run)> =
            ops.iter().filter_map(|op| self.runs.get(op).map(|&run| (self.data(*op), run))).collect();
        accesses.sort_by_key(|(_, run)| std::cmp::Reverse(run.length));
        for (data, run) in accesses {
            if self.is_fixed(data) {
                self.demand(data, &run.layout(&shape_of(ir.ty(data)), self.warps));
            }
        }
    }

    /// Fixes the op's own layout if one of its tiles suggests it or, at `last`, in any case.
    fn settle(&mut self, op: Op, last: bool) {
        if self.own.contains_key(&op) {
            return;
        }
        let ir = self.ir;
        let shape = shape_of(ir.ty(rules::own_tile(ir, op).expect("the op has tiles")));
        let Some(own) = self.suggest(op, &shape).or_else(|| last.then(|| default_layout(&shape, self.warps))) else {
            return;
        };
        let given = rules::gives(ir, op, &own);
        ir.results(op).for_each(|result| self.demand(result, &given));
        self.demand_operands(op, &own);
        self.own.insert(op, own);
    }

    fn suggest(&self, op: Op, shape: &Shape) -> Option<Layout> {
        let ir = self.ir;
        if let Some(run) = self.runs.get(&op) {
            let held = self.layout(self.data(op)).filter(|layout| run.is_coalesced_in(layout));
            return Some(held.cloned().unwrap_or_else(|| run.layout(shape, self.warps)));
        }
        let shrinks = ir.is::<Reduce>(op) || ir.is::<Split>(op) || ir.is::<Extract>(op);
        let of_result = ir.results(op).next().filter(|_| !shrinks).and_then(|result| self.layout(result));
        let mut operands = ir.operands(op).iter().enumerate();
        of_result.cloned().or_else(|| operands.find_map(|(at, &value)| rules::follows(ir, op, at, self.layout(value)?)))
    }
}
