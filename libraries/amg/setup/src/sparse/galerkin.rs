//! The Galerkin product `R A P`, a row at a time: a row of `R A` is summed, multiplied by `P`, and forgotten, so no
//! intermediate matrix is stored.
//!
//! Smoothed aggregation with `K` vectors gives `R` runs of `K` rows with one pattern, and `P` runs of `K` adjacent
//! columns. Such rows are done together, which divides the index work by `K` in the first product and `K²` in the
//! second.

use std::array::from_fn;

use rayon::prelude::*;

use super::accumulator::BlockAccumulator;
use super::{Accumulator, Csr, GRAIN, Part, add_multiple, build, finite, write_sorted};

/// A product this much smaller than its terms is rounding noise.
const NOISE: f64 = 1e-12;

/// `R A P`. Entries that come to exactly 0 may be left out, so the pattern can change with the values.
///
/// A coarse unknown can be left with no equation: `P` does not use it, or it stands for the whole of a floating part
/// of the problem. It then gets a diagonal entry on the scale of `A`, which smoothers can divide by. Its right-hand
/// side is 0 in any consistent system, so the cycle is unchanged.
///
/// # Panics
/// If the shapes do not fit.
pub fn galerkin(restriction: &Csr, matrix: &Csr, prolongation: &Csr) -> Csr {
    assert_eq!([restriction.width(), prolongation.height()], matrix.shape(), "R and P must fit the matrix");
    let factors = Factors { restriction, matrix, prolongation };
    let attempts = [
        Factors::by_blocks::<6>,
        Factors::by_blocks::<5>,
        Factors::by_blocks::<4>,
        Factors::by_blocks::<3>,
        Factors::by_blocks::<2>,
    ];
    attempts.iter().find_map(|attempt| attempt(factors)).unwrap_or_else(|| factors.by_rows())
}

#[derive(Clone, Copy)]
struct Factors<'a> {
    restriction: &'a Csr,
    matrix: &'a Csr,
    prolongation: &'a Csr,
}

