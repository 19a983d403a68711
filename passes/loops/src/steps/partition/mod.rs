//! `partition`: cuts a loop in three, so that the middle part needs no clamps and no guards.
//!
//! ```text
//! for x in 0..n                               for x in 0..min(1, n)
//!   S: b[x] = a[max(x - 1, 0)]                  S_1: b[x] = a[0] + a[min(x + 1, n - 1)]
//!           + a[min(x + 1, n - 1)]            for x in 1..n - 1
//!                                               S: b[x] = a[x - 1] + a[x + 1]
//!                                             for x in max(1, n - 1)..n
//!                                               S_2: b[x] = a[x - 1] + a[n - 1]
//! ```
//!
//! Each comparison that moves with `x` has one outcome on a half-line of it, whatever the loops inside do. The steady part
//! is where all of them have the outcome that they have in most iterations.

mod fold;
mod steady;

use tegula_ir::{Diagnostic, Result};
use tegula_sets::Index;

use self::steady::Steady;
use super::buffers::round_up;
use super::copy::Copier;
use crate::region::Scope;
use crate::tree::{Loop, Mode, Node, Path, Program};

pub(crate) fn partition(program: &mut Program, at: &Path) -> Result {
    let whole = program.loop_at(at).clone();
    let outside = Scope::around(program, at);
    let (body, middle) = Steady::find(program, at);
    if body == whole.body {
        let message = format!("no clamp or condition in `{}` is decided by its index", whole.name);
        return Err(Diagnostic::new(message).at(&whole.location));
    }
    let start = outside.greatest([whole.lower.clone(), round_up(middle.start, &whole)]);
    let resume = outside.greatest([start.clone(), round_up(middle.end.clone(), &whole)]);

    let mut copier = Copier::new(program);
    let mut edge = |lower: Index, upper: Index| {
        (!outside.is_at_most(&upper, &lower)).then(|| {
            // The edges are short, so copies of the body and vectors would only add code.
            let is_wide = matches!(whole.mode, Mode::Unrolled(_) | Mode::Jammed(_) | Mode::Vector(_));
            let mut edge =
                Loop { lower, upper, mode: if is_wide { Mode::Serial } else { whole.mode }, ..whole.clone() };
            edge.body = copier.copy(program, &whole.body, &mut edge.locals);
            Node::from(edge)
        })
    };
    let before = edge(whole.lower.clone(), outside.least([start.clone(), whole.upper.clone()]));
    let after = edge(resume, whole.upper.clone());
    let steady = Loop { lower: start, upper: middle.end, body, ..whole };
    program.splice(at, before.into_iter().chain([steady.into()]).chain(after));
    Ok(())
}
