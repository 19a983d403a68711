//! How a pipeline fails on a module, so that reduction does not wander from one bug to another.

use std::fmt;
use std::panic::{self, AssertUnwindSafe};

use tegula_ir::{Ir, Observer, Pass, PassManager, Pipeline, Registry, Result};

use crate::check::{Checker, Options};

/// A miscompile, a panic or an error in a pass.
#[derive(Clone, Debug)]
pub struct Failure {
    pass: &'static str,
    is_miscompile: bool,
    message: String,
}

impl Failure {
    /// Runs `pipeline` on a copy of `module`, checking each pass, and gives the first thing that goes wrong.
    pub fn of(registry: &Registry, pipeline: &Pipeline, module: &Ir, options: Options) -> Option<Self> {
        let mut watcher = Watcher { checker: Checker::new(options), pass: "", has_differed: false };
        let run =
            || PassManager::new(registry).threading(false).observe(&mut watcher).run(pipeline, &mut module.clone());
        let message = match panic::catch_unwind(AssertUnwindSafe(run)) {
            Ok(outcome) => outcome.err()?.message().to_owned(),
            Err(cause) => {
                let text = cause.downcast_ref::<String>().map(String::as_str).or(cause.downcast_ref().copied());
                format!("the pass `{}` panicked: {}", watcher.pass, text.unwrap_or_default())
            }
        };
        Some(Self { pass: watcher.pass, is_miscompile: watcher.has_differed, message })
    }

    /// Whether the two look like one bug: the same pass miscompiles, or says the same apart from numbers.
    pub fn is_like(&self, other: &Self) -> bool {
        let gist = |failure: &Self| failure.message.replace(|c: char| c.is_ascii_digit(), "");
        (self.pass, self.is_miscompile) == (other.pass, other.is_miscompile)
            && (self.is_miscompile || gist(self) == gist(other))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// A checker that remembers where it is.
struct Watcher {
    checker: Checker,
    pass: &'static str,
    has_differed: bool,
}

impl Observer for Watcher {
    fn before(&mut self, pass: &'static Pass, ir: &Ir) -> Result {
        self.pass = pass.name();
        self.checker.before(pass, ir)
    }

    fn after(&mut self, pass: &'static Pass, ir: &Ir) -> Result {
        self.checker.after(pass, ir).inspect_err(|_| self.has_differed = true)
    }
}
