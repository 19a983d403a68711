//! Users keep bundles, so these must run for as long as version 1 is read. Never make them again: if one fails, the
//! format or an object's contract with the runtime has changed, and that needs a new version.
//!
//! ```sh
//! tegula compile version_1.mlir --target x86-64-v3,aarch64 --emit bundle -o version_1.bundle \
//!     --schedule version_1.schedule
//! tegula compile version_1_grid.mlir --target x86-64-v3,aarch64,sm_80 --emit bundle -o version_1_grid.bundle
//! ```

use std::io;

use tegula::runtime::gpu::{self, Device};
use tegula::runtime::{Argument, Buffer, Bundle, DType, Scalar, cpu};

const FUNCTIONS: &[u8] = include_bytes!("version_1.bundle");
const GRID: &[u8] = include_bytes!("version_1_grid.bundle");

fn load(bytes: &[u8], entry: &str) -> cpu::Kernel {
    Bundle::from_bytes(bytes).unwrap().load(Some(entry)).unwrap()
}

#[test]
fn they_are_written_as_they_were() {
    for bytes in [FUNCTIONS, GRID] {
        assert!(Bundle::from_bytes(bytes).unwrap().to_bytes() == bytes);
    }
}

/// Only a faulty writer gets such an object past the checksum. It is linked, but never run.
#[test]
fn no_damage_to_an_object_makes_the_loader_panic() {
    let bundle = Bundle::from_bytes(FUNCTIONS).unwrap();
    let (code, mut refusals) = (bundle.best_here(Some("services")).unwrap(), 0);
    for position in 0..code.object.len() {
        for mask in [0x01, 0x80, 0xff] {
            let mut damaged = code.clone();
            damaged.object[position] ^= mask;
            refusals += usize::from(damaged.load().is_err());
        }
    }
    assert!(refusals > 0);
}

#[test]
fn scalars_and_results_are_in_their_slots() {
    let half = |text| Scalar::parse(DType::F16, text).unwrap();
    let mut arguments = [true.into(), (-3i8).into(), half("1.25").into(), 0f64.into(), 2i64.into()];
    let results = load(FUNCTIONS, "scalars").launch(&mut arguments, &cpu::Launch::default(), &mut io::sink());
    assert_eq!(results, Ok(vec![27i32.into(), 1f64.into(), half("2.5")]));
}

#[test]
fn the_runtime_allocates_copies_shares_loops_prints_and_fails() {
    let (kernel, launch, mut printed) = (load(FUNCTIONS, "services"), cpu::Launch::default(), Vec::new());
    let mut arguments = [Buffer::from_slice(&[2, 3], &[1f32, 2.5, 3.0, 4.0, 5.0, 6.0]).unwrap().into()];
    kernel.launch(&mut arguments, &launch, &mut printed).unwrap();
    assert_eq!(arguments[0].as_slice(), Ok(&[2.5f32, 2.5, 2.5, 5.0, 5.0, 5.0][..]));
    assert_eq!(printed, b"( 2.5, 2.5 )\n2\n");

    let mut arguments = [Buffer::zeros(DType::F32, &[2, 1]).unwrap().into()];
    let error = kernel.launch(&mut arguments, &launch, &mut printed).unwrap_err();
    assert!(error.to_string().contains("there is no second column"), "{error}");
}

/// Runs the grid of 3 by 2 programs, with `step` and an array of ones.
fn check_grid(run: impl Fn(&mut [Argument]) -> Result<(), String>) {
    let arguments = |step: i32| [Buffer::from_slice(&[6, 256], &[1i32; 6 * 256]).unwrap().into(), step.into()];
    let mut good = arguments(4);
    run(&mut good).unwrap();
    let expected = [0, 1, 2, 10, 11, 12].map(|id: i32| [1 + 256 + 4 * id; 256]);
    assert_eq!(good[0].as_slice(), Ok(expected.as_flattened()));

    assert!(run(&mut arguments(-4)).unwrap_err().contains("do not meet the requirement"));
    assert!(run(&mut arguments(6)).unwrap_err().contains("a multiple of 4"));
    assert!(run(&mut good[..1]).unwrap_err().contains("takes 2 arguments"));
    let floats = Buffer::zeros(DType::F32, &[6, 256]).unwrap();
    assert!(run(&mut [floats.into(), 4.into()]).unwrap_err().contains("expected the element type i32, but got f32"));
    assert!(run(&mut [16.into(), 4.into()]).unwrap_err().contains("got a number"));
}

#[test]
fn formulas_give_the_grid_and_check_the_arguments() {
    let bundle = Bundle::from_bytes(GRID).unwrap();
    let grid_for = |rows, step: i32| {
        let arguments = [Buffer::zeros(DType::I32, &[rows, 256]).unwrap().into(), step.into()];
        bundle.contract(None).unwrap().grid_for(&arguments).map_err(|error| error.to_string())
    };
    assert_eq!(grid_for(6, 4), Ok(Some([3, 2, 1])));
    let unmet = "the arguments do not meet the requirement `(%step > 0) && ((size(%data) % 768) == 0)`";
    assert_eq!([grid_for(7, 4), grid_for(6, -4)], [Err(unmet.into()), Err(unmet.into())]);
}

#[test]
fn a_grid_runs_on_the_processor() {
    let (kernel, launch) = (load(GRID, "grid"), cpu::Launch::new([3, 2, 1]));
    check_grid(|arguments| kernel.launch(arguments, &launch, &mut io::sink()).map(drop).map_err(|e| e.to_string()));
}

#[test]
fn a_grid_runs_on_the_simulator() {
    let kernel = Bundle::from_bytes(GRID).unwrap().load_on(&Device::simulator(90), None).unwrap();
    let launch = gpu::Launch::new([3, 2, 1]);
    check_grid(|arguments| kernel.run(arguments, &launch, &mut io::sink()).map(drop).map_err(|e| e.to_string()));
}
