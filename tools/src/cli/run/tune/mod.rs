//! `tegula tune`: the [search](crate::tune) on the command line, for a kernel's sizes or for a schedule of its loops.

mod bench;
mod progress;
pub(in crate::cli) mod runner;
mod schedules;
mod sizes;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Args;
use tegula_ir::{Diagnostic, Ir, Registry, Result, ensure, limits};
use tegula_runtime::gpu::Properties;
use tegula_runtime::{Argument, npy};

use super::variants::Variants;
use super::{Device, buffers, gpu};
use crate::cli::schedule::ScheduleFlags;
use crate::cli::{first_given, wrong_usage};
use crate::console::{self, Source, diagnostic};
use crate::{Entry, Target};

/// Finds the fastest sizes, warps and stages of a kernel for its arguments, or the fastest schedule of its loops
#[derive(Args)]
pub(in crate::cli) struct Flags {
    /// Start no further candidate after so many seconds
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = parse_seconds)]
    budget: Duration,
    /// The most candidates to try; by default 128, or 32 schedules
    #[arg(long, value_name = "N")]
    candidates: Option<NonZeroUsize>,
    /// The file to write the winner's flags or schedule to; `-` is standard output
    #[arg(short, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// Search even if a winner is remembered
    #[arg(long)]
    again: bool,
    /// Hold results against the files `DIR/arg<position>.npy`, rather than against the default's
    #[arg(long, value_name = "DIR")]
    expect: Option<PathBuf>,
    /// The fraction by which floats may differ; by default, what suits their type
    #[arg(long, value_name = "FRACTION", value_parser = parse_fraction)]
    rtol: Option<f64>,
    /// Discard a candidate if one run takes longer; by default 60 for the first, and then 5 and ten times its time
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    time_limit: Option<Duration>,
    /// List each candidate, and what became of it
    #[arg(long)]
    verbose: bool,
    #[command(flatten)]
    run: super::Flags,
}

fn parse_seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or_else(|| format!("`{text}` is not a number of seconds"))
}

fn parse_fraction(text: &str) -> Result<f64, String> {
    let fraction = text.parse().ok().filter(|fraction: &f64| fraction.is_finite() && *fraction >= 0.0);
    fraction.ok_or_else(|| format!("`{text}` is not a fraction, such as 1e-3"))
}

impl Flags {
    fn conflict(&self) -> Option<&'static str> {
        let run = &self.run;
        first_given([
            (
                "times on `interp` and `sim` say nothing of a machine; use `--device cpu` or `--device cuda`",
                matches!(run.device, Device::Interp | Device::Sim),
            ),
            ("`tune` searches for a schedule; `tegula run --schedule` times a given one", run.schedule.replays()),
            ("`tune` writes its schedule to `-o FILE`", run.save_schedule.is_some()),
            ("`--untuned` is for `tegula run`; `--again` makes `tune` search again", run.untuned),
            ("`--time-limit` must be more than 0", self.time_limit == Some(Duration::ZERO)),
        ])
    }
}

pub(in crate::cli) fn main(registry: &Registry, mut flags: Flags) -> ExitCode {
    match flags.conflict().map_or_else(|| flags.run.open(), |conflict| Err(wrong_usage(conflict))) {
        Ok(source) => console::finish(tune(registry, &mut flags, &source), Some(&source)),
        Err(status) => status,
    }
}

/// What is tuned, and for what.
struct Job<'a> {
    start: Instant,
    flags: &'a Flags,
    source: &'a Source,
    variants: Variants<'a>,
    gpu: Option<Properties>,
    /// The program with its default sizes.
    module: Ir,
    entry: Entry,
    arguments: Vec<Argument>,
}

fn tune(registry: &Registry, flags: &mut Flags, source: &Source) -> Result {
    let job = Job::new(registry, flags, source)?;
    let is_tile_kernel = has_tile_ops(&job.module);
    let has_choices = job.variants.has_sizes() || is_tile_kernel && job.variants.space.has_choices();
    let text = if has_choices && flags.run.schedule.given().is_none() {
        let (point, text) = sizes::tune(&job)?;
        flags.run.chosen = Some(point);
        text
    } else {
        let plan = schedules::tune(&job)?.ok_or_else(|| job.nothing_to_search(is_tile_kernel))?;
        flags.run.schedule = ScheduleFlags::replaying(plan.schedule().clone());
        plan.to_string()
    };
    if flags.run.save.is_some() || flags.run.report.is_some() {
        flags.run.execute(registry, source)?.write_files(&flags.run)?;
    }
    console::write(&flags.output, text.as_bytes())
}

impl<'a> Job<'a> {
    fn new(registry: &'a Registry, flags: &'a Flags, source: &'a Source) -> Result<Self> {
        let (start, run) = (Instant::now(), &flags.run);
        // The device is closed again, since a GPU may take only one process at a time.
        let (target, gpu) = match run.runs_ptx() {
            true => gpu::describe(run).map(|(target, gpu)| (target, Some(gpu)))?,
            false => (run.target.unwrap_or(Target::Cpu), None),
        };
        ensure!(target.is_gpu() || target.runs_here(), "this machine's processor cannot run code for {target}");
        let variants = Variants::new(registry, run, source, target)?;
        let (module, entry) = variants.parse(&variants.space.default_point())?;
        let arguments = entry.parse_arguments(&run.arguments)?;
        Ok(Self { start, flags, source, variants, gpu, module, entry, arguments })
    }

    fn nothing_to_search(&self, is_tile_kernel: bool) -> Diagnostic {
        let name = &self.entry.signature().name;
        if !is_tile_kernel || self.flags.run.schedule.given().is_some() {
            return Diagnostic::new(format!("`@{name}` has no loops that a schedule would speed up"));
        }
        Diagnostic::new(format!("`@{name}` has no sizes left to choose from")).help(
            "name one with `// tegula.constant BLOCK = 1024, 256, 4096`, use it as in `tensor<${BLOCK}xf32>`,\n\
             and let the grid follow it: `// tegula.grid cdiv(%size, BLOCK)`",
        )
    }

    /// The buffers in `folder`, by position. It need not have them all.
    fn read_expected(&self, folder: &Path) -> Result<BTreeMap<usize, Argument>> {
        let mut expected = BTreeMap::new();
        for (position, input) in buffers(&self.arguments) {
            let path = super::saved_path(folder, position);
            let Some(buffer) = path.exists().then(|| npy::read(&path)).transpose().map_err(diagnostic)? else {
                continue;
            };
            let [has, needs] =
                [&buffer, input].map(|buffer| format!("{} of shape {:?}", buffer.dtype(), buffer.shape()));
            ensure!(has == needs, "`{}` holds {has}, but argument {position} is {needs}", path.display());
            expected.insert(position, buffer.into());
        }
        ensure!(!expected.is_empty(), "`{}` has no file `arg<position>.npy` for any of the buffers", folder.display());
        Ok(expected)
    }
}

fn has_tile_ops(ir: &Ir) -> bool {
    ir.walk(ir.root()).any(|op| ir.name(op).starts_with("tile."))
        || ir.children().any(|child| limits::recurse(|| has_tile_ops(child)))
}
