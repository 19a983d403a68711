//! Integer arithmetic. Where the low bits of a result depend only on the low bits of its operands, the 32-bit code
//! serves 16 bits too.

use super::lanewise::{binary, elementwise, general, infallible, ternary, unary};
use crate::decode::{Action, Statement, action};
use crate::error::Parsed;
use crate::machine::lanes;
use crate::types::Type::{self, *};

const INTEGERS: &[Type] = &[U16, U32, U64, S16, S32, S64];
const WITH_PAIRS: &[Type] = &[U16, U32, U64, S16, S32, S64, U16x2, S16x2];

/// The number that extended bits stand for.
pub(super) fn number(ty: Type, bits: u64) -> i128 {
    if ty.is_signed() { bits.cast_signed().into() } else { bits.into() }
}

/// The nearest value that `ty` has.
pub(super) fn saturate(ty: Type, value: i128) -> u64 {
    let span = 1i128 << ty.bits();
    let lowest = if ty.is_signed() { -span / 2 } else { 0 };
    value.clamp(lowest, lowest + span - 1) as u64
}

fn high_half(ty: Type, a: u64, b: u64) -> u64 {
    (number(ty, a).wrapping_mul(number(ty, b)) >> ty.bits()) as u64
}

pub(super) fn add(statement: &mut Statement) -> Parsed<Action> {
    let is_sum = statement.name == "add";
    let ty = statement.ty(if is_sum { WITH_PAIRS } else { INTEGERS })?;
    let sign = if is_sum { 1 } else { -1 };
    match ty {
        S32 if statement.take("sat") => {
            general(statement, &[ty; 3], move |[a, b, ..]| saturate(ty, number(ty, a) + sign * number(ty, b)))
        }
        U16x2 | S16x2 => {
            statement.require(90)?;
            general(statement, &[ty; 3], elementwise(ty, |[a, b, ..]| a.wrapping_add(b)))
        }
        U64 | S64 if is_sum => add_wide(statement),
        U64 | S64 => binary(statement, [ty; 3], u64::wrapping_sub),
        _ if is_sum => binary(statement, [ty; 3], u32::wrapping_add),
        _ => binary(statement, [ty; 3], u32::wrapping_sub),
    }
}

/// Addresses make this one of the commonest instructions, so it works on the two rows as they are.
fn add_wide(statement: &mut Statement) -> Parsed<Action> {
    let (to, a, b) = (statement.destination(U64)?, statement.source(U64)?, statement.source(U64)?);
    infallible(
        #[inline(always)]
        move |context| {
            let (mut low, mut high) = (context.get::<u32>(a.word(0)), context.get::<u32>(a.word(1)));
            let (other_low, other_high) = (context.get::<u32>(b.word(0)), context.get::<u32>(b.word(1)));
            for lane in 0..32 {
                low[lane] = low[lane].wrapping_add(other_low[lane]);
                high[lane] =
                    high[lane].wrapping_add(other_high[lane]).wrapping_add((low[lane] < other_low[lane]).into());
            }
            context.set(to.word(0), &low);
            context.set(to.word(1), &high);
        },
    )
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Low,
    High,
    Wide,
}

const PARTS: [(&str, Part); 3] = [("lo", Part::Low), ("hi", Part::High), ("wide", Part::Wide)];

pub(super) fn multiply(statement: &mut Statement) -> Parsed<Action> {
    let (adds, is_short) = (statement.name.starts_with("mad"), statement.name.ends_with("24"));
    let ty = statement.ty(if is_short { &[U32, S32] } else { INTEGERS })?;
    let part = statement.one_of(if is_short || ty.bits() == 64 { &PARTS[..2] } else { &PARTS })?;
    let saturates = adds && ty == S32 && part == Part::High && statement.take("sat");
    let result = match (part, ty) {
        (Part::Wide, U16) => U32,
        (Part::Wide, S16) => S32,
        (Part::Wide, _) => U64,
        _ => ty,
    };
    let (three, four) = ([result, ty, ty], [result, ty, ty, result]);
    let signed = |a: i32, b: i32| i64::from(a) * i64::from(b);
    let unsigned = |a: u32, b: u32| u64::from(a) * u64::from(b);
    match (part, ty, adds) {
        _ if is_short => general(statement, if adds { &four } else { &three }, move |[a, b, c, _]| {
            let [a, b] = [a, b].map(|bits| number(ty, ty.extend(bits << 8)) >> 8);
            let sum =
                number(ty, ty.extend(((a * b) >> if part == Part::High { 16 } else { 0 }) as u64)) + number(ty, c);
            if saturates { saturate(ty, sum) } else { sum as u64 }
        }),
        (Part::Low, U64 | S64, false) => binary(statement, three, u64::wrapping_mul),
        (Part::Low, U64 | S64, true) => ternary(statement, four, |a: u64, b, c| a.wrapping_mul(b).wrapping_add(c)),
        (Part::Low, _, false) => binary(statement, three, u32::wrapping_mul),
        (Part::Low, _, true) => ternary(statement, four, |a: u32, b, c| a.wrapping_mul(b).wrapping_add(c)),
        (Part::Wide, S32, false) => binary(statement, three, signed),
        (Part::Wide, S32, true) => ternary(statement, four, move |a, b, c| signed(a, b).wrapping_add(c)),
        (Part::Wide, U32, false) => binary(statement, three, unsigned),
        (Part::Wide, U32, true) => ternary(statement, four, move |a, b, c| unsigned(a, b).wrapping_add(c)),
        (Part::High, S32, false) => binary(statement, three, move |a, b| (signed(a, b) >> 32) as i32),
        (Part::High, U32, false) => binary(statement, three, move |a, b| (unsigned(a, b) >> 32) as u32),
        _ => general(statement, if adds { &four } else { &three }, move |[a, b, c, _]| {
            let product = if part == Part::High { high_half(ty, a, b) } else { a.wrapping_mul(b) };
            if saturates { saturate(ty, number(ty, product) + number(ty, c)) } else { product.wrapping_add(c) }
        }),
    }
}

