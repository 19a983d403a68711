//! Expressions as affine maps, and as values.

use indexmap::IndexSet;
use tegula_dialects::affine::{self, Applied};
use tegula_dialects::arith::{Build, IntPredicate};
use tegula_dialects::memref::Dim;
use tegula_ir::{AffineExpr, AffineMap, AffineOperator, Attr, Builder, Point, Type, Value};
use tegula_sets::{Atom, Index};

use super::Emitter;
use super::bounds::is_varying_choice;
use super::statement::Computation;
use crate::tree::{Condition, Variable};

/// The operands of a map so far.
#[derive(Default)]
struct Operands {
    dims: IndexSet<Value>,
    symbols: IndexSet<Value>,
}

impl Emitter<'_> {
    /// A map with these results. Each `min` and `max` in them is worked out first, and is an operand.
    pub(super) fn applied(&mut self, b: &mut Builder, results: &[Index]) -> Applied {
        let mut operands = Operands::default();
        let results = results.iter().map(|index| self.expression(b, index, &mut operands)).collect();
        let Operands { dims, symbols } = operands;
        let map = AffineMap::new(dims.len(), symbols.len(), results);
        Applied { map, operands: dims.into_iter().chain(symbols).collect() }
    }

    fn expression(&mut self, b: &mut Builder, index: &Index, operands: &mut Operands) -> AffineExpr {
        let mut terms: Vec<&(Atom, i64)> = index.terms().iter().collect();
        terms.sort_by_key(|(atom, times)| (*times < 0, matches!(atom, Atom::Var(var) if self.symbols[var.0 as usize])));
        let sum = terms
            .into_iter()
            .fold(0.into(), |sum: AffineExpr, (atom, times)| sum + self.factor(b, atom, operands) * *times);
        sum + index.offset()
    }

    fn factor(&mut self, b: &mut Builder, atom: &Atom, operands: &mut Operands) -> AffineExpr {
        let is_symbol = match atom {
            Atom::Quotient(dividend, divisor) if dividend.offset() == divisor - 1 => {
                // Rounding up is kept as a sum that is rounded down, but as `ceildiv` it cannot wrap.
                let dividend = self.expression(b, &(dividend.clone() - dividend.offset()), operands);
                return AffineExpr::binary(AffineOperator::CeilDiv, dividend, (*divisor).into());
            }
            Atom::Quotient(dividend, divisor) | Atom::Remainder(dividend, divisor) => {
                let operator =
                    if matches!(atom, Atom::Quotient(..)) { AffineOperator::FloorDiv } else { AffineOperator::Mod };
                return AffineExpr::binary(operator, self.expression(b, dividend, operands), (*divisor).into());
            }
            Atom::Var(var) => self.symbols[var.0 as usize],
            Atom::Min(_) | Atom::Max(_) => !is_varying_choice(atom, &self.symbols),
        };
        let value = self.operand(b, atom);
        match is_symbol {
            true => AffineExpr::Symbol(operands.symbols.insert_full(value).0),
            false => AffineExpr::Dim(operands.dims.insert_full(value).0),
        }
    }

    /// The value of a variable, a `min` or a `max`.
    fn operand(&mut self, b: &mut Builder, atom: &Atom) -> Value {
        let size = match atom {
            Atom::Var(var) => match self.program.variables[var.0 as usize] {
                Variable::Loop => return *self.counters.get(var).expect("a loop's index is used only inside it"),
                Variable::Symbol(value) => return value,
                Variable::Size(source, axis) => Some((source, axis)),
            },
            _ if is_varying_choice(atom, &self.symbols) => {
                return self.shared(Computation::Index(atom.clone().into()), |this| this.choice(b, atom));
            }
            _ => None,
        };
        if let Some(&known) = self.fixed.get(atom) {
            return known;
        }
        let b = &mut b.at(Point::Before(self.start));
        let value = match size {
            Some((source, axis)) => {
                let index = self.constant(b, Attr::int(Type::INDEX, axis as i64));
                b.value(Dim { source, index })
            }
            None => self.choice(b, atom),
        };
        self.fixed.insert(atom.clone(), value);
        value
    }

    fn choice(&mut self, b: &mut Builder, atom: &Atom) -> Value {
        let Applied { map, operands } = self.applied(b, atom.operands());
        match atom {
            Atom::Min(_) => b.value(affine::Min { map, operands }),
            _ => b.value(affine::Max { map, operands }),
        }
    }

    pub(super) fn index(&mut self, b: &mut Builder, index: &Index) -> Value {
        match (index.terms(), index.offset()) {
            ([], constant) => self.constant(b, Attr::int(Type::INDEX, constant)),
            ([(atom @ (Atom::Var(_) | Atom::Min(_) | Atom::Max(_)), 1)], 0) => self.operand(b, atom),
            _ => self.shared(Computation::Index(index.clone()), |this| {
                let Applied { map, operands } = this.applied(b, std::slice::from_ref(index));
                b.value(affine::Apply { map, operands })
            }),
        }
    }

    /// An `i1` that says whether all the conditions hold.
    pub(super) fn holds(&mut self, b: &mut Builder, conditions: &[Condition]) -> Value {
        let Some((last, others)) = conditions.split_last() else { return self.constant(b, Attr::bool(true)) };
        self.shared(Computation::Holds(conditions.to_vec()), |this| match others {
            [] => this.comparison(b, last),
            _ => {
                let (lhs, rhs) = (this.holds(b, others), this.holds(b, std::slice::from_ref(last)));
                b.andi(lhs, rhs)
            }
        })
    }

    /// Compares what is added with what is taken away, since their difference could wrap.
    fn comparison(&mut self, b: &mut Builder, Condition { index, is_equality }: &Condition) -> Value {
        let added = index.terms().iter().filter(|(_, times)| *times > 0);
        let mut lhs = added.fold(Index::default(), |sum, (atom, times)| sum + Index::from(atom.clone()) * *times);
        let is_strict = !is_equality && index.offset() == -1;
        let offset = index.offset() + i64::from(is_strict);
        if offset > 0 {
            lhs = lhs + offset;
        }
        let rhs = lhs.clone() - index.clone() - i64::from(is_strict);
        let predicate = match (is_equality, is_strict) {
            (true, _) => IntPredicate::Eq,
            (_, true) => IntPredicate::Sgt,
            _ => IntPredicate::Sge,
        };
        let (lhs, rhs) = (self.index(b, &lhs), self.index(b, &rhs));
        b.cmpi(predicate, lhs, rhs)
    }
}
