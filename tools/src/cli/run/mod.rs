//! `tegula run`.

mod bundle;
mod gpu;
mod host;
mod launches;
mod model;
mod resident;
pub(super) mod tune;
mod variants;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::{Args, ValueEnum};
use serde_json::{Value, json};
use tegula_ir::{Ir, Registry, Result};
use tegula_runtime::{Argument, Buffer, Contract, npy};

use super::schedule::ScheduleFlags;
use super::{GpuFlags, ProgramFlags, create_folder, first_given, given_for_compiling, wrong_usage};
use crate::console::{self, Input, Source, diagnostic};
use crate::tune::Point;
use crate::{Compiler, Entry, Target};

/// Runs a kernel on numbers and `.npy` files, and prints what it returns
#[derive(Args)]
#[group(skip)]
pub(super) struct Flags {
    /// Tegula's IR or Triton's TTIR, at any stage, a bundle, or PTX for `sim` and `cuda`; `-` is standard input
    file: PathBuf,
    /// Where to run
    #[arg(long, default_value = "cpu")]
    device: Device,
    /// The processor to compile for; by default the device's own, and `sm_80` for `sim`. With a GPU, `interp` runs the
    /// code of its threads
    #[arg(long)]
    target: Option<Target>,
    #[command(flatten)]
    program: ProgramFlags,
    #[command(flatten)]
    schedule: ScheduleFlags,
    /// Write the schedule to FILE, to edit it and give it to `--schedule`
    #[arg(long, value_name = "FILE")]
    save_schedule: Option<PathBuf>,
    #[command(flatten)]
    gpu: GpuFlags,
    /// The number of programs along each axis; by default, as the file's `tegula.grid` says, or 1
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_sizes)]
    grid: Option<[u32; 3]>,
    /// Use the default sizes, warps and stages, even if `tegula tune` has found better ones
    #[arg(long)]
    untuned: bool,
    /// What `tegula tune` has just found.
    #[arg(skip)]
    chosen: Option<Point>,
    /// For PTX, the threads of a block; by default, as it requires
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_sizes)]
    block: Option<[u32; 3]>,
    /// For PTX, the bytes of dynamic shared memory; by default, as Tegula recorded in it, or none
    #[arg(long, value_name = "N")]
    shared_bytes: Option<u32>,
    /// The most threads to run the grid on; by default, one for each core
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Run N times, each from the given inputs
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZeroUsize,
    /// Write each buffer to `DIR/arg<position>.npy` after the run, or each output of a model to
    /// `DIR/output<position>.npy`
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Write `compile_seconds`, `cached`, `run_seconds` and the `counters` of `sim` to FILE, as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// On `sim`, print the counters as a table by source line
    #[arg(long)]
    profile: bool,
    /// On `cuda`, clear the GPU's cache before each run
    #[arg(long)]
    cold: bool,
    /// A `.npy` file for each buffer, and a number for each scalar
    #[arg(last = true, value_name = "ARG")]
    arguments: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Device {
    /// Native code, on all cores
    Cpu,
    /// The interpreter, which reports undefined behaviour at its source line
    Interp,
    /// The PTX simulator, which reports faults and races at their source lines, and counts the work
    Sim,
    /// An NVIDIA GPU
    Cuda,
}

fn parse_sizes(text: &str) -> Result<[u32; 3], String> {
    let (mut sizes, mut words) = ([1; 3], text.split(','));
    for (slot, size) in sizes.iter_mut().zip(&mut words) {
        let parsed = size.trim().parse::<i32>().ok().and_then(|size| size.try_into().ok());
        *slot = parsed.ok_or_else(|| format!("`{size}` is not a whole number from 0 to {}", i32::MAX))?;
    }
    words.next().map_or(Ok(sizes), |_| Err("there are at most three axes".into()))
}

impl Flags {
    fn runs_ptx(&self) -> bool {
        matches!(self.device, Device::Sim | Device::Cuda)
    }

    /// Checks the arguments of code that is compiled already, and gives its grid.
    fn grid_by(&self, contract: &Contract, arguments: &[Argument]) -> Result<[u32; 3]> {
        let grid = match self.grid {
            Some(given) => contract.check(arguments).map(|()| given),
            None => contract.grid_for(arguments).map(|grid| grid.unwrap_or([1; 3])),
        };
        grid.map_err(diagnostic)
    }

    /// What is wrong with the flags, whatever the file.
    fn conflict(&self) -> Option<String> {
        let compiles_for_gpu = self.runs_ptx() || self.target.is_some_and(Target::is_gpu);
        Some(match (self.target, self.gpu.given()) {
            (Some(target), _) if target.is_gpu() && self.device == Device::Cpu => {
                format!("`--target {target}` cannot run on the CPU; use `--device sim` or `--device cuda`")
            }
            (Some(target), _) if !target.is_gpu() && self.runs_ptx() => {
                format!("`--target {target}` cannot run on a GPU; use `sm_80` or `sm_90`")
            }
            (_, Some(flag)) if !compiles_for_gpu => format!("`{flag}` needs a GPU, such as `--device sim`"),
            _ if self.profile && self.device != Device::Sim => "`--profile` needs `--device sim`".into(),
            _ if self.cold && self.device != Device::Cuda => "`--cold` needs `--device cuda`".into(),
            _ if self.save_schedule.is_some() && self.schedule.given().is_none() => {
                "`--save-schedule` needs `--autoschedule` or `--schedule`".into()
            }
            _ => return None,
        })
    }

