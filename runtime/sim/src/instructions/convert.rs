//! `cvt`, between every pair of types.

use half::{bf16, f16};

use super::integer::{number, saturate};
use super::lanewise::{binary, general, unary};
use super::rounding::{Format, ROUNDINGS, Rounding};
use crate::decode::{Action, Fit, Statement};
use crate::error::Parsed;
use crate::types::Type::{self, *};

const TYPES: &[Type] =
    &[U8, U16, U32, U64, S8, S16, S32, S64, F16, BF16, F32, F64, TF32, F16x2, BF16x2, E4M3x2, E5M2x2];

type Integral = fn(f64) -> f64;

const INTEGRALS: [(&str, Integral); 4] =
    [("rni", f64::round_ties_even), ("rzi", f64::trunc), ("rmi", f64::floor), ("rpi", f64::ceil)];

/// The conversion of one element.
#[derive(Clone, Copy)]
struct Conversion {
    to: Type,
    from: Type,
    rounding: Rounding,
    integral: Option<Integral>,
    flushes: bool,
    saturates: bool,
    rectifies: bool,
    stays_finite: bool,
}

pub(super) fn decode(statement: &mut Statement) -> Parsed<Action> {
    if statement.take("pack") {
        return pack(statement);
    }
    let (to, from) = (statement.ty(TYPES)?, statement.ty(TYPES)?);
    let Some(first) = first_target(to, from) else { return Err(statement.error("is not a conversion that PTX has")) };
    statement.require(first)?;
    statement.fit = Fit::OrWider;
    let conversion = conversion(statement, to.element(), from.element())?;
    if let Some(fast) = fast(statement, conversion, to, from) {
        return fast;
    }
    let both = move |high: u64, low: u64| conversion.apply(high) << to.element().bits() | conversion.apply(low);
    match (to.is_packed(), from.is_packed()) {
        (true, true) => general(statement, &[to, from], move |[a, ..]| both(a >> from.element().bits(), a)),
        (true, false) => general(statement, &[to, from, from], move |[a, b, ..]| both(a, b)),
        _ => general(statement, &[to, from], move |[a, ..]| conversion.apply(a)),
    }
}

fn first_target(to: Type, from: Type) -> Option<u32> {
    match (to, from) {
        (E4M3x2 | E5M2x2, F32 | F16x2) | (F16x2, E4M3x2 | E5M2x2) => Some(89),
        (F16x2 | BF16x2 | BF16 | TF32, F32) | (F32, BF16) => Some(80),
        _ if to.is_packed() || from.is_packed() || to == TF32 || from == TF32 => None,
        (BF16, _) | (_, BF16) => Some(90),
        _ => Some(0),
    }
}

fn conversion(statement: &mut Statement, to: Type, from: Type) -> Parsed<Conversion> {
    let (mut rounding, mut integral) = (None, None);
    match (to.is_float(), from.is_float()) {
        (false, false) => {}
        (false, true) => integral = Some(statement.one_of(&INTEGRALS)?),
        _ if to == from => integral = statement.choose(&INTEGRALS),
        _ if to == TF32 && statement.take("rna") => rounding = Some(Rounding::Away),
        _ if to == TF32 => rounding = Some(statement.require(90).and_then(|()| statement.one_of(&ROUNDINGS[..2]))?),
        _ if to.bits() == 8 || from.element().bits() == 8 && from.is_float() => statement.expect("rn")?,
        (true, true) if to.bits() == from.bits() => rounding = statement.choose(&ROUNDINGS),
        (true, true) if to.bits() > from.bits() => {}
        _ => rounding = Some(statement.one_of(&ROUNDINGS)?),
    }
    let is_narrow = from.is_float() && matches!(to, F16 | BF16 | TF32 | E4M3 | E5M2);
    let conversion = Conversion {
        to,
        from,
        rounding: rounding.unwrap_or(Rounding::Nearest),
        integral,
        flushes: (to == F32 || from == F32) && statement.take("ftz"),
        saturates: !matches!(to, BF16 | TF32 | E4M3 | E5M2) && statement.take("sat"),
        rectifies: is_narrow && statement.take("relu"),
        stays_finite: is_narrow && statement.take("satfinite"),
    };
    statement.ensure(conversion.stays_finite || !matches!(to, E4M3 | E5M2), "needs .satfinite")?;
    Ok(conversion)
}

