//! One compiled kernel must be right for every size: empty, ragged, and on both sides of each block's limit.
//!
//! Each is compared with its own plain loops. The numbers are small and whole, so every order of summing is exact.

use std::io::sink;

use tegula::loops::search::Strategy;
use tegula::runtime::cpu::Launch;
use tegula::runtime::{Argument, Buffer, DType};
use tegula::{Compiler, Entry, Target};

use super::numbers;
use super::simulate::{number, small_numbers};

/// Values of `%h`, `%m`, `%n` and `%k`.
const SIZES: [[usize; 4]; 12] = [
    [1, 1, 1, 1],
    [2, 7, 33, 19],
    [1, 8, 64, 16],
    [3, 13, 97, 65],
    [1, 20, 530, 70],
    [1, 5, 40, 1030],
    [1, 53, 270, 520],
    [1, 1600, 17, 3],
    [1, 300, 260, 258],
    [2, 5, 9, 0],
    [2, 0, 9, 4],
    [0, 3, 9, 4],
];

/// A function of the sizes and of some buffers, whose shapes are spelt with the sizes' letters. `body` has each input
/// as a tensor, and defines each output. In it `!T` is the element, and `!1` to `!4` are the tensors of each rank.
struct Kernel<'a> {
    dtype: DType,
    inputs: &'a [(&'a str, &'a str)],
    outputs: &'a [(&'a str, &'a str)],
    body: &'a str,
}

impl Kernel<'_> {
    fn text(&self) -> String {
        let ty = |kind: &str, rank: usize| format!("{kind}<{}{}>", "?x".repeat(rank), self.dtype);
        let buffers = self.inputs.iter().chain(self.outputs);
        let buffers: String =
            buffers.map(|(name, shape)| format!(", %{name}_: {}", ty("memref", shape.len()))).collect();
        let load =
            |(name, shape): &(&str, &str)| format!("%{name} = graph.load %{name}_ : {}\n", ty("memref", shape.len()));
        let store = |(name, shape): &(&str, &str)| {
            format!("graph.store %{name}, %{name}_ : {} to {}\n", ty("tensor", shape.len()), ty("memref", shape.len()))
        };
        let (loads, stores): (String, String) =
            (self.inputs.iter().map(load).collect(), self.outputs.iter().map(store).collect());
        let body =
            (1..=4).fold(self.body.to_owned(), |body, rank| body.replace(&format!("!{rank}"), &ty("tensor", rank)));
        let text = format!(
            "func.func @f(%h: index, %m: index, %n: index, %k: index{buffers}) {{\n{loads}{body}\n{stores}return }}"
        );
        text.replace("!T", &self.dtype.to_string())
    }

    fn arguments(&self, sizes: [usize; 4]) -> Vec<Argument> {
        let buffer = |((_, letters), seed): (&(&str, &str), u64)| {
            let size = |letter| "hmnk".find(letter).map_or(3, |position| sizes[position]);
            let shape: Vec<usize> = letters.chars().map(size).collect();
            let flat = small_numbers(self.dtype, shape.iter().product(), seed);
            Argument::Buffer(Buffer::from_bytes(self.dtype, &shape, flat.as_buffer().unwrap().bytes()).unwrap())
        };
        let buffers = self.inputs.iter().chain(self.outputs).zip(0..).map(buffer);
        sizes.map(|size| number(DType::I64, size)).into_iter().chain(buffers).collect()
    }

    /// Checks the guessed schedule at each of `sizes`, and gives its steps.
    fn check(&self, target: Target, sizes: &[[usize; 4]]) -> Vec<String> {
        let registry = tegula::standard();
        let (compiler, mut plain) = (Compiler::new(&registry, target), registry.parse(&self.text(), "f.mlir").unwrap());
        let compiler = compiler.with_reporter(|diagnostic| panic!("{diagnostic:?}"));
        let (entry, mut module) = (Entry::select(&registry, &mut plain, None).unwrap(), plain.clone());
        let plans = compiler.autoschedule(&mut module, Strategy::Guess, 0).unwrap();
        let kernels = [plain, module].map(|module| compiler.load(module, &entry).unwrap());
        for &sizes in sizes {
            let [expected, actual] = kernels.each_ref().map(|kernel| {
                let mut arguments = self.arguments(sizes);
                kernel.launch(&mut arguments, &Launch::new([1; 3]), &mut sink()).unwrap();
                numbers(&arguments[4 + self.inputs.len()..])
            });
            assert!(expected == actual, "at {sizes:?}, the results differ for\n{}", self.text());
        }
        plans[0].schedule().steps().map(ToString::to_string).collect()
    }
}

