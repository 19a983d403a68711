//! Writes numbers, and the literals of the constants that hold many.

use std::fmt::{self, Formatter};

use num_bigint::BigUint;

use super::display::{write_list, write_string};
use crate::{Attr, FloatKind, Signedness, Type, TypeKind, limits, sign_extend};

/// Writes a number from its [words](Attr::Words), without its type.
pub(super) fn write_number(f: &mut Formatter, ty: Type, words: &[u64]) -> fmt::Result {
    match (ty.kind(), words) {
        (&TypeKind::Float(kind), _) => {
            write_float(f, kind, words.iter().rfold(0, |bits, &word| bits << 64 | u128::from(word)))
        }
        (&TypeKind::Complex(part), _) => {
            write_list(f, "(", words.chunks(part.words()), ")", |f, words| write_number(f, part, words))
        }
        (_, &[bits]) if ty == Type::I1 => f.write_str(if bits == 0 { "false" } else { "true" }),
        (TypeKind::Integer { signedness: Signedness::Unsigned, .. }, &[bits]) => write!(f, "{bits}"),
        (&TypeKind::Integer { width, signedness }, [_, _, ..]) => {
            let bits = BigUint::new(words.iter().flat_map(|&word| [word as u32, (word >> 32) as u32]).collect());
            if signedness == Signedness::Unsigned || !bits.bit(u64::from(width) - 1) {
                return write!(f, "{bits}");
            }
            write!(f, "-{}", (BigUint::from(1u32) << width) - bits)
        }
        _ => write!(f, "{}", sign_extend(words[0], ty.width().unwrap_or(64))),
    }
}

/// Writes upstream's six significant digits if they read back as `bits`, and else the shortest decimal that does.
/// An infinity, a NaN or a number that no `f64` equals is its bits in hexadecimal, since decimals are read as `f64`.
fn write_float(f: &mut Formatter, kind: FloatKind, bits: u128) -> fmt::Result {
    let value = kind.decode_wide(bits);
    if !value.is_finite() || kind.encode_wide(value) != bits {
        return write!(f, "0x{bits:X}");
    }
    let is_exact = |text: &String| text.parse().is_ok_and(|value| kind.encode_wide(value) == bits);
    let six_digits = format!("{value:.5e}");
    if is_exact(&six_digits) {
        let (digits, exponent) = six_digits.split_once('e').expect("the format has an exponent");
        let (sign, exponent) = exponent.strip_prefix('-').map_or(('+', exponent), |exponent| ('-', exponent));
        return write!(f, "{digits}0e{sign}{exponent:0>2}");
    }
    // It has more than six digits, and so has the decimal point that a float needs.
    let single = (kind != FloatKind::F64).then(|| format!("{:?}", value as f32)).filter(is_exact);
    f.write_str(&single.unwrap_or_else(|| format!("{value:?}")))
}

/// Writes what stands inside `dense<...>`.
pub(super) fn write_literal(f: &mut Formatter, attr: &Attr) -> fmt::Result {
    let shape = attr.ty().filter(|_| !attr.is_splat()).map_or(&[][..], Type::shape);
    match attr {
        Attr::Dense(ty, words) | Attr::Words(ty, words) if !words.is_empty() => {
            write_lists(f, shape, words, &|f, words| write_number(f, ty.element(), words))
        }
        Attr::DenseStrings(_, strings) if !strings.is_empty() => {
            write_lists(f, shape, strings, &|f, only| write_string(f, &only[0]))
        }
        _ => Ok(()),
    }
}

/// Writes what stands inside `sparse<...>`. The indices are never a splat, since they alone give the count.
pub(super) fn write_sparse(f: &mut Formatter, (indices, values): &(Attr, Attr)) -> fmt::Result {
    let Attr::Dense(ty, words) = indices else { unreachable!("indices are numbers") };
    let (&count, row) = ty.shape().split_first().expect("indices are a list");
    if count == 0 {
        return Ok(());
    }
    let mut indices = words.iter().cycle();
    let mut write_index = |f: &mut Formatter| indices.next().map_or(Ok(()), |index| write!(f, "{index}"));
    write_list(f, "[", 0..count, "], ", |f, _| match *row {
        [rank] => write_list(f, "[", 0..rank, "]", |f, _| write_index(f)),
        _ => write_index(f),
    })?;
    write_literal(f, values)
}

type WriteElement<'w, T> = &'w dyn Fn(&mut Formatter, &[T]) -> fmt::Result;

/// Writes `items` as lists of lists that have `shape`. Each element is an equal share of them.
fn write_lists<T>(f: &mut Formatter, shape: &[i64], items: &[T], element: WriteElement<T>) -> fmt::Result {
    let Some((&size, inner)) = shape.split_first() else { return element(f, items) };
    let rows = items.chunks((items.len() / size.max(1) as usize).max(1));
    limits::recurse(|| write_list(f, "[", rows, "]", |f, row| write_lists(f, inner, row, element)))
}
