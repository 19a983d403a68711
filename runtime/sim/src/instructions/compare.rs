//! Comparisons and selections.

use super::integer::number;
use super::lanewise::{binary, general, infallible};
use super::rounding::{Format, Rounding};
use crate::decode::{Action, Statement, action};
use crate::error::Parsed;
use crate::machine::lanes;
use crate::syntax::Form;
use crate::types::Type::{self, *};

const PLAIN: &[Type] = &[B16, B32, B64, U16, U32, U64, S16, S32, S64, F32, F64];
const COMPARED: &[Type] = &[B16, B32, B64, U16, U32, U64, S16, S32, S64, F32, F64, F16, F16x2, BF16, BF16x2];

/// The outcomes for which a comparison is true.
#[derive(Clone, Copy)]
struct Relation(u8);

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

impl Relation {
    fn named(name: &str, ty: Type) -> Option<Self> {
        let (is_bits, is_unsigned) = (matches!(ty, B16 | B32 | B64), matches!(ty, U16 | U32 | U64));
        let (name, unordered) = match (name, name.strip_suffix('u')) {
            (_, Some(name)) if ty.is_float() => (name, UNORDERED),
            _ => (name, 0),
        };
        let outcomes = match name {
            "eq" => EQUAL,
            "ne" => LESS | GREATER,
            _ if is_bits => return None,
            "lt" => LESS,
            "le" => LESS | EQUAL,
            "gt" => GREATER,
            "ge" => GREATER | EQUAL,
            "lo" if is_unsigned => LESS,
            "ls" if is_unsigned => LESS | EQUAL,
            "hi" if is_unsigned => GREATER,
            "hs" if is_unsigned => GREATER | EQUAL,
            "num" if ty.is_float() && unordered == 0 => LESS | EQUAL | GREATER,
            "nan" if ty.is_float() && unordered == 0 => UNORDERED,
            _ => return None,
        };
        Some(Self(outcomes | unordered))
    }

    #[inline(always)]
    fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        let has = |outcome: u8| self.0 & outcome != 0;
        let (less, equal, greater) = (a < b, a == b, a > b);
        less & has(LESS) | equal & has(EQUAL) | greater & has(GREATER) | !(less | equal | greater) & has(UNORDERED)
    }
}

/// A comparison, and how it is combined with a further predicate.
#[derive(Clone, Copy)]
struct Comparison {
    relation: Relation,
    ty: Type,
    flushes: bool,
    combine: Option<fn(bool, bool) -> bool>,
}

impl Comparison {
    /// Compares element `index` of `a` and `b`.
    fn holds(self, a: u64, b: u64, index: u32) -> bool {
        let (element, format) = (self.ty.element(), Format::of(self.ty));
        let [a, b] = [a, b].map(|bits| element.extend(bits >> (16 * index)));
        let value = |bits| format.value(if self.flushes { format.flush(bits) } else { bits });
        match element.is_float() {
            true => self.relation.holds(value(a), value(b)),
            false => self.relation.holds(number(element, a), number(element, b)),
        }
    }

    fn combined(self, holds: bool, other: bool) -> bool {
        self.combine.map_or(holds, |combine| combine(holds, other))
    }
}

/// `setp` and `set`.
pub(super) fn compare(statement: &mut Statement) -> Parsed<Action> {
    let results = [U16, S16, U32, S32, F32, F16, F16x2, BF16, BF16x2];
    let result = (statement.name == "set").then(|| statement.ty(&results)).transpose()?;
    let ty = statement.ty(COMPARED)?;
    statement.require(if ty.element() == BF16 { 90 } else { 0 })?;
    let relation = statement.take_with(|name| Relation::named(name, ty));
    let relation = relation.ok_or_else(|| statement.error(format_args!("needs a comparison that {ty} has")))?;
    let combine = statement.choose::<fn(bool, bool) -> bool>(&[
        ("and", |a, b| a & b),
        ("or", |a, b| a | b),
        ("xor", |a, b| a ^ b),
    ]);
    let flushes = matches!(ty.element(), F32 | F16) && statement.take("ftz");
    let comparison = Comparison { relation, ty, flushes, combine };
    if let Some(result) = result {
        return set(statement, comparison, result);
    }
    let types = [Pred, ty, ty];
    match ty {
        _ if flushes || combine.is_some() || matches!(statement.peek(), Some(Form::Pair(_))) => {
            predicates(statement, comparison)
        }
        B32 | U32 => binary(statement, types, move |a: u32, b| relation.holds(a, b)),
        S32 => binary(statement, types, move |a: i32, b| relation.holds(a, b)),
        F32 => binary(statement, types, move |a: f32, b| relation.holds(a, b)),
        B64 | U64 => binary(statement, types, move |a: u64, b| relation.holds(a, b)),
        S64 => binary(statement, types, move |a: i64, b| relation.holds(a, b)),
        F64 => binary(statement, types, move |a: f64, b| relation.holds(a, b)),
        _ => predicates(statement, comparison),
    }
}

