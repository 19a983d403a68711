//! NumPy's arrays, read from the fields that NumPy 1 and 2 both keep in their C interface. The buffer protocol would be
//! several times slower, and knows no `bfloat16`.

#![allow(unsafe_code, reason = "it reads NumPy's structures")]

use std::ffi::{c_char, c_int, c_long};
use std::slice;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;
use pyo3::{ffi, intern};
use tegula::runtime::DType;

use super::{Array, Place, dtype_of_kind, if_imported, refusal, unsupported};

/// The start of a `PyArrayObject`.
#[repr(C)]
struct Fields {
    header: ffi::PyObject,
    data: *mut c_char,
    rank: c_int,
    shape: *const isize,
    strides: *const isize,
    base: *mut ffi::PyObject,
    descriptor: *const Descriptor,
    flags: c_int,
}

/// The start of a `PyArray_Descr`.
#[repr(C)]
struct Descriptor {
    header: ffi::PyObject,
    scalar_type: *mut ffi::PyObject,
    kind: u8,
    code: u8,
    byte_order: u8,
}

const WRITEABLE: c_int = 0x400;
const SWAPPED: u8 = if cfg!(target_endian = "little") { b'>' } else { b'<' };

static ARRAY: PyOnceLock<Py<PyType>> = PyOnceLock::new();
static SCALAR: PyOnceLock<Py<PyType>> = PyOnceLock::new();

/// Whether the type of `object` derives from NumPy's class of that name. `isinstance` would believe `__class__`.
fn is_a(object: &Bound<PyAny>, class: &PyOnceLock<Py<PyType>>, name: &str) -> PyResult<bool> {
    let py = object.py();
    if class.get(py).is_none()
        && let Some(found) = if_imported(intern!(py, "numpy"), name)?
    {
        _ = class.set(py, found.cast_into::<PyType>()?.unbind());
    }
    // SAFETY: both are live objects, and the second is a type.
    Ok(class
        .get(py)
        .is_some_and(|class| unsafe { ffi::PyObject_TypeCheck(object.as_ptr(), class.as_ptr().cast()) } != 0))
}

pub(super) fn is_scalar(object: &Bound<PyAny>) -> PyResult<bool> {
    is_a(object, &SCALAR, "generic")
}

pub(crate) fn is_array(object: &Bound<PyAny>) -> PyResult<bool> {
    is_a(object, &ARRAY, "ndarray")
}

pub(super) fn read<'py>(object: &Bound<'py, PyAny>) -> PyResult<Option<Array<'py>>> {
    if !is_array(object)? {
        return Ok(None);
    }
    let dtype = element(object)?;
    // SAFETY: it is an array, with `rank` sizes and strides, and no Python runs while they are read.
    let (fields, axes) = unsafe {
        let fields = &*object.as_ptr().cast::<Fields>();
        let list = |start| if fields.rank == 0 { &[][..] } else { slice::from_raw_parts(start, fields.rank as usize) };
        (fields, list(fields.shape).iter().zip(list(fields.strides)))
    };
    let axes = axes.map(|(&count, &stride)| (count as i64, stride as i64));
    let array = Array::new(object, dtype, fields.data as u64, axes, Place::Host)?;
    Ok(Some(Array { is_writable: fields.flags & WRITEABLE != 0, ..array }))
}

fn element(array: &Bound<PyAny>) -> PyResult<DType> {
    let py = array.py();
    // SAFETY: it is an array, which has a descriptor, which has a type of scalars.
    let (kind, code, byte_order, scalar_type) = unsafe {
        let descriptor = &*(*array.as_ptr().cast::<Fields>()).descriptor;
        (descriptor.kind, descriptor.code, descriptor.byte_order, Bound::from_borrowed_ptr(py, descriptor.scalar_type))
    };
    if byte_order == SWAPPED {
        return Err(refusal("its bytes are swapped: convert it with `.astype(x.dtype.newbyteorder())`"));
    }
    // The field with the size moved in NumPy 2, but the letter of the C type did not.
    let size = match code {
        b'?' | b'b' | b'B' => 1,
        b'h' | b'H' | b'e' => 2,
        b'i' | b'I' | b'f' => 4,
        b'l' | b'L' => size_of::<c_long>(),
        b'q' | b'Q' | b'd' => 8,
        _ => 0,
    };
    match dtype_of_kind(kind, size) {
        Some(dtype) => Ok(dtype),
        None if scalar_type.getattr(intern!(py, "__name__"))?.eq(intern!(py, "bfloat16"))? => Ok(DType::BF16),
        None => Err(unsupported(array.getattr("dtype")?)),
    }
}
