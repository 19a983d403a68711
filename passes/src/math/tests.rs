//! Runs each expansion in the interpreter beside the op that it replaces, and holds it to the table in the manual.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use tegula_ir::interp::{Datum, Machine};
use tegula_ir::{FloatKind, Ir, Registry, Type, truncate};

use super::{FORMULAS, Formula, Target, expand};

const MANUAL: &str = include_str!("../../../docs/math.md");

/// How many random inputs of each sort an op gets, unless `MATH_SAMPLES` asks for more.
fn sample_count() -> usize {
    std::env::var("MATH_SAMPLES").map_or(500, |count| count.parse().expect("MATH_SAMPLES is a number"))
}

/// A module of one function, and that function expanded.
fn parse_and_expand(text: &str, target: Target) -> (Ir, Ir) {
    let mut registry = Registry::new();
    tegula_dialects::register(&mut registry);
    let module = registry.parse(text, "test").unwrap_or_else(|error| panic!("{error}\n{text}"));
    let original = module.children().next().unwrap();
    let mut expanded = original.clone();
    expand(&mut expanded, target).unwrap();
    assert_ne!(expanded.to_string(), original.to_string(), "it is not expanded");
    expanded.verify().unwrap();
    (module, expanded)
}

/// The results of `op` on columns of bits, before and after expansion. In `op`, `<` is followed by the lane count.
fn run(op: &str, types: &[Type], result: Type, columns: &[Vec<u64>], target: Target) -> [Vec<Option<u64>>; 2] {
    let shaped = |element: Type| Type::tensor(&[columns[0].len() as i64], element);
    let parameters: Vec<_> = types.iter().enumerate().map(|(n, &ty)| format!("%{n}: {}", shaped(ty))).collect();
    let (op, result) = (op.replace('<', &format!("tensor<{}x", columns[0].len())), shaped(result));
    let text = format!("func.func @f({}) -> {result} {{ %r = {op}\nreturn %r : {result} }}", parameters.join(", "));
    let (module, expanded) = parse_and_expand(&text, target);
    let arguments: Vec<Datum> = columns.iter().map(|column| column.iter().map(|&bits| bits.into()).collect()).collect();
    [module.children().next().unwrap(), &expanded].map(|function: &Ir| {
        let results = Machine::new(&module).call(function, &arguments).unwrap();
        results[0].lanes().iter().map(|lane| lane.bits()).collect()
    })
}

/// The most floats that lie between an expected result and the one found, and its lane. Signs and NaNs must agree.
fn worst_distance([expected, found]: &[Vec<Option<u64>>; 2], ty: Type) -> (u64, usize) {
    let is_nan = |bits| ty.float_kind().is_some_and(|format| format.decode(bits).is_nan());
    let distance = |pair| match pair {
        (&None, _) => 0,
        (&Some(expected), &Some(found)) if is_nan(expected) && is_nan(found) => 0,
        (&Some(expected), &Some(found)) if !is_nan(expected) && !is_nan(found) => expected.abs_diff(found),
        _ => u64::MAX,
    };
    expected.iter().zip(found).map(distance).zip(0..).max().unwrap()
}

/// Zeros, infinities, NaN, the ends of each range, and where formulas change, with the neighbours of them all.
fn edges(format: FloatKind) -> Vec<u64> {
    use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, FRAC_PI_4, LN_2, PI};
    let least_normal = format.decode(1 << (format.precision() - 1));
    let (tiny, huge) = (format.decode(1), format.decode(format.encode(f64::INFINITY) - 1));
    let mut numbers = vec![0.0, 0.5, 1.0, 2.0, 3.0, 3.92, 9.0, 28.0, LN_2, FRAC_1_SQRT_2, FRAC_PI_4, FRAC_PI_2, PI];
    numbers
        .extend([tiny, least_normal, huge].iter().flat_map(|&x| [x, x.ln(), x.ln() + LN_2, x.ln() - LN_2, x.log2()]));
    // The `f32` and the `f64` that are nearest to a multiple of pi / 2.
    numbers.extend([16367173.0 * 2f64.powi(72), 6381956970095103.0 * 2f64.powi(797), f64::INFINITY]);
    let near = |x: &f64| {
        let bits = format.encode(x.abs());
        [bits.saturating_sub(1), bits, bits + 1]
    };
    numbers.iter().flat_map(near).flat_map(|bits| [bits, bits | format.encode(-0.0)]).collect()
}

