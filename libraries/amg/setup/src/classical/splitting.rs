//! Splits the points into coarse and fine ones.
//!
//! PMIS works in rounds: an open point becomes coarse if it outweighs its open neighbours, and those that depend on it
//! become fine. A weight is the number of dependants, with ties broken by a hash. HMIS starts from the first pass of
//! Ruge and Stüben instead, which packs coarse points far more regularly but is sequential. It runs in each block of
//! rows by itself, and PMIS mends the seams.

use rayon::prelude::*;

use super::first_pass::first_pass;
use crate::sparse::{GRAIN, Graph, NONE};
use crate::{Classical, Interpolation, Selector};

/// A matrix with more rows than this is cut into blocks, up to [`MOST_BLOCKS`]. Each seam costs some convergence.
const BLOCK: usize = 1 << 16;
const MOST_BLOCKS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Open,
    Coarse,
    Fine,
}

/// The strong entries, both ways.
#[derive(Clone, Copy)]
pub(super) struct Links<'a> {
    /// The points on which each depends.
    pub sources: &'a Graph,
    /// The points that depend on each.
    pub dependants: &'a Graph,
}

pub(super) struct Splitting {
    /// Each point's number on the coarse level, or [`NONE`].
    pub numbers: Vec<u32>,
    pub count: usize,
}

impl Splitting {
    pub fn new(sources: &Graph, options: &Classical) -> Self {
        let transposed = (!looks_symmetric(sources)).then(|| sources.transposed());
        let links = Links { sources, dependants: transposed.as_ref().unwrap_or(sources) };
        let mut count = 0;
        let number = |state| {
            count += u32::from(state == State::Coarse);
            if state == State::Coarse { count - 1 } else { NONE }
        };
        let numbers = links.split(options).into_iter().map(number).collect();
        Self { numbers, count: count as usize }
    }
}

impl Links<'_> {
    /// Whether each point's dependants are its sources.
    pub fn are_mutual(self) -> bool {
        std::ptr::eq(self.sources, self.dependants)
    }

    fn split(self, options: &Classical) -> Vec<State> {
        let points = self.sources.height();
        // A point on which none depends is of no use as a coarse one, unless it could not be interpolated otherwise.
        let reaches_far = options.interpolation == Interpolation::DistanceTwo;
        let first_state = |point| {
            let is_idle = reaches_far && self.dependants.columns(point).is_empty();
            if is_idle || self.sources.columns(point).is_empty() { State::Fine } else { State::Open }
        };
        let mut states: Vec<State> = self.sources.each_row().map(first_state).collect();
        if options.selector == Selector::Hmis {
            let block = points.div_ceil(points.div_ceil(BLOCK).min(MOST_BLOCKS));
            states.par_chunks_mut(block).enumerate().for_each(|(index, part)| first_pass(self, index * block, part));
            if block < points {
                self.reopen_seams(&mut states, block);
            }
        }
        self.finish(&mut states);
        states
    }

    /// Takes back the coarse points that depend on one in an earlier block, and the fine points that relied on them.
    fn reopen_seams(self, states: &mut [State], block: usize) {
        let clashes = |first: usize| {
            let states = &*states;
            (first..states.len().min(first + block)).filter(move |&point| {
                let mut earlier = self.sources.neighbours(point).take_while(|&source| source < first);
                states[point] == State::Coarse && earlier.any(|source| states[source] == State::Coarse)
            })
        };
        let clashes: Vec<usize> = (block..states.len()).into_par_iter().step_by(block).flat_map_iter(clashes).collect();
        for point in clashes {
            states[point] = State::Open;
            for dependant in self.dependants.neighbours(point) {
                if states[dependant] == State::Fine {
                    states[dependant] = State::Open;
                }
            }
        }
    }

    /// Decides the open points by PMIS.
    fn finish(self, states: &mut [State]) {
        let mut open: Vec<u32> = (0..states.len() as u32).filter(|&i| states[i as usize] == State::Open).collect();
        if open.is_empty() {
            return;
        }
        let weigh = |point| (self.dependants.columns(point).len() as u64) << 32 | u64::from(scramble(point as u32));
        let weights: Vec<u64> = self.sources.each_row().map(weigh).collect();
        while !open.is_empty() {
            settle(&mut open, states, State::Fine, |point, states| {
                self.sources.neighbours(point).any(|source| states[source] == State::Coarse)
            });
            settle(&mut open, states, State::Coarse, |point, states| {
                let yields = |other: usize| (states[other] != State::Open) | (weights[other] < weights[point]);
                self.sources.neighbours(point).all(yields)
                    && (self.are_mutual() || self.dependants.neighbours(point).all(yields))
            });
        }
    }
}

/// Gives a state to the open points that pass a test. All are tested before any is changed.
fn settle(open: &mut Vec<u32>, states: &mut [State], state: State, test: impl Fn(usize, &[State]) -> bool + Sync) {
    let passed: Vec<bool> = open.par_iter().with_min_len(GRAIN).map(|&point| test(point as usize, states)).collect();
    let mut count = 0;
    for (place, passed) in passed.into_iter().enumerate() {
        let point = open[place];
        states[point as usize] = if passed { state } else { State::Open };
        open[count] = point;
        count += usize::from(!passed);
    }
    open.truncate(count);
}

/// Whether a hash that changes sign when a link is reversed sums to 0. That is several times cheaper than transposing,
/// and a collision would only make the splitting a little worse.
fn looks_symmetric(graph: &Graph) -> bool {
    let row_sum = |point: usize| {
        let hash = |other: usize| {
            let mixed = ((point + other) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            (mixed ^ mixed >> 32).wrapping_mul(point.wrapping_sub(other) as u64)
        };
        graph.neighbours(point).map(hash).fold(0, u64::wrapping_add)
    };
    graph.each_row().map(row_sum).reduce(|| 0, u64::wrapping_add) == 0
}

/// A permutation of the integers that looks random, so no two weights are equal.
fn scramble(number: u32) -> u32 {
    (0..3).fold(number, |bits, _| (bits ^ bits >> 15).wrapping_mul(0x9e37_79b1))
}
