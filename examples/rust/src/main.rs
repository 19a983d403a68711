//! Adds two vectors with the kernel of `examples/tunable/add.mlir`, on a machine that need have no compiler.
//!
//! ```sh
//! tegula compile examples/tunable/add.mlir --target x86-64-v3,x86-64-v4,sm_80,sm_90 --emit bundle -o add.bundle
//! cargo run --release -p add-vectors -- add.bundle cpu
//! ```

use std::error::Error;
use std::process::ExitCode;
use std::{env, io};

use tegula_runtime::gpu::{self, Device};
use tegula_runtime::{Argument, Buffer, Bundle, DType, cpu};

const SIZE: usize = 3000;

fn main() -> ExitCode {
    let words: Vec<_> = env::args_os().skip(1).collect();
    let [path, device] = &words[..] else {
        eprintln!("usage: add-vectors BUNDLE cpu|sim|cuda");
        return ExitCode::from(2);
    };
    if let Err(error) = Bundle::read(path).map_err(Into::into).and_then(|bundle| add(&bundle, device.to_str())) {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn add(bundle: &Bundle, device: Option<&str>) -> Result<(), Box<dyn Error>> {
    let x: Vec<f32> = (0..SIZE).map(|index| index as f32).collect();
    let mut arguments: [Argument; 4] = [
        Buffer::from_slice(&[SIZE], &x)?.into(),
        Buffer::from_slice(&[SIZE], &[0.5f32; SIZE])?.into(),
        Buffer::zeros(DType::F32, &[SIZE])?.into(),
        (SIZE as i32).into(),
    ];
    let grid = bundle.contract(Some("add"))?.grid_for(&arguments)?.ok_or("the kernel's file has no `tegula.grid`")?;

    let gpu = match device {
        Some("cpu") => None,
        Some("sim") => Some(Device::simulator(80)),
        Some("cuda") => Some(Device::cuda(0)?),
        _ => return Err("the devices are cpu, sim and cuda".into()),
    };
    if let Some(gpu) = gpu {
        bundle.load_on(&gpu, Some("add"))?.run(&mut arguments, &gpu::Launch::new(grid), &mut io::stdout())?;
    } else {
        bundle.load(Some("add"))?.launch(&mut arguments, &cpu::Launch::new(grid), &mut io::stdout())?;
    }

    let sums: &[f32] = arguments[2].as_slice()?;
    let total: f64 = sums.iter().copied().map(f64::from).sum();
    println!("{} sums, from {} to {}, with a total of {total}", sums.len(), sums[0], sums[SIZE - 1]);
    Ok(())
}
