//! IR text: parsing, verifying, and reading back what is printed.

#![no_main]

use tegula::ir::ParseOptions;
use tegula_fuzz::{REGISTRY, accepted, check_printing};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let options = ParseOptions { allow_unregistered: true, ..ParseOptions::default() };
    if let Some(module) = accepted(REGISTRY.parse_with(text, "fuzz.mlir", &options), text) {
        check_printing(&module, &options);
    }
});
