//! What the simulator and the CUDA driver each provide. Arguments have been checked by the time that they get here.

use std::io::Write;
use std::num::NonZeroUsize;

use super::{Profile, Result, TensorMap, Usage};

/// A backend's name for one of its modules, functions, streams or events.
pub(super) type Handle = u64;

/// Something that must be given back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Resource {
    Memory,
    Module,
    Stream,
    Event,
}

/// A kernel of a loaded module.
#[derive(Debug)]
pub(super) struct Function {
    pub(super) handle: Handle,
    pub(super) name: String,
    pub(super) static_shared_bytes: u32,
    /// The most threads that a block has registers for.
    pub(super) thread_limit: u32,
    pub(super) usage: Option<Usage>,
}

/// One launch of a grid that is not empty.
pub(super) struct Call<'a> {
    pub(super) function: &'a Function,
    pub(super) grid: [u32; 3],
    pub(super) block: [u32; 3],
    pub(super) shared_bytes: u32,
    pub(super) host_threads: Option<NonZeroUsize>,
    /// For each of the kernel's parameters, exactly as many bytes as it has.
    pub(super) parameters: &'a [&'a [u8]],
}

/// No copy or fill is empty, and each lies within its allocation.
pub(super) trait Backend: Send + Sync {
    fn load(&self, ptx: &str, file: &str) -> Result<Handle>;
    fn function(&self, module: Handle, name: &str) -> Result<Function>;
    /// Lets `function` be launched with up to `bytes` of dynamic shared memory.
    fn allow_shared(&self, function: &Function, bytes: u32) -> Result;
    fn allocate(&self, name: &str, bytes: usize) -> Result<u64>;
    fn encode(&self, map: &TensorMap) -> Result<[u8; TensorMap::BYTES]>;
    fn stream(&self) -> Result<Handle>;
    /// Gives a resource back, once the device has finished with it. The next call reports any failure.
    fn release(&self, resource: Resource, handle: Handle);

    fn upload(&self, stream: Handle, to: u64, from: &[u8]) -> Result;
    fn download(&self, stream: Handle, from: u64, to: &mut [u8]) -> Result;
    fn copy(&self, stream: Handle, to: u64, from: u64, bytes: usize) -> Result;
    fn fill(&self, stream: Handle, to: u64, bytes: usize, value: u8) -> Result;
    fn launch(&self, stream: Handle, call: &Call, output: &mut (dyn Write + Send)) -> Result<Option<Profile>>;
    /// Waits for one stream, or for all.
    fn synchronize(&self, stream: Option<Handle>) -> Result;

    fn event(&self) -> Result<Handle>;
    fn record(&self, stream: Handle, event: Handle) -> Result;
    fn wait(&self, stream: Handle, event: Handle) -> Result;
    /// Waits for both events, and gives the time between them.
    fn seconds(&self, start: Handle, end: Handle) -> Result<f64>;
}
