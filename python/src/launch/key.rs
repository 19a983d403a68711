//! What a kernel is specialised on.
//!
//! A key lists the arguments depth first, as tokens. `(x, 1024, (2.5, None), BLOCK=64)` might be
//!
//! ```text
//! Pointer(f32, 16) Scalar(i32, 16) Tuple(2) Scalar(f32, 1) None Int(64)
//! ```
//!
//! The front end gets its arguments from the key alone, so nothing that the key leaves out can change the code.

use std::hash::BuildHasher;
use std::slice;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyFloat, PyInt, PyList, PyString, PyTuple, PyType};
use pyo3::{IntoPyObjectExt, intern};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use tegula::runtime::DType;

use crate::arguments::{ARGUMENTS, Array, Number, name_of, refusal};

/// How deep tuples and lists may nest in an argument.
const DEPTH_LIMIT: u32 = 64;

/// What an integer, or an address in bytes, is specialised on being a multiple of.
pub(super) const DIVISOR: u8 = 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Token {
    Pointer {
        dtype: DType,
        is_const: bool,
        is_multiple: bool,
    },
    Scalar {
        dtype: DType,
        is_multiple: bool,
    },
    /// A scalar that is known to be one. It is no Python constant, since an annotation has given it a type.
    One(DType),
    None,
    Bool(bool),
    Int(i64),
    /// By its bits, which tell the zeros apart and make a NaN equal to itself.
    Float(u64),
    /// The next of the key's objects, which has this hash.
    Object(isize),
    /// Its items follow, as do those of the next three.
    Tuple(usize),
    List(usize),
    /// Its class is the next of the key's objects.
    NamedTuple(usize),
    /// Its items are its base, shape, strides, block shape and padding.
    Descriptor,
}

#[derive(Default)]
pub(super) struct Key {
    pub(super) tokens: SmallVec<[Token; 32]>,
    /// The constants that only Python can compare.
    pub(super) objects: Vec<Py<PyAny>>,
}

impl Key {
    /// Adds a value that is known when compiling.
    pub(super) fn constant(&mut self, value: &Bound<PyAny>, depth: u32) -> PyResult<()> {
        let token = if value.is_exact_instance_of::<PyInt>() {
            value.extract().ok().map(Token::Int)
        } else if let Ok(truth) = value.cast::<PyBool>() {
            Some(Token::Bool(truth.is_true()))
        } else if let Ok(real) = value.cast::<PyFloat>() {
            Some(Token::Float(real.value().to_bits()))
        } else if value.is_none() {
            Some(Token::None)
        } else if value.is_instance_of::<PyString>() {
            None
        } else if let Some(items) = self.sequence(value, depth)? {
            return items.iter().try_for_each(|item| self.constant(&item, depth + 1));
        } else if let Some(inner) = unwrapped(value)? {
            return self.constant(&inner, depth + 1);
        } else if Array::common(value).map_or(true, |array| array.is_some()) {
            return Err(refusal("it is an array, but its parameter is a `tl.constexpr`"));
        } else {
            None
        };
        let token = token.map_or_else(|| self.object(value), Ok)?;
        self.tokens.push(token);
        Ok(())
    }

    fn object(&mut self, value: &Bound<PyAny>) -> PyResult<Token> {
        let class = value.get_type();
        let hash = value.hash().map_err(|_| refusal(format!("a constant must be hashable, which {class} is not")))?;
        self.objects.push(value.clone().unbind());
        Ok(Token::Object(hash))
    }

