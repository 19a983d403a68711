//! Compiling files into one shared library.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use tegula_ir::{Result, bail};
use tegula_runtime::Bundle;

use crate::console::{Source, diagnostic};
use crate::{Library, template};

/// What the files have come to so far, by their positions: each one's name, its text and its codes.
#[derive(Default)]
pub(super) struct Members(Mutex<BTreeMap<usize, (String, String, Bundle)>>);

impl Members {
    pub(super) fn add(&self, position: usize, source: &Source, bundle: Bundle) {
        let member = (source.name.clone(), source.text.clone(), bundle);
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(position, member);
    }

    pub(super) fn link(self, path: &Path) -> Result {
        let members = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        let (mut whole, mut homes) = (Bundle::default(), BTreeMap::new());
        for (file, text, bundle) in members.values() {
            for entry in bundle.codes().iter().map(|code| code.entry()) {
                if let Some((other, _)) = homes.insert(entry, (file, text)).filter(|(other, _)| *other != file) {
                    bail!("both `{other}` and `{file}` have an entry `{entry}`");
                }
            }
            whole = whole.merge(bundle.clone()).map_err(diagnostic)?;
        }
        let mut library = Library::new(&whole);
        for (entry, (_, text)) in homes {
            library = library.with_parameter_names(entry, &template::parameter_names(text, entry));
        }
        library.write(path)
    }
}
