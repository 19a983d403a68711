//! Traced functions as files, which only the runtime is needed for.

use tegula::runtime::{Model, gpu};
use tegula_tensor::{Buffer, DType, Device, ErrorKind, Input, Tensor, Traced, ops, trace};

fn floats(shape: &[usize], elements: &[f32]) -> Buffer {
    Buffer::from_slice(shape, elements).unwrap()
}

/// A layer, and then results that no kernel of it makes: a view of it, an input, a weight, a number and an empty array.
fn traced(device: Device) -> Traced {
    let weight = |shape: &[usize], elements: &[f32]| Tensor::from_buffer(&floats(shape, elements), device).unwrap();
    let (w, bias) = (weight(&[3, 2], &[1.0, -1.0, 2.0, 0.0, 0.5, -3.0]), weight(&[2], &[10.0, 7.0]));
    let function = |inputs: &[Tensor]| {
        let y = ops::maximum(&ops::add(&ops::matmul(&inputs[0], &w)?, &bias)?, &Tensor::number(0f32))?;
        let (transposed, empty) = (ops::matrix_transpose(&y)?, ops::slice(&y, 0, Some(1), Some(1), 1)?);
        Ok(vec![y, transposed, inputs[0].clone(), bias.clone(), Tensor::number(2.5f32), empty])
    };
    trace(&[Input::new(DType::F32, &[2, 3])], device, function).unwrap()
}

fn input() -> Buffer {
    floats(&[2, 3], &[1.0, 2.0, 4.0, -2.0, 0.0, 2.0])
}

fn check(outputs: tegula::runtime::Result<Vec<Buffer>>) {
    let [y, transposed] = [[17.0, 0.0, 9.0, 3.0], [17.0, 9.0, 0.0, 3.0]].map(|elements| floats(&[2, 2], &elements));
    let expected = [y, transposed, input(), floats(&[2], &[10.0, 7.0]), floats(&[], &[2.5]), floats(&[0, 2], &[])];
    assert_eq!(outputs.unwrap(), expected);
}

#[test]
fn a_file_runs_on_each_of_its_targets_with_one_copy_of_the_weights() {
    let (folder, traced) = (tempfile::tempdir().unwrap(), traced(Device::Cpu));
    let path = folder.path().join("model.bundle");
    traced.export(&path, &["sm_80", "cpu", "sm_80"]).unwrap();
    let model = Model::read(path).unwrap();
    assert!(model.targets().eq(["cpu", "sm_80"]) && model.inputs()[0].to_string() == "f32[2, 3]");
    assert_eq!(model.weights().iter().filter(|weight| weight.bytes() == 4 * 6).count(), 1);
    check(model.run(&[input()]));
    check(model.run_on(&gpu::Device::simulator(80), &[input()]));
}

#[test]
fn the_default_target_is_that_of_the_device_and_any_other_may_be_named() {
    let traced = traced(Device::Sim);
    let model = Model::from_bytes(&traced.to_model(&[]).unwrap().to_bytes()).unwrap();
    assert!(model.targets().eq(["sm_80"]));
    check(model.run_on(&gpu::Device::simulator(90), &[input()]));
    check(traced.to_model(&["cpu"]).unwrap().run(&[input()]));
}

#[test]
fn what_cannot_be_exported_is_refused() {
    let identity = |input| trace(&[input], Device::Cpu, |inputs| Ok(inputs.to_vec())).unwrap();
    let dense = identity(Input::new(DType::F32, &[2, 3]));
    let unknown = dense.to_model(&["z80"]).unwrap_err();
    assert!(unknown.kind() == ErrorKind::Value && unknown.to_string().starts_with("there is no target `z80`"));
    assert!(dense.export("/dev/null/model.bundle", &[]).unwrap_err().to_string().starts_with("cannot write"));
    let strided = identity(Input::strided(DType::F32, &[2, 3], &[1, 2])).to_model(&[]).unwrap_err();
    assert!(strided.to_string().starts_with("input 0 was traced with strides"));
}
