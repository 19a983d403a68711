//! A kernel's parameters, and the binding of a call's arguments to them.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use tegula::runtime::DType;

use super::options::Options;
use crate::arguments::dtype_named;

/// What the launch needs of a `KernelParam`.
#[derive(FromPyObject)]
pub(super) struct Parameter {
    pub(super) name: Py<PyString>,
    pub(super) is_constexpr: bool,
    pub(super) is_const: bool,
    pub(super) do_not_specialize: bool,
    pub(super) do_not_specialize_on_alignment: bool,
    /// The type in its annotation, or that type's element if it is a pointer.
    #[pyo3(attribute("_element"), from_py_with = element)]
    pub(super) dtype: Option<DType>,
    #[pyo3(attribute("_is_pointer"))]
    pub(super) is_pointer: bool,
    #[pyo3(attribute("_is_positional"))]
    is_positional: bool,
    #[pyo3(attribute("_is_variadic"))]
    is_variadic: bool,
    has_default: bool,
    pub(super) default: Py<PyAny>,
}

fn element(name: &Bound<PyAny>) -> PyResult<Option<DType>> {
    name.extract::<Option<&str>>()?.map(dtype_named).transpose()
}

/// A value for each parameter.
pub(super) type Values<'py> = SmallVec<[Bound<'py, PyAny>; 32]>;

pub(super) struct Signature {
    /// The kernel's.
    pub(super) name: String,
    pub(super) parameters: Vec<Parameter>,
    /// Of the parameters that a keyword can name.
    positions: FxHashMap<String, usize>,
    /// How many parameters take one positional argument each.
    positional: usize,
}

impl Signature {
    pub(super) fn new(name: String, parameters: Vec<Parameter>) -> Self {
        let named = parameters.iter().enumerate().filter(|(_, parameter)| !parameter.is_variadic);
        let positions = named.map(|(position, parameter)| (parameter.name.to_string(), position)).collect();
        let positional = parameters.iter().take_while(|parameter| parameter.is_positional).count();
        Self { name, parameters, positions, positional }
    }

    /// Binds as Python does, but a keyword that names no parameter is an option. Those for a GPU may be both.
    pub(super) fn bind<'py>(
        &self,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
        options: &mut Options,
    ) -> PyResult<Values<'py>> {
        let mut slots: SmallVec<[_; 32]> = smallvec![None; self.parameters.len()];
        slots.iter_mut().zip(arguments).take(self.positional).for_each(|(slot, value)| *slot = Some(value));
        if self.parameters.get(self.positional).is_some_and(|parameter| parameter.is_variadic) {
            slots[self.positional] = Some(arguments.get_slice(self.positional, arguments.len()).into_any());
        } else if arguments.len() > self.positional {
            let (most, given) = (self.positional, arguments.len());
            return Err(self.error(format_args!("takes at most {most} positional arguments, but got {given}")));
        }
        for (keyword, value) in keywords.into_iter().flatten() {
            let keyword = keyword.cast::<PyString>()?.to_str()?;
            let position = self.positions.get(keyword);
            if (position.is_none() || matches!(keyword, "num_warps" | "num_stages")) && !options.set(keyword, &value)? {
                return Err(self.unknown(keyword));
            }
            if position.is_some_and(|&position| slots[position].replace(value).is_some()) {
                return Err(self.error(format_args!("got two values for `{keyword}`")));
            }
        }
        let filled = slots.into_iter().zip(&self.parameters).map(|(slot, parameter)| match slot {
            Some(value) => Ok(value),
            None if parameter.has_default => Ok(parameter.default.bind(arguments.py()).clone()),
            None => Err(self.error(format_args!("is missing the argument `{}`", parameter.name))),
        });
        filled.collect()
    }

    /// The values by their parameters' names.
    pub(super) fn named<'py>(&self, py: Python<'py>, values: &[Bound<'py, PyAny>]) -> PyResult<Bound<'py, PyDict>> {
        let named = PyDict::new(py);
        self.parameters.iter().zip(values).try_for_each(|(parameter, value)| named.set_item(&parameter.name, value))?;
        Ok(named)
    }

    fn unknown(&self, keyword: &str) -> PyErr {
        let known = self.positions.keys().map(String::as_str).chain(Options::DOCUMENTED);
        let scored =
            known.map(|name| (strsim::damerau_levenshtein(&name.to_lowercase(), &keyword.to_lowercase()), name));
        let closest =
            scored.min().filter(|&(distance, _)| distance <= keyword.len().div_ceil(3).min(keyword.len() - 1));
        let suggestion = closest.map(|(_, name)| format!(": did you mean `{name}`?")).unwrap_or_default();
        self.error(format_args!("has no parameter or launch option `{keyword}`{suggestion}"))
    }

    fn error(&self, complaint: std::fmt::Arguments) -> PyErr {
        PyTypeError::new_err(format!("the kernel `{}` {complaint}", self.name))
    }
}
