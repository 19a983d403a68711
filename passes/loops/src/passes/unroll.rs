//! The passes that repeat a loop's body.

use rustc_hash::FxHashSet;
use tegula_dialects::affine;
use tegula_ir::{Diagnostic, Ir, Op, PassContext, Result, pass};

use super::{Remarks, each_nest, inner_loops, innermost, is_serial, outermost, serial_loops};
use crate::steps::legality;
use crate::steps::merge::beside;
use crate::steps::unroll::{is_shared, unroll, unroll_and_jam};
use crate::tree::{Action, Node, Path, Program};

/// The most times that the innermost loops are unrolled, since each may multiply the code.
const MOST_REPETITIONS: u32 = 16;

/// Unrolls the innermost loops. A loop after each runs the iterations that are left over.
#[pass("affine-loop-unroll")]
#[allow(clippy::too_many_arguments, reason = "they are the pass's options")]
pub fn affine_loop_unroll(
    ir: &mut Ir,
    context: &PassContext,
    /// How many copies of the body to make, or -1 for one of each iteration.
    #[default(4)]
    unroll_factor: i64,
    /// Unrolls in full every loop, innermost or not, with at most this many iterations; and no other.
    unroll_full_threshold: Option<u32>,
    /// How many times to unroll the loops that are then innermost.
    #[default(1)]
    unroll_num_reps: u32,
    /// Unrolls in full a loop with fewer iterations than the factor, which is otherwise left alone.
    unroll_up_to_factor: bool,
    /// Unrolls in full the loop for the iterations left over, if their number is constant.
    cleanup_unroll: bool,
    /// Says why each loop is not unrolled.
    remarks: bool,
) -> Result {
    let factor = match u32::try_from(unroll_factor) {
        Ok(factor @ 1..) => Some(factor),
        _ if unroll_factor == -1 => None,
        _ => return Err(Diagnostic::new(format!("`unroll-factor` must be -1, or from 1 to {}", u32::MAX))),
    };
    if unroll_num_reps > MOST_REPETITIONS {
        return Err(Diagnostic::new(format!("`unroll-num-reps` is more than the limit of {MOST_REPETITIONS}")));
    }
    let allows_fewer = unroll_up_to_factor || cleanup_unroll;
    let holders = holders_of_loops(ir);
    each_nest(ir, context, remarks, |program, remarks| {
        if let Some(threshold) = unroll_full_threshold {
            return unroll_short_loops(program, threshold, remarks);
        }
        for _ in 0..unroll_num_reps {
            for path in innermost(program).iter().rev() {
                if hides_a_loop(program.node(path), &holders) {
                    continue;
                }
                let outcome = choose_factor(program, path, factor, allows_fewer)
                    .and_then(|factor| with_cleanup(program, path, cleanup_unroll, |it| unroll(it, path, factor)));
                remarks.accept(program, path, "this loop is not unrolled", outcome);
            }
        }
    })
}

/// The ops that have an `affine.for` anywhere inside.
fn holders_of_loops(ir: &Ir) -> FxHashSet<Op> {
    let mut holders = FxHashSet::default();
    for op in ir.all::<affine::For>() {
        let mut holder = ir.parent_op(op);
        while let Some(new) = holder.filter(|&holder| holders.insert(holder)) {
            holder = ir.parent_op(new);
        }
    }
    holders
}

/// A loop in an opaque op is unrolled as part of another program. To copy it again at each level would be exponential.
fn hides_a_loop(node: &Node, holders: &FxHashSet<Op>) -> bool {
    node.statements().iter().any(|it| matches!(&it.action, Action::Opaque { op, .. } if holders.contains(op)))
}

fn unroll_short_loops(program: &mut Program, threshold: u32, remarks: &mut Remarks) {
    for path in serial_loops(program).iter().rev() {
        if program.loop_at(path).trips().is_some_and(|trips| trips <= threshold.into()) {
            let outcome = unroll(program, path, threshold);
            remarks.accept(program, path, "this loop is not unrolled", outcome);
        }
    }
}

/// The number of copies to make, if `wanted` are asked for, or else all.
fn choose_factor(program: &Program, path: &Path, wanted: Option<u32>, allows_fewer: bool) -> Result<u32> {
    match (wanted, program.loop_at(path).trips()) {
        (None, None) => Err(Diagnostic::new("its number of iterations is not constant")),
        (None, Some(trips)) => Ok(trips.try_into().unwrap_or(u32::MAX)),
        (Some(factor), Some(trips)) if trips < factor.into() && !allows_fewer => {
            Err(Diagnostic::new(format!("it has {trips} iterations, fewer than the factor")))
        }
        (Some(factor), _) => Ok(factor),
    }
}

/// Has `write_out` replace the loop at `path`, and then unrolls what is left of it if that runs once, or `always`.
fn with_cleanup(
    program: &mut Program,
    path: &Path,
    always: bool,
    write_out: impl Fn(&mut Program) -> Result,
) -> Result {
    let (original, after) = (program.loop_at(path), program.siblings(path).len() - path.position());
    let (var, step, trips) = (original.var, original.step, original.trips());
    write_out(program)?;
    let last = program.siblings(path).len().checked_sub(after).filter(|&last| last >= path.position());
    let Some(last) = last.map(|position| beside(path, position)) else { return Ok(()) };
    let rest = program.node(&last).as_loop().filter(|rest| (rest.var, rest.step) == (var, step));
    match rest.and_then(|rest| rest.trips()) {
        Some(left) if Some(left) < trips && (left == 1 || always) => unroll(program, &last, left as u32),
        _ => Ok(()),
    }
}

/// Unrolls the outermost loop of each nest that allows it, and merges the copies of the loops inside.
#[pass("affine-loop-unroll-jam")]
pub fn affine_loop_unroll_jam(
    ir: &mut Ir,
    context: &PassContext,
    /// How many copies of the body to make.
    #[default(4)]
    unroll_jam_factor: u32,
    /// Says why each loop is not jammed.
    remarks: bool,
) -> Result {
    if unroll_jam_factor == 0 {
        return Err(Diagnostic::new("`unroll-jam-factor` must be at least 1"));
    }
    each_nest(ir, context, remarks, |program, remarks| {
        // The last is taken first, so that its copies move none of the others.
        let mut pending = outermost(program);
        while let Some(path) = pending.pop() {
            let outcome = jam(program, &path, unroll_jam_factor);
            if remarks.accept(program, &path, "this loop is not jammed", outcome).is_none() {
                let inside = inner_loops(program, &path);
                let is_outer = |inner: &Path| is_serial(program.node(inner)) && !inner_loops(program, inner).is_empty();
                pending.extend(inside.into_iter().filter(is_outer));
            }
        }
    })
}

fn jam(program: &mut Program, path: &Path, factor: u32) -> Result {
    let (outer, inside) = (program.loop_at(path), inner_loops(program, path));
    if !inside.is_empty() && !inside.iter().any(|inner| is_shared(program.node(inner), outer.var)) {
        return Err(Diagnostic::new("the bounds of every loop inside depend on it"));
    }
    legality::jamming(program, path, factor)?;
    with_cleanup(program, path, false, |program| unroll_and_jam(program, path, factor))
}
