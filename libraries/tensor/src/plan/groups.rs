//! Cuts a plan into kernels.
//!
//! From the last item back, each joins the earliest group that uses it, if that group reads it only in step with its own
//! loops. Groups run in the order of their last items, so later groups find it in memory, and there can be no cycle.

use rustc_hash::FxHashMap;

use super::Plan;
use crate::definition::Outline;

/// These bound a kernel's parameters, and the time of the search for its schedule.
const MOST_MEMBERS: usize = 48;
const MOST_REDUCTIONS: usize = 4;

/// The time to compile grows as the cube of the inputs that are read beyond their edges.
const MOST_EDGES: usize = 12;

/// An element that takes at most so many additions is worked out again, rather than kept.
const CHEAP: usize = 4;

/// What a kernel does with the results of one of its members.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    /// Works out each element where it is read.
    Inline,
    /// Leaves it to the autoscheduler to say where they are computed.
    Stage,
    /// Writes them to memory.
    Stored,
}

/// The items of one kernel, in the plan's order.
pub(crate) type Group = Vec<(usize, Role)>;

impl Plan {
    /// The groups, in the order in which they run.
    pub(crate) fn cut(&mut self) -> Vec<Group> {
        self.lift_views();
        let uses = self.uses();
        let (mut groups, mut reductions): (Vec<Group>, Vec<usize>) = Default::default();
        let mut group_of = vec![0; self.items.len()];
        for (position, item) in self.items.iter().enumerate().rev().filter(|(_, item)| item.is_work()) {
            // A product can do elementwise work on each block of its result, but has no room for other reductions.
            let weight = |outline: &Outline| if outline.is_heavy() { MOST_REDUCTIONS } else { outline.reduces.into() };
            let reduces = item.stage().map_or(0, weight);
            let fits = |&group: &usize| {
                let edges: usize = groups[group].iter().map(|&(member, _)| self.edges(member)).sum();
                let mut inside = uses[position].iter().filter(|&&(user, _)| group_of[user] == group);
                item.stage().is_some()
                    && groups[group].len() < MOST_MEMBERS
                    && reductions[group] + reduces <= MOST_REDUCTIONS
                    && edges + self.edges(position) <= MOST_EDGES
                    && inside.all(|&(user, input)| {
                        self.reads_in_step(user, input) && self.can_fuse(&self.items[user].inputs[input])
                    })
            };
            let earliest = uses[position].iter().map(|&(user, _)| group_of[user]).max();
            let group = earliest.filter(fits).unwrap_or(groups.len());
            if group == groups.len() {
                groups.push(Vec::new());
                reductions.push(0);
            }
            let is_stored = item.is_wanted || uses[position].iter().any(|&(user, _)| group_of[user] != group);
            groups[group].push((position, if is_stored { Role::Stored } else { Role::Stage }));
            (group_of[position], reductions[group]) = (group, reductions[group] + reduces);
        }
        groups.reverse();
        for group in &mut groups {
            group.reverse();
            self.choose_inlined(group, &uses);
        }
        groups
    }

    /// How many of its inputs an item may read beyond their edges.
    fn edges(&self, item: usize) -> usize {
        self.items[item].stage().map_or(0, |outline| outline.inputs.iter().filter(|usage| usage.has_edges).count())
    }

    /// Inlines each member that does not reduce, and that is cheap or would still be worked out only once.
    fn choose_inlined(&self, group: &mut Group, uses: &[Vec<(usize, usize)>]) {
        let mut costs = FxHashMap::default();
        for &(position, _) in group.iter().filter(|(_, role)| *role != Role::Stored) {
            let item = &self.items[position];
            if let Some(outline) = item.stage().filter(|outline| !outline.reduces) {
                let inputs = item.inputs.iter().filter_map(|edge| costs.get(&edge.item));
                costs.insert(position, inputs.fold(outline.cost, |sum: usize, &cost| sum.saturating_add(cost)));
            }
        }
        // The stage that works out each member's elements, once each.
        let mut hosts: FxHashMap<usize, Option<usize>> = FxHashMap::default();
        for (position, role) in group.iter_mut().rev() {
            let Some(&cost) = costs.get(position) else {
                hosts.insert(*position, Some(*position));
                continue;
            };
            let host_of = |&(user, input): &(usize, usize)| {
                let is_repeated = self.items[user].stage().is_some_and(|outline| outline.inputs[input].is_repeated);
                hosts[&user].filter(|_| !is_repeated && !self.items[user].inputs[input].layout.is_broadcast())
            };
            let mut all = uses[*position].iter().map(host_of);
            let host = all.next().flatten().filter(|&first| all.all(|other| other == Some(first)));
            *role = if host.is_some() || cost <= CHEAP { Role::Inline } else { Role::Stage };
            hosts.insert(*position, if *role == Role::Inline { host } else { Some(*position) });
        }
    }
}
