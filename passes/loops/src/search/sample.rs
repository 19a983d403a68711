//! One typical iteration, which turns symbolic and triangular bounds into numbers.

use tegula_sets::{Index, Var};

use super::Estimates;
use crate::tree::{Guard, Loop, Node, Program};

/// A value for each variable: its estimate for a symbol, and the middle iteration for each loop that was entered.
#[derive(Clone)]
pub(crate) struct Sample(Vec<Values>);

/// The values of one variable, while those around it are typical.
#[derive(Clone, Copy)]
struct Values {
    typical: i64,
    first: i64,
    step: i64,
    count: u64,
}

/// How many iterations a guard is tried at, and the least odds that either of its bodies is given.
const TRIALS: u32 = 64;
const LEAST_ODDS: f64 = 0.01;

impl Sample {
    pub(crate) fn new(program: &Program, estimates: &Estimates) -> Self {
        let value = |var| if program.is_symbol(var) { estimates.of(var) } else { 0 };
        let fixed = |typical| Values { typical, first: typical, step: 0, count: 1 };
        Self((0..program.variables.len() as u32).map(Var).map(value).map(fixed).collect())
    }

    pub(crate) fn of(&self, var: Var) -> i64 {
        self.0[var.0 as usize].typical
    }

    pub(crate) fn value(&self, index: &Index) -> i64 {
        index.evaluate(&|var| self.of(var))
    }

    /// The iterations of `inner`. A last step that is cut short counts in part, as a last tile does.
    pub(crate) fn trips(&self, inner: &Loop) -> f64 {
        let trips = (self.value(&inner.upper) as f64 - self.value(&inner.lower) as f64) / inner.step as f64;
        if trips > 0.0 { trips.max(1.0) } else { 0.0 }
    }

    /// Moves to the middle iteration of `inner`, and gives its [trips](Self::trips).
    pub(crate) fn enter(&mut self, inner: &Loop) -> f64 {
        let trips = self.trips(inner);
        // For a loop over tiles this may be between two of them, so that splitting a loop does not move its middle.
        let middle = ((trips - 1.0).max(0.0) * inner.step as f64 / 2.0).round() as i64;
        let (first, count) = (self.value(&inner.lower), (trips as u64).max(1));
        self.0[inner.var.0 as usize] = Values { typical: first.wrapping_add(middle), first, step: inner.step, count };
        trips
    }

    /// How often the statements in `nodes` run, in all.
    pub(crate) fn executions(&mut self, nodes: &[Node]) -> f64 {
        let of = |node: &Node| match node {
            Node::Loop(inner) => self.enter(inner) * self.executions(&inner.body),
            Node::Guard(guard) => {
                guard.bodies.iter().zip(self.odds(guard)).map(|(body, odds)| odds * self.executions(body)).sum()
            }
            Node::Statement(_) => 1.0,
        };
        nodes.iter().map(of).sum()
    }

    /// Roughly how often each body of `guard` runs. Neither is ruled out, so that both get a sound schedule.
    pub(crate) fn odds(&self, guard: &Guard) -> [f64; 2] {
        let mut chance = fastrand::Rng::with_seed(0);
        let holds = |_: &u32| {
            let seed = chance.u64(..);
            let value = |var: Var| {
                let Values { first, step, count, .. } = self.0[var.0 as usize];
                let position = fastrand::Rng::with_seed(seed.wrapping_add(var.0.into())).u64(..count);
                first.wrapping_add(step.wrapping_mul(position as i64))
            };
            guard.conditions.iter().all(|condition| match condition.index.evaluate(&value) {
                value if condition.is_equality => value == 0,
                value => value >= 0,
            })
        };
        let odds = (0..TRIALS).filter(holds).count() as f64 / f64::from(TRIALS);
        [odds, 1.0 - odds].map(|odds| odds.max(LEAST_ODDS))
    }
}
