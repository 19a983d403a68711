//! The facts of an op's result, from those of its operands.

use tegula_dialects::arith::{self, IntPredicate};
use tegula_dialects::{simt, tile};
use tegula_ir::{Ir, Op, OpDef, OpInfo, Traits, Type};

use super::facts::{Axis, Bounds, unit, whole, width};
use super::{AxisMap, Facts, is_pointer_rename};

/// Bounds that no type can hold, and that therefore stand for all its values.
const ANY: Bounds = (i128::MIN, i128::MAX);

/// Whether the type holds pointers, or integers narrow enough to have a range.
fn is_tracked(ty: Type) -> bool {
    let element = ty.element();
    tile::pointee(element).is_some() || (element.is_int_or_index() && matches!(element.width(), Some(1..=64)))
}

/// A value of which only the low bits are known.
pub(super) fn multiple(ty: Type, zeros: u32) -> Facts {
    if is_tracked(ty) { scattered(ty, ANY, zeros) } else { Facts::unknown(ty) }
}

/// An integer constant or splat.
pub(super) fn exactly(ty: Type, constant: i64) -> Facts {
    scattered(ty, (constant.into(), constant.into()), 0)
}

/// A value whose neighbours have nothing to do with each other.
fn scattered(ty: Type, bounds: Bounds, zeros: u32) -> Facts {
    Facts::new(ty, bounds, zeros, |_| Axis::default())
}

/// The counter of a loop, whose step is positive and whose value after the last still fits its type.
pub(super) fn induction(lower: &Facts, upper: &Facts, step: &Facts) -> Facts {
    if !is_tracked(lower.ty) {
        return Facts::unknown(lower.ty);
    }
    let (first, greatest) = (lower.bounds().0, Facts::unknown(lower.ty).bounds().1);
    let last = (upper.bounds().1 - 1).min(greatest - step.bounds().0.max(1));
    scattered(lower.ty, (first, last.max(first)), lower.zeros.min(step.zeros))
}

/// The one result of an op with no regions.
pub(super) fn result(ir: &Ir, op: Op, operands: &[&Facts]) -> Facts {
    let ty = ir.ty(ir.result(op));
    if ir.is::<simt::Window>(op) {
        return operands[0].clone();
    }
    if !is_tracked(ty) || !operands.iter().all(|operand| is_tracked(operand.ty)) {
        return Facts::unknown(ty);
    }
    if ir.has(op, Traits::Elementwise.with(Traits::NoEffects)) {
        let spread = |operand: &&Facts| match operand.axes.len() == ty.rank() {
            true => Facts::clone(operand),
            false => operand.splat(ty.with_element(operand.ty)),
        };
        return elementwise(ir, op, ty, &operands.iter().map(spread).collect::<Vec<_>>());
    }
    match operands {
        [] => source(ir, op, ty),
        [first, ..] => rearranged(ir, op, ty, first),
    }
}

fn source(ir: &Ir, op: Op, ty: Type) -> Facts {
    let most_programs = i128::from(i32::MAX);
    if let Some(constant) = ir.constant_int(ir.result(op)) {
        exactly(ty, constant)
    } else if let Some(tile::Range { start, .. }) = ir.get(op) {
        let (size, zeros) = (ty.shape()[0], start.trailing_zeros());
        let bounds = (start.into(), i128::from(start) + i128::from(size) - 1);
        Facts::new(ty, bounds, 0, |_| Axis { contiguity: whole(size), constancy: 0, zeros })
    } else if ir.is::<tile::ProgramId>(op) {
        scattered(ty, (0, most_programs - 1), 0)
    } else if ir.is::<tile::NumPrograms>(op) {
        scattered(ty, (1, most_programs), 0)
    } else {
        Facts::unknown(ty)
    }
}

/// The result of an op that may just move the elements of `source` about.
fn rearranged(ir: &Ir, op: Op, ty: Type, source: &Facts) -> Facts {
    let (bounds, zeros) = (source.bounds(), source.zeros);
    if ir.is::<tile::Splat>(op) {
        source.splat(ty)
    } else if let Some(hint) = ir.get(op) {
        hinted(ir, &hint, source)
    } else if let Some(map) = AxisMap::of(ir, ir.result(op)) {
        let axes = map.forward(&source.axes, |_| Axis { contiguity: 0, constancy: u32::MAX, zeros });
        Facts::new(ty, bounds, zeros, |axis| axes[axis])
    } else if ir.is::<tile::Reshape>(op) {
        // Runs along the last axis survive if they divide the rows of both shapes.
        let (from, to) = (source.ty.rank() - 1, ty.rank() - 1);
        let run = (source.ty.shape()[from] | ty.shape()[to]).trailing_zeros();
        Facts::new(ty, bounds, zeros, |axis| if axis == to { source.cut(from, run) } else { Axis::default() })
    } else if let Some(tile::Slice { offsets, .. }) = ir.get(op) {
        Facts::new(ty, bounds, zeros, |axis| {
            source.cut(axis, offsets[axis].trailing_zeros().min(whole(ty.shape()[axis])))
        })
    } else if ir.is::<tile::Extract>(op) || ir.is::<tile::Gather>(op) {
        scattered(ty, bounds, zeros)
    } else {
        Facts::unknown(ty)
    }
}

