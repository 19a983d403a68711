//! Scheduling a module's loops. A search can take seconds, so the scheduled module is cached as code is.

use std::fmt;

use tegula_ir::{Ir, Pipeline, Result};
use tegula_passes::loops::schedule::Schedule;
use tegula_passes::loops::search::{Autoscheduler, Gpu, Strategy};

use super::{Compiler, Job, product};
use crate::console::diagnostic;

/// A schedule for one module. It prints as a schedule's file, with that module's loops in comments.
#[derive(Clone, Debug)]
pub struct Plan {
    schedule: Schedule,
    text: String,
    predicted_seconds: Option<f64>,
}

impl Plan {
    /// Its steps.
    pub fn schedule(&self) -> &Schedule {
        &self.schedule
    }

    /// How long the cost model thinks that the scheduled loops take, if a search found them.
    pub fn predicted_seconds(&self) -> Option<f64> {
        self.predicted_seconds
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A plan in the cache: its text, and the bits of its prediction, which JSON would not keep as a number.
type Stored = (String, Option<u64>);

impl Compiler<'_> {
    /// Turns `module` into loops, and gives those the best schedule that `strategy` finds for the target. That schedule
    /// comes first in the result, and up to `others` follow, the most promising first.
    pub fn autoschedule(&self, module: &mut Ir, strategy: Strategy, others: usize) -> Result<Vec<Plan>> {
        let cpu = self.target.processor().map(|mut cpu| {
            cpu.cores = self.cores.map_or(cpu.cores, |cores| cores.get().try_into().unwrap_or(u32::MAX));
            cpu
        });
        let (gpu, search) = (Gpu::default(), &*strategy.search());
        let autoscheduler = match &cpu {
            Some(cpu) => Autoscheduler { space: cpu, model: cpu, search },
            None => Autoscheduler { space: &gpu, model: &gpu, search },
        };
        let request = format!("a search by {strategy:?} with {others} others for {cpu:?}");
        self.plan(request, module, |module| autoscheduler.schedule(module, others))
    }

    /// Turns `module` into loops, and [applies](Schedule::apply) `schedule` to them.
    pub fn schedule(&self, module: &mut Ir, schedule: &Schedule) -> Result<Plan> {
        let mut plans =
            self.plan(format!("the schedule {schedule}"), module, |module| Ok(vec![schedule.apply(module)?]))?;
        Ok(plans.remove(0))
    }

    fn plan(
        &self,
        request: String,
        module: &mut Ir,
        schedule: impl FnOnce(&mut Ir) -> Result<Vec<Schedule>>,
    ) -> Result<Vec<Plan>> {
        let passes = format!("expose-loops{{target={} egraph={}}}", self.target.pipeline().0, self.egraph);
        let pipeline = Pipeline::parse(self.registry, &passes)?;
        let [scheduled, plans] = self.recall(&Job::new(request, pipeline.clone()), module, |compiler, module| {
            compiler.run(&pipeline, module)?;
            let store = |found: &Schedule| (found.to_string(), found.predicted_seconds().map(f64::to_bits));
            let plans: Vec<Stored> = schedule(module)?.iter().map(store).collect();
            Ok([product::freeze(module), serde_json::to_vec(&plans).map_err(diagnostic)?])
        })?;
        *module = product::thaw(self.registry, &scheduled)?;
        let restore = |(text, bits): Stored| {
            Ok(Plan {
                schedule: Schedule::parse(&text, "<schedule>")?,
                text,
                predicted_seconds: bits.map(f64::from_bits),
            })
        };
        serde_json::from_slice::<Vec<Stored>>(&plans).map_err(diagnostic)?.into_iter().map(restore).collect()
    }
}
