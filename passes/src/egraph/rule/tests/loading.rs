use proptest::prelude::*;
use proptest::sample::select;
use tegula_ir::Type;

use super::{load, registry};
use crate::egraph::rule::functions::FUNCTIONS;
use crate::egraph::rule::{Flags, RuleSet};

const MANUAL: &str = include_str!("../../../../../docs/rules.md");

#[test]
fn the_manual_is_right() {
    let blocks: Vec<_> = MANUAL.split("```rules").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(!blocks.is_empty() && blocks.iter().all(|block| !load(block).is_empty()));
    for function in FUNCTIONS.iter().filter(|function| function.name.len() > 2 && function.name != "not") {
        assert!(MANUAL.contains(&format!("`{}(", function.name)), "`{}` is not documented", function.name);
    }
}

#[test]
fn how_a_file_is_saved_changes_nothing() {
    let plain = "# sums\nzero-sum: x + 0 => x  # why\n\nx * y <=> y * x for float if nsz\n";
    let summary = |text: &str| -> Vec<_> {
        let spaced = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        load(text)
            .iter()
            .map(|rule| (spaced(rule.name()), rule.flags(), rule.location().position().unwrap().line))
            .collect()
    };
    let second = "x * y <=> y * x for float if nsz";
    let expected = [
        ("zero-sum".into(), Flags::NONE, 2),
        (second.into(), Flags::NSZ, 4),
        (format!("{second} (reversed)"), Flags::NSZ, 4),
    ];
    let changes = [
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("\n", " \n  "),
        (" ", "\t"),
        (" ", "\u{a0}"),
        ("why", "größer ≥ 零"),
        ("# sums", "\u{feff}#"),
        ("nsz\n", "nsz"),
    ];
    for (from, to) in changes {
        assert_eq!(summary(&plain.replace(from, to)), expected, "{to:?}");
    }
    assert!(load("").is_empty());
}

#[test]
fn sites_say_which_types_they_take() {
    let rules = load("select(c, x, y) + extsi(z) => x for i16, i32");
    let rule = rules.iter().next().unwrap();
    let groups: Vec<_> = rule.sites().iter().map(|site| (site.element_group, site.shape_group)).collect();
    assert_eq!(groups, [(0, 0), (0, 0), (2, 2), (0, 0), (0, 0), (0, 0), (6, 0)]);
    let admitted = |site| [Type::I1, Type::I8, Type::I16, Type::F32].map(|ty| rule.admits(site, ty));
    assert_eq!([admitted(0), admitted(2)], [[false, false, true, false], [true, false, false, false]]);
}

