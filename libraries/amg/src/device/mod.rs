//! Vectors and matrices on a device, and the launching of [`kernels`] on them.
//!
//! A vector never changes: each op takes a block for its result from the device's pool, which gives back the one that
//! was freed last, and so is still in cache.

mod kernels;
mod sliced;
mod triangle;
mod vectors;

use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex};

use bytemuck::Pod;
use tegula::embedding::Routine;
use tegula::runtime::program::{Memory, Operand, Place, Program, Slot, View};
use tegula_base::kernel::{self, Routines, Scheduling};
use tegula_base::{DType, Device, Result, ensure, host, lock};

use self::kernels::Op;
pub(crate) use self::sliced::Sliced;
pub(crate) use self::triangle::Triangle;

/// A device, and the type of its arithmetic.
#[derive(Clone)]
pub(crate) struct Machine {
    device: Device,
    place: Place,
    dtype: DType,
}

/// Numbers on a device. Zeros fill it up to a whole number of slices.
#[derive(Clone)]
pub(crate) struct Vector(Memory);

impl Machine {
    pub(crate) fn new(device: Device, dtype: DType) -> Result<Self> {
        ensure!(matches!(dtype, DType::F32 | DType::F64), Type, "a solver works in f32 or f64, not {dtype}");
        Ok(Self { device, place: device.place()?, dtype })
    }

    pub(crate) fn is_single(&self) -> bool {
        self.dtype == DType::F32
    }

    /// The rows of a slice: a warp's threads, or a cache line's elements.
    pub(crate) fn lanes(&self) -> usize {
        if self.place == Place::Host { 64 / self.dtype.size() } else { 32 }
    }

    /// The length of a vector of so many rows, with its zeros.
    pub(crate) fn padded(&self, rows: usize) -> usize {
        rows.max(1).next_multiple_of(self.lanes())
    }

    /// A vector with a copy of `values`.
    pub(crate) fn upload(&self, values: impl ExactSizeIterator<Item = f64>) -> Result<Vector> {
        self.numbers(self.padded(values.len()), values).map(Vector)
    }

    /// The elements of `vector`, with its zeros.
    pub(crate) fn download(&self, vector: &Vector, mut each: impl FnMut(usize, f64)) -> Result<()> {
        let memory = vector.0.to(&Place::Host)?;
        let bytes = memory.on_host().expect("it was brought to the host");
        if self.is_single() {
            bytemuck::cast_slice::<_, f32>(bytes).iter().enumerate().for_each(|(row, &value)| each(row, value.into()));
        } else {
            bytemuck::cast_slice::<_, f64>(bytes).iter().enumerate().for_each(|(row, &value)| each(row, value));
        }
        Ok(())
    }

    /// So many numbers, which are `values` and then zeros.
    fn numbers(&self, count: usize, values: impl ExactSizeIterator<Item = f64>) -> Result<Memory> {
        fn fill<T: Pod>(bytes: &mut [u8], values: impl ExactSizeIterator<Item = T>) {
            let (own, rest) = bytemuck::cast_slice_mut(bytes).split_at_mut(values.len());
            own.iter_mut().zip(values).for_each(|(place, value)| *place = value);
            rest.fill(T::zeroed());
        }
        Ok(Memory::filled(&self.place, count * self.dtype.size(), |bytes| match self.is_single() {
            true => fill(bytes, values.map(|value| value as f32)),
            false => fill(bytes, values),
        })?)
    }

    fn length(&self, vector: &Vector) -> usize {
        vector.0.bytes() / self.dtype.size()
    }

    fn batch(&self) -> Batch<'_> {
        Batch { machine: self, program: Program::default() }
    }

    fn routine(&self, op: Op, views: &[View]) -> Result<Arc<Routine>> {
        static KNOWN: Routines<(Device, DType, Op)> = LazyLock::new(Mutex::default);
        let key = (self.device, self.dtype, op);
        if let Some(known) = lock(&KNOWN).get(&key) {
            return Ok(known.clone());
        }
        let routine = kernel::compile(self.device, Scheduling::Guess, op.name(), |kernel| op.describe(kernel, views))?;
        Ok(lock(&KNOWN).entry(key).or_insert(routine).clone())
    }
}

/// Launches that run together.
struct Batch<'m> {
    machine: &'m Machine,
    program: Program,
}

impl Batch<'_> {
    fn input(&mut self, memory: &Memory, dtype: DType, shape: &[usize]) -> View {
        View::dense(self.program.weight(memory.clone()), dtype, shape)
    }

    fn vector(&mut self, vector: &Vector) -> View {
        self.input(&vector.0, self.machine.dtype, &[self.machine.length(vector)])
    }

    fn coefficients(&mut self, values: &[f64]) -> Result<View> {
        let memory = self.machine.numbers(values.len(), values.iter().copied())?;
        Ok(self.input(&memory, self.machine.dtype, &[values.len()]))
    }

    /// The next of what the batch gives, with so many elements.
    fn output(&mut self, dtype: DType, count: usize) -> Slot {
        let slot = self.program.temporary(count * dtype.size());
        self.program.output(slot);
        slot
    }

    fn output_like(&mut self, vector: &Vector) -> View {
        let (dtype, length) = (self.machine.dtype, self.machine.length(vector));
        View::dense(self.output(dtype, length), dtype, &[length])
    }

    /// An output of so many totals, and a view of each.
    fn totals(&mut self, count: usize) -> impl Iterator<Item = View> + use<> {
        let slot = self.output(DType::F64, count);
        (0..count).map(move |offset| View { offset, ..View::dense(slot, DType::F64, &[]) })
    }

    /// Some rows of the vector in `slot`.
    fn part(&self, slot: Slot, rows: Range<usize>) -> View {
        View { offset: rows.start, ..View::dense(slot, self.machine.dtype, &[rows.len()]) }
    }

    /// The same, by slice and lane, as a sparse product writes them.
    fn slices(&self, slot: Slot, rows: Range<usize>) -> View {
        let lanes = self.machine.lanes();
        View { offset: rows.start, ..View::dense(slot, self.machine.dtype, &[rows.len() / lanes, lanes]) }
    }

    fn launch(&mut self, op: Op, views: impl IntoIterator<Item = View>) -> Result<()> {
        let views: Vec<View> = views.into_iter().collect();
        let routine = self.machine.routine(op, &views)?;
        let operands: Vec<Operand> = views.into_iter().map(Operand::View).collect();
        Ok(routine.append(&mut self.program, [1; 3], &operands)?)
    }

    fn run<const N: usize>(self) -> Result<[Memory; N]> {
        let outputs = host::run(&self.program, &self.machine.place, &[])?;
        Ok(outputs.try_into().expect("a batch gives each of its outputs"))
    }

    fn finish(self) -> Result<Vector> {
        self.run().map(|[memory]| Vector(memory))
    }
}
