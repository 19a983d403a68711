//! Where the locals of a kernel live.
//!
//! | A local | Is |
//! |---|---|
//! | of one element | a value, with a lane for each thread that has its own |
//! | of a block, that `threads` loops write with one loop for each dimension | a tile. Reads by other threads find it in shared memory |
//! | any other | a part of a buffer in global memory, with a place for each block and lane |

use std::sync::Arc;

use tegula_loops::sets::{Index, Var};
use tegula_loops::tree::{Access, Buffer, BufferId, Mode, Node, Path, Program, Subscript};

use super::lanes::Axis;
use super::plan::{Plan, padded};
use super::reductions::reorderable;

/// The most that the tiles of a kernel's locals take together, which leaves shared memory for conversions of layout.
const TILE_BYTES: usize = 96 << 10;

/// Whether a loop at or inside `node` owns the local.
pub(super) fn owns(node: &Node, local: BufferId) -> bool {
    node.as_loop().is_some_and(|inner| inner.locals.contains(&local))
        || node.bodies().iter().flatten().any(|inner| owns(inner, local))
}

/// The dimensions of the tile that would hold a buffer, each with its size. Those of one element are left out.
pub(super) fn tile_dimensions(buffer: &Buffer) -> Option<Vec<(usize, i64)>> {
    let most = |size: &Index| size.min_choices().iter().filter_map(Index::as_constant).min().map(padded);
    let sizes: Vec<i64> = buffer.sizes.iter().map(most).collect::<Option<_>>()?;
    Some(sizes.into_iter().enumerate().filter(|(_, size)| *size > 1).collect())
}

/// If each lane reaches the element of a tile that is at its own place, the axis that runs along each dimension.
pub(super) fn own_elements(dimensions: &[(usize, i64)], access: &Access, axes: &[Axis]) -> Option<Vec<usize>> {
    let along = |&(dimension, size): &(usize, i64)| {
        let var = access.subscripts[dimension].as_affine()?.as_var()?;
        axes.iter().position(|axis| axis.var == var && axis.size == size)
    };
    let order: Vec<usize> = dimensions.iter().map(along).collect::<Option<_>>()?;
    order.iter().enumerate().all(|(at, axis)| !order[..at].contains(axis)).then_some(order)
}

/// Moves the locals that cannot be values to global memory.
pub(super) fn place(plan: &mut Plan) {
    let owners =
        plan.program.walk().into_iter().filter_map(|(path, node)| Some((path, node.as_loop()?.locals.clone())));
    let mut room = TILE_BYTES;
    for (path, locals) in owners.collect::<Vec<_>>() {
        for local in locals {
            let bytes = tile_bytes(plan.program.buffer(local));
            match room.checked_sub(bytes).filter(|_| fits_registers(plan, &path, local)) {
                Some(left) => room = left,
                None => move_to_memory(plan, &path, local),
            }
        }
    }
}

/// The shared memory that a local takes if it is a tile.
fn tile_bytes(buffer: &Buffer) -> usize {
    let dimensions = tile_dimensions(buffer).unwrap_or_default();
    let element = if dimensions.is_empty() { 0 } else { buffer.element.bytes().unwrap_or(8) };
    dimensions.iter().fold(element, |bytes, &(_, size)| bytes.saturating_mul(size as usize))
}

/// The axes of the `threads` loops at and around the node at `path`.
pub(super) fn axes_at(plan: &Plan, path: &Path) -> Vec<Axis> {
    let loops = (1..=path.0.len()).filter_map(|depth| plan.program.node(&path.prefix(depth)).as_loop());
    let threads = loops.filter(|inner| inner.mode == Mode::Threads);
    threads.map(|inner| Axis { var: inner.var, size: plan.threads[&inner.var].size }).collect()
}

fn fits_registers(plan: &Plan, owner: &Path, local: BufferId) -> bool {
    let (buffer, outer) = (plan.program.buffer(local), axes_at(plan, owner).len());
    let Some(dimensions) = tile_dimensions(buffer).filter(|dimensions| dimensions.is_empty() || outer == 0) else {
        return false;
    };
    let nodes = plan.program.walk();
    let stores = nodes.iter().filter_map(|(path, node)| match node {
        Node::Statement(statement) => Some((path, statement, statement.outputs().find(|to| to.buffer == local)?)),
        _ => None,
    });
    let mut stores = stores.peekable();
    // A tile is then no larger than the lanes that write it.
    let is_bounded = dimensions.is_empty() || stores.peek().is_some();
    is_bounded
        && buffer.overlaps.is_empty()
        && stores.all(|(path, statement, target)| {
            let axes = axes_at(plan, path);
            own_elements(&dimensions, target, &axes).is_some()
                && (outer + dimensions.len() == axes.len() || reorderable(statement).is_some())
        })
}

/// Lanes go last, so that a warp's accesses are neighbours.
fn move_to_memory(plan: &mut Plan, owner: &Path, local: BufferId) {
    let before: Vec<(Var, Index)> = plan.grid.iter().flatten().map(|axis| (axis.id, axis.blocks.clone())).collect();
    let after: Vec<(Var, Index)> = axes_at(plan, owner).iter().map(|axis| (axis.var, axis.size.into())).collect();
    let program: &mut Program = &mut plan.program;
    let sizes = &mut program.buffer_mut(local).sizes;
    sizes.splice(..0, before.iter().map(|(_, size)| size.clone()));
    sizes.extend(after.iter().map(|(_, size)| size.clone()));
    program.loop_at_mut(owner).locals.retain(|&other| other != local);

    let subscript = |(var, _): &(Var, Index)| Subscript::Affine((*var).into());
    let mut pending = vec![program.node_mut(owner)];
    while let Some(node) = pending.pop() {
        match node {
            Node::Statement(statement) => {
                for access in Arc::make_mut(statement).accesses_mut().filter(|access| access.buffer == local) {
                    access.subscripts.splice(..0, before.iter().map(subscript));
                    access.subscripts.extend(after.iter().map(subscript));
                }
            }
            _ => pending.extend(node.bodies_mut().iter_mut().flatten()),
        }
    }
    plan.scratch.push(local);
}
