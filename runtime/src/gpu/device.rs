//! Devices, and the memory on them.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::backend::{Backend, Handle, Resource};
use super::cuda::Cuda;
use super::error::ensure;
use super::simulator::Simulator;
use super::{Module, Result, Stream, TensorMap};
use crate::program::Pool;

/// What a device is and has.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Properties {
    /// Its name, such as `NVIDIA H100 80GB HBM3`.
    pub name: String,
    /// Its compute capability: 86 for `sm_86`.
    pub capability: u32,
    /// The most shared memory that a block may have.
    pub shared_bytes: u32,
    /// The size of its L2 cache. The simulator has none.
    pub cache_bytes: usize,
    /// Whether it is the simulator, whose times are the host's and say nothing of a GPU.
    pub is_simulated: bool,
}

/// A GPU or the simulator. Clones are the same device, which lasts as long as anything that was made on it.
#[derive(Clone)]
pub struct Device(Arc<Open>);

struct Open {
    backend: Box<dyn Backend>,
    properties: Properties,
    /// It has only addresses, since an allocation would keep the device open for ever.
    pool: Pool,
}

impl Drop for Open {
    fn drop(&mut self) {
        self.pool.close().for_each(|address| self.backend.release(Resource::Memory, address));
    }
}

impl Device {
    /// A simulated GPU with the limits of a compute capability, such as 80 or 90.
    pub fn simulator(capability: u32) -> Self {
        Self::simulator_until(capability, Arc::default())
    }

    /// A [simulator](Self::simulator) whose launches fail, even those that are running, once `stop` is raised.
    pub fn simulator_until(capability: u32, stop: Arc<AtomicBool>) -> Self {
        Self::new(Box::new(Simulator::new(stop)), Simulator::properties(capability))
    }

    /// The GPU that the CUDA driver numbers `ordinal`, in its primary context, which PyTorch uses too.
    pub fn cuda(ordinal: u32) -> Result<Self> {
        let cuda = Cuda::open(ordinal)?;
        let properties = cuda.properties()?;
        Ok(Self::new(Box::new(cuda), properties))
    }

    fn new(backend: Box<dyn Backend>, properties: Properties) -> Self {
        Self(Arc::new(Open { backend, properties, pool: Pool::default() }))
    }

    /// What it is and has.
    pub fn properties(&self) -> &Properties {
        &self.0.properties
    }

    /// Loads any compiler's PTX. Errors call the text `file`.
    pub fn load(&self, ptx: &str, file: &str) -> Result<Module> {
        Module::load(self, ptx, file)
    }

    /// Memory that is aligned to 256 bytes and not cleared. The simulator's faults call it `name`.
    pub fn allocate(&self, name: &str, bytes: usize) -> Result<Allocation> {
        Ok(Allocation { held: self.own(Resource::Memory, self.backend().allocate(name, bytes)?), bytes })
    }

    /// Memory that another library owns, and that is not freed here.
    ///
    /// # Safety
    /// The bytes must be this device's memory, and must outlast the result and the work that is queued on it.
    #[allow(unsafe_code, reason = "the address cannot be checked")]
    pub unsafe fn borrow_memory(&self, address: u64, bytes: usize) -> Allocation {
        Allocation { held: Held { device: self.clone(), handle: address, owned: None }, bytes }
    }

    /// A new stream. On a GPU it keeps its order with CUDA's default stream.
    pub fn stream(&self) -> Result<Stream> {
        Ok(Stream(self.own(Resource::Stream, self.backend().stream()?)))
    }

    /// A stream that another library owns, such as PyTorch's `cuda_stream`. Zero is CUDA's default stream.
    ///
    /// # Safety
    /// On a GPU, `handle` must be zero or a `CUstream` of its primary context that outlasts the result.
    #[allow(unsafe_code, reason = "the driver follows the handle unchecked")]
    pub unsafe fn borrow_stream(&self, handle: u64) -> Stream {
        Stream(Held { device: self.clone(), handle, owned: None })
    }

    /// The opaque form of `map`, for a kernel that takes one as a [`Value::Bytes`](super::Value::Bytes).
    pub fn encode(&self, map: &TensorMap) -> Result<[u8; TensorMap::BYTES]> {
        let Properties { name, capability, .. } = self.properties();
        ensure!(*capability >= 90, "tensor maps need sm_90 or later, but {name} is sm_{capability}");
        map.check().map_err(|error| error.about("invalid tensor map"))?;
        self.backend().encode(map)
    }

    /// Waits for every stream. This also reports a failure to give back something that has been dropped.
    pub fn synchronize(&self) -> Result {
        self.backend().synchronize(None)
    }

    pub(crate) fn pool(&self) -> &Pool {
        &self.0.pool
    }

    /// Memory for its pool.
    pub(crate) fn allocate_block(&self, bytes: usize) -> Result<u64> {
        self.backend().allocate("a buffer", bytes)
    }

    pub(crate) fn free_block(&self, address: u64) {
        self.backend().release(Resource::Memory, address);
    }

    pub(super) fn backend(&self) -> &dyn Backend {
        &*self.0.backend
    }

    pub(super) fn own(&self, resource: Resource, handle: Handle) -> Held {
        Held { device: self.clone(), handle, owned: Some(resource) }
    }
}

/// A device is equal only to its clones.
impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Device").field(&self.properties().name).finish()
    }
}

/// A handle and its device. One that is owned is given back when this is dropped.
#[derive(Debug)]
pub(super) struct Held {
    pub(super) device: Device,
    pub(super) handle: Handle,
    owned: Option<Resource>,
}

impl Held {
    /// The handle of `other`, which means nothing to another device.
    pub(super) fn sibling(&self, other: &Self, what: &str) -> Result<Handle> {
        ensure!(self.device == other.device, "the {what} belongs to another device");
        Ok(other.handle)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some(resource) = self.owned {
            self.device.backend().release(resource, self.handle);
        }
    }
}

/// Bytes of a device's memory. Dropping them waits for the device.
#[derive(Debug)]
pub struct Allocation {
    pub(super) held: Held,
    bytes: usize,
}

impl Allocation {
    /// The address of its first byte.
    pub fn address(&self) -> u64 {
        self.held.handle
    }

    /// Its size.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}
