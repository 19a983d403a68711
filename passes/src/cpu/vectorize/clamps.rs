//! Addresses that are consecutive except at the edges of an array, where a subscript is clamped, wrapped or mirrored.
//!
//! If a line is within bounds at both ends of a vector, it is in between. So a few scalar comparisons tell whether the
//! vector is clear of the edges, and only one that is not has its lanes' addresses worked out:
//!
//! ```text
//! a[min(max(i - 1, 0), n)]       if i - 1 >= 0 and i + 6 <= n { load from a[i - 1] } else { gather }
//! ```

use indexmap::IndexMap;
use tegula_dialects::arith::{self, Build as _, IntPredicate};
use tegula_dialects::llvm;
use tegula_ir::{Builder, Mapping, Op, Type, Value};

use super::strides::{Stride, transfer};
use super::widen::Widener;

/// The most ops that are followed back from an address.
const MOST_OPS: usize = 64;

/// A value that goes up by `step` from one lane to the next.
#[derive(Clone, Copy)]
struct Line {
    first: Value,
    step: i64,
}

/// An address whose lanes are consecutive if a scalar condition holds.
pub(super) struct Interior {
    /// The address of the first lane, if it does.
    pub(super) first: Value,
    pub(super) holds: Value,
    /// The ops that work the address out, in order, as far as they are not plainly linear.
    pub(super) ops: Vec<Op>,
}

impl Interior {
    /// Looks for conditions under which `address` goes up by `step` bytes. If there are none, what it emits is dead.
    pub(super) fn find(widener: &Widener, b: &mut Builder, address: Value, step: i64) -> Option<Self> {
        let holds = b.int(Type::I1, 1);
        let mut search = Search { widener, lines: IndexMap::new(), holds, budget: MOST_OPS };
        let Line { first, .. } = search.line(b, address).filter(|line| line.step == step)?;
        // The first or the last lane may be masked off, and so be poison.
        let holds = b.value(llvm::Freeze { operand: search.holds });
        Some(Self { first, holds, ops: search.lines.into_keys().collect() })
    }
}

struct Search<'a> {
    widener: &'a Widener<'a>,
    lines: IndexMap<Op, Line>,
    /// All that has been assumed so far.
    holds: Value,
    budget: usize,
}

impl Search<'_> {
    fn line(&mut self, b: &mut Builder, value: Value) -> Option<Line> {
        // A narrower value could wrap between the two ends.
        b.ty(value).width().filter(|&width| width == 64)?;
        let first = self.widener.scalars.get(value);
        match self.widener.strides.of(value) {
            _ if self.widener.is_uniform(value) => return Some(Line { first, step: 0 }),
            Stride::Linear(step) if self.widener.has_first_lane(value) => return Some(Line { first, step }),
            _ => {}
        }
        let op = b.defining_op(value).filter(|&op| b.regions(op).is_empty())?;
        if let Some(&known) = self.lines.get(&op) {
            return Some(known);
        }
        self.budget = self.budget.checked_sub(1)?;
        let line = match b.get(op) {
            Some(select) => self.select(b, &select)?,
            None => self.arithmetic(b, op)?,
        };
        self.lines.insert(op, line);
        Some(line)
    }

    fn arithmetic(&mut self, b: &mut Builder, op: Op) -> Option<Line> {
        let operands = b.operands(op).to_vec();
        let lines: Vec<Line> = operands.iter().map(|&operand| self.line(b, operand)).collect::<Option<_>>()?;
        match lines[..] {
            [left, right] if b.is::<arith::MinSI>(op) => Some(self.extreme(b, IntPredicate::Sle, left, right)),
            [left, right] if b.is::<arith::MaxSI>(op) => Some(self.extreme(b, IntPredicate::Sge, left, right)),
            [dividend, divisor] if b.is::<arith::RemSI>(op) || b.is::<arith::RemUI>(op) => {
                let zero = Line { first: b.zero(b.ty(divisor.first)), step: 0 };
                self.require(b, IntPredicate::Sge, dividend, zero);
                self.require(b, IntPredicate::Slt, dividend, divisor);
                Some(dividend)
            }
            _ => {
                let strides =
                    lines.iter().map(|line| if line.step == 0 { Stride::Uniform } else { Stride::Linear(line.step) });
                let strides: Vec<Stride> = strides.collect();
                let step = transfer(b, op, *strides.first()?, *strides.last()?)?.step()?;
                let mut mapping = Mapping::default();
                operands.iter().zip(&lines).for_each(|(&operand, line)| mapping.insert(operand, line.first));
                let copy = b.clone_op(op, &mut mapping);
                Some(Line { first: b.result(copy), step })
            }
        }
    }

    /// The one of two lines that `predicate` prefers.
    fn extreme(&mut self, b: &mut Builder, predicate: IntPredicate, left: Line, right: Line) -> Line {
        let (usual, other) = if is_likelier(right, left) { (right, left) } else { (left, right) };
        let ends = self.compare(b, predicate, usual, other);
        self.choose(b, ends, usual, other)
    }

    fn select(&mut self, b: &mut Builder, select: &arith::Select) -> Option<Line> {
        let condition = select.condition;
        let (yes, no) = (self.line(b, select.true_value)?, self.line(b, select.false_value)?);
        let arith::CmpI { predicate, lhs, rhs } = b.def(condition)?;
        use IntPredicate::{Sge, Sgt, Sle, Slt};
        matches!(predicate, Slt | Sle | Sgt | Sge).then_some(())?;
        let (lhs, rhs) = (self.line(b, lhs)?, self.line(b, rhs)?);
        let ends = self.compare(b, predicate, lhs, rhs);
        self.lines.insert(b.defining_op(condition)?, Line { first: ends[0], step: 0 });
        Some(self.choose(b, ends, yes, no))
    }

    /// Assumes that a condition, which is `ends` in the first and the last lane, picks the same line in all.
    fn choose(&mut self, b: &mut Builder, ends: [Value; 2], yes: Line, no: Line) -> Line {
        let is_no_usual = is_likelier(no, yes);
        let expected = if yes.step == no.step { ends[0] } else { b.int(Type::I1, (!is_no_usual).into()) };
        for end in ends {
            let agrees = b.cmpi(IntPredicate::Eq, end, expected);
            self.holds = b.andi(self.holds, agrees);
        }
        Line { first: b.select(expected, yes.first, no.first), step: if is_no_usual { no.step } else { yes.step } }
    }

    fn require(&mut self, b: &mut Builder, predicate: IntPredicate, left: Line, right: Line) {
        for end in self.compare(b, predicate, left, right) {
            self.holds = b.andi(self.holds, end);
        }
    }

    /// Compares two lines in the first lane and in the last.
    fn compare(&self, b: &mut Builder, predicate: IntPredicate, left: Line, right: Line) -> [Value; 2] {
        [0, self.widener.lanes - 1].map(|lane| {
            let [left, right] = [left, right].map(|Line { first, step }| {
                let distance = b.int(b.ty(first), step.wrapping_mul(lane));
                b.addi(first, distance)
            });
            b.cmpi(predicate, left, right)
        })
    }
}

/// Whether a subscript follows `line` inside an array, and `other` at its edge. A rise is likeliest, and then a fall.
fn is_likelier(line: Line, other: Line) -> bool {
    let rank = |line: Line| (line.step != 0, line.step);
    rank(line) > rank(other)
}
