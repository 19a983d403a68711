//! The cache, as the command and the library use it, and with many processes at once.
//!
//! This program is the tests and also, when a test starts it in a role, an outside driver or a user of a cache.

mod batches;
mod commands;
mod keys;
mod races;
#[allow(dead_code, reason = "these tests need only part of it")]
#[path = "../support/workspace.rs"]
mod workspace;

use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs};

use libtest_mimic::{Arguments, Trial};
use tegula::runtime::{Buffer, Cache, DType, npy};

use self::workspace::Workspace;

const ROLE: &str = "TEGULA_TEST_ROLE";

/// Before a command, gives it the workspace's cache and a back end that logs its starts.
const CACHED: &str = "TEGULA_NO_CACHE=0 TEGULA_CACHE_DIR=cache TEGULA_BACKEND=./backend";

/// One of its loops is meant for a GPU but cannot run there, which gets a warning.
const WARNED: &str = include_str!("warned.mlir");

/// A function that gives `factor` times its argument.
fn times(factor: usize) -> String {
    format!(
        "func.func @times(%x: i32) -> i32 {{\n  %factor = arith.constant {factor} : i32\n  \
         %product = arith.muli %x, %factor : i32\n  return %product : i32\n}}\n"
    )
}

/// A folder with some programs, an array, and the back end that [`CACHED`] names.
fn workspace() -> Workspace {
    let workspace = Workspace::empty();
    workspace.write("times.mlir", times(7));
    workspace.write("warned.mlir", WARNED);
    workspace.write("add.mlir", include_str!("../../../examples/add.mlir"));
    workspace.write("diffuse.mlir", include_str!("../gpu/loops/diffuse.mlir"));
    let mut squares = Buffer::zeros(DType::F32, &[64]).unwrap();
    squares.as_mut_slice::<f32>().unwrap().iter_mut().zip(0..).for_each(|(x, at)| *x = (at * at) as f32);
    npy::write(&workspace.path("x.npy"), &squares).unwrap();
    let backend = env!("CARGO_BIN_EXE_tegula-backend");
    workspace.write("script", format!("#!/bin/sh\necho $$ >> \"$0.log\"\nexec '{backend}'\n"));
    // A file that this process has had open for writing may be too busy to run.
    workspace.succeeds("install script backend && touch backend.log");
    workspace
}

impl Workspace {
    /// Runs a command that must succeed, with [`CACHED`], and gives its output and its errors.
    fn cached(&self, command: &str) -> [String; 2] {
        let output = self.run(&format!("export {CACHED}; {command}"));
        let [text, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert!(output.status.success(), "{command}\n{errors}");
        [text, errors]
    }

    /// The process ids of the back ends that have been started.
    fn backends(&self) -> Vec<String> {
        self.read("backend.log").lines().map(String::from).collect()
    }

    fn cache(&self) -> Cache {
        Cache::new(self.path("cache"))
    }

    fn entries(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(self.path("cache/entries")).into_iter().flatten().map(|file| file.unwrap().path());
        files.filter(|path| path.extension().is_some_and(|extension| extension == "tegula-entry")).collect()
    }
}

/// Lists a module's tests, with their names.
macro_rules! tests {
    ($($test:ident),* $(,)?) => {
        pub(crate) const TESTS: &[(&str, fn())] = &[$((stringify!($test), $test)),*];
    };
}
pub(crate) use tests;

fn main() -> ExitCode {
    match env::var(ROLE).as_deref() {
        Ok("driver") => return batches::driver(),
        Ok(_) => return races::user(),
        Err(_) => {}
    }
    let trial = |&(name, test): &(&str, fn())| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
    };
    let tests = [batches::TESTS, commands::TESTS, keys::TESTS, races::TESTS].into_iter().flatten().map(trial);
    libtest_mimic::run(&Arguments::from_args(), tests.collect()).exit_code()
}
