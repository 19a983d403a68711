//! The state of one mbarrier.
//!
//! A phase completes when its arrivals are all in, and the bytes that were copied equal those that were expected. A
//! copy counts as soon as it is issued. Hardware may take any time over it, so the rules here refuse whatever would
//! make the outcome depend on that time: more bytes than expected, and any use of a phase by a thread that cannot know
//! that the one before is over.

use smallvec::SmallVec;

use crate::machine::{Actor, Clock, Event, Order, Signal};

/// The largest count of arrivals or bytes.
const LIMIT: u32 = (1 << 20) - 1;

/// A broken rule, as the end of the sentence "the mbarrier at ...".
pub(super) type Checked<T = ()> = Result<T, String>;

pub(super) struct Barrier {
    /// How many phases have completed.
    pub phase: u64,
    /// The arrivals that each phase needs.
    count: u32,
    /// The arrivals that this phase still needs.
    pub pending: u32,
    expected_bytes: u64,
    copied_bytes: u64,
    pub signal: Signal,
    /// What those who complete this phase will know.
    pub gathered: Clock,
    /// What those who saw the last phase complete know.
    pub released: Clock,
    /// The waits that saw the last phase complete.
    witnesses: SmallVec<[Event; 4]>,
    /// A bulk copy that nobody has waited for, and its phase.
    pub unwaited: Option<(Actor, u64)>,
    /// Whether a wait has failed in this phase.
    pub is_awaited: bool,
}

impl Barrier {
    pub fn new(count: u32, signal: Signal) -> Checked<Self> {
        check_count(count)?;
        Ok(Self {
            phase: 0,
            count,
            pending: count,
            expected_bytes: 0,
            copied_bytes: 0,
            signal,
            gathered: Clock::default(),
            released: Clock::default(),
            witnesses: SmallVec::new(),
            unwaited: None,
            is_awaited: false,
        })
    }

    /// Checks that `thread` can be sure which phase it is adding to.
    pub fn check_turn(&self, thread: u32, order: &Order) -> Checked {
        if self.phase == 0 || self.witnesses.iter().any(|&wait| order.knows_any(wait, thread)) {
            return Ok(());
        }
        Err(format!(
            "is used again before a wait has seen its phase {} complete: the wait is missing or has the wrong parity, \
             or that phase expected too few arrivals or bytes",
            self.phase - 1
        ))
    }

    pub fn arrive(&mut self, count: u32) -> Checked {
        let excess = || format!("gets {count} arrivals, but its phase {} needs only {}", self.phase, self.pending);
        self.pending = self.pending.checked_sub(count).ok_or_else(excess)?;
        self.advance()
    }

    /// Lowers the arrivals that later phases need.
    pub fn drop_out(&mut self, count: u32) {
        self.count = self.count.saturating_sub(count);
    }

    pub fn expect(&mut self, bytes: u32) -> Checked {
        self.expected_bytes += u64::from(bytes);
        self.advance()
    }

    pub fn receive(&mut self, bytes: u64) -> Checked {
        self.copied_bytes += bytes;
        self.advance()
    }

    fn advance(&mut self) -> Checked {
        let (expected, copied) = (self.expected_bytes, self.copied_bytes);
        if expected.abs_diff(copied) > LIMIT.into() {
            return Err(format!("has {} bytes outstanding, but can count only {LIMIT}", expected.abs_diff(copied)));
        }
        if self.pending == 0 && copied > expected {
            return Err(format!("expects {expected} bytes in its phase {}, but gets {copied}", self.phase));
        }
        if self.pending == 0 && copied == expected {
            (self.phase, self.pending, self.is_awaited) = (self.phase + 1, self.count, false);
            (self.expected_bytes, self.copied_bytes) = (0, 0);
            self.released.clone_from(&self.gathered);
            self.witnesses.clear();
        }
        Ok(())
    }

    /// Records a wait that has seen the last phase complete.
    pub fn witness(&mut self, wait: Event) {
        let covers =
            |earlier: &Event| earlier.actor.warp == wait.actor.warp && wait.actor.lanes & !earlier.actor.lanes == 0;
        if !self.witnesses.iter().any(covers) {
            self.witnesses.push(wait);
        }
        self.unwaited.take_if(|&mut (_, phase)| phase < self.phase);
    }

    /// Why the present phase is not complete.
    pub fn explain(&self) -> String {
        let (phase, expected, copied) = (self.phase, self.expected_bytes, self.copied_bytes);
        match self.pending {
            0 => format!("expects {expected} bytes in its phase {phase}, but gets {copied}"),
            pending => {
                format!("lacks {pending} of {} arrivals in its phase {phase}, of parity {}", self.count, phase % 2)
            }
        }
    }
}

pub(super) fn check_count(count: u32) -> Checked {
    if (1..=LIMIT).contains(&count) { Ok(()) } else { Err(format!("is given a count of {count}, not 1 to {LIMIT}")) }
}
