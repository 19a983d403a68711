//! What a fast-math permission lets two sides differ by.
//!
//! Each permission frees the rounding of some ops, and of no others. Where all of those happen to be exact, the sides
//! must still be equal. Elsewhere the tolerance is measured: both sides are run again with each free result *nudged* by
//! a few units in its last place, and may differ by as much as that moves them. So `(x + y) - y` may be far from `x`
//! when `y` is huge, while `x + 1e-20` may not pass for `x` at zero.

use fastrand::Rng;
use tegula_dialects::arith::{AddF, DivF, MulF, NegF, SubF, TruncF};
use tegula_dialects::{graph, math, tile};
use tegula_ir::interp::{Datum, Scalar};
use tegula_ir::{FloatKind, OpDef, OpInfo, Type, ops};

use super::instance::splat;
use crate::egraph::rule::{Flags, Step};

/// The largest nudge, in units of the last place of 1.
const LARGEST_NUDGE: u8 = 8;

/// Below this, the error of a product of `f64` may itself underflow, and so cannot be found.
const TINY: f64 = 1e-290;

/// The kinds of op that round.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rounding {
    Sum,
    Difference,
    Product,
    Quotient,
    Fused,
    Dot,
    Narrowing,
    Root,
    Function,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Exactness {
    Exact,
    Rounded,
    /// It overflowed or underflowed, so nothing bounds its error.
    OutOfRange,
}

/// Whether `flags` free any rounding.
pub(super) fn is_loose(flags: Flags) -> bool {
    frees_constants(flags) || flags.contains(Flags::CONTRACT)
}

/// Whether a constant on the right may be a rounded one, as `1.0 / K` is.
pub(super) fn frees_constants(flags: Flags) -> bool {
    !(flags & (Flags::REASSOC | Flags::ARCP | Flags::AFN)).is_empty()
}

/// For each step, how it rounds if `flags` free that.
pub(super) fn freed(steps: &[Step], flags: Flags) -> Vec<Option<Rounding>> {
    let is_added = |product| {
        let sums: &[&OpInfo] = ops![AddF, SubF, NegF];
        steps.iter().any(|step| match step {
            Step::Op { info, operands, .. } => sums.contains(info) && operands.contains(&product),
            _ => false,
        })
    };
    let mut free: Vec<Option<Rounding>> = Vec::new();
    for (position, step) in steps.iter().enumerate() {
        let Step::Op { info, ty, operands, .. } = step else {
            free.push(None);
            continue;
        };
        let is_free = |&rounding: &Rounding| match rounding {
            // It is one more rounding of a free result. To narrow anything else is the program's own wish.
            Rounding::Narrowing => flags.contains(Flags::REASSOC) && free[operands[0]].is_some(),
            _ if flags.contains(Flags::REASSOC) => true,
            Rounding::Product => flags.contains(Flags::CONTRACT) && is_added(position),
            Rounding::Quotient => flags.contains(Flags::ARCP),
            Rounding::Root | Rounding::Function => flags.contains(Flags::AFN),
            _ => false,
        };
        free.push(Rounding::of(info).filter(|_| ty.element().is_float()).filter(is_free));
    }
    free
}

impl Rounding {
    fn of(info: &'static OpInfo) -> Option<Self> {
        use math::*;
        static EXACT: &[&OpInfo] = ops![AbsF, Ceil, ClampF, CopySign, Floor, Round, RoundEven, Trunc];
        let known = [
            (AddF::INFO, Self::Sum),
            (SubF::INFO, Self::Difference),
            (MulF::INFO, Self::Product),
            (DivF::INFO, Self::Quotient),
            (Fma::INFO, Self::Fused),
            (tile::Dot::INFO, Self::Dot),
            (graph::Matmul::INFO, Self::Dot),
            (graph::Sum::INFO, Self::Dot),
            (TruncF::INFO, Self::Narrowing),
            (Sqrt::INFO, Self::Root),
        ];
        let may_round = info.is_inherent("fastmath") && info.dialect() != "arith" && !EXACT.contains(&info);
        known.iter().find(|known| known.0 == info).map(|known| known.1).or(may_round.then_some(Self::Function))
    }

    /// How far from exact one run of the op was.
    pub(super) fn exactness(self, operands: &[(Type, &Datum)], result: (Type, &Datum)) -> Exactness {
        let kind = format(result.0);
        let operands: Vec<Vec<f64>> = operands.iter().filter(|(ty, _)| ty.element().is_float()).map(numbers).collect();
        let at = |(lane, result): (usize, f64)| match self {
            Self::Dot => dot_exactness(operands.iter().flatten().copied(), result, kind),
            _ => {
                self.on_lane(&operands.iter().map(|lanes| lanes[lane % lanes.len()]).collect::<Vec<_>>(), result, kind)
            }
        };
        numbers(&result).into_iter().enumerate().map(at).max().unwrap_or(Exactness::Exact)
    }

