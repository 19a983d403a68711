use proptest::prelude::*;
use proptest::sample::select;
use tegula_ir::{Attr, Name, OpInfo, Type};

use super::load;
use crate::egraph::rule::{Bindings, Flags, Known, RuleSet, Workspace};

/// A match of `x + y`.
struct Pair(Type, [Known; 2]);

impl Bindings for Pair {
    fn ty(&self, _: usize) -> Type {
        self.0
    }

    fn op(&self, _: usize) -> (&'static OpInfo, &[(Name, Attr)]) {
        unreachable!("no guard reads an attribute")
    }

    fn flags(&self, _: usize) -> Flags {
        Flags::NONE
    }

    fn bits(&self, _: usize) -> u64 {
        unreachable!("there is no constant")
    }

    fn known(&self, site: usize) -> Known {
        self.1[site - 1]
    }
}

fn guarded(guard: &str) -> RuleSet {
    load(&format!("x + y => x if {guard}"))
}

fn passes(rules: &RuleSet, ty: Type, known: [Known; 2]) -> bool {
    rules.iter().all(|rule| rule.apply(&Pair(ty, known), &mut Workspace::default()).is_some())
}

#[test]
fn guards_use_ranges_and_divisors() {
    let known = [Known { min: -16, max: 24, divisor: 8 }, Known { min: 0, max: 3, divisor: 1 }];
    let holds = |guard: &str| passes(&guarded(guard), Type::I8, known);
    let true_ones = [
        "0 <= y < 4",
        "fits(x * 4 + y)",
        "x % 4 == 0",
        "divides(16, x * 2)",
        "divides(2, x / 4)",
        "x & 7 == 0",
        "y / 4 == 0",
        "y % 4 < 4",
        "unsigned(y) < 4",
        "x != MIN",
        "not x > 24",
        "x < 0 or y >= 0",
        "fits_unsigned(y, i2)",
        "1 << y <= 8",
        "1 + 2 * 3 == 7 and 7 - 2 - 1 == 4 and 1 << 1 + 1 == 4 and 1 | 3 ^ 1 & 3 == 3 and -2 * !0 == 2",
        "true or false and false",
        "power_of_two(width(x) * 32)",
        "gcd(12, -18) == 6 and trailing_zeros(0x30) == 4",
    ];
    let unknown_ones =
        ["0 < y", "fits(x * 8)", "x % 16 == 0", "unsigned(x) < 128", "x / y < 100", "x == x", "power_of_two(y)"];
    for guard in true_ones {
        assert!(holds(guard) && !holds(&format!("not ({guard})")), "{guard}");
    }
    for guard in unknown_ones {
        assert!(!holds(guard) && !holds(&format!("not ({guard})")), "{guard}");
    }
}

#[test]
fn guards_never_wrap() {
    let holds = |guard| passes(&guarded(guard), Type::I64, [i64::MAX, i64::MIN].map(Known::exactly));
    assert!(holds("x + 1 > x and -y > x and y / -1 > 0 and x * x > x and unsigned(y) == x + 1 and not fits(y - 1)"));
    assert!(holds("x == MAX and y == MIN and log2(y) == 63 and x | y == -1"));
    assert!(!holds("y * y * y > 0 or y * y * y <= 0"));
}

type Exact = std::rc::Rc<dyn Fn(i128, i128) -> Option<i128>>;

/// Arithmetic on `x` and `y`, as text and as a function.
#[derive(Clone)]
struct Arithmetic(String, Exact);

