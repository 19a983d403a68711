//! Copying ops and regions, within one IR or from another.

use rustc_hash::FxHashMap;

use super::{Block, Ir, Op, Point, Region, Value};
use crate::limits::recurse;

/// What stands for each value and block in a copy. Copying adds to it.
#[derive(Clone, Default)]
pub struct Mapping {
    values: FxHashMap<Value, Value>,
    blocks: FxHashMap<Block, Block>,
}

impl Mapping {
    /// Makes `new` stand for `old`.
    pub fn insert(&mut self, old: Value, new: Value) {
        self.values.insert(old, new);
    }

    /// Makes each of `new` stand for the one of `old` at its position.
    pub fn zip(&mut self, old: &[Value], new: &[Value]) {
        self.values.extend(old.iter().copied().zip(new.iter().copied()));
    }

    /// Whether anything was made to stand for `value`.
    pub fn contains(&self, value: Value) -> bool {
        self.values.contains_key(&value)
    }

    /// What stands for `value`: itself, if nothing else does.
    pub fn get(&self, value: Value) -> Value {
        self.values.get(&value).copied().unwrap_or(value)
    }
}

/// A copy in progress. Operands are filled in last, since a use may come before its definition in the text.
struct Copier<'a> {
    target: &'a mut Ir,
    /// The IR that is read, if it is not the target.
    source: Option<&'a Ir>,
    mapping: &'a mut Mapping,
    copies: Vec<(Op, Op)>,
}

impl Copier<'_> {
    fn source(&self) -> &Ir {
        self.source.unwrap_or(self.target)
    }

    fn op(&mut self, op: Op) -> Op {
        if let Some(nested) = self.source().nested(op).cloned() {
            return self.target.adopt(nested);
        }
        let (mut state, location) = (self.source().state(op), self.source().location(op).clone());
        state.operands.clear();
        for block in &mut state.successors {
            *block = self.mapping.blocks.get(block).copied().unwrap_or(*block);
        }
        for position in 0..self.source().regions(op).len() {
            state.regions.push(recurse(|| self.region(self.source().regions(op)[position])));
        }
        let copy = self.target.create(state, location);
        let results = self.source().results(op).zip(self.target.results(copy));
        self.mapping.values.extend(results);
        self.copies.push((op, copy));
        copy
    }

    fn region(&mut self, region: Region) -> Region {
        let copy = self.target.new_region();
        let blocks = self.source().blocks(region).to_vec();
        for &block in &blocks {
            let arguments = self.source().arguments(block).to_vec();
            let types = self.source().types(&arguments);
            let new = self.target.add_block(copy, &types);
            self.mapping.blocks.insert(block, new);
            self.mapping.zip(&arguments, self.target.arguments(new));
            for argument in arguments {
                if let Some(location) = self.source().argument_location(argument).cloned() {
                    self.target.set_argument_location(self.mapping.get(argument), location);
                }
            }
        }
        for block in blocks {
            let mut next = self.source().first_op(block);
            while let Some(op) = next {
                let new = self.op(op);
                self.target.move_op(new, Point::End(self.mapping.blocks[&block]));
                next = self.source().next_op(op);
            }
        }
        copy
    }

    fn finish(mut self) {
        for (op, copy) in std::mem::take(&mut self.copies) {
            let stand_in = |value: &Value| match self.source {
                Some(_) => *self.mapping.values.get(value).expect("a value of another IR needs a mapping"),
                None => self.mapping.get(*value),
            };
            let operands: smallvec::SmallVec<[Value; 4]> = self.source().operands(op).iter().map(stand_in).collect();
            self.target.attach_operands(copy, &operands);
        }
    }
}

impl Ir {
    fn copy<T>(&mut self, source: Option<&Ir>, mapping: &mut Mapping, what: impl FnOnce(&mut Copier) -> T) -> T {
        let mut copier = Copier { target: self, source, mapping, copies: Vec::new() };
        let copy = what(&mut copier);
        copier.finish();
        copy
    }

    /// Copies an op of `source`, or of this IR, into no block.
    pub(crate) fn copy_op(&mut self, source: Option<&Ir>, op: Op, mapping: &mut Mapping) -> Op {
        self.copy(source, mapping, |copier| copier.op(op))
    }

    /// Copies a region. No op holds the copy yet.
    pub fn clone_region(&mut self, region: Region, mapping: &mut Mapping) -> Region {
        self.copy(None, mapping, |copier| copier.region(region))
    }

    /// Copies a region of another IR. Each value that it uses from outside must be in `mapping`.
    pub fn import_region(&mut self, source: &Ir, region: Region, mapping: &mut Mapping) -> Region {
        self.copy(Some(source), mapping, |copier| copier.region(region))
    }
}
