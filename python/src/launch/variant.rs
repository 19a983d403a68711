//! A kernel as it was built for one key, and the checks between that and a launch on the caller's memory.

#![allow(unsafe_code, reason = "it gives the addresses of arrays to a kernel")]

use std::sync::OnceLock;

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use smallvec::SmallVec;
use tegula::dialects::tile;
use tegula::embedding::Accesses;
use tegula::ir::{Attr, Diagnostic, Ir, Location};
use tegula::runtime::Scalar;
use tegula::{Entry, GpuOptions, Target};
use tegula_tensor::TileKernel;

use super::call::{Call, Operand};
use super::globals::Global;
use super::key::Key;
use super::options::{self, Options};
use super::record::{self, Recording};
use super::signature::Signature;
use crate::REGISTRY;
use crate::arguments::{Array, Place};
use crate::device::{self, Argument, Device, Executable};
use crate::error::Failure;
use crate::module::Module;

/// The most bytes that 32-bit offsets reach, whatever the type that a pointer is cast to.
const SMALL_BYTES: u64 = 1 << 31;

/// All that the code depends on besides the arguments.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Settings {
    device: Device,
    gpu: GpuOptions,
    debug: bool,
    fuses: bool,
}

impl Settings {
    pub(super) fn new(device: Device, options: &Options) -> Self {
        let debug = options.debug || matches!(device, Device::Interp | Device::Sim(_)) || options::is_debugging();
        let mut settings = Self { device, gpu: GpuOptions::default(), debug, fuses: options.fuses };
        if settings.is_for_gpu() {
            (settings.gpu.warps, settings.gpu.stages) = (options.warps, options.stages);
        }
        settings
    }

    pub(super) fn is_for_gpu(self) -> bool {
        matches!(self.device, Device::Sim(_) | Device::Cuda(_))
    }
}

#[pyclass(frozen, module = "tegula._native")]
pub(super) struct Variant {
    key: Key,
    settings: Settings,
    globals: Vec<Global>,
    module: Py<Module>,
    /// Of the operands.
    names: Vec<String>,
    accesses: Accesses,
    /// For arrays that are distinct, and for arrays that overlap. Each is compiled when it is first needed.
    executables: [OnceLock<Executable>; 2],
    /// The same, for launches that are recorded.
    tile_kernels: [OnceLock<TileKernel>; 2],
    /// The `CompiledKernel`.
    pub(super) compiled: Py<PyAny>,
}

#[pymethods]
impl Variant {
    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        self.globals.iter().try_for_each(|global| global.traverse(&visit))?;
        self.key.objects.iter().chain([&self.compiled]).try_for_each(|object| visit.call(object))
    }
}

impl Variant {
    /// Runs the front end on the `JITFunction`.
    pub(super) fn build(
        function: &Bound<PyAny>,
        signature: &Signature,
        key: Key,
        settings: Settings,
    ) -> PyResult<Self> {
        let py = function.py();
        let Settings { device, gpu, debug, fuses } = settings;
        let (values, names) = key.arguments(py, signature.parameters.iter().map(|it| it.name.to_string()))?;
        let arguments = signature.named(py, &values)?;
        let target = device.target()?;
        let capability = target.is_gpu().then_some(if target == Target::Sm90 { 90 } else { 80 });
        let built = function.call_method1("_build", (&arguments, capability, debug, fuses))?;
        let module: Py<Module> = built.getattr("module")?.extract()?;

        let mut ir = module.get().0.clone();
        let accesses = device::blocking(py, move || {
            let entry = Entry::select(&REGISTRY, &mut ir, None)?;
            Accesses::of(&ir, &entry)
        })?;
        let accesses = accesses.map_err(|error| Failure::CompilationError.raise(py, &error))?;

        let written: Vec<_> =
            (0..names.len()).filter(|&at| accesses.write(at).is_some()).map(|at| &names[at]).collect();
        let options = [("num_warps", gpu.warps), ("num_stages", gpu.stages)].into_py_dict(py)?;
        options.set_item("debug", debug)?;
        options.set_item("enable_fp_fusion", fuses)?;
        let facts = (function, &module, arguments, name_of(device), capability, options, PyTuple::new(py, written)?);
        let compiled = py.import("tegula._runtime.compiled")?.call_method1("CompiledKernel", facts)?.unbind();
        let globals = built.getattr("globals")?.extract()?;
        let (executables, tile_kernels) = Default::default();
        Ok(Self { key, settings, globals, module, names, accesses, executables, tile_kernels, compiled })
    }

    pub(super) fn is_for(&self, py: Python, key: &Key, settings: Settings) -> PyResult<bool> {
        Ok(self.settings == settings && self.key.equals(py, key)?)
    }

    /// Whether building it again would give the same.
    pub(super) fn is_current(&self, py: Python) -> PyResult<bool> {
        self.globals.iter().try_fold(true, |so_far, global| Ok(so_far && global.is_unchanged(py)?))
    }

    /// The code that is right for the way that the arrays of `call` lie in memory.
    pub(super) fn executable(&self, py: Python, call: &Call) -> PyResult<&Executable> {
        let mut written = call.arrays().filter(|&(at, ..)| self.accesses.write(at).is_some());
        let may_alias =
            written.any(|(at, array, _)| call.arrays().any(|other| other.0 != at && other.1.overlaps(array)));
        let slot = &self.executables[usize::from(may_alias)];
        if let Some(executable) = slot.get() {
            return Ok(executable);
        }
        let compile =
            |module, options| Executable::compile(py, module, self.names.clone(), self.settings.device, options);
        let (made, options) = self.compile(py, may_alias, compile)?;
        if let Some(needs) = made.needs() {
            let options = (options.warps, options.stages);
            self.compiled.call_method(py, "_note_compiled", options, Some(&needs.into_pyobject(py)?))?;
        }
        Ok(slot.get_or_init(|| made))
    }

