//! What the user sees of a search.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tegula_ir::{Diagnostic, Location};

use crate::console;
use crate::tune::{Failure, Fate, Flaw, Point, Trial, Winner};

/// Without `--verbose`, so many candidates of each flaw are warned of.
const WARNINGS: usize = 2;

pub(super) struct Progress {
    bar: ProgressBar,
    verbose: bool,
    /// How many candidates there are, or else one more than the `limit`.
    count: usize,
    limit: usize,
    tried: IndexSet<Point>,
    twins: usize,
    flaws: BTreeMap<Flaw, usize>,
    best: f64,
}

impl Progress {
    pub(super) fn new(count: usize, limit: usize, verbose: bool) -> Self {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} candidates, {elapsed} {msg}");
        let bar = ProgressBar::new(count.min(limit) as u64).with_style(style.expect("the template is valid"));
        let (bar, tried, flaws) = (bar.with_finish(ProgressFinish::AndClear), IndexSet::new(), BTreeMap::new());
        bar.tick();
        Self { bar, verbose, count, limit, tried, twins: 0, flaws, best: f64::INFINITY }
    }

    pub(super) fn show(&mut self, Trial { point, fate }: &Trial, candidate: &str) {
        let number = self.tried.insert_full(point.clone()).0 + 1;
        self.bar.set_position(self.tried.len() as u64);
        match fate {
            Fate::Timed(seconds) if *seconds < self.best => {
                self.best = *seconds;
                self.bar.set_message(format!("(best {})", milliseconds(*seconds)));
            }
            Fate::Same(_) => self.twins += 1,
            Fate::Discarded(failure) => self.count_failure(failure, candidate),
            _ => {}
        }
        if self.verbose {
            self.bar.suspend(|| console::remark(format_args!("{number}: {candidate}: {}\n", self.describe(fate))));
        }
    }

    /// That some sizes do not fit is to be expected. Anything else may be a fault of the kernel's.
    fn count_failure(&mut self, Failure { flaw, cause }: &Failure, candidate: &str) {
        let count = self.flaws.entry(*flaw).or_default();
        *count += 1;
        if !self.verbose && !matches!(flaw, Flaw::Unfit | Flaw::Untried) && *count <= WARNINGS {
            let warning =
                Diagnostic::warning(format!("discarded `{candidate}`")).note(&Location::Unknown, cause.message());
            self.bar.suspend(|| console::report(&cause.advice().into_iter().fold(warning, Diagnostic::help), None));
        }
    }

    fn describe(&self, fate: &Fate) -> String {
        match fate {
            Fate::Timed(seconds) => format!("took {}", milliseconds(*seconds)),
            Fate::Slow(seconds) => format!("dropped at {}", milliseconds(*seconds)),
            Fate::Final(seconds) => format!("took {} in the final", milliseconds(*seconds)),
            Fate::Same(twin) => format!("the same code as {}", self.tried.get_index_of(twin).map_or(0, |at| at + 1)),
            Fate::Discarded(Failure { flaw, cause }) => format!("{}: {}", name(*flaw), cause.message()),
        }
    }

    pub(super) fn finish(&self) {
        self.bar.finish_and_clear();
        let tried = self.tried.len();
        let some = format!("{tried} candidate{}", if tried == 1 { "" } else { "s" });
        let extent = match self.count {
            1 => "the only candidate".into(),
            all if tried >= all => format!("all {some}"),
            _ if tried == self.limit => format!("{some}, as many as `--candidates` allows"),
            _ => format!("{some}, as many as `--budget` allows"),
        };
        let counts =
            self.flaws.iter().map(|(flaw, count)| (*count, name(*flaw))).chain([(self.twins, "with another's code")]);
        let counts: String =
            counts.filter(|(count, _)| *count > 0).map(|(count, what)| format!("; {count} {what}")).collect();
        console::remark(format_args!("tried {extent}{counts}\n"));
    }
}

fn name(flaw: Flaw) -> &'static str {
    match flaw {
        Flaw::Unfit => "unfit",
        Flaw::Wrong => "wrong",
        Flaw::Crashes => "crashed",
        Flaw::Hangs => "timed out",
        Flaw::Killed => "killed",
        Flaw::Untried => "not tried",
    }
}

/// The winner's time beside the default's.
pub(super) fn verdict(Winner { seconds, default_seconds, .. }: &Winner) -> String {
    match default_seconds {
        Some(default) if default == seconds => format!("the default won, with {}", milliseconds(*seconds)),
        Some(default) => {
            format!("the winner took {}, and the default {}", milliseconds(*seconds), milliseconds(*default))
        }
        None => format!("the winner took {}, and the default was discarded", milliseconds(*seconds)),
    }
}

/// To three decimals, or to four digits if that is more.
pub(super) fn milliseconds(seconds: f64) -> String {
    let decimals = (-seconds.log10().floor()).clamp(3.0, 6.0) as usize;
    format!("{:.decimals$} ms", seconds * 1e3)
}
