//! Moves reshapes and slices up through elementwise work, so that they do not cut a kernel in two.
//!
//! ```text
//! tanh(x + bias)[::2] * 2   becomes   tanh(x[::2] + bias) * 2
//! ```

use rustc_hash::FxHashSet;

use super::{Edge, Kind, Plan};
use crate::layout::Layout;
use crate::node::Task;

/// A view is lifted without looking further ahead than so many maps.
const HORIZON: usize = 64;

impl Plan {
    pub(super) fn lift_views(&mut self) {
        for (item, uses) in self.uses().iter().enumerate().rev() {
            self.lift_view(item, uses);
        }
    }

    /// If all the uses of a map see it in one way, has it give just what they see.
    fn lift_view(&mut self, position: usize, uses: &[(usize, usize)]) -> Option<()> {
        let edge = |&(user, input): &(usize, usize)| &self.items[user].inputs[input];
        // A user's kernel has been told the strides.
        uses.iter().all(|&(user, _)| self.items[user].application().is_some()).then_some(())?;
        let seen = edge(uses.first()?).clone();
        let map = self.items[position].map().filter(|_| uses.iter().all(|usage| *edge(usage) == seen))?;
        let inputs = self.lifted_inputs(&seen).filter(|_| self.places(&seen).is_none())?;
        self.keeps_fusions(position, &inputs).then_some(())?;

        let shape = distinct(&seen.layout).shape;
        let task = Task::Apply(map.over(shape.len()).ok()?, shape.iter().map(|&size| size as i64).collect());
        let whole = Layout::dense(&shape).broadcast(&seen.layout.shape);
        uses.iter().for_each(|&(user, input)| self.items[user].inputs[input].layout = whole.clone());
        let item = &mut self.items[position];
        (item.node, item.kind, item.inputs, item.results[0].1) = (None, Kind::Work(task), inputs, shape);
        Some(())
    }

    /// What the inputs of a map would be, if it gave just what `seen` sees of it.
    fn lifted_inputs(&self, seen: &Edge) -> Option<Vec<Edge>> {
        let (item, seen) = (&self.items[seen.item], distinct(&seen.layout));
        // Windows that overlap would repeat its work.
        let can_change = item.map().is_some() && !item.is_wanted && seen.count() <= item.results[0].1.iter().product();
        let lift = |input: &Edge| Some(Edge { layout: seen.through(&input.layout)?, ..*input });
        can_change.then(|| item.inputs.iter().map(lift).collect()).flatten()
    }

    /// Whether all that could be fused into an item still can with these inputs, once the view is lifted further.
    fn keeps_fusions(&self, position: usize, inputs: &[Edge]) -> bool {
        let (mut waiting, mut seen) = (vec![(position, inputs.to_vec())], FxHashSet::default());
        while let Some((position, inputs)) = waiting.pop().filter(|_| seen.len() < HORIZON) {
            for (old, new) in self.items[position].inputs.iter().zip(&inputs) {
                if self.can_fuse(old) && !self.can_fuse(new) && seen.insert(old.item) {
                    let Some(further) = self.lifted_inputs(new) else { return false };
                    waiting.push((old.item, further));
                }
            }
        }
        true
    }
}

/// `layout`, with a size of 1 where it only repeats itself.
fn distinct(layout: &Layout) -> Layout {
    let shape = layout.axes().map(|(size, stride)| if stride == 0 { 1 } else { size }).collect();
    Layout::new(layout.offset, shape, layout.strides.clone())
}
