//! Happens-before among the threads of a block.
//!
//! A block has one time, which ticks whenever threads synchronise. An access is stamped with that time, and a thread
//! *knows* it if synchronisation has ordered the access before the thread's present. Nearly all of that is whole-block
//! barriers and whole-warp syncs, which move one number each. Only the rest (named barriers, mbarriers, parts of a
//! warp) needs vector clocks, which the lanes of a warp share, and which the next whole-block barrier drops.
//!
//! The accesses of an asynchronous [`Operation`] are known to no thread, not even its own, until it is completed:
//! either by threads that waited for it, or on a [`Signal`] such as an mbarrier, which has an entry in the clocks.

use std::num::NonZeroU32;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{ALL, Mask, lanes};

/// Who makes an access to shared memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Actor {
    pub warp: u8,
    /// Each of these makes the access. For an operation they are its owners, and a wait by any of them completes it.
    pub lanes: Mask,
    pub pc: u32,
    pub operation: Option<Operation>,
    /// Whether it is atomic or volatile. Two such accesses do not race.
    pub strong: bool,
    /// Whether it is a bulk copy or a `wgmma`, which only a proxy fence orders after ordinary accesses.
    pub is_async_proxy: bool,
}

impl Actor {
    /// The same lanes, on behalf of an asynchronous operation.
    pub fn within(self, operation: Operation) -> Self {
        Self { operation: Some(operation), ..self }
    }

    pub fn through_async_proxy(self) -> Self {
        Self { is_async_proxy: true, ..self }
    }

    /// The index in the block of its first thread.
    pub fn thread(self) -> u32 {
        32 * u32::from(self.warp) + self.lanes.trailing_zeros() % 32
    }
}

/// Something that an actor did, and when.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Event {
    pub actor: Actor,
    pub time: u32,
}

/// Asynchronous accesses that one warp issues, and that are waited for together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Operation(NonZeroU32);

/// Something other than a thread that operations complete on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Signal(u32);

#[derive(Clone, Copy)]
enum Completion {
    Waited { lanes: Mask, time: u32 },
    Signalled { lanes: Mask, signal: Signal, time: u32 },
}

/// For each thread and then each signal, the time up to which its events are known.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clock(Vec<u32>);

impl Clock {
    fn get(&self, index: u32) -> u32 {
        self.0.get(index as usize).copied().unwrap_or(0)
    }

    fn raise(&mut self, index: u32, time: u32) {
        self.0.resize(self.0.len().max(index as usize + 1), 0);
        self.0[index as usize] = self.get(index).max(time);
    }

    pub fn join(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(own, &other)| *own = other.max(*own));
    }
}

/// All that some threads knew at one time.
pub(crate) struct Knowledge {
    /// The time of the last whole-block barrier before then.
    pub floor: u32,
    clock: Clock,
}

#[derive(Default)]
pub(crate) struct Order {
    now: u32,
    /// The time of the last whole-block barrier.
    floor: u32,
    /// What all threads knew after that barrier, which matters for signals.
    settled: Clock,
    /// For each warp, the time of its last whole-warp sync.
    synced: Vec<u32>,
    /// For each thread, what else it knows.
    clocks: Vec<Option<Arc<Clock>>>,
    has_clocks: bool,
    signals: u32,
    operations: Vec<SmallVec<[Completion; 1]>>,
}

impl Order {
    pub(super) fn reset(&mut self, warps: usize) {
        (self.now, self.floor, self.signals, self.has_clocks) = (1, 0, 0, false);
        self.settled.0.clear();
        self.operations.clear();
        self.synced.clear();
        self.synced.resize(warps, 0);
        self.clocks.clear();
        self.clocks.resize(32 * warps, None);
    }

    #[inline]
    pub fn now(&self) -> u32 {
        self.now
    }

    #[inline]
    pub fn floor(&self) -> u32 {
        self.floor
    }

    /// Ends the present time, and gives it.
    pub fn tick(&mut self) -> u32 {
        let ended = self.now;
        self.now = ended.saturating_add(1);
        ended
    }

