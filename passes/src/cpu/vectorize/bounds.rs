//! Finds the comparisons that bound a loop's variable, and how many leading iterations pass them all.

use tegula_dialects::arith::{self, Build as _, IntPredicate};
use tegula_ir::{Builder, Mapping, Op, Type, Value};

use super::Loop;
use super::strides::Stride;
use crate::cpu::recompute;

/// The conditions that hold on a leading run of iterations, and a run-time length of that run.
pub(super) fn leading_run(b: &mut Builder, repeat: &Loop) -> Option<(Vec<Value>, Value)> {
    let comparisons: Vec<Op> = b.walk(repeat.op).filter(|&op| b.is::<arith::CmpI>(op)).collect();
    let (mut assumed, mut count, mut at_start) = (Vec::new(), b.index(repeat.trips), Mapping::default());
    let zero = b.index(0);
    at_start.insert(repeat.variable, zero);
    for op in comparisons {
        let arith::CmpI { predicate, lhs, rhs } = b.get(op).expect("listed as one");
        let (predicate, rising, bound) = match (repeat.strides.of(lhs), repeat.strides.of(rhs)) {
            (Stride::Linear(1), Stride::Uniform) => (predicate, lhs, rhs),
            (Stride::Uniform, Stride::Linear(1)) => (predicate.swapped(), rhs, lhs),
            _ => continue,
        };
        let [Some(first), Some(bound)] = [rising, bound].map(|value| recompute(b, repeat.op, value, &mut at_start))
        else {
            continue;
        };
        if let Some(run) = run_length(b, predicate, first, bound) {
            count = b.value(arith::MinUI::new(count, run));
            assumed.push(b.result(op));
        }
    }
    (!assumed.is_empty()).then_some((assumed, count))
}

/// For how many `i` from zero `first + i predicate bound` is sure to hold, as an unsigned `index`.
fn run_length(b: &mut Builder, predicate: IntPredicate, first: Value, bound: Value) -> Option<Value> {
    let ty = b.ty(first);
    let limit = match predicate {
        IntPredicate::Slt | IntPredicate::Sle | IntPredicate::Ult | IntPredicate::Ule => bound,
        // A lower bound that holds at first goes on holding until the value wraps.
        IntPredicate::Sge | IntPredicate::Sgt => b.int(ty, i64::MAX >> (64 - ty.width()?)),
        _ => return None,
    };
    let (holds, room, none) = (b.cmpi(predicate, first, bound), b.subi(limit, first), b.zero(ty));
    let run = b.select(holds, room, none);
    Some(if ty == Type::INDEX { run } else { b.value(arith::IndexCastUI::new(run, Type::INDEX)) })
}
