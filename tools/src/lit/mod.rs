//! A test runner for `.mlir` files that say how to run themselves, as LLVM's `lit` is.
//!
//! ```text
//! // REQUIRES: system-linux
//! // RUN: tegula-opt %s --cse | FileCheck %s
//! // RUN: not tegula-opt %s --no-such-pass
//! ```
//!
//! Each file is one test, whose commands run in its folder. Unless it uses `FileCheck`, all that they print is held as
//! an `insta` snapshot in the `.snap` file beside it; `INSTA_UPDATE=always` accepts a change.
//!
//! `tegula lit` runs any folder. To run one under `cargo test`, a test target with `harness = false` needs only:
//!
//! ```text
//! fn main() -> ExitCode {
//!     tegula::lit::main("test/lit".as_ref(), &[("poly-opt", env!("CARGO_BIN_EXE_poly-opt").as_ref())])
//! }
//! ```

mod condition;
mod script;
mod shell;
mod snapshot;
mod tools;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::{fs, io};

use libtest_mimic::{Arguments, Trial};

use self::script::Script;
use self::shell::Shell;
pub(crate) use self::snapshot::Snapshots;
pub(crate) use self::tools::Tools;
use crate::console;

/// Why a test failed.
type Outcome<T = ()> = Result<T, String>;

/// Runs the tests under `folder` that the process's arguments select, as `cargo test` does.
///
/// `tools` gives the paths of programs that they name. One whose name ends in `-opt` gets `--verify-roundtrip`, so every
/// test also tests the printer and the parser.
pub fn main(folder: &Path, tools: &[(&str, &Path)]) -> ExitCode {
    let mut suite = Suite { tools: Tools::default(), features: Vec::new(), snapshots: Snapshots::from_environment() };
    tools.iter().for_each(|&(name, path)| suite.tools.insert(name, path, name.ends_with("-opt")));
    match find_tests(folder) {
        Ok(files) => {
            let named = |file: PathBuf| (file.strip_prefix(folder).unwrap_or(&file).display().to_string(), file);
            suite.run(files.into_iter().map(named), &Arguments::from_args())
        }
        Err(error) => console::finish(Err(error), None),
    }
}

/// The file at `path`, or else the test files under it, in order. As in LLVM, a folder named `Inputs` holds none.
pub(crate) fn find_tests(path: &Path) -> tegula_ir::Result<Vec<PathBuf>> {
    fn search(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let path = entry.path();
            // Links to folders are not followed, since they may form a cycle.
            if entry.file_type()?.is_dir() && entry.file_name() != "Inputs" {
                search(&path, files)?;
            } else if path.extension().is_some_and(|extension| extension == "mlir" || extension == "ttir") {
                files.push(path);
            }
        }
        Ok(())
    }
    let mut files = Vec::from_iter(path.is_file().then(|| path.to_owned()));
    if files.is_empty() {
        search(path, &mut files)
            .map_err(|cause| console::diagnostic(format!("cannot read `{}`: {cause}", path.display())))?;
    }
    files.sort();
    Ok(files)
}

/// What the tests of one run share.
pub(crate) struct Suite {
    pub(crate) tools: Tools,
    /// What holds in a `REQUIRES:` line, besides the facts of this machine.
    pub(crate) features: Vec<String>,
    pub(crate) snapshots: Snapshots,
}

impl Suite {
    /// Runs tests, each given as its name and its file.
    pub(crate) fn run(self, tests: impl Iterator<Item = (String, PathBuf)>, arguments: &Arguments) -> ExitCode {
        let suite = Arc::new(self);
        let trial = |(name, file): (String, PathBuf)| {
            let (suite, script) = (suite.clone(), Script::read(&file, &|feature| suite.has_feature(feature)));
            let (is_unsupported, is_expected_to_fail) =
                script.as_ref().map_or((false, false), |script| (script.is_unsupported, script.is_expected_to_fail));
            let trial = Trial::test(name, move || Ok(suite.judge(&file, &script?)?));
            trial.with_ignored_flag(is_unsupported).with_kind(if is_expected_to_fail { "XFAIL" } else { "" })
        };
        let conclusion = libtest_mimic::run(arguments, tests.map(trial).collect());
        if conclusion.has_failed() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
    }

    fn has_feature(&self, feature: &str) -> bool {
        self.features.iter().any(|given| given == feature)
            || feature.strip_prefix("system-") == Some(std::env::consts::OS)
            || feature == std::env::consts::ARCH
            || self.tools.has(feature)
    }

    fn judge(&self, file: &Path, script: &Script) -> Outcome {
        match (self.transcript(file, script), script.is_expected_to_fail) {
            (Ok(_), true) => Err("its commands succeeded, but it is marked `XFAIL`".into()),
            (Err(_), true) => Ok(()),
            (Ok(transcript), false) => self.snapshots.check(file, &transcript.text, transcript.needs_snapshot),
            (Err(failure), false) => Err(failure),
        }
    }

    fn transcript(&self, file: &Path, script: &Script) -> Outcome<Transcript> {
        let shell = Shell::new(file, &script.commands, &self.tools).map_err(|cause| cause.to_string())?;
        let (mut text, mut has_printed) = (String::new(), false);
        for line in &script.commands {
            let output = shell.run(line).map_err(|failure| format!("$ {line}\n{failure}"))?;
            has_printed |= !output.is_empty();
            text += &format!("$ {line}\n{output}\n");
        }
        let checks_itself = script.commands.iter().any(|line| line.contains("FileCheck"));
        Ok(Transcript { text, needs_snapshot: has_printed && !checks_itself })
    }
}

/// The commands of a test, each with what it printed.
struct Transcript {
    text: String,
    needs_snapshot: bool,
}
