//! Gives each reduction one result, and a stage of its own if its value matters to the gradient.
//!
//! The adjoint of a read runs the bodies around it again. Left in place, the sum below would be redone for each `k`:
//!
//! ```text
//! y[i, j] = tanh(sum over k of x[i, k] * w[k, j])         t[i, j] = sum over k of x[i, k] * w[k, j]
//!                                                         y[i, j] = tanh(t[i, j])
//! ```

use tegula_dialects::arith::{AddF, AtomicKind, ExtF, TruncF};
use tegula_dialects::graph::{Define, Reduce, Yield};
use tegula_ir::limits::recurse;
use tegula_ir::{Block, Builder, Ir, Mapping, Op, Value};

use crate::nest::{Loop, Slice, body, box_of, inputs, loops, path, top};
use crate::sizes::{Size, define_all, read};
use crate::tidy::tidy;

pub(crate) fn separate(ir: &mut Ir) {
    for op in ir.all::<Reduce>().into_iter().rev() {
        split(&mut Builder::before(ir, op), op);
    }
    tidy(ir);
    lift_all(ir, top(ir));
}

/// Replaces each float result that one op combines with a reduction of that kind.
fn split(b: &mut Builder, op: Op) {
    let reduce: Reduce = b.get(op).expect("it is a reduction");
    if reduce.kind.is_some() && reduce.results.len() == 1 {
        return;
    }
    for (position, result) in b.results(op).enumerate() {
        let Some(kind) = reduce.kind.or_else(|| combined_by(b, &reduce, position)).filter(|kind| kind.is_float())
        else {
            continue;
        };
        let part = Reduce::new(b, kind, &reduce.shape, &reduce.sizes, |b, index| {
            vec![b.clone_body(reduce.body, index, &mut Mapping::default())[position]]
        });
        let mut total = b.value(part);
        let identity = kind.identity(b.ty(result));
        if let Some(&init) = reduce.inits.get(position).filter(|&&init| b.constant(init) != Some(&identity)) {
            total = kind.combine(b, total, init);
        }
        b.replace_uses(result, total);
    }
}

fn combined_by(ir: &Ir, reduce: &Reduce, position: usize) -> Option<AtomicKind> {
    let arguments = ir.arguments(ir.entry(reduce.combiner));
    let (first, second) = (arguments[position], arguments[reduce.results.len() + position]);
    let op = ir.defining_op(ir.yielded(reduce.combiner)[position])?;
    AtomicKind::of(ir, op).filter(|_| ir.operands(op) == [first, second] || ir.operands(op) == [second, first])
}

/// Inner and earlier reductions go first, so that none is copied along with another.
fn lift_all(ir: &mut Ir, block: Block) {
    for op in ir.ops(block).collect::<Vec<_>>() {
        if box_of(ir, op).is_some() {
            recurse(|| lift_all(ir, body(ir, op)));
        }
        if ir.get::<Reduce>(op).is_some_and(|reduce| !may_stay(ir, op, &reduce)) {
            lift(ir, op);
        }
    }
}

fn may_stay(ir: &Ir, op: Op, reduce: &Reduce) -> bool {
    if ir.parent_block(op) == Some(top(ir)) {
        return !reduce.results.iter().any(|ty| ty.is_float());
    }
    let is_stored = |user| ir.is::<Yield>(user) && ir.parent_op(user).is_some_and(|parent| ir.is::<Define>(parent));
    let stays = |result| match reduce.kind {
        Some(AtomicKind::AddF) => is_only_added(ir, result),
        _ => ir.users(result).all(is_stored),
    };
    ir.results(op).all(stays)
}

/// Whether `value` is only added to others on its way to a definition's element or into a sum, so no rule asks for it.
fn is_only_added(ir: &Ir, mut value: Value) -> bool {
    let Some(block) = ir.defining_block(value) else { return false };
    while let Some(user) = ir.users(value).next().filter(|_| ir.has_one_use(value)) {
        if user == ir.terminator(block) {
            let is_sum = |owner| ir.get::<Reduce>(owner).is_some_and(|it| it.kind == Some(AtomicKind::AddF));
            return ir.block_owner(block).is_some_and(|owner| ir.is::<Define>(owner) || is_sum(owner));
        }
        if !(ir.is::<AddF>(user) || ir.is::<ExtF>(user) || ir.is::<TruncF>(user)) {
            break;
        }
        value = ir.result(user);
    }
    false
}

/// Computes `op` before its stage, over the loops that it depends on, unless one of those is ragged.
fn lift(ir: &mut Ir, op: Op) {
    let path = path(ir, op);
    let (stage, around) = (path.first().copied().unwrap_or(op), loops(ir, &path));
    let slice = Slice::of(ir, &inputs(ir, op), &around);
    let used: Vec<Loop> = around.into_iter().filter(|it| slice.uses(it)).collect();
    if used.iter().any(|it| it.is_ragged) {
        return;
    }
    let (b, indices) = (&mut Builder::before(ir, stage), used.iter().map(|it| it.index).collect::<Vec<_>>());
    let size = |it: &Loop| if b.is::<Define>(it.owner) { it.size } else { it.size.at_least_zero(b) };
    let sizes: Vec<Size> = used.iter().map(size).collect();
    let tensors = define_all(b, &sizes, |b, index| {
        let mut mapping = Mapping::default();
        mapping.zip(&indices, index);
        slice.copy(b, stage, &mut mapping);
        let copy = b.clone_op(op, &mut mapping);
        b.results(copy).to_vec()
    });
    let b = &mut Builder::before(ir, op);
    let elements: Vec<Value> = tensors.into_iter().map(|tensor| read(b, tensor, &indices)).collect();
    b.replace(op, &elements);
}
