//! The `tegula-opt` driver: reads IR, runs passes on it, and prints it. Its flags are `mlir-opt`'s.

mod crash;
pub(crate) mod dependences;
mod expected;
mod flags;
pub(crate) mod graph;
mod observers;
mod reference;
pub(crate) mod statistics;

use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;

use tegula_ir::{ParseOptions, PassManager, Pipeline, PrintOptions, Registry, Result};

use self::crash::{Crash, Progress};
use self::flags::Flags;
use self::observers::{Dumps, RoundTrip, Timer};
use self::statistics::Statistics;
use crate::check::Checker;
use crate::console::{self, Source};
use crate::template::Expansion;

const SPLIT_MARKER: &str = "// -----";

/// Runs the driver on the process's arguments, with the dialects and passes of `registry`.
pub fn main(registry: Registry) -> ExitCode {
    console::on_large_stack(move || {
        let (flags, pipeline) = Flags::parse(&registry);
        let pipeline = match pipeline {
            Ok(pipeline) => pipeline,
            Err(error) => {
                console::report(&error, None);
                return console::USAGE.into();
            }
        };
        if flags.mlir_disable_threading {
            // Reading, verifying and printing share rayon's pool. It can already exist only if a driver made its own.
            let _ = rayon::ThreadPoolBuilder::new().num_threads(1).build_global();
        }
        if let Some(shell) = flags.completions {
            return crate::completions::print(shell, &Flags::command_with_passes(&registry));
        }
        if flags.show_dialects {
            let names: String = registry.dialects().map(|dialect| format!("{}\n", dialect.name())).collect();
            return console::finish(console::write(&flags.output, names.as_bytes()), None);
        }
        if let Some(folder) = &flags.write_reference {
            return console::finish(reference::write(&registry, folder), None);
        }
        if flags.dump_pass_pipeline {
            console::remark(format_args!("{pipeline}\n"));
        }
        match Source::read(&flags.input) {
            Ok(source) => Driver { registry: &registry, flags: &flags, pipeline, timer: Timer::default() }.run(&source),
            Err(error) => console::finish(Err(error), None),
        }
    })
}

struct Driver<'a> {
    registry: &'a Registry,
    flags: &'a Flags,
    pipeline: Pipeline,
    timer: Timer,
}

/// A piece of the input that is handled by itself.
struct Chunk<'a> {
    text: &'a str,
    first_line: u32,
}

impl Driver<'_> {
    fn run(&mut self, source: &Source) -> ExitCode {
        let expansion = match self.flags.definitions.expand(source) {
            Ok(expansion) => expansion,
            Err(error) => return console::finish(Err(error), Some(source)),
        };
        let (mut outputs, mut failed) = (Vec::new(), false);
        for chunk in chunks(expansion.text(), self.flags.split_input_file) {
            let (output, error) = match self.process(&chunk, &expansion, source) {
                Ok(output) => (Some(output), None),
                Err(error) => (None, Some(error)),
            };
            let errors = match self.flags.verify_diagnostics {
                true => expected::check(&chunk, &source.name, error),
                false => Vec::from_iter(error),
            };
            errors.iter().for_each(|error| console::report(error, Some(source)));
            failed |= !errors.is_empty();
            outputs.extend(output);
        }
        if self.flags.mlir_timing {
            console::remark(&self.timer);
        }
        // The chunks that succeeded are worth seeing, but a file must not be left with only some of them.
        if failed && !console::is_dash(&self.flags.output) {
            return ExitCode::FAILURE;
        }
        let output = outputs.into_iter().reduce(|all, next| all + SPLIT_MARKER + "\n" + &next).unwrap_or_default();
        let status = console::finish(console::write(&self.flags.output, output.as_bytes()), None);
        if failed { ExitCode::FAILURE } else { status }
    }

    fn process(&mut self, chunk: &Chunk, expansion: &Expansion, source: &Source) -> Result<String> {
        let Self { registry, flags, pipeline, timer } = self;
        let reading =
            ParseOptions { allow_unregistered: flags.allow_unregistered_dialect, first_line: chunk.first_line };
        let printing = PrintOptions { generic: flags.mlir_print_op_generic, locations: flags.mlir_print_debuginfo };
        let parse = || expansion.parse_lines(registry, chunk.text, &reading);
        let mut ir = timer.time("(parsing)", parse)?;

        let mut round_trip = RoundTrip { registry, allow_unregistered: reading.allow_unregistered };
        let mut checker = Checker::new(flags.checking);
        let (mut dumps, mut statistics) = (Dumps::new(flags, &printing), Statistics::default());
        let (mut progress, mut reporter) = (Progress::default(), console::Reporter(Some(source)));
        let manager =
            PassManager::new(registry).verify_each(flags.verify_each).threading(!flags.mlir_disable_threading);
        let mut manager = manager.observe(&mut dumps).observe(&mut reporter);
        if flags.verify_roundtrip {
            round_trip.check(&ir, "the input")?;
            manager = manager.observe(&mut round_trip);
        }
        if flags.check_semantics {
            manager = manager.observe(&mut checker);
        }
        if flags.mlir_pass_statistics {
            manager = manager.observe(&mut statistics);
        }
        let mut manager = manager.observe(timer).observe(&mut progress);
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| manager.run(pipeline, &mut ir)));
        let outcome = outcome.unwrap_or_else(|cause| {
            Crash { registry, flags, pipeline, progress }.report(parse);
            panic::resume_unwind(cause)
        });
        checker.warnings().for_each(|warning| console::remark(format_args!("warning: {warning}\n")));
        console::remark(statistics);
        outcome?;
        if !flags.verify_each {
            ir.verify()?;
        }
        let output = timer.time("(printing)", || ir.print(&printing));
        if !flags.split_input_file {
            // The process is about to end, which frees it faster.
            mem::forget(ir);
        }
        Ok(output)
    }
}

fn chunks(text: &str, split: bool) -> Vec<Chunk<'_>> {
    let (mut chunks, mut start, mut first_line, mut offset) = (Vec::new(), 0, 1, 0);
    for (number, line) in (1..).zip(text.split_inclusive('\n')).take_while(|_| split) {
        if line.trim_start_matches('\u{feff}').trim() == SPLIT_MARKER {
            chunks.push(Chunk { text: &text[start..offset], first_line });
            (start, first_line) = (offset + line.len(), number + 1);
        }
        offset += line.len();
    }
    chunks.push(Chunk { text: &text[start..], first_line });
    chunks
}
