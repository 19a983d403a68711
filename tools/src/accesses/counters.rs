//! Bounds on the integers that loops carry, which a data-flow analysis alone gives up on.
//!
//! Each bound is proved from the ranges that are known so far, and then written into the loop as a clamp that changes
//! nothing, for the next analysis to see. After `offsets += 64` in a loop of at most 10 turns, say, the offsets that a
//! turn starts with are at most 576 above the first.

use tegula_dialects::arith::{self, Build as _, IntPredicate};
use tegula_dialects::scf;
use tegula_ir::{Builder, Ir, Point, Region, Type, Value};
use tegula_passes::analysis::BlockFacts;

/// The least and the greatest value.
pub(super) type Range = [i128; 2];

pub(super) fn range(ir: &Ir, value: Value) -> Range {
    <[i64; 2]>::from(ir.analysis::<BlockFacts>().of(value).range().into_inner()).map(i128::from)
}

/// Outer loops go first, since inner ones start from what they carry.
pub(super) fn bound(ir: &mut Ir) {
    for op in ir.all_ops() {
        let stepped = ir.get(op).map(|repeat: scf::For| (repeat.body, stepped(ir, &repeat)));
        let tested = || ir.get(op).map(|repeat: scf::While| (repeat.after, tested(ir, &repeat).into_iter().collect()));
        if let Some((body, bounds)) = stepped.or_else(tested) {
            bounds.into_iter().for_each(|(value, range)| clamp(ir, body, value, range));
        }
    }
}

/// The ranges of what a `for` loop carries and only adds to.
fn stepped(ir: &Ir, repeat: &scf::For) -> Vec<(Value, Range)> {
    let [[first, _], [_, end], [step, _]] = [repeat.lower, repeat.upper, repeat.step].map(|bound| range(ir, bound));
    let steps = (end - first - 1).max(0) / step.max(1);
    let bound = |((&carried, &initial), &next): ((&Value, &Value), &Value)| {
        let add: arith::AddI = ir.def(next).filter(|_| ir.ty(next).element() == Type::I32 && !repeat.unsigned)?;
        let stride = [(add.lhs, add.rhs), (add.rhs, add.lhs)].into_iter().find(|&(own, _)| own == carried)?.1;
        let ([low, high], [down, up]) = (range(ir, initial), range(ir, stride));
        Some((carried, [low + steps * down.min(0), high + steps * up.max(0)]))
    };
    let carried = ir.arguments(ir.entry(repeat.body))[1..].iter();
    carried.zip(&repeat.inits).zip(ir.yielded(repeat.body)).filter_map(bound).collect()
}

/// The range, in the body of a `while` loop, of the counter that its condition holds below a limit.
fn tested(ir: &Ir, repeat: &scf::While) -> Option<(Value, Range)> {
    let scf::Condition { condition, arguments } = ir.get(ir.terminator(ir.entry(repeat.before)))?;
    let arith::CmpI { predicate, lhs, rhs } = ir.def(condition)?;
    let (counter, limit) = match predicate {
        IntPredicate::Slt | IntPredicate::Sle => (lhs, rhs),
        IntPredicate::Sgt | IntPredicate::Sge => (rhs, lhs),
        _ => return None,
    };
    let position = arguments.iter().position(|&passed| passed == counter && ir.ty(passed) == Type::I32)?;
    Some((ir.arguments(ir.entry(repeat.after))[position], [i32::MIN.into(), range(ir, limit)[1]]))
}

/// Puts `range` on an argument of `body`, unless that is more than an `i32` holds.
fn clamp(ir: &mut Ir, body: Region, value: Value, range: Range) {
    let [Ok(least), Ok(greatest)] = range.map(i32::try_from) else { return };
    let start = Point::Start(ir.entry(body));
    let b = &mut Builder::new(ir, start, Default::default());
    let [least, greatest] = [least, greatest].map(|end| b.int(b.ty(value), end.into()));
    let raised = b.maxsi(value, least);
    let (clamped, own) = (b.minsi(raised, greatest), b.defining_op(raised));
    b.replace_uses_if(value, clamped, |_, at| Some(at.op) != own);
}
