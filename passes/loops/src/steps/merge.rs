//! Making one loop of two that are side by side. It is legal if no iteration of the second then runs before one of the
//! first that it depends on, which a lag can arrange.
//!
//! ```text
//! for i in 0..n                  for i in 0..n
//!   S: b[i] = a[i]                 S: b[i] = a[i]
//! for j in 0..n - 1                if i - 1 >= 0
//!   T: c[j] = b[j + 1]               T: c[i - 1] = b[i]
//! ```

use tegula_ir::{Diagnostic, Name, Result};
use tegula_sets::{Index, Var};

use super::bounds::{guarded, require_headroom, slacks};
use super::legality;
use super::split::span;
use crate::tree::{Condition, Loop, Mode, Node, Path, Program};

/// Moves the body of the loop at `second` into the loop at `first`, `lag` iterations behind. Returns the loop's path.
pub(crate) fn merge(program: &mut Program, first: &Path, second: &Path, lag: u32) -> Result<Path> {
    if first.parent() != second.parent() || side(first) != side(second) || first >= second {
        return Err(Diagnostic::new("the second loop must come after the first, in the same body"));
    }
    let (earlier, later) = (program.loop_at(first), program.loop_at(second));
    [earlier, later].into_iter().try_for_each(require_headroom)?;
    let shift = shift(earlier, later, lag)?;
    let mode = match (earlier.mode, later.mode) {
        (mode, Mode::Serial | Mode::Independent) | (Mode::Serial | Mode::Independent, mode) => mode,
        (mode, other) if mode == other => mode,
        _ => return Err(Diagnostic::new(format!("`{}` and `{}` have different modes", earlier.name, later.name))),
    };
    legality::merging(program, first, second, shift)?;
    let follows = followers(program, first, second)?;

    let (mut earlier, mut later) = (earlier.clone(), later.clone());
    let var = if binds(&later.body, earlier.var) { program.new_var() } else { earlier.var };
    reindex(&mut earlier, var, 0);
    reindex(&mut later, var, shift);
    let unused = program.unused_loop_name(second, &earlier.name);
    later.body.iter_mut().for_each(|node| rename(node, earlier.name, unused));
    let merged = Loop { mode, ..join(program, first, earlier, later) };

    let siblings = program.siblings_mut(first);
    let between = siblings[first.position() + 1..second.position()].iter().cloned().zip(follows);
    let (after, before): (Vec<_>, Vec<_>) = between.partition(|(_, follows)| *follows);
    let position = first.position() + before.len();
    let nodes = before.into_iter().chain([(merged.into(), false)]).chain(after).map(|(node, _)| node);
    siblings.splice(first.position()..=second.position(), nodes);
    Ok(beside(first, position))
}

fn side(path: &Path) -> usize {
    path.0[path.0.len() - 1].0.into()
}

/// The path of the node at `position` in the list that holds `path`.
pub(crate) fn beside(path: &Path, position: usize) -> Path {
    path.parent().child(side(path), position)
}

/// What to add to an index of `later` to get the index of the iteration that will run it.
fn shift(earlier: &Loop, later: &Loop, lag: u32) -> Result<i64> {
    let phase = (earlier.lower.clone() - later.lower.clone()).modulo(earlier.step).as_constant();
    match phase.filter(|_| earlier.step == later.step) {
        Some(phase) if lag == 0 => Ok(phase),
        Some(phase) => Ok(phase + span(earlier, lag)?),
        None => Err(Diagnostic::new(format!("`{}` and `{}` are not in step", earlier.name, later.name))),
    }
}

/// For each node between the loops, whether it must stay after the first. The others go before it.
fn followers(program: &Program, first: &Path, second: &Path) -> Result<Vec<bool>> {
    let (mut held, mut follows) = (vec![first.clone()], Vec::new());
    for between in (first.position() + 1..second.position()).map(|position| beside(first, position)) {
        let is_held = held.iter().any(|earlier| legality::passing(program, earlier, &between).is_err());
        if is_held {
            legality::passing(program, &between, second)?;
            held.push(between);
        }
        follows.push(is_held);
    }
    Ok(follows)
}

pub(super) fn binds(nodes: &[Node], var: Var) -> bool {
    let is_it = |node: &Node| node.as_loop().is_some_and(|inner| inner.var == var);
    nodes.iter().any(|node| is_it(node) || node.bodies().iter().any(|body| binds(body, var)))
}

pub(super) fn rename(node: &mut Node, from: Name, to: Name) {
    match node {
        Node::Loop(inner) if inner.name == from => inner.name = to,
        _ => node.bodies_mut().iter_mut().flatten().for_each(|inner| rename(inner, from, to)),
    }
}

/// Makes `var` the loop's index, and `shift` more than it was.
pub(super) fn reindex(inner: &mut Loop, var: Var, shift: i64) {
    let (old, value) = (std::mem::replace(&mut inner.var, var), Index::from(var) - shift);
    if (old, 0) != (var, shift) {
        inner.body.iter_mut().for_each(|node| node.map_indices(&|index| index.with(old, &value)));
        (inner.lower, inner.upper) = (inner.lower.clone() + shift, inner.upper.clone() + shift);
    }
}

/// A loop over the indices of both, to stand at `path`, in which each body is guarded to keep to its own.
pub(super) fn join(program: &Program, path: &Path, earlier: Loop, later: Loop) -> Loop {
    let at_most =
        |a: &Index, b: &Index| a == b || program.proves(path, &Condition::non_negative(b.clone() - a.clone()));
    let sorted = |a: &Index, b: &Index| match () {
        () if at_most(a, b) => (a.clone(), b.clone()),
        () if at_most(b, a) => (b.clone(), a.clone()),
        () => (Index::least([a.clone(), b.clone()]), Index::greatest([a.clone(), b.clone()])),
    };
    let (lower, upper) = (sorted(&earlier.lower, &later.lower).0, sorted(&earlier.upper, &later.upper).1);
    let (locals, body) = ([&earlier.locals[..], &later.locals].concat(), Vec::new());
    let mut merged = Loop { lower, upper, locals, body, location: earlier.location.clone(), ..earlier };
    let given = slacks(&merged);
    for part in [earlier, later] {
        let conditions =
            slacks(&part).into_iter().filter(|slack| !given.contains(slack)).map(Condition::non_negative).collect();
        merged.body.extend(guarded(conditions, part.body, &part.location));
    }
    merged
}
