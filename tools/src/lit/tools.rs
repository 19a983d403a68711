//! Finding the programs that tests name.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The programs that were given by name. Any other is looked for beside this one, on `PATH`, and among LLVM's.
#[derive(Default)]
pub(crate) struct Tools(BTreeMap<String, Tool>);

struct Tool {
    path: PathBuf,
    verifies_round_trip: bool,
}

impl Tools {
    pub(crate) fn insert(&mut self, name: &str, program: &Path, verifies_round_trip: bool) {
        // Commands run in their tests' folders, where a relative path would mean something else.
        let found = if is_bare(program) { search(program) } else { std::path::absolute(program).ok() };
        self.0.insert(name.into(), Tool { path: found.unwrap_or_else(|| program.into()), verifies_round_trip });
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.get(name).map_or_else(|| search(name.as_ref()).is_some(), |tool| tool.path.is_file())
    }

    /// The command for the program `name`, to run in `folder`.
    pub(super) fn command(&self, name: &str, folder: &Path) -> Option<Command> {
        let tool = self.0.get(name);
        let mut command = Command::new(match tool {
            Some(tool) => tool.path.clone(),
            None if is_bare(name.as_ref()) => search(name.as_ref())?,
            None => folder.join(name),
        });
        command.args(tool.filter(|tool| tool.verifies_round_trip).map(|_| "--verify-roundtrip")).current_dir(folder);
        Some(command)
    }
}

fn is_bare(program: &Path) -> bool {
    program.parent() == Some(Path::new(""))
}

fn search(name: &Path) -> Option<PathBuf> {
    let own_folder = env::current_exe().ok().and_then(|program| Some(program.parent()?.to_owned()));
    // Debian keeps `FileCheck`, `count` and `split-file` off `PATH`.
    let llvm = PathBuf::from(env::var_os("MLIR_SYS_220_PREFIX").unwrap_or("/usr/lib/llvm-22".into())).join("bin");
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = own_folder.into_iter().chain(env::split_paths(&path)).chain([llvm]);
    std::path::absolute(folders.map(|folder| folder.join(name)).find(|program| program.is_file())?).ok()
}
