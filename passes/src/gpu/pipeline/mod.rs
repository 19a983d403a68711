//! Copying tiles to shared memory asynchronously, and in loops some iterations ahead.
//!
//! ```text
//! for i in 0..n {                    for i in 0..2 { if i < n { copy x[i] into slot i }  commit }
//!   tile = load x[i]                 for i in 0..n {
//!   shared = convert tile      =>      wait pending 1
//!   dot shared                         if i + 2 < n { copy x[i + 2] into slot (i + 2) % 3 }  commit
//! }                                    dot slot (i % 3)
//!                                    }
//! ```
//!
//! The pass first decides which loads to move and how ([`transfer`]), and what their addresses are made from
//! ([`ahead`]). It then rewrites a copy of the kernel for each number of stages that it considers, and keeps the first
//! that fits in shared memory.

mod ahead;
mod memory;
mod products;
mod schedule;
mod straight;
mod transfer;
mod write;

use rustc_hash::{FxHashMap, FxHashSet};
use tegula_dialects::gpu::Resources;
use tegula_dialects::simt::{SLOT_LIMIT, Window};
use tegula_dialects::{scf, tile};
use tegula_ir::{Ir, Op, Result, pass};

use self::memory::Memory;
use self::schedule::Pipeline;
use self::transfer::Transfer;
pub(super) use self::transfer::keeps_run;
use self::write::BulkStore;
use super::Target;
use super::allocate::Plan;
use super::encoding::laid_out;
use crate::analysis::BlockFacts;
use crate::cleanup::dce;

/// The numbers of stages to try, each with the blocks that must then fit on one multiprocessor. A second block hides more
/// latency than a fourth stage, and a fifth stage hides no more.
const CHOICES: [(u32, u32); 6] = [(4, 2), (3, 2), (4, 1), (3, 1), (2, 1), (1, 1)];

/// The shared memory that the system keeps for each block.
const RESERVED_BYTES: u32 = 1024;

/// Turns the loads that feed shared memory into asynchronous copies, which in a loop run some iterations ahead.
#[pass("simt-pipeline")]
pub(super) fn pipeline(
    ir: &mut Ir,
    /// The GPU.
    #[default("sm_80")]
    target: Target,
    /// The buffers that each load of a loop takes turns in. By default, as many as pay and fit.
    num_stages: Option<u32>,
) -> Result {
    let Some(Resources { warps, .. }) = laid_out(ir)? else { return Ok(()) };
    if let Some(stages) = num_stages.filter(|stages| !(1..=SLOT_LIMIT).contains(stages)) {
        return Err(ir.error(ir.root(), format!("the number of stages must be from 1 to {SLOT_LIMIT}, not {stages}")));
    }
    let candidates = Candidates::new(ir, warps, target);
    let choices = match num_stages {
        _ if candidates.is_empty() => Vec::new(),
        _ if candidates.loops.is_empty() => vec![(1, 2), (1, 1)],
        Some(stages) => vec![(stages, 2), (stages, 1)],
        None => CHOICES.to_vec(),
    };
    let mut trials = FxHashMap::<(u32, bool), (Ir, Plan)>::default();
    for ((stages, blocks), reads_late) in choices.into_iter().flat_map(|choice| [(choice, true), (choice, false)]) {
        let (trial, plan) = trials.entry((stages, reads_late)).or_insert_with(|| {
            let trial = candidates.applied(ir, stages, reads_late);
            let plan = Plan::new(&trial, warps, target);
            (trial, plan)
        });
        if plan.bytes <= ((target.shared_bytes() + RESERVED_BYTES) / blocks - RESERVED_BYTES).into() {
            std::mem::swap(ir, trial);
            return Ok(());
        }
    }
    if let Some((stages, (trial, plan))) =
        num_stages.filter(|&stages| stages > 1).and_then(|stages| Some((stages, trials.get(&(stages, false))?)))
    {
        let error = plan.overflow(trial, target, &format!("with {stages} stages "));
        return Err(error.help("use fewer stages, or smaller tiles"));
    }
    if forget_views(ir) {
        dce(ir);
    }
    Ok(())
}

/// All that could be done to a kernel.
struct Candidates {
    memory: Memory,
    transfers: Vec<Transfer>,
    loops: Vec<Pipeline>,
    stores: Vec<BulkStore>,
}

impl Candidates {
    fn new(ir: &Ir, warps: u32, target: Target) -> Self {
        let memory = Memory::new(ir);
        let facts = (target == Target::Sm90 && !ir.all::<Window>().is_empty()).then(|| ir.analysis::<BlockFacts>());
        let transfer = |op| Transfer::new(ir, op, warps, &memory, facts.as_deref());
        let transfers: Vec<Transfer> = ir.all::<tile::Load>().into_iter().filter_map(transfer).collect();
        let mut by_parent = FxHashMap::<Option<Op>, Vec<Transfer>>::default();
        transfers
            .iter()
            .for_each(|transfer| by_parent.entry(ir.parent_op(transfer.load)).or_default().push(transfer.clone()));
        // Only the innermost is pipelined, since its waits would drain the copies of a loop around it.
        let (mut loops, mut around) = (Vec::new(), FxHashSet::default());
        for op in ir.all::<scf::For>().into_iter().rev() {
            let own = by_parent.remove(&Some(op)).filter(|_| !around.contains(&op));
            if let Some(pipeline) = own.and_then(|own| Pipeline::new(ir, op, own, &memory)) {
                around.extend(ir.ancestors(op));
                loops.push(pipeline);
            }
        }
        let store = |op| BulkStore::new(ir, op, warps, &memory, facts.as_deref()?);
        let stores = ir.all::<tile::Store>().into_iter().filter_map(store).collect();
        let transfers = transfers.into_iter().filter(|transfer| !transfer.is_staged).collect();
        Self { memory, transfers, loops, stores }
    }

    fn is_empty(&self) -> bool {
        self.transfers.is_empty() && self.loops.is_empty() && self.stores.is_empty()
    }

    fn applied(&self, original: &Ir, stages: u32, reads_late: bool) -> Ir {
        let mut ir = original.clone();
        let loops = if stages > 1 { &self.loops[..] } else { &[] };
        let pipelined: FxHashSet<Op> = loops.iter().map(|pipeline| pipeline.op).collect();
        loops.iter().for_each(|pipeline| pipeline.apply(&mut ir, stages));
        let is_outside = |transfer: &&Transfer| !original.ancestors(transfer.load).any(|op| pipelined.contains(&op));
        straight::apply(&mut ir, self.transfers.iter().filter(is_outside), &self.memory, reads_late);
        self.stores.iter().for_each(|store| store.apply(&mut ir));
        forget_views(&mut ir);
        dce(&mut ir);
        ir
    }
}

/// Removes what was kept of views, and tells whether there was any.
fn forget_views(ir: &mut Ir) -> bool {
    let windows = ir.all::<Window>();
    for &op in &windows {
        let value = ir.operands(op)[0];
        ir.replace(op, &[value]);
    }
    !windows.is_empty()
}

/// Whether a program runs the op at most once.
pub(super) fn runs_once(ir: &Ir, op: Op) -> bool {
    let is_entry = |op| {
        let block = ir.parent_block(op);
        block.is_none_or(|block| ir.parent_region(block).is_some_and(|region| ir.entry(region) == block))
    };
    std::iter::once(op).chain(ir.ancestors(op)).all(is_entry)
        && ir.ancestors(op).all(|outer| ir.as_loop(outer).is_none())
}
