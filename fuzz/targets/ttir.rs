//! Triton's TTIR, as far as the tile dialect.

#![no_main]

use tegula::ir::{ParseOptions, PassManager, Pipeline};
use tegula_fuzz::{REGISTRY, accepted, check_printing};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some(module) = accepted(REGISTRY.parse(text, "fuzz.ttir"), text) else { return };
    for pipeline in ["import-triton", "import-triton{keep-hints=true}"] {
        let (pipeline, mut module) = (Pipeline::parse(&REGISTRY, pipeline).unwrap(), module.clone());
        if accepted(PassManager::new(&REGISTRY).threading(false).run(&pipeline, &mut module), text).is_some() {
            check_printing(&module, &ParseOptions::default());
        }
    }
});
