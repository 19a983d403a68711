//! A run on `sim` or `cuda`: the buffers go to the device, the kernel is launched between events, and they come back.

use std::io;

use serde_json::json;
use tegula_ir::{Diagnostic, Registry, Result};
use tegula_runtime::Argument;
use tegula_runtime::gpu::{
    self, Allocation, Architecture, Device, Kernel, Launch, Parameter, Profile, Properties, Stream, Value,
};

use super::launches::{self, Compiled};
use super::{Compiling, Flags, Outcome, Report};
use crate::console::Source;
use crate::gpu::{Program, Ptx};
use crate::{Entry, Target};

/// The simulator's GPU, unless `--target` or the PTX asks for a later one.
const SIMULATED_CAPABILITY: u32 = 80;

/// To clear the cache, so many times its size are written.
const CACHE_SIZES: usize = 4;

pub(super) fn run(registry: &Registry, flags: &Flags, source: &Source) -> Result<Outcome> {
    let (device, mut compiling) = (open_for(flags, source)?, Compiling::default());
    if source.is_ptx() {
        return run_ptx(&device, &Ptx::given(source), flags.program.entry.as_deref(), compiling, flags);
    }
    let (Program { ptx, host }, entry, arguments) = compile(&device, registry, flags, source, &mut compiling)?;
    if let Some(module) = host {
        return launches::run(&device, Compiled { module, entry, ptx, arguments, compiling }, flags);
    }
    let kernel = compiling.step(|| ptx.load(&device, Some(&entry.signature().name)))?;
    repeat(&device, &ptx, kernel, arguments, compiling, flags)
}

/// Runs a kernel that is compiled already, on the arguments that its record asks for.
pub(super) fn run_ptx(
    device: &Device,
    ptx: &Ptx,
    entry: Option<&str>,
    mut compiling: Compiling,
    flags: &Flags,
) -> Result<Outcome> {
    let kernel = compiling.step(|| ptx.load(device, entry))?;
    let arguments = kernel.record().parse_arguments(&flags.arguments).map_err(|error| ptx.explain(&error))?;
    repeat(device, ptx, kernel, arguments, compiling, flags)
}

fn repeat(
    device: &Device,
    ptx: &Ptx,
    kernel: Kernel,
    mut arguments: Vec<Argument>,
    compiling: Compiling,
    flags: &Flags,
) -> Result<Outcome> {
    let (run_seconds, profile) = time(device, &kernel, &mut arguments, flags).map_err(|error| ptx.explain(&error))?;

    let mut report = Report::new(compiling, run_seconds);
    report.add("device", json!(device.properties().name));
    if let Some(usage) = kernel.usage() {
        report.add("registers", json!(usage.registers));
        report.add("local_bytes", json!(usage.local_bytes));
    }
    if let Some(total) = profile.as_ref().map(Profile::total) {
        report.add("counters", total.named().collect());
    }
    drop(kernel);
    device.synchronize().map_err(|error| ptx.explain(&error))?;
    let output = profile.filter(|_| flags.profile).map(|profile| profile.to_string()).unwrap_or_default();
    Ok(Outcome { arguments, output, report })
}

fn open_for(flags: &Flags, source: &Source) -> Result<Device> {
    open(flags, source.is_ptx().then(|| Architecture::of(&source.text)).flatten())
}

/// The flags' device, for code that may have `declared` what it needs.
pub(super) fn open(flags: &Flags, declared: Option<Architecture>) -> Result<Device> {
    if flags.device == super::Device::Cuda {
        return Device::cuda(0)
            .map_err(|error| error.help().into_iter().fold(Diagnostic::new(&error.cause().message), Diagnostic::help));
    }
    let earliest = declared.map_or(0, Architecture::capability).max(SIMULATED_CAPABILITY);
    Ok(Device::simulator(flags.target.and_then(Target::capability).unwrap_or(earliest)))
}

fn compile(
    device: &Device,
    registry: &Registry,
    flags: &Flags,
    source: &Source,
    compiling: &mut Compiling,
) -> Result<(Program, Entry, Vec<Argument>)> {
    let target = choose_target(device, flags.target)?;
    let (mut module, entry) = compiling.step(|| flags.parse(registry, source))?;
    // A wrong argument should not have to wait for the compiler.
    let arguments = entry.parse_arguments(&flags.arguments)?;
    let compiler = compiling.step(|| flags.compiler(registry, target));
    compiling.step(|| flags.schedule(&compiler, &mut module, &entry, &arguments))?;
    let program = compiling.step(|| compiler.program(module, &entry))?;
    compiling.is_cached = compiler.has_only_recalled();
    Ok((program, entry, arguments))
}

