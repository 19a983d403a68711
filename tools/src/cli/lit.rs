//! `tegula lit`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use libtest_mimic::Arguments;
use tegula_ir::{Result, ensure};

use crate::console;
use crate::lit::{Snapshots, Suite, Tools, find_tests};

/// Runs the `// RUN:` lines of test files
#[derive(Args)]
pub(super) struct Flags {
    /// Test files, or folders to search for `.mlir` and `.ttir` files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Run only the tests whose paths hold this text, or any of several
    #[arg(long, value_name = "TEXT")]
    filter: Vec<String>,
    /// Leave out the tests whose paths hold this text
    #[arg(long, value_name = "TEXT")]
    filter_out: Vec<String>,
    /// Run PROGRAM where a test names NAME, as in `mlir-opt=tegula-opt`
    #[arg(long, value_name = "NAME=PROGRAM", value_parser = name_and_program)]
    tool: Vec<(String, PathBuf)>,
    /// A feature that holds in `REQUIRES:`, `UNSUPPORTED:` and `XFAIL:` lines
    #[arg(long, value_name = "NAME")]
    feature: Vec<String>,
    /// Make each test's output its snapshot
    #[arg(long)]
    accept: bool,
    /// Judge by exit statuses alone, as LLVM's lit does
    #[arg(long, conflicts_with = "accept")]
    no_snapshots: bool,
    /// List the tests, and run none
    #[arg(long)]
    list: bool,
    /// How many tests to run at once; by default, one for each core
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

fn name_and_program(text: &str) -> Result<(String, PathBuf), &'static str> {
    text.split_once('=').map(|(name, program)| (name.into(), program.into())).ok_or("there is no `=`")
}

pub(super) fn main(flags: Flags) -> ExitCode {
    let tests = match select(&flags) {
        Ok(tests) => tests,
        Err(error) => return console::finish(Err(error), None),
    };
    let mut tools = Tools::default();
    tools.insert("tegula-opt", Path::new("tegula-opt"), true);
    flags.tool.iter().for_each(|(name, program)| tools.insert(name, program, false));
    let snapshots = match (flags.accept, flags.no_snapshots) {
        (true, _) => Snapshots::Accept,
        (_, true) => Snapshots::Ignore,
        _ => Snapshots::from_environment(),
    };
    let arguments = Arguments { list: flags.list, test_threads: flags.jobs.map(usize::from), ..Arguments::default() };
    Suite { tools, features: flags.feature, snapshots }.run(tests.into_iter(), &arguments)
}

/// The name and file of each test to run. To find none is an error, since a mistyped filter would otherwise pass.
fn select(flags: &Flags) -> Result<Vec<(String, PathBuf)>> {
    let files = flags.paths.iter().map(|path| find_tests(path)).collect::<Result<Vec<_>>>()?.concat();
    ensure!(!files.is_empty(), "there is no `.mlir` or `.ttir` file to run");
    let mut tests: Vec<_> = files.into_iter().map(|file| (file.display().to_string(), file)).collect();
    tests.retain(|(name, _)| {
        let holds_any = |texts: &[String]| texts.iter().any(|text| name.contains(text));
        (flags.filter.is_empty() || holds_any(&flags.filter)) && !holds_any(&flags.filter_out)
    });
    ensure!(!tests.is_empty(), "the filters leave no test to run");
    Ok(tests)
}
