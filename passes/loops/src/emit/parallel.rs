//! Making an `affine.parallel` of a body that was written for an `affine.for`.
//!
//! ```text
//! ^body(%i, %sum):                     %all = affine.parallel (%i) = ... reduce ("addf") {
//!   %next = arith.addf %sum, %x          affine.yield %x
//!   affine.yield %next                 }
//!                                      %result = arith.addf %init, %all
//! ```

use tegula_dialects::affine::{Parallel, Span};
use tegula_dialects::arith::AtomicKind;
use tegula_ir::{Builder, Ir, Op, Region, Value};

/// The op that combines `total` with something else to give `next`, if neither has any other use.
fn combiner(ir: &Ir, total: Value, next: Value) -> Option<(Op, AtomicKind)> {
    let op = ir.defining_op(next).filter(|&op| ir.has_one_use(total) && ir.operands(op).contains(&total))?;
    AtomicKind::of(ir, op).filter(|_| ir.has_one_use(next)).map(|kind| (op, kind))
}

/// The loop and the last of each carried value, unless one of those is no plain reduction.
pub(super) fn build(b: &mut Builder, span: &Span, inits: &[Value], body: Region) -> Option<(Op, Vec<Value>)> {
    let block = b.entry(body);
    let (terminator, totals) = (b.terminator(block), b.arguments(block)[1..].to_vec());
    let combiners = totals.iter().zip(b.yielded(body)).map(|(&total, &next)| combiner(b, total, next));
    let combiners: Vec<(Op, AtomicKind)> = combiners.collect::<Option<_>>()?;
    let reductions: Vec<_> = combiners.iter().zip(inits).map(|(&(_, kind), &init)| (kind, b.ty(init))).collect();
    let parallel = b.build(Parallel::new(std::slice::from_ref(span), &reductions, body));
    let mut results = b.results(parallel).to_vec();
    for (position, &(op, kind)) in combiners.iter().enumerate().rev() {
        let part = b.operands(op)[usize::from(b.operands(op)[0] == totals[position])];
        b.set_operand(terminator, position, part);
        if b.constant(inits[position]) == Some(&kind.identity(b.ty(part))) {
            b.erase(op);
        } else {
            b.set_operands(op, &[inits[position], results[position]]);
            b.place(op);
            results[position] = b.result(op);
        }
        b.erase_argument(block, position + 1);
    }
    Some((parallel, results))
}
