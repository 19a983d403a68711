//! `store-at`: gives each iteration of a loop its own copy of scratch that it writes before it reads.
//!
//! ```text
//! for i in 0..n                               for i in 0..n, with t_local[m]
//!   for j in 0..m                               for j in 0..m
//!     t[j] = f(a[i, j])                           t_local[j] = f(a[i, j])
//!   for j in 0..m                               for j in 0..m
//!     a[i, j] = t[m - j - 1]                      a[i, j] = t_local[m - j - 1]
//!                                               if i >= n - 1
//!                                                 for p0 in 0..m
//!                                                   t_out: t[p0] = t_local[p0]
//! ```
//!
//! The copy back is there only if something may read those values afterwards: another nest that uses the same buffer as
//! its own scratch does not. Either way the iterations no longer depend on each other through it.

use std::sync::Arc;

use tegula_ir::{Diagnostic, Result};
use tegula_sets::Index;

use super::buffers::{
    Sweep, add_local, assignment, change_accesses, disown, guarded, owner, reads, rebase, require_subscripts,
    unused_in, unused_name, users, windows,
};
use super::cover::require_written_first;
use super::slide::slide;
use crate::region::{Scope, Span, Usage};
use crate::tree::{Access, Action, BufferId, Condition, Node, Path, Program, Storage, Term};

pub(crate) fn store_at(program: &mut Program, buffer: BufferId, at: &Path) -> Result {
    let owner = owner(program, buffer);
    if owner != *at && at.contains(&owner) {
        return slide(program, buffer, &owner, at);
    }
    privatize(program, buffer, at).map(drop)
}

/// Makes the loop at `at` the owner of what it uses of `buffer`, and returns the buffer that it then uses.
pub(crate) fn privatize(program: &mut Program, buffer: BufferId, at: &Path) -> Result<BufferId> {
    let region = program.iteration_region(at, buffer, Usage::Any).ok_or_else(|| unused_in(program, buffer, at))?;
    require_subscripts(program, program.node(at), buffer)?;
    if !program.loop_at(at).locals.contains(&buffer) {
        require_written_first(program, at, buffer)?;
    }
    let scope = Scope::inside(program, at);
    let windows = windows(program, &scope, buffer, &region);
    let sizes: Vec<Index> = windows.iter().map(|window| window.size.clone()).collect();

    let old = program.buffer(buffer);
    let outside: Vec<_> = users(program, buffer).into_iter().filter(|(path, _)| !at.contains(path)).collect();
    let is_seen = matches!(old.storage, Storage::Outer(_))
        || !old.overlaps.is_empty()
        || outside.iter().any(|(path, user)| reads(user, buffer) && !is_fed_apart(program, buffer, path, at));
    let private = if is_seen || !outside.is_empty() {
        let name = unused_name(program, &format!("{}_local", old.name));
        let private = add_local(program, name, buffer, sizes);
        if program.buffer(buffer).storage == Storage::Temporary {
            program.buffer_mut(private).storage = Storage::Temporary;
        }
        private
    } else {
        disown(program, buffer);
        program.buffer_mut(buffer).sizes = sizes;
        buffer
    };
    let copy = if is_seen { Some(copy_back(program, buffer, at, &scope)?) } else { None };
    let redirect = |access: &mut Access| {
        access.buffer = private;
        rebase(access, &windows);
    };
    change_accesses(program.node_mut(at), buffer, &redirect);
    let inner = program.loop_at_mut(at);
    inner.locals.push(private);
    if let Some(mut copy) = copy {
        redirect_load(&mut copy, &redirect);
        inner.body.push(copy);
    }
    Ok(private)
}

/// Whether a loop around `reader`, but not around `at`, writes all that it reads of `buffer` in each iteration.
fn is_fed_apart(program: &Program, buffer: BufferId, reader: &Path, at: &Path) -> bool {
    program.loops_around(reader).iter().filter(|(path, _)| !path.contains(at)).any(|(path, _)| {
        require_subscripts(program, program.node(path), buffer).is_ok()
            && require_written_first(program, path, buffer).is_ok()
    })
}

/// A nest, for the end of the loop's body, that assigns to itself each element of `buffer` whose value lasts.
fn copy_back(program: &mut Program, buffer: BufferId, at: &Path, scope: &Scope) -> Result<Node> {
    let written = program.iteration_region(at, buffer, Usage::Written).ok_or_else(|| unused_in(program, buffer, at))?;
    let (name, location) = (program.buffer(buffer).name, program.loop_at(at).location.clone());
    let sweep = Sweep::new(program, at, scope, buffer, &written);
    let element = Access::new(buffer, sweep.indices.clone());
    let value = Term::Load(element.clone(), location.clone());
    let nest = sweep.around(assignment(unused_name(program, &format!("{name}_out")), element, value, &location));

    // Every iteration must fill the box, or the copy would bring back elements that it never had.
    program.loop_at_mut(at).body.push(nest);
    let is_filled = require_written_first(program, at, buffer).is_ok();
    let inner = program.loop_at_mut(at);
    let nest = inner.body.pop().expect("the nest was just added");
    if !is_filled {
        let message = format!(
            "`{name}` is seen afterwards, and an iteration of `{}` may write only part of a box of it",
            inner.name
        );
        return Err(Diagnostic::new(message).at(&location));
    }
    Ok(guarded(last_iterations(program, buffer, at, &written), nest, &location))
}

/// Conditions that leave out iterations, of the loop at `at` and of those around it, that a later one overwrites.
fn last_iterations(program: &Program, buffer: BufferId, at: &Path, written: &[Span]) -> Vec<Condition> {
    let others: Vec<Path> =
        users(program, buffer).into_iter().map(|(path, _)| path).filter(|path| !at.contains(path)).collect();
    let (mut conditions, mut ranges, mut path) = (Vec::new(), written.to_vec(), at.clone());
    while !path.0.is_empty()
        && let Node::Loop(inner) = program.node(&path)
        && !ranges.iter().any(|range| range.uses(inner.var))
        && !others.iter().any(|other| path.contains(other))
        && (path == *at || require_subscripts(program, program.node(&path), buffer).is_ok())
    {
        conditions.push(Condition::non_negative(Index::from(inner.var) + inner.step - inner.upper.clone()));
        // The last iteration of a loop around must run this one if any does, as it will if this one is never empty.
        if !Scope::around(program, &path).is_at_most(&(inner.lower.clone() + 1), &inner.upper) {
            ranges.push(Span { start: inner.lower.clone(), end: inner.upper.clone() });
        }
        path = path.parent();
    }
    conditions
}

fn redirect_load(node: &mut Node, redirect: &dyn Fn(&mut Access)) {
    match node {
        Node::Statement(statement) => {
            let statement = Arc::make_mut(statement);
            if let (Action::Store(..), [Term::Load(access, _)]) = (&statement.action, &mut statement.terms[..]) {
                redirect(access);
            }
        }
        _ => node.bodies_mut().iter_mut().flatten().for_each(|inner| redirect_load(inner, redirect)),
    }
}
