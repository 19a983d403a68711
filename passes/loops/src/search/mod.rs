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
mod measures;
mod nest;
mod parts;
mod sample;
mod scratch;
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
    /// The decisions about one part of a program, in order. A part is a few neighbouring nests that share data.
    fn decisions(&self, part: &Draft) -> Vec<Decision>;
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

/// Two schedules whose times differ by less than this are taken to be one, so that the runners-up are varied.
const LEAST_DIFFERENCE: f64 = 0.005;

impl Autoscheduler<'_> {
    /// Gives each function of `module` the best schedule found. That schedule comes first in the result, and up to
    /// `others` follow, the most promising first.
    pub fn schedule(&self, module: &mut Ir, others: usize) -> Result<Vec<Schedule>> {
        let (mut best, mut runners_up) = (Schedule::default(), Vec::new());
        schedule::for_each_block(module, |place, function, program| {
            let (before, estimates) = (program.clone(), Estimates::new(function, program));
            let mut found = self.candidates(program, &estimates, others).into_iter();
            let first = found.next().expect("there is always a best candidate");
            runners_up.extend(found.map(|other| (other.seconds - first.seconds, place, other.steps)));
            *best.predicted_seconds.get_or_insert(0.0) += first.seconds;
            best.add(place, &before, first.steps);
            Ok(())
        })?;
        runners_up.sort_by(|a, b| a.0.total_cmp(&b.0));
        let rest: Vec<_> =
            runners_up.iter().take(others).map(|(loss, place, steps)| best.with(*place, steps, *loss)).collect();
        Ok(std::iter::once(best).chain(rest).collect())
    }

    /// The schedules of one part, the best first.
    fn explore(&self, mut start: Draft, share: f64) -> Vec<Candidate> {
        start.then(self.space.decisions(&start));
        let weight = |draft: &Draft| 1.0 + STEP_PENALTY * draft.steps().len() as f64;
        let cost = |draft: &Draft| self.model.seconds(draft.program(), draft.estimates()) * weight(draft);
        let mut found = self.search.explore(start, &cost, share);
        found.sort_by(|a, b| a.1.total_cmp(&b.1));
        found.dedup_by(|(later, cost), (earlier, least)| {
            (*cost / weight(later) * weight(earlier) / *least - 1.0).abs() < LEAST_DIFFERENCE
        });
        found
            .iter()
            .map(|(draft, cost)| Candidate { steps: draft.steps().to_vec(), seconds: cost / weight(draft) })
            .collect()
    }

    /// Gives `program` the best schedule found. Up to `others` follow it, each of which differs from it in one part.
    fn candidates(&self, program: &mut Program, estimates: &Estimates, others: usize) -> Vec<Candidate> {
        let original = program.clone();
        let parts = parts::cut(&original, estimates);
        let share = 1.0 / parts.len().max(1) as f64;
        // For each part, its steps in the best schedule. And each runner-up's part, loss and steps.
        let (mut chosen, mut runners_up, mut seconds) = (Vec::new(), Vec::new(), 0.0);
        for part in parts {
            // A step that is legal in a part is nearly always legal in the whole, but only the whole can tell.
            let mut found = self.explore(part(), share).into_iter();
            let Some(best) = found.find(|candidate| take_all(program, &candidate.steps).is_ok()) else { continue };
            runners_up
                .extend(found.take(others).map(|other| (chosen.len(), other.seconds - best.seconds, other.steps)));
            seconds += best.seconds;
            chosen.push(best.steps);
        }

        runners_up.sort_by(|a, b| a.1.total_cmp(&b.1));
        let variants = runners_up.into_iter().filter_map(|(part, loss, steps)| {
            let steps = [chosen[..part].concat(), steps, chosen[part + 1..].concat()].concat();
            take_all(&mut original.clone(), &steps).ok().map(|()| Candidate { steps, seconds: seconds + loss })
        });
        std::iter::once(Candidate { steps: chosen.concat(), seconds }).chain(variants.take(others)).collect()
    }
}

/// Takes all of `steps`, or none.
fn take_all(program: &mut Program, steps: &[Step]) -> Result {
    let mut changed = program.clone();
    steps.iter().try_for_each(|step| changed.apply(step)).map(|()| *program = changed)
}
