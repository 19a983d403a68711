//! The lattice of constants. An op's results come from running it, so it serves any dialect that has semantics.

use tegula_dialects::arith::Select;
use tegula_ir::{Attr, Folded, Ir, Op, Value};

use super::Lattice;

/// Whether a value is the same each time it is computed.
#[derive(Clone, Debug, PartialEq)]
pub enum Constancy {
    /// It is this, bit for bit, unless it is poison.
    Always(Attr),
    /// It may be anything.
    Varies,
}

impl Constancy {
    /// The constant, if there is one.
    pub fn attr(&self) -> Option<&Attr> {
        if let Self::Always(attr) = self { Some(attr) } else { None }
    }
}

impl Lattice for Constancy {
    fn unknown(_: &Ir, _: Value) -> Self {
        Self::Varies
    }

    fn transfer(ir: &Ir, op: Op, result: Value, operands: &[&Self]) -> Self {
        if let Some(attr) = ir.constant(result) {
            return Self::Always(attr.clone());
        }
        if let (true, &[condition, yes, no]) = (ir.is::<Select>(op), operands) {
            match condition.as_int() {
                Some(condition) => return if condition != 0 { yes } else { no }.clone(),
                None if yes == no => return yes.clone(),
                None => {}
            }
        }
        let constants: Option<Vec<&Attr>> = operands.iter().map(|operand| operand.attr()).collect();
        let position = ir.results(op).position(|other| other == result).expect("it is one of the op's results");
        if let Some(mut results) = constants.and_then(|constants| ir.evaluate(op, &constants)) {
            return Self::Always(results.swap_remove(position));
        }
        match ir.fold(op).map(|mut results| results.swap_remove(position)) {
            Some(Folded::Constant(attr)) => Self::Always(attr),
            Some(Folded::Value(same)) => {
                let position = ir.operands(op).iter().position(|&operand| operand == same);
                position.map_or(Self::Varies, |position| operands[position].clone())
            }
            None => Self::Varies,
        }
    }

    fn join(&self, other: &Self) -> Self {
        if self == other { self.clone() } else { Self::Varies }
    }

    fn as_int(&self) -> Option<i64> {
        self.attr()?.as_int()
    }
}
