//! Writing out the copies of a loop's body. Nothing is proved here: [`modes`](super::modes) says when jamming is legal.
//!
//! ```text
//! for i in 0..7                  for i in 0..6 step 2
//!   for k in 0..n                  for k in 0..n
//!     S: y[i] += a[i, k]             S_1: y[i] += a[i, k]
//!                                    S_2: y[i + 1] += a[i + 1, k]
//!                                for i in 6..7
//!                                  for k in 0..n
//!                                    S: y[i] += a[i, k]
//! ```

use tegula_ir::{Diagnostic, Result};
use tegula_sets::{Index, Var};

use super::bounds::require_headroom;
use super::copy::Copier;
use super::split::{is_whole, span};
use crate::tree::{BufferId, Condition, Guard, Loop, Mode, Node, Path, Program};

/// The most statements that the copies of one loop's body may hold.
pub(super) const MOST_STATEMENTS: u64 = 1 << 14;

/// Replaces the loop at `path` with one that holds `factor` copies of its body, and then one for what that leaves.
/// No loop is left where it would run once. The program is unchanged on error.
pub(crate) fn unroll(program: &mut Program, path: &Path, factor: u32) -> Result {
    write_out(program, path, factor, false)
}

/// Does as [`unroll`], and merges the copies of each inner loop whose bounds they share.
pub(crate) fn unroll_and_jam(program: &mut Program, path: &Path, factor: u32) -> Result {
    write_out(program, path, factor, true)
}

/// Whether every iteration of the loop with index `var` has this loop or guard alike, so that copies of it can merge.
pub(crate) fn is_shared(node: &Node, var: Var) -> bool {
    match node {
        Node::Loop(inner) => !inner.lower.uses(var) && !inner.upper.uses(var),
        Node::Guard(guard) => guard.conditions.iter().all(|condition| !condition.index.uses(var)),
        Node::Statement(_) => false,
    }
}

fn write_out(program: &mut Program, path: &Path, factor: u32, jams: bool) -> Result {
    let mut original = program.loop_at(path).clone();
    require_headroom(&original)?;
    if let Mode::Unrolled(_) | Mode::Jammed(_) = original.mode {
        original.mode = Mode::Serial;
    }
    let most = original.most_trips();
    let factor = most.map_or(factor, |most| most.min(factor.into()) as u32);
    if most == Some(0) {
        program.splice(path, []);
        return Ok(());
    }
    let step = span(&original, factor)?;
    if u64::from(factor) * program.node(path).statements().len().max(1) as u64 > MOST_STATEMENTS {
        let message = format!("{factor} copies of `{}` are more than {MOST_STATEMENTS} statements", original.name);
        return Err(Diagnostic::new(message));
    }
    if factor == 1 && most != Some(1) {
        *program.loop_at_mut(path) = original;
        return Ok(());
    }

    let runs_once = most.is_some_and(|most| most < 2 * i64::from(factor));
    let is_straight = runs_once && (original.trips().is_some() || most == Some(factor.into()));
    let first = if is_straight { original.lower.clone() } else { original.var.into() };
    let (body, locals) = copies(program, &original, &first, factor, jams);
    let nodes = if is_straight {
        program.adopt_around(path, locals);
        once(original, step, body)
    } else {
        repeatedly(program, path, original, step, body, locals)
    };
    program.splice(path, nodes);
    Ok(())
}

/// The bodies of `factor` iterations from the index `first`, and the locals that they need.
fn copies(program: &mut Program, of: &Loop, first: &Index, factor: u32, jams: bool) -> (Vec<Node>, Vec<BufferId>) {
    let (mut copier, mut locals, mut bodies) = (Copier::new(program), Vec::new(), Vec::new());
    for copy in 0..i64::from(factor) {
        let (mut own, index) = (of.locals.clone(), first.clone() + copy * of.step);
        let mut body = copier.copy(program, &of.body, &mut own);
        body.iter_mut().for_each(|node| node.map_indices(&|inside| inside.with(of.var, &index)));
        locals.extend(own);
        bodies.push(body);
    }
    (if jams { jam(&of.body, of.var, bodies) } else { bodies.into_iter().flatten().collect() }, locals)
}

