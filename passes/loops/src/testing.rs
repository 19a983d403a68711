//! Tests as data: a function in text, and the interpreter as the judge of any change to it.
//!
//! The function is the first with a body. Its memrefs hold small whole numbers, so that sums are exact in any order,
//! and each dynamic size is 24. It runs with several values for its integer parameters, zero and negative ones among
//! them. A run counts only if the unchanged function has no undefined behaviour in it, and at least one must.

use std::ops::Range;

use tegula_ir::interp::{Datum, Machine, MemRef, Scalar};
use tegula_ir::{Attr, DYNAMIC, Ir, Registry, Result, Type, row_major_strides};

use crate::lift::{Function, lift_in};
use crate::tree::Program;

const DYNAMIC_SIZE: i64 = 24;
/// The values of the integer parameters in each run, in turn.
const INTEGERS: [[i64; 3]; 7] = [[7, 5, 3], [0, 0, 0], [1, 2, 1], [-3, 4, -2], [4, -3, 9], [16, 8, 4], [19, 22, 13]];

/// Those in `TEGULA_SEEDS`, which is `START..END`, or else the first `usual`.
pub(crate) fn seeds(usual: u64) -> Range<u64> {
    std::env::var("TEGULA_SEEDS").map_or(0..usual, |range| {
        let (start, end) = range.split_once("..").expect("TEGULA_SEEDS is START..END");
        start.parse().unwrap()..end.parse().unwrap()
    })
}

/// Every dialect, and the passes of this crate.
pub(crate) fn registry() -> Registry {
    let mut registry = Registry::new();
    tegula_dialects::register(&mut registry);
    crate::register(&mut registry);
    registry
}

/// The text as a verified module.
#[track_caller]
pub(crate) fn parse(text: &str) -> Ir {
    let module = registry().parse(text, "test.mlir").and_then(|module| module.verify().map(|()| module));
    module.unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn function(module: &Ir) -> &Ir {
    module.children().find(|function| function.function_body().is_some()).expect("the text has a function")
}

/// The last program of the function, which is the outermost.
#[track_caller]
pub(crate) fn program(text: &str) -> Program {
    let module = parse(text);
    lift_in(&module, function(&module)).pop().expect("the function has affine ops")
}

/// Changes each program of the function, writes it back, and checks that it still does the same. It gives the new IR.
#[track_caller]
pub(crate) fn check(text: &str, mut change: impl FnMut(&mut Program)) -> String {
    let mut module = parse(text);
    let context = Function { writes_unchanged: true, ..Function::in_module(&module, function(&module)) };
    let is_it = |&op: &_| module.nested(op).is_some_and(|function| function.function_body().is_some());
    let op = module.walk(module.root()).find(is_it).expect("the text has a function");
    let written = context.rewrite(module.nested_mut(op).expect("a function is isolated"), &mut |program| {
        change(program);
        Ok(())
    });
    written.expect("the change cannot fail");
    assert_refines(text, &module)
}

/// Runs a pipeline, and checks that the function still does the same. It gives the new IR.
#[track_caller]
pub(crate) fn check_pass(text: &str, pipeline: &str) -> String {
    let mut module = parse(text);
    registry().run(pipeline, &mut module).unwrap_or_else(|error| panic!("{error}\n{text}"));
    assert_refines(text, &module)
}

#[track_caller]
fn assert_refines(text: &str, changed: &Ir) -> String {
    let printed = changed.to_string();
    let (before, after) = (parse(text), parse(&printed));
    let mut errors = Vec::new();
    for integers in INTEGERS {
        let Ok((wanted, output)) = run(&before, integers).map_err(|error| errors.push(error.to_string())) else {
            continue;
        };
        let (got, printed_now) =
            run(&after, integers).unwrap_or_else(|error| panic!("{error} with {integers:?}\n{printed}"));
        assert_eq!(output, printed_now, "with {integers:?}\n{printed}");
        for (position, (&(ty, wanted), &(_, got))) in wanted.iter().zip(&got).enumerate() {
            assert!(
                refines(ty, wanted, got),
                "number {position} is {got:?}, not {wanted:?}, with {integers:?}\n{printed}"
            );
        }
    }
    assert!(errors.len() < INTEGERS.len(), "the function never runs: {}", errors[0]);
    printed
}

fn refines(ty: Type, wanted: Scalar, got: Scalar) -> bool {
    let float = |scalar: Scalar| Attr::bits(ty, scalar.bits()?).as_float().filter(|_| ty.is_float());
    let is_close = |(a, b): (f64, f64)| (a - b).abs() <= 1e-5 * a.abs().min(b.abs()) || (a.is_nan() && b.is_nan());
    wanted.bits().is_none() || wanted.bits() == got.bits() || float(wanted).zip(float(got)).is_some_and(is_close)
}

fn number(ty: Type, value: i64) -> Scalar {
    if ty.is_float() { Attr::float(ty, value as f64) } else { Attr::int(ty, value) }.as_bits().into()
}

/// The function's results and the final contents of its memrefs, and what it prints.
fn run(module: &Ir, integers: [i64; 3]) -> Result<(Vec<(Type, Scalar)>, String)> {
    let (function, mut machine) = (function(module), Machine::new(module));
    let (inputs, outputs) = function.function_type().expect("a function has a type");
    let (mut random, mut integers) = (fastrand::Rng::with_seed(1), integers.into_iter().cycle());
    let (mut arguments, mut elements) = (Vec::new(), Vec::new());
    for &ty in inputs {
        if !ty.is_memref() {
            arguments.push(number(ty, if ty.is_float() { 3 } else { integers.next().unwrap_or(0) }).into());
            continue;
        }
        let sizes: Vec<i64> =
            ty.shape().iter().map(|&size| if size == DYNAMIC { DYNAMIC_SIZE } else { size }).collect();
        let (element, count) = (ty.element(), sizes.iter().product::<i64>() as usize);
        let bytes = element.bytes().unwrap_or(8);
        let base = machine.memory.allocate("an argument", count * bytes)?;
        for address in (0..count).map(|position| base + (position * bytes) as u64) {
            machine.memory.store(address, element, number(element, random.i64(0..8)))?;
            elements.push((element, address));
        }
        arguments.push(Datum::other(MemRef { base, offset: 0, strides: row_major_strides(&sizes), sizes }));
    }
    let results = machine.call(function, &arguments)?;
    let results = outputs.iter().zip(&results).filter(|(ty, _)| !ty.is_memref());
    let results = results.flat_map(|(ty, datum)| datum.lanes().iter().map(|&lane| Ok((ty.element(), lane))));
    let contents = elements.into_iter().map(|(ty, address)| Ok((ty, machine.memory.load(address, ty)?)));
    Ok((results.chain(contents).collect::<Result<_>>()?, machine.output.clone()))
}
