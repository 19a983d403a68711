//! The candidates, and the order to try them in.
//!
//! A kernel's time changes gradually with its sizes, so what is near a fast candidate is likely to be fast. Each point
//! is given a guess: the time of one that has been timed, and a tenth more for each step away from it. Those with the
//! least guesses come next. The search thus follows the best so far, turns to its close rivals when that has no
//! neighbours left, and reaches every point in the end.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashSet};

/// What one step along an axis is guessed to cost, as a factor of the time.
const STEP_FACTOR: f64 = 1.1;

/// The most steps that are taken for one order, in case requirements leave few of a vast space.
const STEP_LIMIT: usize = 1 << 18;

/// A value for each axis. `None` leaves the choice to the compiler.
pub(crate) type Point = Vec<Option<i64>>;

/// One thing that can be chosen.
pub(crate) struct Axis {
    name: String,
    default: Option<i64>,
    /// In rising order.
    values: Vec<i64>,
}

/// Every combination of the values of some axes. A list of candidates is a space with one, of their positions.
pub(crate) struct Space(Vec<Axis>);

impl Axis {
    pub(crate) fn new(name: &str, default: Option<i64>, others: impl IntoIterator<Item = i64>) -> Self {
        let mut values: Vec<_> = others.into_iter().chain(default).collect();
        values.sort();
        values.dedup();
        Self { name: name.into(), default, values }
    }

    /// The next value up and down. The compiler's choice may be any, and so is next to all.
    fn neighbours(&self, value: Option<i64>) -> Vec<Option<i64>> {
        let Some(value) = value else { return self.values.iter().copied().map(Some).collect() };
        let (above, below) =
            (self.values.iter().find(|&&next| next > value), self.values.iter().rfind(|&&next| next < value));
        above.into_iter().chain(below).copied().map(Some).chain(self.default.is_none().then_some(None)).collect()
    }
}

impl Space {
    pub(crate) fn new(axes: impl IntoIterator<Item = Axis>) -> Self {
        Self(axes.into_iter().collect())
    }

    pub(crate) fn default_point(&self) -> Point {
        self.0.iter().map(|axis| axis.default).collect()
    }

    /// The value of each axis that has only one.
    pub(crate) fn fixed(&self) -> Point {
        self.0.iter().map(|axis| axis.default.filter(|_| axis.values.len() == 1)).collect()
    }

    /// Whether it has more than one point.
    pub(crate) fn has_choices(&self) -> bool {
        self.fixed().contains(&None)
    }

    /// The values of `point` that are not left to the compiler, with their axes' names.
    pub(crate) fn settings<'a>(&'a self, point: &'a Point) -> impl Iterator<Item = (&'a str, i64)> {
        self.0.iter().zip(point).filter_map(|(axis, value)| Some((axis.name.as_str(), (*value)?)))
    }

    /// The point with these [settings](Self::settings), if there is one.
    pub(crate) fn find(&self, settings: &BTreeMap<String, i64>) -> Option<Point> {
        let value = |axis: &Axis| match settings.get(&axis.name) {
            Some(value) => axis.values.contains(value).then_some(Some(*value)),
            None => axis.default.is_none().then_some(None),
        };
        let point: Point = self.0.iter().map(value).collect::<Option<_>>()?;
        (point.iter().flatten().count() == settings.len()).then_some(point)
    }

    /// The points, the most promising first, given the seconds of some. Without any, the default comes first.
    pub(crate) fn by_promise(&self, mut timed: Vec<(Point, f64)>) -> impl Iterator<Item = Point> {
        if timed.is_empty() {
            timed.push((self.default_point(), 1.0));
        }
        let mut frontier = Frontier::default();
        timed.into_iter().for_each(|(point, seconds)| frontier.push(point, seconds.max(f64::MIN_POSITIVE)));
        let next = move || {
            let (point, guess) = frontier.pop()?;
            for (position, axis) in self.0.iter().enumerate() {
                for value in axis.neighbours(point[position]) {
                    let mut neighbour = point.clone();
                    neighbour[position] = value;
                    frontier.push(neighbour, guess * STEP_FACTOR);
                }
            }
            Some(point)
        };
        std::iter::from_fn(next)
    }
}

/// Dijkstra's queue. Of equal guesses, the one that came first is first.
#[derive(Default)]
struct Frontier {
    /// Positive floats are in the order of their bits.
    queue: BinaryHeap<Reverse<(u64, usize, Point)>>,
    visited: HashSet<Point>,
    pushes: usize,
}

impl Frontier {
    fn push(&mut self, point: Point, guess: f64) {
        if self.pushes < STEP_LIMIT && !self.visited.contains(&point) {
            self.pushes += 1;
            self.queue.push(Reverse((guess.to_bits(), self.pushes, point)));
        }
    }

    fn pop(&mut self) -> Option<(Point, f64)> {
        let mut entries = std::iter::from_fn(|| self.queue.pop());
        let Reverse((guess, _, point)) = entries.find(|Reverse((.., point))| self.visited.insert(point.clone()))?;
        Some((point, f64::from_bits(guess)))
    }
}