/// What the flags' device is compiled for.
pub(super) fn target(flags: &Flags, source: &Source) -> Result<Target> {
    choose_target(&open_for(flags, source)?, flags.target)
}

fn choose_target(device: &Device, wanted: Option<Target>) -> Result<Target> {
    let (best, Properties { name, capability, .. }) = (Target::best_for(device)?, device.properties());
    if wanted == Some(Target::Sm90) && best != Target::Sm90 {
        let error = Diagnostic::new(format!("{name} is sm_{capability}, and only Hopper runs code for sm_90"));
        return Err(error.help(format!("use `--target {best}`")));
    }
    Ok(wanted.unwrap_or(best))
}

/// Gives the seconds of each run and the counters of the last, whose buffers it leaves in `arguments` for `--save`.
///
/// Nothing is waited for until all runs are queued. A GPU is therefore still busy with the copies before a run while
/// the host prepares its launch, and no idle time falls between the events.
fn time(
    device: &Device,
    kernel: &Kernel,
    arguments: &mut [Argument],
    flags: &Flags,
) -> gpu::Result<(Vec<f64>, Option<Profile>)> {
    let (stream, parameters) = (device.stream()?, &kernel.record().parameters);
    let buffers = upload(&stream, parameters, arguments)?;
    let inputs = if flags.repeat.get() > 1 { upload(&stream, parameters, arguments)? } else { Vec::new() };
    let sweep = sweep(device, flags)?;
    let values: Vec<_> = (0..arguments.len()).map(|at| value(parameters[at], &arguments[at], &buffers[at])).collect();
    let mut launch = Launch::new(flags.grid);
    (launch.block, launch.shared_bytes, launch.host_threads) = (flags.block, flags.shared_bytes, flags.threads);

    let (mut events, mut profile) = (Vec::new(), None);
    for _ in 0..flags.repeat.get() {
        let mut pairs = buffers.iter().flatten().zip(inputs.iter().flatten());
        pairs.try_for_each(|(buffer, input)| stream.copy(buffer, input))?;
        sweep.iter().try_for_each(|sweep| stream.fill(sweep, 0))?;
        let start = stream.record()?;
        profile = stream.launch(kernel, &launch, &values, &mut io::stdout())?;
        events.push((start, stream.record()?));
    }
    stream.synchronize()?;
    let seconds = events.iter().map(|(start, end)| end.seconds_since(start)).collect::<gpu::Result<_>>()?;

    for (argument, buffer) in arguments.iter_mut().zip(&buffers).filter(|_| flags.save.is_some()) {
        if let (Argument::Buffer(host), Some(buffer)) = (argument, buffer) {
            stream.download(buffer, 0, host.bytes_mut())?;
        }
    }
    Ok((seconds, profile))
}

/// For `--cold`, the memory whose filling clears the cache.
pub(super) fn sweep(device: &Device, flags: &Flags) -> gpu::Result<Option<Allocation>> {
    flags.cold.then(|| device.allocate("`--cold`", CACHE_SIZES * device.properties().cache_bytes)).transpose()
}

/// A copy on the device of each argument that is passed by its address.
fn upload(stream: &Stream, parameters: &[Parameter], arguments: &[Argument]) -> gpu::Result<Vec<Option<Allocation>>> {
    let upload = |(position, (parameter, argument)): (usize, (&Parameter, &Argument))| {
        let Some(host) = argument.as_buffer().filter(|_| parameter.takes_address()) else { return Ok(None) };
        let buffer = stream.device().allocate(&format!("argument {position}"), host.bytes().len())?;
        stream.upload(&buffer, 0, host.bytes()).map(|()| Some(buffer))
    };
    parameters.iter().zip(arguments).enumerate().map(upload).collect()
}

fn value<'a>(parameter: Parameter, argument: &'a Argument, buffer: &Option<Allocation>) -> Value<'a> {
    match (argument, buffer) {
        (_, Some(buffer)) => Value::Address(buffer.address()),
        (Argument::Scalar(null), None) if matches!(parameter, Parameter::Pointer(_)) => Value::Address(null.bits()),
        (Argument::Scalar(number), None) => Value::Scalar(*number),
        (Argument::Buffer(host), None) => Value::Bytes(host.bytes()),
    }
}
