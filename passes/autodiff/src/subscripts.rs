//! Subscripts as affine expressions and as `arith` ops, and the way from each to the other.

use tegula_dialects::arith::{AddI, Build as _, CeilDivSI, FloorDivSI, MulI, SubI};
use tegula_dialects::graph::Read;
use tegula_ir::{AffineExpr, AffineMap, AffineOperator, Builder, Ir, Value};

use crate::nest::is_fixed;

/// How many ops deep [`compose`] looks. Shared operands would make an expression exponential in this.
const DEPTH: usize = 8;

/// Computes `expr` with `arith` ops.
pub(crate) fn emit(b: &mut Builder, expr: &AffineExpr, dims: &[Value], symbols: &[Value]) -> Value {
    let (operator, sides) = match expr {
        AffineExpr::Dim(position) => return dims[*position],
        AffineExpr::Symbol(position) => return symbols[*position],
        AffineExpr::Constant(number) => return b.index(*number),
        AffineExpr::Binary(operator, sides) => (operator, sides),
    };
    let (lhs, rhs) = (emit(b, &sides.0, dims, symbols), emit(b, &sides.1, dims, symbols));
    match operator {
        AffineOperator::Add => b.addi(lhs, rhs),
        AffineOperator::Mul => b.muli(lhs, rhs),
        AffineOperator::FloorDiv => b.value(FloorDivSI::new(lhs, rhs)),
        AffineOperator::CeilDiv => b.value(CeilDivSI::new(lhs, rhs)),
        AffineOperator::Mod => {
            let quotient = b.value(FloorDivSI::new(lhs, rhs));
            let whole = b.muli(quotient, rhs);
            b.subi(lhs, whole)
        }
    }
}

/// The subscripts of a read as values, before its boundary has a say.
pub(crate) fn places(b: &mut Builder, read: &Read) -> Vec<Value> {
    let (dims, symbols) = read.indices.split_at(read.map.dims());
    read.map.results().iter().map(|expr| emit(b, expr, dims, symbols)).collect()
}

/// The same read, with the affine arithmetic of its loops in its map. Its operands are distinct dimensions.
pub(crate) fn compose(ir: &Ir, read: &Read) -> Read {
    let mut indices = Vec::new();
    let operands: Vec<AffineExpr> = read.indices.iter().map(|&value| express(ir, value, DEPTH, &mut indices)).collect();
    let (dims, symbols) = operands.split_at(read.map.dims());
    let results = read.map.results().iter().map(|expr| expr.substitute(dims, symbols)).collect();
    Read { map: AffineMap::new(indices.len(), 0, results), indices, ..*read }
}

fn express(ir: &Ir, value: Value, depth: usize, leaves: &mut Vec<Value>) -> AffineExpr {
    if let Some(number) = ir.constant_int(value) {
        return number.into();
    }
    if depth > 0 && !is_fixed(ir, value) {
        let mut inner = |operand| express(ir, operand, depth - 1, leaves);
        let is_number = |operand| ir.constant_int(operand).is_some();
        if let Some(AddI { lhs, rhs, .. }) = ir.def(value) {
            return inner(lhs) + inner(rhs);
        } else if let Some(SubI { lhs, rhs, .. }) = ir.def(value) {
            return inner(lhs) - inner(rhs);
        } else if let Some(mul) = ir.def::<MulI>(value).filter(|mul| is_number(mul.lhs) || is_number(mul.rhs)) {
            return inner(mul.lhs) * inner(mul.rhs);
        } else if let Some(division) = ir.def::<FloorDivSI>(value).filter(|it| ir.constant_int(it.rhs) > Some(0)) {
            return AffineExpr::binary(AffineOperator::FloorDiv, inner(division.lhs), inner(division.rhs));
        }
    }
    AffineExpr::Dim(leaves.iter().position(|&leaf| leaf == value).unwrap_or_else(|| {
        leaves.push(value);
        leaves.len() - 1
    }))
}
