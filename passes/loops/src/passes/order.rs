//! The passes that change the order and the shape of a nest.

use tegula_ir::{Diagnostic, Ir, PassContext, Result, pass};
use tegula_sets::Var;

use super::{accesses, bands, each_nest, inner_loops, is_serial, moves, outermost};
use crate::dependence::carried_by;
use crate::steps::distribute::distribute;
use crate::steps::merge::beside;
use crate::steps::reorder::permute;
use crate::steps::skew::skew;
use crate::tree::{Access, Path, Program};

/// What it costs to move to another cache line, where the next element costs one.
const LINE_COST: u64 = 8;

/// Reorders the loops of each perfect nest, so that the innermost one walks along rows.
#[pass("affine-loop-interchange")]
pub fn affine_loop_interchange(
    ir: &mut Ir,
    context: &PassContext,
    /// An order to use instead, for each nest that is deep enough: the old level of each loop, outermost first.
    order: Vec<usize>,
    /// Says why a nest keeps its order.
    remarks: bool,
) -> Result {
    if !(0..order.len()).all(|level| order.contains(&level)) {
        return Err(Diagnostic::new(format!("`order` must have each number from 0 to {} once", order.len() - 1)));
    }
    each_nest(ir, context, remarks, |program, remarks| {
        for band in bands(program).iter().rev().filter(|band| band.len() >= order.len()) {
            let orders = if order.is_empty() { better_orders(program, band) } else { vec![order.clone()] };
            for order in orders {
                let outcome = program.attempt(|program| permute(program, &band[0], &order));
                if remarks.accept(program, &band[0], "these loops keep their order", outcome).is_some() {
                    break;
                }
            }
        }
    })
}

/// The orders that make innermost a loop which walks through memory more cheaply, best first.
fn better_orders(program: &Program, band: &[Path]) -> Vec<Vec<usize>> {
    let last = band.len() - 1;
    if !inner_loops(program, &band[last]).is_empty() {
        return Vec::new();
    }
    let cost = |&level: &usize| -> u64 {
        let walker = program.loop_at(&band[level]);
        accesses(program.node(&band[last])).map(|access| stride_cost(access, walker.var, walker.step)).sum()
    };
    let mut levels: Vec<usize> = (0..last).rev().filter(|level| cost(level) < cost(&last)).collect();
    levels.sort_by_cached_key(cost);
    levels.into_iter().map(|level| (0..=last).filter(|&other| other != level).chain([level]).collect()).collect()
}

/// What it costs for `access` to follow `var` through one `step`.
fn stride_cost(access: &Access, var: Var, step: i64) -> u64 {
    if !moves(access, var) {
        return 0;
    }
    let stride = access.indices().and_then(|indices| {
        let (last, others) = indices.split_last()?;
        last.stride(var).filter(|_| others.iter().all(|index| !index.uses(var)))
    });
    stride.map_or(LINE_COST, |stride| stride.saturating_mul(step).unsigned_abs().min(LINE_COST))
}

/// Skews the loops of each perfect nest by the least that lets them be tiled or put in any order.
#[pass("affine-loop-skew")]
pub fn affine_loop_skew(
    ir: &mut Ir,
    context: &PassContext,
    /// Says why no skew can do that.
    remarks: bool,
) -> Result {
    each_nest(ir, context, remarks, |program, remarks| {
        for band in bands(program) {
            let outcome = program.attempt(|program| skew_band(program, &band));
            remarks.accept(program, &band[0], "these loops are not skewed", outcome);
        }
    })
}

/// Leaves no distance in `band` negative. Outer loops go first, so that adding their distances does no harm.
fn skew_band(program: &mut Program, band: &[Path]) -> Result {
    let depth = program.loops_around(&band[0]).len();
    for (inner, outer) in (1..band.len()).flat_map(|inner| (0..inner).rev().map(move |outer| (inner, outer))) {
        let mut factor = 0;
        for dependence in carried_by(program, &band[outer]).iter().filter(|found| !found.is_reduction) {
            let Some(least) = dependence.distance(depth + inner).least else {
                return Err(dependence.refusal("no factor is enough"));
            };
            let advance = dependence.distance(depth + outer).least.unwrap_or(1).max(1);
            factor = factor.max(least.div_euclid(advance).saturating_neg());
        }
        if factor > 0 {
            skew(program, &band[inner], program.loop_at(&band[outer]).name, factor)?;
        }
    }
    Ok(())
}

/// Gives each statement its own copy of as many of the loops around it as the dependences allow.
#[pass("affine-loop-distribute")]
pub fn affine_loop_distribute(
    ir: &mut Ir,
    context: &PassContext,
    /// Says why statements stay together.
    remarks: bool,
) -> Result {
    each_nest(ir, context, remarks, |program, remarks| {
        // The last is taken first, so that its new nests move none of the others.
        let mut pending = outermost(program);
        while let Some(path) = pending.pop() {
            let statements = program.node(&path).statements();
            if statements.len() < 2 {
                continue;
            }
            // To cut in the middle keeps the work near that of analysing the loop once.
            let (middle, siblings) = (statements[statements.len() / 2].name, program.siblings(&path).len());
            let outcome = program.attempt(|program| distribute(program, &path, middle));
            if remarks.accept(program, &path, "this loop stays whole", outcome).is_some() {
                let added = program.siblings(&path).len() - siblings;
                pending.extend((0..=added).map(|nest| beside(&path, path.position() + nest)));
            } else {
                pending.extend(inner_loops(program, &path).into_iter().filter(|inner| is_serial(program.node(inner))));
            }
        }
    })
}
