//! The optional instructions that compiled code may use, and how to ask a processor for each.
//!
//! The list is closed. The back end starts from an architecture's baseline and is allowed only features that are listed
//! here, so whatever code can use, the runtime can test for, with no LLVM. The list has what LLVM selects by itself:
//! instructions that only an intrinsic reaches, such as those for AES, would make code no faster and less portable.

use std::env::consts::ARCH;
use std::sync::OnceLock;

/// A set of instructions beyond an architecture's baseline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Feature {
    /// LLVM's name for it.
    pub name: &'static str,
    /// How to tell that a processor has it.
    pub probe: Probe,
    /// The first level of x86-64 that has it: 3 for `x86-64-v3`.
    level: Option<u32>,
}

/// Where a processor says that it has a feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    /// In what x86's `cpuid` gives.
    Cpuid {
        /// The input in `eax` and `ecx`.
        leaf: [u32; 2],
        /// The output: 0 to 3 for `eax`, `ebx`, `ecx` and `edx`.
        register: usize,
        /// The bit of that register.
        bit: u32,
        /// The bits of `XCR0` that must be set too, for the registers that the operating system has to save.
        state: u64,
    },
    /// In Linux's auxiliary vector.
    Hwcap {
        /// 1 for `AT_HWCAP`, and 2 for `AT_HWCAP2`.
        word: u32,
        /// The bit of that word.
        bit: u32,
    },
}

const EAX: usize = 0;
const EBX: usize = 1;
const ECX: usize = 2;
const EDX: usize = 3;

const BASIC: [u32; 2] = [1, 0];
const STRUCTURED: [u32; 2] = [7, 0];
const STRUCTURED_1: [u32; 2] = [7, 1];
const EXTENDED: [u32; 2] = [0x8000_0001, 0];

const XMM: u64 = 0;
const YMM: u64 = 0x06;
const ZMM: u64 = 0xe6;

const X86_64: &[Feature] = &[
    cpuid("sse3", BASIC, ECX, 0, XMM).since(2),
    cpuid("ssse3", BASIC, ECX, 9, XMM).since(2),
    cpuid("sse4.1", BASIC, ECX, 19, XMM).since(2),
    cpuid("sse4.2", BASIC, ECX, 20, XMM).since(2),
    cpuid("popcnt", BASIC, ECX, 23, XMM).since(2),
    cpuid("cx16", BASIC, ECX, 13, XMM).since(2),
    cpuid("sahf", EXTENDED, ECX, 0, XMM).since(2),
    cpuid("avx", BASIC, ECX, 28, YMM).since(3),
    cpuid("avx2", STRUCTURED, EBX, 5, YMM).since(3),
    cpuid("fma", BASIC, ECX, 12, YMM).since(3),
    cpuid("f16c", BASIC, ECX, 29, YMM).since(3),
    cpuid("bmi", STRUCTURED, EBX, 3, XMM).since(3),
    cpuid("bmi2", STRUCTURED, EBX, 8, XMM).since(3),
    cpuid("lzcnt", EXTENDED, ECX, 5, XMM).since(3),
    cpuid("movbe", BASIC, ECX, 22, XMM).since(3),
    cpuid("avx512f", STRUCTURED, EBX, 16, ZMM).since(4),
    cpuid("avx512bw", STRUCTURED, EBX, 30, ZMM).since(4),
    cpuid("avx512cd", STRUCTURED, EBX, 28, ZMM).since(4),
    cpuid("avx512dq", STRUCTURED, EBX, 17, ZMM).since(4),
    cpuid("avx512vl", STRUCTURED, EBX, 31, ZMM).since(4),
    cpuid("avx512bf16", STRUCTURED_1, EAX, 5, ZMM),
    cpuid("avx512bitalg", STRUCTURED, ECX, 12, ZMM),
    cpuid("avx512fp16", STRUCTURED, EDX, 23, ZMM),
    cpuid("avx512ifma", STRUCTURED, EBX, 21, ZMM),
    cpuid("avx512vbmi", STRUCTURED, ECX, 1, ZMM),
    cpuid("avx512vbmi2", STRUCTURED, ECX, 6, ZMM),
    cpuid("avx512vnni", STRUCTURED, ECX, 11, ZMM),
    cpuid("avx512vpopcntdq", STRUCTURED, ECX, 14, ZMM),
    cpuid("avxifma", STRUCTURED_1, EAX, 23, YMM),
    cpuid("avxneconvert", STRUCTURED_1, EDX, 5, YMM),
    cpuid("avxvnni", STRUCTURED_1, EAX, 4, YMM),
    cpuid("avxvnniint8", STRUCTURED_1, EDX, 4, YMM),
    cpuid("avxvnniint16", STRUCTURED_1, EDX, 10, YMM),
    cpuid("gfni", STRUCTURED, ECX, 8, XMM),
    cpuid("prfchw", EXTENDED, ECX, 8, XMM),
    cpuid("sse4a", EXTENDED, ECX, 6, XMM),
];

