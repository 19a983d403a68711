//! Deciding what becomes of a nest that the host reaches: a grid, one block, or a loop of the host's around others.

use std::collections::BTreeSet;

use tegula_ir::{Name, ensure};

use super::{Gpu, threads, tiles};
use crate::contraction::{Contraction, Role};
use crate::dependence;
use crate::search::nest::{Band, Nest};
use crate::search::scratch::{give_each_iteration, make_private, scratch};
use crate::search::{Choice, Decision, Draft};
use crate::steps::Step;
use crate::tree::{Action, LoopName, Mode, Node, Program, Statement};

/// A product with fewer rows or columns than this is guessed to be better off as plain loops.
const LEAST_PRODUCT: i64 = 16;

/// With fewer iterations than this a reduction is not cut into parts, and no part is shorter.
const LEAST_SUM: f64 = 256.0;

/// The blocks that each multiprocessor gets of a reduction that is cut into parts.
const PARTS_EACH: f64 = 4.0;

/// With fewer independent iterations than this, the threads are guessed to be better spent on a reduction.
const PLENTY: f64 = 16_384.0;

/// The slopes of the diagonals that are tried.
const SKEWS: [i64; 2] = [1, 2];

/// The first decision about `nest`: whether its statements are parted, or given scratch buffers of their own.
pub(super) fn decision(gpu: Gpu, nest: Nest) -> Decision {
    nest.decide(move |draft, band| {
        if is_scheduled(draft.program().node(&band.path)) {
            return Vec::new();
        }
        let mut choices = vec![Choice::steps([]).then([mapping(gpu, nest, true)])];
        let loops = band.loop_names();
        let shared = scratch(draft.program(), band, loops.len() - 1);
        if band.statements().len() > 1 {
            let is_imperfect = !Nest::among(band.body(), 0).is_empty();
            choices.insert(usize::from(!is_imperfect), distributing(gpu, band, loops.clone(), shared.clone()));
        }
        if !shared.is_empty() {
            let private = move |draft: &mut Draft| {
                shared.iter().try_for_each(|&each| make_private(draft, each, &loops).map(drop))
            };
            choices.insert(0, Choice::new(private).then([mapping(gpu, nest, true)]));
        }
        choices
    })
}

fn is_scheduled(node: &Node) -> bool {
    node.as_loop().is_some_and(|inner| matches!(inner.mode, Mode::Blocks(_) | Mode::Threads | Mode::Contraction))
        || node.bodies().iter().flatten().any(is_scheduled)
}

/// The choice to give each statement a nest of its own, as far as that is legal.
fn distributing(gpu: Gpu, band: &Band, loops: Vec<LoopName>, scratch: Vec<Name>) -> Choice {
    let (depth, names) = (band.nest.depth, band.statement_names());
    Choice::new(move |draft| {
        let before = statements(draft.program());
        for &buffer in &scratch {
            // If it carries values from one iteration to the next, distribution will say so.
            let _ = draft.attempt(|draft| give_each_iteration(draft, buffer, &loops, 0));
        }
        let all: Vec<Name> = names.iter().chain(statements(draft.program()).difference(&before)).copied().collect();
        for &statement in &all[..all.len() - 1] {
            let _ = draft.apply(Step::Distribute { at: LoopName { statement, ..loops[0] } });
        }
        let nests = Nest::around(draft.program(), &all, depth);
        ensure!(nests.len() > 1, "the statements cannot be parted");
        draft.then(nests.into_iter().map(|nest| mapping(gpu, nest, true)));
        Ok(())
    })
}

fn statements(program: &Program) -> BTreeSet<Name> {
    program.body.iter().flat_map(Node::statements).map(|statement| statement.name).collect()
}

/// The positions of the band's loops along which nothing depends on anything.
fn free_loops(program: &Program, band: &Band) -> Vec<usize> {
    let dependences = dependence::within(program, &band.path);
    let is_free = |position: &usize| {
        let distances = dependences.iter().map(|each| each.distance(band.nest.depth + position));
        distances.into_iter().all(|distance| (distance.least, distance.greatest) == (Some(0), Some(0)))
    };
    (0..band.loops.len()).filter(|&position| band.trips[position] > 1.0).filter(is_free).collect()
}

fn is_sum(statement: &Statement) -> bool {
    statement.reduction().is_some_and(|sum| sum.may_reorder)
}

fn mapping(gpu: Gpu, nest: Nest, may_cut: bool) -> Decision {
    nest.decide(move |draft, band| {
        let inner = match band.loops.len() {
            1 => Nest::among(band.body(), nest.depth + 1),
            _ => vec![Nest { depth: nest.depth + 1, ..nest }],
        };
        let on_host = Choice::steps([]).then(inner.iter().map(|&inner| decision(gpu, inner)));
        if band
            .statements()
            .iter()
            .any(|statement| matches!(statement.action, Action::Opaque { is_formula: false, .. }))
        {
            return vec![on_host];
        }
        let one_block = Choice::steps([]).then([threads::decision(nest)]);
        let free = free_loops(draft.program(), band);
        let parallel: f64 = free.iter().map(|&position| band.trips[position]).product();
        let has_sums = band.statements().into_iter().any(is_sum);
        let (tiled, rows) = (tiles::choices(draft, band, &free), rows(draft, band, &free));
        let parts = if may_cut && parallel < PLENTY { parts(gpu, draft, band, &free) } else { Vec::new() };

        let prefers_rows = has_sums && !tiles::is_coalesced(band, &free);
        let grids = if prefers_rows { [rows, tiled] } else { [tiled, rows] };
        let mut choices: Vec<Choice> = grids.into_iter().flatten().collect();
        let at = if parallel < f64::from(gpu.multiprocessors) { 0 } else { choices.len() };
        choices.splice(at..at, parts);
        choices.extend(if inner.is_empty() { vec![one_block] } else { vec![on_host, one_block] });
        if free.is_empty() && band.loops.len() > 1 {
            choices.extend(SKEWS.map(|factor| wavefront(gpu, band, factor)));
        }
        if let Ok(product) = Contraction::find(draft.program(), &band.path) {
            let sample = draft.sample(&band.path);
            let is_large = |role| product.size(role, &|var| sample.of(var)) >= LEAST_PRODUCT;
            let at = usize::from(!(is_large(Role::Row) && is_large(Role::Column)));
            choices.insert(at, opening(gpu, nest, vec![Step::Contract { at: band.name(0) }]));
        }
        choices
    })
}

