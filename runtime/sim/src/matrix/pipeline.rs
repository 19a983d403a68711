//! The protocol around `wgmma.mma_async`.
//!
//! ```text
//! (ordinary use of the registers)  wgmma.fence  mma_async ...  commit_group  wait_group  (ordinary use)
//! ```
//!
//! Between the fence and the wait, only other multiplications of the same shape may touch an accumulator, and nothing
//! may touch a fragment of A. The four warps of a warpgroup must go through the same steps with the same descriptors.

use std::collections::VecDeque;

use crate::decode::Instruction;
use crate::fault::FaultKind;
use crate::machine::{ALL, Context, Operation, Outcome, Register, Stop};
use crate::syntax::{self, Form};

/// One warp's multiplications in flight.
#[derive(Default)]
pub(crate) struct Pipeline {
    fences: u32,
    /// Groups are numbered from one. These are the last that was committed, and the last that was waited for.
    committed: u32,
    completed: u32,
    /// For each later group that is not empty, its number and its reads of shared memory.
    reads: VecDeque<(u32, Operation)>,
    /// By register row.
    uses: Vec<Use>,
}

#[derive(Clone, Copy, Default)]
struct Use {
    /// How many fences came before the last ordinary access, and its instruction.
    touched: (u32, u32),
    /// The last group that used the register, and the instruction in it.
    group: u32,
    pc: u32,
    /// That instruction's N and K, if the register was its accumulator.
    shape: Option<[u16; 2]>,
}

impl Pipeline {
    fn use_of(&mut self, row: u32) -> &mut Use {
        if self.uses.len() <= row as usize {
            self.uses.resize(row as usize + 1, Use::default());
        }
        &mut self.uses[row as usize]
    }
}

#[cold]
fn in_flight(context: &Context, earlier: Use, access: &str) -> Stop {
    let role = if earlier.shape.is_some() { "the accumulator" } else { "a fragment of A" };
    let message = format!("{access} {role} of a `wgmma` that no `wgmma.wait_group` has completed");
    context.fault(FaultKind::Race, context.first_lane(), message).and(context.thread(0), earlier.pc)
}

/// What an instruction may do with registers that are in flight.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Ordinary,
    /// `mov {low, high}, word`. Triton splits `f16` accumulators before their wait, which `ptxas` takes for a mere
    /// naming of the halves. So those are in flight as the word is.
    Split,
    /// A `wgmma`, which makes its own checks.
    Multiply,
}

impl Role {
    pub fn of(instruction: &syntax::Instruction) -> Self {
        match (instruction.name, instruction.operands.first().map(|operand| &operand.form)) {
            ("wgmma", _) => Self::Multiply,
            ("mov", Some(Form::Vector(_))) => Self::Split,
            _ => Self::Ordinary,
        }
    }
}

/// Runs before each instruction of a warp, from its first `wgmma.fence` on.
pub(crate) fn check_registers(context: &mut Context) -> Outcome {
    let Instruction { role, reads, writes, .. } = context.instruction();
    let pipeline = &mut context.warp.asynchronous.pipeline;
    match (role, &reads[..]) {
        (Role::Multiply, _) => Ok(()),
        (Role::Split, &[word]) if pipeline.use_of(word).shape.is_some() => {
            let whole = *pipeline.use_of(word);
            if whole.group <= pipeline.completed {
                touch(context, reads, "a read of")?;
            }
            touch(context, writes, "a write to")?;
            for &half in writes {
                let half = context.warp.asynchronous.pipeline.use_of(half);
                *half = Use { touched: half.touched, ..whole };
            }
            Ok(())
        }
        _ => touch(context, reads, "a read of").and_then(|()| touch(context, writes, "a write to")),
    }
}

#[inline]
fn touch(context: &mut Context, rows: &[u32], access: &str) -> Outcome {
    let pipeline = &mut context.warp.asynchronous.pipeline;
    let (fences, completed) = (pipeline.fences, pipeline.completed);
    for &row in rows {
        let usage = pipeline.use_of(row);
        usage.touched = (fences, context.pc);
        if usage.group > completed {
            let earlier = *usage;
            return Err(in_flight(context, earlier, access));
        }
    }
    Ok(())
}

pub(super) fn fence(context: &mut Context) -> Outcome {
    keep_step(context, [0; 2])?;
    context.warp.asynchronous.pipeline.fences += 1;
    context.warp.is_watched = true;
    Ok(())
}

