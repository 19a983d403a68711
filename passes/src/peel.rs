//! Loop peeling: one loop becomes two, which meet at a value of its counter.
//!
//! ```text
//! for %i = 0 to 10 step 4 { .. min(4, 10 - %i) .. }   =>   for %i = 0 to 8 step 4  { .. 4 .. }
//!                                                          for %i = 8 to 10 step 4 { .. 10 - %i .. }
//! ```

use std::collections::BTreeMap;

use tegula_dialects::affine;
use tegula_dialects::arith::{Build, IntPredicate, MaxUI, MinSI, RemUI, SubI};
use tegula_dialects::scf::For;
use tegula_ir::limits::recurse;
use tegula_ir::{AffineExpr, AffineOperator, Builder, Ir, Loop, Mapping, Op, Value, pass};

/// How many ops peeling may add to a function, besides four for each that it has. A nest may double at every level.
const GROWTH: usize = 1 << 18;

/// Splits the last, partial iteration off each `scf.for`, so that the step divides what the main loop covers.
///
/// Where the lower bound is a constant that is not negative, `min(step, upper - i)` is then simplified in both loops.
#[pass("scf-for-loop-peeling")]
pub fn peel_loops(
    ir: &mut Ir,
    /// Splits off the first iteration instead.
    #[default(false)]
    peel_front: bool,
    /// Leaves the loops inside an iteration that was split off.
    #[default(true)]
    skip_partial: bool,
) {
    let mut allowance = GROWTH + 4 * ir.walk(ir.root()).count();
    let mut pending = ir.all::<For>();
    pending.reverse();
    while let Some(op) = pending.pop() {
        let repeat: For = ir.get(op).expect("only loops are pending");
        let is_wanted =
            if peel_front { repeat.trip_count(ir).is_none_or(|trips| trips > 1) } else { has_partial(ir, &repeat) };
        if !is_wanted {
            continue;
        }
        let Some(left) = allowance.checked_sub(ir.walk(op).count()) else { return };
        allowance = left;
        let peeled = if peel_front { peel_first(ir, op, &repeat) } else { peel_last(ir, op, &repeat) };
        if !skip_partial {
            pending.extend(ir.walk(peeled).filter(|&inner| ir.is::<For>(inner)));
        }
    }
}

/// Whether the loop may have both whole iterations and a partial one.
fn has_partial(ir: &Ir, repeat: &For) -> bool {
    let [lower, upper, step] = [repeat.lower, repeat.upper, repeat.step].map(|value| ir.constant(value)?.as_bits());
    match (repeat.trip_count(ir), lower.zip(upper), step) {
        (Some(0 | 1), ..) | (.., Some(0 | 1)) => false,
        (_, Some((lower, upper)), Some(step)) => {
            let width = ir.ty(repeat.lower).width().unwrap_or(64);
            !tegula_ir::truncate(upper.wrapping_sub(lower), width).is_multiple_of(step)
        }
        _ => true,
    }
}

/// The counter's value after `trips` iterations, if it is a constant.
fn constant_counter(b: &mut Builder, repeat: &For, trips: u64) -> Option<Value> {
    let (lower, step) = (b.constant_int(repeat.lower)?, b.constant_int(repeat.step)?);
    let ty = b.ty(repeat.lower);
    Some(b.int(ty, lower.wrapping_add(step.wrapping_mul(trips as i64))))
}

/// `value` if the loop runs at all, and its lower bound if not, so that neither of its parts runs then.
fn if_it_runs(b: &mut Builder, repeat: &For, value: Value) -> Value {
    let runs = b.cmpi(if repeat.unsigned { IntPredicate::Ult } else { IntPredicate::Slt }, repeat.lower, repeat.upper);
    b.select(runs, value, repeat.lower)
}

/// Gives the loop of the first iteration.
fn peel_first(ir: &mut Ir, op: Op, repeat: &For) -> Op {
    let b = &mut Builder::before(ir, op);
    let split = repeat.trip_count(b).and_then(|_| constant_counter(b, repeat, 1)).unwrap_or_else(|| {
        let second = b.addi(repeat.lower, repeat.step);
        if_it_runs(b, repeat, second)
    });
    let first = b.clone_op(op, &mut Mapping::default());
    let inits = ir.results(first).to_vec();
    ir.update(first, |first: &mut For| first.upper = split);
    ir.update(op, |rest: &mut For| (rest.lower, rest.inits) = (split, inits));
    first
}

