//! Each kernel in `examples/` agrees with plain Rust on every device that needs no GPU, at sizes that its tiles do not
//! divide, and compiles to PTX that `ptxas` assembles.

#[path = "support/ptxas.rs"]
mod ptxas;
#[path = "support/simulate.rs"]
#[allow(dead_code, reason = "the inputs here are not whole numbers")]
mod simulate;

use std::path::Path;
use std::{fs, io};

use tegula::ir::{FloatKind, Ir, Registry};
use tegula::runtime::cpu::Launch;
use tegula::runtime::{Argument, Buffer, DType, Parameter, Scalar};
use tegula::{Compiler, Entry, Stage, Target};

/// A launch whose buffers are the inputs and then one output, and whose scalars follow those.
struct Case {
    grid: [u32; 3],
    inputs: Vec<Vec<f32>>,
    scalars: &'static [&'static str],
    expected: Vec<f32>,
}

fn numbers(count: usize, seed: usize) -> Vec<f32> {
    (0..count).map(|index| ((index * index + seed * 7919 + index * seed) % 1009) as f32 / 504.5 - 1.0).collect()
}

fn normalised_exponentials(row: &[f32]) -> Vec<f32> {
    let total: f32 = row.iter().map(|x| x.exp()).sum();
    row.iter().map(|x| x.exp() / total).collect()
}

/// The product of row-major matrices, where `a` has `depth` columns.
fn product(a: &[f32], b: &[f32], depth: usize) -> Vec<f32> {
    let width = b.len() / depth;
    let element = |row: &[f32], column| row.iter().enumerate().map(|(at, x)| x * b[at * width + column]).sum();
    a.chunks(depth).flat_map(|row| (0..width).map(move |column| element(row, column))).collect()
}

fn add() -> Case {
    let (x, y) = (numbers(2500, 1), numbers(2500, 2));
    let expected = x.iter().zip(&y).map(|(x, y)| x + y).collect();
    Case { grid: [3, 1, 1], inputs: vec![x, y], scalars: &["2500"], expected }
}

fn softmax() -> Case {
    let x = numbers(3 * 781, 1);
    let expected = x.chunks(781).flat_map(normalised_exponentials).collect();
    Case { grid: [3, 1, 1], inputs: vec![x], scalars: &["781"], expected }
}

fn layer_norm() -> Case {
    let (x, weight, bias) = (numbers(3 * 781, 1), numbers(781, 2), numbers(781, 3));
    let mut expected = Vec::new();
    for row in x.chunks(781) {
        let mean = row.iter().sum::<f32>() / 781.0;
        let deviation = (row.iter().map(|x| (x - mean).powi(2)).sum::<f32>() / 781.0 + 1e-5).sqrt();
        expected.extend((0..781).map(|at| (row[at] - mean) / deviation * weight[at] + bias[at]));
    }
    Case { grid: [3, 1, 1], inputs: vec![x, weight, bias], scalars: &["781", "1e-05"], expected }
}

fn matmul() -> Case {
    let (a, b) = (numbers(131 * 45, 1), numbers(45 * 150, 2));
    Case { grid: [2, 2, 1], expected: product(&a, &b, 45), inputs: vec![a, b], scalars: &["131", "150", "45"] }
}

/// Quarters, whose sums of products `f16` holds exactly.
fn matmul_f16() -> Case {
    let [a, b] = [(131 * 72, 1), (72 * 152, 2)]
        .map(|(count, seed)| numbers(count, seed).iter().map(|x| (x * 4.0).round() / 4.0).collect::<Vec<_>>());
    Case { grid: [2, 2, 1], expected: product(&a, &b, 72), inputs: vec![a, b], scalars: &["131", "152", "72"] }
}

fn attention() -> Case {
    const HEAD: usize = 70 * 64;
    let [q, k, v] = [1, 2, 3].map(|seed| numbers(2 * HEAD, seed));
    let mut expected = Vec::new();
    for ((queries, keys), values) in q.chunks(HEAD).zip(k.chunks(HEAD)).zip(v.chunks(HEAD)) {
        for query in queries.chunks(64) {
            let scores: Vec<_> = product(keys, query, 64).iter().map(|score| score * 0.5).collect();
            expected.extend(product(&normalised_exponentials(&scores), values, 70));
        }
    }
    Case { grid: [2, 2, 1], inputs: vec![q, k, v], scalars: &["70", "0.5"], expected }
}

