//! Solvers' configurations: both of AmgX's forms, and Tegula's own JSON.

#![no_main]

use tegula_amg::amgx::Configuration;
use tegula_amg::config::Config;

libfuzzer_sys::fuzz_target!(|text: &str| {
    // Python gets an AmgX configuration as JSON, and hands it back so.
    if let Ok(parsed) = Configuration::parse(text) {
        let json = serde_json::to_string(&parsed.config).unwrap();
        serde_json::from_str::<Config>(&json).expect(&json);
    }
    _ = serde_json::from_str::<Config>(text);
});
