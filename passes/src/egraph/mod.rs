//! Equality saturation: finding cheaper forms of an expression without having to choose an order for the rules.
//!
//! ```text
//! (y + (x + z)) - y - z   =>   x           (i * 64 + j) / 64   =>   i, where j is in 0..64
//! ```
//!
//! | Step | In |
//! |---|---|
//! | Find the effect-free ops, and cut a large function into windows | `survey` |
//! | Put a window into an e-graph, with what is known of its leaves | `import`, `counters`, `graph`, `node` |
//! | Keep each class's constant, range and divisor | `classes`, `known`, `domain` |
//! | Add the equal forms that rules give, within bounds | `rule`, `rulebook`, `snapshot`, `matching`, `saturate` |
//! | Replace each op for which that pays | `extract`, `cost` |
//! | Do the same in a small graph for each root that flags bear on | `cones` |
//! | Say what happened | `explain`, `remarks`, `statistics`, `graphviz` |
//!
//! `driver` takes these steps in turn. docs/egraph.md says why they are sound.

mod check;
mod classes;
mod cones;
mod cost;
mod counters;
mod domain;
mod driver;
mod explain;
mod extract;
mod graph;
mod graphviz;
mod import;
mod known;
mod matching;
mod node;
mod remarks;
mod rule;
mod rulebook;
mod saturate;
mod shipped;
mod snapshot;
mod statistics;
mod survey;
#[cfg(test)]
mod tests;

use tegula_ir::{Diagnostic, Ir, PassContext, Result, pass};

pub use self::check::{CheckOptions, RuleVerdict, check_rules};
pub use self::cost::{CostModel, Operation, Target, attach_cost};
pub use self::driver::Saturation;
pub use self::rule::{Arguments, Line, Matched, Rule, RuleSet, ShapeRule, Term, Typing, Variable};

/// Simplifies integer, index, float and tile algebra by equality saturation.
#[pass("egraph", module)]
#[allow(clippy::too_many_arguments, reason = "they are the pass's options")]
pub fn egraph(
    ir: &mut Ir,
    context: &PassContext,
    /// Files of rules to add to the shipped ones.
    rules: Vec<String>,
    /// The shipped sets to use, of `integer`, `bits`, `index`, `floats`, `tiles`, `dots` and `graphs`. By default, all.
    sets: Option<Vec<String>>,
    /// Whose costs choose among equal forms.
    target: Target,
    /// The most iterations on one e-graph.
    #[default(8)]
    max_iterations: u32,
    /// The most nodes that rules may add to an e-graph, for each op in it.
    #[default(24)]
    nodes_per_op: u16,
    /// The most matches that are tried in an e-graph, for each op in it.
    #[default(96)]
    matches_per_op: u16,
    /// Shows the rules that led to each replacement.
    explain: bool,
    /// Shows how often each rule matched and applied, and why saturation stopped.
    statistics: bool,
    /// A folder to write each e-graph into, as Graphviz.
    dot: Option<String>,
) -> Result {
    let mut all = match sets {
        Some(names) => RuleSet::shipped_sets(names.iter().map(String::as_str))?,
        None => RuleSet::shipped(),
    };
    for file in &rules {
        let text = std::fs::read_to_string(file)
            .map_err(|cause| Diagnostic::new(format!("cannot read the rules in `{file}`: {cause}")))?;
        all.extend(RuleSet::parse(context.registry(), &text, file)?)?;
    }
    let bounded = Saturation::new(&all).max_iterations(max_iterations).nodes_per_op(nodes_per_op);
    let saturation = bounded.matches_per_op(matches_per_op).costs(&target).explain(explain).statistics(statistics);
    dot.into_iter().fold(saturation, Saturation::draw_into).run(ir, context)
}
