//! Programs as files.

use tegula::Target;
use tegula::runtime::gpu::Device;
use tegula::runtime::program::{Place, Program, View};
use tegula::runtime::{ArrayType, Buffer, Bundle, DType, Model, npy};

use crate::{MOCKED, add, dense, expected_layer, layer, numbers, require_positive, upload, workspace};

/// `layer(x, transpose(w)) + bias`, and a copy of `x`, which must start with a positive number.
fn program(target: Target, place: &Place) -> (String, Program) {
    let mut program = Program::default();
    let (x, copy) = (program.input(4 * 6), program.temporary(4 * 6));
    let [w, bias] = [15, 10].map(|count| program.weight(upload(place, &numbers(count))));
    require_positive(&mut program, target, x);
    let hidden = layer(&mut program, target, dense(x, &[2, 3]), View { strides: vec![1, 3], ..dense(w, &[3, 5]) });
    let sum = add(&mut program, target, hidden, dense(bias, &[2, 5]));
    program.copy(copy, x);
    [sum.slot, copy].into_iter().for_each(|slot| program.output(slot));
    (target.to_string(), program)
}

fn array(shape: &[usize]) -> ArrayType {
    ArrayType { dtype: DType::F32, shape: shape.into() }
}

pub fn model(targets: &[Target]) -> Model {
    let place = |target: Target| if target.is_gpu() { Place::Gpu(Device::simulator(80)) } else { Place::Host };
    let programs = targets.iter().map(|&target| program(target, &place(target))).collect();
    Model::new(vec![array(&[2, 3])], vec![array(&[2, 5]), array(&[6])], programs).unwrap()
}

const INPUT: [f32; 6] = [1.0, -2.0, 3.0, 0.0, 5.0, -1.0];

pub fn input() -> [Buffer; 1] {
    [Buffer::from_slice(&[2, 3], &INPUT).unwrap()]
}

pub fn expected() -> Vec<Buffer> {
    let slot = Program::default().input(0);
    let w = View { strides: vec![1, 3], ..dense(slot, &[3, 5]) };
    let hidden = expected_layer(&INPUT, &dense(slot, &[2, 3]), &numbers(15), &w);
    let sums: Vec<f32> = hidden.iter().zip(numbers(10)).map(|(hidden, bias)| hidden + bias).collect();
    vec![Buffer::from_slice(&[2, 5], &sums).unwrap(), Buffer::from_slice(&[6], &INPUT).unwrap()]
}

#[test]
fn a_file_has_each_weight_once_and_runs_on_each_of_its_targets() {
    let (workspace, made) = (workspace(), model(&[Target::Sm80, Target::Cpu]));
    made.write(workspace.path("model.bundle")).unwrap();
    let read = Model::read(workspace.path("model.bundle")).unwrap();
    assert!(read.to_bytes() == made.to_bytes() && read.targets().eq(["cpu", "sm_80"]));
    assert!(read.weights().len() == 2 && read.weights().iter().all(|weight| weight.address().is_multiple_of(64)));
    assert_eq!((read.inputs(), read.outputs()), (made.inputs(), made.outputs()));
    let simulator = Device::simulator(90);
    for model in [&made, &read, &read] {
        assert_eq!([model.run(&input()), model.run_on(&simulator, &input())], [Ok(expected()), Ok(expected())]);
    }
    let place = Place::Gpu(simulator);
    assert_eq!(place.usage().bytes_in_use, 2 * 4 * (15 + 10));
    drop((made, read));
    assert_eq!(place.usage().bytes_in_use, 0);
}

