//! What to time, and for how long.
//!
//! Candidates are compiled a batch at a time, and then timed one by one while nothing compiles. Noise only ever adds
//! time, so a sample counts by its fastest run, which also leaves out the runs that warm up. A whole sample may still
//! fall in a good or a bad moment, so the best few meet the default again in a final, where they take turns.

use std::time::Duration;

use tegula_ir::{Diagnostic, Result};

use super::{Point, Space};

/// A candidate gets a glance, and a longer look unless it is clearly slow.
const GLANCE: Duration = Duration::from_millis(10);
const LOOK: Duration = Duration::from_millis(40);

/// What takes so many times as long as the best is clearly slow.
const SLOW_FACTOR: f64 = 1.4;

/// While even the best takes so many times its own time, the machine is busy, and a slow candidate gets another chance.
const BUSY_FACTOR: f64 = 1.2;
const CHANCES: usize = 3;

/// A first run finds all caches cold. But no cache explains this factor and so many seconds on top of it.
const COLD_FACTOR: f64 = 3.0;
const COLD_SECONDS: f64 = 0.1;

/// The finalists beside the default, and the turns that each gets.
const FINALISTS: usize = 4;
const ROUNDS: usize = 5;
const TURN: Duration = Duration::from_millis(20);

/// The default is kept unless it takes so many times as long as another.
const WINNING_FACTOR: f64 = 1.01;

/// What compiles and runs candidates.
pub(crate) trait Bench {
    /// A compiled candidate and its launch. Equal ones are timed once.
    type Code: PartialEq;

    /// Whether `point` is a candidate at all.
    fn allows(&self, point: &Point) -> bool;

    /// Compiles all of `points` at once, and leaves nothing running.
    fn compile(&mut self, points: &[Point]) -> Vec<Result<Self::Code, Failure>>;

    /// Runs `code` once, holds its results against the reference, and gives its seconds. If there is no reference
    /// yet, these results become it.
    fn check(&mut self, code: &Self::Code) -> Result<f64, Failure>;

    /// Runs `code` for about `duration`, each time from the same inputs, and gives the seconds of its fastest run.
    fn time(&mut self, code: &Self::Code, duration: Duration) -> Result<f64, Failure>;

    /// The time since the search began.
    fn elapsed(&self) -> Duration;

    /// Is told what became of each candidate, and again if that changes.
    fn observe(&mut self, trial: &Trial);
}

/// When to stop.
pub(crate) struct Limits {
    /// No candidate is started after this, unless none has worked yet.
    pub(crate) budget: Duration,
    /// The most candidates to try.
    pub(crate) candidates: usize,
    /// How many to compile at once.
    pub(crate) batch: usize,
    /// Whether the default's results are the reference, so that nothing can be checked if it fails.
    pub(crate) needs_default: bool,
}

/// Why a candidate is discarded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub(crate) enum Flaw {
    /// It does not compile, or does not fit on the device.
    Unfit,
    /// Its results differ from the reference.
    Wrong,
    /// It faults, fails an assertion, or cannot be launched.
    Crashes,
    /// It passes the time limit.
    Hangs,
    /// Its process is killed from outside, perhaps for taking too much memory.
    Killed,
    /// It may have none, but there is no back end or no process to try it with. That ends the search, since a winner
    /// among the rest would say nothing.
    Untried,
}

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) flaw: Flaw,
    pub(crate) cause: Diagnostic,
}

/// An error on the way to a candidate's code.
impl From<Diagnostic> for Failure {
    fn from(cause: Diagnostic) -> Self {
        Self { flaw: Flaw::Unfit, cause }
    }
}

/// What became of a candidate.
#[derive(Clone, Debug)]
pub(crate) enum Fate {
    Timed(f64),
    /// It was dropped after a glance.
    Slow(f64),
    /// It has the code of this earlier one.
    Same(Point),
    Discarded(Failure),
    /// The median of its turns in the final.
    Final(f64),
}

pub(crate) struct Trial {
    pub(crate) point: Point,
    pub(crate) fate: Fate,
}

