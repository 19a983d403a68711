//! The things that need a layout, and the tiles that pass between them.
//!
//! Index arithmetic *floats*: it is cheaper to compute again than to move, so it gets no layout here and is later copied
//! into each layout that wants it. What an op needs of such a tile, it needs of the tiles that it is computed from.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tegula_dialects::tile::{Broadcast, Extract, Reduce, Split};
use tegula_ir::limits::recurse;
use tegula_ir::{Channel, Ir, Op, Traits, Use, Value};

use super::super::encoding::shape_of;
use super::super::rules::{self, Need};
use super::super::warps::loop_around;
use super::floating_layout;
use crate::layout::{Layout, Shape};

/// A loop is taken to run this many times.
const TRIPS: u64 = 16;

/// Deeper loops count no more, which keeps costs in range.
const LOOP_DEPTH: usize = 4;

/// Something that has a layout of its own.
pub(super) enum Node {
    Op(Op),
    /// A tile that control flow carries.
    Channel(Channel),
}

/// What is needed of tiles that do not float.
pub(super) type Needs = Vec<(Value, Need)>;

pub(super) struct Graph<'a> {
    pub(super) ir: &'a Ir,
    pub(super) warps: u32,
    pub(super) nodes: Vec<Node>,
    /// The ops whose results float, in order.
    pub(super) floating: Vec<Op>,
    floats: FxHashSet<Value>,
    /// The floating tiles that are computed from one that does not float.
    rooted: FxHashSet<Value>,
    producers: FxHashMap<Value, usize>,
    consumers: FxHashMap<Value, Vec<usize>>,
    passed_on: RefCell<FxHashMap<(Value, Need), Rc<Needs>>>,
}

impl<'a> Graph<'a> {
    /// The graph of `ops`, which list each definition before its uses.
    pub(super) fn new(ir: &'a Ir, ops: &[Op], warps: u32) -> Self {
        let (nodes, floating, floats, rooted, producers, consumers, passed_on) = Default::default();
        let mut graph = Self { ir, warps, nodes, floating, floats, rooted, producers, consumers, passed_on };
        for &op in ops {
            if rules::own_tile(ir, op).is_some() && !graph.try_float(op) {
                graph.add(Node::Op(op));
            }
            channels(ir, op).into_iter().for_each(|channel| graph.add(Node::Channel(channel)));
        }
        for node in 0..graph.nodes.len() {
            for (tile, _) in graph.needs(node, &super::default_layout(&graph.shape(node), warps)) {
                let consumers = graph.consumers.entry(tile).or_default();
                consumers.extend((consumers.last() != Some(&node)).then_some(node));
            }
        }
        graph
    }

    /// A broadcast always floats, so that if anything has to move it is the small tile.
    fn try_float(&mut self, op: Op) -> bool {
        let (ir, operands) = (self.ir, self.ir.operands(op));
        let is_cheap = ir.has(op, Traits::Elementwise) || rules::is_source(ir, op) || rules::relabels(ir, op);
        let takes_fixed = operands.iter().any(|&value| self.is_fixed(value));
        let floats = (ir.is::<Broadcast>(op) || (is_cheap && !takes_fixed && ir.is_effect_free(op)))
            && ir.results(op).len() == 1;
        if floats {
            self.floating.push(op);
            self.floats.insert(ir.result(op));
            let is_rooted = takes_fixed || operands.iter().any(|value| self.rooted.contains(value));
            self.rooted.extend(is_rooted.then(|| ir.result(op)));
        }
        floats
    }

    /// Adds a node. All the branches to a block share the node of each of its arguments.
    fn add(&mut self, node: Node) {
        if let Node::Channel(channel) = &node
            && let Some(Node::Channel(known)) =
                self.producers.get(&channel.targets[0]).map(|&known| &mut self.nodes[known])
        {
            return known.sources.extend(&channel.sources);
        }
        let number = self.nodes.len();
        self.nodes.push(node);
        let outputs = self.outputs(number);
        self.producers.extend(outputs.into_iter().map(|tile| (tile, number)));
    }

    /// Whether the value is a tile that does not float.
    pub(super) fn is_fixed(&self, value: Value) -> bool {
        self.ir.ty(value).is_tensor() && !self.floats.contains(&value)
    }

    pub(super) fn op(&self, node: usize) -> Option<Op> {
        if let Node::Op(op) = self.nodes[node] { Some(op) } else { None }
    }

    pub(super) fn producer(&self, tile: Value) -> Option<usize> {
        self.producers.get(&tile).copied()
    }

    pub(super) fn consumers(&self, tile: Value) -> &[usize] {
        self.consumers.get(&tile).map_or(&[], Vec::as_slice)
    }

