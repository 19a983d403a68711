//! Ranges, divisors and the bounds of loops: that they hold, and what they are for.

use proptest::prelude::*;
use tegula_dialects::arith;
use tegula_ir::interp::{Datum, Machine};
use tegula_ir::{Attr, AttrValue, Ir, Location, Name, OpDef, OpInfo, Type, builtin};

use super::{function, operands, parse, returned, rules, run_with, simplified};
use crate::egraph::domain::Domain;
use crate::egraph::known::{self, limits};
use crate::egraph::node::Kind;
use crate::egraph::rule::{Flags, Known};
use crate::egraph::{RuleSet, Saturation};

/// The first operand of the store in a nest over `%i` in `0..%n` by `STEP` and `%j` in `0..48`, where 96 divides `%n`.
fn stored(step: u32, ty: &str, body: &str) -> String {
    let numbers = [0, 1, 3, 47, 48, 64, 96, 1000].map(|n| format!("%k{n} = arith.constant {n} : i32\n")).concat();
    let ir = simplified(&format!(
        "func.func @f(%n: i32 {{tile.divisibility = 96}}, %any: i32, %m: memref<{ty}>) {{ {numbers}
           %blocks = arith.divsi %n, %k48 : i32
           scf.for %small = %k0 to %k1000 step %k{step} : i32 {{
           scf.for %block = %k0 to %blocks step %k1 : i32 {{
           scf.for %i = %k0 to %n step %k{step} : i32 {{
           scf.for %free = %k0 to %any step %k{step} : i32 {{
           scf.for %j = %k0 to %k48 step %k1 : i32 {{
             {body}
             memref.store %r, %m[] : memref<{ty}>
           }} }} }} }} }}
           return }}"
    ));
    operands(&ir, "memref.store").swap_remove(0)
}

#[test]
fn a_tiled_index_comes_apart() {
    for size in [48, 64] {
        let index = format!("%start = arith.muli %small, %k{size} : i32  %at = arith.addi %start, %j : i32");
        for op in ["divsi", "divui", "floordivsi", "remsi", "remui"] {
            assert_eq!(stored(1, "i32", &format!("{index} %r = arith.{op} %at, %k{size} : i32")), "%0", "{op}");
        }
    }
    assert_eq!(stored(48, "i32", "%at = arith.addi %i, %j : i32  %r = arith.remsi %at, %k48 : i32"), "%0");
    assert_eq!(stored(48, "i32", "%r = arith.remsi %n, %k3 : i32"), "0");
    // This product may wrap, and is then no multiple of three.
    assert_eq!(stored(1, "i32", "%p = arith.muli %any, %k3 : i32  %r = arith.remsi %p, %k3 : i32"), "arith.remsi");
}

#[test]
fn a_loop_decides_its_bounds_checks() {
    let sum = |counter, bound| format!("%at = arith.addi {counter}, %j : i32  %r = arith.cmpi slt, %at, {bound} : i32");
    let scaled = format!("%start = arith.muli %block, %k48 : i32 {}", sum("%start", "%n"));
    for (step, body, expected) in [
        (1, "%r = arith.cmpi slt, %free, %any : i32", "-1"),
        (1, "%r = arith.cmpi uge, %i, %n : i32", "arith.cmpi"),
        (1, "%r = arith.cmpi sle, %any, %free : i32", "0"),
        (48, &sum("%i", "%n"), "-1"),
        (96, &sum("%i", "%n"), "-1"),
        (48, "%left = arith.subi %n, %i : i32  %r = arith.cmpi slt, %j, %left : i32", "-1"),
        (1, &scaled, "-1"),
        (47, &sum("%i", "%n"), "arith.cmpi"),
        (64, &sum("%i", "%n"), "arith.cmpi"),
        (48, &sum("%free", "%any"), "arith.cmpi"),
    ] {
        assert_eq!(stored(step, "i1", body), expected, "by {step}: {body}");
    }
}