/// Gives the loop of the partial iteration.
fn peel_last(ir: &mut Ir, op: Op, repeat: &For) -> Op {
    let b = &mut Builder::before(ir, op);
    let split = repeat.trip_count(b).and_then(|trips| constant_counter(b, repeat, trips - 1)).unwrap_or_else(|| {
        // The step of a loop that does not run may be zero.
        let divisor = if b.constant_int(repeat.step).is_some_and(|step| step != 0) {
            repeat.step
        } else {
            let ty = b.ty(repeat.step);
            let one = b.int(ty, 1);
            b.value(MaxUI::new(repeat.step, one))
        };
        let length = b.subi(repeat.upper, repeat.lower);
        let excess = b.value(RemUI::new(length, divisor));
        let end = b.subi(repeat.upper, excess);
        if_it_runs(b, repeat, end)
    });
    let partial = Builder::after(ir, op).clone_op(op, &mut Mapping::default());
    ir.results(op).zip(ir.results(partial)).for_each(|(old, new)| ir.replace_uses(old, new));
    // From a negative lower bound, `upper - i` may wrap.
    if !repeat.unsigned && ir.constant_int(repeat.lower).is_some_and(|lower| lower >= 0) {
        replace_tile_sizes(ir, op, |_, _| repeat.step);
        replace_tile_sizes(ir, partial, |b, counter| b.subi(repeat.upper, counter));
    }
    let inits = ir.results(op).to_vec();
    ir.update(op, |main: &mut For| main.upper = split);
    ir.update(partial, |partial: &mut For| (partial.lower, partial.inits) = (split, inits));
    partial
}

/// Replaces each `min(step, upper - counter)` in a loop.
fn replace_tile_sizes(ir: &mut Ir, op: Op, size: impl Fn(&mut Builder, Value) -> Value) {
    let repeat: For = ir.get(op).expect("only loops are peeled");
    let counter = repeat.induction_variable(ir);
    let step = Sum::of(ir, repeat.step);
    let remaining = Sum::of(ir, repeat.upper).plus(-1, Sum::of(ir, counter));
    let is_size =
        |terms: Vec<Sum>| matches!(&*terms, [x, y] if [x, y] == [&step, &remaining] || [y, x] == [&step, &remaining]);
    for min in ir.walk(op).filter(|&inner| minimised(ir, inner).is_some_and(is_size)).collect::<Vec<_>>() {
        let size = size(&mut Builder::before(ir, min), counter);
        ir.replace(min, &[size]);
    }
}

/// What the op takes the least of.
fn minimised(ir: &Ir, op: Op) -> Option<Vec<Sum>> {
    if let Some(affine::Min { map, .. }) = ir.get(op) {
        let (dims, symbols) = ir.operands(op).split_at(map.dims());
        return map.results().iter().map(|term| Sum::of_affine(ir, term, dims, symbols)).collect();
    }
    let difference = |value| ir.def(value).map(|SubI { lhs, rhs, .. }| Sum::of(ir, lhs).plus(-1, Sum::of(ir, rhs)));
    let MinSI { lhs, rhs, .. } = ir.get(op)?;
    Some([lhs, rhs].map(|value| difference(value).unwrap_or_else(|| Sum::of(ir, value))).into())
}

/// The wrapping coefficient of each value, with `None` standing for the number 1.
#[derive(Default, PartialEq)]
struct Sum(BTreeMap<Option<Value>, i64>);

impl Sum {
    fn number(number: i64) -> Self {
        Self::default().plus(number, Self([(None, 1)].into()))
    }

    fn of(ir: &Ir, value: Value) -> Self {
        ir.constant_int(value).map_or_else(|| Self([(Some(value), 1)].into()), Self::number)
    }

    fn of_affine(ir: &Ir, expression: &AffineExpr, dims: &[Value], symbols: &[Value]) -> Option<Self> {
        let sum = |part: &AffineExpr| recurse(|| Self::of_affine(ir, part, dims, symbols));
        match expression {
            AffineExpr::Constant(number) => Some(Self::number(*number)),
            AffineExpr::Dim(position) => Some(Self::of(ir, dims[*position])),
            AffineExpr::Symbol(position) => Some(Self::of(ir, symbols[*position])),
            AffineExpr::Binary(AffineOperator::Add, terms) => Some(sum(&terms.0)?.plus(1, sum(&terms.1)?)),
            AffineExpr::Binary(AffineOperator::Mul, terms) => {
                Some(Self::default().plus(terms.1.as_constant()?, sum(&terms.0)?))
            }
            AffineExpr::Binary(..) => None,
        }
    }

    fn plus(mut self, factor: i64, other: Self) -> Self {
        for (term, coefficient) in other.0 {
            let total = self.0.entry(term).or_default();
            *total = total.wrapping_add(coefficient.wrapping_mul(factor));
        }
        self.0.retain(|_, coefficient| *coefficient != 0);
        self
    }
}
