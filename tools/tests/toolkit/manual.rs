//! The manual says what the code does.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::repository;

fn pages(folder: &Path) -> BTreeMap<OsString, String> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name(), fs::read_to_string(entry.path()).unwrap())).collect()
}

#[test]
fn the_reference_is_current() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_tegula-opt"));
    assert!(command.arg("--write-reference").arg(folder.path()).status().unwrap().success());
    let (fresh, kept) = (pages(folder.path()), pages(&repository().join("docs/reference")));
    for name in fresh.keys().chain(kept.keys()) {
        assert!(fresh.get(name) == kept.get(name), "docs/reference/{} is stale: run `make reference`", name.display());
    }
}

/// Each block of code follows a link to its file.
#[test]
fn the_walk_through_quotes_the_example() {
    let docs = repository().join("docs");
    let page = fs::read_to_string(docs.join("out-of-tree.md")).unwrap();
    let pieces: Vec<_> = page.split("```").collect();
    let (mut file, mut quoted) = ("", 0);
    for [prose, block] in pieces.as_chunks().0 {
        file = prose.rsplit_once("](../").map_or(file, |(_, link)| link.split_once(')').unwrap().0);
        if let Some(("rust" | "toml" | "mlir", code)) = block.split_once('\n') {
            let source = fs::read_to_string(repository().join(file)).unwrap();
            assert!(source.contains(code), "{file} does not hold:\n{code}");
            quoted += 1;
        }
    }
    assert!(quoted > 0);
}
