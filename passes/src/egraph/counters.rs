//! Comparisons that a loop's bounds decide, such as the mask of a tile that is never cut short:
//!
//! ```text
//! for i in 0..n by 64, with n a multiple of 64:      i + range(64) < n      range(64) < n - i
//! for i in 0..n / 64:                                i * 64 + range(64) < n
//! ```
//!
//! Ranges cannot show these, since they relate two values. So the difference of the sides is written as a sum of
//! multiples of values, and each counter in it gives way to its bound.

use std::cell::Cell;

use smallvec::SmallVec;
use tegula_dialects::arith::{self, IntPredicate};
use tegula_ir::{Counter, Definition, Folded, Ir, Op, Value};

use super::domain::{counterpart, is, moves};
use super::known::{gcd, is_tracked, limits, predicate};
use super::rule::Known;

/// How many ops are looked at for one comparison.
const STEPS: u32 = 96;

/// The loop counter that a value is, if it is a signed one.
pub(super) fn counter_of(ir: &Ir, value: Value) -> Option<Counter> {
    let Definition::Argument(block, _) = ir.definition(value) else { return None };
    let counters = ir.as_loop(ir.block_owner(block)?)?.counters(ir);
    counters.into_iter().find(|counter| counter.variable == value && !counter.is_unsigned)
}

/// The result of `op` in every element, if it compares integers and a loop's bounds decide it.
pub(super) fn decide(ir: &Ir, op: Op, known: &dyn Fn(Value) -> Known) -> Option<bool> {
    use IntPredicate::{Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
    let predicate = predicate(ir.info(op), ir.attrs(op))?;
    let &[lhs, rhs] = ir.operands(op) else { return None };
    is_tracked(ir.ty(lhs)).then_some(())?;
    let prover = Prover { ir, known, steps: Cell::new(STEPS) };
    let (lhs, rhs) = (prover.sum(lhs), prover.sum(rhs));
    let difference = lhs.plus(&rhs, -1)?;
    difference.terms.iter().find(|term| counter_of(ir, term.0).is_some())?;
    if !predicate.is_signed() && !matches!(predicate, Eq | Ne) {
        (prover.least(&lhs)? >= 0 && prover.least(&rhs)? >= 0).then_some(())?;
    }
    let (least, greatest) = (prover.least(&difference)?, prover.greatest(&difference)?);
    let (always, never) = match predicate {
        Slt | Ult => (greatest < 0, least >= 0),
        Sle | Ule => (greatest <= 0, least > 0),
        Sgt | Ugt => (least > 0, greatest <= 0),
        Sge | Uge => (least >= 0, greatest < 0),
        Eq => (false, least > 0 || greatest < 0),
        Ne => (least > 0 || greatest < 0, false),
    };
    (always || never).then_some(always)
}

/// A constant plus multiples of values, in exact arithmetic. A tile stands for any one of its elements.
#[derive(Clone, Default)]
struct Sum {
    constant: i128,
    terms: SmallVec<[(Value, i128); 4]>,
    /// The bounds of what tiles add. Which of their elements is meant is not kept, so they never cancel.
    spread: (i128, i128),
}

impl Sum {
    fn constant(constant: i64) -> Self {
        Self { constant: constant.into(), ..Self::default() }
    }

    /// `self + other * factor`, unless a number overflows.
    fn plus(&self, other: &Self, factor: i128) -> Option<Self> {
        let add = |own: i128, other: i128| own.checked_add(other.checked_mul(factor)?).filter(|&sum| sum != i128::MIN);
        let (low, high) = if factor < 0 { (other.spread.1, other.spread.0) } else { other.spread };
        let spread = (add(self.spread.0, low)?, add(self.spread.1, high)?);
        let mut terms = self.terms.clone();
        for &(value, multiple) in &other.terms {
            let own = terms.iter().position(|term| term.0 == value).map_or(0, |position| terms.remove(position).1);
            terms.extend(Some((value, add(own, multiple)?)).filter(|term| term.1 != 0));
        }
        Some(Self { constant: add(self.constant, other.constant)?, terms, spread })
    }

    fn times(&self, factor: i128) -> Option<Self> {
        Self::default().plus(self, factor)
    }
}

struct Prover<'a> {
    ir: &'a Ir,
    known: &'a dyn Fn(Value) -> Known,
    steps: Cell<u32>,
}

