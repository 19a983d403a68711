//! `tegula check-rules`.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use tegula_ir::{Registry, Result};
use tegula_passes::egraph::{CheckOptions, RuleSet, RuleVerdict, check_rules};

use crate::console::{self, Source};

/// Holds rewrite rules against the semantics of their ops, and prints a counterexample to each that is unsound
#[derive(Args)]
pub(super) struct Flags {
    /// Files of rules; `-` is standard input. With none, the shipped rules are checked
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Chooses the random values, shapes and types
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Multiplies the number of cases
    #[arg(long, value_name = "N", default_value_t = NonZeroU32::MIN)]
    effort: NonZeroU32,
    /// List each rule that holds, with its number of cases
    #[arg(long)]
    verbose: bool,
}

pub(super) fn main(registry: &Registry, flags: &Flags) -> ExitCode {
    let (mut verdicts, mut is_read) = (Vec::new(), true);
    let mut options = CheckOptions::default();
    (options.seed, options.effort) = (flags.seed, flags.effort);
    let mut check = |rules: Result<RuleSet>, source: Option<&Source>| match rules {
        Ok(rules) => {
            let new = check_rules(registry, &rules, &options);
            new.iter().filter_map(|verdict| verdict.error.as_ref()).for_each(|error| console::report(error, source));
            verdicts.extend(new);
        }
        Err(error) => {
            console::report(&error, source);
            is_read = false;
        }
    };
    if flags.files.is_empty() {
        check(Ok(RuleSet::shipped()), None);
    }
    for path in &flags.files {
        match Source::read(path) {
            Ok(source) => check(RuleSet::parse(registry, &source.text, &source.name), Some(&source)),
            Err(error) => check(Err(error), None),
        }
    }
    if !is_read && verdicts.is_empty() {
        return ExitCode::FAILURE;
    }
    let status = console::finish(console::write("-".as_ref(), summary(&verdicts, flags.verbose).as_bytes()), None);
    if is_read && verdicts.iter().all(|verdict| verdict.error.is_none()) { status } else { ExitCode::FAILURE }
}

fn summary(verdicts: &[RuleVerdict], is_verbose: bool) -> String {
    let sound: Vec<_> = verdicts.iter().filter(|verdict| verdict.error.is_none()).collect();
    let line = |verdict: &&RuleVerdict| format!("{}: holds on {} cases\n", verdict.name, verdict.cases);
    let lines: String = sound.iter().filter(|_| is_verbose).map(line).collect();
    let noun = if verdicts.len() == 1 { "rule" } else { "rules" };
    format!("{lines}{} {noun}: {} passed, {} failed\n", verdicts.len(), sound.len(), verdicts.len() - sound.len())
}
