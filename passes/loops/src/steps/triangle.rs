//! Swapping the two loops of a triangular nest that is not perfect, such as a forward substitution.
//!
//! ```text
//! for j in 0..n                          for k in 0..n
//!   for k in 0..j                          T: x[k] = x[k] / a[k, k]
//!     S: x[j] = x[j] - a[k, j] * x[k]      for j in k + 1..n
//!   T: x[j] = x[j] / a[j, j]                 S: x[j] = x[j] - a[k, j] * x[k]
//! ```
//!
//! What follows the inner loop counts as one more iteration of it, and what precedes it as one before its first. Where
//! that bound keeps pace with the outer index, each new outer iteration has one run of those nodes: the diagonal.
//! Otherwise they get their own copy of the old outer loop. It is legal if no dependence then runs backward.

use std::cmp::Ordering::{Equal, Greater, Less};

use tegula_ir::Result;
use tegula_sets::Index;

use super::bounds::{guarded, prune, require_headroom};
use super::legality::{self, Turn};
use super::merge::{binds, join, reindex, rename};
use super::reorder::{rebound, require_locals_stay};
use crate::dependence::Site;
use crate::tree::{Loop, LoopName, Node, Path, Program};

/// For the nodes before the inner loop, and those after it: how far its index is ahead of the outer one when they run,
/// if that is the same in every outer iteration.
fn diagonals(outer: &Loop, position: usize) -> [Option<Index>; 2] {
    let Some(inner) = outer.body[position].as_loop().filter(|inner| (outer.step, inner.step) == (1, 1)) else {
        return [None, None];
    };
    let sides = [(position > 0, inner.lower.clone() - 1), (position + 1 < outer.body.len(), inner.upper.clone())];
    sides.map(|(has_nodes, index)| Some(index - outer.var).filter(|lead| has_nodes && !lead.uses(outer.var)))
}

/// Whether the node at `position` in `outer` is a loop with nodes beside it that lie on a diagonal.
pub(crate) fn is_triangle(outer: &Loop, position: usize) -> bool {
    diagonals(outer, position).iter().any(Option::is_some)
}

/// Puts the loop at `path`, which [is a triangle](is_triangle), outside the loop that it is directly in.
pub(super) fn swap(program: &mut Program, path: &Path) -> Result {
    let (top, position) = (path.parent(), path.position());
    let (mut outer, mut inner) = (program.loop_at(&top).clone(), program.loop_at(path).clone());
    [&outer, &inner].into_iter().try_for_each(require_headroom)?;
    require_locals_stay(program, &[top.clone(), path.clone()], &[1, 0])?;
    let [start, end] = diagonals(&outer, position);
    let turn = |site: &Site| match (site.path.prefix(path.0.len()).position().cmp(&position), &start, &end) {
        (Less, None, _) => Turn::First,
        (Greater, _, Some(lead)) => Turn::At(lead.clone() + outer.var, 0),
        (Equal, ..) => Turn::At(inner.var.into(), 1),
        (Less, Some(lead), _) => Turn::At(lead.clone() + outer.var, 2),
        (Greater, _, None) => Turn::Last,
    };
    legality::turning(program, &top, inner.name, &turn)?;

    let statement = program.name_of(path).map(|inner| inner.statement);
    let mut after = outer.body.split_off(position + 1);
    let mut before = std::mem::take(&mut outer.body);
    before.truncate(position);
    if binds(&before, inner.var) || binds(&after, inner.var) {
        reindex(&mut inner, program.new_var(), 0);
    }
    let body = std::mem::take(&mut inner.body);
    let mut new = [inner.clone(), outer.clone()];
    let conditions = rebound(&[outer.clone(), inner.clone()], &mut new);
    let [mut swapped, mut rows] = new;
    rows.body = guarded(conditions, body, &outer.location);
    swapped.body = vec![rows.into()];

    // Beyond the triangle, the bounds of `rows` leave it empty, so it needs no guard there.
    let start = start.map(|lead| diagonal(&outer, &inner, &lead, std::mem::take(&mut before)));
    let end = end.map(|lead| diagonal(&outer, &inner, &lead, std::mem::take(&mut after)));
    swapped.lower = start.as_ref().map_or(swapped.lower, |start| start.lower.clone());
    swapped.upper = end.as_ref().map_or(swapped.upper, |end| end.upper.clone());
    let joined = end.into_iter().chain([swapped]).chain(start).reduce(|a, b| join(program, &top, a, b));
    let apart = |body: Vec<Node>| (!body.is_empty()).then(|| Loop { body, ..outer.clone() });
    program.splice(&top, [apart(before), joined, apart(after)].into_iter().flatten().map(Node::from));
    if let Some(statement) = statement {
        prune(program, &program.find_loop(LoopName { statement, name: outer.name })?);
    }
    Ok(())
}

/// A copy of `inner` that runs `body`, from `outer`, once for each iteration of that, `lead` ahead of it.
fn diagonal(outer: &Loop, inner: &Loop, lead: &Index, mut body: Vec<Node>) -> Loop {
    let index = Index::from(inner.var) - lead.clone();
    for node in &mut body {
        node.map_indices(&|each| each.with(outer.var, &index));
        rename(node, inner.name, outer.name);
    }
    Loop { lower: outer.lower.clone() + lead.clone(), upper: outer.upper.clone() + lead.clone(), body, ..inner.clone() }
}
