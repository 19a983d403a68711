//! A linker for one position-independent ELF object, straight into memory.
//!
//! ```text
//! | code and constants | stubs | table of addresses |   | variables |
//! '------------- read and execute ------------------'   '-- write --'
//! ```
//!
//! The functions that the runtime supplies may be further away than a call can reach, so a call to one goes to a stub,
//! which jumps on. Every symbol has a stub and an entry in the table, at its index.

use memmap2::MmapMut;
use object::read::elf::ElfFile64;
use object::{
    Architecture, LittleEndian, Object, ObjectKind, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget,
    SectionFlags, SymbolIndex, SymbolSection, elf,
};

use super::relocation::{self, STUB_BYTES, Site};
use super::symbols;
use crate::{Error, Result, error};

type Elf<'a> = ElfFile64<'a, LittleEndian>;

/// A multiple of every supported system's page size.
const PAGE: usize = 64 << 10;

/// As far as a 32-bit displacement reaches.
const LARGEST_IMAGE: usize = 1 << 31;

const HOST: Architecture = if cfg!(target_arch = "aarch64") { Architecture::Aarch64 } else { Architecture::X86_64 };

/// Linked code and its data, mapped until this is dropped.
#[derive(Debug)]
pub(super) struct Image {
    _memory: MmapMut,
}

impl Image {
    /// Links `object`, and gives the address of its symbol `entry`.
    pub(super) fn load(object: &[u8], entry: &str) -> Result<(Self, *const u8)> {
        let file = Elf::parse(object).map_err(malformed)?;
        if file.kind() != ObjectKind::Relocatable || file.architecture() != HOST {
            return Err(error!("it is not an object for this processor, but for {:?}", file.architecture()));
        }
        let layout = Layout::of(&file)?;
        let mut memory = MmapMut::map_anon(layout.size).map_err(|cause| error!("cannot map memory: {cause}"))?;
        let mut linker = Linker { file: &file, layout: &layout, base: memory.as_ptr().addr(), memory: &mut memory };
        linker.fill()?;
        linker.relocate()?;
        let entry = file.symbol_by_name(entry).filter(|symbol| symbol.is_definition());
        let entry = linker.address(entry.ok_or_else(|| error!("it has no entry point"))?.index())?;
        make_executable(&mut memory[..layout.variables])?;
        let entry = memory.as_ptr().with_addr(entry);
        Ok((Self { _memory: memory }, entry))
    }
}

/// Checks that the runtime has every function that `object` calls. The object may be for any architecture.
pub(crate) fn check_symbols(object: &[u8]) -> Result<()> {
    let file = Elf::parse(object).map_err(malformed)?;
    let mut undefined = file.symbols().filter(|symbol| symbol.is_undefined());
    undefined.try_for_each(|symbol| external(symbol.name().map_err(malformed)?).map(drop))
}

fn external(name: &str) -> Result<usize> {
    let address = symbols::find(name).map(|function| function.expose_provenance());
    address.ok_or_else(|| error!("it uses `{name}`, which neither it nor the runtime defines"))
}

fn malformed(cause: impl std::fmt::Display) -> Error {
    error!("the object is malformed: {cause}")
}

/// Where each part of an image starts.
struct Layout {
    /// By the sections' indices; `None` for one that is not loaded.
    sections: Vec<Option<usize>>,
    stubs: usize,
    table: usize,
    variables: usize,
    size: usize,
}

impl Layout {
    fn of(file: &Elf) -> Result<Self> {
        let mut sections = vec![None; file.elf_section_table().len()];
        let mut place = |wanted_flags: u32, mut end: usize| {
            for section in file.sections() {
                let SectionFlags::Elf { sh_flags } = section.flags() else { continue };
                if sh_flags as u32 & (elf::SHF_ALLOC | elf::SHF_WRITE) == wanted_flags {
                    let start = end.next_multiple_of((section.align() as usize).clamp(1, PAGE));
                    end = start.saturating_add(section.size() as usize);
                    if end > LARGEST_IMAGE {
                        return Err(error!("its code and globals take more than the limit of 2 GiB"));
                    }
                    sections[section.index().0] = Some(start);
                }
            }
            Ok(end)
        };
        let symbols = file.elf_symbol_table().len();
        let stubs = place(elf::SHF_ALLOC, 0)?.next_multiple_of(STUB_BYTES);
        let table = stubs + symbols * STUB_BYTES;
        let variables = (table + symbols * 8).next_multiple_of(PAGE);
        let size = place(elf::SHF_ALLOC | elf::SHF_WRITE, variables)?;
        Ok(Self { sections, stubs, table, variables, size })
    }
}