/// Puts a multiplication's registers in flight, and gives the operation that its reads of shared memory belong to.
pub(super) fn issue(
    context: &mut Context,
    descriptors: [u64; 2],
    accumulator: &[Register],
    fragments: &[Register],
    shape: [usize; 2],
) -> Outcome<Operation> {
    keep_step(context, descriptors)?;
    let Pipeline { fences, committed, completed, .. } = context.warp.asynchronous.pipeline;
    if fences == 0 {
        return Err(context.fault(FaultKind::Race, 0, "no `wgmma.fence` comes before the warp's first `wgmma`"));
    }
    let group = committed + 1;
    for (registers, shape) in [(accumulator, Some(shape.map(|size| size as u16))), (fragments, None)] {
        for register in registers {
            let usage = context.warp.asynchronous.pipeline.use_of(register.row);
            let earlier = std::mem::replace(usage, Use { group, pc: context.pc, shape, ..*usage });
            if earlier.group > completed && earlier.shape != shape {
                return Err(in_flight(context, earlier, "a use in another role or shape of"));
            }
            if earlier.touched.0 == fences {
                let message = "no `wgmma.fence` comes between a `wgmma` and an earlier access to one of its registers";
                return Err(context.fault(FaultKind::Race, 0, message).and(context.thread(0), earlier.touched.1));
            }
        }
    }
    let reads = &mut context.warp.asynchronous.pipeline.reads;
    if reads.back().is_none_or(|&(last, _)| last != group) {
        reads.push_back((group, context.block.order.begin_operation()));
    }
    Ok(reads[reads.len() - 1].1)
}

pub(super) fn commit(context: &mut Context) -> Outcome {
    keep_step(context, [0; 2])?;
    context.warp.asynchronous.pipeline.committed += 1;
    Ok(())
}

pub(super) fn wait(context: &mut Context, pending: u32) -> Outcome {
    keep_step(context, [0; 2])?;
    let pipeline = &mut context.warp.asynchronous.pipeline;
    pipeline.completed = pipeline.completed.max(pipeline.committed.saturating_sub(pending));
    while let Some((_, operation)) = pipeline.reads.pop_front_if(|(group, _)| *group <= pipeline.completed) {
        context.block.order.complete(operation, ALL);
    }
    Ok(())
}

/// For each warpgroup of a block, the steps that some of its warps have taken and others have not.
#[derive(Default)]
pub(crate) struct Warpgroups(Vec<Steps>);

#[derive(Default)]
struct Steps {
    open: VecDeque<Step>,
    /// How many of them each warp has taken.
    taken: [usize; 4],
}

#[derive(Clone, Copy)]
struct Step {
    /// The thread that took it first.
    thread: u32,
    pc: u32,
    descriptors: [u64; 2],
}

/// Checks that the warp's next step is that of the rest of its warpgroup.
fn keep_step(context: &mut Context, descriptors: [u64; 2]) -> Outcome {
    context.whole_warp()?;
    let own = Step { thread: context.thread(0), pc: context.pc, descriptors };
    let (groups, warp) = (&mut context.block.asynchronous.warpgroups.0, context.warp.index as usize);
    groups.resize_with(groups.len().max(warp / 4 + 1), Steps::default);
    let Steps { open, taken } = &mut groups[warp / 4];
    if taken[warp % 4] == open.len() {
        open.push_back(own);
    }
    let first = open[taken[warp % 4]];
    taken[warp % 4] += 1;
    if !taken.contains(&0) {
        open.pop_front();
        taken.iter_mut().for_each(|count| *count -= 1);
    }
    let (kind, message) = match (first.pc == own.pc, first.descriptors == descriptors) {
        (true, true) => return Ok(()),
        (true, false) => (FaultKind::Undefined, "the warps of a warpgroup give a `wgmma` different descriptors"),
        (false, _) => (FaultKind::DivergentBarrier, "the warps of a warpgroup run different `wgmma` instructions"),
    };
    Err(context.fault(kind, 0, message).and(first.thread, first.pc))
}

impl Warpgroups {
    /// Checks, when the block ends, that no warp has left a step out.
    pub fn finish(&self) -> Outcome {
        let Some(step) = self.0.iter().find_map(|steps| steps.open.front()) else { return Ok(()) };
        let message = "not all four warps of a warpgroup run this `wgmma` instruction";
        Err(Stop::fault(FaultKind::DivergentBarrier, step.thread, step.pc, message))
    }
}
