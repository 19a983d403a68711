//! Matrices in compressed rows, and the operations on them that every method shares.
//!
//! Row `i` is `columns[starts[i]..starts[i + 1]]` with the values at the same places. A graph is a matrix whose values
//! are `()`, so it is built and transposed by the same code and stores nothing for them.

mod accumulator;
mod builder;
mod galerkin;
mod input;
mod transpose;

use std::ops::Range;

use rayon::prelude::*;

pub(crate) use self::accumulator::{Accumulator, add_multiple, write_sorted};
pub(crate) use self::builder::{Part, assignment, build, build_rows};
pub use self::galerkin::galerkin;

/// The fewest rows that are worth handing to another thread.
pub(crate) const GRAIN: usize = 2048;

/// Stands for no point, where a point's number is expected.
pub(crate) const NONE: u32 = u32::MAX;

/// A sparse matrix in compressed rows. Each row is sorted and has no duplicates, and all values are finite.
#[derive(Clone, Debug, PartialEq)]
pub struct Csr<T = f64> {
    width: usize,
    starts: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<T>,
}

/// A pattern without values.
pub(crate) type Graph = Csr<()>;

/// A matrix's arrays, for inner loops. A local copy stays in registers, where the matrix's own fields would be loaded
/// again after every store.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a, T = f64> {
    starts: &'a [usize],
    columns: &'a [u32],
    values: &'a [T],
}

impl<'a, T> Rows<'a, T> {
    #[inline(always)]
    pub fn row(self, row: usize) -> (&'a [u32], &'a [T]) {
        let span = self.starts[row]..self.starts[row + 1];
        (&self.columns[span.clone()], &self.values[span])
    }
}

impl<T> Csr<T> {
    /// The numbers of rows and of columns.
    pub fn shape(&self) -> [usize; 2] {
        [self.height(), self.width]
    }

    /// How many entries are stored, explicit zeros included.
    pub fn entries(&self) -> usize {
        self.columns.len()
    }

    /// A row's columns and values.
    #[inline(always)]
    pub fn row(&self, row: usize) -> (&[u32], &[T]) {
        self.rows().row(row)
    }

    /// Where each row starts (and the last one ends), the columns, and the values.
    pub fn parts(&self) -> (&[usize], &[u32], &[T]) {
        (&self.starts, &self.columns, &self.values)
    }

    pub(crate) fn height(&self) -> usize {
        self.starts.len() - 1
    }

    pub(crate) fn width(&self) -> usize {
        self.width
    }

    #[inline(always)]
    fn span(&self, row: usize) -> Range<usize> {
        self.starts[row]..self.starts[row + 1]
    }

    #[inline(always)]
    pub(crate) fn columns(&self, row: usize) -> &[u32] {
        &self.columns[self.span(row)]
    }

    #[inline(always)]
    pub(crate) fn rows(&self) -> Rows<'_, T> {
        Rows { starts: &self.starts, columns: &self.columns, values: &self.values[..self.columns.len()] }
    }

    /// A row's columns, as indices.
    #[inline(always)]
    pub(crate) fn neighbours(&self, row: usize) -> impl Iterator<Item = usize> {
        self.columns(row).iter().map(|&column| column as usize)
    }

    /// The numbers of all rows, to be shared among threads.
    pub(crate) fn each_row(&self) -> impl IndexedParallelIterator<Item = usize> + use<T> {
        (0..self.height()).into_par_iter().with_min_len(GRAIN)
    }
}

impl Csr {
    /// The diagonal, with 0 where no entry is stored.
    pub fn diagonal(&self) -> Vec<f64> {
        self.each_row().take(self.width).map(|row| self.get(row, row)).collect()
    }

    /// Whether the matrix equals its transpose, up to the rounding of an assembly.
    pub fn is_symmetric(&self) -> bool {
        if self.height() != self.width {
            return false;
        }
        // If every entry above the diagonal has a mirror image and there are no others, those below need no search.
        let unmatched = self.each_row().map(|row| {
            let (columns, values) = self.row(row);
            let below = position(columns, row);
            let above = below + usize::from(columns.get(below) == Some(&(row as u32)));
            let mut matched = 0;
            for (&column, &value) in columns[above..].iter().zip(&values[above..]) {
                let mirror = self.find(column as usize, row);
                matched += usize::from(mirror.is_some());
                self.agree(row, column as usize, value, mirror.unwrap_or(0.0)).then_some(())?;
            }
            Some(below as isize - matched as isize)
        });
        let agrees = |row| self.pairs(row).all(|(column, value)| self.agree(row, column, value, self.get(column, row)));
        unmatched.try_reduce(|| 0, |a, b| Some(a + b)).is_some_and(|count| count == 0 || self.each_row().all(agrees))
    }

    /// Whether two mirrored entries differ only by rounding. That of a sum that cancels is on the diagonal's scale.
    #[inline]
    fn agree(&self, row: usize, column: usize, value: f64, mirror: f64) -> bool {
        let gap = (value - mirror).abs();
        gap <= 1e-12 * value.abs() || gap <= 1e-12 * self.get(row, row).abs().min(self.get(column, column).abs())
    }

    /// `b - A x`.
    ///
    /// # Panics
    /// If the lengths do not fit the shape.
    pub fn residual(&self, b: &[f64], x: &[f64]) -> Vec<f64> {
        assert_eq!([b.len(), x.len()], self.shape(), "the vectors must fit the matrix");
        self.each_row().map(|row| b[row] - self.times(row, x)).collect()
    }

    /// One row's product with a vector.
    #[inline]
    pub(crate) fn times(&self, row: usize, x: &[f64]) -> f64 {
        self.pairs(row).map(|(column, value)| value * x[column]).sum()
    }

    /// A row's entries.
    #[inline(always)]
    pub(crate) fn pairs(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let (columns, values) = self.row(row);
        columns.iter().zip(values).map(|(&column, &value)| (column as usize, value))
    }

    /// An entry, or 0 if it is not stored.
    #[inline]
    pub(crate) fn get(&self, row: usize, column: usize) -> f64 {
        self.find(row, column).unwrap_or(0.0)
    }

    #[inline(always)]
    fn find(&self, row: usize, column: usize) -> Option<f64> {
        let (columns, values) = self.row(row);
        let place = position(columns, column);
        (columns.get(place) == Some(&(column as u32))).then(|| values[place])
    }
}

/// How many of the sorted columns come before this one.
#[inline(always)]
fn position(columns: &[u32], column: usize) -> usize {
    let is_before = |&other: &u32| other < column as u32;
    // A short scan is predicted, whereas each step of a bisection waits for the last.
    if columns.len() <= 32 {
        columns.iter().take_while(|other| is_before(other)).count()
    } else {
        columns.partition_point(is_before)
    }
}

/// The nearest finite number, with 0 for NaN. It keeps the invariant of [`Csr`] when arithmetic overflows.
#[inline(always)]
pub(crate) fn finite(value: f64) -> f64 {
    #[cold]
    fn nearest(value: f64) -> f64 {
        if value.is_nan() { 0.0 } else { f64::MAX.copysign(value) }
    }
    if value.is_finite() { value } else { nearest(value) }
}
