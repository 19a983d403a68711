//! Python's objects as numbers and as memory. Nothing is copied, and no library of arrays is ever imported: one that
//! the program has not imported cannot have made an argument.

pub(crate) mod cuda_interface;
pub(crate) mod dlpack;
mod number;
pub(crate) mod numpy;
mod plain;
mod pointer;
mod torch;

use std::ops::Range;

use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString, PyType};
use smallvec::SmallVec;
use tegula::runtime::DType;
use tegula_tensor::embedding;

pub(crate) use self::number::Number;
pub(crate) use self::plain::Plain;
use crate::tensor::{Tensor, visible_strides};

/// Where an array's memory is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Host,
    /// Memory of the host that a GPU can reach too.
    Pinned,
    /// On the GPU of this number, if its owner says which.
    Gpu(Option<u32>),
    /// It is one of Tegula's own tensors, which has no address yet.
    Tensor(tegula_tensor::Device),
    /// It is a `MockTensor`.
    Nowhere,
}

impl Place {
    pub(crate) fn gpu(self) -> Option<u32> {
        if let Self::Gpu(gpu) = self { gpu } else { None }
    }
}

/// The memory of an array, which lasts as long as this does.
pub(crate) struct Array<'py> {
    pub(crate) dtype: DType,
    /// Where the element at index zero is.
    pub(crate) address: u64,
    /// The bytes from its lowest element to the end of its highest.
    pub(crate) span: Range<u64>,
    /// The size of each, and its stride in bytes.
    pub(crate) axes: SmallVec<[(i64, i64); 4]>,
    pub(crate) is_writable: bool,
    pub(crate) place: Place,
    /// The CUDA stream whose work must end before it is used, if its owner names one.
    pub(crate) stream: Option<u64>,
    /// The object that the memory belongs to.
    pub(crate) owner: Bound<'py, PyAny>,
    /// What a DLPack producer has lent, to be given back after the launch.
    loan: Option<dlpack::Loan>,
}

impl<'py> Array<'py> {
    /// Reads a NumPy array or a PyTorch tensor, which is quick. Gives nothing for any other object.
    pub(crate) fn common(object: &Bound<'py, PyAny>) -> PyResult<Option<Self>> {
        match numpy::read(object)? {
            None => torch::read(object),
            array => Ok(array),
        }
    }

    /// Reads any kind of array. Work on the GPU that makes it is ordered before what `stream` gets next.
    pub(crate) fn any(object: &Bound<'py, PyAny>, stream: Stream) -> PyResult<Option<Self>> {
        static WRAPPER: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        static MOCK: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let py = object.py();
        if let Some(array) = Self::common(object)? {
            Ok(Some(array))
        } else if let Ok(tensor) = object.cast::<Tensor>() {
            Self::of_tensor(tensor).map(Some)
        } else if object.is_instance(WRAPPER.import(py, ARGUMENTS, "TensorWrapper")?)? {
            let base = object.getattr(intern!(py, "base"))?;
            Self::any(&base, stream)?.map(|array| array.reinterpreted(declared_dtype(object)?)).transpose()
        } else if object.is_instance(MOCK.import(py, ARGUMENTS, "MockTensor")?)? {
            Self::new(object, declared_dtype(object)?, 0, [(0, 0)], Place::Nowhere).map(Some)
        } else if object.is_instance_of::<PyType>() {
            Ok(None)
        } else if object.hasattr(intern!(py, "__dlpack__"))? {
            dlpack::read(object, stream).map(Some)
        } else {
            cuda_interface::read(object)?.map_or_else(|| pointer::read(object), |array| Ok(Some(array)))
        }
    }

    /// Its address is made up, but is aligned as the real one will be.
    fn of_tensor(tensor: &Bound<'py, Tensor>) -> PyResult<Self> {
        const START: usize = 64;
        let value = tensor.get().value(tensor.py());
        let (dtype, strides) = (value.dtype(), visible_strides(&value));
        let offset = if embedding::is_plain(&value) { embedding::offset(&value) * dtype.size() } else { 0 };
        let axis =
            |(&size, stride): (&usize, isize)| (size as i64, (stride as i64).saturating_mul(dtype.size() as i64));
        let axes = value.shape().iter().zip(strides).map(axis);
        Self::new(tensor, dtype, (START + offset) as u64, axes, Place::Tensor(value.device()))
    }

