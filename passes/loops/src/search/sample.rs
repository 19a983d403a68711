//! One typical iteration, which turns symbolic and triangular bounds into numbers.

use tegula_sets::{Index, Var};

use super::Estimates;
use crate::tree::{Condition, Guard, Loop, Node, Program};

/// A value for each variable: its estimate for a symbol, and the middle iteration for each loop that was entered.
#[derive(Clone)]
pub(crate) struct Sample(Vec<i64>);

impl Sample {
    pub(crate) fn new(program: &Program, estimates: &Estimates) -> Self {
        let value = |var| if program.is_symbol(var) { estimates.of(var) } else { 0 };
        Self((0..program.variables.len() as u32).map(Var).map(value).collect())
    }

    pub(crate) fn of(&self, var: Var) -> i64 {
        self.0[var.0 as usize]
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
        self.0[inner.var.0 as usize] = self.value(&inner.lower).wrapping_add(middle);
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
        let holds = |condition: &Condition| match self.value(&condition.index) {
            value if condition.is_equality => value == 0,
            value => value >= 0,
        };
        match guard.conditions.iter().find(|condition| !holds(condition)) {
            None => [0.95, 0.05],
            Some(failed) if failed.is_equality => [0.01, 0.99],
            Some(_) => [0.3, 0.7],
        }
    }
}
