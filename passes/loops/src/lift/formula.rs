//! Formulas: `scf` loops and branches that only read memory and work out numbers, such as the sum along a sparse row.
//!
//! Their bounds and conditions may depend on data, so the tree holds each as one opaque statement. It depends only on
//! what writes the buffers that it reads, so the loops around it can be moved and shared like any others.

use tegula_dialects::{affine, memref, scf};
use tegula_ir::{Ir, Op, Traits, Type};

use super::stretch::{is_structure, is_term};

/// Whether `op` is a formula that can run in the lanes of the loops around it.
///
/// Outside all affine loops, one with loops of its own to schedule is none, and nor is one that reads nothing.
pub fn is_formula(ir: &Ir, op: Op) -> bool {
    let is_load = |op| ir.is::<memref::Load>(op) || ir.is::<affine::Load>(op);
    let is_size = |dim: memref::Dim| ir.constant_int(dim.index).is_some() && !ir.is_defined_inside(dim.source, op);
    let is_part = |inner| {
        is_control(ir, inner)
            || is_load(inner)
            || ir.get::<memref::Dim>(inner).is_some_and(is_size)
            || is_structure(ir, inner)
            || ir.is::<scf::Yield>(inner)
            || ir.is::<affine::Yield>(inner)
            || is_arithmetic(ir, inner)
    };
    let is_in_loop = || ir.ancestors(op).any(|outer| ir.is::<affine::For>(outer) || ir.is::<affine::Parallel>(outer));
    is_control(ir, op)
        && ir.walk(op).all(is_part)
        && (is_in_loop() || (ir.walk(op).any(is_load) && !ir.walk(op).any(|inner| is_structure(ir, inner))))
}

fn is_control(ir: &Ir, op: Op) -> bool {
    let counts_up = |repeat: scf::For| {
        !repeat.unsigned && ir.ty(repeat.step) == Type::INDEX && ir.constant_int(repeat.step) > Some(0)
    };
    ir.is::<scf::If>(op) || ir.get(op).is_some_and(counts_up)
}

fn is_arithmetic(ir: &Ir, op: Op) -> bool {
    let is_elementwise = ir.has(op, Traits::Elementwise) || ir.has(op, Traits::Constant);
    let is_map = ir.is::<affine::Apply>(op) || ir.is::<affine::Min>(op) || ir.is::<affine::Max>(op);
    is_map || (is_term(ir, op) && is_elementwise && matches!(ir.info(op).dialect(), "arith" | "math"))
}
