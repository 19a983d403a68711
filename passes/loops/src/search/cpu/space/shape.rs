//! Decisions about one nest: which statements share its loops, and in what order and tiles those run.

use tegula_ir::ensure;

use super::fusion::LEAST_PRODUCT;
use super::{Cpu, cores};
use crate::contraction::{Contraction, Role};
use crate::search::measures::merit;
use crate::search::nest::{Band, Nest};
use crate::search::scratch::{give_each_iteration, scratch};
use crate::search::{Choice, Decision, Draft};
use crate::steps::Step;
use crate::steps::triangle::is_triangle;
use crate::tree::{Access, LoopName, Mode, Node, Statement, Storage};

/// The tile sizes for a loop that runs along memory, and for any other.
const LONG_TILES: [u32; 3] = [64, 256, 1024];
const SHORT_TILES: [u32; 4] = [4, 16, 32, 128];

/// Those along memory where a parameter is prefetched, which pays only in runs that are longer than the distance.
const STREAM_TILES: [u32; 2] = [16384, 4096];

/// The rows of a tile, as a first guess, when other stages are to be computed in it.
const STRIP: u32 = 32;

/// It has fewer if the cores would otherwise get less than this many each.
const STRIPS_EACH: f64 = 3.0;

/// A nest whose statements run fewer times than this is not tiled.
const LEAST_TILED: f64 = 4096.0;

/// The first decision about `nest`, from which all the others follow. `wants_tiles` says that it reads other stages.
pub(super) fn decision(cpu: Cpu, nest: Nest, wants_tiles: bool) -> Decision {
    nest.decide(move |draft, band| {
        if band.loops.iter().any(|inner| !matches!(inner.mode, Mode::Serial | Mode::Independent)) {
            // It has been scheduled by hand.
            return Vec::new();
        }
        let statements = band.statements();
        let mut choices = vec![Choice::steps([]).then([contracting(cpu, nest, wants_tiles)])];
        if statements.len() > 1 {
            let last = band.loops.len() - 1;
            let positions = if last > 0 { vec![0, last] } else { vec![0] };
            choices.extend(positions.into_iter().map(|position| distributing(cpu, draft, band, position, wants_tiles)));
            // The time loop of a stencil cannot be distributed, so this guess costs it one try.
            if statements.iter().any(|statement| looks_like_product(statement) && !sums_rows(draft, statement)) {
                choices.swap(0, 1);
            }
            let triangles = (0..band.body().len()).filter(|&position| is_triangle(band.loops[last], position));
            choices.extend(triangles.filter_map(|position| turning(cpu, draft, band, position)));
        }
        choices
    })
}

fn looks_like_product(statement: &Statement) -> bool {
    let matrices = statement.loads().filter(|load| load.subscripts.len() > 1).count();
    matrices >= 2 && statement.reduction().is_some_and(|sum| sum.may_reorder)
}

/// Whether `statement` only sums along rows, as a dot product of two does, and so has no operand to reuse.
fn sums_rows(draft: &Draft, statement: &Statement) -> bool {
    let Ok(path) = draft.program().find_statement(statement.name) else { return false };
    let Some((_, innermost)) = draft.program().loops_around(&path).pop() else { return false };
    let is_row = |load: &&Access| load.uses(innermost.var);
    let mut matrices = statement.loads().filter(is_row).filter(|load| load.subscripts.len() > 1);
    let is_whole_row = |load: &Access| draft.program().loops_around(&path).iter().all(|(_, each)| load.uses(each.var));
    let is_private =
        |load: &Access| !draft.is_stage(load.buffer) && draft.program().buffer(load.buffer).storage == Storage::Local;
    statement.target().is_some_and(|target| !target.uses(innermost.var))
        && matrices.all(|load| is_whole_row(load) || is_private(load))
}