#[test]
fn wrong_inputs_and_devices_are_explained() {
    let model = model(&[Target::Cpu]);
    let refusal = |inputs: &[Buffer]| model.run(inputs).unwrap_err().to_string();
    let zeros = |dtype, shape: &[usize]| [Buffer::zeros(dtype, shape).unwrap()];
    assert_eq!(refusal(&[]), "the model takes 1 input (f32[2, 3]), but got 0");
    assert_eq!(refusal(&zeros(DType::F32, &[3, 2])), "input 0 of the model must be f32[2, 3], but is f32[3, 2]");
    assert_eq!(refusal(&zeros(DType::I32, &[2, 3])), "input 0 of the model must be f32[2, 3], but is i32[2, 3]");
    assert_eq!(refusal(&zeros(DType::F32, &[2, 3])), "it must start with a positive number");
    let misplaced = model.run_on(&Device::simulator(80), &input()).unwrap_err().to_string();
    assert_eq!(misplaced, "the model was compiled for cpu, which the simulator cannot run");
    assert_eq!(Bundle::from_bytes(&model.to_bytes()).unwrap_err().to_string(), "the bundle holds a model, not kernels");
    let kernels = Model::from_bytes(&Bundle::default().to_bytes()).unwrap_err();
    assert_eq!(kernels.to_string(), "the bundle holds kernels, not a model");
    assert_eq!(Model::read("/dev/zero").unwrap_err().to_string(), "cannot read `/dev/zero`: it is not a bundle");
}

#[test]
fn programs_must_agree_with_their_model() {
    let refusal = |input: &[usize], output: &[usize], programs| {
        Model::new(vec![array(input)], vec![array(output), array(&[6])], programs).unwrap_err().to_string()
    };
    let native = || program(Target::Cpu, &Place::Host);
    assert!(refusal(&[7], &[10], vec![native()]).ends_with("does not take the model's inputs"));
    assert!(refusal(&[6], &[11], vec![native()]).ends_with("does not give the model's outputs"));
    assert!(refusal(&[6], &[10], vec![native(), native()]).contains("repeated"));
    assert!(refusal(&[6], &[10], vec![("sm_80".into(), native().1)]).ends_with("has code for cpu"));
    assert!(refusal(&[6], &[10], vec![]).contains("at least one target"));
}

#[test]
fn the_command_line_describes_and_runs_one_with_no_back_end() {
    let workspace = workspace();
    model(&[Target::Cpu, Target::Sm80]).write(workspace.path("model.bundle")).unwrap();
    npy::write(&workspace.path("x.npy"), &input()[0]).unwrap();
    workspace.succeeds("tegula inspect model.bundle > listing");
    let listing = workspace.read("listing");
    let start = "version 2\n\na model\n  inputs        f32[2, 3]\n  outputs       f32[2, 5], f32[6]\n  \
                 weights       2, of 100 bytes\n\nfor cpu\n  launches      3\n";
    assert!(listing.starts_with(start) && listing.contains("the best code\n\nfor sm_80\n"), "{listing}");

    let run = format!("{MOCKED} TEGULA_BACKEND=absent tegula run model.bundle");
    for (device, target) in [("cpu", "cpu"), ("sim", "sm_80"), ("cuda", "sm_80")] {
        let flags = "--repeat 2 --save out --report report.json -- x.npy 2> errors";
        workspace.succeeds(&format!("rm -rf out; {run} --device {device} {flags}"));
        let saved = [0, 1].map(|position| npy::read(&workspace.path(&format!("out/output{position}.npy"))).unwrap());
        assert_eq!((&saved[..], &*workspace.read("errors")), (&expected()[..], ""));
        assert!(workspace.read("report.json").contains(&format!("\"target\": \"{target}\"")));
    }
    workspace.write("cut.bundle", &model(&[Target::Cpu]).to_bytes()[..1000]);
    workspace.fails("tegula inspect cut.bundle", 1, &["cannot read `cut.bundle`", "cut short"]);
    workspace.fails(&run, 1, &["the model takes 1 input"]);
    workspace.fails(&format!("{run} -- out/output1.npy"), 1, &["must be f32[2, 3], but is f32[6]"]);
    workspace.fails(&format!("{run} --target aarch64 -- x.npy"), 1, &["no code for aarch64, only for cpu, sm_80"]);
    workspace.fails(&format!("{run} --grid 2 -- x.npy"), 2, &["`--grid` is for a kernel"]);
    workspace.fails(&format!("TEGULA_THREADS=many {run} -- x.npy"), 1, &["TEGULA_THREADS is `many`"]);
}
