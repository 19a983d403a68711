//! Counts of what the pass did, for whoever tunes a rule set.

use std::fmt::Write;

use super::rulebook::{Phase, Rulebook};

/// Why the saturation of a graph ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    Saturated,
    Iterations,
    Nodes,
    Matches,
    Contradiction,
}

/// In the order of [`Stop`].
const STOPS: [&str; 5] =
    ["saturated", "reached `max-iterations`", "reached `nodes-per-op`", "reached `matches-per-op`", "contradictory"];

#[derive(Clone, Copy, Default)]
struct Use {
    matches: u64,
    /// The matches that passed the guard, and that told the graph something new.
    applications: u64,
}

#[derive(Default)]
pub(super) struct Statistics {
    pub(super) windows: u64,
    pub(super) cones: u64,
    pub(super) ops: u64,
    pub(super) nodes: u64,
    pub(super) replacements: u64,
    stops: [u64; STOPS.len()],
    rules: Vec<Use>,
}

impl Statistics {
    pub(super) fn count(&mut self, rule: usize, is_applied: bool) {
        let own = self.of(rule);
        own.matches += 1;
        own.applications += u64::from(is_applied);
    }

    pub(super) fn stopped(&mut self, stop: Stop) {
        self.stops[stop as usize] += 1;
    }

    fn of(&mut self, rule: usize) -> &mut Use {
        self.rules.resize(self.rules.len().max(rule + 1), Use::default());
        &mut self.rules[rule]
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.windows += other.windows;
        self.cones += other.cones;
        self.ops += other.ops;
        self.nodes += other.nodes;
        self.replacements += other.replacements;
        self.stops.iter_mut().zip(other.stops).for_each(|(own, other)| *own += other);
        for (rule, other) in other.rules.iter().enumerate() {
            self.of(rule).matches += other.matches;
            self.of(rule).applications += other.applications;
        }
    }

    pub(super) fn summary(&self) -> String {
        let Self { windows, cones, ops, nodes, replacements, .. } = self;
        format!("egraph: windows {windows}, cones {cones}, ops {ops}, nodes {nodes}, replacements {replacements}")
    }

    pub(super) fn stops(&self) -> String {
        let counts = STOPS.iter().zip(self.stops).filter(|(_, count)| *count > 0);
        format!("graphs: {}", counts.map(|(stop, count)| format!("{count} {stop}")).collect::<Vec<_>>().join(", "))
    }

    /// The rules that matched, the busiest first.
    pub(super) fn table(&self, book: &Rulebook) -> String {
        let mut rows: Vec<_> = self.rules.iter().zip(&book.entries).filter(|row| row.0.matches > 0).collect();
        rows.sort_by_key(|(own, _)| std::cmp::Reverse((own.applications, own.matches)));
        let mut table = "matches  applied  grows  rule".to_owned();
        for (Use { matches, applications }, entry) in rows {
            let grows = if entry.phase == Phase::Growing { "yes" } else { "" };
            _ = write!(table, "\n{matches:7}  {applications:7}  {grows:5}  {}", entry.rule.name());
        }
        table
    }
}
