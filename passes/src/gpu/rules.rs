//! What each op asks of layouts.
//!
//! An op works in one layout of its *own*: that of its result or, for a reduction, a split and an op with no result,
//! that of its operands. The layouts of its operands and results all follow from that one.

use tegula_dialects::simt::MmaWait;
use tegula_dialects::tile::{
    Assert, Atomic, Broadcast, CompareAndSwap, Extract, Gather, Join, Load, Print, Range, Reduce, Reshape, Scan, Slice,
    Splat, Split, Store, Transpose,
};
use tegula_ir::{Ir, Op, Traits, Value};

use super::dots::{Factor, Product, Unit};
use super::encoding::shape_of;
use crate::layout::{Layout, Side};

/// Where an op needs a tile to be.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Need {
    Registers(Layout),
    /// In shared memory, in any layout, since threads read elements that others hold.
    Shared,
    /// Wherever tensor cores can take it from.
    Factor(Factor),
}

impl Need {
    pub(super) fn is_met_by(&self, layout: &Layout) -> bool {
        match self {
            Self::Registers(needed) => needed == layout,
            Self::Shared => layout.is_shared(),
            Self::Factor(factor) => factor.accepts(layout),
        }
    }

    /// The distributed layout that meets the need, if one does.
    pub(super) fn in_registers(&self) -> Option<&Layout> {
        match self {
            Self::Registers(layout) => Some(layout),
            Self::Shared => None,
            Self::Factor(factor) => factor.in_registers(),
        }
    }
}

/// Whether the op reaches global memory through its first operand.
pub(super) fn is_access(ir: &Ir, op: Op) -> bool {
    ir.is::<Load>(op) || ir.is::<Store>(op) || ir.is::<Atomic>(op) || ir.is::<CompareAndSwap>(op)
}

/// Whether the op makes a tile out of no other.
pub(super) fn is_source(ir: &Ir, op: Op) -> bool {
    ir.is::<Range>(op)
        || ir.is::<Splat>(op)
        || (ir.operands(op).is_empty() && ir.regions(op).is_empty() && ir.has(op, Traits::Pure))
}

/// Whether all the op's tiles, operands and results alike, are in its own layout.
pub(super) fn keeps_layout(ir: &Ir, op: Op) -> bool {
    ir.has(op, Traits::Elementwise)
        || is_source(ir, op)
        || ir.is::<Scan>(op)
        || ir.is::<Print>(op)
        || ir.is::<Assert>(op)
        || (ir.is::<MmaWait>(op) && ir.operands(op).len() == 1)
}

/// Whether the op's results are made by moving no element from the thread that holds it.
pub(super) fn relabels(ir: &Ir, op: Op) -> bool {
    let keeps_indices = |reshape: Reshape| shape_of(ir.ty(reshape.source)).indexes_like(&shape_of(reshape.result));
    ir.is::<Transpose>(op) || ir.is::<Broadcast>(op) || ir.is::<Join>(op) || ir.get(op).is_some_and(keeps_indices)
}

/// A tile that is in the op's own layout, if the op has tiles and there are rules for it.
pub(super) fn own_tile(ir: &Ir, op: Op) -> Option<Value> {
    let is_tile = |value: &Value| ir.ty(*value).is_tensor();
    let (operand, result) = (ir.operands(op).iter().copied().find(is_tile), ir.results(op).find(is_tile));
    let shares = Product::of(ir, op).is_some() || ir.is::<Gather>(op) || ir.is::<Slice>(op) || ir.is::<Reshape>(op);
    if ir.is::<Reduce>(op) || ir.is::<Split>(op) || ir.is::<Extract>(op) {
        operand
    } else {
        result.or(operand).filter(|_| shares || keeps_layout(ir, op) || relabels(ir, op) || is_access(ir, op))
    }
}

/// What an op in the layout `own` needs of each tile among its operands, by position.
pub(super) fn needs(ir: &Ir, op: Op, own: &Layout) -> Vec<(usize, Need)> {
    let product = Product::of(ir, op);
    let need = |position: usize, operand| {
        if let Some((product, &side)) = product.zip(Side::BOTH.get(position)) {
            return if product.unit == Unit::Thread {
                Need::Shared
            } else {
                Need::Factor(product.factor(ir, side, own))
            };
        }
        let shape = shape_of(ir.ty(operand));
        let layout = if let Some(Transpose { order, .. }) = ir.get(op) {
            let mut inverse: Vec<usize> = (0..order.len()).collect();
            inverse.sort_by_key(|&axis| order[axis]);
            Some(own.transposed(&inverse))
        } else if ir.is::<Reshape>(op) {
            own.reshaped(&shape)
        } else if ir.is::<Broadcast>(op) {
            Some(own.collapsed(&shape))
        } else if ir.is::<Join>(op) {
            Some(own.without(shape.rank()))
        } else {
            let is_shared = ir.is::<Slice>(op) || (ir.is::<Gather>(op) && position == 0);
            (!is_shared).then(|| own.clone())
        };
        layout.map_or(Need::Shared, Need::Registers)
    };
    let tiles = ir.operands(op).iter().enumerate().filter(|&(_, &operand)| ir.ty(operand).is_tensor());
    tiles.map(|(position, &operand)| (position, need(position, operand))).collect()
}

/// The layout of the results of an op in the layout `own`.
pub(super) fn gives(ir: &Ir, op: Op, own: &Layout) -> Layout {
    match ir.get::<Reduce>(op) {
        Some(reduce) => own.without(reduce.axis),
        None if ir.is::<Split>(op) => own.without(own.shape().rank() - 1),
        None => own.clone(),
    }
}

/// The own layout in which an op can take an operand in `layout` as it is, if there is one.
pub(super) fn follows(ir: &Ir, op: Op, position: usize, layout: &Layout) -> Option<Layout> {
    let own_shape = shape_of(ir.ty(own_tile(ir, op)?));
    let own = match ir.get::<Transpose>(op) {
        Some(transpose) => layout.transposed(&transpose.order),
        None if ir.is::<Join>(op) => layout.joined(),
        None if ir.is::<Reshape>(op) => layout.reshaped(&own_shape)?,
        None => layout.clone(),
    };
    let wanted = (position, Need::Registers(layout.clone()));
    (*own.shape() == own_shape && needs(ir, op, &own).contains(&wanted)).then_some(own)
}
