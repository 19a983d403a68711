//! Keys, and the identities of the programs that go into them.

use std::fmt;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use object::read::elf::{FileHeader, NoteIterator, ProgramHeader};
use object::{NativeEndian, ReadCache, elf};

use super::system::{self, Loaded};

type Header = elf::FileHeader64<NativeEndian>;

/// The name of an entry: a BLAKE3 hash of all that its contents depend on. It prints as 64 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(blake3::Hash);

impl Key {
    /// Starts a key.
    pub fn builder() -> KeyBuilder {
        KeyBuilder(blake3::Hasher::new())
    }

    /// The hash.
    pub fn as_bytes(&self) -> &[u8; 32] {
        self.0.as_bytes()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The parts of a [`Key`] so far. Their order and their bounds count: `ab`, `c` is not `a`, `bc`.
#[derive(Clone, Debug)]
pub struct KeyBuilder(blake3::Hasher);

impl KeyBuilder {
    /// Adds some bytes.
    pub fn add(&mut self, part: impl AsRef<[u8]>) -> &mut Self {
        let part = part.as_ref();
        self.0.update(&(part.len() as u64).to_le_bytes()).update(part);
        self
    }

    /// Adds the contents of a file.
    #[doc(hidden)]
    pub fn add_file(&mut self, path: &Path) -> io::Result<&mut Self> {
        Ok(self.add(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize().as_bytes()))
    }

    /// Adds the build of the program at `path`, having read only its headers: the GNU build id, which a copy shares.
    /// For a program without one, it adds which file that is and when it last changed.
    #[doc(hidden)]
    pub fn add_program(&mut self, path: &Path) -> io::Result<&mut Self> {
        if !fs::metadata(path)?.is_file() {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        let file = ReadCache::new(File::open(path)?);
        let segments = Header::parse(&file).and_then(|header| header.program_headers(NativeEndian, &file));
        let mut notes = segments.into_iter().flatten().filter_map(|segment| segment.notes(NativeEndian, &file).ok()?);
        match notes.find_map(build_id) {
            Some(id) => Ok(self.add(id)),
            None => self.add_metadata(path),
        }
    }

    /// Adds which statics of this process are at `addresses`: for each, the build of the program or shared object that
    /// holds it, and its place in there. That is the same in every run, and differs once their code has changed.
    #[doc(hidden)]
    pub fn add_statics(&mut self, addresses: impl IntoIterator<Item = usize>) -> io::Result<&mut Self> {
        let (loaded, mut last) = (system::loaded(), None);
        for address in addresses {
            let holder = loaded.iter().find(|object| object.segments.iter().any(|segment| segment.contains(&address)));
            let holder = holder.ok_or_else(|| io::Error::other("it is in no program or shared object"))?;
            if last.replace(holder.base) != Some(holder.base) {
                self.add_loaded(holder)?;
            }
            self.add(address.wrapping_sub(holder.base).to_le_bytes());
        }
        Ok(self)
    }

    /// The key.
    pub fn finish(&self) -> Key {
        Key(self.0.finalize())
    }

    /// The build id is read from memory, since the file may have been replaced while this process ran.
    fn add_loaded(&mut self, object: &Loaded) -> io::Result<&mut Self> {
        let notes = object.notes.iter().map(|(alignment, bytes)| NoteIterator::new(NativeEndian, *alignment, bytes));
        match notes.flatten().find_map(build_id) {
            Some(id) => Ok(self.add(id)),
            None => self.add_metadata(&object.path),
        }
    }

    fn add_metadata(&mut self, path: &Path) -> io::Result<&mut Self> {
        let file = fs::metadata(path)?;
        let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
        Ok(self.add(format!("{} {} {} {times:?}", file.dev(), file.ino(), file.len())))
    }
}

fn build_id(notes: NoteIterator<'_, Header>) -> Option<&[u8]> {
    let mut notes = notes.map_while(Result::ok).filter(|note| note.name() == elf::ELF_NOTE_GNU);
    notes.find(|note| note.n_type(NativeEndian) == elf::NT_GNU_BUILD_ID).map(|note| note.desc())
}
