//! Candidates that are wrong, crash or hang.

use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use tegula::runtime::Buffer;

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
fn a_run_that_leaves_no_trace_is_warned_of() {
    assert_mentions(&workspace().says("tegula tune scale.ttir -- 64.npy 1").1, &["changes none of these arguments"]);
}

/// The fields of a process's `stat` from its state on, while there is such a process.
fn status(id: &str) -> Option<Vec<String>> {
    let text = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    Some(text.rsplit_once(") ")?.1.split(' ').map(String::from).collect())
}

fn wait_for<T>(what: &str, mut find: impl FnMut() -> Option<T>) -> T {
    let mut polls = (0..6000).inspect(|_| thread::sleep(Duration::from_millis(20)));
    polls.find_map(|_| find()).unwrap_or_else(|| panic!("waited in vain for {what}"))
}

#[test]
fn a_hanging_child_does_not_outlive_its_parent() {
    let workspace = workspace();
    workspace.write("moody.mlir", moody("6, 0"));
    let mut command = Command::new(env!("CARGO_BIN_EXE_tegula"));
    command.args(["tune", "moody.mlir", "--time-limit", "200"]).args(ARGUMENTS.split(' ')).stderr(Stdio::null());
    let mut parent =
        command.current_dir(workspace.path("")).env("TEGULA_CACHE_DIR", workspace.path("cache")).spawn().unwrap();
    let is_spinning = |id: &String| {
        let is_runner =
            || fs::read_to_string(format!("/proc/{id}/cmdline")).is_ok_and(|line| line.contains("run-candidates"));
        // Its parent, and the ticks that it has run for.
        status(id).is_some_and(|fields| fields[1] == parent.id().to_string() && fields[11].len() > 1 && is_runner())
    };
    let processes =
        || fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let child = wait_for("the kernel to hang", || processes().find(is_spinning));
    parent.kill().and_then(|()| parent.wait()).unwrap();
    wait_for("the child to end", || status(&child).is_none_or(|fields| fields[0] == "Z").then_some(()));
}
