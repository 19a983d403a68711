//! Placing buffers in shared memory.
//!
//! A buffer lives from the op that writes it to its last reader, or to the end of a loop that reads it from outside.
//! In program order, each takes the first gap among those that are still alive.

use rustc_hash::FxHashMap;
use tegula_dialects::gpu::Resources;
use tegula_ir::{Ir, Op, Result, pass};

use super::Target;
use super::encoding::{is_shared, laid_out, set_offset};
use super::scratch::buffer_bytes;

/// Gives each buffer in shared memory an offset, so that those that are alive together do not overlap.
#[pass("simt-allocate-shared")]
pub(super) fn allocate_shared(
    ir: &mut Ir,
    /// The GPU, which limits the total.
    #[default("sm_80")]
    target: Target,
) -> Result {
    let Some(Resources { warps, .. }) = laid_out(ir)? else { return Ok(()) };
    let (mut alive, mut total) = (Vec::<(Buffer, u32)>::new(), 0);
    for buffer in buffers(ir, warps) {
        alive.retain(|(other, _)| other.last >= buffer.first);
        let mut offset = 0;
        let gap = alive.iter().take_while(|(other, start)| {
            let is_in_the_way = offset + buffer.bytes > *start;
            offset = if is_in_the_way { start + other.bytes } else { offset };
            is_in_the_way
        });
        let position = gap.count();
        total = total.max(offset + buffer.bytes);
        if total > target.shared_bytes() {
            let (name, limit) = (target.name(), target.shared_bytes());
            let message = format!("the kernel needs {total} bytes of shared memory here, but {name} has {limit}");
            return Err(ir.error(buffer.op, message).help("use smaller tiles"));
        }
        set_offset(ir, buffer.op, offset);
        alive.insert(position, (buffer, offset));
    }
    Resources { warps, shared_bytes: total }.set(ir);
    Ok(())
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
        let readers = ir.results(op).filter(|&result| is_shared(ir.ty(result))).flat_map(|result| ir.users(result));
        // Branches may run blocks in any order, so a buffer that another block reads lives throughout them all.
        let holders = readers.filter_map(|reader| ir.ancestor_in(block, reader).or(ir.parent_op(op)));
        let widen = |(first, last): (usize, usize), holder| (first.min(spans[&holder].0), last.max(spans[&holder].1));
        let (first, last) = holders.fold(spans[&op], widen);
        Some(Buffer { op, bytes, first, last })
    };
    let mut buffers: Vec<Buffer> = ops.iter().filter_map(buffer).collect();
    buffers.sort_by_key(|buffer| buffer.first);
    buffers
}
