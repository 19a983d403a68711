//! Every fold and canonicalizer of `arith` and `math` must refine its input.
//!
//! This tries each op on the result of each other op, with every interesting operand, on types so small that the
//! interpreter can run all their values.

use tegula_ir::interp::{Datum, Machine, Scalar};
use tegula_ir::{FloatKind, Greedy, Ir, Registry};

const INTEGER_OPS: &str = "addi subi muli divsi divui remsi remui ceildivsi ceildivui floordivsi andi ori xori shli shrsi shrui \
     minsi minui maxsi maxui";
const PREDICATES: &str = "eq ne slt sle sgt sge ult ule ugt uge";
const FLOATS: [u64; 12] = [0, 0x8000, 1, 0x0200, 0x3C00, 0xBC00, 0x4000, 0x4200, 0x7800, 0x7C00, 0xFC00, 0x7E00];

/// Checks functions of `%x` and `%y`, both of type `ty`. The constant `%cN` has the bits `values[N]`.
struct Checker {
    registry: Registry,
    ty: &'static str,
    values: Vec<u64>,
    simplified: usize,
}

impl Checker {
    fn new(ty: &'static str, values: impl IntoIterator<Item = u64>) -> Self {
        let mut registry = Registry::new();
        tegula_dialects::register(&mut registry);
        Self { registry, ty, values: values.into_iter().collect(), simplified: 0 }
    }

    /// `body` defines `%r`, of type `result`.
    fn check(&mut self, body: &str, result: &str) {
        let ty = self.ty;
        let used = self.values.iter().enumerate().filter(|(n, _)| body.contains(&format!("%c{n} ")));
        let constants: String = used.map(|(n, bits)| format!("%c{n} = arith.constant {bits:#x} : {ty}\n")).collect();
        let text =
            format!("func.func @f(%x: {ty}, %y: {ty}) -> {result} {{\n{constants}{body}\nreturn %r : {result} }}");
        let module = self.registry.parse(&text, "test").unwrap_or_else(|error| panic!("{error}\n{text}"));
        let before = module.children().next().unwrap();
        let mut after = before.clone();
        Greedy::new([]).canonicalizing(&self.registry).apply(&mut after).unwrap();
        if after.to_string() == before.to_string() {
            return;
        }
        self.simplified += 1;
        let inputs = || self.values.iter().map(|&bits| Scalar::from(bits)).chain([Scalar::POISON]);
        let mut machine = Machine::new(&module);
        for arguments in inputs().flat_map(|x| inputs().map(move |y| [Datum::from(x), Datum::from(y)])) {
            let Some(expected) = run(&mut machine, before, &arguments) else { continue };
            let found = run(&mut machine, &after, &arguments);
            let is_nan = |x: Scalar| result == "f16" && x.bits().is_some_and(|x| FloatKind::F16.decode(x).is_nan());
            let refines = |found| found == expected || expected == Scalar::POISON || is_nan(expected) && is_nan(found);
            assert!(found.is_some_and(refines), "{before}\n{after}\n{arguments:?}: {expected:?} became {found:?}");
        }
    }
}

/// The result, unless the behaviour is undefined.
fn run<'ir>(machine: &mut Machine<'ir>, function: &'ir Ir, arguments: &[Datum]) -> Option<Scalar> {
    machine.call(function, arguments).ok().map(|results| results[0].lane(0))
}

/// Both orders of `first` with each of `others`. Each operand is followed by a space.
fn pairs(first: &str, others: &[&str]) -> Vec<String> {
    others.iter().flat_map(|other| [format!("{first} , {other} "), format!("{other} , {first} ")]).collect()
}

#[test]
fn single_integer_ops() {
    for (ty, count) in [("i1", 2), ("i3", 8)] {
        let mut checker = Checker::new(ty, 0..count);
        let constants: Vec<_> = (0..count).map(|n| format!("%c{n}")).collect();
        let others: Vec<_> = constants.iter().map(String::as_str).chain(["%x"]).collect();
        for operands in pairs("%x", &others) {
            for op in INTEGER_OPS.split_whitespace() {
                checker.check(&format!("%r = arith.{op} {operands} : {ty}"), ty);
            }
            for predicate in PREDICATES.split(' ') {
                checker.check(&format!("%r = arith.cmpi {predicate}, {operands} : {ty}"), "i1");
            }
        }
        assert!(checker.simplified > 100);
    }
}

#[test]
fn chains_of_integer_ops() {
    let mut checker = Checker::new("i2", 0..4);
    let related = |a: &str, b: &str| a == b || a == "muli" || [a, b].iter().all(|op| ["addi", "subi"].contains(op));
    for first in INTEGER_OPS.split_whitespace() {
        let flags: &[&str] = if first == "muli" { &["", "overflow<nsw>", "overflow<nuw>"] } else { &[""] };
        for second in INTEGER_OPS.split_whitespace().filter(|second| related(first, second)) {
            for (inner, flags) in
                pairs("%x", &["%y", "%c2", "%c3"]).iter().flat_map(|x| flags.iter().map(move |f| (x, f)))
            {
                for outer in pairs("%a", &["%x", "%y", "%c1", "%c3"]) {
                    let body = format!("%a = arith.{first} {inner} {flags} : i2\n%r = arith.{second} {outer} : i2");
                    checker.check(&body, "i2");
                }
            }
        }
    }
    assert!(checker.simplified > 1000);
}

