//! Queues of work, and events in them.

use std::io::Write;

use super::backend::{Backend, Resource};
use super::device::Held;
use super::error::ensure;
use super::{Allocation, Device, Kernel, Launch, Profile, Result, Value};

/// A queue of copies and launches, which run in order.
///
/// The simulator does each at once. A GPU may do it later, and then it is a later call that reports a kernel's fault.
#[derive(Debug)]
pub struct Stream(pub(super) Held);

impl Stream {
    /// The device that it is on.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// Copies `from` into `to` at a byte `offset`, and waits for that.
    pub fn upload(&self, to: &Allocation, offset: usize, from: &[u8]) -> Result {
        let address = self.address(to, offset, from.len())?;
        if from.is_empty() { Ok(()) } else { self.backend().upload(self.0.handle, address, from) }
    }

    /// Fills `to` with the bytes of `from` at `offset`, once the earlier work is done.
    pub fn download(&self, from: &Allocation, offset: usize, to: &mut [u8]) -> Result {
        let address = self.address(from, offset, to.len())?;
        if to.is_empty() { Ok(()) } else { self.backend().download(self.0.handle, address, to) }
    }

    /// Queues a copy of all of `from` to the start of `to`.
    pub fn copy(&self, to: &Allocation, from: &Allocation) -> Result {
        let bytes = from.bytes();
        let (to, from) = (self.address(to, 0, bytes)?, self.address(from, 0, bytes)?);
        if bytes == 0 || to == from { Ok(()) } else { self.backend().copy(self.0.handle, to, from, bytes) }
    }

    /// Queues the setting of each byte of `to` to `value`.
    pub fn fill(&self, to: &Allocation, value: u8) -> Result {
        let address = self.address(to, 0, to.bytes())?;
        if to.bytes() == 0 { Ok(()) } else { self.backend().fill(self.0.handle, address, to.bytes(), value) }
    }

    /// Checks `arguments`, builds the kernel's tensor maps from them, and queues it. An empty grid runs nothing.
    ///
    /// The simulator gives its counters, and writes what the kernel prints to `output`. CUDA's driver writes that to
    /// the process's standard output instead, when the stream is next waited for.
    pub fn launch(
        &self,
        kernel: &Kernel,
        launch: &Launch,
        arguments: &[Value],
        output: &mut (dyn Write + Send),
    ) -> Result<Option<Profile>> {
        kernel.launch(self, launch, arguments, output)
    }

    /// An event that happens when the work queued so far is done.
    pub fn record(&self) -> Result<Event> {
        let event = self.device().own(Resource::Event, self.backend().event()?);
        self.backend().record(self.0.handle, event.handle)?;
        Ok(Event(event))
    }

    /// Holds back the work that is queued from now on until `event`, which may be another stream's, has happened.
    pub fn wait_for(&self, event: &Event) -> Result {
        self.backend().wait(self.0.handle, self.0.sibling(&event.0, "event")?)
    }

    /// Waits until the work queued so far is done.
    pub fn synchronize(&self) -> Result {
        self.backend().synchronize(Some(self.0.handle))
    }

    fn backend(&self) -> &dyn Backend {
        self.device().backend()
    }

    fn address(&self, allocation: &Allocation, offset: usize, bytes: usize) -> Result<u64> {
        let (start, size) = (self.0.sibling(&allocation.held, "allocation")?, allocation.bytes());
        let fits = offset.checked_add(bytes).is_some_and(|end| end <= size);
        ensure!(fits, "{bytes} bytes at the offset {offset} do not fit in an allocation of {size}");
        Ok(start + offset as u64)
    }
}

/// A moment in a stream.
#[derive(Debug)]
pub struct Event(Held);

impl Event {
    /// Waits for both events, and gives the time from `start` to this one: by the GPU's clock, or for the simulator
    /// by the host's.
    pub fn seconds_since(&self, start: &Self) -> Result<f64> {
        self.0.device.backend().seconds(self.0.sibling(&start.0, "event")?, self.0.handle)
    }
}
