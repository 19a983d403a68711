//! The passes that give a nest new buffers.

use indexmap::IndexSet;
use tegula_ir::{Diagnostic, Ir, Name, PassContext, Result, pass};

use super::{accesses, each_nest, innermost, moves, serial_loops};
use crate::dependence::carried_by;
use crate::steps::Step;
use crate::steps::legality::independence_but_for_reductions;
use crate::steps::split::split;
use crate::tree::{Access, BufferId, LoopName, Node, Path, Program};

/// Before a loop, makes a transposed copy of each array that it reads down columns more than once.
#[pass("affine-loop-pack")]
pub fn affine_loop_pack(
    ir: &mut Ir,
    context: &PassContext,
    /// How many loops are around the copy. After tiling, this can give each tile its own.
    depth: usize,
    /// Also copies arrays that are read along rows, which makes a tile of them dense.
    rows: bool,
    /// Says why an array that would gain is not packed.
    remarks: bool,
) -> Result {
    each_nest(ir, context, remarks, |program, remarks| {
        for path in serial_loops(program).iter().rev() {
            let Some(at) = program.name_of(path).filter(|_| program.loops_around(path).len() == depth) else {
                continue;
            };
            for (buffer, order) in reused(program, path) {
                if rows || !order.is_sorted() {
                    let (buffer, packed) = (program.buffer(buffer).name, new_buffer_name(program, "packed"));
                    let outcome = program.apply(&Step::Pack { buffer, at, packed, order });
                    // Each copy moves the loop along.
                    let Ok(path) = program.find_loop(at) else { break };
                    remarks.accept(program, &path, format_args!("`{buffer}` is not packed"), outcome);
                }
            }
        }
    })
}

/// Each array that the loop at `path` only reads, and reads again and again, with its dimensions in the order of the
/// loops that walk along them.
fn reused(program: &Program, path: &Path) -> Vec<(BufferId, Vec<usize>)> {
    let statements = program.node(path).statements();
    let mut seen: IndexSet<BufferId> = statements.iter().filter_map(|each| Some(each.target()?.buffer)).collect();
    let mut found = Vec::new();
    for (place, node) in program.walk().into_iter().filter(|(place, _)| path.contains(place)) {
        let Node::Statement(_) = node else { continue };
        let around = program.loops_around(&place).into_iter().filter(|(around, _)| path.contains(around));
        let vars: Vec<_> = around.map(|(_, around)| around.var).collect();
        let is_reused = |access: &&Access| vars.iter().any(|&var| !moves(access, var));
        for access in accesses(node).filter(is_reused) {
            let Some(indices) = access.indices().filter(|indices| indices.len() > 1) else { continue };
            let mut order: Vec<usize> = (0..indices.len()).collect();
            order.sort_by_key(|&dimension| vars.iter().rposition(|&var| indices[dimension].uses(var)));
            if vars.last().is_some_and(|&var| moves(access, var)) && seen.insert(access.buffer) {
                found.push((access.buffer, order));
            }
        }
    }
    found
}

/// Gives each innermost loop that carries only reductions several partial results, which no longer wait for each other.
#[pass("affine-split-reduction")]
pub fn affine_split_reduction(
    ir: &mut Ir,
    context: &PassContext,
    /// How many iterations are in a group. Each place in a group gets a partial result, as suits the lanes of a vector.
    #[default(8)]
    factor: u32,
    /// Gives each group a partial result instead, as suits cores.
    groups: bool,
    /// Says why a loop that carries something is not split.
    remarks: bool,
) -> Result {
    if factor == 0 {
        return Err(Diagnostic::new("`factor` must be at least 1"));
    }
    each_nest(ir, context, remarks, |program, remarks| {
        // Partial results may start and end further out, so paths do not last.
        let names: Vec<LoopName> = innermost(program).iter().filter_map(|path| program.name_of(path)).collect();
        for at in names {
            let Some(path) = program.find_loop(at).ok().filter(|path| !carried_by(program, path).is_empty()) else {
                continue;
            };
            let outcome = program.attempt(|program| {
                independence_but_for_reductions(program, &path)?;
                let outer = program.unused_loop_name(&path, &format!("{}o", at.name));
                split(program, &path, factor, outer)?;
                let at = if groups { LoopName { name: outer, ..at } } else { at };
                program.apply(&Step::SplitReduction { at, partial: new_buffer_name(program, "partial") })
            });
            remarks.accept(program, &path, "no reduction is split", outcome);
        }
    })
}

fn new_buffer_name(program: &Program, stem: &str) -> Name {
    let mut name = format!("{stem}{}", program.buffers.len());
    while program.buffers.iter().any(|buffer| *buffer.name == name) {
        name.push('_');
    }
    name.as_str().into()
}
