//! Composing and lowering random affine maps must keep their values, and must never add a trap.

use proptest::prelude::*;
use tegula_dialects::affine::Apply;
use tegula_dialects::arith::Build as _;
use tegula_dialects::func::{Func, Return};
use tegula_ir::interp::{Datum, Machine};
use tegula_ir::{AffineExpr, AffineMap, AffineOperator, Ir, Location, PassManager, Pipeline, Registry, Type};

fn number() -> impl Strategy<Value = i64> + Clone {
    prop_oneof![4 => -9..10i64, 1 => Just(i64::MIN), 1 => Just(i64::MAX), 1 => any::<i64>()]
}

/// An expression over two dimensions and two symbols.
fn expression() -> impl Strategy<Value = AffineExpr> {
    use AffineOperator::{CeilDiv, FloorDiv, Mod, Mul};
    let factor = prop_oneof![3 => (1..10i64).prop_map(AffineExpr::from), 1 => number().prop_map(AffineExpr::from),
        1 => (0..2usize).prop_map(AffineExpr::Symbol)];
    prop_oneof![3 => (0..2usize).prop_map(AffineExpr::Dim), 1 => factor.clone()].prop_recursive(
        3,
        12,
        2,
        move |inner| {
            let scaled = (prop::sample::select(vec![Mul, Mod, FloorDiv, CeilDiv]), inner.clone(), factor.clone());
            prop_oneof![
                (inner.clone(), inner).prop_map(|(lhs, rhs)| lhs + rhs),
                scaled.prop_map(|(operator, lhs, rhs)| AffineExpr::binary(operator, lhs, rhs)),
            ]
        },
    )
}

/// A function that applies each expression in turn. Each takes its operands from the three parameters, the constant,
/// and the results so far.
fn chain(links: &[(AffineExpr, [usize; 4])], constant: i64) -> Ir {
    Ir::build(Location::Unknown, |b| {
        let body = b.region(&[Type::INDEX; 3], |b, parameters| {
            let mut values = [parameters, &[b.index(constant)]].concat();
            for (expr, picks) in links {
                let operands = picks.iter().map(|pick| values[pick % values.len()]).collect();
                values.push(b.value(Apply { map: AffineMap::new(2, 2, vec![expr.clone()]), operands }));
            }
            b.build(Return { operands: values.split_off(4) });
        });
        Func::new("chain", Type::function(vec![Type::INDEX; 3], vec![Type::INDEX; links.len()]), body)
    })
}

/// Each result, unless it is poison.
fn run(function: &Ir, arguments: [i64; 3]) -> Vec<Option<u64>> {
    let results = Machine::new(function).call(function, &arguments.map(|number| Datum::from(number as u64))).unwrap();
    results.iter().map(|result| result.lane(0).bits()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(128))]

    #[test]
    fn maps_keep_their_values(
        links in prop::collection::vec((expression(), any::<[usize; 4]>()), 1..5),
        constant in number(),
        points in prop::collection::vec([number(), number(), number()], 8),
    ) {
        let mut registry = Registry::new();
        tegula_dialects::register(&mut registry);
        tegula_passes::register(&mut registry);
        let before = chain(&links, constant);
        for pipeline in ["lower-affine", "canonicalize", "canonicalize,lower-affine,canonicalize"] {
            let mut after = before.clone();
            PassManager::new(&registry).run(&Pipeline::parse(&registry, pipeline).unwrap(), &mut after).unwrap();
            after.verify().unwrap();
            for &point in &points {
                for (expected, found) in run(&before, point).into_iter().zip(run(&after, point)) {
                    let refines = expected.is_none() || expected == found;
                    prop_assert!(refines, "{pipeline} at {point:?}:\n{before}\n{after}");
                }
            }
        }
    }
}
