//! `tegula equiv`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use tegula_ir::{Ir, Registry};

use super::{parse_leniently, wrong_usage};
use crate::check::{self, Finding, Verdict};
use crate::console::{self, Source};
use crate::entry;
use crate::template::{Definitions, Template};

/// Runs the functions of two files on the same inputs, and reports each that differs
#[derive(Args)]
pub(super) struct Flags {
    /// The original; `-` is standard input
    #[arg(value_name = "A")]
    original: PathBuf,
    /// What must do the same wherever the original is defined
    #[arg(value_name = "B")]
    new: PathBuf,
    #[command(flatten)]
    definitions: Definitions,
    #[command(flatten)]
    checking: check::Options,
}

pub(super) fn main(registry: &Registry, flags: &Flags) -> ExitCode {
    if console::is_dash(&flags.original) && console::is_dash(&flags.new) {
        return wrong_usage("only one of the files can be standard input");
    }
    let read = |path| Source::read(path).inspect_err(|error| console::report(error, None));
    let (Ok(first), Ok(second)) = (read(&flags.original), read(&flags.new)) else { return ExitCode::FAILURE };
    // A file with constants may be compared with one that has none.
    let is_plain = |source| Template::read(source).is_ok_and(|template| template.constants().is_empty());
    let none = Definitions::default();
    let load_beside = |source, other| {
        load(registry, source, if is_plain(source) && !is_plain(other) { &none } else { &flags.definitions })
    };
    let (Some(original), Some(new)) = (load_beside(&first, &second), load_beside(&second, &first)) else {
        return ExitCode::FAILURE;
    };
    let findings = check::compare(&original, &new, &flags.checking);
    if findings.is_empty() {
        console::remark(format_args!("warning: `{}` has no function to check\n", first.name));
    }
    // The text of any other file can be read again.
    let piped = if console::is_dash(&flags.new) { &second } else { &first };
    let errors: Vec<_> = findings.iter().filter_map(|finding| finding.error(&format!("`{}`", second.name))).collect();
    errors.iter().for_each(|error| console::report(error, Some(piped)));
    findings.iter().flat_map(Finding::warnings).for_each(|text| console::remark(format_args!("warning: {text}\n")));
    let summary: String = findings.iter().map(summary).collect();
    let status = console::finish(console::write("-".as_ref(), summary.as_bytes()), None);
    if errors.is_empty() { status } else { ExitCode::FAILURE }
}

/// Parses a file, or shows why it cannot.
fn load(registry: &Registry, source: &Source, definitions: &Definitions) -> Option<Ir> {
    parse_leniently(registry, source, definitions)
        .and_then(|mut module| entry::import(registry, &mut module).map(|()| module))
        .inspect_err(|error| console::report(error, Some(source)))
        .ok()
}

fn summary(finding: &Finding) -> String {
    let verdict = match &finding.verdict {
        Verdict::Unchanged => "unchanged".into(),
        Verdict::Agrees { inputs: 1, .. } => "agrees on 1 input".into(),
        Verdict::Agrees { inputs, .. } => format!("agrees on {inputs} inputs"),
        Verdict::Differs(_) => "differs".into(),
        Verdict::Unchecked(_) => "not checked".into(),
    };
    format!("{}: {verdict}\n", finding.function)
}
