//! Solves the subscripts of a read for the loops around it, so that its adjoint can gather rather than scatter.
//!
//! | The subscript | is `x` when | for each | if |
//! |---|---|---|---|
//! | `i` | `i = x` | | `i` is in range |
//! | `2i + k - 1` | `i = (x - k + 1) / 2` | `k` | that divides, and is in range |
//! | `8i + k`, with `k < 8` | `i = x / 8` and `k = x mod 8` | | `i` is in range |
//! | `i floordiv 4` | `i = 4x + r` | `r < 4` | `i` is in range |
//!
//! In the expressions here a dimension is an *unknown*: a loop's index, or its quotient or remainder by a number. The
//! symbols are the subscripts' values, and then the read's operands.

use tegula_dialects::graph::{Read, Reduce};
use tegula_ir::AffineOperator::{Add, CeilDiv, FloorDiv, Mod, Mul};
use tegula_ir::{AffineExpr, Ir};

use crate::nest::{Loop, is_fixed};
use crate::sizes::Size;

/// What the dynamic size of a reduction counts as, beside static ones.
const LIKELY_SIZE: i64 = 16;

#[derive(Clone)]
pub(crate) enum Unknown {
    /// The remainder of a loop that is not divided.
    Absent,
    /// It takes each value in turn.
    Free,
    Solved(AffineExpr),
}

/// The turns of some loops in which a read is at one place.
pub(crate) struct Inverse {
    /// For each loop, what its index is divided by. It is 1 if the index is whole.
    pub(crate) divisors: Vec<i64>,
    /// The quotient of each loop's index, and then each remainder.
    pub(crate) unknowns: Vec<Unknown>,
    /// The solved unknowns. Each depends only on earlier ones and on free ones.
    pub(crate) order: Vec<usize>,
    /// Each of these must be zero.
    pub(crate) zeros: Vec<AffineExpr>,
}

/// A multiple of each unknown, and the rest.
struct Linear {
    factors: Vec<i64>,
    rest: AffineExpr,
}

impl Linear {
    fn unknowns(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.factors.len()).filter(|&unknown| self.factors[unknown] != 0)
    }

    /// What the multiples of `chosen` add up to, if the whole is `total`.
    fn leaves(&self, total: AffineExpr, chosen: &[usize]) -> AffineExpr {
        let others = self.unknowns().filter(|unknown| !chosen.contains(unknown));
        others.fold(total, |left, unknown| left - AffineExpr::Dim(unknown) * self.factors[unknown]) - self.rest.clone()
    }
}

struct Solver<'a> {
    ir: &'a Ir,
    read: &'a Read,
    loops: &'a [Loop],
    inverse: Inverse,
}

/// The inverse of a composed read, unless it is a gather or a scatter would do less work.
pub(crate) fn invert(ir: &Ir, read: &Read, loops: &[Loop]) -> Option<Inverse> {
    let count = loops.len();
    let unknowns = [vec![Unknown::Free; count], vec![Unknown::Absent; count]].concat();
    let inverse = Inverse { divisors: vec![1; count], unknowns, order: Vec::new(), zeros: Vec::new() };
    let mut solver = Solver { ir, read, loops, inverse };
    read.map.results().iter().for_each(|expr| solver.divide(expr));
    let linear = |expr| {
        let mut sum = Linear { factors: vec![0; 2 * count], rest: 0.into() };
        solver.collect(expr, 1, &mut sum).map(|()| sum)
    };
    let subscripts: Vec<Linear> = read.map.results().iter().map(linear).collect::<Option<_>>()?;
    solver.solve_all(&subscripts)
}

