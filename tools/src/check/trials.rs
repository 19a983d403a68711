//! Trying one function and what it has become on input after input.

use std::collections::BTreeSet;
use std::rc::Rc;

use tegula_ir::{Diagnostic, Location, Position, Result, Type};

use super::input::{Input, is_pointer, parameters};
use super::numbers::Numbers;
use super::profile::Profile;
use super::program::{Function, Part};
use super::refinement::violation;
use super::run::{self, Outcome, Settings, Stop};
use super::{Difference, Options, Verdict};

/// An input after the first gets these steps, and [`GROWTH`] times those of the longest run that has ended. So one
/// that loops to the highest integer costs little.
const SHORT_RUN: u64 = 30_000;
const GROWTH: u64 = 16;

/// How many times the original's step limit the new function gets, since lowering a tile op makes many ops of it.
const EXPANSION: u64 = 4;

/// A new function that takes this many times the original's steps, and has not ended, is taken never to end.
const ENDLESS: u64 = 10_000;

/// How many times the buffers of one input may grow.
const RESIZES: usize = 48;

/// NaNs of each sign, with a payload that survives in any format.
const OTHER_NANS: [f64; 2] = [f64::from_bits(0x7FFC << 48), f64::from_bits(0xFFFE << 48)];

/// Why an input was not compared. The later reasons say more, and are the ones to report.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Skip {
    Undefined(String),
    Unspecified,
    OverLimit(String),
    Refused(String),
}

struct Trials<'a> {
    original: &'a Function<'a>,
    new: &'a Function<'a>,
    profile: Rc<Profile>,
    options: &'a Options,
    /// The steps of all runs so far, and of the longest run of the original that ended.
    spent: u64,
    longest: u64,
    stand_ins: BTreeSet<String>,
}

/// `parts` are the original and all that it refers to.
pub(super) fn run(original: &Function, new: &Function, parts: &[&Part], options: &Options) -> Verdict {
    if let Some(reason) = mismatch(original, new) {
        return Verdict::Unchecked(reason);
    }
    let profile = Rc::new(Profile::of(parts));
    let has_inputs = !parameters(original.ir).is_empty() || !profile.globals.is_empty() || profile.axes != [false; 3];
    let mut trials = Trials { original, new, profile, options, spent: 0, longest: 0, stand_ins: BTreeSet::new() };
    let (mut inputs, mut skip) = (0, None);
    for trial in 0..options.inputs {
        match trials.trial(trial) {
            Ok(Some(difference)) => return Verdict::Differs(difference),
            Ok(None) => inputs += 1,
            Err(reason) => skip = skip.max(Some(reason)),
        }
        if trials.spent / 2 > options.steps || !has_inputs && trials.stand_ins.is_empty() {
            break;
        }
    }
    trials.verdict(inputs, skip)
}

/// Why the two cannot be given the same inputs, if they cannot.
fn mismatch(original: &Function, new: &Function) -> Option<String> {
    if !new.has_body() {
        return Some("it has become something that cannot be run".into());
    }
    let fit = |was: &[Type], now: &[Type]| {
        was.len() == now.len()
            && was.iter().zip(now).all(|(&was, &now)| was == now || is_pointer(was) && is_pointer(now))
    };
    let results = |function: &Function| function.ir.function_type().unwrap_or_default().1;
    let fits = fit(parameters(original.ir), parameters(new.ir)) && fit(results(original), results(new));
    (!fits).then(|| "its parameters or results have changed".into())
}

