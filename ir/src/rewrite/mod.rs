//! Changing the IR by patterns.
//!
//! A pattern is a function from a [`Match`] and an op's struct to a [`Rewrite`]. The match is read-only and each way to
//! change the IR consumes it, so `?` can never leave the IR half changed.
//!
//! ```text
//! /// Turns `a - (-b)` into `a + b`.
//! fn subtract_negation(m: Match, sub: SubF) -> Rewrite {
//!     let negation: NegF = m.def(sub.rhs)?;
//!     m.replace_with(AddF { lhs: sub.lhs, rhs: negation.operand, fastmath: sub.fastmath })
//! }
//!
//! ir.apply_greedily(patterns![subtract_negation])?;
//! ```
//!
//! Two drivers apply patterns: [`Greedy`] until none matches, and [`Conversion`] until no illegal op is left.

mod constants;
mod conversion;
mod greedy;
mod matching;
mod pattern;
mod worklist;

pub use self::conversion::Conversion;
pub use self::greedy::Greedy;
pub use self::matching::{Match, Rewrite, Rewritten};
pub use self::pattern::Pattern;
use crate::{Ir, Location, Op, Result};

/// The rewrites that a driver may still make. Counting them ends a cycle of patterns at the same place on every run.
struct Budget {
    limit: usize,
    spent: usize,
}

impl Budget {
    const BASE: usize = 200_000;
    const PER_OP: usize = 100;

    fn new(ir: &Ir) -> Self {
        Self { limit: Self::BASE + Self::PER_OP * ir.op_capacity(), spent: 0 }
    }

    /// Counts one rewrite of the op that had this name and location.
    fn spend(&mut self, name: &str, location: &Location) -> Result {
        self.spent += 1;
        if self.spent <= self.limit {
            return Ok(());
        }
        let message = format!("the limit of {} rewrites was reached while rewriting `{name}`", self.limit);
        Err(crate::Diagnostic::new(message).at(location).help("two patterns may be undoing each other"))
    }
}

/// Runs `work` with the journal on. A driver may be called from another's pattern, whose journal is then put back.
fn with_journal<T>(ir: &mut Ir, work: impl FnOnce(&mut Ir) -> T) -> T {
    let outer = ir.swap_journal(Some(Vec::new()));
    let outcome = work(ir);
    ir.swap_journal(outer);
    outcome
}

/// The ops that edits have touched since the last call. Some may be erased, and some listed twice.
fn take_journal(ir: &mut Ir) -> Vec<Op> {
    ir.swap_journal(Some(Vec::new())).unwrap_or_default()
}
