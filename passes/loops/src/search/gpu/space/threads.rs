//! Deciding which loops of a nest the threads of one block share.

use indexmap::IndexSet;
use tegula_ir::{Result, bail, ensure};

use super::super::{MOST_LANES, lanes};
use crate::search::measures::merit;
use crate::search::nest::{Band, Nest};
use crate::search::{Choice, Decision, Draft};
use crate::steps::Step;
use crate::tree::LoopName;

/// The lanes that a long loop is run in, with the best guess first.
const WIDTHS: [u32; 3] = [256, 32, 1024];

/// How many of a band's loops are tried by themselves.
const MOST_TRIED: usize = 3;

pub(super) fn decision(nest: Nest) -> Decision {
    nest.decide(move |draft, band| {
        let statements = band.statements();
        let score = |position: usize| (position, merit(&statements, band.loops[position].var, band.trips[position]));
        let mut ranked: Vec<_> = (0..band.loops.len()).rev().filter(|&at| band.trips[at] > 1.0).map(score).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let inner = Nest::among(band.body(), nest.depth + band.loops.len());
        let mut choices = Vec::new();
        choices.extend((band.loops.len() > 1).then(|| Choice::new(move |draft| share_all(draft, nest))));
        choices.extend(ranked.iter().take(MOST_TRIED).flat_map(|&(position, _)| ways(draft, band, position)));
        let strides = !inner.is_empty() && ranked.first().is_some_and(|best| best.1 < 0.0);
        let deeper = Choice::steps([]).then(inner.into_iter().map(decision));
        choices.insert(if strides { 0 } else { choices.len() }, deeper);
        choices
    })
}

/// Gives every loop of the nest's band lanes of its own, if they all fit in a block.
pub(super) fn share_all(draft: &mut Draft, nest: Nest) -> Result {
    let Some(band) = nest.band(draft) else { bail!("there is no loop to share") };
    let needed = band.loops.iter().map(|inner| lanes(inner).unwrap_or(i64::MAX)).fold(1, i64::saturating_mul);
    ensure!(needed <= MOST_LANES, "the loops do not fit in a block");
    band.loop_names().into_iter().try_for_each(|at| draft.apply(Step::Threads { at }))
}

/// The ways to share the loop at `position`: whole if it is short, and else a stretch at a time.
fn ways(draft: &Draft, band: &Band, position: usize) -> Vec<Choice> {
    let (at, trips) = (band.name(position), band.trips[position]);
    if lanes(band.loops[position]).is_some_and(|lanes| lanes <= WIDTHS[0].into()) {
        return vec![Choice::steps([Step::Threads { at }])];
    }
    let outer = LoopName { name: draft.fresh_name(&band.path, &format!("{}o", at.name)), ..at };
    // Lanes beyond the likely iterations would be idle.
    let most = (trips as u32).clamp(WIDTHS[1], WIDTHS[2]).next_power_of_two();
    let widths: IndexSet<u32> = WIDTHS.iter().map(|&width| width.min(most)).collect();
    let way = |factor| Choice::steps([Step::Split { at, factor, outer: outer.name }, Step::Threads { at }]);
    widths.into_iter().map(way).collect()
}
