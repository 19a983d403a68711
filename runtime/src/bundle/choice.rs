//! Which of a bundle's codes to load, and why there is none.

use std::collections::BTreeSet;

use super::{Code, CpuCode, GpuCode};
use crate::cpu::features;
use crate::gpu::Properties;
use crate::{Result, error};

/// The most names that a message lists.
const LISTED: usize = 10;

/// What decides whether a processor can run some code.
#[derive(Clone, Copy)]
pub(super) struct Processor<'a> {
    architecture: &'a str,
    features: &'a [&'a str],
}

impl Processor<'_> {
    pub(super) fn host() -> Self {
        Self { architecture: std::env::consts::ARCH, features: features::of_host() }
    }

    /// A feature that only a later runtime knows counts as missing.
    fn lacks(self, code: &CpuCode) -> impl Iterator<Item = &str> {
        code.features.iter().map(String::as_str).filter(move |feature| !self.features.contains(feature))
    }

    pub(super) fn check(self, code: &CpuCode) -> Result<()> {
        let (CpuCode { target, architecture, .. }, entry) = (code, &code.signature.name);
        let missing = self.lacks(code).collect::<Vec<_>>().join(", ");
        if architecture != self.architecture {
            Err(error!("`{entry}` was compiled for {architecture}, but this processor is {}", self.architecture))
        } else if !missing.is_empty() {
            Err(error!("the code of `{entry}` for `{target}` needs features that this processor lacks: {missing}"))
        } else {
            Ok(())
        }
    }
}

pub(super) fn for_processor<'a>(codes: &'a [Code], entry: Option<&str>, processor: Processor) -> Result<&'a CpuCode> {
    let candidates = candidates(codes, entry, "a CPU", Code::as_cpu)?;
    // If none runs, the one that comes nearest says what is missing.
    let distance = |code: &CpuCode| (code.architecture != processor.architecture, processor.lacks(code).count());
    let best = candidates.into_iter().min_by_key(|code| (distance(code), std::cmp::Reverse(code.rank())));
    let best = best.expect("an entry has a candidate");
    processor.check(best).map(|()| best)
}

pub(super) fn for_gpu<'a>(codes: &'a [Code], entry: Option<&str>, device: &Properties) -> Result<&'a GpuCode> {
    let (candidates, Properties { name, capability, .. }) = (candidates(codes, entry, "a GPU", Code::as_gpu)?, device);
    let rank = |code: &'a GpuCode| {
        let architecture = code.architecture().filter(|architecture| architecture.runs_on(*capability))?;
        Some((architecture.capability(), code))
    };
    let best = candidates.iter().copied().filter_map(rank).max_by_key(|&(rank, _)| rank);
    best.map(|(_, code)| code).ok_or_else(|| {
        let (entry, targets) = (&candidates[0].entry, list(candidates.iter().map(|code| &*code.target)));
        error!("`{entry}` was compiled for {targets}, which {name} (sm_{capability}) cannot run")
    })
}

pub(super) fn check_target(codes: &[Code], target: &str) -> Result<()> {
    match codes.iter().any(|code| code.target() == target) {
        true => Ok(()),
        false => Err(error!("the bundle has no code for {target}, only for {}", targets(codes))),
    }
}

/// The codes of one entry for one kind of device. There is at least one.
fn candidates<'a, T>(
    codes: &'a [Code],
    entry: Option<&str>,
    device: &str,
    select: fn(&Code) -> Option<&T>,
) -> Result<Vec<&'a T>> {
    let entry = choose_entry(codes, entry)?;
    let own = || codes.iter().filter(|code| code.entry() == entry);
    match own().filter_map(select).collect::<Vec<_>>() {
        none if none.is_empty() => Err(error!("`{entry}` was not compiled for {device}, only for {}", targets(own()))),
        candidates => Ok(candidates),
    }
}

fn choose_entry<'a>(codes: &'a [Code], name: Option<&str>) -> Result<&'a str> {
    let entries: BTreeSet<_> = codes.iter().map(Code::entry).collect();
    let names = || list(entries.iter().copied());
    match (entries.get(name.map_or("main", |name| name.trim_start_matches('@'))), name, entries.len()) {
        (Some(entry), ..) => Ok(entry),
        (.., 0) => Err(error!("the bundle is empty")),
        (_, None, 1) => Ok(codes[0].entry()),
        (_, Some(name), _) => Err(error!("the bundle has no entry `{name}`, only: {}", names())),
        (_, None, count) => {
            Err(error!("the bundle has {count} entries, and none is called `main`; name one of: {}", names()))
        }
    }
}

fn targets<'a>(codes: impl IntoIterator<Item = &'a Code>) -> String {
    list(codes.into_iter().map(Code::target))
}

fn list<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let mut names = Vec::from_iter(names.collect::<BTreeSet<_>>());
    match names.len() {
        0 => return "nothing".into(),
        1..=LISTED => {}
        _ => drop(names.splice(LISTED.., ["..."])),
    }
    names.join(", ")
}