/// Any bits at all, then numbers that are uniform over several ranges about zero and about one.
fn random(format: FloatKind, seed: u8) -> Vec<u64> {
    let mut rng = TestRng::from_seed(RngAlgorithm::XorShift, &[seed; 16]);
    let mut inputs: Vec<_> = (0..sample_count()).map(|_| truncate(rng.next_u64(), format.width())).collect();
    for (centre, radius) in [(0.0, 1.0), (0.0, 4.0), (0.0, 30.0), (0.0, 160.0), (0.0, 1100.0), (1.0, 0.45)] {
        let uniform = |_| format.encode(centre + radius * (rng.next_u64() as i64 as f64 / i64::MAX as f64));
        inputs.extend((0..sample_count()).map(uniform));
    }
    inputs
}

/// Columns that hold every pair of edges, then random pairs.
fn inputs(format: FloatKind, arity: usize) -> Vec<Vec<u64>> {
    let edges = edges(format);
    if arity == 1 {
        return vec![[edges, random(format, 1)].concat()];
    }
    let pairs = edges.iter().skip(1).step_by(3).flat_map(|&x| edges.iter().map(move |&y| (x, y)));
    let (mut left, mut right): (Vec<_>, Vec<_>) = pairs.unzip();
    let (xs, ys) = (random(format, 1), random(format, 2));
    left.extend([&xs[..], &xs[..]].concat());
    // The second time round, bases near one meet large powers.
    right.extend(ys.iter().chain(ys.iter().cycle().skip(6 * sample_count()).take(ys.len())));
    vec![left, right]
}

/// The rows of the manual's table: an op, and its bounds for `f32` and `f64`.
fn bounds() -> Vec<(&'static str, u64, u64)> {
    let row = |line: &'static str| {
        let cells: Vec<_> = line.split('|').map(|cell| cell.trim_matches([' ', '`'])).collect();
        Some((*cells.get(1)?, cells.get(2)?.parse().ok()?, cells.get(3)?.parse().ok()?))
    };
    MANUAL.lines().filter_map(row).collect()
}

