//! Random tile kernels and contractions must do on the CPU and on the simulator just what they do in the interpreter.
//!
//! `TEGULA_SEEDS=100..5000` runs other kernels than the usual ones.

mod contractions;
mod every_size;
mod generate;
#[path = "../support/host.rs"]
mod host;
mod products;
#[path = "../support/seeds.rs"]
mod seeds;
#[path = "../support/simulate.rs"]
mod simulate;
#[path = "../support/text.rs"]
mod text;

use std::error::Error;
use std::io::sink;

use generate::Generator;
use simulate::{number, simulate, small_numbers};
use tegula::ir::Ir;
use tegula::runtime::cpu::Launch;
use tegula::runtime::{Argument, DType};
use tegula::{Compiler, Entry, GpuOptions, Stage, Target};

const SIZES: &[usize] = &[1, 2, 3, 4, 5, 8, 12, 16, 17, 32, 48, 100];

/// A kernel and its launch.
struct Case {
    text: String,
    grid: [u32; 3],
    arguments: Vec<Argument>,
}

fn any_ops(seed: u64) -> Case {
    Case { text: Generator::kernel(seed, SIZES, 3), grid: [1; 3], arguments: generate::arguments(seed) }
}

fn dots(seed: u64) -> Case {
    let products::Product { text, operand, output, numbers } = products::product(seed);
    let types = [operand, operand, operand, output].into_iter().zip(seed..);
    let buffers = types.map(|(dtype, seed)| small_numbers(dtype, products::SIDE.pow(2), seed));
    let arguments = buffers.chain(numbers.into_iter().map(|value| number(DType::I32, value))).collect();
    Case { text, grid: products::GRID, arguments }
}

/// Each is the compiler's choice a third of the time.
fn options(seed: u64) -> GpuOptions {
    let (mut rng, mut options) = (fastrand::Rng::with_seed(!seed), GpuOptions::default());
    options.warps = (rng.u8(..3) > 0).then(|| 1 << rng.u32(..5));
    options.stages = (rng.u8(..3) > 0).then(|| rng.u32(1..6));
    options.bulk_copies = rng.u8(..5) > 0;
    options
}

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn run(compiler: &Compiler, target: Target, module: Ir, entry: &Entry, case: &mut Case) -> Outcome {
    if target.is_gpu() {
        return Ok(simulate(&compiler.emit(module, Stage::Assembly, Some(entry))?, case.grid, &mut case.arguments)?);
    }
    compiler.load(module, entry)?.launch(&mut case.arguments, &Launch::new(case.grid), &mut sink())?;
    Ok(())
}

/// A sum that is zero may have either sign, as the order of its terms decides.
fn elements(argument: &Argument) -> Vec<&[u8]> {
    let Some(buffer) = argument.as_buffer() else { return Vec::new() };
    let is_negative_zero = |bytes: &[u8]| buffer.dtype().is_float() && matches!(bytes, [0, 0x80] | [0, 0, 0, 0x80]);
    let elements = buffer.bytes().chunks(buffer.dtype().size());
    elements.map(|bytes| if is_negative_zero(bytes) { &[0; 4][..bytes.len()] } else { bytes }).collect()
}

fn agrees_with_the_interpreter(target: Target, generate: fn(u64) -> Case, first_seed: u64) {
    let seeds = seeds::seeds(40);
    let registry = tegula::standard();
    let mut compiler = Compiler::new(&registry, target);
    let (mut refused, mut failures) = (0, Vec::new());
    for seed in seeds.clone().map(|seed: u64| first_seed + seed) {
        let (mut expected, mut actual, options) = (generate(seed), generate(seed), options(seed));
        compiler = compiler.with_options(options);
        let mut compare = || -> Outcome {
            let mut module = registry.parse(&expected.text, "random.mlir")?;
            let entry = Entry::select(&registry, &mut module, None)?;
            run(&compiler, target, module.clone(), &entry, &mut actual)?;
            tegula::interpret(&module, &entry, &mut expected.arguments, expected.grid, &mut sink())?;
            let is_same = expected.arguments.iter().map(elements).eq(actual.arguments.iter().map(elements));
            is_same.then_some(()).ok_or_else(|| "the results differ".into())
        };
        // Too few warps or too many stages may not fit the GPU.
        let is_forced = target.is_gpu() && (options.warps.is_some() || options.stages.is_some());
        match compare().map_err(|error| error.to_string()) {
            Ok(()) => {}
            Err(error)
                if is_forced && (error.contains(" registers here") || error.contains(" bytes of shared memory")) =>
            {
                refused += 1
            }
            Err(error) => failures.push((format!("seed {}, with{options}: {error}", seed - first_seed), expected.text)),
        }
    }
    if let Some((_, text)) = failures.first() {
        panic!("{:#?}\nThe first is\n{text}", failures.iter().map(|failure| &failure.0).collect::<Vec<_>>());
    }
    assert!(refused <= seeds.count().div_ceil(5), "{refused} kernels did not fit");
}

#[test]
fn on_this_processor() {
    agrees_with_the_interpreter(Target::Cpu, any_ops, 0);
}

/// Narrower vectors and fewer registers split loops and block dots differently.
#[test]
fn on_the_baseline_of_this_architecture() {
    agrees_with_the_interpreter(
        if cfg!(target_arch = "x86_64") { Target::Avx2 } else { Target::Neon },
        any_ops,
        1 << 32,
    );
}

