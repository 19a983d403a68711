//! Candidates that are wrong, crash or hang.

use std::collections::BTreeSet;
use std::fs;
use std::process::{Child, Command, Stdio};

use tegula::runtime::Buffer;

use crate::processes::{eventually, signal, status, until, until_orphan_exits};
use crate::workspace::Workspace;
use crate::{PRIVATELY, assert_mentions, multiples, workspace};

pub const ARGUMENTS: &str = "-- whole.npy 4000000000000000000";

/// The kernel with just these moods.
pub fn moody(moods: &str) -> String {
    include_str!("moody.mlir").replace("0, 1, 2, 3, 4, 5, 6, 7", moods)
}

#[test]
fn no_misbehaviour_costs_the_search() {
    let (flags, said) = workspace().says(&format!("tegula tune moody.mlir --verbose --budget 600 {ARGUMENTS}"));
    let fates = [
        "MOOD=1: wrong: argument 0 differs in 64 of 64 elements: [0] is 2, not 1",
        "MOOD=2: crashed: the kernel faulted with an invalid memory access",
        "MOOD=3: wrong: the kernel writes past the end of argument 0",
        "MOOD=4: crashed: ",
        "out of sorts",
        "MOOD=5: unfit: ",
        "MOOD=6: timed out: ",
        "MOOD=7: the same code as 1",
        "tried all 8 candidates; 1 unfit; 2 wrong; 2 crashed; 1 timed out; 1 with another's code",
    ];
    assert_mentions(&said, &fates);
    assert_eq!(flags, "-D MOOD=0\n");
}

#[test]
fn the_users_reference_can_overrule_the_default() {
    let workspace = workspace();
    workspace.write("moody.mlir", moody("2, 0, 1"));
    let tune = format!("tegula tune moody.mlir --budget 600 {ARGUMENTS}");
    workspace.fails(
        &format!("{PRIVATELY} TEGULA_NO_CACHE=1 {tune}"),
        1,
        &["the kernel faulted", "that is the default"],
    );
    workspace.says(&format!("tegula run moody.mlir -D MOOD=1 --save right {ARGUMENTS}"));
    let (flags, said) = workspace.says(&tune.replace("--budget", "--expect right --budget"));
    assert_mentions(&said, &["warning: discarded `-D MOOD=0`", "[0] is 1, not 2", "the default was discarded"]);
    assert_eq!(flags, "-D MOOD=1\n");
}

#[test]
fn floats_and_returned_numbers_are_held_to_the_tolerance() {
    let workspace = workspace();
    workspace.save("near/arg0.npy", Buffer::from_slice(&[64], &multiples(3.003, 64)).unwrap());
    let tune = |flags| format!("TEGULA_NO_CACHE=1 tegula tune scale.ttir --expect near {flags} -- 64.npy 3");
    workspace.fails(&tune("--budget 600"), 1, &["differs in", "`--rtol` is 1e-4", "of 3 tried, none works"]);
    workspace.says(&tune("--rtol 2e-3"));

    let function = "func.func @f() -> f64 { %0 = arith.constant ${N}.0e-12 : f64\n return %0 : f64 }";
    workspace.write(
        "returns.mlir",
        format!("// tegula.constant N = 1000000000000, 1000000000001, 1001000000000\n{function}"),
    );
    let (_, said) = workspace.says("tegula tune returns.mlir --budget 600");
    assert_mentions(&said, &["result 0 is 1.001, not 1.0", "all 3 candidates; 1 wrong\n"]);
}

#[test]
fn a_run_that_leaves_no_trace_is_warned_of_and_its_winner_is_not_remembered() {
    let workspace = workspace();
    let (_, said) = workspace.says("tegula tune scale.ttir -- 64.npy 1");
    assert_mentions(&said, &["changes none of these arguments", "cannot be remembered"]);
    assert_eq!(workspace.tuned("tegula run scale.ttir -- 64.npy 3"), None);
}

#[test]
fn a_search_without_a_back_end_has_no_winner() {
    let workspace = workspace();
    let with = |command| format!("TEGULA_NO_CACHE=0 tegula {command} add.mlir -- 64.npy 64.npy 64.npy 64");
    // The default alone needs none, since it is cached.
    workspace.says(&with("run"));
    workspace.fails(&format!("{PRIVATELY} TEGULA_WORKERS=0 {}", with("tune --budget 600")), 1, &["TEGULA_WORKERS"]);
    assert_eq!(workspace.tuned(&with("run")), None);
}

#[test]
fn a_search_needs_neither_a_temporary_folder_nor_the_file_of_its_program() {
    let workspace = workspace();
    workspace.write("moody.mlir", moody("0, 2"));
    workspace.succeeds("mkfifo pipe && cp \"$(command -v tegula)\" .");
    // The pipe opens when the program is running.
    let feed = "{ rm tegula; cat moody.mlir; } > pipe";
    let (flags, said) = workspace.says(&format!("{feed} & TMPDIR=absent ./tegula tune pipe --budget 600 {ARGUMENTS}"));
    assert!(flags == "-D MOOD=0\n" && said.contains("the kernel faulted"), "{said}");
}

/// Starts a search whose default hangs.
fn start_hanging(workspace: &Workspace) -> Child {
    workspace.write("moody.mlir", moody("6, 0"));
    let mut command = Command::new(env!("CARGO_BIN_EXE_tegula"));
    command.args(["tune", "moody.mlir", "--time-limit", "600"]).args(ARGUMENTS.split(' ')).stderr(Stdio::piped());
    command.current_dir(workspace.path("")).env("TEGULA_CACHE_DIR", workspace.path("cache")).spawn().unwrap()
}

/// The child of `tuner` that is busy with a kernel, if it has one.
fn hanging_child(tuner: &Child) -> Option<u32> {
    let is_spinning = |&id: &u32| {
        let is_runner =
            || fs::read_to_string(format!("/proc/{id}/cmdline")).is_ok_and(|line| line.contains("run-candidates"));
        // Its parent, and the ticks that it has run for.
        status(id).is_some_and(|fields| fields[1] == tuner.id().to_string() && fields[11].len() > 1 && is_runner())
    };
    fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).find(is_spinning)
}

#[test]
fn a_hanging_child_does_not_outlive_its_parent() {
    let workspace = workspace();
    let mut tuner = start_hanging(&workspace);
    let child = eventually("the kernel hangs", || hanging_child(&tuner));
    tuner.kill().and_then(|()| tuner.wait()).unwrap();
    until_orphan_exits(child);
}

#[test]
fn a_candidate_whose_process_is_killed_gets_one_more_try() {
    let workspace = workspace();
    let (mut tuner, mut killed) = (start_hanging(&workspace), BTreeSet::new());
    until("the search ends", || {
        killed.extend(hanging_child(&tuner).filter(|&child| signal("KILL", child)));
        tuner.try_wait().unwrap().is_some()
    });
    // On a slow machine, one more may be caught while it loads the batch.
    assert!((2..=3).contains(&killed.len()), "{killed:?}");
    let said = String::from_utf8(tuner.wait_with_output().unwrap().stderr).unwrap();
    assert_mentions(&said, &["error: the process that ran the kernel died (signal: 9"]);
}
