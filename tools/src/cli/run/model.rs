//! A run of a bundle that holds a model, which gives new arrays rather than changing its arguments.

use std::process::ExitCode;
use std::time::Instant;

use serde_json::json;
use tegula_ir::Result;
use tegula_runtime::program::Place;
use tegula_runtime::{Buffer, Model, npy};

use super::{Compiling, Flags, Report, gpu};
use crate::cli::{create_folder, first_given, wrong_usage};
use crate::console::{self, Input, diagnostic};

pub(super) fn main(flags: &Flags, input: &Input) -> ExitCode {
    let for_kernels = [
        ("--entry", flags.program.entry.is_some()),
        ("--grid", flags.grid.is_some()),
        ("--profile", flags.profile),
        ("--cold", flags.cold),
    ];
    match first_given(for_kernels) {
        Some(flag) => wrong_usage(format!("`{flag}` is for a kernel, but this bundle holds a model")),
        None => console::finish(run(flags, input), None),
    }
}

fn run(flags: &Flags, input: &Input) -> Result {
    let mut compiling = Compiling::default();
    let mut model = compiling.step(|| input.to_model())?;
    if let Some(target) = flags.target {
        model = model.for_target(&target.to_string()).map_err(diagnostic)?;
    }
    let place = open(flags, &model)?;
    let (target, program) = model.best_at(&place).map_err(diagnostic)?;
    let inputs = flags.arguments.iter().map(|path| npy::read(path.as_ref()).map_err(diagnostic));
    let inputs: Vec<Buffer> = inputs.collect::<Result<_>>()?;

    let (mut outputs, mut run_seconds) = (Vec::new(), Vec::new());
    for _ in 0..flags.repeat.get() {
        let start = Instant::now();
        outputs = model.run_at(&place, &inputs, flags.threads).map_err(diagnostic)?;
        run_seconds.push(start.elapsed().as_secs_f64());
    }

    if let Some(folder) = &flags.save {
        create_folder(folder)?;
        let write = |(position, output)| npy::write(&folder.join(format!("output{position}.npy")), output);
        outputs.iter().enumerate().try_for_each(write).map_err(diagnostic)?;
    }
    let mut report = Report::new(compiling, run_seconds);
    report.add("target", json!(target));
    report.add("launches", json!(program.launches()));
    report.write(flags)
}

fn open(flags: &Flags, model: &Model) -> Result<Place> {
    if !flags.runs_ptx() {
        return Ok(Place::Host);
    }
    let codes = model.programs().iter().filter_map(|(_, program)| program.executables().next()?.code().as_gpu());
    let earliest = codes.filter_map(|code| code.architecture()).min_by_key(|architecture| architecture.capability());
    gpu::open(flags, earliest).map(Place::Gpu)
}
