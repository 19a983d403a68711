//! Dead code elimination.
//!
//! Everything is dead until an effect is shown to need it. So a cycle goes too, such as a counter that a loop carries
//! and increments but nothing reads: an operand that feeds a [`Channel`] is needed only if the channel is.

use rustc_hash::{FxHashMap, FxHashSet};
use tegula_ir::{Channel, Definition, Effect, Ir, Op, Traits, Use, Value, pass};

use super::blocks;

/// Removes the ops, blocks and carried values on which no effect depends.
#[pass("dce", isolated)]
pub fn dce(ir: &mut Ir) {
    erase_dead_code(ir);
}

/// Says whether there was any.
pub(super) fn erase_dead_code(ir: &mut Ir) -> bool {
    let had_unreachable = blocks::erase_unreachable(ir);
    let mut ops = ir.all_ops();
    let mut channels = blocks::argument_channels(ir);
    channels.extend(ops.iter().flat_map(|&op| ir.channels(op)));

    let live = Liveness::solve(ir, &ops, &channels);
    ops.retain(|op| !live.ops[op.index()]);
    // The channels of a dead op go with it.
    channels.retain(|channel| {
        channel.targets.iter().all(|&to| !live.values[to.index()] && live.ops[owner(ir, to).index()])
    });

    ops.iter().for_each(|&op| ir.set_operands(op, &[]));
    ir.erase_channels(&channels);
    for &op in ops.iter().rev() {
        ir.erase(op);
    }
    had_unreachable || !ops.is_empty() || !channels.is_empty()
}

fn owner(ir: &Ir, value: Value) -> Op {
    match ir.definition(value) {
        Definition::Result(op, _) => op,
        Definition::Argument(block, _) => ir.block_owner(block).expect("a block of the IR is held by an op"),
    }
}

struct Liveness {
    ops: Vec<bool>,
    values: Vec<bool>,
}

enum Needed {
    Op(Op),
    Value(Value),
}

impl Liveness {
    fn solve(ir: &Ir, ops: &[Op], channels: &[Channel]) -> Self {
        let carried: FxHashSet<Use> = channels.iter().flat_map(|channel| &channel.sources).copied().collect();
        let channel_of: FxHashMap<Value, &Channel> =
            channels.iter().flat_map(|channel| channel.targets.iter().map(move |&to| (to, channel))).collect();
        let is_silent = |effect: &Effect| matches!(effect, Effect::Read(_) | Effect::Allocate);
        let observable = ops.iter().filter(|&&op| !ir.own_effects(op).is_some_and(|own| own.iter().all(is_silent)));
        let mut pending: Vec<Needed> = observable.chain([&ir.root()]).map(|&op| Needed::Op(op)).collect();

        let mut live = Self { ops: vec![false; ir.op_capacity()], values: vec![false; ir.value_capacity()] };
        while let Some(needed) = pending.pop() {
            match needed {
                Needed::Op(op) if !std::mem::replace(&mut live.ops[op.index()], true) => {
                    let operands = ir.operands(op).iter().enumerate();
                    let read = operands.filter(|&(position, _)| !carried.contains(&Use { op, position }));
                    pending.extend(read.map(|(_, &value)| Needed::Value(value)));
                    let blocks = ir.regions(op).iter().flat_map(|&region| ir.blocks(region));
                    let exits =
                        blocks.filter_map(|&block| ir.last_op(block)).filter(|&op| ir.has(op, Traits::Terminator));
                    pending.extend(exits.chain(ir.parent_op(op)).map(Needed::Op));
                }
                Needed::Value(value) if !std::mem::replace(&mut live.values[value.index()], true) => {
                    pending.push(Needed::Op(owner(ir, value)));
                    let sources = channel_of.get(&value).into_iter().flat_map(|channel| &channel.sources);
                    pending.extend(sources.map(|source| Needed::Value(ir.operands(source.op)[source.position])));
                }
                _ => {}
            }
        }
        live
    }
}