    pub(super) fn outputs(&self, node: usize) -> Vec<Value> {
        match &self.nodes[node] {
            Node::Op(op) => self.ir.results(*op).filter(|&result| self.ir.ty(result).is_tensor()).collect(),
            Node::Channel(channel) => channel.targets.clone(),
        }
    }

    /// The shape of the node's own layout.
    pub(super) fn shape(&self, node: usize) -> Shape {
        shape_of(self.ir.ty(match &self.nodes[node] {
            Node::Op(op) => rules::own_tile(self.ir, *op).expect("the op has tiles"),
            Node::Channel(channel) => channel.targets[0],
        }))
    }

    /// The layout of the node's outputs.
    pub(super) fn gives(&self, node: usize, own: &Layout) -> Layout {
        self.op(node).map_or_else(|| own.clone(), |op| rules::gives(self.ir, op, own))
    }

    /// Whether the node's outputs are in its own layout.
    pub(super) fn gives_own(&self, node: usize) -> bool {
        let ir = self.ir;
        self.op(node).is_none_or(|op| !(ir.is::<Reduce>(op) || ir.is::<Split>(op) || ir.is::<Extract>(op)))
    }

    /// The own layout in which the node takes `tile` in `layout` as it is, if there is one.
    pub(super) fn follows(&self, node: usize, tile: Value, layout: &Layout) -> Option<Layout> {
        match &self.nodes[node] {
            Node::Op(op) => {
                let position = self.ir.operands(*op).iter().rposition(|&operand| operand == tile)?;
                rules::follows(self.ir, *op, position, layout)
            }
            Node::Channel(channel) => channel.sources.iter().any(|&at| self.used(at) == tile).then(|| layout.clone()),
        }
    }

    pub(super) fn needs(&self, node: usize, own: &Layout) -> Needs {
        match &self.nodes[node] {
            Node::Op(op) => self.needs_of(*op, own),
            Node::Channel(channel) => {
                self.pass_on(channel.sources.iter().map(|&at| (self.used(at), Need::Registers(own.clone()))))
            }
        }
    }

    fn used(&self, at: Use) -> Value {
        self.ir.operands(at.op)[at.position]
    }

    fn needs_of(&self, op: Op, own: &Layout) -> Needs {
        self.pass_on(
            rules::needs(self.ir, op, own).into_iter().map(|(position, need)| (self.used(Use { op, position }), need)),
        )
    }

    /// Passes needs through the tiles that float, and lists each that results once.
    fn pass_on(&self, needs: impl Iterator<Item = (Value, Need)>) -> Needs {
        let mut all = Needs::new();
        for (tile, need) in needs {
            if self.rooted.contains(&tile) {
                all.extend(self.behind(tile, need).iter().cloned());
            } else if self.producers.contains_key(&tile) {
                all.push((tile, need));
            }
        }
        let mut seen = FxHashSet::default();
        all.retain(|need| seen.insert(need.clone()));
        all
    }

    fn behind(&self, floating: Value, need: Need) -> Rc<Needs> {
        let key = (floating, need);
        if let Some(known) = self.passed_on.borrow().get(&key) {
            return known.clone();
        }
        let op = self.ir.defining_op(floating).expect("only results float");
        let own = floating_layout(&shape_of(self.ir.ty(floating)), &key.1, self.warps);
        let needs = Rc::new(recurse(|| self.needs_of(op, &own)));
        self.passed_on.borrow_mut().insert(key, needs.clone());
        needs
    }

    /// How often an op is taken to run.
    pub(super) fn frequency(&self, op: Op) -> u64 {
        let loops = std::iter::successors(loop_around(self.ir, op), |&inner| loop_around(self.ir, inner));
        TRIPS.pow(loops.take(LOOP_DEPTH).count() as u32)
    }

    /// How often a conversion of `tile` would run. It would stand right after the tile's definition.
    pub(super) fn frequency_of(&self, tile: Value) -> u64 {
        self.ir.defining_block(tile).map_or(1, |block| self.frequency(self.ir.terminator(block)))
    }
}

/// The tiles that the op passes on unchanged.
fn channels(ir: &Ir, op: Op) -> Vec<Channel> {
    let mut channels = ir.channels(op);
    if let Some(branch) = ir.as_branch(op) {
        for (successor, &block) in ir.successors(op).iter().enumerate() {
            let channel = |(position, &target)| Channel { sources: vec![Use { op, position }], targets: vec![target] };
            channels.extend(branch.passed(successor).zip(ir.arguments(block)).map(channel));
        }
    }
    channels.retain(|channel| channel.targets.first().is_some_and(|&target| ir.ty(target).is_tensor()));
    channels
}