struct Linker<'a> {
    file: &'a Elf<'a>,
    layout: &'a Layout,
    base: usize,
    memory: &'a mut [u8],
}

impl Linker<'_> {
    /// Copies the sections in, and writes the stubs and the table.
    fn fill(&mut self) -> Result<()> {
        for section in self.file.sections() {
            if let Some(start) = self.layout.sections[section.index().0] {
                let data = section.data().map_err(malformed)?;
                self.memory[start..][..data.len()].copy_from_slice(data);
            }
        }
        for symbol in self.file.symbols() {
            let (stub, entry) = self.stub_and_entry(symbol.index());
            let address = self.address(symbol.index())?;
            self.memory[entry..][..8].copy_from_slice(&address.to_le_bytes());
            self.memory[stub..][..STUB_BYTES].copy_from_slice(&relocation::stub(HOST, address as u64));
        }
        Ok(())
    }

    fn relocate(&mut self) -> Result<()> {
        for section in self.file.sections() {
            let Some(start) = self.layout.sections[section.index().0] else { continue };
            for (offset, relocation) in section.relocations() {
                let (RelocationTarget::Symbol(index), RelocationFlags::Elf { r_type }, true) =
                    (relocation.target(), relocation.flags(), offset < section.size())
                else {
                    return Err(malformed("a relocation has no symbol, or is outside its section"));
                };
                let external = self.file.symbol_by_index(index).map_err(malformed)?.is_undefined();
                let ((stub, entry), symbol) = (self.stub_and_entry(index), self.address(index)?);
                let place = start + offset as usize;
                let site = Site {
                    place: (self.base + place) as i64,
                    symbol: symbol as i64,
                    callee: if external { self.base + stub } else { symbol } as i64,
                    table_entry: (self.base + entry) as i64,
                    addend: relocation.addend(),
                };
                relocation::apply(HOST, r_type, &site, &mut self.memory[place..start + section.size() as usize])?;
            }
        }
        Ok(())
    }

    fn stub_and_entry(&self, symbol: SymbolIndex) -> (usize, usize) {
        (self.layout.stubs + symbol.0 * STUB_BYTES, self.layout.table + symbol.0 * 8)
    }

    /// Where a symbol is; zero for one that is not in memory, such as the file's name.
    fn address(&self, index: SymbolIndex) -> Result<usize> {
        let symbol = self.file.symbol_by_index(index).map_err(malformed)?;
        match symbol.section() {
            SymbolSection::Undefined => external(symbol.name().map_err(malformed)?),
            SymbolSection::Section(section) => {
                let start = self.layout.sections.get(section.0).copied().flatten();
                Ok(start.map_or(0, |start| (self.base + start).wrapping_add(symbol.address() as usize)))
            }
            SymbolSection::Common => Err(error!("it has a global with `common` linkage, which is not supported")),
            _ => Ok(0),
        }
    }
}

/// Makes whole pages executable, and no longer writable.
fn make_executable(code: &mut [u8]) -> Result<()> {
    let range = code.as_mut_ptr_range();
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the range is mapped. This architecture's instruction cache does not see writes by itself.
    unsafe {
        unsafe extern "C" {
            fn __clear_cache(start: *mut u8, end: *mut u8);
        }
        __clear_cache(range.start, range.end);
    }
    // SAFETY: the pages are the image's own, and nothing writes to them from here on.
    match unsafe { libc::mprotect(range.start.cast(), code.len(), libc::PROT_READ | libc::PROT_EXEC) } {
        0 => Ok(()),
        _ => Err(error!("cannot make it executable: {}", std::io::Error::last_os_error())),
    }
}
