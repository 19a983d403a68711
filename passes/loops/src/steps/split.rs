//! Splitting a loop into tiles. Iterations keep their order, so it is always legal.
//!
//! ```text
//! for i in 0..n          for io in 0..n step 32
//!   S: a[i] = 0            for i in io..min(io + 32, n)
//!                            S: a[i] = 0
//! ```

use tegula_ir::{Diagnostic, Name, Result};
use tegula_sets::Index;

use super::bounds::require_headroom;
use crate::tree::{Loop, Mode, Path, Program};

/// The most that one iteration may move an index, which keeps sums of bounds far from overflow.
const MOST_STEP: i64 = 1 << 40;

/// Puts a loop called `name` around the one at `path`, which then runs `factor` iterations at a time.
pub(crate) fn split(program: &mut Program, path: &Path, factor: u32, name: Name) -> Result {
    program.require_unused(path, name)?;
    let step = span(program.loop_at(path), factor)?;
    let var = program.new_var();
    let inner = program.loop_at_mut(path);
    let (mode, inner_mode) = match inner.mode {
        Mode::Independent => (Mode::Independent, Mode::Independent),
        Mode::Cores | Mode::Blocks(_) => (inner.mode, Mode::Serial),
        other => (Mode::Serial, other),
    };
    let (lower, upper, location) = (inner.lower.clone(), inner.upper.clone(), inner.location.clone());
    let tiles = Loop { name, var, lower, upper, step, mode, locals: Vec::new(), body: Vec::new(), location };
    (inner.lower, inner.upper, inner.mode) = (var.into(), tile_end(&tiles), inner_mode);
    let inner = std::mem::replace(inner, tiles);
    program.loop_at_mut(path).body.push(inner.into());
    Ok(())
}

/// How far `factor` iterations move a loop's index.
pub(super) fn span(of: &Loop, factor: u32) -> Result<i64> {
    require_headroom(of)?;
    match of.step.checked_mul(factor.into()) {
        Some(0) => Err(Diagnostic::new("the factor must be at least 1")),
        Some(span @ 1..=MOST_STEP) => Ok(span),
        _ => Err(Diagnostic::new(format!("{factor} steps of `{}` are more than the limit of 2^40", of.name))),
    }
}

/// Where the current tile of `tiles` ends. A bound that a whole number of tiles reach cuts none short.
pub(super) fn tile_end(tiles: &Loop) -> Index {
    let cutting = tiles.upper.min_choices().into_iter().filter(|end| !is_whole(&tiles.lower, end, tiles.step));
    Index::least(cutting.chain([Index::from(tiles.var) + tiles.step]))
}

/// Whether `end` is a whole number of spans from `start`.
pub(super) fn is_whole(start: &Index, end: &Index, span: i64) -> bool {
    (end.clone() - start.clone()).modulo(span).as_constant() == Some(0)
}