    fn on_lane(self, operands: &[f64], result: f64, kind: FloatKind) -> Exactness {
        let adds = matches!(self, Self::Sum | Self::Difference | Self::Fused);
        // What comes of an infinity, a NaN or a zero is the same at any precision.
        let is_special = |x: f64| !x.is_finite() || x == 0.0 && !adds;
        let is_plain = |x: f64| is_special(x) || x.abs() == 1.0;
        let is_settled = match (self, operands.iter().any(|&x| is_special(x))) {
            (Self::Function, true) => is_plain(result),
            (Self::Function, false) => is_plain(result) && operands.iter().all(|&x| is_plain(x)),
            (_, has_special) => has_special,
        };
        if result.is_nan() || is_settled {
            return Exactness::Exact;
        }
        let is_tiny = |x: f64, kind: FloatKind| x.abs() < smallest_normal(kind).max(TINY);
        let underflows = match (self, operands) {
            (Self::Sum | Self::Difference, _) => false,
            (Self::Fused, &[a, b, _]) => a != 0.0 && b != 0.0 && is_tiny(a * b, kind),
            _ => is_tiny(result, kind) || operands.iter().any(|&x| x != 0.0 && is_tiny(x, FloatKind::F64)),
        };
        let is_sum = |a: f64, b: f64| a + b == result && result - a == b && result - b == a;
        let is_exact = match (self, operands) {
            _ if result.is_infinite() || underflows => return Exactness::OutOfRange,
            (Self::Sum, &[a, b]) => is_sum(a, b),
            (Self::Difference, &[a, b]) => is_sum(a, -b),
            (Self::Product, &[a, b]) => a.mul_add(b, -result) == 0.0,
            (Self::Quotient, &[a, b]) => result.mul_add(b, -a) == 0.0,
            (Self::Fused, &[a, b, c]) => a.mul_add(b, -(a * b)) == 0.0 && is_sum(a * b, c),
            (Self::Narrowing, &[a]) => a == result,
            (Self::Root, &[a]) => result.mul_add(result, -a) == 0.0,
            _ => false,
        };
        if is_exact { Exactness::Exact } else { Exactness::Rounded }
    }
}

/// A sum of products of small quarters is a whole number of sixteenths, and so is exact if it is small too.
fn dot_exactness(mut operands: impl Iterator<Item = f64>, result: f64, kind: FloatKind) -> Exactness {
    let are_short = operands.all(|x| !x.is_finite() || (x * 4.0).fract() == 0.0 && x.abs() < 256.0);
    match are_short && (!result.is_finite() || result.abs() * 16.0 < f64::from(kind.precision()).exp2()) {
        true => Exactness::Exact,
        false if result.is_infinite() => Exactness::OutOfRange,
        false => Exactness::Rounded,
    }
}

fn format(ty: Type) -> FloatKind {
    ty.element().float_kind().expect("only floats round")
}

pub(super) fn smallest_normal(kind: FloatKind) -> f64 {
    kind.decode(1 << (kind.precision() - 1))
}

/// The elements of a value, with poison as NaN.
pub(super) fn numbers(&(ty, datum): &(Type, &Datum)) -> Vec<f64> {
    datum.lanes().iter().map(|lane| lane.bits().map_or(f64::NAN, |bits| format(ty).decode(bits))).collect()
}

/// The bits of a number near this one, if it is a float.
pub(super) fn nudged(ty: Type, bits: u64, random: &mut Rng) -> u64 {
    let Some(kind) = ty.element().float_kind() else { return bits };
    let nudge = f64::from(random.u8(1..=LARGEST_NUDGE)) * (1.0 - f64::from(kind.precision())).exp2();
    kind.encode(kind.decode(bits) * if random.bool() { 1.0 + nudge } else { 1.0 - nudge })
}

/// What a free result is multiplied by: ones, or numbers near 1.
pub(super) fn factors(ty: Type, nudges: Option<&mut Rng>) -> Datum {
    let one = format(ty).encode(1.0);
    match nudges {
        Some(random) if ty.element() == ty => nudged(ty, one, random).into(),
        Some(random) => (0..ty.element_count().unwrap_or(1)).map(|_| Scalar::from(nudged(ty, one, random))).collect(),
        None => splat(ty, one),
    }
}
