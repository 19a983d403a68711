//! Tensors at run time.

use tegula_ir::interp::{Datum, Scalar};
use tegula_ir::limits::INTERPRETER_BUFFER_BYTES;
use tegula_ir::{Env, Evaluated, Result, Value, bail, ensure};

use crate::memref::access::unravel;

/// The most elements that the interpreter gives a tensor, or combines in one reduction.
const MOST_ELEMENTS: usize = INTERPRETER_BUFFER_BYTES / size_of::<Scalar>();

/// A tensor with its sizes. A number is one of rank zero.
pub(super) struct Array {
    pub(super) shape: Vec<i64>,
    datum: Datum,
}

impl Array {
    pub(super) fn of(env: &Env, value: Value) -> Result<Self> {
        let (datum, ty) = (env.get(value).clone(), env.ir.ty(value));
        let shape = datum.shape(ty).to_vec();
        ensure!(count(&shape).ok() == Some(datum.lanes().len()), "use of poison as a value of type {ty}");
        Ok(Self { shape, datum })
    }

    /// The elements, in row-major order.
    pub(super) fn lanes(&self) -> &[Scalar] {
        self.datum.lanes()
    }

    /// Where the element at `index` is among the lanes, unless that is out of bounds.
    pub(super) fn position(&self, index: &[i64]) -> Option<usize> {
        let axes = || index.iter().zip(&self.shape);
        let is_inside = axes().all(|(place, &size)| (0..size).contains(place));
        is_inside.then(|| axes().fold(0, |position, (place, size)| position * size + place) as usize)
    }

    /// The element at an index that is in bounds.
    pub(super) fn at(&self, index: &[i64]) -> Scalar {
        self.datum.lane(self.position(index).expect("the index is in bounds"))
    }
}

/// The number of elements in a shape.
pub(super) fn count(shape: &[i64]) -> Result<usize> {
    ensure!(shape.iter().all(|&size| size >= 0), "the shape {shape:?} has a negative size");
    match shape.iter().fold(1usize, |count, &size| count.saturating_mul(size as usize)) {
        count @ ..=MOST_ELEMENTS => Ok(count),
        _ => bail!("the shape {shape:?} is over the interpreter's limit of {MOST_ELEMENTS} elements"),
    }
}

/// As [`count`], for an op that is about to visit each element. The run must have that many steps left.
pub(super) fn count_within_fuel(env: &Env, shape: &[i64]) -> Result<usize> {
    let count = count(shape)?;
    ensure!(count as u64 <= env.machine.fuel, "the run is over its step limit");
    Ok(count)
}

/// The running op's result, with this shape, from its element at each index.
pub(super) fn tabulate(env: &Env, shape: &[i64], mut element: impl FnMut(&[i64]) -> Result<Scalar>) -> Evaluated {
    let lanes = (0..count_within_fuel(env, shape)?).map(|position| element(&unravel(position, shape)));
    Ok(Datum::tensor(env.result_type(), shape, lanes.collect::<Result<_>>()?).into())
}

/// Combines the items numbered `first..first + count`, of which there is at least one, by halves. That keeps a sum of
/// floats about as exact as a device's. Both functions get `state`.
pub(super) fn by_halves<S, T>(
    state: &mut S,
    (first, count): (usize, usize),
    item: &impl Fn(&mut S, usize) -> Result<T>,
    combine: &impl Fn(&mut S, T, T) -> Result<T>,
) -> Result<T> {
    if count == 1 {
        return item(state, first);
    }
    let left = by_halves(state, (first, count / 2), item, combine)?;
    let right = by_halves(state, (first + count / 2, count - count / 2), item, combine)?;
    combine(state, left, right)
}