const AARCH64: &[Feature] = &[
    hwcap("lse", 1, 8),
    hwcap("fullfp16", 1, 10),
    hwcap("rdm", 1, 12),
    hwcap("complxnum", 1, 14),
    hwcap("rcpc", 1, 15),
    hwcap("sha3", 1, 17),
    hwcap("dotprod", 1, 20),
    hwcap("sve", 1, 22),
    hwcap("fp16fml", 1, 23),
    hwcap("sve2", 2, 1),
    hwcap("i8mm", 2, 13),
    hwcap("bf16", 2, 14),
];

const fn cpuid(name: &'static str, leaf: [u32; 2], register: usize, bit: u32, state: u64) -> Feature {
    Feature { name, probe: Probe::Cpuid { leaf, register, bit, state }, level: None }
}

const fn hwcap(name: &'static str, word: u32, bit: u32) -> Feature {
    Feature { name, probe: Probe::Hwcap { word, bit }, level: None }
}

impl Feature {
    const fn since(self, level: u32) -> Self {
        Self { level: Some(level), ..self }
    }
}

/// Every feature that code for `architecture` may use.
pub fn all(architecture: &str) -> &'static [Feature] {
    match architecture {
        "x86_64" => X86_64,
        "aarch64" => AARCH64,
        _ => &[],
    }
}

/// The features of a level of x86-64: 3 for `x86-64-v3`.
pub fn of_level(level: u32) -> Vec<&'static str> {
    let within = X86_64.iter().filter(|feature| feature.level.is_some_and(|first| first <= level));
    within.map(|feature| feature.name).collect()
}

/// The features of this processor.
pub fn of_host() -> &'static [&'static str] {
    static HOST: OnceLock<Vec<&str>> = OnceLock::new();
    HOST.get_or_init(|| {
        let mut holds = prober();
        all(ARCH).iter().filter(|feature| holds(feature.probe)).map(|feature| feature.name).collect()
    })
}

#[cfg(target_arch = "x86_64")]
fn prober() -> impl FnMut(Probe) -> bool {
    use std::arch::x86_64::{__cpuid_count, _xgetbv};
    use std::collections::BTreeMap;

    const OSXSAVE: u32 = 1 << 27;
    // A hypervisor answers each `cpuid` itself, which is slow, so no leaf is asked for twice.
    let mut answers = BTreeMap::new();
    let mut ask = move |leaf: [u32; 2]| {
        let answer = *answers.entry(leaf).or_insert_with(|| __cpuid_count(leaf[0], leaf[1]));
        [answer.eax, answer.ebx, answer.ecx, answer.edx]
    };
    // SAFETY: `OSXSAVE` says that the instruction is enabled.
    let saved = if ask(BASIC)[ECX] & OSXSAVE != 0 { unsafe { _xgetbv(0) } } else { 0 };
    move |probe| {
        let Probe::Cpuid { leaf: [leaf, subleaf], register, bit, state } = probe else { return false };
        // The first leaf of a range gives its last, and so does the first subleaf.
        let exists = leaf <= ask([leaf & 0x8000_0000, 0])[EAX] && subleaf <= ask([leaf, 0])[EAX];
        exists && ask([leaf, subleaf])[register] >> bit & 1 == 1 && saved & state == state
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn prober() -> impl FnMut(Probe) -> bool {
    |probe| match probe {
        #[cfg(target_os = "linux")]
        Probe::Hwcap { word, bit } => {
            // SAFETY: any key may be asked for, and one that is absent gives zero.
            unsafe { libc::getauxval(if word == 1 { libc::AT_HWCAP } else { libc::AT_HWCAP2 }) >> bit & 1 == 1 }
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Lists the features that the standard library finds, which has its own names for some.
    macro_rules! detected {
        ($has:ident; [$($same:tt)*] $($ours:tt = $theirs:tt)*) => {
            [$(($same, std::arch::$has!($same)),)* $(($ours, std::arch::$has!($theirs)),)*]
        };
    }

    #[test]
    fn the_standard_library_finds_the_same_features() {
        #[cfg(target_arch = "x86_64")]
        let (detected, unknown) = (
            detected!(is_x86_feature_detected;
                ["sse3" "ssse3" "sse4.1" "sse4.2" "popcnt" "avx" "avx2" "fma" "f16c" "bmi2" "lzcnt" "movbe" "avx512f"
                "avx512bw" "avx512cd" "avx512dq" "avx512vl" "avx512bf16" "avx512bitalg" "avx512fp16" "avx512ifma"
                "avx512vbmi" "avx512vbmi2" "avx512vnni" "avx512vpopcntdq" "avxifma" "avxneconvert" "avxvnni"
                "avxvnniint8" "avxvnniint16" "gfni" "sse4a"] "cx16" = "cmpxchg16b" "bmi" = "bmi1"
            ),
            ["sahf", "prfchw"],
        );
        #[cfg(target_arch = "aarch64")]
        let (detected, unknown) = (
            detected!(is_aarch64_feature_detected;
                ["lse" "rdm" "rcpc" "sha3" "dotprod" "sve" "sve2" "i8mm" "bf16"]
                "fullfp16" = "fp16" "complxnum" = "fcma" "fp16fml" = "fhm"
            ),
            [""; 0],
        );
        for Feature { name, .. } in all(ARCH).iter().filter(|feature| !unknown.contains(&feature.name)) {
            assert!(detected.contains(&(name, of_host().contains(name))), "{name}");
        }
    }
}
