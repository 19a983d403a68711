//! Copies that run where their loads did, which spares the trip through registers.
//!
//! Each is waited for as late as can be, so it overlaps the next ones, and the first copies of a loop that reads it.

use rustc_hash::FxHashSet;
use tegula_dialects::arith::Build;
use tegula_dialects::scf::For;
use tegula_dialects::simt::{self, Await, Commit, Convert, Expect, Release, SLOT_LIMIT, Signals, Slot, Wait};
use tegula_ir::{Builder, Ir, Mapping, Op, Type, Value};

use super::super::buffers::{is_alias, tile_bytes};
use super::super::encoding::is_shared;
use super::memory::Memory;
use super::runs_once;
use super::transfer::Transfer;

/// How many ops a wait is moved past at most, which keeps the search linear.
const REACH: usize = 256;

/// With `reads_late`, a tile that goes on to registers stays in shared memory until it is used there.
pub(super) fn apply<'a>(ir: &mut Ir, transfers: impl Iterator<Item = &'a Transfer>, memory: &Memory, reads_late: bool) {
    let started: Vec<_> = transfers.map(|transfer| (transfer, start(ir, transfer))).collect();
    for (transfer, (slot, signals)) in started {
        let Slot { ring, slot: zero } = ir.get(slot).expect("a slot was built");
        let (names, due, pending) = first_need(ir, slot, transfer, memory, reads_late);
        let b = &mut Builder::before(ir, due);
        b.locate(b.location(slot).clone());
        match signals {
            Some(signals) => {
                b.build(Await { signals, slot: zero, parity: zero });
                if !runs_once(b, slot) {
                    b.build(Release { signals });
                }
            }
            None => _ = b.build(Wait { rings: vec![ring], pending }),
        }
        names.into_iter().for_each(|op| _ = b.place(op));
    }
}

/// Starts a copy, and gives the op that reads its slot, with its signals if it is a bulk copy.
fn start(ir: &mut Ir, transfer: &Transfer) -> (Op, Option<Value>) {
    let b = &mut Builder::before(ir, transfer.load);
    let (ring, slot) = (transfer.ring(b, 1), b.zero(Type::I32));
    let signals = transfer.is_bulk.then(|| b.value(Signals { result: simt::signals(1) }));
    if let Some(signals) = signals {
        b.build(Expect { signals, slot, bytes: tile_bytes(transfer.tile) as usize });
    }
    transfer.start(b, &Mapping::default(), ring, slot, signals);
    if signals.is_none() {
        b.build(Commit {});
    }
    let stored = transfer.finish(ir, ring, slot);
    (ir.defining_op(stored).expect("a slot was built"), signals)
}

/// The ops that only pass on the tile in `slot`, the first op that needs its copy to have ended, and how many groups are sure
/// to be committed before that.
fn first_need(ir: &Ir, slot: Op, transfer: &Transfer, memory: &Memory, reads_late: bool) -> (Vec<Op>, Op, usize) {
    let block = ir.parent_block(slot).expect("a slot is in a block");
    let users = |op| ir.users(ir.result(op)).filter_map(move |user| ir.ancestor_in(block, user));
    let (mut names, mut readers, mut pending): (_, FxHashSet<Op>, _) = (vec![slot], users(slot).collect(), 0);
    let mut op = slot;
    for passed in 0.. {
        op = ir.next_op(op).expect("a block ends in a terminator");
        let is_read = ir.get::<Convert>(op).is_some_and(|convert| is_shared(ir.ty(convert.source)));
        if readers.contains(&op) && (is_alias(ir, op) || (reads_late && is_read)) {
            names.push(op);
            readers.extend(users(op));
        } else if readers.contains(&op)
            || ir.next_op(op).is_none()
            || passed >= REACH
            || memory.is_changed_by(ir, op, transfer.pointer)
        {
            break;
        }
        pending += commits(ir, op);
    }
    (names, op, pending.min(SLOT_LIMIT as usize))
}

/// How many groups the op is sure to commit.
fn commits(ir: &Ir, op: Op) -> usize {
    let Some(repeat) = ir.get::<For>(op) else { return ir.is::<Commit>(op).into() };
    let trips = tegula_ir::Loop::trip_count(&repeat, ir).unwrap_or(0).min(SLOT_LIMIT.into());
    trips as usize * ir.ops(ir.entry(repeat.body)).filter(|&op| ir.is::<Commit>(op)).count()
}