/// The second predicate of `p|q` gets the opposite, or of a packed type the upper halves' result.
fn predicates(statement: &mut Statement, comparison: Comparison) -> Parsed<Action> {
    let (first, second) = statement.destination_pair(Pred)?;
    let (a, b) = (statement.source(comparison.ty)?, statement.source(comparison.ty)?);
    let other = if comparison.combine.is_some() { statement.source(Pred)? } else { statement.constant(0, Pred) };
    action(move |context| {
        let (a, b, other) = (context.get::<u64>(a), context.get::<u64>(b), context.get::<bool>(other));
        let mut results = [[false; 32]; 2];
        for lane in lanes(context.active) {
            let low = comparison.holds(a[lane], b[lane], 0);
            let high = if comparison.ty.is_packed() { comparison.holds(a[lane], b[lane], 1) } else { !low };
            [results[0][lane], results[1][lane]] = [low, high].map(|holds| comparison.combined(holds, other[lane]));
        }
        context.set(first, &results[0]);
        second.iter().for_each(|&second| context.set(second, &results[1]));
        Ok(())
    })
}

fn set(statement: &mut Statement, comparison: Comparison, result: Type) -> Parsed<Action> {
    let ty = comparison.ty;
    let is_fit = if ty.is_packed() { result == ty || matches!(result, U32 | S32) } else { !result.is_packed() };
    statement.ensure(is_fit, "has types that do not go together")?;
    let truth = if result.is_float() { Format::of(result).round(1.0, Rounding::Nearest) } else { u64::MAX };
    let types = [result, ty, ty, Pred];
    general(statement, &types[..3 + usize::from(comparison.combine.is_some())], move |[a, b, other, _]| {
        let element = |index| if comparison.combined(comparison.holds(a, b, index), other != 0) { truth } else { 0 };
        if ty.is_packed() { element(0) & 0xffff | element(1) << 16 } else { element(0) }
    })
}

/// `selp`
pub(super) fn select(statement: &mut Statement) -> Parsed<Action> {
    let ty = statement.ty(PLAIN)?;
    let (to, a, b) = (statement.destination(ty)?, statement.source(ty)?, statement.source(ty)?);
    let (condition, words) = (statement.source(Pred)?, ty.bits().div_ceil(32));
    infallible(
        #[inline(always)]
        move |context| {
            let chosen = context.warp.registers.predicate(condition);
            for word in 0..words {
                let (mut values, others) = (context.get::<u32>(a.word(word)), context.get::<u32>(b.word(word)));
                for (lane, value) in values.iter_mut().enumerate() {
                    *value = if chosen & 1 << lane != 0 { *value } else { others[lane] };
                }
                context.set(to.word(word), &values);
            }
        },
    )
}

/// `slct`
pub(super) fn select_by_sign(statement: &mut Statement) -> Parsed<Action> {
    let (ty, by) = (statement.ty(PLAIN)?, statement.ty(&[S32, F32])?);
    let flushes = by == F32 && statement.take("ftz");
    let comparison = Comparison { relation: Relation(GREATER | EQUAL), ty: by, flushes, combine: None };
    general(statement, &[ty, ty, ty, by], move |[a, b, c, _]| if comparison.holds(c, 0, 0) { a } else { b })
}

/// `testp`
pub(super) fn classify(statement: &mut Statement) -> Parsed<Action> {
    let test = statement.one_of::<fn(f64, bool) -> bool>(&[
        ("finite", |value, _| value.is_finite()),
        ("infinite", |value, _| value.is_infinite()),
        ("number", |value, _| !value.is_nan()),
        ("notanumber", |value, _| value.is_nan()),
        // PTX counts zero as normal.
        ("normal", |value, is_subnormal| value.is_finite() && !is_subnormal),
        ("subnormal", |_, is_subnormal| is_subnormal),
    ])?;
    let ty = statement.ty(&[F32, F64])?;
    let format = Format::of(ty);
    general(statement, &[Pred, ty], move |[a, ..]| test(format.value(a), format.is_subnormal(a)).into())
}
