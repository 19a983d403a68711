//! Holds rules against the semantics of their ops.
//!
//! A rule's left side is given types, and its names are given values. [`Rule::apply`] then tests the guard and builds
//! the right side, as it does in the e-graph, and the interpreter runs both. The rule is sound if, wherever it applies,
//! neither side is undefined, and the right side equals the left or the left is poison.
//!
//! ```text
//! error: `(x * 2) / 2 => x` is unsound
//!   = note: with x = 64 : i8
//!   = note: the left side gives -64 : i8
//!   = note: the right side gives 64 : i8
//!   = help: it holds with `nsw` in its guard
//! ```

mod elements;
mod instance;
mod report;
mod rounding;
mod search;
mod shapes;
mod side;
#[cfg(test)]
mod tests;
mod trial;
mod values;

use std::num::NonZeroU32;

use rayon::prelude::*;
use tegula_ir::{Diagnostic, Registry};

use self::elements::Catalogue;
use self::search::{Failure, Search};
use super::rule::{Flags, Rule, RuleSet};

/// How hard [`check_rules`] looks.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CheckOptions {
    /// Chooses the random values, shapes and types.
    pub seed: u64,
    /// Multiplies the number of cases, both the exhaustive and the random.
    pub effort: NonZeroU32,
}

impl Default for CheckOptions {
    fn default() -> Self {
        Self { seed: 0, effort: NonZeroU32::MIN }
    }
}

/// What came of checking one direction of one rule.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RuleVerdict {
    /// The rule's name, or its text if it has none.
    pub name: String,
    /// On how many cases the rule applied, and its sides gave equal numbers.
    pub cases: u64,
    /// A counterexample, or why the rule could not be checked.
    pub error: Option<Diagnostic>,
}

/// Checks every rule, in parallel. An any-op variable stands for each elementwise op of `registry` that can be run.
///
/// ```
/// use tegula_passes::egraph::{CheckOptions, RuleSet, check_rules};
///
/// let mut registry = tegula_ir::Registry::new();
/// tegula_dialects::register(&mut registry);
/// let rules = RuleSet::parse(&registry, "x + 0.0 => x \n x + -0.0 => x", "zeros.rules")?;
/// let verdicts = check_rules(&registry, &rules, &CheckOptions::default());
/// assert!(verdicts[0].error.is_some() && verdicts[1].error.is_none());
/// # Ok::<(), tegula_ir::Diagnostic>(())
/// ```
pub fn check_rules(registry: &Registry, rules: &RuleSet, options: &CheckOptions) -> Vec<RuleVerdict> {
    let catalogue = Catalogue::new(registry);
    let rules: Vec<&Rule> = rules.iter().collect();
    tegula_ir::with_threads(|| {
        rules.into_par_iter().with_max_len(1).map(|rule| check(rule, &catalogue, options)).collect()
    })
}

fn check(rule: &Rule, catalogue: &Catalogue, options: &CheckOptions) -> RuleVerdict {
    let run = |granted| Search::new(rule, granted, catalogue, options).run();
    let (cases, error) = match run(Flags::NONE) {
        Ok(cases) => (cases, None),
        Err(Failure::Unchecked(reason)) => (0, Some(report::unchecked(rule, &reason))),
        Err(Failure::Unsound(example)) => {
            let cure = missing_flags(rule).find(|&flag| run(flag).is_ok());
            (0, Some(report::unsound(rule, &example, cure)))
        }
    };
    RuleVerdict { name: rule.name().into(), cases, error }
}

/// The flags that the guard could ask for and does not, those that allow least first.
fn missing_flags(rule: &Rule) -> impl Iterator<Item = Flags> {
    use Flags as F;
    let carried = instance::named_ops(rule).fold(F::NONE, |all, info| all | F::carried_by(info));
    [F::NSW, F::NUW, F::EXACT, F::NSZ, F::NNAN, F::NINF, F::CONTRACT, F::ARCP, F::AFN, F::REASSOC]
        .into_iter()
        .filter(move |&flag| carried.contains(flag) && !rule.flags().contains(flag))
}
