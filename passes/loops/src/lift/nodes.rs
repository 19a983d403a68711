//! Turning the ops of a block into nodes.
//!
//! A load, or arithmetic on loads, is put off until a statement needs it, and each such statement works it out anew.
//! It is kept in a temporary instead if something may overwrite what it reads before then, or if a loop inside uses it:
//!
//! ```text
//! %x = affine.load %a[%i]
//! %y = affine.load %b[%i]            S0: t0[] = a[i]
//! affine.store %y, %a[%i]            S1: a[i] = b[i]
//! affine.store %x, %b[%i]            S2: b[i] = t0[]
//! ```

use tegula_dialects::affine::{For, If, Parallel};
use tegula_dialects::arith::{self, AtomicKind, FastMath};
use tegula_dialects::memref::Dealloc;
use tegula_ir::limits::recurse;
use tegula_ir::{AttrValue, Block, Ir, Location, Name, Op, OpDef, Type, Value};

use super::Lifter;
use super::indices::spans;
use super::names::UNNAMED;
use super::stretch::{blocks_of, is_element, is_structure, is_term};
use super::terms::{Draft, Source};
use crate::emit::is_binding;
use crate::marks;
use crate::tree::{Access, Action, Buffer, BufferId, Guard, Loop, Mode, Node, Operation, Storage, Term, Writes};

/// The deepest nest in one program. Ops further out are opaque.
const MOST_LEVELS: usize = 32;
/// Beyond this many, the elements that a value reads are not listed, and any write may change it.
const MOST_READS: usize = 64;
/// Beyond this many values that are put off at once, they are all kept.
const MOST_WAITING: usize = 256;
/// A statement with more terms than this shares them with later ones, so that a program is linear in its IR's size.
const MOST_REPEATED: usize = 256;

/// The nodes of one block so far.
#[derive(Default)]
pub(super) struct Body {
    pub nodes: Vec<Node>,
    pub locals: Vec<BufferId>,
    /// The values that are put off, each with the last op of the block that uses it, unless another block does.
    waiting: Vec<(Value, Option<Op>)>,
}

