//! Keeping the accesses wide in a kernel that wraps its rows around, as Triton's matmul tutorial does:
//!
//! ```text
//! rows = (block * 128 + range(128)) % M
//! ```
//!
//! If `M` is a multiple of 16, each 16 rows are neighbours, unless the dividend is negative: -16 % 16 is 0, and -15 % 16 is
//! -15. No analysis can exclude that, since the product may overflow. So where only an overflow or a negative divisor
//! could make the first row negative, the kernel checks it once, and stops if it is.

use rustc_hash::{FxHashMap, FxHashSet};
use tegula_dialects::arith::{self, Build, IntPredicate};
use tegula_dialects::simt::Hint;
use tegula_dialects::{ptx, tile};
use tegula_ir::limits::recurse;
use tegula_ir::{Builder, Definition, Folded, Ir, Op, Result, Traits, Value, pass};

use crate::analysis::{AxisMap, BlockFacts};

/// The largest constant that counts blocks or their rows. A larger factor may be a hash's, which is meant to overflow.
const FACTOR_LIMIT: i64 = 1 << 16;

const MESSAGE: &str = "a block's first index is negative, so its remainders are not consecutive";

/// Makes a kernel check that a block's first index is not negative, where that shows that the signed remainders which
/// address memory are consecutive.
#[pass("simt-guard-remainders")]
pub(super) fn guard_remainders(ir: &mut Ir) -> Result {
    let facts = ir.analysis::<BlockFacts>();
    let mut finder = Finder { ir, facts: &facts, counts: FxHashMap::default() };
    let guarded: Vec<(Op, Value)> =
        ir.all::<arith::RemSI>().into_iter().filter_map(|op| Some((op, finder.start_to_check(op)?))).collect();
    for (op, start) in guarded {
        let b = &mut Builder::before(ir, op);
        let zero = b.zero(b.ty(start));
        let condition = b.cmpi(IntPredicate::Sge, start, zero);
        b.build(ptx::Require { condition, message: MESSAGE.to_owned() });
        let dividend = b.value(Hint { least: Some(0), ..Hint::new(b.operands(op)[0]) });
        b.set_operand(op, 0, dividend);
    }
    Ok(())
}

struct Finder<'a> {
    ir: &'a Ir,
    facts: &'a BlockFacts,
    counts: FxHashMap<Value, bool>,
}

impl Finder<'_> {
    /// The first index of the remainder's dividend, if checking it would make accesses wider.
    fn start_to_check(&mut self, op: Op) -> Option<Value> {
        let (ir, arith::RemSI { lhs: mut line, rhs }) = (self.ir, self.ir.get(op)?);
        while let Some(map) = AxisMap::of(ir, line) {
            line = map.source;
        }
        let sum: arith::AddI = ir.def(line)?;
        let parts = |start, steps| Some((ir.def::<tile::Splat>(start)?.value, steps));
        let (start, steps) = parts(sum.lhs, sum.rhs).or_else(|| parts(sum.rhs, sum.lhs))?;
        // A multiple leaves room for the steps, so the sum is negative only if its start is.
        let (steps, room) = (self.facts.of(steps).range(), self.facts.of(start).divisibility());
        let follows_start = *steps.start() >= 0 && steps.end().unsigned_abs() < room;
        let would_help = !self.is_natural(start) && self.facts.of(rhs).divisibility() > 1;
        (follows_start && would_help && self.counts_blocks(start) && reaches_address(ir, op)).then_some(start)
    }

    fn is_natural(&self, value: Value) -> bool {
        *self.facts.of(value).range().start() >= 0
    }

    /// Whether only an overflow or a negative divisor can make the scalar negative.
    fn counts_blocks(&mut self, value: Value) -> bool {
        if let Some(constant) = self.ir.constant_int(value) {
            return (0..=FACTOR_LIMIT).contains(&constant);
        } else if let Some(&known) = self.counts.get(&value) {
            return known;
        }
        let counts = self.is_natural(value)
            || self
                .terms(value)
                .is_some_and(|terms| terms.into_iter().all(|term| recurse(|| self.counts_blocks(term))));
        self.counts.insert(value, counts);
        counts
    }

    /// The values whose signs decide that of `value`.
    fn terms(&self, value: Value) -> Option<Vec<Value>> {
        let ir = self.ir;
        let op = match ir.definition(value) {
            Definition::Result(op, _) => op,
            Definition::Argument(block, _) => {
                let counters = ir.as_loop(ir.parent_op(ir.terminator(block))?)?.counters(ir);
                let Folded::Value(first) = counters.into_iter().find(|counter| counter.variable == value)?.lower else {
                    return None;
                };
                return Some(vec![first]);
            }
        };
        macro_rules! is {
            ($($name:ident)|+) => { $(ir.is::<arith::$name>(op))||+ };
        }
        // A division that was made total gives the dividend the sign of a divisor of -1.
        let is_sign = |factor: Value| self.facts.of(factor).range() == (-1..=1);
        match *ir.operands(op) {
            [x, y] if is!(MulI) => Some([x, y].into_iter().filter(|&factor| !is_sign(factor)).collect()),
            [x, y] if is!(AddI | MinSI | MaxSI) => Some(vec![x, y]),
            [x, y] if is!(ShLI) && *self.facts.of(y).range().end() <= FACTOR_LIMIT.ilog2().into() => Some(vec![x]),
            [x, _] if is!(DivSI | RemSI | ShRSI) => Some(vec![x]),
            [x] if is!(ExtSI) || ir.is::<Hint>(op) => Some(vec![x]),
            _ => None,
        }
    }
}

/// Whether arithmetic leads from the op to the offset of a pointer, with no promise of contiguity on the way.
fn reaches_address(ir: &Ir, op: Op) -> bool {
    let (mut seen, mut pending) = (FxHashSet::default(), vec![op]);
    while let Some(op) = pending.pop() {
        if ir.is::<tile::Offset>(op) {
            return true;
        }
        let is_promised = |&user: &Op| ir.get::<Hint>(user).is_some_and(|hint| hint.contiguity.is_some());
        let users = ir.results(op).flat_map(|result| ir.users(result)).filter(|user| !is_promised(user));
        pending.extend(users.filter(|&user| ir.has(user, Traits::NoEffects) && seen.insert(user)));
    }
    false
}
