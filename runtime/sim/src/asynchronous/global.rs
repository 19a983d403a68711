//! Orders one block's bulk copies against its other accesses to global memory.
//!
//! A bulk store's data is in memory only after a `cp.async.bulk.wait_group` without `.read`, and a bulk copy sees an
//! ordinary store only across a `fence.proxy.async` that covers global memory. Only kernels with bulk copies pay for
//! this. Bulk copies move whole 16-byte cells, so that is the grain.

use rustc_hash::FxHashMap;

use super::proxy::Fences;
use crate::fault::FaultKind;
use crate::machine::{Actor, Context, Event, Outcome, Stop};

#[derive(Default)]
pub(super) struct GlobalWrites {
    /// The last ordinary store to each cell.
    ordinary: FxHashMap<u64, Event>,
    /// The last bulk store or reduction, which is strong.
    bulk: FxHashMap<u64, Event>,
    pub fences: Fences,
}

fn cells(address: u64, bytes: usize) -> impl Iterator<Item = u64> {
    address / 16..address.saturating_add(bytes as u64).div_ceil(16)
}

impl GlobalWrites {
    pub fn ordinary(&self, address: u64, bytes: usize) -> impl Iterator<Item = Event> {
        cells(address, bytes).filter_map(|cell| self.ordinary.get(&cell).copied())
    }
}

fn race(actor: Actor, earlier: Event, message: &str) -> Stop {
    Stop::fault(FaultKind::Race, actor.thread(), actor.pc, message).and(earlier.actor.thread(), earlier.actor.pc)
}

impl Context<'_> {
    /// Follows one lane's ordinary access to global memory.
    #[inline]
    pub fn watch_global(&mut self, lane: usize, address: u64, bytes: usize, writing: bool) -> Outcome {
        if !self.grid.program.has_bulk_copies {
            return Ok(());
        }
        let event = Event { actor: self.actor(1 << lane), time: self.block.order.now() };
        self.check_bulk_stores(event.actor, address, bytes)?;
        if writing {
            self.block.asynchronous.global.ordinary.extend(cells(address, bytes).map(|cell| (cell, event)));
        }
        Ok(())
    }

    /// Follows a bulk copy's access to global memory, and counts it. A write's actor has an operation.
    pub(super) fn watch_bulk(&mut self, actor: Actor, address: u64, bytes: usize, writing: bool) -> Outcome {
        self.check_bulk_stores(actor, address, bytes)?;
        let (global, order) = (&mut self.block.asynchronous.global, &self.block.order);
        let is_unfenced = |&store: &Event| !global.fences.separate(store, actor.thread(), order);
        if let Some(store) = global.ordinary(address, bytes).find(is_unfenced) {
            let message = "no `fence.proxy.async` orders a bulk copy after an ordinary write to the same global memory";
            return Err(race(actor, store, message));
        }
        if writing {
            global.bulk.extend(cells(address, bytes).map(|cell| (cell, Event { actor, time: order.now() })));
        }
        Ok(())
    }

    fn check_bulk_stores(&self, actor: Actor, address: u64, bytes: usize) -> Outcome {
        let (stores, order) = (&self.block.asynchronous.global.bulk, &self.block.order);
        if stores.is_empty() {
            return Ok(());
        }
        let conflicts =
            |store: &&Event| !((store.actor.strong && actor.strong) || order.knows_any(**store, actor.thread()));
        match cells(address, bytes).filter_map(|cell| stores.get(&cell)).find(conflicts) {
            Some(&store) => {
                Err(race(actor, store, "an access to global memory that a bulk store may still be writing"))
            }
            None => Ok(()),
        }
    }
}
