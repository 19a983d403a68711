//! Promoting one-element buffers to values.
//!
//! A *slot* is an allocation of one element that is only ever loaded and stored. Each block where different stores
//! may meet (their iterated dominance frontier) gets an argument for it. One walk down the dominator tree then knows
//! what every slot holds at every op.

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};
use tegula_dialects::cf::{Br, CondBr};
use tegula_dialects::memref::Alloca;
use tegula_dialects::ub::Poison;
use tegula_ir::{Block, Builder, Dominance, Ir, Op, Point, Region, Traits, Type, Value, pass};

use super::{blocks, dce};

/// Replaces each `memref.alloca` of one element, if it is only loaded and stored, with the values stored in it.
///
/// A load may be inside a loop or a branch, but every store must be directly in the region of the allocation.
#[pass("mem2reg")]
pub fn mem2reg(
    ir: &mut Ir,
    /// Removes the dead code and the block arguments that promotion leaves.
    #[default(true)]
    region_simplify: bool,
) {
    if !ir.walk(ir.root()).any(|op| Slot::new(ir, op).is_some()) {
        return;
    }
    blocks::erase_unreachable(ir);
    let mut regions = IndexMap::<Region, Vec<Slot>>::new();
    for slot in ir.walk(ir.root()).filter_map(|op| Slot::new(ir, op)) {
        regions.entry(slot.region).or_default().push(slot);
    }
    // No block that is added here holds an access, or changes which of the others dominate which.
    let dominance = ir.analysis::<Dominance>();
    regions.into_iter().for_each(|(region, slots)| promote(ir, &dominance, region, &slots));
    if region_simplify {
        dce::erase_dead_code(ir);
    }
}

struct Slot {
    allocation: Op,
    region: Region,
    home: Block,
    element: Type,
    /// Each access, after the op of the slot's region that is or holds it.
    accesses: Vec<(Op, Op)>,
}

impl Slot {
    fn new(ir: &Ir, allocation: Op) -> Option<Self> {
        let ty = ir.get::<Alloca>(allocation)?.result;
        let (buffer, home) = (ir.result(allocation), ir.parent_block(allocation)?);
        let (region, owner) = (ir.parent_region(home)?, ir.block_owner(home)?);
        if ty.element_count() != Some(1) || ir.has(owner, Traits::GraphRegions) || !ir.info(owner).is_registered() {
            return None;
        }
        let is_in_region = |op| ir.parent_block(op).and_then(|block| ir.parent_region(block)) == Some(region);
        let anchored = |user| {
            let access = ir.as_access(user).filter(|access| access.buffer() == buffer)?;
            // The regions of any other op may run later, when the slot holds something else.
            let mut holders = ir.ancestors(user).take_while(|&op| op == user || ir.has(op, Traits::RecursiveEffects));
            let anchor = holders.find(|&op| is_in_region(op))?;
            access.stored().is_none_or(|stored| anchor == user && stored != buffer).then_some((anchor, user))
        };
        let accesses = ir.users(buffer).map(anchored).collect::<Option<_>>()?;
        Some(Self { allocation, region, home, element: ty.element(), accesses })
    }

    /// The blocks that need an argument for the slot.
    fn meeting_points(&self, ir: &Ir, dominance: &Dominance, frontiers: &Frontiers) -> Vec<Block> {
        let is_store = |&&(_, op): &&(Op, Op)| ir.as_access(op).is_some_and(|access| access.stored().is_some());
        let mut pending: Vec<Block> =
            self.accesses.iter().filter(is_store).filter_map(|&(_, op)| ir.parent_block(op)).collect();
        let (mut visited, mut placed, mut points) = (FxHashSet::default(), FxHashSet::default(), Vec::new());
        while let Some(block) = pending.pop() {
            for &next in frontiers.get(&block).filter(|_| visited.insert(block)).into_iter().flatten() {
                if next != self.home && dominance.block_dominates(self.home, next) && placed.insert(next) {
                    points.push(next);
                    pending.push(next);
                }
            }
        }
        points
    }
}

/// For each block, those that it does not strictly dominate although it dominates a predecessor.
type Frontiers = FxHashMap<Block, Vec<Block>>;

fn frontiers(ir: &Ir, dominance: &Dominance, region: Region) -> Frontiers {
    let children = |&block: &Block| dominance.children(block).iter().map(move |&child| (child, block));
    let parents: FxHashMap<Block, Block> = ir.blocks(region).iter().flat_map(children).collect();
    let (mut frontiers, mut seen) = (Frontiers::default(), FxHashSet::default());
    for &block in ir.blocks(region) {
        for &next in ir.last_op(block).map_or(&[][..], |last| ir.successors(last)) {
            let upwards = std::iter::successors(Some(block), |block| parents.get(block).copied());
            let runners =
                upwards.take_while(|runner| Some(runner) != parents.get(&next) && seen.insert((*runner, next)));
            runners.for_each(|runner| frontiers.entry(runner).or_default().push(next));
        }
    }
    frontiers
}

