//! Code that is loaded wherever it first runs, so that a program can be built for a machine that is not here.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::sharing::Durations;
use crate::bundle::Code;
use crate::gpu::{self, Device, Record};
use crate::{Contract, Parameter, Result, Signature, cpu, error};

/// The kernels of one entry for one target: the entry itself, or those that its host function launches.
pub struct Executable {
    code: Code,
    kernels: Vec<Signature>,
    on_host: OnceLock<cpu::Kernel>,
    pub(super) durations: Durations,
    on_gpus: Mutex<Vec<(Device, Arc<[gpu::Kernel]>)>>,
}

impl Executable {
    /// Takes code whose kernels have only numbers and buffers for parameters, and return nothing.
    pub fn new(code: Code) -> Result<Arc<Self>> {
        let kernels = match &code {
            Code::Cpu(code) => vec![code.signature.clone()],
            Code::Gpu(code) => code.records.iter().map(signature).collect::<Result<_>>()?,
        };
        if let Some(Signature { name, .. }) = kernels.iter().find(|kernel| !kernel.results.is_empty()) {
            return Err(error!("`{name}` returns a value, which a step of a program cannot"));
        }
        let (on_host, durations, on_gpus) = Default::default();
        Ok(Arc::new(Self { code, kernels, on_host, durations, on_gpus }))
    }

    /// What each of its kernels takes.
    pub fn kernels(&self) -> &[Signature] {
        &self.kernels
    }

    /// What it is loaded from.
    pub fn code(&self) -> &Code {
        &self.code
    }

    /// How a kernel uses its arguments, which is known only of the entry.
    pub(super) fn contract(&self, kernel: usize) -> Option<&Contract> {
        (self.kernels[kernel].name == self.code.entry()).then(|| self.code.contract())
    }

    pub(super) fn on_host(&self) -> Result<&cpu::Kernel> {
        if let Some(kernel) = self.on_host.get() {
            return Ok(kernel);
        }
        // Loading outside the cell means that a fork meanwhile leaves nothing for its child to wait for.
        let kernel = self.code.as_cpu().ok_or_else(|| self.misplaced("a CPU"))?.load()?;
        Ok(self.on_host.get_or_init(|| kernel))
    }

    pub(super) fn on_gpu(&self, device: &Device) -> Result<Arc<[gpu::Kernel]>> {
        let loaded = || self.on_gpus.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, kernels)) = loaded().iter().find(|(own, _)| own == device) {
            return Ok(kernels.clone());
        }
        let code = self.code.as_gpu().ok_or_else(|| self.misplaced("a GPU"))?;
        let module = device.load(&code.ptx, &format!("{}.ptx", code.entry))?;
        let kernels = self.kernels.iter().map(|kernel| module.kernel(Some(&kernel.name)));
        let kernels: Arc<[_]> = kernels.collect::<gpu::Result<_>>()?;
        loaded().push((device.clone(), kernels.clone()));
        Ok(kernels)
    }

    fn misplaced(&self, place: &str) -> crate::Error {
        error!("`{}` was compiled for {}, which {place} cannot run", self.code.entry(), self.code.target())
    }
}

impl fmt::Debug for Executable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} for {}", self.code.entry(), self.code.target())
    }
}

fn signature(record: &Record) -> Result<Signature> {
    let parameter = |parameter: &gpu::Parameter| match *parameter {
        gpu::Parameter::Scalar(dtype) => Ok(Parameter::Scalar(dtype)),
        gpu::Parameter::Pointer(Some(dtype)) => Ok(Parameter::Pointer(dtype)),
        _ => Err(error!("`{record}` has a parameter of no known type")),
    };
    let parameters = record.parameters.iter().map(parameter).collect::<Result<_>>()?;
    Ok(Signature { divisors: record.divisors.clone(), ..Signature::new(&record.name, parameters, Vec::new()) })
}
