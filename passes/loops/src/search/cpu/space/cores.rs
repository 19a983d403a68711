//! Deciding which loop of a nest the cores share, and what must be done first to make that legal.

use std::collections::BTreeSet;

use super::Cpu;
use crate::search::nest::{Band, Nest};
use crate::search::scratch::{make_private, scratch};
use crate::search::{Choice, Decision, Draft};
use crate::steps::Step;
use crate::tree::{LoopName, Mode, Node, Statement};

/// A loop whose statements run fewer times than this is guessed not to repay waking the cores.
const GUESSED_WORK: f64 = 30_000.0;

/// One whose statements run fewer times than this is not tried.
const LEAST_WORK: f64 = 1000.0;

/// The iterations of an innermost loop that one task takes.
const CHUNK: u32 = 4096;

/// The partial results that each core makes of a reduction, so that a slow core can be left fewer.
const PARTIALS: u32 = 8;

/// How many of a band's loops are tried.
const MOST_DEPTH: usize = 3;

pub(super) fn decision(cpu: Cpu, nest: Nest) -> Decision {
    nest.decide(move |draft, band| {
        let is_taken = draft.program().loops_around(&band.path).iter().any(|(_, outer)| outer.mode == Mode::Cores);
        if cpu.cores < 2 || is_taken {
            return Vec::new();
        }
        let (mut guesses, mut others, mut work) = (Vec::new(), Vec::new(), band.work);
        let free = band.loops.iter().take_while(|inner| inner.mode != Mode::Contraction);
        for position in 0..free.take(MOST_DEPTH).count() {
            let trips = band.trips[position];
            if work >= LEAST_WORK && trips > 1.0 {
                let ways = ways(cpu, draft, band, position);
                if work >= GUESSED_WORK { &mut guesses } else { &mut others }.extend(ways);
            }
            work /= trips.max(1.0);
        }
        guesses.into_iter().chain([Choice::steps([])]).chain(others).collect()
    })
}

/// The ways to share the loop at `position`, the plainest first.
fn ways(cpu: Cpu, draft: &Draft, band: &Band, position: usize) -> Vec<Choice> {
    let (at, trips) = (band.name(position), band.trips[position]);
    let outer = LoopName { name: draft.fresh_name(&band.path, &format!("{}o", at.name)), ..at };
    let split = |factor| Step::Split { at, factor, outer: outer.name };
    let has_loops = |node: &Node| !Nest::among(std::slice::from_ref(node), 0).is_empty();
    let mut ways = Vec::new();

    if position + 1 < band.loops.len() && trips < f64::from(4 * cpu.cores) && band.loops[position + 1].step > 1 {
        let inner = band.loops[position + 1].name;
        let fused = LoopName { name: draft.fresh_name(&band.path, &format!("{}_{inner}", at.name)), ..at };
        ways.push(Choice::steps([Step::Fuse { outer: at, inner, fused: fused.name }, Step::Parallelize { at: fused }]));
    }
    if band.loops[position].body.iter().any(has_loops) {
        ways.push(Choice::steps([Step::Parallelize { at }]));
    } else {
        // The loop itself is left for the lanes.
        let chunk = CHUNK.min((trips / f64::from(cpu.cores)) as u32).max(1).next_multiple_of(64);
        ways.push(Choice::steps([split(chunk), Step::Parallelize { at: outer }]));
    }

    let shared = scratch(draft.program(), band, position);
    if !shared.is_empty() {
        let buffers = shared.clone();
        ways.push(Choice::new(move |draft| {
            buffers.iter().try_for_each(|&buffer| make_private(draft, buffer, &[at]).map(drop))?;
            draft.apply(Step::Parallelize { at })
        }));
    }
    let var = band.loops[position].var;
    let sums_over = |statement: &&Statement| {
        statement.target().is_some_and(|target| !target.uses(var))
            && statement.reduction().is_some_and(|sum| sum.may_reorder)
    };
    if band.statements().iter().any(sums_over) {
        let partial = draft.fresh_name(&band.path, "partial");
        let factors = [PARTIALS, 1].map(|each| (trips / f64::from(each * cpu.cores)).ceil() as u32);
        ways.extend(factors.into_iter().collect::<BTreeSet<_>>().into_iter().map(|factor| {
            Choice::steps([split(factor), Step::SplitReduction { at: outer, partial }, Step::Parallelize { at: outer }])
        }));
    }
    ways
}
