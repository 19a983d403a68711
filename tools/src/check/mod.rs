//! Finding miscompiles, by running a program before and after it is changed.
//!
//! A change is right if it *refines* the program: wherever the original was defined, the new one gives the same
//! results, leaves the same buffers and prints the same text. Poison may become anything, and so may a NaN's payload.
//!
//! ```
//! use tegula::check::{Options, Verdict, compare};
//!
//! let registry = tegula::standard();
//! let before = "func.func @f(%x: f32) -> f32 {
//!   %zero = arith.constant 0.0 : f32
//!   %sum = arith.addf %x, %zero : f32
//!   return %sum : f32
//! }";
//! let after = "func.func @f(%x: f32) -> f32 { return %x : f32 }";
//! let findings = compare(&registry.parse(before, "a")?, &registry.parse(after, "b")?, &Options::default());
//! let Verdict::Differs(difference) = &findings[0].verdict else { panic!("-0.0 + 0.0 is 0.0") };
//! assert_eq!(difference.to_string(), "result 0 was 0.0, and is now -0.0");
//! # Ok::<(), tegula::ir::Diagnostic>(())
//! ```

mod array;
mod buffer;
mod input;
mod numbers;
mod outside;
mod profile;
mod program;
mod refinement;
mod run;
mod trials;

use std::fmt;

use clap::Args;
use indexmap::IndexSet;
use tegula_ir::{Diagnostic, Ir, Location, Observer, Pass, Result};

use self::program::{Function, Program};

/// How hard to look for a difference. The same options always try the same inputs.
#[derive(Args, Clone, Copy, Debug)]
#[group(skip)]
#[non_exhaustive]
pub struct Options {
    /// The most inputs to try on each function
    #[arg(long = "check-inputs", value_name = "N", default_value_t = Self::default().inputs)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub inputs: u32,
    /// The most steps that the original may take on one input
    #[arg(long = "check-steps", value_name = "N", default_value_t = Self::default().steps)]
    pub steps: u64,
    /// The seed of the inputs
    #[arg(long = "check-seed", value_name = "N", default_value_t = Self::default().seed)]
    pub seed: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self { inputs: 120, steps: 4_000_000, seed: 0 }
    }
}

/// What was learnt about one function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// Its name, such as `@main`; or `module`, for the ops that are in no function.
    pub function: String,
    /// Whether it still does the same.
    pub verdict: Verdict,
}

/// Whether a function still does the same.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Verdict {
    /// It has the same text, and so has all that it refers to. It was not run.
    Unchanged,
    /// No input told the two apart.
    Agrees {
        /// How many inputs both were run on.
        inputs: u32,
        /// What those runs could not cover.
        gaps: Vec<String>,
    },
    /// The new one does not refine the original.
    Differs(Difference),
    /// No input could be compared, for this reason.
    Unchecked(String),
}

/// How a function went wrong, and on what input.
#[derive(Clone, Debug)]
pub struct Difference {
    what: String,
    location: Location,
    notes: Vec<(Location, String)>,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.what)
    }
}

impl Finding {
    /// The difference, if there is one, as an error that blames `culprit`, such as "the pass `cse`".
    pub fn error(&self, culprit: &str) -> Option<Diagnostic> {
        let Verdict::Differs(Difference { what, location, notes }) = &self.verdict else { return None };
        let error = Diagnostic::new(format!("{culprit} changes what `{}` does: {what}", self.function)).at(location);
        Some(notes.iter().fold(error, |error, (location, note)| error.note(location, note)))
    }

    /// What could not be checked, a sentence each.
    pub fn warnings(&self) -> Vec<String> {
        let name = &self.function;
        match &self.verdict {
            Verdict::Unchecked(reason) => vec![format!("could not check `{name}`: {reason}")],
            Verdict::Agrees { gaps, .. } => {
                gaps.iter().map(|gap| format!("could not check all of `{name}`: {gap}")).collect()
            }
            Verdict::Unchanged | Verdict::Differs(_) => Vec::new(),
        }
    }
}

/// Holds each function of `before` against the one of its name in `after`, in order.
///
/// A private function that is referred to is run only through its callers, since it may be specialised to them.
pub fn compare(before: &Ir, after: &Ir, options: &Options) -> Vec<Finding> {
    let (old, new) = (Program::new(before), Program::new(after));
    let finding = |function: &Function| {
        Some(Finding { function: function.name.clone(), verdict: judge(&old, function, &new, options)? })
    };
    let loose = (old.has_loose_ops && before.to_string() != after.to_string()).then(|| Finding {
        function: "module".into(),
        verdict: Verdict::Unchecked("ops outside functions are not run".into()),
    });
    old.entries().filter_map(finding).chain(loose).collect()
}

fn judge(before: &Program, original: &Function, after: &Program, options: &Options) -> Option<Verdict> {
    let Some(new) = after.counterpart(original) else {
        let location = original.location().clone();
        let gone = Difference { what: "it is public, and is now gone".into(), location, notes: Vec::new() };
        return (!original.is_private()).then_some(Verdict::Differs(gone));
    };
    let parts = before.closure(original);
    if parts.iter().map(|part| &part.text).eq(after.closure(new).iter().map(|part| &part.text)) {
        return Some(Verdict::Unchanged);
    }
    Some(trials::run(original, new, &parts, options))
}

/// Stops a pipeline at the first pass whose output does not refine its input.
pub struct Checker {
    options: Options,
    before: Option<Ir>,
    warnings: IndexSet<String>,
}

impl Checker {
    /// A checker to give to [`PassManager::observe`](tegula_ir::PassManager::observe).
    pub fn new(options: Options) -> Self {
        Self { options, before: None, warnings: IndexSet::new() }
    }

    /// What could not be checked so far, each thing once.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.warnings.iter().map(String::as_str)
    }
}

impl Observer for Checker {
    fn before(&mut self, _: &'static Pass, ir: &Ir) -> Result {
        self.before = Some(ir.clone());
        Ok(())
    }

    fn after(&mut self, pass: &'static Pass, ir: &Ir) -> Result {
        let before = self.before.take().expect("a pass starts before it ends");
        // The manager may have been told not to verify, and only valid IR can be run.
        let culprit = format!("the pass `{}`", pass.name());
        ir.verify().map_err(|error| error.note(&Location::Unknown, format!("after {culprit}")))?;
        let findings = compare(&before, ir, &self.options);
        self.warnings.extend(findings.iter().flat_map(Finding::warnings));
        findings.iter().find_map(|finding| finding.error(&culprit)).map_or(Ok(()), Err)
    }
}
