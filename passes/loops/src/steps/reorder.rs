//! Permuting the loops of a perfect nest. It is legal if no dependence then runs backward.
//!
//! ```text
//! for i in 0..n               for j in 0..n
//!   for j in 0..i + 1           for i in j..n
//!     S: a[i, j] = 0              S: a[i, j] = 0
//! ```
//!
//! Each inequality of the old bounds goes to whichever of its loops is now innermost, so the iterations are exactly the
//! old ones. A loop that loses a bound that way takes the widest that the old one reached.

use tegula_ir::{Diagnostic, Name, Result};
use tegula_sets::{Index, Var};

use super::bounds::{Bound, extreme, guarded, prune, require_headroom, slacks, solve};
use super::split::tile_end;
use super::{legality, triangle};
use crate::tree::{Condition, Loop, LoopName, Node, Path, Program};

/// Puts the loops with these names around `statement` in this order, in the places that they hold.
pub(super) fn reorder(program: &mut Program, statement: Name, names: &[Name]) -> Result {
    let paths = names.iter().map(|&name| program.find_loop(LoopName { statement, name }));
    let paths = paths.collect::<Result<Vec<Path>>>()?;
    if let Some(at) = (1..names.len()).find(|&at| names[..at].contains(&names[at])) {
        return Err(Diagnostic::new(format!("`{}` is named twice", names[at])));
    }
    let mut places = paths.clone();
    places.sort_unstable();
    let moved: Vec<_> = places.iter().zip(&paths).filter(|(place, path)| place != path).collect();
    let (Some((top, _)), Some((bottom, _))) = (moved.first(), moved.last()) else { return Ok(()) };
    if bottom.parent() == **top && triangle::is_triangle(program.loop_at(top), bottom.position()) {
        return triangle::swap(program, bottom);
    }
    let level = |path: &Path| path.0.len() - top.0.len();
    let mut order: Vec<usize> = (0..=level(bottom)).collect();
    moved.iter().for_each(|(place, path)| order[level(place)] = level(path));
    permute(program, top, &order)
}

/// How many loops from the one at `top` inwards are each the whole body of the one before.
pub(crate) fn band_depth(program: &Program, top: &Path) -> usize {
    std::iter::successors(program.node(top).as_loop(), |outer| only_loop(outer)).count()
}

fn only_loop(outer: &Loop) -> Option<&Loop> {
    if let [Node::Loop(inner)] = &outer.body[..] { Some(inner) } else { None }
}

/// The paths of the first `depth` loops of the perfect nest at `top`.
pub(crate) fn band(top: &Path, depth: usize) -> Vec<Path> {
    std::iter::successors(Some(top.clone()), |outer| Some(outer.child(0, 0))).take(depth).collect()
}

/// Moves the loop at level `order[n]` of the perfect nest at `top` to level `n`.
pub(crate) fn permute(program: &mut Program, top: &Path, order: &[usize]) -> Result {
    let paths = band(top, order.len());
    if let Some(last) = paths[..order.len() - 1].get(band_depth(program, top) - 1) {
        let name = program.loop_at(last).name;
        let error = Diagnostic::new(format!("the nest is not perfect: the body of `{name}` is not just a loop"));
        return Err(error.help(format!("distribute `{name}` first")));
    }
    paths.iter().try_for_each(|path| require_headroom(program.loop_at(path)))?;
    require_locals_stay(program, &paths, order)?;
    for (level, path) in paths.iter().enumerate() {
        let passing = order.iter().skip_while(|&&other| other != level).filter(|&&other| other < level);
        let passed: Vec<Var> = passing.map(|&other| program.loop_at(&paths[other]).var).collect();
        align_tiles(program.loop_at_mut(path), &passed);
    }
    legality::permutation(program, &paths, order)?;

    let (mut old, body) = take_band(program, top, order.len());
    let mut locals: Vec<_> = old.iter_mut().map(|each| std::mem::take(&mut each.locals)).collect();
    let mut new: Vec<Loop> = order.iter().map(|&level| old[level].clone()).collect();
    let is_entangled = (0..new.len()).any(|at| new[at + 1..].iter().any(|inner| is_bounded_by(&new[at], inner.var)));
    let conditions = if is_entangled { rebound(&old, &mut new) } else { Vec::new() };
    let mut nodes = guarded(conditions, body, &old[0].location);
    while let (Some(inner), Some(locals)) = (new.pop(), locals.pop()) {
        nodes = vec![Loop { locals, body: nodes, ..inner }.into()];
    }
    program.splice(top, nodes);
    if is_entangled {
        paths.iter().for_each(|path| prune(program, path));
    }
    Ok(())
}

fn is_bounded_by(inner: &Loop, var: Var) -> bool {
    inner.lower.uses(var) || inner.upper.uses(var)
}

