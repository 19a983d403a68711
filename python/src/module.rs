//! A module of IR that Python holds, and what `tegula.ir` does with one.

use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use tegula::embedding::{self, Exploration};
use tegula::ir::{self, Diagnostic, Ir, Name, Observer, PassManager, Pipeline, PrintOptions};
use tegula::{GpuOptions, Stage, Target};

use crate::REGISTRY;
use crate::device::{blocking, with_compiler};
use crate::error::{Failure, cached_text, show_in};

/// A module of IR, which never changes. Its `str` is its text.
///
/// A method that can fail takes the `source` that the module was parsed from, if any, to show its lines.
#[pyclass(frozen, module = "tegula._native")]
pub(crate) struct Module(pub(crate) Ir);

#[pymethods]
impl Module {
    fn __str__(this: Py<Self>, py: Python) -> PyResult<String> {
        Self::text(this, py, false, false)
    }

    fn text(this: Py<Self>, py: Python, generic: bool, locations: bool) -> PyResult<String> {
        blocking(py, move || this.get().0.print(&PrintOptions { generic, locations }))
    }

    /// What `pipeline` makes of it. The messages of passes become warnings.
    fn run(this: Py<Self>, py: Python, pipeline: String, source: Option<Source>) -> PyResult<Self> {
        let (sender, messages) = mpsc::channel();
        let result = blocking(py, move || {
            let (pipeline, mut module) = (Pipeline::parse(&REGISTRY, &pipeline)?, this.get().0.clone());
            PassManager::new(&REGISTRY).observe(&mut Messenger(sender)).run(&pipeline, &mut module)?;
            Ok(Self(module))
        })?;
        for message in messages.try_iter() {
            py.import("warnings")?.call_method1("warn", (show_in(py, &message, text_of(&source)), py.None(), 2))?;
        }
        raise_errors(py, result, &source)
    }

    /// Its text at the stage that `tegula compile --emit` calls `stage`.
    fn emit(this: Py<Self>, py: Python, stage: &str, machine: Machine, source: Option<Source>) -> PyResult<String> {
        let stage = machine.stage(stage)?;
        let result = with_compiler(py, machine.target, machine.options, move |compiler| {
            Ok(compiler.emit(this.get().0.clone(), stage, None))
        })?;
        raise_errors(py, result, &source)
    }

    /// The HTML of its explorer page, and the error that ends that page early, if one does.
    fn explore(
        this: Py<Self>,
        py: Python,
        title: String,
        route: Route,
        source: Option<Source>,
    ) -> PyResult<(String, Option<String>)> {
        let module = move || this.get().0.clone();
        let result = match route {
            Route::Passes(passes) => blocking(py, move || Exploration::of_passes(&REGISTRY, &passes, module())),
            Route::To(Machine { target, options }) => {
                with_compiler(py, target, options, move |compiler| Ok(Exploration::of_compiler(compiler, module())))
            }
        }?;
        let exploration = raise_errors(py, result, &source)?;
        let error = exploration.error().map(|error| show_in(py, error, text_of(&source)));
        let python = exploration.files().into_iter().filter_map(|file| python_source(py, file));
        let sources: Vec<_> = text_of(&source).cloned().into_iter().chain(python).collect();
        Ok((blocking(py, move || exploration.page(&title, &sources))?, error))
    }
}

/// The text that Python has read for a file or a notebook's cell, which is what a kernel was built from.
fn python_source(py: Python, file: Name) -> Option<embedding::Source> {
    let name = file.as_str();
    // Pages get passed around, and a location may name any file.
    let is_python = name.ends_with(".py") || !std::path::Path::new(name).exists();
    Some(embedding::Source { name: name.into(), text: is_python.then(|| cached_text(py, file))?? })
}

fn raise_errors<T>(py: Python, result: ir::Result<T>, source: &Option<Source>) -> PyResult<T> {
    result.map_err(|error| Failure::CompilationError.raise_in(py, &error, text_of(source)))
}

fn text_of(source: &Option<Source>) -> Option<&embedding::Source> {
    source.as_ref().map(|source| &*source.0)
}

struct Messenger(mpsc::Sender<Diagnostic>);

impl Observer for Messenger {
    fn report(&mut self, message: &Diagnostic) {
        _ = self.0.send(message.clone());
    }
}

/// Text to parse, and what locations call it.
#[pyclass(frozen, from_py_object, module = "tegula._native")]
#[derive(Clone)]
pub(crate) struct Source(Arc<embedding::Source>);

#[pymethods]
impl Source {
    #[new]
    fn new(name: String, text: String) -> Self {
        Self(Arc::new(embedding::Source { name, text }))
    }

    /// The `bytes` of the file `name`, unless they are not text.
    #[staticmethod]
    fn decode(py: Python, name: String, bytes: Vec<u8>) -> PyResult<Self> {
        raise_errors(py, embedding::Source::decode(name, bytes), &None).map(|source| Self(Arc::new(source)))
    }

    fn parse(&self, py: Python) -> PyResult<Module> {
        let source = self.0.clone();
        let result = blocking(py, move || embedding::parse(&REGISTRY, &source))?;
        raise_errors(py, result, &Some(self.clone())).map(Module)
    }
}

/// A target, with the choices that a GPU has.
#[pyclass(frozen, from_py_object, module = "tegula._native")]
#[derive(Clone, Copy)]
pub(crate) struct Machine {
    target: Target,
    options: GpuOptions,
}

#[pymethods]
impl Machine {
    #[new]
    fn new(target: &str, warps: Option<u32>, stages: Option<u32>) -> PyResult<Self> {
        let target = embedding::target(target).map_err(|error| PyValueError::new_err(error.to_string()))?;
        let mut options = GpuOptions::default();
        (options.warps, options.stages) = (warps, stages);
        Ok(Self { target, options })
    }

    #[getter]
    fn is_gpu(&self) -> bool {
        self.target.is_gpu()
    }
}

impl Machine {
    /// The stage on the way to it that has this `name`.
    fn stage(self, name: &str) -> PyResult<Stage> {
        let own: &[_] = match self.is_gpu() {
            true => &[("gpu", Stage::Gpu), ("threads", Stage::Threads), ("ptx", Stage::Assembly)],
            false => &[("affine", Stage::Affine)],
        };
        let common = [("tile", Stage::Tile), ("mlir", Stage::Mlir), ("llvm", Stage::Llvm), ("asm", Stage::Assembly)];
        let mut stages = [&common, own].concat();
        stages.sort_by_key(|(_, stage)| *stage);
        stages.iter().find(|(known, _)| *known == name).map(|(_, stage)| *stage).ok_or_else(|| {
            let (target, names) = (self.target, stages.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", "));
            PyValueError::new_err(format!("the way to {target} has no stage `{name}`; it has {names}"))
        })
    }
}

/// What an explorer page follows.
#[derive(FromPyObject)]
enum Route {
    To(Machine),
    Passes(String),
}

/// Writes a file whole or not at all.
#[pyfunction]
pub(crate) fn write_file(py: Python, path: PathBuf, contents: &[u8]) -> PyResult<()> {
    py.detach(|| tegula::runtime::write_file(&path, &[contents])).map_err(|error| PyOSError::new_err(error.to_string()))
}