impl Conversion {
    fn apply(self, bits: u64) -> u64 {
        let (Self { to, from, rounding, .. }, bits) = (self, self.from.extend(bits));
        let (source, result) = (Format::of(from), Format::of(to));
        if !from.is_float() {
            return match (to.is_float(), self.saturates) {
                (true, _) => self.finish(result.round_integer(number(from, bits), rounding)),
                (false, true) => saturate(to, number(from, bits)),
                (false, false) => bits,
            };
        }
        let value = source.value(if self.flushes && from == F32 { source.flush(bits) } else { bits });
        let value = self.integral.map_or(value, |integral| integral(value));
        match (to.is_float(), value.is_nan()) {
            (true, false) if self.stays_finite => self.finish(result.clamp_to_finite(result.round(value, rounding))),
            (true, _) => self.finish(result.round(value, rounding)),
            (false, true) if from == F64 || to.bits() == 64 => 1 << (to.bits() - 1),
            (false, _) => saturate(to, value as i128),
        }
    }

    fn finish(self, mut bits: u64) -> u64 {
        let format = Format::of(self.to);
        bits = if self.flushes && self.to == F32 { format.flush(bits) } else { bits };
        bits = if self.saturates { format.saturate(bits) } else { bits };
        bits = if self.rectifies { format.rectify(bits) } else { bits };
        if self.to == TF32 { bits << 13 } else { bits }
    }
}

/// The commonest conversions on the host's types, with the same results.
fn fast(statement: &mut Statement, conversion: Conversion, to: Type, from: Type) -> Option<Parsed<Action>> {
    let Conversion { rounding, integral, flushes, saturates, rectifies, stays_finite, .. } = conversion;
    if rounding != Rounding::Nearest || integral.is_some() || flushes || saturates || rectifies || stays_finite {
        return None;
    }
    let narrow = move |a: f32| match to.element() {
        _ if a.is_nan() => 0x7fff,
        F16 => u32::from(f16::from_f32_const(a).to_bits()),
        _ => u32::from(bf16::from_f32_const(a).to_bits()),
    };
    let quiet = |a: f32| if a.is_nan() { f32::from_bits(0x7fff_ffff) } else { a };
    let types = [to, from];
    Some(match (to, from) {
        (U64 | S64, S32) => unary(statement, types, |a: i32| i64::from(a)),
        (U64 | S64, U32) => unary(statement, types, |a: u32| u64::from(a)),
        (U32, U32 | S32 | U64 | S64) => unary(statement, types, |a: u32| u64::from(a)),
        _ if !to.is_float() && !from.is_float() => unary(statement, types, move |a| to.extend(from.extend(a))),
        (F32, S32) => unary(statement, types, |a: i32| a as f32),
        (F64, S32) => unary(statement, types, |a: i32| f64::from(a)),
        (F32, F64) => unary(statement, types, move |a: f64| quiet(a as f32)),
        (F32, F16) => unary(statement, types, move |a: u32| quiet(f16::from_bits(a as u16).to_f32_const())),
        (F32, BF16) => unary(statement, types, move |a: u32| quiet(f32::from_bits(a << 16))),
        (F16 | BF16, F32) => unary(statement, types, narrow),
        (F16x2 | BF16x2, F32) => binary(statement, [to, from, from], move |a, b| narrow(a) << 16 | narrow(b)),
        _ => return None,
    })
}

/// `cvt.pack.sat`, which shifts two saturated integers into the low bits.
fn pack(statement: &mut Statement) -> Parsed<Action> {
    statement.require(72)?;
    statement.expect("sat")?;
    let names = ["u2", "s2", "u4", "s4", "u8", "s8", "u16", "s16"];
    let index = statement.take_with(|name| names.iter().position(|&other| other == name));
    let index = index.ok_or_else(|| statement.error("needs a type to convert to"))?;
    let bits = 2 << (index / 2);
    let lowest = if index % 2 == 1 { -(1i64 << (bits - 1)) } else { 0 };
    statement.ty(&[S32])?;
    let types = if bits == 16 { vec![U32, S32, S32] } else { vec![U32, S32, S32, statement.ty(&[B32])?] };
    general(statement, &types, move |[a, b, rest, _]| {
        let [a, b] =
            [a, b].map(|value| (value as i64).clamp(lowest, lowest + (1 << bits) - 1) as u64 & ((1 << bits) - 1));
        (rest << bits | a) << bits | b
    })
}
