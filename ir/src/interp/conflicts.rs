//! Finding iterations of a parallel loop that touch the same memory.
//!
//! Iterations run one after another, so a conflict shows when the later access is made. Each word of memory remembers,
//! for each op that has touched it, one iteration that did. An earlier access is *concurrent* with the present one if
//! some loop that is still running was then in another iteration:
//!
//! ```text
//! parallel i           the write at (i, j) = (0, 5) is concurrent with the read at i = 1,
//!   parallel j         but not with the read at i = 0, which waits for the inner loop
//!     write a[j]
//!   read a[5]
//! ```
//!
//! One iteration for each op is enough if a concurrent one is never replaced: whatever later access would be concurrent
//! with the new one is so with the old one too. That is the rule of Feng and Leiserson's SP-bags.

use std::iter::successors;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::memory::Logged;
use super::{Datum, Env, Exit, Memory};
use crate::{Diagnostic, Ir, Op, Region, Result};

/// An op's read or write of memory.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Touch<'ir> {
    /// The function.
    pub ir: &'ir Ir,
    /// The op.
    pub op: Op,
    /// Whether it writes.
    pub writes: bool,
}

/// Whether two iterations may touch one element in these ways, the earlier first, though at least one of them writes.
pub type Tolerance = fn(Touch, Touch) -> bool;

/// One run of a loop whose iterations must not conflict.
#[derive(Clone, Copy)]
pub struct ParallelRun {
    number: u64,
    tolerance: Tolerance,
}

struct Iteration<'ir> {
    run: ParallelRun,
    /// The loop, and the function that it is in.
    place: (&'ir Ir, Op),
    point: SmallVec<[i64; 2]>,
    /// The iteration of the next parallel loop out.
    outer: Option<Rc<Iteration<'ir>>>,
    depth: usize,
}

struct Record<'ir> {
    touch: Touch<'ir>,
    /// Which bytes of the word.
    mask: u8,
    iteration: Rc<Iteration<'ir>>,
}

/// The parallel loops that are running, and what they have touched.
#[derive(Default)]
pub(super) struct Conflicts<'ir> {
    runs: u64,
    /// Outermost first.
    running: Vec<Rc<Iteration<'ir>>>,
    words: FxHashMap<u64, Vec<Record<'ir>>>,
}

impl<'ir> Env<'_, 'ir> {
    /// Starts a run of the present op as a parallel loop.
    pub fn start_parallel_run(&mut self, tolerance: Tolerance) -> ParallelRun {
        let conflicts = &mut self.machine.conflicts;
        if conflicts.running.is_empty() {
            conflicts.words = FxHashMap::default();
        }
        conflicts.runs += 1;
        ParallelRun { number: conflicts.runs, tolerance }
    }

    /// As [`run`](Self::run), for the iteration at `point`. An access that conflicts with another iteration is an error.
    pub fn run_iteration(
        &mut self,
        run: ParallelRun,
        point: &[Datum],
        body: Region,
        arguments: &[Datum],
    ) -> Result<Exit> {
        let (place, running) = ((self.ir, self.op()), &mut self.machine.conflicts.running);
        let point = point.iter().map(|index| index.lane(0).bits().unwrap_or_default() as i64).collect();
        running.push(Rc::new(Iteration { run, place, point, outer: running.last().cloned(), depth: running.len() }));
        self.machine.memory.is_logging = true;
        let exit = self.run(body, arguments);
        self.machine.conflicts.running.pop();
        self.machine.memory.is_logging = !self.machine.conflicts.running.is_empty();
        self.machine.memory.log.get_mut().clear();
        exit
    }

    /// Checks the accesses that have been made since the last check, as the present op's.
    #[inline]
    pub(super) fn check_conflicts(&mut self) -> Result {
        if !self.machine.memory.is_logging || self.machine.memory.log.get_mut().is_empty() {
            return Ok(());
        }
        let (ir, op, machine) = (self.ir, self.op(), &mut *self.machine);
        // The threads of a kernel share their host's memory, and leave its log to the op that launched them.
        if machine.conflicts.running.is_empty() {
            return Ok(());
        }
        let mut log = machine.memory.log.take();
        for access in log.drain(..) {
            machine.conflicts.check(Touch { ir, op, writes: access.writes }, access, &machine.memory)?;
        }
        *machine.memory.log.get_mut() = log;
        Ok(())
    }
}

impl<'ir> Conflicts<'ir> {
    fn check(&mut self, touch: Touch<'ir>, access: Logged, memory: &Memory) -> Result {
        let Some(present) = self.running.last() else { return Ok(()) };
        let masks = (((1u16 << access.size) - 1) << (access.address % 8)).to_le_bytes();
        for (word, mask) in (access.address / 8..).zip(masks).filter(|(_, mask)| *mask != 0) {
            let (records, mut is_recorded) = (self.words.entry(word).or_default(), false);
            for record in records.iter_mut().filter(|record| record.mask & mask != 0) {
                let concurrent = concurrent(&record.iteration, &self.running);
                if let Some([earlier, later]) = concurrent
                    && (touch.writes || record.touch.writes)
                    && !(later.run.tolerance)(record.touch, touch)
                {
                    return Err(report((earlier, record.touch), (later, touch), &memory.describe(access)));
                }
                if record.mask == mask && record.touch.is(touch) {
                    is_recorded = true;
                    if concurrent.is_none() {
                        record.iteration = present.clone();
                    }
                }
            }
            if !is_recorded {
                // Most words are touched by one op, and there is a list for each.
                records.reserve_exact(1);
                records.push(Record { touch, mask, iteration: present.clone() });
            }
        }
        Ok(())
    }
}

impl Touch<'_> {
    /// Whether `other` is the same op doing the same.
    fn is(self, other: Touch) -> bool {
        std::ptr::eq(self.ir, other.ir) && (self.op, self.writes) == (other.op, other.writes)
    }
}

/// The two iterations of one loop that `earlier` and the `running` ones are in, if there is such a loop.
fn concurrent<'a, 'ir>(
    earlier: &'a Iteration<'ir>,
    running: &'a [Rc<Iteration<'ir>>],
) -> Option<[&'a Iteration<'ir>; 2]> {
    let mut pairs = successors(Some(earlier), |inner| inner.outer.as_deref())
        .filter_map(|earlier| Some([earlier, &**running.get(earlier.depth)?]));
    pairs.find(|[earlier, later]| earlier.run.number == later.run.number).filter(|[a, b]| !std::ptr::eq(*a, *b))
}

fn report((earlier, first): (&Iteration, Touch), (later, second): (&Iteration, Touch), element: &str) -> Diagnostic {
    let does = |iteration: &Iteration, touch: Touch| {
        let indices: Vec<String> = iteration.point.iter().map(i64::to_string).collect();
        format!("iteration ({}) {}", indices.join(", "), if touch.writes { "writes" } else { "reads" })
    };
    let (before, now, (ir, op)) = (does(earlier, first), does(later, second), later.place);
    Diagnostic::new(format!("conflict in a parallel loop: {now} {element}, which {before}"))
        .at(second.ir.location(second.op))
        .note(first.ir.location(first.op), format!("{before} it here"))
        .note(ir.location(op), "the iterations of this loop may run at once")
}
