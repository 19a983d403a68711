//! From `kernel[grid](...)` to the device.
//!
//! A launch binds its arguments by the kernel's [signature], takes them apart into a [key] and operands (a [call]),
//! finds the [variant] that was built for that key, and has it check the arrays and run, or [record] the launch if they
//! are Tegula's own tensors. Python is called only to work
//! out the grid, and to build a variant that is missing.
//!
//! No lock is taken, so nothing can deadlock or be left locked by a fork. Threads that miss together each build the
//! variant.

mod call;
mod globals;
mod grid;
mod key;
mod options;
mod record;
mod signature;
mod variant;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit};

use self::call::Call;
use self::key::Key;
use self::options::Options;
pub(crate) use self::options::device;
use self::signature::{Parameter, Signature};
use self::variant::{Settings, Variant};

/// The variants of one `JITFunction`.
#[pyclass(frozen, module = "tegula._native")]
pub(crate) struct Dispatcher {
    function: Py<PyAny>,
    signature: Signature,
    debug: bool,
    /// A tuple of variants for each hash of a key and settings. It is Python's, so the collector can empty it.
    variants: Py<PyDict>,
}

#[pymethods]
impl Dispatcher {
    #[new]
    fn new(function: Bound<PyAny>, name: String, parameters: Vec<Parameter>, debug: bool) -> Self {
        let variants = PyDict::new(function.py()).unbind();
        Self { function: function.unbind(), signature: Signature::new(name, parameters), debug, variants }
    }

    /// Runs the kernel, and gives its `CompiledKernel`.
    #[pyo3(signature = (grid, /, *arguments, **keywords))]
    fn launch(
        &self,
        grid: &Bound<PyAny>,
        arguments: &Bound<PyTuple>,
        keywords: Option<&Bound<PyDict>>,
    ) -> PyResult<Py<PyAny>> {
        self.dispatch(Some(grid), arguments, keywords)
    }

    /// Only compiles it.
    #[pyo3(signature = (*arguments, **keywords))]
    fn compile(&self, arguments: &Bound<PyTuple>, keywords: Option<&Bound<PyDict>>) -> PyResult<Py<PyAny>> {
        self.dispatch(None, arguments, keywords)
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        let defaults = self.signature.parameters.iter().map(|parameter| &parameter.default);
        defaults.chain([&self.function, self.variants.as_any()]).try_for_each(|object| visit.call(object))
    }
}

impl Dispatcher {
    fn dispatch<'py>(
        &'py self,
        grid: Option<&Bound<'py, PyAny>>,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Py<PyAny>> {
        let py = arguments.py();
        let mut options = Options::new(self.debug);
        let values = self.signature.bind(arguments, keywords, &mut options)?;
        // The grid's function may do anything, so it runs before any address is taken.
        let grid = match grid {
            Some(grid) if grid.is_callable() => Some(grid::read(&grid.call1((self.signature.named(py, &values)?,))?)?),
            grid => grid.map(grid::read).transpose()?,
        };
        let mut call = Call::new(options.stream);
        call.read(&self.signature, &values)?;
        let recorded = call.device_of_tensors(py)?;
        let device = recorded.map_or_else(|| options::device(call.gpu(py)?), |device| Ok(device.into()))?;
        let settings = Settings::new(device, &options);
        if !settings.is_for_gpu() {
            call.key.forget_multiples();
        }
        let variant = self.variant(py, &mut call.key, settings)?;
        let variant = variant.get();
        match (grid, recorded) {
            (Some(grid), None) => variant.launch(py, &call, grid)?,
            (None, None) => _ = variant.executable(py, &call)?,
            (Some(grid), Some(device)) => variant.record(py, &call, grid, device)?,
            (None, Some(device)) => _ = variant.tile_kernel(py, device, false)?,
        }
        Ok(variant.compiled.clone_ref(py))
    }

    /// Finds the variant, or builds it, which takes the key.
    fn variant<'py>(&self, py: Python<'py>, key: &mut Key, settings: Settings) -> PyResult<Bound<'py, Variant>> {
        let (table, hash) = (self.variants.bind(py), key.hash_with(settings));
        let mut others = Vec::new();
        for found in table.get_item(hash)?.map(Bound::cast_into::<PyTuple>).transpose()?.into_iter().flatten() {
            let found = found.cast_into::<Variant>()?;
            if !found.get().is_for(py, key, settings)? {
                others.push(found);
            } else if found.get().is_current(py)? {
                return Ok(found);
            }
        }
        let built = Variant::build(self.function.bind(py), &self.signature, std::mem::take(key), settings)?;
        let built = Bound::new(py, built)?;
        others.push(built.clone());
        table.set_item(hash, PyTuple::new(py, others)?)?;
        Ok(built)
    }
}
