//! Rough measures of a statement that hold on any machine.

use tegula_dialects::{arith, math};
use tegula_ir::{OpDef, OpInfo};
use tegula_sets::{Index, Var};

use crate::tree::{Access, Operation, Statement, Subscript, Term, TermId};

pub(super) fn divides_integers(operation: &Operation) -> bool {
    [arith::DivSI::INFO, arith::DivUI::INFO, arith::RemSI::INFO, arith::RemUI::INFO].contains(&operation.info)
}

/// What an op costs, in adds.
pub(super) fn weight(operation: &Operation) -> f64 {
    let is = |kinds: &[&OpInfo]| kinds.contains(&operation.info);
    if is(&[arith::DivF::INFO, math::Sqrt::INFO, math::Rsqrt::INFO]) || divides_integers(operation) {
        12.0
    } else if is(&[math::Fma::INFO, math::AbsF::INFO, math::Floor::INFO, math::Ceil::INFO]) {
        1.0
    } else if is(&[arith::MulF::INFO]) {
        // It mostly joins the add that follows.
        0.1
    } else if operation.info.dialect() == math::Fma::INFO.dialect() {
        30.0
    } else {
        1.0
    }
}

/// The arithmetic in `statement`, in adds.
pub(super) fn arithmetic(statement: &Statement) -> f64 {
    statement.terms.iter().map(|term| if let Term::Apply(operation, _) = term { weight(operation) } else { 0.0 }).sum()
}

pub(super) fn accesses<'a>(statement: &&'a Statement) -> impl Iterator<Item = &'a Access> + use<'a> {
    statement.loads().chain(statement.target())
}

/// The load in `statement` of what it stored when `var` was one less, as in a running sum or a Gauss-Seidel sweep.
pub(super) fn recurrence(statement: &Statement, var: Var) -> Option<TermId> {
    let target = statement.target().filter(|target| target.uses(var))?;
    // Most statements do not read another element of the buffer that they write.
    statement.loads().find(|load| load.buffer == target.buffer && *load != target)?;
    let earlier = target.indices()?.into_iter().map(|index| index.with(var, &(Index::from(var) - 1)));
    let previous = Access::new(target.buffer, earlier);
    let position = statement.terms.iter().position(|term| matches!(term, Term::Load(load, _) if *load == previous));
    position.map(|position| TermId(position as u32))
}

/// How well a loop over `var` suits the lanes of a vector: above zero if it mostly moves along memory.
pub(super) fn merit(statements: &[&Statement], var: Var, trips: f64) -> f64 {
    let moves = |subscript: &Subscript| subscript.as_affine().is_some_and(|index| index.uses(var));
    let of = |access: &Access| match access.subscripts.iter().position(moves) {
        None => 0.1,
        Some(first) if first + 1 == access.subscripts.len() => 1.0,
        Some(_) => -1.0,
    };
    let (sum, count) =
        statements.iter().flat_map(accesses).fold((0.0, 1.0), |(sum, n), each| (sum + of(each), n + 1.0));
    // A short loop leaves lanes empty.
    sum / count - 2.0 * (1.0 - trips / 8.0).max(0.0)
}
