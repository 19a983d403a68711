//! The grid of a launch.

use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;

/// The programs along each axis, from a sequence of whatever has `__index__`.
pub(super) fn read(grid: &Bound<PyAny>) -> PyResult<[u32; 3]> {
    let axes = grid.len().map_err(|_| {
        PyTypeError::new_err(format!("a grid is a tuple, such as `(n,)`, or a function that gives one, not {grid:?}"))
    })?;
    // Triton does not look beyond the third axis, so some callers have more, of one program each.
    let is_one = |axis| grid.get_item(axis).is_ok_and(|count| count.extract::<i32>().is_ok_and(|count| count == 1));
    if axes == 0 || !(3..axes).all(is_one) {
        return Err(PyValueError::new_err(format!("a grid has one, two or three axes, but {grid:?} has {axes}")));
    }
    let mut programs = [1; 3];
    for (axis, count) in programs.iter_mut().enumerate().take(axes) {
        *count = match grid.get_item(axis)?.extract::<i32>() {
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
