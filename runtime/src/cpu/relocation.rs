//! The relocations that LLVM emits for position-independent code in the small code model, on x86-64 and AArch64.

use object::{Architecture, elf};

use crate::{Result, error};

pub(super) const STUB_BYTES: usize = 16;

/// Code that jumps to `target`, whose address fills its second half.
pub(super) fn stub(architecture: Architecture, target: u64) -> [u8; STUB_BYTES] {
    let jump: u64 = match architecture {
        Architecture::Aarch64 => 0xd61f_0200_5800_0050, // ldr x16, .+8; br x16
        _ => 0xcccc_0000_0002_25ff,                     // jmp [rip + 2]; int3; int3
    };
    (u128::from(target) << 64 | u128::from(jump)).to_le_bytes()
}

/// The addresses that a relocation is computed from.
pub(super) struct Site {
    /// Of the bytes to patch.
    pub(super) place: i64,
    pub(super) symbol: i64,
    /// Where a call to the symbol goes: to its stub, if it is external.
    pub(super) callee: i64,
    /// Of the table's entry that holds the symbol's address.
    pub(super) table_entry: i64,
    pub(super) addend: i64,
}

/// Patches the start of `bytes` with a relocation of the ELF type `kind`.
pub(super) fn apply(architecture: Architecture, kind: u32, site: &Site, bytes: &mut [u8]) -> Result<()> {
    let patch = match architecture {
        Architecture::Aarch64 => aarch64(kind, site),
        _ => x86_64(kind, site),
    };
    let patch = patch.ok_or_else(|| error!("it has a relocation of type {kind}, which is not supported"))?;
    patch.write(bytes).ok_or_else(|| error!("a relocation of type {kind} is out of range"))
}

enum Patch {
    /// Eight bytes.
    Wide(i64),
    /// A signed number of `width` bits, at the bottom of a 32-bit word.
    Signed { value: i64, width: u32 },
    /// The distance in pages of an `adrp`.
    Pages(i64),
    /// The offset within a page of an `add`, a load or a store, in units of `1 << scale` bytes.
    PageOffset { address: i64, scale: u32 },
}

fn x86_64(kind: u32, site: &Site) -> Option<Patch> {
    let from_place = |target: i64| target.wrapping_add(site.addend).wrapping_sub(site.place);
    let relative = |target| Patch::Signed { value: from_place(target), width: 32 };
    Some(match kind {
        elf::R_X86_64_64 => Patch::Wide(site.symbol.wrapping_add(site.addend)),
        elf::R_X86_64_PC64 => Patch::Wide(from_place(site.symbol)),
        elf::R_X86_64_PC32 => relative(site.symbol),
        elf::R_X86_64_PLT32 => relative(site.callee),
        elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => relative(site.table_entry),
        _ => return None,
    })
}

fn aarch64(kind: u32, site: &Site) -> Option<Patch> {
    let target = site.symbol.wrapping_add(site.addend);
    let pages = |address: i64| Patch::Pages((address >> 12) - (site.place >> 12));
    let offset = |scale| Patch::PageOffset { address: target, scale };
    Some(match kind {
        elf::R_AARCH64_ABS64 => Patch::Wide(target),
        elf::R_AARCH64_PREL64 => Patch::Wide(target.wrapping_sub(site.place)),
        elf::R_AARCH64_PREL32 => Patch::Signed { value: target.wrapping_sub(site.place), width: 32 },
        elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 => {
            Patch::Signed { value: site.callee.wrapping_add(site.addend).wrapping_sub(site.place) >> 2, width: 26 }
        }
        elf::R_AARCH64_ADR_PREL_PG_HI21 => pages(target),
        elf::R_AARCH64_ADD_ABS_LO12_NC | elf::R_AARCH64_LDST8_ABS_LO12_NC => offset(0),
        elf::R_AARCH64_LDST16_ABS_LO12_NC => offset(1),
        elf::R_AARCH64_LDST32_ABS_LO12_NC => offset(2),
        elf::R_AARCH64_LDST64_ABS_LO12_NC => offset(3),
        elf::R_AARCH64_LDST128_ABS_LO12_NC => offset(4),
        elf::R_AARCH64_ADR_GOT_PAGE => pages(site.table_entry),
        elf::R_AARCH64_LD64_GOT_LO12_NC => Patch::PageOffset { address: site.table_entry, scale: 3 },
        _ => return None,
    })
}

impl Patch {
    fn write(self, bytes: &mut [u8]) -> Option<()> {
        let fit = |value: i64, width: u32| matches!(value >> (width - 1), 0 | -1).then_some(value as u32);
        let (bits, mask) = match self {
            Self::Wide(value) => return bytes.first_chunk_mut().map(|word| *word = value.to_le_bytes()),
            Self::Signed { value, width } => (fit(value, width)?, u32::MAX >> (32 - width)),
            Self::Pages(pages) => {
                let pages = fit(pages, 21)?;
                ((pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5, 3 << 29 | 0x7ffff << 5)
            }
            Self::PageOffset { address, scale } => ((address as u32 & 0xfff) >> scale << 10, 0xfff << 10),
        };
        let word = bytes.first_chunk_mut()?;
        *word = (u32::from_le_bytes(*word) & !mask | bits & mask).to_le_bytes();
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patched(kind: u32, instruction: u32, distance: i64) -> Result<u32> {
        let (place, target) = (0x1000_0000, 0x1000_0000 + distance);
        let site = Site { place, symbol: target, callee: target, table_entry: target, addend: 0 };
        let mut bytes = instruction.to_le_bytes();
        apply(Architecture::Aarch64, kind, &site, &mut bytes).map(|()| u32::from_le_bytes(bytes))
    }

    /// The expected words are what `llvm-mc -triple=aarch64 -show-encoding` gives for the instruction beside each.
    #[test]
    fn aarch64_instructions_are_encoded_as_the_assembler_does() {
        assert_eq!(patched(elf::R_AARCH64_CALL26, 0x9400_0000, -8), Ok(0x97ff_fffe)); // bl #-8
        assert_eq!(patched(elf::R_AARCH64_ADR_PREL_PG_HI21, 0x9000_0008, 0x5123), Ok(0xb000_0028)); // adrp x8, #0x5000
        assert_eq!(patched(elf::R_AARCH64_ADD_ABS_LO12_NC, 0x9100_0108, 0x5123), Ok(0x9104_8d08)); // add x8, x8, #0x123
        assert_eq!(patched(elf::R_AARCH64_LDST128_ABS_LO12_NC, 0x3dc0_0100, 0x120), Ok(0x3dc0_4900)); // ldr q0, [x8, #0x120]
        assert!(patched(elf::R_AARCH64_CALL26, 0x9400_0000, 1 << 27).is_err());
    }
}
