//! A run on `cpu` or `interp`, which work on the arguments in place.

use std::borrow::Borrow;
use std::io::{self, Write};
use std::time::Instant;

use tegula_ir::{Ir, Registry, Result};
use tegula_runtime::cpu::{self, Kernel, Launch};
use tegula_runtime::{Argument, Buffer, Scalar};

use super::variants::{Ready, Variants};
use super::{Compiling, Device, Flags, Outcome, Report, buffers};
use crate::console::{Source, diagnostic};
use crate::{Compiler, Entry, Stage, Target, interpret};

/// A program that is ready for its device.
pub(super) enum Executable {
    Native(Kernel),
    Interpreted(Box<(Ir, Entry)>),
}

impl Executable {
    fn new(compiler: &Compiler, mut module: Ir, entry: &Entry, device: Device) -> Result<Self> {
        if device != Device::Interp {
            return compiler.load(module, entry).map(Self::Native);
        } else if compiler.target().is_gpu() {
            compiler.lower(&mut module, Stage::Threads)?;
        }
        Ok(Self::Interpreted(Box::new((module, entry.clone()))))
    }

    /// Runs it once, and gives its results and the seconds that it took.
    fn time(&self, arguments: &mut [Argument], launch: &Launch) -> Result<(Vec<Scalar>, f64)> {
        match self {
            Self::Native(kernel) => {
                cpu::exit_on_fault();
                time_native(kernel, arguments, launch, &mut io::stdout())
            }
            Self::Interpreted(program) => {
                let start = Instant::now();
                let results = interpret(&program.0, &program.1, arguments, launch.grid, &mut io::stdout())?;
                Ok((results, start.elapsed().as_secs_f64()))
            }
        }
    }
}

/// Launches `kernel` on threads that are awake, and gives its results and the seconds that it took.
pub(super) fn time_native(
    kernel: &Kernel,
    arguments: &mut [Argument],
    launch: &Launch,
    output: &mut (dyn Write + Send),
) -> Result<(Vec<Scalar>, f64)> {
    launch.warm_up();
    let start = Instant::now();
    let results = kernel.launch(arguments, launch, output).map_err(diagnostic)?;
    Ok((results, start.elapsed().as_secs_f64()))
}

pub(super) fn run(registry: &Registry, flags: &Flags, source: &Source) -> Result<Outcome> {
    let variants = Variants::new(registry, flags, source, flags.target.unwrap_or(Target::Cpu))?;
    let Ready { code, arguments, grid, compiling, .. } =
        variants.prepare(None, |compiler, module, entry| Executable::new(compiler, module, entry, flags.device))?;
    repeat(&code, arguments, grid, compiling, flags)
}

/// Runs `executable` as often as the flags say.
pub(super) fn repeat(
    executable: &Executable,
    mut arguments: Vec<Argument>,
    grid: [u32; 3],
    compiling: Compiling,
    flags: &Flags,
) -> Result<Outcome> {
    let launch = Launch::new(grid).with_threads(flags.threads);
    let mut inputs = if flags.repeat.get() > 1 { copy_buffers(&arguments)? } else { Vec::new() };
    let (mut results, seconds) = executable.time(&mut arguments, &launch)?;
    let mut run_seconds = vec![seconds];
    // Restoring a buffer that the kernel only reads would push it out of the cache for nothing.
    inputs.retain(|(position, input)| arguments[*position].as_buffer() != Some(input));
    for _ in 1..flags.repeat.get() {
        restore(&mut arguments, &inputs);
        let seconds;
        (results, seconds) = executable.time(&mut arguments, &launch)?;
        run_seconds.push(seconds);
    }
    let output = results.iter().map(|result| format!("{result}\n")).collect();
    Ok(Outcome { arguments, output, report: Report::new(compiling, run_seconds) })
}

fn copy_buffers(arguments: &[Argument]) -> Result<Vec<(usize, Buffer)>> {
    buffers(arguments).map(|(position, buffer)| Ok((position, buffer.try_clone().map_err(diagnostic)?))).collect()
}

/// Copies each of `inputs` to the start of the buffer at its position.
pub(super) fn restore(arguments: &mut [Argument], inputs: &[(usize, impl Borrow<Buffer>)]) {
    for (position, input) in inputs {
        if let Argument::Buffer(buffer) = &mut arguments[*position] {
            let bytes = input.borrow().bytes();
            buffer.bytes_mut()[..bytes.len()].copy_from_slice(bytes);
        }
    }
}
