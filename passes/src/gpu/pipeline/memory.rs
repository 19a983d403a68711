//! Which ops a copy may overtake, and which buffers are left to bulk copies alone.

use tegula_dialects::tile::Barrier;
use tegula_ir::{Effect, Ir, Op, Value};

use super::super::buffers::is_stored;
use crate::analysis::Origins;

/// The accesses of a kernel to global memory.
pub(super) struct Memory {
    origins: Origins,
    /// Each op that touches it, with its effect.
    accesses: Vec<(Op, Effect)>,
}

/// An op's reads and writes of global memory. One that does not declare them may write anything.
fn accesses(ir: &Ir, op: Op) -> impl Iterator<Item = Effect> + '_ {
    let effects = ir.own_effects(op).unwrap_or_else(|| std::iter::once(Effect::Write(None)).collect());
    effects.into_iter().filter(|effect| match effect {
        Effect::Read(pointer) | Effect::Write(pointer) => pointer.is_none_or(|pointer| !is_stored(ir.ty(pointer))),
        _ => false,
    })
}

impl Memory {
    pub(super) fn new(ir: &Ir) -> Self {
        let ops = ir.walk(ir.root()).filter(|&op| !ir.is::<Barrier>(op));
        let accesses = ops.flat_map(|op| accesses(ir, op).map(move |effect| (op, effect))).collect();
        Self { origins: Origins::new(ir, true), accesses }
    }

    fn reaches(&self, through: Option<Value>, pointer: Value) -> bool {
        through.is_none_or(|through| self.origins.may_alias(through, pointer))
    }

    fn writes(&self, effect: Effect, pointer: Value) -> bool {
        matches!(effect, Effect::Write(through) if self.reaches(through, pointer))
    }

    /// Whether the op, or one inside it, may change what `pointer` points to, or must keep its order with a read of it.
    pub(super) fn is_changed_by(&self, ir: &Ir, op: Op, pointer: Value) -> bool {
        std::iter::once(op)
            .chain(ir.walk(op))
            .flat_map(|op| accesses(ir, op))
            .any(|effect| self.writes(effect, pointer))
    }

    /// Whether the kernel never writes the buffer of `pointer`.
    pub(super) fn is_constant(&self, pointer: Value) -> bool {
        !self.accesses.iter().any(|&(_, effect)| self.writes(effect, pointer))
    }

    /// Whether no op but `store` touches the buffer of `pointer`.
    pub(super) fn is_left_to(&self, store: Op, pointer: Value) -> bool {
        !self.accesses.iter().any(|&(op, effect)| {
            op != store
                && matches!(effect, Effect::Read(through) | Effect::Write(through) if self.reaches(through, pointer))
        })
    }
}