/// A local lives for one iteration of all the loops down to its owner, so no loop may cross that level.
pub(super) fn require_locals_stay(program: &Program, paths: &[Path], order: &[usize]) -> Result {
    for (level, path) in paths.iter().enumerate() {
        let owner = program.loop_at(path);
        if let (Some(&local), true) = (owner.locals.first(), order[..=level].iter().any(|&other| other > level)) {
            let local = program.buffer(local).name;
            let error = Diagnostic::new(format!("each iteration of `{}` has its own `{local}`", owner.name));
            return Err(error.help(format!("expand `{local}` first")));
        }
    }
    Ok(())
}

/// The first `depth` loops at `top` without their bodies, and the body of the last.
fn take_band(program: &mut Program, top: &Path, depth: usize) -> (Vec<Loop>, Vec<Node>) {
    let first = program.loop_at_mut(top);
    let mut body = std::mem::take(&mut first.body);
    let mut loops = vec![first.clone()];
    while loops.len() < depth {
        let Some(Node::Loop(mut inner)) = body.pop() else { unreachable!("the nest is perfect") };
        body = std::mem::take(&mut inner.body);
        loops.push(inner);
    }
    (loops, body)
}

/// Makes tiles that start wherever one of the `passed` indices says start at multiples of their size, so that all its
/// iterations share them: `jo in i..n step 8, j in jo..` becomes `jo in i floordiv 8 * 8..n step 8, j in max(jo, i)..`.
fn align_tiles(tiles: &mut Loop, passed: &[Var]) {
    if tiles.step == 1 || !passed.iter().any(|&var| tiles.lower.clone().modulo(tiles.step).uses(var)) {
        return;
    }
    let Some(depth) = depth_of_points(tiles) else { return };
    let (lower, upper, size) = (tiles.lower.clone(), tiles.upper.clone(), tiles.step);
    tiles.lower = Index::greatest(lower.max_choices().into_iter().map(|start| start.floor_div(size) * size));
    let mut inner = tiles;
    for _ in 0..depth {
        let Node::Loop(next) = &mut inner.body[0] else { unreachable!("the nest is perfect") };
        next.upper = Index::least([next.upper.clone(), upper.clone()]);
        inner = next;
    }
    inner.lower = Index::greatest([inner.lower.clone(), lower]);
}

/// How far inside `tiles` the loop with a step of one is, if the loops down to it do nothing but split it.
fn depth_of_points(tiles: &Loop) -> Option<usize> {
    let inner = only_loop(tiles)?;
    let is_split = inner.lower == tiles.var.into() && inner.upper == tile_end(tiles) && tiles.step % inner.step == 0;
    let mentions_tile = |node: &Node| {
        let mut without = node.clone();
        without.map_indices(&|index| index.with(tiles.var, &0.into()));
        without != *node
    };
    if !is_split || !tiles.locals.is_empty() || inner.body.iter().any(mentions_tile) {
        return None;
    }
    if inner.step == 1 { Some(1) } else { Some(depth_of_points(inner)? + 1) }
}

/// Gives the loops of `new` bounds in the indices outside them. With the conditions that it returns, they run just the
/// iterations of `old`.
pub(super) fn rebound(old: &[Loop], new: &mut [Loop]) -> Vec<Condition> {
    let (mut pending, mut conditions): (Vec<Index>, _) = (old.iter().flat_map(slacks).collect(), Vec::new());
    for level in (0..new.len()).rev() {
        let inside: Vec<Var> = new[level + 1..].iter().map(|inner| inner.var).collect();
        let is_outside = |index: &Index| !inside.iter().any(|&var| index.uses(var));
        let widest = |bound: &Index, upward| {
            let passed = old.iter().rev().filter(|other| inside.contains(&other.var));
            passed.fold(bound.clone(), |bound, other| extreme(&bound, other, upward))
        };
        let this = &mut new[level];
        let (mut lowers, mut uppers) = (widest(&this.lower, false).max_choices(), vec![widest(&this.upper, true)]);
        for slack in pending.extract_if(.., |slack| slack.uses(this.var)) {
            match solve(&slack, this.var) {
                Some(Bound::Lower(lower)) => lowers.push(lower),
                Some(Bound::Upper(upper)) => uppers.push(upper),
                None => conditions.push(Condition::non_negative(slack)),
            }
        }
        // A strided index keeps its remainder: by starting on it, or else by a guard.
        let mut anchor = this.lower.clone();
        if is_outside(&anchor) && this.step > 1 {
            let own = anchor.max_choices();
            lowers.retain(|lower| !own.contains(lower));
            lowers.push(anchor.clone());
        } else {
            anchor = anchor.modulo(this.step);
        }
        if !is_outside(&anchor) {
            let index = (Index::from(this.var) - this.lower.clone()).modulo(this.step);
            conditions.push(Condition::zero(index));
            (anchor, this.step) = (0.into(), 1);
        }
        let rounded = lowers.into_iter().map(|lower| (lower - anchor.clone()).ceil_div(this.step) * this.step);
        (this.lower, this.upper) = (Index::greatest(rounded.map(|far| far + anchor.clone())), Index::least(uppers));
    }
    conditions
}
