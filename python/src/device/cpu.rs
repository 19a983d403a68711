//! The `cpu` device: machine code, which runs on the caller's thread and on the caller's arrays.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::process;

use pyo3::prelude::*;
use smallvec::SmallVec;
use tegula::ir::{Diagnostic, Ir, Location, Name, Position, Result};
use tegula::runtime::cpu::{self, Kernel, Launch, Value};
use tegula::{Compiler, Entry};

use super::output::Output;
use super::{Argument, refuse, threads};

pub(super) struct Code {
    kernel: Kernel,
    /// Where the kernel is defined.
    location: Location,
}

impl Code {
    pub(super) fn new(compiler: &Compiler, module: Ir, entry: &Entry) -> Result<Self> {
        let function = super::kernel(&module);
        let location = function.location(function.root()).clone();
        let kernel = compiler.load(module, entry)?;
        cpu::handle_signals();
        Ok(Self { kernel, location })
    }

    /// The arrays must be in the host's memory.
    pub(super) unsafe fn launch(&self, py: Python, arguments: &[Argument], grid: [u32; 3]) -> PyResult<()> {
        let value = |argument: &Argument| match argument {
            Argument::Scalar(number) => Value::Scalar(*number),
            Argument::Array(array) => Value::Address(array.address),
        };
        let values: SmallVec<[_; 32]> = arguments.iter().map(value).collect();
        let (launch, output) = (Launch::new(grid).with_threads(threads(py)?), Output::default());
        let (launched, raised) = py.detach(|| {
            let raised = Cell::new(None);
            let poll = || {
                let Err(error) = attend(&output) else { return ControlFlow::Continue(()) };
                raised.set(Some(error));
                ControlFlow::Break(())
            };
            // SAFETY: the caller vouches for the arrays.
            (unsafe { self.kernel.launch_foreign(&values, &launch, &mut &output, &poll) }, raised.into_inner())
        });
        let delivered = output.deliver(py);
        raised.map_or(delivered, Err)?;
        launched.map(drop).map_err(|error| refuse(py, &self.explain(&error.to_string())))
    }

    fn explain(&self, cause: &str) -> Diagnostic {
        let help = "run it with TEGULA_DEVICE=interp, which checks every step and shows the line at fault";
        failed_assertion(cause).unwrap_or_else(|| {
            let error = Diagnostic::new(cause).at(&self.location);
            if cause.contains("faulted") { error.help(help) } else { error }
        })
    }
}

/// Reads what machine code says: `FILE:LINE:COLUMN: assertion failed: MESSAGE`.
fn failed_assertion(cause: &str) -> Option<Diagnostic> {
    let (place, message) = cause.split_at(cause.find(": assertion failed")?);
    let (rest, column) = place.rsplit_once(':')?;
    let (file, line) = rest.rsplit_once(':')?;
    let position = Position { file: Name::new(file), line: line.parse().ok()?, column: column.parse().ok()? };
    Some(Diagnostic::new(message.trim_start_matches(": ")).at(&Location::File(position)))
}

pub(crate) fn is_main_thread() -> bool {
    // SAFETY: the call has no conditions.
    i64::from(process::id()) == unsafe { libc::syscall(libc::SYS_gettid) }
}

/// Prints, and runs the handlers of signals. Only the main thread has any, so another takes the GIL only to print.
fn attend(output: &Output) -> PyResult<()> {
    if output.is_empty() && !is_main_thread() {
        return Ok(());
    }
    Python::try_attach(|py| output.deliver(py).and_then(|()| py.check_signals())).unwrap_or(Ok(()))
}
