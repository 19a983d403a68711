//! The product `P = (I - ω D⁻¹ A) T`, a node at a time.
//!
//! A node's rows reach only its own aggregate and those of its strong neighbours. Entries to other aggregates are
//! filtered out, and what they did to the near-nullspace is given to the node's own aggregate instead. For a constant
//! vector that is the usual lumping onto the diagonal, and for any vectors it keeps `P B_coarse = (I - ω D⁻¹ A) B`.

use super::NearNullspace;
use super::aggregates::Aggregates;
use super::damping::Damping;
use super::tentative::Tentative;
use crate::Csr;
use crate::sparse::{Graph, NONE, Part, build, finite};

/// Lumping is given up if it would exceed the row's magnitudes by this factor. The node's aggregate then barely
/// represents some vector.
const MOST_LUMPED: f64 = 4.0;

pub(super) struct Smoother<'a> {
    pub matrix: &'a Csr,
    pub diagonal: &'a [f64],
    pub graph: &'a Graph,
    pub aggregates: &'a Aggregates,
    pub near: &'a NearNullspace,
    pub tentative: &'a Tentative,
    pub damping: Damping,
}

struct Scratch {
    /// The aggregates that the node reaches, sorted.
    reached: Vec<u32>,
    /// For each aggregate its place in `reached`, or [`NONE`]. There is one more, for rows without an aggregate.
    slots: Vec<u32>,
    /// The filtered entries times the near-nullspace.
    lumped: Vec<f64>,
}

impl Smoother<'_> {
    pub fn prolongation(&self) -> Csr {
        // With the usual numbers of vectors known to the compiler, the innermost loops vanish.
        match self.near.count {
            1 => self.build_with(|| 1),
            2 => self.build_with(|| 2),
            3 => self.build_with(|| 3),
            6 => self.build_with(|| 6),
            count => self.build_with(|| count),
        }
    }

    fn build_with(&self, count: impl Fn() -> usize + Sync) -> Csr {
        let (shape, block) = ([self.matrix.height(), self.aggregates.count * count()], self.near.block);
        let slots = || vec![NONE; self.aggregates.count + 1];
        let scratch = || Scratch { reached: Vec::new(), slots: slots(), lumped: vec![0.0; count()] };
        build(shape, self.graph.height(), self.matrix.entries(), scratch, |scratch, node, part| {
            self.reach(node, scratch);
            for row in node * block..(node + 1) * block {
                self.write_row(row, count(), self.aggregates.is_hub[node], scratch, part);
            }
            scratch.reached.drain(..).for_each(|aggregate| scratch.slots[aggregate as usize] = NONE);
        })
    }

    #[inline(always)]
    fn reach(&self, node: usize, Scratch { reached, slots, .. }: &mut Scratch) {
        let of_node = &self.aggregates.of_node[..];
        if of_node[node] == NONE {
            return;
        }
        reached.push(of_node[node]);
        slots[of_node[node] as usize] = 0;
        // A hub's row is not smoothed: it would be dense, and the whole coarse matrix with it.
        if !self.aggregates.is_hub[node] {
            for aggregate in self.graph.neighbours(node).map(|other| of_node[other]) {
                if let Some(slot @ &mut NONE) = slots.get_mut(aggregate as usize) {
                    *slot = 0;
                    reached.push(aggregate);
                }
            }
        }
        reached.sort_unstable();
        reached.iter().enumerate().for_each(|(slot, &aggregate)| slots[aggregate as usize] = slot as u32);
    }

    #[inline(always)]
    fn write_row(&self, row: usize, count: usize, is_hub: bool, scratch: &mut Scratch, part: &mut Part) {
        let (reached, slots, lumped) = (&scratch.reached[..], &scratch.slots[..], &mut scratch.lumped[..count]);
        if reached.is_empty() {
            return part.end_row(0);
        }
        let (places, tentative) = (&self.tentative.places[..], &self.tentative.values[..]);
        let (columns, sums) = part.room(reached.len() * count);
        sums.fill(0.0);
        let (mut magnitudes, mut is_filtered) = (0.0, false);
        for (column, value) in self.matrix.pairs(row) {
            let [aggregate, place] = places[column].map(|number| number as usize);
            magnitudes += value.abs();
            if slots[aggregate] != NONE {
                add_multiple(
                    &mut sums[slots[aggregate] as usize * count..][..count],
                    value,
                    &tentative[place * count..],
                );
            } else if aggregate < self.aggregates.count {
                add_multiple(lumped, value, &self.near.values[column * count..]);
                is_filtered = true;
            }
        }
        let [aggregate, place] = places[row].map(|number| number as usize);
        let own = slots[aggregate] as usize * count;
        if is_filtered {
            self.lump(aggregate, lumped, magnitudes, &mut sums[own..own + count]);
        }
        let factor = if is_hub { 0.0 } else { self.damping.factor(self.diagonal[row], magnitudes) };
        sums.iter_mut().for_each(|sum| *sum = finite(*sum * -factor));
        add_multiple(&mut sums[own..own + count], 1.0, &tentative[place * count..]);
        for (columns, &aggregate) in columns.chunks_exact_mut(count).zip(reached) {
            columns.iter_mut().zip(aggregate * count as u32..).for_each(|(column, number)| *column = number);
        }
        part.end_row(reached.len() * count);
    }

    /// Adds to `sums` the weights `w` with `w R = lumped`, where `R` is the aggregate's factor, and clears `lumped`.
    #[inline(always)]
    fn lump(&self, aggregate: usize, lumped: &mut [f64], magnitudes: f64, sums: &mut [f64]) {
        let count = lumped.len();
        let factor = &self.tentative.coarse.values[aggregate * count * count..][..count * count];
        for (index, row) in factor.chunks_exact(count).enumerate() {
            let weight = if row[index] == 0.0 { 0.0 } else { lumped[index] / row[index] };
            lumped[index] = weight;
            add_multiple(&mut lumped[index + 1..], -weight, &row[index + 1..]);
        }
        if lumped.iter().all(|weight| weight.abs() <= MOST_LUMPED * magnitudes) {
            add_multiple(sums, 1.0, lumped);
        }
        lumped.fill(0.0);
    }
}

/// Adds a multiple of the first of the `terms`, as many as there are `sums`.
#[inline(always)]
fn add_multiple(sums: &mut [f64], factor: f64, terms: &[f64]) {
    let terms = &terms[..sums.len()];
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
}