#[derive(Debug)]
pub(crate) struct Winner {
    pub(crate) point: Point,
    pub(crate) seconds: f64,
    /// The time of the first candidate, if that works.
    pub(crate) default_seconds: Option<f64>,
}

impl Trial {
    pub(super) fn seconds(&self) -> Option<f64> {
        match self.fate {
            Fate::Timed(seconds) | Fate::Slow(seconds) | Fate::Final(seconds) => Some(seconds),
            Fate::Same(_) | Fate::Discarded(_) => None,
        }
    }
}

/// Finds the fastest candidate whose results are right. The first that `bench` allows counts as the default.
pub(crate) fn search(space: &Space, bench: &mut impl Bench, limits: &Limits) -> Result<Winner> {
    let mut search = Search { bench, limits, trials: Vec::new(), codes: Vec::new() };
    while let Some(batch) = search.next_batch(space) {
        let codes = search.bench.compile(&batch);
        for (point, code) in batch.into_iter().zip(codes) {
            if !search.is_over() {
                search.attempt(point, code);
            }
        }
    }
    search.decide()
}

struct Search<'a, B: Bench> {
    bench: &'a mut B,
    limits: &'a Limits,
    trials: Vec<Trial>,
    /// The code of each trial that has some of its own.
    codes: Vec<Option<B::Code>>,
}