#[test]
fn a_mask_that_is_always_true_goes() {
    let ir = simplified(
        "func.func @f(%n: i32 {tile.divisibility = 64}) {
           %zero = arith.constant 0 : i32
           %step = arith.constant 64 : i32
           %lanes = tile.range : tensor<64xi32>
           %end = tile.splat %n : tensor<64xi32>
           scf.for %i = %zero to %n step %step : i32 {
             %start = tile.splat %i : tensor<64xi32>
             %at = arith.addi %start, %lanes : tensor<64xi32>
             %mask = arith.cmpi slt, %at, %end : tensor<64xi32>
             \"other.use\"(%mask) : (tensor<64xi1>) -> ()
           }
           return }",
    );
    assert_eq!(operands(&ir, "other.use"), ["-1"]);
}

#[test]
fn a_cycle_that_narrows_for_ever_ends() {
    let text = "func.func @f(%x: i64) -> i64 {
        %limit = arith.constant 1000000000000 : i64
        %zero = arith.constant 0 : i64
        %low = arith.maxsi %x, %zero : i64
        %y = arith.minsi %low, %limit : i64
        return %y : i64 }";
    let (ir, _) = run_with(&Saturation::new(&rules("minsi(x, K) => maxsi(minsi(x, K) - 1, 0)")), text);
    assert_eq!(returned(&ir), ["arith.minsi"]);
}

fn kinds() -> Vec<(Kind, Vec<Type>)> {
    use arith::*;
    let (narrow, byte) = (Type::int(5), Type::I8);
    let plain = |info: &'static OpInfo, flags, ty| Kind::new(info, Vec::new(), flags, ty);
    let mut kinds = Vec::new();
    for info in DIALECT.ops().iter().filter(|info| Domain::of(info) != Domain::Unknown) {
        let names = "addi subi muli shli divsi divui remsi remui ceildivsi ceildivui floordivsi andi ori xori shrsi shrui \
                     minsi minui maxsi maxui";
        if names.split(' ').any(|name| info.name() == format!("arith.{name}")) {
            let flags = [Flags::NONE, Flags::carried_by(info) & Flags::NSW];
            kinds.extend(flags.map(|flags| (plain(info, flags, byte), vec![byte; 2])));
        }
    }
    for predicate in [IntPredicate::Eq, IntPredicate::Slt, IntPredicate::Uge, IntPredicate::Sle] {
        let attrs = vec![(Name::new("predicate"), predicate.to_attr())];
        kinds.push((Kind::new(CmpI::INFO, attrs, Flags::NONE, Type::I1), vec![byte; 2]));
    }
    kinds.extend([ExtSI::INFO, ExtUI::INFO].map(|info| (plain(info, Flags::NONE, Type::I32), vec![byte])));
    kinds.extend([IndexCast::INFO, IndexCastUI::INFO].map(|info| (plain(info, Flags::NONE, Type::INDEX), vec![byte])));
    kinds.extend([Flags::NONE, Flags::NSW].map(|flags| (plain(TruncI::INFO, flags, narrow), vec![byte])));
    kinds.push((plain(Select::INFO, Flags::NONE, byte), vec![Type::I1, byte, byte]));
    kinds
}

/// Up to seven multiples of a number, from some start, as far as a byte holds them.
fn progression() -> impl Strategy<Value = Known> {
    let start = prop_oneof![-128..128i64, -4..9i64];
    (start, 1..13u64, 0..60i64).prop_filter_map("a multiple", |(min, divisor, span)| {
        known::meet(Known { min, max: min + span.min(6 * divisor as i64), divisor }, limits(Type::I8))
    })
}

fn members(known: Known) -> impl Iterator<Item = i64> + Clone {
    (known.min..=known.max).step_by(known.divisor.max(1) as usize)
}

fn holds(known: Known, number: i64) -> bool {
    (known.min..=known.max).contains(&number) && number.unsigned_abs().is_multiple_of(known.divisor)
}

