//! Diagnostics as Python's exceptions, with the lines that they point at.

use pyo3::prelude::*;
use pyo3::types::PyType;
use tegula::ir::{self, Diagnostic, Name, Position};

/// A class of `tegula.errors`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Failure {
    CompilationError,
    LaunchError,
}

impl Failure {
    /// An exception of this class that shows `diagnostic`.
    pub(crate) fn raise(self, py: Python, diagnostic: &Diagnostic) -> PyErr {
        let class = || Ok(py.import("tegula.errors")?.getattr(format!("{self:?}"))?.cast_into::<PyType>()?);
        class().map_or_else(|error| error, |class| PyErr::from_type(class, show(py, diagnostic)))
    }
}

/// The text of `diagnostic`, less the word `error`, which an exception's class says. Source comes from `linecache`,
/// which also has the cells of a notebook.
pub(crate) fn show(py: Python, diagnostic: &Diagnostic) -> String {
    let source = |file: Name| {
        let lines = py.import("linecache").ok()?.call_method1("getlines", (file.as_str(),)).ok()?;
        Some(lines.extract::<Vec<String>>().ok()?.concat())
    };
    let text = diagnostic.render(false, source);
    text.strip_prefix("error: ").unwrap_or(&text).trim_end().to_owned()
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