#[test]
fn dots_on_this_processor() {
    agrees_with_the_interpreter(Target::Cpu, dots, 0);
}

#[test]
fn simulated_on_ampere() {
    agrees_with_the_interpreter(Target::Sm80, any_ops, 2 << 32);
}

#[test]
fn simulated_on_hopper() {
    agrees_with_the_interpreter(Target::Sm90, any_ops, 3 << 32);
}

#[test]
fn simulated_dots_on_ampere() {
    agrees_with_the_interpreter(Target::Sm80, dots, 2 << 32);
}

#[test]
fn simulated_dots_on_hopper() {
    agrees_with_the_interpreter(Target::Sm90, dots, 3 << 32);
}

/// Each number of each buffer, with one spelling for every NaN and for both zeros.
fn numbers(arguments: &[Argument]) -> Vec<String> {
    let number = |dtype, bytes: &[u8]| match dtype {
        DType::F32 => f64::from(f32::from_le_bytes(bytes.try_into().unwrap())),
        DType::F64 => f64::from_le_bytes(bytes.try_into().unwrap()),
        _ => f64::from(i32::from_le_bytes(bytes.try_into().unwrap())),
    };
    let buffers = arguments.iter().filter_map(Argument::as_buffer);
    let elements =
        buffers.flat_map(|buffer| buffer.bytes().chunks(buffer.dtype().size()).map(|at| (buffer.dtype(), at)));
    elements.map(|(dtype, bytes)| (number(dtype, bytes) + 0.0).to_string()).collect()
}

/// Runs random contractions on the interpreter as they are, and by `lowered`, which also gets the seed.
fn contractions_agree(count: u64, is_large: bool, mut lowered: impl FnMut(Ir, &Entry, &mut Case, u64) -> Outcome) {
    let registry = tegula::standard();
    for seed in seeds::seeds(count) {
        let [(text, mut expected), (_, arguments)] = [(); 2].map(|()| contractions::nest(seed, is_large));
        let mut actual = Case { text, grid: [1; 3], arguments };
        let mut compare = || -> Outcome {
            let mut module = registry.parse(&actual.text, "random.mlir")?;
            let entry = Entry::select(&registry, &mut module, None)?;
            tegula::interpret(&module, &entry, &mut expected, [1; 3], &mut sink())?;
            lowered(module, &entry, &mut actual, seed)?;
            (numbers(&expected) == numbers(&actual.arguments)).then_some(()).ok_or_else(|| "the results differ".into())
        };
        compare().unwrap_or_else(|error| panic!("seed {seed}: {error}\n{}", actual.text));
    }
}

/// Makes tile code with blocks so small that even a small nest has several, and edges.
fn cut_into_small_blocks(module: &mut Ir, seed: u64) -> Outcome {
    let mut rng = fastrand::Rng::with_seed(!seed);
    let [rows, columns, depth] = [(); 3].map(|()| rng.u32(1..10));
    tegula::standard().run(&format!("contractions-to-tile{{block-sizes={rows},{columns},{depth}}}"), module)?;
    module.verify()?;
    module.to_string().contains("tile.dot").then_some(()).ok_or_else(|| "the nest stayed plain loops".into())
}

#[test]
fn contractions_as_tiles() {
    contractions_agree(200, false, |mut module, entry, case, seed| {
        cut_into_small_blocks(&mut module, seed)?;
        tegula::interpret(&module, entry, &mut case.arguments, case.grid, &mut sink())?;
        Ok(())
    });
}

/// Those that are plain and of dynamic size take the other way, which the interpreter checks for stray accesses.
#[test]
fn contractions_as_panels() {
    let mut panels = 0;
    contractions_agree(200, false, |mut module, entry, case, seed| {
        let options = ["vector-bits=128 vector-registers=32 cores=1", "vector-bits=128 cores=5"][seed as usize % 2];
        let mut lowered = module.clone();
        tegula::standard().run(&format!("contractions-to-tile{{{options}}}"), &mut lowered)?;
        if !lowered.to_string().contains("tile.dot") {
            lowered.verify()?;
            (module, panels) = (lowered, panels + 1);
        }
        tegula::interpret(&module, entry, &mut case.arguments, case.grid, &mut sink())?;
        Ok(())
    });
    assert!(panels > 0);
}

#[test]
fn small_contractions_on_this_processor() {
    let registry = tegula::standard();
    let compiler = Compiler::new(&registry, Target::Cpu);
    contractions_agree(30, false, |mut module, entry, case, seed| {
        cut_into_small_blocks(&mut module, seed)?;
        run(&compiler, Target::Cpu, module, entry, case)
    });
}

#[test]
fn large_contractions_on_this_processor() {
    let registry = tegula::standard();
    let compiler = Compiler::new(&registry, Target::Cpu);
    contractions_agree(6, true, |module, entry, case, _| run(&compiler, Target::Cpu, module, entry, case));
}

fn simulate_host(case: &mut Case) -> Outcome {
    host::simulate_host(&case.text, Target::Sm80, &mut case.arguments).map(drop)
}

#[test]
fn simulated_contractions() {
    contractions_agree(12, false, |_, _, case, _| simulate_host(case));
    contractions_agree(4, true, |_, _, case, _| simulate_host(case));
}