proptest! {
    #[test]
    fn what_is_known_of_a_result_holds(x in progression(), y in progression()) {
        for (kind, types) in kinds() {
            let ir = Ir::build(Location::Unknown, |b| builtin::Module {
                sym_name: None,
                body: b.region(&types, |b, arguments| {
                    let mut state = kind.state(arguments);
                    kind.flags.attrs(kind.info).into_iter().for_each(|(name, attr)| state.set_attr(name, attr));
                    b.create(state);
                }),
            });
            let op = ir.all_ops()[0];
            let given = if types.len() == 3 { vec![limits(Type::I1), x, y] } else { vec![x, y] };
            let known = known::transfer(&kind, &types.iter().copied().zip(given.clone()).collect::<Vec<_>>());
            let is_total = kind.flags.is_empty() && Domain::of(kind.info).contains(kind.ty(), |at| given[at]);
            for (a, b) in members(x).flat_map(|a| members(y).map(move |b| (a, b))) {
                let numbers = if types.len() == 3 { vec![a + b, a, b] } else { vec![a, b] };
                let operands: Vec<Attr> = types.iter().zip(numbers).map(|(&ty, number)| Attr::int(ty, number)).collect();
                let result = ir.evaluate(op, &operands.iter().collect::<Vec<_>>()).and_then(|all| all[0].as_int());
                let is_right = result.map_or(!is_total, |result| holds(known, result));
                prop_assert!(is_right, "{:?} of {a} and {b} is {result:?}, not {known:?}", kind.info);
            }
        }
    }

    #[test]
    fn a_meet_holds_what_both_do(x in progression(), y in progression()) {
        let both: Vec<i64> = members(x).filter(|&number| holds(y, number)).collect();
        prop_assert_eq!(known::meet(x, y).map_or_else(Vec::new, |meet| members(meet).collect()), both);
    }

    /// Compares `i * scale + j + offset` with `n + slack`, in `i8`, where anything soon wraps.
    #[test]
    fn what_a_loop_decides_holds(
        predicate in prop::sample::select(&["slt", "sle", "sgt", "sge", "ult", "uge", "eq", "ne"][..]),
        (divisor, lower, step, lanes) in (1..9i64, -2..3i64, 1..9i64, 1..9i64),
        (scale, by, rounding) in (1..5i64, 1..5i64, 0..4i64),
        (offset, slack) in (-2..3i64, -2..3i64),
    ) {
        let numbers = [("lower", lower * step), ("step", step), ("lanes", lanes), ("scale", scale), ("by", by)];
        let more = [("rounding", rounding), ("offset", offset), ("slack", slack), ("zero", 0), ("one", 1)];
        let constants: String =
            numbers.iter().chain(&more).map(|(name, n)| format!("%{name} = arith.constant {n} : i8\n")).collect();
        let text = format!(
            "func.func @f(%n: i8 {{tile.divisibility = {divisor}}}) -> i32 {{ {constants}
               %none = arith.constant 0 : i32
               %padded = arith.addi %n, %rounding : i8
               %upper = arith.divsi %padded, %by : i8
               %all = scf.for %i = %lower to %upper step %step iter_args(%outer = %none) -> i32 : i8 {{
                 %some = scf.for %j = %zero to %lanes step %one iter_args(%count = %outer) -> i32 : i8 {{
                   %start = arith.muli %i, %scale : i8
                   %place = arith.addi %start, %j : i8
                   %at = arith.addi %place, %offset : i8
                   %end = arith.addi %n, %slack : i8
                   %holds = arith.cmpi {predicate}, %at, %end : i8
                   %bit = arith.extui %holds : i1 to i32
                   %next = arith.addi %count, %bit : i32
                   scf.yield %next : i32 }}
                 scf.yield %some : i32 }}
               return %all : i32 }}"
        );
        let (before, (after, _)) = (parse(&text), run_with(&Saturation::new(&RuleSet::default()), &text));
        for n in [-128, -3, 0, 9, 25, 127].map(|n| n / divisor * divisor) {
            let run = |ir: &Ir| Some(Machine::new(ir).call(function(ir), &[Datum::from(n as u8 as u64)]).ok()?[0].lane(0));
            let expected = run(&before);
            prop_assert!(expected.is_none() || expected == run(&after), "for {n}: {text}");
        }
    }
}
