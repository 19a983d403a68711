//! Common subexpression elimination.
//!
//! A walk of the dominator tree keeps the ops that are sure to have run, by a key that spells out what each computes.
//! The key of an op that reads memory includes an *epoch*, which changes wherever memory may have.

use std::sync::Arc;

use indexmap::IndexMap;
use indexmap::map::Entry;
use rustc_hash::{FxBuildHasher, FxHashMap};
use tegula_ir::limits::recurse;
use tegula_ir::{Attr, Dominance, Effect, Ir, Name, Op, OpInfo, Region, Traits, Type, Value, pass};

/// An op that holds more than this many is not compared, since each level of a nest would spell out all below it.
const LARGEST_COMPARED: usize = 256;

/// Replaces each op with an equal one that has already run: any without effects, and a read if no write may lie between.
#[pass("cse", isolated)]
pub fn cse(ir: &mut Ir) {
    let mut walk = Walk { dominance: ir.analysis(), known: IndexMap::default(), epoch: 0, epochs: 0 };
    for region in ir.regions(ir.root()).to_vec() {
        walk.region(ir, region);
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Token {
    Op(&'static OpInfo),
    Attr(Name, Attr),
    Result(Type),
    /// An operand from outside the op that the key is for.
    Outer(Value),
    /// An operand from inside it, numbered in order of definition.
    Inner(usize),
    Argument(Type),
    EndRegion,
    EndOp,
    Epoch(usize),
}

struct Walk {
    dominance: Arc<Dominance>,
    /// In order of insertion, so that leaving a scope is a truncation.
    known: IndexMap<Vec<Token>, Op, FxBuildHasher>,
    epoch: usize,
    epochs: usize,
}

impl Walk {
    fn new_epoch(&mut self) {
        self.epochs += 1;
        self.epoch = self.epochs;
    }

    fn region(&mut self, ir: &mut Ir, region: Region) {
        let outer = self.known.len();
        let mut pending = Vec::from_iter(ir.blocks(region).first().map(|&entry| (entry, outer)));
        while let Some((block, in_scope)) = pending.pop() {
            self.known.truncate(in_scope);
            let mut next = ir.first_op(block);
            while let Some(op) = next {
                next = ir.next_op(op);
                self.op(ir, op);
            }
            pending.extend(self.dominance.children(block).iter().map(|&child| (child, self.known.len())));
            // Any path may lead to the next block.
            self.new_epoch();
        }
        self.known.truncate(outer);
    }

    fn op(&mut self, ir: &mut Ir, op: Op) {
        if ir.is_dead(op) {
            return ir.erase(op);
        }
        let (mut reads, mut is_repeatable) = (false, true);
        let keeps_memory = ir.all_effects(op, |effect| {
            reads |= matches!(effect, Effect::Read(_));
            is_repeatable &= matches!(effect, Effect::Read(_));
            matches!(effect, Effect::Read(_) | Effect::Allocate | Effect::Output)
        });
        self.regions(ir, op, keeps_memory);
        if !keeps_memory {
            return self.new_epoch();
        }
        let Some(mut key) = (is_repeatable && !ir.has(op, Traits::Terminator)).then(|| key(ir, op)).flatten() else {
            return;
        };
        key.extend(reads.then_some(Token::Epoch(self.epoch)));
        match self.known.entry(key) {
            Entry::Occupied(earlier) => ir.replace(op, &ir.results(*earlier.get()).to_vec()),
            Entry::Vacant(entry) => _ = entry.insert(op),
        }
    }

    fn regions(&mut self, ir: &mut Ir, op: Op, keeps_memory: bool) {
        let epoch = self.epoch;
        for region in ir.regions(op).to_vec() {
            // An op that may do anything may be isolated, or run its regions somewhere else.
            let hidden = (ir.own_effects(op).is_none() || ir.has(op, Traits::Qualifier))
                .then(|| std::mem::take(&mut self.known));
            // A later write in a loop comes before this iteration's reads.
            if !keeps_memory {
                self.new_epoch();
            }
            recurse(|| self.region(ir, region));
            self.epoch = epoch;
            if let Some(hidden) = hidden {
                self.known = hidden;
            }
        }
    }
}

/// Equal for two ops exactly if they compute the same thing from the same values.
fn key(ir: &Ir, op: Op) -> Option<Vec<Token>> {
    let is_plain = |op| ir.nested(op).is_none() && ir.regions(op).iter().all(|&region| ir.blocks(region).len() <= 1);
    if ir.walk(op).nth(LARGEST_COMPARED).is_some() || !is_plain(op) || !ir.walk(op).all(is_plain) {
        return None;
    }
    let mut key = Vec::new();
    spell(ir, op, &mut FxHashMap::default(), &mut key);
    Some(key)
}

/// All of an op but its operands. It is equal for two ops that compute the same thing from theirs.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Spelling(Vec<Token>);

impl Spelling {
    /// Nothing if the op is too large to compare, or if its regions use a value from outside.
    pub(crate) fn of(ir: &Ir, op: Op) -> Option<Self> {
        let mut tokens = key(ir, op)?;
        let first = 1 + ir.attrs(op).len() + ir.results(op).len();
        tokens.drain(first..first + ir.operands(op).len());
        (!tokens.iter().any(|token| matches!(token, Token::Outer(_)))).then_some(Self(tokens))
    }
}

fn spell(ir: &Ir, op: Op, inner: &mut FxHashMap<Value, usize>, key: &mut Vec<Token>) {
    key.push(Token::Op(ir.info(op)));
    key.extend(ir.attrs(op).iter().map(|(name, value)| Token::Attr(*name, value.clone())));
    key.extend(ir.results(op).map(|result| Token::Result(ir.ty(result))));
    let mut operands: Vec<_> = ir.operands(op).iter().map(|&value| inner.get(&value).copied().ok_or(value)).collect();
    if ir.has(op, Traits::Commutative) {
        operands.sort_unstable();
    }
    key.extend(operands.into_iter().map(|operand| operand.map_or_else(Token::Outer, Token::Inner)));
    for &region in ir.regions(op) {
        for &block in ir.blocks(region) {
            for &argument in ir.arguments(block) {
                inner.insert(argument, inner.len());
                key.push(Token::Argument(ir.ty(argument)));
            }
            for held in ir.ops(block) {
                spell(ir, held, inner, key);
                ir.results(held).for_each(|result| _ = inner.insert(result, inner.len()));
            }
        }
        key.push(Token::EndRegion);
    }
    key.push(Token::EndOp);
}
