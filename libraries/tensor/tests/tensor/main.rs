//! The tensor library as a Rust program uses it. Each op is tested from Python, against NumPy and PyTorch.

mod dispatch;
mod fusion;
mod gradients;
mod random_programs;
mod sparse;
mod traces;

use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use tegula_tensor::{Device, Tensor, ops};

const DEVICES: [Device; 2] = [Device::Cpu, Device::Sim];

static PROCESS: RwLock<()> = RwLock::new(());

/// Every test holds this, or else [`alone`].
fn beside_others() -> RwLockReadGuard<'static, ()> {
    PROCESS.read().unwrap_or_else(PoisonError::into_inner)
}

/// For a test that counts what the process does, or changes its table of ops.
fn alone() -> RwLockWriteGuard<'static, ()> {
    PROCESS.write().unwrap_or_else(PoisonError::into_inner)
}

/// Numbers between -1 and 1 that depend on the shape and the seed alone.
fn sample(shape: &[usize], seed: u64, device: Device) -> Tensor {
    let mut random = fastrand::Rng::with_seed(seed);
    let elements: Vec<f64> = (0..shape.iter().product()).map(|_: usize| random.f64() * 2.0 - 1.0).collect();
    ops::to_device(&Tensor::from_slice(shape, &elements).unwrap(), device).unwrap()
}

#[track_caller]
fn assert_close(got: &Tensor, wanted: &[f64], tolerance: f64) {
    let got: Vec<f64> = got.to_vec().unwrap();
    let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= tolerance * (1.0 + b.abs());
    assert!(got.len() == wanted.len() && got.iter().zip(wanted).all(is_close), "{got:?}\nis not\n{wanted:?}");
}
