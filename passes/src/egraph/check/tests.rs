//! The shipped rules pass, and planted faults do not.

use tegula_ir::constraint::INT_LIKE;
use tegula_ir::{Diagnostic, Dialect, Env, Eval, Evaluated, Registry, Value, op, ops};

use super::{CheckOptions, RuleVerdict, check_rules};
use crate::egraph::RuleSet;

/// Multiplies an integer by itself.
#[op("outside.square", Pure, Elementwise, result = operand)]
struct Square {
    #[ty(INT_LIKE)]
    operand: Value,
}

impl Eval for Square {
    fn eval(&self, env: &mut Env) -> Evaluated {
        env.bits([self.operand], |[x]| Some(x.wrapping_mul(x)))
    }
}

/// Has no semantics.
#[op("outside.mystery", Pure, Elementwise, result = operand)]
struct Mystery {
    #[ty(INT_LIKE)]
    operand: Value,
}

static OUTSIDE: Dialect = Dialect::new("outside", ops![Square, Mystery]);

fn registry() -> Registry {
    let mut registry = Registry::new();
    tegula_dialects::register(&mut registry);
    registry.dialect(&OUTSIDE);
    registry
}

fn check(text: &str) -> Vec<RuleVerdict> {
    let registry = registry();
    let rules = RuleSet::parse(&registry, text, "test.rules").unwrap_or_else(|error| panic!("{error}"));
    check_rules(&registry, &rules, &CheckOptions::default())
}

fn shown(error: &Diagnostic) -> String {
    error.render(false, |_| None)
}

fn assert_sound(verdicts: &[RuleVerdict]) {
    let errors: String = verdicts.iter().filter_map(|verdict| verdict.error.as_ref()).map(shown).collect();
    assert!(errors.is_empty(), "{errors}");
    assert!(!verdicts.is_empty() && verdicts.iter().all(|verdict| verdict.cases > 0));
}

/// Every rule of `text` must fail, with `words` in its message.
fn assert_each_fails(text: &str, words: &str) {
    let verdicts = check(text);
    let fails = |verdict: &&RuleVerdict| verdict.error.as_ref().is_some_and(|error| error.message().contains(words));
    let missed: Vec<_> = verdicts.iter().filter(|verdict| !fails(verdict)).collect();
    assert!(!verdicts.is_empty() && missed.is_empty(), "{missed:#?}");
}

#[test]
fn every_shipped_rule_holds() {
    let registry = registry();
    assert_sound(&check_rules(&registry, &RuleSet::shipped(), &CheckOptions::default()));
}

#[test]
fn a_float_rule_needs_each_of_its_flags() {
    let lines = [include_str!("../rules/floats.rules"), include_str!("../rules/dots.rules")].map(str::lines);
    let mut weakened = Vec::new();
    for line in lines.into_iter().flatten().filter(|line| !line.starts_with('#')) {
        let Some((rule, guard)) = line.split_once(" if ") else { continue };
        let rule = rule.split_once(": ").filter(|(name, _)| !name.contains('(')).map_or(rule, |(_, rule)| rule);
        let terms: Vec<&str> = guard.split(" and ").collect();
        // Numbers cannot tell `afn` from `reassoc`, and a rule with no flag left might be read as one on integers.
        for flag in ["nsz", "nnan", "ninf"].into_iter().filter(|flag| terms.contains(flag) && terms.len() > 1) {
            let rest: Vec<&str> = terms.iter().copied().filter(|&term| term != flag).collect();
            weakened.push(format!("{rule} if {}", rest.join(" and ")));
        }
    }
    assert_each_fails(&weakened.join("\n"), "is unsound");
}

