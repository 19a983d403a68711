//! Changing the cache: one writer at a time, who keeps a running total of its size.
//!
//! The total is in a file whose lock the writer holds, and which the system unlocks if the writer dies. It errs only
//! upwards: it grows before an entry appears, and shrinks after entries go. The folder is listed only when the total
//! says that it is full, or is unreadable, and that puts the total right. Since writers take turns, they need just one
//! draft, and each sweeps away any that the last one left.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use super::{Key, Usage, entry, system};

pub(super) const LEDGER: &str = "tegula-ledger";
pub(super) const DRAFT: &str = "tegula-draft";

/// The ledger is this version, the total, and the total's complement as a check, each a little-endian `u64`. Any
/// other is counted afresh.
const VERSION: u64 = 1;

/// A writer that has been suspended keeps its lock, so nobody waits for longer than this.
const PATIENCE: Duration = Duration::from_secs(5);

/// A full cache frees one part in so many, so that it is listed once for many writes.
const SPARE_FRACTION: u64 = 8;

/// The right to change a folder of entries.
pub(super) struct Ledger<'a> {
    folder: &'a Path,
    file: File,
}

impl<'a> Ledger<'a> {
    /// Waits for its turn, unless `is_stalled` says that the last wait was in vain.
    pub(super) fn lock(folder: &'a Path, is_stalled: &AtomicBool) -> io::Result<Self> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).create(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
        let (file, start) = (options.open(folder.join(LEDGER))?, Instant::now());
        // On a file system without locks, writers may lose count or spoil each other's entries, which readers notice.
        while let Err(TryLockError::WouldBlock) = file.try_lock() {
            if is_stalled.load(Ordering::Relaxed) || start.elapsed() > PATIENCE {
                is_stalled.store(true, Ordering::Relaxed);
                return Err(io::Error::new(ErrorKind::TimedOut, "another process keeps it locked"));
            }
            thread::sleep(Duration::from_micros(500));
        }
        is_stalled.store(false, Ordering::Relaxed);
        Ok(Self { folder, file })
    }

    /// Adds an entry that takes `space`, and keeps the whole within `limit`.
    pub(super) fn store(self, key: &Key, contents: &[u8], space: u64, limit: u64) -> io::Result<()> {
        let total = match self.total().filter(|total| total.saturating_add(space) <= limit) {
            Some(total) => total,
            None => self.evict((limit - limit / SPARE_FRACTION).saturating_sub(space))?,
        };
        let draft = self.folder.join(DRAFT);
        entry::remove(&draft)?;
        let stored = entry::write(&draft, key, contents)
            .and_then(|()| self.set_total(total + space))
            .and_then(|()| fs::rename(&draft, entry::path(self.folder, key)));
        stored.inspect_err(|_| drop(entry::remove(&draft)))
    }

    pub(super) fn clear(self) -> io::Result<Usage> {
        let entries = entry::list(self.folder)?;
        entries.iter().try_for_each(|entry| entry::remove(&entry.path))?;
        entry::remove(&self.folder.join(DRAFT))?;
        // Emptying a file works on a full disk too.
        self.file.set_len(0).map(|()| Usage::of(&entries))
    }

    /// Removes the entries that were used longest ago, until the rest fit in `room`, and gives the size of those.
    fn evict(&self, room: u64) -> io::Result<u64> {
        let mut entries = entry::list(self.folder)?;
        entries.sort_by_key(|entry| entry.last_use);
        let mut total = Usage::of(&entries).bytes;
        for entry in entries {
            if total <= room {
                break;
            }
            entry::remove(&entry.path)?;
            total -= entry.space;
        }
        self.set_total(total).map(|()| total)
    }

    fn total(&self) -> Option<u64> {
        let mut words = [[0; size_of::<u64>()]; 3];
        self.file.read_exact_at(words.as_flattened_mut(), 0).ok()?;
        let [version, total, check] = words.map(u64::from_le_bytes);
        (version == VERSION && check == !total).then_some(total)
    }

    fn set_total(&self, total: u64) -> io::Result<()> {
        let words = [VERSION, total, !total].map(u64::to_le_bytes);
        system::check_file_size(size_of_val(&words) as u64)?;
        self.file.write_all_at(words.as_flattened(), 0)
    }
}

impl Drop for Ledger<'_> {
    fn drop(&mut self) {
        // Closing the file would not be enough if another thread had forked meanwhile.
        let _ = self.file.unlock();
    }
}
