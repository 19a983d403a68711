//! Modules, their functions, and tensor maps.

use std::ffi::{CString, c_int, c_void};
use std::ptr;

use cudarc::driver::sys::CUfunction_attribute::*;
use cudarc::driver::sys::CUjit_option::*;
use cudarc::driver::sys::CUtensorMapDataType::{self, *};
use cudarc::driver::sys::CUtensorMapFloatOOBfill::*;
use cudarc::driver::sys::CUtensorMapSwizzle::*;
use cudarc::driver::sys::{CUlimit, CUresult, CUtensorMapInterleave, CUtensorMapL2promotion};

use super::driver::{Driver, Failed};
use super::{Cuda, create, get, raw, text, version_name};
use crate::DType;
use crate::gpu::backend::{Function, Handle};
use crate::gpu::error::{ensure, failure};
use crate::gpu::{Error, Fill, Place, Remark, Result, TensorMap, Usage, header};

const LOG_BYTES: usize = 16 << 10;

/// Kernels print into a ring, whose oldest lines are lost if it is too small. The driver's own is a few MiB at most.
const PRINT_BYTES: usize = 64 << 20;

/// A tensor map, aligned as CUDA 13 declares it, which is twice as much as CUDA 12 asks.
#[repr(C, align(128))]
struct Encoded([u8; TensorMap::BYTES]);

impl Cuda {
    pub(super) fn load_module(&self, ptx: &str, file: &str) -> Result<Handle> {
        ensure!(!ptx.contains('\0'), "`{file}` holds a zero byte");
        self.within(|driver| {
            if ptx.contains("vprintf") {
                make_room_to_print(driver)?;
            }
            let (mut compiled, mut help) = (compile(driver, ptx), None);
            // Compilers declare the latest version that they know, and seldom use what is new in it. The driver holds
            // each instruction against the declared version, so declaring less is safe.
            if compiled.as_ref().is_err_and(|(failed, _)| failed.is(CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION)) {
                let (name, latest) = (version_name(self.version), latest_ptx(self.version));
                compiled = compile(driver, &header::with_version(ptx, &latest));
                help = Some(format!("the driver is for {name}, which reads PTX up to {latest}"));
            }
            compiled.map_err(|(failed, log)| {
                let error = Error::from(failed).about(format_args!("cannot load `{file}`"));
                let error = log.lines().map(|entry| log_entry(entry, ptx, file)).fold(error, Error::with_note);
                help.into_iter().fold(error, Error::with_help)
            })
        })
    }