#[test]
fn a_counterexample_is_small_and_names_the_missing_flag() {
    let notes = |text| {
        let error = check(text).remove(0).error.unwrap();
        let lines: Vec<String> =
            shown(&error).lines().filter_map(|line| Some(line.split_once("= ")?.1.into())).collect();
        lines.join("; ")
    };
    assert_eq!(
        notes("x / x => 1"),
        "note: with x = 0 : i8; note: the left side is undefined: division by zero; note: the right side gives 1 : i8"
    );
    assert_eq!(
        notes("(x * 2) / 2 => x"),
        "note: with x = 64 : i8; note: the left side gives -64 : i8; note: the right side gives 64 : i8; \
         help: it holds with `nsw` in its guard"
    );
    assert_eq!(
        notes("x + 0.0 => x"),
        "note: with x = -0.0 : f32; note: the left side gives 0.0 : f32; note: the right side gives -0.0 : f32; \
         help: it holds with `nsz` in its guard"
    );
}

#[test]
fn sound_rules_pass() {
    assert_sound(&check(
        "(x * 2) / 2 => x if nsw
         x + 0.0 => x if nsz
         x / x => 1 if x > 0
         x + 1000 > x => true if x <= MAX - 1000
         (x * K + y) / K => x if 0 <= y < K and 0 <= x and fits(x * K + y)
         x * 1024 => x << 10 for i40
         x * y + x * z <=> x * (y + z) for float if reassoc and nsz
         x * y + z <=> fma(x, y, z) if contract
         x / 10.0 => x * 0.1 if arcp
         outside.square(x) <=> x * x
         tile.broadcast(x) + tile.broadcast(y) => tile.broadcast(x + y) if size(x, 0) == 16
         vector.broadcast(x) + vector.broadcast(y) => vector.broadcast(x + y)",
    ));
}

#[test]
fn unsound_integer_rules_fail() {
    assert_each_fails(
        "# Right only for narrow types, or only for wide ones
         x & 255 => x
         x & 4294967295 => x
         x * 4294967296 => 0
         x + x + 1 == -1 => x == -1 if width(x) >= 64
         (x & 1) >= 0 => true
         (x & 3) % 3 => select((x & 3) == 3, 0, x & 3)
         x * 1024 => x << 11 for i40
         x + 1 => x if width(x) == 37
         x + y => x - y if x == 123456789 and y == 987654321
         # Wrong at the lowest or the highest integer alone
         absi(x) >= 0 => true for i64
         x / -1 => -x
         -x < 0 => x > 0 for index
         x + 1 > x => true for i32
         -x / 2 => x / -2 for i64
         # Wrong at a shift by the width
         (x << K) << L => x << (K + L)
         (x << K) << L => x << (K + L) if K >= 0 and L >= 0 and K + L <= width(x) and width(x) > 16
         x * 0 => x << width(x)
         # A guard that is off by one
         x + 1000 > x => true for i64 if x <= MAX - 999
         x * 77 / 77 => x for i64 if 0 <= x <= 119784052426685401 + 1000
         (x * K + y) / K => x if 0 <= y <= K and K > 0 and 0 <= x and fits(x * K + y)
         (x * K + y) / K => x for i64 if 0 <= y <= K and K > 1000 and 0 <= x and fits(x * K + y)
         x % K => x if 0 <= x <= K and K > 0
         x / K => x >> log2(K) if power_of_two(K) and K > 0 and x >= -1
         # Undefined behaviour, on either side
         0 / x => 0
         x % x => 0
         x * 0 => 0 / x
         # Casts, predicates, the wrong flag, and an outside op
         extsi(trunci(x)) => x
         extui(extsi(x)) => extsi(x)
         extsi(x) < extsi(y) => ult(x, y)
         cmpi(x + z, y + z, predicate = P) => cmpi(x, y, predicate = P) if nsw
         (x * 2) / 2 => x if nuw
         outside.square(x + y) => outside.square(x) + outside.square(y)",
        "is unsound",
    );
}

