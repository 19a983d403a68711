//! For each change of order, the pairs of instances that it would turn round. It is legal if none of them depend on each
//! other, apart from the updates of a reduction that may be reordered.

use tegula_ir::{Name, Result};
use tegula_sets::{Index, Var};

use super::unroll::is_shared;
use crate::dependence::{Dependence, Site, between, carried_by, within};
use crate::tree::{Access, Condition, Loop, Mode, Node, Path, Program};

fn require_none(found: Option<Dependence>, attempt: impl FnOnce() -> String) -> Result {
    found.map_or(Ok(()), |dependence| Err(dependence.refusal(attempt())))
}

fn is_binding(dependence: &Dependence) -> bool {
    !dependence.is_reduction
}

/// The pairs for which `index` is above zero.
fn positive(dependence: &Dependence, index: Index) -> Option<Dependence> {
    dependence.restrict(&[Condition::non_negative(index - 1)])
}

/// Proves that the loops of the perfect nest `band` can be put in `order`.
pub(super) fn permutation(program: &Program, band: &[Path], order: &[usize]) -> Result {
    let loops: Vec<&Loop> = order.iter().map(|&level| program.loop_at(&band[level])).collect();
    let vars: Vec<Var> = loops.iter().map(|each| each.var).collect();
    // What a loop carries keeps its order unless a loop from inside it goes outside.
    let passed = order.iter().enumerate().filter(|&(at, level)| order[..at].iter().any(|other| other > level));
    let carried = passed.flat_map(|(_, &level)| carried_by(program, &band[level]));
    require_none(carried.filter(is_binding).find_map(|dependence| dependence.reversed_by(&vars)), || {
        let names: Vec<String> = loops.iter().map(|each| format!("`{}`", each.name)).collect();
        format!("cannot order the loops as {}", names.join(", "))
    })
}

/// When a statement runs, once a loop has been moved outside the one that it was in.
pub(super) enum Turn {
    /// Before that loop.
    First,
    /// In the iteration with this index, and in this part of its body.
    At(Index, u8),
    /// After that loop.
    Last,
}

/// Proves that the statements in the loop at `path` can take these turns, around the loop called `moved`. Those with
/// equal turns keep their order.
pub(super) fn turning(program: &Program, path: &Path, moved: Name, turn: &dyn Fn(&Site) -> Turn) -> Result {
    let reversed = |found: Dependence| match (turn(&found.source), turn(&found.sink)) {
        (Turn::First, _) | (_, Turn::Last) => None,
        (Turn::Last, _) | (_, Turn::First) => Some(found),
        (Turn::At(source, from), Turn::At(sink, to)) => {
            positive(&found, source - found.at_sink(&sink) + i64::from(to < from))
        }
    };
    let found = within(program, path).into_iter().filter(is_binding).find_map(reversed);
    require_none(found, || format!("cannot order the loops as `{moved}`, `{}`", program.loop_at(path).name))
}

/// Proves that iteration `j` of the loop at `second` can run just after iteration `j + shift` of that at `first`.
pub(super) fn merging(program: &Program, first: &Path, second: &Path, shift: i64) -> Result {
    let (earlier, later) = (program.loop_at(first), program.loop_at(second));
    let overtaken =
        |found: Dependence| positive(&found, Index::from(earlier.var) - found.at_sink(&later.var.into()) - shift);
    let found = between(program, first, second).into_iter().filter(is_binding).find_map(overtaken);
    require_none(found, || format!("cannot merge `{}` into `{}` with this lag", later.name, earlier.name))
}

/// Proves that the node at `second` can run before its earlier sibling at `first`.
pub(super) fn passing(program: &Program, first: &Path, second: &Path) -> Result {
    let found = between(program, first, second).into_iter().find(is_binding);
    require_none(found, || "cannot move what is between the loops out of the way".into())
}

/// Proves that the iterations of the loop at `path` can run at the same time.
pub(crate) fn independence(program: &Program, path: &Path) -> Result {
    require_none(carried_by(program, path).into_iter().next(), || in_parallel(program.loop_at(path)))
}

/// Proves that they can, if each has its own accumulators and those are combined afterwards.
pub(crate) fn independence_but_for_reductions(program: &Program, path: &Path) -> Result {
    let inner = program.loop_at(path);
    let found = carried_by(program, path).into_iter().find(|found| !accumulates_in_place(program, found, inner.var));
    require_none(found, || in_parallel(inner))
}

fn in_parallel(of: &Loop) -> String {
    format!("cannot run the iterations of `{}` at the same time", of.name)
}

/// Whether it is part of a reduction into elements that do not depend on `var`.
fn accumulates_in_place(program: &Program, dependence: &Dependence, var: Var) -> bool {
    let stays = |site: &Site| {
        let Node::Statement(statement) = program.node(&site.path) else { return false };
        statement.target().and_then(Access::indices).is_some_and(|indices| indices.iter().all(|index| !index.uses(var)))
    };
    dependence.is_reduction && stays(&dependence.source) && stays(&dependence.sink)
}

/// Proves that `factor` iterations of the loop at `path` can share its inner loops, and that those keep their modes.
pub(crate) fn jamming(program: &Program, path: &Path, factor: u32) -> Result {
    let jammed = program.loop_at(path);
    let reach = jammed.step.saturating_mul(factor.into());
    let near = |found: Dependence| positive(&found, -found.gap(&jammed.var.into()) + reach);
    let found = carried_by(program, path).into_iter().filter_map(near).find_map(|near| jam_breaks(program, path, near));
    require_none(found, || format!("cannot jam {factor} iterations of `{}`", jammed.name))
}

/// The pairs of `undecided` that jamming the loop at `path` turns round, or leaves to a loop that has no order.
fn jam_breaks(program: &Program, path: &Path, mut undecided: Dependence) -> Option<Dependence> {
    let (var, source, sink) = (program.loop_at(path).var, undecided.source.path.clone(), undecided.sink.path.clone());
    for depth in path.0.len() + 1..=source.0.len().min(sink.0.len()) {
        let (from, to) = (source.prefix(depth), sink.prefix(depth));
        if from != to || !is_shared(program.node(&from), var) {
            // The two sides of a shared guard exclude each other, and a run of nodes that are not shared repeats whole.
            let is_above = from.0[depth - 1].0 == to.0[depth - 1].0 && to < from;
            let is_parted =
                || program.siblings(&from)[to.position()..=from.position()].iter().any(|node| is_shared(node, var));
            return (is_binding(&undecided) && is_above && is_parted()).then_some(undecided);
        }
        let Node::Loop(inner) = program.node(&from) else { continue };
        let gap = undecided.gap(&inner.var.into());
        let (may_lead, may_lag) = match inner.mode {
            Mode::Serial | Mode::Unrolled(_) => (true, undecided.is_reduction),
            Mode::Jammed(_) => (undecided.is_reduction, undecided.is_reduction),
            Mode::Vector(_) | Mode::Threads if accumulates_in_place(program, &undecided, inner.var) => (true, true),
            _ => (false, false),
        };
        let mut forbidden = [(may_lag, -gap.clone()), (may_lead, gap.clone())].into_iter().filter(|(may, _)| !may);
        if let Some(found) = forbidden.find_map(|(_, gap)| positive(&undecided, gap)) {
            return Some(found);
        }
        undecided = undecided.restrict(&[Condition::zero(gap)])?;
    }
    None
}
