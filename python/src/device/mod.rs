//! Compiling a module for a device, and running it on memory that Python owns.
//!
//! `cpu` and `cuda` use the caller's arrays where they are. A device that cannot reach an array runs on a
//! [copy](copies). All that may take long runs without the GIL, and lets Python's signal handlers run meanwhile.

#![allow(unsafe_code, reason = "kernels are given the addresses of Python's arrays")]

mod compiler;
mod copies;
mod cpu;
pub(crate) mod gpu;
mod interp;
mod task;

use std::ops::Range;
use std::sync::Arc;

use pyo3::prelude::*;
use tegula::ir::{Diagnostic, Ir};
use tegula::runtime::Scalar;
use tegula::{Entry, GpuOptions, Target};

pub(crate) use self::compiler::with_compiler;
pub(crate) use self::task::blocking;
use crate::REGISTRY;
use crate::error::Failure;

/// Where a kernel runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Device {
    Cpu,
    Interp,
    /// The simulator of a GPU with this compute capability.
    Sim(u32),
    /// The GPU that the driver gives this number.
    Cuda(u32),
}

impl Device {
    /// The machine that its kernels are compiled for.
    pub(crate) fn target(self) -> PyResult<Target> {
        let best_for = |device| Python::attach(|py| Target::best_for(&device).map_err(|error| refuse(py, &error)));
        match self {
            Self::Cpu | Self::Interp => Ok(Target::Cpu),
            Self::Sim(capability) => best_for(gpu::Gpu::simulator(capability)),
            Self::Cuda(ordinal) => best_for(Python::attach(|py| gpu::open(py, ordinal))?),
        }
    }
}

/// Memory that a kernel is given a pointer into.
#[derive(Clone, Debug)]
pub(crate) struct Array {
    /// That of its first element.
    pub(crate) address: u64,
    /// The bytes that it covers, with any gaps between its elements.
    pub(crate) span: Range<u64>,
    /// Whether the kernel may write to it.
    pub(crate) is_written: bool,
    pub(crate) is_on_gpu: bool,
}

/// What is passed for one parameter of a kernel.
#[derive(Clone, Debug)]
pub(crate) enum Argument {
    Scalar(Scalar),
    Array(Array),
}

/// A kernel that is ready to run on its device.
pub(crate) struct Executable {
    code: Code,
    /// What errors call each parameter.
    names: Vec<String>,
}

enum Code {
    Cpu(cpu::Code),
    Interp(Arc<interp::Code>),
    Sim(u32, Arc<gpu::Code>),
    Cuda(Arc<gpu::Loaded>),
}

impl Executable {
    /// Compiles the only function of `module`, whose parameters have these `names`.
    pub(crate) fn compile(
        py: Python,
        mut module: Ir,
        names: Vec<String>,
        device: Device,
        options: GpuOptions,
    ) -> PyResult<Self> {
        let cuda = if let Device::Cuda(ordinal) = device { Some(gpu::open(py, ordinal)?) } else { None };
        let code = with_compiler(py, device.target()?, options, move |compiler| {
            let entry = Entry::select(&REGISTRY, &mut module, None)?;
            Ok(match (device, cuda) {
                (_, Some(cuda)) => Code::Cuda(gpu::Code::new(compiler, module, &entry)?.load(&cuda)?.into()),
                (Device::Sim(capability), _) => Code::Sim(capability, gpu::Code::new(compiler, module, &entry)?.into()),
                (Device::Interp, _) => Code::Interp(interp::Code::new(module).into()),
                _ => Code::Cpu(cpu::Code::new(compiler, module, &entry)?),
            })
        })?;
        Ok(Self { code, names })
    }

    /// Runs it at each point of `grid`. On a GPU that has all its arrays, it is only queued on `stream`.
    ///
    /// # Safety
    /// Each array's span must be memory of the kind that it says, which lasts for the launch and can be written if the
    /// kernel may. If an array is on a GPU, or the device is one, `stream` must be zero or a stream of that GPU.
    pub(crate) unsafe fn launch(
        &self,
        py: Python,
        arguments: &[Argument],
        grid: [u32; 3],
        stream: u64,
    ) -> PyResult<()> {
        let is_on_host = |argument: &Argument| matches!(argument, Argument::Array(array) if !array.is_on_gpu);
        let call = copies::Call { arguments, names: &self.names, stream };
        // SAFETY: the caller vouches for the arrays and the stream.
        unsafe {
            match &self.code {
                Code::Cpu(code) => code.launch(py, arguments, grid),
                Code::Interp(code) => {
                    let code = code.clone();
                    call.on_copies(py, |_| true, move |copies, task| code.run(copies, grid, task))
                }
                Code::Sim(capability, code) => {
                    let (capability, code) = (*capability, code.clone());
                    call.on_copies(py, |_| true, move |copies, task| code.simulate(capability, copies, grid, task))
                }
                Code::Cuda(code) if arguments.iter().any(is_on_host) => {
                    let code = code.clone();
                    call.on_copies(
                        py,
                        |array| !array.is_on_gpu,
                        move |copies, task| code.run(copies, grid, stream, task),
                    )
                }
                Code::Cuda(code) => code.queue(py, arguments, grid, stream),
            }
        }
    }
}

fn refuse(py: Python, error: &Diagnostic) -> PyErr {
    Failure::LaunchError.raise(py, error)
}

/// An error of the runtime, which knows nothing of locations.
fn diagnostic(error: impl ToString) -> Diagnostic {
    Diagnostic::new(error.to_string())
}
