//! Transposition by a counting sort.
//!
//! Each thread owns a range of the result's rows, and reads only the strips of the matrix that reach into that range.
//! In a banded matrix that is little more than its share. Entries arrive in order, so nothing needs sorting.

use std::ops::Range;

use rayon::prelude::*;

use super::{Csr, GRAIN};

/// The fewest entries that are worth a thread.
const SHARE: usize = 1 << 16;

/// Some adjacent rows, and the range of the columns in them.
struct Strip {
    rows: Range<usize>,
    columns: Range<usize>,
}

impl<T: Copy + Default + Send + Sync> Csr<T> {
    /// The transpose.
    pub fn transposed(&self) -> Self {
        let threads = rayon::current_num_threads().min(self.entries() / SHARE + 1);
        let (strips, share) = (self.strips(threads), self.width.div_ceil(threads).max(1));
        let reaching = |owned: Range<usize>| {
            let reaches = move |strip: &&Strip| strip.columns.start < owned.end && owned.start < strip.columns.end;
            strips.iter().filter(reaches).map(|strip| strip.rows.clone())
        };

        // `starts[j + 1]` is first the length of row `j`, then where its next entry goes, and so at last its end.
        let mut starts = vec![0; self.width + 1];
        starts[1..].par_chunks_mut(share).enumerate().for_each(|(index, counts)| {
            let first = index * share;
            for rows in reaching(first..first + share) {
                for &column in &self.columns[self.starts[rows.start]..self.starts[rows.end]] {
                    if let Some(count) = counts.get_mut((column as usize).wrapping_sub(first)) {
                        *count += 1;
                    }
                }
            }
        });

        let (mut columns, mut values) = (vec![0; self.entries()], vec![T::default(); self.entries()]);
        let (mut other_columns, mut other_values, mut total) = (&mut columns[..], &mut values[..], 0);
        let mut shares = Vec::new();
        for cursors in starts[1..].chunks_mut(share) {
            let offset = total;
            cursors.iter_mut().for_each(|cursor| total += std::mem::replace(cursor, total));
            let taken = other_columns.split_off_mut(..total - offset).zip(other_values.split_off_mut(..total - offset));
            shares.push((offset, cursors, taken.expect("each entry is counted once")));
        }
        shares.into_par_iter().enumerate().for_each(|(index, (offset, cursors, (columns, values)))| {
            let first = index * share;
            for rows in reaching(first..first + share) {
                for row in rows {
                    let (old_columns, old_values) = self.row(row);
                    for (&column, &value) in old_columns.iter().zip(old_values) {
                        if let Some(cursor) = cursors.get_mut((column as usize).wrapping_sub(first)) {
                            (columns[*cursor - offset], values[*cursor - offset]) = (row as u32, value);
                            *cursor += 1;
                        }
                    }
                }
            }
        });
        Self { width: self.height(), starts, columns, values }
    }

    fn strips(&self, threads: usize) -> Vec<Strip> {
        if threads == 1 {
            return vec![Strip { rows: 0..self.height(), columns: 0..self.width }];
        }
        let strip = |index: usize| {
            let rows = index * GRAIN..self.height().min((index + 1) * GRAIN);
            let columns = &self.columns[self.starts[rows.start]..self.starts[rows.end]];
            // Columns fit in 31 bits, and every processor has vector comparisons of signed numbers.
            let widen = |(least, most): (i32, i32), &column: &u32| (least.min(column as i32), most.max(column as i32));
            let (least, most) = columns.iter().fold((i32::MAX, 0), widen);
            Strip { rows, columns: least as usize..most as usize + 1 }
        };
        (0..self.height().div_ceil(GRAIN)).into_par_iter().map(strip).collect()
    }
}
