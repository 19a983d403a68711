//! Which processor this machine has: what code is tuned for, and what a tuner's winner holds for.

use std::sync::LazyLock;

/// Its model, which is the same on every core. It is asked for once, since that is slow under a hypervisor.
pub(crate) fn model() -> &'static str {
    static MODEL: LazyLock<String> = LazyLock::new(ask);
    &MODEL
}

/// Its name, which in a virtual machine may be vague, and its family, model and stepping. `/proc/cpuinfo` has them too,
/// but can take milliseconds to read.
#[cfg(target_arch = "x86_64")]
fn ask() -> String {
    use std::arch::x86_64::__cpuid;
    let leaves = (0x8000_0002..=0x8000_0004).map(__cpuid);
    let bytes: Vec<_> =
        leaves.flat_map(|leaf| [leaf.eax, leaf.ebx, leaf.ecx, leaf.edx]).flat_map(u32::to_le_bytes).collect();
    format!("{} ({:x})", String::from_utf8_lossy(&bytes).trim_matches([' ', '\0']), __cpuid(1).eax)
}

#[cfg(not(target_arch = "x86_64"))]
fn ask() -> String {
    let identity = std::fs::read_to_string("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1");
    format!("{} {}", std::env::consts::ARCH, identity.unwrap_or_default().trim())
}
