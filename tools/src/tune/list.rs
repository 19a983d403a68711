//! The search and the records, for a caller that has a list of compiled candidates and runs them itself.
//!
//! Python's `autotune` is one. A candidate is known by its position, so the space has a single axis.

use std::num::NonZeroUsize;
use std::time::Duration;

use tegula_ir::{Diagnostic, Result};

use super::{Axis, Bench, Failure, Flaw, Key, Limits, Point, Records, Space, Trial, Winner, search};

/// The outcome of a [`race`].
#[derive(Debug, PartialEq)]
pub struct Standings {
    /// The position of the one to use.
    pub winner: usize,
    /// The time of each, which for one that was dropped early is a rough one.
    pub seconds: Vec<f64>,
}

/// Finds the fastest of `count` candidates. `time` runs one at least once and for about so long, and gives the seconds
/// of its fastest run. Its first error ends the race.
pub fn race<E>(count: NonZeroUsize, time: impl FnMut(usize, Duration) -> Result<f64, E>) -> Result<Standings, E> {
    let count = count.get();
    let mut track = Track { time, seconds: vec![f64::INFINITY; count], error: None };
    let limits = Limits { budget: Duration::MAX, candidates: count, batch: count, needs_default: false };
    let winner = search(&positions(count), &mut track, &limits);
    track.error.map_or(Ok(()), Err)?;
    Ok(Standings { winner: position(&winner.expect("no candidate has failed").point), seconds: track.seconds })
}

struct Track<F, E> {
    time: F,
    seconds: Vec<f64>,
    error: Option<E>,
}

impl<F: FnMut(usize, Duration) -> Result<f64, E>, E> Bench for Track<F, E> {
    type Code = usize;

    fn allows(&self, _: &Point) -> bool {
        true
    }

    fn compile(&mut self, points: &[Point]) -> Vec<Result<usize, Failure>> {
        points.iter().map(|point| Ok(position(point))).collect()
    }

    /// Results are not compared: a candidate may well leave its partial sums in another layout.
    fn check(&mut self, code: &usize) -> Result<f64, Failure> {
        self.time(code, Duration::ZERO)
    }

    fn time(&mut self, code: &usize, duration: Duration) -> Result<f64, Failure> {
        if self.error.is_none() {
            match (self.time)(*code, duration) {
                Ok(seconds) => return Ok(seconds),
                Err(error) => self.error = Some(error),
            }
        }
        Err(Failure { flaw: Flaw::Untried, cause: Diagnostic::new("the race was stopped") })
    }

    fn elapsed(&self) -> Duration {
        Duration::ZERO
    }

    fn observe(&mut self, trial: &Trial) {
        self.seconds[position(&trial.point)] = trial.seconds().unwrap_or(f64::INFINITY);
    }
}

/// The record, in the user's cache, of which of a list of candidates has won.
pub struct Memo {
    key: Key,
    space: Space,
}

impl Memo {
    /// The record for `count` candidates of the kernel `entry` on `machine`. The `description` must change whenever the
    /// kernel or the list does.
    pub fn new(machine: String, entry: String, description: &str, arguments: Vec<String>, count: usize) -> Self {
        Self { key: Key::described(machine, description, entry, arguments), space: positions(count) }
    }

    /// This machine's processor, as a launch on at most `threads` finds it.
    pub fn processor(threads: Option<NonZeroUsize>) -> String {
        Key::processor(threads)
    }

    /// The position of the winner, if one is remembered. The error is for a record that cannot be used.
    pub fn recall(&self) -> Result<Option<usize>> {
        let Ok(records) = Records::of_user() else { return Ok(None) };
        Ok(records.find(|| self.key.clone(), &self.space)?.map(|winner| position(&winner.point)))
    }

    /// Remembers the winner, whole or not at all.
    pub fn keep(&self, position: usize, seconds: f64) -> Result {
        let winner = Winner { point: vec![Some(position as i64)], seconds, default_seconds: None };
        Records::of_user()?.keep(&self.key, &self.space, &winner)
    }
}

fn positions(count: usize) -> Space {
    Space::new([Axis::new("config", Some(0), 0..count as i64)])
}

fn position(point: &Point) -> usize {
    point[0].expect("the axis has a default") as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clear_loser_runs_once_and_the_fastest_wins() {
        let (seconds, mut samples) = ([0.02, 5.0, 0.01, 0.011], [0; 4]);
        let standings = race(4.try_into().unwrap(), |at, _| {
            samples[at] += 1;
            Ok::<_, ()>(seconds[at])
        });
        assert_eq!(standings, Ok(Standings { winner: 2, seconds: seconds.into() }));
        assert_eq!(samples[1], 1);
    }

    #[test]
    fn nothing_runs_after_an_error_whenever_that_comes() {
        for last in 1..20 {
            let mut samples = 0;
            let outcome = race(3.try_into().unwrap(), |_, _| {
                samples += 1;
                if samples == last { Err("interrupted") } else { Ok(1.0) }
            });
            assert_eq!((outcome, samples), (Err("interrupted"), last));
        }
    }
}