/// The definition of `%c`, which sums over `%l` the product of `%x` and `%y`, as `factors` defines them.
fn product(factors: &str) -> String {
    format!(
        "%c = graph.define \"c\" (%g < %h, %i < %m, %j < %n) : !3 {{
           %sum = graph.reduce addf (%l < %k) : !T {{
             {factors}
             %xy = arith.mulf %x, %y : !T
             graph.yield %xy : !T
           }}
           graph.yield %sum : !T
         }}"
    )
}

/// Whether the schedule leaves nothing outside one contraction.
fn is_one_contraction(steps: &[String]) -> bool {
    steps.last().is_some_and(|last| last.starts_with("contract"))
        && steps.iter().rev().skip(1).all(|step| step.starts_with("merge") || step.starts_with("inline"))
}

const BASELINE: Target = if cfg!(target_arch = "x86_64") { Target::Avx2 } else { Target::Neon };

#[test]
fn products_in_every_layout() {
    let [by_rows, by_depth] = [("hmk", "%g, %i, %l"), ("hkm", "%g, %l, %i")];
    let [across, along] = [("hkn", "%g, %l, %j"), ("hnk", "%g, %j, %l")];
    for (target, dtype, left, right) in [
        (Target::Cpu, DType::F32, by_rows, across),
        (Target::Cpu, DType::F64, by_rows, along),
        (Target::Cpu, DType::F32, by_depth, along),
        (BASELINE, DType::F32, by_rows, along),
        (BASELINE, DType::F64, by_depth, across),
    ] {
        let body = &product(&format!("%x = graph.read %a[{}] : !3\n%y = graph.read %b[{}] : !3", left.1, right.1));
        let kernel = Kernel { dtype, inputs: &[("a", left.0), ("b", right.0)], outputs: &[("c", "hmn")], body };
        assert!(is_one_contraction(&kernel.check(target, &SIZES)));
    }
}

#[test]
fn a_product_of_computed_factors_with_two_results() {
    let factors = "%p = graph.read %a[%g, %i, %l] : !3\n%x = math.absf %p : !T
                   %q = graph.read %b[%j, %l] : !2\n%y = arith.addf %q, %q : !T";
    let body = product(factors)
        + "%biased = graph.define \"biased\" (%g < %h, %i < %m, %j < %n) : !3 {
             %x = graph.read %c[%g, %i, %j] : !3
             %y = graph.read %bias[%j] : !1
             %sum = arith.addf %x, %y : !T
             graph.yield %sum : !T
           }
           %out = graph.define \"out\" (%g < %h, %i < %m, %j < %n) : !3 {
             %x = graph.read %c[%g, %i, %j] : !3
             %y = graph.read %biased[%g, %i, %j] : !3
             %most = arith.maximumf %x, %y : !T
             graph.yield %most : !T
           }";
    let (inputs, outputs) = (&[("a", "hmk"), ("b", "nk"), ("bias", "n")], &[("biased", "hmn"), ("out", "hmn")]);
    let steps = Kernel { dtype: DType::F32, inputs, outputs, body: &body }.check(Target::Cpu, &SIZES);
    assert!(is_one_contraction(&steps), "{steps:?}");
}

