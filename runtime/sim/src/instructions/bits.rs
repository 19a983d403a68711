//! Logic, shifts and bit fields.

use super::lanewise::{binary, general, infallible, ternary};
use crate::decode::{Action, Statement, action};
use crate::error::Parsed;
use crate::machine::ALL;
use crate::types::Type::{self, *};

/// The lowest `count` bits.
fn ones(count: u64) -> u64 {
    !u64::MAX.unbounded_shl(count.min(64) as u32)
}

pub(super) fn logic(statement: &mut Statement) -> Parsed<Action> {
    if statement.name == "cnot" {
        let ty = statement.ty(&[B16, B32, B64])?;
        return general(statement, &[ty; 2], |[a, ..]| (a == 0).into());
    }
    let ty = statement.ty(&[Pred, B16, B32, B64])?;
    let (to, a) = (statement.destination(ty)?, statement.source(ty)?);
    let b = if statement.name == "not" { statement.constant(u64::MAX, ty) } else { statement.source(ty)? };
    // `or` is `and` and `xor` together.
    let (both, either) = match statement.name {
        "and" => (ALL, 0),
        "or" => (ALL, ALL),
        _ => (0, ALL),
    };
    let apply = move |a: u32, b: u32| a & b & both | (a ^ b) & either;
    if ty == Pred {
        return action(move |context| {
            let registers = &mut context.warp.registers;
            registers.set_predicate(to, context.active, apply(registers.predicate(a), registers.predicate(b)));
            Ok(())
        });
    }
    let words = ty.bits().div_ceil(32);
    infallible(
        #[inline(always)]
        move |context| {
            for word in 0..words {
                let (mut values, others) = (context.get::<u32>(a.word(word)), context.get::<u32>(b.word(word)));
                values.iter_mut().zip(others).for_each(|(a, b)| *a = apply(*a, b));
                context.set(to.word(word), &values);
            }
        },
    )
}

/// `lop3`
pub(super) fn lookup(statement: &mut Statement) -> Parsed<Action> {
    statement.ty(&[B32])?;
    let to = statement.destination(B32)?;
    let sources = [statement.source(B32)?, statement.source(B32)?, statement.source(B32)?];
    let table = statement.immediate()?;
    statement.ensure((0..256).contains(&table), "needs a table from 0 to 255")?;
    let rows: [u32; 8] = std::array::from_fn(|row| if table >> row & 1 != 0 { ALL } else { 0 });
    infallible(
        #[inline(always)]
        move |context| {
            let [mut values, b, c] = sources.map(|source| context.get::<u32>(source));
            let choose = |by: u32, zero: u32, one: u32| zero & !by | one & by;
            for (lane, a) in values.iter_mut().enumerate() {
                let by_c = |row: usize| choose(c[lane], rows[row], rows[row + 1]);
                *a = choose(*a, choose(b[lane], by_c(0), by_c(2)), choose(b[lane], by_c(4), by_c(6)));
            }
            context.set(to, &values);
        },
    )
}

/// Amounts beyond the width shift everything out.
pub(super) fn shift(statement: &mut Statement) -> Parsed<Action> {
    let is_left = statement.name == "shl";
    let ty = statement.ty(if is_left { &[B16, B32, B64] } else { &[B16, B32, B64, U16, U32, U64, S16, S32, S64] })?;
    let types = [ty, ty, U32];
    match ty {
        B64 if is_left => binary(statement, types, u64::unbounded_shl),
        _ if is_left => binary(statement, types, u32::unbounded_shl),
        S64 => binary(statement, types, |a: i64, by: u32| a >> by.min(63)),
        B64 | U64 => binary(statement, types, u64::unbounded_shr),
        S32 | S16 => {
            let spare = 32 - ty.bits();
            binary(statement, types, move |a: i32, by: u32| (a << spare >> spare) >> by.min(31))
        }
        _ => {
            let kept = ones(ty.bits().into()) as u32;
            binary(statement, types, move |a: u32, by| (a & kept).unbounded_shr(by))
        }
    }
}

/// `shf`
pub(super) fn funnel(statement: &mut Statement) -> Parsed<Action> {
    let is_left = statement.one_of(&[("l", true), ("r", false)])?;
    let kept = statement.one_of(&[("clamp", u32::MAX), ("wrap", 31)])?;
    statement.ty(&[B32])?;
    ternary(statement, [B32; 4], move |low: u32, high: u32, by: u32| {
        let by = (by & kept).min(32);
        let right = if is_left { 32 - by } else { by };
        low.unbounded_shr(right) | high.unbounded_shl(32 - right)
    })
}

