//! The corners of `arith` and `math`: single rounding, poison and undefined behaviour.

use tegula_ir::Registry;
use tegula_ir::interp::{Machine, Scalar};

/// What an op does.
#[derive(Debug, PartialEq)]
enum Outcome {
    Bits(u64),
    Poison,
    Undefined,
}

use Outcome::{Bits, Poison, Undefined};

/// Runs `op` on constants `%0`, `%1`, ... of type `ty`, any of which may be `poison`.
fn run(op: &str, ty: &str, operands: &[&str]) -> Outcome {
    let define = |(n, operand): (usize, &&str)| match *operand {
        "poison" => format!("%{n} = ub.poison : {ty}\n"),
        _ => format!("%{n} = arith.constant {operand} : {ty}\n"),
    };
    let constants: String = operands.iter().enumerate().map(define).collect();
    let (op, result) = match op.split_once(" to ") {
        Some((op, to)) => (format!("{op} : {ty} to {to}"), to),
        None => (format!("{op} : {ty}"), ty),
    };
    let mut registry = Registry::new();
    tegula_dialects::register(&mut registry);
    let text = format!("func.func @f() -> {result} {{\n{constants}%r = {op}\nreturn %r : {result} }}");
    let module = registry.parse(&text, "test").unwrap_or_else(|error| panic!("{error}\n{text}"));
    let results = Machine::new(&module).call(module.children().next().unwrap(), &[]);
    results.map_or(Undefined, |results| Scalar::bits(results[0].lane(0)).map_or(Poison, Bits))
}

#[test]
fn corners() {
    let cases: &[(&str, &str, &[&str], Outcome)] = &[
        ("arith.addi %0, %1", "i8", &["127", "1"], Bits(0x80)),
        ("arith.addi %0, %1 overflow<nsw>", "i8", &["127", "1"], Poison),
        ("arith.addi %0, %1 overflow<nuw>", "i8", &["127", "1"], Bits(0x80)),
        ("arith.muli %0, %1 overflow<nuw>", "i64", &["-1", "-1"], Poison),
        ("arith.shli %0, %1", "i8", &["1", "8"], Poison),
        ("arith.shli %0, %1 overflow<nsw>", "i8", &["-1", "7"], Bits(0x80)),
        ("arith.shrsi %0, %1 exact", "i8", &["-6", "2"], Poison),
        ("arith.divsi %0, %1", "i8", &["-128", "-1"], Undefined),
        ("arith.remsi %0, %1", "i8", &["-128", "-1"], Undefined),
        ("arith.divui %0, %1", "i8", &["1", "0"], Undefined),
        ("arith.divui %0, %1", "i8", &["1", "poison"], Undefined),
        ("arith.divui %0, %1", "i8", &["poison", "-1"], Poison),
        ("arith.ceildivsi %0, %1", "i8", &["-128", "100"], Bits(0xFF)),
        ("arith.ceildivui %0, %1", "i8", &["255", "2"], Bits(128)),
        ("arith.floordivsi %0, %1", "i8", &["7", "-2"], Bits(0xFC)),
        ("arith.select %0, %1, %2", "i1", &["1", "0", "poison"], Bits(0)),
        ("arith.select %0, %1, %2", "i1", &["poison", "0", "0"], Poison),
        ("arith.trunci %0 overflow<nsw> to i8", "i32", &["128"], Poison),
        ("arith.fptosi %0 to i8", "f32", &["-128.9"], Bits(0x80)),
        ("arith.fptosi %0 to i8", "f32", &["128.0"], Poison),
        ("arith.fptoui %0 to i8", "f32", &["-0.9"], Bits(0)),
        // 2^60 + 2^36 + 1 is just above a tie, and would be one after rounding to f64.
        ("arith.sitofp %0 to f32", "i64", &["0x1000001000000001"], Bits(0x5D80_0001)),
        ("arith.sitofp %0 to f32", "i64", &["-1152921573326323713"], Bits(0xDD80_0001)),
        ("arith.truncf %0 toward_zero to f16", "f32", &["1.0e9"], Bits(0x7BFF)),
        ("arith.truncf %0 downward to f16", "f32", &["-1.0e-20"], Bits(0x8001)),
        ("arith.truncf %0 to_nearest_away to bf16", "f32", &["0x3F808000"], Bits(0x3F81)),
        ("arith.minimumf %0, %1", "f16", &["0.0", "-0.0"], Bits(0x8000)),
        ("arith.maxnumf %0, %1", "f16", &["0x7E00", "0xFC00"], Bits(0xFC00)),
        ("arith.addf %0, %1 fastmath<ninf>", "f16", &["60000.0", "60000.0"], Poison),
        // (1 + 2^-12)^2 is a tie in f32, which an addend of 2^-100 breaks.
        ("math.fma %0, %0, %1", "f32", &["0x3F800800", "0x0D800000"], Bits(0x3F80_1001)),
        ("math.fma %0, %0, %1", "f32", &["0x3F800800", "0x8D800000"], Bits(0x3F80_1000)),
        ("math.ctlz %0", "i8", &["0"], Bits(8)),
        ("math.cttz %0", "i8", &["0"], Bits(8)),
        ("math.ipowi %0, %1", "i8", &["3", "5"], Bits(243)),
        ("math.ipowi %0, %1", "i8", &["-1", "-3"], Bits(0xFF)),
        ("math.ipowi %0, %1", "i8", &["2", "-1"], Bits(0)),
        ("math.ipowi %0, %1", "i8", &["0", "-1"], Poison),
    ];
    for (op, ty, operands, expected) in cases {
        assert_eq!(run(op, ty, operands), *expected, "{op} on {operands:?}");
    }
}
