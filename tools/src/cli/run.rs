//! `tegula run`.

use std::ffi::OsString;
use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use clap::{Args, ValueEnum};
use tegula_ir::{Ir, Registry, Result};
use tegula_runtime::cpu::{self, Kernel, Launch};
use tegula_runtime::{Argument, Buffer, Scalar, npy};

use super::{ProgramFlags, create_folder, unsupported, wrong_usage};
use crate::Stage;
use crate::console::{self, Source, diagnostic};
use crate::{Compiler, Entry, Target, interpret};

/// Runs a kernel on numbers and `.npy` files, and prints what it returns
#[derive(Args)]
pub(super) struct Flags {
    /// Tegula's IR or Triton's TTIR, at any stage; `-` is standard input
    file: PathBuf,
    /// Where to run
    #[arg(long, default_value = "cpu")]
    device: Device,
    /// The processor to compile for; with a GPU, `interp` runs the code of its threads
    #[arg(long, default_value = "cpu")]
    target: Target,
    #[command(flatten)]
    program: ProgramFlags,
    /// The number of programs along each axis
    #[arg(long, value_name = "X[,Y[,Z]]", default_value = "1", value_parser = parse_grid)]
    grid: [u32; 3],
    /// The most threads to run the grid on; by default, one for each core
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Run N times, each from the given inputs
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZeroUsize,
    /// Write each buffer to `DIR/arg<position>.npy` after the run
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Write `compile_seconds` and `run_seconds` to FILE, as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[arg(long, hide = true)]
    autoschedule: bool,
    #[arg(long, hide = true)]
    block: Option<String>,
    #[arg(long, hide = true)]
    shared_bytes: Option<String>,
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
    #[value(hide = true)]
    Sim,
    #[value(hide = true)]
    Cuda,
}

fn parse_grid(text: &str) -> Result<[u32; 3], String> {
    let (mut grid, mut sizes) = ([1; 3], text.split(','));
    for (slot, size) in grid.iter_mut().zip(&mut sizes) {
        let parsed = size.trim().parse::<i32>().ok().and_then(|size| size.try_into().ok());
        *slot = parsed.ok_or_else(|| format!("`{size}` is not a whole number from 0 to {}", i32::MAX))?;
    }
    sizes.next().map_or(Ok(grid), |_| Err("a grid has at most three axes".into()))
}

pub(super) fn main(registry: &Registry, flags: &Flags) -> ExitCode {
    let requested = [
        ("--device sim", flags.device == Device::Sim),
        ("--device cuda", flags.device == Device::Cuda),
        ("--autoschedule", flags.autoschedule),
        ("--block", flags.block.is_some()),
        ("--shared-bytes", flags.shared_bytes.is_some()),
    ];
    if let Some((feature, _)) = requested.iter().find(|(_, is_requested)| *is_requested) {
        return unsupported(feature);
    } else if flags.target.is_gpu() && flags.device == Device::Cpu {
        let advice = "`--device interp` runs its threads, and `tegula compile` writes its PTX";
        return wrong_usage(format!("`--target {}` cannot run on the CPU; {advice}", flags.target));
    }
    match Source::read(&flags.file) {
        Ok(source) => console::finish(run(registry, flags, &source), Some(&source)),
        Err(error) => console::finish(Err(error), None),
    }
}

/// A program that is ready for its device.
enum Executable {
    Native(Kernel),
    Interpreted(Box<Ir>),
}

impl Executable {
    /// Runs it once, and gives its results and the seconds that it took.
    fn time(&self, entry: &Entry, arguments: &mut [Argument], launch: &Launch) -> Result<(Vec<Scalar>, f64)> {
        if let Self::Native(_) = self {
            cpu::exit_on_fault();
            launch.warm_up();
        }
        let start = Instant::now();
        let results = match self {
            Self::Native(kernel) => kernel.launch(arguments, launch, &mut io::stdout()).map_err(diagnostic)?,
            Self::Interpreted(module) => interpret(module, entry, arguments, launch.grid, &mut io::stdout())?,
        };
        Ok((results, start.elapsed().as_secs_f64()))
    }
}

fn run(registry: &Registry, flags: &Flags, source: &Source) -> Result {
    let start = Instant::now();
    let mut module = flags.program.parse(registry, source)?;
    let entry = Entry::select(registry, &mut module, flags.program.entry.as_deref())?;
    let parsing = start.elapsed();
    // A wrong argument should not have to wait for the compiler.
    let mut arguments = entry.parse_arguments(&flags.arguments)?;
    let start = Instant::now();
    let executable = match flags.device {
        Device::Interp if flags.target.is_gpu() => {
            Compiler::new(registry, flags.target).lower(&mut module, Stage::Threads)?;
            Executable::Interpreted(Box::new(module))
        }
        Device::Interp => Executable::Interpreted(Box::new(module)),
        _ => Executable::Native(Compiler::new(registry, flags.target).load(module, &entry)?),
    };
    let compile_seconds = (parsing + start.elapsed()).as_secs_f64();

    let launch = Launch { grid: flags.grid, threads: flags.threads };
    let mut inputs = if flags.repeat.get() > 1 { copy_buffers(&arguments)? } else { Vec::new() };
    let (mut results, seconds) = executable.time(&entry, &mut arguments, &launch)?;
    let mut run_seconds = vec![seconds];
    // Restoring a buffer that the kernel only reads would push it out of the cache for nothing.
    inputs.retain(|(position, input)| arguments[*position].as_buffer() != Some(input));
    for _ in 1..flags.repeat.get() {
        restore(&mut arguments, &inputs);
        let seconds;
        (results, seconds) = executable.time(&entry, &mut arguments, &launch)?;
        run_seconds.push(seconds);
    }

    console::write("-".as_ref(), results.iter().map(|result| format!("{result}\n")).collect::<String>().as_bytes())?;
    flags.save.iter().try_for_each(|folder| save(folder, &arguments))?;
    let report = serde_json::json!({ "compile_seconds": compile_seconds, "run_seconds": run_seconds });
    flags.report.iter().try_for_each(|path| console::write(path, format!("{report:#}\n").as_bytes()))
}

fn buffers(arguments: &[Argument]) -> impl Iterator<Item = (usize, &Buffer)> {
    arguments.iter().enumerate().filter_map(|(position, argument)| Some((position, argument.as_buffer()?)))
}

fn copy_buffers(arguments: &[Argument]) -> Result<Vec<(usize, Buffer)>> {
    buffers(arguments).map(|(position, buffer)| Ok((position, buffer.try_clone().map_err(diagnostic)?))).collect()
}

fn restore(arguments: &mut [Argument], inputs: &[(usize, Buffer)]) {
    for (position, input) in inputs {
        if let Argument::Buffer(buffer) = &mut arguments[*position] {
            buffer.bytes_mut().copy_from_slice(input.bytes());
        }
    }
}

fn save(folder: &Path, arguments: &[Argument]) -> Result {
    create_folder(folder)?;
    let write = |(position, buffer)| npy::write(&folder.join(format!("arg{position}.npy")), buffer);
    buffers(arguments).try_for_each(write).map_err(diagnostic)
}
