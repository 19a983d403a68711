//! `expand`: gives scratch a place for each iteration of a loop, so that the loop can be distributed or reordered.
//!
//! ```text
//! for i in 0..n, with t[]                     for i in 0..n          (t[n] belongs to the loop around)
//!   t[] = a[i] * 2                              t[i] = a[i] * 2
//!   b[i] = t[] + 1                              b[i] = t[i] + 1
//! ```

use tegula_ir::{Diagnostic, Result};
use tegula_sets::Index;

use super::buffers::{change_accesses, disown, owner, require_local};
use super::store_at::privatize;
use crate::region::Scope;
use crate::tree::{BufferId, Loop, Path, Program, Storage, Subscript};

/// The most elements that a step may give a buffer, counting the dimensions whose sizes are constants.
const MOST_ELEMENTS: i64 = 1 << 28;

pub(crate) fn expand(program: &mut Program, mut buffer: BufferId, at: &Path) -> Result {
    let owner = owner(program, buffer);
    if !at.contains(&owner) {
        buffer = privatize(program, buffer, at)?;
    } else if owner != *at {
        let (name, inner) = (program.buffer(buffer).name, program.loop_at(&owner));
        let error = Diagnostic::new(format!("`{name}` belongs to the inner loop `{}`", inner.name));
        return Err(error.at(&inner.location).help("expand it along that loop first"));
    }
    require_local(program, buffer)?;
    let place = iteration_number(program.loop_at(at));
    let size = Scope::inside(program, at).size(&(place.clone() + 1));
    change_accesses(program.node_mut(at), buffer, &|access| {
        access.subscripts.insert(0, Subscript::Affine(place.clone()))
    });
    let expanded = program.buffer_mut(buffer);
    expanded.sizes.insert(0, size);
    expanded.storage = Storage::Local;
    disown(program, buffer);
    program.adopt_around(at, [buffer]);
    require_modest(program, buffer)
}

/// How many iterations of the loop came before this one.
pub(super) fn iteration_number(inner: &Loop) -> Index {
    (Index::from(inner.var) - inner.lower.clone()).floor_div(inner.step)
}

/// Refuses a buffer that is known to be too large.
pub(super) fn require_modest(program: &Program, buffer: BufferId) -> Result {
    let buffer = program.buffer(buffer);
    if buffer.sizes.iter().filter_map(Index::as_constant).fold(1, i64::saturating_mul) > MOST_ELEMENTS {
        return Err(Diagnostic::new(format!("`{}` would have more than {MOST_ELEMENTS} elements", buffer.name)));
    }
    Ok(())
}
