//! Schedules, and the pipelines of passes that can hold them.

#![no_main]

use tegula::ir::Pipeline;
use tegula::loops::schedule::Schedule;
use tegula_fuzz::{REGISTRY, accepted};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Some(schedule) = accepted(Schedule::parse(text, "fuzz.schedule"), text) {
        let printed = schedule.to_string();
        assert_eq!(Schedule::parse(&printed, "printed.schedule").unwrap().to_string(), printed);
    }
    if let Some(pipeline) = accepted(Pipeline::parse(&REGISTRY, text), text) {
        let printed = pipeline.to_string();
        assert_eq!(Pipeline::parse(&REGISTRY, &printed).expect(&printed).to_string(), printed);
    }
});
