//! The pool, with back ends that misbehave on cue. `tools/tests/pool` has the tests with the real one.
//!
//! This program plays three parts: the test harness, the [back end](actor), and the [owner](owners) of a pool in tests
//! that change or end their whole process.

#![allow(unsafe_code, reason = "the tests fork, and set how signals are handled")]

mod actor;
mod faults;
mod forks;
mod owners;
#[path = "../support/processes.rs"]
mod processes;
mod tickets;

use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::{env, fs};

use libtest_mimic::{Arguments, Trial};
use tegula_service::{Emit, Error, Options, Pool, Reply, Request, Target, Ticket};
use tempfile::TempDir;

use crate::processes::until;

/// Functions with their names.
type Named = &'static [(&'static str, fn())];

macro_rules! named {
    ($($function:ident),* $(,)?) => { &[$((stringify!($function), $function)),*] };
}
use named;

fn main() -> ExitCode {
    if env::var_os("TEGULA_POOL_OWNER").is_some() {
        return actor::main();
    } else if let Ok(part) = env::var(owners::PART) {
        return owners::play(&part);
    }
    let trial = |&(name, test): &(&str, fn())| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
    };
    let tests = [tickets::TESTS, faults::TESTS, forks::TESTS, owners::TESTS].concat();
    libtest_mimic::run(&Arguments::from_args(), tests.iter().map(trial).collect()).exit_code()
}

/// A pool of actors, and a folder for what they and the test leave each other.
struct Stage {
    pool: Pool,
    folder: TempDir,
}

impl Stage {
    fn new(workers: usize) -> Self {
        Self::with(|options| options.workers = workers.try_into().unwrap())
    }

    fn with(change: impl FnOnce(&mut Options)) -> Self {
        let (mut options, folder) = (Options::default(), tempfile::tempdir().unwrap());
        (options.program, options.reproducers) = (env::current_exe().unwrap(), folder.path().join("saved here"));
        change(&mut options);
        Self { pool: Pool::new(options), folder }
    }

    /// Its back end is a shell script, in which `$ACTOR` is the usual one.
    fn scripted(script: &str, change: impl FnOnce(&mut Options)) -> Self {
        Self::with(|options| {
            options.program = options.reproducers.with_file_name("backend");
            let text = format!("#!/bin/sh\nACTOR='{}'\n{script}\n", env::current_exe().unwrap().display());
            // Written by another process: a script cannot be run while a fork holds it open for writing.
            let write = ["-c", r#"printf %s "$0" > "$1" && chmod +x "$1""#, &text];
            assert!(Command::new("sh").args(write).arg(&options.program).status().unwrap().success());
            change(options);
        })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A cue that refers to the file `name`.
    fn cue(&self, verb: &str, name: &str) -> String {
        format!("{verb} {}", self.path(name).display())
    }

    fn submit(&self, cue: &str) -> Ticket {
        self.pool.submit(request(cue))
    }

    /// Submits a request that will not end until its gate is [opened](Self::open), and waits until a worker has it.
    fn hold(&self, gate: &str) -> Ticket {
        let before = self.pool.statistics().attempts;
        let ticket = self.submit(&self.cue("wait", gate));
        until("a worker takes the request", || self.pool.statistics().attempts > before);
        ticket
    }

    fn open(&self, gate: &str) {
        fs::write(self.path(gate), "").unwrap();
    }

    /// Checks that `cue` gets its reply, and gives the id of the worker that made it.
    fn succeeds(&self, cue: &str) -> u32 {
        worker_of(self.submit(cue).wait(), cue)
    }

    fn fails(&self, cue: &str) -> Error {
        self.submit(cue).wait().unwrap_err()
    }
}

fn request(cue: &str) -> Request {
    Request::new(cue, Target::host(), Emit::Object)
}

fn worker_of(outcome: Result<Reply, Error>, cue: &str) -> u32 {
    let reply = outcome.unwrap_or_else(|error| panic!("{error}"));
    assert!(reply.code.is_some_and(|code| code == cue.as_bytes()), "the reply is another request's");
    reply.log[0].message.parse().unwrap()
}
