//! The `mbarrier` instructions.
//!
//! A barrier's state is kept beside shared memory, whose eight bytes hold only a mark. `init` and `inval` write them
//! and every other use reads them, so the race checker orders those, and a stray store is noticed.

use std::collections::BTreeMap;

use super::SharedAddress;
use super::phase::{Barrier, Checked, check_count};
use crate::decode::{Action, Statement, action};
use crate::error::Parsed;
use crate::fault::FaultKind;
use crate::machine::{Actor, Block, Context, Event, Lanes, Mask, Order, Outcome, SharedLayout, Stop, lanes};
use crate::types::Type;

const VALID: [u8; 8] = *b"mbarrier";
/// The state that an arrival gives has the phase above this many bits of pending count.
const PHASE_SHIFT: u32 = 20;

/// A block's valid barriers, by address.
pub(super) type Barriers = BTreeMap<u64, Barrier>;

pub(super) fn decode(statement: &mut Statement) -> Parsed<Action> {
    statement.require(80)?;
    statement.expect("b64")?;
    // A block is a cluster of one, so both scopes mean the same.
    statement.take_any(&["cta", "cluster"]);
    match statement.take_with(Some).unwrap_or_default() {
        "init" => initialise(statement),
        "inval" => invalidate(statement),
        name @ ("arrive" | "arrive_drop") => arrive(statement, name == "arrive_drop"),
        name @ ("expect_tx" | "complete_tx") => count_bytes(statement, name == "expect_tx"),
        name @ ("test_wait" | "try_wait") => wait(statement, name == "try_wait"),
        "pending_count" => {
            let (count, state) = (statement.destination(Type::U32)?, statement.source(Type::B64)?);
            action(move |context| {
                context.set(count, &context.get::<u32>(state).map(|state| state % (1 << PHASE_SHIFT)));
                Ok(())
            })
        }
        _ => Err(statement.error("is not an instruction that the simulator knows")),
    }
}

#[cold]
fn misuse(context: &Context, lane: usize, address: u64, complaint: &str) -> Stop {
    let message = format!("the mbarrier at {} {complaint}", context.grid.shared.describe(address));
    context.fault(FaultKind::Undefined, lane, message)
}

/// Runs `change` on the valid barrier at `address`, for the lanes `users`.
fn access<T>(
    context: &mut Context,
    users: Mask,
    address: u64,
    change: impl FnOnce(&mut Barrier, &mut Order) -> Checked<T>,
) -> Outcome<T> {
    let lane = users.trailing_zeros() as usize;
    context.check_alignment(lane, address, 8)?;
    let is_intact = context.read_shared(context.actor(users), address, 8)? == VALID;
    let result = match context.block.asynchronous.barriers.get_mut(&address) {
        Some(barrier) if is_intact => change(barrier, &mut context.block.order),
        Some(_) => Err("has been overwritten".to_owned()),
        None => Err("is not initialised".to_owned()),
    };
    result.map_err(|complaint| misuse(context, lane, address, &complaint))
}

/// Lets one lane add arrivals or bytes to the present phase of the barrier at `address`.
pub(super) fn update<T>(
    context: &mut Context,
    lane: usize,
    address: u64,
    change: impl FnOnce(&mut Barrier, &mut Order) -> Checked<T>,
) -> Outcome<T> {
    context.progress();
    let thread = context.thread(lane);
    access(context, 1 << lane, address, |barrier, order| {
        barrier.check_turn(thread, order)?;
        change(barrier, order)
    })
}

fn initialise(statement: &mut Statement) -> Parsed<Action> {
    let (address, count) = (SharedAddress::decode(statement)?, statement.source(Type::U32)?);
    action(move |context| {
        let (addresses, counts) = (address.of(context), context.get::<u32>(count));
        for lane in lanes(context.active) {
            let address = addresses[lane];
            context.check_alignment(lane, address, 8)?;
            context.write_shared(context.actor(1 << lane), address, &VALID)?;
            let barrier = Barrier::new(counts[lane], context.block.order.new_signal());
            let barrier = barrier.map_err(|complaint| misuse(context, lane, address, &complaint))?;
            if context.block.asynchronous.barriers.insert(address, barrier).is_some() {
                return Err(misuse(context, lane, address, "is initialised again with no `mbarrier.inval` between"));
            }
        }
        Ok(())
    })
}

fn invalidate(statement: &mut Statement) -> Parsed<Action> {
    let address = SharedAddress::decode(statement)?;
    action(move |context| {
        let addresses = address.of(context);
        for lane in lanes(context.active) {
            let address = addresses[lane];
            if let Some((copy, _)) = access(context, 1 << lane, address, |barrier, _| Ok(barrier.unwaited))? {
                let fault = misuse(context, lane, address, "is invalidated before a wait for its bulk copy");
                return Err(fault.and(copy.thread(), copy.pc));
            }
            context.write_shared(context.actor(1 << lane), address, &[0; 8])?;
            context.block.asynchronous.barriers.remove(&address);
        }
        Ok(())
    })
}