/// The choice to give each statement its own copy of the band from `position` inwards, as far as that is legal.
fn distributing(cpu: Cpu, draft: &Draft, band: &Band, position: usize, wants_tiles: bool) -> Choice {
    let (nest, names, loops) = (band.nest, band.statement_names(), band.loop_names());
    let scratch = scratch(draft.program(), band, band.loops.len() - 1);
    Choice::new(move |draft| {
        for &buffer in &scratch {
            // If it carries values from one iteration to the next, distribution will say so.
            let _ = draft.attempt(|draft| give_each_iteration(draft, buffer, &loops, position));
        }
        let name = loops[position].name;
        for &statement in &names[..names.len() - 1] {
            let _ = draft.apply(Step::Distribute { at: LoopName { statement, name } });
        }
        let nests = |depth| Nest::around(draft.program(), &names, depth);
        ensure!(nests(nest.depth + position).len() > 1, "the statements cannot be parted");
        let next: Vec<_> = nests(nest.depth).into_iter().map(|each| contracting(cpu, each, wants_tiles)).collect();
        draft.then(next);
        Ok(())
    })
}

/// The choice to put the triangular loop at `position` in the band's body outside the band's last loop.
fn turning(cpu: Cpu, draft: &Draft, band: &Band, position: usize) -> Option<Choice> {
    let (program, last, depth) = (draft.program(), band.loops.len() - 1, band.nest.depth);
    let (inner, at) = (program.name_of(&band.path_of(last).child(0, position))?, band.name(last));
    let (names, loops) = (band.statement_names(), band.loop_names());
    let locals: Vec<_> = band.loops[last].locals.iter().map(|&local| program.buffer(local).name).collect();
    let scratch = scratch(program, band, last);
    Some(Choice::new(move |draft| {
        locals.iter().try_for_each(|&buffer| draft.apply(Step::Expand { buffer, at }))?;
        scratch.iter().try_for_each(|&buffer| give_each_iteration(draft, buffer, &loops, last))?;
        draft.apply(Step::Reorder { statement: inner.statement, order: vec![inner.name, at.name] })?;
        let nests = Nest::around(draft.program(), &names, depth);
        draft.then(nests.into_iter().map(|each| contracting(cpu, each, false)));
        Ok(())
    }))
}

/// Whether to leave the nest, or its inner loops, to `tile.dot`.
fn contracting(cpu: Cpu, nest: Nest, wants_tiles: bool) -> Decision {
    nest.decide(move |draft, band| {
        let inside = Decision::then(move |draft| {
            let program = draft.program();
            let inner = nest.path(program).map(|path| Nest::inside(program, &path)).unwrap_or_default();
            inner.into_iter().map(|inner| decision(cpu, inner, false)).collect()
        });
        let order = [End::Inner, End::Outer].map(|end| ordering(nest, end, wants_tiles));
        let plain = order.into_iter().chain([tiling(cpu, nest, wants_tiles), cores::decision(cpu, nest), inside]);
        let mut choices = vec![Choice::steps([]).then(plain)];
        let starts = 0..band.loops.len().saturating_sub(2);
        let find = |position| Some((position, Contraction::find(draft.program(), &band.path_of(position)).ok()?));
        if let Some((position, found)) = starts.into_iter().find_map(find) {
            let sample = draft.sample(&band.path_of(position));
            let is_large = |role| found.size(role, &|var| sample.of(var)) >= LEAST_PRODUCT;
            let around = (position > 0).then(|| cores::decision(cpu, nest));
            let choice = Choice::steps([Step::Contract { at: band.name(position) }]).then(around);
            choices.insert(usize::from(!(is_large(Role::Row) && is_large(Role::Column))), choice);
        }
        choices
    })
}

#[derive(Clone, Copy, PartialEq)]
enum End {
    Inner,
    Outer,
}

