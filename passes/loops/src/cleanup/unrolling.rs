//! Writing out unrolled and jammed loops.
//!
//! A tile at an edge has fewer iterations than there are copies. Testing for that where the loop stands would put a
//! branch in the innermost code, so the test goes as far out as its operands allow:
//!
//! ```text
//! for io in 0..n step 4                         for io in 0..n step 4
//!   for k in 0..m                                 if n - io - 4 >= 0
//!     for i in io..min(io + 4, n) (unrolled 4)      for k in 0..m
//!                                                     for i in io..io + 4 (unrolled 4)
//!                                                 else
//!                                                   for k in 0..m
//!                                                     for i in io..n
//! ```

use tegula_ir::Result;
use tegula_sets::{Index, Var};

use super::is_fence;
use crate::steps::legality;
use crate::steps::unroll::{is_shared, unroll, unroll_and_jam};
use crate::tree::{Condition, Guard, Loop, Mode, Node, Path, Program};

/// How many times the code around one statement may be doubled.
const MOST_VERSIONS: usize = 3;

/// What must hold for a loop that is to be written out in full to have all its iterations.
fn wholeness(inner: &Loop) -> Vec<Condition> {
    let (Mode::Unrolled(factor) | Mode::Jammed(factor)) = inner.mode else { return Vec::new() };
    let Some(most) = inner.most_trips().filter(|most| (1..=factor.into()).contains(most)) else { return Vec::new() };
    let last = inner.lower.clone() + Index::from(most - 1) * inner.step;
    let slack = (inner.upper.clone() - last - 1).min_choices();
    slack.into_iter().filter(|slack| slack.as_constant().is_none()).map(Condition::non_negative).collect()
}

/// Whether a test of the conditions could stand outside the node, which is around their loop.
fn may_pass(node: &Node, conditions: &[Condition]) -> bool {
    node.as_loop().is_none_or(|outer| !is_fence(outer.mode) && conditions.iter().all(|it| !it.index.uses(outer.var)))
}

/// The conditions of the first loop at or inside `node` that can be tested outside it.
fn first_test(node: &Node) -> Option<Vec<Condition>> {
    let own = node.as_loop().map(wholeness).filter(|conditions| !conditions.is_empty());
    own.or_else(|| node.bodies().iter().flatten().filter_map(first_test).find(|conditions| may_pass(node, conditions)))
}

/// Specialises the loops whose wholeness is `conditions` to its being so, or not.
fn assume(node: &mut Node, conditions: &[Condition], is_whole: bool) {
    if let Node::Loop(inner) = node
        && wholeness(inner) == conditions
    {
        match inner.most_trips().filter(|_| is_whole) {
            Some(most) => inner.upper = inner.lower.clone() + Index::from(most) * inner.step,
            None => inner.mode = Mode::Serial,
        }
    }
    node.bodies_mut().iter_mut().flatten().for_each(|inner| assume(inner, conditions, is_whole));
}

pub(super) fn separate_whole_tiles(program: &mut Program) {
    program.body.iter_mut().for_each(|node| separate(node, MOST_VERSIONS));
}

fn separate(node: &mut Node, mut versions: usize) {
    if let Node::Loop(Loop { location, .. }) = &*node
        && versions > 0
        && let Some(conditions) = first_test(node)
    {
        let (location, mut bodies) = (location.clone(), [vec![node.clone()], vec![node.clone()]]);
        assume(&mut bodies[0][0], &conditions, true);
        assume(&mut bodies[1][0], &conditions, false);
        *node = Node::Guard(Guard { conditions, bodies, location });
        versions -= 1;
    }
    node.bodies_mut().iter_mut().flatten().for_each(|inner| separate(inner, versions));
}

/// Writes out each marked loop, and takes away the serial loops that run once.
pub(super) fn write_out(program: &mut Program) -> Result {
    let loops = program.walk().into_iter().filter(|(_, node)| node.as_loop().is_some());
    let paths: Vec<Path> = loops.map(|(path, _)| path).collect();
    // Simpler bounds and conditions let more loops merge than when the mark was proved.
    paths.iter().for_each(|path| prove_jam_again(program, path));
    let unsettled: Vec<&Path> = paths.iter().filter(|path| may_merge_more(program.loop_at(path))).collect();
    // Later and inner loops go first, so that the paths of the others stay right.
    for path in paths.iter().rev() {
        if unsettled.contains(&path) {
            prove_jam_again(program, path);
        }
        let inner = program.loop_at(path);
        match inner.mode {
            Mode::Unrolled(factor) => unroll(program, path, factor)?,
            Mode::Jammed(factor) => unroll_and_jam(program, path, factor)?,
            Mode::Serial if inner.trips() == Some(1) && !is_in_contraction(program, path) => unroll(program, path, 1)?,
            _ => {}
        }
    }
    Ok(())
}

/// Leaves a jammed loop only unrolled if merging the loops inside it, as they are now, would break a dependence.
fn prove_jam_again(program: &mut Program, path: &Path) {
    if let Mode::Jammed(factor) = program.loop_at(path).mode
        && legality::jamming(program, path, factor).is_err()
    {
        program.loop_at_mut(path).mode = Mode::Unrolled(factor);
    }
}

/// Whether it is jammed, and holds a loop that its copies do not share. Writing that out may bare loops that they do.
fn may_merge_more(outer: &Loop) -> bool {
    fn has_own_loop(node: &Node, var: Var) -> bool {
        node.as_loop().is_some() && !is_shared(node, var)
            || node.bodies().iter().flatten().any(|inner| has_own_loop(inner, var))
    }
    matches!(outer.mode, Mode::Jammed(_)) && outer.body.iter().any(|node| has_own_loop(node, outer.var))
}

fn is_in_contraction(program: &Program, path: &Path) -> bool {
    program.loops_around(path).iter().any(|(_, outer)| outer.mode == Mode::Contraction)
}
