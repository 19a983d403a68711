//! The functions of NVIDIA's driver, which is loaded when it is first needed.
//!
//! cudarc finds the library and declares its types. Its own wrappers panic on a missing symbol, and read each status
//! as an enum that a newer driver's codes are not in. So the symbols are looked up here, where a status is a number
//! that becomes a `Result`, and the compiler holds each signature against cudarc's.
//!
//! All of them are in CUDA 12.0, and later drivers keep them under the same names.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr;
use std::sync::OnceLock;

use cudarc::driver::sys::{self, *};

use crate::gpu::error::failure;
use crate::gpu::{Error, Result};

/// A call that failed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Failed {
    function: &'static str,
    status: u32,
}

macro_rules! driver {
    ($($name:ident($($parameter:ident: $ty:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub(super) struct Driver {
            $($name: unsafe extern "C" fn($($ty),*) -> u32,)*
        }

        $(const _: unsafe fn($($ty),*) -> CUresult = sys::$name;)*

        #[allow(non_snake_case, clippy::too_many_arguments, reason = "they are the driver's")]
        impl Driver {
            /// The library must be present.
            unsafe fn resolve() -> Result<Self> {
                let lacks = |name| failure!("the CUDA driver has no `{name}`; one for CUDA 12.0 or later is needed");
                Ok(Self {
                    // SAFETY: the function of this name has this signature, and the library is never unloaded.
                    $($name: *unsafe { culib().get(stringify!($name)) }.map_err(|_| lacks(stringify!($name)))?,)*
                })
            }

            $(pub(super) unsafe fn $name(&self, $($parameter: $ty),*) -> Result<(), Failed> {
                // SAFETY: the caller keeps the function's rules.
                match unsafe { (self.$name)($($parameter),*) } {
                    0 => Ok(()),
                    status => Err(Failed { function: stringify!($name), status }),
                }
            })*
        }
    };
}

driver! {
    cuInit(flags: c_uint);
    cuDriverGetVersion(version: *mut c_int);
    cuDeviceGetCount(count: *mut c_int);
    cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
    cuDeviceGetName(name: *mut c_char, length: c_int, device: CUdevice);
    cuDeviceGetAttribute(value: *mut c_int, attribute: CUdevice_attribute, device: CUdevice);
    cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    cuDevicePrimaryCtxRelease_v2(device: CUdevice);
    cuCtxPushCurrent_v2(context: CUcontext);
    cuCtxPopCurrent_v2(context: *mut CUcontext);
    cuCtxSetLimit(limit: CUlimit, value: usize);
    cuCtxSynchronize();
    cuModuleLoadDataEx(
        module: *mut CUmodule, image: *const c_void, count: c_uint, options: *mut CUjit_option, values: *mut *mut c_void
    );
    cuModuleUnload(module: CUmodule);
    cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuFuncGetAttribute(value: *mut c_int, attribute: CUfunction_attribute, function: CUfunction);
    cuFuncSetAttribute(function: CUfunction, attribute: CUfunction_attribute, value: c_int);
    cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize);
    cuMemFree_v2(address: CUdeviceptr);
    cuMemcpyHtoDAsync_v2(to: CUdeviceptr, from: *const c_void, bytes: usize, stream: CUstream);
    cuMemcpyDtoHAsync_v2(to: *mut c_void, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemcpyDtoDAsync_v2(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemsetD8Async(to: CUdeviceptr, value: u8, bytes: usize, stream: CUstream);
    cuStreamCreate(stream: *mut CUstream, flags: c_uint);
    cuStreamDestroy_v2(stream: CUstream);
    cuStreamSynchronize(stream: CUstream);
    cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint);
    cuEventCreate(event: *mut CUevent, flags: c_uint);
    cuEventDestroy_v2(event: CUevent);
    cuEventRecord(event: CUevent, stream: CUstream);
    cuEventSynchronize(event: CUevent);
    cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent);
    cuTensorMapEncodeTiled(
        map: *mut CUtensorMap, element: CUtensorMapDataType, rank: u32, address: *mut c_void, sizes: *const u64,
        strides: *const u64, box_sizes: *const u32, steps: *const u32, interleave: CUtensorMapInterleave,
        swizzle: CUtensorMapSwizzle, promotion: CUtensorMapL2promotion, fill: CUtensorMapFloatOOBfill
    );
    cuLaunchKernel(
        function: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint, block_x: c_uint, block_y: c_uint,
        block_z: c_uint, shared_bytes: c_uint, stream: CUstream, parameters: *mut *mut c_void, extra: *mut *mut c_void
    );
}

impl Driver {
    pub(super) fn get() -> Result<&'static Self> {
        static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();
        // SAFETY: a library of this name is trusted to be the driver, as it is by every CUDA program.
        let load = || match unsafe { is_culib_present() } {
            true => unsafe { Self::resolve() },
            false => Err(failure!("there is no CUDA driver: `libcuda.so.1` cannot be loaded")),
        };
        DRIVER.get_or_init(load).as_ref().map_err(Error::clone)
    }
}

impl Failed {
    pub(super) fn is(self, status: CUresult) -> bool {
        self.status == status as u32
    }

    /// What `cuGetErrorName` or `cuGetErrorString` says of the status, if the driver knows it.
    fn text(self, function: &str) -> Option<String> {
        let mut text = ptr::null();
        // SAFETY: a call has failed, so the library is loaded. Both functions have this signature, and give a string
        // that lasts for ever.
        unsafe {
            let describe = culib().get::<unsafe extern "C" fn(u32, *mut *const c_char) -> u32>(function).ok()?;
            let is_known = describe(self.status, &mut text) == 0 && !text.is_null();
            is_known.then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
        }
    }
}

/// The statuses with which any call reports that an earlier kernel went wrong.
const FAULTS: [CUresult; 8] = [
    CUresult::CUDA_ERROR_ILLEGAL_ADDRESS,
    CUresult::CUDA_ERROR_ASSERT,
    CUresult::CUDA_ERROR_HARDWARE_STACK_ERROR,
    CUresult::CUDA_ERROR_ILLEGAL_INSTRUCTION,
    CUresult::CUDA_ERROR_MISALIGNED_ADDRESS,
    CUresult::CUDA_ERROR_INVALID_ADDRESS_SPACE,
    CUresult::CUDA_ERROR_INVALID_PC,
    CUresult::CUDA_ERROR_LAUNCH_FAILED,
];

impl From<Failed> for Error {
    fn from(failed: Failed) -> Self {
        let name = failed.text("cuGetErrorName").unwrap_or_else(|| format!("status {}", failed.status));
        let meaning = failed.text("cuGetErrorString").unwrap_or_else(|| "an unknown error".into());
        if FAULTS.into_iter().any(|fault| failed.is(fault)) {
            return failure!("a kernel faulted: {meaning} ({name})").with_help("`--device sim` finds the line");
        }
        failure!("`{}` failed: {meaning} ({name})", failed.function)
    }
}