impl std::fmt::Debug for Arithmetic {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

fn arithmetic() -> impl Strategy<Value = Arithmetic> {
    type Operator = (&'static str, fn(i128, i128) -> Option<i128>);
    const OPERATORS: [Operator; 14] = [
        ("(A + B)", i128::checked_add),
        ("(A - B)", i128::checked_sub),
        ("(A * B)", i128::checked_mul),
        ("(A / B)", i128::checked_div),
        ("(A % B)", i128::checked_rem),
        ("(A << B)", |a, b| a.checked_mul(2i128.checked_pow(b.try_into().ok()?)?)),
        ("(A >> B)", |a, b| (0..127).contains(&b).then(|| a >> b)),
        ("(A & B)", |a, b| Some(a & b)),
        ("(A | B)", |a, b| Some(a | b)),
        ("(A ^ B)", |a, b| Some(a ^ b)),
        ("min(A, B)", |a, b| Some(a.min(b))),
        ("max(A, !B)", |a, b| Some(a.max(!b))),
        ("abs(A - B)", |a, b| a.checked_sub(b)?.checked_abs()),
        ("unsigned(x * 0 + A - B)", |a, b| Some(a.checked_sub(b)? & 63)),
    ];
    let leaf = prop_oneof![
        Just(Arithmetic("x".into(), std::rc::Rc::new(|x, _| Some(x)))),
        Just(Arithmetic("y".into(), std::rc::Rc::new(|_, y| Some(y)))),
        (-8..17i128).prop_map(|value| Arithmetic(value.to_string(), std::rc::Rc::new(move |_, _| Some(value)))),
    ];
    leaf.prop_recursive(3, 8, 2, |inner| {
        (select(&OPERATORS[..]), inner.clone(), inner).prop_map(|((text, apply), a, b)| {
            let text = text.replace('A', &a.0).replace('B', &b.0);
            Arithmetic(text, std::rc::Rc::new(move |x, y| apply(a.1(x, y)?, b.1(x, y)?)))
        })
    })
}

/// The multiples of a number within a range of `i6`.
fn known() -> impl Strategy<Value = Known> {
    (select(&[1i64, 1, 2, 3, 4, 8][..]), -32..32i64, 0..6i64).prop_map(|(divisor, start, count)| {
        let min = start / divisor * divisor;
        Known { min, max: (min + count * divisor).min(31), divisor: divisor as u64 }
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, failure_persistence: None, ..ProptestConfig::default() })]

    /// The guards are made to be just false for one pair of values, which is where an unsound bound would show.
    #[test]
    fn what_holds_on_facts_holds_on_every_value(term in arithmetic(), x in known(), y in known(), divisor in 2..9i128) {
        let members = |known: Known| (known.min..=known.max).step_by(known.divisor as usize);
        let pairs: Vec<_> = members(x).flat_map(|x| members(y).map(move |y| [x, y])).collect();
        let values: Vec<_> = pairs.iter().map(|&[x, y]| term.1(x.into(), y.into())).collect();
        prop_assume!(values.iter().flatten().all(|&value| i64::try_from(value).is_ok()));
        let (text, ty) = (&term.0, Type::int(6));
        let (min, max) = (values.iter().flatten().min().unwrap_or(&0), values.iter().flatten().max().unwrap_or(&0));
        let guards: [(String, &dyn Fn(i128) -> bool); 6] = [
            (format!("{text} > {min} or {text} < {max} and false"), &|value| value > *min),
            (format!("not {text} >= {max}"), &|value| value < *max),
            (format!("{text} <= {max} + 100"), &|_| true),
            (format!("{text} != {max}"), &|value| value != *max),
            (format!("divides({divisor}, {text})"), &|value| value % divisor == 0),
            (format!("not fits({text}, i4)"), &|value| !(-8..8).contains(&value)),
        ];
        for (guard, truth) in guards {
            let rules = guarded(&guard);
            let holds_on_facts = passes(&rules, ty, [x, y]);
            for (pair, value) in pairs.iter().zip(&values) {
                let holds = passes(&rules, ty, pair.map(Known::exactly));
                prop_assert_eq!(holds, value.is_some_and(truth), "{} at {:?}", guard, pair);
                prop_assert!(holds || !holds_on_facts, "{} fails at {:?}", guard, pair);
            }
        }
    }
}
