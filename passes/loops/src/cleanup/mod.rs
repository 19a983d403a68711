//! Passes that leave the order of iterations alone, and take work out of each.
//!
//! They need no notion of registers: whatever they put in a [temporary](Storage::Temporary) is an SSA value once the
//! program is written back.

mod forward;
mod hoist;
mod locals;
mod registers;
mod simplify;
mod unrolling;
mod uses;

use tegula_ir::{Ir, Location, Name, PassContext, Registry, Result, Type, pass};

use crate::lift::Function;
use crate::marks;
use crate::tree::{Access, Action, Buffer, BufferId, Mode, Node, Program, Statement, Storage, Term, TermId};

pub(crate) fn register(registry: &mut Registry) {
    registry.pass(&SCALREP).pass(&HOIST_INVARIANTS).pass(&SIMPLIFY_STRUCTURES).pass(&EXPAND_SCHEDULE);
}

/// Replaces a load with the value that was last stored or loaded there, and removes stores that nothing can read.
#[pass("affine-scalrep")]
fn scalrep(
    ir: &mut Ir,
    context: &PassContext,
    /// Whether to keep an element that a loop updates in `iter_args`, and small local buffers in values.
    loop_carried: bool,
) -> Result {
    crate::rewrite(ir, context, |program| {
        if loop_carried {
            locals::scalarize(program);
            registers::promote(program, registers::Elements::All);
        }
        forward::forward(program);
        locals::remove_unread(program);
        Ok(())
    })
}

/// Moves what is the same in every iteration of an affine loop to before it: arithmetic, loads and stores.
///
/// If the loop may run zero times, an access that leaves it goes under an `affine.if` with it.
#[pass("affine-loop-invariant-code-motion")]
fn hoist_invariants(ir: &mut Ir, context: &PassContext) -> Result {
    crate::rewrite(ir, context, |program| {
        registers::promote(program, registers::Elements::Unchanged);
        hoist::stores(program);
        Ok(())
    })?;
    hoist::arithmetic(ir);
    Ok(())
}

/// Writes bounds, conditions and subscripts in their simplest form, given the loops and branches around them.
///
/// It drops the choices of a `min` or `max` that are never taken, divisions that a range decides, branches that go one
/// way, and loops that never run.
#[pass("affine-simplify-structures")]
fn simplify_structures(ir: &mut Ir, context: &PassContext) -> Result {
    // Lifting alone simplifies maps, so even a program that stays the same is written back.
    let function = Function { writes_unchanged: true, ..Function::in_pass(ir, context) };
    function.rewrite(ir, &mut |program| {
        simplify::simplify(program);
        Ok(())
    })
}

/// Writes out the loops that a schedule has marked `unrolled` or `jammed`, and keeps what loops reuse in values.
///
/// Whole tiles get a version of their own, with no tests in it. Accumulators become `iter_args`, and invariant loads
/// leave their loops. Nothing leaves a loop that is shared among cores, blocks or threads, and a contraction, or a
/// function with no marks, is left as it is.
#[pass("expand-schedule")]
fn expand_schedule(ir: &mut Ir, context: &PassContext) -> Result {
    if ir.walk(ir.root()).all(|op| ir.attr(op, marks::MODE).is_none()) {
        return Ok(());
    }
    crate::rewrite(ir, context, expand)
}

fn expand(program: &mut Program) -> Result {
    simplify::simplify(program);
    unrolling::separate_whole_tiles(program);
    simplify::simplify(program);
    unrolling::write_out(program)?;
    simplify::simplify(program);
    locals::scalarize(program);
    registers::promote(program, registers::Elements::All);
    forward::forward(program);
    locals::remove_unread(program);
    Ok(())
}

/// Whether values cannot simply pass into and out of a loop with this mode, since something else runs its iterations.
fn is_fence(mode: Mode) -> bool {
    matches!(mode, Mode::Cores | Mode::Blocks(_) | Mode::Threads | Mode::Contraction)
}

/// A temporary that has no owner yet. Like its statements it is written back at once, and so needs no name.
fn new_temporary(program: &mut Program, element: Type) -> BufferId {
    let name = marks::numbered("r", program.buffers.len());
    program.add_buffer(Buffer { name, element, sizes: Vec::new(), storage: Storage::Temporary, overlaps: Vec::new() })
}

/// The statement `to = from`.
fn copy(name: Name, to: Access, from: Access, location: &Location) -> Node {
    let (terms, action) = (vec![Term::Load(from, location.clone())], Action::Store(to, TermId(0)));
    Statement { name, terms, action, location: location.clone() }.into()
}

fn scalar(temporary: BufferId) -> Access {
    Access::new(temporary, [])
}

fn is_temporary(program: &Program, access: &Access) -> bool {
    program.buffer(access.buffer).storage == Storage::Temporary
}
