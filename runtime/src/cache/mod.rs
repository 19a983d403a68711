//! A store of compiled code on disk, which any number of processes can share.
//!
//! An entry is a file that is named by its [`Key`], a hash of all that its contents depend on. So it is never out of
//! date, only unused, and a reader needs no lock: it opens one file and checks its checksum. Writers take turns at a
//! ledger of the total size, and remove the entries that were used longest ago when the next one would not fit.
//!
//! ```
//! use tegula_runtime::cache::{Cache, Key};
//!
//! # let folder = tempfile::tempdir()?;
//! let cache = Cache::new(folder.path().join("cache"));
//! let key = Key::builder().add("square").add("12").finish();
//! assert_eq!(cache.get(&key)?, None);
//! cache.put(&key, b"144")?;
//! assert_eq!(cache.get(&key)?.unwrap(), b"144");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod entry;
mod key;
mod ledger;
mod settings;
mod system;
#[cfg(test)]
mod tests;

use std::fs::{self, DirBuilder, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use self::key::{Key, KeyBuilder};
use self::ledger::Ledger;
use crate::{Error, Result, error};

/// The folder of the entries, inside the cache's.
const ENTRIES: &str = "entries";

const DEFAULT_SIZE_LIMIT: u64 = 1 << 30;

/// A folder of entries, and the most space that they may take. A failure of any method loses nothing but time.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
    size_limit: u64,
    /// Whether the last wait for the ledger was in vain, in which case the next writer does not wait.
    is_stalled: Arc<AtomicBool>,
}

/// What a [`Cache`] holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// The number of entries.
    pub entries: u64,
    /// The space that they take, in whole blocks of 4 KiB.
    pub bytes: u64,
}

impl Cache {
    /// A cache of 1 GiB in `folder`, which is not created until there is something to store.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        // It stays the same folder if the process changes its own.
        let folder = folder.into();
        let folder = path::absolute(&folder).unwrap_or(folder);
        Self { folder, size_limit: DEFAULT_SIZE_LIMIT, is_stalled: Arc::default() }
    }

    /// The same cache, which its writes keep within so many bytes.
    pub fn with_size_limit(self, size_limit: u64) -> Self {
        Self { size_limit, ..self }
    }

    /// The user's cache: in `TEGULA_CACHE_DIR`, or else `tegula` in `XDG_CACHE_HOME` or in `~/.cache`, with the size
    /// limit in `TEGULA_CACHE_SIZE`.
    pub fn user() -> Result<Self> {
        let homeless = || error!("the cache has no folder: set HOME, XDG_CACHE_HOME or TEGULA_CACHE_DIR");
        let cache = Self::new(tegula_service::user_folder().ok_or_else(homeless)?);
        Ok(cache.with_size_limit(settings::size_limit()?.unwrap_or(DEFAULT_SIZE_LIMIT)))
    }

    /// Whether `TEGULA_NO_CACHE` asks that the user's cache be left alone.
    #[doc(hidden)]
    pub fn is_turned_off() -> bool {
        settings::is_turned_off()
    }

    /// Its folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The most bytes that its entries may take.
    pub fn size_limit(&self) -> u64 {
        self.size_limit
    }

    /// The contents of an entry, unless it is missing or damaged. The entry then counts as just used.
    pub fn get(&self, key: &Key) -> Result<Option<Vec<u8>>> {
        let Some(entries) = self.find_subfolder(ENTRIES)? else { return Ok(None) };
        entry::read(&entries, key).map_err(|cause| self.failure("read", &cause))
    }

    /// Stores an entry, whole or not at all. One that is over the size limit by itself is left out.
    pub fn put(&self, key: &Key, contents: &[u8]) -> Result<()> {
        let Some(space) = entry::space_for(contents).filter(|&space| space <= self.size_limit) else { return Ok(()) };
        let entries = self.create_subfolder(ENTRIES)?;
        let store = |ledger: Ledger| ledger.store(key, contents, space, self.size_limit);
        Ledger::lock(&entries, &self.is_stalled).and_then(store).map_err(|cause| self.failure("write to", &cause))
    }

    /// Counts its entries.
    pub fn usage(&self) -> Result<Usage> {
        let Some(entries) = self.find_subfolder(ENTRIES)? else { return Ok(Usage::default()) };
        entry::list(&entries).map(|all| Usage::of(&all)).map_err(|cause| self.failure("read", &cause))
    }

    /// Removes its entries, and no other file. It gives what it removed.
    pub fn clear(&self) -> Result<Usage> {
        let Some(entries) = self.find_subfolder(ENTRIES)? else { return Ok(Usage::default()) };
        Ledger::lock(&entries, &self.is_stalled).and_then(Ledger::clear).map_err(|cause| self.failure("clear", &cause))
    }

    /// The folder `name` in the cache's, if it exists. It is an error if others could have put files there.
    #[doc(hidden)]
    pub fn find_subfolder(&self, name: &str) -> Result<Option<PathBuf>> {
        let subfolder = self.folder.join(name);
        Ok((self.inspect(&self.folder)? && self.inspect(&subfolder)?).then_some(subfolder))
    }

    /// As [`find_subfolder`](Self::find_subfolder), but creates what is missing, for this user alone.
    #[doc(hidden)]
    pub fn create_subfolder(&self, name: &str) -> Result<PathBuf> {
        if let Some(subfolder) = self.find_subfolder(name)? {
            return Ok(subfolder);
        }
        let created = DirBuilder::new().recursive(true).mode(0o700).create(self.folder.join(name));
        created.map_err(|cause| self.failure("create", &cause))?;
        // Another user may have been quicker.
        self.find_subfolder(name)?.ok_or_else(|| self.failure("create", &ErrorKind::NotFound.into()))
    }

    /// Whether `folder` exists. Entries are code that will be run, so one that is not the user's own is an error.
    fn inspect(&self, folder: &Path) -> Result<bool> {
        match fs::metadata(folder) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(false),
            Err(cause) => Err(self.failure("open", &cause)),
            Ok(metadata) if !metadata.is_dir() => Err(error!("the cache's `{}` is not a folder", folder.display())),
            Ok(metadata) => match suspicion(&metadata, system::user()) {
                Some(reason) => Err(error!("the cache's folder `{}` is not trusted: {reason}", folder.display())),
                None => Ok(true),
            },
        }
    }

    fn failure(&self, action: &str, cause: &io::Error) -> Error {
        error!("cannot {action} the cache in `{}`: {cause}", self.folder.display())
    }
}

impl Usage {
    fn of(entries: &[entry::Listed]) -> Self {
        Self { entries: entries.len() as u64, bytes: entries.iter().map(|entry| entry.space).sum() }
    }
}

/// Why a file or a folder may hold what `user` did not put there, if it may.
fn suspicion(metadata: &Metadata, user: u32) -> Option<&'static str> {
    if metadata.uid() != user {
        return Some("it belongs to another user");
    }
    (metadata.mode() & 0o002 != 0).then_some("anyone may write to it")
}
