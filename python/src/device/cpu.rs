//! The `cpu` device: machine code, which runs on the caller's thread and on the caller's arrays.

use pyo3::prelude::*;
use tegula::ir::{Ir, Result};
use tegula::runtime::cpu::{Kernel, Launch, Value};
use tegula::{Compiler, Entry};

use super::{Argument, diagnostic, refuse, task};

pub(super) struct Code(Kernel);

impl Code {
    pub(super) fn new(compiler: &Compiler, module: Ir, entry: &Entry) -> Result<Self> {
        compiler.load(module, entry).map(Self)
    }

    /// The arrays must be in the host's memory.
    pub(super) unsafe fn launch(&self, py: Python, arguments: &[Argument], grid: [u32; 3]) -> PyResult<()> {
        let values = arguments.iter().map(|argument| match argument {
            Argument::Scalar(number) => Value::Scalar(*number),
            Argument::Array(array) => Value::Address(array.address),
        });
        let mut printed = Vec::new();
        // SAFETY: the caller vouches for the arrays.
        let launched = py.detach(|| unsafe { self.0.launch_foreign(values, &Launch::new(grid), &mut printed) });
        task::print(py, &printed)?;
        launched.map(drop).map_err(|error| refuse(py, &diagnostic(error)))
    }
}
