//! Deciding which neighbouring nests become one, so that what they pass on never leaves a cache.
//!
//! A product takes in the nest that starts its sums and those that only map its result. Nests that reduce and map the
//! same rows share one loop over them. Unlike `compute-at`, both also serve stages that are results of the function.

use std::collections::BTreeSet;

use tegula_ir::{Name, Result, ensure};

use crate::contraction::{Contraction, Role};
use crate::search::measures::accesses;
use crate::search::nest::{Band, Nest};
use crate::search::parts::{arrays, have_same_range};
use crate::search::{Choice, Decision, Draft};
use crate::steps::Step;
use crate::tree::{Access, LoopName, Mode, Node, Path, Subscript};

/// A product with fewer rows or columns than this is guessed to be better off as plain loops.
pub(super) const LEAST_PRODUCT: i64 = 8;

/// With fewer rows than this, or shorter ones, a loop over whole rows is guessed to starve the cores or the lanes.
const LEAST_ROWS: f64 = 16.0;

pub(super) fn decisions(draft: &Draft) -> Vec<Decision> {
    let nests = Nest::among(&draft.program().body, 0);
    nests.iter().map(|&nest| product(nest)).chain(nests.iter().map(|&nest| rows(nest))).collect()
}

/// The loop at `depth` around `statement`.
fn loop_name(draft: &Draft, statement: Name, depth: usize) -> Result<LoopName> {
    let around = draft.program().loops_around(&draft.program().find_statement(statement)?);
    ensure!(depth < around.len(), "`{statement}` has too few loops");
    Ok(LoopName { statement, name: around[depth].1.name })
}

/// Merges the loops at `depth` around two statements, if they run through the same range.
fn merge_at(draft: &mut Draft, first: Name, second: Name, depth: usize) -> Result {
    let (first, second) = (loop_name(draft, first, depth)?, loop_name(draft, second, depth)?);
    let program = draft.program();
    let [earlier, later] = [program.find_loop(first)?, program.find_loop(second)?];
    ensure!(have_same_range(program.node(&earlier), program.node(&later)), "the loops differ");
    draft.apply(Step::Merge { first, second, lag: 0 })
}

fn merge(draft: &mut Draft, first: Name, second: Name, loops: usize) -> Result {
    (0..loops).try_for_each(|depth| merge_at(draft, first, second, depth))
}

/// The band of a node at the top of the program, unless it is no loop or has been scheduled.
fn band_at(draft: &Draft, position: usize) -> Option<Band<'_>> {
    draft.program().body.get(position)?.as_loop()?;
    let band = Nest::at(draft.program(), &Path::default().child(0, position))?.band(draft)?;
    band.loops.iter().all(|inner| matches!(inner.mode, Mode::Serial | Mode::Independent)).then_some(band)
}

/// Whether to contract `nest` together with its neighbours, if it is a product.
fn product(nest: Nest) -> Decision {
    nest.decide(move |draft, band| {
        let Ok(found) = Contraction::find(draft.program(), &band.path) else { return Vec::new() };
        let sample = draft.sample(&band.path);
        let is_large = |role| found.size(role, &|var| sample.of(var)) >= LEAST_PRODUCT;
        if !(band.path.0.len() == 1 && found.is_plain(draft.program()) && is_large(Role::Row) && is_large(Role::Column))
        {
            return Vec::new();
        }
        let (sum, position) = (nest.statement, band.path.position());
        let loops = found.axes.iter().filter(|axis| axis.role != Role::Depth).count();
        let map = |position: usize| {
            let band = band_at(draft, position).filter(|band| band.loops.len() == loops)?;
            band.body().iter().all(|node| node.bodies().is_empty()).then_some(band.nest.statement)
        };
        let starts_sums = |&position: &usize| arrays(&draft.program().body[position]).contains(&found.target.buffer);
        let before = position.checked_sub(1).filter(starts_sums).and_then(map).map(|first| (first, sum));
        let (body, mut results) = (&draft.program().body, BTreeSet::from([found.target.buffer]));
        let follower = |position: usize| {
            let second = map(position).filter(|_| !results.is_disjoint(&arrays(&body[position])))?;
            results.extend(body[position].statements().into_iter().filter_map(|each| Some(each.target()?.buffer)));
            Some((sum, second))
        };
        let after = (position + 1..body.len()).filter_map(follower);
        let pairs: Vec<(Name, Name)> = before.into_iter().chain(after).collect();
        let fuse = Choice::new(move |draft| {
            let take_in = |draft: &mut Draft, (first, second)| {
                merge(draft, first, second, loops)?;
                let path = draft.program().find_loop(loop_name(draft, sum, 0)?)?;
                Contraction::find_fused(draft.program(), &path).map(drop)
            };
            let taken = pairs.iter().filter(|&&pair| draft.attempt(|draft| take_in(draft, pair)).is_ok()).count();
            ensure!(taken > 0, "no neighbour can join the product");
            draft.apply(Step::Contract { at: loop_name(draft, sum, 0)? })
        });
        vec![fuse, Choice::steps([])]
    })
}

