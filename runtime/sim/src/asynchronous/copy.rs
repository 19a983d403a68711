//! `cp.async`: each thread copies 4, 8 or 16 bytes from global to shared memory.

use super::groups::{self, Groups, pending_groups};
use super::{SharedAddress, cache_hint, mbarrier};
use crate::decode::{Action, Address, Statement, action};
use crate::error::Parsed;
use crate::fault::FaultKind;
use crate::machine::{Clock, Context, Lanes, Mask, Operation, Outcome, Register, Signal, lanes, traffic};
use crate::types::Type;

/// One warp's copies.
#[derive(Default)]
pub(super) struct Copies {
    groups: Groups,
    /// Those that no `cp.async.mbarrier.arrive` has covered yet.
    unsignalled: Vec<(Operation, Mask)>,
    /// What the others have completed on, and the clock that knows them.
    signalled: Option<(Signal, Clock)>,
}

pub(super) fn decode(statement: &mut Statement) -> Parsed<Action> {
    statement.require(80)?;
    match statement.take_any(&["commit_group", "wait_group", "wait_all", "mbarrier"]) {
        Some("commit_group") => action(|context| {
            context.warp.asynchronous.copies.groups.commit(context.active);
            Ok(())
        }),
        Some("mbarrier") => arrive(statement),
        Some(name) => {
            let commits = name == "wait_all";
            let pending = if commits { 0 } else { pending_groups(statement)? };
            action(move |context| {
                let groups = &mut context.warp.asynchronous.copies.groups;
                if commits {
                    groups.commit(context.active);
                }
                groups.wait(context.active, pending, &mut context.block.order);
                Ok(())
            })
        }
        None => {
            let copy = Transfer::decode(statement)?;
            action(move |context| copy.run(context))
        }
    }
}

/// How much of a copy is read. The rest is filled with zeros.
enum Reading {
    All,
    Bytes(Register),
    NothingIf(Register),
}

struct Transfer {
    to: Address,
    from: Address,
    bytes: usize,
    reading: Reading,
}

impl Transfer {
    fn decode(statement: &mut Statement) -> Parsed<Self> {
        let bypasses_l1 = statement.one_of(&[("ca", false), ("cg", true)])?;
        statement.one_of(&[("shared", ()), ("shared::cta", ())])?;
        statement.expect("global")?;
        statement.take_any(&["L2::64B", "L2::128B", "L2::256B"]);
        let (to, from, bytes) = (statement.address()?, statement.address()?, statement.immediate()?);
        statement.ensure(matches!(bytes, 4 | 8 | 16), "copies 4, 8 or 16 bytes")?;
        statement.ensure(bytes == 16 || !bypasses_l1, "copies 16 bytes only")?;
        let has_policy = statement.modifiers().contains(&"L2::cache_hint");
        let reading = match statement.operands_left() > usize::from(has_policy) {
            false => Reading::All,
            true if statement.is_predicate() => Reading::NothingIf(statement.source(Type::Pred)?),
            true => Reading::Bytes(statement.source(Type::U32)?),
        };
        cache_hint(statement)?;
        Ok(Self { to, from, bytes: bytes as usize, reading })
    }

    fn run(&self, context: &mut Context) -> Outcome {
        let (to, from) = (context.addresses(self.to), context.addresses(self.from));
        let read: Lanes<u32> = match self.reading {
            Reading::All => [self.bytes as u32; 32],
            Reading::Bytes(register) => context.get(register),
            Reading::NothingIf(predicate) => {
                context.get(predicate).map(|ignored| if ignored { 0 } else { self.bytes as u32 })
            }
        };
        let operation = context.block.order.begin_operation();
        for lane in lanes(context.active) {
            let (mut data, read) = ([0; 16], read[lane] as usize);
            if read > self.bytes {
                let message = format!("a copy of {} bytes is told to read {read}", self.bytes);
                return Err(context.fault(FaultKind::Undefined, lane, message));
            }
            if read > 0 {
                context.check_alignment(lane, from[lane], self.bytes)?;
                context.read_global(lane, from[lane], &mut data[..read])?;
                context.watch_global(lane, from[lane], read, false)?;
            }
            context.check_alignment(lane, to[lane], self.bytes)?;
            context.store_shared(context.actor(1 << lane).within(operation), to[lane], self.bytes, data)?;
        }
        let active = context.active;
        let copies = &mut context.warp.asynchronous.copies;
        copies.groups.add(operation, active);
        copies.unsignalled.push((operation, active));
        let counters = context.counters();
        counters.global_sectors +=
            traffic::sectors(lanes(active).filter(|&lane| read[lane] > 0).map(|lane| from[lane]));
        counters.shared_wavefronts += traffic::wavefronts(lanes(active).map(|lane| to[lane]), self.bytes);
        Ok(())
    }
}

/// `cp.async.mbarrier.arrive`: the barrier's phase stands for the thread's earlier copies, and for nothing else it did.
fn arrive(statement: &mut Statement) -> Parsed<Action> {
    statement.expect("arrive")?;
    statement.expect("b64")?;
    // Without `.noinc`, the instruction first asks for the arrival that it then makes.
    let arrivals = u32::from(statement.take("noinc"));
    let address = SharedAddress::decode(statement)?;
    action(move |context| {
        let (copies, order) = (&mut context.warp.asynchronous.copies, &mut context.block.order);
        let (signal, clock) = copies.signalled.get_or_insert_with(|| (order.new_signal(), Clock::default()));
        for (operation, owners) in groups::take(&mut copies.unsignalled, context.active) {
            order.complete_on(operation, owners, *signal, clock);
        }
        let (clock, addresses) = (clock.clone(), address.of(context));
        lanes(context.active).try_for_each(|lane| {
            mbarrier::update(context, lane, addresses[lane], |barrier, _| {
                barrier.gathered.join(&clock);
                barrier.arrive(arrivals)
            })
        })
    })
}