impl Prover<'_> {
    fn step(&self) -> Option<()> {
        self.steps.get().checked_sub(1).map(|left| self.steps.set(left))
    }

    fn fixed(&self, value: Value) -> Option<i64> {
        Some((self.known)(value)).filter(|known| known.min == known.max).map(|known| known.min)
    }

    /// The value, read as signed. An op is looked through only if it does not wrap.
    fn sum(&self, value: Value) -> Sum {
        let (ty, known) = (self.ir.ty(value), (self.known)(value));
        let fits = |sum: &Sum| {
            self.least(sum).is_some_and(|least| least >= limits(ty).min.into())
                && self.greatest(sum).is_some_and(|greatest| greatest <= limits(ty).max.into())
        };
        if known.min == known.max {
            return Sum::constant(known.min);
        }
        self.exact(value).filter(fits).unwrap_or_else(|| match ty == ty.element() {
            true => Sum { terms: [(value, 1)].into_iter().collect(), ..Sum::default() },
            false => Sum { spread: (known.min.into(), known.max.into()), ..Sum::default() },
        })
    }

    /// What the value's op computes before it wraps.
    fn exact(&self, value: Value) -> Option<Sum> {
        let ir = self.ir;
        let op = ir.defining_op(value)?;
        let info = counterpart(ir.info(op));
        self.step().filter(|()| ir.operands(op).iter().all(|&operand| is_tracked(ir.ty(operand))))?;
        match *ir.operands(op) {
            [x] if moves(info) || is!(info, arith::ExtSI | arith::TruncI | arith::IndexCast) => Some(self.sum(x)),
            [x, y] if is!(info, arith::AddI) => self.sum(x).plus(&self.sum(y), 1),
            [x, y] if is!(info, arith::SubI) => self.sum(x).plus(&self.sum(y), -1),
            [x, y] if is!(info, arith::MulI) => {
                let (x, factor) = self.fixed(y).map(|factor| (x, factor)).or_else(|| Some((y, self.fixed(x)?)))?;
                self.sum(x).times(factor.into())
            }
            [x, y] if is!(info, arith::ShLI) => {
                let width = ir.ty(x).element().width()?;
                self.sum(x).times(1 << self.fixed(y).filter(|places| (0..width.into()).contains(places))?)
            }
            _ => None,
        }
    }

    fn least(&self, sum: &Sum) -> Option<i128> {
        self.greatest(&sum.times(-1)?)?.checked_neg()
    }

    fn greatest(&self, sum: &Sum) -> Option<i128> {
        let by_ranges =
            sum.terms.iter().try_fold(sum.constant.checked_add(sum.spread.1)?, |total, &(value, factor)| {
                let known = (self.known)(value);
                total.checked_add(factor.checked_mul(if factor < 0 { known.min } else { known.max }.into())?)
            });
        let by_bounds = sum.terms.iter().filter_map(|&(value, factor)| {
            let limit = self.limit(&counter_of(self.ir, value)?, factor)?;
            let mut rest = sum.clone();
            rest.terms.retain(|term| term.0 != value);
            self.greatest(&rest.plus(&limit, 1)?)
        });
        by_bounds.chain(by_ranges).min()
    }

    /// What a multiple of a counter never exceeds.
    fn limit(&self, counter: &Counter, factor: i128) -> Option<Sum> {
        self.step()?;
        let bound = |bound: &Folded| match bound {
            Folded::Value(value) => Some(self.sum(*value)),
            Folded::Constant(constant) => constant.as_int().map(Sum::constant),
        };
        let own = (self.known)(counter.variable);
        let mut limit = match factor {
            ..0 => bound(&counter.lower)?.times(factor)?,
            _ => {
                let whole = self.undivided(&counter.upper, factor).filter(|_| own.min >= 0);
                whole.or_else(|| bound(&counter.upper)?.times(factor))?.plus(&Sum::constant(-1), factor)?
            }
        };
        // The counter and the terms of its limit differ by a multiple of any divisor that they share.
        let divisor = |value, factor: i128| u128::from((self.known)(value).divisor).checked_mul(factor.unsigned_abs());
        let own = divisor(counter.variable, factor)?;
        let shared =
            limit.terms.iter().try_fold(own, |all, &(value, factor)| Some(gcd(all, divisor(value, factor)?)))?;
        let constant = limit.constant.checked_add(std::mem::take(&mut limit.spread).1)?;
        limit.constant = constant.checked_sub(constant.rem_euclid(i128::try_from(shared).ok()?.max(1)))?;
        Some(limit)
    }

    /// What `factor` times a positive quotient never exceeds, if the divisor divides `factor`.
    fn undivided(&self, quotient: &Folded, factor: i128) -> Option<Sum> {
        let Folded::Value(quotient) = quotient else { return None };
        let op = self.ir.defining_op(*quotient)?;
        let (info, &[dividend, by]) = (counterpart(self.ir.info(op)), self.ir.operands(op)) else { return None };
        let rounds_down =
            is!(info, arith::DivSI | arith::FloorDivSI) || (is!(info, arith::DivUI) && (self.known)(dividend).min >= 0);
        let by = i128::from(rounds_down.then(|| self.fixed(by))??);
        (by > 0 && factor % by == 0).then(|| self.sum(dividend).times(factor / by))?
    }
}
