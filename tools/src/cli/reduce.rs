//! `tegula reduce`.

use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::{fs, panic};

use clap::{ArgGroup, Args};
use tegula_ir::{Ir, Pipeline, Registry, Result, bail, ensure};

use super::{parse_leniently, wrong_usage};
use crate::check;
use crate::console::{self, Source, diagnostic};
use crate::reduce::{Failure, count_ops, reduce};
use crate::template::Definitions;

/// Shrinks a file for as long as a failure lasts
#[derive(Args)]
#[command(group(ArgGroup::new("failure").required(true)))]
pub(super) struct Flags {
    /// The file to shrink; `-` is standard input
    file: PathBuf,
    /// Passes that miscompile the file, crash on it or fail on it
    #[arg(long, short, value_name = "PIPELINE", group = "failure")]
    pass_pipeline: Option<String>,
    /// A program and its arguments. It gets a file as one more, and exits with 0 if that still shows the failure
    #[arg(long, value_name = "COMMAND", group = "failure")]
    test: Option<String>,
    /// The file to write; `-` is standard output
    #[arg(short, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    #[command(flatten)]
    definitions: Definitions,
    #[command(flatten)]
    checking: check::Options,
}

pub(super) fn main(registry: &Registry, flags: &Flags) -> ExitCode {
    let pipeline = match flags.pass_pipeline.as_ref().map(|text| Pipeline::parse(registry, text)).transpose() {
        Ok(pipeline) => pipeline,
        Err(error) => {
            console::report(&error, None);
            return console::USAGE.into();
        }
    };
    let words = flags.test.as_deref().and_then(shlex::split).unwrap_or_default();
    if pipeline.is_none() && words.is_empty() {
        return wrong_usage("`--test` needs a command, quoted as in a shell");
    }
    let source = match Source::read(&flags.file) {
        Ok(source) => source,
        Err(error) => return console::finish(Err(error), None),
    };
    let reduced = parse_leniently(registry, &source, &flags.definitions).and_then(|module| {
        let before = count_ops(&module);
        let module = match &pipeline {
            Some(pipeline) => by_pipeline(registry, module, pipeline, flags.checking)?,
            None => by_script(registry, module, &words)?,
        };
        console::remark(format_args!("reduced {before} ops to {}\n", count_ops(&module)));
        console::write(&flags.output, module.to_string().as_bytes())
    });
    console::finish(reduced, Some(&source))
}

fn by_pipeline(registry: &Registry, module: Ir, pipeline: &Pipeline, options: check::Options) -> Result<Ir> {
    let attempt = |module: &Ir| {
        // A crash is to be shown once, not at every attempt.
        let hook = panic::take_hook();
        panic::set_hook(Box::new(|_| {}));
        let failure = Failure::of(registry, pipeline, module, options);
        panic::set_hook(hook);
        failure
    };
    let Some(failure) = attempt(&module) else { bail!("no failure of `{pipeline}` was found on this file") };
    console::remark(format_args!("keeping this failure: {failure}\n"));
    Ok(reduce(registry, module, |module| attempt(module).is_some_and(|other| other.is_like(&failure))))
}

fn by_script(registry: &Registry, module: Ir, words: &[String]) -> Result<Ir> {
    let folder = tempfile::tempdir().map_err(|cause| diagnostic(format!("cannot make a temporary folder: {cause}")))?;
    let path = folder.path().join("candidate.mlir");
    let test = |module: &Ir| {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).arg(&path).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        fs::write(&path, module.to_string()).and_then(|()| command.status())
    };
    let status = test(&module).map_err(|cause| diagnostic(format!("cannot run `{}`: {cause}", words[0])))?;
    ensure!(status.success(), "the test must exit with 0 on a file that shows the failure, but ended with {status}");
    Ok(reduce(registry, module, |module| test(module).is_ok_and(|status| status.success())))
}