/// Each is a rule with `@` where its error is, and parts of the report.
#[test]
fn mistakes_are_located_and_explained() {
    let mistakes = [
        ("x + 0 @= x", "expected `=>` or `<=>`, but found `=`", ""),
        ("x + 0 -@> x", "expected a term", "the arrow is `=>`"),
        ("x + 0 =>@", "but the rule ends", "on one line"),
        ("(x + 0 @=> x", "expected `)`", ""),
        ("x + 0 => x /@/ why", "expected a term", "starts with `#`"),
        ("x + 0 => x if nsw &@& nuw", "expected a term", "write `and`"),
        ("x + 0 => x if nsw @for int", "expected `and`", "before `if`"),
        ("x + 0 @⇒ x", "unexpected character `⇒`", "ASCII"),
        ("x + @1.2.3 => x", "is not a number", ""),
        ("x + @18446744073709551616 => x", "at most 64 bits", ""),
        ("?x @+ 0 => x", "expected `(`", "needs no `?`"),
        ("@divuii(x, 1) => x", "unknown op or function `divuii`", "`divui`"),
        ("@reshape(x) => x", "unknown op", "`tile.reshape`"),
        ("@divui(x) => x", "takes the operands (lhs, rhs), but is given 1", ""),
        ("@memref.load(x) => x", "has effects", ""),
        ("@scf.if(x) => x", "has regions", ""),
        ("@mului_extended(x, y) => x", "just one result", ""),
        ("@tile.transpose(x) => x", "needs the attribute `order`", "`order = ...`"),
        ("tile.transpose(x, @ordr = P) => x", "no attribute `ordr`", "`order`"),
        ("tile.transpose(x, order = P, @order = Q) => x", "given twice", ""),
        ("tile.transpose(order = P, @x) => x", "operands come before", ""),
        ("tile.transpose(x, order = @1) => x", "must be an array", ""),
        ("tile.transpose(x, order = P) => @P", "expected a number, but this is a list", ""),
        ("cmpi(x, y, predicate = @sltt) => true", "must be one of", "`slt`"),
        ("addi(x, 0, @overflowFlags = nsw) => x", "no attribute", "in the guard"),
        ("x * 1 => @y", "`y` is not bound", "binds `x`"),
        ("x * K => x * @L", "`L` is not bound", "`x`, `K`"),
        ("x * K => x if @L > 0", "`L` is not bound", ""),
        ("x * 1 => @?f(x)", "`?f` is not bound", ""),
        ("?f(x, y) => @?f(x)", "takes 2 operands", ""),
        ("(x + @y) - y <=> x + 0", "`y` is not bound", "also matches the right side"),
        ("@x => x + 0", "must be an op", ""),
        ("x + 0 <=> @x", "must be an op", "with `=>`"),
        ("x * (K @+ 1) => x", "folded before", "in the guard"),
        ("x << @log2(K) => x", "cannot be matched", "`math.log2`"),
        ("x * 2.0 @+ 1 => x", "mixes a float with an integer", "`1.0` is a float"),
        ("@negf(x) << 1 => x", "needs its `lhs` to be an integer", ""),
        ("x + 0 => x for @float", "no variable that is matched can be a float", "`0.0`"),
        ("x + 0 => x for @flaot", "unknown type", "`float`"),
        ("(x: i8) + (y: @i16) => x", "this is i8, so it cannot be i16", ""),
        ("x * 0.0 => @0", "types differ: a float is matched, but this is an integer", "`0.0`"),
        ("x < x => @x", "unless `x` is i1", "`for i1`"),
        ("tile.splat(x) => @x", "a tile or a vector is matched, but this is a scalar", ""),
        ("extsi(x) => extsi(@extsi(x))", "element type of this does not follow", "after a colon"),
        ("tile.reshape(x) => tile.reshape(@tile.reshape(x))", "shape of this does not follow", "after a colon"),
        ("x + y => (x: @y)", "`y` is not a type", "`type(y)`"),
        ("x + y => min(@x, y)", "is not a constant", "`minsi(x, y)`"),
        ("x + 0 => x if @nws", "unknown flag `nws`", "`nsw`"),
        ("x & 0 => 0 if @nsw", "no op that is matched can carry `nsw`", ""),
        ("x + 0 => x if @nsw or nuw", "only be joined", ""),
        ("x + K => x if @K", "expected a condition, but this is an integer", ""),
        ("x + K => x if @power_of_2(K)", "unknown function", "`power_of_two`"),
        ("x + K => x if @divui(K, 2) > 0", "is an op", "unsigned(x)"),
        ("x + K => x if @fits()", "cannot be applied to ()", "it takes (an integer) or"),
        ("x + K => x for float if K @> 0", "(a float, an integer)", "`0.0`"),
        ("x + 0.0 => x if @x > 0.0", "only the values of integers are known", ""),
        ("x + 0 => x if @MAX > 0", "has no type", ""),
        ("a: x + 0 => x\n@a: x * 1 => x", "already a rule named `a`", "test.rules:1:1"),
    ];
    let registry = registry();
    let faults = mistakes.iter().filter_map(|(marked, message, advice)| {
        let text = marked.replace('@', "");
        let Err(error) = RuleSet::parse(&registry, &text, "test.rules") else {
            return Some(format!("{text}: accepted"));
        };
        let (report, column) = (error.render(false, |_| Some(text.clone())), marked.lines().last()?.find('@')? + 1);
        let is_located = error.location().position().is_some_and(|position| position.column as usize == column);
        let advises = report.split_once('^').is_some_and(|(_, after)| after.contains(advice));
        (!is_located || !error.message().contains(message) || !advises).then_some(report)
    });
    let faults: Vec<_> = faults.collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_size_of_a_rule_is_bounded() {
    let chain = (0..40).fold("x".to_owned(), |inner, _| format!("0 < ({inner}) < 0"));
    for left in ["(".repeat(100_000), "-".repeat(100_000), "x + ".repeat(100_000), "f(".repeat(100_000), chain] {
        let error = RuleSet::parse(&registry(), &format!("{left} => x"), "test.rules").unwrap_err();
        assert_eq!(error.message(), "a rule may have at most 256 tokens");
    }
    assert_eq!(load(&format!("{}x => x", "!".repeat(250))).len(), 1);
}

/// Text that is mostly in the grammar, so that it reaches the type checks.
fn term() -> impl Strategy<Value = String> {
    let leaves = "x; y; x; K; P; T; 0; -1; 0.0; true; MIN; i8; float; nsw; [1, 0]; `f32`; slt";
    let forms = "(A + B); (A - B); (-A); (!A); (A << B); (A < B); (A == B); (A and B); (A: B); (A: T); [A, B]; ?f(A); \
        ?f(A, B); ?f(); ult(A); extsi(A); select(A, B, x); tile.splat(A); tile.reshape(A); tile.dot(A, B, 0); \
        tile.transpose(A, order = B); cmpi(A, y, predicate = B); tile.range(start = A); ult(A, x = B); type(A); \
        shape(A); element(A); log2(A); fits(A, B); A B; (A";
    let any_of = |choices: &'static str| select(choices.split("; ").collect::<Vec<_>>());
    any_of(leaves).prop_map(str::to_owned).prop_recursive(3, 8, 2, move |inner| {
        let fill = |(form, a, b): (&str, String, String)| form.replace('A', &a).replace('B', &b);
        (any_of(forms), inner.clone(), inner).prop_map(fill)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_line_is_a_rule_or_a_located_error(a in term(), b in term()) {
        thread_local!(static REGISTRY: tegula_ir::Registry = registry());
        let sum = "(x: T) + y * K =>";
        for text in [format!("{a} <=> {b}"), format!("{a} => {a}"), format!("{sum} {a}"), format!("{sum} x if {b}")] {
            if let Err(error) = REGISTRY.with(|registry| RuleSet::parse(registry, &text, "test.rules")) {
                let column = error.location().position().map(|at| at.column as usize);
                prop_assert!(column.is_some_and(|column| column <= text.len() + 1), "{}", text);
            }
        }
    }
}