/// Which loop of the band goes to one end of it. The others keep their order.
fn ordering(nest: Nest, end: End, wants_tiles: bool) -> Decision {
    nest.decide(move |draft, band| {
        let (last, statements) = (band.loops.len() - 1, band.statements());
        let moving = |position: usize| {
            let mut order: Vec<_> = band.loops.iter().map(|inner| inner.name).collect();
            let name = order.remove(position);
            order.insert(if end == End::Inner { last } else { 0 }, name);
            let is_there = position == if end == End::Inner { last } else { 0 };
            Choice::steps((!is_there).then_some(Step::Reorder { statement: nest.statement, order }))
        };
        let merit = |position: usize| merit(&statements, band.loops[position].var, band.trips[position]);
        // A stage that is computed in a loop which it does not depend on is computed again in each iteration.
        let moves_stages = |&position: &usize| {
            let mut loads = statements.iter().flat_map(|statement| statement.loads());
            loads.all(|load| !draft.is_stage(load.buffer) || load.uses(band.loops[position].var))
        };
        // A product's sums can stay in registers, with an outer loop in the lanes.
        let is_summed = |statement: &&Statement| statement.target().is_some_and(|sum| !sum.uses(band.loops[last].var));
        let keeps_sums = last >= 2 && statements.iter().all(|each| is_summed(each) && looks_like_product(each));
        // The passes over a row are inside the band, so none of its loops is for the lanes.
        let holds_rows = !band.loops[last].locals.is_empty() && band.body().iter().any(|node| node.as_loop().is_some());
        let (guess, all): (_, Vec<_>) = match end {
            End::Inner if keeps_sums || holds_rows => (None, (0..=last).rev().collect()),
            End::Inner => ((0..=last).max_by(|&a, &b| merit(a).total_cmp(&merit(b))), (0..=last).rev().collect()),
            End::Outer => ((0..last).find(moves_stages).filter(|_| wants_tiles), (0..last.max(1)).collect()),
        };
        guess.into_iter().chain(all.into_iter().filter(|&position| Some(position) != guess)).map(moving).collect()
    })
}

/// A decision for each loop of the band: whether to cut it into tiles, whose loop goes outside all the uncut ones.
fn tiling(cpu: Cpu, nest: Nest, wants_tiles: bool) -> Decision {
    nest.decide(move |_, band| {
        let candidates = (0..band.loops.len()).filter(|_| band.work >= LEAST_TILED);
        let strips = band.trips.iter().position(|&trips| trips > f64::from(STRIP)).filter(|_| wants_tiles);
        let count = band.loops.len();
        let each = candidates.map(|position| tile_size(cpu, nest, count, position, strips == Some(position)));
        vec![Choice::steps([]).then(each)]
    })
}

/// How to tile the loop at `position` among the last `count` of the band.
fn tile_size(cpu: Cpu, nest: Nest, count: usize, position: usize, wants_tiles: bool) -> Decision {
    nest.decide(move |draft, band| {
        let Some(start) = band.loops.len().checked_sub(count) else { return Vec::new() };
        let is_innermost = position + 1 == count && !band.body().iter().any(|node| matches!(node, Node::Loop(_)));
        let (at, trips) = (band.name(start + position), band.trips[start + position]);
        let outer = draft.fresh_name(&band.path, &format!("{}o", at.name));
        let tile = |factor: u32| {
            let crossed = band.loops[start..start + position].iter().map(|inner| inner.name);
            let order = std::iter::once(outer).chain(crossed).collect();
            let reorder = (position > 0).then_some(Step::Reorder { statement: nest.statement, order });
            Choice::steps([Step::Split { at, factor, outer }].into_iter().chain(reorder))
        };
        let is_enough = |&size: &u32| size <= STRIP && trips >= f64::from(size) * STRIPS_EACH * f64::from(cpu.cores);
        let strip = SHORT_TILES.into_iter().rfind(is_enough).unwrap_or(SHORT_TILES[0]);
        let is_stream = draft.estimates().is_streamed() && trips >= f64::from(STREAM_TILES[0]);
        let long = if is_stream { &STREAM_TILES[..] } else { &LONG_TILES };
        let guess = wants_tiles.then_some(if position + 1 == count { long[long.len() - 1] } else { strip });
        let sizes = if position + 1 == count && count > 1 || is_innermost { long } else { &SHORT_TILES };
        let others = sizes.iter().filter(|&&size| Some(size) != guess && f64::from(size) * 1.5 <= trips);
        guess.into_iter().map(tile).chain([Choice::steps([])]).chain(others.copied().map(tile)).collect()
    })
}
