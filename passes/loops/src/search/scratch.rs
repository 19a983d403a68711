//! Scratch buffers, which tie the iterations of a loop together until each has a copy of its own.

use std::collections::BTreeSet;

use tegula_ir::{Diagnostic, Name, Result};

use super::Draft;
use super::nest::Band;
use crate::steps::Step;
use crate::tree::{LoopName, Program, Storage};

/// The buffers that every iteration of the band's loop at `position` sets afresh, in the same places.
pub(super) fn scratch(program: &Program, band: &Band, position: usize) -> Vec<Name> {
    let statements = band.statements();
    let overwritten = statements.iter().filter_map(|statement| {
        statement.target().filter(|target| statement.loads().all(|load| load.buffer != target.buffer))
    });
    let in_place = overwritten.filter(|target| !target.uses(band.loops[position].var));
    let buffers: BTreeSet<_> = in_place.map(|target| target.buffer).collect();
    let owned = program.walk().into_iter().filter(|(path, _)| band.path_of(position).contains(path));
    let private: Vec<_> = owned.filter_map(|(_, node)| node.as_loop()).flat_map(|inner| &inner.locals).collect();
    let is_scratch = |id: &_| {
        let is_shared = !private.contains(&id) && program.buffer(*id).storage != Storage::Temporary;
        // What is updated in turn by whole nests, as in a time loop, is read before it is written.
        let first = statements.iter().find(|each| each.loads().chain(each.target()).any(|access| access.buffer == *id));
        is_shared && first.is_some_and(|first| first.loads().all(|load| load.buffer != *id))
    };
    buffers.into_iter().filter(is_scratch).map(|id| program.buffer(id).name).collect()
}

/// Gives each iteration of each of `loops`, outermost first, a copy of `buffer`, and names the innermost copy.
pub(super) fn make_private(draft: &mut Draft, buffer: Name, loops: &[LoopName]) -> Result<Name> {
    loops.iter().try_fold(buffer, |buffer, &at| {
        draft.apply(Step::StoreAt { buffer, at })?;
        let program = draft.program();
        let copy = program.loop_at(&program.find_loop(at)?).locals.last();
        copy.map(|&copy| program.buffer(copy).name).ok_or_else(|| Diagnostic::new("the loop has no copy"))
    })
}

/// Gives each iteration of `loops` a copy of `buffer`, and keeps those of the loops from `position` inwards together.
pub(super) fn give_each_iteration(draft: &mut Draft, buffer: Name, loops: &[LoopName], position: usize) -> Result {
    let buffer = make_private(draft, buffer, loops)?;
    loops[position..].iter().rev().try_for_each(|&at| draft.apply(Step::Expand { buffer, at }))
}
