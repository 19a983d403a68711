//! A run of a bundle, which needs no compiler.

use std::process::ExitCode;

use serde_json::json;
use tegula_ir::Result;
use tegula_runtime::Bundle;
use tegula_runtime::bundle::Code;

use super::host::{self, Executable};
use super::{Compiling, Device, Flags, Outcome, gpu, model};
use crate::cli::wrong_usage;
use crate::console::{self, Input, diagnostic};
use crate::gpu::Ptx;

pub(super) fn main(flags: &Flags, input: &Input) -> ExitCode {
    if flags.device == Device::Interp {
        return wrong_usage("a bundle has only compiled code, so `--device interp` needs the file that it came from");
    } else if let Some(flag) = flags.given_for_compiling().or(flags.given_for_ptx()) {
        return wrong_usage(format!("`{flag}` cannot change a bundle, which is compiled already"));
    } else if input.is_model() {
        return model::main(flags, input);
    }
    console::finish(run(flags, input).and_then(|ran| ran.write(flags)), None)
}

fn run(flags: &Flags, input: &Input) -> Result<Outcome> {
    let mut compiling = Compiling::default();
    let mut bundle = compiling.step(|| input.to_bundle())?;
    if let Some(target) = flags.target {
        bundle = bundle.for_target(&target.to_string()).map_err(diagnostic)?;
    }
    let run = if flags.runs_ptx() { on_gpu } else { on_cpu };
    let (mut outcome, target) = run(flags, &bundle, compiling)?;
    outcome.report.add("target", json!(target));
    Ok(outcome)
}

fn on_cpu<'b>(flags: &Flags, bundle: &'b Bundle, mut compiling: Compiling) -> Result<(Outcome, &'b str)> {
    let explain = |error| match bundle.codes().iter().all(|code| code.as_gpu().is_some()) {
        true => diagnostic(error).help("run it with `--device sim` or `--device cuda`"),
        false => diagnostic(error),
    };
    let code = compiling.step(|| bundle.best_here(flags.program.entry.as_deref())).map_err(explain)?;
    let kernel = compiling.step(|| code.load()).map_err(diagnostic)?;
    let arguments = code.signature.parse_arguments(&flags.arguments).map_err(diagnostic)?;
    let grid = flags.grid_by(&code.contract, &arguments)?;
    Ok((host::repeat(&Executable::Native(kernel), arguments, grid, compiling, flags)?, &code.target))
}

fn on_gpu<'b>(flags: &Flags, bundle: &'b Bundle, compiling: Compiling) -> Result<(Outcome, &'b str)> {
    let architectures = bundle.codes().iter().filter_map(Code::as_gpu).filter_map(|code| code.architecture());
    let device = gpu::open(flags, architectures.min_by_key(|architecture| architecture.capability()))?;
    let code = bundle.best_on(&device, flags.program.entry.as_deref()).map_err(diagnostic)?;
    let ptx = Ptx::compiled(&code.entry, code.ptx.clone());
    Ok((gpu::run_ptx(&device, &ptx, Some(&code.entry), &code.contract, compiling, flags)?, &code.target))
}
