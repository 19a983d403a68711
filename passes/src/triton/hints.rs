//! Triton's promises about values: `tl.multiple_of`, `tl.max_contiguous`, `tl.max_constancy` and `tl.assume`.
//!
//! The first three are attributes of the op that gives the value. Each promise becomes a `simt.hint` in front of the
//! value's uses, which no rewrite of that op can lose.

use tegula_dialects::arith::{CmpI, IntPredicate, RemSI, RemUI};
use tegula_dialects::llvm::Assume;
use tegula_dialects::simt::Hint;
use tegula_ir::{Attr, Builder, Ir, Op, Result, Value, pass};

/// Removes the promises that only the way to a GPU has a use for.
#[pass("simt-drop-hints")]
pub(crate) fn drop_hints(ir: &mut Ir) -> Result {
    for op in ir.all::<Hint>() {
        ir.replace(op, &[ir.operands(op)[0]]);
    }
    Ok(())
}

pub(super) fn keep_hints(kernel: &mut Ir) {
    for op in kernel.all_ops() {
        if let Some(hint) = attached(kernel, op).or_else(|| assumed(kernel, kernel.get::<Assume>(op)?.condition)) {
            let hint = Builder::after(kernel, op).build(hint);
            take_later_uses(kernel, hint);
        }
    }
}

/// Makes the uses of a hint's source that come after the hint go through it.
pub(super) fn take_later_uses(kernel: &mut Ir, hint: Op) {
    let block = kernel.parent_block(hint).expect("the hint is in the kernel");
    let is_later =
        |ir: &Ir, user: Op| ir.ancestor_in(block, user).is_some_and(|user| user != hint && ir.is_before(hint, user));
    kernel.replace_uses_if(kernel.operands(hint)[0], kernel.result(hint), |ir, at| is_later(ir, at.op));
}

/// What the op's attributes promise about its result.
fn attached(ir: &Ir, op: Op) -> Option<Hint> {
    let source = ir.results(op).next().filter(|_| ir.results(op).len() == 1)?;
    let count = ir.ty(source).rank().max(1);
    let list = |name| {
        let numbers: Vec<i64> = match ir.attr(op, name)? {
            Attr::Dense(_, numbers) => numbers.iter().map(|&bits| (bits as i32).into()).collect(),
            number => vec![number.as_int()?],
        };
        let numbers = if let [only] = numbers[..] { vec![only; count] } else { numbers };
        (numbers.len() == count && numbers.iter().all(|&number| number > 0)).then_some(numbers)
    };
    let [contiguity, constancy, divisibility] = ["tt.contiguity", "tt.constancy", "tt.divisibility"].map(list);
    let promises = contiguity.is_some() || constancy.is_some() || divisibility.is_some();
    promises.then(|| Hint { contiguity, constancy, divisibility, ..Hint::new(source) })
}

/// What an assumption such as `x >= 0` or `x % 16 == 0` promises about `x`.
pub fn assumed(ir: &Ir, condition: Value) -> Option<Hint> {
    let CmpI { predicate, lhs, rhs } = ir.def(condition)?;
    let at_least = |source: Value, least| Some(Hint { least: Some(least), ..Hint::new(source) });
    match (predicate, ir.constant_int(lhs), ir.constant_int(rhs)) {
        (IntPredicate::Sge, None, Some(bound)) => at_least(lhs, bound),
        (IntPredicate::Sgt, None, Some(bound)) => at_least(lhs, bound.checked_add(1)?),
        (IntPredicate::Sle, Some(bound), None) => at_least(rhs, bound),
        (IntPredicate::Slt, Some(bound), None) => at_least(rhs, bound.checked_add(1)?),
        (IntPredicate::Eq, None, Some(0)) => {
            let remainder = ir.defining_op(lhs).filter(|&op| ir.is::<RemSI>(op) || ir.is::<RemUI>(op))?;
            let &[source, divisor] = ir.operands(remainder) else { return None };
            let divisor = ir.constant_int(divisor).filter(|&divisor| divisor > 0)?;
            Some(Hint { divisibility: Some(vec![divisor]), ..Hint::new(source) })
        }
        _ => None,
    }
}
