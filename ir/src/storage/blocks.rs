//! Blocks, and the placing of ops in them.

use super::{Block, BlockData, Definition, Ir, Op, Region, RegionData, Value, ValueData};
use crate::{Location, Type};

/// A place to put ops. Several ops that a [`Builder`](crate::Builder) makes at one point end up in that order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Point {
    /// Just before an op.
    Before(Op),
    /// Just after an op.
    After(Op),
    /// At the start of a block.
    Start(Block),
    /// At the end of a block.
    End(Block),
}

/// The gap between the order numbers of ops that are appended one after another.
const ORDER_GAP: u64 = 1 << 28;

impl Ir {
    /// Makes an empty region that no op holds yet.
    pub fn new_region(&mut self) -> Region {
        self.regions.push(RegionData::default())
    }

    /// Makes a block that is in no region yet.
    pub fn new_block(&mut self, argument_types: &[Type]) -> Block {
        let block = self.blocks.push(BlockData::default());
        for &ty in argument_types {
            self.add_argument(block, ty);
        }
        block
    }

    /// Makes a block at the end of a region.
    pub fn add_block(&mut self, region: Region, argument_types: &[Type]) -> Block {
        let block = self.new_block(argument_types);
        self.move_block(block, region, self.blocks(region).len());
        block
    }

    /// Puts a block at `position` among a region's blocks, taking it from where it was.
    pub fn move_block(&mut self, block: Block, region: Region, position: usize) {
        if let Some(old) = self.blocks[block].parent.replace(region) {
            self.regions[old].blocks.retain(|other| *other != block);
        }
        self.regions[region].blocks.insert(position, block);
        self.touch(None);
    }

    /// Gives a block one more argument.
    pub fn add_argument(&mut self, block: Block, ty: Type) -> Value {
        let definition = Definition::Argument(block, self.arguments(block).len() as u32);
        let value = self.values.push(ValueData { ty, definition, first_use: None });
        self.blocks[block].arguments.push(value);
        self.touch(None);
        value
    }

    /// Where a block's argument came from, if that is known apart from the op that holds the block.
    pub fn argument_location(&self, argument: Value) -> Option<&Location> {
        self.argument_locations.get(&argument)
    }

    /// Says where a block's argument came from.
    pub fn set_argument_location(&mut self, argument: Value, location: Location) {
        self.argument_locations.insert(argument, location);
    }

    /// Erases an argument that nothing uses.
    pub fn erase_argument(&mut self, block: Block, position: usize) {
        let value = self.blocks[block].arguments.remove(position);
        self.free_value(value);
        for (position, &value) in self.blocks[block].arguments.iter().enumerate().skip(position) {
            self.values[value].definition = Definition::Argument(block, position as u32);
        }
        self.touch(None);
    }

    /// Moves `op` and all that follows it into a new block, which comes next in the region.
    pub fn split_block(&mut self, op: Op) -> Block {
        let block = self.parent_block(op).expect("only an op in a block can split it");
        let tail = self.new_block(&[]);
        if let Some(region) = self.parent_region(block) {
            let position = self.blocks(region).iter().rposition(|&other| other == block).expect("a block is listed");
            self.move_block(tail, region, position + 1);
        }
        for op in std::iter::successors(Some(op), |&op| self.next_op(op)).collect::<Vec<_>>() {
            self.move_op(op, Point::End(tail));
        }
        tail
    }

    /// Moves a block's ops to `point`, with `arguments` in place of its own, and erases the block.
    pub fn inline_block(&mut self, block: Block, mut point: Point, arguments: &[Value]) {
        assert_eq!(self.arguments(block).len(), arguments.len(), "an inlined block needs a value for each argument");
        for (position, &new) in arguments.iter().enumerate() {
            self.replace_uses(self.arguments(block)[position], new);
        }
        while let Some(op) = self.first_op(block) {
            self.move_op(op, point);
            point = Point::After(op);
        }
        self.erase_blocks(&[block]);
    }

    /// Moves an op, with all that it holds.
    pub fn move_op(&mut self, op: Op, point: Point) {
        // Staying put is no edit, and so keeps the analyses.
        let stays = match point {
            Point::Before(next) => next == op || self.next_op(op) == Some(next),
            Point::After(previous) => previous == op || self.previous_op(op) == Some(previous),
            Point::Start(block) => self.first_op(block) == Some(op),
            Point::End(block) => self.last_op(block) == Some(op),
        };
        if stays {
            return;
        }
        self.detach(op);
        let holder = |ir: &Ir, op| ir.parent_block(op).expect("an op that is in no block has no neighbours");
        let (block, previous, next) = match point {
            Point::Before(next) => (holder(self, next), self.previous_op(next), Some(next)),
            Point::After(previous) => (holder(self, previous), Some(previous), self.next_op(previous)),
            Point::Start(block) => (block, None, self.first_op(block)),
            Point::End(block) => (block, self.last_op(block), None),
        };
        self.ops[op].parent = Some(block);
        self.join(block, previous, Some(op));
        self.join(block, Some(op), next);
        self.number(op);
        self.touch(Some(op));
    }

    pub(super) fn detach(&mut self, op: Op) {
        let data = &mut self.ops[op];
        if let Some(block) = data.parent.take() {
            let (previous, next) = (data.previous.take(), data.next.take());
            self.join(block, previous, next);
        }
    }

    fn join(&mut self, block: Block, previous: Option<Op>, next: Option<Op>) {
        match previous {
            Some(previous) => self.ops[previous].next = next,
            None => self.blocks[block].first = next,
        }
        match next {
            Some(next) => self.ops[next].previous = previous,
            None => self.blocks[block].last = previous,
        }
    }

    /// Gives a newly placed op its order number. Where there is no room, the ops after it are spread out as far as
    /// the first gap wider than the square of their count, which is Dietz and Sleator's amortised O(log n) rule.
    fn number(&mut self, op: Op) {
        let base = self.previous_op(op).map_or(0, |previous| self.ops[previous].order);
        let (mut count, mut end) = (1, self.next_op(op));
        while let Some(crowded) = end.filter(|&end| self.ops[end].order - base <= count * count) {
            (count, end) = (count + 1, self.next_op(crowded));
        }
        let step = end.map_or(ORDER_GAP, |end| ((self.ops[end].order - base) / (count + 1)).min(ORDER_GAP));
        let mut current = Some(op);
        for rank in 1..=count {
            let data = &mut self.ops[current.expect("counted above")];
            data.order = base + rank * step;
            current = data.next;
        }
    }
}