fn parse(registry: &Registry, name: &str) -> Ir {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../examples/{name}.mlir"));
    registry.parse(&fs::read_to_string(path).unwrap(), name).unwrap()
}

/// Runs on `target`, or without one on the interpreter. With a `stop`, it starts from the text of that stage.
fn check(name: &str, case: &Case, target: Option<Target>, stop: Option<Stage>) {
    let registry = tegula::standard();
    let mut module = parse(&registry, name);
    if let Some((target, stage)) = target.zip(stop) {
        module = registry.parse(&Compiler::new(&registry, target).emit(module, stage, None).unwrap(), name).unwrap();
    }
    let entry = Entry::select(&registry, &mut module, None).unwrap();

    let Parameter::Pointer(element) = entry.signature().parameters[0] else { panic!("the buffers come first") };
    let buffer = |elements: &Vec<f32>| {
        let bits = elements.iter().map(|x| Scalar::parse(element, &x.to_string()).unwrap().bits());
        let bytes: Vec<_> = bits.flat_map(|bits| bits.to_le_bytes().into_iter().take(element.size())).collect();
        Argument::Buffer(Buffer::from_bytes(element, &[elements.len()], &bytes).unwrap())
    };
    let mut arguments: Vec<_> = case.inputs.iter().chain([&vec![f32::NAN; case.expected.len()]]).map(buffer).collect();
    for (parameter, word) in entry.signature().parameters[arguments.len()..].iter().zip(case.scalars) {
        let &Parameter::Scalar(dtype) = parameter else { panic!("{parameter} is not a scalar") };
        arguments.push(Argument::Scalar(Scalar::parse(dtype, word).unwrap()));
    }

    if let Some(target) = target.filter(|target| target.is_gpu()) {
        let ptx = Compiler::new(&registry, target).emit(module, Stage::Assembly, None).unwrap();
        ptxas::assemble(&ptx);
        simulate::simulate(&ptx, case.grid, &mut arguments).unwrap();
    } else if let Some(target) = target {
        let kernel = Compiler::new(&registry, target).load(module, &entry).unwrap();
        kernel.launch(&mut arguments, &Launch::new(case.grid), &mut io::sink()).unwrap();
    } else {
        tegula::interpret(&module, &entry, &mut arguments, case.grid, &mut io::sink()).unwrap();
    }

    let tolerance = 2e-5 * case.expected.iter().fold(0.0, |largest, x| x.abs().max(largest));
    let decode = |bytes: &[u8]| {
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let format = if element == DType::F16 { FloatKind::F16 } else { FloatKind::F32 };
        format.decode(bits) as f32
    };
    let output = arguments[case.inputs.len()].as_buffer().unwrap().bytes().chunks(element.size());
    for (at, (got, expected)) in output.map(decode).zip(&case.expected).enumerate() {
        assert!((got - expected).abs() <= tolerance, "element {at} is {got}, not {expected}, on {target:?}");
    }
}

macro_rules! examples {
    ($($name:ident)*) => {$(
        mod $name {
            use super::*;

            #[test]
            fn on_interp() {
                check(stringify!($name), &$name(), None, None);
            }

            #[test]
            fn on_cpu() {
                for target in [Target::Cpu, Target::Avx2].into_iter().filter(|target| target.runs_here()) {
                    check(stringify!($name), &$name(), Some(target), None);
                }
            }

            #[test]
            fn on_the_simulator() {
                for target in [Target::Sm80, Target::Sm90] {
                    check(stringify!($name), &$name(), Some(target), None);
                }
            }

            #[test]
            fn from_each_stage() {
                let on_cpu = [Stage::Tile, Stage::Affine, Stage::Mlir].map(|stage| (Target::Cpu, stage));
                let on = |target| [Stage::Gpu, Stage::Threads, Stage::Mlir].map(|stage| (target, stage));
                for (target, stage) in [on_cpu, on(Target::Sm80), on(Target::Sm90)].concat() {
                    check(stringify!($name), &$name(), Some(target), Some(stage));
                }
            }
        }
    )*};
}

examples!(add softmax layer_norm matmul matmul_f16 attention);
