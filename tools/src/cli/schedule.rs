//! The flags that decide how a program's loops run.

use std::path::PathBuf;
use std::sync::OnceLock;

use clap::{Args, ValueEnum};
use tegula_ir::{Ir, Result};
use tegula_passes::loops::schedule::Schedule;
use tegula_passes::loops::search::Strategy;

use super::first_given;
use crate::console::Source;
use crate::{Compiler, Plan};

#[derive(Args, Default)]
pub(super) struct ScheduleFlags {
    /// Search for a fast schedule for the program's loop nests and `graph` ops
    #[arg(long)]
    autoschedule: bool,
    /// How `--autoschedule` searches; by default `beam`
    #[arg(long, value_name = "KIND")]
    search: Option<SearchKind>,
    /// Apply the schedule in FILE
    #[arg(long, value_name = "FILE", conflicts_with_all = ["autoschedule", "search"])]
    schedule: Option<PathBuf>,
    #[arg(skip)]
    given: Option<Schedule>,
    /// The file is read once for all the modules that it is applied to, since it may be a pipe.
    #[arg(skip)]
    file: OnceLock<Result<Schedule>>,
}

#[derive(Clone, Copy, ValueEnum)]
enum SearchKind {
    /// Keep the most promising choices after each decision
    Beam,
    /// Take the best guess at every decision, which is quickest
    Guess,
    /// Make every decision by chance, many times over
    Random,
    /// Try every combination of choices, up to a limit
    Exhaustive,
}

impl ScheduleFlags {
    /// The flags that stand for a file with `schedule` in it.
    pub(super) fn replaying(schedule: Schedule) -> Self {
        Self { given: Some(schedule), ..Self::default() }
    }

    /// The name of one that was given.
    pub(super) fn given(&self) -> Option<&'static str> {
        let (searches, replays) = (self.search.is_some(), self.replays());
        first_given([("--autoschedule", self.autoschedule), ("--search", searches), ("--schedule", replays)])
    }

    pub(super) fn replays(&self) -> bool {
        self.schedule.is_some() || self.given.is_some()
    }

    pub(super) fn strategy(&self) -> Strategy {
        match self.search {
            None | Some(SearchKind::Beam) => Strategy::Beam,
            Some(SearchKind::Random) => Strategy::Random,
            Some(SearchKind::Exhaustive) => Strategy::Exhaustive,
            Some(SearchKind::Guess) => Strategy::Guess,
        }
    }

    /// Schedules `module` as the flags say, and gives the schedule. Without any of them it does nothing.
    pub(super) fn apply(&self, compiler: &Compiler, module: &mut Ir) -> Result<Option<Plan>> {
        if self.autoschedule || self.search.is_some() {
            return Ok(compiler.autoschedule(module, self.strategy(), 0)?.into_iter().next());
        }
        let read = |path: &PathBuf| Source::read(path).and_then(|source| Schedule::parse(&source.text, &source.name));
        let file = self.schedule.as_ref().map(|path| self.file.get_or_init(|| read(path)).clone());
        let schedule = file.transpose()?.or_else(|| self.given.clone());
        schedule.map(|schedule| compiler.schedule(module, &schedule)).transpose()
    }
}
