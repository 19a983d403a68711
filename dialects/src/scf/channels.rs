//! The values that each `scf` op carries, and the one simplification that serves them all.

use tegula_ir::{Channel, Forwarding, Ir, Match, Op, Region, Rewrite, Use, Value};

use super::{ExecuteRegion, For, If, IndexSwitch, While, Yield};

/// One channel for each position in `targets`. Each source is an op, and the position of its first carried operand.
pub(crate) fn parallel(sources: &[(Op, usize)], targets: &[&[Value]]) -> Vec<Channel> {
    let channel = |position| Channel {
        sources: sources.iter().map(|&(op, first)| Use { op, position: first + position }).collect(),
        targets: targets.iter().map(|values| values[position]).collect(),
    };
    (0..targets[0].len()).map(channel).collect()
}

fn exit(ir: &Ir, region: Region) -> Op {
    ir.terminator(ir.entry(region))
}

/// The channels from every `scf.yield` of an op to its results.
fn yields(ir: &Ir, op: Op) -> Vec<Channel> {
    let exits = ir.regions(op).iter().flat_map(|&region| ir.blocks(region)).map(|&block| ir.terminator(block));
    let sources: Vec<_> = exits.filter(|&exit| ir.is::<Yield>(exit)).map(|exit| (exit, 0)).collect();
    parallel(&sources, &[&ir.results(op).to_vec()])
}

impl Forwarding for For {
    fn channels(&self, ir: &Ir, op: Op) -> Vec<Channel> {
        let first_init = ir.operands(op).len() - self.inits.len();
        parallel(&[(op, first_init), (exit(ir, self.body), 0)], &[self.carried(ir), &ir.results(op).to_vec()])
    }
}

impl Forwarding for While {
    fn channels(&self, ir: &Ir, op: Op) -> Vec<Channel> {
        let arguments = |region| ir.arguments(ir.entry(region));
        let mut channels = parallel(&[(op, 0), (exit(ir, self.after), 0)], &[arguments(self.before)]);
        channels.extend(parallel(&[(exit(ir, self.before), 1)], &[arguments(self.after), &ir.results(op).to_vec()]));
        channels
    }
}

impl Forwarding for If {
    fn channels(&self, ir: &Ir, op: Op) -> Vec<Channel> {
        yields(ir, op)
    }
}

impl Forwarding for IndexSwitch {
    fn channels(&self, ir: &Ir, op: Op) -> Vec<Channel> {
        yields(ir, op)
    }
}

impl Forwarding for ExecuteRegion {
    fn channels(&self, ir: &Ir, op: Op) -> Vec<Channel> {
        yields(ir, op)
    }
}

/// Removes the channels that nothing reads, and those that only ever carry one value from outside the op.
pub(crate) fn prune(m: Match) -> Rewrite {
    let mut channels = m.channels(m.op());
    let mut replacements = Vec::new();
    channels.retain(|channel| {
        let only = only_value(&m, channel).filter(|&value| !m.is_defined_inside(value, m.op()));
        replacements.extend(only.iter().flat_map(|&only| channel.targets.iter().map(move |&target| (target, only))));
        only.is_some() || channel.targets.iter().flat_map(|&to| m.uses(to)).all(|used| channel.sources.contains(&used))
    });
    m.require(!channels.is_empty() && replacements.iter().all(|&(_, only)| m.defining_op(only) != Some(m.op())))?;
    m.edit(|b| {
        replacements.into_iter().for_each(|(target, only)| b.replace_uses(target, only));
        b.erase_channels(&channels);
    })
}

/// The value that enters the channel, if its other sources just pass on what it holds already.
fn only_value(ir: &Ir, channel: &Channel) -> Option<Value> {
    let passed = channel.sources.iter().map(|source| ir.operands(source.op)[source.position]);
    let mut entering = passed.filter(|value| !channel.targets.contains(value));
    let first = entering.next()?;
    entering.all(|other| other == first).then_some(first)
}