    /// If `value` is a tuple or a list, adds its token and gives its items, which must be added next.
    pub(super) fn sequence<'py>(
        &mut self,
        value: &Bound<'py, PyAny>,
        depth: u32,
    ) -> PyResult<Option<Bound<'py, PyTuple>>> {
        if depth >= DEPTH_LIMIT {
            return Err(refusal(format!("it is nested more than {DEPTH_LIMIT} deep")));
        }
        if let Ok(list) = value.cast::<PyList>() {
            self.tokens.push(Token::List(list.len()));
            return Ok(Some(list.to_tuple()));
        }
        let Ok(items) = value.cast::<PyTuple>() else { return Ok(None) };
        if !value.is_exact_instance_of::<PyTuple>() && value.hasattr(intern!(value.py(), "_fields"))? {
            self.tokens.push(Token::NamedTuple(items.len()));
            self.objects.push(value.get_type().into_any().unbind());
        } else {
            self.tokens.push(Token::Tuple(items.len()));
        }
        Ok(Some(items.clone()))
    }

    /// Makes it the same for every size and address, other than a size of one.
    pub(super) fn forget_multiples(&mut self) {
        for token in &mut self.tokens {
            if let Token::Pointer { is_multiple, .. } | Token::Scalar { is_multiple, .. } = token {
                *is_multiple = false;
            }
        }
    }

    pub(super) fn hash_with(&self, other: impl std::hash::Hash) -> u64 {
        FxBuildHasher.hash_one((&self.tokens, other))
    }

    pub(super) fn equals(&self, py: Python, other: &Self) -> PyResult<bool> {
        if self.tokens != other.tokens {
            return Ok(false);
        }
        for (ours, theirs) in self.objects.iter().zip(&other.objects).filter(|(ours, theirs)| !ours.is(*theirs)) {
            let (ours, theirs) = (ours.bind(py), theirs.bind(py));
            if !ours.get_type().is(theirs.get_type()) || !ours.eq(theirs)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The front end's argument for each of `names`, and a name for each number and pointer in them all.
    pub(super) fn arguments<'py>(
        &self,
        py: Python<'py>,
        names: impl Iterator<Item = String>,
    ) -> PyResult<(Vec<Bound<'py, PyAny>>, Vec<String>)> {
        let (tokens, objects) = (self.tokens.iter(), self.objects.iter());
        let mut reader = Reader { helpers: py.import(ARGUMENTS)?, tokens, objects, names: Vec::new() };
        Ok((names.map(|name| reader.value(name)).collect::<PyResult<_>>()?, reader.names))
    }
}

/// What a `tl.constexpr` holds, or the Python number that a scalar of NumPy's is.
fn unwrapped<'py>(value: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
    let py = value.py();
    if is_constexpr(value)? {
        return value.getattr(intern!(py, "value")).map(Some);
    }
    let plain = Number::numpy(value)?.map(|number| match number {
        Number::Bool(truth) => truth.into_bound_py_any(py),
        Number::Int(integer) => integer.into_bound_py_any(py),
        Number::Float(real) => real.into_bound_py_any(py),
    });
    plain.transpose()
}

pub(super) fn is_constexpr(value: &Bound<PyAny>) -> PyResult<bool> {
    static CONSTEXPR: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    value.get_type().is_subclass(CONSTEXPR.import(value.py(), "tegula.language", "constexpr")?)
}

/// Makes values of a key's tokens.
struct Reader<'key, 'py> {
    helpers: Bound<'py, PyModule>,
    tokens: slice::Iter<'key, Token>,
    objects: slice::Iter<'key, Py<PyAny>>,
    names: Vec<String>,
}

impl<'py> Reader<'_, 'py> {
    fn value(&mut self, name: String) -> PyResult<Bound<'py, PyAny>> {
        let py = self.helpers.py();
        let divisor = |is_multiple| if is_multiple { DIVISOR } else { 1 };
        match *self.tokens.next().expect("a key has a token for each value") {
            Token::Pointer { dtype, is_const, is_multiple } => {
                self.names.push(name);
                self.helpers.call_method1("pointer", (name_of(dtype), is_const, divisor(is_multiple)))
            }
            Token::Scalar { dtype, is_multiple } => {
                self.names.push(name);
                self.helpers.call_method1("scalar", (name_of(dtype), divisor(is_multiple)))
            }
            Token::One(dtype) => {
                self.names.push(name);
                self.helpers.call_method1("one", (name_of(dtype),))
            }
            Token::None => Ok(py.None().into_bound(py)),
            Token::Bool(truth) => truth.into_bound_py_any(py),
            Token::Int(integer) => integer.into_bound_py_any(py),
            Token::Float(bits) => f64::from_bits(bits).into_bound_py_any(py),
            Token::Object(_) => Ok(self.object()),
            Token::Tuple(count) => Ok(self.items((0..count).map(|index| format!("{name}[{index}]")))?.into_any()),
            Token::List(count) => {
                Ok(self.items((0..count).map(|index| format!("{name}[{index}]")))?.to_list().into_any())
            }
            Token::NamedTuple(count) => {
                let class = self.object();
                class.call_method1("_make", (self.items((0..count).map(|index| format!("{name}[{index}]")))?,))
            }
            Token::Descriptor => {
                let fields = ["base", "shape", "strides", "block_shape", "padding"];
                let items = self.items(fields.iter().map(|field| format!("{name}.{field}")))?;
                self.helpers.call_method1("descriptor", items)
            }
        }
    }

    fn items(&mut self, names: impl Iterator<Item = String>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(self.helpers.py(), names.map(|name| self.value(name)).collect::<PyResult<Vec<_>>>()?)
    }

    fn object(&mut self) -> Bound<'py, PyAny> {
        self.objects.next().expect("a key has each object that its tokens stand for").bind(self.helpers.py()).clone()
    }
}
