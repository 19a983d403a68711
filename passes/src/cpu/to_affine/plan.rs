//! Decides which tiles are stored and which are fused.
//!
//! A tile's *sites* are the ops whose nests work out its elements: its users, or their sites where they are fused in
//! turn. One walk from the end of the function knows a tile's sites when it gets there, and stores the tile if fusing
//! would repeat real work or move a read past a write.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tegula_dialects::{scf, tile};
use tegula_ir::{Effect, Ir, Op, Traits, Value};

use super::element::{is_fusible, only_adds_unit_axes};
use super::is_tile;
use super::window::contiguous_axis;
use crate::analysis::Origins;

/// The most that a fused expression may weigh. It bounds the depth of the recursion, and the size of a nest's body.
const HEAVIEST: u32 = 256;

/// The most sites that even a free tile may be worked out at, which keeps the output linear in the input.
const MOST_SITES: usize = 32;

pub(super) struct Plan {
    stored: FxHashSet<Value>,
    sites: FxHashMap<Value, Sites>,
}

#[derive(Default)]
struct Sites {
    ops: SmallVec<[Op; 2]>,
    /// Whether some site needs an element more than once, as under a broadcast.
    is_repeated: bool,
}

impl Plan {
    pub(super) fn new(ir: &Ir, origins: &Origins) -> Self {
        let ops = ir.all_ops();
        let mut plan = Self { stored: FxHashSet::default(), sites: FxHashMap::default() };
        let data = plan.survey(ir, &ops);
        let writes = Writes::new(ir, origins, &ops);
        for &op in ops.iter().rev() {
            let blocks = ir.regions(op).iter().flat_map(|&region| ir.blocks(region));
            let arguments = blocks.flat_map(|&block| ir.arguments(block)).copied();
            for value in arguments.chain(ir.results(op)).filter(|&value| is_tile(ir, value)) {
                let sites = plan.gather_sites(ir, value);
                let is_fused = ir.defining_op(value) == Some(op)
                    && is_fusible(ir, op)
                    && !must_store(ir, op, &sites, data.contains(&value))
                    && !writes.clobber(ir, origins, op, &sites.ops);
                if !is_fused {
                    plan.stored.insert(value);
                }
                plan.sites.insert(value, sites);
            }
        }
        plan
    }

    pub(super) fn is_stored(&self, value: Value) -> bool {
        self.stored.contains(&value)
    }

    /// The op that works out the tile, if it is fused.
    pub(super) fn fused_op(&self, ir: &Ir, value: Value) -> Option<Op> {
        ir.defining_op(value).filter(|_| is_tile(ir, value) && !self.is_stored(value))
    }

    /// The ops whose nests need the tile's elements.
    pub(super) fn sites(&self, value: Value) -> &[Op] {
        self.sites.get(&value).map_or(&[], |sites| &sites.ops)
    }

    /// The forward walk. It stores what the shape of the expression demands, and gives the tiles that hold *data*:
    /// those that are not plain arithmetic on positions, scalars and smaller tiles.
    fn survey(&mut self, ir: &Ir, ops: &[Op]) -> FxHashSet<Value> {
        let mut positional = FxHashSet::default();
        let mut weights = FxHashMap::<Value, u32>::default();
        for &op in ops {
            let tiles = || ir.operands(op).iter().copied().filter(|&value| is_tile(ir, value));
            if let Some(source) = indexed_freely(ir, op) {
                self.stored.insert(source);
            }
            if let Some(transpose) = ir.get::<tile::Transpose>(op).filter(|op| !positional.contains(&op.source)) {
                self.stage_transposition(ir, transpose.source);
            }
            if let Some(write) = ir.get::<tile::Write>(op).filter(|write| is_across(ir, write.view, write.value)) {
                self.stage_transposition(ir, write.value);
            }
            if ir.has(op, Traits::Terminator) && ir.parent_op(op).is_some_and(|parent| feeds_itself(ir, parent)) {
                // A fused value could read a carried tile after the next one has been written over it.
                self.stored.extend(tiles().filter(|&value| ir.defining_block(value) == ir.parent_block(op)));
            }
            if !is_fusible(ir, op) {
                continue;
            }
            let heaviest =
                tiles().filter(|value| !self.is_stored(*value)).filter_map(|value| weights.get(&value)).max();
            // An op that moves elements about can double the number of positions that its operands are needed at.
            let weight = heaviest.map_or(1, |weight| if keeps_positions(ir, op) { weight + 1 } else { 2 * weight + 1 });
            let is_positional =
                ir.is::<tile::Broadcast>(op) || (is_cheap(ir, op) && tiles().all(|value| positional.contains(&value)));
            for result in ir.results(op).filter(|&result| is_tile(ir, result)) {
                weights.insert(result, weight);
                if weight > HEAVIEST {
                    self.stored.insert(result);
                }
                if is_positional {
                    positional.insert(result);
                }
            }
        }
        weights.into_keys().filter(|value| !positional.contains(value)).collect()
    }

    /// Makes the nest that transposes `value` a plain copy, which the vectoriser can do a square at a time.
    fn stage_transposition(&mut self, ir: &Ir, value: Value) {
        if ir.def::<tile::Read>(value).is_none() {
            self.stored.insert(value);
        }
    }

