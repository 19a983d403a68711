//! Finding the matrix products in loop nests.
//!
//! A *contraction* is a perfect nest whose one statement adds products to an element. Each of its loops has a
//! [`Role`], which says who depends on it. The order of the loops does not matter, and a role may have several:
//!
//! ```text
//! for n, y, x, o, ky, kx, c                                                     rows:    n, y, x
//!   out[n, y, x, o] = out[n, y, x, o] + in[n, y + ky, x + kx, c] * w[ky, kx, c, o]   columns: o
//!                                       \---------- left -----/   \-- right --/      depth:   ky, kx, c
//! ```
//!
//! Bounds may depend on other loops of the nest, as a triangle's do. The iterations are then described as a box, from
//! the [`Axis`] of each loop, and the [conditions](Contraction::conditions) that cut it down.

mod domain;
mod fused;
mod in_place;
mod roles;
mod sum;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use tegula_ir::{Name, Result, Traits, Type, bail, ensure};
use tegula_sets::{Index, Var};

use self::domain::Domain;
use self::roles::Uses;
use crate::tree::{Access, Guard, Loop, Mode, Node, Path, Program, Statement, Term, TermId};

/// The most loops that a contraction may have.
const MOST_LOOPS: usize = 16;

/// A nest that adds a sum of matrix products to a buffer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Contraction {
    /// One for each loop, outermost first.
    pub axes: Vec<Axis>,
    /// The statement inside them.
    pub statement: Arc<Statement>,
    /// The statements that run before each sum, if it was [found with any](Self::find_fused).
    pub before: Vec<Arc<Statement>>,
    /// Those that run after each sum.
    pub after: Vec<Arc<Statement>>,
    /// The element that it adds to.
    pub target: Access,
    /// The term that loads that element.
    pub accumulator: TermId,
    /// What it adds.
    pub products: Vec<Product>,
    /// Expressions in what is fixed outside the nest. The statement runs at all just if none is negative.
    pub preconditions: Vec<Index>,
    /// Whether the depth that is summed over differs from row to row, or from column to column.
    pub is_ragged: bool,
    conditions: [Vec<Index>; 3],
}

/// What a loop is to the product.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// Each iteration has a product of its own.
    Batch,
    /// The right factors do not depend on it.
    Row,
    /// The left factors do not depend on it.
    Column,
    /// It is summed over.
    Depth,
}

/// One of the three matrices of `result += left x right`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matrix {
    /// Rows by depth.
    Left,
    /// Depth by columns.
    Right,
    /// Rows by columns.
    Result,
}

/// The values that a loop's index takes anywhere in the nest: `lower`, `lower + step` and so on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Axis {
    /// The loop's name.
    pub name: Name,
    /// Its index.
    pub var: Var,
    /// What it is to the product.
    pub role: Role,
    /// The least value, in what is fixed outside the nest.
    pub lower: Index,
    /// The distance between values.
    pub step: i64,
    /// How many values there are, in what is fixed outside the nest.
    pub extent: Index,
    /// Whether its bounds, or another loop's, tie it to another loop.
    pub is_coupled: bool,
}

/// One of the things that a contraction adds up.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Product {
    /// Whether it is subtracted.
    pub is_negated: bool,
    /// The factors that depend on no column.
    pub left: Vec<TermId>,
    /// The factors that depend on no row.
    pub right: Vec<TermId>,
}

impl Matrix {
    /// The roles of the loops that run down it and across it.
    pub fn roles(self) -> [Role; 2] {
        match self {
            Self::Left => [Role::Row, Role::Depth],
            Self::Right => [Role::Depth, Role::Column],
            Self::Result => [Role::Row, Role::Column],
        }
    }

    fn depends_on(self, role: Role) -> bool {
        role == Role::Batch || self.roles().contains(&role)
    }
}

impl Contraction {
    /// Describes the nest from the loop at `path` inwards, or says why it is no contraction.
    pub fn find(program: &Program, path: &Path) -> Result<Self> {
        Self::describe(program, path, &Nest::new(program.loop_at(path), false)?)
    }

    /// As [`find`](Self::find), but there may be statements just outside the loops that are summed over.
    pub fn find_fused(program: &Program, path: &Path) -> Result<Self> {
        Self::describe(program, path, &Nest::new(program.loop_at(path), true)?)
    }

    fn describe(program: &Program, path: &Path, nest: &Nest) -> Result<Self> {
        let statement = nest.statement;
        let Some(target) = statement.target() else { bail!("`{}` is not a store", statement.name) };
        let (accumulator, addends) = sum::split(statement)?;
        let element = program.buffer(target.buffer).element;
        ensure!(element.is_float() || (element.is_int() && element != Type::I1), "sums of {element} are not supported");
        check_terms(program, statement, target)?;
        let uses = Uses::new(nest);
        let (roles, products) = roles::assign(program, nest, &uses, target, &addends)?;
        let domain = Domain::new(nest)?;
        let axes = nest.loops.iter().zip(&roles).map(|(inner, &role)| domain.axis(inner, role));
        let axes = axes.collect::<Result<Vec<_>>>()?;
        roles::check_distinct(program, target, &axes)?;
        let conditions = |matrix: Matrix| domain.conditions(&axes, |role| matrix.depends_on(role));
        let found = Self {
            statement: statement.clone(),
            before: nest.before.clone(),
            after: nest.after.clone(),
            target: target.clone(),
            accumulator,
            products,
            preconditions: domain.preconditions(&axes)?,
            is_ragged: domain.is_ragged(&axes)?,
            conditions: [conditions(Matrix::Left)?, conditions(Matrix::Right)?, conditions(Matrix::Result)?],
            axes,
        };
        match nest.outer {
            Some(outer) => found.check_fused(program, nest, outer)?,
            None => found.check_rereads(program, path)?,
        }
        Ok(found)
    }

