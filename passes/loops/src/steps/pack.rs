//! `pack`: copies the box of a buffer that a loop uses to dense memory, where it may be transposed.
//!
//! ```text
//!                                             for p0 in 0..n         (P[8, n] belongs to the loop around)
//!                                               for p1 in jo..jo + 8
//!                                                 P: P[p1 - jo, p0] = b[p0, p1]
//! for j in jo..jo + 8                         for j in jo..jo + 8
//!   for k in 0..n                               for k in 0..n
//!     c[j] += a[k] * b[k, j]                      c[j] += a[k] * P[j - jo, k]
//! ```
//!
//! If the loop writes the buffer, a statement `P_out` copies the box that it writes back afterwards.

use tegula_ir::{Diagnostic, Name, Result};

use super::buffers::{
    Sweep, add_local, assignment, change_accesses, owned_in, rebase, require_new_name, require_subscripts, unused_in,
    unused_name, windows,
};
use super::expand::require_modest;
use crate::region::{Scope, Usage};
use crate::tree::{Access, BufferId, Path, Program, Storage, Term};

/// An empty `order` keeps that of the buffer.
pub(crate) fn pack(program: &mut Program, buffer: BufferId, at: &Path, name: Name, order: &[usize]) -> Result {
    require_new_name(program, name)?;
    let order = permutation(program, buffer, order)?;
    let used = program.region(at, buffer, Usage::Any).ok_or_else(|| unused_in(program, buffer, at))?;
    let written = program.region(at, buffer, Usage::Written);
    if owned_in(program.node(at)).contains(&buffer) {
        let (buffer, inner) = (program.buffer(buffer).name, program.loop_at(at));
        return Err(Diagnostic::new(format!("`{buffer}` lives only inside `{}`", inner.name)).at(&inner.location));
    }
    require_subscripts(program, program.node(at), buffer)?;
    require_distinct_elements(program, at, buffer)?;

    let (scope, location) = (Scope::around(program, at), program.loop_at(at).location.clone());
    let windows = windows(program, &scope, buffer, &used);
    let names = [unused_name(program, &name), unused_name(program, &format!("{name}_out"))];
    let packed = add_local(program, name, buffer, order.iter().map(|&from| windows[from].size.clone()).collect());
    let in_pack = |access: &Access| {
        let mut access = access.clone();
        rebase(&mut access, &windows);
        Access { buffer: packed, subscripts: order.iter().map(|&from| access.subscripts[from].clone()).collect() }
    };
    let mut copy = |region: &[_], is_back: bool| {
        let sweep = Sweep::new(program, at, &scope, buffer, region);
        let element = Access::new(buffer, sweep.indices.clone());
        let (to, from) = if is_back { (element.clone(), in_pack(&element)) } else { (in_pack(&element), element) };
        sweep.around(assignment(names[usize::from(is_back)], to, Term::Load(from, location.clone()), &location))
    };
    let (before, after) = (copy(&used, false), written.map(|written| copy(&written, true)));

    let mut nest = program.node(at).clone();
    change_accesses(&mut nest, buffer, &|access| *access = in_pack(access));
    program.adopt_around(at, [packed]);
    program.splice(at, [before, nest].into_iter().chain(after));
    require_modest(program, packed)
}

/// Refuses to copy what is written at computed subscripts in a memref, since those also mark one whose elements overlap.
fn require_distinct_elements(program: &Program, at: &Path, id: BufferId) -> Result {
    let buffer = program.buffer(id);
    let scatters = |store: &Access| store.buffer == id && store.indices().is_none();
    match program.node(at).statements().into_iter().find(|statement| statement.target().is_some_and(scatters)) {
        Some(writer) if matches!(buffer.storage, Storage::Outer(_)) => {
            let message = format!("`{}` writes `{}` at a subscript that is not affine", writer.name, buffer.name);
            Err(Diagnostic::new(message).at(&writer.location))
        }
        _ => Ok(()),
    }
}

fn permutation(program: &Program, buffer: BufferId, order: &[usize]) -> Result<Vec<usize>> {
    let buffer = program.buffer(buffer);
    let rank = buffer.sizes.len();
    if order.is_empty() {
        return Ok((0..rank).collect());
    }
    if order.len() != rank || !(0..rank).all(|dimension| order.contains(&dimension)) {
        let message = format!("the order must name each of the {rank} dimensions of `{}` once, from 0", buffer.name);
        return Err(Diagnostic::new(message));
    }
    Ok(order.to_vec())
}
