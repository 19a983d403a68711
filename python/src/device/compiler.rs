//! The compiler as the package uses it: with the package's back end, and with Python's warnings and exceptions.

use std::env;
use std::path::PathBuf;
use std::sync::{OnceLock, mpsc};

use pyo3::exceptions::PyRuntimeWarning;
use pyo3::prelude::*;
use tegula::ir::{self, Diagnostic, Severity};
use tegula::service::{Options, Pool};
use tegula::{Compiler, GpuOptions, Target};

use super::{fork, in_our_terms, task};
use crate::REGISTRY;
use crate::error::{Failure, show};

/// Does `work` as [`blocking`](super::blocking) does, with a compiler, which an interrupt stops. Its warnings become
/// Python's, and its error an exception.
pub(crate) fn with_compiler<T: Send + 'static>(
    py: Python,
    target: Target,
    options: GpuOptions,
    work: impl FnOnce(&Compiler) -> ir::Result<T> + Send + 'static,
) -> PyResult<T> {
    let (pool, (reporter, warnings)) = (pool(py)?, mpsc::channel());
    let result = task::run(py, move |task| {
        let _hold = fork::hold_off();
        let compiler = Compiler::new(&REGISTRY, target).with_options(options).with_pool(pool).with_stop(&task.stop);
        work(&compiler.with_reporter(move |warning| _ = reporter.send(warning.clone())))
    })?;
    let mut warnings = warnings.try_iter().filter(|warning| warning.severity() == Severity::Warning);
    warnings.try_for_each(|warning| warn(py, &warning))?;
    result.map_err(|error| failure(error.message()).raise(py, &in_our_terms(&error)))
}

fn warn(py: Python, warning: &Diagnostic) -> PyResult<()> {
    let (text, category) = (show(py, warning), py.get_type::<PyRuntimeWarning>());
    py.import("warnings")?.call_method1("warn", (text.strip_prefix("warning: ").unwrap_or(&text), category)).map(drop)
}

/// A diagnostic has no kind, so one that is about resources is known by its words.
pub(crate) fn failure(message: &str) -> Failure {
    const SHORTAGES: [&str; 4] = ["bytes of shared memory", "scratch memory limit", "registers here", "registers each"];
    let is_shortage = SHORTAGES.iter().any(|words| message.contains(words));
    if is_shortage { Failure::OutOfResources } else { Failure::CompilationError }
}

/// The back ends of this process, which are shut down when it exits.
pub(crate) fn pool(py: Python) -> PyResult<Pool> {
    static POOL: OnceLock<Pool> = OnceLock::new();
    extern "C" fn shut_down() {
        POOL.get().into_iter().for_each(Pool::shut_down);
    }

    if let Some(pool) = POOL.get() {
        return Ok(pool.clone());
    }
    let package: PathBuf = py.import("tegula")?.getattr("__file__")?.extract()?;
    let (mut options, beside) = (Options::default(), package.with_file_name("bin/tegula-backend"));
    if env::var_os("TEGULA_BACKEND").is_none_or(|program| program.is_empty()) && beside.is_file() {
        options.program = beside;
    }
    let start = || {
        // SAFETY: the handler is a safe function, and Python never unloads a module.
        unsafe { libc::atexit(shut_down) };
        Pool::new(options)
    };
    Ok(POOL.get_or_init(start).clone())
}
