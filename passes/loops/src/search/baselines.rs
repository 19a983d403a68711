//! Two simple searches to compare others with.

use super::{Draft, Search};

/// Takes the best guess at every decision, and tries nothing else.
#[derive(Clone, Copy, Debug)]
pub(super) struct Guess;

impl Search for Guess {
    fn explore(&self, start: Draft, cost: &(dyn Fn(&Draft) -> f64 + Sync), _: f64) -> Vec<(Draft, f64)> {
        let whole = start.completed();
        let cost = cost(&whole);
        vec![(whole, cost)]
    }
}

/// Makes every decision by chance, many times over.
#[derive(Clone, Copy, Debug)]
pub struct Random {
    /// How many schedules to try for each part.
    pub samples: usize,
    /// The same seed gives the same schedules.
    pub seed: u64,
}

impl Search for Random {
    fn explore(&self, start: Draft, cost: &(dyn Fn(&Draft) -> f64 + Sync), _share: f64) -> Vec<(Draft, f64)> {
        let mut chance = fastrand::Rng::with_seed(self.seed);
        let sample = |_| {
            let mut draft = start.clone();
            while !draft.is_complete() {
                let mut successors: Vec<_> = draft.successors().collect();
                draft = successors.swap_remove(chance.u32(..successors.len() as u32) as usize);
            }
            let cost = cost(&draft);
            (draft, cost)
        };
        (0..self.samples).map(sample).collect()
    }
}

/// Tries every combination of choices, starting from the best guesses.
#[derive(Clone, Copy, Debug)]
pub struct Exhaustive {
    /// The most schedules to try for each part.
    pub limit: usize,
}

/// How many of the best schedules an exhaustive search holds on to.
const KEPT: usize = 256;

impl Search for Exhaustive {
    fn explore(&self, start: Draft, cost: &(dyn Fn(&Draft) -> f64 + Sync), _share: f64) -> Vec<(Draft, f64)> {
        let (mut found, mut tried) = (Vec::new(), 0);
        let mut pending = vec![start.successors()];
        while let Some(successors) = pending.last_mut().filter(|_| tried < self.limit) {
            match successors.next() {
                None => drop(pending.pop()),
                Some(draft) if !draft.is_complete() => pending.push(draft.successors()),
                Some(draft) => {
                    let cost = cost(&draft);
                    found.push((draft, cost));
                    tried += 1;
                }
            }
            if found.len() == 2 * KEPT {
                found.sort_by(|a, b| a.1.total_cmp(&b.1));
                found.truncate(KEPT);
            }
        }
        found
    }
}
