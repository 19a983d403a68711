//! Snapshots in `insta`'s format, so that `cargo insta review` can review them.
//!
//! ```text
//! ---
//! source: cse.mlir
//! ---
//! $ tegula-opt %s --cse
//! ```
//!
//! They are read and written here because `insta`'s own assertions panic, and ask `cargo` for the workspace that they
//! were compiled in. Neither suits an installed program.

use std::path::Path;
use std::{env, fs};

use similar::TextDiff;

use super::Outcome;
use crate::console;

/// What to do with output that is not what its snapshot holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Snapshots {
    /// Fail, and leave it in a `.snap.new` file for review.
    Propose,
    /// Fail, and write nothing.
    Compare,
    /// Make it the snapshot.
    Accept,
    /// Nothing: only exit statuses count.
    Ignore,
}

impl Snapshots {
    /// The choice that `insta` would make.
    pub(crate) fn from_environment() -> Self {
        match env::var("INSTA_UPDATE").as_deref() {
            Ok("always" | "force" | "1") => Self::Accept,
            Ok("no") => Self::Compare,
            Ok("auto" | "") | Err(_) if env::var_os("CI").is_some() => Self::Compare,
            _ => Self::Propose,
        }
    }

    /// Holds `transcript` against the snapshot of `test`. Unless one `is_needed`, there may be none.
    pub(super) fn check(self, test: &Path, transcript: &str, is_needed: bool) -> Outcome {
        let (path, proposal) = (test.with_extension("snap"), test.with_extension("snap.new"));
        if self == Self::Ignore || !(is_needed || path.exists()) {
            return Ok(());
        }
        let stored = fs::read_to_string(&path).unwrap_or_default().replace("\r\n", "\n");
        let old = normalized(stored.split_once("\n---\n").map_or("", |(_, body)| body));
        let (new, source) = (normalized(transcript), test.file_name().unwrap_or_default().to_string_lossy());
        // A JSON string is also a YAML one.
        let text = format!("---\nsource: {}\n---\n{new}", serde_json::Value::from(source));
        let write = |path| console::write(path, text.as_bytes()).map_err(|error| error.message().to_owned());
        match self {
            Self::Accept if old != new => write(&path)?,
            Self::Propose if old != new => write(&proposal)?,
            _ => {}
        }
        if old == new || self == Self::Accept {
            // There is usually none to remove.
            let _ = fs::remove_file(&proposal);
            return Ok(());
        }
        let difference = TextDiff::from_lines(&old, &new).unified_diff().to_string();
        Err(format!(
            "the output is not what `{}` holds:\n{difference}\
             accept it with `cargo insta review`, or run again with INSTA_UPDATE=always",
            path.display()
        ))
    }
}

fn normalized(text: &str) -> String {
    text.replace("\r\n", "\n").trim_end().to_owned() + "\n"
}
