//! Contractions with a factor that comes from the buffer that they write.
//!
//! Blocks run in any order, so such a factor must be read from a copy. That keeps the nest's meaning if it never reads
//! an element after writing it, as when a triangular matrix is multiplied in place:
//!
//! ```text
//!                                                 for k in 1..n, j in 0..m
//! for i in 0..n, j in 0..m, k in i + 1..n           b_before[k - 1, j] = b[k, j]
//!   b[i, j] = b[i, j] + a[k, i] * b[k, j]   =>    for i in 0..n, j in 0..m, k in i + 1..n
//!                                                   b[i, j] = b[i, j] + a[k, i] * b_before[k - 1, j]
//! ```

use std::sync::Arc;

use tegula_ir::{Diagnostic, Name, Result, bail, ensure};
use tegula_sets::{Index, Var};

use super::{Axis, Contraction};
use crate::tree::{
    Access, Action, Buffer, Condition, Guard, Loop, Mode, Node, Path, Program, Statement, Storage, Term, TermId,
};

impl Contraction {
    /// Whether a factor reads the buffer that is written. [Contracting](crate::steps::Step::Contract) copies it first.
    pub fn is_in_place(&self) -> bool {
        self.rereads().next().is_some()
    }

    /// Refuses a contraction that [is in place](Self::is_in_place).
    pub fn require_separate(&self, program: &Program) -> Result {
        ensure!(!self.is_in_place(), "a factor reads `{}`, which is written", program.buffer(self.target.buffer).name);
        Ok(())
    }

    fn rereads(&self) -> impl Iterator<Item = (TermId, &Access)> {
        (0..).map(TermId).zip(&self.statement.terms).filter_map(|(id, term)| match term {
            Term::Load(access, _) if access.buffer == self.target.buffer && id != self.accumulator => {
                Some((id, access))
            }
            _ => None,
        })
    }

    /// Checks that the factors see only what the buffer held before the nest at `path`, and that this can be copied.
    pub(super) fn check_rereads(&self, program: &Program, path: &Path) -> Result {
        let name = program.buffer(self.target.buffer).name;
        for (_, access) in self.rereads() {
            if let Some(carrier) = self.flow_into(program, path, access) {
                let (statement, carrier) = (self.statement.name, carrier.name);
                bail!("there is a flow dependence on `{name}` from `{statement}` to a factor, carried by `{carrier}`");
            }
            ensure!(self.stays_in_bounds(access), "the part of `{name}` that a factor reads is no box");
            self.copied_axes(access).into_iter().try_for_each(|axis| room_for(program, path, axis).map(drop))?;
        }
        Ok(())
    }

    /// A loop in an earlier iteration of which the element that `read` names may have been written.
    fn flow_into(&self, program: &Program, path: &Path, read: &Access) -> Option<&Axis> {
        let (Some(written), Some(read)) = (self.target.indices(), read.indices()) else { return self.axes.first() };
        let later = |var: Var| if self.axes.iter().any(|axis| axis.var == var) { Var(!var.0) } else { var };
        let mut pairs = program.domain(&innermost(program, path));
        pairs.intersect(&pairs.clone(), &later);
        for (written, read) in written.into_iter().zip(read) {
            pairs.require_zero(&(read.substitute(&|var| Some(later(var).into())) - written.clone()));
        }
        self.axes.iter().find(|axis| {
            let gap = Index::from(later(axis.var)) - axis.var;
            let is_carried = !pairs.implies(&-gap.clone());
            pairs.require_zero(&gap);
            is_carried
        })
    }

    /// The axes that `access` uses, in the order of its subscripts.
    fn copied_axes(&self, access: &Access) -> Vec<&Axis> {
        let indices = access.indices().unwrap_or_default();
        let dimension = |axis: &Axis| indices.iter().rposition(|index| index.uses(axis.var));
        let mut axes: Vec<&Axis> = self.axes.iter().filter(|axis| dimension(axis).is_some()).collect();
        axes.sort_by_key(|axis| dimension(axis));
        axes
    }

