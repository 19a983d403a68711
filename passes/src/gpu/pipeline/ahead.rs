//! The part of a loop's body that its copies are made from, which is run a second time, some iterations ahead.
//!
//! It has a counter and carried values of its own, and moves on only while that counter is below the loop's bound. So it
//! does just what the loop would do later: it reads nothing else, divides by nothing else, and never counts further.

use rustc_hash::FxHashSet;
use tegula_dialects::arith::{Build, IntPredicate};
use tegula_dialects::scf::{self, For};
use tegula_ir::{Builder, Definition, Effect, Ir, Mapping, Op, Value};

use super::super::dots::Product;
use super::memory::Memory;

#[derive(Clone, Default)]
pub(super) struct Ahead {
    ops: FxHashSet<Op>,
    /// The positions of the carried values that it needs, in any order.
    carried: Vec<usize>,
}

impl Ahead {
    /// This and what `values` are made from in the loop `op`, unless that cannot run early, or is too dear to run twice.
    pub(super) fn with(mut self, ir: &Ir, op: Op, mut values: Vec<Value>, memory: &Memory) -> Option<Self> {
        let body = ir.regions(op)[0];
        while let Some(value) = values.pop() {
            match ir.definition(value) {
                _ if ir.defining_block(value) != Some(ir.entry(body)) => {}
                Definition::Argument(_, position) => {
                    if let Some(position) = (position as usize).checked_sub(1).filter(|at| !self.carried.contains(at)) {
                        self.carried.push(position);
                        values.push(ir.yielded(body)[position]);
                    }
                }
                Definition::Result(source, _) if !self.ops.insert(source) => {}
                Definition::Result(source, _) => {
                    let is_early =
                        |effect| matches!(effect, Effect::Read(Some(at)) if !memory.is_changed_by(ir, op, at));
                    let is_dear = |op| Product::of(ir, op).is_some() || ir.as_loop(op).is_some();
                    let all = || std::iter::once(source).chain(ir.walk(source));
                    if !ir.all_effects(source, is_early) || all().any(is_dear) {
                        return None;
                    }
                    values.extend(all().flat_map(|op| ir.operands(op)));
                }
            }
        }
        Some(self)
    }

    pub(super) fn runs(&self, op: Op) -> bool {
        self.ops.contains(&op)
    }

    /// The counter and the carried values of the first iteration.
    pub(super) fn start(&self, repeat: &For) -> Vec<Value> {
        std::iter::once(repeat.lower).chain(self.carried.iter().map(|&position| repeat.inits[position])).collect()
    }

    /// Builds one iteration from `state`, if the loop has one there, and gives the next state. `copy` ends the iteration.
    pub(super) fn step(
        &self,
        b: &mut Builder,
        repeat: &For,
        state: &[Value],
        copy: impl FnOnce(&mut Builder, &Mapping),
    ) -> Vec<Value> {
        let is_live =
            b.cmpi(if repeat.unsigned { IntPredicate::Ult } else { IntPredicate::Slt }, state[0], repeat.upper);
        let iteration = |b: &mut Builder| {
            let mut mapping = Mapping::default();
            mapping.insert(repeat.induction_variable(b), state[0]);
            self.carried.iter().zip(&state[1..]).for_each(|(&at, &value)| mapping.insert(repeat.carried(b)[at], value));
            for op in b.ops(b.entry(repeat.body)).filter(|&op| self.runs(op)).collect::<Vec<_>>() {
                b.clone_op(op, &mut mapping);
            }
            copy(b, &mapping);
            let counter = b.addi(state[0], repeat.step);
            let carried = self.carried.iter().map(|&position| mapping.get(b.yielded(repeat.body)[position]));
            std::iter::once(counter).chain(carried).collect()
        };
        let types = b.types(state);
        scf::Build::if_else(b, is_live, &types, iteration, |_| state.to_vec())
    }
}