impl Factors<'_> {
    fn shape(self) -> [usize; 2] {
        [self.restriction.height(), self.prolongation.width()]
    }

    fn work(self) -> usize {
        self.restriction.entries() * self.matrix.entries().div_ceil(self.matrix.height().max(1))
    }

    fn by_rows(self) -> Csr {
        let Self { restriction, matrix, prolongation } = self;
        let scratch = || (Accumulator::new(matrix.width()), Accumulator::new(prolongation.width()));
        build(self.shape(), restriction.height(), self.work(), scratch, |(fine, coarse), row, part| {
            let (columns, values) =
                coarse.multiply(fine.multiply(restriction.row(row), matrix.rows()), prolongation.rows());
            let is_alone = columns.iter().all(|&column| column as usize == row);
            match is_alone.then(|| self.stand_in(row, values.first().copied().unwrap_or(0.0))).flatten() {
                Some(diagonal) => part.single(row as u32, diagonal),
                None => write_sorted((columns, values), part),
            }
        })
    }

    /// Whether the rows of `R` and the columns of `P` come in runs of `K`.
    fn has_blocks<const K: usize>(self) -> bool {
        let Self { restriction, prolongation, .. } = self;
        let is_shared =
            |run: usize| (1..K).all(|offset| restriction.columns(run * K + offset) == restriction.columns(run * K));
        let is_in_runs = |row: usize| {
            let (runs, rest) = prolongation.columns(row).as_chunks::<K>();
            rest.is_empty()
                && runs.iter().all(|run| run[0].is_multiple_of(K as u32) && (run[K - 1] - run[0]) as usize == K - 1)
        };
        self.shape().iter().all(|&extent| extent > 0 && extent.is_multiple_of(K))
            && is_shared(0)
            && (0..restriction.height() / K).into_par_iter().with_min_len(GRAIN).all(is_shared)
            && prolongation.each_row().all(is_in_runs)
    }

    fn by_blocks<const K: usize>(self) -> Option<Csr> {
        self.has_blocks::<K>().then_some(())?;
        let repeat = |row: usize| row > 0 && self.matrix.columns(row) == self.matrix.columns(row - 1);
        let repeats: Vec<bool> = self.matrix.each_row().map(repeat).collect();
        let scratch = || {
            let coarse = BlockAccumulator::new(self.prolongation.width() / K);
            (BlockAccumulator::new(self.matrix.width()), coarse, Vec::new())
        };
        Some(build(self.shape(), self.shape()[0] / K, self.work() / K, scratch, |(fine, coarse, blocks), run, part| {
            self.restrict::<K>(run, &repeats, fine);
            self.prolong(fine, coarse);
            coarse.sort();
            blocks.clear();
            blocks.extend(coarse.drain());
            (0..K).for_each(|offset| self.write_row(run, offset, blocks, part));
        }))
    }

    /// Writes one row of a run's sorted blocks.
    fn write_row<const K: usize>(self, run: usize, offset: usize, blocks: &[(u32, [[f64; K]; K])], part: &mut Part) {
        if blocks.iter().all(|(column, block)| *column as usize == run || block[offset] == [0.0; K]) {
            let own = blocks.iter().find(|(column, _)| *column as usize == run);
            let row = run * K + offset;
            if let Some(diagonal) = self.stand_in(row, own.map_or(0.0, |(_, block)| block[offset][offset])) {
                return part.single(row as u32, diagonal);
            }
        }
        let (columns, values) = part.room(blocks.len() * K);
        let places = columns.as_chunks_mut::<K>().0.iter_mut().zip(values.as_chunks_mut::<K>().0);
        for ((columns, values), (column, block)) in places.zip(blocks) {
            *columns = from_fn(|index| column * K as u32 + index as u32);
            *values = from_fn(|index| finite(block[offset][index]));
        }
        part.end_row(blocks.len() * K);
    }

    /// Sums a run of `K` rows of `R A`. The rows of one node have the same columns, as `repeats` says of each row and
    /// the one before it, and are added at once.
    #[inline(never)]
    fn restrict<const K: usize>(self, run: usize, repeats: &[bool], fine: &mut BlockAccumulator<[f64; K]>) {
        let weights: [&[f64]; K] = from_fn(|offset| self.restriction.row(run * K + offset).1);
        let (middles, mut place) = (self.restriction.columns(run * K), 0);
        while let Some(&first) = middles.get(place) {
            let follows =
                |step| middles.get(place + step) == Some(&(first + step as u32)) && repeats[first as usize + step];
            let weights = |step: usize| from_fn(|offset| weights[offset][place + step]);
            place += match follows(1) {
                true if follows(2) => self.add_alike::<K, 3>(first as usize, from_fn(weights), fine),
                true => self.add_alike::<K, 2>(first as usize, from_fn(weights), fine),
                false => self.add_alike::<K, 1>(first as usize, from_fn(weights), fine),
            };
        }
    }

    /// Adds multiples of `N` adjacent rows of `A` that have the same columns, and returns `N`.
    #[inline(always)]
    fn add_alike<const K: usize, const N: usize>(
        self,
        first: usize,
        weights: [[f64; K]; N],
        fine: &mut BlockAccumulator<[f64; K]>,
    ) -> usize {
        let columns = self.matrix.columns(first);
        let rows: [&[f64]; N] = from_fn(|step| &self.matrix.row(first + step).1[..columns.len()]);
        let term = |place: usize| {
            let mut sums = weights[0].map(|weight| weight * rows[0][place]);
            (1..N).for_each(|step| add_multiple(&mut sums, rows[step][place], &weights[step]));
            (columns[place], sums)
        };
        fine.add((0..columns.len()).map(term), |sums, term| add_multiple(sums, 1.0, &term));
        N
    }

    /// Multiplies a run of rows of `R A` by `P`.
    #[inline(never)]
    fn prolong<const K: usize>(
        self,
        fine: &mut BlockAccumulator<[f64; K]>,
        coarse: &mut BlockAccumulator<[[f64; K]; K]>,
    ) {
        let prolongation = self.prolongation.rows();
        for (middle, sums) in fine.drain() {
            let (columns, values) = prolongation.row(middle as usize);
            let runs = columns.as_chunks::<K>().0.iter().zip(values.as_chunks::<K>().0);
            let terms = runs.map(|(run, weights)| {
                (run[0] / K as u32, from_fn(|row| from_fn(|column| sums[row] * weights[column])))
            });
            coarse.add(terms, |block, term| add_multiple(block.as_flattened_mut(), 1.0, term.as_flattened()));
        }
    }

    /// The diagonal entry for a row that is coupled to no other, if the one it has is 0 or noise.
    #[cold]
    fn stand_in(self, row: usize, diagonal: f64) -> Option<f64> {
        let Self { restriction, matrix, prolongation } = self;
        if matrix.height() != matrix.width() || restriction.height() != prolongation.width() {
            return None;
        }
        let term = |(middle, weight)| weight * matrix.get(middle, middle) * prolongation.get(middle, row);
        let scale = finite(restriction.pairs(row).map(term).sum());
        if scale == 0.0 && restriction.pairs(row).all(|(_, weight)| weight == 0.0) {
            let nearby =
                restriction.neighbours(row).map(|middle| matrix.get(middle, middle)).find(|&value| value != 0.0);
            return Some(nearby.unwrap_or(1.0));
        }
        (diagonal.abs() < NOISE * scale.abs()).then_some(scale)
    }
}
