//! Triangular solves in parallel. The rows are in groups, and those of a group depend only on the groups that come
//! before it, so each group is one launch of a sparse product.

use std::ops::Range;

use tegula_base::Result;

use super::kernels::Op;
use super::{Machine, Sliced, Vector};

/// `I + T`, where `T` is strictly triangular by groups of rows.
pub(crate) struct Triangle {
    machine: Machine,
    /// In the order in which they are solved.
    groups: Vec<Group>,
}

struct Group {
    first_row: usize,
    /// The rows that are solved by then. The columns of `entries` count from the first of them.
    known: Range<usize>,
    entries: Sliced,
}

impl Triangle {
    pub(crate) fn new(machine: &Machine) -> Self {
        Self { machine: machine.clone(), groups: Vec::new() }
    }

    /// Adds the group that is solved next, which adjoins the `known` rows of all the others.
    pub(crate) fn push(&mut self, first_row: usize, known: Range<usize>, entries: Sliced) {
        self.groups.push(Group { first_row, known, entries });
    }

    /// The `y` with `(I + T) y = u`.
    pub(crate) fn solve(&self, u: &Vector) -> Result<Vector> {
        let mut batch = self.machine.batch();
        let (minus, y, u) = (batch.coefficients(&[-1.0])?, batch.output_like(u).slot, batch.vector(u));
        for Group { first_row, known, entries } in &self.groups {
            let rows = *first_row..first_row + entries.rows();
            // The first group has no entries, but its kernel needs something to gather from.
            let known = if known.is_empty() { u.clone() } else { batch.part(y, known.clone()) };
            let rest = [known, minus.clone(), batch.part(u.slot, rows.clone()), batch.slices(y, rows)];
            let views = entries.views(&mut batch).into_iter().chain(rest);
            batch.launch(Op::AddProduct, views)?;
        }
        batch.finish()
    }
}