    /// A writable array with a size, and a stride in bytes, for each of `axes`.
    fn new(
        owner: &Bound<'py, PyAny>,
        dtype: DType,
        address: u64,
        axes: impl IntoIterator<Item = (i64, i64)>,
        place: Place,
    ) -> PyResult<Self> {
        let (size, axes) = (dtype.size() as u64, axes.into_iter().collect::<SmallVec<[_; 4]>>());
        let (mut span, mut misalignment) = (Some(address..address.saturating_add(size)), address);
        for &(count, stride) in &axes {
            if count <= 0 {
                (span, misalignment) = (Some(address..address), 0);
                break;
            }
            misalignment |= if count > 1 { stride as u64 } else { 0 };
            span = span.and_then(|span| match (count - 1).checked_mul(stride)? {
                reach @ 0.. => Some(span.start..span.end.checked_add_signed(reach)?),
                reach => Some(span.start.checked_add_signed(reach)?..span.end),
            });
        }
        let span = span.ok_or_else(|| refusal("its shape and strides reach outside memory"))?;
        if address == 0 && !span.is_empty() {
            return Err(refusal("it has elements, but no memory for them"));
        }
        if !misalignment.is_multiple_of(size) {
            return Err(refusal(format!("its elements are not aligned to their size, {size} bytes: pass a copy")));
        }
        Ok(Self {
            dtype,
            address,
            span,
            axes,
            is_writable: true,
            place,
            stream: None,
            owner: owner.clone(),
            loan: None,
        })
    }

    /// What keeps its memory, and may be dropped on any thread.
    pub(crate) fn into_keeper(self) -> Box<dyn Send + Sync> {
        Box::new((self.loan, self.owner.unbind()))
    }

    /// The same bytes, as elements of another type.
    pub(crate) fn reinterpreted(self, dtype: DType) -> PyResult<Self> {
        if !self.span.is_empty() && !self.address.is_multiple_of(dtype.size() as u64) {
            return Err(refusal(format!("its address is not aligned for {dtype}")));
        }
        Ok(Self { dtype, ..self })
    }

    /// Whether a byte lies within both. Arrays that interleave overlap too.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.span.start.max(other.span.start) < self.span.end.min(other.span.end)
    }
}

/// The CUDA stream that a launch is asked to use, if any.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stream(pub(crate) Option<u64>);

impl Stream {
    /// Its handle on a GPU: as asked, or else PyTorch's current stream, or else the default one.
    pub(crate) fn on(self, py: Python, gpu: u32) -> PyResult<u64> {
        self.0.map_or_else(|| Ok(torch::current_stream(py, gpu)?.unwrap_or(0)), Ok)
    }
}

/// The module with the Python side of this one.
pub(crate) const ARGUMENTS: &str = "tegula._runtime.arguments";

/// The element types, by their names in `tegula.language`.
pub(crate) const DTYPES: [(&str, DType); 13] = [
    ("int1", DType::Bool),
    ("int8", DType::I8),
    ("int16", DType::I16),
    ("int32", DType::I32),
    ("int64", DType::I64),
    ("uint8", DType::U8),
    ("uint16", DType::U16),
    ("uint32", DType::U32),
    ("uint64", DType::U64),
    ("float16", DType::F16),
    ("bfloat16", DType::BF16),
    ("float32", DType::F32),
    ("float64", DType::F64),
];

pub(crate) fn dtype_named(name: &str) -> PyResult<DType> {
    DTYPES.iter().find(|(known, _)| *known == name).map(|&(_, dtype)| dtype).ok_or_else(|| unsupported(name))
}

pub(crate) fn name_of(dtype: DType) -> &'static str {
    DTYPES.iter().find(|(_, known)| *known == dtype).expect("no argument has another type").0
}

/// The element type of a `TensorWrapper` or a `MockTensor`.
fn declared_dtype(object: &Bound<PyAny>) -> PyResult<DType> {
    dtype_named(object.getattr(intern!(object.py(), "_element"))?.cast::<PyString>()?.to_str()?)
}

/// The type that NumPy's array protocols give as a letter and a size in bytes.
fn dtype_of_kind(kind: u8, size: usize) -> Option<DType> {
    let candidates: &[DType] = match kind {
        b'b' => &[DType::Bool],
        b'i' => &[DType::I8, DType::I16, DType::I32, DType::I64],
        b'u' => &[DType::U8, DType::U16, DType::U32, DType::U64],
        b'f' => &[DType::F16, DType::F32, DType::F64],
        _ => &[],
    };
    candidates.iter().copied().find(|dtype| dtype.size() == size)
}

/// The sizes and strides of an array with no gaps, whose last axis is the quickest.
fn packed(shape: &[i64], dtype: DType) -> impl Iterator<Item = (i64, i64)> {
    let stride =
        move |later: &[i64]| later.iter().fold(dtype.size() as i64, |bytes, &count| bytes.saturating_mul(count));
    (0..shape.len()).map(move |axis| (shape[axis], stride(&shape[axis + 1..])))
}

/// An attribute of a module, once the program has imported that.
fn if_imported<'py>(module: &Bound<'py, PyString>, name: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
    static MODULES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let found = MODULES.import(module.py(), "sys", "modules")?.get_item(module)?;
    found.map_or(Ok(None), |module| module.getattr_opt(name))
}

/// Why an argument cannot be passed. The launch adds which argument it is.
pub(crate) fn refusal(reason: impl Into<String>) -> PyErr {
    PyTypeError::new_err(reason.into())
}

fn unsupported(dtype: impl std::fmt::Display) -> PyErr {
    refusal(format!(
        "its element type, {dtype}, is not supported: kernels take booleans, integers, and floats of 16 to 64 bits"
    ))
}
