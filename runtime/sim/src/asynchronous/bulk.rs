//! Bulk copies between shared and global memory: of a run of bytes, or of a box that a tensor map describes.
//!
//! Both kinds come down to a [`Plan`] of rows. A load completes on an mbarrier. A store or reduction joins a commit
//! group twice over, since `wait_group.read` frees its source without waiting for its result.

use super::groups::{Groups, pending_groups};
use super::plan::Plan;
use super::reduce::Reduction;
use super::{TensorElement, cache_hint};
use crate::decode::{Action, Address, Statement, action};
use crate::error::Parsed;
use crate::machine::{Actor, Context, Outcome, Register, lanes};
use crate::types::Type;

/// One warp's stores and reductions.
#[derive(Default)]
pub(super) struct Stores {
    pub reads: Groups,
    pub writes: Groups,
    /// The latest of them.
    pub last: Actor,
}

pub(super) fn decode(statement: &mut Statement) -> Parsed<Action> {
    statement.require(90)?;
    match statement.take_any(&["commit_group", "wait_group", "prefetch"]) {
        Some("commit_group") => action(|context| {
            context.warp.asynchronous.stores.reads.commit(context.active);
            context.warp.asynchronous.stores.writes.commit(context.active);
            Ok(())
        }),
        Some("wait_group") => {
            let (reads_only, pending) = (statement.take("read"), pending_groups(statement)?);
            action(move |context| {
                let stores = &mut context.warp.asynchronous.stores;
                stores.reads.wait(context.active, pending, &mut context.block.order);
                if !reads_only {
                    stores.writes.wait(context.active, pending, &mut context.block.order);
                }
                Ok(())
            })
        }
        Some(_) => prefetch(statement),
        None => copy(statement),
    }
}

/// Takes the modifiers of a tensor copy and gives its rank, which is zero for a plain one.
fn rank(statement: &mut Statement) -> Parsed<usize> {
    if !statement.take("tensor") {
        return Ok(0);
    }
    statement.take("tile");
    statement.one_of(&[("1d", 1), ("2d", 2), ("3d", 3), ("4d", 4), ("5d", 5)])
}

/// A copy's side in global memory.
struct Global {
    /// Of the bytes, or of the tensor map.
    address: Address,
    extent: Extent,
}

enum Extent {
    Bytes(Register),
    BoxAt(Vec<Register>),
}

impl Global {
    /// A plain copy's size is the operand that follows both addresses.
    fn decode(statement: &mut Statement, (address, corner): (Address, Vec<Register>)) -> Parsed<Self> {
        let extent =
            if corner.is_empty() { Extent::Bytes(statement.source(Type::U32)?) } else { Extent::BoxAt(corner) };
        Ok(Self { address, extent })
    }

    fn plan(&self, context: &Context, lane: usize, storing: bool) -> Outcome<Plan> {
        let address = context.addresses(self.address)[lane];
        match &self.extent {
            Extent::Bytes(bytes) => Plan::of_bytes(context, lane, address, context.get::<u32>(*bytes)[lane] as usize),
            Extent::BoxAt(corner) => {
                let corner: Vec<i32> = corner.iter().map(|&coordinate| context.get(coordinate)[lane]).collect();
                Plan::of_box(context, lane, address, &corner, storing)
            }
        }
    }
}

fn prefetch(statement: &mut Statement) -> Parsed<Action> {
    let rank = rank(statement)?;
    statement.expect("L2")?;
    statement.expect("global")?;
    let place = statement.address_with_coordinates(rank)?;
    let global = Global::decode(statement, place)?;
    cache_hint(statement)?;
    action(move |context| lanes(context.active).try_for_each(|lane| global.plan(context, lane, false).map(drop)))
}

fn copy(statement: &mut Statement) -> Parsed<Action> {
    let (rank, reduces) = (rank(statement)?, statement.take("reduce"));
    let spaces = [(); 2].map(|()| statement.take_any(&["global", "shared::cta", "shared::cluster"]));
    match spaces {
        [Some("global"), Some("shared::cta")] => decode_store(statement, rank, reduces),
        [Some("shared::cta" | "shared::cluster"), Some("global")] if !reduces => decode_load(statement, rank),
        _ => Err(statement.error("is supported only from global to shared memory, or back")),
    }
}

fn decode_load(statement: &mut Statement, rank: usize) -> Parsed<Action> {
    statement.expect("mbarrier::complete_tx::bytes")?;
    let (shared, place) = (statement.address()?, statement.address_with_coordinates(rank)?);
    let (global, barrier) = (Global::decode(statement, place)?, statement.address()?);
    cache_hint(statement)?;
    action(move |context| {
        let (shared, barriers) = (context.addresses(shared), context.addresses(barrier));
        lanes(context.active)
            .try_for_each(|lane| global.plan(context, lane, false)?.load(context, lane, shared[lane], barriers[lane]))
    })
}

fn decode_store(statement: &mut Statement, rank: usize, reduces: bool) -> Parsed<Action> {
    use TensorElement::*;
    statement.expect("bulk_group")?;
    let reduction = if reduces { Some(statement.one_of(&Reduction::NAMES)?) } else { None };
    let mut element = None;
    if let (Some(reduction), 0) = (reduction, rank) {
        statement.take("noftz");
        let integers = [("b32", U32), ("u32", U32), ("s32", S32), ("b64", U64), ("u64", U64), ("s64", S64)];
        let floats = [("f16", F16), ("bf16", BF16), ("f32", F32Ftz), ("f64", F64)];
        element = statement.choose(&integers).or_else(|| statement.choose(&floats));
        statement.ensure(element.is_some_and(|element| reduction.takes(element)), "needs a type that suits it")?;
    }
    let (place, shared) = (statement.address_with_coordinates(rank)?, statement.address()?);
    let global = Global::decode(statement, place)?;
    cache_hint(statement)?;
    action(move |context| {
        if reduces {
            context.take_turn()?;
        }
        let shared = context.addresses(shared);
        lanes(context.active).try_for_each(|lane| {
            let mut plan = global.plan(context, lane, true)?;
            plan.element = element.unwrap_or(plan.element);
            plan.store(context, lane, shared[lane], reduction)
        })
    })
}
