//! Linking the codes of several files into one shared library.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use tegula_ir::{Result, bail};
use tegula_runtime::Bundle;

use crate::Library;
use crate::console::diagnostic;

/// What the files have come to so far, by their positions: each one's name and its codes.
#[derive(Default)]
pub(super) struct Members(Mutex<BTreeMap<usize, (String, Bundle)>>);

impl Members {
    pub(super) fn add(&self, position: usize, file: &str, bundle: Bundle) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(position, (file.into(), bundle));
    }

    pub(super) fn link(self, path: &Path) -> Result {
        let members = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        let (mut whole, mut homes) = (Bundle::default(), BTreeMap::new());
        for (file, bundle) in members.values() {
            for entry in bundle.entries() {
                if let Some(other) = homes.insert(entry, file).filter(|&other| other != file) {
                    bail!("both `{other}` and `{file}` have an entry `{entry}`");
                }
            }
            whole = whole.merge(bundle.clone()).map_err(diagnostic)?;
        }
        Library::new(&whole).write(path)
    }
}
