//! Aliasing through views: which parameter or allocation each memref, pointer or view was derived from.
//!
//! ```text
//! %buffer = memref.alloc()                            %buffer
//! %window = memref.subview %buffer[4] [2] [1]         %buffer, so it may alias that, and no parameter
//! %either = arith.select %c, %window, %parameter      unknown, so it may alias anything
//! ```

use tegula_dialects::tile;
use tegula_ir::{Definition, Effect, Ir, Op, Traits, TypeKind, Value};

use super::{Lattice, Solution};

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Parameter(usize),
    Allocation(Op),
    Unknown,
}

fn points(ir: &Ir, value: Value) -> bool {
    let ty = ir.ty(value);
    let is_memref = ty.is_memref() || matches!(ty.kind(), TypeKind::UnrankedMemRef { .. });
    is_memref || tile::pointee(ty.element()).is_some() || tile::viewed(ty).is_some()
}

impl Lattice for Origin {
    fn unknown(ir: &Ir, value: Value) -> Self {
        let entry = ir.function_body().map(|body| ir.entry(body));
        match ir.definition(value) {
            Definition::Argument(block, position) if Some(block) == entry && points(ir, value) => {
                Self::Parameter(position as usize)
            }
            _ => Self::Unknown,
        }
    }

    fn transfer(ir: &Ir, op: Op, result: Value, operands: &[&Self]) -> Self {
        if !points(ir, result) {
            Self::Unknown
        } else if ir.has(op, Traits::Pure) {
            let sources = ir.operands(op).iter().zip(operands).filter(|&(&operand, _)| points(ir, operand));
            sources.map(|(_, &&origin)| origin).reduce(|all, next| all.join(&next)).unwrap_or(Self::Unknown)
        } else if ir.results(op).len() == 1 && ir.own_effects(op).is_some_and(|own| own.contains(&Effect::Allocate)) {
            Self::Allocation(op)
        } else {
            Self::Unknown
        }
    }

    fn join(&self, other: &Self) -> Self {
        if self == other { *self } else { Self::Unknown }
    }
}

/// The buffer that each memref, pointer and view of a function is in.
pub struct Origins {
    solution: Solution<Origin>,
    are_parameters_distinct: bool,
}

impl Origins {
    /// An entry point is a function that [nothing in its module calls](super::CallGraph::callers). The buffers given
    /// to one are distinct, unless it has the attribute `tile.may_alias`.
    pub fn new(ir: &Ir, is_entry_point: bool) -> Self {
        let are_parameters_distinct = is_entry_point && ir.attr(ir.root(), tile::MAY_ALIAS).is_none();
        Self { solution: Solution::new(ir), are_parameters_distinct }
    }

    fn of(&self, pointer: Value) -> Origin {
        self.solution.of(pointer).copied().unwrap_or(Origin::Unknown)
    }

    /// Whether the two may reach the same memory. Any two views of one buffer are taken to overlap.
    pub fn may_alias(&self, first: Value, second: Value) -> bool {
        match (self.of(first), self.of(second)) {
            (Origin::Unknown, _) | (_, Origin::Unknown) => true,
            (Origin::Parameter(_), Origin::Parameter(_)) if !self.are_parameters_distinct => true,
            (first, second) => first == second,
        }
    }

    /// The position of the one parameter whose buffer `pointer` is in, if that is known and no other's overlaps it.
    pub fn parameter(&self, pointer: Value) -> Option<usize> {
        match self.of(pointer) {
            Origin::Parameter(position) if self.are_parameters_distinct => Some(position),
            _ => None,
        }
    }

    /// The one op that allocated the buffer that `pointer` is in, if that is known.
    pub fn allocation(&self, pointer: Value) -> Option<Op> {
        if let Origin::Allocation(op) = self.of(pointer) { Some(op) } else { None }
    }
}
