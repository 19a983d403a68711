//! What programs give, and the memory that they take.

#![allow(unsafe_code, reason = "borrowing memory is part of what is tested")]

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{env, fs, thread};

use tegula::Target;
use tegula::runtime::program::{Memory, Operand, Place, Program, View};
use tegula::runtime::{DType, gpu::Device};

use crate::{MOCKED, add, bytes, dense, expected_layer, floats, layer, numbers, places, require_positive, routine};
use crate::{run, upload, workspace};

fn check_layouts(target: Target, place: &Place) {
    let data = numbers(2000);
    let layouts = [
        [(0, [5, 7], [7, 1]), (3, [7, 33], [33, 1])],
        [(1, [33, 9], [1, 40]), (5, [9, 4], [2, 50])],
        [(1999, [6, 5], [-11, -1]), (40, [5, 3], [0, -7])],
        [(1, [5, 7], [7, 1]), (2, [7, 33], [33, 1])],
        [(9999, [4, 0], [0, 1]), (0, [0, 3], [3, 1])],
        [(0, [0, 2], [2, 1]), (1, [2, 1], [1, 77])],
    ];
    for pair in layouts {
        let mut program = Program::default();
        let slot = program.input(4 * data.len());
        let [x, w] =
            pair.map(|(offset, shape, strides)| View { offset, strides: strides.into(), ..dense(slot, &shape) });
        let out = layer(&mut program, target, x.clone(), w.clone());
        program.output(out.slot);
        let outputs = run(&program, place, &[upload(place, &data)]).unwrap();
        assert_eq!(floats(&outputs[0]), expected_layer(&data, &x, &data, &w), "{pair:?} on {place}");
    }
}

#[test]
fn one_routine_serves_any_sizes_offsets_and_strides() {
    places().iter().for_each(|(target, place)| check_layouts(*target, place));
}

#[test]
fn dense_views_of_unsigned_integers_and_truths_may_start_anywhere() {
    let words = |values: &mut dyn Iterator<Item = u32>| values.flat_map(u32::to_le_bytes).collect::<Vec<_>>();
    for (target, place) in places() {
        let mut program = Program::default();
        let slots = [program.input(4 * 4097), program.temporary(4 * 4099), program.temporary(4101)];
        let views = [(0, DType::U32, 1), (1, DType::U32, 3), (2, DType::Bool, 5)];
        let operands =
            views.map(|(at, dtype, offset)| Operand::View(View { offset, ..View::dense(slots[at], dtype, &[4096]) }));
        routine("odd", target).append(&mut program, [1; 3], &operands).unwrap();
        slots[1..].iter().for_each(|&slot| program.output(slot));
        let outputs = run(&program, &place, &[Memory::copy_of(&place, &words(&mut (0..4097))).unwrap()]).unwrap();
        assert_eq!(bytes(&outputs[0])[12..], words(&mut (1..4097).map(|value| 2 * value)));
        assert_eq!(bytes(&outputs[1])[5..], [1, 0].repeat(2048));
    }
}

#[test]
fn an_input_that_is_not_aligned_for_a_kernel_is_copied() {
    for (target, place) in places() {
        let (mut program, data) = (Program::default(), numbers(1501));
        let x = dense(program.input(4 * 1500), &[1500]);
        let sum = add(&mut program, target, x.clone(), x);
        program.output(sum.slot);
        let whole = upload(&place, &data);
        // SAFETY: these are all but the first four bytes of the owner.
        let rest = unsafe { Memory::borrow(&place, whole.address() + 4, 4 * 1500, Box::new(whole)) };
        let doubled: Vec<_> = data[1..].iter().map(|value| 2.0 * value).collect();
        assert_eq!(floats(&run(&program, &place, &[rest]).unwrap()[0]), doubled);
    }
}

/// A program that adds its input to itself so many times, with a temporary for each sum.
fn chain(target: Target, size: usize, steps: usize) -> Program {
    let mut program = Program::default();
    let x = dense(program.input(4 * size), &[size]);
    let sum = (0..steps).fold(x.clone(), |sum, _| add(&mut program, target, sum, x.clone()));
    program.output(sum.slot);
    program
}

fn check_reuse(target: Target, place: &Place) {
    let (program, input) = (chain(target, 1024, 20), [upload(place, &[1.0; 1024])]);
    place.trim();
    let before = place.usage();
    for _ in 0..3 {
        let outputs = run(&program, place, &input).unwrap();
        assert!(outputs[0].is_unique() && floats(&outputs[0]) == [21.0; 1024]);
        assert_eq!(place.usage().bytes_in_use, before.bytes_in_use + 4096);
        thread::spawn(|| drop(outputs)).join().unwrap();
    }
    let after = place.usage();
    assert_eq!(
        (after.fresh_allocations - before.fresh_allocations, after.bytes_kept, program.launches()),
        (2, 8192, 20)
    );
}

