//! The rules, and then the whole pass, held against the interpreter.

use proptest::prelude::*;
use tegula_dialects::arith::{AddI, Build, Overflow};
use tegula_dialects::func;
use tegula_ir::interp::{Datum, Machine, Scalar};
use tegula_ir::{Ir, Location, Traits, Type, truncate};

use super::rules::{CONSTANTS, REARRANGING, Rule, SHRINKING, VARIABLES};
use super::term::{Calculator, Operator, Term};

type Inputs = [u64; VARIABLES + CONSTANTS];

/// One element of the term, unless some op in it is not total.
fn evaluate(calculator: &mut Calculator, term: &Term, width: u32, inputs: &Inputs) -> Option<u64> {
    Some(match term {
        Term::Variable(number) => inputs[*number],
        Term::Constant(number) => inputs[VARIABLES + number],
        Term::Log2 => inputs[VARIABLES].trailing_zeros().into(),
        Term::Literal(value) => truncate(*value as u64, width),
        Term::Splat(scalar) => evaluate(calculator, scalar, width, inputs)?,
        Term::Binary(operator, operands) => {
            let [lhs, rhs] = operands.each_ref().map(|operand| evaluate(calculator, operand, width, inputs));
            operator.is_total(rhs, width).then_some(())?;
            calculator.apply(*operator, Type::int(width), [lhs?, rhs?]).expect("a total op gives a number")
        }
    })
}

fn slots(term: &Term) -> Vec<usize> {
    match term {
        Term::Variable(number) => vec![*number],
        Term::Constant(number) => vec![VARIABLES + number],
        Term::Log2 | Term::Literal(_) => Vec::new(),
        Term::Splat(scalar) => slots(scalar),
        Term::Binary(_, operands) => operands.iter().flat_map(slots).collect(),
    }
}

/// Tries the rule on every combination of `numbers`.
fn counterexample(rule: &Rule, width: u32, numbers: &[u64]) -> Option<Inputs> {
    let mut cases = vec![Inputs::default()];
    for slot in (0..VARIABLES + CONSTANTS).filter(|slot| slots(&rule.from).contains(slot)) {
        let with = |case: Inputs, number| std::array::from_fn(|other| if other == slot { number } else { case[other] });
        cases = cases.into_iter().flat_map(|case| numbers.iter().map(move |&number| with(case, number))).collect();
    }
    let mut calculator = Calculator::default();
    cases.into_iter().filter(|case| rule.guard.is_none_or(|guard| guard(Type::int(width), case[VARIABLES]))).find(
        |case| {
            let [from, to] = [&rule.from, &rule.to].map(|side| evaluate(&mut calculator, side, width, case));
            from.is_some() && from != to
        },
    )
}

#[test]
fn every_rule_holds() {
    let wide = [0, 1, 32, 0x9e37_79b9_7f4a_7c15, 1 << 63, u64::MAX];
    for rule in SHRINKING.iter().chain(&*REARRANGING) {
        for (width, numbers) in [(1, &[0, 1][..]), (3, &[0, 1, 2, 3, 4, 5, 6, 7]), (64, &wide)] {
            assert_eq!(counterexample(rule, width, numbers), None, "on i{width}: {rule:?}");
        }
    }
}

#[test]
fn a_wrong_rule_is_caught() {
    let rule = Rule { from: Term::Variable(0) * 2 / 2, to: Term::Variable(0), guard: None };
    assert_eq!(counterexample(&rule, 3, &[3, 4]), Some([4, 0, 0, 0, 0]));
}

/// A function of three `i8`. Each step names an op, and its operands by how far back they are.
fn program(steps: &[(usize, usize, usize)]) -> Ir {
    use Operator::*;
    const OPERATORS: [Operator; 10] = [Add, Add, Sub, Sub, Mul, BitAnd, BitOr, BitXor, BitXor, Shl];
    Ir::build(Location::Unknown, |b| {
        let body = b.region(&[Type::I8; 3], |b, arguments| {
            let mut values = arguments.to_vec();
            for &(kind, lhs, rhs) in steps {
                let [a, c] = [lhs, rhs].map(|back| values[values.len() - 1 - back % values.len()]);
                values.push(match kind.checked_sub(OPERATORS.len()) {
                    None => OPERATORS[kind].build(b, a, c),
                    Some(0) => b.value(AddI { lhs: a, rhs: c, flags: Overflow::NSW }),
                    Some(_) => b.int(Type::I8, lhs as i64 - 1),
                });
            }
            b.build(func::Return { operands: values.split_off(values.len() - 3) });
        });
        func::Func::new("f", Type::function(vec![Type::I8; 3], vec![Type::I8; 3]), body)
    })
}

fn cost(ir: &Ir) -> u64 {
    let ops = ir.walk(ir.root()).filter(|&op| !ir.has(op, Traits::Constant));
    ops.map(|op| Operator::of(ir, op).map_or(Operator::Shl.cost(), Operator::cost)).sum()
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(200))]

    #[test]
    fn the_pass_refines_and_costs_no_more(
        steps in prop::collection::vec((0..12usize, 0..6usize, 0..6usize), 1..20),
        runs in prop::collection::vec(prop::array::uniform3(prop::option::weighted(0.8, 0..256u64)), 16),
    ) {
        let before = program(&steps);
        let mut after = before.clone();
        super::egraph(&mut after, 8, 24).unwrap();
        after.verify().unwrap();
        prop_assert!(cost(&after) <= cost(&before), "{before}{after}");
        for arguments in runs {
            let arguments = arguments.map(|bits| Datum::from(Scalar::from(bits)));
            let [old, new] = [&before, &after].map(|ir| Machine::new(ir).call(ir, &arguments).unwrap());
            for (old, new) in old.iter().zip(&new).map(|(old, new)| (old.lane(0), new.lane(0))) {
                prop_assert!(old == new || old == Scalar::POISON, "{arguments:?}\n{before}{after}");
            }
        }
    }
}
