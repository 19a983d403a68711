//! Where data is kept and computed.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::{LazyLock, Mutex};

use tegula::Target;
use tegula::runtime::gpu;
use tegula::runtime::program::Place;

use crate::error::error;
use crate::{Error, Result, lock};

/// Where data is, and kernels run. It is written `cpu`, `sim`, `cuda` or `cuda:1`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Device {
    /// This machine's processor.
    #[default]
    Cpu,
    /// The simulator of an `sm_80` GPU.
    Sim,
    /// The GPU that the CUDA driver gives this number.
    Cuda(u32),
}

impl Device {
    /// The runtime's handle of it. A GPU is opened on first use, and stays open.
    #[doc(hidden)]
    pub fn place(self) -> Result<Place> {
        static SIMULATOR: LazyLock<gpu::Device> = LazyLock::new(|| gpu::Device::simulator(80));
        static OPEN: Mutex<BTreeMap<u32, gpu::Device>> = Mutex::new(BTreeMap::new());
        let ordinal = match self {
            Self::Cpu => return Ok(Place::Host),
            Self::Sim => return Ok(Place::Gpu(SIMULATOR.clone())),
            Self::Cuda(ordinal) => ordinal,
        };
        let mut open = lock(&OPEN);
        if let Some(gpu) = open.get(&ordinal) {
            return Ok(Place::Gpu(gpu.clone()));
        }
        let gpu = gpu::Device::cuda(ordinal).map_err(|cause| error!(Run, "{}", cause.cause().message))?;
        Ok(Place::Gpu(open.entry(ordinal).or_insert(gpu).clone()))
    }

    /// The machine that its kernels are compiled for.
    #[doc(hidden)]
    pub fn target(self) -> Result<Target> {
        match self.place()? {
            Place::Host => Ok(Target::Cpu),
            Place::Gpu(gpu) => Ok(Target::best_for(&gpu)?),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("cpu"),
            Self::Sim => f.write_str("sim"),
            Self::Cuda(ordinal) => write!(f, "cuda:{ordinal}"),
        }
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let device = match name {
            "cpu" => Some(Self::Cpu),
            "sim" => Some(Self::Sim),
            "cuda" => Some(Self::Cuda(0)),
            _ => name.strip_prefix("cuda:").and_then(|ordinal| ordinal.parse().ok()).map(Self::Cuda),
        };
        device.ok_or_else(|| error!(Value, "there is no device `{name}`; there are cpu, sim, cuda and cuda:N"))
    }
}