/// What is known of a value, and what is promised.
fn hinted(ir: &Ir, hint: &simt::Hint, x: &Facts) -> Facts {
    let promised = |list: &Option<Vec<i64>>, axis: usize| list.as_ref().map_or(0, |list| list[axis].trailing_zeros());
    let (least, greatest) = x.bounds();
    let bounds = (hint.least.map_or(least, |promised| i128::from(promised).clamp(least, greatest)), greatest);
    let zeros = if x.axes.is_empty() { x.zeros.max(promised(&hint.divisibility, 0)) } else { x.zeros };
    Facts::new(x.ty, bounds, zeros, |axis| {
        let (known, whole) = (x.axes[axis], whole(x.ty.shape()[axis]));
        let contiguity = known.contiguity.max(promised(&hint.contiguity, axis).min(whole));
        // The divisor is that of the runs that the author had in mind, which may be longer than those that are known here.
        let are_runs_known = (contiguity == whole && whole > 0) || ir.def::<tile::Load>(hint.source).is_some();
        let zeros = promised(&hint.divisibility, axis).min(if are_runs_known { 64 } else { contiguity + unit(x.ty) });
        let constancy = if contiguity > 0 { 0 } else { known.constancy.max(promised(&hint.constancy, axis)) };
        Axis { contiguity, constancy, zeros: known.zeros.max(zeros) }
    })
}

fn elementwise(ir: &Ir, op: Op, ty: Type, operands: &[Facts]) -> Facts {
    match operands {
        [x] if is_pointer_rename(ir, op) => Facts::new(ty, ANY, x.zeros, |axis| x.axes[axis]),
        [x] if ir.is::<tile::Cast>(op) => Facts::new(ty, ANY, x.zeros, |axis| repeating([x], axis)),
        [x, y] if ir.is::<tile::Offset>(op) => sum(x, &in_bytes(y, ty)),
        _ => arithmetic(ir.info(op), ir.get::<arith::CmpI>(op).map(|compare| compare.predicate), ty, operands),
    }
}

