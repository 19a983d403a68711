//! The buffers that candidates work on, and the running of one on its device.
//!
//! A tile that does not divide its array may give the right results and still write past their end. So a guard of known
//! bytes follows whatever is passed as a pointer.

use std::io;

use tegula_ir::{Ir, Registry, Result};
use tegula_runtime::gpu::{self, Device};
use tegula_runtime::{Argument, Buffer, Bundle, Parameter, cpu};

use super::messages::Setup;
use crate::Entry;
use crate::cli::run::gpu::explain;
use crate::cli::run::host::{restore, time_native};
use crate::cli::run::launches::Host;
use crate::cli::run::resident::Resident;
use crate::console::diagnostic;
use crate::gpu::Ptx;

const GUARD_BYTES: usize = 64 << 10;

/// A host function is loaded afresh for each batch of runs, and the first of those allocates its buffers.
const LEAST_HOST_RUNS: usize = 3;

/// What fills the guard of an argument. It makes a huge number of any type, so that reading it shows too; and one of
/// its own, so that copying another guard does.
pub(super) fn guard_byte(position: usize) -> u8 {
    0x7b - (position % 8) as u8
}

/// A candidate that is ready to run.
pub(super) enum Loaded {
    Native(cpu::Kernel),
    Kernel(gpu::Kernel),
    /// A function that launches kernels.
    Host(Box<(Ir, Entry, Ptx)>),
}

pub(super) struct Stand {
    /// The arguments, with their guards, and then what the last run returned.
    outputs: Vec<Argument>,
    setup: Setup,
    device: Option<Device>,
    /// The arguments on that device, once a kernel has needed them.
    resident: Option<Resident>,
}

impl Stand {
    pub(super) fn new(setup: &Setup, inputs: &[Argument]) -> Result<Self> {
        let parameters = setup.signature.parameters.iter().zip(inputs).enumerate();
        let outputs = parameters.map(|(position, (parameter, input))| guarded(position, parameter, input));
        let outputs = outputs.collect::<tegula_runtime::Result<_>>().map_err(diagnostic)?;
        let device = setup.on_gpu.then(|| Device::cuda(0)).transpose().map_err(explain)?;
        Ok(Self { outputs, setup: setup.clone(), device, resident: None })
    }

    /// Loads the parts of a [`Code`](super::Code).
    pub(super) fn load(&self, registry: &Registry, parts: &[Argument; 2]) -> Result<Loaded> {
        let [code, host] = parts.each_ref().map(|part| part.as_buffer().map(Buffer::bytes).unwrap_or_default());
        let Some(device) = &self.device else {
            return Bundle::from_bytes(code)
                .and_then(|bundle| bundle.load(None))
                .map(Loaded::Native)
                .map_err(diagnostic);
        };
        let name = &self.setup.signature.name;
        let ptx = Ptx::compiled(name, String::from_utf8_lossy(code).into());
        if host.is_empty() {
            return ptx.load(device, Some(name)).map(Loaded::Kernel);
        }
        // The driver then has it in its own cache, and what it cannot compile is not taken for a crash.
        ptx.load_all(device)?;
        let mut module = registry.parse(&String::from_utf8_lossy(host), "<host>")?;
        let entry = Entry::select(registry, &mut module, Some(name))?;
        Ok(Loaded::Host(Box::new((module, entry, ptx))))
    }

    /// Gives the seconds of so many `runs`, each of which starts from these `inputs`.
    pub(super) fn run(
        &mut self,
        code: &Loaded,
        grid: [u32; 3],
        runs: usize,
        inputs: &[(usize, &Buffer)],
    ) -> Result<Vec<f64>> {
        match code {
            Loaded::Native(kernel) => (0..runs).map(|_| self.run_native(kernel, grid, inputs)).collect(),
            Loaded::Kernel(kernel) => self.run_kernel(kernel, grid, runs).map_err(explain),
            Loaded::Host(program) => {
                let (module, entry, ptx) = &**program;
                self.restore(inputs);
                let device = self.device.as_ref().expect("it was loaded onto one");
                let host = Host::new(device, module, entry, ptx.clone(), self.setup.threads, self.setup.cold)?;
                let (seconds, results) = host.time(&mut self.outputs, grid, runs.max(LEAST_HOST_RUNS))?;
                self.outputs.extend(results.into_iter().map(Argument::Scalar));
                Ok(seconds)
            }
        }
    }

    /// What the last run left.
    pub(super) fn outputs(&mut self) -> Result<&[Argument]> {
        self.resident.iter().try_for_each(|resident| resident.download(&mut self.outputs)).map_err(explain)?;
        Ok(&self.outputs)
    }

    fn restore(&mut self, inputs: &[(usize, &Buffer)]) {
        self.outputs.truncate(self.setup.signature.parameters.len());
        restore(&mut self.outputs, inputs);
    }

    fn run_native(&mut self, kernel: &cpu::Kernel, grid: [u32; 3], inputs: &[(usize, &Buffer)]) -> Result<f64> {
        self.restore(inputs);
        let launch = cpu::Launch::new(grid).with_threads(self.setup.threads);
        let (results, seconds) = time_native(kernel, &mut self.outputs, &launch, &mut io::sink())?;
        self.outputs.extend(results.into_iter().map(Argument::Scalar));
        Ok(seconds)
    }

    fn run_kernel(&mut self, kernel: &gpu::Kernel, grid: [u32; 3], runs: usize) -> gpu::Result<Vec<f64>> {
        let device = self.device.as_ref().expect("it was loaded onto one");
        let resident = match &mut self.resident {
            Some(resident) => resident,
            none => none.insert(Resident::new(device, kernel, &self.outputs, true, self.setup.cold)?),
        };
        resident.time(kernel, &gpu::Launch::new(grid), &self.outputs, runs).map(|(seconds, _)| seconds)
    }
}

/// A copy of `input`, with a guard after it unless the kernel would see that in its shape.
fn guarded(position: usize, parameter: &Parameter, input: &Argument) -> tegula_runtime::Result<Argument> {
    let input = match (parameter, input) {
        (_, Argument::Scalar(number)) => return Ok(Argument::Scalar(*number)),
        (Parameter::MemRef(..), Argument::Buffer(input)) => return input.try_clone().map(Argument::Buffer),
        (_, Argument::Buffer(input)) => input,
    };
    let mut buffer = Buffer::zeros(input.dtype(), &[(input.bytes().len() + GUARD_BYTES) / input.dtype().size()])?;
    let (contents, guard) = buffer.bytes_mut().split_at_mut(input.bytes().len());
    contents.copy_from_slice(input.bytes());
    guard.fill(guard_byte(position));
    Ok(buffer.into())
}
