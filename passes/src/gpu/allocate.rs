//! Placing buffers in shared memory.
//!
//! A buffer lives from the op that makes it to the last that [holds](super::buffers::holders) it, or to the end of a
//! loop that holds it from outside. In program order, each takes the first aligned gap among those that are still alive.
//! So what follows a pipelined loop reuses its rings.

use rustc_hash::FxHashMap;
use tegula_dialects::gpu::Resources;
use tegula_dialects::simt::{Release, Signals};
use tegula_ir::{Diagnostic, Ir, Op, Result, pass};

use super::Target;
use super::buffers::{alignment, holders, is_stored};
use super::encoding::{laid_out, set_offset};
use super::scratch::buffer_bytes;

/// Scratch space up to this size is not reused by the very next buffer, which would have to wait at a barrier for it.
const SMALL_BYTES: u32 = 1024;

/// Gives each buffer in shared memory an offset, so that those that are alive together do not overlap.
#[pass("simt-allocate-shared")]
pub(super) fn allocate_shared(
    ir: &mut Ir,
    /// The GPU, which limits the total.
    #[default("sm_80")]
    target: Target,
) -> Result {
    let Some(Resources { warps, .. }) = laid_out(ir)? else { return Ok(()) };
    let plan = Plan::new(ir, warps, target);
    if plan.bytes > target.shared_bytes().into() {
        return Err(plan.overflow(ir, target, "").help("use smaller tiles"));
    }
    plan.offsets.iter().for_each(|&(op, offset)| set_offset(ir, op, offset as u32));
    Resources { warps, shared_bytes: plan.bytes as u32 }.set(ir);
    Ok(())
}

/// Where each buffer of a kernel goes.
pub(super) struct Plan {
    offsets: Vec<(Op, u64)>,
    /// The total.
    pub(super) bytes: u64,
    /// The op whose buffer ends last.
    highest: Op,
}

impl Plan {
    pub(super) fn new(ir: &Ir, warps: u32, target: Target) -> Self {
        let buffers = buffers(ir, warps);
        let roomy = Self::place(ir, &buffers, true);
        if roomy.bytes <= target.shared_bytes().into() { roomy } else { Self::place(ir, &buffers, false) }
    }

    fn place(ir: &Ir, buffers: &[Buffer], spares_barriers: bool) -> Self {
        let mut plan = Self { offsets: Vec::new(), bytes: 0, highest: ir.root() };
        // The start and the end of each, in order, with the last position at which it is alive.
        let mut alive = Vec::<(u64, u64, usize)>::new();
        for (number, buffer) in buffers.iter().enumerate() {
            alive.retain(|&(.., last)| last >= buffer.first);
            let (bytes, mut offset) = (u64::from(buffer.bytes), 0);
            let gap = alive.iter().take_while(|&&(start, end, _)| {
                let is_in_the_way = offset + bytes > start;
                offset = if is_in_the_way { end.next_multiple_of(alignment(ir, buffer.op).into()) } else { offset };
                is_in_the_way
            });
            let position = gap.count();
            let is_scratch = |buffer: &Buffer| !ir.results(buffer.op).any(|result| is_stored(ir.ty(result)));
            let lingers = spares_barriers && buffer.bytes <= SMALL_BYTES && is_scratch(buffer);
            let next = buffers.get(number + 1).filter(|&next| lingers && is_scratch(next));
            alive.insert(
                position,
                (offset, offset + bytes, next.map_or(buffer.last, |next| next.first.max(buffer.last))),
            );
            plan.offsets.push((buffer.op, offset));
            if offset + bytes > plan.bytes {
                (plan.bytes, plan.highest) = (offset + bytes, buffer.op);
            }
        }
        plan
    }

    /// The error for a plan that does not fit. `condition` says when that is so.
    pub(super) fn overflow(&self, ir: &Ir, target: Target, condition: &str) -> Diagnostic {
        let (bytes, name, limit) = (self.bytes, target.name(), target.shared_bytes());
        let message =
            format!("{condition}the kernel needs {bytes} bytes of shared memory here, but {name} has {limit}");
        ir.error(self.highest, message)
    }
}

/// An op's buffer, with the span of its life as positions in program order.
struct Buffer {
    op: Op,
    bytes: u32,
    first: usize,
    last: usize,
}

fn buffers(ir: &Ir, warps: u32) -> Vec<Buffer> {
    let ops: Vec<Op> = std::iter::once(ir.root()).chain(ir.walk(ir.root())).collect();
    // Each op's own position, and that of the last op inside it.
    let mut spans = FxHashMap::<Op, (usize, usize)>::default();
    for (position, &op) in ops.iter().enumerate().rev() {
        let blocks = ir.regions(op).iter().flat_map(|&region| ir.blocks(region));
        let end = blocks.filter_map(|&block| Some(spans[&ir.last_op(block)?].1)).max();
        spans.insert(op, (position, end.unwrap_or(position)));
    }
    let buffer = |&op: &Op| {
        let (bytes, block) = (Some(buffer_bytes(ir, op, warps)).filter(|&bytes| bytes > 0)?, ir.parent_block(op)?);
        let holders = holders(ir, op);
        // Branches may run blocks in any order, so a buffer that another block holds lives throughout them all.
        let around = |holder| ir.ancestors(op).find(|&outer| ir.ancestors(holder).any(|other| other == outer));
        let widest = holders.iter().filter_map(|&holder| ir.ancestor_in(block, holder).or_else(|| around(holder)));
        let widen = |(first, last): (usize, usize), holder| (first.min(spans[&holder].0), last.max(spans[&holder].1));
        let (first, last) = widest.fold(spans[&op], widen);
        let is_kept = ir.is::<Signals>(op) && !holders.iter().any(|&holder| ir.is::<Release>(holder));
        Some(Buffer { op, bytes, first, last: if is_kept { usize::MAX } else { last } })
    };
    let mut buffers: Vec<Buffer> = ops.iter().filter_map(buffer).collect();
    buffers.sort_by_key(|buffer| buffer.first);
    buffers
}
