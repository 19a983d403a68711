//! Asynchronous copies, and what orders them.
//!
//! A copy moves its data when it is issued, but as an operation that no thread knows to be over until it has waited,
//! or has synchronised with a thread that has. So a missing wait is always reported as a race, on both of its sides,
//! and never passes because the timing was kind or the stale data happened to be right.

mod bulk;
mod copy;
mod device_map;
mod global;
mod groups;
mod mbarrier;
mod phase;
mod plan;
mod proxy;
mod reduce;
mod tensor_map;

pub(crate) use groups::pending_groups;
pub(crate) use mbarrier::explain_deadlock;
pub use tensor_map::{Fill, InvalidTensorMap, Swizzle, TensorElement, TensorMap};

use crate::decode::{Action, Address, Statement};
use crate::error::Parsed;
use crate::fault::FaultKind;
use crate::machine::{Block, Context, Lanes, Outcome, Stop, Warp};
use crate::matrix::{Pipeline, Warpgroups};
use crate::memory::SHARED_WINDOW;
use crate::types::Type;

/// A block's part of the state, made anew for each block.
#[derive(Default)]
pub(crate) struct BlockState {
    barriers: mbarrier::Barriers,
    shared_fences: proxy::Fences,
    global: global::GlobalWrites,
    maps: device_map::MapFences,
    pub warpgroups: Warpgroups,
}

/// A warp's part of the state, made anew for each block.
#[derive(Default)]
pub(crate) struct WarpState {
    copies: copy::Copies,
    stores: bulk::Stores,
    pub pipeline: Pipeline,
}

/// Decodes the statement if it is one of this module's.
pub(crate) fn decode(statement: &mut Statement) -> Option<Parsed<Action>> {
    Some(match (statement.name, statement.modifiers()) {
        ("cp", _) => statement.expect("async").and_then(|()| match statement.take("bulk") {
            true => bulk::decode(statement),
            false => copy::decode(statement),
        }),
        ("mbarrier", _) => mbarrier::decode(statement),
        ("tensormap", _) => device_map::decode(statement),
        ("fence", ["mbarrier_init", ..] | ["proxy", "async" | "tensormap::generic", ..]) => proxy::decode(statement),
        _ => return None,
    })
}

/// Runs when every thread of a block has exited, and its shared memory may go to another block.
pub(crate) fn finish(block: &mut Block, warps: &mut [Warp]) -> Outcome {
    block.asynchronous.warpgroups.finish()?;
    let load = block.asynchronous.barriers.values().find_map(|barrier| Some(barrier.unwaited?.0));
    let store = warps.iter().map(|warp| &warp.asynchronous.stores).find(|stores| !stores.reads.is_idle());
    match load.or(store.map(|stores| stores.last)) {
        Some(copy) => {
            let message = "the block exits, and frees its shared memory, without a wait for a bulk copy";
            Err(Stop::fault(FaultKind::Race, copy.thread(), copy.pc, message))
        }
        None => Ok(()),
    }
}

/// The address operand of an instruction that works on shared memory only, and takes it in either form.
#[derive(Clone, Copy)]
pub(crate) struct SharedAddress {
    address: Address,
    is_generic: bool,
}

impl SharedAddress {
    /// Takes the state space and the operand. A block is a cluster of one.
    pub fn decode(statement: &mut Statement) -> Parsed<Self> {
        let is_generic = statement.take_any(&["shared", "shared::cta", "shared::cluster"]).is_none();
        let address = statement.address()?;
        Ok(Self { address, is_generic: is_generic && address.space.is_none() })
    }

    #[inline]
    pub fn of(self, context: &Context) -> Lanes<u64> {
        let window = if self.is_generic { SHARED_WINDOW } else { 0 };
        context.addresses(self.address).map(|address| address.wrapping_sub(window))
    }
}

/// Takes `.L2::cache_hint` and its operand, which change nothing that a kernel can see.
fn cache_hint(statement: &mut Statement) -> Parsed<()> {
    if statement.take("L2::cache_hint") {
        statement.source(Type::B64)?;
    }
    Ok(())
}