impl Trials<'_> {
    fn verdict(self, inputs: u32, skip: Option<Skip>) -> Verdict {
        if inputs == 0 {
            return Verdict::Unchecked(match skip {
                Some(Skip::Undefined(cause)) => format!("the original is undefined on every input, as by {cause}"),
                Some(Skip::Unspecified) => "the original depends on an order, a NaN's bits or an address".into(),
                Some(Skip::OverLimit(reason) | Skip::Refused(reason)) => reason,
                None => "no input was tried".into(),
            });
        }
        let mut gaps = if let Some(Skip::Refused(reason)) = skip { vec![reason] } else { Vec::new() };
        if !self.stand_ins.is_empty() {
            let names: Vec<_> = self.stand_ins.iter().map(|name| format!("`{name}`")).collect();
            gaps.push(format!("a stand-in was run for {}", names.join(", ")));
        }
        Verdict::Agrees { inputs, gaps }
    }

    fn trial(&mut self, trial: u32) -> Result<Option<Difference>, Skip> {
        let numbers = Numbers::new(self.profile.clone(), self.options.seed, trial);
        let mut input = Input::new(self.original.ir, &self.profile, numbers).map_err(|error| skip(error.into()))?;
        let allowance = SHORT_RUN.saturating_add(self.longest.saturating_mul(GROWTH));
        let steps = if trial == 0 { self.options.steps } else { allowance.min(self.options.steps) };
        let (expected, cost) = self.fit(&mut input, steps).map_err(skip)?;
        self.longest = self.longest.max(cost);
        self.stand_ins.extend(expected.calls.iter().cloned());

        let Some((what, mut notes)) = self.run_new(&input, &expected, cost)? else { return Ok(None) };
        if self.is_unspecified(&input, &expected, steps) {
            return Err(Skip::Unspecified);
        }
        notes.extend(input.show(self.original.ir).into_iter().map(|line| (Location::Unknown, line)));
        Ok(Some(Difference { what, location: self.original.location().clone(), notes }))
    }

    fn run(&mut self, function: &Function, input: &Input, settings: Settings) -> Result<(Outcome, u64), Stop> {
        let (outcome, cost) = run::run(function, &self.profile, input, settings);
        self.spent = self.spent.saturating_add(cost);
        outcome.map(|outcome| (outcome, cost))
    }

    /// Runs the original, and sizes the input's buffers to its accesses.
    fn fit(&mut self, input: &mut Input, steps: u64) -> Result<(Outcome, u64), Stop> {
        let (settings, mut resizes) = (Settings { steps, ..Settings::default() }, 0);
        let loose = loop {
            match self.run(self.original, input, settings) {
                Err(Stop::Overrun(buffer, error))
                    if resizes < RESIZES
                        && error.overrun().is_some_and(|overrun| input.buffers[buffer].1.grow(&overrun.indices)) => {}
                // A view that is too large for its buffer is poison, and does not say which buffer that was.
                Err(Stop::Undefined(_)) if resizes < 3 && grow_all(input) => {}
                ended => break ended?,
            }
            resizes += 1;
        };
        let mut tight = input.clone();
        let trimmed = tight.buffers.iter_mut().zip(&loose.0.reaches).map(|((_, buffer), &reach)| buffer.trim(reach));
        if trimmed.filter(|&is_smaller| is_smaller).count() > 0
            && let Ok(outcome) = self.run(self.original, &tight, settings)
        {
            *input = tight;
            return Ok(outcome);
        }
        Ok(loose)
    }

    /// Runs the new function, with its parallel loops going each way, and says how it fails to refine `expected`.
    fn run_new(&mut self, input: &Input, expected: &Outcome, cost: u64) -> Result<Option<Remarks>, Skip> {
        let mut settings = Settings { steps: self.options.steps.saturating_mul(EXPANSION), ..Settings::default() };
        for backwards in [false, true] {
            settings.choices.backwards = backwards;
            let order = backwards.then(|| (Location::Unknown, "with its parallel loops run backwards".to_owned()));
            let (what, place) = match self.run(self.new, input, settings) {
                Ok((outcome, _)) => match violation(expected, &outcome, &self.profile) {
                    Some(what) => (what, None),
                    None if outcome.has_ordered => continue,
                    None => break,
                },
                Err(Stop::Undefined(error) | Stop::Overrun(_, error)) => {
                    let place = (error.location().clone(), "the undefined behaviour is here".to_owned());
                    let place = error.location().position().map(|_| place);
                    (format!("it was defined, and now is not: {}", error.message()), place)
                }
                Err(Stop::Unfinished) if settings.steps / ENDLESS > cost => {
                    (format!("it ended in {cost} steps, and now goes on past {}", settings.steps), None)
                }
                Err(stop) => return Err(skip(stop)),
            };
            return Ok(Some((what, order.into_iter().chain(place).collect())));
        }
        Ok(None)
    }

    /// Whether the original itself does something else when what is unspecified is settled in other ways.
    fn is_unspecified(&mut self, input: &Input, expected: &Outcome, steps: u64) -> bool {
        OTHER_NANS.into_iter().zip([true, false]).any(|(nan, backwards)| {
            let mut settings = Settings { steps, moves_buffers: true, ..Settings::default() };
            (settings.choices.nan, settings.choices.backwards) = (Some(nan), backwards);
            settings.choices.arbitrary = if backwards { u64::MAX } else { 1 };
            let other = self.run(self.original, input, settings).ok();
            other.is_none_or(|(other, _)| violation(expected, &other, &self.profile).is_some())
        })
    }
}

/// What differs, and notes on it.
type Remarks = (String, Vec<(Location, String)>);

fn grow_all(input: &mut Input) -> bool {
    input.buffers.iter_mut().map(|(_, buffer)| buffer.grow(&[])).filter(|&grew| grew).count() > 0
}

fn skip(stop: Stop) -> Skip {
    let placed = |error: Diagnostic| match error.location().position() {
        Some(Position { file, line, column }) => format!("{} ({file}:{line}:{column})", error.message()),
        None => error.message().to_owned(),
    };
    match stop {
        Stop::Undefined(error) | Stop::Overrun(_, error) => Skip::Undefined(placed(error)),
        Stop::Unfinished => Skip::OverLimit("it is over the step limit, which `--check-steps` raises".into()),
        Stop::TooLarge(error) => Skip::OverLimit(placed(error)),
        Stop::Refused(error) => Skip::Refused(placed(error)),
    }
}
