//! Joins nodes into aggregates.
//!
//! In the order of the rows, a node whose strong neighbours are all free founds an aggregate with them. The remaining
//! nodes then join a neighbour's. A node without neighbours is left to the smoother.
//!
//! A hub, such as the row of a global constraint, would draw everything into one aggregate. It gets its own instead.

use std::ops::Range;

use rayon::prelude::*;

use crate::Csr;
use crate::sparse::{GRAIN, Graph, NONE, build, build_rows};

/// A hub has this many times the mean number of neighbours, and at least [`LEAST_HUB`].
const HUB_FACTOR: usize = 10;
const LEAST_HUB: usize = 64;

/// For each node, the other nodes to which it has a strong entry.
pub(super) fn strong_nodes(matrix: &Csr, diagonal: &[f64], block: usize, strength: f64) -> Graph {
    if strength <= 0.0 || strength.is_nan() {
        return node_graph(matrix, block, |_, _, value| value != 0.0);
    }
    let scales: Vec<f64> = matrix.each_row().map(|row| diagonal[row].abs().sqrt().recip()).collect();
    let size = |row: usize, column: usize, value: f64| value.abs() * scales[row] * scales[column];
    // Entries shrink from level to level, and a node that lost all its neighbours would get no correction.
    let limit = |rows: Range<usize>| {
        let outside = |row| {
            matrix
                .pairs(row)
                .filter(|(column, _)| !rows.contains(column))
                .map(move |(column, value)| size(row, column, value))
        };
        let greatest = rows.clone().flat_map(outside).fold(0.0, f64::max);
        if greatest >= strength { strength } else { greatest / 2.0 }
    };
    let mut limits = vec![0.0; matrix.height()];
    let nodes = limits.par_chunks_mut(block).with_min_len(GRAIN).enumerate();
    nodes.for_each(|(node, limits)| limits.fill(limit(node * block..(node + 1) * block)));
    node_graph(matrix, block, |row, column, value| value != 0.0 && size(row, column, value) >= limits[row])
}

fn node_graph(matrix: &Csr, block: usize, is_strong: impl Fn(usize, usize, f64) -> bool + Sync) -> Graph {
    let nodes = matrix.height() / block;
    if block == 1 {
        return build_rows([nodes; 2], matrix.entries(), |row, part| {
            let (strong, mut count) = (part.room(matrix.columns(row).len()).0, 0);
            for (column, value) in matrix.pairs(row) {
                if column != row && is_strong(row, column, value) {
                    strong[count] = column as u32;
                    count += 1;
                }
            }
            part.end_row(count);
        });
    }
    let node_of: Vec<u32> = matrix.each_row().map(|row| row as u32 / block as u32).collect();
    // For each node, the last one that listed it.
    build(
        [nodes; 2],
        nodes,
        matrix.entries(),
        || vec![NONE; nodes],
        |listed, node, part| {
            let rows = node * block..(node + 1) * block;
            let (strong, mut count) = (part.room(rows.clone().map(|row| matrix.columns(row).len()).sum()).0, 0);
            listed[node] = node as u32;
            for row in rows {
                for (column, value) in matrix.pairs(row) {
                    let other = node_of[column];
                    if listed[other as usize] != node as u32 && is_strong(row, column, value) {
                        (listed[other as usize], strong[count]) = (node as u32, other);
                        count += 1;
                    }
                }
            }
            strong[..count].sort_unstable();
            part.end_row(count);
        },
    )
}

pub(super) struct Aggregates {
    /// Each node's aggregate, or [`NONE`].
    pub of_node: Vec<u32>,
    pub count: usize,
    pub is_hub: Vec<bool>,
}

impl Aggregates {
    pub fn new(graph: &Graph, is_symmetric: bool) -> Self {
        let mut aggregates = Self { of_node: vec![NONE; graph.height()], count: 0, is_hub: hubs(graph, is_symmetric) };
        aggregates.found(graph);
        aggregates.of_node = graph.each_row().map(|node| aggregates.choose(graph, node)).collect();
        aggregates
    }

    fn found(&mut self, graph: &Graph) {
        let Self { of_node, count, is_hub } = self;
        for node in 0..graph.height() {
            if of_node[node] != NONE {
                continue;
            }
            // A neighbour without neighbours of its own is a fixed value, which needs no correction.
            let members = || graph.neighbours(node).filter(|&other| !is_hub[other] && !graph.columns(other).is_empty());
            if !is_hub[node] {
                if members().any(|other| of_node[other] != NONE) || members().next().is_none() {
                    continue;
                }
                members().for_each(|other| of_node[other] = *count as u32);
            }
            of_node[node] = *count as u32;
            *count += 1;
        }
    }

    /// The aggregate that a node founded or was taken into, or else that of its first neighbour, a hub's at the last.
    fn choose(&self, graph: &Graph, node: usize) -> u32 {
        if self.of_node[node] != NONE {
            return self.of_node[node];
        }
        let placed = || graph.neighbours(node).filter(|&other| self.of_node[other] != NONE);
        placed()
            .find(|&other| !self.is_hub[other])
            .or_else(|| placed().next())
            .map_or(NONE, |other| self.of_node[other])
    }
}

fn hubs(graph: &Graph, is_symmetric: bool) -> Vec<bool> {
    let linked = (0..graph.height()).filter(|&node| !graph.columns(node).is_empty()).count();
    let limit = LEAST_HUB.max(HUB_FACTOR * graph.entries() / linked.max(1));
    let mut is_hub: Vec<bool> = (0..graph.height()).map(|node| graph.columns(node).len() > limit).collect();
    if !is_symmetric {
        let mut incoming = vec![0_u32; graph.height()];
        graph.parts().1.iter().for_each(|&node| incoming[node as usize] += 1);
        is_hub.iter_mut().zip(incoming).for_each(|(is_hub, count)| *is_hub |= count as usize > limit);
    }
    is_hub
}
