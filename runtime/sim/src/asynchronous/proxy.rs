//! Proxy fences.
//!
//! Bulk copies and `wgmma` reach memory by a path of their own, the *async proxy*, and barriers alone do not order
//! them after ordinary accesses (`cp.async` is ordinary). A `fence.proxy.async` must lie on the way from the one to
//! the other, in whichever thread:
//!
//! ```text
//! writer: st.shared, fence, bar.sync            or    writer: st.shared, bar.sync
//! issuer:                   bar.sync, wgmma           issuer:            bar.sync, fence, wgmma
//! ```
//!
//! So a fence remembers what its threads knew, and an access looks for a fence that it knows and that knew the other.

use std::collections::VecDeque;

use super::device_map;
use crate::decode::{Action, Statement, action};
use crate::error::Parsed;
use crate::fault::FaultKind;
use crate::machine::{Actor, Context, Event, Knowledge, Order, Outcome, Stop};

/// The fences of one kind that a block has run, oldest first.
#[derive(Default)]
pub(super) struct Fences(VecDeque<(Event, Knowledge)>);

impl Fences {
    pub fn record(&mut self, actor: Actor, order: &mut Order) {
        // A fence that every thread knows stands for all that it knew.
        let settled = self.0.partition_point(|(fence, _)| fence.time <= order.floor());
        if let Some(floor) = settled.checked_sub(1).map(|last| self.0[last].1.floor) {
            while self.0.pop_front_if(|(fence, _)| fence.time <= floor).is_some() {}
        }
        self.0.push_back((Event { actor, time: order.now() }, order.knowledge(actor.warp.into(), actor.lanes)));
    }

    /// Whether a fence lies between `event` and the present of `thread`.
    pub fn separate(&self, event: Event, thread: u32, order: &Order) -> bool {
        let mut later = self.0.iter().rev().take_while(|(fence, _)| fence.time >= event.time);
        let mut unfenced = event.actor.lanes;
        later.any(|(fence, knowledge)| {
            if order.knows_any(*fence, thread) {
                unfenced &= order.unknown_to(event, knowledge);
            }
            unfenced == 0
        })
    }
}

pub(super) fn decode(statement: &mut Statement) -> Parsed<Action> {
    statement.require(90)?;
    if statement.take("mbarrier_init") {
        // It matters only to the other blocks of a cluster.
        statement.expect("release")?;
        statement.expect("cluster")?;
        return action(|_| Ok(()));
    }
    statement.expect("proxy")?;
    if statement.take("tensormap::generic") {
        return device_map::fence(statement);
    }
    statement.expect("async")?;
    let space = statement.take_any(&["global", "shared::cta", "shared::cluster"]);
    let (shared, global) = (space != Some("global"), matches!(space, None | Some("global")));
    action(move |context| {
        let (actor, block) = (context.actor(context.active), &mut *context.block);
        if shared {
            block.asynchronous.shared_fences.record(actor, &mut block.order);
        }
        if global {
            block.asynchronous.global.fences.record(actor, &mut block.order);
        }
        Ok(())
    })
}

impl Context<'_> {
    /// Reads an aligned cell of shared memory through the async proxy.
    #[inline]
    pub fn read_async(&mut self, actor: Actor, address: u64) -> Outcome<[u8; 16]> {
        self.check_fence(actor, address, self.block.shared.last_ordinary(address).write, "read", "write")?;
        self.load_shared(actor, address, 16)
    }

    /// Writes an aligned cell of shared memory through the async proxy.
    pub fn write_async(&mut self, actor: Actor, address: u64, value: [u8; 16]) -> Outcome {
        let last = self.block.shared.last_ordinary(address);
        self.check_fence(actor, address, last.write, "write", "write")?;
        self.check_fence(actor, address, last.read, "write", "read")?;
        self.store_shared(actor, address, 16, value)
    }

    /// An earlier access that is not even ordered is left to the race checker, whose report says more.
    #[inline]
    fn check_fence(&self, actor: Actor, address: u64, earlier: Option<Event>, access: &str, other: &str) -> Outcome {
        let (fences, order, thread) = (&self.block.asynchronous.shared_fences, &self.block.order, actor.thread());
        let Some(earlier) = earlier else { return Ok(()) };
        if fences.separate(earlier, thread, order) || order.unknown(earlier, thread) != 0 {
            return Ok(());
        }
        let place = self.grid.shared.describe(address);
        let message =
            format!("no `fence.proxy.async` comes between an asynchronous {access} of {place} and an ordinary {other}");
        Err(Stop::fault(FaultKind::Race, thread, actor.pc, message).and(earlier.actor.thread(), earlier.actor.pc))
    }
}
