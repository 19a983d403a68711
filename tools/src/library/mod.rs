//! Shared libraries with C headers, which run compiled code with no Tegula.
//!
//! The system's C compiler links three things:
//!
//! ```text
//! a bundle's objects ──► their symbols renamed ───┐
//! its signatures and PTX ──► tables and wrappers ─┼─► cc ──► libNAME.so
//! support/*.c, a small runtime ───────────────────┘
//! ```
//!
//! That runtime repeats what [`tegula_runtime`] does, in C, since a library must be linked where there is no Rust
//! toolchain and no source of ours. Tests hold the two against each other.

mod directives;
mod function;
mod header;
mod link;
mod names;
mod object;
mod syntax;
mod tables;
mod tensor_map;

use std::fs;
use std::path::Path;

use tegula_ir::{Result, bail};
use tegula_runtime::{Bundle, write_file};

use self::function::Interface;
use crate::console::diagnostic;

/// The entries of a [`Bundle`], as functions for C and C++.
///
/// ```no_run
/// let bundle = tegula::runtime::Bundle::read("add.bundle")?;
/// tegula::Library::new(&bundle).write("libadd.so")?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Library<'b> {
    bundle: &'b Bundle,
}

impl<'b> Library<'b> {
    /// A library of all the codes of `bundle`. Parameters have the names that it
    /// [knows](tegula_runtime::Contract::parameter_names), or are `arg0`, `arg1` and so on.
    pub fn new(bundle: &'b Bundle) -> Self {
        Self { bundle }
    }

    /// Writes the library to `path`, such as `libNAME.so`, and `NAME.h` beside it; or else neither. Everything that the
    /// header declares starts with `NAME_`. The C compiler is the one that `CC` names, or else `cc`.
    pub fn write(&self, path: impl AsRef<Path>) -> Result {
        let path = path.as_ref();
        let Some((file, name)) = Self::names(path) else {
            bail!("`{}` is not the name of a shared library, such as `libkernels.so`", path.display());
        };
        let header_path = path.with_file_name(format!("{name}.h"));
        let previous = previous_header(&header_path)?;
        let interface = Interface::new(self, file, name)?;
        let header = interface.header();
        let library = link::link(&interface, &header)?;

        write_file(&header_path, &[header.as_bytes()]).map_err(diagnostic)?;
        write_file(path, &[&library]).map_err(diagnostic).inspect_err(|_| match previous {
            Some(previous) => drop(write_file(&header_path, &[&previous])),
            None => drop(fs::remove_file(&header_path)),
        })
    }

    /// The file name of `path`, and the library's name within that.
    pub(crate) fn names(path: &Path) -> Option<(&str, &str)> {
        let file = path.file_name()?.to_str()?;
        let stem = file.strip_suffix(".so").or_else(|| Some(file.split_once(".so.")?.0));
        let name = stem.map(|stem| stem.strip_prefix("lib").unwrap_or(stem)).filter(|name| !name.is_empty());
        Some((file, name?))
    }
}

/// What is at `path`, if anything. The user did not name that file, so only a header of ours may be written over.
fn previous_header(path: &Path) -> Result<Option<Vec<u8>>> {
    let is_ours = |text: &Vec<u8>| String::from_utf8_lossy(text).contains(header::MARK);
    match path.is_file().then(|| fs::read(path).ok().filter(is_ours)).flatten() {
        None if path.exists() => Err(diagnostic(format!("`{}` is not a header that Tegula wrote", path.display()))
            .help("move it, or give the library another name")),
        previous => Ok(previous),
    }
}
