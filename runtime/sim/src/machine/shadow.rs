//! The history of 16 bytes of shared memory, as far as it can still race.
//!
//! Every access is kept until a later one that it is ordered before stands in for it, or a barrier settles it. A race
//! is therefore found whichever of its two accesses the schedule runs first. A write of the value that is already
//! there changes nothing that any thread can see, so it is kept like a read: only a different value conflicts with it.

use super::order::Order;
use super::{Actor, Event, Mask, SharedLayout, Stop};
use crate::fault::FaultKind;

pub(super) const CELL: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Mark {
    event: Event,
    bytes: u16,
    is_write: bool,
}

/// A list of marks, with a summary that spares most accesses from looking at it.
#[derive(Default)]
struct Marks {
    list: Vec<Mark>,
    /// No mark has other bytes.
    bytes: u16,
    has_operations: bool,
}

#[derive(Default)]
pub(super) struct Cell {
    initialised: u16,
    /// The barrier whose settled marks have been dropped.
    pruned: u32,
    writes: Marks,
    /// With the writes that changed nothing.
    reads: Marks,
    pub ordinary: Ordinary,
}

/// The latest accesses that did not go through the async proxy, however long ago, unless a write that did came later.
#[derive(Clone, Copy, Default)]
pub(crate) struct Ordinary {
    pub write: Option<Event>,
    pub read: Option<Event>,
}

pub(super) enum Hazard {
    Uninitialised(u16),
    /// A lane of the new access, and the part of an earlier one that it does not know.
    Race(Mask, Mark),
}

impl Mark {
    /// The race between this and a later access, unless they are apart or ordered.
    #[inline]
    fn race(&self, actor: Actor, bytes: u16, order: &Order) -> Option<Hazard> {
        if self.bytes & bytes == 0 || (actor.strong && self.event.actor.strong) {
            return None;
        }
        let (lane, unknown) = self.unordered(actor, order)?;
        let event = Event { actor: Actor { lanes: unknown, ..self.event.actor }, ..self.event };
        Some(Hazard::Race(1 << lane, Self { event, bytes: self.bytes & bytes, ..*self }))
    }

    /// A lane of `actor` that does not know all of this, and the lanes that it does not know.
    #[inline]
    fn unordered(&self, actor: Actor, order: &Order) -> Option<(usize, Mask)> {
        if order.is_known_to_warp(self.event, actor.warp) {
            return None;
        }
        // An operation is issued once, so any of its owners speaks for it.
        let lanes = super::lanes(actor.lanes).take(if actor.operation.is_some() { 1 } else { 32 });
        lanes
            .map(|lane| (lane, order.unknown(self.event, 32 * u32::from(actor.warp) + lane as u32)))
            .find(|&(_, unknown)| unknown != 0)
    }
}

impl Cell {
    pub fn clear(&mut self) {
        (self.initialised, self.pruned, self.ordinary) = (0, 0, Ordinary::default());
        self.writes.clear();
        self.reads.clear();
    }

    #[inline(always)]
    fn prune(&mut self, order: &Order) {
        if self.pruned != order.floor() {
            self.pruned = order.floor();
            self.writes.prune(order);
            self.reads.prune(order);
        }
    }

    #[inline(always)]
    pub fn read(&mut self, actor: Actor, bytes: u16, order: &Order) -> Result<(), Hazard> {
        if bytes & !self.initialised != 0 {
            return Err(Hazard::Uninitialised(bytes & !self.initialised));
        }
        self.prune(order);
        if self.writes.bytes & bytes != 0 {
            self.check_read(actor, bytes, order)?;
        }
        let event = Event { actor, time: order.now() };
        if !actor.is_async_proxy {
            self.ordinary.read = Some(event);
        }
        self.reads.record(Mark { event, bytes, is_write: false }, order);
        Ok(())
    }

