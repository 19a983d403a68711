//! Keeping one copy of each constant, at the start of the function.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Attr, Block, Ir, Name, Op, OpInfo, Point, Type};

type Key = (Block, &'static OpInfo, Type, Vec<(Name, Attr)>);

/// The constants that have been hoisted. Patterns may erase, move or edit them at any time, so each entry is checked
/// when it is used.
#[derive(Default)]
pub(super) struct ConstantPool {
    by_value: FxHashMap<Key, Op>,
    /// Each home's constants in order, so that hoisting keeps the order of the text.
    rows: FxHashMap<Block, Vec<Op>>,
    /// A constant is visited whenever it loses a use, and a large one is slow to hash.
    seen: FxHashSet<Op>,
}

impl ConstantPool {
    /// Hoists a constant, or replaces it with an equal one. Says whether it was replaced.
    pub(super) fn share(&mut self, ir: &mut Ir, op: Op) -> bool {
        let Some(home) = self.seen.insert(op).then(|| home(ir, op)).flatten() else { return false };
        let is_home = |ir: &Ir, other| ir.contains(other) && ir.parent_block(other) == Some(home);
        let anchor = ir.ancestor_in(home, op);
        let precedes = |ir: &Ir, other| anchor.is_none_or(|anchor| ir.is_before(other, anchor));

        let wanted = key(ir, home, op);
        let known = self.by_value.get(&wanted).copied();
        if let Some(equal) = known.filter(|&equal| is_home(ir, equal) && key(ir, home, equal) == wanted) {
            if !precedes(ir, equal) {
                ir.move_op(equal, Point::Start(home));
            }
            ir.replace(op, &[ir.result(equal)]);
            return true;
        }

        let row = self.rows.entry(home).or_default();
        while row.pop_if(|last| !is_home(ir, *last)).is_some() {}
        let last = row.last().copied().filter(|&last| precedes(ir, last));
        ir.move_op(op, last.map_or(Point::Start(home), Point::After));
        row.push(op);
        self.by_value.insert(wanted, op);
        false
    }
}

fn key(ir: &Ir, home: Block, op: Op) -> Key {
    (home, ir.info(op), ir.ty(ir.result(op)), ir.attrs(op).to_vec())
}

/// The entry block of the outermost region that `op` may move to. An unregistered op may be isolated, for all we know.
fn home(ir: &Ir, op: Op) -> Option<Block> {
    let is_boundary = |parent| parent == ir.root() || !ir.info(parent).is_registered();
    let outermost = ir.ancestors(op).find(|&ancestor| ir.parent_op(ancestor).is_some_and(is_boundary))?;
    Some(ir.entry(ir.parent_region(ir.parent_block(outermost)?)?))
}
