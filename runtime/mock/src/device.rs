//! The driver, its one GPU, and the primary context.

use std::ffi::{CStr, c_char};

use crate::export;
use crate::state::{DEPTH, Result, STATE, Status, capability, complain, require, setting, shared_limit, version};

/// No device is 0, so that an ordinal cannot pass for one.
const DEVICE: i32 = 7;
const CONTEXT: u64 = 0xc0;

fn check(device: i32) -> Result {
    require(device == DEVICE, Status::InvalidDevice, "the device is not from `cuDeviceGet`")
}

extern "C" fn at_exit() {
    if STATE.lock().is_ok_and(|state| state.retains > 0) {
        complain("the primary context was never released");
    }
}

export! {
    [Nothing] fn cuDriverGetVersion(_, result: *mut i32) {
        *result = version();
    }

    [Nothing] fn cuInit(state, flags: u32) {
        require(flags == 0, Status::InvalidValue, "the flags must be 0")?;
        if setting("DEVICES", 1) == 0 {
            return Err(Status::NoDevice.into());
        }
        if !std::mem::replace(&mut state.is_initialised, true) {
            libc::atexit(at_exit);
        }
    }

    [Init] fn cuDeviceGetCount(_, count: *mut i32) {
        *count = 1;
    }

    [Init] fn cuDeviceGet(_, device: *mut i32, ordinal: i32) {
        require(ordinal == 0, Status::InvalidDevice, "the ordinal is out of range")?;
        *device = DEVICE;
    }

    [Init] fn cuDeviceGetName(_, name: *mut u8, length: i32, device: i32) {
        check(device)?;
        name.copy_from(c"Mock GPU".as_ptr().cast(), length.min(9) as usize);
    }

    [Init] fn cuDeviceGetAttribute(_, value: *mut i32, attribute: u32, device: i32) {
        check(device)?;
        *value = match attribute {
            38 => 1 << 10, // L2_CACHE_SIZE
            75 => capability() / 10,
            76 => capability() % 10,
            97 => shared_limit(), // MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
            _ => return require(false, Status::InvalidValue, "the mock does not know this attribute"),
        };
    }

    [Init] fn cuDevicePrimaryCtxRetain(state, context: *mut u64, device: i32) {
        check(device)?;
        state.contexts += u64::from(state.retains == 0);
        state.retains += 1;
        *context = CONTEXT;
    }

    [Init] fn cuDevicePrimaryCtxRelease_v2(state, device: i32) {
        check(device)?;
        require(state.retains > 0, Status::InvalidContext, "the context is not retained")?;
        state.retains -= 1;
        require(DEPTH.get() == 0, Status::InvalidContext, "the context was pushed and never popped")?;
        let left = [state.allocations.len(), state.modules.len(), state.streams.len(), state.events.len()];
        if state.retains == 0 && left != [0; 4] {
            complain(&format!("allocations, modules, streams and events have leaked: {left:?}"));
            state.modules.clear();
        }
    }

    [Init] fn cuCtxPushCurrent_v2(state, context: u64) {
        require(context == CONTEXT && state.retains > 0, Status::InvalidContext, "the context is not retained")?;
        DEPTH.set(DEPTH.get() + 1);
    }

    [Context] fn cuCtxPopCurrent_v2(_, context: *mut u64) {
        DEPTH.set(DEPTH.get() - 1);
        *context = CONTEXT;
    }

    [Init] fn cuCtxGetCurrent(_, context: *mut u64) {
        *context = if DEPTH.get() > 0 { CONTEXT } else { 0 };
    }

    [Context] fn cuCtxGetDevice(_, device: *mut i32) {
        *device = DEVICE;
    }

    [Context] fn cuCtxGetId(state, context: u64, id: *mut u64) {
        require(context == CONTEXT, Status::InvalidContext, "the context is not the primary one")?;
        *id = state.contexts;
    }

    [Health] fn cuCtxSetLimit(state, limit: u32, _bytes: usize) {
        require(limit == 1, Status::InvalidValue, "the mock knows only `CU_LIMIT_PRINTF_FIFO_SIZE`")?;
        if state.has_launched {
            return Err(Status::InvalidValue.into());
        }
    }

    [Context] fn cuCtxSynchronize(state) {
        state.finish()?;
    }
}

const DESCRIPTIONS: [(Status, [&CStr; 2]); 6] = [
    (Status::OutOfMemory, [c"CUDA_ERROR_OUT_OF_MEMORY", c"out of memory"]),
    (Status::NoDevice, [c"CUDA_ERROR_NO_DEVICE", c"there is no GPU"]),
    (Status::InvalidPtx, [c"CUDA_ERROR_INVALID_PTX", c"the PTX does not compile"]),
    (Status::UnsupportedPtxVersion, [c"CUDA_ERROR_UNSUPPORTED_PTX_VERSION", c"the PTX is too new"]),
    (Status::IllegalAddress, [c"CUDA_ERROR_ILLEGAL_ADDRESS", c"an illegal address"]),
    (Status::Assert, [c"CUDA_ERROR_ASSERT", c"an assertion does not hold"]),
];

unsafe fn describe(status: u32, column: usize, text: *mut *const c_char) -> u32 {
    let found = DESCRIPTIONS.iter().find(|(known, _)| *known as u32 == status);
    // SAFETY: the caller gives room for a pointer.
    unsafe { *text = found.map_or(std::ptr::null(), |(_, texts)| texts[column].as_ptr()) };
    found.map_or(Status::InvalidValue as u32, |_| 0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGetErrorName(status: u32, text: *mut *const c_char) -> u32 {
    unsafe { describe(status, 0, text) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGetErrorString(status: u32, text: *mut *const c_char) -> u32 {
    unsafe { describe(status, 1, text) }
}
