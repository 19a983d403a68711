//! Simplifying expressions by what the loops and guards around them say.
//!
//! ```text
//! for io in 0..64 step 8                    for io in 0..64 step 8
//!   for i in io..min(io + 8, 64)              for i in io..io + 8
//!     if i >= 0                                 S: b[i] = a[i]
//!       S: b[i] = a[i mod 64]
//! ```

use std::sync::Arc;

use tegula_ir::Attr;
use tegula_sets::{Atom, Index, Set, Var};

use crate::region::Scope;
use crate::tree::{Condition, Guard, Loop, Mode, Node, Path, Program, Statement, Term, Variable};

pub(super) fn simplify(program: &mut Program) {
    let mut domain = Set::default();
    let sizes = program.variables.iter().enumerate().filter(|(_, kind)| matches!(kind, Variable::Size(..)));
    sizes.for_each(|(number, _)| domain.require(&Var(number as u32).into()));
    let facts = Facts { scope: Scope::around(program, &Path::default()), domain };
    program.body = facts.nodes(std::mem::take(&mut program.body));
}

/// What holds at one place. The scope is quick and copes with nests of `min` and `max`; the set is exact.
#[derive(Clone)]
struct Facts {
    scope: Scope,
    domain: Set,
}

impl Facts {
    fn nodes(&self, nodes: Vec<Node>) -> Vec<Node> {
        let simplified = nodes.into_iter().flat_map(|node| match node {
            Node::Loop(inner) => Vec::from_iter(self.repeat(inner)),
            Node::Guard(guard) => self.guard(guard),
            Node::Statement(mut statement) => {
                self.statement(Arc::make_mut(&mut statement));
                vec![Node::Statement(statement)]
            }
        });
        simplified.collect()
    }

    fn repeat(&self, mut inner: Loop) -> Option<Node> {
        if inner.mode == Mode::Contraction {
            return Some(inner.into());
        }
        (inner.lower, inner.upper) = (self.index(&inner.lower), self.index(&inner.upper));
        if self.is_natural(&(inner.lower.clone() - inner.upper.clone())) {
            return None;
        }
        let mut inside = self.clone();
        inside.scope.enter(&inner);
        inside.domain.require_steps(inner.var, &inner.lower, &inner.upper, inner.step);
        inner.body = inside.nodes(inner.body);
        (!inner.body.is_empty()).then(|| inner.into())
    }

    fn guard(&self, Guard { conditions, bodies: [yes, no], location }: Guard) -> Vec<Node> {
        let Some(conditions) = self.conditions(&conditions) else { return self.nodes(no) };
        if conditions.is_empty() {
            return self.nodes(yes);
        }
        let (mut holding, mut failing) = (self.clone(), self.clone());
        conditions.iter().for_each(|condition| condition.restrict(&mut holding.domain));
        failing.domain.require_any(&conditions.iter().flat_map(Condition::failures).collect::<Vec<_>>());
        let bodies = [holding.nodes(yes), failing.nodes(no)];
        if bodies.iter().all(Vec::is_empty) {
            Vec::new()
        } else {
            vec![Node::Guard(Guard { conditions, bodies, location })]
        }
    }

    fn statement(&self, statement: &mut Statement) {
        statement.map_indices(&|index| self.index(index));
        for term in &mut statement.terms {
            if let Term::Holds(conditions) = term {
                *term = match self.conditions(conditions) {
                    Some(left) if !left.is_empty() => Term::Holds(left),
                    outcome => Term::Constant(Attr::bool(outcome.is_some())),
                };
            }
        }
    }

    /// Those of the conditions that are left to test, unless they cannot all hold.
    fn conditions(&self, conditions: &[Condition]) -> Option<Vec<Condition>> {
        let (mut known, mut left) = (self.clone(), Vec::new());
        for condition in conditions {
            let condition = Condition { index: known.index(&condition.index), ..*condition };
            if !condition.failures().all(|failure| known.is_natural(&(-failure - 1))) {
                condition.restrict(&mut known.domain);
                left.push(condition);
            }
        }
        (left.is_empty() || !known.domain.is_empty()).then_some(left)
    }

    fn is_natural(&self, index: &Index) -> bool {
        index
            .as_constant()
            .map_or_else(|| self.scope.is_at_most(&0.into(), index) || self.domain.implies(index), |it| it >= 0)
    }

    fn index(&self, index: &Index) -> Index {
        let compound = index.terms().iter().filter(|(atom, _)| !matches!(atom, Atom::Var(_)));
        rejoin(compound.fold(index.clone(), |sum, (atom, times)| sum + (self.atom(atom) - atom.clone()) * *times))
    }

    fn atom(&self, atom: &Atom) -> Index {
        match atom {
            Atom::Var(var) => (*var).into(),
            Atom::Min(choices) => Index::least(self.contenders(choices, 1)),
            Atom::Max(choices) => Index::greatest(self.contenders(choices, -1)),
            Atom::Quotient(dividend, divisor) => self.divide(self.index(dividend), *divisor).0,
            Atom::Remainder(dividend, divisor) => self.divide(self.index(dividend), *divisor).1,
        }
    }

    /// The choices that may be the least, after multiplying by `sign`.
    fn contenders(&self, choices: &[Index], sign: i64) -> Vec<Index> {
        let beats = |winner: &Index, loser: &Index| self.is_natural(&((loser.clone() - winner.clone()) * sign));
        let mut kept: Vec<Index> = Vec::new();
        for choice in choices.iter().map(|choice| self.index(choice)) {
            if !kept.iter().any(|other| beats(other, &choice)) {
                kept.retain(|other| !beats(&choice, other));
                kept.push(choice);
            }
        }
        kept
    }

    /// The quotient and the remainder.
    fn divide(&self, dividend: Index, divisor: i64) -> (Index, Index) {
        let (quotient, remainder) = (dividend.clone().floor_div(divisor), dividend.clone().modulo(divisor));
        let only_value = |index: &Index| {
            let range = self.domain.range(index)?;
            range.least.filter(|_| range.least == range.greatest)
        };
        if let Some(quotient) = only_value(&quotient) {
            return (quotient.into(), dividend - Index::from(quotient) * divisor);
        }
        // A range may be loose where there are strides, but a proof is not.
        let expected = dividend.offset().rem_euclid(divisor);
        let excess = remainder.clone() - expected;
        let is_fixed = self.domain.implies(&-excess.clone()) && self.domain.implies(&excess);
        (quotient, if is_fixed { expected.into() } else { remainder })
    }
}

/// Turns `4 * (x floordiv 4) + x mod 4` back into `x`.
fn rejoin(index: Index) -> Index {
    let whole = index.terms().iter().find_map(|(atom, times)| {
        let Atom::Remainder(dividend, divisor) = atom else { return None };
        let (quotient, scaled) = (Atom::Quotient(dividend.clone(), *divisor), times.checked_mul(*divisor)?);
        index
            .terms()
            .contains(&(quotient.clone(), scaled))
            .then(|| index.clone() + (dividend.clone() - atom.clone()) * *times - Index::from(quotient) * scaled)
    });
    whole.map_or(index, rejoin)
}
