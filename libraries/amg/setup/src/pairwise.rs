//! Pairwise aggregation: each point is matched with its strongest free neighbour, and so are the pairs, `passes` times.
//! The prolongation copies an aggregate's value to its points.
//!
//! Matching is greedy and in the order of the rows, which makes regular boxes on a grid. It runs in blocks of rows in
//! parallel, and then once more for the points left over. A point that finds no partner joins its strongest
//! neighbour's aggregate, and one that has no neighbours is left to the smoother.

use rayon::prelude::*;

use crate::level::is_useful;
use crate::sparse::{NONE, assignment};
use crate::{Csr, Pairwise, galerkin};

/// The rows in a block.
const BLOCK: usize = 1 << 15;

/// A partner's coupling must reach this part of the row's strongest.
const ACCEPTABLE: f64 = 0.25;

/// Couplings within this factor count as equal, so that rounding does not break up a regular pattern.
const TIE: f64 = 1.0 + 1e-6;

pub(crate) fn prolongation(matrix: &Csr, options: &Pairwise) -> Option<Csr> {
    let (mut aggregates, mut count) = pair_up(matrix, false);
    let (mut latest, mut coarse) = (aggregates.clone(), None);
    for _ in 1..options.passes {
        let step = assignment(&latest, count, 1.0);
        let paired = coarse.insert(galerkin(&step.transposed(), coarse.as_ref().unwrap_or(matrix), &step));
        let before = count;
        (latest, count) = pair_up(paired, true);
        aggregates.iter_mut().filter(|number| **number != NONE).for_each(|number| *number = latest[*number as usize]);
        if count == before {
            break;
        }
    }
    is_useful(matrix.height(), count).then(|| assignment(&aggregates, count, 1.0))
}

/// Each point's aggregate, and how many there are. A point without neighbours gets one only if `keeps_lone`.
fn pair_up(matrix: &Csr, keeps_lone: bool) -> (Vec<u32>, usize) {
    // The first point of each pair leads both.
    let mut leaders = vec![NONE; matrix.height()];
    let has_neighbours = |point| matrix.pairs(point).any(|(other, value)| other != point && value != 0.0);
    let coupled: Vec<bool> = matrix.each_row().map(has_neighbours).collect();
    let blocks = leaders.par_chunks_mut(BLOCK).enumerate();
    blocks.for_each(|(index, part)| match_greedily(matrix, &coupled, index * BLOCK, part));
    if leaders.len() > BLOCK {
        match_greedily(matrix, &coupled, 0, &mut leaders);
    }
    for point in 0..leaders.len() {
        if leaders[point] == NONE {
            leaders[point] = match strongest(matrix, point, |other| leaders[other] != NONE) {
                Some(other) => leaders[other],
                None if coupled[point] || keeps_lone => point as u32,
                None => NONE,
            };
        }
    }
    let (mut numbers, mut count) = (vec![NONE; leaders.len()], 0);
    for leader in leaders.iter_mut().filter(|leader| **leader != NONE) {
        let number = &mut numbers[*leader as usize];
        if *number == NONE {
            (*number, count) = (count, count + 1);
        }
        *leader = *number;
    }
    (leaders, count as usize)
}

/// Pairs the free points from `first` on, which `leaders` covers, among themselves.
fn match_greedily(matrix: &Csr, coupled: &[bool], first: usize, leaders: &mut [u32]) {
    for point in first..first + leaders.len() {
        if leaders[point - first] != NONE {
            continue;
        }
        let is_free = |other: usize| leaders.get(other.wrapping_sub(first)) == Some(&NONE) && coupled[other];
        if let Some(other) = strongest(matrix, point, is_free) {
            (leaders[point - first], leaders[other - first]) = (point as u32, point as u32);
        }
    }
}

/// The strongest acceptable neighbour that passes a test.
///
/// Entries of the opposite sign to the diagonal count, or all entries in a row that has none of those.
#[inline]
fn strongest(matrix: &Csr, point: usize, test: impl Fn(usize) -> bool) -> Option<usize> {
    let opposite = -1.0_f64.copysign(matrix.get(point, point));
    let search = |sign: f64| {
        let (mut best, mut best_coupling, mut greatest) = (None, 0.0, 0.0);
        for (other, value) in matrix.pairs(point).filter(|&(other, _)| other != point) {
            let coupling = sign * value;
            greatest = if coupling > greatest { coupling } else { greatest };
            if coupling > TIE * best_coupling && test(other) {
                (best, best_coupling) = (Some(other), coupling);
            }
        }
        (best.filter(|_| best_coupling >= ACCEPTABLE * greatest), greatest > 0.0)
    };
    match search(opposite) {
        (_, false) => search(-opposite).0,
        (found, true) => found,
    }
}
