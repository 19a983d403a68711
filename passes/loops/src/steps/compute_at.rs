//! `compute-at`: moves the nests that produce a buffer into a loop of their consumer, and cuts them down to what an
//! iteration reads.
//!
//! ```text
//! for y in 0..h + 2                           for yo in 0..h step 8, with b[10]
//!   B: b[y] = f(a[y])                           for y in yo..min(yo + 8, h) + 2
//! for yo in 0..h step 8                           B: b[y - yo] = f(a[y])
//!   for y in yo..min(yo + 8, h)                 for y in yo..min(yo + 8, h)
//!     S: c[y] = b[y] + b[y + 2]                   S: c[y] = b[y - yo] + b[y - yo + 2]
//! ```
//!
//! The producer's loops only ever get shorter, so it runs nothing that it did not run before.

use tegula_ir::{Diagnostic, Name, Result};
use tegula_sets::{Index, Var};

use super::buffers::{change_accesses, disown, loops_in, owner, reads, rebase, round_up, unused_in, users, writes};
use super::cover::{require_written_first, shared_depth};
use super::stage::{Slice, Stage};
use crate::region::{Scope, Span, Usage, Window};
use crate::tree::{BufferId, Node, Path, Program};

pub(crate) fn compute_at(program: &mut Program, buffer: BufferId, at: &Path) -> Result {
    let stage = movable_stage(program, buffer, at)?;
    let scope = Scope::inside(program, at);
    let regions: Vec<_> =
        stage.buffers.iter().filter_map(|&each| program.iteration_region(at, each, Usage::Read)).collect();
    let (stage, at) = move_into(program, stage, at);

    let mut needed = Vec::new();
    for dimension in 0..program.buffer(buffer).sizes.len() {
        needed.push(stage.slices(program, dimension).and_then(|slices| {
            let parts: Option<Vec<Span>> = regions.iter().map(|region| region.get(dimension).cloned()).collect();
            let part = parts?.into_iter().reduce(|a, b| scope.hull(a, b))?;
            slices.iter().for_each(|slice| narrow(program, slice, &part, at.0.len() + 1));
            Some(part)
        }));
    }
    for &each in &stage.buffers {
        let window = |(dimension, whole): (usize, &Index)| match needed.get(dimension) {
            Some(Some(part)) if is_affine(program.node(&at), each, dimension) => scope.window(part, whole),
            _ => Window { origin: 0.into(), size: whole.clone() },
        };
        let windows: Vec<Window> = program.buffer(each).sizes.iter().enumerate().map(window).collect();
        change_accesses(program.node_mut(&at), each, &|access| rebase(access, &windows));
        program.buffer_mut(each).sizes = windows.into_iter().map(|window| window.size).collect();
        disown(program, each);
        program.loop_at_mut(&at).locals.push(each);
    }
    Ok(())
}

/// The producer of `buffer`, if it gives the same values in each iteration of the loop at `at` as where it is.
fn movable_stage(program: &Program, buffer: BufferId, at: &Path) -> Result<Stage> {
    let (name, target) = (program.buffer(buffer).name, program.loop_at(at).name);
    let users = users(program, buffer);
    if !users.iter().any(|(path, _)| at.contains(path)) {
        return Err(unused_in(program, buffer, at));
    }
    let writers = users.iter().filter(|(_, user)| writes(user, buffer));
    let depth = writers.map(|(path, _)| shared_depth(path, at)).min().unwrap_or(0);
    let consumer = at.prefix((depth + 1).min(at.0.len()));
    let stage = Stage::find(program, buffer, &consumer)?;
    if let Some(late) = stage.nests.iter().find(|nest| nest.position() >= consumer.position()) {
        let message = format!("`{name}` is not complete before the nest of `{target}` starts");
        return Err(Diagnostic::new(message).at(&program.node(late).statements()[0].location));
    }
    stage.require_readers(program, |reader| at.contains(reader), &format!("outside `{target}`"))?;
    stage.require_inputs(program, |nest, other| nest < other && other <= consumer.position())?;
    if let Some((around, _)) = program.loops_around(&consumer).pop() {
        let mut shared = stage.buffers.iter().filter(|&&each| owner(program, each) != around);
        shared.try_for_each(|&each| require_written_first(program, &around, each))?;
    }
    Ok(stage)
}

