//! Cutting a block into the stretches of ops that each become one program.
//!
//! A program's symbols and memrefs are fixed while it runs. Most blocks are one stretch, since whatever is pure in
//! fixed values can move to the start. A bound that is read from memory cannot:
//!
//! ```text
//! affine.for %i = 0 to 8 { ... }          one stretch
//! %n = memref.load %count[]
//! ───────────────────────────────
//! affine.for %i = 0 to %n { ... }         and another
//! ```

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};
use tegula_dialects::affine::{self, For, If, Parallel, Roles};
use tegula_dialects::arith::{CeilDivSI, DivSI, DivUI, FloorDivSI, RemSI, RemUI};
use tegula_dialects::cf::Assert;
use tegula_ir::{Block, Ir, Op, Traits, Type, Value};

use super::aliasing::{is_allocation, is_buffer};

/// Whether the op is an affine loop or branch.
pub(crate) fn is_structure(ir: &Ir, op: Op) -> bool {
    ir.is::<For>(op) || ir.is::<Parallel>(op) || ir.is::<If>(op)
}

/// Whether the op can be a term: it has one result, and nothing else to it.
pub(super) fn is_term(ir: &Ir, op: Op) -> bool {
    ir.has(op, Traits::NoEffects) && ir.regions(op).is_empty() && ir.results(op).len() == 1
}

/// Whether a buffer can hold values of this type.
pub(super) fn is_element(ty: Type) -> bool {
    ty.is_int_or_index() || ty.is_float() || ty.is_vector()
}

/// Whether the op has no regions, and may run where the program would not have run it.
pub(crate) fn is_harmless(ir: &Ir, op: Op) -> bool {
    let signed = ir.is::<DivSI>(op) || ir.is::<RemSI>(op) || ir.is::<FloorDivSI>(op) || ir.is::<CeilDivSI>(op);
    let divides = signed || ir.is::<DivUI>(op) || ir.is::<RemUI>(op);
    let cannot_trap = divides && ir.constant_int(ir.operands(op)[1]).is_some_and(|divisor| divisor > 0);
    (ir.has(op, Traits::Pure) || cannot_trap) && ir.regions(op).is_empty() && !ir.has(op, Traits::Terminator)
}

/// The blocks of the op's regions.
pub(crate) fn blocks_of(ir: &Ir, op: Op) -> impl DoubleEndedIterator<Item = Block> {
    ir.regions(op).iter().flat_map(|&region| ir.blocks(region)).copied()
}

/// The roles that a function's values had before it was rewritten. Working them out anew for each program would take
/// quadratic time.
pub(crate) struct Scope {
    roles: Arc<Roles>,
    values: usize,
}

impl Scope {
    pub(crate) fn new(ir: &Ir) -> Self {
        Self { roles: ir.analysis(), values: ir.value_capacity() }
    }

    pub(crate) fn is_top_level(ir: &Ir, block: Block) -> bool {
        ir.block_owner(block).is_some_and(|owner| ir.has(owner, Traits::AffineScope))
    }

    pub(crate) fn is_symbol(&self, ir: &Ir, value: Value) -> bool {
        ir.defining_block(value).is_some_and(|block| Self::is_top_level(ir, block))
            || (value.index() < self.values && self.roles.is_symbol(value))
    }

    pub(super) fn is_dimension(&self, ir: &Ir, value: Value) -> bool {
        self.is_symbol(ir, value) || (value.index() < self.values && self.roles.is_dimension(value))
    }
}

