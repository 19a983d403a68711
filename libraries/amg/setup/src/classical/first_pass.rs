//! The first pass of Ruge and Stüben, within one block of rows.
//!
//! The open point of greatest measure becomes coarse, and its dependants become fine. A measure counts a point's open
//! dependants once and its fine ones twice, so the coarse points advance as a front and pack evenly.
//!
//! There is a queue for each measure. A point whose measure changes joins another queue without leaving the old one,
//! and is passed over there.

use std::collections::VecDeque;

use super::splitting::{Links, State};

/// Measures from this one up share a queue, so that a dense column does not need one for each of its entries.
const HIGHEST: u32 = 1023;

struct Queues {
    /// For each open point. It is 0 for the others.
    measures: Vec<u32>,
    queues: Vec<VecDeque<u32>>,
    /// No queue above this one has any points.
    top: usize,
}

impl Queues {
    #[inline(always)]
    fn set(&mut self, point: usize, measure: u32) {
        self.measures[point] = measure;
        let queue = measure.min(HIGHEST) as usize;
        self.queues[queue].push_back(point as u32);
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
            match self.queues[self.top].pop_front() {
                Some(point) if self.measures[point as usize].min(HIGHEST) as usize == self.top => {
                    return Some(point as usize);
                }
                Some(_) => {}
                None => self.top -= 1,
            }
        }
        None
    }
}

/// Decides the points from `first` on, which `states` covers. Those that no open or fine point needs stay open.
pub(super) fn first_pass(links: Links, first: usize, states: &mut [State]) {
    let queues = vec![VecDeque::new(); HIGHEST as usize + 1];
    let mut queues = Queues { measures: vec![0; states.len()], queues, top: 0 };
    for point in (0..states.len()).filter(|&point| states[point] == State::Open) {
        queues.set(point, links.dependants.columns(first + point).len() as u32);
    }
    // A point outside the block gets a number beyond its end.
    let local = |point: usize| point.wrapping_sub(first);
    while let Some(coarse) = queues.pop() {
        (states[coarse], queues.measures[coarse]) = (State::Coarse, 0);
        let mut fresh = Vec::new();
        for fine in links.dependants.neighbours(first + coarse).map(local) {
            if states.get(fine) == Some(&State::Open) {
                (states[fine], queues.measures[fine]) = (State::Fine, 0);
                fresh.push(fine);
            }
        }
        for fine in fresh {
            links.sources.neighbours(first + fine).for_each(|source| queues.change(local(source), 1));
        }
        links.sources.neighbours(first + coarse).for_each(|source| queues.change(local(source), -1));
    }
}
