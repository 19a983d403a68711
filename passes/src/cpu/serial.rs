//! Parallel loops that stop being so.
//!
//! An `affine.parallel` that is not for the cores runs in order, so code inside it may share memory between iterations.
//! The loop must then no longer promise that they are independent.

use tegula_dialects::affine::{self, Span};
use tegula_dialects::arith;
use tegula_ir::limits::recurse;
use tegula_ir::{Builder, Ir, Op, Type, Value};

/// Replaces an `affine.parallel` with `affine.for` loops. The ops inside stay the same ones.
pub(super) fn run_in_order(ir: &mut Ir, op: Op) {
    let parallel: affine::Parallel = ir.get(op).expect("only such a loop is given");
    let mut b = Builder::before(ir, op);
    let identities = parallel.reductions.iter().zip(&parallel.results).map(|(kind, &ty)| kind.identity(ty));
    let totals: Vec<Value> = identities.map(|value| b.value(arith::Constant { value })).collect();
    let results = nest(&mut b, &parallel, &parallel.spans(), &mut Vec::new(), &totals);
    ir.replace(op, &results);
}

/// Builds the loops inside those whose indices are `point`, and gives the totals after them.
fn nest(
    b: &mut Builder,
    op: &affine::Parallel,
    spans: &[Span],
    point: &mut Vec<Value>,
    totals: &[Value],
) -> Vec<Value> {
    let Some(span) = spans.get(point.len()) else {
        let yielded = b.inline_body(op.body, point);
        let parts = op.reductions.iter().zip(totals).zip(yielded);
        return parts.map(|((kind, &total), value)| kind.combine(b, total, value)).collect();
    };
    let body = b.region(&[&[Type::INDEX], &op.results[..]].concat(), |b, arguments| {
        point.push(arguments[0]);
        let operands = recurse(|| nest(b, op, spans, point, &arguments[1..]));
        b.build(affine::Yield { operands });
    });
    b.values(affine::For::new(span.clone(), totals.to_vec(), body))
}
