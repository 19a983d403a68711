//! Extraction held to its promises on random programs, under the targets' models and under hostile ones.

use std::fmt::Write;
use std::hash::BuildHasher;

use proptest::prelude::*;
use rustc_hash::FxBuildHasher;
use tegula_dialects::tile::Dot;
use tegula_ir::interp::{Datum, Machine, Scalar};
use tegula_ir::{Ir, Registry};

use super::described;
use super::levels::MOST_RUNS;
use crate::egraph::{CostModel, Operation, RuleSet, Saturation, Target};

fn optimised(text: &str, costs: &dyn CostModel) -> [Ir; 2] {
    let mut registry = Registry::new();
    tegula_dialects::register(&mut registry);
    let module = registry.parse(text, "test.mlir").unwrap_or_else(|error| panic!("{error}\n{text}"));
    let before = module.children().next().unwrap().clone();
    let mut after = before.clone();
    let rules = RuleSet::shipped();
    Saturation::new(&rules).costs(costs).run_reporting(&mut after, false, &|_, warning| panic!("{warning}")).unwrap();
    after.verify().unwrap_or_else(|error| panic!("{error}\n{before}{after}"));
    [before, after]
}

/// The cost of a function by its definition, with every op where it is.
fn total(ir: &Ir, costs: &dyn CostModel) -> u128 {
    let cost = |op| {
        let trips = ir.ancestors(op).skip(1).filter_map(|op| ir.as_loop(op)).map(|own| costs.trips(own.trip_count(ir)));
        let frequency = trips.fold(1, u64::saturating_mul).min(MOST_RUNS);
        u128::from(described(ir, op, |op| costs.cost(op))) * u128::from(frequency)
    };
    ir.walk(ir.root()).map(cost).sum()
}

/// Costs that follow no sense: a constant may be dearer than a division, and a loop may be free.
struct Hostile(u64);

impl CostModel for Hostile {
    fn cost(&self, op: &Operation) -> u64 {
        let hash = FxBuildHasher.hash_one((self.0, op.info.name(), format!("{:?}{:?}", op.attrs, op.results)));
        [0, 0, 1, 2, 7, 50, 1000, u64::MAX][(hash >> 20) as usize % 8]
    }

    fn trips(&self, known: Option<u64>) -> u64 {
        [0, 1, 5, u64::MAX][(FxBuildHasher.hash_one((self.0, known)) >> 20) as usize % 4]
    }
}

const TILE: &str = "tensor<2x2xi8>";

/// What a step may do, with `$0`, `$1` and `$2` for its operands and `$r` for its result.
const STEPS: [&str; 22] = [
    "$r = arith.addi $0, $1 : !T",
    "$r = arith.addi $0, $1 overflow<nsw> : !T",
    "$r = arith.subi $0, $1 : !T",
    "$r = arith.muli $0, $1 : !T",
    "$r = arith.andi $0, $1 : !T",
    "$r = arith.xori $0, $1 : !T",
    "$r = arith.shli $0, $1 : !T",
    "$r = arith.constant dense<3> : !T",
    "$r = tile.transpose $0 [1, 0] : !T to !T",
    "$r = tile.dot $0, $1, $2 : !T, !T to !T",
    "$r_ = arith.addi $0, $1 : !T\n $r = arith.subi $r_, $1 : !T",
    "$r_ = arith.xori $0, $1 : !T\n $r = arith.xori $r_, $0 : !T",
    "$r_ = arith.addi $0, $1 : !T\n $r = arith.addi $r_, $2 : !T",
    "$r_ = arith.muli $0, $1 : !T\n $r__ = arith.muli $0, $2 : !T\n $r = arith.addi $r_, $r__ : !T",
    "$r_ = arith.cmpi slt, $0, $1 : !T\n $r = arith.select $r_, $1, $2 : tensor<2x2xi1>, !T",
    "$r = arith.select %flag, $0, $1 : !T",
    "$r_ = arith.constant dense<4> : !T\n $r = arith.divui $0, $r_ : !T",
    "$r_ = tile.slice $0 [0, 1] : !T to tensor<2x1xi8>\n $r = tile.broadcast $r_ : tensor<2x1xi8> to !T",
    "$r = scf.for $r_ = %zero to %count step %one iter_args($r__ = $0) -> !T {",
    "$r = scf.for $r_ = %zero to %two step %one iter_args($r__ = $0) -> !T {",
    "$r = scf.if %flag -> !T {",
    "}",
];

