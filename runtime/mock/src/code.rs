//! Modules, functions, tensor maps and launches.

use std::ffi::{CStr, c_char};
use std::{io, ptr, slice};

use tegula_sim::{FaultKind, Fill, Kernel, Launch, Module, Swizzle, TensorElement, TensorMap};

use crate::export;
use crate::state::{Function, Result, STALE, State, Status, capability, require, setting, shared_limit, version};

/// The start of the mock's tensor maps, which are as opaque as the driver's: the last word is a handle.
const MAP_MARK: u64 = u64::from_le_bytes(*b"mock map");
/// The bit of a map's second word that drivers up to CUDA 13.1 set even for tensors that are too small for it.
const LARGE_TENSOR: u64 = 1 << 21;

/// In the order of `CUtensorMapDataType`.
const ELEMENTS: [TensorElement; 13] = {
    use TensorElement::*;
    [U8, U16, U32, S32, U64, S64, F16, F32, F64, BF16, F32Ftz, TF32, TF32Ftz]
};

fn registers() -> i32 {
    setting("REGISTERS", 32)
}

fn thread_limit() -> i32 {
    (65536 / registers() / 32 * 32).min(1024)
}

/// What the driver's compiler makes of `ptx`, or its status and log.
fn compile(ptx: &str) -> std::result::Result<Module, (Status, String)> {
    let directive = |name| ptx.lines().find_map(|line| line.trim().strip_prefix(name)?.split_whitespace().next());
    // CUDA 12.0 reads PTX 8.0, and CUDA 13.0 PTX 9.0.
    let latest = f64::from(version() / 1000 - 4) + f64::from(version() % 1000) / 100.0;
    if directive(".version").and_then(|number| number.parse::<f64>().ok()).is_some_and(|number| number > latest + 0.01)
    {
        return Err((Status::UnsupportedPtxVersion, String::new()));
    } else if !ptx.is_ascii() {
        return Err((Status::InvalidPtx, "ptxas fatal   : a character is not ASCII".into()));
    }
    Module::parse(ptx, "input").map_err(|error| {
        (Status::InvalidPtx, format!("ptxas application ptx input, line {}; error   : {}\n", error.line, error.message))
    })
}

impl State {
    fn kernel(&self, function: u64) -> Result<Kernel<'_>> {
        let Function { module, name, .. } = self.functions.get(&function).ok_or(STALE)?;
        self.modules.get(module).ok_or(STALE)?.kernel(name).map_err(|_| Status::NotFound.into())
    }

    /// A parameter as the simulator takes it.
    fn translate(&self, bytes: &[u8]) -> Result<Vec<u8>> {
        let words: Vec<_> = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        let (&[MAP_MARK, flags, .., handle], 16) = (&words[..], words.len()) else { return Ok(bytes.to_vec()) };
        let map = self.maps.get(&handle).ok_or(STALE)?;
        let outer = map.sizes[1..].iter().zip(&map.strides).map(|(size, stride)| (size - 1).saturating_mul(*stride));
        let is_large = outer.fold(8 * map.sizes[0], u64::saturating_add) >= 128 << 10;
        require(is_large || flags & LARGE_TENSOR == 0, Status::InvalidValue, "a small tensor is marked as large")?;
        Ok(map.encode().expect("it was checked").to_vec())
    }

    fn check_launch(&self, function: u64, launch: &Launch) -> Result {
        let within = |sizes: [u32; 3], limits: [u32; 3]| (0..3).all(|axis| (1..=limits[axis]).contains(&sizes[axis]));
        let required = self.kernel(function)?.required_threads().unwrap_or(launch.block);
        require(
            within(launch.grid, [i32::MAX as u32, 65535, 65535]),
            Status::InvalidValue,
            "the grid is out of range",
        )?;
        require(within(launch.block, [1024, 1024, 64]), Status::InvalidValue, "the block is out of range")?;
        require(launch.block == required, Status::InvalidValue, "the block is not that of `.reqntid`")?;
        let has_registers = launch.block.iter().product::<u32>() <= thread_limit() as u32;
        require(has_registers, Status::LaunchOutOfResources, "the block has too many threads")?;
        let is_allowed = launch.shared_bytes as i64 <= self.functions[&function].dynamic_shared_limit.into();
        require(is_allowed, Status::InvalidValue, "more than 48 KB of shared memory must be asked for first")
    }

    fn run(&mut self, function: u64, launch: &Launch, parameters: &[Vec<u8>]) -> std::result::Result<(), Status> {
        self.clock += 1;
        let Function { module, name, .. } = &self.functions[&function];
        let kernel = self.modules[module].kernel(name).expect("it was checked");
        let parameters: Vec<_> = parameters.iter().map(Vec::as_slice).collect();
        kernel.launch(launch, &parameters, &mut self.memory, &mut io::stdout()).map(drop).map_err(|fault| {
            eprintln!("{fault}");
            if fault.kind == FaultKind::Assertion { Status::Assert } else { Status::IllegalAddress }
        })
    }
}

