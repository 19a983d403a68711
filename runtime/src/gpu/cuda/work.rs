//! Memory, streams, launches and events.
//!
//! The calls here are safe for the same reasons: every handle is one that this context made and has not been given
//! back, and [`Backend`]'s callers have checked the sizes of copies and of parameters.

use std::ffi::{c_int, c_void};
use std::io::Write;
use std::ptr;

use cudarc::driver::sys::{CUevent_flags, CUfunction_attribute, CUstream_flags};

use super::driver::Failed;
use super::{Cuda, create, get, raw};
use crate::gpu::backend::{Backend, Call, Function, Handle, Resource};
use crate::gpu::{Profile, Result, TensorMap};

impl Backend for Cuda {
    fn load(&self, ptx: &str, file: &str) -> Result<Handle> {
        self.load_module(ptx, file)
    }

    fn function(&self, module: Handle, name: &str) -> Result<Function> {
        self.find_function(module, name)
    }

    fn allow_shared(&self, function: &Function, bytes: u32) -> Result {
        let limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        self.within(|driver| unsafe { driver.cuFuncSetAttribute(raw(function.handle), limit, bytes as c_int) })
    }

    fn allocate(&self, name: &str, bytes: usize) -> Result<u64> {
        // The driver refuses to allocate nothing.
        self.within(|driver| get(|address| unsafe { driver.cuMemAlloc_v2(address, bytes.max(1)) }))
            .map_err(|error| error.about(format_args!("cannot allocate {bytes} bytes for {name}")))
    }

    fn encode(&self, map: &TensorMap) -> Result<[u8; TensorMap::BYTES]> {
        self.encode_map(map)
    }

    fn stream(&self) -> Result<Handle> {
        let flags = CUstream_flags::CU_STREAM_DEFAULT as u32;
        self.within(|driver| create(|stream| unsafe { driver.cuStreamCreate(stream, flags) }))
    }

    fn release(&self, resource: Resource, handle: Handle) {
        self.deferring(|driver| unsafe {
            match resource {
                // Neither call promises to wait for the kernels that still use what it takes away.
                Resource::Memory => driver.cuCtxSynchronize().and(driver.cuMemFree_v2(handle)),
                Resource::Module => driver.cuCtxSynchronize().and(driver.cuModuleUnload(raw(handle))),
                Resource::Stream => driver.cuStreamDestroy_v2(raw(handle)),
                Resource::Event => driver.cuEventDestroy_v2(raw(handle)),
            }
        });
    }

    fn upload(&self, stream: Handle, to: u64, from: &[u8]) -> Result {
        // The wait keeps the slice borrowed for as long as the driver may use it.
        self.within(|driver| unsafe {
            driver.cuMemcpyHtoDAsync_v2(to, from.as_ptr().cast(), from.len(), raw(stream))?;
            driver.cuStreamSynchronize(raw(stream))
        })
    }

    fn download(&self, stream: Handle, from: u64, to: &mut [u8]) -> Result {
        self.within(|driver| unsafe {
            driver.cuMemcpyDtoHAsync_v2(to.as_mut_ptr().cast(), from, to.len(), raw(stream))?;
            driver.cuStreamSynchronize(raw(stream))
        })
    }

    fn copy(&self, stream: Handle, to: u64, from: u64, bytes: usize) -> Result {
        self.within(|driver| unsafe { driver.cuMemcpyDtoDAsync_v2(to, from, bytes, raw(stream)) })
    }

    fn fill(&self, stream: Handle, to: u64, bytes: usize, value: u8) -> Result {
        self.within(|driver| unsafe { driver.cuMemsetD8Async(to, value, bytes, raw(stream)) })
    }

    fn launch(&self, stream: Handle, call: &Call, _: &mut (dyn Write + Send)) -> Result<Option<Profile>> {
        // The driver only copies from these, and has done so when the call returns.
        let mut parameters: Vec<*mut c_void> = call.parameters.iter().map(|it| it.as_ptr().cast_mut().cast()).collect();
        let parameters = if parameters.is_empty() { ptr::null_mut() } else { parameters.as_mut_ptr() };
        let Call { function, grid: [x, y, z], block: [width, height, depth], shared_bytes: shared, .. } = *call;
        let (function, stream) = (raw(function.handle), raw(stream));
        self.within(|driver| unsafe {
            driver.cuLaunchKernel(function, x, y, z, width, height, depth, shared, stream, parameters, ptr::null_mut())
        })?;
        Ok(None)
    }

    fn synchronize(&self, stream: Option<Handle>) -> Result {
        let waited = self.within(|driver| unsafe {
            stream.map_or_else(|| driver.cuCtxSynchronize(), |stream| driver.cuStreamSynchronize(raw(stream)))
        });
        // What kernels print has now reached C's buffer, which Rust's own output would overtake.
        unsafe { libc::fflush(ptr::null_mut()) };
        waited
    }

    fn event(&self) -> Result<Handle> {
        let flags = CUevent_flags::CU_EVENT_DEFAULT as u32;
        self.within(|driver| create(|event| unsafe { driver.cuEventCreate(event, flags) }))
    }

    fn record(&self, stream: Handle, event: Handle) -> Result {
        self.within(|driver| unsafe { driver.cuEventRecord(raw(event), raw(stream)) })
    }

    fn wait(&self, stream: Handle, event: Handle) -> Result {
        self.within(|driver| unsafe { driver.cuStreamWaitEvent(raw(stream), raw(event), 0) })
    }

    fn seconds(&self, start: Handle, end: Handle) -> Result<f64> {
        self.within(|driver| unsafe {
            driver.cuEventSynchronize(raw(start))?;
            driver.cuEventSynchronize(raw(end))?;
            let milliseconds = get(|time| driver.cuEventElapsedTime(time, raw(start), raw(end)))?;
            Ok::<_, Failed>(f64::from(milliseconds) / 1e3)
        })
    }
}
