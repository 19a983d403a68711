//! `tegula explore`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::slice;

use clap::{ArgGroup, Args};
use tegula_ir::{Pipeline, Registry, Result};

use super::parse_leniently;
use crate::console::{self, Source};
use crate::explore::Exploration;
use crate::template::Definitions;
use crate::{Compiler, Target};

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
    if let Some(Err(error)) = flags.pass_pipeline.as_ref().map(|passes| Pipeline::parse(registry, passes)) {
        console::report(&error, None);
        return console::USAGE.into();
    }
    match Source::read(&flags.file) {
        Ok(source) => console::finish(explore(registry, flags, &source), Some(&source)),
        Err(error) => console::finish(Err(error), None),
    }
}

/// If a pass fails the page is still written.
fn explore(registry: &Registry, flags: &Flags, source: &Source) -> Result {
    let module = parse_leniently(registry, source, &flags.definitions)?;
    let exploration = match flags.target {
        Some(target) => Exploration::of_compiler(&Compiler::new(registry, target), module),
        None => Exploration::of_passes(registry, flags.pass_pipeline.as_deref().unwrap_or_default(), module),
    }?;
    console::write(&flags.output, exploration.page(&source.name, slice::from_ref(source)).as_bytes())?;
    exploration.error().cloned().map_or(Ok(()), Err)
}