/// Moves a stage to just before its first reader in the loop at `at`. Returns where both then are.
fn move_into(program: &mut Program, stage: Stage, at: &Path) -> (Stage, Path) {
    let mut nests: Vec<Node> =
        stage.nests.iter().rev().map(|nest| program.siblings_mut(nest).remove(nest.position())).collect();
    nests.reverse();
    let mut at = at.clone();
    at.0[stage.nests[0].0.len() - 1].1 -= nests.len() as u32;

    let around: Vec<_> =
        program.loops_around(&at.child(0, 0)).into_iter().map(|(_, outer)| (outer.name, outer.var)).collect();
    for nest in &mut nests {
        let own: Vec<_> = loops_in(nest).into_iter().map(|inner| (inner.name, inner.var)).collect();
        rename_loops(program, nest, &around, &own);
    }
    let body = &mut program.loop_at_mut(&at).body;
    let is_reader =
        |node: &Node| node.statements().iter().any(|user| stage.buffers.iter().any(|&each| reads(user, each)));
    let (first, count) = (body.iter().position(is_reader).unwrap_or(0), nests.len());
    body.splice(first..first, nests);
    (Stage { nests: (first..first + count).map(|position| at.child(0, position)).collect(), ..stage }, at)
}

type Label = (Name, Var);

/// Gives a new name or variable to each loop that shares one with a loop that will be `around` it.
fn rename_loops(program: &mut Program, node: &mut Node, around: &[Label], own: &[Label]) {
    if let Node::Loop(inner) = node {
        if around.iter().any(|&(name, _)| name == inner.name) {
            let mut numbered = (2..).map(|suffix| Name::new(&format!("{}{suffix}", inner.name)));
            let free = numbered.find(|name| !around.iter().chain(own).any(|(other, _)| other == name));
            inner.name = free.expect("names do not run out");
        }
        if around.iter().any(|&(_, var)| var == inner.var) {
            let (old, new) = (inner.var, program.new_var());
            inner.var = new;
            inner.body.iter_mut().for_each(|node| node.map_indices(&|index| index.with(old, &new.into())));
        }
    }
    let around: Vec<Label> =
        around.iter().copied().chain(node.as_loop().map(|inner| (inner.name, inner.var))).collect();
    node.bodies_mut().iter_mut().flatten().for_each(|inner| rename_loops(program, inner, &around, own));
}

/// Keeps the iterations of a slice whose subscript is in `part`, and the tiles that hold them, from `depth` inwards.
fn narrow(program: &mut Program, slice: &Slice, part: &Span, depth: usize) {
    let rest = slice.subscript.with(program.loop_at(&slice.path).var, &0.into());
    let (first, last) = (part.start.clone() - rest.clone(), part.end.clone() - rest - 1);
    let (first, last) = if slice.stride > 0 { (first, last) } else { (-last, -first) };
    let stride = slice.stride.abs();
    let mut kept = Span { start: first.ceil_div(stride), end: last.floor_div(stride) + 1 };
    let mut next = Some(slice.path.clone());
    while let Some(path) = next {
        next = tile_loop(program, &path, &kept).filter(|tiles| tiles.0.len() >= depth);
        let scope = Scope::around(program, &path);
        let inner = program.loop_at_mut(&path);
        inner.lower = scope.greatest([inner.lower.clone(), round_up(kept.start.clone(), inner)]);
        inner.upper = scope.least([inner.upper.clone(), kept.end.clone()]);
        kept.start = kept.start - next.as_ref().map_or(0, |tiles| program.loop_at(tiles).step - 1);
    }
}

/// The loop over the tiles that the loop at `path` runs through, if it runs nothing else and does not move `kept`.
fn tile_loop(program: &Program, path: &Path, kept: &Span) -> Option<Path> {
    let inner = program.loop_at(path);
    let around = (1..path.0.len()).rev().map(|depth| path.prefix(depth));
    let mut perfect = around.map_while(|path| {
        let outer = program.node(&path).as_loop().filter(|outer| outer.body.len() == 1 && !kept.uses(outer.var))?;
        Some((path, outer))
    });
    let (path, tiles) = perfect.find(|(_, outer)| inner.lower.as_var() == Some(outer.var))?;
    inner.upper.min_choices().contains(&(Index::from(tiles.var) + tiles.step)).then_some(path)
}

/// Whether no data decides where in `dimension` the node reads `buffer`.
fn is_affine(node: &Node, buffer: BufferId, dimension: usize) -> bool {
    let statements = node.statements();
    let mut loads = statements.iter().flat_map(|statement| statement.loads()).filter(|load| load.buffer == buffer);
    loads.all(|load| load.subscripts[dimension].as_affine().is_some())
}
