//! Random tile kernels must do on the CPU just what they do in the interpreter.
//!
//! `TEGULA_SEEDS=100..5000` runs other kernels than the usual ones.

mod generate;

use generate::{BUFFERS, Generator, SIDE};
use tegula::runtime::cpu::Launch;
use tegula::runtime::{Argument, Buffer, DType};
use tegula::{Compiler, Entry, Target};

fn arguments(entry: &Entry, seed: u64) -> Vec<Argument> {
    let buffer = |buffer: usize| {
        let elements = (0..SIDE * SIDE).map(|at| (at * 7919 + buffer * 31) as i32 % 1009 - 500);
        let bytes: Vec<u8> = elements.flat_map(i32::to_le_bytes).collect();
        Argument::Buffer(Buffer::from_bytes(DType::I32, &[SIDE, SIDE], &bytes).unwrap())
    };
    let mut numbers = entry.signature().clone();
    numbers.parameters.drain(..BUFFERS);
    let words = [1, SIDE as u64, seed % 4, 20 + seed * 37 % 100].map(|number| number.to_string());
    (0..BUFFERS).map(buffer).chain(numbers.parse_arguments(&words).unwrap()).collect()
}

fn agrees_with_the_interpreter(target: Target, first_seed: u64) {
    let seeds = std::env::var("TEGULA_SEEDS").map_or(0..40, |range| {
        let (start, end) = range.split_once("..").expect("TEGULA_SEEDS is START..END");
        start.parse().unwrap()..end.parse().unwrap()
    });
    let registry = tegula::standard();
    let mut compiler = Compiler::new(&registry, target);
    for seed in seeds.map(|seed: u64| first_seed + seed) {
        let text = Generator::kernel(seed);
        let run = || -> Result<bool, Box<dyn std::error::Error>> {
            let mut module = registry.parse(&text, "random.mlir")?;
            let entry = Entry::select(&registry, &mut module, None)?;
            let (mut expected, mut actual) = (arguments(&entry, seed), arguments(&entry, seed));
            tegula::interpret(&module, &entry, &mut expected, [1; 3], &mut std::io::sink())?;
            let launch = Launch { grid: [1; 3], threads: None };
            compiler.load(module, &entry)?.launch(&mut actual, &launch, &mut std::io::sink())?;
            let bytes = |argument: &Argument| argument.as_buffer().map(|buffer| buffer.bytes().to_vec());
            Ok(expected.iter().map(bytes).eq(actual.iter().map(bytes)))
        };
        let outcome = { run }().map_err(|error| error.to_string());
        assert_eq!(outcome, Ok(true), "seed {seed}:\n{text}");
    }
}

#[test]
fn on_this_processor() {
    agrees_with_the_interpreter(Target::Cpu, 0);
}

/// Narrower vectors and fewer registers split loops and block dots differently.
#[test]
fn on_the_baseline_of_this_architecture() {
    agrees_with_the_interpreter(if cfg!(target_arch = "x86_64") { Target::Avx2 } else { Target::Neon }, 1 << 32);
}
