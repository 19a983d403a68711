//! The tentative prolongation. Within each aggregate the near-nullspace is factored as `B = Q R`: the `Q`s make up the
//! prolongation, and the `R`s are the coarse level's near-nullspace.
//!
//! A vector that depends on the earlier ones within an aggregate, as a rotation does on a single node, gets a column of
//! zeros. The coarse level so keeps `count` unknowns for every node.

use rayon::prelude::*;

use super::NearNullspace;
use super::aggregates::Aggregates;
use crate::sparse::{Graph, NONE, build, finite};

/// A vector of which less than this part is left after orthogonalisation depends on the others.
const DEPENDENT: f64 = 1e-10;

/// The aggregates that a thread factors at a time.
const BATCH: usize = 256;

pub(super) struct Tentative {
    /// For each row, its aggregate and which row of `values` it has. Both are one past the last if it has none.
    pub places: Vec<[u32; 2]>,
    /// The rows of `Q`, aggregate by aggregate, and then a row of zeros.
    pub values: Vec<f64>,
    pub coarse: NearNullspace,
}

impl Tentative {
    pub fn new(aggregates: &Aggregates, near: &NearNullspace) -> Self {
        let (count, block) = (near.count, near.block);
        let members = members(aggregates);
        let (starts, nodes, _) = members.parts();
        let mut places =
            vec![[aggregates.count as u32, (nodes.len() * block) as u32]; aggregates.of_node.len() * block];
        let mut values = Vec::with_capacity((nodes.len() * block + 1) * count);
        for (index, &node) in nodes.iter().enumerate() {
            for offset in 0..block {
                let row = node as usize * block + offset;
                places[row] = [aggregates.of_node[node as usize], (index * block + offset) as u32];
                values.extend(near.values[row * count..][..count].iter().copied());
            }
        }
        values.extend(std::iter::repeat_n(0.0, count));

        let mut coarse = vec![0.0; aggregates.count * count * count];
        let (mut rest, mut batches) = (&mut values[..], Vec::new());
        for first in (0..aggregates.count).step_by(BATCH) {
            let starts = &starts[first..=aggregates.count.min(first + BATCH)];
            let length = (starts[starts.len() - 1] - starts[0]) * block * count;
            batches.push((starts, rest.split_off_mut(..length).expect("each member has its rows")));
        }
        batches.into_par_iter().zip(coarse.par_chunks_mut(BATCH * count * count)).for_each(|((starts, q), r)| {
            let place = |start: usize| (start - starts[0]) * block * count;
            for (span, r) in starts.windows(2).zip(r.chunks_mut(count * count)) {
                factor(&mut q[place(span[0])..place(span[1])], r, count);
            }
        });
        Self { places, values, coarse: NearNullspace { count, values: coarse, block: count } }
    }
}

/// The nodes of each aggregate.
fn members(aggregates: &Aggregates) -> Graph {
    let nodes = aggregates.of_node.len();
    let owners = build(
        [nodes, aggregates.count],
        nodes,
        nodes,
        || (),
        |(), node, part| match aggregates.of_node[node] {
            NONE => part.end_row(0),
            aggregate => part.single(aggregate, ()),
        },
    );
    owners.transposed()
}

/// Turns `q` into `Q` and `r` from zeros into `R`, by Gram-Schmidt done twice. Both are row-major with `count` columns.
fn factor(q: &mut [f64], r: &mut [f64], count: usize) {
    let dot = |q: &[f64], a: usize, b: usize| q.chunks_exact(count).map(|row| row[a] * row[b]).sum::<f64>();
    for column in 0..count {
        // Without this the squares could overflow or vanish.
        let scale = q.chunks_exact(count).fold(f64::MIN_POSITIVE, |scale, row| row[column].abs().max(scale));
        q.chunks_exact_mut(count).for_each(|row| row[column] /= scale);
        let before = dot(q, column, column).sqrt();
        for earlier in (0..column).chain(0..column) {
            let overlap = dot(q, earlier, column);
            q.chunks_exact_mut(count).for_each(|row| row[column] -= overlap * row[earlier]);
            r[earlier * count + column] = finite(r[earlier * count + column] + overlap * scale);
        }
        let length = if column == 0 { before } else { dot(q, column, column).sqrt() };
        let (length, reciprocal) = if length > DEPENDENT * before { (length, 1.0 / length) } else { (0.0, 0.0) };
        q.chunks_exact_mut(count).for_each(|row| row[column] *= reciprocal);
        r[column * count + column] = finite(length * scale);
    }
}
