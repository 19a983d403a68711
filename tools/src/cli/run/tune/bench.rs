//! The real bench: the compiler on all cores, a child process, and the clock on the wall.

use std::thread;
use std::time::Duration;

use tegula_ir::{Diagnostic, Ir, Result};

use super::progress::Progress;
use super::runner::{Code, Runner, Setup, output_types};
use super::{Job, all_at_once};
use crate::gpu::Program;
use crate::tune::{self, Failure, Limits, Point, Space, Trial, Winner, default_tolerance};
use crate::{Compiler, Entry, console};

/// What the points of a space stand for.
pub(super) trait Candidates: Sync {
    /// How many to try, unless `--candidates` says.
    const COUNT: usize;

    fn space(&self) -> &Space;

    fn allows(&self, _: &Point) -> bool {
        true
    }

    fn compile(&self, point: &Point) -> Result<Code>;

    /// What the user knows it by.
    fn describe(&self, point: &Point) -> String;
}

pub(super) fn compile(compiler: &Compiler, module: Ir, entry: &Entry, grid: [u32; 3]) -> Result<Code> {
    if !compiler.target().is_gpu() {
        return Code::new(&compiler.bundle(module, entry)?.to_bytes(), "", grid);
    }
    let Program { ptx, host } = compiler.program(module, entry)?;
    Code::new(ptx.text().as_bytes(), &host.map(|host| host.to_string()).unwrap_or_default(), grid)
}

/// Finds the winner, and says how that went.
pub(super) fn search<C: Candidates>(job: &Job, candidates: &C) -> Result<Winner> {
    let (flags, signature) = (job.flags, job.entry.signature().clone());
    let expected = flags.expect.as_ref().map(|folder| job.read_expected(folder)).transpose()?;
    let limits = Limits {
        budget: flags.budget,
        candidates: flags.candidates.map_or(C::COUNT, usize::from),
        batch: thread::available_parallelism().map_or(1, usize::from),
        needs_default: expected.is_none(),
    };
    let setup = Setup {
        tolerance: flags.rtol.unwrap_or_else(|| default_tolerance(output_types(&signature))),
        signature,
        on_gpu: job.gpu.is_some(),
        threads: flags.run.threads,
        cold: flags.run.cold,
        runs: flags.run.repeat.get(),
    };
    let all = candidates.space().by_promise(Vec::new()).filter(|point| candidates.allows(point));
    let progress =
        Progress::new(all.take(limits.candidates.saturating_add(1)).count(), limits.candidates, flags.verbose);
    let runner = Runner::new(setup, &job.arguments, expected.unwrap_or_default(), flags.time_limit);
    let mut bench = Bench { job, candidates, runner, progress };
    let winner = tune::search(candidates.space(), &mut bench, &limits)?;
    bench.progress.finish();
    if bench.runner.is_blind() {
        let warning =
            Diagnostic::warning("the kernel changes none of these arguments, so a wrong candidate may look right");
        console::report(
            &warning.help("give it inputs that are not all zero, and outputs that do not hold its results"),
            None,
        );
    }
    Ok(winner)
}

struct Bench<'a, C> {
    job: &'a Job<'a>,
    candidates: &'a C,
    runner: Runner<'a>,
    progress: Progress,
}

impl<C: Candidates> tune::Bench for Bench<'_, C> {
    type Code = Code;

    fn allows(&self, point: &Point) -> bool {
        self.candidates.allows(point)
    }

    fn compile(&mut self, points: &[Point]) -> Vec<Result<Code>> {
        let codes = all_at_once(points, |point| self.candidates.compile(point));
        // If that fails, each is loaded by itself when its turn comes, and only the culprit takes the blame.
        let _ = self.runner.load(&codes.iter().flatten().collect::<Vec<_>>());
        codes
    }

    fn check(&mut self, code: &Code) -> Result<f64, Failure> {
        self.runner.check(code)
    }

    fn time(&mut self, code: &Code, duration: Duration) -> Result<f64, Failure> {
        self.runner.time(code, Some(duration))
    }

    fn elapsed(&self) -> Duration {
        self.job.start.elapsed()
    }

    fn observe(&mut self, trial: &Trial) {
        self.progress.show(trial, &self.candidates.describe(&trial.point));
    }
}