/// The result of an elementwise op on integers, which has a `predicate` if it compares them.
pub(crate) fn arithmetic(info: &OpInfo, predicate: Option<IntPredicate>, ty: Type, operands: &[Facts]) -> Facts {
    macro_rules! is {
        ($($name:ident)|+) => { $(info == arith::$name::INFO)||+ };
    }
    let plain = |bounds, zeros| Facts::new(ty, bounds, zeros, |axis| repeating(operands, axis));
    match operands {
        [x] if is!(ExtSI | TruncI | IndexCast) => resized(x, ty),
        [x] if is!(ExtUI | IndexCastUI) => zero_extended(x, ty),
        [x, y] if is!(AddI) => sum(x, y),
        [x, y] if is!(SubI) => sum(x, &negated(y)),
        [x, y] if is!(MulI) => product(x, y),
        [x, y] if is!(ShLI) => power_of_two(y).map_or_else(|| plain(ANY, x.zeros), |factor| product(x, &factor)),
        [x, y] if is!(ShRSI) || (is!(ShRUI) && is_natural(x)) => {
            power_of_two(y).map_or_else(|| plain(ANY, 0), |divisor| quotient(x, &divisor))
        }
        [x, y] if is!(DivSI | DivUI) && is_natural(x) && y.bounds().0 > 0 => quotient(x, y),
        [x, y] if is!(DivSI) && y.bounds().0 > 0 => plain(corners(x, y, |x, y| x / y), 0),
        [x, y] if is!(FloorDivSI) && y.bounds().0 > 0 => plain(corners(x, y, i128::div_euclid), 0),
        [x, y] if (is!(CeilDivSI) || (is!(CeilDivUI) && is_natural(x))) && y.bounds().0 > 0 => {
            plain(corners(x, y, |x, y| -(-x).div_euclid(y)), 0)
        }
        [_, y] if is!(DivUI) && y.bounds().0 > 0 => plain((0, ones(width(ty)) / y.bounds().0), 0),
        [_, y] if is!(ShRUI) && y.bounds().0 > 0 => plain((0, ones(width(ty)) >> y.bounds().0.min(64)), 0),
        [x, y] if is!(RemUI) || (is!(RemSI) && is_natural(x)) => remainder(x, y),
        [x, y] if is!(RemSI) => {
            let greatest = (y.bounds().1.max(-y.bounds().0) - 1).max(0);
            plain((x.bounds().0.max(-greatest), x.bounds().1.clamp(0, greatest)), x.zeros.min(y.zeros))
        }
        // With `true` as -1, "and" is the greater of two booleans and "or" the lesser.
        [x, y] if is!(MaxSI) || (is!(AndI) && width(ty) == 1) => plain(extreme(x, y, i128::max), x.zeros.min(y.zeros)),
        [x, y] if is!(MinSI) || (is!(OrI) && width(ty) == 1) => plain(extreme(x, y, i128::min), x.zeros.min(y.zeros)),
        [x, y] if is!(MinUI) && (is_natural(x) || is_natural(y)) => plain(below_either(x, y), x.zeros.min(y.zeros)),
        [x, y] if is!(MinUI | MaxUI) => plain(x.join(y).bounds(), x.zeros.min(y.zeros)),
        [x, y] if is!(AndI) => plain(below_either(x, y), x.zeros.max(y.zeros)),
        [x, y] if is!(OrI | XOrI) && is_natural(x) && is_natural(y) => {
            let bits = i128::BITS - (x.bounds().1 | y.bounds().1).leading_zeros();
            plain((0, ones(bits).min(x.bounds().1 + y.bounds().1)), x.zeros.min(y.zeros))
        }
        [x, y] if is!(OrI | XOrI) => plain(ANY, x.zeros.min(y.zeros)),
        [condition, x, y] if is!(Select) => {
            let either = x.join(y);
            Facts::new(ty, either.bounds(), either.zeros, |axis| either.cut(axis, condition.axes[axis].constancy))
        }
        [x, y] => predicate.map_or_else(|| plain(ANY, 0), |predicate| compared(predicate, x, y)),
        _ => plain(ANY, 0),
    }
}

/// What any elementwise op keeps: its result repeats where all its operands do.
fn repeating<'a>(operands: impl IntoIterator<Item = &'a Facts>, axis: usize) -> Axis {
    let constancy = operands.into_iter().map(|operand| operand.axes[axis].constancy).min();
    Axis { constancy: constancy.unwrap_or(0), ..Axis::default() }
}

fn is_natural(x: &Facts) -> bool {
    x.bounds().0 >= 0
}

fn ones(bits: u32) -> i128 {
    (1 << bits) - 1
}

/// The bounds of a number that, read as unsigned, is no greater than either.
fn below_either(x: &Facts, y: &Facts) -> Bounds {
    let greatest = [x, y].into_iter().filter(|limit| is_natural(limit)).map(|limit| limit.bounds().1).min();
    greatest.map_or(ANY, |greatest| (0, greatest))
}

fn extreme(x: &Facts, y: &Facts, pick: fn(i128, i128) -> i128) -> Bounds {
    (pick(x.bounds().0, y.bounds().0), pick(x.bounds().1, y.bounds().1))
}

/// The bounds of a function that is monotone in each operand.
fn corners(x: &Facts, y: &Facts, function: fn(i128, i128) -> i128) -> Bounds {
    let ((a, b), (c, d)) = (x.bounds(), y.bounds());
    let values = [function(a, c), function(a, d), function(b, c), function(b, d)];
    values.into_iter().fold((i128::MAX, i128::MIN), |(min, max), value| (min.min(value), max.max(value)))
}

/// Sign extension or truncation.
fn resized(x: &Facts, ty: Type) -> Facts {
    Facts::new(ty, x.bounds(), x.zeros, |axis| match width(ty) > width(x.ty) {
        true => counting(x, axis, x.unwrapped(axis)),
        false => x.axes[axis],
    })
}

fn zero_extended(x: &Facts, ty: Type) -> Facts {
    if is_natural(x) || width(ty) <= width(x.ty) {
        return resized(x, ty);
    }
    Facts::new(ty, (0, (1 << width(x.ty)) - 1), x.zeros, |axis| counting(x, axis, x.aligned(axis)))
}

/// The facts along an axis, where only runs of `contiguity` still count up.
fn counting(x: &Facts, axis: usize, contiguity: u32) -> Axis {
    Axis { contiguity, zeros: x.zeros_at(axis, contiguity), ..x.axes[axis] }
}

