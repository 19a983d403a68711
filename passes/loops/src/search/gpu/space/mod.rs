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

use super::Gpu;
use crate::search::nest::Nest;
use crate::search::parts::writes;
use crate::search::{Choice, Decision, Draft, Space};
use crate::steps::Step;
use crate::tree::{BufferId, LoopName, Mode, Node, Program, Statement};

impl Space for Gpu {
    fn decisions(&self, part: &Draft) -> Vec<Decision> {
        let gpu = *self;
        let placings = move |draft: &Draft| {
            draft.producers().into_iter().map(|producer| placing(gpu, producer.stage, producer.nests)).collect()
        };
        part.stages().into_iter().map(inlining).chain([Decision::then(placings)]).collect()
    }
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
