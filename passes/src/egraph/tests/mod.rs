//! The pass as a whole, and what its tests have in common.

mod bounds;
mod facts;
mod insight;
mod reach;
mod soundness;

use std::sync::{LazyLock, Mutex};

use tegula_ir::{Diagnostic, Ir, ParseOptions, Registry, Traits};

use super::{RuleSet, Saturation};

pub(super) static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    let mut registry = Registry::new();
    tegula_dialects::register(&mut registry);
    crate::register(&mut registry);
    registry
});

pub(super) fn parse(text: &str) -> Ir {
    let options = ParseOptions { allow_unregistered: true, first_line: 1 };
    REGISTRY.parse_with(text, "test.mlir", &options).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

pub(super) fn rules(text: &str) -> RuleSet {
    RuleSet::parse(&REGISTRY, text, "test.rules").unwrap_or_else(|error| panic!("{error}"))
}

/// The module that `text` becomes, verified, and what was said of it.
pub(super) fn run_with(saturation: &Saturation, text: &str) -> (Ir, Vec<Diagnostic>) {
    let (mut ir, reports) = (parse(text), Mutex::new(Vec::new()));
    saturation.run_reporting(&mut ir, false, &|_, report| reports.lock().unwrap().push(report)).unwrap();
    ir.verify().unwrap_or_else(|error| panic!("{error}\n{ir:?}"));
    (ir, reports.into_inner().unwrap())
}

/// What the shipped rules make of `text`, of which they must have nothing to say.
fn simplified(text: &str) -> Ir {
    let (ir, reports) = run_with(&Saturation::new(&RuleSet::shipped()), text);
    assert_eq!(reports, [], "{text}");
    ir
}

fn function(module: &Ir) -> &Ir {
    module.children().find(|child| child.function_body().is_some()).expect("the module has a function")
}

/// The names of the first function's ops, without their dialects, and but for constants and terminators.
fn ops(module: &Ir) -> String {
    let ir = function(module);
    let ops = ir.walk(ir.root()).filter(|&op| !ir.has(op, Traits::Constant) && !ir.has(op, Traits::Terminator));
    ops.map(|op| ir.name(op).split_once('.').unwrap().1).collect::<Vec<_>>().join(" ")
}

/// Each operand of the first op of this name: the constant, the argument's position, or the name of the op that makes
/// it.
fn operands(module: &Ir, name: &str) -> Vec<String> {
    let ir = function(module);
    let op = ir.walk(ir.root()).find(|&op| ir.name(op) == name).expect("the op is there");
    let describe = |&value| match (ir.constant(value), ir.definition(value)) {
        (Some(constant), _) => constant.as_int().map_or_else(|| constant.to_string(), |number| number.to_string()),
        (_, tegula_ir::Definition::Argument(_, position)) => format!("%{position}"),
        (_, tegula_ir::Definition::Result(op, _)) => ir.name(op).to_owned(),
    };
    ir.operands(op).iter().map(describe).collect()
}

fn returned(module: &Ir) -> Vec<String> {
    operands(module, "func.return")
}
