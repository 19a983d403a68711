//! Reading the IR.

use std::iter::successors;

use smallvec::SmallVec;

use super::{Block, Definition, Ir, Op, OpData, Region, Results, Value, span};
use crate::{Attr, Diagnostic, Location, Name, OpDef, OpInfo, Traits, Type, attribute};

impl Ir {
    /// The isolated op that this IR is.
    #[inline]
    pub fn root(&self) -> Op {
        self.root.expect("the root of an IR is made last, and cannot be read while it is being built")
    }

    /// The IR of an isolated op inside this one.
    #[inline]
    pub fn nested(&self, op: Op) -> Option<&Ir> {
        self.ops[op].nested.as_deref()
    }

    /// The isolated ops inside this one, such as a module's functions, in order.
    pub fn children(&self) -> impl Iterator<Item = &Ir> {
        // Most functions hold none, and need not be walked.
        let ops = self.has_adopted.then(|| self.walk(self.root()));
        ops.into_iter().flatten().filter_map(|op| self.nested(op))
    }

    /// The data that holds an op's kind, location and attributes: for a link, that of the nested root.
    #[inline]
    fn described(&self, op: Op) -> &OpData {
        let data = &self.ops[op];
        data.nested.as_ref().map_or(data, |nested| &nested.ops[nested.root()])
    }

    /// The op's kind, and how many operands, results, regions and successors it has.
    #[inline]
    pub(crate) fn outline(&self, op: Op) -> (&'static OpInfo, [usize; 4]) {
        let data = &self.ops[op];
        let (regions, successors) =
            data.structure.as_ref().map_or((0, 0), |own| (own.regions.len(), own.successors.len()));
        (data.info, [data.operands.len(), data.results.len(), regions, successors])
    }

    /// Whether the op is still there.
    #[inline]
    pub fn contains(&self, op: Op) -> bool {
        self.ops.get(op).is_some()
    }

