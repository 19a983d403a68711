//! The Galerkin product `R A P`, a row at a time: a row of `R A` is summed, multiplied by `P`, and forgotten, so no
//! intermediate matrix is stored.
//!
//! Smoothed aggregation with `K` vectors gives `R` runs of `K` rows with one pattern, and `P` runs of `K` adjacent
//! columns. Such rows are done together, which divides the index work by `K` in the first product and `K²` in the
//! second.

use rayon::prelude::*;

use super::accumulator::BlockAccumulator;
use super::{Accumulator, Csr, GRAIN, build, finite};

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
    match [6, 5, 4, 3, 2].into_iter().find(|&size| factors.has_blocks(size)) {
        Some(6) => factors.by_blocks::<6>(),
        Some(5) => factors.by_blocks::<5>(),
        Some(4) => factors.by_blocks::<4>(),
        Some(3) => factors.by_blocks::<3>(),
        Some(2) => factors.by_blocks::<2>(),
        _ => factors.by_rows(),
    }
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
            for (middle, weight) in restriction.pairs(row) {
                fine.add(weight, matrix.row(middle));
            }
            for (middle, sum) in fine.drain() {
                if sum != 0.0 {
                    coarse.add(sum, prolongation.row(middle as usize));
                }
            }
            let count = coarse.drain_sorted(part);
            let (columns, values) = part.room(count);
            let is_alone = columns.iter().all(|&column| column as usize == row);
            match is_alone.then(|| self.stand_in(row, values.first().copied().unwrap_or(0.0))).flatten() {
                Some(diagonal) => part.single(row as u32, diagonal),
                None => part.end_row(count),
            }
        })
    }

    /// Whether the rows of `R` and the columns of `P` come in runs of this size.
    fn has_blocks(self, size: usize) -> bool {
        let Self { restriction, prolongation, .. } = self;
        let is_shared = |run: usize| {
            (1..size).all(|offset| restriction.columns(run * size + offset) == restriction.columns(run * size))
        };
        let is_run = |run: &[u32]| {
            run.len() == size && run[0].is_multiple_of(size as u32) && (run[size - 1] - run[0]) as usize == size - 1
        };
        self.shape().iter().all(|&extent| extent > 0 && extent.is_multiple_of(size))
            && is_shared(0)
            && (0..restriction.height() / size).into_par_iter().with_min_len(GRAIN).all(is_shared)
            && prolongation.each_row().all(|row| prolongation.columns(row).chunks(size).all(is_run))
    }

    fn by_blocks<const K: usize>(self) -> Csr {
        let scratch = || {
            let coarse = BlockAccumulator::new(self.prolongation.width() / K, [[0.0; K]; K]);
            (BlockAccumulator::new(self.matrix.width(), [0.0; K]), coarse, Vec::new())
        };
        build(self.shape(), self.shape()[0] / K, self.work() / K, scratch, |(fine, coarse, blocks), run, part| {
            self.sum_run(run, fine, coarse);
            coarse.sort();
            blocks.clear();
            blocks.extend(coarse.drain());
            for (offset, row) in (run * K..(run + 1) * K).enumerate() {
                let own = blocks.iter().find(|(column, _)| *column as usize == run);
                let diagonal = own.map_or(0.0, |(_, block)| block[offset][offset]);
                let is_alone =
                    blocks.iter().all(|(column, block)| *column as usize == run || block[offset] == [0.0; K]);
                if let Some(diagonal) = is_alone.then(|| self.stand_in(row, diagonal)).flatten() {
                    part.single(row as u32, diagonal);
                    continue;
                }
                let (columns, values) = part.room(blocks.len() * K);
                let places = columns.as_chunks_mut::<K>().0.iter_mut().zip(values.as_chunks_mut::<K>().0);
                for ((columns, values), (column, block)) in places.zip(blocks.iter()) {
                    *columns = std::array::from_fn(|index| column * K as u32 + index as u32);
                    *values = block[offset].map(finite);
                }
                part.end_row(blocks.len() * K);
            }
        })
    }

    /// Sums a run of `K` rows of the product into `coarse`.
    #[inline]
    fn sum_run<const K: usize>(
        self,
        run: usize,
        fine: &mut BlockAccumulator<[f64; K]>,
        coarse: &mut BlockAccumulator<[[f64; K]; K]>,
    ) {
        let rows: [&[f64]; K] = std::array::from_fn(|offset| self.restriction.row(run * K + offset).1);
        for (place, middle) in self.restriction.neighbours(run * K).enumerate() {
            let weights = rows.map(|row| row[place]);
            let (columns, values) = self.matrix.row(middle);
            let terms = columns.iter().copied().zip(values);
            fine.add(columns.len(), terms, |sums, &value| add_multiple(sums, value, &weights));
        }
        for (middle, sums) in fine.drain() {
            let (columns, values) = self.prolongation.row(middle as usize);
            let runs = columns.as_chunks::<K>().0.iter().map(|run| run[0] / K as u32);
            coarse.add(columns.len(), runs.zip(values.as_chunks::<K>().0), |block, weights| {
                block.iter_mut().zip(sums).for_each(|(row, sum)| add_multiple(row, sum, weights));
            });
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

#[inline(always)]
fn add_multiple<const K: usize>(sums: &mut [f64; K], factor: f64, terms: &[f64; K]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
}