/// The instructions that count, reverse or find bits.
pub(super) fn scan(statement: &mut Statement) -> Parsed<Action> {
    let gives_shift = statement.name == "bfind" && statement.take("shiftamt");
    let ty = statement.ty(match statement.name {
        "bfind" => &[U32, U64, S32, S64],
        "fns" => &[B32],
        _ => &[B32, B64],
    })?;
    let spare = 64 - ty.bits();
    match statement.name {
        "popc" => general(statement, &[U32, ty], |[a, ..]| a.count_ones().into()),
        "clz" => general(statement, &[U32, ty], move |[a, ..]| (a.leading_zeros() - spare).into()),
        "brev" => general(statement, &[ty, ty], move |[a, ..]| a.reverse_bits() >> spare),
        "bfind" => general(statement, &[U32, ty], move |[a, ..]| {
            let highest = if ty.is_signed() && a.cast_signed() < 0 { !a } else { a }.checked_ilog2();
            highest.map_or(u32::MAX, |bit| if gives_shift { ty.bits() - 1 - bit } else { bit }).into()
        }),
        _ => general(statement, &[B32, B32, B32, S32], |[mask, base, offset, _]| {
            let (base, offset, is_set) = (base % 32, offset.cast_signed(), |bit: &u64| mask >> bit & 1 != 0);
            let found = match offset {
                0 => Some(base).filter(is_set),
                1.. => (base..32).filter(is_set).nth(offset as usize - 1),
                _ => (0..=base).rev().filter(is_set).nth(offset.unsigned_abs() as usize - 1),
            };
            found.unwrap_or(u64::MAX)
        }),
    }
}

pub(super) fn field(statement: &mut Statement) -> Parsed<Action> {
    match statement.name {
        "bfe" => extract(statement),
        "bfi" => {
            let ty = statement.ty(&[B32, B64])?;
            general(statement, &[ty, ty, ty, U32, U32], |[field, base, start, length]| {
                let start = start as u32 & 0xff;
                let mask = ones(length & 0xff).unbounded_shl(start);
                base & !mask | field.unbounded_shl(start) & mask
            })
        }
        name => {
            statement.require(70)?;
            let kept = statement.one_of(&[("clamp", u64::MAX), ("wrap", 31)])?;
            let amount = move |bits: u64| (bits & kept).min(32);
            if name == "bmsk" {
                statement.ty(&[B32])?;
                return general(statement, &[B32; 3], move |[start, length, ..]| ones(amount(length)) << amount(start));
            }
            let ty = statement.ty(&[U32, S32])?;
            general(statement, &[ty, ty, U32], move |[a, length, ..]| narrow(ty, a, amount(length)))
        }
    }
}

/// The lowest `length` bits, extended as `ty` is.
fn narrow(ty: Type, bits: u64, length: u64) -> u64 {
    let is_negative = ty.is_signed() && length > 0 && bits >> (length.min(64) - 1) & 1 != 0;
    if is_negative { bits | !ones(length) } else { bits & ones(length) }
}

fn extract(statement: &mut Statement) -> Parsed<Action> {
    let ty = statement.ty(&[U32, U64, S32, S64])?;
    let types = [ty, ty, U32, U32];
    if ty == U32 {
        let low_bits = |length: u32| !u32::MAX.unbounded_shl(length & 0xff);
        return ternary(statement, types, move |a: u32, start: u32, length| {
            a.unbounded_shr(start & 0xff) & low_bits(length)
        });
    }
    general(statement, &types, move |[a, start, length, _]| {
        let start = start as u32 & 0xff;
        let shifted = if ty.is_signed() { (a.cast_signed() >> start.min(63)) as u64 } else { a.unbounded_shr(start) };
        narrow(ty, shifted, length & 0xff)
    })
}

/// Each mode of `prmt` is the default one, with a selector chosen by the two low bits.
const PERMUTATIONS: [(&str, [u32; 4]); 6] = [
    ("f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
    ("b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
    ("rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
    ("ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
    ("ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
    ("rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
];

pub(super) fn permute(statement: &mut Statement) -> Parsed<Action> {
    statement.ty(&[B32])?;
    let select = |a: u32, b: u32, selector: u32| {
        let byte = |position: u32| {
            let nibble = selector >> (4 * position);
            let byte = (if nibble & 4 == 0 { a } else { b }) >> (8 * (nibble & 3)) & 0xff;
            (if nibble & 8 == 0 { byte } else { (byte >> 7) * 0xff }) << (8 * position)
        };
        byte(0) | byte(1) | byte(2) | byte(3)
    };
    match statement.choose(&PERMUTATIONS) {
        None => ternary(statement, [B32; 4], select),
        Some(selectors) => general(statement, &[B32; 4], move |[a, b, c, _]| {
            select(a as u32, b as u32, selectors[c as usize % 4]).into()
        }),
    }
}
