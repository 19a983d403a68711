//! Putting ops into an e-graph.
//!
//! A value whose op stays outside is a leaf. Its class starts with what [`BlockFacts`] knows of it, which holds
//! wherever the value exists, so no equality in the graph depends on a place in the function.

use std::sync::Arc;

use egg::Id;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use tegula_dialects::tile;
use tegula_ir::{Attr, Definition, Folded, Ir, Op, Value};

use super::classes::has_constants;
use super::counters::{self, counter_of};
use super::domain::Domain;
use super::explain::Reason;
use super::graph::{Graph, Join};
use super::known::{from_facts, gcd, is_tracked, limits};
use super::node::{Head, Kind};
use super::rule::{Flags, Known};
use super::survey::{Survey, WINDOW, is_expression};
use crate::analysis::BlockFacts;
use crate::cleanup::Spelling;

/// How many ops deep a window looks into earlier ones, so that a cut hides no match.
const CONTEXT: usize = 4;

/// The most values that an op may forward, and the most jumps to a block, for their targets to be joined.
const SOURCES: usize = 64;

pub(super) struct Importer<'a> {
    ir: &'a Ir,
    survey: &'a Survey,
    facts: &'a BlockFacts,
    graph: Graph,
    /// The flags that nodes keep.
    kept: Flags,
    /// The scope from which more ops may be drawn, if any may.
    scope: Option<u32>,
    /// The values that control flow may have forwarded.
    forwarded: Vec<Value>,
}

impl<'a> Importer<'a> {
    pub(super) fn new(ir: &'a Ir, survey: &'a Survey, facts: &'a BlockFacts, graph: Graph) -> Self {
        Self { ir, survey, facts, graph, kept: Flags::PERMISSIONS, scope: None, forwarded: Vec::new() }
    }

    /// The graph of a window, in which classes are equal as numbers for all values of the leaves.
    pub(super) fn window(mut self, ops: &[Op]) -> Graph {
        self.scope = ops.first().and_then(|&op| self.survey.scope_of(self.ir, op));
        ops.iter().for_each(|&op| self.add_op(op, CONTEXT));
        let mut done = 0;
        while let Some(&value) = self.forwarded.get(done).filter(|_| done < 2 * WINDOW) {
            self.add_join(value);
            done += 1;
        }
        self.finish(ops)
    }

    /// The graph of just these ops, with their `kept` flags.
    pub(super) fn cone(mut self, ops: &[Op], kept: Flags) -> Graph {
        self.kept = kept;
        ops.iter().for_each(|&op| self.add_op(op, 0));
        self.finish(ops)
    }

    fn finish(mut self, ops: &[Op]) -> Graph {
        let (ir, inside) = (self.ir, FxHashSet::from_iter(ops));
        let results = ops.iter().flat_map(|&op| ir.results(op));
        let outputs = results.filter(|&result| ir.users(result).any(|user| !inside.contains(&user)));
        self.graph.outputs = outputs.map(|output| self.graph.values[&output]).collect();
        self.graph
    }

    fn add_op(&mut self, op: Op, depth: usize) {
        let ir = self.ir;
        let children: SmallVec<[Id; 4]> = ir.operands(op).iter().map(|&operand| self.operand(operand, depth)).collect();
        if let Some(truth) = counters::decide(ir, op, &|value| self.known(value)) {
            // It holds only inside the loop, so it is said of this value and not of the comparison.
            let (leaf, constant) = (self.leaf(ir.result(op), 0), Attr::bits(ir.ty(ir.result(op)), truth.into()));
            let constant = self.constant(constant);
            self.graph.equate(leaf, constant, Reason::Counting);
            return;
        }
        let mut kind = Kind::of(ir, op, self.kept);
        if !ir.regions(op).is_empty() {
            kind.regions = Spelling::of(ir, op).map(Arc::new);
            self.forwarded.extend(ir.results(op));
        }
        if Domain::of(kind.info) == Domain::Unknown {
            let only_steers = |&outer: &Op| ir.as_loop(outer).is_some() || ir.as_choice(outer).is_some();
            kind.place = ir.ancestors(op).skip(1).find(|outer| !only_steers(outer));
        }
        for (position, result) in ir.results(op).enumerate() {
            let id = self.graph.intern(Kind { position, ..kind.clone() });
            let class = self.graph.add_op(id, children.clone());
            self.enter(result, class);
        }
    }

    /// The class of a value. If it has none yet, the ops that make it enter too, to this depth.
    fn operand(&mut self, value: Value, depth: usize) -> Id {
        let ir = self.ir;
        if let Some(&class) = self.graph.values.get(&value) {
            return class;
        }
        let ty = ir.ty(value);
        if let Some(constant) = ir.constant(value).filter(|constant| constant.ty() == Some(ty) && has_constants(ty)) {
            let class = self.constant(constant.clone());
            return *self.graph.values.entry(value).or_insert(class);
        }
        let has_room = depth > 0 && self.graph.values.len() < 4 * WINDOW;
        let is_near = |&op: &Op| has_room && self.survey.scope_of(ir, op) == self.scope && is_expression(ir, op);
        match ir.defining_op(value).filter(is_near) {
            Some(op) => {
                self.add_op(op, depth - 1);
                self.graph.values[&value]
            }
            None => self.leaf(value, depth),
        }
    }