export! {
    [Health] fn cuModuleLoadDataEx(
        state, module: *mut u64, image: *const c_char, count: u32, options: *const u32, values: *mut usize
    ) {
        let option = |wanted| (0..count as usize).find(|&at| *options.add(at) == wanted).map(|at| values.add(at));
        let (log, log_bytes) = (option(5), option(6)); // ERROR_LOG_BUFFER and its SIZE_BYTES
        require(log.is_some() == log_bytes.is_some(), Status::InvalidValue, "a log needs a buffer and a size")?;
        let compiled = compile(&CStr::from_ptr(image).to_string_lossy()).map_err(|(status, message)| {
            if let (Some(log), Some(log_bytes)) = (log, log_bytes) {
                let (log, length) = (ptr::with_exposed_provenance_mut::<u8>(*log), message.len().min(*log_bytes - 1));
                log.copy_from(message.as_ptr(), length);
                (*log.add(length), *log_bytes) = (0, length);
            }
            status
        })?;
        *module = state.fresh_handle();
        state.modules.insert(*module, compiled);
    }

    [Context] fn cuModuleUnload(state, module: u64) {
        require(state.queue.is_empty(), Status::InvalidValue, "queued work may still use the module")?;
        state.modules.remove(&module).ok_or(STALE)?;
    }

    [Health] fn cuModuleGetFunction(state, function: *mut u64, module: u64, name: *const c_char) {
        let name = CStr::from_ptr(name).to_string_lossy().into_owned();
        let kernel = state.modules.get(&module).ok_or(STALE)?.kernel(&name).map_err(|_| Status::NotFound)?;
        let dynamic_shared_limit = (48 << 10) - kernel.static_shared_bytes() as i32;
        *function = state.fresh_handle();
        state.functions.insert(*function, Function { module, name, dynamic_shared_limit });
    }

    [Health] fn cuFuncGetAttribute(state, value: *mut i32, attribute: u32, function: u64) {
        let kernel = state.kernel(function)?;
        *value = match attribute {
            0 => thread_limit(),
            1 => kernel.static_shared_bytes() as i32,
            3 => 0, // LOCAL_SIZE_BYTES
            4 => registers(),
            _ => return require(false, Status::InvalidValue, "the mock does not know this attribute"),
        };
    }

    [Health] fn cuFuncSetAttribute(state, function: u64, attribute: u32, value: i32) {
        require(attribute == 8, Status::InvalidValue, "the mock knows only `MAX_DYNAMIC_SHARED_SIZE_BYTES`")?;
        let room = shared_limit() - state.kernel(function)?.static_shared_bytes() as i32;
        require((0..=room).contains(&value), Status::InvalidValue, "the GPU has less shared memory")?;
        state.functions.entry(function).and_modify(|function| function.dynamic_shared_limit = value);
    }

    [Health] fn cuTensorMapEncodeTiled(
        state, result: *mut [u64; 16], element: u32, rank: u32, address: u64, sizes: *const u64, strides: *const u64,
        box_sizes: *const u32, steps: *const u32, interleave: u32, swizzle: u32, promotion: u32, fill: u32,
    ) {
        require(capability() >= 90, Status::NotSupported, "tensor maps need compute capability 9.0")?;
        require(result.addr().is_multiple_of(64), Status::InvalidValue, "the map must be aligned to 64 bytes")?;
        let is_known = element < 13 && interleave == 0 && swizzle < 4 && promotion < 4 && fill < 2;
        require(is_known && (1..=5).contains(&rank), Status::InvalidValue, "an enum or the rank is out of range")?;
        require(address != 0 && !strides.is_null(), Status::InvalidValue, "a pointer is null")?;
        let rank = rank as usize;
        let map = TensorMap {
            element: ELEMENTS[element as usize],
            address,
            sizes: slice::from_raw_parts(sizes, rank).to_vec(),
            strides: slice::from_raw_parts(strides, rank - 1).to_vec(),
            box_sizes: slice::from_raw_parts(box_sizes, rank).to_vec(),
            element_strides: slice::from_raw_parts(steps, rank).to_vec(),
            swizzle: [Swizzle::None, Swizzle::Bytes32, Swizzle::Bytes64, Swizzle::Bytes128][swizzle as usize],
            fill: [Fill::Zero, Fill::Nan][fill as usize],
        };
        require(map.encode().is_ok(), Status::InvalidValue, "the map breaks a rule of sizes or alignment")?;
        let handle = state.fresh_handle();
        state.maps.insert(handle, map);
        let mut words = [0; 16];
        (words[0], words[1], words[15]) = (MAP_MARK, if version() <= 13010 { LARGE_TENSOR } else { 0 }, handle);
        *result = words;
    }

    [Health] fn cuLaunchKernel(
        state, function: u64, x: u32, y: u32, z: u32, width: u32, height: u32, depth: u32, shared_bytes: u32,
        stream: u64, parameters: *const *const u8, extra: usize,
    ) {
        let launch =
            Launch { grid: [x, y, z], block: [width, height, depth], shared_bytes: shared_bytes as usize, threads: 0 };
        state.check_launch(function, &launch)?;
        let kernel = state.kernel(function)?;
        let has_parameters = extra == 0 && (kernel.parameters().is_empty() || !parameters.is_null());
        require(has_parameters, Status::InvalidValue, "the mock takes parameters only as `kernelParams`")?;
        let declared = kernel.parameters().iter().enumerate();
        let copies = declared.map(|(at, declared)| state.translate(slice::from_raw_parts(*parameters.add(at), declared.size)));
        let copies = copies.collect::<Result<Vec<_>>>()?;
        state.has_launched = true;
        state.enqueue(stream, move |state| state.run(function, &launch, &copies))?;
    }
}