/// Runs a test of this file alone in a process, whose command starts with `settings`, and gives the folder that it ran
/// in. In that process it gives nothing.
fn alone(test: &str, settings: &str) -> Option<crate::Workspace> {
    env::var_os("IS_ALONE").is_none().then(|| {
        let (workspace, tests) = (workspace(), env::current_exe().unwrap());
        let output = workspace.run(&format!("IS_ALONE=1 {settings} '{}' --exact runs::{test}", tests.display()));
        let [printed, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(printed.contains("1 passed") && errors.is_empty(), "{printed}{errors}");
        workspace
    })
}

#[test]
fn a_long_chain_takes_two_buffers_and_its_next_run_none() {
    if alone("a_long_chain_takes_two_buffers_and_its_next_run_none", "").is_none() {
        places().iter().for_each(|(target, place)| check_reuse(*target, place));
    }
}

#[test]
fn only_a_step_with_much_data_starts_threads() {
    if alone("only_a_step_with_much_data_starts_threads", "TEGULA_THREADS=3").is_some() {
        return;
    }
    let threads = || fs::read_dir("/proc/self/task").unwrap().count();
    let started_by = |size: usize| {
        let mut program = Program::default();
        let x = dense(program.input(4 * size * size), &[size, size]);
        layer(&mut program, Target::Cpu, x.clone(), x.clone());
        add(&mut program, Target::Cpu, x.clone(), x);
        let before = threads();
        run(&program, &Place::Host, &[upload(&Place::Host, &numbers(size * size))]).unwrap();
        threads() - before
    };
    assert_eq!([16, 256].map(started_by), [0, 2]);
}

#[test]
fn a_gpu_is_waited_for_only_by_reads_and_checks() {
    let settings = format!("{MOCKED} MOCK_CUDA_TRACE=trace");
    if alone("a_gpu_is_waited_for_only_by_reads_and_checks", &settings).is_some() {
        return;
    }
    let place = Place::Gpu(Device::cuda(0).unwrap());
    check_layouts(Target::Sm90, &place);
    check_reuse(Target::Sm90, &place);
    check_copies_and_checks(Target::Sm90, &place);
    let (program, input) = (chain(Target::Sm90, 1024, 3), [upload(&place, &[1.0; 1024])]);
    let before = fs::read_to_string("trace").unwrap().len();
    let outputs = run(&program, &place, &input).unwrap();
    let trace = fs::read_to_string("trace").unwrap();
    assert!(trace[before..].lines().filter(|call| !call.contains("Current")).eq(["cuLaunchKernel"; 3]), "{trace}");
    assert_eq!(floats(&outputs[0]), [4.0; 1024]);
    // Their code keeps the GPU open, and only when it closes does the mock look for leaks.
    crate::ROUTINES.lock().unwrap().clear();
}

fn check_copies_and_checks(target: Target, place: &Place) {
    let mut program = Program::default();
    let [x, weight] = [program.input(8), program.weight(upload(place, &[7.0]))];
    let [copy, empty] = [8, 0].map(|bytes| program.temporary(bytes));
    program.copy(copy, x);
    require_positive(&mut program, target, copy);
    program.copy(copy, weight);
    [copy, x, weight, empty, copy].into_iter().for_each(|slot| program.output(slot));
    let outputs = run(&program, place, &[upload(place, &[1.0, 2.0])]).unwrap();
    let expected: [&[f32]; 5] = [&[7.0, 2.0], &[1.0, 2.0], &[7.0], &[], &[7.0, 2.0]];
    assert_eq!(outputs.iter().map(floats).collect::<Vec<_>>(), expected);
    let failure = run(&program, place, &[upload(place, &[-1.0, 2.0])]).unwrap_err();
    assert_eq!(failure, "it must start with a positive number");
}

#[test]
fn copies_and_checks_are_steps_and_any_slot_is_an_output() {
    places().iter().for_each(|(target, place)| check_copies_and_checks(*target, place));
}

#[test]
fn threads_run_one_program_at_once() {
    for (target, place) in places() {
        let program = chain(target, 3000, 5);
        let check = |value| {
            assert_eq!(
                floats(&run(&program, &place, &[upload(&place, &[value; 3000])]).unwrap()[0]),
                [6.0 * value; 3000]
            );
        };
        thread::scope(|scope| [1.0, 2.0, 3.0].into_iter().for_each(|value| _ = scope.spawn(move || check(value))));
    }
}

#[test]
fn a_run_of_many_steps_can_be_interrupted_and_gives_its_memory_back() {
    let (mut program, place) = (Program::default(), Place::Gpu(Device::simulator(80)));
    let [from, to] = [program.input(1 << 24), program.temporary(1 << 24)];
    (0..100_000).for_each(|_| program.copy(to, from));
    let input = [upload(&place, &vec![0.0; 1 << 22])];
    let error = program.run(&place, &input, &|| ControlFlow::Break(())).unwrap_err();
    assert_eq!((&*error.to_string(), place.usage().bytes_in_use), ("the run was interrupted", 1 << 24));
}

#[test]
fn the_child_of_a_fork_has_a_pool_though_its_parent_was_using_one() {
    let (program, stop) = (chain(Target::Cpu, 8, 3), AtomicBool::new(false));
    let works = || {
        run(&program, &Place::Host, &[upload(&Place::Host, &[1.0; 8])]).is_ok_and(|sums| floats(&sums[0]) == [4.0; 8])
    };
    // SAFETY: the child runs only the program, and then leaves at once.
    let in_child = || unsafe {
        let (child, mut status) = (libc::fork(), -1);
        if child == 0 {
            libc::alarm(60);
            libc::_exit(i32::from(!works()));
        }
        libc::waitpid(child, &mut status, 0);
        status
    };
    assert!(works());
    let statuses = thread::scope(|scope| {
        scope.spawn(|| {
            while !stop.load(Relaxed) && works() {
                std::hint::spin_loop()
            }
        });
        let statuses = [(); 20].map(|()| in_child());
        stop.store(true, Relaxed);
        statuses
    });
    assert_eq!(statuses, [0; 20]);
}