#[test]
fn a_padded_convolution() {
    let body = "%zero = arith.constant 0.0 : !T
        %out = graph.define \"out\" (%g < %h, %o < %m, %y < %n, %x < %n) : !4 {
          %sum = graph.reduce addf (%l < %k, %u < 3, %v < 3) : !T {
            %pixel = graph.read %image[%g, %l, %y + %u - 1, %x + %v - 1] constant %zero : !4
            %weight = graph.read %filter[%o, %l, %u, %v] : !4
            %both = arith.mulf %pixel, %weight : !T
            graph.yield %both : !T
          }
          graph.yield %sum : !T
        }";
    let inputs = &[("image", "hknn"), ("filter", "mk33")];
    let kernel = Kernel { dtype: DType::F32, inputs, outputs: &[("out", "hmnn")], body };
    let steps = kernel.check(Target::Cpu, &[[1, 1, 1, 1], [2, 7, 19, 3], [3, 10, 5, 31], [1, 50, 34, 30]]);
    assert!(is_one_contraction(&steps), "{steps:?}");
}

#[test]
fn a_total_over_all_rows_is_not_computed_again_for_each_strip() {
    let body = "%total = graph.define \"total\" (%j < %n) : !1 {
          %all = graph.reduce addf (%i < %m) : !T {
            %x = graph.read %a[%i, %j] : !2
            graph.yield %x : !T
          }
          graph.yield %all : !T
        }
        %out = graph.define \"out\" (%i < %m, %j < %n) : !2 {
          %x = graph.read %a[%i, %j] : !2
          %y = graph.read %total[%j] : !1
          %rest = arith.subf %y, %x : !T
          graph.yield %rest : !T
        }";
    let kernel = Kernel { dtype: DType::F32, inputs: &[("a", "mn")], outputs: &[("out", "mn")], body };
    let steps = kernel.check(Target::Cpu, &SIZES);
    assert!(!steps.iter().any(|step| step.starts_with("compute-at")), "{steps:?}");
}

#[test]
fn stages_of_a_row_share_its_loop_even_if_they_are_results() {
    let body = "%most = graph.define \"most\" (%g < %h, %i < %m) : !2 {
          %all = graph.reduce maximumf (%j < %n) : !T {
            %x = graph.read %a[%g, %i, %j] : !3
            graph.yield %x : !T
          }
          graph.yield %all : !T
        }
        %gap = graph.define \"gap\" (%g < %h, %i < %m, %j < %n) : !3 {
          %x = graph.read %a[%g, %i, %j] : !3
          %y = graph.read %most[%g, %i] : !2
          %below = arith.subf %y, %x : !T
          graph.yield %below : !T
        }
        %total = graph.define \"total\" (%g < %h, %i < %m) : !2 {
          %all = graph.reduce addf (%j < %n) : !T {
            %x = graph.read %gap[%g, %i, %j] : !3
            %y = graph.read %a[%g, %i, %j] : !3
            %xy = arith.mulf %x, %y : !T
            graph.yield %xy : !T
          }
          graph.yield %all : !T
        }
        %out = graph.define \"out\" (%g < %h, %i < %m, %j < %n) : !3 {
          %x = graph.read %gap[%g, %i, %j] : !3
          %y = graph.read %total[%g, %i] : !2
          %xy = arith.mulf %x, %y : !T
          graph.yield %xy : !T
        }";
    let kernel =
        Kernel { dtype: DType::F32, inputs: &[("a", "hmn")], outputs: &[("most", "hm"), ("out", "hmn")], body };
    let steps = kernel.check(Target::Cpu, &SIZES);
    let count = |kind: &str| steps.iter().filter(|step| step.starts_with(kind)).count();
    assert!(count("parallelize") <= 1 && count("vectorize") == 3 && count("distribute") == 0, "{steps:?}");
}