    pub(super) fn sync_block(&mut self) {
        self.floor = self.tick();
        if std::mem::take(&mut self.has_clocks) {
            self.clocks.chunk_by(same).filter_map(|run| run[0].as_ref()).for_each(|clock| self.settled.join(clock));
            self.clocks.fill(None);
        }
    }

    /// Orders what `members` of `warp` have done before what they do next.
    pub fn sync_lanes(&mut self, warp: u32, members: Mask, live: Mask) {
        let is_whole = members & live == live;
        if is_whole {
            self.synced[warp as usize] = self.tick();
        }
        let clocks = &self.clocks[32 * warp as usize..][..32];
        if !is_whole || (self.has_clocks && !clocks.is_sorted_by(same)) {
            let mut clock = Clock::default();
            self.release(warp, members, &mut clock);
            let clock = Some(Arc::new(clock));
            lanes(members).for_each(|lane| self.clocks[32 * warp as usize + lane].clone_from(&clock));
            self.has_clocks = true;
        }
    }

    /// Adds to `clock` all that `members` of `warp` have done and know.
    pub fn release(&mut self, warp: u32, members: Mask, clock: &mut Clock) {
        let now = self.tick();
        let mut joined = &None;
        for own in lanes(members).map(|lane| &self.clocks[32 * warp as usize + lane]) {
            if let Some(known) = own.as_ref().filter(|_| !same(own, joined)) {
                clock.join(known);
                joined = own;
            }
        }
        for lane in (0..32).rev() {
            clock.raise(32 * warp + lane, if members >> lane & 1 != 0 { now } else { self.synced[warp as usize] });
        }
    }

    /// Makes `members` of `warp` know all that `clock` holds.
    pub fn acquire(&mut self, warp: u32, members: Mask, clock: &Clock) {
        self.has_clocks = true;
        let mut last: Option<(Option<Arc<Clock>>, Arc<Clock>)> = None;
        for lane in lanes(members) {
            let own = &mut self.clocks[32 * warp as usize + lane];
            let (before, after) = last.take().filter(|(before, _)| same(before, own)).unwrap_or_else(|| {
                let mut after = clock.clone();
                own.iter().for_each(|known| after.join(known));
                (own.clone(), Arc::new(after))
            });
            *own = Some(after.clone());
            last = Some((before, after));
        }
    }

    pub fn begin_operation(&mut self) -> Operation {
        let operation = Operation(NonZeroU32::MIN.saturating_add(self.operations.len() as u32));
        self.operations.push(SmallVec::new());
        operation
    }

    /// Says that `lanes` of the operation's warp have waited for it. Its accesses now count as theirs.
    pub fn complete(&mut self, operation: Operation, lanes: Mask) {
        self.operations[operation.0.get() as usize - 1].push(Completion::Waited { lanes, time: self.now });
    }

    pub fn new_signal(&mut self) -> Signal {
        self.signals += 1;
        Signal(self.clocks.len() as u32 + self.signals - 1)
    }

    /// Completes the part of `lanes` in the operation for whoever acquires `clock`, or a later clock of the same signal.
    pub fn complete_on(&mut self, operation: Operation, lanes: Mask, signal: Signal, clock: &mut Clock) {
        let time = self.tick();
        self.operations[operation.0.get() as usize - 1].push(Completion::Signalled { lanes, signal, time });
        clock.raise(signal.0, time);
    }

    fn completions(&self, operation: Operation) -> &[Completion] {
        &self.operations[operation.0.get() as usize - 1]
    }

    /// The time at which the event was over, unless it is an operation's that is still in flight.
    pub fn finished(&self, event: Event) -> Option<u32> {
        let Some(operation) = event.actor.operation else { return Some(event.time) };
        self.completions(operation).iter().find_map(|&completion| match completion {
            Completion::Waited { lanes, time } | Completion::Signalled { lanes, time, .. } => {
                (lanes & event.actor.lanes != 0).then_some(time)
            }
        })
    }

