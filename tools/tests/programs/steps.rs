//! What is refused: when a routine is compiled, when a step is added, and when a program runs.

use tegula::Target;
use tegula::runtime::program::{Operand, Place, Program, View};
use tegula::runtime::{DType, gpu::Device};

use crate::{add, compile, dense, places, routine, run, upload};

#[track_caller]
fn assert_refused<T>(outcome: Result<T, impl ToString>, expected: &str) {
    let message = outcome.err().map(|error| error.to_string()).unwrap_or_default();
    assert!(message.contains(expected), "expected `{expected}`, but got `{message}`");
}

#[test]
fn a_host_function_that_needs_data_is_refused_and_so_is_a_result() {
    assert_refused(compile("show", Target::Sm80), "`@show` leaves `affine.load` on the host");
    assert_refused(compile("answer", Target::Cpu), "`@answer` returns a value");
}

#[test]
fn a_view_must_suit_its_slot_and_its_parameter() {
    for (target, _) in places() {
        let mut program = Program::default();
        let [input, temporary] = [program.input(64), program.temporary(64)];
        let (x, out) = (dense(input, &[4, 4]), dense(temporary, &[4, 4]));
        let mut append = |grid, x: &View, out: &View| {
            let [x, out] = [x, out].map(|view| Operand::View(view.clone()));
            routine("layer", target).append(&mut program, grid, &[x.clone(), x, Operand::Scalar(2f32.into()), out])
        };
        let strided = |view: &View, offset, strides: &[isize]| View { offset, strides: strides.into(), ..view.clone() };
        for (x, out, expected) in [
            (&strided(&x, 1, &[4, 1]), &out, "does not fit in 64 bytes"),
            (&strided(&x, 11, &[-4, 1]), &out, "does not fit"),
            (&strided(&x, 0, &[isize::MAX, isize::MIN]), &out, "does not fit"),
            (&strided(&x, usize::MAX, &[0, 0]), &out, "does not fit"),
            (&strided(&x, 0, &[1]), &out, "does not fit"),
            (&dense(input, &[16]), &out, "cannot take the shape [16]"),
            (&View { dtype: DType::I32, ..x.clone() }, &out, "expected the element type f32, but got i32"),
            (&x, &strided(&out, 0, &[1, 4]), "argument 3 of `layer` must have the stride 1 along axis 1, not 4"),
            (&x, &strided(&out, 0, &[3, 1]), "must have the stride 4 along axis 0, not 3"),
            (&out, &x, "may write to it, but it is not a temporary"),
            (&out, &out, "overlaps argument 0"),
        ] {
            assert_refused(append([1; 3], x, out), expected);
        }
        assert_refused(append([2, 1, 1], &x, &out), "takes no grid");
        assert_refused(routine("layer", target).append(&mut program, [1; 3], &[]), "takes 4 arguments");
        let views = [View { offset: 1, ..dense(input, &[4]) }, x, out].map(Operand::View);
        let operands = [&views[..], &[Operand::Scalar(4.into())]].concat();
        assert_refused(routine("add", target).append(&mut program, [1; 3], &operands), "but the view starts at byte 4");
        assert_eq!(program.launches(), 0);
    }
}

#[test]
fn sizes_that_disagree_fail_an_assertion() {
    for (target, place) in places() {
        let mut program = Program::default();
        let [x, out] = [dense(program.input(64), &[4, 4]), dense(program.temporary(64), &[2, 8])].map(Operand::View);
        let appended =
            routine("layer", target).append(&mut program, [1; 3], &[x.clone(), x, Operand::Scalar(2f32.into()), out]);
        let ran = appended
            .map_err(|error| error.to_string())
            .and_then(|()| run(&program, &place, &[upload(&place, &[0.0; 16])]));
        assert_refused(ran, "assertion failed");
    }
}

#[test]
fn a_run_checks_its_inputs_and_its_place() {
    let (host, simulator) = (Place::Host, Place::Gpu(Device::simulator(80)));
    let program = |target| {
        let mut program = Program::default();
        let x = dense(program.input(8), &[2]);
        add(&mut program, target, x.clone(), x);
        program
    };
    let [here, there] = [&host, &simulator].map(|place| [upload(place, &[1.0, 2.0])]);
    let (native, another) = (program(Target::Cpu), Place::Gpu(Device::simulator(80)));
    assert_refused(run(&native, &host, &[]), "the program takes 1 inputs, but was given 0");
    assert_refused(run(&native, &host, &[upload(&host, &[1.0])]), "input 0 has 4 bytes, but needs 8");
    assert_refused(run(&native, &host, &there), "input 0 is on the simulator, but the program runs on the host");
    assert_refused(run(&native, &another, &there), "input 0 is on another handle of the simulator");
    assert_refused(run(&native, &simulator, &there), "`add` was compiled for cpu, which a GPU cannot run");
    assert_refused(run(&program(Target::Sm80), &host, &here), "compiled for sm_80, which a CPU cannot run");
    assert_refused(run(&program(Target::Sm90), &simulator, &there), "(sm_80) cannot run");
}

#[test]
fn a_misuse_that_cannot_fail_at_once_fails_the_run() {
    let failure = |build: &dyn Fn(&mut Program)| {
        let mut program = Program::default();
        build(&mut program);
        run(&program, &Place::Host, &[])
    };
    let foreign = Program::default().temporary(1);
    assert_refused(failure(&|program| program.output(foreign)), "the program has no slot 0");
    let copy = |program: &mut Program, to| {
        let from = program.temporary(8);
        program.copy(to, from);
    };
    let with = |slot: fn(&mut Program) -> _, step: &dyn Fn(&mut Program, _)| {
        failure(&|program| {
            let slot = slot(program);
            step(program, slot);
        })
    };
    assert_refused(with(|program| program.input(8), &copy), "a copy can only go to a temporary");
    assert_refused(with(|program| program.temporary(7), &copy), "a copy of 8 bytes does not fit in 7");
    assert_refused(with(|program| program.temporary(0), &|program, flag| program.check(flag, "".into())), "no bytes");
    assert_refused(with(|program| program.temporary(1 << 60), &Program::output), "not enough memory");
}