    /// The axes with this role, outermost first.
    pub fn axes_of(&self, role: Role) -> impl Iterator<Item = &Axis> {
        self.axes.iter().filter(move |axis| axis.role == role)
    }

    /// The product of the extents of the axes with this role, given a number for each variable from outside the nest.
    pub fn size(&self, role: Role, value: &dyn Fn(Var) -> i64) -> i64 {
        self.axes_of(role).fold(1, |size, axis| size.saturating_mul(axis.extent.evaluate(value).max(0)))
    }

    /// An element of the box takes part in the product just if none of these is negative there. A rectangle has none.
    pub fn conditions(&self, matrix: Matrix) -> &[Index] {
        &self.conditions[matrix as usize]
    }

    /// Whether `access` is inside its buffer throughout the box, even where the conditions fail.
    ///
    /// The nest itself reaches both ends of every axis. So it reaches the extremes of a subscript, unless that takes
    /// the ends of two coupled axes at once.
    pub fn stays_in_bounds(&self, access: &Access) -> bool {
        let coupled = || self.axes.iter().filter(|axis| axis.is_coupled);
        let is_reached = |index: &&Index| {
            let mut used = coupled().filter(|axis| index.uses(axis.var));
            used.next().is_none_or(|axis| index.stride(axis.var).is_some()) && used.next().is_none()
        };
        coupled().next().is_none() || access.indices().is_some_and(|indices| indices.iter().all(is_reached))
    }
}

impl Axis {
    /// A constant that the extent is never above, if it shows one.
    pub fn most_extent(&self) -> Option<i64> {
        self.extent.min_choices().iter().filter_map(Index::as_constant).min()
    }
}

/// Loops, and guards with no other branch, each of which is the whole body of the one before.
struct Nest<'a> {
    loops: Vec<&'a Loop>,
    guards: Vec<&'a Guard>,
    statement: &'a Arc<Statement>,
    /// How many loops are around `before` and `after`, if there are any such statements.
    outer: Option<usize>,
    before: Vec<Arc<Statement>>,
    after: Vec<Arc<Statement>>,
}

impl<'a> Nest<'a> {
    fn new(outermost: &'a Loop, may_fuse: bool) -> Result<Self> {
        let (mut loops, mut guards, mut body) = (vec![outermost], Vec::new(), &outermost.body[..]);
        let (mut outer, mut before, mut after) = (None, Vec::new(), Vec::new());
        let leaf = |node: &Node| if let Node::Statement(statement) = node { Some(statement.clone()) } else { None };
        let statement = loop {
            if may_fuse && outer.is_none() && body.len() > 1 && body.iter().filter_map(leaf).count() + 1 == body.len() {
                (outer, before) = (Some(loops.len()), body.iter().map_while(leaf).collect());
                after = body[before.len()..].iter().filter_map(leaf).collect();
                body = &body[before.len()..=before.len()];
            }
            body = match body {
                [Node::Statement(statement)] => break statement,
                [Node::Loop(inner)] => {
                    loops.push(inner);
                    &inner.body
                }
                [Node::Guard(guard)] if guard.bodies[1].is_empty() => {
                    guards.push(guard);
                    &guard.bodies[0]
                }
                _ => bail!("the loop `{}` does not hold exactly one loop or statement", loops[loops.len() - 1].name),
            };
        };
        ensure!(loops.len() >= 3, "a matrix product has at least 3 loops, and this nest has {}", loops.len());
        ensure!(loops.len() <= MOST_LOOPS, "the nest is over the limit of {MOST_LOOPS} loops in a contraction");
        for (depth, inner) in loops.iter().enumerate() {
            let is_marked = depth == 0 && inner.mode == Mode::Contraction;
            let is_free = is_marked || matches!(inner.mode, Mode::Serial | Mode::Independent);
            ensure!(is_free, "the loop `{}` has been scheduled already", inner.name);
            ensure!(inner.locals.is_empty(), "the loop `{}` has buffers of its own", inner.name);
        }
        Ok(Self { loops, guards, statement, outer, before, after })
    }
}

/// Checks that each term can be worked out for a whole tile at once.
fn check_terms(program: &Program, statement: &Statement, target: &Access) -> Result {
    let written = program.buffer(target.buffer);
    for term in &statement.terms {
        let ty = match term {
            Term::Index(_) | Term::Holds(_) => continue,
            Term::Constant(attr) => attr.ty().unwrap_or(Type::INDEX),
            Term::Outer(_, ty) => *ty,
            Term::Load(access, _) => {
                let read = program.buffer(access.buffer);
                let overlaps = written.overlaps.contains(&access.buffer);
                ensure!(!overlaps, "`{}` may share memory with `{}`, which is written", read.name, written.name);
                read.element
            }
            Term::Apply(operation, _) => {
                // A tile has elements that the nest never works out, and they must be harmless.
                let is_harmless = operation.info.has(Traits::Elementwise) && operation.info.has(Traits::Pure);
                ensure!(is_harmless, "`{}` cannot be applied to a whole tile", operation.info.name());
                operation.result
            }
        };
        let fits = matches!(ty.width(), Some(1 | 8 | 16 | 32 | 64)) && ty.is_int_or_index();
        ensure!(fits || [Type::F16, Type::BF16, Type::F32, Type::F64].contains(&ty), "a tile cannot hold {ty}");
    }
    Ok(())
}
