//! Statements for the ops that a tree cannot express.

use indexmap::IndexSet;
use tegula_dialects::scf;
use tegula_ir::{Effect, Name, Op, Value};

use super::aliasing::{Origin, is_buffer, viewed};
use super::names::UNNAMED;
use super::nodes::Body;
use super::terms::{Draft, Source};
use super::{Lifter, is_formula};
use crate::tree::{Access, Action, BufferId, Statement};

/// What an op and its regions may do to memory.
#[derive(Default)]
struct Footprint {
    reads: IndexSet<BufferId>,
    writes: IndexSet<BufferId>,
    is_barrier: bool,
}

impl Lifter<'_> {
    /// The statement that runs `op`. Its results are kept in new temporaries.
    pub(super) fn opaque(&mut self, body: &mut Body, op: Op) -> Statement {
        let ir = self.ir;
        let used = [op].into_iter().chain(ir.walk(op)).flat_map(|user| ir.operands(user)).copied();
        let used: IndexSet<Value> = used.filter(|&value| !ir.is_defined_inside(value, op)).collect();
        let mut draft = Draft::default();
        let varying = used.iter().filter(|&&value| !self.stretch.is_fixed(value));
        let inputs = varying.map(|&value| (value, self.term(&mut draft, value))).collect();
        let mut footprint = self.footprint(op);
        if footprint.is_barrier {
            let given: Vec<BufferId> = used.iter().filter_map(|&value| self.buffer_beneath(value, op)).collect();
            footprint.reads.extend(&given);
            footprint.writes.extend(&given);
        }
        let outputs = ir.results(op).map(|result| {
            ir.is_used(result).then(|| {
                let temporary = self.temporary(body, ir.ty(result));
                self.sources.insert(result, Source::Kept(temporary));
                Access::new(temporary, [])
            })
        });
        let Footprint { reads, writes, is_barrier } = footprint;
        let (outputs, reads, writes) = (outputs.collect(), Vec::from_iter(reads), Vec::from_iter(writes));
        let (is_formula, is_ragged) = (is_formula(ir, op), self.is_ragged(op));
        let action = Action::Opaque { op, inputs, outputs, reads, writes, is_barrier, is_formula, is_ragged };
        draft.finish(Name::new(UNNAMED), action, ir.location(op))
    }

    /// The last statement, which hands values to the ops after the stretch, if they need any. Its op is the first of
    /// those.
    pub(super) fn exports(&mut self) -> Option<Statement> {
        let (ir, stretch, mut draft) = (self.ir, self.stretch, Draft::default());
        let results = stretch.ops.iter().flat_map(|&op| ir.results(op));
        let exported =
            results.filter(|&value| !stretch.is_fixed(value) && ir.users(value).any(|op| !stretch.holds(ir, op)));
        let inputs: Vec<_> = exported.map(|value| (value, self.term(&mut draft, value))).collect();
        (!inputs.is_empty()).then(|| {
            let (outputs, reads, writes) = Default::default();
            let (op, is_barrier, is_formula, is_ragged) = (stretch.end, true, false, false);
            let action = Action::Opaque { op, inputs, outputs, reads, writes, is_barrier, is_formula, is_ragged };
            draft.finish(Name::new(UNNAMED), action, ir.location(stretch.end))
        })
    }

    fn is_ragged(&self, holder: Op) -> bool {
        let ir = self.ir;
        let varies = |bound| {
            ir.constant(bound).is_none() && (ir.is_defined_inside(bound, holder) || !self.stretch.is_fixed(bound))
        };
        let mut loops = [holder].into_iter().chain(ir.walk(holder)).filter_map(|op| ir.get::<scf::For>(op));
        loops.any(|repeat| varies(repeat.lower) || varies(repeat.upper))
    }

    fn footprint(&mut self, holder: Op) -> Footprint {
        let (ir, mut footprint) = (self.ir, Footprint::default());
        for op in [holder].into_iter().chain(ir.walk(holder)) {
            let effects = ir.own_effects(op);
            footprint.is_barrier |= effects.is_none();
            for effect in effects.into_iter().flatten() {
                let (list, memref) = match effect {
                    Effect::Allocate => continue,
                    Effect::Read(Some(memref)) => (&mut footprint.reads, memref),
                    Effect::Write(Some(memref)) | Effect::Free(memref) => (&mut footprint.writes, memref),
                    _ => {
                        footprint.is_barrier = true;
                        continue;
                    }
                };
                let is_its_own = matches!(Origin::of(ir, memref), Origin::Allocation(at) if ir.is_defined_inside(ir.result(at), holder));
                match self.buffer_beneath(memref, holder) {
                    Some(buffer) => _ = list.insert(buffer),
                    None => footprint.is_barrier |= !is_its_own,
                }
            }
        }
        footprint
    }

    /// The buffer that a value which `holder` uses is some view of.
    fn buffer_beneath(&mut self, value: Value, holder: Op) -> Option<BufferId> {
        let ir = self.ir;
        let chain = std::iter::successors(Some(value), |&view| viewed(ir, view)).take(ir.value_capacity());
        let mut outside =
            chain.take_while(|&view| is_buffer(ir.ty(view))).filter(|&view| !ir.is_defined_inside(view, holder));
        let root = outside.find_map(|view| self.view(view))?.root;
        Some(self.buffer(root))
    }
}