    fn gather_sites(&self, ir: &Ir, value: Value) -> Sites {
        let mut sites = Sites::default();
        let block = ir.defining_block(value);
        let home = block.and_then(|block| ir.block_owner(block));
        for user in ir.users(value) {
            let mut between = ir.ancestors(user).skip(1).take_while(|&holder| Some(holder) != home);
            sites.is_repeated |= between.any(|holder| !ir.is::<scf::If>(holder));
            // A block that is branched to may run any number of times.
            sites.is_repeated |= block.and_then(|block| ir.ancestor_in(block, user)).is_none();
            let mut is_site = ir.results(user).len() == 0;
            for result in ir.results(user) {
                match self.sites.get(&result).filter(|_| !self.is_stored(result)) {
                    Some(further) => {
                        sites.ops.extend_from_slice(&further.ops);
                        sites.is_repeated |= further.is_repeated || ir.is::<tile::Broadcast>(user);
                    }
                    None => is_site = true,
                }
            }
            sites.ops.extend(is_site.then_some(user));
        }
        sites.ops.sort_unstable();
        sites.ops.dedup();
        sites
    }
}

fn must_store(ir: &Ir, op: Op, sites: &Sites, is_data: bool) -> bool {
    let is_reused = sites.ops.len() > 1 || sites.is_repeated;
    let is_only_copied = || {
        let copies = |user| ir.is::<tile::Dot>(user) || ir.is::<tile::Write>(user) || ir.is::<tile::Transpose>(user);
        ir.users(ir.result(op)).all(copies)
    };
    if sites.ops.len() > MOST_SITES {
        true
    } else if let Some(read) = ir.get::<tile::Read>(op) {
        // A second reading comes from the cache, so it costs no more than a buffer would.
        sites.is_repeated || sites.ops.len() > 2 || (is_across(ir, read.view, ir.result(op)) && !is_only_copied())
    } else if let Some(load) = ir.get::<tile::Load>(op) {
        is_reused || load.volatile || load.ordering.is_some()
    } else if ir.is::<tile::Transpose>(op) {
        is_data && (is_reused || !is_only_copied())
    } else {
        // Addresses stay fused, or the vectoriser could not see which are consecutive.
        is_reused && is_data && ir.has(op, Traits::Elementwise) && !ir.is::<tile::Offset>(op)
    }
}

/// Whether a view's memory is contiguous along another axis of `tile` than the last, as scratch buffers are.
fn is_across(ir: &Ir, view: Value, tile: Value) -> bool {
    let shape = ir.ty(tile).shape();
    let axis = ir.def(view).and_then(|view| contiguous_axis(ir, &view, shape));
    axis.is_some_and(|axis| shape[axis + 1..].iter().any(|&size| size > 1))
}

/// The operand that `op` reads at positions which are no simple function of its own.
fn indexed_freely(ir: &Ir, op: Op) -> Option<Value> {
    let reshaped = ir.get::<tile::Reshape>(op).filter(|op| !only_adds_unit_axes(ir.ty(op.source), op.result));
    reshaped.map(|op| op.source).or_else(|| Some(ir.get::<tile::Gather>(op)?.source))
}

/// Whether the op is a loop of one region, whose terminator can therefore read what it replaces.
fn feeds_itself(ir: &Ir, op: Op) -> bool {
    ir.as_loop(op).is_some_and(|repeat| repeat.repeated().len() == 1)
}

fn keeps_positions(ir: &Ir, op: Op) -> bool {
    ir.has(op, Traits::Elementwise) || ir.is::<tile::Broadcast>(op) || ir.is::<tile::Reshape>(op)
}

/// Whether the op costs about one instruction an element, or none.
fn is_cheap(ir: &Ir, op: Op) -> bool {
    let computes_floats =
        ir.has(op, Traits::Elementwise) && ir.operands(op).iter().any(|&x| ir.ty(x).element().is_float());
    ir.has(op, Traits::Pure) && !computes_floats
}

/// Where in the function memory is written.
struct Writes {
    positions: FxHashMap<Op, usize>,
    /// The positions of the writes to each parameter's buffer, and of those that may go anywhere.
    by_origin: FxHashMap<Option<usize>, Vec<usize>>,
    all: Vec<usize>,
}

impl Writes {
    fn new(ir: &Ir, origins: &Origins, ops: &[Op]) -> Self {
        let positions = ops.iter().enumerate().map(|(position, &op)| (op, position)).collect();
        let mut writes = Self { positions, by_origin: FxHashMap::default(), all: Vec::new() };
        for (position, &op) in ops.iter().enumerate() {
            for effect in ir.own_effects(op).unwrap_or_else(|| [Effect::Write(None)].into_iter().collect()) {
                let origin = match effect {
                    Effect::Read(_) | Effect::Allocate | Effect::Output => continue,
                    Effect::Write(Some(pointer)) => origins.parameter(pointer),
                    _ => None,
                };
                writes.by_origin.entry(origin).or_default().push(position);
                writes.all.push(position);
            }
        }
        writes
    }

    /// Whether what `op` reads may be written before, or while, one of the sites runs.
    fn clobber(&self, ir: &Ir, origins: &Origins, op: Op, sites: &[Op]) -> bool {
        let Some(last) = sites.iter().map(|site| self.positions[site]).max() else { return false };
        let overlaps = |writes: &Vec<usize>| {
            let first_later = writes.partition_point(|&position| position <= self.positions[&op]);
            writes.get(first_later).is_some_and(|&position| position <= last)
        };
        ir.own_effects(op).into_iter().flatten().any(|effect| match effect {
            Effect::Read(Some(pointer)) if let Some(origin) = origins.parameter(pointer) => {
                [Some(origin), None].iter().filter_map(|origin| self.by_origin.get(origin)).any(overlaps)
            }
            _ => overlaps(&self.all),
        })
    }
}
