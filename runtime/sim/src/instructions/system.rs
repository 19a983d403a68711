//! Barriers, fences, and the instructions that compute nothing.

use super::access::scope;
use super::moves::space;
use crate::decode::{Action, Statement, action};
use crate::error::Parsed;
use crate::fault::FaultKind;
use crate::machine::Arrival;
use crate::types::Type::*;

/// `bar` and `barrier`.
pub(super) fn barrier(statement: &mut Statement) -> Parsed<Action> {
    if statement.name == "bar" && statement.take("warp") {
        statement.expect("sync")?;
        let masks = statement.source(B32)?;
        return action(move |context| context.sync_warp(masks));
    }
    let is_for_cluster = statement.take("cluster");
    statement.ensure(!is_for_cluster, "is not supported: the simulator has no clusters")?;
    statement.take("cta");
    let is_aligned = statement.name == "bar" || statement.take("aligned");
    let kind = statement.one_of(&[("sync", "sync"), ("arrive", "arrive"), ("red", "red")])?;
    let mut reduction = None;
    if kind == "red" {
        let (ty, reduce) = statement.one_of::<(_, fn(u32, u32) -> u32)>(&[
            ("popc", (U32, |ayes, _| ayes)),
            ("and", (Pred, |ayes, voters| (ayes == voters).into())),
            ("or", (Pred, |ayes, _| (ayes != 0).into())),
        ])?;
        statement.ty(&[ty])?;
        reduction = Some((statement.destination(ty)?, reduce));
    }
    let (number, waits) = (statement.source(U32)?, kind != "arrive");
    let has_count = !waits || statement.operands_left() > usize::from(reduction.is_some());
    let count = has_count.then(|| statement.source(U32)).transpose()?;
    let vote = reduction.map(|_| statement.source(Pred)).transpose()?;
    action(move |context| {
        let barrier = context.uniform(number, "the barrier")?;
        let threads = count.map(|count| context.uniform(count, "the barrier's number of threads")).transpose()?;
        let votes = vote.map_or(0, |vote| context.warp.registers.predicate(vote));
        let (ayes, voters) = context.barrier(Arrival { barrier, threads, is_aligned, waits, votes })?;
        match reduction {
            Some((to, reduce)) if to.bits == 1 => context.set(to, &[reduce(ayes, voters) != 0; 32]),
            Some((to, reduce)) => context.set(to, &[reduce(ayes, voters); 32]),
            None => {}
        }
        Ok(())
    })
}

pub(super) fn fence(statement: &mut Statement) -> Parsed<Action> {
    if statement.name == "membar" {
        statement.one_of(&[("cta", ()), ("gl", ()), ("sys", ())])?;
    } else {
        statement.require(70)?;
        statement.take_any(&["sc", "acq_rel", "acquire", "release"]);
        let has_scope = scope(statement)?;
        statement.ensure(has_scope, "needs a scope such as .gpu")?;
    }
    action(|context| {
        context.warp.fenced |= context.active;
        Ok(())
    })
}

/// Hints about caches, which never fault.
pub(super) fn prefetch(statement: &mut Statement) -> Parsed<Action> {
    space(statement)?;
    let levels = [("L1", 0), ("L2", 0), ("L2::evict_last", 80), ("L2::evict_normal", 80), ("tensormap", 90)];
    let first = statement.one_of(&levels)?;
    statement.require(first)?;
    statement.address()?;
    if matches!(statement.name, "applypriority" | "discard") {
        statement.immediate()?;
    }
    action(|_| Ok(()))
}

pub(super) fn control(statement: &mut Statement) -> Parsed<Action> {
    match statement.name {
        "nanosleep" => {
            statement.require(70)?;
            statement.ty(&[U32])?;
            // How long it sleeps steers nothing, so a loop that backs off can still be found to spin.
            statement.source(U32)?;
            statement.forget_reads();
            action(|context| {
                context.poll();
                Ok(())
            })
        }
        "griddepcontrol" => {
            statement.require(90)?;
            statement.one_of(&[("wait", ()), ("launch_dependents", ())])?;
            action(|_| Ok(()))
        }
        _ => {
            action(|context| Err(context.fault(FaultKind::Trap, context.first_lane(), "the kernel has stopped itself")))
        }
    }
}

/// `setmaxnreg`. Registers here are virtual, so only its form is checked.
pub(super) fn set_registers(statement: &mut Statement) -> Parsed<Action> {
    statement.require_specific(90)?;
    statement.one_of(&[("inc", ()), ("dec", ())])?;
    statement.expect("sync")?;
    statement.expect("aligned")?;
    statement.ty(&[U32])?;
    let count = statement.immediate()?;
    statement.ensure((24..=256).contains(&count) && count % 8 == 0, "needs a multiple of 8 from 24 to 256")?;
    action(|context| context.converge())
}
