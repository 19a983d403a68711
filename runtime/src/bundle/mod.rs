//! Compiled kernels for any number of targets, in one file that runs with no compiler.
//!
//! A [`Bundle`] is a list of [`Code`]s, each of one entry for one target. Only Tegula's own crates see those, so that
//! what a code holds can change.

mod choice;
mod code;
mod format;
mod model;
#[cfg(test)]
mod samples;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use self::choice::Processor;
pub use self::code::{Code, CpuCode, GpuCode};
pub use self::model::{ArrayType, Model};
use crate::gpu::{self, Device};
use crate::{Contract, Error, Result, cpu, error};

/// The code of some entries for some targets, with all that is needed to launch it. Loading an entry
/// picks the best of its codes that the processor or the GPU can run.
///
/// ```no_run
/// use tegula_runtime::{Argument, Buffer, Bundle, cpu};
///
/// // tegula compile scale.mlir --target x86-64-v3,x86-64-v4 --emit bundle -o scale.bundle
/// let kernel = Bundle::read("scale.bundle")?.load(None)?;
/// let mut arguments = [Buffer::from_slice(&[3], &[1f32, 2.0, 3.0])?.into(), Argument::from(3i32)];
/// kernel.launch(&mut arguments, &cpu::Launch::default(), &mut std::io::stdout())?;
/// let scaled: &[f32] = arguments[0].as_slice()?;
/// # Ok::<(), tegula_runtime::Error>(())
/// ```
///
/// A bundle holds machine code, so it is to be trusted as a program is. Its checksum finds damage, not malice.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bundle {
    /// In the order of [`Code::key`], so that the bytes do not depend on the order of compiling.
    codes: Vec<Code>,
}

impl Bundle {
    /// The version of the format that holds kernels.
    pub const VERSION: u32 = format::VERSION;

    /// Reads the file at `path`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        read_file(path).and_then(|bytes| Self::from_bytes(&bytes)).map_err(|cause| unreadable(path, &cause))
    }

    /// Reads the contents of a file, such as `include_bytes!` gives.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::of(format::decode(bytes)?)
    }

    /// The contents of its file. Equal bundles give equal bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        format::encode(&self.codes)
    }

    /// Whether `bytes` start as a bundle does, even one that is damaged or of another version.
    pub fn is_bundle(bytes: &[u8]) -> bool {
        format::is_recognised(bytes)
    }

    /// The codes of both. It is an error if they disagree on an entry's signature, grid or requirements, or on its
    /// code for one target.
    pub fn merge(mut self, other: Self) -> Result<Self> {
        self.codes.extend(other.codes);
        Self::of(self.codes)
    }

    fn of(mut codes: Vec<Code>) -> Result<Self> {
        codes.sort_by(|a, b| a.key().cmp(&b.key()));
        codes.dedup();
        codes.array_windows().try_for_each(|[a, b]| a.check_beside(b))?;
        Ok(Self { codes })
    }

    /// The same codes, which are all of an entry that keeps to `contract`.
    #[doc(hidden)]
    pub fn with_contract(mut self, contract: &Contract) -> Self {
        for code in &mut self.codes {
            let (Code::Cpu(CpuCode { contract: own, .. }) | Code::Gpu(GpuCode { contract: own, .. })) = code;
            own.clone_from(contract);
        }
        self
    }

    /// The name of each entry, in order.
    pub fn entries(&self) -> impl Iterator<Item = &str> {
        self.codes.chunk_by(|a, b| a.entry() == b.entry()).map(|codes| codes[0].entry())
    }

    /// The name of each target that it has code for, in order.
    pub fn targets(&self) -> impl Iterator<Item = &str> {
        self.codes.iter().map(Code::target).collect::<BTreeSet<_>>().into_iter()
    }

    /// Its codes, by entry and then by target.
    #[doc(hidden)]
    pub fn codes(&self) -> &[Code] {
        &self.codes
    }

    /// Just its codes for `target`, such as `x86-64-v3`, so that loading has no other choice.
    pub fn for_target(mut self, target: &str) -> Result<Self> {
        choice::check_target(&self.codes, target)?;
        self.codes.retain(|code| code.target() == target);
        Ok(self)
    }

    /// Just its codes of `entry`.
    #[doc(hidden)]
    pub fn for_entry(mut self, entry: &str) -> Result<Self> {
        let entry = choice::first_of_entry(&self.codes, Some(entry))?.entry().to_owned();
        self.codes.retain(|code| code.entry() == entry);
        Ok(self)
    }

    /// What the callers of an entry must know, such as the [grid](Contract::grid_for) that its arguments call for. The
    /// entry is chosen as by [`load`](Self::load).
    pub fn contract(&self, entry: Option<&str>) -> Result<&Contract> {
        choice::first_of_entry(&self.codes, entry).map(Code::contract)
    }

    /// Loads the best code of an entry that this processor can run. The entry is the one called `entry`; or else the
    /// one called `main`, or the only one.
    pub fn load(&self, entry: Option<&str>) -> Result<cpu::Kernel> {
        self.best_here(entry)?.load()
    }

    /// Loads the best code of an entry that a GPU or the simulator can run. The entry is chosen as by
    /// [`load`](Self::load).
    pub fn load_on(&self, device: &Device, entry: Option<&str>) -> gpu::Result<gpu::Kernel> {
        self.best_on(device, entry)?.load_on(device)
    }

    /// The code that [`load`](Self::load) takes.
    #[doc(hidden)]
    pub fn best_here(&self, entry: Option<&str>) -> Result<&CpuCode> {
        choice::for_processor(&self.codes, entry, Processor::host())
    }

    /// The code that [`load_on`](Self::load_on) takes.
    #[doc(hidden)]
    pub fn best_on(&self, device: &Device, entry: Option<&str>) -> Result<&GpuCode> {
        choice::for_gpu(&self.codes, entry, device.properties())
    }
}

impl From<CpuCode> for Bundle {
    fn from(code: CpuCode) -> Self {
        Self { codes: vec![Code::Cpu(code)] }
    }
}

impl From<GpuCode> for Bundle {
    fn from(code: GpuCode) -> Self {
        Self { codes: vec![Code::Gpu(code)] }
    }
}

/// The contents of a file, or just its start if it is not a bundle: anything else may be large, or endless.
fn read_file(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        let (mut file, mut bytes) = (File::open(path)?, Vec::new());
        file.by_ref().take(format::RECOGNISED_BY as u64).read_to_end(&mut bytes)?;
        if Bundle::is_bundle(&bytes) {
            file.read_to_end(&mut bytes)?;
        }
        std::io::Result::Ok(bytes)
    };
    read().map_err(|cause| error!("{cause}"))
}

fn unreadable(path: &Path, cause: &Error) -> Error {
    error!("cannot read `{}`: {cause}", path.display())
}
