//! Changing and erasing ops.

use rayon::prelude::*;

use super::{Block, Ir, Op, OpData, Region, Value};
use crate::{Attr, Location, Name, OpDef, OpInfo, Result, Type, attribute};

impl Ir {
    /// The IR of an isolated op inside this one.
    pub fn nested_mut(&mut self, op: Op) -> Option<&mut Ir> {
        self.touch(None);
        self.ops[op].nested.as_deref_mut()
    }

    /// Runs `work` on each [child](Self::children), on all cores if `parallel`. The error is that of the first child
    /// to fail in the order of the text, whatever the timing.
    pub fn for_each_child(&mut self, parallel: bool, work: impl Fn(&mut Ir) -> Result + Sync) -> Result {
        self.touch(None);
        let links = self.ops.slots.iter_mut().enumerate();
        let children: Vec<_> =
            links.filter_map(|(slot, op)| Some((slot, op.as_mut()?.nested.as_deref_mut()?))).collect();
        let run = |(slot, child): (usize, &mut Ir)| work(child).err().map(|error| (slot, error));
        let mut errors: rustc_hash::FxHashMap<_, _> = match parallel && children.len() > 1 {
            true => crate::with_threads(|| children.into_par_iter().filter_map(run).collect()),
            false => children.into_iter().filter_map(run).collect(),
        };
        if errors.is_empty() {
            return Ok(());
        }
        self.walk(self.root()).find_map(|op| errors.remove(&op.index())).map_or(Ok(()), Err)
    }

    fn described_mut(&mut self, op: Op) -> &mut OpData {
        self.touch(Some(op));
        if self.ops[op].nested.is_none() {
            return &mut self.ops[op];
        }
        let nested = self.ops[op].nested.as_deref_mut().expect("just checked");
        nested.described_mut(nested.root())
    }

    /// Sets or removes an attribute.
    pub fn set_attr(&mut self, op: Op, name: impl Into<Name>, value: impl Into<Option<Attr>>) {
        attribute::assign(&mut self.described_mut(op).attrs, name.into(), value.into());
    }

    /// Changes where the op is said to come from.
    pub fn set_location(&mut self, op: Op, location: Location) {
        self.described_mut(op).location = location;
    }

    /// Makes the op one of another kind that has the same parts.
    pub fn set_info(&mut self, op: Op, info: &'static OpInfo) {
        self.described_mut(op).info = info;
    }

    /// Changes a value's type, and nothing else.
    pub fn set_type(&mut self, value: Value, ty: Type) {
        self.values[value].ty = ty;
        self.touch(self.defining_op(value));
    }

    /// Changes one of the blocks that the op may jump to.
    pub fn set_successor(&mut self, op: Op, position: usize, block: Block) {
        self.ops[op].structure.as_mut().expect("the op has no successors").successors[position] = block;
        self.touch(Some(op));
    }

    /// Edits the operands, attributes, successors and result types of a `T` in place, through its struct.
    #[track_caller]
    pub fn update<T: OpDef>(&mut self, op: Op, edit: impl FnOnce(&mut T)) {
        if let Some(nested) = self.nested_mut(op) {
            return nested.update(nested.root(), edit);
        }
        let mut fields = self.get(op).unwrap_or_else(|| panic!("`{}` is not `{}`", self.name(op), T::INFO.name()));
        edit(&mut fields);
        let mut state = crate::declare::write(self, fields);
        assert!(
            *state.regions == *self.regions(op) && state.results.len() == self.results(op).len(),
            "an update cannot change an op's regions or the number of its results"
        );
        for (name, value) in self.attrs(op).iter().filter(|(name, _)| !T::INFO.is_inherent(name)) {
            state.set_attr(*name, value.clone());
        }
        self.set_operands(op, &state.operands);
        self.results(op).zip(state.results).for_each(|(value, ty)| self.values[value].ty = ty);
        let data = &mut self.ops[op];
        data.attrs = state.attrs;
        if !state.successors.is_empty() || data.structure.is_some() {
            data.structure.get_or_insert_default().successors = state.successors;
        }
    }

    /// Takes one of the op's regions, to give to another op, and leaves an empty one.
    pub fn take_region(&mut self, region: Region) -> Region {
        let taken = self.new_region();
        for block in std::mem::take(&mut self.regions[region].blocks) {
            self.blocks[block].parent = Some(taken);
            self.regions[taken].blocks.push(block);
        }
        self.touch(None);
        taken
    }

    /// Makes every use of the op's results a use of `values`, and erases it.
    #[track_caller]
    pub fn replace(&mut self, op: Op, values: &[Value]) {
        assert_eq!(self.results(op).len(), values.len(), "`{}` needs one replacement for each result", self.name(op));
        self.results(op).zip(values).for_each(|(old, &new)| self.replace_uses(old, new));
        self.erase(op);
    }

    /// Erases an op and all that it holds. Nothing else may use its results.
    #[track_caller]
    pub fn erase(&mut self, op: Op) {
        // With one op fewer, the parent may have become empty or free of effects.
        self.touch(self.parent_op(op));
        self.detach(op);
        self.free(&[op], &[]);
    }

    /// Erases blocks and their ops. They may refer to each other, but nothing else may refer to them.
    #[track_caller]
    pub fn erase_blocks(&mut self, blocks: &[Block]) {
        let mut regions: Vec<Region> = blocks.iter().filter_map(|&block| self.parent_region(block)).collect();
        regions.dedup();
        let ops: Vec<Op> = blocks.iter().flat_map(|&block| self.ops(block)).collect();
        self.free(&ops, blocks);
        for region in regions {
            self.regions[region].blocks.retain(|block| self.blocks.get(*block).is_some());
        }
    }

    /// Erases a region that no op holds.
    pub fn erase_region(&mut self, region: Region) {
        assert!(self.region_owner(region).is_none(), "a region is erased with its op");
        let blocks = self.blocks(region).to_vec();
        self.erase_blocks(&blocks);
        self.regions.remove(region);
    }

    /// Frees the ops with their contents, and the blocks' own data. All operands go first, since they may form cycles.
    #[track_caller]
    fn free(&mut self, ops: &[Op], blocks: &[Block]) {
        self.touch(None);
        let mut ops: smallvec::SmallVec<[Op; 8]> = ops.into();
        let mut blocks = blocks.to_vec();
        let mut regions = Vec::new();
        let mut done = 0;
        while let Some(&op) = ops.get(done) {
            done += 1;
            self.drop_operands(op);
            regions.extend_from_slice(self.regions(op));
            for &block in self.regions(op).iter().flat_map(|&region| self.blocks(region)) {
                blocks.push(block);
                ops.extend(self.ops(block));
            }
        }
        for op in ops {
            self.results(op).for_each(|value| self.free_value(value));
            self.ops.remove(op);
        }
        for block in blocks {
            self.blocks.remove(block).arguments.into_iter().for_each(|value| self.free_value(value));
        }
        regions.into_iter().for_each(|region| drop(self.regions.remove(region)));
    }

    #[track_caller]
    pub(super) fn free_value(&mut self, value: Value) {
        if let Some(user) = self.users(value).next() {
            let definer = self.defining_op(value).map_or("a block", |op| self.name(op));
            panic!("erased a value of `{definer}` that `{}` still uses", self.name(user));
        }
        self.values.remove(value);
    }
}
