//! Diagnostics as Python's exceptions, with the lines that they point at.

use std::fs;

use pyo3::prelude::*;
use pyo3::types::PyType;
use tegula::embedding::Source;
use tegula::ir::{self, Diagnostic, Name, Position};

/// A class of `tegula.errors`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Failure {
    CompilationError,
    EvaluationError,
    LaunchError,
    OutOfResources,
}

impl Failure {
    /// An exception of this class that shows `diagnostic`.
    pub(crate) fn raise(self, py: Python, diagnostic: &Diagnostic) -> PyErr {
        self.raise_in(py, diagnostic, None)
    }

    /// As [`raise`](Self::raise), for a diagnostic that may point into `source`.
    pub(crate) fn raise_in(self, py: Python, diagnostic: &Diagnostic, source: Option<&Source>) -> PyErr {
        self.with_text(py, show_in(py, diagnostic, source))
    }

    /// An exception of this class that says `text`.
    pub(crate) fn with_text(self, py: Python, text: String) -> PyErr {
        self.class(py).map_or_else(|error| error, |class| PyErr::from_type(class, text))
    }

    /// Whether `error` is of this class.
    pub(crate) fn is(self, py: Python, error: &PyErr) -> PyResult<bool> {
        Ok(error.is_instance(py, self.class(py)?.as_any()))
    }

    fn class(self, py: Python<'_>) -> PyResult<Bound<'_, PyType>> {
        Ok(py.import("tegula.errors")?.getattr(format!("{self:?}"))?.cast_into()?)
    }
}

/// The text of `diagnostic`, less the word `error`, which an exception's class says. Source comes from `linecache`,
/// which also has the cells of a notebook.
pub(crate) fn show(py: Python, diagnostic: &Diagnostic) -> String {
    show_in(py, diagnostic, None)
}

/// As [`show`], for a diagnostic that may point into `source`.
pub(crate) fn show_in(py: Python, diagnostic: &Diagnostic, source: Option<&Source>) -> String {
    let text = diagnostic.render(false, |file| match source {
        Some(source) if source.name == file.as_str() => Some(source.text.clone()),
        _ => cached_text(py, file),
    });
    text.strip_prefix("error: ").unwrap_or(&text).trim_end().to_owned()
}

/// The text that `linecache` has for `file`. A location in parsed text may name a pipe or a device, which is not read.
pub(crate) fn cached_text(py: Python, file: Name) -> Option<String> {
    if fs::metadata(file.as_str()).is_ok_and(|found| !found.is_file()) {
        return None;
    }
    let lines = py.import("linecache").ok()?.call_method1("getlines", (file.as_str(),)).ok()?;
    Some(lines.extract::<Vec<String>>().ok()?.concat()).filter(|text| !text.is_empty())
}

/// A place in a source file. Lines and columns count from one, and columns count bytes.
#[pyclass(frozen, from_py_object, module = "tegula._native")]
#[derive(Clone)]
pub(crate) struct Location(pub(crate) ir::Location);

#[pymethods]
impl Location {
    #[new]
    #[pyo3(signature = (file, line, column, caller=None))]
    fn new(file: &str, line: u32, column: u32, caller: Option<Self>) -> Self {
        let place = ir::Location::File(Position { file: Name::new(file), line, column });
        Self(caller.map(|caller| place.called_from(&caller.0)).unwrap_or(place))
    }
}

/// The text of an error at `location`, with its source line and a caret.
#[pyfunction]
#[pyo3(signature = (message, location=None, help=None))]
pub(crate) fn render(py: Python, message: &str, location: Option<Location>, help: Option<&str>) -> String {
    let placed = Diagnostic::new(message).at(&location.map(|location| location.0).unwrap_or_default());
    show(py, &help.into_iter().fold(placed, Diagnostic::help))
}
