//! Equality saturation: finding cheaper forms of an expression without having to choose an order for the rules.

mod check;
mod old;
#[allow(dead_code, unused_imports, reason = "the pass does not use it yet")]
mod rule;
mod shipped;

pub use self::check::{CheckOptions, RuleVerdict, check_rules};
pub use self::old::{EGRAPH, egraph};
pub use self::rule::{Arguments, Line, Matched, Rule, RuleSet, ShapeRule, Term, Typing, Variable};
