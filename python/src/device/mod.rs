//! Compiling a module for a device, and running it on memory that Python owns.
//!
//! `cpu` and `cuda` use the caller's arrays where they are. A device that cannot reach an array runs on a
//! [copy](copies). All that may take long runs without the GIL, and lets Python's signal handlers run meanwhile.

#![allow(unsafe_code, reason = "kernels are given the addresses of Python's arrays")]

mod compiler;
mod copies;
mod cpu;
pub(crate) mod fork;
pub(crate) mod gpu;
mod interp;
mod output;
mod task;

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::Arc;

use pyo3::prelude::*;
use tegula::ir::{Diagnostic, Ir};
use tegula::runtime::{Scalar, program};
use tegula::{Entry, GpuOptions, Target};

pub(crate) use self::compiler::{failure, pool, with_compiler};
pub(crate) use self::cpu::is_main_thread;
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

impl From<tegula_tensor::Device> for Device {
    fn from(device: tegula_tensor::Device) -> Self {
        match device {
            tegula_tensor::Device::Sim => Self::Sim(80),
            tegula_tensor::Device::Cuda(ordinal) => Self::Cuda(ordinal),
            _ => Self::Cpu,
        }
    }
}

impl Device {
    /// The machine that its kernels are compiled for.
    pub(crate) fn target(self) -> PyResult<Target> {
        Python::attach(|py| {
            let gpu = match self {
                Self::Cpu | Self::Interp => return Ok(Target::Cpu),
                Self::Sim(capability) => gpu::Gpu::simulator(capability),
                Self::Cuda(ordinal) => gpu::open(py, ordinal)?,
            };
            Target::best_for(&gpu).map_err(|error| refuse(py, &error))
        })
    }
}

/// The most threads that a launch may use, if `TEGULA_THREADS` says.
pub(crate) fn threads(py: Python) -> PyResult<Option<NonZeroUsize>> {
    program::threads().map_err(|error| refuse(py, &diagnostic(error)))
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
    /// The number of the GPU that it is on, if any.
    pub(crate) gpu: Option<u32>,
}

/// What is passed for one parameter of a kernel.
#[derive(Clone, Debug)]
pub(crate) enum Argument {
    Scalar(Scalar),
    Array(Array),
}

impl Argument {
    fn array(&self) -> Option<&Array> {
        if let Self::Array(array) = self { Some(array) } else { None }
    }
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
    Sim(Arc<gpu::Simulated>),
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
                (_, Some(cuda)) => Code::Cuda(gpu::Loaded::new(gpu::compile(compiler, module, &entry)?, cuda)?.into()),
                (Device::Sim(capability), _) => {
                    Code::Sim(gpu::Simulated::new(gpu::compile(compiler, module, &entry)?, capability)?.into())
                }
                (Device::Interp, _) => Code::Interp(interp::Code::new(module)?.into()),
                _ => Code::Cpu(cpu::Code::new(compiler, module, &entry)?),
            })
        })?;
        Ok(Self { code, names })
    }

    /// What it takes of its GPU, if it is for one.
    pub(crate) fn needs(&self) -> Option<gpu::Needs> {
        match &self.code {
            Code::Cpu(_) | Code::Interp(_) => None,
            Code::Sim(code) => Some(code.needs),
            Code::Cuda(code) => Some(code.needs()),
        }
    }

    /// Runs it at each point of `grid`. On a GPU that has all its arrays, it is only queued on `stream`.
    ///
    /// # Safety
    /// Each array's span must be memory of the kind that it says, which lasts for the launch and can be written if the
    /// kernel may. On `cuda`, `stream` must be zero or a stream of that GPU.
    pub(crate) unsafe fn launch(
        &self,
        py: Python,
        arguments: &[Argument],
        grid: [u32; 3],
        stream: u64,
    ) -> PyResult<()> {
        let places = || arguments.iter().filter_map(Argument::array).map(|array| array.gpu);
        let call = copies::Call { arguments, names: &self.names };
        // SAFETY: the caller vouches for the arrays and the stream.
        unsafe {
            match &self.code {
                Code::Cpu(_) if places().any(|gpu| gpu.is_some()) => {
                    Err(refuse(py, &diagnostic("the `cpu` device cannot reach arrays on a GPU")))
                }
                Code::Cpu(code) => code.launch(py, arguments, grid),
                Code::Interp(code) => {
                    let code = code.clone();
                    call.on_copies(py, |_| true, move |copies, task| code.run(copies, grid, task))
                }
                Code::Sim(code) => {
                    let (code, threads) = (code.clone(), threads(py)?);
                    call.on_copies(py, |_| true, move |copies, task| code.run(copies, grid, threads, task))
                }
                Code::Cuda(code) if places().any(|gpu| gpu.is_none()) => {
                    let (code, launch) = (code.clone(), gpu::Launch::new(grid));
                    let run = move |copies: &mut _, task: &Arc<task::Task>| code.run(copies, &launch, stream, task);
                    call.on_copies(py, |array| array.gpu.is_none(), run)
                }
                Code::Cuda(code) => code.queue(py, arguments, grid, stream),
            }
        }
    }
}

fn kernel(module: &Ir) -> &Ir {
    module.children().next().expect("a builder's module holds its kernel")
}

fn refuse(py: Python, error: &Diagnostic) -> PyErr {
    Failure::LaunchError.raise(py, &in_our_terms(error))
}

/// Makes advice that was meant for the command line fit Python.
fn in_our_terms(error: &Diagnostic) -> Diagnostic {
    const TERMS: [(&str, &str); 3] = [
        ("`--device sim`", "TEGULA_DEVICE=sim"),
        ("--num-stages", "num_stages"),
        ("compile it with `--no-bulk-copies`", "check the shape and the strides of its descriptor"),
    ];
    let translate = |help: &str| TERMS.iter().fold(help.to_owned(), |help, (theirs, ours)| help.replace(theirs, ours));
    error.advice().map(translate).into_iter().fold(error.clone(), Diagnostic::help)
}

/// An error of the runtime, which knows nothing of locations.
fn diagnostic(error: impl ToString) -> Diagnostic {
    Diagnostic::new(error.to_string())
}
