//! The code of one entry for one target. Its serde form is what a bundle's manifest says of it.

use serde::{Deserialize, Serialize};

use super::choice::Processor;
use crate::formula::Formula;
use crate::gpu::{self, Device, Record};
use crate::{Contract, Result, Signature, cpu, error};

/// One entry, compiled for one target.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    /// For a processor.
    Cpu(CpuCode),
    /// For a GPU or the simulator.
    Gpu(GpuCode),
}

/// Native code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct CpuCode {
    /// The name of its target, such as `x86-64-v3`.
    pub target: String,
    /// `x86_64` or `aarch64`.
    pub architecture: String,
    /// All that it may use beyond the architecture's baseline, by LLVM's names.
    pub features: Vec<String>,
    /// The entry's name, what it takes and gives, and what it is promised of its arguments.
    pub signature: Signature,
    /// How the entry uses its arguments and its launch.
    pub contract: Contract,
    /// What it is told of its place in the grid.
    pub kind: cpu::Kind,
    /// A relocatable ELF object, as [`cpu`] describes.
    #[serde(skip)]
    pub object: Vec<u8>,
}

/// PTX.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct GpuCode {
    /// The name of its target, such as `sm_90`.
    pub target: String,
    /// The name of the entry.
    pub entry: String,
    /// How the entry uses its arguments and its launch.
    pub contract: Contract,
    /// How to launch each kernel of the PTX.
    pub records: Vec<Record>,
    /// The text, which starts with those records too, and so can be used alone.
    #[serde(skip)]
    pub ptx: String,
}

impl Code {
    /// The name of its entry.
    pub fn entry(&self) -> &str {
        match self {
            Self::Cpu(code) => &code.signature.name,
            Self::Gpu(code) => &code.entry,
        }
    }

    /// The name of its target, as `--target` has it.
    pub fn target(&self) -> &str {
        let (Self::Cpu(CpuCode { target, .. }) | Self::Gpu(GpuCode { target, .. })) = self;
        target
    }

    /// How its entry uses its arguments and its launch.
    pub fn contract(&self) -> &Contract {
        let (Self::Cpu(CpuCode { contract, .. }) | Self::Gpu(GpuCode { contract, .. })) = self;
        contract
    }

    /// The object or the PTX.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Cpu(code) => &code.object,
            Self::Gpu(code) => code.ptx.as_bytes(),
        }
    }

    /// The code, if it is for a processor.
    pub fn as_cpu(&self) -> Option<&CpuCode> {
        if let Self::Cpu(code) = self { Some(code) } else { None }
    }

    /// The code, if it is for a GPU.
    pub fn as_gpu(&self) -> Option<&GpuCode> {
        if let Self::Gpu(code) = self { Some(code) } else { None }
    }

    /// What no two codes of a bundle share. The target `cpu` of two machines is two targets, if their features differ.
    pub(super) fn key(&self) -> impl Ord {
        let processor = self.as_cpu().map(|code| (&code.architecture, &code.features));
        (self.entry(), processor.is_none(), self.target(), processor)
    }

    /// Checks that it can be in a bundle with `next`, which differs from it and follows it in the order of keys.
    pub(super) fn check_beside(&self, next: &Self) -> Result<()> {
        let (entry, target) = (self.entry(), self.target());
        match (self, next) {
            (Self::Cpu(a), Self::Cpu(b)) if entry == next.entry() && a.signature != b.signature => {
                Err(error!("`{entry}` has one signature for {target}, and another for {}", b.target))
            }
            _ if entry == next.entry() && formulas(self) != formulas(next) => {
                Err(error!("`{entry}` has one grid or requirement for {target}, and another for {}", next.target()))
            }
            _ if self.key() == next.key() => Err(error!("there are two different codes of `{entry}` for {target}")),
            _ => Ok(()),
        }
    }
}

fn formulas(code: &Code) -> [&[Formula]; 2] {
    [&code.contract().grid, &code.contract().requirements]
}

impl CpuCode {
    /// Describes an object that the back end made with no features but `features`, unless no runtime could load it.
    pub fn new(
        target: &str,
        architecture: &str,
        features: &[&str],
        signature: Signature,
        kind: cpu::Kind,
        object: Vec<u8>,
    ) -> Result<Self> {
        cpu::check_symbols(&object)
            .map_err(|cause| error!("the code of `{}` could not be loaded: {cause}", signature.name))?;
        let features = features.iter().map(|&feature| feature.into()).collect();
        let contract = Contract::default();
        Ok(Self {
            target: target.into(),
            architecture: architecture.into(),
            features,
            signature,
            contract,
            kind,
            object,
        })
    }

    /// Checks that this processor can run it. The error names the architecture, or the features that are missing.
    pub fn check_host(&self) -> Result<()> {
        Processor::host().check(self)
    }

    /// Loads it into this process, if this processor can run it.
    pub fn load(&self) -> Result<cpu::Kernel> {
        self.check_host()?;
        cpu::Kernel::load(&self.object, self.signature.clone(), self.kind)
            .map(|kernel| kernel.with_contract(self.contract.clone()))
    }

    /// Of two codes that a processor can run, the greater is the better: wide vectors count most, and then features.
    pub fn rank(&self) -> impl Ord + use<> {
        let has = |name| self.features.iter().any(|feature| feature == name);
        (has("avx512f"), has("avx2"), self.features.len())
    }
}

impl GpuCode {
    /// Describes PTX that the compiler made from `entry`.
    pub fn new(target: &str, entry: &str, ptx: String) -> gpu::Result<Self> {
        let records = Record::read(&ptx, &format!("{entry}.ptx"))?;
        Ok(Self { target: target.into(), entry: entry.into(), contract: Contract::default(), records, ptx })
    }

    /// The GPUs that can run it.
    pub fn architecture(&self) -> Option<gpu::Architecture> {
        gpu::Architecture::of(&self.ptx)
    }

    /// Loads it onto `device`, if that can run it.
    pub(super) fn load_on(&self, device: &Device) -> gpu::Result<gpu::Kernel> {
        let module = device.load(&self.ptx, &format!("{}.ptx", self.entry))?;
        Ok(module.kernel(Some(&self.entry))?.with_contract(self.contract.clone()))
    }
}
