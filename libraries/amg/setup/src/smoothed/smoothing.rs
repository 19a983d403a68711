//! The product `P = (I - ω D⁻¹ A) T`, a node at a time.
//!
//! A node's rows reach only its own aggregate and those of its strong neighbours. Entries to other aggregates are
//! filtered out, and what they did to the near-nullspace is given to the node's own aggregate instead. For a constant
//! vector that is the usual lumping onto the diagonal, and for any vectors it keeps `P B_coarse = (I - ω D⁻¹ A) B`.

use std::hint::select_unpredictable;
use std::iter::repeat_n;

use super::NearNullspace;
use super::aggregates::Aggregates;
use super::damping::Damping;
use super::tentative::Tentative;
use crate::Csr;
use crate::sparse::{Graph, NONE, Part, add_multiple, build, finite};

/// Lumping is given up if it would add more than this to a weight. The node's aggregate then barely represents some
/// vector.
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
    /// For each aggregate its place in `reached`, or [`NONE`].
    slots: Vec<u32>,
    /// The filtered entries times the near-nullspace.
    lumped: Vec<f64>,
}

impl Smoother<'_> {
    pub fn prolongation(&self) -> Csr {
        // With the usual numbers of vectors known to the compiler, the innermost loops vanish.
        match (self.near.count, self.near.block) {
            (1, 1) => {
                let write = |terms: &mut Part, row, part: &mut Part| self.write_scalar_row(row, terms, part);
                build(self.shape(), self.matrix.height(), self.matrix.entries(), Part::default, write)
            }
            (2, _) => self.by_nodes(|| 2),
            (3, _) => self.by_nodes(|| 3),
            (6, _) => self.by_nodes(|| 6),
            (count, _) => self.by_nodes(|| count),
        }
    }

    fn shape(&self) -> [usize; 2] {
        [self.matrix.height(), self.aggregates.count * self.near.count]
    }

    /// `-ω / a_ii`. A hub's row is not smoothed: it would be dense, and the whole coarse matrix with it.
    #[inline(always)]
    fn factor(&self, node: usize, row: usize) -> f64 {
        let magnitudes = self.matrix.row(row).1.iter().map(|value| value.abs()).sum();
        if self.aggregates.is_hub[node] { 0.0 } else { -self.damping.factor(self.diagonal[row], magnitudes) }
    }

    /// With one unknown and one vector a row has so few aggregates that it is quickest to scan its terms for each.
    #[inline(always)]
    fn write_scalar_row(&self, row: usize, terms: &mut Part, part: &mut Part) {
        let (of_node, near, reciprocals) =
            (&self.aggregates.of_node[..], &self.near.values[..], &self.tentative.reciprocals[..]);
        let (own, factor) = (of_node[row], self.factor(row, row));
        if own == NONE {
            return part.end_row(0);
        } else if factor == 0.0 {
            return part.single(own, finite(near[row] * reciprocals[own as usize]));
        }
        let (columns, values) = self.matrix.row(row);
        let (targets, terms) = terms.room(columns.len());
        let mut next = own;
        for (((target, term), &column), &value) in targets.iter_mut().zip(&mut *terms).zip(columns).zip(values) {
            (*target, *term) = (of_node[column as usize], value * factor * near[column as usize]);
            next = next.min(*target);
        }
        if self.graph.columns(row).len() + 1 < columns.len() {
            next = self.filter(row, targets, terms);
        }
        let ((columns, weights), mut count) = (part.room(columns.len() + 1), 0);
        while next != NONE {
            let (aggregate, mut sum) = (next, if next == own { near[row] } else { 0.0 });
            // Counted from just after this aggregate, those up to it wrap round to beyond all the others.
            let mut gap = NONE - aggregate - 1;
            for (&target, &term) in targets.iter().zip(&*terms) {
                sum += f64::from_bits(select_unpredictable(target == aggregate, term.to_bits(), 0));
                gap = gap.min(target.wrapping_sub(aggregate + 1));
            }
            (columns[count], weights[count]) = (aggregate, finite(sum * reciprocals[aggregate as usize]));
            (next, count) = (aggregate + 1 + gap, count + 1);
        }
        part.end_row(count);
    }

    /// Sends a scalar row's weak terms to its own aggregate, and returns the least aggregate that is left.
    fn filter(&self, row: usize, targets: &mut [u32], terms: &[f64]) -> u32 {
        let own = self.aggregates.of_node[row];
        let (mut strong, reciprocal) =
            (self.graph.columns(row).iter().peekable(), self.tentative.reciprocals[own as usize]);
        for ((target, term), column) in targets.iter_mut().zip(terms).zip(self.matrix.columns(row)) {
            if strong.next_if_eq(&column).is_none() && *target != NONE {
                *target = if (term * reciprocal).abs() <= MOST_LUMPED { own } else { NONE };
            }
        }
        targets.iter().fold(own, |least, &target| least.min(target))
    }

    fn by_nodes(&self, count: impl Fn() -> usize + Sync) -> Csr {
        let block = self.near.block;
        let of_row: Vec<u32> = self.aggregates.of_node.iter().flat_map(|&number| repeat_n(number, block)).collect();
        let slots = || vec![NONE; self.aggregates.count];
        let scratch = || Scratch { reached: Vec::new(), slots: slots(), lumped: vec![0.0; count()] };
        build(self.shape(), self.graph.height(), self.matrix.entries(), scratch, |scratch, node, part| {
            self.reach(node, scratch);
            for row in node * block..(node + 1) * block {
                let length = scratch.reached.len() * count();
                let (columns, weights) = part.room(length);
                for (columns, &aggregate) in columns.chunks_exact_mut(count()).zip(&scratch.reached) {
                    columns.iter_mut().zip(aggregate * count() as u32..).for_each(|(column, number)| *column = number);
                }
                if length > 0 {
                    self.weigh(row, self.factor(node, row), &count, &of_row, scratch, weights);
                }
                part.end_row(length);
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

    /// Finds a row's weights for the aggregates that its node reaches.
    #[inline(never)]
    fn weigh(
        &self,
        row: usize,
        factor: f64,
        count: impl Fn() -> usize,
        of_row: &[u32],
        scratch: &mut Scratch,
        weights: &mut [f64],
    ) {
        let (count, near) = (count(), &self.near.values[..]);
        let (slots, lumped, mut is_filtered) = (&scratch.slots[..], &mut scratch.lumped[..count], false);
        let own = slots[of_row[row] as usize] as usize * count;
        weights.fill(0.0);
        weights[own..][..count].copy_from_slice(&near[row * count..][..count]);
        for (column, value) in self.matrix.pairs(row) {
            let terms = &near[column * count..][..count];
            match slots.get(of_row[column] as usize) {
                None => {}
                Some(&NONE) => {
                    add_multiple(lumped, value * factor, terms);
                    is_filtered = true;
                }
                Some(&slot) => add_multiple(&mut weights[slot as usize * count..][..count], value * factor, terms),
            }
        }
        for (weights, &aggregate) in weights.chunks_exact_mut(count).zip(&scratch.reached) {
            self.tentative.divide(aggregate as usize, weights);
        }
        if is_filtered {
            self.tentative.divide(of_row[row] as usize, lumped);
            if lumped.iter().all(|weight| weight.abs() <= MOST_LUMPED) {
                add_multiple(&mut weights[own..][..count], 1.0, lumped);
            }
            lumped.fill(0.0);
        }
    }
}
