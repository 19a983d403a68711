//! Proving that an element is written before it is read, by naming the iteration that writes it.
//!
//! ```text
//! for io in 0..n step 8
//!   for i in io..min(io + 8, n)
//!     W: b[i + 1] = ...
//! for j in 0..n
//!   R: ... = b[n - j]
//! ```
//!
//! The subscripts give `i = n - j - 1`, and the tile that holds it is `io = 8 * (i floordiv 8)`. However such a witness
//! is guessed, it counts only if its values are then shown to be within their loops wherever `R` runs.

use tegula_ir::{Diagnostic, Result};
use tegula_sets::{Index, Var};

use super::buffers::users;
use crate::region::{Scope, stores};
use crate::tree::{Access, BufferId, Condition, Loop, Node, Path, Program};

/// An iteration of the loops around a store.
#[derive(Default)]
pub(super) struct Witness {
    values: Vec<(Var, Index)>,
    /// The loops whose index the element decides. Any of the others' iterations may write it too.
    pub(super) solved: Vec<Var>,
    /// What must hold for the iteration to run, and to write the element.
    conditions: Vec<Condition>,
}

/// How many levels two paths share.
pub(super) fn shared_depth(a: &Path, b: &Path) -> usize {
    a.0.iter().zip(&b.0).take_while(|(a, b)| a == b).count()
}

/// What stands in a witness for a subscript that data decides. All that is known of it is that it is in bounds.
pub(super) fn unknown(program: &Program, dimension: usize) -> Var {
    Var((program.variables.len() + dimension) as u32)
}

impl Witness {
    /// An iteration in which the store at `writer` writes what `reader` then loads, within the same iteration of the
    /// loops around both.
    pub(super) fn find(program: &Program, writer: &Path, store: &Access, reader: &Path, load: &Access) -> Option<Self> {
        let depth = shared_depth(writer, reader);
        let (before, after) = (writer.0.get(depth)?, reader.0.get(depth)?);
        (before.0 == after.0 && before.1 < after.1).then_some(())?;
        let subscripts = load.subscripts.iter().enumerate();
        let element: Vec<Index> = subscripts
            .map(|(at, each)| each.as_affine().cloned().unwrap_or_else(|| unknown(program, at).into()))
            .collect();
        let witness = Self::guess(program, writer, depth, &store.indices()?, &element)?;

        let scope = Scope::around(program, reader);
        let margins = margins(&element, &program.buffer(load.buffer).sizes);
        let is_shown = |index: &Index| {
            margins.iter().any(|margin| scope.is_at_most(margin, index))
                || index.vars().iter().all(|var| (var.0 as usize) < program.variables.len())
                    && program.proves(reader, &Condition::non_negative(index.clone()))
        };
        let holds = |each: &Condition| {
            each.index.min_choices().iter().all(is_shown) && (!each.is_equality || is_shown(&-each.index.clone()))
        };
        witness.conditions.iter().all(holds).then_some(witness)
    }

    /// `index` in this iteration.
    pub(super) fn apply(&self, index: &Index) -> Index {
        index.substitute(&|var| self.value(var).cloned())
    }

    fn value(&self, wanted: Var) -> Option<&Index> {
        self.values.iter().find_map(|(var, value)| (*var == wanted).then_some(value))
    }

    fn guess(program: &Program, writer: &Path, depth: usize, subscripts: &[&Index], element: &[Index]) -> Option<Self> {
        let around: Vec<&Node> = (depth + 1..writer.0.len()).map(|depth| program.node(&writer.prefix(depth))).collect();
        let loops: Vec<&Loop> = around.iter().filter_map(|node| node.as_loop()).collect();
        let mut witness = Self::default();
        for (subscript, wanted) in subscripts.iter().zip(element) {
            let moving: Vec<Var> = loops.iter().map(|inner| inner.var).filter(|&var| subscript.uses(var)).collect();
            if let [var] = moving[..]
                && let Some(stride) =
                    subscript.stride(var).and_then(|stride| Some((stride.signum(), stride.checked_abs()?)))
                && witness.value(var).is_none()
            {
                let distance = wanted.clone() - subscript.with(var, &0.into());
                witness.values.push((var, (distance * stride.0).floor_div(stride.1)));
                witness.solved.push(var);
            }
        }
        for (level, inner) in loops.iter().enumerate() {
            witness.enter(inner, &loops[level + 1..]);
        }
        for (node, &(body, _)) in around.iter().zip(&writer.0[depth + 1..]) {
            if let Node::Guard(guard) = node {
                (body == 0).then_some(())?;
                for each in &guard.conditions {
                    witness.conditions.push(Condition { index: witness.apply(&each.index), ..*each });
                }
            }
        }
        for (subscript, wanted) in subscripts.iter().zip(element) {
            witness.conditions.push(Condition { index: witness.apply(subscript) - wanted.clone(), is_equality: true });
        }
        Some(witness)
    }

    /// Gives a loop an index if it has none yet, and requires that it takes it.
    fn enter(&mut self, inner: &Loop, inside: &[&Loop]) {
        let (lower, upper) = (self.apply(&inner.lower), self.apply(&inner.upper));
        let value = self.value(inner.var).cloned().unwrap_or_else(|| {
            // A loop over tiles is at the tile that holds the element. Any other may as well be at its start.
            let mut tile = inner.var;
            let target = inside.iter().find_map(|next| {
                next.lower.uses(tile).then(|| tile = next.var)?;
                self.value(tile).cloned()
            });
            let offset = target.map_or(0.into(), |target| (target - lower.clone()).floor_div(inner.step) * inner.step);
            self.values.push((inner.var, lower.clone() + offset.clone()));
            lower.clone() + offset
        });
        let offset = value.clone() - lower;
        self.conditions.push(Condition { index: offset.clone().modulo(inner.step), is_equality: true });
        self.conditions.extend([offset, upper - value - 1].map(Condition::non_negative));
    }
}

/// Expressions that are not negative, given that `element` is in bounds.
fn margins(element: &[Index], sizes: &[Index]) -> Vec<Index> {
    let both = |(index, size): (&Index, &Index)| {
        // A buffer with an element is not empty, so `max(n, 0)` is `n`.
        let positive = size.max_choices().into_iter().filter(|choice| choice.as_constant().is_none_or(|size| size > 0));
        let size = positive.reduce(|a, b| Index::greatest([a, b])).unwrap_or_default();
        [index.clone(), size - index.clone() - 1]
    };
    [0.into()].into_iter().chain(element.iter().zip(sizes).flat_map(both)).collect()
}

/// Refuses a loop that may read an element of `buffer` that the same iteration has not written.
pub(super) fn require_written_first(program: &Program, path: &Path, buffer: BufferId) -> Result {
    let mut inside = users(program, buffer);
    inside.retain(|(user, _)| path.contains(user));
    let written = inside.iter().flat_map(|(user, statement)| stores(statement).map(move |store| (user, store)));
    let written: Vec<_> = written.filter(|(_, store)| store.buffer == buffer).collect();
    for (reader, statement) in &inside {
        for load in statement.loads().filter(|load| load.buffer == buffer) {
            if !written.iter().any(|(writer, store)| Witness::find(program, writer, store, reader, load).is_some()) {
                let (reader, buffer, inner) = (statement.name, program.buffer(buffer).name, program.loop_at(path).name);
                let message = format!(
                    "there may be a flow dependence on `{buffer}` into `{reader}` from outside its iteration of `{inner}`"
                );
                return Err(Diagnostic::new(message).at(&statement.location));
            }
        }
    }
    Ok(())
}
