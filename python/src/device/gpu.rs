//! The `sim` and `cuda` devices, which run PTX.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use pyo3::prelude::*;
use tegula::ir::{Ir, Result};
pub(super) use tegula::runtime::gpu::Device as Gpu;
use tegula::runtime::gpu::{self, Allocation, Kernel, Launch, Value};
use tegula::{Compiler, Entry, Ptx, Stage};

use super::copies::{Copies, Passed, Region};
use super::task::Task;
use super::{Argument, diagnostic, refuse};

/// The GPU that the driver numbers `ordinal`. It stays open, so that its context lasts.
pub(crate) fn open(py: Python, ordinal: u32) -> PyResult<Gpu> {
    // It is locked only with the GIL held, and so never at a fork.
    static OPEN: Mutex<BTreeMap<u32, Gpu>> = Mutex::new(BTreeMap::new());
    let opened = || OPEN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(gpu) = opened().get(&ordinal) {
        return Ok(gpu.clone());
    }
    let gpu = py.detach(|| Gpu::cuda(ordinal)).map_err(|error| refuse(py, &diagnostic(error)))?;
    Ok(opened().entry(ordinal).or_insert(gpu).clone())
}

/// A kernel's PTX.
pub(super) struct Code(Arc<Ptx>);

impl Code {
    pub(super) fn new(compiler: &Compiler, module: Ir, entry: &Entry) -> Result<Self> {
        let text = compiler.emit(module, Stage::Assembly, Some(entry))?;
        Ok(Self(Ptx::compiled(&entry.signature().name, text).into()))
    }

    pub(super) fn load(&self, gpu: &Gpu) -> Result<Loaded> {
        Ok(Loaded { kernel: self.0.load(gpu, None)?, gpu: gpu.clone(), ptx: self.0.clone() })
    }

    /// Runs on a simulator of its own, so that no launch waits for another's.
    pub(super) fn simulate(&self, capability: u32, copies: &mut Copies, grid: [u32; 3], task: &Task) -> Result {
        // SAFETY: the simulator checks each address, and ignores the stream.
        unsafe { self.load(&Gpu::simulator(capability))?.run(copies, grid, 0, task) }
    }
}

/// A kernel on its device.
pub(super) struct Loaded {
    kernel: Kernel,
    gpu: Gpu,
    ptx: Arc<Ptx>,
}

impl Loaded {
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
    pub(super) unsafe fn run(&self, copies: &mut Copies, grid: [u32; 3], stream: u64, mut task: &Task) -> Result {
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
            stream.launch(&self.kernel, &Launch::new(grid), &values, &mut task)?;
            stream.synchronize()?;
            let mut pairs = copies.regions.iter_mut().zip(&allocations);
            pairs.try_for_each(|(region, allocation)| stream.download(allocation, 0, &mut region.bytes))
        };
        round_trip().map_err(|error| self.ptx.explain(&error))
    }
}