    fn check_read(&self, actor: Actor, bytes: u16, order: &Order) -> Result<(), Hazard> {
        if self.writes.list.iter().all(|mark| mark.race(actor, bytes, order).is_none()) {
            return Ok(());
        }
        // Of several threads that wrote the same value, a reader need know only one.
        for lane in super::lanes(actor.lanes) {
            let reader = Actor { lanes: 1 << lane, ..actor };
            let is_known = |mark: &&Mark| order.unknown(mark.event, reader.thread()) != mark.event.actor.lanes;
            let writes = self
                .reads
                .list
                .iter()
                .chain(&self.writes.list)
                .filter(|mark| mark.is_write && !mark.event.actor.strong);
            let safe = writes.filter(is_known).fold(0, |safe, mark| safe | mark.bytes);
            self.writes.list.iter().find_map(|mark| mark.race(reader, bytes & !safe, order)).map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    /// `changed` are the bytes whose value it alters.
    #[inline(always)]
    pub fn write(&mut self, actor: Actor, bytes: u16, changed: u16, order: &Order) -> Result<(), Hazard> {
        self.prune(order);
        let mark = Mark { event: Event { actor, time: order.now() }, bytes, is_write: true };
        let changed = changed | bytes & !self.initialised;
        self.initialised |= bytes;
        match actor.is_async_proxy {
            true => self.ordinary = Ordinary::default(),
            false => self.ordinary.write = Some(mark.event),
        }
        if changed == 0 && actor.operation.is_none() && !actor.strong {
            self.reads.record(mark, order);
            return Ok(());
        }
        if (self.writes.bytes | self.reads.bytes) & bytes != 0 {
            self.overwrite(actor, bytes, changed, order)?;
        }
        self.writes.record(mark, order);
        Ok(())
    }

    /// Checks a write against the earlier accesses, and drops those that it stands in for.
    fn overwrite(&mut self, actor: Actor, bytes: u16, changed: u16, order: &Order) -> Result<(), Hazard> {
        for earlier in self.writes.list.iter().chain(&self.reads.list) {
            earlier.race(actor, if earlier.is_write { changed } else { bytes }, order).map_or(Ok(()), Err)?;
        }
        if !actor.strong {
            let keep = |earlier: &mut Mark| {
                earlier.bytes &= !if earlier.is_write { changed } else { bytes };
                earlier.bytes != 0
            };
            self.writes.list.retain_mut(keep);
            self.reads.list.retain_mut(keep);
        }
        Ok(())
    }
}

impl Marks {
    #[inline(always)]
    fn clear(&mut self) {
        self.list.clear();
        (self.bytes, self.has_operations) = (0, false);
    }

    /// Follows a barrier that no mark is later than, which has settled all but those of operations.
    #[inline(always)]
    fn prune(&mut self, order: &Order) {
        if self.has_operations {
            self.list.retain(|mark| !order.is_settled(mark.event));
        }
        if !self.has_operations || self.list.is_empty() {
            self.clear();
        }
    }

    #[inline(always)]
    fn record(&mut self, new: Mark, order: &Order) {
        let is_apart = self.bytes & new.bytes == 0;
        self.bytes |= new.bytes;
        self.has_operations |= new.event.actor.operation.is_some();
        if is_apart || !self.absorb(new, order) {
            self.list.push(new);
        }
    }

    /// Merges a mark with one of the same warp and bytes, or puts it in the place of one, if it can.
    #[inline(always)]
    fn absorb(&mut self, new: Mark, order: &Order) -> bool {
        let actor = new.event.actor;
        for old in self.list.iter_mut().rev() {
            if old.event.actor.warp != actor.warp || old.bytes != new.bytes {
                continue;
            }
            if merge(old, new) {
                return true;
            }
            // Whatever is ordered after the new mark is then ordered after the old one too.
            let is_alike = (old.is_write, old.event.actor.strong) == (new.is_write, actor.strong);
            if is_alike
                && (old.event.time < new.event.time || old.event.actor.operation.is_some())
                && old.unordered(actor, order).is_none()
            {
                *old = new;
                return true;
            }
        }
        false
    }
}

#[inline(always)]
fn merge(old: &mut Mark, new: Mark) -> bool {
    let (a, b) = (&mut old.event.actor, new.event.actor);
    let is_alike = (old.bytes, old.is_write, old.event.time) == (new.bytes, new.is_write, new.event.time)
        && (a.warp, a.operation, a.strong) == (b.warp, b.operation, b.strong)
        && (a.lanes == b.lanes || (a.operation.is_none() && (a.pc == b.pc || b.lanes & !a.lanes == 0)));
    a.lanes |= if is_alike { b.lanes } else { 0 };
    is_alike
}

impl Hazard {
    /// `access` is a noun for the new access, and `cell` the address of the cell.
    #[cold]
    pub fn report(self, actor: Actor, access: &str, cell: usize, layout: &SharedLayout, order: &Order) -> Stop {
        let place = |bytes: u16| layout.describe(cell as u64 + u64::from(bytes.trailing_zeros()));
        match self {
            Self::Uninitialised(bytes) => {
                let message = format!("nothing has written {}, or else a barrier is missing", place(bytes));
                Stop::fault(FaultKind::Uninitialised, actor.thread(), actor.pc, message)
            }
            Self::Race(lanes, Mark { event, bytes, is_write }) => {
                let earlier = if is_write { "write" } else { "read" };
                let conflict = match (event.actor.operation, order.finished(event)) {
                    (None, _) => format!("another thread's {earlier}, with no barrier between them"),
                    (Some(_), None) => format!("an asynchronous {earlier} that has not been waited for"),
                    (Some(_), Some(_)) => format!("an asynchronous {earlier} that this thread has not seen complete"),
                };
                let message = format!("a {access} at {} conflicts with {conflict}", place(bytes));
                let thread = Actor { lanes, ..actor }.thread();
                Stop::fault(FaultKind::Race, thread, actor.pc, message).and(event.actor.thread(), event.actor.pc)
            }
        }
    }
}
