//! Which loops are rows, columns, depth and batch.
//!
//! The loops that the target's subscripts leave out are the depth. Naming one of the others a column decides the rest:
//! the factors that use it are on the right, and the remaining factors on the left. The loop that runs along the
//! target's memory is tried first, since columns become the lanes of vectors.

use tegula_ir::{Result, bail, ensure};
use tegula_sets::Index;

use super::sum::{Addend, inputs};
use super::{Axis, Nest, Product, Role};
use crate::tree::{Access, Program, Subscript, Term, TermId};

/// Some of a nest's loops, with a bit for each.
type Loops = u32;

/// The loops that each term depends on.
pub(super) struct Uses(Vec<Loops>);

impl Uses {
    pub(super) fn new(nest: &Nest) -> Self {
        let mut uses = Self(Vec::with_capacity(nest.statement.terms.len()));
        for term in &nest.statement.terms {
            let own = match term {
                Term::Index(index) => used_by(nest, [index]),
                Term::Holds(conditions) => used_by(nest, conditions.iter().map(|condition| &condition.index)),
                Term::Load(access, _) => used_by(nest, access.subscripts.iter().filter_map(Subscript::as_affine)),
                _ => 0,
            };
            uses.0.push(own | uses.of(inputs(term)));
        }
        uses
    }

    fn of(&self, terms: impl IntoIterator<Item = TermId>) -> Loops {
        terms.into_iter().fold(0, |all, id| all | self.0[id.0 as usize])
    }
}

fn used_by<'a>(nest: &Nest, indices: impl IntoIterator<Item = &'a Index>) -> Loops {
    let bits = |index: &Index| -> Loops {
        nest.loops.iter().enumerate().map(|(depth, inner)| Loops::from(index.uses(inner.var)) << depth).sum()
    };
    indices.into_iter().fold(0, |all, index| all | bits(index))
}

/// The role of each loop, and the addends with each factor on its side.
pub(super) fn assign(
    program: &Program,
    nest: &Nest,
    uses: &Uses,
    target: &Access,
    addends: &[Addend],
) -> Result<(Vec<Role>, Vec<Product>)> {
    let name = program.buffer(target.buffer).name;
    let Some(subscripts) = target.indices() else { bail!("the element of `{name}` that is written depends on data") };
    let kept = used_by(nest, subscripts.iter().copied());
    let summed = ((1 << nest.loops.len()) - 1) & !kept;
    ensure!(summed != 0, "no loop is summed over, as each is in the subscripts of `{name}`");
    let mut candidates: Vec<usize> = (0..nest.loops.len()).filter(|depth| kept >> depth & 1 == 1).collect();
    candidates.sort_by_key(|&depth| {
        let inner = nest.loops[depth];
        let last = subscripts.iter().rev().enumerate().find(|(_, index)| index.uses(inner.var));
        (
            inner.trips() == Some(1),
            last.map(|(from_end, index)| (from_end, index.stride(inner.var).map(i64::unsigned_abs))),
        )
    });
    for column in candidates {
        let products: Vec<Product> = addends.iter().map(|addend| take_sides(uses, addend, 1 << column)).collect();
        let left = uses.of(products.iter().flat_map(|product| &product.left).copied());
        let right = uses.of(products.iter().flat_map(|product| &product.right).copied());
        if left & !right & kept != 0 && right & !left & kept != 0 {
            let role = |depth: usize| match [kept, left, right].map(|loops| loops >> depth & 1 == 1) {
                [false, ..] => Role::Depth,
                [_, true, true] => Role::Batch,
                [_, _, true] => Role::Column,
                _ => Role::Row,
            };
            return Ok(((0..nest.loops.len()).map(role).collect(), products));
        }
    }
    bail!("the factors do not part into those of a row of `{name}` and those of a column")
}

fn take_sides(uses: &Uses, addend: &Addend, column: Loops) -> Product {
    let (right, left) = addend.factors.iter().partition(|&&factor| uses.of([factor]) & column != 0);
    Product { is_negated: addend.is_negated, left, right }
}

/// Checks that each row, column and batch has an element of its own.
///
/// A subscript tells its loops apart if, like the digits of a number, each strides further than all the lesser reach.
pub(super) fn check_distinct(program: &Program, target: &Access, axes: &[Axis]) -> Result {
    let name = program.buffer(target.buffer).name;
    let mut told_apart = Vec::new();
    for index in target.subscripts.iter().filter_map(Subscript::as_affine) {
        let mut digits = Vec::new();
        for axis in axes.iter().filter(|axis| index.uses(axis.var)) {
            let Some(stride) = index.stride(axis.var) else { bail!("a subscript of `{name}` is not linear") };
            digits.push((stride.saturating_mul(axis.step).saturating_abs(), axis));
        }
        digits.sort_by_key(|(stride, _)| *stride);
        let reach = digits.iter().try_fold(0_i64, |reach, &(stride, axis)| {
            let steps = axis.most_extent().map_or(i64::MAX, |extent| extent.max(1) - 1);
            (stride > reach).then(|| reach.saturating_add(stride.saturating_mul(steps)))
        });
        told_apart.extend(digits.iter().filter(|_| reach.is_some()).map(|(_, axis)| axis.var));
    }
    match axes.iter().find(|axis| axis.role != Role::Depth && !told_apart.contains(&axis.var)) {
        Some(axis) => bail!("different iterations of `{}` may add to the same element of `{name}`", axis.name),
        None => Ok(()),
    }
}