fn promote(ir: &mut Ir, dominance: &Dominance, region: Region, slots: &[Slot]) {
    let frontiers = frontiers(ir, dominance, region);
    let mut renamer = Renamer { slots, held: vec![Vec::new(); slots.len()], ..Renamer::default() };
    for (position, slot) in slots.iter().enumerate() {
        for block in slot.meeting_points(ir, dominance, &frontiers) {
            renamer.arguments.entry(block).or_default().push((position, ir.add_argument(block, slot.element)));
        }
        for &(anchor, op) in [(slot.allocation, slot.allocation)].iter().chain(&slot.accesses) {
            renamer.events.entry(anchor).or_default().push((position, op));
        }
    }
    let mut pending = vec![(ir.entry(region), 0)];
    while let Some((block, inherited)) = pending.pop() {
        renamer.assigned.drain(inherited..).for_each(|slot| _ = renamer.held[slot].pop());
        renamer.visit(ir, block);
        pending.extend(dominance.children(block).iter().map(|&child| (child, renamer.assigned.len())));
    }
    slots.iter().for_each(|slot| ir.erase(slot.allocation));
    for poison in renamer.uninitialised {
        if ir.is_dead(poison) {
            ir.erase(poison);
        }
    }
}

/// Slots are named by their positions.
#[derive(Default)]
struct Renamer<'a> {
    slots: &'a [Slot],
    /// The new arguments of each block.
    arguments: FxHashMap<Block, Vec<(usize, Value)>>,
    /// The allocations and accesses that each op of the region is or holds.
    events: FxHashMap<Op, Vec<(usize, Op)>>,
    /// All that each slot has held on the way down the tree, and the order of those assignments.
    held: Vec<Vec<Value>>,
    assigned: Vec<usize>,
    uninitialised: Vec<Op>,
}

impl Renamer<'_> {
    fn assign(&mut self, slot: usize, value: Value) {
        self.held[slot].push(value);
        self.assigned.push(slot);
    }

    fn read(&self, slot: usize) -> Value {
        *self.held[slot].last().expect("an allocation dominates its slot's accesses and arguments")
    }

    fn visit(&mut self, ir: &mut Ir, block: Block) {
        for (slot, argument) in self.arguments.get(&block).cloned().unwrap_or_default() {
            self.assign(slot, argument);
        }
        for anchor in ir.ops(block).collect::<Vec<_>>() {
            for (slot, op) in self.events.remove(&anchor).unwrap_or_default() {
                match ir.as_access(op).map(|access| access.stored()) {
                    Some(None) => ir.replace(op, &[self.read(slot)]),
                    Some(Some(stored)) => {
                        self.assign(slot, stored);
                        ir.erase(op);
                    }
                    None => {
                        let poison = Builder::before(ir, op).build(Poison::new(self.slots[slot].element));
                        self.uninitialised.push(poison);
                        self.assign(slot, ir.result(poison));
                    }
                }
            }
        }
        let Some(jump) = ir.last_op(block) else { return };
        for (successor, target) in ir.successors(jump).to_vec().into_iter().enumerate() {
            if let Some(arguments) = self.arguments.get(&target) {
                pass_also(ir, jump, successor, arguments.iter().map(|&(slot, _)| self.read(slot)).collect());
            }
        }
    }
}

/// Gives `values` to the last arguments of one of the jump's successors.
fn pass_also(ir: &mut Ir, jump: Op, successor: usize, values: Vec<Value>) {
    if ir.is::<Br>(jump) {
        return ir.update(jump, |br: &mut Br| br.arguments.extend(values));
    }
    if ir.is::<CondBr>(jump) {
        return ir.update(jump, |br: &mut CondBr| {
            if successor == 0 { &mut br.true_arguments } else { &mut br.false_arguments }.extend(values);
        });
    }
    // Any other terminator keeps its operands, and goes through a block that adds the values.
    let target = ir.successors(jump)[successor];
    let types = ir.types(&ir.arguments(target)[..ir.arguments(target).len() - values.len()]);
    let detour = ir.add_block(ir.parent_region(target).expect("a successor is in a region"), &types);
    let (arguments, location) = ([ir.arguments(detour), &values].concat(), ir.location(jump).clone());
    Builder::new(ir, Point::End(detour), location).build(Br { target, arguments });
    ir.set_successor(jump, successor, detour);
}
