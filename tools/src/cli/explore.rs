//! `tegula explore`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ArgGroup, Args};
use tegula_ir::{Pipeline, Registry, Result};

use super::parse_leniently;
use crate::console::{self, Source};
use crate::explore::{Page, Recorder};
use crate::template::Definitions;
use crate::{Compiler, Stage, Target};

/// Writes an HTML page that shows what each pass of a pipeline does to a file
#[derive(Args)]
#[command(group = ArgGroup::new("passes").required(true))]
pub(super) struct Flags {
    /// Tegula's IR or Triton's TTIR; `-` is standard input
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// Follow the way to this machine, down to its assembly or PTX
    #[arg(long, group = "passes")]
    target: Option<Target>,
    /// Follow these passes, such as `inline,canonicalize`
    #[arg(long, short, group = "passes", value_name = "PIPELINE")]
    pass_pipeline: Option<String>,
    /// The page to write; `-` is standard output
    #[arg(short, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    #[command(flatten)]
    definitions: Definitions,
}

pub(super) fn main(registry: &Registry, flags: &Flags) -> ExitCode {
    let passes = match flags.target.map(Target::pipeline) {
        Some((name, options)) => format!("{name}{{{options}}}"),
        None => flags.pass_pipeline.clone().unwrap_or_default(),
    };
    let pipeline = match Pipeline::parse(registry, &passes) {
        Ok(pipeline) => pipeline,
        Err(error) => {
            console::report(&error, None);
            return console::USAGE.into();
        }
    };
    match Source::read(&flags.file) {
        Ok(source) => console::finish(explore(registry, flags, &source, &pipeline, &passes), Some(&source)),
        Err(error) => console::finish(Err(error), None),
    }
}

/// If a pass fails the page is still written, since the steps that led there are what the user wants to see.
fn explore(registry: &Registry, flags: &Flags, source: &Source, pipeline: &Pipeline, passes: &str) -> Result {
    let mut module = parse_leniently(registry, source, &flags.definitions)?;
    let mut recorder = Recorder::new(&module);
    let outcome = recorder.run(registry, pipeline, &mut module).and_then(|()| {
        let Some(target) = flags.target else { return Ok(()) };
        let compiler = Compiler::new(registry, target);
        let emit = |stage| compiler.emit(parse_leniently(registry, source, &flags.definitions)?, stage, None);
        recorder.add_llvm(&emit(Stage::Llvm)?);
        recorder.add_assembly(if target.is_gpu() { "PTX" } else { "assembly" }, &emit(Stage::Assembly)?);
        Ok(())
    });
    let page = Page { source, passes, steps: recorder.steps(), error: outcome.as_ref().err() };
    console::write(&flags.output, page.to_string().as_bytes())?;
    outcome
}
