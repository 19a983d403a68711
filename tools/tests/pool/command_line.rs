//! The pool as a user of `tegula` meets it.

use std::process::Command;

use crate::processes::{eventually, state, status, until, until_orphan_exits};
use crate::workspace::Workspace;
use crate::{ENDLESS, assembling, numbered};

const SAMPLE: &str = include_str!("../../../runtime/service/tests/samples/version-1.mlir");

/// It has a back end, `logged`, that writes its process id to `workers`.
fn workspace() -> Workspace {
    let workspace = Workspace::empty();
    workspace.write("good.mlir", numbered(0));
    workspace.write("endless.mlir", assembling(ENDLESS));
    let script = format!("#!/bin/sh\necho $$ >> workers\nexec '{}'\n", env!("CARGO_BIN_EXE_tegula-backend"));
    workspace.write("script", script);
    // Copied by another process: a script cannot be run while a fork on another thread holds it open for writing.
    workspace.succeeds("cp script logged && chmod +x logged && mkdir cache && : > workers");
    workspace
}

fn workers(workspace: &Workspace) -> Vec<u32> {
    workspace.read("workers").lines().map(|id| id.parse().unwrap()).collect()
}

fn ticks_of_user_time(process: u32) -> u64 {
    status(process).unwrap()[11].parse().unwrap()
}

#[test]
fn a_file_that_fails_twice_stops_no_other_and_no_process_is_left() {
    let workspace = workspace();
    let output = workspace.run(
        "TEGULA_BACKEND=./logged TEGULA_CACHE_DIR=cache TEGULA_TIME_LIMIT=2.5 \
         tegula compile endless.mlir good.mlir --target cpu --jobs 2 -o out",
    );
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1));
    for expected in ["passed its time limit of 2.5 s", "--replay", "cache/reproducers/tegula-"] {
        assert!(message.contains(expected), "{message}");
    }
    assert!(workspace.path("out/good.s").exists() && !workspace.path("out/endless.s").exists());
    assert!(workers(&workspace).into_iter().all(|worker| state(worker).is_none()));
}

#[test]
fn a_worker_exits_when_tegula_is_killed() {
    // Nobody writes to the named pipe, so the worker is left idle.
    for (second, is_busy) in [("pipe.mlir", false), ("endless.mlir", true)] {
        let workspace = workspace();
        workspace.succeeds("mkfifo pipe.mlir");
        let mut tegula = Command::new(env!("CARGO_BIN_EXE_tegula"));
        tegula.args(["compile", "good.mlir", second, "--target", "cpu", "--no-cache", "--jobs", "1", "-o", "out"]);
        let mut tegula = tegula.env("TEGULA_BACKEND", "./logged").current_dir(workspace.path("")).spawn().unwrap();
        until("the first file is compiled", || workspace.path("out/good.s").exists());
        let worker = eventually("there is a worker", || workers(&workspace).pop());
        let ticks = ticks_of_user_time(worker);
        until("it is compiling", || !is_busy || ticks_of_user_time(worker) > ticks + 10);
        tegula.kill().and_then(|()| tegula.wait()).unwrap();
        until_orphan_exits(worker);
    }
}

#[test]
fn no_more_workers_start_than_there_may_be_open_files_for() {
    let workspace = workspace();
    (0..12).for_each(|number| workspace.write(&format!("by{number}.mlir"), numbered(number)));
    workspace.succeeds("ulimit -n 15; TEGULA_BACKEND=./logged tegula compile by*.mlir --target cpu --no-cache -o out");
    assert_eq!(workers(&workspace).len(), 1);
    workspace.fails("ulimit -n 8; tegula run good.mlir --no-cache -- 1", 1, &["Too many open files", "`ulimit -a`"]);
}

#[test]
fn a_variable_that_makes_no_sense_is_named() {
    let workspace = workspace();
    for (name, value) in [("WORKERS", "0"), ("TIME_LIMIT", "-1"), ("TIME_LIMIT", "nan"), ("MEMORY_LIMIT", "lots")] {
        let command = format!("TEGULA_{name}={value} tegula compile good.mlir --target cpu --no-cache -o good.s");
        workspace.fails(&command, 1, &[&format!("TEGULA_{name} is `{value}`, but must be")]);
    }
    workspace.succeeds("TEGULA_WORKERS=' 1' TEGULA_TIME_LIMIT=1e9 TEGULA_MEMORY_LIMIT= tegula run good.mlir -- 1");
}

#[test]
fn a_reproducer_of_version_1_is_replayed() {
    let workspace = workspace();
    workspace.write("saved.mlir", SAMPLE);
    workspace.succeeds("tegula-backend --replay saved.mlir | grep -q vaddss");

    workspace.write("edited.mlir", SAMPLE.replace("addf", "oops"));
    workspace.fails("tegula-backend --replay edited.mlir", 1, &["edited.mlir:11:8: error: custom op 'arith.oops'"]);
    workspace.write("later.mlir", SAMPLE.replace("reproducer: 1", "reproducer: 2"));
    workspace.fails("tegula-backend --replay later.mlir", 1, &["later.mlir:1: this reproducer is version 2"]);
    workspace.fails("tegula-backend --replay good.mlir", 1, &["good.mlir:1: this is not a reproducer"]);
    workspace.fails("tegula-backend --replay absent.mlir", 1, &["cannot read `absent.mlir`"]);
    workspace.fails("tegula-backend --replay", 2, &["Usage: tegula-backend --replay FILE"]);
}
