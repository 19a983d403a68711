//! Sparse matrices in slices of neighbouring rows, so that each lane of a vector or thread of a warp takes a row.
//!
//! A slice is as wide as its longest row, and holds the first entry of each row, then the second, and so on. With two
//! lanes:
//!
//! ```text
//! a . b        spans    (0, 2) (2, 1)         the first step of each slice, and how many it has
//! . c .        columns  0 1  2 1  2 0
//! . . d        values   a c  b 0  d 0
//! ```

use std::ops::Range;

use bytemuck::Pod;
use rayon::prelude::*;
use tegula::runtime::program::{Memory, View};
use tegula_amg_setup::Csr;
use tegula_base::{DType, Result, ensure};

use super::kernels::Op;
use super::{Batch, Machine, Vector};
use crate::algebra::Operator;
use crate::workers;

/// One task of a conversion fills so many slices.
const SLICES_PER_TASK: usize = 512;

/// A matrix on a device.
pub(crate) struct Sliced {
    machine: Machine,
    /// With the padding.
    rows: usize,
    steps: usize,
    spans: Memory,
    columns: Memory,
    values: Memory,
}

impl Sliced {
    pub(crate) fn new(machine: &Machine, matrix: &Csr) -> Result<Self> {
        let ([rows, columns], (starts, indices, values)) = (matrix.shape(), matrix.parts());
        Self::of_rows(machine, columns, &starts[..=rows], indices, values)
    }

    /// Row `i` has the entries from `starts[i]` up to `starts[i + 1]`, whose indices are below `columns`.
    pub(crate) fn of_rows(
        machine: &Machine,
        columns: usize,
        starts: &[usize],
        indices: &[u32],
        values: &[f64],
    ) -> Result<Self> {
        ensure!(i32::try_from(columns).is_ok(), Value, "a matrix has at most {} columns, not {columns}", i32::MAX);
        let (layout, place) = (Layout::new(machine, starts), &machine.place);
        // A kernel cannot be given an empty array to gather from.
        let steps = layout.step(layout.spans.len()).max(1);
        let elements = steps * layout.lanes;
        // Padding repeats a column of its row, whose element of the vector is in cache.
        let column = |row: Range<usize>| if row.is_empty() { 0 } else { indices[row.end - 1] };
        let fill_values = |bytes: &mut [u8]| match machine.is_single() {
            true => layout.fill(bytes, values, |value| value as f32, |_| 0.0),
            false => layout.fill(bytes, values, |value| value, |_| 0.0),
        };
        let (columns, values) = workers::run(|| {
            let columns =
                Memory::filled(place, elements * 4, |bytes| layout.fill(bytes, indices, |index| index, column));
            (columns, Memory::filled(place, elements * machine.dtype.size(), fill_values))
        })?;
        let (spans, rows) =
            (Memory::copy_of(place, bytemuck::cast_slice(&layout.spans))?, layout.spans.len() * layout.lanes);
        Ok(Self { machine: machine.clone(), rows, steps, spans, columns: columns?, values: values? })
    }

    /// Its rows, with the padding.
    pub(super) fn rows(&self) -> usize {
        self.rows
    }

    pub(super) fn views(&self, batch: &mut Batch) -> [View; 3] {
        let (lanes, dtype) = (self.machine.lanes(), self.machine.dtype);
        [
            batch.input(&self.spans, DType::I64, &[self.rows / lanes, 2]),
            batch.input(&self.columns, DType::I32, &[self.steps, lanes]),
            batch.input(&self.values, dtype, &[self.steps, lanes]),
        ]
    }

    fn launch(&self, op: Op, x: &Vector, coefficient: Option<f64>, others: &[&Vector]) -> Result<Vector> {
        let mut batch = self.machine.batch();
        let mut views = Vec::from(self.views(&mut batch));
        views.push(batch.vector(x));
        views.extend(coefficient.map(|coefficient| batch.coefficients(&[coefficient])).transpose()?);
        views.extend(others.iter().map(|vector| batch.vector(vector)));
        let result = batch.output(self.machine.dtype, self.rows);
        views.push(batch.slices(result, 0..self.rows));
        batch.launch(op, views)?;
        batch.finish()
    }
}

impl Operator for Sliced {
    fn product(&self, x: &Vector) -> Result<Vector> {
        self.launch(Op::Product, x, None, &[])
    }

    fn add_product(&self, base: &Vector, factor: f64, x: &Vector) -> Result<Vector> {
        self.launch(Op::AddProduct, x, Some(factor), &[base])
    }

    fn relax(&self, b: &Vector, x: &Vector, weight: f64, factors: &Vector) -> Result<Vector> {
        self.launch(Op::Relax, x, Some(weight), &[factors, b])
    }
}

/// Where the entries of compressed rows go.
struct Layout<'a> {
    starts: &'a [usize],
    lanes: usize,
    spans: Vec<[i64; 2]>,
}

impl<'a> Layout<'a> {
    fn new(machine: &Machine, starts: &'a [usize]) -> Self {
        let (mut layout, mut step) = (Self { starts, lanes: machine.lanes(), spans: Vec::new() }, 0);
        let span = |slice| {
            let width = layout.rows(slice).map(|row| row.len()).max().unwrap_or(0) as i64;
            step += width;
            [step - width, width]
        };
        layout.spans = (0..machine.padded(starts.len() - 1) / layout.lanes).map(span).collect();
        layout
    }

    /// The entries of each row of a slice.
    fn rows(&self, slice: usize) -> impl Iterator<Item = Range<usize>> {
        let start = |row: usize| self.starts[row.min(self.starts.len() - 1)];
        (slice * self.lanes..(slice + 1) * self.lanes).map(move |row| start(row)..start(row + 1))
    }

    /// The steps before a slice.
    fn step(&self, slice: usize) -> usize {
        self.spans[..slice].last().map_or(0, |[start, width]| (start + width) as usize)
    }

    /// Writes each of `entries` to its place, and `padding` of its entries after each row.
    fn fill<S: Copy + Sync, T: Pod + Send>(
        &self,
        bytes: &mut [u8],
        entries: &[S],
        convert: impl Fn(S) -> T + Sync,
        padding: impl Fn(Range<usize>) -> T + Sync,
    ) {
        let (mut rest, count): (&mut [T], _) = (bytemuck::cast_slice_mut(bytes), self.spans.len());
        let mut tasks = Vec::new();
        for slices in (0..count).step_by(SLICES_PER_TASK).map(|first| first..count.min(first + SLICES_PER_TASK)) {
            let elements = (self.step(slices.end) - self.step(slices.start)) * self.lanes;
            tasks.push((slices, rest.split_off_mut(..elements).expect("there is room for every step")));
        }
        tasks.into_par_iter().for_each(|(slices, mut room)| {
            for slice in slices {
                let own = room.split_off_mut(..self.spans[slice][1] as usize * self.lanes).expect("as above");
                for (lane, row) in self.rows(slice).enumerate() {
                    let (entries, padding) = (&entries[row.clone()], padding(row));
                    for (step, places) in own.chunks_exact_mut(self.lanes).enumerate() {
                        places[lane] = entries.get(step).map_or(padding, |&entry| convert(entry));
                    }
                }
            }
        });
    }
}