    fn constant(&mut self, constant: Attr) -> Id {
        let id = self.graph.intern_constant(constant);
        self.graph.add_constant(id)
    }

    fn leaf(&mut self, value: Value, depth: usize) -> Id {
        let ty = self.ir.ty(value);
        let divisor = if is_tracked(ty) { self.divisor(value, depth) } else { None };
        let class = self.graph.add_leaf(value, ty);
        self.enter(value, class);
        if let Some(divisor) = divisor {
            self.graph.learn(class, Known { divisor, ..limits(ty) });
        }
        self.forwarded.push(value);
        class
    }

    fn enter(&mut self, value: Value, class: Id) {
        self.graph.values.insert(value, class);
        if let Some(facts) = self.facts.get(value).filter(|_| is_tracked(self.ir.ty(value))) {
            self.graph.learn(class, from_facts(facts));
        }
    }

    fn known(&self, value: Value) -> Known {
        let outside = || self.facts.get(value).map_or_else(|| limits(self.ir.ty(value)), from_facts);
        self.graph.values.get(&value).map_or_else(outside, |&class| self.graph.known(class))
    }

    /// The divisor of a parameter or a counter, of which [`BlockFacts`] has only the power of two.
    fn divisor(&mut self, value: Value, depth: usize) -> Option<u64> {
        let ir = self.ir;
        let Definition::Argument(block, position) = ir.definition(value) else { return None };
        if ir.function_body().map(|body| ir.entry(body)) == Some(block) {
            let promised = ir.parameter_attr(position as usize, tile::DIVISIBILITY)?.as_int()?;
            return u64::try_from(promised).ok().filter(|&divisor| divisor > 0);
        }
        let counter = counter_of(ir, value).filter(|_| depth > 0)?;
        let [lower, _, step] = [&counter.lower, &counter.upper, &counter.step].map(|bound| match bound {
            Folded::Value(bound) => {
                let class = self.operand(*bound, depth - 1);
                self.graph.known(class).divisor
            }
            Folded::Constant(bound) => bound.as_int().map_or(1, i64::unsigned_abs),
        });
        Some(gcd(lower.into(), step.into()) as u64).filter(|&divisor| divisor > 0)
    }

    /// Lets a value that control flow forwards join its sources.
    ///
    /// One of them must follow from values that are there before it. Otherwise it could be taken for a later value of
    /// the same name, as a loop's argument could for what the body yields.
    fn add_join(&mut self, target: Value) -> Option<()> {
        let (sources, anchor) = self.sources(target)?;
        let mut classes: SmallVec<[Id; 2]> = sources.iter().map(|&source| self.operand(source, 1)).collect();
        let home = self.ir.defining_block(target).filter(|_| self.ir.defining_op(target).is_none());
        let is_there =
            |value| self.survey.dominance.dominates(self.ir, value, anchor) && self.ir.defining_block(value) != home;
        classes.swap(0, sources.iter().position(|&source| self.follows_from(source, is_there))?);
        self.graph.joins.push(Join { target: self.graph.values[&target], sources: classes });
        Some(())
    }

    /// All that a value may be given, and the op before which it gets that.
    fn sources(&self, target: Value) -> Option<(Vec<Value>, Op)> {
        let ir = self.ir;
        let (forwarders, anchor) = match ir.definition(target) {
            Definition::Argument(block, _) if !self.survey.predecessors(block).is_empty() => {
                let jumps = self.survey.predecessors(block);
                (jumps.len() <= SOURCES && jumps.iter().all(|&jump| ir.as_branch(jump).is_some())).then_some(())?;
                (jumps.to_vec(), ir.first_op(block)?)
            }
            Definition::Argument(block, _) => (vec![ir.block_owner(block)?], ir.block_owner(block)?),
            Definition::Result(op, _) => (vec![op], op),
        };
        let is_plain = |&op: &Op| {
            ir.operands(op).len().max(ir.results(op).len()) <= SOURCES
                && ir.own_effects(op).is_some()
                && self.survey.scope_of(ir, op) == self.scope
        };
        forwarders.iter().all(is_plain).then_some(())?;
        let edges = forwarders.into_iter().flat_map(|op| ir.forwarded(op)).filter(|edge| edge.1 == target);
        let sources: Vec<Value> = edges.map(|edge| edge.0).collect();
        sources.iter().all(|&source| ir.ty(source) == ir.ty(target)).then_some((sources, anchor))
    }

    /// Whether a few ops of the graph compute the value from constants and from values that are `given`.
    fn follows_from(&self, value: Value, given: impl Fn(Value) -> bool) -> bool {
        let (ir, mut pending) = (self.ir, vec![value]);
        for _ in 0..SOURCES {
            let Some(value) = pending.pop() else { return true };
            let Some(&class) = self.graph.values.get(&value) else { return false };
            if given(value) || self.graph.constant(class).is_some() {
                continue;
            }
            match ir.defining_op(value).filter(|_| matches!(self.graph.classes.id_to_node(class).head, Head::Op(_))) {
                Some(op) => pending.extend(ir.operands(op)),
                None => return false,
            }
        }
        false
    }
}