pub(super) fn other(statement: &mut Statement) -> Parsed<Action> {
    let ty = statement.ty(if matches!(statement.name, "abs" | "neg") { &[S16, S32, S64] } else { INTEGERS })?;
    // Division by zero gives all ones, as on hardware.
    let divide = move |statement: &mut Statement, signed: fn(i64, i64) -> i64, unsigned: fn(u64, u64) -> u64| {
        general(statement, &[ty; 3], move |[a, b, ..]| match b {
            0 => u64::MAX,
            _ if ty.is_signed() => signed(a as i64, b as i64) as u64,
            _ => unsigned(a, b),
        })
    };
    match statement.name {
        "div" => divide(statement, i64::wrapping_div, u64::wrapping_div),
        "rem" => divide(statement, i64::wrapping_rem, u64::wrapping_rem),
        "neg" if ty == S64 => unary(statement, [ty; 2], u64::wrapping_neg),
        "neg" => unary(statement, [ty; 2], u32::wrapping_neg),
        "abs" => general(statement, &[ty; 2], |[a, ..]| a.cast_signed().unsigned_abs()),
        _ => general(statement, &[ty; 4], move |[a, b, c, _]| {
            c.wrapping_add(number(ty, a).abs_diff(number(ty, b)) as u64)
        }),
    }
}

pub(super) fn extreme(statement: &mut Statement) -> Parsed<Action> {
    let (is_max, ty) = (statement.name == "max", statement.ty(WITH_PAIRS)?);
    let rectifies = matches!(ty, S32 | S16x2) && statement.take("relu");
    statement.require(if rectifies || ty.is_packed() { 90 } else { 0 })?;
    match ty {
        S32 if !rectifies => binary(statement, [ty; 3], move |a: i32, b| if (a > b) == is_max { a } else { b }),
        U32 => binary(statement, [ty; 3], move |a: u32, b| if (a > b) == is_max { a } else { b }),
        S64 => binary(statement, [ty; 3], move |a: i64, b| if (a > b) == is_max { a } else { b }),
        _ => {
            let choose = move |[a, b, ..]: [u64; 4]| {
                let chosen = if (number(ty, a) > number(ty, b)) == is_max { a } else { b };
                if rectifies && number(ty, chosen) < 0 { 0 } else { chosen }
            };
            general(statement, &[ty; 3], elementwise(ty, choose))
        }
    }
}

/// `dp4a` and `dp2a`.
pub(super) fn dot(statement: &mut Statement) -> Parsed<Action> {
    statement.require(61)?;
    let (count, first) =
        if statement.name == "dp4a" { (4, 0) } else { (2, statement.one_of(&[("lo", 0), ("hi", 2)])?) };
    let left = match (statement.ty(&[U32, S32])?, count) {
        (U32, 4) => U8,
        (_, 4) => S8,
        (U32, _) => U16,
        _ => S16,
    };
    let right = if statement.ty(&[U32, S32])? == S32 { S8 } else { U8 };
    general(statement, &[U32; 4], move |[a, b, c, _]| {
        let term =
            |index: u32| left.extend(a >> (index * left.bits())).wrapping_mul(right.extend(b >> (8 * (first + index))));
        (0..count).map(term).fold(c, u64::wrapping_add)
    })
}

/// The instructions that write the carry flag (`.cc`) or read it (`addc`).
pub(super) fn carry(statement: &mut Statement) -> Parsed<Action> {
    let (reads, writes) = (statement.name.ends_with('c'), statement.take("cc"));
    let part = statement.name.starts_with("mad").then(|| statement.one_of(&PARTS[..2])).transpose()?;
    let (subtracts, ty) = (statement.name.starts_with("sub"), statement.ty(&[U32, S32, U64, S64])?);
    let to = statement.destination(ty)?;
    let (a, b) = (statement.source(ty)?, statement.source(ty)?);
    let c = if part.is_some() { statement.source(ty)? } else { b };
    action(move |context| {
        let [a, b, c] = [a, b, c].map(|source| context.get::<u64>(source));
        let mut results = [0; 32];
        for lane in lanes(context.active) {
            let first = match part {
                None => a[lane],
                Some(Part::High) => high_half(ty, ty.extend(a[lane]), ty.extend(b[lane])),
                Some(_) => a[lane].wrapping_mul(b[lane]),
            };
            let first = u128::from(first & u64::MAX >> (64 - ty.bits()));
            let second = u128::from(c[lane]) + u128::from(reads && context.warp.carry >> lane & 1 != 0);
            let result = if subtracts { first.wrapping_sub(second) } else { first + second };
            if writes {
                context.warp.carry = context.warp.carry & !(1 << lane) | u32::from(result >> ty.bits() != 0) << lane;
            }
            results[lane] = result as u64;
        }
        context.set(to, &results);
        Ok(())
    })
}
