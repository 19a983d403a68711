//! The `sim` and `cuda` devices, which run PTX.

use std::collections::BTreeMap;
use std::io;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, PoisonError};

use pyo3::prelude::*;
use tegula::dialects::gpu::WARP_SIZE;
use tegula::embedding::Ptx;
use tegula::ir::{Diagnostic, Ir, Result};
use tegula::runtime::gpu::{self, Allocation, Kernel, Value};
pub(super) use tegula::runtime::gpu::{Device as Gpu, Launch};
use tegula::{Compiler, Entry, Stage};

use super::copies::{Copies, Passed, Region};
use super::task::Task;
use super::{Argument, fork, refuse};

/// The GPU that the driver numbers `ordinal`. It stays open, so that its context lasts.
pub(crate) fn open(py: Python, ordinal: u32) -> PyResult<Gpu> {
    // It is locked only with the GIL held, and so never at a fork.
    static OPEN: Mutex<BTreeMap<u32, Gpu>> = Mutex::new(BTreeMap::new());
    let opened = || OPEN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(gpu) = opened().get(&ordinal) {
        return Ok(gpu.clone());
    }
    let gpu = py.detach(|| Gpu::cuda(ordinal)).map_err(|error| {
        refuse(py, &error.help().into_iter().fold(Diagnostic::new(&error.cause().message), Diagnostic::help))
    })?;
    Ok(opened().entry(ordinal).or_insert(gpu).clone())
}

pub(super) fn compile(compiler: &Compiler, module: Ir, entry: &Entry) -> Result<Arc<Ptx>> {
    let text = compiler.emit(module, Stage::Assembly, Some(entry))?;
    Ok(Ptx::compiled(&entry.signature().name, text).into())
}

/// A kernel for the simulator. Each launch has one of its own, so that it waits for no other and can be stopped.
pub(super) struct Simulated {
    ptx: Arc<Ptx>,
    capability: u32,
    pub(super) needs: Needs,
}

/// What a kernel takes of its GPU: a block's shared bytes and warps, and what only a driver knows.
#[derive(Clone, Copy, IntoPyObject)]
pub(crate) struct Needs {
    shared: u32,
    num_warps: Option<u32>,
    n_regs: Option<u32>,
    /// In words of local memory, as Triton counts them.
    n_spills: Option<u32>,
}

impl Simulated {
    pub(super) fn new(ptx: Arc<Ptx>, capability: u32) -> Result<Self> {
        Loaded::new(ptx, Gpu::simulator(capability)).map(|loaded| Self {
            needs: loaded.needs(),
            ptx: loaded.ptx,
            capability,
        })
    }

    pub(super) fn run(
        &self,
        copies: &mut Copies,
        grid: [u32; 3],
        threads: Option<NonZeroUsize>,
        task: &Task,
    ) -> Result {
        let (simulator, mut launch) = (Gpu::simulator_until(self.capability, task.stop.clone()), Launch::new(grid));
        launch.host_threads = threads;
        // SAFETY: the simulator checks each address, and ignores the stream.
        unsafe { fork::held_off(|| Loaded::new(self.ptx.clone(), simulator))?.run(copies, &launch, 0, task) }
    }
}

/// A kernel on its device.
pub(super) struct Loaded {
    kernel: Kernel,
    gpu: Gpu,
    ptx: Arc<Ptx>,
}

impl Loaded {
    pub(super) fn new(ptx: Arc<Ptx>, gpu: Gpu) -> Result<Self> {
        let kernel = ptx.load(&gpu, None)?;
        kernel.check_resources().map_err(|error| ptx.explain(&error))?;
        Ok(Self { kernel, gpu, ptx })
    }

    pub(super) fn needs(&self) -> Needs {
        let (record, usage) = (self.kernel.record(), self.kernel.usage());
        Needs {
            shared: record.shared_bytes,
            num_warps: record.block.map(|[threads, ..]| threads / WARP_SIZE),
            n_regs: usage.map(|usage| usage.registers),
            n_spills: usage.map(|usage| usage.local_bytes / 4),
        }
    }

    /// Queues a launch on arrays that the GPU has. `stream` must be the GPU's.
    pub(super) unsafe fn queue(&self, py: Python, arguments: &[Argument], grid: [u32; 3], stream: u64) -> PyResult<()> {
        let value = |argument: &Argument| match argument {
            Argument::Scalar(number) => Value::Scalar(*number),
            Argument::Array(array) => Value::Address(array.address),
        };
        let values: Vec<_> = arguments.iter().map(value).collect();
        // SAFETY: the caller vouches for the stream.
        let stream = unsafe { self.gpu.borrow_stream(stream) };
        let queued = py.detach(|| stream.launch(&self.kernel, &Launch::new(grid), &values, &mut io::sink()));
        queued.map(drop).map_err(|error| refuse(py, &self.ptx.explain(&error)))
    }

    /// Takes `copies` to the device, launches, and brings them back. `stream` must be the GPU's.
    pub(super) unsafe fn run(&self, copies: &mut Copies, launch: &Launch, stream: u64, task: &Task) -> Result {
        // SAFETY: the caller vouches for the stream.
        let stream = unsafe { self.gpu.borrow_stream(stream) };
        let upload = |region: &Region| {
            let allocation = self.gpu.allocate(&region.name, region.bytes.len())?;
            stream.upload(&allocation, 0, &region.bytes).map(|()| allocation)
        };
        let mut round_trip = || {
            let allocations: Vec<_> = copies.regions.iter().map(upload).collect::<gpu::Result<_>>()?;
            let starts: Vec<_> = allocations.iter().map(Allocation::address).collect();
            let value = |passed| match passed {
                Passed::Scalar(number) => Value::Scalar(number),
                Passed::Address(address) => Value::Address(address),
            };
            let values: Vec<_> = copies.arguments(&starts).map(value).collect();
            stream.launch(&self.kernel, launch, &values, &mut &task.output)?;
            stream.synchronize()?;
            let mut written = copies.regions.iter_mut().zip(&allocations).filter(|(region, _)| region.is_written);
            written.try_for_each(|(region, allocation)| stream.download(allocation, 0, &mut region.bytes))
        };
        round_trip().map_err(|error| fork::held_off(|| self.ptx.explain(&error)))
    }
}
