//! Matrices from outside. Everything is checked here, so that the rest of the crate can rely on [`Csr`]'s invariants.
//!
//! Most input is already sorted. It is copied and checked by loops without exits, and only a matrix that fails is
//! searched for the place to name.

use rayon::prelude::*;

use super::{Csr, build};
use crate::error::{Result, require};

/// The most rows or columns, so that an index fits a signed 32-bit integer.
const MOST: usize = i32::MAX as usize;

/// The fewest entries that are worth handing to another thread.
const SHARE: usize = 1 << 15;

impl Csr {
    /// Checks and copies compressed rows. Rows are sorted, and duplicates are added up.
    pub fn from_compressed<I: Copy + Sync + Into<i64>>(
        shape: [usize; 2],
        starts: &[I],
        columns: &[I],
        values: &[f64],
    ) -> Result<Self> {
        check_shape(shape)?;
        let (count, width) = (columns.len(), shape[1]);
        require!(count == values.len(), "there are {count} column indices but {} values", values.len());
        let starts = checked_starts(shape[0], starts, count)?;
        let is_inside = |&column: &I| (column.into() as u64) < width as u64;
        let are_good = |(columns, values): (&[I], &[f64])| {
            columns.iter().fold(true, |good, column| good & is_inside(column))
                & values.iter().fold(true, |good, value| good & value.is_finite())
        };
        if !columns.par_chunks(SHARE).zip(values.par_chunks(SHARE)).all(are_good) {
            for (row, span) in starts.windows(2).enumerate() {
                for place in span[0]..span[1] {
                    check_entry(shape, row, columns[place].into().into(), values[place])?;
                }
            }
        }
        let narrow = || columns.par_iter().with_min_len(SHARE).map(|&column| column.into() as u32).collect();
        let (columns, values) = rayon::join(narrow, || values.par_iter().with_min_len(SHARE).copied().collect());
        Self { width, starts, columns, values }.tidied()
    }

    /// Checks entries `(row, column, value)` that come in any order. Duplicates are added up.
    pub fn from_entries(shape: [usize; 2], entries: Vec<(usize, usize, f64)>) -> Result<Self> {
        check_shape(shape)?;
        let mut starts = Vec::new();
        require!(starts.try_reserve_exact(shape[0] + 1).is_ok(), "there is no memory for {} rows", shape[0]);
        starts.resize(shape[0] + 1, 0);
        for &(row, column, value) in &entries {
            check_entry(shape, row, column as i128, value)?;
            starts[row + 1] += 1;
        }
        let mut total = 0;
        starts.iter_mut().for_each(|cursor| total += std::mem::replace(cursor, total));
        let (mut columns, mut values) = (vec![0; total], vec![0.0; total]);
        for (row, column, value) in entries {
            let cursor = &mut starts[row + 1];
            (columns[*cursor], values[*cursor]) = (column as u32, value);
            *cursor += 1;
        }
        Self { width: shape[1], starts, columns, values }.tidied()
    }

    /// Sorts the rows, and adds up duplicates in the order in which they came.
    fn tidied(self) -> Result<Self> {
        if self.each_row().all(|row| self.columns(row).is_sorted_by(|a, b| a < b)) {
            return Ok(self);
        }
        let tidy = build(self.shape(), self.height(), self.entries(), Vec::new, |entries, row, part| {
            entries.clear();
            entries.extend(self.pairs(row));
            entries.sort_by_key(|&(column, _)| column);
            let (columns, values) = part.room(entries.len());
            let mut count = 0;
            for equal in entries.chunk_by(|a, b| a.0 == b.0) {
                (columns[count], values[count]) = (equal[0].0 as u32, equal.iter().map(|entry| entry.1).sum::<f64>());
                count += 1;
            }
            part.end_row(count);
        });
        for row in 0..tidy.height() {
            for (column, sum) in tidy.pairs(row) {
                require!(sum.is_finite(), "the duplicate entries at row {row}, column {column} add up to {sum}");
            }
        }
        Ok(tidy)
    }
}

fn check_shape([height, width]: [usize; 2]) -> Result<()> {
    require!(height.max(width) <= MOST, "the matrix is {height} by {width}, but at most {MOST} rows and columns fit");
    Ok(())
}

fn check_entry([height, width]: [usize; 2], row: usize, column: i128, value: f64) -> Result<()> {
    let is_inside = row < height && (0..width as i128).contains(&column);
    require!(is_inside, "the entry at row {row}, column {column} is out of range for a {height} by {width} matrix");
    require!(value.is_finite(), "the entry at row {row}, column {column} is {value}, but entries must be finite");
    Ok(())
}

fn checked_starts<I: Copy + Into<i64>>(height: usize, starts: &[I], entries: usize) -> Result<Vec<usize>> {
    require!(
        starts.len() == height + 1,
        "{height} rows need {} row starts, but there are {}",
        height + 1,
        starts.len()
    );
    let (first, last): (i64, i64) = (starts[0].into(), starts[height].into());
    require!(first == 0, "the first row starts at {first}, not at 0");
    for (row, span) in starts.windows(2).enumerate() {
        let (start, end): (i64, i64) = (span[0].into(), span[1].into());
        require!(start <= end, "the row starts fall: row {row} starts at {start} but ends at {end}");
    }
    require!(last == entries as i64, "the last row ends at {last}, but there are {entries} entries");
    Ok(starts.iter().map(|&start| start.into() as usize).collect())
}
