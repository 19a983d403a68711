//! The `cuda` device: a GPU's primary context, through NVIDIA's driver API.
//!
//! Each call pushes the context and pops it again, so any thread may make it, and another library on that thread
//! finds its own context as it left it.

#![allow(unsafe_code, reason = "this device calls a C library")]

mod code;
mod driver;
mod work;

use std::ffi::{CStr, c_int};
use std::ptr;
use std::sync::{Mutex, PoisonError};

use cudarc::driver::sys::CUdevice;
use cudarc::driver::sys::CUdevice_attribute::{self, *};

use self::driver::{Driver, Failed};
use super::backend::Handle;
use super::error::ensure;
use super::{Error, Properties, Result};

/// CUDA 12.0, which brought tensor maps.
const EARLIEST_VERSION: c_int = 12000;

pub(super) struct Cuda {
    driver: &'static Driver,
    version: c_int,
    device: CUdevice,
    context: Handle,
    /// A failure to give something back, which the next call reports.
    deferred: Mutex<Option<Error>>,
}

/// Makes a call that gives its result through its first argument.
fn get<T: Default>(call: impl FnOnce(*mut T) -> Result<(), Failed>) -> Result<T, Failed> {
    let mut result = T::default();
    call(&mut result).map(|()| result)
}

/// Makes a call that gives a handle through its first argument.
fn create<T>(call: impl FnOnce(*mut *mut T) -> Result<(), Failed>) -> Result<Handle, Failed> {
    get(call).map(|pointer| pointer.expose_provenance() as Handle)
}

fn raw<T>(handle: Handle) -> *mut T {
    ptr::with_exposed_provenance_mut(handle as usize)
}

fn version_name(version: c_int) -> String {
    format!("CUDA {}.{}", version / 1000, version % 1000 / 10)
}

impl Cuda {
    pub(super) fn open(ordinal: u32) -> Result<Self> {
        let opened = Driver::get().and_then(|driver| Self::retain(driver, ordinal));
        opened.map_err(|error| error.with_help("`--device sim` runs the same PTX without a GPU"))
    }

    fn retain(driver: &'static Driver, ordinal: u32) -> Result<Self> {
        // SAFETY: each call gets room for its result, and `cuInit` comes before those that need it.
        unsafe {
            let version = get(|version| driver.cuDriverGetVersion(version))?;
            let (found, needed) = (version_name(version), version_name(EARLIEST_VERSION));
            ensure!(version >= EARLIEST_VERSION, "the driver is for {found}, but {needed} or later is needed");
            driver.cuInit(0)?;
            let count = get(|count| driver.cuDeviceGetCount(count))?;
            ensure!(i64::from(ordinal) < count.into(), "there is no GPU {ordinal}: the CUDA driver sees {count}");
            let device = get(|device| driver.cuDeviceGet(device, ordinal as c_int))?;
            let context = create(|context| driver.cuDevicePrimaryCtxRetain(context, device))?;
            Ok(Self { driver, version, device, context, deferred: Mutex::new(None) })
        }
    }

    pub(super) fn properties(&self) -> Result<Properties> {
        let mut name = [0u8; 256];
        // SAFETY: there is room for the length that is given, and for a zero after it.
        unsafe { self.driver.cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int - 1, self.device)? };
        let major = self.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        Ok(Properties {
            name: text(&name),
            capability: 10 * major + self.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            shared_bytes: self.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            cache_bytes: self.attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)? as usize,
            is_simulated: false,
        })
    }

    fn attribute(&self, attribute: CUdevice_attribute) -> Result<u32> {
        // SAFETY: the call gets room for its result.
        Ok(get(|value| unsafe { self.driver.cuDeviceGetAttribute(value, attribute, self.device) })? as u32)
    }

    /// Makes `calls` with the context current, unless an earlier failure is waiting to be reported.
    fn within<T, E: Into<Error>>(&self, calls: impl FnOnce(&Driver) -> Result<T, E>) -> Result<T> {
        let deferred = self.deferred.lock().unwrap_or_else(PoisonError::into_inner).take();
        deferred.map_or_else(|| self.current(calls), Err)
    }

    /// Makes `calls` for a caller that cannot fail.
    fn deferring(&self, calls: impl FnOnce(&Driver) -> Result<(), Failed>) {
        if let Err(error) = self.current(calls) {
            self.deferred.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error);
        }
    }

    fn current<T, E: Into<Error>>(&self, calls: impl FnOnce(&Driver) -> Result<T, E>) -> Result<T> {
        // SAFETY: the context is retained for as long as `self` lasts.
        unsafe { self.driver.cuCtxPushCurrent_v2(raw(self.context))? };
        let result = calls(self.driver);
        // SAFETY: the call gets room for its result.
        let popped = create(|context| unsafe { self.driver.cuCtxPopCurrent_v2(context) });
        let value = result.map_err(Into::into)?;
        popped?;
        Ok(value)
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        // SAFETY: this balances the one retain. If it fails, there is nobody left to tell.
        let _ = unsafe { self.driver.cuDevicePrimaryCtxRelease_v2(self.device) };
    }
}

/// The C string at the start of `bytes`.
fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes)).into_owned()
}