/// The choice to run the first two loops by diagonals, along which a recurrence in both may leave nothing to wait for.
fn wavefront(gpu: Gpu, band: &Band, factor: i64) -> Choice {
    let (nest, [outer, inner]) = (band.nest, [0, 1].map(|position| band.name(position)));
    let diagonal = Nest { depth: nest.depth + 1, ..nest };
    Choice::new(move |draft| {
        draft.apply(Step::Skew { at: inner, by: outer.name, factor })?;
        draft.apply(Step::Reorder { statement: nest.statement, order: vec![inner.name, outer.name] })?;
        let path = draft.program().find_loop(outer)?;
        ensure!(dependence::carried_by(draft.program(), &path).is_empty(), "a diagonal depends on itself");
        Ok(())
    })
    .then([mapping(gpu, diagonal, false)])
}

/// The choice to take `steps`, and then to map the nests of the statements that they have added.
fn opening(gpu: Gpu, nest: Nest, steps: Vec<Step>) -> Choice {
    Choice::new(move |draft| {
        let before = statements(draft.program());
        steps.iter().try_for_each(|step| draft.apply(step.clone()))?;
        let added: Vec<Name> = statements(draft.program()).difference(&before).copied().collect();
        // A step may put them further out than the nest itself.
        let own = nest.path(draft.program()).unwrap_or_default();
        let is_apart = |nest: &Nest| nest.path(draft.program()).is_some_and(|path| !path.contains(&own));
        let outermost = |&statement: &Name| (0..=nest.depth).map(|depth| Nest { statement, depth }).find(is_apart);
        let nests: Vec<Nest> = added.iter().filter_map(outermost).collect();
        draft.then(nests.into_iter().map(|nest| mapping(gpu, nest, false)));
        Ok(())
    })
}

/// The choice to give each independent iteration a block, whose threads share the loops inside it.
fn rows(draft: &Draft, band: &Band, free: &[usize]) -> Vec<Choice> {
    let depth = band.nest.depth + free.len();
    let has_more = free.len() < band.loops.len();
    let inner = if has_more { vec![Nest { depth, ..band.nest }] } else { Nest::among(band.body(), depth) };
    if free.is_empty() || inner.is_empty() {
        return Vec::new();
    }
    let outer: Vec<Name> = free.iter().map(|&position| band.loops[position].name).collect();
    let steps = tiles::to_front(band, &outer).into_iter().chain(tiles::grid(draft, band, &outer));
    // Fusing loops changes how many are around the rest.
    let fused = free.len().saturating_sub(tiles::GRID_AXES);
    let inner = inner.into_iter().map(|nest| threads::decision(Nest { depth: nest.depth - fused, ..nest }));
    vec![Choice::steps(steps).then(inner)]
}

/// The choices to cut the outermost long reduction into parts, for blocks to sum by themselves.
fn parts(gpu: Gpu, draft: &Draft, band: &Band, free: &[usize]) -> Vec<Choice> {
    let summed = || (0..band.loops.len()).filter(|position| !free.contains(position));
    let terms: f64 = summed().map(|position| band.trips[position]).product();
    let wanted = (f64::from(gpu.multiprocessors) * PARTS_EACH).min(terms / LEAST_SUM);
    let longest = summed().find(|&position| band.trips[position] >= wanted);
    let longest = longest.or_else(|| summed().max_by(|&a, &b| band.trips[a].total_cmp(&band.trips[b])));
    let Some(position) = longest.filter(|_| wanted >= 2.0 && band.statements().into_iter().any(is_sum)) else {
        return Vec::new();
    };
    let (at, partial) = (band.name(position), draft.fresh_name(&band.path, "partial"));
    let outer = LoopName { name: draft.fresh_name(&band.path, &format!("{}_part", at.name)), ..at };
    let choice = |count: f64| {
        let factor = ((band.trips[position] / count).ceil() as u32).clamp(1, 1 << 30).next_power_of_two();
        let order = [outer.name].into_iter().chain(band.loops[..position].iter().map(|inner| inner.name)).collect();
        let reorder = (position > 0).then_some(Step::Reorder { statement: at.statement, order });
        let steps = [Some(Step::Split { at, factor, outer: outer.name }), reorder].into_iter().flatten();
        opening(gpu, band.nest, steps.chain([Step::SplitReduction { at: outer, partial }]).collect())
            .then([mapping(gpu, band.nest, false)])
    };
    [wanted, wanted / 8.0].into_iter().filter(|&count| count >= 2.0).map(choice).collect()
}
