//! [DLPack](https://dmlc.github.io/dlpack/latest/), by which libraries lend each other arrays.
//!
//! A producer's `__dlpack__` gives a capsule. The consumer renames it, which makes the tensor in it the consumer's, and
//! calls the tensor's deleter when it has done.

#![allow(unsafe_code, reason = "it reads DLPack's structures")]

use std::ffi::{CStr, c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::slice;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};
use pyo3::{ffi, intern};
use tegula::runtime::DType;

use super::{Array, Place, Stream, dtype_of_kind, packed, refusal, unsupported};

/// `DLPackVersion`. Only a change of the major number moves a field.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Version {
    pub(crate) major: u32,
    pub(crate) minor: u32,
}

/// `DLDevice`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Device {
    pub(crate) kind: i32,
    pub(crate) number: i32,
}

/// `DLDataType`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct DataType {
    pub(crate) code: u8,
    pub(crate) bits: u8,
    pub(crate) lanes: u16,
}

/// `DLTensor`.
#[repr(C)]
pub(crate) struct Tensor {
    pub(crate) data: *mut c_void,
    pub(crate) device: Device,
    pub(crate) rank: i32,
    pub(crate) dtype: DataType,
    pub(crate) shape: *const i64,
    /// In elements. Null for an array with no gaps.
    pub(crate) strides: *const i64,
    pub(crate) byte_offset: u64,
}

/// `DLManagedTensor`, which came before versions did.
#[repr(C)]
pub(crate) struct Legacy {
    pub(crate) tensor: Tensor,
    pub(crate) context: *mut c_void,
    pub(crate) deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
pub(crate) struct Versioned {
    pub(crate) version: Version,
    pub(crate) context: *mut c_void,
    pub(crate) deleter: Option<unsafe extern "C" fn(*mut Self)>,
    pub(crate) flags: u64,
    pub(crate) tensor: Tensor,
}

pub(crate) const VERSION: Version = Version { major: 1, minor: 0 };
pub(crate) const READ_ONLY: u64 = 1;
pub(crate) const IS_COPIED: u64 = 2;

// The kinds of device.
pub(crate) const CPU: i32 = 1;
pub(crate) const CUDA: i32 = 2;
const CUDA_HOST: i32 = 3;
pub(crate) const EXTENSION: i32 = 12;
const CUDA_MANAGED: i32 = 13;

impl Device {
    fn place(self) -> PyResult<Place> {
        match self.kind {
            CPU => Ok(Place::Host),
            CUDA_HOST => Ok(Place::Pinned),
            CUDA | CUDA_MANAGED => Ok(Place::Gpu(self.number.try_into().ok())),
            kind => Err(refusal(format!("it is on a device of DLPack's type {kind}, not on the CPU or a CUDA GPU"))),
        }
    }
}

impl From<DType> for DataType {
    fn from(dtype: DType) -> Self {
        let code = match dtype {
            DType::Bool => 6,
            DType::BF16 => 4,
            _ if dtype.is_float() => 2,
            _ => dtype.is_unsigned().into(),
        };
        Self { code, bits: 8 * dtype.size() as u8, lanes: 1 }
    }
}

impl DataType {
    fn element(self) -> PyResult<DType> {
        let Self { code, bits, lanes } = self;
        let sized = |kind| dtype_of_kind(kind, usize::from(bits / 8)).filter(|_| bits.is_multiple_of(8));
        let (family, dtype) = match code {
            0 => ("int", sized(b'i')),
            1 => ("uint", sized(b'u')),
            2 => ("float", sized(b'f')),
            4 => ("bfloat", (bits == 16).then_some(DType::BF16)),
            5 => ("complex", None),
            6 => ("bool", sized(b'b')),
            7..=17 => ("float", None),
            _ => ("opaque", None),
        };
        let vector = || if lanes == 1 { String::new() } else { format!("x{lanes}") };
        dtype.filter(|_| lanes == 1).ok_or_else(|| unsupported(format_args!("{family}{bits}{}", vector())))
    }
}

impl Tensor {
    /// # Safety
    ///
    /// A producer must have filled it in, and not have freed it.
    unsafe fn array<'py>(&self, owner: &Bound<'py, PyAny>) -> PyResult<Array<'py>> {
        let (dtype, place) = (self.dtype.element()?, self.device.place()?);
        let address = if self.data.is_null() { 0 } else { (self.data as u64).wrapping_add(self.byte_offset) };
        let rank = usize::try_from(self.rank).map_err(|_| refusal("it has a negative number of axes"))?;
        // SAFETY: a list that is there has `rank` numbers.
        let list = |start: *const i64| (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start, rank) });
        let shape = list(self.shape).unwrap_or_default();
        match list(self.strides) {
            Some(strides) => {
                let strides = strides.iter().map(|stride| stride.saturating_mul(dtype.size() as i64));
                Array::new(owner, dtype, address, shape.iter().copied().zip(strides), place)
            }
            None => Array::new(owner, dtype, address, packed(shape, dtype), place),
        }
    }
}

/// A tensor that was taken from a capsule. Dropping it gives it back.
pub(crate) enum Loan {
    Legacy(NonNull<Legacy>),
    Versioned(NonNull<Versioned>),
}

// SAFETY: nothing changes the tensor, and the protocol lets any thread call its deleter.
unsafe impl Send for Loan {}
// SAFETY: as above.
unsafe impl Sync for Loan {}

