//! The first pass of Ruge and Stüben, within one block of rows.
//!
//! The open point of greatest measure becomes coarse, and its dependants become fine. A measure counts a point's open
//! dependants once and its fine ones twice, so the coarse points advance as a front and pack evenly.
//!
//! There is a queue for each measure. A point whose measure changes joins another queue without leaving the old one,
//! and is passed over there.

use super::splitting::{Links, State};

/// Measures from this one up share a queue, so that a dense column does not need one for each of its entries.
const HIGHEST: usize = 255;

/// First in, first out: the point that reached a measure first is in line with the coarse points before it.
#[derive(Default)]
struct Queue {
    points: Vec<u32>,
    taken: usize,
}

struct Candidates<'a> {
    /// For each open point. It is 0 for the others.
    measures: &'a mut [u32],
    queues: &'a mut [Queue; HIGHEST + 1],
    /// No queue above this one has any points.
    top: usize,
}

impl Candidates<'_> {
    #[inline(always)]
    fn set(&mut self, point: usize, measure: u32) {
        self.measures[point] = measure;
        let queue = HIGHEST.min(measure as usize);
        self.queues[queue].points.push(point as u32);
        self.top = self.top.max(queue);
    }

    /// Changes the measure of a point, if it is open and in the block.
    #[inline(always)]
    fn change(&mut self, point: usize, step: i32) {
        if let Some(&measure @ 1..) = self.measures.get(point) {
            self.set(point, measure.wrapping_add_signed(step));
        }
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<usize> {
        while self.top > 0 {
            let queue = &mut self.queues[self.top];
            let is_current = |&point: &u32| HIGHEST.min(self.measures[point as usize] as usize) == self.top;
            if let Some(passed) = queue.points[queue.taken..].iter().position(is_current) {
                queue.taken += passed + 1;
                return Some(queue.points[queue.taken - 1] as usize);
            }
            queue.points.clear();
            queue.taken = 0;
            self.top -= 1;
        }
        None
    }
}

/// Decides the points from `first` on, which `states` covers. Those that no open or fine point needs stay open.
#[inline(never)]
pub(super) fn first_pass(links: Links, first: usize, states: &mut [State]) {
    let (sources, dependants) = (links.sources.rows(), links.dependants.rows());
    let (mut measures, mut queues) = (vec![0; states.len()], std::array::from_fn(|_| Queue::default()));
    let mut candidates = Candidates { measures: &mut measures, queues: &mut queues, top: 0 };
    for point in (0..states.len()).filter(|&point| states[point] == State::Open) {
        candidates.set(point, dependants.row(first + point).0.len() as u32);
    }
    // A point outside the block gets a number beyond its end.
    let local = |&point: &u32| (point as usize).wrapping_sub(first);
    let mut fresh = Vec::new();
    while let Some(coarse) = candidates.pop() {
        (states[coarse], candidates.measures[coarse]) = (State::Coarse, 0);
        for fine in dependants.row(first + coarse).0.iter().map(local) {
            if states.get(fine) == Some(&State::Open) {
                (states[fine], candidates.measures[fine]) = (State::Fine, 0);
                fresh.push(sources.row(first + fine).0);
            }
        }
        for needed in fresh.drain(..) {
            needed.iter().map(local).for_each(|source| candidates.change(source, 1));
        }
        if !links.are_mutual() {
            sources.row(first + coarse).0.iter().map(local).for_each(|source| candidates.change(source, -1));
        }
    }
}
