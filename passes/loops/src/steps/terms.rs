//! Putting a statement together from the terms of others, with each term once.

use rustc_hash::FxHashMap;
use tegula_dialects::arith::{AddI, MulI};
use tegula_ir::{Location, OpDef, OpInfo, Type};
use tegula_sets::{Index, Var};

use crate::tree::{Access, Action, Operation, Statement, Subscript, Term, TermId};

/// The terms of a new statement.
#[derive(Default)]
pub(super) struct Terms {
    list: Vec<Term>,
    known: FxHashMap<Term, TermId>,
}

impl Terms {
    pub(super) fn count(&self) -> usize {
        self.list.len()
    }

    /// Adds a term whose operands are among these.
    pub(super) fn add(&mut self, term: Term) -> TermId {
        let key = match &term {
            Term::Load(access, _) => Term::Load(access.clone(), Location::Unknown),
            other => other.clone(),
        };
        *self.known.entry(key).or_insert_with(|| {
            self.list.push(term);
            TermId(self.list.len() as u32 - 1)
        })
    }

    /// Adds `index`, in which some variables stand for terms, unless one of those is in more than a sum.
    pub(super) fn add_index(&mut self, index: &Index, values: &[(Var, TermId)], location: &Location) -> Option<TermId> {
        let mut rest = index.clone();
        let mut parts = Vec::new();
        for &(var, term) in values.iter().filter(|(var, _)| index.uses(*var)) {
            let stride = index.stride(var)?;
            let factor = self.add(Term::Index(stride.into()));
            parts.push(if stride == 1 { term } else { self.apply(MulI::INFO, [term, factor], location) });
            rest = rest.with(var, &0.into());
        }
        if parts.is_empty() || rest.as_constant() != Some(0) {
            parts.push(self.add(Term::Index(rest)));
        }
        parts.into_iter().reduce(|sum, part| self.apply(AddI::INFO, [sum, part], location))
    }

    fn apply(&mut self, info: &'static OpInfo, operands: [TermId; 2], location: &Location) -> TermId {
        let operation = Operation { info, attrs: Vec::new(), result: Type::INDEX, location: location.clone() };
        self.add(Term::Apply(operation, operands.to_vec()))
    }

    /// The statement that acts as `original` does, whose terms went to `moved`. It has only the terms that it needs.
    pub(super) fn finish(self, original: &Statement, moved: &[TermId]) -> Statement {
        let mut action = original.action.clone();
        let mut is_used = vec![false; self.list.len()];
        for input in inputs(&mut action) {
            *input = moved[input.0 as usize];
            is_used[input.0 as usize] = true;
        }
        let mut list = self.list;
        for (position, term) in list.iter_mut().enumerate().rev() {
            if is_used[position] {
                operands(term).into_iter().for_each(|operand| is_used[operand.0 as usize] = true);
            }
        }
        let (mut terms, mut places) = (Vec::new(), Vec::new());
        for (term, is_used) in list.into_iter().zip(is_used) {
            places.push(TermId(terms.len() as u32));
            terms.extend(is_used.then(|| renumbered(term, &places)));
        }
        inputs(&mut action).into_iter().for_each(|input| *input = places[input.0 as usize]);
        Statement { name: original.name, terms, action, location: original.location.clone() }
    }
}

/// A term of another statement, whose earlier terms went to `moved`.
pub(super) fn renumbered(mut term: Term, moved: &[TermId]) -> Term {
    operands(&mut term).into_iter().for_each(|operand| *operand = moved[operand.0 as usize]);
    term
}

fn operands(term: &mut Term) -> Vec<&mut TermId> {
    match term {
        Term::Apply(_, operands) => operands.iter_mut().collect(),
        Term::Load(access, _) => computed(access).collect(),
        _ => Vec::new(),
    }
}

fn inputs(action: &mut Action) -> Vec<&mut TermId> {
    match action {
        Action::Store(access, value) => computed(access).chain([value]).collect(),
        Action::Opaque { inputs, .. } => inputs.iter_mut().map(|(_, term)| term).collect(),
    }
}

fn computed(access: &mut Access) -> impl Iterator<Item = &mut TermId> {
    access.subscripts.iter_mut().filter_map(|each| if let Subscript::Computed(term) = each { Some(term) } else { None })
}
