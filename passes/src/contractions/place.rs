//! Where one block is in a contraction's box.

use tegula_dialects::arith::Build as _;
use tegula_ir::{Builder, Value};
use tegula_loops::contraction::{Axis, Contraction};
use tegula_loops::sets::{Index, Var};

use super::Inputs;
use super::arithmetic::{evaluate, number, scale};
use super::blocking::Cut;

/// One block of an axis. Positions count the axis's values from zero.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) cut: Cut,
    /// The positions that the whole axis has.
    pub(super) extent: Value,
    /// The first position that the block owns.
    pub(super) first: Value,
    /// The position of its tile's first element.
    pub(super) start: Value,
}

/// A block of each axis that has been entered so far.
#[derive(Clone)]
pub(super) struct Place<'a> {
    pub(super) contraction: &'a Contraction,
    pub(super) inputs: &'a Inputs,
    spans: Vec<Option<Span>>,
}

impl<'a> Place<'a> {
    pub(super) fn new(contraction: &'a Contraction, inputs: &'a Inputs) -> Self {
        Self { contraction, inputs, spans: vec![None; contraction.axes.len()] }
    }

    /// Moves to the block of an axis that owns the positions from `first`.
    pub(super) fn enter(&mut self, b: &mut Builder, axis: usize, cut: Cut, first: Value) {
        let extent = self.contraction.axes[axis].extent.clone();
        let start = if cut.is_shifted {
            let last_start = self.fixed(b, &Index::greatest([extent.clone() - cut.size, 0.into()]));
            b.minsi(first, last_start)
        } else {
            first
        };
        self.spans[axis] = Some(Span { cut, extent: self.fixed(b, &extent), first, start });
    }

    pub(super) fn span(&self, axis: usize) -> Span {
        self.spans[axis].expect("an axis is entered before it is used")
    }

    /// The position in the nest of the loop whose index is `var`.
    pub(super) fn axis_of(&self, var: Var) -> Option<usize> {
        self.contraction.axes.iter().position(|axis| axis.var == var)
    }

    /// Whether every axis that `index` uses has been entered.
    pub(super) fn decides(&self, index: &Index) -> bool {
        self.contraction.axes.iter().zip(&self.spans).all(|(axis, span)| span.is_some() || !index.uses(axis.var))
    }

    /// The value of an expression that uses no axis.
    pub(super) fn fixed(&self, b: &mut Builder, index: &Index) -> Value {
        evaluate(b, index, &|_, var| self.inputs.variables[&var])
    }

    /// The value of `var` at the position that `pick` takes from its block.
    pub(super) fn variable(&self, b: &mut Builder, var: Var, pick: fn(Span) -> Value) -> Value {
        let Some(axis) = self.axis_of(var) else { return self.inputs.variables[&var] };
        let Axis { lower, step, .. } = &self.contraction.axes[axis];
        let (lower, distance) = (self.fixed(b, lower), scale(b, pick(self.span(axis)), *step));
        b.addi(lower, distance)
    }

    /// A number that a condition is never above in this block.
    pub(super) fn peak(&self, b: &mut Builder, condition: &Index) -> Value {
        let axes = self.contraction.axes.iter().enumerate().filter(|(_, axis)| condition.uses(axis.var));
        let rises = axes.map(|(position, axis)| {
            let slope = condition.stride(axis.var).expect("a condition is linear in the axes");
            slope.max(0) * (self.span(position).cut.size - 1)
        });
        let rise = number(b, rises.sum());
        let corner = evaluate(b, condition, &|b, var| self.variable(b, var, |span| span.first));
        b.addi(corner, rise)
    }
}