/// An offset as the pointers of type `ty` that it gives from null.
fn in_bytes(offset: &Facts, ty: Type) -> Facts {
    Facts::new(ty, ANY, offset.zeros + unit(ty), |axis| {
        let run = if width(offset.ty) >= 32 { offset.axes[axis].contiguity } else { offset.unwrapped(axis) };
        let along = counting(offset, axis, run);
        Axis { zeros: along.zeros + unit(ty), ..along }
    })
}

fn negated(x: &Facts) -> Facts {
    Facts::new(x.ty, (-x.bounds().1, -x.bounds().0), x.zeros, |axis| repeating([x], axis))
}

fn sum(x: &Facts, y: &Facts) -> Facts {
    Facts::new(x.ty, corners(x, y, |x, y| x + y), x.zeros.min(y.zeros), |axis| {
        let (a, b) = (x.axes[axis], y.axes[axis]);
        let contiguity = a.contiguity.min(b.constancy).max(a.constancy.min(b.contiguity));
        let zeros = x.zeros_at(axis, contiguity).min(y.zeros_at(axis, contiguity));
        Axis { contiguity, zeros, ..repeating([x, y], axis) }
    })
}

fn product(x: &Facts, y: &Facts) -> Facts {
    match (x.constant(), y.constant()) {
        (Some(1), _) => y.clone(),
        (_, Some(1)) => x.clone(),
        _ => Facts::new(x.ty, corners(x, y, |x, y| x * y), x.zeros + y.zeros, |axis| repeating([x, y], axis)),
    }
}

/// The positive factor that a constant shift stands for.
fn power_of_two(shift: &Facts) -> Option<Facts> {
    let factor = 1 << shift.constant().filter(|bits| (0..i128::from(width(shift.ty)) - 1).contains(bits))?;
    Some(scattered(shift.ty, (factor, factor), 0))
}

/// The length of runs in which `x` counts up without reaching a new multiple of `y`.
fn between_multiples(x: &Facts, y: &Facts, axis: usize) -> u32 {
    x.aligned(axis).min(y.axes[axis].constancy).min(y.zeros)
}

/// Division by a positive number, rounding down. Rounding towards zero breaks these runs: -4 / 4 is not -3 / 4.
fn quotient(x: &Facts, y: &Facts) -> Facts {
    let divisor = y.constant().filter(|divisor| divisor.count_ones() == 1);
    let zeros = divisor.map_or(0, |divisor| x.zeros.saturating_sub(divisor.trailing_zeros()));
    Facts::new(x.ty, corners(x, y, i128::div_euclid), zeros, |axis| Axis {
        constancy: repeating([x, y], axis).constancy.max(between_multiples(x, y, axis)),
        ..Axis::default()
    })
}

/// The remainder of a number that is not negative, or is read as unsigned.
fn remainder(x: &Facts, y: &Facts) -> Facts {
    let limits = [is_natural(x).then(|| x.bounds().1), is_natural(y).then(|| (y.bounds().1 - 1).max(0))];
    let bounds = limits.into_iter().flatten().min().map_or(ANY, |greatest| (0, greatest));
    Facts::new(x.ty, bounds, x.zeros.min(y.zeros), |axis| {
        let contiguity = between_multiples(x, y, axis);
        Axis { contiguity, zeros: x.zeros_at(axis, contiguity).min(y.zeros), ..repeating([x, y], axis) }
    })
}

fn equality(x: &Facts, y: &Facts, is_negated: bool) -> Bounds {
    let always = x.constant().is_some() && x.constant() == y.constant();
    let never = x.bounds().1 < y.bounds().0 || y.bounds().1 < x.bounds().0;
    let answer = -i128::from(always != is_negated);
    if always || never { (answer, answer) } else { ANY }
}

fn compared(predicate: IntPredicate, x: &Facts, y: &Facts) -> Facts {
    use IntPredicate::{Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
    let ty = x.ty.with_element(Type::I1);
    // Each order is `low < high` or its negation.
    let (low, high, is_negated) = match predicate {
        Slt | Ult => (x, y, false),
        Sge | Uge => (x, y, true),
        Sgt | Ugt => (y, x, false),
        Sle | Ule => (y, x, true),
        Eq | Ne => return Facts::new(ty, equality(x, y, predicate == Ne), 0, |axis| repeating([x, y], axis)),
    };
    let (always, never) = (low.bounds().1 < high.bounds().0, low.bounds().0 >= high.bounds().1);
    let is_decided = (always || never) && (predicate.is_signed() || (is_natural(x) && is_natural(y)));
    let answer = -i128::from(always != is_negated);
    Facts::new(ty, if is_decided { (answer, answer) } else { ANY }, 0, |axis| Axis {
        constancy: repeating([x, y], axis).constancy.max(between_multiples(low, high, axis)),
        ..Axis::default()
    })
}
