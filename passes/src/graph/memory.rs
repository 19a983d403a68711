//! Which tensors live in memory that the program already has.
//!
//! A loaded tensor is its memref, unless that may be written while the tensor is still needed. A stored tensor is
//! computed in its memref, unless something could tell. In the other cases a stage is added that makes a copy.
//!
//! A scan or a scatter overwrites an operand that nothing else needs, so a chain of them has one buffer.

use rustc_hash::FxHashMap;
use tegula_dialects::graph::{Define, Load, Read, Scatter, Store};
use tegula_ir::{Builder, Dominance, Effect, Ir, Op, Value};

use super::expand::{Constants, copy};
use super::updated;
use crate::analysis::Origins;

/// The memref of each tensor that needs no buffer of its own.
pub(super) type Homes = FxHashMap<Value, Value>;

/// Gives a home to every loaded tensor and to every stored one, and erases the stores.
pub(super) fn find_homes(ir: &mut Ir, is_entry_point: bool, constants: &Constants) -> Homes {
    let mut memory = Memory { origins: Origins::new(ir, is_entry_point), constants, homes: Homes::default() };
    for op in ir.all::<Load>() {
        let (memref, tensor) = (ir.operands(op)[0], ir.result(op));
        if memory.may_change(ir, memref, op, tensor) {
            let users: Vec<Op> = ir.users(tensor).collect();
            let snapshot = copy(&mut Builder::after(ir, op), tensor);
            ir.replace_uses_if(tensor, snapshot, |_, at| users.contains(&at.op));
        }
        memory.homes.insert(tensor, memref);
    }
    let stores = ir.all::<Store>();
    for &op in &stores {
        let Store { mut tensor, memref } = ir.get(op).expect("it is a store");
        if !memory.can_compute_in_place(ir, op, tensor, memref) {
            tensor = copy(&mut Builder::before(ir, op), tensor);
        }
        let chain = memory.chain(ir, tensor);
        memory.homes.extend(chain.into_iter().map(|tensor| (tensor, memref)));
    }
    stores.into_iter().for_each(|op| ir.erase(op));
    ir.all::<Scatter>().into_iter().for_each(|op| start_in_place(ir, op, &mut memory.homes));
    memory.homes
}

/// The operand of a scan or a scatter, if it has a buffer of its own that nothing else needs.
pub(super) fn overwritten(ir: &Ir, op: Op, homes: &Homes) -> Option<Value> {
    updated(ir, op).filter(|operand| {
        !homes.contains_key(operand) && ir.has_one_use(*operand) && ir.defining_block(*operand) == ir.parent_block(op)
    })
}

/// Sees to it that a scatter finds its operand where its result is to be.
fn start_in_place(ir: &mut Ir, scatter: Op, homes: &mut Homes) {
    let (operand, home) = (ir.operands(scatter)[0], homes.get(&ir.result(scatter)).copied());
    let is_there = match home {
        Some(home) => homes.get(&operand) == Some(&home),
        None => overwritten(ir, scatter, homes).is_some(),
    };
    if !is_there {
        let start = copy(&mut Builder::before(ir, scatter), operand);
        ir.set_operand(scatter, 0, start);
        homes.extend(home.map(|home| (start, home)));
    }
}

struct Memory<'a> {
    origins: Origins,
    constants: &'a Constants,
    homes: Homes,
}

impl Memory<'_> {
    /// `tensor`, and each earlier one whose buffer it takes over.
    fn chain(&self, ir: &Ir, tensor: Value) -> Vec<Value> {
        std::iter::successors(Some(tensor), |&tensor| overwritten(ir, ir.defining_op(tensor)?, &self.homes)).collect()
    }

    fn may_alias(&self, ir: &Ir, first: Value, second: Option<Value>) -> bool {
        let is_table = |memref| self.constants.holds(ir, memref);
        !is_table(first) && second.is_none_or(|second| !is_table(second) && self.origins.may_alias(first, second))
    }

    /// Whether `op`, or one inside it, may write or free `memref`; or read it, if `reads_count`.
    fn touches(&self, ir: &Ir, op: Op, memref: Value, reads_count: bool) -> bool {
        let reads_its_tensor = |inner| {
            let source = ir.get(inner).map(|read: Read| read.source).or_else(|| updated(ir, inner));
            let home = source.and_then(|source| self.homes.get(&source));
            home.is_some_and(|&home| self.may_alias(ir, memref, Some(home)))
        };
        let is_harmless = |effect| match effect {
            Effect::Read(through) => !reads_count || !self.may_alias(ir, memref, through),
            Effect::Write(through) => !self.may_alias(ir, memref, through),
            Effect::Free(freed) => !self.may_alias(ir, memref, Some(freed)),
            Effect::Allocate | Effect::Output => true,
            _ => false,
        };
        !ir.all_effects(op, is_harmless)
            || (reads_count && std::iter::once(op).chain(ir.walk(op)).any(reads_its_tensor))
    }

    /// Whether `memref` may change after `start`, and before the last use of `tensor` is over.
    fn may_change(&self, ir: &Ir, memref: Value, start: Op, tensor: Value) -> bool {
        if self.constants.holds(ir, memref) {
            return false;
        }
        let block = ir.parent_block(start).expect("it is in a function");
        let users: Option<Vec<Op>> = ir.users(tensor).map(|user| ir.ancestor_in(block, user)).collect();
        let Some(users) = users else { return true };
        let last = users.into_iter().fold(start, |last, user| if ir.is_before(last, user) { user } else { last });
        span(ir, start, last).skip(1).any(|op| self.touches(ir, op, memref, false))
    }

    fn can_compute_in_place(&self, ir: &Ir, store: Op, tensor: Value, memref: Value) -> bool {
        let first = self.chain(ir, tensor).pop().and_then(|first| ir.defining_op(first));
        let Some(stage) = first.filter(|&op| ir.is::<Define>(op) || updated(ir, op).is_some()) else { return false };
        let is_in_the_way = |op| match updated(ir, op).and_then(|operand| self.homes.get(&operand)) {
            // It reads no element of its operand after it has written there.
            Some(&home) if op == stage && home == memref => ir.walk(op).any(|op| self.touches(ir, op, memref, true)),
            _ => op != store && self.touches(ir, op, memref, true),
        };
        !self.homes.contains_key(&tensor)
            && ir.parent_block(stage) == ir.parent_block(store)
            && ir.analysis::<Dominance>().dominates(ir, memref, stage)
            && !span(ir, stage, store).any(is_in_the_way)
            && !self.may_change(ir, memref, store, tensor)
    }
}

/// The ops of one block from `first` to `last`.
fn span(ir: &Ir, first: Op, last: Op) -> impl Iterator<Item = Op> {
    std::iter::successors(Some(first), move |&op| ir.next_op(op).filter(|_| op != last))
}
