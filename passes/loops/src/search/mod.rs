//! The autoscheduler: a search for the steps that make a program fastest.
//!
//! It has three parts, and each can be replaced. A [`Space`] says what there is to decide, a [`CostModel`] says how long
//! a program would take, and a [`Search`] says which choices to try. A [`Draft`] changes only by steps that prove
//! themselves legal, so whatever the three do, the schedule is legal.

mod baselines;
mod beam;
mod cpu;
mod draft;
mod estimates;
mod gpu;
mod nest;
mod sample;
mod strategy;
#[cfg(test)]
mod tests;

use tegula_ir::{Ir, Result};

pub use self::baselines::{Exhaustive, Random};
pub use self::beam::Beam;
pub use self::cpu::Cpu;
pub use self::draft::{Choice, Decision, Draft};
pub use self::estimates::Estimates;
pub use self::gpu::Gpu;
pub(crate) use self::sample::Sample;
pub use self::strategy::Strategy;
use crate::schedule::{self, Schedule};
use crate::steps::Step;
use crate::tree::Program;

/// Predicts how long a program takes.
pub trait CostModel: Sync {
    /// The time of one run, if its symbols are as estimated.
    fn seconds(&self, program: &Program, estimates: &Estimates) -> f64;
}

impl<F: Fn(&Program, &Estimates) -> f64 + Sync> CostModel for F {
    fn seconds(&self, program: &Program, estimates: &Estimates) -> f64 {
        self(program, estimates)
    }
}

/// The schedules that a search may reach.
pub trait Space: Sync {
    /// The first decision for each part of `program`. Each part is searched by itself, in turn.
    fn parts(&self, program: &Program) -> Vec<Decision>;
}

/// A way to explore the decisions of one part of a program.
pub trait Search: Sync {
    /// Drafts that follow from `start` and have nothing left to decide, each with its cost, in any order.
    ///
    /// `share` is this part's fraction of the program, and so of any limit on the work.
    fn explore(&self, start: Draft, cost: &(dyn Fn(&Draft) -> f64 + Sync), share: f64) -> Vec<(Draft, f64)>;
}

/// A schedule that a search found.
struct Candidate {
    /// Its steps, which are legal in this order.
    steps: Vec<Step>,
    /// What the cost model predicts.
    seconds: f64,
}

/// A search, with the space that it explores and the model that guides it.
#[derive(Clone, Copy)]
pub struct Autoscheduler<'a> {
    /// What there is to decide.
    pub space: &'a dyn Space,
    /// What a schedule costs.
    pub model: &'a dyn CostModel,
    /// Which choices to try.
    pub search: &'a dyn Search,
}

/// Each step counts as this much more of its part's time, so that a gain within the model's error is not chased.
const STEP_PENALTY: f64 = 0.004;

impl Autoscheduler<'_> {
    /// Gives each function of `module` the best schedule found. That schedule comes first in the result, and up to
    /// `others` follow, the most promising first.
    pub fn schedule(&self, module: &mut Ir, others: usize) -> Result<Vec<Schedule>> {
        let (mut best, mut runners_up) = (Schedule::default(), Vec::new());
        schedule::for_each_block(module, |place, function, program| {
            let mut found = self.candidates(program, &Estimates::new(function, program), others).into_iter();
            let first = found.next().expect("there is always a best candidate");
            runners_up.extend(found.map(|other| (other.seconds - first.seconds, place, other.steps)));
            *best.predicted_seconds.get_or_insert(0.0) += first.seconds;
            best.add(place, program, first.steps.clone());
            first.steps.iter().try_for_each(|step| program.apply(step))
        })?;
        runners_up.sort_by(|a, b| a.0.total_cmp(&b.0));
        let rest: Vec<_> =
            runners_up.iter().take(others).map(|(loss, place, steps)| best.with(*place, steps, *loss)).collect();
        Ok(std::iter::once(best).chain(rest).collect())
    }

    /// The time of the nests that the part which `start` is about has nothing to do with.
    fn untouched_seconds(&self, start: &Draft) -> f64 {
        let (guessed, mut rest) = (start.completed(), start.program().clone());
        rest.body.retain(|node| guessed.program().body.contains(node));
        self.model.seconds(&rest, start.estimates())
    }

    /// The best schedule found, and then up to `others` more, each of which differs from it in one part.
    fn candidates(&self, program: &Program, estimates: &Estimates, others: usize) -> Vec<Candidate> {
        let parts = self.space.parts(program);
        let share = 1.0 / parts.len().max(1) as f64;
        let mut current = Draft::new(program.clone(), estimates.clone());
        // For each part, its steps in the best schedule. And each runner-up's part, loss and steps.
        let (mut chosen, mut runners_up) = (Vec::new(), Vec::new());
        for (part, decision) in parts.into_iter().enumerate() {
            let mut start = current.restarted();
            start.then([decision]);
            let rest = self.untouched_seconds(&start);
            let cost = |draft: &Draft| {
                let seconds = self.model.seconds(draft.program(), estimates);
                seconds + (seconds - rest).abs() * STEP_PENALTY * draft.steps().len() as f64
            };
            let mut found = self.search.explore(start, &cost, share);
            found.sort_by(|a, b| a.1.total_cmp(&b.1));
            found.dedup_by(|a, b| a.1 == b.1);
            let mut found = found.into_iter();
            let (best, least) = found.next().unwrap_or_else(|| (current.restarted(), 0.0));
            runners_up.extend(found.take(others).map(|(draft, cost)| (part, cost - least, draft.steps().to_vec())));
            chosen.push(best.steps().to_vec());
            current = best;
        }

        let best = Candidate { steps: chosen.concat(), seconds: self.model.seconds(current.program(), estimates) };
        runners_up.sort_by(|a, b| a.1.total_cmp(&b.1));
        let variants = runners_up.into_iter().filter_map(|(part, _, steps)| {
            let steps = [chosen[..part].concat(), steps, chosen[part + 1..].concat()].concat();
            let mut variant = program.clone();
            steps.iter().try_for_each(|step| variant.apply(step)).ok()?;
            Some(Candidate { steps, seconds: self.model.seconds(&variant, estimates) })
        });
        std::iter::once(best).chain(variants.take(others)).collect()
    }
}
