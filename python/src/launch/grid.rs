//! The grid of a launch.

use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

/// The programs along each axis, from a tuple or a list of whatever has `__index__`.
pub(super) fn read(grid: &Bound<PyAny>) -> PyResult<[u32; 3]> {
    let axes = grid.cast::<PyTuple>().cloned().or_else(|_| grid.cast::<PyList>().map(|list| list.to_tuple()));
    let axes = axes.map_err(|_| {
        PyTypeError::new_err(format!("a grid is a tuple, such as `(n,)`, or a function that gives one, not {grid:?}"))
    })?;
    if !(1..=3).contains(&axes.len()) {
        return Err(PyValueError::new_err(format!(
            "a grid has one, two or three axes, but {grid:?} has {}",
            axes.len()
        )));
    }
    let mut programs = [1; 3];
    for (count, axis) in programs.iter_mut().zip(axes) {
        *count = match axis.extract::<i32>() {
            Ok(count @ 0..) => count as u32,
            Err(error) if !error.is_instance_of::<PyOverflowError>(grid.py()) => {
                let advice = "`tegula.cdiv` divides and rounds up";
                return Err(PyTypeError::new_err(format!("the grid {grid:?} must be of integers: {advice}")));
            }
            _ => {
                return Err(PyValueError::new_err(format!(
                    "each axis of the grid {grid:?} must be from 0 to 2^31 - 1"
                )));
            }
        };
    }
    Ok(programs)
}