    /// Puts a nest that copies each factor that is read in place before the one at `path`, and gives that one's new path.
    pub(crate) fn separate(&self, program: &mut Program, path: &Path) -> Result<Path> {
        if !self.is_in_place() {
            return Ok(path.clone());
        }
        let (mut statement, mut path) = (self.statement.clone(), path.clone());
        for (id, access) in self.rereads() {
            let axes = self.copied_axes(access);
            let sizes = axes.iter().map(|axis| room_for(program, &path, axis)).collect::<Result<_>>()?;
            let Buffer { name, element, .. } = *program.buffer(access.buffer);
            let name = unused_name(program, &format!("{name}_before"));
            let copy =
                program.add_buffer(Buffer { name, element, sizes, storage: Storage::Local, overlaps: Vec::new() });
            program.adopt_around(&path, [copy]);
            let positions = axes.iter().map(|axis| (Index::from(axis.var) - axis.lower.clone()).floor_div(axis.step));
            let copied = Access::new(copy, positions);
            let load = Term::Load(copied.clone(), statement.location.clone());
            let terms = vec![std::mem::replace(&mut Arc::make_mut(&mut statement).terms[id.0 as usize], load)];
            let action = Action::Store(copied, TermId(0));
            let nest = self.over(&axes, Statement { name, terms, action, location: statement.location.clone() });
            program.siblings_mut(&path).insert(path.position(), nest);
            path.0.last_mut().expect("a path to a loop is not empty").1 += 1;
        }
        let inside = innermost(program, &path);
        *program.node_mut(&inside) = Node::Statement(statement);
        Ok(path)
    }

    /// A nest that runs `statement` throughout `axes`, if the contraction runs at all.
    fn over(&self, axes: &[&Axis], statement: Statement) -> Node {
        let location = statement.location.clone();
        let nest = axes.iter().rev().fold(statement.into(), |body, axis| {
            let Axis { name, var, step, .. } = **axis;
            let (lower, upper) = (axis.lower.clone(), axis.lower.clone() + axis.extent.clone() * step);
            let (mode, location) = (Mode::Independent, location.clone());
            Loop { name, var, lower, upper, step, mode, locals: Vec::new(), body: vec![body], location }.into()
        });
        if self.preconditions.is_empty() {
            return nest;
        }
        let conditions = self.preconditions.iter().cloned().map(Condition::non_negative).collect();
        Node::Guard(Guard { conditions, bodies: [vec![nest], Vec::new()], location })
    }
}

/// The path of the statement inside the perfect nest at `path`.
fn innermost(program: &Program, path: &Path) -> Path {
    let inward = |path: &Path| (!program.node(path).bodies().is_empty()).then(|| path.child(0, 0));
    std::iter::successors(Some(path.clone()), inward).last().expect("there is the first")
}

/// A size, in symbols alone, for a dimension with a place for each value of `axis`.
fn room_for(program: &Program, path: &Path, axis: &Axis) -> Result<Index> {
    let is_fixed = |extent: &Index| extent.vars().into_iter().all(|var| program.is_symbol(var));
    let room = axis.extent.min_choices().into_iter().find(is_fixed);
    let room = room.or_else(|| program.range(path, &axis.extent)?.greatest.map(Index::from));
    let room = room.ok_or_else(|| Diagnostic::new(format!("nothing outside all loops bounds `{}`", axis.name)))?;
    Ok(Index::greatest([room, 0.into()]))
}

/// `wanted`, with a number after it if a buffer or a statement has that name.
fn unused_name(program: &Program, wanted: &str) -> Name {
    let numbered = (2..).map(|number| Name::from(format!("{wanted}{number}").as_str()));
    let is_free = |name: &Name| program.find_buffer(*name).is_err() && program.find_statement(*name).is_err();
    std::iter::once(Name::from(wanted)).chain(numbered).find(is_free).expect("there are only so many names")
}
