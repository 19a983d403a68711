//! The tentative prolongation. Within each aggregate the near-nullspace is factored as `B = Q R`: the `Q`s make up the
//! prolongation, and the `R`s are the coarse level's near-nullspace. Only `R` is kept, since any combination of rows of
//! `Q` is the same combination of rows of `B`, divided by `R`.
//!
//! A vector that depends on the earlier ones within an aggregate, as a rotation does on a single node, gets a column of
//! zeros. The coarse level so keeps `count` unknowns for every node.

use rayon::prelude::*;

use super::NearNullspace;
use super::aggregates::Aggregates;
use crate::sparse::{assignment, finite};

/// A vector of which less than this part is left after orthogonalisation depends on the others.
const DEPENDENT: f64 = 1e-10;

/// The fewest aggregates that are worth handing to another thread.
const BATCH: usize = 128;

pub(super) struct Tentative {
    pub coarse: NearNullspace,
    /// Of the diagonals of the `R`s, with 0 for a dependent vector.
    pub reciprocals: Vec<f64>,
}

impl Tentative {
    pub fn new(aggregates: &Aggregates, near: &NearNullspace) -> Self {
        let count = near.count;
        let values = if count == 1 { lengths(aggregates, near) } else { factors(aggregates, near) };
        let diagonals = values.chunks(count * count).flat_map(|factor| factor.iter().step_by(count + 1));
        let reciprocals = diagonals.map(|&value| if value.is_normal() { 1.0 / value } else { 0.0 }).collect();
        Self { coarse: NearNullspace { count, values, block: count }, reciprocals }
    }

    /// Divides a row by an aggregate's `R`, from the right.
    #[inline(always)]
    pub fn divide(&self, aggregate: usize, row: &mut [f64]) {
        let count = row.len();
        let factor = &self.coarse.values[aggregate * count * count..][..count * count];
        let reciprocals = &self.reciprocals[aggregate * count..][..count];
        for column in 0..count {
            let known = (0..column).map(|earlier| row[earlier] * factor[earlier * count + column]);
            row[column] = finite(known.fold(row[column], |rest, term| rest - term) * reciprocals[column]);
        }
    }
}

/// The `R`s of a single vector, which need no lists of members.
fn lengths(aggregates: &Aggregates, near: &NearNullspace) -> Vec<f64> {
    let scale = greatest(&near.values);
    let (mut sums, reciprocal) = (vec![0.0; aggregates.count], 1.0 / scale);
    for (&aggregate, values) in aggregates.of_node.iter().zip(near.values.chunks_exact(near.block)) {
        if let Some(sum) = sums.get_mut(aggregate as usize) {
            values.iter().for_each(|value| *sum += (value * reciprocal).powi(2));
        }
    }
    sums.into_iter().map(|sum: f64| finite(sum.sqrt() * scale)).collect()
}

fn factors(aggregates: &Aggregates, near: &NearNullspace) -> Vec<f64> {
    let (count, block) = (near.count, near.block);
    let members = assignment(&aggregates.of_node, aggregates.count, ()).transposed();
    let mut factors = vec![0.0; aggregates.count * count * count];
    let each = factors.par_chunks_mut(count * count).with_min_len(BATCH).enumerate();
    each.for_each_init(Vec::new, |vectors, (aggregate, factor)| {
        let height = members.columns(aggregate).len() * block;
        vectors.resize(height * count, 0.0);
        let rows = members.neighbours(aggregate).flat_map(|node| node * block..(node + 1) * block);
        rows.enumerate().for_each(|(place, row)| {
            for (vector, &value) in near.values[row * count..][..count].iter().enumerate() {
                vectors[vector * height + place] = value;
            }
        });
        orthogonalise(vectors, factor, count);
    });
    factors
}

/// Modified Gram-Schmidt, whose `R` is as accurate as any. The vectors lie end to end, and `factor` is row-major.
fn orthogonalise(vectors: &mut [f64], factor: &mut [f64], count: usize) {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let multiply = |vector: &mut [f64], by: f64| vector.iter_mut().for_each(|value| *value *= by);
    let height = vectors.len() / count;
    for column in 0..count {
        let (done, rest) = vectors.split_at_mut(column * height);
        let vector = &mut rest[..height];
        let scale = greatest(vector);
        multiply(vector, 1.0 / scale);
        let before = dot(vector, vector).sqrt();
        for (index, earlier) in done.chunks_exact(height).enumerate() {
            let overlap = dot(earlier, vector);
            vector.iter_mut().zip(earlier).for_each(|(value, earlier)| *value -= overlap * earlier);
            factor[index * count + column] = finite(overlap * scale);
        }
        let length = dot(vector, vector).sqrt();
        let (length, reciprocal) = if length > DEPENDENT * before { (length, 1.0 / length) } else { (0.0, 0.0) };
        multiply(vector, reciprocal);
        factor[column * count + column] = finite(length * scale);
    }
}

/// What to divide by, so that squares neither overflow nor vanish.
fn greatest(values: &[f64]) -> f64 {
    values.iter().fold(f64::MIN_POSITIVE, |most, value| if value.abs() > most { value.abs() } else { most })
}