fn check_bounds(ty: Type, bound: impl Fn(u64, u64) -> u64) {
    let format = ty.float_kind().unwrap();
    let mut failures = Vec::new();
    for (name, single, double) in bounds() {
        let (op, types, columns) = match name {
            "math.powf" | "math.atan2" | "arith.remf" => {
                (format!("{name} %0, %1 : <{ty}>"), vec![ty; 2], inputs(format, 2))
            }
            "math.fpowi" => {
                let mut columns = inputs(format, 2);
                columns[1].iter_mut().for_each(|power| *power = u64::from(format.decode(*power) as i32 as u32));
                (format!("{name} %0, %1 : <{ty}>, <i32>"), vec![ty, Type::I32], columns)
            }
            "math.clampf" => {
                let columns = [
                    inputs(format, 2),
                    inputs(format, 2)[..1].iter().map(|x| x.iter().rev().copied().collect()).collect(),
                ];
                (format!("{name} %0 to [%1, %2] : <{ty}>"), vec![ty; 3], columns.concat())
            }
            _ => (format!("{name} %0 : <{ty}>"), vec![ty], inputs(format, 1)),
        };
        let (distance, lane) = worst_distance(&run(&op, &types, ty, &columns, Target::Gpu), ty);
        let at: Vec<_> = columns.iter().map(|column| format.decode(column[lane])).collect();
        let report = format!("{name} on {ty} is off by {distance} at {at:?}");
        println!("{report}");
        failures.extend((distance > bound(single, double)).then_some(report));
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn single_precision_is_within_its_bounds() {
    check_bounds(Type::F32, |single, _| single);
}

#[test]
fn double_precision_is_within_its_bounds() {
    check_bounds(Type::F64, |_, double| double);
}

#[test]
fn half_precision_is_within_one_unit() {
    check_bounds(Type::F16, |single, _| single.min(1));
    check_bounds(Type::BF16, |single, _| single.min(1));
}

#[test]
fn the_manual_bounds_every_float_formula() {
    let bounded: Vec<_> = bounds().into_iter().map(|(name, ..)| name).collect();
    for (kind, formula) in FORMULAS {
        let gives_floats = !matches!(formula, Formula::Class(_) | Formula::IntegerToInteger);
        assert_eq!(bounded.contains(&kind.name()), gives_floats, "{kind:?}");
    }
}

fn assert_exact(op: &str, types: &[Type], result: Type, columns: &[Vec<u64>]) {
    let (distance, lane) = worst_distance(&run(op, types, result, columns, Target::Cpu), result);
    assert_eq!(distance, 0, "{op} at {:x?}", columns.iter().map(|column| column[lane]).collect::<Vec<_>>());
}

#[test]
fn landmarks_are_exact() {
    let infinity = f64::INFINITY;
    let cases: [(&str, Vec<f64>); 8] = [
        ("exp", vec![0.0, -infinity, infinity, -1e9]),
        ("exp2", (-1100..1100).map(f64::from).collect()),
        ("log", vec![1.0]),
        ("log2", (-149..128).map(|n| 2f64.powi(n)).collect()),
        ("erf", vec![0.0, 6.0, -6.0, infinity, -infinity]),
        ("tanh", vec![0.0, 1e-20, 20.0, -20.0, infinity]),
        ("cosh", vec![0.0]),
        ("cbrt", vec![1.0, -8.0]),
    ];
    for ty in [Type::F32, Type::F64] {
        for (name, numbers) in &cases {
            let column = numbers.iter().map(|&x| ty.float_kind().unwrap().encode(x)).collect();
            assert_exact(&format!("math.{name} %0 : <{ty}>"), &[ty], ty, &[column]);
        }
    }
}

/// The interpreter rounds each instruction correctly, so this bounds what the rest of a formula adds.
#[test]
fn scalar_formulas_use_the_instructions_of_the_gpu() {
    let rough = " fastmath<afn>";
    for (name, flags, bound) in [("exp", "", 2), ("exp2", "", 0), ("erf", "", 7), ("tanh", "", 5), ("rsqrt", rough, 0)]
    {
        let text = format!("func.func @f(%x: f32) -> f32 {{ %r = math.{name} %x{flags} : f32\nreturn %r : f32 }}");
        let (module, expanded) = parse_and_expand(&text, Target::Gpu);
        assert!(expanded.to_string().contains(".approx"));
        let column = inputs(FloatKind::F32, 1).remove(0);
        let results = [module.children().next().unwrap(), &expanded].map(|function| {
            let mut machine = Machine::new(&module);
            column.iter().map(|&x| machine.call(function, &[x.into()]).unwrap()[0].lane(0).bits()).collect()
        });
        let (distance, lane) = worst_distance(&results, Type::F32);
        assert!(distance <= bound, "{name} is off by {distance} at {:#x}", column[lane]);
    }
}

#[test]
fn classes_are_exact() {
    for ty in [Type::F16, Type::BF16, Type::F32, Type::F64] {
        for name in ["isnan", "isinf", "isfinite", "isnormal"] {
            assert_exact(&format!("math.{name} %0 : <{ty}>"), &[ty], Type::I1, &[edges(ty.float_kind().unwrap())]);
        }
    }
}

#[test]
fn integer_powers_are_exact() {
    let (bases, powers) = (0..32).flat_map(|base| (0..32).map(move |power| (base, power))).unzip();
    assert_exact("math.ipowi %0, %1 : <i5>", &[Type::int(5); 2], Type::int(5), &[bases, powers]);
}

#[test]
fn bfloat_on_a_cpu_is_exact() {
    let (half, every) = (Type::BF16, || 0..1u64 << 16);
    assert_exact("arith.extf %0 : <bf16> to <f64>", &[half], Type::F64, &[every().collect()]);
    let near_ties =
        every().step_by(5).flat_map(|high| [1, 0x7FFF, 0x8000, 0x8001].map(|low| high << 16 | low)).collect();
    assert_exact("arith.truncf %0 : <f32> to <bf16>", &[Type::F32], half, &[near_ties]);
    let pairs = inputs(FloatKind::BF16, 2);
    for op in ["addf", "mulf", "divf", "maximumf"] {
        assert_exact(&format!("arith.{op} %0, %1 : <bf16>"), &[half; 2], half, &pairs);
    }
    assert_exact("arith.cmpf ult, %0, %1 : <bf16>", &[half; 2], Type::I1, &pairs);
}