#[test]
fn selects_and_negations() {
    let mut checker = Checker::new("i1", 0..2);
    let operands = ["%x", "%y", "%a", "%c0", "%c1"];
    let firsts = [
        "arith.cmpi eq, %x, %y",
        "arith.cmpi ne, %x, %y",
        "arith.xori %x, %c1 ",
        "arith.select %x, %y, %c0 ",
        "ub.poison",
    ];
    for first in firsts {
        for condition in operands {
            for arms in operands.iter().flat_map(|yes| operands.map(|no| format!("{yes} , {no} "))) {
                checker.check(&format!("%a = {first} : i1\n%r = arith.select {condition} , {arms} : i1"), "i1");
            }
        }
    }
    let mut narrow = Checker::new("i2", 0..4);
    for predicate in PREDICATES.split(' ') {
        let negation = "%t = arith.constant true\n%r = arith.xori %a, %t : i1";
        narrow.check(&format!("%a = arith.cmpi {predicate}, %x, %y : i2\n{negation}"), "i1");
        for [left, right] in [["si", "si"], ["si", "ui"], ["ui", "ui"]] {
            let extensions = format!("%a = arith.ext{left} %x : i2 to i4\n%b = arith.ext{right} %y : i2 to i4");
            narrow.check(&format!("{extensions}\n%r = arith.cmpi {predicate}, %a, %b : i4"), "i1");
        }
    }
    assert!(checker.simplified > 400 && narrow.simplified > 20);
}

#[test]
fn chains_of_casts() {
    let casts = |from: &str, to: &str| -> &[&str] {
        match () {
            () if from == to => &[],
            () if from == "index" || to == "index" => &["index_cast", "index_castui"],
            () if from < to => &["extsi", "extui"],
            () => &["trunci"],
        }
    };
    let types = ["i2", "i3", "i4", "i5", "index"];
    let mut simplified = 0;
    for from in types {
        let mut checker = Checker::new(from, 0..from[1..].parse().map_or(40, |width: u32| 1 << width));
        for (middle, to) in types.iter().flat_map(|middle| types.map(|to| (middle, to))) {
            for (first, second) in
                casts(from, middle).iter().flat_map(|a| casts(middle, to).iter().map(move |b| (a, b)))
            {
                let body =
                    format!("%a = arith.{first} %x : {from} to {middle}\n%r = arith.{second} %a : {middle} to {to}");
                checker.check(&body, to);
            }
        }
        simplified += checker.simplified;
    }
    assert!(simplified > 50);
}

#[test]
fn float_ops() {
    let mut checker = Checker::new("f16", FLOATS);
    let constants: Vec<_> = (0..FLOATS.len()).map(|n| format!("%c{n}")).collect();
    let others: Vec<_> = constants.iter().map(String::as_str).chain(["%x", "%a"]).collect();
    let ops = "arith.addf arith.subf arith.mulf arith.divf arith.minnumf arith.maxnumf arith.minimumf arith.maximumf \
               math.powf math.copysign";
    for operands in pairs("%x", &others) {
        for op in ops.split_whitespace() {
            checker.check(&format!("%a = arith.negf %y : f16\n%r = {op} {operands} : f16"), "f16");
        }
        checker.check(&format!("%a = arith.negf %y : f16\n%r = math.fma {operands}, %y : f16"), "f16");
        for predicate in ["false", "oeq", "one", "ult", "uno", "true"] {
            checker.check(&format!("%a = arith.negf %y : f16\n%r = arith.cmpf {predicate}, {operands} : f16"), "i1");
        }
    }
    for op in ["arith.negf", "math.absf", "math.floor", "math.round"] {
        checker.check(&format!("%a = {op} %x : f16\n%r = {op} %a : f16"), "f16");
    }
    checker.check("%a = arith.extf %x : f16 to f32\n%r = arith.truncf %a : f32 to f16", "f16");
    checker.check("%a = arith.bitcast %x : f16 to bf16\n%r = arith.bitcast %a : bf16 to i16", "i16");
    assert!(checker.simplified > 100);
}

#[test]
fn comparisons_of_converted_integers() {
    let mut checker = Checker::new("i2", 0..4);
    for cast in ["sitofp", "uitofp"] {
        for predicate in "oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno".split(' ') {
            for bound in ["-2.5", "-2.0", "-0.5", "-0.0", "0.5", "1.0", "1.5", "3.0", "3.5", "0x7C00", "0xFC00"] {
                let converted = format!("%a = arith.{cast} %x : i2 to f16\n%b = arith.constant {bound} : f16");
                checker.check(&format!("{converted}\n%r = arith.cmpf {predicate}, %a, %b : f16"), "i1");
            }
        }
    }
    assert_eq!(checker.simplified, 2 * 14 * 11);
}

#[test]
fn bitwise_ops_on_complements_and_extensions() {
    let mut checker = Checker::new("i2", 0..4);
    for op in ["andi", "ori", "xori"] {
        checker.check(&format!("%a = arith.xori %x, %c3 : i2\n%r = arith.{op} %x, %a : i2"), "i2");
        for (first, second) in [("extsi", "extsi"), ("extui", "extui"), ("extsi", "extui")] {
            let wide = format!("%a = arith.{first} %x : i2 to i4\n%b = arith.{second} %y : i2 to i4");
            checker.check(&format!("{wide}\n%r = arith.{op} %a, %b : i4"), "i4");
        }
    }
    assert_eq!(checker.simplified, 9);
}
