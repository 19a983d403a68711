//! Rewriting one loop.
//!
//! Each iteration starts with a wait for its own copies, and then refills the slot that was read last. One barrier between
//! the two serves both. With an [asynchronous product](super::products) in flight that slot is still being read, so the
//! copies go to the one before it, and run one iteration less ahead.
//!
//! Copies start only for iterations that the loop will run, so none is in flight when it ends.

use tegula_dialects::arith::{Build, IntPredicate};
use tegula_dialects::scf::{Build as _, For};
use tegula_dialects::simt::{self, Await, Commit, Expect, Release, Signals, Wait};
use tegula_dialects::tile::Assert;
use tegula_ir::{Builder, Ir, Op, Point, Type, Value};

use super::super::buffers::tile_bytes;
use super::ahead::Ahead;
use super::memory::Memory;
use super::products::Overlap;
use super::runs_once;
use super::transfer::Transfer;

/// A loop, and those of its loads that can run ahead.
pub(super) struct Pipeline {
    pub(super) op: Op,
    transfers: Vec<Transfer>,
    ahead: Ahead,
}

/// What a loop's copies go to.
struct Rings {
    /// One for each transfer.
    all: Vec<Value>,
    /// Those that threads fill, and wait for in groups.
    grouped: Vec<Value>,
    /// For the others.
    signals: Option<Value>,
}

impl Pipeline {
    pub(super) fn new(ir: &Ir, op: Op, candidates: Vec<Transfer>, memory: &Memory) -> Option<Self> {
        // An assertion may be what keeps a later iteration's load from running.
        if ir.walk(op).any(|inner| ir.is::<Assert>(inner))
            || ir.as_loop(op)?.trip_count(ir).is_some_and(|trips| trips < 2)
        {
            return None;
        }
        let (mut ahead, mut transfers) = (Ahead::default(), Vec::new());
        for transfer in candidates.into_iter().filter(|transfer| !memory.is_changed_by(ir, op, transfer.pointer)) {
            if let Some(larger) = ahead.clone().with(ir, op, transfer.operands(ir), memory) {
                ahead = larger;
                transfers.push(transfer);
            }
        }
        // A load that addresses are made from is needed early, in registers.
        transfers.retain(|transfer| !ahead.runs(transfer.load));
        (!transfers.is_empty()).then_some(Self { op, transfers, ahead })
    }

    pub(super) fn apply(&self, ir: &mut Ir, stages: u32) {
        let repeat: For = ir.get(self.op).expect("only such loops are pipelined");
        let (body, b) = (ir.entry(repeat.body), &mut Builder::before(ir, self.op));
        let rings = self.rings(b, stages);
        let [zero, one] = [0, 1].map(|number| b.int(Type::I32, number));
        let overlap = Overlap::new(b, &repeat, &self.transfers).filter(|_| stages > 2);
        let distance = stages - 1 - u32::from(overlap.is_some());

        let (count, start) = (b.int(Type::I32, distance.into()), self.ahead.start(&repeat));
        let mut inits =
            b.for_loop(zero, count, one, &start, |b, slot, state| self.step(b, &repeat, &rings, state, slot));
        inits.extend([count, zero, zero]);

        let added: Vec<Value> = b.types(&inits).into_iter().map(|ty| b.add_argument(body, ty)).collect();
        let &[ref state @ .., filled, slot, parity] = &added[..] else { unreachable!("three were added last") };
        let top = &mut b.at(Point::Start(body));
        if !rings.grouped.is_empty() {
            top.build(Wait { rings: rings.grouped.clone(), pending: distance as usize - 1 });
        }
        let mut next = self.step(top, &repeat, &rings, state, filled);
        if let Some(signals) = rings.signals {
            top.build(Await { signals, slot, parity });
        }
        let ((next_filled, _), (next_slot, wraps)) = (advance(top, filled, stages), advance(top, slot, stages));
        let flipped = top.xori(parity, one);
        next.extend([next_filled, next_slot, top.select(wraps, flipped, parity)]);

        self.transfers.iter().zip(&rings.all).for_each(|(transfer, &ring)| _ = transfer.finish(b, ring, slot));
        let op = carry(b, self.op, &inits, &next);
        if let Some(signals) = rings.signals.filter(|_| b.next_op(op).is_some_and(|after| !runs_once(b, after))) {
            Builder::after(b, op).build(Release { signals });
        }
        overlap.inspect(|overlap| overlap.apply(b, op));
    }

    fn rings(&self, b: &mut Builder, stages: u32) -> Rings {
        let all: Vec<Value> = self.transfers.iter().map(|transfer| transfer.ring(b, stages)).collect();
        let grouped = self.transfers.iter().zip(&all).filter(|(transfer, _)| !transfer.is_bulk);
        let grouped: Vec<Value> = grouped.map(|(_, &ring)| ring).collect();
        let signals = (grouped.len() < all.len()).then(|| b.value(Signals { result: simt::signals(stages) }));
        Rings { all, grouped, signals }
    }

    /// Starts the copies of the iteration at `state`, and gives the next state.
    fn step(&self, b: &mut Builder, repeat: &For, rings: &Rings, state: &[Value], slot: Value) -> Vec<Value> {
        let next = self.ahead.step(b, repeat, state, |b, mapping| {
            let mut transfers: Vec<_> = self.transfers.iter().zip(&rings.all).collect();
            transfers.sort_by_key(|(transfer, _)| !transfer.is_bulk);
            if let Some(signals) = rings.signals {
                let bulk = self.transfers.iter().filter(|transfer| transfer.is_bulk);
                b.build(Expect { signals, slot, bytes: bulk.map(|transfer| tile_bytes(transfer.tile) as usize).sum() });
            }
            transfers.into_iter().for_each(|(transfer, &ring)| transfer.start(b, mapping, ring, slot, rings.signals));
        });
        // An empty group keeps the count that the waits go by.
        if !rings.grouped.is_empty() {
            b.build(Commit {});
        }
        next
    }
}

/// The slot after `slot`, and whether that is the first again.
fn advance(b: &mut Builder, slot: Value, stages: u32) -> (Value, Value) {
    let [zero, one, count] = [0, 1, stages.into()].map(|number| b.int(Type::I32, number));
    let next = b.addi(slot, one);
    let wraps = b.cmpi(IntPredicate::Eq, next, count);
    (b.select(wraps, zero, next), wraps)
}

/// Replaces a loop, whose body has more arguments already, with one that carries them from `inits` to `next`.
fn carry(b: &mut Builder, op: Op, inits: &[Value], next: &[Value]) -> Op {
    let mut repeat: For = b.get(op).expect("only such loops are pipelined");
    let (end, kept) = (b.terminator(b.entry(repeat.body)), repeat.inits.len());
    let yielded = [b.operands(end), next].concat();
    b.set_operands(end, &yielded);
    repeat.inits.extend(inits);
    repeat.body = b.take_region(repeat.body);
    let longer = b.build(repeat);
    let results: Vec<Value> = b.results(longer).take(kept).collect();
    b.replace(op, &results);
    longer
}
