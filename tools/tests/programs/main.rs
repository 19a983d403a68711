//! Programs of routines, and the models that they are exported as. `cuda` runs on the mock of the driver.

mod models;
mod runs;
mod steps;
mod version_2;
#[path = "../support/workspace.rs"]
mod workspace;

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::{Arc, LazyLock, Mutex};
use std::{env, fs, os::unix};

use tegula::embedding::Routine;
use tegula::loops::schedule::Schedule;
use tegula::loops::search::Strategy;
use tegula::runtime::program::{Memory, Operand, Place, Program, Slot, View};
use tegula::runtime::{DType, gpu::Device};
use tegula::{Compiler, Entry, Target};

use self::workspace::Workspace;

const KERNELS: &str = include_str!("kernels.mlir");

/// The start of a command whose driver is the mock.
const MOCKED: &str = "LD_LIBRARY_PATH=driver";

fn workspace() -> Workspace {
    let (workspace, mock) = (Workspace::empty(), env::current_exe().unwrap().with_file_name("libtegula_mock_cuda.so"));
    fs::create_dir(workspace.path("driver")).unwrap();
    unix::fs::symlink(mock.canonicalize().unwrap(), workspace.path("driver/libcuda.so")).unwrap();
    workspace
}

fn compile(name: &str, target: Target) -> tegula::ir::Result<Routine> {
    // A tile kernel, which is promised that its first address is aligned.
    let add = include_str!("../../../examples/add.mlir").replacen("<f32>,", "<f32> {tile.divisibility = 16},", 1);
    let registry = tegula::standard();
    let mut module = registry.parse(if name == "add" { &add } else { KERNELS }, "kernels.mlir")?;
    let entry = Entry::select(&registry, &mut module, Some(name))?;
    let compiler = Compiler::new(&registry, target);
    if name == "odd" && target.is_gpu() {
        // Each thread gets enough elements for a vector.
        let schedule = Schedule::parse("split S0.i 1024 io\nblocks S0.io x\nthreads S0.i", "odd.schedule")?;
        compiler.schedule(&mut module, &schedule)?;
    } else if matches!(name, "layer" | "odd") {
        compiler.autoschedule(&mut module, Strategy::Beam, 0)?;
    }
    compiler.routine(module, &entry)
}

type Routines = HashMap<(&'static str, Target), Arc<Routine>>;

/// Each is compiled once for all the tests.
static ROUTINES: LazyLock<Mutex<Routines>> = LazyLock::new(Mutex::default);

fn routine(name: &'static str, target: Target) -> Arc<Routine> {
    ROUTINES.lock().unwrap().entry((name, target)).or_insert_with(|| compile(name, target).unwrap().into()).clone()
}

fn places() -> [(Target, Place); 2] {
    [(Target::Cpu, Place::Host), (Target::Sm80, Place::Gpu(Device::simulator(80)))]
}

/// Small whole numbers, whose sums are exact in any order.
fn numbers(count: usize) -> Vec<f32> {
    (0..count).map(|at| ((at * at / 7 + at) % 9) as f32 - 4.0).collect()
}

fn upload(place: &Place, values: &[f32]) -> Memory {
    Memory::copy_of(place, &values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>()).unwrap()
}

fn bytes(memory: &Memory) -> Vec<u8> {
    let mut bytes = vec![0; memory.bytes()];
    memory.read(0, &mut bytes).map(|()| bytes).unwrap()
}

fn floats(memory: &Memory) -> Vec<f32> {
    bytes(memory).as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
}

fn run(program: &Program, place: &Place, inputs: &[Memory]) -> Result<Vec<Memory>, String> {
    program.run(place, inputs, &|| ControlFlow::Continue(())).map_err(|error| error.to_string())
}

fn dense(slot: Slot, shape: &[usize]) -> View {
    View::dense(slot, DType::F32, shape)
}

/// Adds `@layer` with a scale of 2, and gives its result.
fn layer(program: &mut Program, target: Target, x: View, w: View) -> View {
    let shape = [x.shape[0], w.shape[1]];
    let out = dense(program.temporary(4 * shape[0] * shape[1]), &shape);
    let operands = [Operand::View(x), Operand::View(w), Operand::Scalar(2f32.into()), Operand::View(out.clone())];
    routine("layer", target).append(program, [1; 3], &operands).map(|()| out).unwrap()
}

/// What that gives for views of `left` and `right`.
fn expected_layer(left: &[f32], x: &View, right: &[f32], w: &View) -> Vec<f32> {
    let at = |view: &View, i: usize, j: usize| {
        view.offset.strict_add_signed(i as isize * view.strides[0] + j as isize * view.strides[1])
    };
    let row = |i| {
        let product = |j| (0..x.shape[1]).map(|k| left[at(x, i, k)] * right[at(w, k, j)]).sum();
        let products: Vec<f32> = (0..w.shape[1]).map(product).collect();
        let sum: f32 = products.iter().sum();
        products.into_iter().map(move |product| product - 2.0 * sum)
    };
    (0..x.shape[0]).flat_map(row).collect()
}

/// Adds the tile kernel, and gives its result.
fn add(program: &mut Program, target: Target, x: View, y: View) -> View {
    let size: usize = x.shape.iter().product();
    let sum = dense(program.temporary(4 * size), &x.shape);
    let operands =
        [Operand::View(x), Operand::View(y), Operand::View(sum.clone()), Operand::Scalar((size as i32).into())];
    routine("add", target).append(program, [size.div_ceil(1024) as u32, 1, 1], &operands).map(|()| sum).unwrap()
}

/// Adds the steps that fail unless the first element of `slot` is positive.
fn require_positive(program: &mut Program, target: Target, slot: Slot) {
    let flag = program.temporary(1);
    let operands = [dense(slot, &[]), View::dense(flag, DType::Bool, &[])].map(Operand::View);
    routine("is_positive", target).append(program, [1; 3], &operands).unwrap();
    program.check(flag, "it must start with a positive number".into());
}
