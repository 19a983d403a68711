//! Sums of sparse rows.
//!
//! Whether a column is new to a sum is too irregular to predict, so nothing here branches on it: the column is always
//! written past the end of the list of those in use, and the list's length grows by 0 or 1.

use super::{Part, finite};

/// A sum of sparse rows, held in a dense one.
///
/// A column counts as new while its sum is 0. One whose sum passes through 0 is listed twice, which does no harm:
/// taking a sum leaves 0 behind, and zeros are left out.
pub(crate) struct Accumulator {
    sums: Vec<f64>,
    used: Vec<u32>,
    length: usize,
}

impl Accumulator {
    pub fn new(width: usize) -> Self {
        Self { sums: vec![0.0; width], used: vec![0; 256], length: 0 }
    }

    /// Adds a multiple of a row.
    #[inline(always)]
    pub fn add(&mut self, factor: f64, (columns, values): (&[u32], &[f64])) {
        let mut length = self.length;
        if length + columns.len() > self.used.len() {
            self.used.resize(2 * (length + columns.len()), 0);
        }
        let (sums, used) = (&mut self.sums[..], &mut self.used[..]);
        for (&column, &value) in columns.iter().zip(values) {
            let sum = &mut sums[column as usize];
            used[length] = column;
            length += usize::from(sum.to_bits() == 0);
            *sum += factor * value;
        }
        self.length = length;
    }

    /// At least as many as the sum has entries.
    pub fn bound(&self) -> usize {
        self.length
    }

    /// Takes the sums, in the order in which their columns came. Some may be 0.
    #[inline(always)]
    pub fn drain(&mut self) -> impl Iterator<Item = (u32, f64)> {
        let sums = &mut self.sums[..];
        let used = &self.used[..std::mem::take(&mut self.length)];
        used.iter().map(move |&column| (column, std::mem::take(&mut sums[column as usize])))
    }

    /// Takes the sums that are not 0 into the room for the next row, sorted, and says how many they are.
    #[inline]
    pub fn drain_sorted(&mut self, part: &mut Part) -> usize {
        sort_distinct(&mut self.used[..self.length]);
        let (columns, values) = part.room(self.length);
        let mut count = 0;
        for (column, sum) in self.drain() {
            (columns[count], values[count]) = (column, finite(sum));
            count += usize::from(sum != 0.0);
        }
        count
    }
}

/// Sorts a row's columns.
#[inline]
pub(crate) fn sort_distinct(columns: &mut [u32]) {
    columns.sort_unstable();
}

/// A sum of sparse rows whose entries are small dense blocks. Only the blocks in use take up space.
pub(super) struct BlockAccumulator<B> {
    /// Where each column's block is, or 0.
    slots: Vec<u32>,
    /// From place 1 on.
    used: Vec<u32>,
    blocks: Vec<B>,
    length: usize,
    zero: B,
}

impl<B: Copy> BlockAccumulator<B> {
    pub fn new(width: usize, zero: B) -> Self {
        Self { slots: vec![0; width], used: vec![0], blocks: vec![zero], length: 0, zero }
    }

    /// Lets `update` add each of at most `most` terms to the block in its column.
    #[inline(always)]
    pub fn add<V>(&mut self, most: usize, terms: impl Iterator<Item = (u32, V)>, update: impl Fn(&mut B, V)) {
        let mut length = self.length;
        if length + most >= self.used.len() {
            self.used.resize(2 * (length + most), 0);
            self.blocks.resize(2 * (length + most), self.zero);
        }
        let (slots, used) = (&mut self.slots[..], &mut self.used[..]);
        let blocks = &mut self.blocks[..used.len()];
        for (column, term) in terms {
            let slot = &mut slots[column as usize];
            length += usize::from(*slot == 0);
            *slot = std::hint::select_unpredictable(*slot == 0, length as u32, *slot);
            let slot = *slot as usize;
            used[slot] = column;
            update(&mut blocks[slot], term);
        }
        self.length = length;
    }

    /// Makes [`Self::drain`] go by rising columns.
    pub fn sort(&mut self) {
        sort_distinct(&mut self.used[1..=self.length]);
    }

    /// Takes the blocks.
    #[inline(always)]
    pub fn drain(&mut self) -> impl Iterator<Item = (u32, B)> {
        let (slots, blocks, zero) = (&mut self.slots[..], &mut self.blocks[..], self.zero);
        self.used[1..1 + std::mem::take(&mut self.length)].iter().map(move |&column| {
            let slot = std::mem::take(&mut slots[column as usize]);
            (column, std::mem::replace(&mut blocks[slot as usize], zero))
        })
    }
}
