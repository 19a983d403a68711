//! The standard analyses and passes, held against the interpreter and brute force on random programs.

mod analyses;
mod calls;
mod passes;
mod programs;

use proptest::prelude::ProptestConfig;
use tegula_ir::Registry;

fn registry() -> Registry {
    let mut registry = Registry::new();
    tegula_dialects::register(&mut registry);
    tegula_passes::register(&mut registry);
    registry
}

fn config() -> ProptestConfig {
    ProptestConfig { failure_persistence: None, ..ProptestConfig::default() }
}