impl Lifter<'_> {
    /// How deep the nest of an affine loop or branch is, unless it has to be opaque.
    pub(super) fn height(&mut self, op: Op) -> Option<usize> {
        if !is_structure(self.ir, op) {
            return None;
        }
        if let Some(&known) = self.heights.get(&op) {
            return known;
        }
        let height = recurse(|| self.measure_height(op));
        self.heights.insert(op, height);
        height
    }

    fn measure_height(&mut self, op: Op) -> Option<usize> {
        let (ir, spans) = (self.ir, spans(self.ir, op));
        let gives_elements = |op| ir.results(op).all(|result| is_element(ir.ty(result)));
        let counters = blocks_of(ir, op).flat_map(|block| ir.arguments(block)).take(spans.len());
        let is_affine = spans.iter().all(|span| self.bounds(span).is_some())
            && counters.copied().all(|counter| self.index(counter).is_some())
            && ir.get::<If>(op).is_none_or(|branch| self.conditions(&branch).is_some())
            && ir
                .get::<Parallel>(op)
                .is_none_or(|it| !spans.is_empty() && !it.reductions.contains(&AtomicKind::Assign));
        let mut inside = 0;
        for inner in blocks_of(ir, op).flat_map(|block| ir.ops(block)) {
            if !(gives_elements(inner)
                || is_term(ir, inner)
                || self.stretch.fixed.contains(&inner)
                || self.is_private(inner))
            {
                return None;
            }
            if is_structure(ir, inner) {
                inside = inside.max(self.height(inner).unwrap_or(0));
            }
        }
        Some(inside + spans.len().max(1)).filter(|&height| is_affine && gives_elements(op) && height <= MOST_LEVELS)
    }

    pub(super) fn whole_stretch(&mut self) -> Body {
        let mut body = Body::default();
        self.stretch.ops.iter().for_each(|&op| self.visit(&mut body, op));
        body.nodes.extend(self.exports().map(Node::from));
        body
    }

    /// The nodes for all but the terminator of a block.
    fn block(&mut self, block: Block) -> Body {
        let (ir, mut body) = (self.ir, Body::default());
        ir.ops(block).filter(|&op| ir.next_op(op).is_some()).for_each(|op| self.visit(&mut body, op));
        body
    }

    fn visit(&mut self, body: &mut Body, op: Op) {
        let ir = self.ir;
        if self.is_private(op) {
            return body.locals.push(self.buffer(ir.result(op)));
        }
        if self.stretch.fixed.contains(&op) || self.frees_a_local(op) {
            return;
        }
        match (self.accessed_view(op), ir.results(op).next()) {
            (Some(view), Some(result)) => {
                let element = self.access(&mut Draft::default(), op, view);
                self.put_off(body, op, result, vec![element]);
            }
            (Some(_), None) => self.store(body, op),
            (None, Some(result)) if is_term(ir, op) => self.put_off(body, op, result, Vec::new()),
            _ if self.height(op).is_some() => self.structure(body, op),
            _ => {
                let node = self.opaque(body, op).into();
                self.append(body, op, vec![node]);
            }
        }
    }

    fn frees_a_local(&mut self, op: Op) -> bool {
        let view = self.ir.is::<Dealloc>(op).then(|| self.view(self.ir.operands(op)[0])).flatten();
        view.and_then(|view| self.ir.defining_op(view.root)).is_some_and(|allocation| self.is_private(allocation))
    }

    /// The elements that working out `value` reads, unless they are too many.
    fn reads(&self, value: Value) -> Option<Vec<Access>> {
        match self.sources.get(&value) {
            Some(Source::Kept(temporary)) => Some(vec![Access::new(*temporary, [])]),
            Some(Source::Recomputed(reads)) => reads.clone(),
            None => Some(Vec::new()),
        }
    }

    fn put_off(&mut self, body: &mut Body, op: Op, result: Value, own: Vec<Access>) {
        let ir = self.ir;
        let is_keepable = is_element(ir.ty(result));
        if !is_keepable {
            ir.operands(op).iter().for_each(|&operand| self.keep(body, operand));
        }
        let reads = ir.operands(op).iter().try_fold(own, |mut all, &operand| {
            let more: Vec<Access> = self.reads(operand)?.into_iter().filter(|read| !all.contains(read)).collect();
            all.extend(more);
            (all.len() <= MOST_READS).then_some(all)
        });
        if reads.as_ref().is_some_and(Vec::is_empty) {
            return;
        }
        self.sources.insert(result, Source::Recomputed(reads));
        if is_keepable {
            let users = ir.users(result).map(|user| ir.ancestor_in(ir.parent_block(op)?, user));
            let last = users
                .into_iter()
                .try_fold(op, |last, user| user.map(|it| if ir.is_before(last, it) { it } else { last }));
            body.waiting.push((result, last));
        }
    }

    /// A new temporary that the body owns.
    pub(super) fn temporary(&mut self, body: &mut Body, element: Type) -> BufferId {
        let (name, sizes, overlaps) = (Name::new(UNNAMED), Vec::new(), Vec::new());
        let id = self.program.add_buffer(Buffer { name, element, sizes, storage: Storage::Temporary, overlaps });
        body.locals.push(id);
        id
    }

    fn assignment(&mut self, temporary: BufferId, value: Value, location: &Location) -> Node {
        let mut draft = Draft::default();
        let action = Action::Store(Access::new(temporary, []), self.term(&mut draft, value));
        draft.finish(Name::new(UNNAMED), action, location).into()
    }

    /// Works out a value that was put off, and keeps it.
    fn keep(&mut self, body: &mut Body, value: Value) {
        if matches!(self.sources.get(&value), Some(Source::Recomputed(_))) && is_element(self.ir.ty(value)) {
            self.copy(body, value);
        }
    }

    fn copy(&mut self, body: &mut Body, value: Value) {
        let temporary = self.temporary(body, self.ir.ty(value));
        let location = self.ir.defining_op(value).map(|op| self.ir.location(op).clone()).unwrap_or_default();
        body.nodes.push(self.assignment(temporary, value, &location));
        self.sources.insert(value, Source::Kept(temporary));
    }

    /// Keeps the waiting values that are needed after `op` and that `chosen` picks. It says whether there were any.
    fn keep_beyond(&mut self, body: &mut Body, op: Op, chosen: impl Fn(&Self, Value) -> bool) -> bool {
        let mut waiting = std::mem::take(&mut body.waiting);
        waiting.retain(|(value, last)| {
            matches!(self.sources[value], Source::Recomputed(_)) && last.is_none_or(|last| self.ir.is_before(op, last))
        });
        let (is_crowded, before) = (waiting.len() > MOST_WAITING, body.nodes.len());
        for &(value, _) in &waiting {
            if is_crowded || chosen(self, value) {
                self.keep(body, value);
            }
        }
        body.waiting = waiting;
        body.nodes.len() > before
    }

    fn keep_overwritten(&mut self, body: &mut Body, op: Op, nodes: &[Node]) -> bool {
        let writes = Writes::of(nodes);
        self.keep_beyond(body, op, |this, value| {
            this.reads(value).is_none_or(|reads| reads.iter().any(|read| writes.may_change(&this.program, read)))
        })
    }

    /// Adds the nodes for `op`, after saving what they may overwrite.
    fn append(&mut self, body: &mut Body, op: Op, nodes: Vec<Node>) {
        self.keep_overwritten(body, op, &nodes);
        body.nodes.extend(nodes);
    }

    fn store(&mut self, body: &mut Body, op: Op) {
        let (mut node, values) = self.store_statement(op);
        let is_long = values.len() > MOST_REPEATED;
        let has_shared = is_long && self.keep_beyond(body, op, |_, value| values.contains_key(&value));
        if self.keep_overwritten(body, op, std::slice::from_ref(&node)) || has_shared {
            node = self.store_statement(op).0;
        }
        body.nodes.push(node);
    }

    /// The statement for a store, and the values that it works out.
    fn store_statement(&mut self, op: Op) -> (Node, rustc_hash::FxHashMap<Value, crate::tree::TermId>) {
        let (ir, mut draft) = (self.ir, Draft::default());
        let view = self.accessed_view(op).expect("the store goes through a known view");
        let stored = self.term(&mut draft, ir.operands(op)[0]);
        let action = Action::Store(self.access(&mut draft, op, view), stored);
        let (name, values) = (marks::name(ir, op).unwrap_or(Name::new(UNNAMED)), std::mem::take(&mut draft.known));
        (draft.finish(name, action, ir.location(op)).into(), values)
    }

    fn structure(&mut self, body: &mut Body, op: Op) {
        let ir = self.ir;
        let is_used_inside = |value| ir.users(value).any(|user| user != op && ir.ancestors(user).any(|it| it == op));
        let inside: Vec<Value> =
            body.waiting.iter().map(|&(value, _)| value).filter(|&it| is_used_inside(it)).collect();
        inside.into_iter().for_each(|value| self.keep(body, value));
        let results = self.start_results(body, op);
        let nodes = match ir.get::<If>(op) {
            Some(branch) => vec![self.guard(body, op, &branch, &results)],
            None => self.loops(body, op, &results),
        };
        self.append(body, op, nodes);
        self.sources.extend(ir.results(op).zip(results.into_iter().map(Source::Kept)));
    }

    /// The temporary for each result of a loop or a branch, holding the value that it starts with.
    fn start_results(&mut self, body: &mut Body, op: Op) -> Vec<BufferId> {
        let (ir, location) = (self.ir, self.ir.location(op));
        let inits = ir.get::<For>(op).map(|repeat| repeat.inits).unwrap_or_default();
        let kinds = ir.get::<Parallel>(op).map(|parallel| parallel.reductions.0).unwrap_or_default();
        let start = |(position, ty): (usize, Type)| {
            // A sum over a nest of loops then has one accumulator.
            if let Some(&init) = inits.get(position)
                && let Some(&Source::Kept(temporary)) = self.sources.get(&init)
                && ir.has_one_use(init)
                && ir.defining_block(init) == ir.parent_block(op)
            {
                return temporary;
            }
            let temporary = self.temporary(body, ty);
            if let Some(&init) = inits.get(position) {
                body.nodes.push(self.assignment(temporary, init, location));
            } else if let Some(kind) = kinds.get(position) {
                let mut draft = Draft::default();
                let action = Action::Store(Access::new(temporary, []), draft.push(Term::Constant(kind.identity(ty))));
                body.nodes.push(draft.finish(Name::new(UNNAMED), action, location).into());
            }
            temporary
        };
        ir.result_types(op).into_iter().enumerate().map(start).collect()
    }

    fn guard(&mut self, outer: &mut Body, op: Op, branch: &If, results: &[BufferId]) -> Node {
        let conditions = self.conditions(branch).expect("a branch that is not opaque has affine conditions");
        let bodies = [branch.then_region, branch.else_region].map(|region| {
            let Some(&block) = self.ir.blocks(region).first() else { return Vec::new() };
            let mut body = self.block(block);
            self.assign_all(&mut body, results, self.ir.terminator(block));
            outer.locals.extend(body.locals);
            body.nodes
        });
        Node::Guard(Guard { conditions, bodies, location: self.ir.location(op).clone() })
    }

    fn loops(&mut self, outer: &mut Body, op: Op, results: &[BufferId]) -> Vec<Node> {
        let (ir, spans) = (self.ir, spans(self.ir, op));
        let block = ir.entry(ir.regions(op)[0]);
        let (counters, carried) = ir.arguments(block).split_at(spans.len());
        self.sources.extend(carried.iter().copied().zip(results.iter().copied().map(Source::Kept)));
        let mut body = self.block(block);
        match ir.get::<Parallel>(op) {
            Some(parallel) => self.combine_all(&mut body, results, &parallel.reductions, ir.terminator(block)),
            None => self.assign_all(&mut body, results, ir.terminator(block)),
        }
        for (position, span) in spans.iter().enumerate().rev().filter(|(_, span)| !is_binding(span)) {
            let (lower, upper) = self.bounds(span).expect("a loop that is not opaque has affine bounds");
            let var = self.index(counters[position]).and_then(|index| index.as_var()).expect("an index is a variable");
            let (name, mode) =
                if position == 0 { (marks::name(ir, op), Mode::of(ir, op)) } else { (None, Mode::Independent) };
            let (name, location) = (name.unwrap_or(Name::new(UNNAMED)), ir.location(op).clone());
            let Body { nodes, locals, .. } = std::mem::take(&mut body);
            body.nodes
                .push(Loop { name, var, lower, upper, step: span.step, mode, locals, body: nodes, location }.into());
        }
        outer.locals.extend(body.locals);
        body.nodes
    }

    /// Gives each temporary what `terminator` yields for it, as if all at once.
    fn assign_all(&mut self, body: &mut Body, temporaries: &[BufferId], terminator: Op) {
        let mut left: Vec<(BufferId, Value)> =
            temporaries.iter().copied().zip(self.ir.operands(terminator).iter().copied()).collect();
        left.retain(
            |(temporary, value)| !matches!(self.sources.get(value), Some(Source::Kept(own)) if own == temporary),
        );
        while !left.is_empty() {
            let readers = |this: &Self, written: BufferId| -> Vec<Value> {
                let reads = |value| this.reads(value).is_none_or(|all| all.iter().any(|read| read.buffer == written));
                left.iter()
                    .filter(|&&(other, value)| other != written && reads(value))
                    .map(|&(_, value)| value)
                    .collect()
            };
            let next = left.iter().take(MOST_READS).position(|&(it, _)| readers(self, it).is_empty()).unwrap_or(0);
            readers(self, left[next].0).into_iter().for_each(|value| self.copy(body, value));
            let (temporary, value) = left.remove(next);
            body.nodes.push(self.assignment(temporary, value, self.ir.location(terminator)));
        }
    }

    /// Combines what `terminator` yields into the temporaries.
    fn combine_all(&mut self, body: &mut Body, temporaries: &[BufferId], kinds: &[AtomicKind], terminator: Op) {
        let (ir, location) = (self.ir, self.ir.location(terminator));
        for ((&temporary, &kind), &value) in temporaries.iter().zip(kinds).zip(ir.operands(terminator)) {
            let (mut draft, total) = (Draft::default(), Access::new(temporary, []));
            let operands = vec![draft.push(Term::Load(total.clone(), location.clone())), self.term(&mut draft, value)];
            let combined = draft.push(Term::Apply(combiner(ir, kind, value, terminator), operands));
            body.nodes.push(draft.finish(Name::new(UNNAMED), Action::Store(total, combined), location).into());
        }
    }
}

