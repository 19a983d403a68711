//! The machines that Tegula compiles for.

use std::env::consts::ARCH;
use std::{array, fmt, thread};

use clap::ValueEnum;
use tegula_ir::{Result, bail};
use tegula_passes::loops::search::Cpu;
use tegula_runtime::bundle::CpuCode;
use tegula_runtime::cpu::{Kind, features};
use tegula_runtime::gpu::{Device, Properties};
use tegula_runtime::{Bundle, Signature};
use tegula_service as service;

use crate::caches;
use crate::console::diagnostic;

/// A machine to compile for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
#[non_exhaustive]
pub enum Target {
    /// This machine's processor
    Cpu,
    /// x86-64 with AVX2 and FMA
    #[value(name = "x86-64-v3")]
    Avx2,
    /// x86-64 with AVX-512
    #[value(name = "x86-64-v4")]
    Avx512,
    /// AArch64 with NEON
    #[value(name = "aarch64")]
    Neon,
    /// NVIDIA Ampere
    #[value(name = "sm_80")]
    Sm80,
    /// NVIDIA Hopper
    #[value(name = "sm_90")]
    Sm90,
}

impl Target {
    /// The target that makes the most of `device`. Only Hopper runs `sm_90`'s code; later GPUs get `sm_80`'s.
    pub fn best_for(device: &Device) -> Result<Self> {
        let Properties { name, capability, .. } = device.properties();
        match capability {
            90 => Ok(Self::Sm90),
            80.. => Ok(Self::Sm80),
            _ => bail!("{name} is sm_{capability}, but Tegula compiles for sm_80 and later"),
        }
    }

    /// Whether it is a GPU.
    pub fn is_gpu(self) -> bool {
        matches!(self, Self::Sm80 | Self::Sm90)
    }

    /// Whether this machine's processor can run its code.
    pub fn runs_here(self) -> bool {
        self.architecture() == Some(ARCH) && self.features().iter().all(|feature| features::of_host().contains(feature))
    }

    /// The architecture of a CPU, as Rust names it.
    pub(crate) fn architecture(self) -> Option<&'static str> {
        match self {
            Self::Cpu => Some(ARCH),
            Self::Avx2 | Self::Avx512 => Some("x86_64"),
            Self::Neon => Some("aarch64"),
            Self::Sm80 | Self::Sm90 => None,
        }
    }

    /// All that a CPU's code may use beyond its architecture's baseline.
    pub(crate) fn features(self) -> Vec<&'static str> {
        match self {
            Self::Cpu => features::of_host().to_vec(),
            Self::Avx2 => features::of_level(3),
            Self::Avx512 => features::of_level(4),
            Self::Neon | Self::Sm80 | Self::Sm90 => Vec::new(),
        }
    }

    /// The bundle of the `object` that the back end made for this CPU.
    pub(crate) fn bundle(self, signature: Signature, kind: Kind, object: Vec<u8>) -> Result<Bundle> {
        let architecture = self.architecture().expect("only a CPU's code is an object");
        let code = CpuCode::new(&self.to_string(), architecture, &self.features(), signature, kind, object);
        code.map(Bundle::from).map_err(diagnostic)
    }

    /// The name of its pipeline, and the options that describe the machine to it.
    pub(crate) fn pipeline(self) -> (&'static str, String) {
        match self.vectors() {
            Some([bits, registers]) => ("cpu", format!("vector-bits={bits} vector-registers={registers}")),
            None => ("gpu", format!("target={self}")),
        }
    }

    /// The width and the number of a CPU's vector registers.
    fn vectors(self) -> Option<[u32; 2]> {
        match self {
            Self::Cpu => match [Self::Avx512, Self::Avx2, Self::Neon].into_iter().find(|target| target.runs_here()) {
                Some(widest) => widest.vectors(),
                None => Some([128, 16]),
            },
            Self::Avx2 => Some([256, 16]),
            Self::Avx512 => Some([512, 32]),
            Self::Neon => Some([128, 32]),
            Self::Sm80 | Self::Sm90 => None,
        }
    }

    /// A CPU as the autoscheduler sees it. Only `cpu` has this machine's cores and caches, so that code for a named
    /// processor is the same wherever it is compiled.
    pub fn processor(self) -> Option<Cpu> {
        let mut cpu = Cpu::default();
        [cpu.vector_bits, cpu.vector_registers] = self.vectors()?;
        if self == Self::Cpu {
            cpu.cores = thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
            let known = caches::sizes();
            cpu.caches = array::from_fn(|level| known[level].unwrap_or(cpu.caches[level]));
        }
        Some(cpu)
    }

    /// The compute capability of a GPU.
    pub(crate) fn capability(self) -> Option<u32> {
        match self.for_backend() {
            service::Target::Gpu { capability } => Some(capability),
            _ => None,
        }
    }

    pub(crate) fn for_backend(self) -> service::Target {
        match self {
            Self::Cpu => service::Target::host_with(host_features()),
            Self::Avx2 | Self::Avx512 => service::Target::cpu("x86_64", &self.to_string()),
            Self::Neon => service::Target::cpu("aarch64", "generic"),
            Self::Sm80 => service::Target::Gpu { capability: 80 },
            Self::Sm90 => service::Target::Gpu { capability: 90 },
        }
    }
}

/// Allows LLVM just the features that the runtime has found, and so can test for wherever the code is taken. Those that
/// are absent are removed last, which also removes any feature that would bring one of them in.
fn host_features() -> String {
    let absent = features::all(ARCH).iter().filter(|feature| !features::of_host().contains(&feature.name));
    let added = features::of_host().iter().map(|name| format!("+{name}"));
    added.chain(absent.map(|feature| format!("-{}", feature.name))).collect::<Vec<_>>().join(",")
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.to_possible_value().expect("no target is hidden").get_name())
    }
}
