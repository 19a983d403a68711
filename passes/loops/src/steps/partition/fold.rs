//! Simplifying a statement in the steady part of a loop.
//!
//! Wrapping round a dynamic size is not affine, so it reaches the tree as ops: `a[select(r < 0, r + n, r)]`, with
//! `r = remsi(x - 1, n)`. Where `x - 1` is in `0..n`, the remainder is an expression, and so in turn is all that follows
//! from it, down to `a[x - 1]`.

use tegula_dialects::arith::{AddI, CmpI, IntPredicate, MaxSI, MinSI, RemSI, RemUI, Select, SubI};
use tegula_ir::{Attr, AttrValue, OpDef, Type};
use tegula_sets::Index;

use super::steady::Steady;
use crate::steps::terms::{Terms, renumbered};
use crate::tree::{Condition, Operation, Statement, Subscript, Term, TermId};

impl Steady<'_> {
    pub(super) fn statement(&self, original: &Statement) -> Statement {
        let mut statement = original.clone();
        statement.map_indices(&|index| self.index(index));
        let mut is_folded = vec![false; statement.terms.len()];
        for position in 0..statement.terms.len() {
            if let Some(term) = self.fold(&statement, &statement.terms[position], &is_folded) {
                (statement.terms[position], is_folded[position]) = (term, true);
            }
        }
        if !is_folded.contains(&true) {
            return statement;
        }
        let (mut terms, mut moved) = (Terms::default(), Vec::new());
        for term in &statement.terms {
            moved.push(terms.add(renumbered(term.clone(), &moved)));
        }
        terms.finish(&statement, &moved)
    }

    /// A simpler term, given which of those before it have become simpler.
    fn fold(&self, statement: &Statement, term: &Term, is_folded: &[bool]) -> Option<Term> {
        let has_changed = |id: &TermId| is_folded[id.0 as usize];
        match term {
            Term::Holds(conditions) => Some(self.holds(conditions)).filter(|simple| simple != term),
            Term::Apply(operation, operands) if operation.info == Select::INFO && has_changed(&operands[0]) => {
                let Term::Constant(condition) = statement.term(operands[0]) else { return None };
                Some(statement.term(operands[if condition.as_bits()? == 0 { 2 } else { 1 }]).clone())
            }
            Term::Apply(operation, operands) => {
                let [a, b] = operands[..] else { return None };
                let (lhs, rhs) = (as_index(statement.term(a))?, as_index(statement.term(b))?);
                if operation.info == RemSI::INFO || operation.info == RemUI::INFO {
                    return self.keeps_within(&lhs, &rhs).then_some(Term::Index(lhs));
                }
                operands.iter().any(has_changed).then(|| self.arithmetic(operation, lhs, rhs))?
            }
            Term::Load(access, location) => {
                let affine = |subscript: &Subscript| match subscript {
                    Subscript::Computed(id) if has_changed(id) => as_index(statement.term(*id)).map(Subscript::Affine),
                    _ => None,
                };
                let mut simple = access.clone();
                simple.subscripts.iter_mut().for_each(|each| *each = affine(each).unwrap_or_else(|| each.clone()));
                (simple != *access && self.has_distinct_elements(access.buffer))
                    .then(|| Term::Load(simple, location.clone()))
            }
            _ => None,
        }
    }

    fn arithmetic(&self, operation: &Operation, lhs: Index, rhs: Index) -> Option<Term> {
        let index = match operation.info {
            info if info == AddI::INFO => lhs + rhs,
            info if info == SubI::INFO => lhs - rhs,
            info if info == MinSI::INFO => self.index(&Index::least([lhs, rhs])),
            info if info == MaxSI::INFO => self.index(&Index::greatest([lhs, rhs])),
            info if info == CmpI::INFO => {
                let (_, predicate) = operation.attrs.iter().find(|(name, _)| name.as_str() == "predicate")?;
                let margin = match IntPredicate::from_attr(predicate)? {
                    IntPredicate::Slt => rhs - lhs - 1,
                    IntPredicate::Sle => rhs - lhs,
                    IntPredicate::Sgt => lhs - rhs - 1,
                    IntPredicate::Sge => lhs - rhs,
                    _ => return None,
                };
                return Some(self.holds(&[Condition::non_negative(margin)]));
            }
            _ => return None,
        };
        Some(Term::Index(index))
    }

    fn holds(&self, conditions: &[Condition]) -> Term {
        match self.conditions(conditions) {
            Some(left) if !left.is_empty() => Term::Holds(left),
            outcome => Term::Constant(Attr::bool(outcome.is_some())),
        }
    }
}

fn as_index(term: &Term) -> Option<Index> {
    match term {
        Term::Index(index) => Some(index.clone()),
        Term::Constant(number) if number.ty() == Some(Type::INDEX) => number.as_int().map(Index::from),
        _ => None,
    }
}
