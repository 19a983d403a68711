//! Cutting the independent loops of a nest into tiles, with a block for each tile and a lane for each iteration.
//!
//! ```text
//! for i                       blocks io step 32 (y)
//!   for j                       blocks jo step 32 (x)
//!     for k              =>       for ko step 32
//!       c[i, j] += ..               threads p0, p1: A[..] = a[..]        staged in shared memory
//!                                   threads i, j
//!                                     for k: c[i, j] += A[..] * ..
//! ```

use indexmap::IndexSet;
use tegula_ir::Name;

use super::super::lanes;
use super::threads;
use crate::search::measures::merit;
use crate::search::nest::{Band, Nest};
use crate::search::{Choice, Decision, Draft};
use crate::steps::Step;
use crate::tree::{BufferId, LoopName, Mode};

pub(super) const GRID_AXES: usize = 3;

/// The lanes of a tile of one loop, and of two, with the best guess first.
const ROWS: [u32; 3] = [256, 1024, 32];
const RECTANGLES: [[u32; 2]; 4] = [[8, 32], [32, 32], [4, 256], [64, 64]];

/// The iterations of a serial loop that are staged together.
const STAGED: u32 = 32;

/// The free loops, from the one that runs along memory best.
fn ranked(band: &Band, free: &[usize]) -> Vec<(usize, f64)> {
    let statements = band.statements();
    let score = |&position: &usize| (position, merit(&statements, band.loops[position].var, band.trips[position]));
    let mut ranked: Vec<_> = free.iter().rev().map(score).collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    ranked
}

/// Whether lanes along some free loop would mostly reach neighbours in every array.
pub(super) fn is_coalesced(band: &Band, free: &[usize]) -> bool {
    let strides = |position: usize| {
        let mut loads = band.statements().into_iter().flat_map(|statement| statement.loads());
        loads.any(|load| {
            let outer = load.subscripts.iter().rev().skip(1);
            outer.filter_map(|each| each.as_affine()).any(|index| index.uses(band.loops[position].var))
        })
    };
    free.iter().any(|&position| !strides(position))
}

pub(super) fn choices(draft: &Draft, band: &Band, free: &[usize]) -> Vec<Choice> {
    let (ranked, mut shapes) = (ranked(band, free), IndexSet::<Vec<(usize, u32)>>::new());
    // A tile longer than its loop would only add idle lanes.
    let cut = |position: usize, size: u32| {
        (position, size.min((band.trips[position] as u32).clamp(2, size).next_power_of_two()))
    };
    for (rank, &(x, _)) in ranked.iter().enumerate().take(2) {
        let count = if rank == 0 { usize::MAX } else { 1 };
        if let Some(&(y, _)) = ranked.iter().find(|(other, _)| *other != x) {
            shapes.extend(RECTANGLES.iter().take(count).map(|&[height, width]| vec![cut(y, height), cut(x, width)]));
        }
        shapes.extend(ROWS.iter().take(count).map(|&width| vec![cut(x, width)]));
    }
    shapes.iter().map(|shape| tiling(draft, band, free, shape)).collect()
}

/// The step that makes `outer` the first loops of the band, if they are not.
pub(super) fn to_front(band: &Band, outer: &[Name]) -> Option<Step> {
    let names = band.loops.iter().map(|inner| inner.name);
    let order: Vec<Name> = outer.iter().copied().chain(names.clone().filter(|name| !outer.contains(name))).collect();
    (!names.eq(order.iter().copied())).then_some(Step::Reorder { statement: band.nest.statement, order })
}

/// The steps that spread `loops`, which are nested in this order, over the grid. The innermost gets x.
pub(super) fn grid(draft: &Draft, band: &Band, loops: &[Name]) -> Vec<Step> {
    let (statement, mut loops, mut steps) = (band.nest.statement, loops.to_vec(), Vec::new());
    while let [outer, inner, _, _, ..] = loops[..] {
        let fused = draft.fresh_name(&band.path, &format!("{outer}_{inner}"));
        steps.push(Step::Fuse { outer: LoopName { statement, name: outer }, inner, fused });
        loops.splice(..2, [fused]);
    }
    let axes = (0..loops.len() as u8).rev();
    steps.extend(loops.iter().zip(axes).map(|(&name, axis)| Step::Blocks { at: LoopName { statement, name }, axis }));
    steps
}

