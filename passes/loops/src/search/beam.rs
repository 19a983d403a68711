//! Beam search, which judges a partial schedule by what it comes to when best guesses finish it.
//!
//! A step such as a split seldom pays by itself, so the cost of a half-scheduled program says little. Finishing each
//! draft first also means that the search can stop at any point, with the best whole schedule so far.

use rayon::prelude::*;
use tegula_ir::with_threads;

use super::{Draft, Search};

/// Makes the decisions in order, and keeps the most promising drafts after each.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Beam {
    /// How many drafts to keep at first. It halves with each fifth of the work that is done.
    pub width: usize,
    /// The most work on one program: steps tried, times the terms in the program.
    pub work: u64,
}

impl Default for Beam {
    fn default() -> Self {
        Self { width: 32, work: 4_000_000 }
    }
}

/// A choice that costs up to this many times what the best guess does is taken to be much the same as it.
const NEUTRAL: f64 = 1.015;

impl Search for Beam {
    fn explore(&self, start: Draft, cost: &(dyn Fn(&Draft) -> f64 + Sync), share: f64) -> Vec<(Draft, f64)> {
        let allowed = (self.work as f64 * share) as u64;
        let finish = |draft: &Draft| {
            let whole = draft.completed();
            let cost = cost(&whole);
            (whole, cost)
        };

        let mut found = vec![finish(&start)];
        let (mut beam, mut spent) = (vec![(start.clone(), found[0].1)], found[0].0.effort());
        // Costing a schedule is about as much work as two of its steps.
        let each_step = spent / found[0].0.steps().len().max(1) as u64 + 1;
        while !beam.is_empty() && spent < allowed {
            let (mut next, mut fresh) = (Vec::new(), Vec::new());
            for (draft, cost) in &beam {
                let mut successors = draft.successors();
                // The best guess leads where its parent did.
                next.extend(successors.next().map(|first| (first, *cost)));
                fresh.extend(successors.map(|other| (other, *cost)));
            }
            let finished: Vec<_> = with_threads(|| fresh.par_iter().map(|(draft, _)| finish(draft)).collect());
            for ((draft, guessed), (whole, cost)) in fresh.into_iter().zip(finished) {
                spent += whole.effort() - draft.effort() + 2 * each_step;
                // Choices that change nothing much would crowd out those that do.
                next.extend((!(guessed..guessed * NEUTRAL).contains(&cost)).then_some((draft, cost)));
                found.push((whole, cost));
            }
            next.sort_by(|a, b| a.1.total_cmp(&b.1));
            next.dedup_by(|a, b| a.1 == b.1);
            next.truncate((self.width >> (spent * 5 / allowed).min(5)).max(1));
            next.retain(|(draft, _)| !draft.is_complete());
            beam = next;
        }
        let best = found.iter().min_by(|a, b| a.1.total_cmp(&b.1)).expect("the best guesses were tried");
        let pruned = prune(&start.restarted(), best, cost, allowed / 4 / each_step);
        found.extend(pruned);
        found
    }
}

/// The longest run of steps that is dropped at once.
const MOST_DROPPED: usize = 3;

/// A cheaper schedule that is `best` without some of its steps, if `allowed` steps are enough to find one.
///
/// An early choice may have won only because of guesses that later choices then overruled.
fn prune(
    start: &Draft,
    best: &(Draft, f64),
    cost: &(dyn Fn(&Draft) -> f64 + Sync),
    mut allowed: u64,
) -> Option<(Draft, f64)> {
    let (mut pruned, mut kept) = (None, start.clone());
    loop {
        let (current, least) = pruned.as_ref().unwrap_or(best);
        let rest = &current.steps()[kept.steps().len()..];
        let Some(left) = allowed.checked_sub((MOST_DROPPED * rest.len()) as u64).filter(|_| !rest.is_empty()) else {
            return pruned;
        };
        allowed = left;
        let without = |count: usize| {
            let mut shorter = kept.clone();
            rest.get(count..)?.iter().try_for_each(|step| shorter.apply(step.clone())).ok()?;
            let cost = cost(&shorter);
            (cost < *least).then_some((shorter, cost))
        };
        let shorter = (1..MOST_DROPPED + 1).into_par_iter().filter_map(without);
        match with_threads(|| shorter.min_by(|a, b| a.1.total_cmp(&b.1))) {
            Some(better) => pruned = Some(better),
            None => kept.apply(rest[0].clone()).ok()?,
        }
    }
}
