//! Immediate dominators, by Lengauer and Tarjan's algorithm with path compression.
//!
//! It takes near-linear time on any graph. The simpler iterative algorithm is quadratic on a common one: a long row of
//! checks that all jump to one exit.

use smallvec::SmallVec;

/// A node that the search has reached. Nodes are numbered in the order that it reached them.
struct Node {
    /// Its number in the caller's graph.
    original: usize,
    /// Its parent in the search, until path compression moves this further up.
    ancestor: usize,
    semidominator: usize,
    /// The node with the least semidominator on the path from here up to, but without, `ancestor`.
    least: usize,
    dominator: usize,
    /// The nodes that this one semidominates.
    bucket: SmallVec<[usize; 2]>,
}

/// For each of `count` nodes, the nearest other that is on every path from node 0. Unreachable nodes have none.
pub(crate) fn immediate_dominators<I: Iterator<Item = usize>>(
    count: usize,
    successors: impl Fn(usize) -> I,
) -> Vec<Option<usize>> {
    let (mut nodes, mut numbers) = (Vec::new(), vec![None; count]);
    let mut predecessors = vec![SmallVec::<[usize; 2]>::new(); count];
    let mut pending = vec![(0, 0)];
    while let Some((original, ancestor)) = pending.pop() {
        predecessors[original].push(ancestor);
        if numbers[original].is_none() {
            let own = *numbers[original].insert(nodes.len());
            let bucket = SmallVec::new();
            nodes.push(Node { original, ancestor, semidominator: own, least: own, dominator: 0, bucket });
            pending.extend(successors(original).map(|successor| (successor, own)));
        }
    }
    for node in (1..nodes.len()).rev() {
        for below in std::mem::take(&mut nodes[node].bucket) {
            let least = least_above(&mut nodes, below, node);
            nodes[below].dominator = if nodes[least].semidominator < node { least } else { node };
        }
        for &predecessor in &predecessors[nodes[node].original] {
            let least = least_above(&mut nodes, predecessor, node);
            nodes[node].semidominator = nodes[node].semidominator.min(nodes[least].semidominator);
        }
        let semidominator = nodes[node].semidominator;
        nodes[semidominator].bucket.push(node);
    }
    let mut dominators = vec![None; count];
    for node in 1..nodes.len() {
        if nodes[node].dominator != nodes[node].semidominator {
            nodes[node].dominator = nodes[nodes[node].dominator].dominator;
        }
        dominators[nodes[node].original] = Some(nodes[nodes[node].dominator].original);
    }
    dominators
}

/// Of `start` and its ancestors that come after `current`, the one with the least semidominator.
fn least_above(nodes: &mut [Node], start: usize, current: usize) -> usize {
    let (mut path, mut top) = (SmallVec::<[usize; 8]>::new(), start);
    while nodes[top].ancestor > current {
        path.push(top);
        top = nodes[top].ancestor;
    }
    while let Some(node) = path.pop() {
        if nodes[nodes[top].least].semidominator < nodes[nodes[node].least].semidominator {
            nodes[node].least = nodes[top].least;
        }
        (nodes[node].ancestor, top) = (nodes[top].ancestor, node);
    }
    nodes[start].least
}

#[cfg(test)]
mod tests {
    use std::hash::BuildHasher;

    use super::*;

    /// Whether a path leads from node 0 to `goal` without passing `avoided`.
    fn reaches(edges: &[Vec<usize>], goal: usize, avoided: Option<usize>) -> bool {
        let (mut seen, mut pending) = (vec![false; edges.len()], vec![0]);
        while let Some(node) = pending.pop() {
            if Some(node) != avoided && !std::mem::replace(&mut seen[node], true) {
                pending.extend(&edges[node]);
            }
        }
        seen[goal]
    }

    #[test]
    fn dominators_are_the_nodes_that_no_path_avoids() {
        for seed in 0..1500usize {
            let count = 2 + seed % 11;
            let random = |key: (usize, usize)| {
                std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::new().hash_one((seed, key)) as usize
            };
            let targets = |node| (0..=random((node, 9)) % 3).map(|edge| random((node, edge)) % count).collect();
            let edges: Vec<Vec<usize>> = (0..count).map(targets).collect();
            let parents = immediate_dominators(count, |node| edges[node].iter().copied());
            for node in 0..count {
                let mut found: Vec<_> = std::iter::successors(parents[node], |&above| parents[above]).collect();
                found.sort_unstable();
                let dominates = |&other: &usize| {
                    other != node && reaches(&edges, node, None) && !reaches(&edges, node, Some(other))
                };
                assert_eq!(found, (0..count).filter(dominates).collect::<Vec<_>>(), "node {node} of {edges:?}");
            }
        }
    }
}