/// The choice of a tile with these loops and sizes, outermost first.
fn tiling(draft: &Draft, band: &Band, free: &[usize], shape: &[(usize, u32)]) -> Choice {
    let (statement, name) = (band.nest.statement, |position: usize| band.loops[position].name);
    let tiled: Vec<Name> = shape.iter().map(|&(position, _)| name(position)).collect();
    let mut blocks: Vec<Name> =
        free.iter().map(|&position| name(position)).filter(|each| !tiled.contains(each)).collect();
    let mut steps: Vec<Step> = to_front(band, &[&blocks[..], &tiled].concat()).into_iter().collect();
    for &(position, factor) in shape {
        let outer = draft.fresh_name(&band.path, &format!("{}o", name(position)));
        steps.push(Step::Split { at: band.name(position), factor, outer });
        blocks.push(outer);
    }
    if let ([y, _], [.., xo]) = (&tiled[..], &blocks[..]) {
        steps.push(Step::Reorder { statement, order: vec![*xo, *y] });
    }
    steps.extend(grid(draft, band, &blocks));
    steps.extend(tiled.iter().map(|&name| Step::Threads { at: LoopName { statement, name } }));
    let depth = band.nest.depth + blocks.len().min(GRID_AXES);
    Choice::steps(steps).then([staging(Nest { statement, depth })])
}

/// Whether the tile at `nest` reads its inputs through shared memory, a stretch of its serial loop at a time.
fn staging(nest: Nest) -> Decision {
    nest.decide(move |draft, band| {
        let (statements, first) = (band.statements(), band.name(0));
        let written: Vec<BufferId> = statements.iter().filter_map(|each| Some(each.target()?.buffer)).collect();
        let loads = statements.iter().flat_map(|statement| statement.loads());
        let read = loads.filter(|load| !load.subscripts.is_empty() && !written.contains(&load.buffer));
        let inputs: IndexSet<Name> = read.map(|load| draft.program().buffer(load.buffer).name).collect();
        let count = band.loops.iter().take_while(|inner| inner.mode == Mode::Threads).count();
        let serial = band.loops.get(count).filter(|inner| lanes(inner).is_none_or(|lanes| lanes > STAGED.into()));
        let steps = serial.into_iter().flat_map(|inner| {
            let outer = draft.fresh_name(&band.path, &format!("{}o", inner.name));
            let order = [outer].into_iter().chain(band.loops[..count].iter().map(|each| each.name)).collect();
            [
                Step::Split { at: band.name(count), factor: STAGED, outer },
                Step::Reorder { statement: nest.statement, order },
            ]
        });
        let packs = inputs.iter().map(|&buffer| packing(buffer, first, band.loops.len() > count));
        let staged = (!inputs.is_empty()).then(|| Choice::steps(steps).then(packs));
        [Choice::steps([])].into_iter().chain(staged).collect()
    })
}

/// Whether the block's threads copy what the loop `at` reads of `buffer` before they start on it.
fn packing(buffer: Name, at: LoopName, is_likely: bool) -> Decision {
    Decision::new(move |draft| {
        let Ok(path) = draft.program().find_loop(at) else { return Vec::new() };
        let (packed, depth) =
            (draft.fresh_name(&path, &format!("{buffer}_shared")), draft.program().loops_around(&path).len());
        let pack = Choice::new(move |draft| {
            draft.apply(Step::Pack { buffer, at, packed, order: Vec::new() })?;
            threads::share_all(draft, Nest { statement: packed, depth })
        });
        if is_likely { vec![pack, Choice::steps([])] } else { vec![Choice::steps([]), pack] }
    })
}
