//! Statements that fold a value into an element.
//!
//! ```text
//! y[i] = fma(a[i, j], x[j], y[i]) - b[j]
//! ```
//!
//! is a sum: the old `y[i]`, its *accumulator*, reaches the store through a *chain* of additions, and nothing else
//! reads it. If those may be reassociated, then the instances of the statement may run in any order.

use tegula_dialects::arith::{self, AtomicKind, FastMath, Overflow};
use tegula_dialects::math;
use tegula_ir::{AttrValue, OpDef, OpInfo};

use crate::tree::{Action, Operation, Statement, Subscript, Term, TermId};

/// The op of each kind of reduction.
static COMBINERS: [(&OpInfo, AtomicKind); 15] = [
    (arith::AddF::INFO, AtomicKind::AddF),
    (arith::MulF::INFO, AtomicKind::MulF),
    (arith::MaximumF::INFO, AtomicKind::MaximumF),
    (arith::MinimumF::INFO, AtomicKind::MinimumF),
    (arith::MaxNumF::INFO, AtomicKind::MaxNumF),
    (arith::MinNumF::INFO, AtomicKind::MinNumF),
    (arith::AddI::INFO, AtomicKind::AddI),
    (arith::MulI::INFO, AtomicKind::MulI),
    (arith::AndI::INFO, AtomicKind::AndI),
    (arith::OrI::INFO, AtomicKind::OrI),
    (arith::XOrI::INFO, AtomicKind::XOrI),
    (arith::MaxSI::INFO, AtomicKind::MaxS),
    (arith::MinSI::INFO, AtomicKind::MinS),
    (arith::MaxUI::INFO, AtomicKind::MaxU),
    (arith::MinUI::INFO, AtomicKind::MinU),
];

/// The other ops that add something to one of their operands, and which operand that is.
static ADDERS: [(&OpInfo, usize, AtomicKind); 3] = [
    (arith::SubF::INFO, 0, AtomicKind::AddF),
    (arith::SubI::INFO, 0, AtomicKind::AddI),
    (math::Fma::INFO, 2, AtomicKind::AddF),
];

/// How a statement folds a value into the element that it stores.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reduction {
    /// How values combine. It knows the [identity](AtomicKind::identity).
    pub kind: AtomicKind,
    /// The load of the element's old value.
    pub accumulator: TermId,
    /// The ops that take it to the stored value, in order. Each is the only user of the one before.
    pub chain: Vec<TermId>,
    /// Whether values may be folded in any order. Float sums and products need `reassoc` for that, and integer ones
    /// must not promise that they never wrap, since another order may.
    pub may_reorder: bool,
}

impl Reduction {
    /// The op that combines two partial results of `statement`, with the flags of the last op in the chain.
    pub fn combiner(&self, statement: &Statement) -> Operation {
        let Some(Term::Apply(last, _)) = self.chain.last().map(|&id| statement.term(id)) else {
            panic!("the reduction is this statement's")
        };
        let (info, _) = COMBINERS.iter().find(|(_, kind)| *kind == self.kind).expect("each kind has a combiner");
        Operation { info, ..last.clone() }
    }
}

impl Statement {
    /// The reduction that it is, if it is one.
    pub fn reduction(&self) -> Option<Reduction> {
        let Action::Store(target, stored) = &self.action else { return None };
        let is_old_value = |term: &Term| matches!(term, Term::Load(access, _) if access == target);
        let accumulator = TermId(self.terms.iter().position(is_old_value)? as u32);
        let (mut kind, mut chain, mut may_reorder, mut value) = (None, Vec::new(), true, accumulator);
        while value != *stored {
            let (user, position) = self.only_use(value)?;
            let Term::Apply(operation, _) = self.term(user) else { return None };
            let own = kind_of(operation, position).filter(|own| kind.is_none_or(|kind| kind == *own))?;
            (kind, may_reorder, value) = (Some(own), may_reorder && is_associative(operation, own), user);
            chain.push(user);
        }
        Some(Reduction { kind: kind?, accumulator, chain, may_reorder })
    }

    /// The term that uses `value` and the position among its operands, if there is just one such use.
    fn only_use(&self, value: TermId) -> Option<(TermId, usize)> {
        let mut found = None;
        for (user, term) in self.terms.iter().enumerate().skip(value.0 as usize + 1) {
            match term {
                Term::Load(access, _) if access.subscripts.contains(&Subscript::Computed(value)) => return None,
                Term::Apply(_, operands) => {
                    for (position, _) in operands.iter().enumerate().filter(|(_, operand)| **operand == value) {
                        if found.replace((TermId(user as u32), position)).is_some() {
                            return None;
                        }
                    }
                }
                _ => {}
            }
        }
        found
    }
}

/// How `operation` folds its other operands into the one at `position`.
fn kind_of(operation: &Operation, position: usize) -> Option<AtomicKind> {
    let adders = ADDERS.iter().filter(|adder| adder.1 == position).map(|&(info, _, kind)| (info, kind));
    COMBINERS.iter().copied().chain(adders).find(|(info, _)| *info == operation.info).map(|(_, kind)| kind)
}

fn is_associative(operation: &Operation, kind: AtomicKind) -> bool {
    let mut attrs = operation.attrs.iter().map(|(_, attr)| attr);
    match kind {
        AtomicKind::AddF | AtomicKind::MulF => {
            attrs.find_map(FastMath::from_attr).is_some_and(|flags| flags.contains(FastMath::REASSOC))
        }
        _ => attrs.find_map(Overflow::from_attr).is_none_or(|flags| flags == Overflow::NONE),
    }
}
