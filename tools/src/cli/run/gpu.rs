//! A run on `sim` or `cuda`: the buffers go to the device, the kernel is launched between events, and they come back.

use serde_json::json;
use tegula_ir::{Diagnostic, Registry, Result};
use tegula_runtime::gpu::{self, Architecture, Device, Kernel, Launch, Profile, Properties};
use tegula_runtime::{Argument, Contract};

use super::resident::Resident;
use super::variants::{Ready, Variants};
use super::{Compiling, Flags, Outcome, Report, launches};
use crate::Target;
use crate::console::Source;
use crate::gpu::{Program, Ptx};

/// The simulator's GPU, unless `--target` or the PTX asks for a later one.
const SIMULATED_CAPABILITY: u32 = 80;

pub(super) fn run(registry: &Registry, flags: &Flags, source: &Source) -> Result<Outcome> {
    let device = open_for(flags, source)?;
    if source.is_ptx() {
        let (entry, contract) = (flags.program.entry.as_deref(), &Contract::default());
        return run_ptx(&device, &Ptx::given(source), entry, contract, Compiling::default(), flags);
    }
    let variants = Variants::new(registry, flags, source, choose_target(&device, flags.target)?)?;
    let Ready { code: Program { ptx, host }, entry, arguments, grid, mut compiling } =
        variants.prepare(Some(device.properties()), |compiler, module, entry| compiler.program(module, entry))?;
    if let Some(module) = host {
        return launches::run(&device, Ready { code: (module, ptx), entry, arguments, grid, compiling }, flags);
    }
    let kernel = compiling.step(|| ptx.load(&device, Some(&entry.signature().name)))?;
    repeat(&device, &ptx, kernel, arguments, grid, compiling, flags)
}

/// Runs a kernel that is compiled already, on the arguments that its record asks for.
pub(super) fn run_ptx(
    device: &Device,
    ptx: &Ptx,
    entry: Option<&str>,
    contract: &Contract,
    mut compiling: Compiling,
    flags: &Flags,
) -> Result<Outcome> {
    let kernel = compiling.step(|| ptx.load(device, entry))?;
    let arguments = kernel.record().parse_arguments(&flags.arguments).map_err(|error| ptx.explain(&error))?;
    let grid = flags.grid_by(contract, &arguments)?;
    repeat(device, ptx, kernel, arguments, grid, compiling, flags)
}

fn repeat(
    device: &Device,
    ptx: &Ptx,
    kernel: Kernel,
    mut arguments: Vec<Argument>,
    grid: [u32; 3],
    compiling: Compiling,
    flags: &Flags,
) -> Result<Outcome> {
    let (run_seconds, profile) =
        time(device, &kernel, &mut arguments, grid, flags).map_err(|error| ptx.explain(&error))?;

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
        return Device::cuda(0).map_err(explain);
    }
    let earliest = declared.map_or(0, Architecture::capability).max(SIMULATED_CAPABILITY);
    Ok(Device::simulator(flags.target.and_then(Target::capability).unwrap_or(earliest)))
}

/// What the flags' device is compiled for, and what it is.
pub(super) fn describe(flags: &Flags) -> Result<(Target, Properties)> {
    let device = open(flags, None)?;
    Ok((choose_target(&device, flags.target)?, device.properties().clone()))
}

/// An error that has no place in any PTX.
pub(super) fn explain(error: gpu::Error) -> Diagnostic {
    error.help().into_iter().fold(Diagnostic::new(&error.cause().message), Diagnostic::help)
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
fn time(
    device: &Device,
    kernel: &Kernel,
    arguments: &mut [Argument],
    grid: [u32; 3],
    flags: &Flags,
) -> gpu::Result<(Vec<f64>, Option<Profile>)> {
    let resident = Resident::new(device, kernel, arguments, flags.repeat.get() > 1, flags.cold)?;
    let mut launch = Launch::new(grid);
    (launch.block, launch.shared_bytes, launch.host_threads) = (flags.block, flags.shared_bytes, flags.threads);
    let timed = resident.time(kernel, &launch, arguments, flags.repeat.get())?;
    flags.save.iter().try_for_each(|_| resident.download(arguments)).map(|()| timed)
}
