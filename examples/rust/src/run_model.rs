//! Runs an exported model on `.npy` files, on a machine that need have no compiler and no Python.
//!
//! ```sh
//! cargo run --release -p add-vectors --bin run-model -- model.bundle cpu x.npy
//! ```

use std::env;
use std::error::Error;
use std::ffi::OsString;
use std::process::ExitCode;

use tegula_runtime::gpu::Device;
use tegula_runtime::{Buffer, Model, npy};

/// The most numbers that are shown of an output.
const SHOWN: usize = 8;

fn main() -> ExitCode {
    let words: Vec<_> = env::args_os().skip(1).collect();
    let [path, device, inputs @ ..] = &words[..] else {
        eprintln!("usage: run-model BUNDLE cpu|sim|cuda INPUT.npy...");
        return ExitCode::from(2);
    };
    if let Err(error) = Model::read(path).map_err(Into::into).and_then(|model| run(&model, device.to_str(), inputs)) {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(model: &Model, device: Option<&str>, paths: &[OsString]) -> Result<(), Box<dyn Error>> {
    let inputs: Vec<Buffer> = paths.iter().map(|path| npy::read(path.as_ref())).collect::<Result<_, _>>()?;
    let outputs = match device {
        Some("cpu") => model.run(&inputs)?,
        Some("sim") => model.run_on(&Device::simulator(80), &inputs)?,
        Some("cuda") => model.run_on(&Device::cuda(0)?, &inputs)?,
        _ => return Err("the devices are cpu, sim and cuda".into()),
    };
    for (ty, output) in model.outputs().iter().zip(&outputs) {
        match output.as_slice::<f32>() {
            Ok(numbers) => println!("{ty}, starting {:?}", &numbers[..numbers.len().min(SHOWN)]),
            Err(_) => println!("{ty}"),
        }
    }
    Ok(())
}
