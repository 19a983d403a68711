//! Reads numbers of any width.
//!
//! What a literal means depends on the type that follows it. So the parser passes over the literal, reads the type,
//! and comes back; each number then goes straight to its bits, and an error points at the very digits.

use num_bigint::BigUint;

use super::Parser;
use super::cursor::Mark;
use crate::{Attr, FloatKind, Result, Signedness, Type, TypeKind, truncate};

impl Parser<'_> {
    /// Reads a number and its type, which is `i64` or `f64` if none is written.
    pub(super) fn number(&mut self) -> Result<Attr> {
        let start = self.mark();
        self.eat("-");
        if !self.cursor.byte(0).is_ascii_digit() {
            return Err(self.expected("a number"));
        }
        let (length, default) = if self.peek_float() {
            (self.float_length(), Type::F64)
        } else if self.peek_hexadecimal() {
            (self.cursor.scan(2, |byte| byte.is_ascii_hexdigit()), Type::I64)
        } else {
            (self.cursor.scan(0, |byte| byte.is_ascii_digit()), Type::I64)
        };
        self.cursor.advance(length);
        let ty = if self.eat(":") { self.ty()? } else { default };
        self.check_number_type(ty, start)?;
        self.reread(start, |parser| parser.number_of_type(ty))
    }

    /// Checks that the constant at `start` can hold numbers of type `ty`.
    pub(super) fn check_number_type(&self, ty: Type, start: Mark) -> Result {
        if is_number(ty) { Ok(()) } else { Err(self.error_at(start, format!("a number cannot have type {ty}"))) }
    }

    /// Reads one number of a type that has passed [the check](Self::check_number_type).
    pub(super) fn number_of_type(&mut self, ty: Type) -> Result<Attr> {
        if ty.is_computable() {
            return Ok(Attr::Number(ty, self.number_bits(ty)? as u64));
        }
        let mut words = Vec::new();
        self.number_words(ty, &mut words)?;
        Ok(Attr::from_words(ty, &words))
    }

    /// Reads one number, or the `(real, imaginary)` of a complex type, and appends its [words](Attr::Words).
    pub(super) fn number_words(&mut self, ty: Type, words: &mut Vec<u64>) -> Result {
        match *ty.kind() {
            TypeKind::Complex(part) => {
                for token in ["(", ","] {
                    self.expect(token)?;
                    self.number_words(part, words)?;
                }
                self.expect(")")
            }
            TypeKind::Integer { width: width @ 65.., signedness } => {
                let bits = self.wide_integer(ty, width.into(), signedness)?;
                words.extend(bits.iter_u64_digits().chain(std::iter::repeat(0)).take(ty.words()));
                Ok(())
            }
            _ => {
                let bits = self.number_bits(ty)?;
                words.extend_from_slice(&[bits as u64, (bits >> 64) as u64][..ty.words()]);
                Ok(())
            }
        }
    }

    /// Reads a float, or an integer of at most 64 bits.
    fn number_bits(&mut self, ty: Type) -> Result<u128> {
        let (width, signedness) = match *ty.kind() {
            TypeKind::Float(kind) => return self.float_bits(kind),
            TypeKind::Integer { width: 1, .. } if self.eat("true") => return Ok(1),
            TypeKind::Integer { width: 1, .. } if self.eat("false") => return Ok(0),
            TypeKind::Integer { width, signedness } => (width, signedness),
            _ => (64, Signedness::Signed),
        };
        let count = 1i128 << width;
        let range = match signedness {
            Signedness::Signless => -count / 2..count,
            Signedness::Signed => -count / 2..(count + 1) / 2,
            Signedness::Unsigned => 0..count,
        };
        let start = self.mark();
        let value: i128 = self.integer()?;
        if !range.contains(&value) {
            return Err(self.error_at(start, format!("the integer {value} is out of range for {ty}")));
        }
        Ok(truncate(value as u64, width).into())
    }

    /// Reads an integer, and gives its bits in two's complement.
    fn wide_integer(&mut self, ty: Type, width: u64, signedness: Signedness) -> Result<BigUint> {
        let start = self.mark();
        let negative = self.eat("-");
        let magnitude = self.magnitude()?;
        let bits = match (negative && magnitude.bits() > 0, signedness) {
            (true, Signedness::Unsigned) => None,
            (true, _) => ((&magnitude - 1u32).bits() < width).then(|| (BigUint::from(1u32) << width) - magnitude),
            (false, Signedness::Signed) => (magnitude.bits() < width).then_some(magnitude),
            (false, _) => (magnitude.bits() <= width).then_some(magnitude),
        };
        bits.ok_or_else(|| self.error_at(start, format!("the integer is out of range for {ty}")))
    }

    /// Reads any number of decimal or hexadecimal digits.
    fn magnitude(&mut self) -> Result<BigUint> {
        let (prefix, radix) = if self.peek_hexadecimal() { (2, 16) } else { (0, 10) };
        let length = self.cursor.scan(prefix, |byte| char::from(byte).is_digit(radix));
        if length == 0 || self.peek_float() {
            return Err(self.expected("an integer"));
        }
        Ok(BigUint::parse_bytes(&self.cursor.take(length).as_bytes()[prefix..], radix)
            .expect("the digits were scanned"))
    }

    /// Runs `read` at `start`, and returns to where the parser is now.
    pub(super) fn reread<T>(&mut self, start: Mark, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let end = self.mark();
        self.jump(start);
        let value = read(self)?;
        self.jump(end);
        Ok(value)
    }

    /// The length of the `1.5e-3` that is next.
    fn float_length(&self) -> usize {
        let digits = |from| self.cursor.scan(from, |byte| byte.is_ascii_digit());
        let end = digits(digits(0) + 1);
        let exponent = end + 1 + usize::from(matches!(self.cursor.byte(end + 1), b'+' | b'-'));
        let has_exponent = matches!(self.cursor.byte(end), b'e' | b'E') && self.cursor.byte(exponent).is_ascii_digit();
        if has_exponent { digits(exponent) } else { end }
    }

    /// Reads a float, or its bits in hexadecimal. As upstream does, it rounds to `f64` first.
    fn float_bits(&mut self, kind: FloatKind) -> Result<u128> {
        let start = self.mark();
        if self.peek_hexadecimal() {
            let bits = self.magnitude()?;
            let fitting = u128::try_from(&bits).ok().filter(|_| bits.bits() <= kind.width().into());
            return fitting
                .ok_or_else(|| self.error_at(start, format!("0x{bits:X} has too many bits for {}", kind.keyword())));
        }
        let negative = self.eat("-");
        if !self.peek_float() {
            return Err(self.expected("a float").help("a float has a decimal point, or is its bits in hexadecimal"));
        }
        let value: f64 = self.cursor.take(self.float_length()).parse().expect("the literal has been scanned");
        let value = if negative { -value } else { value };
        Ok(if kind.is_computable() { kind.encode(value).into() } else { kind.encode_wide(value) })
    }
}

/// Whether `ty` is an integer, `index` or a float.
pub(super) fn is_number(ty: Type) -> bool {
    matches!(ty.kind(), TypeKind::Integer { .. } | TypeKind::Index | TypeKind::Float(_))
}
