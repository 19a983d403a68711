//! A statement's value as `accumulator ± a * b * .. ± ..`.

use tegula_dialects::arith::{AddF, AddI, FastMath, MulF, MulI, NegF, SubF, SubI};
use tegula_dialects::math::Fma;
use tegula_ir::{AttrValue, OpDef, Result, bail, ensure};

use crate::tree::{Action, Operation, Statement, Term, TermId};

/// The most terms that are looked at. Terms are shared, so a short statement can spell a huge sum.
const MOST_TERMS: usize = 64;

/// A product of any number of factors.
pub(super) struct Addend {
    pub(super) is_negated: bool,
    pub(super) factors: Vec<TermId>,
}

/// The load of the element that `statement` stores to, and all that is added to it.
pub(super) fn split(statement: &Statement) -> Result<(TermId, Vec<Addend>)> {
    let Action::Store(target, value) = &statement.action else { bail!("`{}` is not a store", statement.name) };
    let mut splitter = Splitter { statement, addends: Vec::new(), visited: 0, lacks: None };
    splitter.add(*value, false)?;
    let Splitter { mut addends, lacks, .. } = splitter;
    let is_target = |id: TermId| matches!(statement.term(id), Term::Load(access, _) if access == target);
    let position =
        addends.iter().position(|each| !each.is_negated && matches!(each.factors[..], [id] if is_target(id)));
    let is_whole = position.is_some() && addends.iter().any(|addend| addend.factors.len() > 1);
    let (Some(position), true) = (position, is_whole) else {
        match lacks {
            Some((name, flags)) => bail!("`{name}` lacks the fast-math flags `{flags}`, which `--fast-math` sets"),
            None => bail!("`{}` does not add a product to the element that it writes", statement.name),
        }
    };
    let accumulator = addends.remove(position).factors[0];
    let is_reused = addends.iter().flat_map(|addend| &addend.factors).any(|&id| needs(statement, id, accumulator));
    ensure!(!is_reused, "what `{}` adds depends on the sum so far", statement.name);
    Ok((accumulator, addends))
}

/// Whether working out `term` takes `input`.
fn needs(statement: &Statement, term: TermId, input: TermId) -> bool {
    let mut is_derived = Vec::with_capacity(statement.terms.len());
    for (position, each) in statement.terms.iter().enumerate() {
        let derived = position == input.0 as usize || inputs(each).any(|id| is_derived[id.0 as usize]);
        is_derived.push(derived);
    }
    is_derived[term.0 as usize]
}

/// The earlier terms that `term` is made from.
pub(super) fn inputs(term: &Term) -> impl Iterator<Item = TermId> {
    let (operands, subscripts) = match term {
        Term::Apply(_, operands) => (&operands[..], &[][..]),
        Term::Load(access, _) => (&[][..], &access.subscripts[..]),
        _ => (&[][..], &[][..]),
    };
    let computed = |subscript: &_| if let crate::tree::Subscript::Computed(id) = subscript { Some(*id) } else { None };
    operands.iter().copied().chain(subscripts.iter().filter_map(computed))
}

struct Splitter<'a> {
    statement: &'a Statement,
    addends: Vec<Addend>,
    visited: usize,
    /// The first op that was left whole for want of flags, and those flags.
    lacks: Option<(&'static str, &'static str)>,
}

impl<'a> Splitter<'a> {
    fn visit(&mut self, id: TermId) -> Result<Option<(&'a Operation, &'a [TermId])>> {
        self.visited += 1;
        ensure!(self.visited <= MOST_TERMS, "the sum is over the limit of {MOST_TERMS} terms in a contraction");
        let Term::Apply(operation, operands) = self.statement.term(id) else { return Ok(None) };
        Ok(Some((operation, operands)))
    }

    fn allows(&mut self, operation: &Operation, wanted: FastMath, spelling: &'static str) -> bool {
        let allows = !operation.result.is_float() || flags(operation).contains(wanted);
        self.lacks = self.lacks.or((!allows).then_some((operation.info.name(), spelling)));
        allows
    }

    fn may_reorder(&mut self, operation: &Operation) -> bool {
        self.allows(operation, FastMath::REASSOC | FastMath::CONTRACT, "reassoc,contract")
    }

    fn add(&mut self, id: TermId, is_negated: bool) -> Result {
        let mut factors = Vec::new();
        match self.visit(id)? {
            Some((op, &[a, b])) if (is::<AddF>(op) || is::<AddI>(op)) && self.may_reorder(op) => {
                return self.add(a, is_negated).and_then(|()| self.add(b, is_negated));
            }
            Some((op, &[a, b])) if (is::<SubF>(op) || is::<SubI>(op)) && self.may_reorder(op) => {
                return self.add(a, is_negated).and_then(|()| self.add(b, !is_negated));
            }
            Some((op, &[a])) if is::<NegF>(op) => return self.add(a, !is_negated),
            Some((op, &[a, b, sum])) if is::<Fma>(op) && self.allows(op, FastMath::REASSOC, "reassoc") => {
                self.add(sum, is_negated)?;
                [a, b].into_iter().try_for_each(|factor| self.multiply(op, factor, &mut factors))?;
            }
            Some((op, &[a, b])) if is_product(op) && self.allows(op, FastMath::CONTRACT, "contract") => {
                [a, b].into_iter().try_for_each(|factor| self.multiply(op, factor, &mut factors))?;
            }
            _ => factors.push(id),
        }
        self.addends.push(Addend { is_negated, factors });
        Ok(())
    }

    /// Appends the factors of `id`, an operand of the product `outer`.
    fn multiply(&mut self, outer: &Operation, id: TermId, factors: &mut Vec<TermId>) -> Result {
        let regroups = |op: &Operation| !op.result.is_float() || flags(op).contains(FastMath::REASSOC);
        match self.visit(id)? {
            Some((op, operands)) if is_product(op) && regroups(op) && regroups(outer) => {
                operands.iter().try_for_each(|&factor| self.multiply(op, factor, factors))
            }
            _ => {
                factors.push(id);
                Ok(())
            }
        }
    }
}

fn is<T: OpDef>(operation: &Operation) -> bool {
    operation.info.name() == T::INFO.name()
}

fn is_product(operation: &Operation) -> bool {
    is::<MulF>(operation) || is::<MulI>(operation)
}

fn flags(operation: &Operation) -> FastMath {
    let attr = operation.attrs.iter().find(|(name, _)| name.as_str() == "fastmath");
    attr.and_then(|(_, attr)| FastMath::from_attr(attr)).unwrap_or(FastMath::NONE)
}