#[test]
fn unsound_float_rules_fail() {
    assert_each_fails(
        "# Wrong at NaN, at infinity or at a zero
         x - x => 0.0
         x - x => 0.0 if nsz
         x * 0.0 => 0.0 if nnan
         x * 0.0 => 0.0 if nsz
         oeq(x, x) => true
         maxnumf(x, -inf) => x
         select(x < y, x, y) => minimumf(x, y)
         0.0 - x => -x
         # Wrong in rounding, or in range
         x / 3.0 => x * (1.0 / 3.0)
         x / K => x * (1.0 / K)
         (x * 2.0) * 0.5 => x
         (x + y) + z => x + (y + z) for float
         extf(truncf(x)) => x
         truncf(truncf(x)) => truncf(x)
         # A flag allows what it says, and no more
         (x + y) + z => x + (y + z) if nsz and nnan and ninf
         (x + y) + z => x + (y + z) if arcp and contract and afn
         (x * y) * z => x * (y * z) if contract
         x * y + z => fma(x, y, z) if arcp
         x / y => x * (1.0 / y) if contract
         extf(truncf(x)) => x if reassoc
         x * y + x * z => x * (y + z) if reassoc
         (x + y) - y => x if reassoc and nsz
         x / x => 1.0 if reassoc and nsz and arcp and afn
         (x * y - x * y) / (x * y - x * y) => 1.0 if reassoc and nsz
         exp(log(x)) => x if afn and reassoc and nsz
         (x * K) * L => x * (K * L) if reassoc
         # No flag makes a wrong rule right
         x + 1e-20 => x if reassoc and nsz and nnan and ninf
         x * 1.0000001 => x if reassoc and nsz and nnan and ninf
         (x - y) - z => x - (y - z) if reassoc and nsz and nnan and ninf
         x / (y + z) => x / y + x / z if reassoc and nsz and nnan and ninf and arcp
         exp(x) + exp(y) => exp(x + y) if afn and reassoc
         sqrt(x * x) => x if afn and reassoc and nsz and nnan
         sin(x) => x if afn
         x + y < z => x <= z - y if reassoc and nnan and ninf",
        "is unsound",
    );
}

#[test]
fn unsound_tile_rules_fail() {
    assert_each_fails(
        "tile.transpose(tile.transpose(x, order = P), order = Q) => tile.transpose(x, order = permute(Q, P))
         tile.transpose(tile.transpose(x, order = P), order = P) => x
         tile.transpose(x, order = P) => tile.transpose(x, order = inverse(P))
         tile.transpose(x, order = P) => tile.reshape(x)
         tile.reshape(tile.broadcast(x)) => tile.broadcast(tile.reshape(x): shape(x))
         tile.slice(x, offsets = O) => tile.slice(x, offsets = [0, 0])
         ?f(tile.splat(x), tile.splat(y)) => tile.splat(?f(y, x))
         ?f(tile.broadcast(x)) => tile.broadcast(x)
         ?f(?f(x)) => ?f(x)
         tile.dot(a, b, c) => tile.dot(b, a, c)
         tile.dot(a, b, tile.dot(a, c, d)) => tile.dot(a, b + c, d) for int
         tile.dot(a, b, c) * K => tile.dot(a * K, b, c)
         tile.dot(a, b, -0.0) + c => tile.dot(a, b, c)
         tile.dot(a, b, 0.0) + c => tile.dot(a, b, c) if reassoc
         tile.dot(tile.dot(a, b, 0.0), c, 0.0) => tile.dot(a, tile.dot(b, c, 0.0), 0.0) if contract
         tile.dot(tile.dot(a, b, 0.0), c, 0.0) => tile.dot(a, tile.dot(c, b, 0.0), 0.0) if reassoc and nsz",
        "is unsound",
    );
}

#[test]
fn a_rule_that_was_not_tested_fails() {
    assert_each_fails("x + y => x if y > 0 and y < 0", "it never applied");
    assert_each_fails("x << y => 0 if y >= width(x)", "its left side was poison");
    assert_each_fails("outside.mystery(x) => x \n x + 0 => outside.mystery(x)", "has no semantics");
}

#[test]
fn a_verdict_is_the_same_in_any_company() {
    let rule = "(x * K) / K => x if nsw and K > 0";
    assert_eq!(check(rule)[0].cases, check(&format!("x + 0 => x \n {rule}"))[1].cases);
}
