//! The real bench: the compiler on all cores, a child process, and the clock on the wall.

use std::thread;
use std::time::Duration;

use tegula_ir::{Diagnostic, Ir, Result};
use tegula_service as service;

use super::Job;
use super::progress::Progress;
use super::runner::{Code, Runner, Setup, output_types};
use crate::cli::batch;
use crate::gpu::Program;
use crate::tune::{self, Failure, Flaw, Limits, Point, Space, Trial, Winner, default_tolerance};
use crate::{Compiler, Entry, console};

/// What the points of a space stand for.
pub(super) trait Candidates: Sync {
    /// How many to try, unless `--candidates` says.
    const COUNT: usize;

    fn space(&self) -> &Space;

    fn allows(&self, _: &Point) -> bool {
        true
    }

    fn compile(&self, point: &Point) -> Result<Code, Failure>;

    /// What the user knows it by.
    fn describe(&self, point: &Point) -> String;
}

/// `compiler` must be this candidate's own, since it is asked what went wrong.
pub(super) fn compile(compiler: &Compiler, module: Ir, entry: &Entry, grid: [u32; 3]) -> Result<Code, Failure> {
    let code = if compiler.target().is_gpu() {
        compiler.program(module, entry).and_then(|Program { ptx, host }| {
            Code::new(ptx.text().as_bytes(), &host.map(|host| host.to_string()).unwrap_or_default(), grid)
        })
    } else {
        compiler.code(module, entry).and_then(|bundle| Code::new(&bundle.to_bytes(), "", grid))
    };
    let flaw = match compiler.service_error() {
        None => Flaw::Unfit,
        Some(service::Error::Failed { .. }) => Flaw::Crashes,
        Some(_) => Flaw::Untried,
    };
    code.map_err(|cause| Failure { flaw, cause })
}

/// Finds the winner, and says how that went. It also gives whether the arguments could have shown a wrong result.
pub(super) fn search<C: Candidates>(job: &Job, candidates: &C) -> Result<(Winner, bool)> {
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
    let is_checked = !bench.runner.is_blind();
    if !is_checked {
        let warning =
            Diagnostic::warning("the kernel changes none of these arguments, so a wrong candidate may look right");
        console::report(
            &warning.help("give it inputs that are not all zero, and outputs that do not hold its results"),
            None,
        );
    }
    Ok((winner, is_checked))
}

struct Bench<'a, C> {
    job: &'a Job<'a>,
    candidates: &'a C,
    runner: Runner<'a>,
    progress: Progress,
}

/// One kill may be chance, as when the system is short of memory.
fn again_if_killed(mut run: impl FnMut() -> Result<f64, Failure>) -> Result<f64, Failure> {
    run().or_else(|failure| if failure.flaw == Flaw::Killed { run() } else { Err(failure) })
}

impl<C: Candidates> tune::Bench for Bench<'_, C> {
    type Code = Code;

    fn allows(&self, point: &Point) -> bool {
        self.candidates.allows(point)
    }

    fn compile(&mut self, points: &[Point]) -> Vec<Result<Code, Failure>> {
        let compile = |point: &Point| batch::contain(&self.job.source.name, || self.candidates.compile(point));
        let codes = batch::map(points, points.len(), compile);
        // If that fails, each is loaded by itself when its turn comes, and only the culprit takes the blame.
        let _ = self.runner.load(&codes.iter().flatten().collect::<Vec<_>>());
        codes
    }

    fn check(&mut self, code: &Code) -> Result<f64, Failure> {
        again_if_killed(|| self.runner.check(code))
    }

    fn time(&mut self, code: &Code, duration: Duration) -> Result<f64, Failure> {
        again_if_killed(|| self.runner.time(code, Some(duration)))
    }

    fn elapsed(&self) -> Duration {
        self.job.start.elapsed()
    }

    fn observe(&mut self, trial: &Trial) {
        self.progress.show(trial, &self.candidates.describe(&trial.point));
    }
}
