//! The runtime as a library uses it: buffers that last, several streams and threads, and memory that another owns.

#![allow(unsafe_code, reason = "borrowing memory and streams is part of what is tested")]

use std::{env, io, thread};

use tegula::runtime::gpu::{Device, Kernel, Launch, Value};
use tegula::runtime::{Buffer, DType, Scalar};
use tegula::{Compiler, Entry, GpuOptions, Target};

use crate::{MOCKED, floats, multiples, workspace};

fn compile_add(device: &Device) -> Kernel {
    let registry = tegula::standard();
    let mut module = registry.parse(include_str!("../../../examples/add.mlir"), "add.mlir").unwrap();
    let entry = Entry::select(&registry, &mut module, None).unwrap();
    let mut options = GpuOptions::default();
    options.warps = Some(8);
    let compiler = Compiler::new(&registry, Target::best_for(device).unwrap()).with_options(options);
    compiler.load_on(device, module, &entry).unwrap()
}

fn exercise(device: &Device) {
    let (kernel, stream) = (compile_add(device), device.stream().unwrap());
    assert_eq!(kernel.record().block, Some([256, 1, 1]));
    let [x, sum] = ["x", "sum"].map(|name| device.allocate(name, 64).unwrap());
    let bytes: Vec<_> = multiples(1.0, 0..16).into_iter().flat_map(f32::to_le_bytes).collect();
    stream.upload(&x, 0, &bytes).and_then(|()| stream.fill(&sum, 0)).unwrap();
    let [from, to] = [&x, &sum].map(|buffer| Value::Address(buffer.address()));
    let arguments = [from, to, to, Value::Scalar(Scalar::from_bits(DType::I32, 16))];
    let add = |stream: &tegula::runtime::gpu::Stream| {
        stream.launch(&kernel, &Launch::new([1; 3]), &arguments, &mut io::sink()).and_then(|_| stream.record())
    };

    let first = add(&stream).unwrap();
    // SAFETY: zero is the default stream.
    let other = unsafe { device.borrow_stream(0) };
    let second = thread::scope(|scope| scope.spawn(|| other.wait_for(&first).and_then(|()| add(&other))).join());
    let second = second.unwrap().unwrap();
    assert!(second.seconds_since(&first).unwrap() > 0.0);

    // SAFETY: these bytes are the second half of `sum`.
    let half = unsafe { device.borrow_memory(sum.address() + 32, 32) };
    let mut last = [0; 16];
    stream.download(&half, 16, &mut last).unwrap();
    assert_eq!(floats(&last), multiples(2.0, 12..16));

    let vector = || Buffer::from_slice(&[16], &multiples(1.0, 0..16)).unwrap().into();
    let mut on_host = [vector(), vector(), vector(), 16.into()];
    kernel.run(&mut on_host, &Launch::new([1; 3]), &mut io::sink()).unwrap();
    assert_eq!(on_host[2].as_slice(), Ok(&multiples(2.0, 0..16)[..]));

    let message = stream.download(&half, 17, &mut last).unwrap_err().to_string();
    assert_eq!(message, "16 bytes at the offset 17 do not fit in an allocation of 32");
    let message = add(&Device::simulator(80).stream().unwrap()).unwrap_err().to_string();
    assert_eq!(message, "the kernel belongs to another device");
}

#[test]
fn on_the_simulator() {
    exercise(&Device::simulator(80));
}

/// The loader reads its path when a process starts, so this test starts itself again.
#[test]
fn on_the_mock() {
    if env::var_os("MOCK_CUDA_DEVICES").is_some() {
        assert_eq!(Device::cuda(1).unwrap_err().cause().message, "there is no GPU 1: the CUDA driver sees 1");
        return exercise(&Device::cuda(0).unwrap());
    }
    let test = format!("'{}' --exact library::on_the_mock", env::current_exe().unwrap().display());
    assert!(workspace().output(&format!("{MOCKED} MOCK_CUDA_DEVICES=1 {test}")).contains("1 passed"));
}
