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
    let entry = first_of_entry(codes, entry)?.entry();
    let own = || codes.iter().filter(|code| code.entry() == entry);
    match own().filter_map(select).collect::<Vec<_>>() {
        none if none.is_empty() => Err(error!("`{entry}` was not compiled for {device}, only for {}", targets(own()))),
        candidates => Ok(candidates),
    }
}

/// A code of the entry called `name`; or else of the one called `main`, or of the only one.
pub(super) fn first_of_entry<'a>(codes: &'a [Code], name: Option<&str>) -> Result<&'a Code> {
    let entries: BTreeSet<_> = codes.iter().map(Code::entry).collect();
    let names = || list(entries.iter().copied());
    let wanted = name.map_or("main", |name| name.trim_start_matches('@'));
    match (codes.iter().find(|code| code.entry() == wanted), name, entries.len()) {
        (Some(code), ..) => Ok(code),
        (.., 0) => Err(error!("the bundle is empty")),
        (_, None, 1) => Ok(&codes[0]),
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bundle::samples::{merged, native, ptx};
    use crate::gpu::Device;

    /// The chosen code's target, or the error.
    fn on_x86(codes: &[CpuCode], entry: Option<&str>, features: &[&str]) -> String {
        let (bundle, processor) = (merged(codes.to_vec()), Processor { architecture: "x86_64", features });
        for_processor(bundle.codes(), entry, processor).map_or_else(|error| error.0, |code| code.target.clone())
    }

    #[test]
    fn a_processor_gets_the_best_code_that_it_can_run() {
        let [v2, v3, v4] = [2, 3, 4].map(features::of_level);
        // It has more features than `x86-64-v4`, but narrower vectors.
        let rich = [&v3[..], &["avxifma", "avxneconvert", "avxvnni", "avxvnniint8", "gfni", "prfchw"]].concat();
        let everything = [&v4[..], &rich].concat();
        let codes = [("aarch64", &[][..]), ("cpu", &rich), ("x86-64-v3", &v3), ("x86-64-v4", &v4)];
        let codes = codes.map(|(target, features)| native("f", target, features));
        for (features, expected) in [(&v3, "x86-64-v3"), (&rich, "cpu"), (&v4, "x86-64-v4"), (&everything, "x86-64-v4")]
        {
            assert_eq!(on_x86(&codes, None, features), expected);
        }
        let lacks = "the code of `f` for `x86-64-v3` needs features that this processor lacks: \
                     avx, avx2, fma, f16c, bmi, bmi2, lzcnt, movbe";
        assert_eq!(on_x86(&codes, None, &v2), lacks);
        assert_eq!(on_x86(&codes[..1], None, &v4), "`f` was compiled for aarch64, but this processor is x86_64");
    }

    #[test]
    fn code_that_this_processor_cannot_run_is_not_loaded() {
        let mut code = native("f", "cpu", &["unheard-of"]);
        code.architecture = std::env::consts::ARCH.into();
        assert!(code.load().unwrap_err().0.ends_with("this processor lacks: unheard-of"));
    }

    #[test]
    fn only_hopper_gets_hoppers_code() {
        let on = |targets: &[&str], capability| {
            let bundle = merged(targets.iter().map(|target| ptx("f", target)));
            let best = bundle.best_on(&Device::simulator(capability), None);
            best.map_or_else(|error| error.0, |code| code.target.clone())
        };
        for (capability, expected) in [(80, "sm_80"), (89, "sm_80"), (90, "sm_90"), (100, "sm_80"), (120, "sm_80")] {
            assert_eq!(on(&["sm_80", "sm_90a"], capability), expected);
        }
        assert_eq!(on(&["sm_80"], 90), "sm_80");
        for (targets, capability) in [(&["sm_90a"][..], 80), (&["sm_90a"], 100), (&["sm_80", "sm_90a"], 75)] {
            assert!(on(targets, capability).ends_with(&format!("(sm_{capability}) cannot run")));
        }
    }

    #[test]
    fn the_entry_is_the_one_named_or_main_or_the_only_one() {
        let choose = |entries: &[&str], name| {
            let codes: Vec<_> = entries.iter().map(|entry| native(entry, &format!("{entry}'s"), &[])).collect();
            on_x86(&codes, name, &[])
        };
        assert_eq!(choose(&["f"], None), "f's");
        assert_eq!(choose(&["f", "main"], None), "main's");
        assert_eq!(choose(&["f", "main"], Some("@f")), "f's");
        assert_eq!(choose(&["f"], Some("g")), "the bundle has no entry `g`, only: f");
        assert_eq!(choose(&["g", "f"], None), "the bundle has 2 entries, and none is called `main`; name one of: f, g");
        assert_eq!(choose(&[], None), "the bundle is empty");
    }

    #[test]
    fn a_device_or_a_target_with_no_code_is_told_what_there_is() {
        let for_gpus = merged([ptx("f", "sm_80"), ptx("f", "sm_90a")]);
        assert_eq!(for_gpus.load(None).unwrap_err().0, "`f` was not compiled for a CPU, only for sm_80, sm_90");
        let error = merged([native("f", "cpu", &[])]).load_on(&Device::simulator(80), None).unwrap_err();
        assert_eq!(error.to_string(), "`f` was not compiled for a GPU, only for cpu");
        assert_eq!(for_gpus.clone().for_target("sm_80"), Ok(ptx("f", "sm_80").into()));
        let error = for_gpus.for_target("cpu").unwrap_err();
        assert_eq!(error.0, "the bundle has no code for cpu, only for sm_80, sm_90");
    }
}
