//! The ways in which iterations of a parallel loop may share an element that one of them writes.

use tegula_ir::interp::Touch;

use crate::{llvm, memref, tile};

/// Whether two iterations may touch one element in these ways.
pub(crate) fn tolerates(earlier: Touch, later: Touch) -> bool {
    // The interpreter fills a global when it is first asked for, but a program finds it filled from the start.
    let is_initial_value = earlier.ir.is::<memref::GetGlobal>(earlier.op);
    is_initial_value || (is_atomic(earlier) && is_atomic(later)) || (is_lane_store(earlier) && is_lane_store(later))
}

fn is_atomic(Touch { ir, op, .. }: Touch) -> bool {
    ir.is::<memref::AtomicRmw>(op)
        || ir.is::<memref::GenericAtomicRmw>(op)
        || ir.is::<tile::Atomic>(op)
        || ir.is::<tile::CompareAndSwap>(op)
        || ir.is::<llvm::AtomicRmw>(op)
        || ir.is::<llvm::CmpXchg>(op)
        || ir.get::<tile::Load>(op).is_some_and(|load| load.ordering.is_some())
        || ir.get::<tile::Store>(op).is_some_and(|store| store.ordering.is_some())
        || ir.get::<llvm::Load>(op).is_some_and(|load| load.ordering.is_some())
        || ir.get::<llvm::Store>(op).is_some_and(|store| store.ordering.is_some())
}

/// Whether it is what a lane of a `tile.store` or a `tile.write` becomes. Of several with one address, any may win.
fn is_lane_store(Touch { ir, op, writes, .. }: Touch) -> bool {
    let is_window = |&value| ir.defining_op(value).is_some_and(|view| ir.is::<tile::Buffer>(view));
    writes && (ir.is::<llvm::Store>(op) || ir.operands(op).iter().any(is_window))
}