impl Solver<'_> {
    fn loop_of(&self, expr: &AffineExpr) -> Option<usize> {
        let AffineExpr::Dim(operand) = expr else { return None };
        self.loops.iter().position(|it| it.index == self.read.indices[*operand])
    }

    /// Splits each index that `expr` divides by a number into a quotient and a remainder.
    fn divide(&mut self, expr: &AffineExpr) {
        let AffineExpr::Binary(operator, sides) = expr else { return };
        let divided =
            self.loop_of(&sides.0).filter(|&it| matches!(operator, FloorDiv | Mod) && !self.loops[it].is_ragged);
        if let Some((position, divisor)) = divided.zip(sides.1.as_constant()) {
            self.inverse.divisors[position] = divisor;
            self.inverse.unknowns[self.loops.len() + position] = Unknown::Free;
        }
        self.divide(&sides.0);
        self.divide(&sides.1);
    }

    /// `expr` in symbols, if no loop changes it.
    fn fixed(&self, expr: &AffineExpr) -> Option<AffineExpr> {
        match expr {
            AffineExpr::Dim(operand) => {
                let symbol = AffineExpr::Symbol(self.read.map.results().len() + operand);
                is_fixed(self.ir, self.read.indices[*operand]).then_some(symbol)
            }
            AffineExpr::Binary(operator, sides) => {
                Some(AffineExpr::binary(*operator, self.fixed(&sides.0)?, self.fixed(&sides.1)?))
            }
            _ => Some(expr.clone()),
        }
    }

    /// Adds `expr` times `scale` to `sum`, if it is linear in the unknowns.
    fn collect(&self, expr: &AffineExpr, scale: i64, sum: &mut Linear) -> Option<()> {
        if let Some(fixed) = self.fixed(expr) {
            sum.rest = sum.rest.clone() + fixed * scale;
            return Some(());
        }
        let (divisors, count) = (&self.inverse.divisors, self.loops.len());
        let mut add = |unknown: usize, factor: i64| {
            sum.factors[unknown] = sum.factors[unknown].checked_add(factor).filter(|&it| it != i64::MIN)?;
            Some(())
        };
        let AffineExpr::Binary(operator, sides) = expr else {
            let position = self.loop_of(expr)?;
            add(position, scale.checked_mul(divisors[position])?)?;
            return add(count + position, if divisors[position] == 1 { 0 } else { scale });
        };
        let divided =
            || self.loop_of(&sides.0).filter(|&it| divisors[it] > 1 && sides.1.as_constant() == Some(divisors[it]));
        match operator {
            FloorDiv => add(divided()?, scale),
            Mod => add(count + divided()?, scale),
            Add => self.collect(&sides.0, scale, sum).and_then(|()| self.collect(&sides.1, scale, sum)),
            Mul => self.collect(&sides.0, scale.checked_mul(sides.1.as_constant()?)?, sum),
            _ => None,
        }
    }

    /// How many values an unknown has, if that is static.
    fn static_size(&self, unknown: usize) -> Option<i64> {
        let (count, divisors) = (self.loops.len(), &self.inverse.divisors);
        match self.loops.get(unknown).map(|it| it.size) {
            None => Some(divisors[unknown - count]),
            Some(Size::Static(size)) => CeilDiv.apply(size, divisors[unknown]),
            Some(Size::Dynamic(_)) => None,
        }
    }

    /// What is solved for is not looped over, so the largest is best. Of equals, an index of the stage is.
    fn merit(&self, unknown: usize) -> (i64, bool) {
        let is_outer = !self.ir.is::<Reduce>(self.loops[unknown % self.loops.len()].owner);
        (self.static_size(unknown).unwrap_or(if is_outer { i64::MAX } else { LIKELY_SIZE }), is_outer)
    }

    fn solve_all(mut self, subscripts: &[Linear]) -> Option<Inverse> {
        let mut axes: Vec<usize> = (0..subscripts.len()).collect();
        axes.sort_by_key(|&axis| subscripts[axis].unknowns().count());
        // An unknown that one solution uses stays as it is, so there are no cycles.
        let (mut taken, mut has_test) = (Vec::new(), false);
        for axis in axes {
            let (subscript, place) = (&subscripts[axis], AffineExpr::Symbol(axis));
            let is_ragged = |unknown| self.loops.get(unknown).is_some_and(|it: &Loop| it.is_ragged);
            if subscript.unknowns().any(is_ragged) && subscript.unknowns().count() > 1 {
                return None;
            }
            let open: Vec<usize> = subscript.unknowns().filter(|unknown| !taken.contains(unknown)).collect();
            taken.extend(&open);
            if open.is_empty() {
                self.inverse.zeros.push(subscript.leaves(place, &[]));
                has_test = true;
            } else {
                self.solve(subscript, place, &open);
            }
        }
        // Every place would run the free loops, though few pass the test.
        let has_loop = self.inverse.unknowns.iter().any(|unknown| matches!(unknown, Unknown::Free));
        (!has_test || !has_loop).then_some(self.inverse)
    }

    fn solve(&mut self, subscript: &Linear, place: AffineExpr, open: &[usize]) {
        let best = open.iter().copied().max_by_key(|&unknown| self.merit(unknown)).expect("one is open");
        let are_digits = |&(high, low): &(usize, usize)| {
            let (base, size) = (subscript.factors[high], self.static_size(low));
            base > 1 && subscript.factors[low] == 1 && size.is_some_and(|size| size <= base)
        };
        let mut pairs = open.iter().flat_map(|&other| [(best, other), (other, best)]);
        if let Some((high, low)) = pairs.find(are_digits) {
            let (both, base) = (subscript.leaves(place, &[high, low]), subscript.factors[high]);
            self.settle(high, AffineExpr::binary(FloorDiv, both.clone(), base.into()));
            return self.settle(low, AffineExpr::binary(Mod, both, base.into()));
        }
        let factor = subscript.factors[best];
        let multiple = subscript.leaves(place, &[best]) * factor.signum();
        if factor.abs() > 1 {
            self.inverse.zeros.push(AffineExpr::binary(Mod, multiple.clone(), factor.abs().into()));
        }
        self.settle(best, AffineExpr::binary(FloorDiv, multiple, factor.abs().into()));
    }

    fn settle(&mut self, unknown: usize, solution: AffineExpr) {
        self.inverse.unknowns[unknown] = Unknown::Solved(solution);
        self.inverse.order.push(unknown);
    }
}