/// Interleaves `copies` of `original`: the shared nodes merge, and each run between them is repeated whole.
fn jam(original: &[Node], var: Var, copies: Vec<Vec<Node>>) -> Vec<Node> {
    let mut copies: Vec<_> = copies.into_iter().map(Vec::into_iter).collect();
    let mut jammed = Vec::new();
    for run in original.chunk_by(|a, b| !is_shared(a, var) && !is_shared(b, var)) {
        let mut nodes: Vec<Node> = Vec::new();
        copies.iter_mut().for_each(|copy| nodes.extend(copy.take(run.len())));
        if is_shared(&run[0], var) {
            let locals = nodes.iter().filter_map(Node::as_loop).flat_map(|inner| inner.locals.clone()).collect();
            for (side, body) in run[0].bodies().iter().enumerate() {
                let bodies = nodes.iter_mut().map(|node| std::mem::take(&mut node.bodies_mut()[side])).collect();
                nodes[0].bodies_mut()[side] = jam(body, var, bodies);
            }
            nodes.truncate(1);
            if let Node::Loop(inner) = &mut nodes[0] {
                inner.locals = locals;
            }
        }
        jammed.extend(nodes);
    }
    jammed
}

/// That `original` has all the iterations that are less than `step` after `first`.
fn has_room(original: &Loop, first: &Index, step: i64) -> Vec<Condition> {
    let last = first.clone() + (step - original.step);
    let slack = original.upper.min_choices().into_iter().map(|end| end - last.clone() - 1);
    slack.filter(|slack| slack.as_constant().is_none_or(|slack| slack < 0)).map(Condition::non_negative).collect()
}

/// A loop with no room for a second round of the copies.
fn once(original: Loop, step: i64, mut body: Vec<Node>) -> Vec<Node> {
    let conditions = has_room(&original, &original.lower, step);
    if !conditions.is_empty() {
        let location = original.location.clone();
        return vec![Node::Guard(Guard { conditions, bodies: [body, vec![original.into()]], location })];
    }
    let rest = Loop { lower: original.lower.clone() + step, ..original };
    if rest.most_trips() != Some(0) {
        body.push(rest.into());
    }
    body
}

/// A loop over rounds of the copies, and what runs the iterations that make no whole round.
fn repeatedly(
    program: &mut Program,
    path: &Path,
    original: Loop,
    step: i64,
    body: Vec<Node>,
    locals: Vec<BufferId>,
) -> Vec<Node> {
    let (lower, location) = (original.lower.clone(), original.location.clone());
    let (name, var, mode, upper) = (original.name, original.var, original.mode, original.upper.clone());
    let mut rounds = Loop { name, var, lower: lower.clone(), upper, step, mode, locals, body, location };
    let mut ragged = original.upper.min_choices();
    ragged.retain(|end| !is_whole(&lower, end, step));
    match &ragged[..] {
        [] => vec![rounds.into()],
        [end] if lower.max_choices().len() == 1 => {
            let trips = (end.clone() - lower.clone()).ceil_div(original.step);
            let stop = lower.clone() + trips.floor_div(step / original.step) * step;
            let whole = original.upper.min_choices().into_iter().filter(|other| other != end);
            rounds.upper = Index::least(whole.chain([stop.clone()]));
            // With a negative count of iterations, `stop` is below the first index.
            let rest = Loop { lower: Index::greatest([lower, stop]), ..original };
            let runs = rest.most_trips() != Some(0);
            [rounds].into_iter().chain(runs.then_some(rest)).map(Node::from).collect()
        }
        // No affine lower bound says where the last whole round ends, so each round looks.
        _ => {
            let conditions = has_room(&original, &var.into(), step);
            let name = program.unused_loop_name(path, &format!("{name}r"));
            let mut rest = Loop { name, var: program.new_var(), lower: var.into(), ..original };
            let index = Index::from(rest.var);
            rest.body.iter_mut().for_each(|node| node.map_indices(&|inside| inside.with(var, &index)));
            let (bodies, location) = ([std::mem::take(&mut rounds.body), vec![rest.into()]], rounds.location.clone());
            rounds.body.push(Node::Guard(Guard { conditions, bodies, location }));
            vec![rounds.into()]
        }
    }
}