fn arrive(statement: &mut Statement, drops_out: bool) -> Parsed<Action> {
    let (expects, must_not_complete) = (statement.take("expect_tx"), statement.take("noComplete"));
    let releases = statement.take_any(&["release", "relaxed"]) != Some("relaxed");
    let (state, address) = (statement.destination(Type::B64)?, SharedAddress::decode(statement)?);
    let has_number = expects || must_not_complete || statement.operands_left() > 0;
    statement.require(if has_number && !must_not_complete { 90 } else { 80 })?;
    let number = if has_number { statement.source(Type::U32)? } else { statement.constant(1, Type::U32) };
    action(move |context| {
        let (addresses, numbers, warp) = (address.of(context), context.get::<u32>(number), context.warp.index);
        let mut states = [0; 32];
        for lane in lanes(context.active) {
            let (bytes, count) = if expects { (numbers[lane], 1) } else { (0, numbers[lane]) };
            states[lane] = update(context, lane, addresses[lane], |barrier, order| {
                let (phase, pending) = (barrier.phase, barrier.pending);
                check_count(count)?;
                if releases {
                    order.release(warp, 1 << lane, &mut barrier.gathered);
                }
                barrier.drop_out(if drops_out { count } else { 0 });
                barrier.expect(bytes)?;
                barrier.arrive(count)?;
                if must_not_complete && barrier.phase != phase {
                    return Err("completes its phase on an arrival with `.noComplete`".to_owned());
                }
                Ok(phase << PHASE_SHIFT | u64::from(pending))
            })?;
        }
        context.set(state, &states);
        Ok(())
    })
}

fn count_bytes(statement: &mut Statement, expects: bool) -> Parsed<Action> {
    statement.require(90)?;
    statement.take("relaxed");
    let (address, bytes) = (SharedAddress::decode(statement)?, statement.source(Type::U32)?);
    action(move |context| {
        let (addresses, bytes) = (address.of(context), context.get::<u32>(bytes));
        lanes(context.active).try_for_each(|lane| {
            update(context, lane, addresses[lane], |barrier, _| match expects {
                true => barrier.expect(bytes[lane]),
                false => barrier.receive(bytes[lane].into()),
            })
        })
    })
}

/// `try_wait` sleeps for as long as anything else in the block can run, and `test_wait` never does.
fn wait(statement: &mut Statement, sleeps: bool) -> Parsed<Action> {
    statement.require(if sleeps { 90 } else { 80 })?;
    let by_parity = statement.take("parity");
    let acquires = statement.take_any(&["acquire", "relaxed"]) != Some("relaxed");
    let (done, address) = (statement.destination(Type::Pred)?, SharedAddress::decode(statement)?);
    let phase = statement.source(if by_parity { Type::U32 } else { Type::B64 })?;
    if sleeps && statement.operands_left() > 0 {
        statement.source(Type::U32)?;
    }
    action(move |context| {
        let (addresses, phases) = (address.of(context), context.get::<u64>(phase));
        let (mut rest, mut succeeded) = (context.active, 0);
        while let Some(first) = lanes(rest).next() {
            let alike = rest & equal_to(&addresses, first) & equal_to(&phases, first);
            let actor = context.actor(alike);
            let is_over = access(context, alike, addresses[first], |barrier, order| {
                let is_over = has_completed(barrier, phases[first], by_parity)?;
                observe(barrier, order, actor, is_over, acquires);
                Ok(is_over)
            })?;
            (rest, succeeded) = (rest & !alike, if is_over { succeeded | alike } else { succeeded });
        }
        if succeeded == 0 && sleeps && !context.block.is_stalled {
            return Err(Stop::Wait("an mbarrier"));
        }
        if succeeded != context.active {
            context.poll();
        }
        context.warp.registers.set_predicate(done, context.active, succeeded);
        Ok(())
    })
}

fn equal_to(values: &Lanes<u64>, lane: usize) -> Mask {
    values.iter().rfold(0, |mask, &value| mask << 1 | Mask::from(value == values[lane]))
}

fn has_completed(barrier: &Barrier, operand: u64, by_parity: bool) -> Checked<bool> {
    if by_parity {
        // PTX asks for 0 or 1, but Triton passes -1 for 1, and the hardware looks at the lowest bit alone.
        return Ok(barrier.phase % 2 != operand % 2);
    }
    match barrier.phase.checked_sub(operand >> PHASE_SHIFT) {
        Some(age @ (0 | 1)) => Ok(age == 1),
        _ => Err("is waited for with a state from neither its present phase nor the one before".to_owned()),
    }
}

fn observe(barrier: &mut Barrier, order: &mut Order, actor: Actor, is_over: bool, acquires: bool) {
    barrier.is_awaited |= !is_over;
    if is_over {
        barrier.witness(Event { actor, time: order.now() });
    }
    if is_over && acquires {
        order.acquire(actor.warp.into(), actor.lanes, &barrier.released);
    }
}

/// What the barriers that threads wait for still lack, to follow the message of a deadlock.
pub(crate) fn explain_deadlock(block: &Block, layout: &SharedLayout) -> String {
    let awaited = block.asynchronous.barriers.iter().filter(|(_, barrier)| barrier.is_awaited);
    awaited.map(|(&at, barrier)| format!("; the mbarrier at {} {}", layout.describe(at), barrier.explain())).collect()
}
