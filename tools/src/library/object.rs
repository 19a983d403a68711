//! Renames the symbols of the back end's objects, so that any number of them can be linked together.
//!
//! All of them define `tegula_entry`, and some share weak helpers, of which the linker would keep one whatever
//! processor it is for. So each definition gets its object's number. What they ask of the runtime, `malloc` among it,
//! gets the support code's name for it. The new names go in a longer copy of the string table, at the end of the file.

use object::elf::{self, FileHeader64, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{LittleEndian, U32, U64, pod};
use tegula_runtime::cpu::{C_SYMBOLS, RUNTIME_SYMBOLS};

pub(super) const ENTRY: &str = "tegula_entry";

type Failure = Box<dyn std::error::Error>;

/// The name of what the object `number` defines as `symbol`.
pub(super) fn renamed(number: usize, symbol: &str) -> String {
    format!("tegula_{number}_{symbol}")
}

/// The name under which a library has the function that compiled code knows as `symbol`.
pub(super) fn supplied(symbol: &str) -> Option<String> {
    match RUNTIME_SYMBOLS.contains(&symbol) {
        true => Some(format!("tegula_{}", symbol.trim_start_matches("tegula").trim_start_matches('_'))),
        false => C_SYMBOLS.contains(&symbol).then(|| symbol.into()),
    }
}

/// A copy of `object` with its symbols renamed.
pub(super) fn rename(object: &[u8], number: usize) -> Result<Vec<u8>, Failure> {
    let header = FileHeader64::<LittleEndian>::parse(object)?;
    let sections = header.sections(LittleEndian, object)?;
    let symbols = sections.symbols(LittleEndian, object, elf::SHT_SYMTAB)?;
    let mut strings = sections.section(symbols.string_section())?.data(LittleEndian, object)?.to_vec();
    let table = sections.section(symbols.section())?.sh_offset(LittleEndian);

    let mut copy = object.to_vec();
    for (index, symbol) in symbols.enumerate().filter(|(_, symbol)| !symbol.is_local()) {
        let old = String::from_utf8_lossy(symbols.symbol_name(LittleEndian, symbol)?);
        let new = if symbol.is_undefined(LittleEndian) { supplied(&old) } else { Some(renamed(number, &old)) };
        let new = new.ok_or_else(|| format!("it uses `{old}`, which neither it nor the runtime defines"))?;
        row::<Sym64<LittleEndian>>(&mut copy, table, index.0).st_name =
            U32::new(LittleEndian, strings.len().try_into()?);
        strings.extend(new.bytes().chain([0]));
    }
    let moved: &mut SectionHeader64<_> = row(&mut copy, header.e_shoff(LittleEndian), symbols.string_section().0);
    moved.sh_offset = U64::new(LittleEndian, object.len() as u64);
    moved.sh_size = U64::new(LittleEndian, strings.len() as u64);
    Ok([copy, strings].concat())
}

/// A row of the table at `offset`, which has been read already.
fn row<T: pod::Pod>(object: &mut [u8], offset: u64, index: usize) -> &mut T {
    let bytes = &mut object[offset as usize + index * size_of::<T>()..];
    pod::from_bytes_mut(bytes).expect("the row is within the object").0
}
