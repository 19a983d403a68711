//! Cutting a program into parts that are searched by themselves, so that the work grows only with their number.
//!
//! A *stage* is a local array that one part has to itself, and which may therefore be inlined or computed elsewhere.

use std::collections::BTreeSet;
use std::ops::Range;

use indexmap::IndexSet;

use super::nest::Nest;
use super::{Draft, Estimates};
use crate::tree::{BufferId, Node, Program, Statement, Storage};

/// The most nests in a part. A longer pipeline is cut, and the arrays that cross the cut stay whole.
const MOST_NESTS: usize = 16;

/// The buffers of rank one or more that `node` reads or writes.
pub(super) fn arrays(node: &Node) -> BTreeSet<BufferId> {
    let accesses = node.statements().into_iter().flat_map(|statement| statement.loads().chain(statement.target()));
    accesses.filter(|access| !access.subscripts.is_empty()).map(|access| access.buffer).collect()
}

/// Whether two neighbours run through the same range, and could share what one of them brings into a cache.
pub(super) fn are_alike(first: &Node, second: &Node) -> bool {
    have_same_range(first, second) && !arrays(first).is_disjoint(&arrays(second))
}

pub(super) fn have_same_range(first: &Node, second: &Node) -> bool {
    let (Some(a), Some(b)) = (first.as_loop(), second.as_loop()) else { return false };
    (&a.lower, &a.upper, a.step) == (&b.lower, &b.upper, b.step)
}

/// Whether the first of `nodes` is like the next, or what it writes is read by one of a few that follow it in step.
fn leads_on(nodes: &[Node]) -> bool {
    let targets = nodes[0].statements().into_iter().filter_map(Statement::target);
    let written: BTreeSet<BufferId> = targets.map(|target| target.buffer).collect();
    let mut followers = nodes[1..].iter().take(MOST_NESTS).take_while(|next| have_same_range(&nodes[0], next));
    nodes.get(1).is_some_and(|next| are_alike(&nodes[0], next))
        || followers.any(|next| !written.is_disjoint(&arrays(next)))
}

/// A draft for each run of the program's nodes that share local arrays or are alike, and that has loops.
pub(super) fn cut<'a>(program: &'a Program, estimates: &'a Estimates) -> Vec<impl FnOnce() -> Draft + 'a> {
    let mut used: Vec<_> = program.body.iter().map(arrays).collect();
    let locals: BTreeSet<_> =
        program.locals.iter().filter(|&&id| program.buffer(id).storage == Storage::Local).collect();
    used.iter_mut().for_each(|buffers| buffers.retain(|id| locals.contains(id)));
    // The nodes from each buffer's first use to its last.
    let mut lives: Vec<Option<Range<usize>>> = vec![None; program.buffers.len()];
    for (position, id) in used.iter().enumerate().flat_map(|(position, all)| all.iter().map(move |id| (position, id))) {
        lives[id.0 as usize].get_or_insert(position..position).end = position + 1;
    }
    let life = |id: &BufferId| lives[id.0 as usize].clone().unwrap_or_default();

    let (mut parts, mut start, mut end, mut nests) = (Vec::new(), 0, 0, 0);
    for (position, node) in program.body.iter().enumerate() {
        end = used[position].iter().map(|id| life(id).end).fold(end, usize::max);
        nests += Nest::among(std::slice::from_ref(node), 0).len();
        let goes_on = end > position + 1 || leads_on(&program.body[position..]);
        if goes_on && nests < MOST_NESTS {
            continue;
        }
        let nodes = std::mem::replace(&mut start, position + 1)..position + 1;
        let is_own = |id: &BufferId| nodes.start <= life(id).start && life(id).end <= nodes.end;
        let stages: BTreeSet<_> = used[nodes.clone()].iter().flatten().copied().filter(is_own).collect();
        if std::mem::take(&mut nests) > 0 {
            parts.push(move || {
                let (variables, buffers, locals) =
                    (program.variables.clone(), program.buffers.clone(), program.locals.clone());
                let part = Program { variables, buffers, locals, body: program.body[nodes].to_vec() };
                Draft::new(part, estimates.clone(), stages)
            });
        }
        end = 0;
    }
    parts
}

/// Neighbouring nests that are placed together, such as the two that start and finish a sum.
pub(super) struct Producer {
    /// What they write, if that is a stage.
    pub(super) stage: Option<BufferId>,
    pub(super) nests: Vec<Nest>,
    /// Whether they read another stage.
    pub(super) is_consumer: bool,
}

impl Draft {
    /// The stages that `node` writes.
    pub(super) fn stages_of(&self, node: &Node) -> BTreeSet<BufferId> {
        let targets = node.statements().into_iter().filter_map(Statement::target);
        targets.map(|target| target.buffer).filter(|&buffer| self.is_stage(buffer)).collect()
    }

    /// Every stage, consumers first.
    pub(super) fn stages(&self) -> IndexSet<BufferId> {
        self.program().body.iter().rev().flat_map(|node| self.stages_of(node)).collect()
    }

    /// The outermost nests, from the last to the first, since a consumer's loops are where producers may go.
    pub(super) fn producers(&self) -> Vec<Producer> {
        let mut found: Vec<Producer> = Vec::new();
        for node in self.program().body.iter().rev() {
            let (stages, nests) = (self.stages_of(node), Nest::among(std::slice::from_ref(node), 0));
            let is_consumer = arrays(node).iter().any(|buffer| self.is_stage(*buffer) && !stages.contains(buffer));
            match found.last_mut().filter(|later| later.stage.is_some_and(|stage| stages.contains(&stage))) {
                Some(later) => later.nests.extend(nests),
                None => found.push(Producer { stage: stages.first().copied(), nests, is_consumer }),
            }
        }
        found
    }
}

pub(super) fn writes(statement: &Statement, buffer: BufferId) -> bool {
    statement.target().is_some_and(|target| target.buffer == buffer)
}