    fn given_for_compiling(&self) -> Option<&'static str> {
        given_for_compiling(&self.program, &self.schedule, &self.gpu)
    }

    fn given_for_ptx(&self) -> Option<&'static str> {
        first_given([("--block", self.block.is_some()), ("--shared-bytes", self.shared_bytes.is_some())])
    }

    /// What is wrong with the flags for this kind of file.
    fn conflict_with(&self, source: &Source) -> Option<String> {
        if source.is_ptx() {
            return Some(format!("`{}` cannot change PTX, which is compiled already", self.given_for_compiling()?));
        }
        let flag = self.given_for_ptx()?;
        Some(format!("`{flag}` is for PTX; for IR the compiler chooses, guided by `--num-warps` and `--num-stages`"))
    }

    /// Reads the file's text. If that fails, or the flags do not suit it, it says so and gives the exit status.
    fn open(&self) -> Result<Source, ExitCode> {
        self.accept(self.read()?)
    }

    fn read(&self) -> Result<Input, ExitCode> {
        self.conflict().map_or(Ok(()), |conflict| Err(wrong_usage(conflict)))?;
        Input::read(&self.file).map_err(|error| console::finish(Err(error), None))
    }

    fn accept(&self, input: Input) -> Result<Source, ExitCode> {
        let source = input.into_source().map_err(|error| console::finish(Err(error), None))?;
        self.conflict_with(&source).map_or(Ok(source), |conflict| Err(wrong_usage(conflict)))
    }

    fn compiler<'r>(&self, registry: &'r Registry, target: Target) -> Compiler<'r> {
        self.program.compiler(registry, target).with_options(self.gpu.options()).with_cores(self.threads)
    }

    /// Schedules the loops of `module` for these arguments, if the flags ask for that.
    fn schedule(&self, compiler: &Compiler, module: &mut Ir, entry: &Entry, arguments: &[Argument]) -> Result {
        if self.schedule.given().is_some() {
            entry.estimate(module, arguments)?;
        }
        let saved = self.schedule.apply(compiler, module)?.zip(self.save_schedule.as_ref());
        saved.map_or(Ok(()), |(schedule, path)| console::write(path, schedule.to_string().as_bytes()))
    }

    fn execute(&self, registry: &Registry, source: &Source) -> Result<Outcome> {
        if self.runs_ptx() { gpu::run(registry, self, source) } else { host::run(registry, self, source) }
    }
}

pub(super) fn main(registry: &Registry, flags: &Flags) -> ExitCode {
    let source = match flags.read() {
        Ok(input) if input.is_bundle() => return bundle::main(flags, &input),
        input => input.and_then(|input| flags.accept(input)),
    };
    match source {
        Ok(source) => console::finish(flags.execute(registry, &source).and_then(|ran| ran.write(flags)), Some(&source)),
        Err(status) => status,
    }
}

/// What it took to get from a file's text to a kernel that is ready to launch.
#[derive(Default)]
struct Compiling {
    time: Duration,
    /// Whether the cache had all that was needed.
    is_cached: bool,
    /// The flags that stand for what `tegula tune` found, if that was used.
    tuned: Option<String>,
}

impl Compiling {
    /// Does a step of the way, and counts its time.
    fn step<T>(&mut self, step: impl FnOnce() -> T) -> T {
        let (start, outcome) = (Instant::now(), step());
        self.time += start.elapsed();
        outcome
    }
}

/// What `--report` writes.
struct Report(Value);

impl Report {
    const VERSION: u32 = 1;

    fn new(compiling: Compiling, run_seconds: Vec<f64>) -> Self {
        Self(json!({
            "version": Self::VERSION,
            "compile_seconds": compiling.time.as_secs_f64(),
            "cached": compiling.is_cached,
            "tuned": compiling.tuned,
            "run_seconds": run_seconds,
        }))
    }

    fn add(&mut self, name: &str, value: Value) {
        self.0[name] = value;
    }

    fn write(&self, flags: &Flags) -> Result {
        flags.report.iter().try_for_each(|path| console::write(path, format!("{:#}\n", self.0).as_bytes()))
    }
}

/// What the last run left.
struct Outcome {
    arguments: Vec<Argument>,
    /// The text for standard output.
    output: String,
    report: Report,
}

impl Outcome {
    fn write(&self, flags: &Flags) -> Result {
        console::write("-".as_ref(), self.output.as_bytes())?;
        self.write_files(flags)
    }

    fn write_files(&self, flags: &Flags) -> Result {
        flags.save.iter().try_for_each(|folder| save(folder, &self.arguments))?;
        self.report.write(flags)
    }
}

fn buffers(arguments: &[Argument]) -> impl Iterator<Item = (usize, &Buffer)> {
    arguments.iter().enumerate().filter_map(|(position, argument)| Some((position, argument.as_buffer()?)))
}

fn saved_path(folder: &Path, position: usize) -> PathBuf {
    folder.join(format!("arg{position}.npy"))
}

fn save(folder: &Path, arguments: &[Argument]) -> Result {
    create_folder(folder)?;
    let write = |(position, buffer)| npy::write(&saved_path(folder, position), buffer);
    buffers(arguments).try_for_each(write).map_err(diagnostic)
}
