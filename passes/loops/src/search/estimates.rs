//! What a program's symbols are likely to be. A wrong estimate can make a schedule slow, but never wrong.

use std::sync::Arc;

use tegula_dialects::{arith, memref};
use tegula_ir::{Attr, DYNAMIC, Definition, Ir, Value};
use tegula_sets::{Atom, Var};

use crate::marks::PREFETCH;
use crate::tree::{Buffer, Program, Storage, Variable};

/// A likely value for each symbol of a program.
#[derive(Clone, Debug, Default)]
pub struct Estimates {
    values: Arc<[i64]>,
    is_streamed: bool,
}

/// The estimate of a size that nothing is known about.
const UNKNOWN_SIZE: i64 = 1024;

/// How many ops are looked through on the way to a parameter.
const MOST_OPS: u32 = 6;

impl Estimates {
    /// The attribute of a function's parameter that holds its estimate: a number, or an array of a buffer's sizes.
    pub const ATTRIBUTE: &str = "schedule.estimate";

    /// The estimates that the parameters of the function `ir` give for `program`, which was lifted from it.
    pub fn new(ir: &Ir, program: &Program) -> Self {
        // With both bounds unknown, a loop should not seem empty.
        let lower_bounds = program.walk().into_iter().filter_map(|(_, node)| Some(&node.as_loop()?.lower));
        let starts: Vec<_> = lower_bounds.flat_map(|lower| lower.terms()).filter(|term| term.1 > 0).collect();
        let estimate = |(number, variable): (usize, &Variable)| match *variable {
            Variable::Loop => 0,
            Variable::Size(buffer, dimension) => size(ir, buffer, dimension).unwrap_or(UNKNOWN_SIZE),
            Variable::Symbol(value) => number_of(ir, value, MOST_OPS).unwrap_or_else(|| {
                let is_start = starts.iter().any(|term| term.0 == Atom::Var(Var(number as u32)));
                if is_start { 0 } else { UNKNOWN_SIZE }
            }),
        };
        let is_stream = |buffer: &Buffer| match buffer.storage {
            Storage::Outer(memref) => attribute(ir, memref, PREFETCH).is_some(),
            _ => false,
        };
        let values = program.variables.iter().enumerate().map(estimate).collect();
        Self { values, is_streamed: program.buffers.iter().any(is_stream) }
    }

    /// Whether the program reads a parameter that is [prefetched](PREFETCH), and so is in no cache however small it is.
    pub(crate) fn is_streamed(&self) -> bool {
        self.is_streamed
    }

    /// What the parameters of the function `ir` say of a variable, if anything.
    pub fn given(ir: &Ir, variable: &Variable) -> Option<i64> {
        match *variable {
            Variable::Loop => None,
            Variable::Size(buffer, dimension) => size(ir, buffer, dimension),
            Variable::Symbol(value) => number_of(ir, value, MOST_OPS),
        }
    }

    /// The estimate of a symbol.
    pub fn of(&self, symbol: Var) -> i64 {
        self.values.get(symbol.0 as usize).copied().unwrap_or(UNKNOWN_SIZE)
    }
}

fn given(ir: &Ir, value: Value) -> Option<&Attr> {
    attribute(ir, value, Estimates::ATTRIBUTE)
}

fn attribute<'a>(ir: &'a Ir, value: Value, name: &str) -> Option<&'a Attr> {
    let Definition::Argument(block, position) = ir.definition(value) else { return None };
    let is_parameter = block == ir.entry(ir.function_body()?);
    ir.parameter_attr(position as usize, name).filter(|_| is_parameter)
}

fn size(ir: &Ir, buffer: Value, dimension: usize) -> Option<i64> {
    let fixed = ir.ty(buffer).shape().get(dimension).copied().filter(|&size| size != DYNAMIC);
    fixed.or_else(|| given(ir, buffer)?.as_array()?.get(dimension)?.as_int())
}

fn number_of(ir: &Ir, value: Value, ops: u32) -> Option<i64> {
    if let Some(known) = ir.constant_int(value).or_else(|| given(ir, value)?.as_int()) {
        return Some(known);
    }
    let op = ir.defining_op(value).filter(|_| ops > 0)?;
    let operand = |position: usize| number_of(ir, ir.operands(op)[position], ops - 1);
    if let Some(dim) = ir.def::<memref::Dim>(value) {
        size(ir, dim.source, operand(1)?.try_into().ok()?)
    } else if ir.is::<arith::IndexCast>(op) || ir.is::<arith::ExtSI>(op) {
        operand(0)
    } else if ir.is::<arith::AddI>(op) {
        operand(0)?.checked_add(operand(1)?)
    } else if ir.is::<arith::SubI>(op) {
        operand(0)?.checked_sub(operand(1)?)
    } else if ir.is::<arith::MulI>(op) {
        operand(0)?.checked_mul(operand(1)?)
    } else {
        None
    }
}
