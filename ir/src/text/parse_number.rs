//! Reads numbers, and the `dense<...>` and `array<...>` constants that are made of them.
//!
//! What a literal means depends on the type that follows it. So the parser passes over the literal, reads the type,
//! and comes back; each number then goes straight to its bits, and an error points at the very element.

use super::Parser;
use super::cursor::{Mark, hexadecimal_byte};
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
        Ok(Attr::Number(ty, self.reread(start, |parser| parser.number_bits(ty))?))
    }

    /// Checks that the constant at `start` can hold numbers of type `ty`.
    pub(super) fn check_number_type(&self, ty: Type, start: Mark) -> Result {
        let message = match ty.kind() {
            TypeKind::Integer { width: ..=64, .. } | TypeKind::Index | TypeKind::Float(_) => return Ok(()),
            TypeKind::Integer { .. } => "integer constants wider than 64 bits are not supported".to_owned(),
            TypeKind::Complex(_) => "complex constants are not supported".to_owned(),
            _ => format!("a number cannot have type {ty}"),
        };
        Err(self.error_at(start, message))
    }

    /// Reads one number of a type that has passed [the check](Self::check_number_type).
    pub(super) fn number_bits(&mut self, ty: Type) -> Result<u64> {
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
        Ok(truncate(value as u64, width))
    }

    /// Reads `dense<...>`, and then `: type` unless the type is given.
    pub(super) fn dense(&mut self, ty: Option<Type>) -> Result<Attr> {
        let start = self.mark();
        self.expect("dense")?;
        self.expect("<")?;
        let literal = self.mark();
        while !self.at_end() && !matches!(self.cursor.byte(0), b'>' | b':' | b'}') {
            self.cursor.take_raw();
        }
        self.expect(">")?;
        let ty = ty.map_or_else(|| self.colon_type(), Ok)?;
        let count = ty.element_count().filter(|_| ty.is_tensor() || ty.is_vector() || ty.is_memref());
        let count = count
            .ok_or_else(|| self.error_at(start, format!("a dense constant needs a type of static shape, not {ty}")))?;
        self.check_number_type(ty.element(), start)?;
        self.reread(literal, |parser| {
            let mut elements = Vec::new();
            match parser.cursor.byte(0) {
                b'>' if count == 0 => {}
                b'[' => parser.dense_list(ty.shape(), ty.element(), &mut elements)?,
                b'"' => elements = parser.dense_bytes(ty, count)?,
                _ => elements.push(parser.number_bits(ty.element())?),
            }
            parser.expect(">")?;
            elements.truncate(count);
            Ok(Attr::dense(ty, &elements))
        })
    }

    /// Reads what stands inside `array<...>`.
    pub(super) fn dense_array_body(&mut self) -> Result<Attr> {
        let start = self.mark();
        let element = self.ty()?;
        self.check_number_type(element, start)?;
        if element == Type::INDEX || !element.width().is_some_and(|width| width == 1 || width % 8 == 0) {
            return Err(self.error_at(start, format!("{element} cannot be the element of an array")));
        }
        let elements = if self.eat(":") { self.list(|parser| parser.number_bits(element))? } else { Vec::new() };
        Ok(Attr::DenseArray(element, elements.into()))
    }

    /// Runs `read` at `start`, and returns to where the parser is now.
    fn reread<T>(&mut self, start: Mark, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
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
    fn float_bits(&mut self, kind: FloatKind) -> Result<u64> {
        let start = self.mark();
        if self.peek_hexadecimal() {
            let bits = self.integer()?;
            if truncate(bits, kind.width()) != bits {
                return Err(self.error_at(start, format!("0x{bits:X} has too many bits for {}", kind.keyword())));
            }
            return Ok(bits);
        }
        let negative = self.eat("-");
        if !self.peek_float() {
            return Err(self.expected("a float").help("a float has a decimal point, or is its bits in hexadecimal"));
        }
        let value: f64 = self.cursor.take(self.float_length()).parse().expect("the literal has been scanned");
        Ok(kind.encode(if negative { -value } else { value }))
    }

    /// Reads lists of lists that have `shape`, and appends their numbers to `elements`.
    fn dense_list(&mut self, shape: &[i64], element: Type, elements: &mut Vec<u64>) -> Result {
        let Some((&size, inner)) = shape.split_first() else {
            elements.push(self.number_bits(element)?);
            return Ok(());
        };
        let start = self.mark();
        let count = self
            .nested(|parser| parser.delimited("[", "]", |parser| parser.dense_list(inner, element, elements)))?
            .len();
        if count as i64 != size {
            return Err(self.error_at(start, format!("the list has length {count}, but the type needs {size}")));
        }
        Ok(())
    }

    /// Reads `"0x..."`: the little-endian bytes of every element, or of one for a splat. An `i1` takes one bit.
    fn dense_bytes(&mut self, ty: Type, count: usize) -> Result<Vec<u64>> {
        let start = self.mark();
        let text = self.borrowed_string()?;
        let digits = text.strip_prefix("0x").filter(|digits| digits.len() % 2 == 0);
        let bytes: Vec<u8> = digits
            .and_then(|digits| digits.as_bytes().chunks(2).map(|pair| hexadecimal_byte(pair[0], pair[1])).collect())
            .ok_or_else(|| self.error_at(start, "expected `0x` and pairs of hexadecimal digits in the string"))?;
        let width = ty.element().width().expect("a number has a width");
        let size = width.div_ceil(8).max(1) as usize;
        let element = |bytes: &[u8]| truncate(bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)), width);
        match bytes[..] {
            [0 | 0xFF] if width == 1 => Ok(vec![element(&bytes)]),
            _ if width == 1 && bytes.len() == count.div_ceil(8) => {
                Ok((0..count).map(|bit| u64::from(bytes[bit / 8] >> (bit % 8) & 1)).collect())
            }
            _ if width != 1 && (bytes.len() == size || Some(bytes.len()) == size.checked_mul(count)) => {
                Ok(bytes.chunks(size).map(element).collect())
            }
            _ => Err(self.error_at(start, format!("{} bytes are not the size of {ty} or of its element", bytes.len()))),
        }
    }
}