    /// The op's declaration.
    #[inline]
    pub fn info(&self, op: Op) -> &'static OpInfo {
        self.described(op).info
    }

    /// The op's name, such as `arith.addi`.
    pub fn name(&self, op: Op) -> &'static str {
        self.info(op).name()
    }

    /// Whether the op has all of `traits`.
    #[inline]
    pub fn has(&self, op: Op, traits: Traits) -> bool {
        self.info(op).has(traits)
    }

    /// Whether the op is a `T`.
    #[inline]
    pub fn is<T: OpDef>(&self, op: Op) -> bool {
        self.info(op) == T::INFO
    }

    /// The op's fields, if it is a `T`. The regions of an isolated op are handles into its [own IR](Self::nested).
    #[inline]
    pub fn get<T: OpDef>(&self, op: Op) -> Option<T> {
        self.is::<T>(op).then(|| crate::declare::read(self, op))
    }

    /// The fields of the op that defines `value`, if it is a `T`.
    pub fn def<T: OpDef>(&self, value: Value) -> Option<T> {
        self.get(self.defining_op(value)?)
    }

    /// Where the op came from.
    #[inline]
    pub fn location(&self, op: Op) -> &Location {
        &self.described(op).location
    }

    /// An error at the op.
    pub fn error(&self, op: Op, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(message).at(self.location(op))
    }

    /// The op's attributes, sorted by name. One that has its default value is absent.
    #[inline]
    pub fn attrs(&self, op: Op) -> &[(Name, Attr)] {
        &self.described(op).attrs
    }

    /// One attribute of the op.
    #[inline]
    pub fn attr(&self, op: Op, name: &str) -> Option<&Attr> {
        attribute::find(self.attrs(op), name)
    }

    /// The op's operands.
    #[inline]
    pub fn operands(&self, op: Op) -> &[Value] {
        &self.operands[span(&self.ops[op].operands)]
    }

    /// The op's results.
    #[inline]
    pub fn results(&self, op: Op) -> Results {
        Results(self.ops[op].results.clone())
    }

    /// The result of an op that has just one.
    #[track_caller]
    pub fn result(&self, op: Op) -> Value {
        let mut results = self.results(op);
        match (results.next(), results.len()) {
            (Some(only), 0) => only,
            _ => panic!("`{}` has {} results, not one", self.name(op), self.results(op).len()),
        }
    }

    /// The op's regions. Those of a nested isolated op are in its [own IR](Self::nested), not here.
    #[inline]
    pub fn regions(&self, op: Op) -> &[Region] {
        self.ops[op].structure.as_ref().map_or(&[], |structure| &structure.regions)
    }

    /// The blocks that the op may jump to.
    #[inline]
    pub fn successors(&self, op: Op) -> &[Block] {
        self.ops[op].structure.as_ref().map_or(&[], |structure| &structure.successors)
    }

    /// The value's type.
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.values[value].ty
    }

    /// The values' types.
    pub fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.ty(value)).collect()
    }

    /// The types of the op's results.
    pub fn result_types(&self, op: Op) -> Vec<Type> {
        self.results(op).map(|value| self.ty(value)).collect()
    }

    /// Where the value comes from.
    #[inline]
    pub fn definition(&self, value: Value) -> Definition {
        self.values[value].definition
    }

    /// The op whose result the value is.
    #[inline]
    pub fn defining_op(&self, value: Value) -> Option<Op> {
        if let Definition::Result(op, _) = self.definition(value) { Some(op) } else { None }
    }

    /// The block in which the value is defined.
    #[inline]
    pub fn defining_block(&self, value: Value) -> Option<Block> {
        match self.definition(value) {
            Definition::Result(op, _) => self.parent_block(op),
            Definition::Argument(block, _) => Some(block),
        }
    }

    /// The attribute that the value always equals, if a constant op defines it.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<&Attr> {
        self.attr(self.defining_op(value).filter(|&op| self.has(op, Traits::Constant))?, "value")
    }

    /// The value of an integer constant or splat, as [`Attr::as_int`] reads it.
    pub fn constant_int(&self, value: Value) -> Option<i64> {
        self.constant(value)?.as_int()
    }

    /// The region's blocks.
    #[inline]
    pub fn blocks(&self, region: Region) -> &[Block] {
        &self.regions[region].blocks
    }

    /// The first block of a region that has one.
    #[track_caller]
    pub fn entry(&self, region: Region) -> Block {
        *self.blocks(region).first().expect("an empty region has no entry block")
    }

    /// The block's arguments.
    #[inline]
    pub fn arguments(&self, block: Block) -> &[Value] {
        &self.blocks[block].arguments
    }

    /// The block's ops, in order.
    pub fn ops(&self, block: Block) -> impl Iterator<Item = Op> + '_ {
        successors(self.first_op(block), |&op| self.next_op(op))
    }

    /// The block's first op.
    #[inline]
    pub fn first_op(&self, block: Block) -> Option<Op> {
        self.blocks[block].first
    }

    /// The block's last op.
    #[inline]
    pub fn last_op(&self, block: Block) -> Option<Op> {
        self.blocks[block].last
    }

    /// The last op of a block that has one.
    #[track_caller]
    pub fn terminator(&self, block: Block) -> Op {
        self.last_op(block).expect("an empty block has no terminator")
    }

    /// The operands of the terminator of a region's first block.
    pub fn yielded(&self, region: Region) -> &[Value] {
        self.operands(self.terminator(self.entry(region)))
    }

    /// The op after this one in its block.
    #[inline]
    pub fn next_op(&self, op: Op) -> Option<Op> {
        self.ops[op].next
    }

    /// The op before this one in its block.
    pub fn previous_op(&self, op: Op) -> Option<Op> {
        self.ops[op].previous
    }

    /// Whether `first` comes before `second`, which is in the same block. It takes constant time.
    #[inline]
    pub fn is_before(&self, first: Op, second: Op) -> bool {
        debug_assert_eq!(self.parent_block(first), self.parent_block(second), "only ops of one block have an order");
        self.ops[first].order < self.ops[second].order
    }

    /// The block that holds the op.
    #[inline]
    pub fn parent_block(&self, op: Op) -> Option<Block> {
        self.ops[op].parent
    }

    /// The region that holds the block.
    #[inline]
    pub fn parent_region(&self, block: Block) -> Option<Region> {
        self.blocks[block].parent
    }

    /// The op that holds the region.
    #[inline]
    pub fn region_owner(&self, region: Region) -> Option<Op> {
        self.regions[region].parent
    }

    /// The op that holds the block.
    #[inline]
    pub fn block_owner(&self, block: Block) -> Option<Op> {
        self.region_owner(self.parent_region(block)?)
    }

    /// The op that holds this one.
    #[inline]
    pub fn parent_op(&self, op: Op) -> Option<Op> {
        self.block_owner(self.parent_block(op)?)
    }

    /// The op itself, its parent, and so on up to the root.
    pub fn ancestors(&self, op: Op) -> impl Iterator<Item = Op> + '_ {
        successors(Some(op), |&op| self.parent_op(op))
    }

    /// The op of `block` that is, or holds, `op`.
    pub fn ancestor_in(&self, block: Block, op: Op) -> Option<Op> {
        self.ancestors(op).find(|&ancestor| self.parent_block(ancestor) == Some(block))
    }

    /// Whether the value is defined somewhere in the regions of `op`.
    pub fn is_defined_inside(&self, value: Value, op: Op) -> bool {
        let owner = self.defining_block(value).and_then(|block| self.block_owner(block));
        owner.is_some_and(|owner| self.ancestors(owner).any(|ancestor| ancestor == op))
    }

    /// Every op inside `op`, each before those that it holds. Nested isolated ops are listed but not entered.
    pub fn walk(&self, op: Op) -> impl Iterator<Item = Op> + '_ {
        let mut pending = SmallVec::new();
        self.push_first_ops(op, &mut pending);
        std::iter::from_fn(move || {
            let op = pending.pop()?;
            let data = &self.ops[op];
            if let Some(next) = data.next {
                pending.push(next);
            }
            if data.structure.is_some() {
                self.push_first_ops(op, &mut pending);
            }
            Some(op)
        })
    }

    /// Pushes the first op of each block that `op` holds, last block first.
    fn push_first_ops(&self, op: Op, stack: &mut SmallVec<[Op; 8]>) {
        for &region in self.regions(op).iter().rev() {
            self.blocks(region).iter().rev().filter_map(|&block| self.first_op(block)).for_each(|op| stack.push(op));
        }
    }

    /// Every op inside the root, as [`walk`](Self::walk) lists them, in a list that outlives edits.
    pub fn all_ops(&self) -> Vec<Op> {
        let mut ops = Vec::with_capacity(self.op_capacity());
        ops.extend(self.walk(self.root()));
        ops
    }

    /// Every `T` inside the root, in order.
    pub fn all<T: OpDef>(&self) -> Vec<Op> {
        self.walk(self.root()).filter(|&op| self.is::<T>(op)).collect()
    }
}