/// The op of a reduction of `affine.parallel`, whose order is free.
fn combiner(ir: &Ir, kind: AtomicKind, value: Value, terminator: Op) -> Operation {
    let info = match kind {
        AtomicKind::AddF => arith::AddF::INFO,
        AtomicKind::MulF => arith::MulF::INFO,
        AtomicKind::MaximumF => arith::MaximumF::INFO,
        AtomicKind::MinimumF => arith::MinimumF::INFO,
        AtomicKind::MaxNumF => arith::MaxNumF::INFO,
        AtomicKind::MinNumF => arith::MinNumF::INFO,
        AtomicKind::AddI => arith::AddI::INFO,
        AtomicKind::MulI => arith::MulI::INFO,
        AtomicKind::AndI => arith::AndI::INFO,
        AtomicKind::OrI => arith::OrI::INFO,
        AtomicKind::XOrI => arith::XOrI::INFO,
        AtomicKind::MaxS => arith::MaxSI::INFO,
        AtomicKind::MinS => arith::MinSI::INFO,
        AtomicKind::MaxU => arith::MaxUI::INFO,
        AtomicKind::MinU => arith::MinUI::INFO,
        AtomicKind::Assign => unreachable!("a loop that assigns is opaque"),
    };
    let rounds = matches!(kind, AtomicKind::AddF | AtomicKind::MulF);
    let attrs = Vec::from_iter(rounds.then(|| ("fastmath".into(), FastMath::REASSOC.to_attr())));
    Operation { info, attrs, result: ir.ty(value), location: ir.location(terminator).clone() }
}
