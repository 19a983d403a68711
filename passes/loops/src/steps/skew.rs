//! Skewing a loop by one around it. Iterations keep their order, so it is always legal; but a dependence of distance
//! `(1, -1)` becomes `(1, 0)`, after which the loops can be reordered or tiled.
//!
//! ```text
//! for t in 1..m                     for t in 1..m
//!   for x in 0..n                     for x in t..t + n
//!     S: a[t, x] = a[t - 1, x + 1]      S: a[t, x - t] = a[t - 1, x - t + 1]
//! ```

use tegula_ir::{Diagnostic, Name, Result};
use tegula_sets::Index;

use super::bounds::require_headroom;
use crate::tree::{Path, Program};

/// The largest factor, which keeps the new indices far from overflow.
const MOST_FACTOR: u64 = 1 << 16;

/// Adds `factor` times the index of the loop `by` to that of the loop at `path`.
pub(crate) fn skew(program: &mut Program, path: &Path, by: Name, factor: i64) -> Result {
    if factor.unsigned_abs() > MOST_FACTOR {
        return Err(Diagnostic::new(format!("a factor of {factor} is more than the limit of {MOST_FACTOR}")));
    }
    let Some((_, outer)) = program.loops_around(path).into_iter().find(|(_, outer)| outer.name == by) else {
        return Err(Diagnostic::new(format!("there is no loop `{by}` around `{}`", program.loop_at(path).name)));
    };
    [outer, program.loop_at(path)].into_iter().try_for_each(require_headroom)?;
    let outer = outer.var;
    let (inner, shift) = (program.loop_at_mut(path), Index::from(outer) * factor);
    let (var, original) = (inner.var, Index::from(inner.var) - shift.clone());
    inner.body.iter_mut().for_each(|node| node.map_indices(&|index| index.with(var, &original)));
    (inner.lower, inner.upper) = (inner.lower.clone() + shift.clone(), inner.upper.clone() + shift);
    Ok(())
}