    /// The code for tensors on `device`.
    pub(super) fn tile_kernel(
        &self,
        py: Python,
        device: tegula_tensor::Device,
        may_alias: bool,
    ) -> PyResult<&TileKernel> {
        let slot = &self.tile_kernels[usize::from(may_alias)];
        if let Some(kernel) = slot.get() {
            return Ok(kernel);
        }
        let (made, _) = self.compile(py, may_alias, |module, options| record::compile(py, module, options, device))?;
        Ok(slot.get_or_init(|| made))
    }

    /// Warps and stages that were chosen for Triton's use of a GPU may not fit ours. No result depends on them, so the
    /// compiler then chooses the stages, and if need be the warps too.
    fn compile<T>(
        &self,
        py: Python,
        may_alias: bool,
        compile: impl Fn(Ir, GpuOptions) -> PyResult<T>,
    ) -> PyResult<(T, GpuOptions)> {
        let (mut module, mut options) = (self.module.get().0.clone(), self.settings.gpu);
        if may_alias {
            allow_aliasing(&mut module);
        }
        loop {
            match compile(module.clone(), options) {
                Err(error) if Failure::OutOfResources.is(py, &error)? => {
                    options.stages.take().or_else(|| options.warps.take()).ok_or(error)?
                }
                made => return Ok((made?, options)),
            };
        }
    }

    pub(super) fn record(
        &self,
        py: Python,
        call: &Call,
        grid: [u32; 3],
        device: tegula_tensor::Device,
    ) -> PyResult<()> {
        self.check_all(py, call, grid)?;
        let recording = Recording::new(call, &self.names, |position| self.accesses.write(position).is_some())?;
        let kernel = self.tile_kernel(py, device, recording.has_aliases())?;
        crate::tuning::note_launch(self.settings.device);
        if grid.contains(&0) { Ok(()) } else { recording.launch(py, kernel, grid) }
    }

    pub(super) fn launch(&self, py: Python, call: &Call, grid: [u32; 3]) -> PyResult<()> {
        self.check_all(py, call, grid)?;
        let executable = self.executable(py, call)?;
        if grid.contains(&0) {
            return Ok(());
        }
        let arguments = call.operands.iter().enumerate().map(|(position, operand)| match operand {
            Operand::Scalar(scalar) => Argument::Scalar(*scalar),
            Operand::Array(array, _) => Argument::Array(device::Array {
                address: array.address,
                span: array.span.clone(),
                is_written: self.accesses.write(position).is_some(),
                gpu: if let Place::Gpu(gpu) = array.place { gpu.or(Some(0)) } else { None },
            }),
        });
        let arguments: SmallVec<[_; 16]> = arguments.collect();
        let stream = call.ready_stream(py, self.settings.device)?;
        crate::tuning::note_launch(self.settings.device);
        // SAFETY: `call` keeps each array alive, and those that may be written have been found writable.
        unsafe { executable.launch(py, &arguments, grid, stream) }
    }

    fn check_all(&self, py: Python, call: &Call, grid: [u32; 3]) -> PyResult<()> {
        let checked = call.arrays().try_for_each(|(position, array, _)| self.check(call, position, array, grid));
        checked.map_err(|error| Failure::LaunchError.raise(py, &error))
    }

    fn check(&self, call: &Call, position: usize, array: &Array, grid: [u32; 3]) -> Result<(), Diagnostic> {
        let name = &self.names[position];
        if array.place == Place::Nowhere {
            return Err(Diagnostic::new(format!("`{name}` is a `MockTensor`, which only `warmup` can take")));
        }
        if let Some(write) = self.accesses.write(position).filter(|_| !array.is_writable) {
            let refusal = Diagnostic::new(format!("`{name}` is read-only, but the kernel may write to it")).at(write);
            return Err(refusal.help("pass a writable array, such as a copy of this one"));
        }
        let bytes = array.span.end - array.span.start;
        if bytes <= SMALL_BYTES {
            return Ok(());
        }
        let integers = call.operands.iter().map(|operand| match operand {
            Operand::Scalar(scalar) if !scalar.dtype().is_float() => Some(signed(*scalar)),
            _ => None,
        });
        let checked = self.accesses.check_offsets(position, bytes, &integers.collect::<Vec<_>>(), grid);
        checked.map_err(|error| error.note(&Location::Unknown, format!("the array is `{name}`")))
    }
}

/// Marks the module's kernel as one whose buffers may overlap.
fn allow_aliasing(module: &mut Ir) {
    for (_, op) in module.symbols().collect::<Vec<_>>() {
        let kernel = module.nested_mut(op).expect("a built module holds only its kernel");
        kernel.set_attr(kernel.root(), tile::MAY_ALIAS, Some(Attr::Unit));
    }
}

fn signed(scalar: Scalar) -> i64 {
    let unused = 64 - scalar.dtype().bits();
    (scalar.bits() << unused) as i64 >> unused
}

fn name_of(device: Device) -> &'static str {
    match device {
        Device::Cpu => "cpu",
        Device::Interp => "interp",
        Device::Sim(_) => "sim",
        Device::Cuda(_) => "cuda",
    }
}
