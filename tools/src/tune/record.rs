//! The winners of earlier searches: a small JSON file for each, named after the hash of what it holds for.
//!
//! A record says nothing of the compiler's build, and so outlasts an upgrade.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::num::NonZeroUsize;
use std::thread;

use serde::{Deserialize, Serialize};
use tegula_ir::{Diagnostic, Result};
use tegula_runtime::{Argument, Cache};

use super::{Point, Space, Winner};
use crate::console::diagnostic;

const VERSION: u32 = 1;

/// No more of a file is read.
const BYTE_LIMIT: u64 = 1 << 20;

/// What a winner holds for. The name of its file is the hash of this as JSON, so the fields must keep their order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Key {
    /// A GPU's name, or a [processor](Self::processor).
    machine: String,
    /// The hash of the kernel's text.
    kernel: String,
    entry: String,
    /// All else that was fixed for the search.
    flags: Vec<String>,
    /// The type and the shape of each buffer, and the value of each integer.
    arguments: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Record {
    version: u32,
    key: Key,
    winner: BTreeMap<String, i64>,
    seconds: f64,
    default_seconds: Option<f64>,
}

/// The records in a folder beside the entries of a cache.
pub(crate) struct Records(pub(super) Cache);

impl Key {
    pub(crate) fn new(machine: String, text: &str, entry: &str, flags: Vec<String>, arguments: &[Argument]) -> Self {
        let mut kernel = blake3::Hasher::new();
        for line in text.trim_start_matches('\u{feff}').trim_end().lines() {
            kernel.update(line.trim().as_bytes()).update(b"\n");
        }
        let describe = |argument: &Argument| match argument {
            Argument::Buffer(buffer) => format!("{}{:?}", buffer.dtype(), buffer.shape()),
            Argument::Scalar(number) if number.dtype().is_float() => number.dtype().to_string(),
            Argument::Scalar(number) => number.to_string(),
        };
        let (kernel, arguments) = (kernel.finalize().to_string(), arguments.iter().map(describe).collect());
        Self { machine, kernel, entry: entry.into(), flags, arguments }
    }

    /// The key of a kernel that is known by a `description` of all that it is, rather than by a file's text.
    pub(super) fn described(machine: String, description: &str, entry: String, arguments: Vec<String>) -> Self {
        Self { machine, kernel: blake3::hash(description.as_bytes()).to_string(), entry, flags: Vec::new(), arguments }
    }

    fn file_name(&self) -> String {
        let hash = blake3::hash(&serde_json::to_vec(self).expect("a key is made of strings"));
        format!("{}.json", &hash.to_hex()[..Records::DIGITS])
    }

    /// This machine's processor, as a launch on at most `threads` finds it.
    pub(crate) fn processor(threads: Option<NonZeroUsize>) -> String {
        let threads = threads.or_else(|| thread::available_parallelism().ok()).map_or(1, usize::from);
        format!("{}, threads: {threads}", crate::processor::model())
    }
}

impl Records {
    /// Their folder in the cache's, and the digits of the hash that names each.
    pub(crate) const FOLDER: &str = "tuning";
    pub(crate) const DIGITS: usize = 32;

    pub(crate) fn of_user() -> Result<Self> {
        Cache::user().map(Self).map_err(diagnostic)
    }

    /// The winner for a key among the points of `space`. The error, for a record that cannot be used, is a warning.
    pub(crate) fn find(&self, key: impl FnOnce() -> Key, space: &Space) -> Result<Option<Winner>> {
        // Whoever has never tuned pays for no key. The cache itself warns of a folder that cannot be used.
        let Ok(Some(folder)) = self.0.find_subfolder(Self::FOLDER) else { return Ok(None) };
        let key = &key();
        let (path, mut bytes) = (folder.join(key.file_name()), Vec::new());
        let winner = match File::open(&path).and_then(|file| file.take(BYTE_LIMIT).read_to_end(&mut bytes)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            Err(cause) => Err(format!("cannot be read: {cause}")),
            Ok(_) => Record::decode(&bytes, key, space),
        };
        winner.map(Some).map_err(|cause| {
            Diagnostic::warning(format!("the tuning record `{}` {cause}", path.display()))
                .help("`tegula tune` replaces it")
        })
    }

    /// Writes a record, whole or not at all.
    pub(crate) fn keep(&self, key: &Key, space: &Space, winner: &Winner) -> Result {
        let Winner { ref point, seconds, default_seconds } = *winner;
        let winner = space.settings(point).map(|(name, value)| (name.into(), value)).collect();
        let record = Record { version: VERSION, key: key.clone(), winner, seconds, default_seconds };
        let text = serde_json::to_string_pretty(&record).map_err(diagnostic)? + "\n";
        let path = self.0.create_subfolder(Self::FOLDER).map_err(diagnostic)?.join(key.file_name());
        tegula_runtime::write_file(&path, &[text.as_bytes()]).map_err(diagnostic)
    }
}

impl Record {
    fn decode(bytes: &[u8], key: &Key, space: &Space) -> Result<Winner, String> {
        #[derive(Deserialize)]
        struct Heading {
            version: u32,
        }
        let (bytes, damaged) =
            (bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes), |cause| format!("is damaged: {cause}"));
        let Heading { version } = serde_json::from_slice(bytes).map_err(damaged)?;
        if version != VERSION {
            return Err(format!("is of version {version}, and this Tegula reads version {VERSION}"));
        }
        let record: Self = serde_json::from_slice(bytes).map_err(damaged)?;
        let point: Option<Point> = space.find(&record.winner).filter(|_| record.key == *key);
        let point = point.ok_or("is damaged: its winner is not a candidate of this kernel")?;
        Ok(Winner { point, seconds: record.seconds, default_seconds: record.default_seconds })
    }
}