    /// Whether every thread knows the event.
    #[inline]
    pub fn is_settled(&self, event: Event) -> bool {
        let Some(operation) = event.actor.operation else { return event.time <= self.floor };
        self.completions(operation).iter().any(|&completion| match completion {
            Completion::Waited { lanes, time } => lanes & event.actor.lanes != 0 && time <= self.floor,
            Completion::Signalled { lanes, signal, time } => {
                lanes & event.actor.lanes != 0 && time <= self.settled.get(signal.0)
            }
        })
    }

    /// Whether a sync of its whole warp, which is `warp`, has come after the event.
    #[inline]
    pub fn is_known_to_warp(&self, Event { actor, time }: Event, warp: u8) -> bool {
        actor.operation.is_none() && actor.warp == warp && time <= self.synced[usize::from(warp)]
    }

    /// The lanes of the event's actor whose part in it `thread` does not know.
    #[inline]
    pub fn unknown(&self, event: Event, thread: u32) -> Mask {
        let Actor { warp, lanes, operation, .. } = event.actor;
        let Some(operation) = operation else { return lanes & !self.known(warp.into(), lanes, event.time, thread) };
        let is_known = self.completions(operation).iter().any(|&completion| match completion {
            Completion::Waited { lanes: waited, time } => self.known(warp.into(), lanes & waited, time, thread) != 0,
            Completion::Signalled { lanes: signalled, signal, time } => {
                let own = self.clocks[thread as usize].as_ref().map_or(0, |clock| clock.get(signal.0));
                lanes & signalled != 0 && time <= own.max(self.settled.get(signal.0))
            }
        });
        if is_known { 0 } else { lanes }
    }

    /// Whether `thread` knows the part of some lane in the event.
    #[inline]
    pub fn knows_any(&self, event: Event, thread: u32) -> bool {
        self.unknown(event, thread) != event.actor.lanes
    }

    /// What `members` of `warp` have done and know now, for [`Self::unknown_to`].
    pub fn knowledge(&mut self, warp: u32, members: Mask) -> Knowledge {
        let mut clock = self.settled.clone();
        self.release(warp, members, &mut clock);
        Knowledge { floor: self.floor, clock }
    }

    /// As [`Self::unknown`], for threads of the past.
    #[inline]
    pub fn unknown_to(&self, event: Event, Knowledge { floor, clock }: &Knowledge) -> Mask {
        let Actor { warp, lanes: owners, operation, .. } = event.actor;
        let known = |members: Mask, time: u32| {
            let is_known = |&lane: &usize| time <= clock.get(32 * u32::from(warp) + lane as u32);
            if time <= *floor { members } else { lanes(members).filter(is_known).map(|lane| 1 << lane).sum() }
        };
        let Some(operation) = operation else { return owners & !known(owners, event.time) };
        let is_known = self.completions(operation).iter().any(|&completion| match completion {
            Completion::Waited { lanes, time } => known(owners & lanes, time) != 0,
            Completion::Signalled { lanes, signal, time } => owners & lanes != 0 && time <= clock.get(signal.0),
        });
        if is_known { 0 } else { owners }
    }

    /// Those of `members` of `warp` whose events at `time` are known to `thread`.
    #[inline]
    pub fn known(&self, warp: u32, members: Mask, time: u32, thread: u32) -> Mask {
        let mut known = match thread / 32 == warp {
            _ if time <= self.floor => ALL,
            true if time <= self.synced[warp as usize] => ALL,
            true => 1 << (thread % 32),
            false => 0,
        };
        if let Some(clock) = &self.clocks[thread as usize] {
            for lane in lanes(members & !known) {
                known |= u32::from(time <= clock.get(32 * warp + lane as u32)) << lane;
            }
        }
        known & members
    }
}

fn same(a: &Option<Arc<Clock>>, b: &Option<Arc<Clock>>) -> bool {
    a.as_ref().map(Arc::as_ptr) == b.as_ref().map(Arc::as_ptr)
}