impl Loan {
    fn take(capsule: &Bound<PyCapsule>) -> PyResult<Self> {
        let claim = |name, used: &'static CStr| {
            let pointer = capsule.is_valid_checked(Some(name)).then(|| capsule.pointer_checked(Some(name)))?.ok()?;
            // SAFETY: it is a valid capsule, and the name lasts for ever.
            (unsafe { ffi::PyCapsule_SetName(capsule.as_ptr(), used.as_ptr()) } == 0).then_some(pointer)
        };
        let versioned = claim(c"dltensor_versioned", c"used_dltensor_versioned").map(|it| Self::Versioned(it.cast()));
        let loan = versioned.or_else(|| claim(c"dltensor", c"used_dltensor").map(|it| Self::Legacy(it.cast())));
        loan.ok_or_else(|| refusal("its `__dlpack__` gave a capsule that is not DLPack's, or that has been used"))
    }

    /// The tensor, and its flags.
    fn open(&self) -> PyResult<(&Tensor, u64)> {
        // SAFETY: the capsule's name told its type. Of a version that is not known, only the number is read.
        unsafe {
            match *self {
                Self::Legacy(managed) => Ok((&managed.as_ref().tensor, 0)),
                Self::Versioned(managed) => match (*managed.as_ptr()).version {
                    Version { major: 1, .. } => Ok((&managed.as_ref().tensor, managed.as_ref().flags)),
                    Version { major, minor } => {
                        Err(refusal(format!("it is in version {major}.{minor} of DLPack, but Tegula reads version 1")))
                    }
                },
            }
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // SAFETY: the tensor is ours to delete, once. Every version keeps the deleter where it is.
        unsafe {
            match *self {
                Self::Legacy(it) => (*it.as_ptr()).deleter.into_iter().for_each(|delete| delete(it.as_ptr())),
                Self::Versioned(it) => (*it.as_ptr()).deleter.into_iter().for_each(|delete| delete(it.as_ptr())),
            }
        }
    }
}

/// Borrows the memory of an object that has `__dlpack__`.
pub(super) fn read<'py>(object: &Bound<'py, PyAny>, stream: Stream) -> PyResult<Array<'py>> {
    /// The protocol's number for CUDA's default stream, whose handle is zero.
    const DEFAULT_STREAM: u64 = 1;
    let py = object.py();
    let (kind, number) = object.call_method0(intern!(py, "__dlpack_device__"))?.extract()?;
    let request = PyDict::new(py);
    if let Place::Gpu(gpu) = (Device { kind, number }).place()? {
        request.set_item(intern!(py, "stream"), stream.on(py, gpu.unwrap_or(0))?.max(DEFAULT_STREAM))?;
    }
    let version = intern!(py, "max_version");
    request.set_item(version, (VERSION.major, VERSION.minor))?;
    let export = || object.call_method(intern!(py, "__dlpack__"), (), Some(&request));
    let capsule = match export() {
        Err(error) if error.is_instance_of::<PyTypeError>(py) => request.del_item(version).and_then(|()| export()),
        exported => exported,
    };
    from_capsule(&capsule?, object)
}

/// Takes the tensor out of a capsule that `owner` has made.
pub(super) fn from_capsule<'py>(capsule: &Bound<'py, PyAny>, owner: &Bound<'py, PyAny>) -> PyResult<Array<'py>> {
    let loan = Loan::take(capsule.cast().map_err(|_| refusal("its `__dlpack__` gave no capsule"))?)?;
    let (tensor, flags) = loan.open()?;
    // SAFETY: the loan keeps it.
    let array = unsafe { tensor.array(owner) }?;
    // What is written to a copy would be lost.
    Ok(Array { is_writable: flags & (READ_ONLY | IS_COPIED) == 0, loan: Some(loan), ..array })
}

/// `DLPackExchangeAPI`, of which only one function is of use.
#[repr(C)]
struct Functions {
    version: Version,
    others: [*const c_void; 4],
    describe: Option<Describe>,
}

type Describe = unsafe extern "C" fn(*mut ffi::PyObject, *mut Tensor) -> c_int;

/// The C function by which a class describes its arrays, with no capsule and no allocation.
#[derive(Clone, Copy)]
pub(super) struct Exchange(Describe);

impl Exchange {
    pub(super) fn of(class: &Bound<PyAny>) -> Option<Self> {
        let capsule = class.getattr("__dlpack_c_exchange_api__").ok()?.cast_into::<PyCapsule>().ok()?;
        let functions = capsule.pointer_checked(Some(c"dlpack_exchange_api")).ok()?.cast::<Functions>().as_ptr();
        // SAFETY: the capsule's name tells its type, and the rest is read only if the version is known.
        unsafe { ((*functions).version.major == VERSION.major).then(|| (*functions).describe)?.map(Self) }
    }

    /// # Safety
    ///
    /// `object` must be of the class that this came from.
    pub(super) unsafe fn read<'py>(self, object: &Bound<'py, PyAny>) -> PyResult<Array<'py>> {
        let mut tensor = MaybeUninit::uninit();
        // SAFETY: on success it has filled in the tensor, which is good until Python runs again.
        unsafe {
            match self.0(object.as_ptr(), tensor.as_mut_ptr()) {
                0 => tensor.assume_init_ref().array(object),
                _ => Err(PyErr::fetch(object.py())),
            }
        }
    }
}
