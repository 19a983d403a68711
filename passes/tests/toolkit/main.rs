//! The rewriter, dialect conversion and the pass manager, used as an outside crate would use them.

mod conversion;
mod greedy;
mod pipelines;

use tegula_ir::{Ir, Registry};

fn registry() -> Registry {
    let mut registry = Registry::new();
    tegula_dialects::register(&mut registry);
    tegula_passes::register(&mut registry);
    registry
}

fn module(text: &str) -> Ir {
    registry().parse(text, "test.mlir").unwrap_or_else(|error| panic!("{error}"))
}

/// The first function of the text.
fn function(text: &str) -> Ir {
    module(text).children().next().expect("the text has a function").clone()
}

#[track_caller]
fn assert_same(actual: &Ir, expected: &Ir) {
    actual.verify().unwrap();
    assert_eq!(actual.to_string(), expected.to_string());
}
