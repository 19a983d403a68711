//! Tests of the steps that move storage. Each worked case runs on the interpreter before and after.

mod fusing;
mod machine;
mod partitions;
mod pipelines;
mod random;
mod reductions;
mod scratch;

use super::Step;
use crate::testing;
use crate::tree::{LoopName, Program};

/// The loop `S.i`.
fn at(text: &str) -> LoopName {
    let (statement, name) = text.split_once('.').unwrap();
    LoopName { statement: statement.into(), name: name.into() }
}

fn split(inner: &str, factor: u32, outer: &str) -> Step {
    Step::Split { at: at(inner), factor, outer: outer.into() }
}

fn store_at(buffer: &str, inner: &str) -> Step {
    Step::StoreAt { buffer: buffer.into(), at: at(inner) }
}

fn parallelize(inner: &str) -> Step {
    Step::Parallelize { at: at(inner) }
}

#[track_caller]
fn take(program: &mut Program, steps: &[Step]) {
    for step in steps {
        if let Err(error) = program.apply(step) {
            panic!("{step:?}: {error}\n{program}");
        }
    }
}

/// Checks that the steps keep the function's meaning, and make the tree that is `expected`, whatever its indentation.
#[track_caller]
fn gives(text: &str, steps: &[Step], expected: &str) {
    let mut shown = String::new();
    testing::check(text, |program| {
        take(program, steps);
        shown = program.to_string();
    });
    let lines = expected.lines().skip(1);
    let indent = lines.clone().next().map_or(0, |line| line.len() - line.trim_start().len());
    let expected: String = lines.map(|line| format!("{}\n", &line[indent..])).collect();
    assert!(shown == expected, "the steps give:\n{shown}END");
}

/// Checks that the last step is refused for this reason, and changes nothing.
#[track_caller]
fn refuses(text: &str, steps: &[Step], reason: &str) {
    let (last, earlier) = steps.split_last().unwrap();
    let mut program = testing::program(text);
    take(&mut program, earlier);
    let before = program.clone();
    let error = program.apply(last).expect_err("the step is refused");
    assert!(error.message().contains(reason), "{error}");
    assert_eq!(program, before);
}
