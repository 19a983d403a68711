//! Files of rewrite rules.

#![no_main]

use tegula::passes::egraph::RuleSet;
use tegula_fuzz::{REGISTRY, accepted};

libfuzzer_sys::fuzz_target!(|text: &str| {
    accepted(RuleSet::parse(&REGISTRY, text, "fuzz.rules"), text);
});
