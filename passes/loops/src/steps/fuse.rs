//! Making one loop of two nested ones. Iterations keep their order, so it is always legal.
//!
//! ```text
//! for i in 0..n            for ij in 0..n * 8
//!   for j in 0..8            S: a[ij floordiv 8, ij mod 8] = 0
//!     S: a[i, j] = 0
//! ```

use tegula_ir::{Diagnostic, Name, Result};
use tegula_sets::Index;

use super::bounds::{guarded, require_headroom};
use crate::tree::{Condition, Loop, Mode, Node, Path, Program};

/// The most iterations of the inner loop, which keeps the product of both counts far from overflow.
const MOST_TRIPS: i64 = 1 << 31;

/// Makes the loop at `path`, and the loop `inner` that is its whole body, into one called `name`.
pub(crate) fn fuse(program: &mut Program, path: &Path, inner: Name, name: Name) -> Result {
    let outer = program.loop_at(path);
    let inner = match &outer.body[..] {
        [Node::Loop(only)] if only.name == inner => only,
        _ => return Err(Diagnostic::new(format!("the body of `{}` is not just a loop `{inner}`", outer.name))),
    };
    [outer, inner].into_iter().try_for_each(require_headroom)?;
    if name != outer.name && name != inner.name {
        program.require_unused(path, name)?;
    }
    if let Some(&local) = outer.locals.first() {
        let local = program.buffer(local).name;
        return Err(Diagnostic::new(format!("each iteration of `{}` has its own `{local}`", outer.name)));
    }
    let Some(count @ 1..=MOST_TRIPS) = inner.most_trips() else {
        let error = Diagnostic::new(format!("no constant from 1 to 2^31 bounds the iterations of `{}`", inner.name));
        return Err(error.help("split it first"));
    };
    let mode = match (outer.mode, inner.mode) {
        (Mode::Independent, Mode::Independent) => Mode::Independent,
        (Mode::Serial | Mode::Independent, Mode::Serial | Mode::Independent) => Mode::Serial,
        _ => return Err(Diagnostic::new("the loops must be fused before either is given a mode")),
    };
    let rounds = (outer.upper.clone() - outer.lower.clone()).ceil_div(outer.step);
    if rounds.as_constant().is_some_and(|rounds| rounds.checked_mul(count).is_none()) {
        return Err(Diagnostic::new("the loops have more iterations together than an index can count"));
    }

    let fused = Index::from(outer.var);
    let outer_index = outer.lower.clone() + fused.clone().floor_div(count) * outer.step;
    let inner_index = inner.lower.with(outer.var, &outer_index) + fused.modulo(count) * inner.step;
    let falls_short = |end: &Index| (end.clone() - inner.lower.clone()).ceil_div(inner.step).as_constant().is_none();
    let ends = inner.upper.min_choices().into_iter().filter(falls_short);
    let mut body = guarded(
        ends.map(|end| Condition::non_negative(end - inner.var - 1)).collect(),
        inner.body.clone(),
        &inner.location,
    );
    let value =
        |var| (var == outer.var).then_some(&outer_index).or((var == inner.var).then_some(&inner_index)).cloned();
    body.iter_mut().for_each(|node| node.map_indices(&|index| index.substitute(&value)));

    let (var, locals, location) = (outer.var, inner.locals.clone(), outer.location.clone());
    *program.loop_at_mut(path) =
        Loop { name, var, lower: 0.into(), upper: rounds * count, step: 1, mode, locals, body, location };
    Ok(())
}