/// Each step names its operands by how far back they are.
fn program(steps: &[(usize, [usize; 3])]) -> String {
    let mut text = format!(
        "!T = {TILE}\nfunc.func @f(%a: !T, %b: !T, %c: !T, %flag: i1, %count: index) -> (!T, !T, !T) {{
         %zero = arith.constant 0 : index\n %one = arith.constant 1 : index\n %two = arith.constant 2 : index\n"
    );
    let mut values = Vec::from(["%a", "%b", "%c"].map(String::from));
    // For each region that is open: how many values there were before it, its op's result, and how to end it.
    let mut open: Vec<(usize, String, String)> = Vec::new();
    let ends = std::iter::repeat_n((STEPS.len() - 1, [0; 3]), steps.len());
    for (number, (kind, backs)) in steps.iter().copied().chain(ends).enumerate() {
        let [x, y, z] = backs.map(|back| values[values.len() - 1 - back % values.len()].clone());
        let (step, result) = (STEPS[kind], format!("%v{number}"));
        if step == "}" {
            let Some((count, result, end)) = open.pop() else { continue };
            writeln!(text, "scf.yield {} : !T\n{end}", values[values.len() - 1]).unwrap();
            values.splice(count.., [result]);
            continue;
        }
        writeln!(text, "{}", step.replace("$r", &result).replace("$0", &x).replace("$1", &y).replace("$2", &z))
            .unwrap();
        if step.contains("scf.for") {
            open.push((values.len(), result.clone(), "}".into()));
            values.push(result + "__");
        } else if step.contains("scf.if") {
            open.push((values.len(), result, format!("}} else {{ scf.yield {x} : !T }}")));
        } else {
            values.push(result);
        }
    }
    text + &format!("return {} : !T, !T, !T }}", values[values.len() - 3..].join(", "))
}

type Tile = [Option<u64>; 4];

fn check(text: &str, costs: &dyn CostModel, runs: &[([Tile; 3], bool, u64)]) -> Result<(), TestCaseError> {
    let [before, after] = optimised(text, costs);
    prop_assert!(total(&after, costs) <= total(&before, costs), "{before}{after}");
    for &(tiles, flag, count) in runs {
        let tiles = tiles.map(|tile| tile.into_iter().map(Scalar::from).collect::<Datum>());
        let arguments: Vec<Datum> = tiles.into_iter().chain([flag.into(), count].map(Datum::from)).collect();
        let [old, new] = [&before, &after].map(|ir| Machine::new(ir).call(ir, &arguments).unwrap());
        for (old, new) in old.iter().zip(&new).flat_map(|(old, new)| old.lanes().iter().zip(new.lanes())) {
            prop_assert!(old == new || *old == Scalar::POISON, "{arguments:?}\n{before}{after}");
        }
    }
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(100))]

    #[test]
    fn the_result_refines_the_input_and_costs_no_more(
        steps in prop::collection::vec((0..STEPS.len(), prop::array::uniform3(0..5usize)), 1..14),
        runs in prop::collection::vec(
            (prop::array::uniform3(prop::array::uniform4(prop::option::weighted(0.9, 0..256u64))), any::<bool>(), 0..3u64),
            12,
        ),
        (target, seed) in (prop::sample::select(&[Target::Generic, Target::Cpu, Target::Gpu][..]), any::<u64>()),
    ) {
        let text = program(&steps);
        check(&text, &target, &runs)?;
        check(&text, &Hostile(seed), &runs)?;
    }

    #[test]
    fn a_chain_of_products_gets_its_best_order(sizes in prop::collection::vec(1..40i64, 4..=7), from_left: bool) {
        let [_, after] = optimised(&chain(&sizes, from_left), &Target::Generic);
        let dots = after.all::<Dot>().into_iter().map(|op| described(&after, op, |op| Target::Generic.cost(op)));
        prop_assert_eq!(dots.sum::<u64>(), best_order(&sizes), "{}", after);
    }
}

fn matrix(rows: i64, columns: i64) -> String {
    format!("tensor<{rows}x{columns}xf32>")
}

/// The product of matrices of `sizes[0] x sizes[1]`, `sizes[1] x sizes[2]` and so on, taken from one end.
fn chain(sizes: &[i64], from_left: bool) -> String {
    let count = sizes.len() - 1;
    let ty = |first: usize, end: usize| matrix(sizes[first], sizes[end]);
    let parameters: Vec<String> = (0..count).map(|at| format!("%m{at}_{}: {}", at + 1, ty(at, at + 1))).collect();
    let mut text = format!("func.func @f({}) -> {} {{\n", parameters.join(", "), ty(0, count));
    for length in 2..=count {
        let [i, k, j] = if from_left { [0, length - 1, length] } else { [count - length, count - length + 1, count] };
        let types = format!("{}, {} to {}", ty(i, k), ty(k, j), ty(i, j));
        writeln!(text, "%zero{length} = arith.constant dense<0.0> : {}", ty(i, j)).unwrap();
        writeln!(text, "%m{i}_{j} = tile.dot %m{i}_{k}, %m{k}_{j}, %zero{length} fastmath<fast> : {types}").unwrap();
    }
    text + &format!("return %m0_{count} : {} }}", ty(0, count))
}

/// The cost of the cheapest order, by trying them all.
fn best_order(sizes: &[i64]) -> u64 {
    let (rows, columns) = (sizes[0], sizes[sizes.len() - 1]);
    let split = |at: usize| {
        let shapes = [[rows, sizes[at]], [sizes[at], columns], [rows, columns]];
        let types = shapes.map(|shape| tegula_ir::Type::tensor(&shape, tegula_ir::Type::F32));
        let last = Operation::new(<Dot as tegula_ir::OpDef>::INFO, &[], &types, &types[2..]);
        best_order(&sizes[..=at]) + best_order(&sizes[at..]) + Target::Generic.cost(&last)
    };
    (1..sizes.len() - 1).map(split).min().unwrap_or(0)
}
