//! Sums of sparse rows.
//!
//! The loops here branch on whether a column is new, and do not advance a list by 0 or 1. Many virtual machines forbid
//! a load to pass a store whose address is unknown, and there the form without a branch takes twice as long.

use super::{NONE, Part, Rows, finite};

/// The longest row that is sorted by counting.
const MOST_RANKED: usize = 128;

/// The keys that are ranked at a time.
const LANES: usize = 8;

/// A sum of sparse rows, held in a dense one.
///
/// A column counts as new while its sum is 0. One whose sum passes through 0 is listed twice, which does no harm:
/// taking a sum leaves 0 behind, and zeros are left out.
pub(crate) struct Accumulator {
    sums: Vec<f64>,
    used: Vec<u32>,
    taken: Vec<f64>,
}

impl Accumulator {
    pub fn new(width: usize) -> Self {
        Self { sums: vec![0.0; width], used: vec![0; 64], taken: vec![0.0; 64] }
    }

    /// The product of a sparse row and a matrix, unsorted and without zeros.
    #[inline(always)]
    pub fn multiply(&mut self, (rows, factors): (&[u32], &[f64]), matrix: Rows) -> (&[u32], &[f64]) {
        loop {
            if let Some(length) = scatter(rows, factors, &matrix, &mut self.sums, &mut self.used) {
                let count = gather(&mut self.sums, &mut self.used[..length], &mut self.taken);
                return (&self.used[..count], &self.taken[..count]);
            }
            // Starting again is rare, and keeps the growth of the lists out of the inner loop.
            self.used.iter().for_each(|&column| self.sums[column as usize] = 0.0);
            self.used.resize(4 * self.used.len(), 0);
            self.taken.resize(self.used.len(), 0.0);
        }
    }
}

/// Adds up the rows and says how many columns it listed, unless the list overflows.
#[inline(never)]
fn scatter(rows: &[u32], factors: &[f64], matrix: &Rows, sums: &mut [f64], used: &mut [u32]) -> Option<usize> {
    let (matrix, mut length) = (Rows { values: &matrix.values[..matrix.columns.len()], ..*matrix }, 0);
    let mut rows = rows.iter().map(|&row| matrix.row(row as usize));
    // Finding each row a step early overlaps those loads with the stores of the row before.
    let mut next = rows.next().unwrap_or_default();
    for &factor in factors {
        let (columns, values) = std::mem::replace(&mut next, rows.next().unwrap_or_default());
        for (&column, &value) in columns.iter().zip(values) {
            let sum = &mut sums[column as usize];
            if sum.to_bits() == 0 {
                *used.get_mut(length)? = column;
                length += 1;
            }
            *sum += factor * value;
        }
    }
    Some(length)
}

/// Takes the sums that are not 0, moves their columns to the front, and says how many they are.
#[inline]
fn gather(sums: &mut [f64], used: &mut [u32], taken: &mut [f64]) -> usize {
    let (taken, mut count) = (&mut taken[..used.len()], 0);
    for place in 0..used.len() {
        let column = used[place];
        let sum = std::mem::take(&mut sums[column as usize]);
        if sum != 0.0 {
            (used[count], taken[count]) = (column, sum);
            count += 1;
        }
    }
    count
}

/// Writes a row whose columns are distinct but unsorted.
#[inline]
pub(crate) fn write_sorted((columns, values): (&[u32], &[f64]), part: &mut Part) {
    let (sorted_columns, sorted_values) = part.room(columns.len());
    if columns.len() > MOST_RANKED {
        let mut entries: Vec<_> = columns.iter().copied().zip(values.iter().copied()).collect();
        entries.sort_unstable_by_key(|entry| entry.0);
        for (place, (column, value)) in entries.into_iter().enumerate() {
            (sorted_columns[place], sorted_values[place]) = (column, finite(value));
        }
    } else {
        for first in (0..columns.len()).step_by(LANES) {
            let keys = std::array::from_fn(|lane| columns[(first + lane).min(columns.len() - 1)]);
            for ((rank, column), &value) in ranks(&keys, columns).into_iter().zip(keys).zip(&values[first..]) {
                (sorted_columns[rank as usize], sorted_values[rank as usize]) = (column, finite(value));
            }
        }
    }
    part.end_row(columns.len());
}

/// How many columns come before each key. It has no branches and is done in vector registers, so for a short row it
/// beats a sort. Columns fit in 31 bits, and signed comparisons are the ones that every processor has.
#[inline(never)]
fn ranks(keys: &[u32; LANES], columns: &[u32]) -> [u32; LANES] {
    let mut ranks = [0; LANES];
    // The exit is never taken. It makes the compiler vectorise across the keys, and not along the short row.
    for &column in columns.iter().take_while(|&&column| column != NONE) {
        ranks = std::array::from_fn(|lane| ranks[lane] + u32::from((column as i32) < keys[lane] as i32));
    }
    ranks
}

/// Adds a multiple of some terms to as many sums.
#[inline(always)]
pub(crate) fn add_multiple(sums: &mut [f64], factor: f64, terms: &[f64]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
}

/// A sum of sparse rows whose entries are small dense blocks.
pub(super) struct BlockAccumulator<B> {
    blocks: Vec<Option<B>>,
    used: Vec<u32>,
}

impl<B: Copy> BlockAccumulator<B> {
    pub fn new(width: usize) -> Self {
        Self { blocks: vec![None; width], used: Vec::new() }
    }

    /// Adds each term to the block in its column.
    #[inline(always)]
    pub fn add(&mut self, terms: impl Iterator<Item = (u32, B)>, add: impl Fn(&mut B, B)) {
        let blocks = &mut self.blocks[..];
        for (column, term) in terms {
            match &mut blocks[column as usize] {
                Some(sum) => add(sum, term),
                empty => {
                    *empty = Some(term);
                    self.used.push(column);
                }
            }
        }
    }

    /// Makes [`Self::drain`] go by rising columns.
    pub fn sort(&mut self) {
        self.used.sort_unstable();
    }

    /// Takes the blocks.
    #[inline(always)]
    pub fn drain(&mut self) -> impl Iterator<Item = (u32, B)> {
        let blocks = &mut self.blocks[..];
        self.used.drain(..).filter_map(move |column| Some((column, blocks[column as usize].take()?)))
    }
}
