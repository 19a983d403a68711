//! `tegula cache`.

use std::fs::{self, DirEntry};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Subcommand};
use tegula_ir::Result;
use tegula_runtime::Cache;

use crate::console::{self, diagnostic};
use crate::tune::Records;

/// Describes or empties the cache of compiled code
#[derive(Args)]
pub(super) struct Flags {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Prints where the cache is, and what it holds
    Info,
    /// Removes the compiled code and the reproducers, and no file that Tegula did not write
    Clear {
        /// Remove the tuning records too
        #[arg(long)]
        tuning: bool,
    },
}

/// Files that are kept beside the entries. Each is named by a hash, which tells it from any of the user's own.
struct Kind {
    noun: &'static str,
    subfolder: &'static str,
    prefix: &'static str,
    digits: usize,
    suffix: &'static str,
}

const TUNING: Kind =
    Kind { noun: "tuning record", subfolder: Records::FOLDER, prefix: "", digits: Records::DIGITS, suffix: ".json" };
const REPRODUCERS: Kind =
    Kind { noun: "reproducer", subfolder: "reproducers", prefix: "tegula-", digits: 16, suffix: ".mlir" };

pub(super) fn main(flags: &Flags) -> ExitCode {
    let text = Cache::user().map_err(diagnostic).and_then(|cache| match flags.action {
        Action::Info => describe(&cache),
        Action::Clear { tuning } => clear(&cache, tuning),
    });
    console::finish(text.and_then(|text| console::write("-".as_ref(), text.as_bytes())), None)
}

fn describe(cache: &Cache) -> Result<String> {
    let usage = cache.usage().map_err(diagnostic)?;
    let rows = [
        ("folder", cache.folder().display().to_string()),
        ("in use", if Cache::is_turned_off() { "no, since TEGULA_NO_CACHE is set" } else { "yes" }.into()),
        ("entries", usage.entries.to_string()),
        ("size", size(usage.bytes)),
        ("size limit", size(cache.size_limit())),
        ("tuning records", TUNING.files(cache)?.len().to_string()),
        ("reproducers", REPRODUCERS.files(cache)?.len().to_string()),
    ];
    Ok(rows.map(|(name, value)| format!("{:16}{value}\n", format!("{name}:"))).concat())
}

fn clear(cache: &Cache, tuning: bool) -> Result<String> {
    let usage = cache.clear().map_err(diagnostic)?;
    let noun = if usage.entries == 1 { "entry" } else { "entries" };
    let (entries, reproducers) =
        (format!("{} {noun} ({})", usage.entries, size(usage.bytes)), REPRODUCERS.remove(cache)?);
    if tuning {
        return Ok(format!("removed {entries}, {reproducers} and {}\n", TUNING.remove(cache)?));
    }
    let kept = match TUNING.files(cache)?.len() {
        0 => String::new(),
        records => format!("kept {}, which `--tuning` would remove\n", TUNING.count(records)),
    };
    Ok(format!("removed {entries} and {reproducers}\n{kept}"))
}

impl Kind {
    fn files(&self, cache: &Cache) -> Result<Vec<PathBuf>> {
        let Some(folder) = cache.find_subfolder(self.subfolder).map_err(diagnostic)? else { return Ok(Vec::new()) };
        let unreadable = |cause| diagnostic(format!("cannot read `{}`: {cause}", folder.display()));
        let files = fs::read_dir(&folder).map_err(unreadable)?.flatten();
        Ok(files.filter(|file| self.includes(file)).map(|file| file.path()).collect())
    }

    fn includes(&self, file: &DirEntry) -> bool {
        let name = file.file_name();
        let hash = name.to_str().and_then(|name| name.strip_prefix(self.prefix)?.strip_suffix(self.suffix));
        hash.is_some_and(|hash| hash.len() == self.digits && hash.bytes().all(|digit| digit.is_ascii_hexdigit()))
            && file.file_type().is_ok_and(|kind| kind.is_file())
    }

    /// Removes them, and says how many they were.
    fn remove(&self, cache: &Cache) -> Result<String> {
        let files = self.files(cache)?;
        for file in &files {
            if let Some(cause) = fs::remove_file(file).err().filter(|cause| cause.kind() != ErrorKind::NotFound) {
                return Err(diagnostic(format!("cannot remove `{}`: {cause}", file.display())));
            }
        }
        Ok(self.count(files.len()))
    }

    fn count(&self, count: usize) -> String {
        format!("{count} {}{}", self.noun, if count == 1 { "" } else { "s" })
    }
}

fn size(bytes: u64) -> String {
    indicatif::BinaryBytes(bytes).to_string()
}
