//! Which values may be the dimensions and symbols of an affine map.

use tegula_ir::{Analysis, Block, Fold, Folded, Ir, Op, Traits, Type, Value};

use super::{Apply, DelinearizeIndex, For, LinearizeIndex, Parallel};
use crate::memref::Dim;

/// Each role may stand in for those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Neither,
    Dimension,
    Symbol,
}

/// The role that each `index` value of a function may play. Get it from [`Ir::analysis`].
///
/// - A *symbol* is a value at the top level of an [affine scope](Traits::AffineScope), a constant, the result of a
///   pure op on symbols, or a `memref.dim` of a top-level memref or of a size that is a symbol.
/// - A *dimension* is a symbol, the index of an affine loop, or what `affine.apply`, `affine.linearize_index` or
///   `affine.delinearize_index` makes of dimensions.
pub struct Roles(Vec<Role>);

impl Roles {
    /// Whether the value may be a symbol.
    pub fn is_symbol(&self, value: Value) -> bool {
        self.0[value.index()] == Role::Symbol
    }

    /// Whether the value may be a dimension.
    pub fn is_dimension(&self, value: Value) -> bool {
        self.0[value.index()] >= Role::Dimension
    }

    fn of_results(&self, ir: &Ir, op: Op) -> Role {
        let weakest = ir.operands(op).iter().map(|value| self.0[value.index()]).min().unwrap_or(Role::Symbol);
        let is_fixed_size = |dim: Dim| match dim.fold(ir) {
            Some(Folded::Constant(_)) => true,
            Some(Folded::Value(size)) if self.is_symbol(size) => true,
            _ => is_top_level(ir, ir.defining_block(dim.source)),
        };
        let is_affine = ir.is::<Apply>(op) || ir.is::<DelinearizeIndex>(op) || ir.is::<LinearizeIndex>(op);
        if is_affine && !is_top_level(ir, ir.parent_block(op)) {
            return weakest;
        }
        let is_symbol = is_top_level(ir, ir.parent_block(op))
            || (weakest == Role::Symbol && ir.has(op, Traits::NoEffects))
            || ir.get(op).is_some_and(is_fixed_size);
        if is_symbol { Role::Symbol } else { Role::Neither }
    }

    /// Raises the roles of the values that `op` defines, and says whether any changed.
    fn visit(&mut self, ir: &Ir, op: Op) -> bool {
        let has_index = ir.results(op).any(|value| ir.ty(value) == Type::INDEX);
        let role = if has_index { self.of_results(ir, op) } else { Role::Neither };
        let mut changed = false;
        let mut raise = |value: Value, role| {
            if ir.ty(value) == Type::INDEX && self.0[value.index()] < role {
                (self.0[value.index()], changed) = (role, true);
            }
        };
        ir.results(op).for_each(|value| raise(value, role));
        for &block in ir.regions(op).iter().flat_map(|&region| ir.blocks(region)) {
            for (position, &value) in ir.arguments(block).iter().enumerate() {
                if ir.has(op, Traits::AffineScope) {
                    raise(value, Role::Symbol);
                } else if ir.is::<Parallel>(op) || (ir.is::<For>(op) && position == 0) {
                    raise(value, Role::Dimension);
                }
            }
        }
        changed
    }
}

fn is_top_level(ir: &Ir, block: Option<Block>) -> bool {
    block.and_then(|block| ir.block_owner(block)).is_some_and(|owner| ir.has(owner, Traits::AffineScope))
}

impl Analysis for Roles {
    fn compute(ir: &Ir) -> Self {
        let mut roles = Self(vec![Role::Neither; ir.value_capacity()]);
        let ops = || std::iter::once(ir.root()).chain(ir.walk(ir.root()));
        // One sweep settles everything unless a block is written before one that dominates it.
        while ops().filter(|&op| roles.visit(ir, op)).count() > 0 {}
        roles
    }
}