impl<B: Bench> Search<'_, B> {
    /// The trials that work, with their seconds, from the fastest.
    fn ranking(&self) -> Vec<(usize, f64)> {
        let mut ranking: Vec<_> =
            self.trials.iter().enumerate().filter_map(|(at, trial)| Some((at, trial.seconds()?))).collect();
        ranking.sort_by(|a, b| a.1.total_cmp(&b.1));
        ranking
    }

    /// Why a candidate could not be tried, if one could not.
    fn obstacle(&self) -> Option<&Diagnostic> {
        self.trials.iter().find_map(|trial| match &trial.fate {
            Fate::Discarded(Failure { flaw: Flaw::Untried, cause }) => Some(cause),
            _ => None,
        })
    }

    fn is_over(&self) -> bool {
        match self.trials.iter().find_map(Trial::seconds) {
            _ if self.obstacle().is_some() => true,
            Some(_) => self.bench.elapsed() >= self.limits.budget,
            None => self.limits.needs_default && !self.trials.is_empty(),
        }
    }

    fn next_batch(&self, space: &Space) -> Option<Vec<Point>> {
        let batch = if self.bench.elapsed() < self.limits.budget { self.limits.batch } else { 1 };
        let count = if self.is_over() { 0 } else { batch.min(self.limits.candidates - self.trials.len()) };
        let timed = self.ranking().into_iter().map(|(at, seconds)| (self.trials[at].point.clone(), seconds)).collect();
        let is_new = |point: &Point| self.trials.iter().all(|trial| trial.point != *point);
        let points = space.by_promise(timed).filter(|point| self.bench.allows(point) && is_new(point));
        Some(points.take(count).collect::<Vec<_>>()).filter(|batch| !batch.is_empty())
    }

    fn attempt(&mut self, point: Point, code: Result<B::Code, Failure>) {
        let twin = code.as_ref().ok().and_then(|code| self.codes.iter().position(|other| other.as_ref() == Some(code)));
        let (fate, code) = match (code, twin) {
            (_, Some(twin)) => (Fate::Same(self.trials[twin].point.clone()), None),
            (Ok(code), None) => (self.screen(&code).unwrap_or_else(Fate::Discarded), Some(code)),
            (Err(failure), None) => (Fate::Discarded(failure), None),
        };
        let trial = Trial { point, fate };
        self.bench.observe(&trial);
        self.trials.push(trial);
        self.codes.push(code);
    }

    fn screen(&mut self, code: &B::Code) -> Result<Fate, Failure> {
        let best = self.ranking().first().map_or(f64::INFINITY, |best| best.1);
        let cold = self.bench.check(code)?;
        if cold > best * COLD_FACTOR + COLD_SECONDS {
            return Ok(Fate::Slow(cold));
        }
        let mut glance = self.bench.time(code, GLANCE)?;
        for _ in 0..CHANCES {
            if glance <= best * SLOW_FACTOR || !self.is_machine_busy() {
                break;
            }
            glance = glance.min(self.bench.time(code, LOOK)?);
        }
        if glance > best * SLOW_FACTOR {
            return Ok(Fate::Slow(glance));
        }
        Ok(Fate::Timed(glance.min(self.bench.time(code, LOOK)?)))
    }

    fn is_machine_busy(&mut self) -> bool {
        let Some(&(at, best)) = self.ranking().first() else { return false };
        let now = self.bench.time(code_of(&self.codes, at), GLANCE);
        now.map_err(|failure| self.revise(at, Fate::Discarded(failure))).is_ok_and(|now| now > best * BUSY_FACTOR)
    }

    fn revise(&mut self, at: usize, fate: Fate) {
        self.trials[at].fate = fate;
        self.bench.observe(&self.trials[at]);
    }

    /// Holds finals until one has no failure in it.
    fn decide(&mut self) -> Result<Winner> {
        let finalists = loop {
            self.obstacle().cloned().map_or(Ok(()), Err)?;
            let ranking = self.ranking();
            let Some(&(_, best)) = ranking.first() else { return Err(self.defeat()) };
            let (default, mut others): (Vec<_>, Vec<_>) = ranking.into_iter().partition(|(at, _)| *at == 0);
            others.retain(|(_, seconds)| *seconds <= best * SLOW_FACTOR);
            if others.is_empty() {
                break default;
            }
            let entrants: Vec<_> = default.iter().chain(others.iter().take(FINALISTS)).map(|(at, _)| *at).collect();
            let finalists = self.hold_final(&entrants);
            if finalists.len() == entrants.len() {
                break finalists;
            }
        };
        let default_seconds = finalists.iter().find(|(at, _)| *at == 0).map(|(_, seconds)| *seconds);
        let score = |&(at, seconds): &(usize, f64)| if at == 0 { seconds / WINNING_FACTOR } else { seconds };
        let (at, seconds) =
            finalists.into_iter().min_by(|a, b| score(a).total_cmp(&score(b))).expect("the best is one");
        Ok(Winner { point: self.trials[at].point.clone(), seconds, default_seconds })
    }

    /// Gives the seconds of the trials that come through. Each is checked again, since a race need not show every time.
    fn hold_final(&mut self, entrants: &[usize]) -> Vec<(usize, f64)> {
        let code = |at| code_of(&self.codes, at);
        let mut turns: Vec<_> =
            entrants.iter().map(|&at| (at, self.bench.check(code(at)).map(|_| Vec::new()))).collect();
        for _ in 0..ROUNDS {
            for (at, outcome) in &mut turns {
                let Ok(times) = outcome else { continue };
                match self.bench.time(code(*at), TURN) {
                    Ok(seconds) => times.push(seconds),
                    Err(failure) => *outcome = Err(failure),
                }
            }
            // Then none always follows the same other, or always has the same moment of a round.
            turns.reverse();
        }
        turns.sort_by_key(|(at, _)| *at);
        let conclude = |(at, outcome): (usize, Result<Vec<f64>, Failure>)| {
            self.revise(at, outcome.map(median).map_or_else(Fate::Discarded, Fate::Final));
            Some((at, self.trials[at].seconds()?))
        };
        turns.into_iter().filter_map(conclude).collect()
    }

    /// The error when no candidate works: the default's own.
    fn defeat(&self) -> Diagnostic {
        let Some(Trial { fate: Fate::Discarded(Failure { cause, .. }), .. }) = self.trials.first() else {
            return Diagnostic::new("no candidate meets the requirements");
        };
        let note = match self.trials.len() {
            1 if self.limits.needs_default => {
                "that is the default, whose results the others must be held against".into()
            }
            count => format!("that is the default; of {count} tried, none works"),
        };
        cause.clone().note(&tegula_ir::Location::Unknown, note)
    }
}

fn code_of<Code>(codes: &[Option<Code>], at: usize) -> &Code {
    codes[at].as_ref().expect("what was timed has code")
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}
