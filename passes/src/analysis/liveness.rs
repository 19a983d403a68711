//! Where a value is *live*: some path leads from there to a use of it, without defining it again.
//!
//! ```text
//! %x = ...                    live from here
//! scf.for ... {
//!   use(%x)                   still live, for the next iteration
//! }                           dead
//! ```
//!
//! Sets of live values for every block could take quadratic space, so each value's range is found when it is asked
//! for, by walking back from its uses. That takes time in proportion to the range.

use rustc_hash::{FxHashMap, FxHashSet};
use tegula_ir::{Analysis, Block, Ir, Op, Value};

/// Finds the [`LiveRange`] of any value of a function. Get it from [`Ir::analysis`].
pub struct Liveness {
    predecessors: FxHashMap<Block, Vec<Block>>,
}

impl Analysis for Liveness {
    fn compute(ir: &Ir) -> Self {
        let mut predecessors = FxHashMap::<Block, Vec<Block>>::default();
        for op in ir.walk(ir.root()) {
            ir.successors(op)
                .iter()
                .for_each(|&next| predecessors.entry(next).or_default().extend(ir.parent_block(op)));
        }
        Self { predecessors }
    }
}

impl Liveness {
    /// Where `value` is live.
    pub fn range<'ir>(&self, ir: &'ir Ir, value: Value) -> LiveRange<'ir> {
        let home = ir.defining_block(value).expect("a value of the IR is defined in a block");
        let (last_users, holders, live_in, live_out) = Default::default();
        let mut range = LiveRange { ir, value, home, last_users, holders, live_in, live_out };
        let mut pending = Vec::new();
        for user in ir.users(value) {
            for (op, block) in range.enclosing(user) {
                if op != user && !range.holders.insert(op) {
                    break;
                }
                let last = range.last_users.entry(block).or_insert(op);
                *last = if ir.is_before(*last, op) { op } else { *last };
                pending.push(block);
            }
        }
        while let Some(block) = pending.pop() {
            if block != home && range.live_in.insert(block) {
                let predecessors = self.predecessors.get(&block).into_iter().flatten();
                pending.extend(predecessors.filter(|&&predecessor| range.live_out.insert(predecessor)));
            }
        }
        range
    }
}

/// The places where one value is live.
pub struct LiveRange<'ir> {
    ir: &'ir Ir,
    value: Value,
    home: Block,
    /// In each block, the last op that uses the value or holds a use of it.
    last_users: FxHashMap<Block, Op>,
    /// The ops that hold a use.
    holders: FxHashSet<Op>,
    /// The blocks from whose start, and those from whose end, jumps alone lead to a use.
    live_in: FxHashSet<Block>,
    live_out: FxHashSet<Block>,
}

impl<'ir> LiveRange<'ir> {
    /// Whether the value is live as the block starts. The block's own arguments are not.
    pub fn is_live_in(&self, block: Block) -> bool {
        let is_live_around = |holder| self.is_live_after(holder) || self.may_come_back(holder);
        let is_nested = self.ir.parent_region(block) != self.ir.parent_region(self.home);
        let holder = self.ir.block_owner(block).filter(|&holder| is_nested && !self.is_defined_by(holder));
        self.live_in.contains(&block) || holder.is_some_and(is_live_around)
    }

    /// Whether the value is live once `op` has run. After a terminator, that says if it is live out of the block.
    pub fn is_live_after(&self, op: Op) -> bool {
        let (ir, enclosing) = (self.ir, self.enclosing(op).collect::<Vec<_>>());
        let is_defined = enclosing.last().is_some_and(|&(outermost, block)| match ir.defining_op(self.value) {
            _ if block != self.home => ir.parent_region(block) == ir.parent_region(self.home),
            Some(definer) => definer == op || ir.is_before(definer, outermost),
            None => true,
        });
        let is_used_later = |&(holder, block): &(Op, Block)| {
            self.live_out.contains(&block)
                || self.last_users.get(&block).is_some_and(|&last| ir.is_before(holder, last))
                || (holder != op && self.may_come_back(holder))
        };
        is_defined && enclosing.iter().any(is_used_later)
    }

    fn is_defined_by(&self, op: Op) -> bool {
        self.ir.defining_op(self.value) == Some(op)
    }

    /// Whether `holder` may go on from any of its regions to one that uses the value.
    fn may_come_back(&self, holder: Op) -> bool {
        self.holders.contains(&holder) && self.ir.as_choice(holder).is_none()
    }

    /// The op and those that hold it, each with its block, out to the region that defines the value.
    fn enclosing(&self, op: Op) -> impl Iterator<Item = (Op, Block)> + use<'ir> {
        let (ir, region) = (self.ir, self.ir.parent_region(self.home));
        let placed = move |op| Some((op, ir.parent_block(op)?));
        std::iter::successors(placed(op), move |&(_, block)| {
            placed(ir.block_owner(block).filter(|_| ir.parent_region(block) != region)?)
        })
    }
}
