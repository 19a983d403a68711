//! Random pipelines keep their results under random steps.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use tegula_ir::Name;

use super::machine::run;
use super::pipelines::generate;
use crate::steps::Step;
use crate::steps::buffers::{loops_in, owner};
use crate::testing::seeds;
use crate::tree::{LoopName, Node, Program};

/// A step on a loop and a buffer that have to do with each other, and the kind of step that it is.
fn propose(random: &mut Rng, program: &Program, number: usize) -> Option<(&'static str, Step)> {
    let statement = random.choice(program.body.iter().flat_map(Node::statements).collect::<Vec<_>>())?;
    let around = program.loops_around(&program.find_statement(statement.name).unwrap());
    let (path, inner) = random.choice(&around)?;
    let at = LoopName { statement: statement.name, name: inner.name };
    let id = random.choice(statement.loads().chain(statement.target()).collect::<Vec<_>>())?.buffer;
    let (buffer, name) = (program.buffer(id).name, Name::new(&format!("new{number}")));
    let mut order: Vec<usize> = (0..program.buffer(id).sizes.len()).collect();
    random.shuffle(&mut order);
    let owner = owner(program, id);
    if owner != *path && path.contains(&owner) {
        return Some(("slide", Step::StoreAt { buffer, at }));
    }
    Some(match random.u32(..24) {
        0..5 => ("split", Step::Split { at, factor: random.u32(2..5), outer: name }),
        5 => ("reorder", Step::Reorder { statement: at.statement, order: vec![around.last()?.1.name, at.name] }),
        6 if number.is_multiple_of(2) => ("inline", Step::Inline { buffer }),
        6..13 => ("compute-at", Step::ComputeAt { buffer, at }),
        13 => ("store-at", Step::StoreAt { buffer, at }),
        14 => ("expand", Step::Expand { buffer, at }),
        15 | 16 => ("pack", Step::Pack { buffer, at, packed: name, order }),
        17..20 => ("split-reduction", Step::SplitReduction { at, partial: name }),
        _ => ("partition", Step::Partition { at }),
    })
}

fn check_names(program: &Program) {
    let mut statements = BTreeSet::new();
    for (_, node) in program.walk() {
        match node {
            Node::Statement(statement) => {
                assert!(statements.insert(statement.name), "`{}` is repeated", statement.name)
            }
            Node::Loop(outer) => assert!(loops_in(node)[1..].iter().all(|inner| inner.name != outer.name)),
            Node::Guard(_) => {}
        }
    }
    assert_eq!(program.buffers.iter().map(|buffer| buffer.name).collect::<BTreeSet<_>>().len(), program.buffers.len());
}

#[test]
fn random_pipelines_keep_their_results() {
    let seeds = seeds(60);
    let mut taken: BTreeMap<&str, usize> = BTreeMap::new();
    for seed in seeds.clone() {
        let mut random = Rng::with_seed(seed);
        let mut program = generate(&mut random);
        let sizes = [[random.i64(0..3), random.i64(0..3)], [random.i64(3..8), random.i64(3..8)]];
        let expected = sizes.map(|sizes| run(&program, &sizes));
        let mut steps = Vec::new();
        for number in 0..60 {
            let Some((kind, step)) = propose(&mut random, &program, number) else { continue };
            let before = program.clone();
            // The steps that are nearly always legal would crowd out the others.
            let is_spent = ["split", "pack", "partition", "reorder", "expand"].contains(&kind) && number % 6 != 0;
            if steps.len() == 7 || is_spent || program.apply(&step).is_err() {
                continue;
            }
            steps.push(step);
            *taken.entry(kind).or_default() += 1;
            let outputs = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                check_names(&program);
                sizes.map(|sizes| run(&program, &sizes))
            }));
            assert!(
                outputs.is_ok_and(|outputs| outputs == expected),
                "seed {seed}, {sizes:?}: {steps:?}\n{before}\n{program}"
            );
        }
    }
    println!("steps taken: {taken:?}");
    assert!(seeds.count() < 60 || taken.len() == 10, "some kind of step was never legal: {taken:?}");
}