    pub(super) fn find_function(&self, module: Handle, name: &str) -> Result<Function> {
        let symbol = CString::new(name).map_err(|_| failure!("a kernel's name holds a zero byte"))?;
        // SAFETY: the module is loaded, the name ends in a zero, and each call gets room for its result.
        self.within(|driver| unsafe {
            let handle = create(|function| driver.cuModuleGetFunction(function, raw(module), symbol.as_ptr()))?;
            let read = |which| get(|value| driver.cuFuncGetAttribute(value, which, raw(handle))).map(|it| it as u32);
            let (registers, local_bytes) =
                (read(CU_FUNC_ATTRIBUTE_NUM_REGS)?, read(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?);
            Ok::<_, Error>(Function {
                handle,
                name: name.into(),
                static_shared_bytes: read(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
                thread_limit: read(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
                usage: Some(Usage { registers, local_bytes }),
            })
        })
    }

    pub(super) fn encode_map(&self, map: &TensorMap) -> Result<[u8; TensorMap::BYTES]> {
        let swizzle = match map.swizzle {
            32 => CU_TENSOR_MAP_SWIZZLE_32B,
            64 => CU_TENSOR_MAP_SWIZZLE_64B,
            128 => CU_TENSOR_MAP_SWIZZLE_128B,
            _ => CU_TENSOR_MAP_SWIZZLE_NONE,
        };
        let fill = match map.fill {
            Fill::Zero => CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
            Fill::Nan => CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA,
        };
        // A map of rank 1 has no stride, but the driver is still given an array.
        let (mut strides, steps) = ([0; TensorMap::RANK_LIMIT], [1; TensorMap::RANK_LIMIT]);
        strides[..map.strides.len()].copy_from_slice(&map.strides);
        let mut encoded = Encoded([0; TensorMap::BYTES]);
        // SAFETY: the result is aligned, and each array has at least as many elements as the rank.
        self.within(|driver| unsafe {
            driver.cuTensorMapEncodeTiled(
                (&raw mut encoded).cast(),
                data_type(map.element),
                map.sizes.len() as u32,
                raw(map.address),
                map.sizes.as_ptr(),
                strides.as_ptr(),
                map.box_sizes.as_ptr(),
                steps.as_ptr(),
                CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
                swizzle,
                CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                fill,
            )
        })?;
        // Drivers up to CUDA 13.1 may set bit 21 of the second word for a tensor that is too small for it. The API's
        // documentation is silent, but Triton clears that bit under the same conditions.
        if self.version <= 13010 && last_offset(map) + 1 < 128 << 10 {
            encoded.0[8 + 21 / 8] &= !(1 << (21 % 8));
        }
        Ok(encoded.0)
    }
}

/// Loads PTX into the current context, or gives the log of the driver's compiler.
fn compile(driver: &Driver, ptx: &str) -> Result<Handle, (Failed, String)> {
    // That compiler refuses other characters even in a comment, or in the name of a source file.
    let image: Vec<u8> = ptx.bytes().map(|byte| if byte.is_ascii() { byte } else { b'?' }).chain([0]).collect();
    let mut log = vec![0u8; LOG_BYTES];
    let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    // An option that is a number travels in the place of a pointer.
    let mut values: [*mut c_void; 2] = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(LOG_BYTES)];
    let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
    // SAFETY: the image ends in a zero, both arrays have two elements, and the log has the size that they say.
    create(|module| unsafe { driver.cuModuleLoadDataEx(module, image.as_ptr().cast(), 2, options, values) })
        .map_err(|failed| (failed, text(&log)))
}

/// The latest PTX that a driver reads. CUDA 12.0 brought PTX 8.0, and each release the next, except 12.6.
fn latest_ptx(version: c_int) -> String {
    let (major, minor) = (version / 1000, version % 1000 / 10);
    format!("{}.{}", major - 4, minor - c_int::from(major == 12 && minor >= 6))
}

fn make_room_to_print(driver: &Driver) -> Result {
    // SAFETY: the call takes only numbers.
    match unsafe { driver.cuCtxSetLimit(CUlimit::CU_LIMIT_PRINTF_FIFO_SIZE, PRINT_BYTES) } {
        // This is how the driver says that a kernel has printed already, after which the size is fixed.
        Err(failed) if failed.is(CUresult::CUDA_ERROR_INVALID_VALUE) => Ok(()),
        other => Ok(other?),
    }
}

/// Reads a line such as `ptxas application ptx input, line 12; error   : Unknown symbol 'x'`.
fn log_entry(entry: &str, ptx: &str, file: &str) -> Remark {
    let placed = entry.split_once(", line ").and_then(|(_, rest)| {
        let (line, message) = rest.split_once(';')?;
        let line: u32 = line.parse().ok()?;
        let indentation = ptx.lines().nth(line.checked_sub(1)? as usize)?.bytes().take_while(u8::is_ascii_whitespace);
        Some((Place { file: file.into(), line, column: indentation.count() as u32 + 1 }, message))
    });
    let (ptx, message) = placed.map_or((None, entry), |(place, message)| (Some(place), message));
    Remark { message: message.split_whitespace().collect::<Vec<_>>().join(" "), ptx, source: None }
}

/// The distance in bytes from a tensor's first element to its last.
fn last_offset(map: &TensorMap) -> u128 {
    let strides = [map.element.size() as u64].into_iter().chain(map.strides.iter().copied());
    strides.zip(&map.sizes).map(|(stride, size)| u128::from(stride) * u128::from(size - 1)).sum()
}

fn data_type(element: DType) -> CUtensorMapDataType {
    match element {
        DType::Bool | DType::I8 | DType::U8 => CU_TENSOR_MAP_DATA_TYPE_UINT8,
        DType::I16 | DType::U16 => CU_TENSOR_MAP_DATA_TYPE_UINT16,
        DType::I32 => CU_TENSOR_MAP_DATA_TYPE_INT32,
        DType::U32 => CU_TENSOR_MAP_DATA_TYPE_UINT32,
        DType::I64 | DType::Index => CU_TENSOR_MAP_DATA_TYPE_INT64,
        DType::U64 => CU_TENSOR_MAP_DATA_TYPE_UINT64,
        DType::F16 => CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
        DType::BF16 => CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
        DType::F32 => CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
        DType::F64 => CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
    }
}
