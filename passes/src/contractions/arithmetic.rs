//! Integer arithmetic on any mixture of `i64` scalars and tiles of one shape.

use tegula_dialects::arith::{self, Build as _, IntPredicate};
use tegula_dialects::tile;
use tegula_ir::{Builder, Type, Value};
use tegula_loops::sets::{Atom, Index, Var};

/// Gives the scalar or the tile that a variable stands for.
pub(super) type Variables<'a> = dyn Fn(&mut Builder, Var) -> Value + 'a;

pub(super) fn number(b: &mut Builder, value: i64) -> Value {
    b.int(Type::I64, value)
}

/// `value` as a tile of `shape`, if it is a scalar and the shape has axes.
pub(super) fn spread(b: &mut Builder, value: Value, shape: &[i64]) -> Value {
    if b.ty(value).is_tensor() || shape.is_empty() {
        return value;
    }
    let splat = tile::Splat::new(b, value, shape);
    b.value(splat)
}

/// The values, with each scalar spread to the shape of the tiles among them.
pub(super) fn alike(b: &mut Builder, values: &[Value]) -> Vec<Value> {
    let shape = values.iter().map(|&value| b.ty(value).shape()).find(|shape| !shape.is_empty()).unwrap_or_default();
    values.iter().map(|&value| spread(b, value, shape)).collect()
}

/// `op` on two values, which are first made [`alike`].
pub(super) fn combine<'ir>(
    b: &mut Builder<'ir>,
    op: impl FnOnce(&mut Builder<'ir>, Value, Value) -> Value,
    lhs: Value,
    rhs: Value,
) -> Value {
    let both = alike(b, &[lhs, rhs]);
    op(b, both[0], both[1])
}

pub(super) fn compare(b: &mut Builder, predicate: IntPredicate, lhs: Value, rhs: Value) -> Value {
    combine(b, |b, lhs, rhs| b.cmpi(predicate, lhs, rhs), lhs, rhs)
}

/// Whether `value` stands in this relation to zero.
pub(super) fn sign_is(b: &mut Builder, predicate: IntPredicate, value: Value) -> Value {
    let zero = number(b, 0);
    compare(b, predicate, value, zero)
}

/// Whether all the `tests` hold, unless there are none.
pub(super) fn all(b: &mut Builder, tests: Vec<Value>) -> Option<Value> {
    tests.into_iter().reduce(|all, next| combine(b, Builder::andi, all, next))
}

pub(super) fn scale(b: &mut Builder, value: Value, factor: i64) -> Value {
    if factor == 1 {
        return value;
    }
    let factor = number(b, factor);
    combine(b, Builder::muli, value, factor)
}

pub(super) fn evaluate(b: &mut Builder, index: &Index, variables: &Variables) -> Value {
    let mut parts = Vec::new();
    for (atom, times) in index.terms() {
        let value = evaluate_atom(b, atom, variables);
        parts.push(scale(b, value, *times));
    }
    // Scalars go first, so that they are added once and not for each element.
    parts.sort_by_key(|&part| b.ty(part).is_tensor());
    let offset = number(b, index.offset());
    parts.into_iter().fold(offset, |sum, part| combine(b, Builder::addi, sum, part))
}

fn evaluate_atom(b: &mut Builder, atom: &Atom, variables: &Variables) -> Value {
    let operands: Vec<Value> = atom.operands().iter().map(|operand| evaluate(b, operand, variables)).collect();
    match *atom {
        Atom::Var(var) => variables(b, var),
        Atom::Min(_) => operands[1..].iter().fold(operands[0], |least, &next| combine(b, Builder::minsi, least, next)),
        Atom::Max(_) => operands[1..].iter().fold(operands[0], |most, &next| combine(b, Builder::maxsi, most, next)),
        Atom::Quotient(_, divisor) | Atom::Remainder(_, divisor) => {
            let ty = b.ty(operands[0]);
            let (divisor, zero, one) = (b.int(ty, divisor), b.zero(ty), b.int(ty, 1));
            let rest = b.value(arith::RemSI::new(operands[0], divisor));
            let was_rounded_up = b.cmpi(IntPredicate::Slt, rest, zero);
            let (truncated, floored) = if matches!(atom, Atom::Remainder(..)) {
                (rest, b.addi(rest, divisor))
            } else {
                let quotient = b.value(arith::DivSI::new(operands[0], divisor));
                (quotient, b.subi(quotient, one))
            };
            b.select(was_rounded_up, floored, truncated)
        }
    }
}
