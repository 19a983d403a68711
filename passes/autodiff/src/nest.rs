//! Questions about the loops around an op. A *stage* is an op at the top level of the function.

use rustc_hash::FxHashSet;
use tegula_dialects::graph::{Define, Reduce, Scatter};
use tegula_ir::{Block, Builder, Ir, Mapping, Op, Value};

use crate::sizes::Size;

/// One index of a definition, a reduction or a scatter.
#[derive(Clone, Copy)]
pub(crate) struct Loop {
    pub(crate) owner: Op,
    pub(crate) index: Value,
    pub(crate) size: Size,
    /// Whether the size is computed inside another loop.
    pub(crate) is_ragged: bool,
}

/// The function's one block.
pub(crate) fn top(ir: &Ir) -> Block {
    body(ir, ir.root())
}

pub(crate) fn body(ir: &Ir, op: Op) -> Block {
    ir.entry(ir.regions(op)[0])
}

pub(crate) fn yielded(ir: &Ir, op: Op) -> Vec<Value> {
    ir.yielded(ir.regions(op)[0]).to_vec()
}

/// Whether `value` is outside every loop.
pub(crate) fn is_fixed(ir: &Ir, value: Value) -> bool {
    ir.defining_block(value) == Some(top(ir))
}

/// The sizes of the op's indices, if it is one that has indices.
pub(crate) fn box_of(ir: &Ir, op: Op) -> Option<Vec<Size>> {
    if let Some(define) = ir.get::<Define>(op) {
        return Some(Size::list(define.shape()?, &define.sizes));
    }
    if let Some(scatter) = ir.get::<Scatter>(op) {
        return Some(Size::list(&scatter.shape, &scatter.sizes));
    }
    ir.get::<Reduce>(op).map(|reduce| Size::list(&reduce.shape, &reduce.sizes))
}

/// The ops around `op`, from its stage inwards.
pub(crate) fn path(ir: &Ir, op: Op) -> Vec<Op> {
    let mut path: Vec<Op> = ir.ancestors(op).skip(1).filter(|&outer| outer != ir.root()).collect();
    path.reverse();
    path
}

/// The indices of each of `ops`, in order.
pub(crate) fn loops(ir: &Ir, ops: &[Op]) -> Vec<Loop> {
    let of = |&owner: &Op| {
        let pairs = ir.arguments(body(ir, owner)).iter().zip(box_of(ir, owner).unwrap_or_default());
        pairs.map(move |(&index, size)| Loop {
            owner,
            index,
            size,
            is_ragged: size.dynamic().is_some_and(|size| !is_fixed(ir, size)),
        })
    };
    ops.iter().flat_map(of).collect()
}

/// The operands of the op, and what its regions use from outside it.
pub(crate) fn inputs(ir: &Ir, op: Op) -> Vec<Value> {
    let used = ir.walk(op).flat_map(|inner| ir.operands(inner)).filter(|&&value| !ir.is_defined_inside(value, op));
    ir.operands(op).iter().chain(used).copied().collect()
}

/// All that some values are computed from, inside their stage.
pub(crate) struct Slice {
    values: FxHashSet<Value>,
}

impl Slice {
    /// The index of a ragged loop counts as computed from its size.
    pub(crate) fn of(ir: &Ir, values: &[Value], around: &[Loop]) -> Self {
        let (mut seen, mut pending) = (FxHashSet::default(), values.to_vec());
        while let Some(value) = pending.pop() {
            if is_fixed(ir, value) || !seen.insert(value) {
                continue;
            }
            match ir.defining_op(value) {
                Some(op) => pending.extend(inputs(ir, op)),
                None => pending.extend(around.iter().find(|it| it.index == value).and_then(|it| it.size.dynamic())),
            }
        }
        Self { values: seen }
    }

    pub(crate) fn uses(&self, index: &Loop) -> bool {
        self.values.contains(&index.index)
    }

    /// Copies its ops out of `stage`. `mapping` has the indices that it uses.
    pub(crate) fn copy(&self, b: &mut Builder, stage: Op, mapping: &mut Mapping) {
        let ops: Vec<Op> = b.walk(stage).filter(|&op| b.results(op).any(|it| self.values.contains(&it))).collect();
        for op in ops {
            b.clone_op(op, mapping);
        }
    }
}