/// The `index` values that the bounds, subscripts and memrefs in `block` are worked out from.
pub(super) fn symbolic_values(ir: &Ir, block: Block) -> FxHashSet<Value> {
    let ops: Vec<Op> = ir.ops(block).flat_map(|op| [op].into_iter().chain(ir.walk(op))).collect();
    let mut symbolic = FxHashSet::default();
    for &op in ops.iter().rev() {
        let feeds = |result| is_buffer(ir.ty(result)) || (is_term(ir, op) && symbolic.contains(&result));
        let operands = match ir.operands(op) {
            all if let Some(repeat) = ir.get::<For>(op) => &all[..all.len() - repeat.inits.len()],
            [_, rest @ ..] if ir.is::<affine::Store>(op) || ir.is::<affine::VectorStore>(op) => rest,
            all if is_structure(ir, op) || ir.is::<affine::Load>(op) || ir.is::<affine::VectorLoad>(op) => all,
            all if ir.results(op).any(feeds) => all,
            _ => &[],
        };
        symbolic.extend(operands.iter().filter(|&&operand| ir.ty(operand) == Type::INDEX));
    }
    symbolic
}

/// Neighbouring ops of one block.
pub(crate) struct Stretch {
    pub block: Block,
    pub ops: Vec<Op>,
    /// The op after the last.
    pub end: Op,
    /// The ops in it, at any depth and in order, that could as well come before it.
    pub fixed: IndexSet<Op, FxBuildHasher>,
    /// The values that its other ops define.
    varying: FxHashSet<Value>,
}

impl Stretch {
    /// The longest stretch that starts at `first`. It is empty if that op can be in none.
    pub(super) fn new(ir: &Ir, block: Block, first: Op, symbolic: &FxHashSet<Value>) -> Self {
        let (ops, fixed, varying) = Default::default();
        let mut stretch = Self { block, ops, end: first, fixed, varying };
        let mut has_begun = false;
        while let Some(next) = ir.next_op(stretch.end) {
            let op = stretch.end;
            // The checks that a function opens with stay ahead of its allocations.
            if !has_begun && ir.is::<Assert>(op) {
                break;
            }
            has_begun |= !is_term(ir, op);
            let has_elements = ir.results(op).all(|result| is_element(ir.ty(result)));
            if !(has_elements || is_term(ir, op) || stretch.can_fix(ir, op)) {
                break;
            }
            stretch.add(ir, op);
            stretch.end = next;
            if ir.results(op).any(|result| symbolic.contains(&result) && !stretch.is_fixed(result)) {
                break;
            }
        }
        stretch
    }

    /// The stretch of just `op`, out of which nothing is to move.
    pub(super) fn of_one(ir: &Ir, op: Op) -> Option<Self> {
        let all = || [op].into_iter().chain(ir.walk(op));
        let arguments = all().flat_map(|op| blocks_of(ir, op)).flat_map(|block| ir.arguments(block)).copied();
        let varying = all().flat_map(|op| ir.results(op)).chain(arguments).collect();
        Some(Self {
            block: ir.parent_block(op)?,
            ops: vec![op],
            end: ir.next_op(op)?,
            fixed: IndexSet::default(),
            varying,
        })
    }

    /// Whether the value is the same throughout the stretch, and can be had before it.
    pub(super) fn is_fixed(&self, value: Value) -> bool {
        !self.varying.contains(&value)
    }

    /// Whether `op` is one of its ops or inside one, given that it does not come before them.
    pub(super) fn holds(&self, ir: &Ir, op: Op) -> bool {
        ir.ancestor_in(self.block, op).is_some_and(|outer| ir.is_before(outer, self.end))
    }

    fn can_fix(&self, ir: &Ir, op: Op) -> bool {
        let allocates_once = is_allocation(ir, op) && ir.parent_block(op) == Some(self.block);
        (is_harmless(ir, op) || allocates_once) && ir.operands(op).iter().all(|&operand| self.is_fixed(operand))
    }

    fn add(&mut self, ir: &Ir, op: Op) {
        self.ops.push(op);
        let mut pending = vec![op];
        while let Some(op) = pending.pop() {
            if self.can_fix(ir, op) {
                self.fixed.insert(op);
                continue;
            }
            self.varying.extend(ir.results(op));
            for block in blocks_of(ir, op).rev().filter(|_| is_structure(ir, op)) {
                self.varying.extend(ir.arguments(block));
                pending.extend(std::iter::successors(ir.last_op(block), |&op| ir.previous_op(op)));
            }
        }
    }
}
