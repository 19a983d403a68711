//! From the record to a program.
//!
//! The pending nodes that some results need are copied into a [`Plan`]. Views are moved towards the data, where they
//! are only strides ([`views`]). The nodes are then cut into groups ([`groups`]), and each group is one
//! [kernel](crate::kernel).

mod assemble;
mod groups;
mod views;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tegula::ir::limits::recurse;
use tegula::runtime::Scalar;
use tegula::runtime::program::Memory;

pub(crate) use self::groups::{Group, Role};
use crate::definition::{Definition, Map, Outline};
use crate::error::ensure;
use crate::layout::Layout;
use crate::node::{Node, State, Task, View};
use crate::{DType, Device, Result, host};

/// Nodes in an order in which each follows its inputs.
#[derive(Clone, Default)]
pub(crate) struct Plan {
    pub(crate) items: Vec<Item>,
    /// The item of each node, by its address.
    known: FxHashMap<usize, usize>,
}

/// A node, as a plan may change it.
#[derive(Clone)]
pub(crate) struct Item {
    /// Unless the item now gives something else.
    node: Option<Arc<Node>>,
    pub(crate) kind: Kind,
    pub(crate) inputs: Vec<Edge>,
    pub(crate) results: Vec<(DType, Vec<usize>)>,
    /// Whether it must end up in memory, as it is.
    is_wanted: bool,
}

#[derive(Clone)]
pub(crate) enum Kind {
    Data(Vec<Memory>),
    Constant(Scalar),
    Placeholder,
    Work(Task),
}

/// A [`View`] of an item.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Edge {
    pub(crate) item: usize,
    pub(crate) result: usize,
    pub(crate) layout: Layout,
}

impl Item {
    /// What it applies, and with which sizes.
    pub(crate) fn application(&self) -> Option<(&'static Definition, &[i64])> {
        if let Kind::Work(Task::Apply(definition, sizes)) = &self.kind { Some((definition, sizes)) } else { None }
    }

    /// Its outline, if it is one stage, and so can share a kernel.
    fn stage(&self) -> Option<&'static Outline> {
        self.application().map(|(definition, _)| &definition.outline).filter(|outline| outline.stage.is_some())
    }

    fn map(&self) -> Option<&'static Map> {
        self.application()?.0.map
    }

    fn is_work(&self) -> bool {
        matches!(self.kind, Kind::Work(_))
    }
}

impl Plan {
    /// Adds `node` and all that it needs, as something that must end up in memory.
    pub(crate) fn want(&mut self, node: &Arc<Node>) -> usize {
        let item = self.add(node);
        self.items[item].is_wanted = true;
        item
    }

    fn add(&mut self, node: &Arc<Node>) -> usize {
        if let Some(&item) = self.known.get(&Arc::as_ptr(node).addr()) {
            return item;
        }
        let (kind, inputs) = match node.state() {
            State::Ready(results) => (Kind::Data(results), Vec::new()),
            State::Constant { value, .. } => (Kind::Constant(value), Vec::new()),
            State::Placeholder => (Kind::Placeholder, Vec::new()),
            State::Pending(work) => {
                let edge = |View { node, result, layout }: &View| Edge {
                    item: recurse(|| self.add(node)),
                    result: *result,
                    layout: layout.clone(),
                };
                (Kind::Work(work.task.clone()), work.inputs.iter().map(edge).collect())
            }
        };
        let (node, results) = (node.clone(), node.results.clone());
        self.known.insert(Arc::as_ptr(&node).addr(), self.items.len());
        self.items.push(Item { node: Some(node), kind, inputs, results, is_wanted: false });
        self.items.len() - 1
    }

    /// The nodes that are still to be computed.
    pub(crate) fn pending(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.items.iter().filter(|item| item.is_work()).filter_map(|item| item.node.as_ref())
    }

    /// For each item, the items that use it, and as which of their inputs.
    fn uses(&self) -> Vec<Vec<(usize, usize)>> {
        let mut uses = vec![Vec::new(); self.items.len()];
        for (user, item) in self.items.iter().enumerate() {
            item.inputs.iter().enumerate().for_each(|(input, edge)| uses[edge.item].push((user, input)));
        }
        uses
    }

    /// Whether `user` could work out each element of an input where it reads it.
    fn reads_in_step(&self, user: usize, input: usize) -> bool {
        self.items[user].stage().is_some_and(|outline| !outline.is_heavy() && !outline.inputs[input].is_irregular)
    }

    /// Whether one who reads `edge` in step can share a kernel with its source.
    fn can_fuse(&self, edge: &Edge) -> bool {
        let is_in_order = |outline: &Outline| !outline.is_heavy() || edge.layout.is_contiguous();
        self.items[edge.item].stage().is_some_and(is_in_order) && self.places(edge).is_some()
    }

    /// Where each axis of the result that `edge` views has gone, if it only reorders and repeats those.
    pub(crate) fn places(&self, edge: &Edge) -> Option<Vec<Option<usize>>> {
        edge.layout.places_of(&self.items[edge.item].results[edge.result].1)
    }

    /// Which items something outside the plan refers to: a gradient that may yet be asked for, or other pending work.
    fn referred_to(&self) -> Vec<bool> {
        let is_shared = |(item, uses): (&Item, Vec<_>)| {
            item.node.as_ref().is_some_and(|node| Arc::strong_count(node) > 1 + uses.len())
        };
        self.items.iter().zip(self.uses()).map(is_shared).collect()
    }
}

/// Computes those of `nodes` that are pending.
pub(crate) fn evaluate(nodes: &[&Arc<Node>]) -> Result<()> {
    let mut plans: Vec<(Device, Plan)> = Vec::new();
    for &node in nodes {
        ensure!(!node.is_symbolic, Value, "a tensor that depends on the inputs of a trace has no elements to read");
        if node.is_pending() {
            let position = plans.iter().position(|(device, _)| *device == node.device).unwrap_or(plans.len());
            plans.resize_with(plans.len().max(position + 1), || (node.device, Plan::default()));
            plans[position].1.want(node);
        }
    }
    plans.into_iter().try_for_each(|(device, plan)| run(device, plan))
}

fn run(device: Device, mut plan: Plan) -> Result<()> {
    // Otherwise a value that a loop updates, and that is only ever fused into its readers, would grow without end.
    for item in &mut plan.items {
        item.is_wanted |= item.node.as_ref().is_some_and(|node| node.is_held());
    }
    let mut is_needed_later = plan.referred_to();
    let (groups, place) = (plan.cut(), device.place()?);
    let mut assembly = plan.assemble(&groups, device.target()?, &place, &[])?;
    let mut kept = Vec::new();
    for (position, item) in plan.items.iter().enumerate().rev().filter(|(_, item)| item.is_work()) {
        match (&item.node, assembly.slots(position).to_vec()) {
            _ if !item.is_wanted && !is_needed_later[position] => {}
            (Some(node), slots) if !slots.is_empty() => {
                slots.into_iter().for_each(|slot| assembly.program.output(slot));
                kept.push(node);
            }
            // It will be worked out again, from the nearest results that are in memory.
            _ => item.inputs.iter().for_each(|edge| is_needed_later[edge.item] = true),
        }
    }
    let mut outputs = host::run(&assembly.program, &place, &[])?.into_iter();
    kept.into_iter().for_each(|node| node.finish(outputs.by_ref().take(node.results.len()).collect()));
    Ok(())
}
