//! The values that control flow carries, in units that can be removed.
//!
//! In this loop, the operand `%init`, the operand `%next`, the argument `%sum` and the result `%total` are one channel:
//!
//! ```text
//! %total = scf.for %i = %a to %b step %c iter_args(%sum = %init) -> f32 { ...  scf.yield %next : f32 }
//! ```

use std::collections::BTreeMap;

use crate::declare::SEGMENT_SIZES;
use crate::{Attr, Builder, Definition, Ir, Op, Type, Use, Value};

/// Operands that only pass their values on, and the results and block arguments that get them. The IR stays valid if
/// all of them are removed together.
#[derive(Clone, Debug, Default)]
pub struct Channel {
    /// The operands.
    pub sources: Vec<Use>,
    /// The results and block arguments.
    pub targets: Vec<Value>,
}

impl Ir {
    /// The op's [channels](crate::Forwarding::channels).
    pub fn channels(&self, op: Op) -> Vec<Channel> {
        self.info(op).hooks.channels.map_or_else(Vec::new, |channels| channels(self, op))
    }

    /// Removes channels whose targets only their own sources use. An op that loses a result is replaced by a new one.
    pub fn erase_channels(&mut self, channels: &[Channel]) {
        let (mut operands, mut results) = (BTreeMap::<Op, Vec<usize>>::new(), BTreeMap::<Op, Vec<usize>>::new());
        let mut arguments = Vec::new();
        for channel in channels {
            channel.sources.iter().for_each(|source| operands.entry(source.op).or_default().push(source.position));
            for &target in &channel.targets {
                match self.definition(target) {
                    Definition::Result(op, position) => results.entry(op).or_default().push(position as usize),
                    Definition::Argument(block, position) => arguments.push((block, position as usize)),
                }
            }
        }
        operands.into_iter().for_each(|(op, positions)| self.erase_operands(op, &positions));
        arguments.sort_unstable();
        arguments.into_iter().rev().for_each(|(block, position)| self.erase_argument(block, position));
        results.into_iter().for_each(|(op, positions)| self.erase_results(op, &positions));
    }

    fn erase_operands(&mut self, op: Op, positions: &[usize]) {
        if let Some(branch) = self.as_branch(op)
            && let Some(name) = branch.sizes_attribute()
            && let Some(Attr::DenseArray(_, sizes)) = self.attr(op, name)
        {
            let successors = self.successors(op).len() - sizes.len()..self.successors(op).len();
            let kept = |successor| branch.passed(successor).filter(|at| !positions.contains(at)).count() as i64;
            self.set_attr(op, name, Attr::int_array(Type::I32, successors.map(kept)));
        }
        if let Some(Attr::DenseArray(_, sizes)) = self.attr(op, SEGMENT_SIZES).cloned() {
            let mut end = 0;
            let sizes = sizes.iter().map(|&size| {
                let segment = end..end + size as usize;
                end = segment.end;
                size as i64 - positions.iter().filter(|position| segment.contains(position)).count() as i64
            });
            self.set_attr(op, SEGMENT_SIZES, Attr::int_array(Type::I32, sizes));
        }
        self.set_operands(op, &without(self.operands(op), positions));
    }

    fn erase_results(&mut self, op: Op, positions: &[usize]) {
        let kept = without(&self.results(op).to_vec(), positions);
        let mut state = self.state(op);
        state.results = self.types(&kept).into();
        for position in 0..self.regions(op).len() {
            state.regions.push(self.take_region(self.regions(op)[position]));
        }
        let new = Builder::before(self, op).create(state);
        self.results(new).zip(kept).for_each(|(new, old)| self.replace_uses(old, new));
        self.erase(op);
    }
}

fn without(values: &[Value], positions: &[usize]) -> Vec<Value> {
    let mut values: Vec<_> = values.iter().copied().map(Some).collect();
    positions.iter().for_each(|&position| values[position] = None);
    values.into_iter().flatten().collect()
}
