//! Statements that run before and after each of a contraction's sums.
//!
//! ```text
//! for i, j
//!   c[i, j] = 0                        before
//!   for k
//!     c[i, j] += a[i, k] * b[k, j]
//!   out[i, j] = max(c[i, j], 0)        after
//! ```
//!
//! Each `(i, j)` keeps to its own elements, and no factor reads them. So the products of a whole block can be summed
//! first, and these statements run afterwards, while the block is in a cache.

use tegula_ir::{Result, Type, bail, ensure};

use super::{Contraction, Nest, Role, check_terms, roles};
use crate::tree::{Access, Program, Statement};

impl Contraction {
    /// Whether it is one product over a box, of numbers that a CPU's vectors multiply.
    pub fn is_plain(&self, program: &Program) -> bool {
        self.products.len() == 1
            && self.axes.iter().all(|axis| !axis.is_coupled)
            && [Type::F32, Type::F64, Type::I32, Type::I64].contains(&program.buffer(self.target.buffer).element)
    }

    /// Whether any statement runs before or after each sum.
    pub fn is_fused(&self) -> bool {
        !self.before.is_empty() || !self.after.is_empty()
    }

    /// All the statements of the nest, in order.
    pub fn statements(&self) -> impl Iterator<Item = &Statement> {
        self.before.iter().chain([&self.statement]).chain(&self.after).map(|statement| &**statement)
    }

    /// Checks that the statements beside the sum, which are inside the first `outer` loops, can wait for it.
    pub(super) fn check_fused(&self, program: &Program, nest: &Nest, outer: usize) -> Result {
        let name = self.statement.name;
        let is_sorted =
            self.axes.iter().enumerate().all(|(depth, axis)| (axis.role == Role::Depth) == (depth >= outer));
        ensure!(is_sorted, "the statements beside `{name}` must be just outside all the loops that it sums over");
        ensure!(
            self.is_plain(program) && nest.guards.is_empty(),
            "only one product of 32-bit or 64-bit numbers over a box may have statements beside it"
        );
        for statement in self.statements() {
            let Some(target) = statement.target().filter(|target| target.indices().is_some()) else {
                bail!("`{}` is not a store at affine subscripts", statement.name)
            };
            check_terms(program, statement, target)?;
            roles::check_distinct(program, target, &self.axes)?;
            self.check_own(program, target)?;
        }
        Ok(())
    }

    /// Checks that the nest reaches the buffer of `target` in no other way, and not through a factor.
    fn check_own(&self, program: &Program, target: &Access) -> Result {
        let written = program.buffer(target.buffer);
        let mut accesses = self.statements().flat_map(|statement| statement.loads().chain(statement.target()));
        let is_apart = |other: &Access| other.buffer != target.buffer && !written.overlaps.contains(&other.buffer);
        ensure!(
            accesses.all(|other| other == target || is_apart(other)),
            "the nest writes one element of `{}` and may use another",
            written.name
        );
        let reads = self.statement.loads().filter(|load| *load == target).count();
        ensure!(reads == usize::from(*target == self.target), "a factor reads `{}`, which is written", written.name);
        Ok(())
    }
}
