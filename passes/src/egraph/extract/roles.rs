//! Keeping the dimensions and symbols of affine ops valid: a value is replaced only by one whose role is as good.

use rustc_hash::FxHashMap;
use tegula_dialects::affine;
use tegula_ir::{Block, Ir, Traits, Type, Value};

/// Each role may stand in for those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    Neither,
    Dimension,
    Symbol,
}

/// The role of each value that has one, if the function has affine ops. No edit makes a role worse, so they stay true.
pub(super) struct Roles(Option<FxHashMap<Value, Role>>);

impl Roles {
    pub(super) fn new(ir: &Ir) -> Self {
        if !ir.walk(ir.root()).any(|op| ir.info(op).dialect() == affine::DIALECT.name()) {
            return Self(None);
        }
        let roles = ir.analysis::<affine::Roles>();
        let role = |value| if roles.is_symbol(value) { Role::Symbol } else { Role::Dimension };
        let used = ir.walk(ir.root()).flat_map(|op| ir.operands(op)).filter(|&&value| roles.is_dimension(value));
        Self(Some(used.map(|&value| (value, role(value))).collect()))
    }

    pub(super) fn of(&self, value: Value) -> Role {
        self.0.as_ref().and_then(|roles| roles.get(&value).copied()).unwrap_or(Role::Neither)
    }

    /// The role of a new value in `block`, given the worst among its operands.
    pub(super) fn of_new(&self, ir: &Ir, block: Block, ty: Type, operands: Role) -> Role {
        let is_top_level = || ir.block_owner(block).is_some_and(|owner| ir.has(owner, Traits::AffineScope));
        if ty == Type::INDEX && (operands == Role::Symbol || is_top_level()) { Role::Symbol } else { Role::Neither }
    }

    pub(super) fn add(&mut self, ir: &Ir, block: Block, value: Value, operands: &[Value]) {
        let worst = operands.iter().map(|&operand| self.of(operand)).min().unwrap_or(Role::Symbol);
        let role = self.of_new(ir, block, ir.ty(value), worst);
        self.0.iter_mut().for_each(|roles| _ = roles.insert(value, role));
    }
}
