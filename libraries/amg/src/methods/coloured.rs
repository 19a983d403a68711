//! Gauss-Seidel and DILU, on the rows in the order of their colours.
//!
//! In that order `A = L + D + U`, and no entry joins two rows of one colour. With a diagonal `E`, a correction is
//!
//! ```text
//! forwards    (E + L)^-1 r                 =  (I + E^-1 L)^-1 E^-1 r
//! backwards   (E + U)^-1 r                 =  (I + E^-1 U)^-1 E^-1 r
//! both        (E + U)^-1 E (E + L)^-1 r    =  (I + E^-1 U)^-1 (I + E^-1 L)^-1 E^-1 r
//! ```
//!
//! `E` is `D` for Gauss-Seidel. Sorting a vector and putting it back are sparse products too.

use std::ops::Range;

use tegula_amg_setup::{Csr, colours, dilu_diagonal};
use tegula_base::Result;

use super::stationary::{Sweep, reciprocal};
use super::{Order, Problem};
use crate::algebra::{Guess, Operator, System};
use crate::config::{Relaxation, RelaxationVariant};
use crate::device::{Machine, Sliced, Triangle, Vector};
use crate::workers;

pub(super) struct Coloured {
    /// Into the order of the colours, with `E^-1`.
    sort: Sliced,
    unsort: Sliced,
    lower: Triangle,
    upper: Triangle,
    goes_both_ways: bool,
    weight: f64,
}

impl Coloured {
    pub(super) fn new(problem: &Problem, Relaxation { variant, weight }: Relaxation) -> Result<Self> {
        let (matrix, machine) = (&*problem.matrix, &problem.system.machine);
        let is_dilu = variant == RelaxationVariant::Dilu;
        let rows = problem.summaries(Some(if is_dilu { "DILU" } else { "Gauss-Seidel" }))?;
        let diagonal: Vec<f64> = rows.iter().map(|row| row.diagonal).collect();
        let colours = workers::run(|| colours(matrix))?;
        let pivots = if is_dilu { workers::run(|| dilu_diagonal(matrix, &colours))? } else { diagonal.clone() };
        let factors =
            pivots.into_iter().zip(diagonal).map(|(pivot, entry)| if entry == 0.0 { 0.0 } else { reciprocal(pivot) });
        let sorted = Sorted::new(machine, matrix, &colours, factors.collect());

        let (mut lower, mut upper) = (Triangle::new(machine), Triangle::new(machine));
        for group in &sorted.groups {
            sorted.extend(&mut lower, group, 0..group.start)?;
        }
        for group in sorted.groups.iter().rev() {
            sorted.extend(&mut upper, group, group.end..sorted.rows.len())?;
        }
        let sort = sorted.matrix(matrix.shape()[0], &sorted.rows, |row| [(row, sorted.factors[row])])?;
        let places: Vec<_> = sorted.places.iter().copied().map(Some).collect();
        let unsort = sorted.matrix(sorted.rows.len(), &places, |place| [(place, 1.0)])?;
        Ok(Self { sort, unsort, lower, upper, goes_both_ways: variant != RelaxationVariant::GaussSeidel, weight })
    }
}

impl Sweep for Coloured {
    fn sweep(&self, system: &System, b: &Vector, x: Guess, order: Order) -> Result<Guess> {
        let mut correction = self.sort.product(&system.residual(b, &x)?)?;
        for (triangle, own) in [(&self.lower, Order::Forwards), (&self.upper, Order::Backwards)] {
            if self.goes_both_ways || order == own {
                correction = triangle.solve(&correction)?;
            }
        }
        system.add_product(&x, self.weight, &self.unsort, &correction).map(Some)
    }
}

/// The rows of a matrix by colour. Each colour fills whole slices.
struct Sorted<'a> {
    machine: &'a Machine,
    matrix: &'a Csr,
    /// `E^-1`.
    factors: Vec<f64>,
    /// The row at each place, unless it is padding, and the place of each row.
    rows: Vec<Option<usize>>,
    places: Vec<usize>,
    /// The places of each colour.
    groups: Vec<Range<usize>>,
}

impl<'a> Sorted<'a> {
    fn new(machine: &'a Machine, matrix: &'a Csr, colours: &[u32], factors: Vec<f64>) -> Self {
        let mut members = vec![Vec::new(); colours.iter().max().map_or(1, |&last| last as usize + 1)];
        colours.iter().enumerate().for_each(|(row, &colour)| members[colour as usize].push(row));
        let (mut rows, mut places, mut groups) = (Vec::new(), vec![0; colours.len()], Vec::new());
        for members in members {
            let group = rows.len()..rows.len() + machine.padded(members.len());
            members.iter().zip(group.clone()).for_each(|(&row, place)| places[row] = place);
            rows.extend(members.into_iter().map(Some));
            rows.resize(group.end, None);
            groups.push(group);
        }
        Self { machine, matrix, factors, rows, places, groups }
    }

    /// Adds the entries of `E^-1 A` that lie in the places of `group`, and in the columns of `known` places.
    fn extend(&self, triangle: &mut Triangle, group: &Range<usize>, known: Range<usize>) -> Result<()> {
        let entries = |row: usize| {
            let ((columns, values), known) = (self.matrix.row(row), &known);
            let all = columns.iter().map(|&column| self.places[column as usize]).zip(values);
            all.filter(|(place, _)| known.contains(place))
                .map(move |(place, value)| (place - known.start, value * self.factors[row]))
        };
        let entries = self.matrix(known.len(), &self.rows[group.clone()], entries)?;
        triangle.push(group.start, known, entries);
        Ok(())
    }

    /// The matrix whose rows have the `entries` of each of `sources`.
    fn matrix<I>(&self, columns: usize, sources: &[Option<usize>], entries: impl Fn(usize) -> I) -> Result<Sliced>
    where
        I: IntoIterator<Item = (usize, f64)>,
    {
        let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
        for source in sources {
            for (index, value) in source.iter().flat_map(|&source| entries(source)) {
                indices.push(index as u32);
                values.push(value);
            }
            starts.push(indices.len());
        }
        Sliced::of_rows(self.machine, columns, &starts, &indices, &values)
    }
}