/// How many loops of a band run over rows, if it is one statement that reduces each row along memory.
fn row_loops(draft: &Draft, band: &Band) -> Option<usize> {
    let statements = band.statements();
    let (&[Node::Statement(_)], Some(target)) = (band.body(), statements.first()?.target()) else { return None };
    let kept = band.loops.iter().take_while(|inner| target.uses(inner.var)).count();
    let (rows, row) = band.trips.split_at(kept);
    let is_large = [rows, row].iter().all(|trips| trips.iter().product::<f64>() >= LEAST_ROWS);
    let is_reduced = band.loops[kept..].iter().all(|inner| !target.uses(inner.var));
    let is_product = || Contraction::find(draft.program(), &band.path).is_ok();
    (is_large && is_reduced && runs_along_memory(band) && !is_product()).then_some(kept)
}

/// Whether the band's last loop moves along memory in most of the accesses that it moves at all.
fn runs_along_memory(band: &Band) -> bool {
    let (statements, var) = (band.statements(), band.loops[band.loops.len() - 1].var);
    let moved = statements.iter().flat_map(accesses).filter(|access| access.uses(var));
    let is_last =
        |access: &&Access| access.subscripts.last().and_then(Subscript::as_affine).is_some_and(|at| at.uses(var));
    let (along, across): (Vec<_>, Vec<_>) = moved.partition(is_last);
    along.len() > across.len()
}

/// Whether the nests around `nest` share its loops over rows, if it reduces rows.
fn rows(nest: Nest) -> Decision {
    nest.decide(move |draft, band| {
        let is_free = band.path.0.len() == 1 && band_at(draft, band.path.position()).is_some();
        let Some(loops) = row_loops(draft, band).filter(|_| is_free) else { return Vec::new() };
        let member = |position: usize| {
            let other = band_at(draft, position).filter(|other| other.loops.len() >= loops)?;
            let is_simple = other.body().iter().all(|node| node.bodies().is_empty());
            let suits = other.loops.len() == loops || runs_along_memory(&other);
            let is_product = Contraction::find(draft.program(), &other.path).is_ok();
            (is_simple && suits && !is_product).then_some(other.nest.statement)
        };
        let (own, position) = (nest.statement, band.path.position());
        let before = (0..position).rev().filter_map(member).map(|first| (first, own));
        let after = (position + 1..draft.program().body.len()).filter_map(member).map(|second| (own, second));
        let pairs: Vec<(Name, Name)> = before.chain(after).collect();
        let fuse = Choice::new(move |draft| {
            let joins = |pair: &&(Name, Name)| draft.attempt(|draft| merge(draft, pair.0, pair.1, loops)).is_ok();
            ensure!(pairs.iter().filter(joins).count() > 0, "no neighbour has the same rows");
            let at = loop_name(draft, own, loops - 1)?;
            keep_stages_in(draft, at)?;
            merge_passes(draft, at, loops)
        });
        vec![fuse, Choice::steps([])]
    })
}

/// Gives each iteration of `at` its own row of the stages that only it uses.
fn keep_stages_in(draft: &mut Draft, at: LoopName) -> Result {
    let path = draft.program().find_loop(at)?;
    for stage in draft.stages_of(draft.program().node(&path)) {
        let _ = draft.apply(Step::StoreAt { buffer: draft.program().buffer(stage).name, at });
    }
    Ok(())
}

/// Merges each pass over a row with the one before it, unless it needs that one's total. `at` holds them, at `depth`.
fn merge_passes(draft: &mut Draft, at: LoopName, depth: usize) -> Result {
    let passes = Nest::among(&draft.program().loop_at(&draft.program().find_loop(at)?).body, depth);
    for pair in passes.windows(2) {
        let _ = draft.attempt(|draft| {
            let loops = pair[1].band(draft).map_or(0, |band| band.loops.len());
            ensure!(pair[0].band(draft).is_some_and(|band| band.loops.len() == loops), "the passes differ in rank");
            (depth..depth + loops).try_for_each(|depth| merge_at(draft, pair[0].statement, pair[1].statement, depth))
        });
    }
    Ok(())
}
