//! Which parameters each memref, pointer or view may have been derived from.
//!
//! Passes ask only whether two may overlap, and `Origins` gives up on a choice between two buffers. A launcher must
//! still know that a third is not written.

use std::collections::BTreeSet;

use tegula_dialects::tile;
use tegula_ir::{Definition, Effect, Ir, Op, Traits, Type, Value};
use tegula_passes::analysis::{Lattice, Solution};

pub(super) struct Sources(Solution<Parameters>);

impl Sources {
    pub(super) fn new(function: &Ir) -> Self {
        Self(Solution::new(function))
    }

    /// Whether `buffer` may be in that of the parameter at `position`.
    pub(super) fn may_be(&self, buffer: Value, position: usize) -> bool {
        match self.0.of(buffer) {
            Some(Parameters::Among(positions)) => positions.contains(&position),
            Some(Parameters::Any) => true,
            None => false,
        }
    }
}

#[derive(Clone, PartialEq)]
enum Parameters {
    Among(BTreeSet<usize>),
    Any,
}

impl Lattice for Parameters {
    fn unknown(ir: &Ir, value: Value) -> Self {
        match ir.definition(value) {
            Definition::Argument(block, position) if Some(block) == ir.function_body().map(|body| ir.entry(body)) => {
                Self::Among([position as usize].into())
            }
            _ => Self::Any,
        }
    }

    fn transfer(ir: &Ir, op: Op, _: Value, operands: &[&Self]) -> Self {
        if ir.get::<tile::Cast>(op).is_some_and(|cast| ir.constant_int(cast.source) == Some(0)) {
            // A null pointer, which a branch gives for a variable that only its other arm assigns.
            Self::Among(BTreeSet::new())
        } else if ir.has(op, Traits::Pure) {
            let buffers = ir.operands(op).iter().zip(operands).filter(|&(&operand, _)| is_buffer(ir.ty(operand)));
            buffers.map(|(_, &sources)| sources.clone()).reduce(|all, next| all.join(&next)).unwrap_or(Self::Any)
        } else if ir.results(op).len() == 1 && ir.own_effects(op).is_some_and(|own| own.contains(&Effect::Allocate)) {
            Self::Among(BTreeSet::new())
        } else {
            Self::Any
        }
    }

    fn join(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Among(these), Self::Among(those)) => Self::Among(these | those),
            _ => Self::Any,
        }
    }
}

/// Whether a value of type `ty` can lead to memory.
pub(super) fn is_buffer(ty: Type) -> bool {
    let element = if ty.is_tensor() || ty.is_vector() { ty.element() } else { ty };
    !element.is_int_or_index() && !element.is_float()
}
