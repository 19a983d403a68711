//! The file of one entry.
//!
//! ```text
//! "TGLCACHE" | version: u32, little-endian | BLAKE3 of the version, the key and the contents | contents
//! ```
//!
//! The checksum covers the key, so a file under the wrong name is as damaged as one that a power cut has left empty.
//! That is also why no write waits for the disk. The time of its last change is the time of its last use.

use std::fs::{self, DirEntry, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Key, suspicion, system};

const MAGIC: &[u8; 8] = b"TGLCACHE";
const VERSION: u32 = 1;
const HEADER_BYTES: u64 = (MAGIC.len() + size_of::<u32>() + blake3::OUT_LEN) as u64;
const EXTENSION: &str = ".tegula-entry";

/// No file is larger, which bounds what a damaged one can make a reader allocate.
const LARGEST: u64 = 256 << 20;

/// Space is counted in blocks of this size, as most file systems give it out.
const BLOCK_BYTES: u64 = 4096;

pub(super) fn path(folder: &Path, key: &Key) -> PathBuf {
    folder.join(format!("{key}{EXTENSION}"))
}

/// The space that an entry with these contents takes, unless it is too large to be one.
pub(super) fn space_for(contents: &[u8]) -> Option<u64> {
    let length = HEADER_BYTES + contents.len() as u64;
    (length <= LARGEST).then(|| length.next_multiple_of(BLOCK_BYTES))
}

pub(super) fn header(version: u32, key: &Key, contents: &[u8]) -> Vec<u8> {
    let version = version.to_le_bytes();
    let checksum = blake3::Hasher::new().update(&version).update(key.as_bytes()).update(contents).finalize();
    [&MAGIC[..], &version, checksum.as_bytes()].concat()
}

/// Writes an entry to a new file at `path`.
pub(super) fn write(path: &Path, key: &Key, contents: &[u8]) -> io::Result<()> {
    system::check_file_size(HEADER_BYTES + contents.len() as u64)?;
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
    file.write_all(&header(VERSION, key, contents))?;
    file.write_all(contents)?;
    // The file system's own clock is too coarse to order the entries of one batch.
    let _ = file.set_modified(SystemTime::now());
    Ok(())
}

/// The contents of the entry for `key`, if `folder` has a sound one.
pub(super) fn read(folder: &Path, key: &Key) -> io::Result<Option<Vec<u8>>> {
    // Whatever is wrong with this one file, a new entry takes its place. A pipe must not make the reader wait.
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let Ok(file) = OpenOptions::new().read(true).custom_flags(flags).open(path(folder, key)) else { return Ok(None) };
    let metadata = file.metadata()?;
    let is_plausible = metadata.is_file() && (HEADER_BYTES..=LARGEST).contains(&metadata.len());
    if !is_plausible || suspicion(&metadata, system::user()).is_some() {
        return Ok(None);
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    (&file).take(metadata.len()).read_to_end(&mut bytes)?;
    let Some((stored, contents)) = bytes.split_at_checked(HEADER_BYTES as usize) else { return Ok(None) };
    let version = u32::from_le_bytes(*stored[MAGIC.len()..].first_chunk().expect("the header has a version"));
    if stored != header(version, key, contents) {
        return Ok(None);
    } else if version != VERSION {
        return Err(io::Error::other(format!("this release reads entries up to version {VERSION}, not {version}")));
    }
    // A cache on a read-only disk is still worth reading.
    let _ = file.set_modified(SystemTime::now());
    bytes.drain(..HEADER_BYTES as usize);
    Ok(Some(bytes))
}

/// An entry as its folder describes it.
pub(super) struct Listed {
    pub(super) path: PathBuf,
    pub(super) space: u64,
    pub(super) last_use: SystemTime,
}

/// The entries in `folder`, sound or not. Any file with another kind of name is somebody else's.
pub(super) fn list(folder: &Path) -> io::Result<Vec<Listed>> {
    let describe = |file: DirEntry| {
        blake3::Hash::from_hex(file.file_name().to_str()?.strip_suffix(EXTENSION)?).ok()?;
        let metadata = file.metadata().ok().filter(fs::Metadata::is_file)?;
        let space = metadata.len().max(1).next_multiple_of(BLOCK_BYTES);
        Some(Listed { path: file.path(), space, last_use: metadata.modified().ok()? })
    };
    fs::read_dir(folder)?.filter_map(|file| file.map(describe).transpose()).collect()
}

/// Removes a file, unless that has been done.
pub(super) fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|cause| if cause.kind() == ErrorKind::NotFound { Ok(()) } else { Err(cause) })
}
