//! Tuning the schedule of a program's loops: those that the cost model likes best are timed, in its order.
//!
//! The winner is not remembered. It speaks of loops by the compiler's names for them, and so is a file for the user to
//! keep.

use tegula_ir::{Ir, Result};

use super::Job;
use super::bench::{self, Candidates};
use super::progress::{milliseconds, verdict};
use super::runner::Code;
use crate::tune::{Axis, Failure, Point, Space};
use crate::{Plan, console};

struct Schedules<'a> {
    job: &'a Job<'a>,
    module: Ir,
    grid: [u32; 3],
    ranked: Vec<Plan>,
    space: Space,
}

impl Schedules<'_> {
    fn at(&self, point: &Point) -> &Plan {
        &self.ranked[point[0].unwrap_or(0) as usize]
    }
}

impl Candidates for Schedules<'_> {
    const COUNT: usize = 32;

    fn space(&self) -> &Space {
        &self.space
    }

    fn compile(&self, point: &Point) -> Result<Code, Failure> {
        let Job { variants, entry, .. } = self.job;
        let (compiler, mut module) = (variants.compiler(&variants.space.default_point()), self.module.clone());
        compiler.schedule(&mut module, self.at(point).schedule())?;
        bench::compile(&compiler, module, entry, self.grid)
    }

    fn describe(&self, point: &Point) -> String {
        let steps: Vec<_> = self.at(point).schedule().steps().map(ToString::to_string).collect();
        format!("{} (predicted {})", steps.join("; "), milliseconds(self.at(point).predicted_seconds().unwrap_or(0.0)))
    }
}

/// Gives the winner, unless no schedule has a step.
pub(super) fn tune(job: &Job) -> Result<Option<Plan>> {
    let Job { flags, variants, entry, arguments, .. } = job;
    let (default, mut module) = (variants.space.default_point(), job.module.clone());
    entry.estimate(&mut module, arguments)?;
    let (compiler, grid) = (variants.compiler(&default), variants.grid(&default, &variants.name(entry, arguments))?);
    let others = flags.candidates.map_or(Schedules::COUNT, usize::from) - 1;
    let ranked = compiler.autoschedule(&mut module.clone(), flags.run.schedule.strategy(), others)?;
    if ranked.iter().all(|plan| plan.schedule().steps().next().is_none()) {
        return Ok(None);
    }
    let space = Space::new([Axis::new("rank", Some(0), 0..ranked.len() as i64)]);
    let schedules = Schedules { job, module, grid, ranked, space };
    let (winner, _) = bench::search(job, &schedules)?;
    console::remark(format_args!("{}\n", verdict(&winner)));
    Ok(Some(schedules.at(&winner.point).clone()))
}
