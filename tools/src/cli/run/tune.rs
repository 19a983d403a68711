//! `tegula tune`: the schedules that the cost model likes best are each compiled and timed, and the fastest is kept.

use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use tegula_ir::{Diagnostic, Registry, Result};

use super::{Device, Outcome, gpu};
use crate::cli::schedule::ScheduleFlags;
use crate::cli::wrong_usage;
use crate::console::{self, Source};
use crate::{Entry, Plan, Target};

/// Times the most promising schedules of a program's loops on its arguments, and writes the fastest
#[derive(Args)]
pub(in crate::cli) struct Flags {
    /// Start no further candidate after so many seconds
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = parse_seconds)]
    budget: Duration,
    /// The most schedules to time
    #[arg(long, value_name = "N", default_value = "32")]
    candidates: NonZeroUsize,
    /// The file to write the schedule to; `-` is standard output
    #[arg(short, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// List each schedule, with its predicted and its measured time
    #[arg(long)]
    verbose: bool,
    #[command(flatten)]
    run: super::Flags,
}

/// The first run of a candidate finds the caches cold, and the others are noisy.
const LEAST_RUNS: NonZeroUsize = NonZeroUsize::new(5).unwrap();

fn parse_seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or_else(|| format!("`{text}` is not a number of seconds"))
}

pub(in crate::cli) fn main(registry: &Registry, mut flags: Flags) -> ExitCode {
    if matches!(flags.run.device, Device::Interp | Device::Sim) {
        return wrong_usage(
            "times on `interp` and `sim` say nothing of a machine; use `--device cpu` or `--device cuda`",
        );
    } else if flags.run.schedule.replays() {
        return wrong_usage("`tune` searches for a schedule; `tegula run --schedule` times a given one");
    } else if flags.run.save_schedule.is_some() {
        return wrong_usage("`tune` writes its schedule to `-o FILE`");
    }
    flags.run.repeat = flags.run.repeat.max(LEAST_RUNS);
    match flags.run.open() {
        Ok(source) => console::finish(tune(registry, &mut flags, &source), Some(&source)),
        Err(status) => status,
    }
}

fn candidates(registry: &Registry, flags: &Flags, source: &Source) -> Result<Vec<Plan>> {
    let run = &flags.run;
    let mut module = run.program.parse(registry, source)?;
    let entry = Entry::select(registry, &mut module, run.program.entry.as_deref())?;
    entry.estimate(&mut module, &entry.parse_arguments(&run.arguments)?)?;
    let target = if run.runs_ptx() { gpu::target(run, source)? } else { run.target.unwrap_or(Target::Cpu) };
    let search = run.schedule.strategy();
    let found = run.compiler(registry, target).autoschedule(&mut module, search, flags.candidates.get() - 1)?;
    if found.iter().all(|plan| plan.schedule().steps().next().is_none()) {
        return Err(Diagnostic::new(format!(
            "`@{}` has no loops that a schedule would speed up",
            entry.signature().name
        )));
    }
    Ok(found)
}

/// A candidate that has been timed.
struct Trial {
    /// Its place by the cost model, from 1.
    rank: usize,
    seconds: f64,
    schedule: Plan,
    outcome: Outcome,
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let predicted = milliseconds(self.schedule.predicted_seconds().unwrap_or(0.0));
        let steps: Vec<_> = self.schedule.schedule().steps().map(ToString::to_string).collect();
        writeln!(f, "{}: predicted {predicted}, took {}: {}", self.rank, milliseconds(self.seconds), steps.join("; "))
    }
}

fn tune(registry: &Registry, flags: &mut Flags, source: &Source) -> Result {
    let start = Instant::now();
    let candidates = candidates(registry, flags, source)?;
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} schedules, {elapsed} {msg}");
    let progress = ProgressBar::new(candidates.len() as u64).with_style(style.expect("the template is valid"));
    let mut time = |(schedule, rank): (Plan, usize)| {
        flags.run.schedule = ScheduleFlags::replaying(schedule.schedule().clone());
        let outcome = flags.run.execute(registry, source)?;
        progress.inc(1);
        let trial = Trial { rank, seconds: outcome.report.least_seconds(), schedule, outcome };
        if flags.verbose {
            progress.suspend(|| console::remark(&trial));
        }
        Ok(trial)
    };

    let mut candidates = candidates.into_iter().zip(1..);
    let mut best: Trial = time(candidates.next().expect("a search gives a schedule"))?;
    let predicted = best.seconds;
    for candidate in candidates.take_while(|_| start.elapsed() < flags.budget) {
        progress.set_message(format!("(best {})", milliseconds(best.seconds)));
        let trial = time(candidate)?;
        if trial.seconds < best.seconds {
            best = trial;
        }
    }
    let (timed, all) = (progress.position(), progress.length().unwrap_or(0));
    progress.finish_and_clear();
    console::remark(format_args!(
        "timed {timed} of {all} schedules: the model's first took {}, and the fastest, its number {}, took {}\n",
        milliseconds(predicted),
        best.rank,
        milliseconds(best.seconds),
    ));
    best.outcome.write_files(&flags.run)?;
    console::write(&flags.output, best.schedule.to_string().as_bytes())
}

fn milliseconds(seconds: f64) -> String {
    format!("{:.3} ms", seconds * 1e3)
}
