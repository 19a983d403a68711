//! What there is to decide on a GPU, from the largest question to the smallest.
//!
//! | Decision | In | Steps |
//! |---|---|---|
//! | Which stages exist, and which are computed in their consumer's blocks | here | `inline`, `compute-at` |
//! | Which loops stay on the host, and which make a grid | `grids` | `distribute`, `store-at`, `contract`, `split-reduction`, `skew`, `blocks` |
//! | How a grid is tiled, and what a block stages in shared memory | `tiles` | `split`, `reorder`, `fuse`, `pack` |
//! | Which other loops the threads of a block share | `threads` | `split`, `threads` |

mod grids;
mod threads;
mod tiles;

use std::collections::BTreeSet;

use indexmap::IndexSet;
use tegula_ir::Name;

use super::Gpu;
use crate::search::nest::Nest;
use crate::search::{Choice, Decision, Draft, Space};
use crate::steps::Step;
use crate::tree::{BufferId, LoopName, Mode, Node, Program, Statement, Storage};

impl Space for Gpu {
    /// Nodes that share a stage are one part.
    fn parts(&self, program: &Program) -> Vec<Decision> {
        let used: Vec<_> = program.body.iter().map(|node| stages(program, node, true)).collect();
        let (mut parts, mut start, mut open) = (Vec::new(), 0, BTreeSet::<BufferId>::new());
        for position in 0..program.body.len() {
            open.extend(&used[position]);
            if used[position + 1..].iter().flatten().all(|stage| !open.contains(stage)) {
                let nodes = &program.body[std::mem::replace(&mut start, position + 1)..=position];
                parts.extend((!Nest::among(nodes, 0).is_empty()).then(|| part(*self, program, nodes)));
            }
        }
        parts
    }
}

/// The local arrays of the whole program that `node` writes, and perhaps those that it reads.
fn stages(program: &Program, node: &Node, with_reads: bool) -> Vec<BufferId> {
    let is_stage = |id: &BufferId| {
        let buffer = program.buffer(*id);
        buffer.storage == Storage::Local && !buffer.sizes.is_empty() && program.locals.contains(id)
    };
    let accesses =
        node.statements().into_iter().flat_map(|each| each.loads().filter(|_| with_reads).chain(each.target()));
    accesses.map(|access| access.buffer).filter(is_stage).collect()
}

/// Consumers go first, since their blocks are where producers may go.
fn part(gpu: Gpu, program: &Program, nodes: &[Node]) -> Decision {
    let written: IndexSet<BufferId> = nodes.iter().rev().flat_map(|node| stages(program, node, false)).collect();
    let own: BTreeSet<Name> = nodes.iter().flat_map(Node::statements).map(|statement| statement.name).collect();
    let nests = Decision::then(move |program| {
        let is_own = |node: &&Node| node.statements().iter().any(|statement| own.contains(&statement.name));
        let nodes: Vec<&Node> = program.body.iter().rev().filter(is_own).collect();
        let stage = |node: &Node| stages(program, node, false).first().copied();
        let groups = nodes.chunk_by(|first, second| stage(first).is_some() && stage(first) == stage(second));
        let heads =
            |group: &[&Node]| group.iter().flat_map(|node| Nest::among(std::slice::from_ref(node), 0)).collect();
        groups.map(|group| placing(gpu, stage(group[0]), heads(group))).collect()
    });
    Decision::then(move |_| written.iter().map(|&stage| inlining(stage)).chain([nests.clone()]).collect())
}

fn writes(statement: &Statement, stage: BufferId) -> bool {
    statement.target().is_some_and(|target| target.buffer == stage)
}

fn readers(program: &Program, stage: BufferId) -> Vec<&Statement> {
    let statements = program.body.iter().flat_map(Node::statements);
    statements.filter(|each| !writes(each, stage) && each.loads().any(|load| load.buffer == stage)).collect()
}

/// Arithmetic is cheap beside a launch, so the guess is to inline what is only copied, or is read in one place.
fn inlining(stage: BufferId) -> Decision {
    Decision::new(move |draft| {
        let program = draft.program();
        let reads = readers(program, stage).into_iter().flat_map(Statement::loads).filter(|load| load.buffer == stage);
        let mut writers = program.body.iter().flat_map(Node::statements).filter(|each| writes(each, stage));
        let mut choices = vec![Choice::steps([]), Choice::steps([Step::Inline { buffer: program.buffer(stage).name }])];
        if reads.count() <= 1 || writers.all(|writer| writer.loads().count() <= 1) {
            choices.reverse();
        }
        choices
    })
}

/// Whether the nests `heads`, which write `stage` if they write any, get grids of their own.
fn placing(gpu: Gpu, stage: Option<BufferId>, heads: Vec<Nest>) -> Decision {
    Decision::new(move |draft| {
        let mut choices = vec![Choice::steps([]).then(heads.iter().map(|&nest| grids::decision(gpu, nest)))];
        if let Some((stage, (at, depth))) = stage.and_then(|stage| Some((stage, block_of_readers(draft, stage)?))) {
            let step = Step::ComputeAt { buffer: draft.program().buffer(stage).name, at };
            choices
                .push(Choice::steps([step]).then(heads.iter().map(|&nest| threads::decision(Nest { depth, ..nest }))));
        }
        choices
    })
}

/// The innermost `blocks` loop around the first reader of `stage`, and how many loops are around its body.
fn block_of_readers(draft: &Draft, stage: BufferId) -> Option<(LoopName, usize)> {
    let statement = readers(draft.program(), stage).first()?.name;
    let around = draft.program().loops_around(&draft.program().find_statement(statement).ok()?);
    let position = around.iter().rposition(|(_, inner)| matches!(inner.mode, Mode::Blocks(_)))?;
    Some((LoopName { statement, name: around[position].1.name }, position + 1))
}
