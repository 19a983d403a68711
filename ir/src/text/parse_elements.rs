//! Reads the constants that hold many elements: `dense`, `sparse`, `dense_resource` and `array`.

use std::sync::Arc;

use super::Parser;
use super::cursor::{Mark, hexadecimal_byte};
use super::parse_number::is_number;
use crate::{Attr, Result, Type, TypeKind, truncate};

impl Parser<'_> {
    /// Reads `dense<...>`, `sparse<...>` or `dense_resource<...>`, and then `: type` unless the type is given.
    pub(super) fn elements(&mut self, ty: Option<Type>) -> Result<Attr> {
        let (start, kind) = (self.mark(), self.keyword()?);
        self.expect("<")?;
        let body = self.mark();
        while !self.at_end() && !matches!(self.cursor.byte(0), b'>' | b':' | b'}') {
            match self.cursor.scan(0, |byte| byte.is_ascii_alphanumeric() || b"[],.+- ".contains(&byte)) {
                0 => _ = self.cursor.take_raw(),
                plain => self.cursor.advance(plain),
            }
        }
        self.expect(">")?;
        let ty = ty.map_or_else(|| self.colon_type(), Ok)?;
        let is_static = (ty.is_tensor() || ty.is_vector() || ty.is_memref()) && ty.least_element_count().is_some();
        if !(is_static || kind == "dense_resource" && ty.element() != ty) {
            return Err(self.error_at(start, format!("a {kind} constant needs a type of static shape, not {ty}")));
        }
        self.reread(body, |parser| {
            let attr = match kind {
                "dense" => parser.literal(ty)?,
                "sparse" => parser.sparse(ty)?,
                _ => Attr::Resource(ty, parser.name()?),
            };
            parser.expect(">").map(|()| attr)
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
        let mut words = Vec::new();
        if self.eat(":") {
            self.list(|parser| parser.number_words(element, &mut words))?;
        }
        Ok(Attr::DenseArray(element, words.into()))
    }

    /// Reads the elements of `ty`: all of them, one for a splat, or their bytes. Any that are no numbers are strings.
    fn literal(&mut self, ty: Type) -> Result<Attr> {
        let (element, count) = (ty.element(), ty.least_element_count().expect("the shape is static"));
        if !is_number(element) && !matches!(element.kind(), TypeKind::Complex(_)) {
            let mut strings = Vec::new();
            self.each_element(ty, &mut |parser| parser.bytes().map(|string| strings.push(string)))?;
            let is_splat = strings.iter().all(|string| *string == strings[0]);
            strings.truncate(if is_splat { count.min(1) } else { count });
            return Ok(Attr::DenseStrings(ty, strings.into()));
        }
        let mut words = Vec::new();
        if self.peek("\"") {
            words = self.raw_words(ty, count)?;
        } else {
            self.each_element(ty, &mut |parser| parser.number_words(element, &mut words))?;
        }
        words.truncate(count.saturating_mul(element.words()));
        Ok(Attr::from_words(ty, &words))
    }

    fn each_element(&mut self, ty: Type, element: &mut dyn FnMut(&mut Self) -> Result) -> Result {
        match self.cursor.byte(0) {
            b'>' if ty.least_element_count() == Some(0) => Ok(()),
            b'[' => self.lists(ty.shape(), element),
            _ => element(self),
        }
    }

    /// Reads lists of lists that have `shape`.
    fn lists(&mut self, shape: &[i64], element: &mut dyn FnMut(&mut Self) -> Result) -> Result {
        let Some((&size, inner)) = shape.split_first() else { return element(self) };
        let start = self.mark();
        let count = self.nested(|parser| parser.delimited("[", "]", |parser| parser.lists(inner, element)))?.len();
        if count as i64 != size {
            return Err(self.error_at(start, format!("the list has length {count}, but the type needs {size}")));
        }
        Ok(())
    }

    /// Reads `"0x..."`: the little-endian bytes of every element, or of one for a splat. An `i1` takes one bit.
    fn raw_words(&mut self, ty: Type, count: usize) -> Result<Vec<u64>> {
        let start = self.mark();
        let bytes = self.hexadecimal_string()?;
        let (part, parts) =
            if let TypeKind::Complex(part) = ty.element().kind() { (*part, 2) } else { (ty.element(), 1) };
        let width = part.width().expect("a number has a width");
        let (size, is_packed) = (width.div_ceil(8).max(1) as usize, width == 1 && parts == 1);
        let word = |(position, bytes): (usize, &[u8])| {
            truncate(bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)), width - 64 * position as u32)
        };
        match bytes[..] {
            [byte @ (0 | 0xFF)] if is_packed => Ok(vec![u64::from(byte & 1)]),
            _ if is_packed && bytes.len() == count.div_ceil(8) => {
                Ok((0..count).map(|bit| u64::from(bytes[bit / 8] >> (bit % 8) & 1)).collect())
            }
            _ if !is_packed && [1, count].iter().any(|count| count.checked_mul(size * parts) == Some(bytes.len())) => {
                Ok(bytes.chunks(size).flat_map(|number| number.chunks(8).enumerate().map(word)).collect())
            }
            _ => Err(self.error_at(start, format!("{} bytes are not the size of {ty} or of its element", bytes.len()))),
        }
    }

    /// Reads `"0x..."`, and gives its bytes.
    pub(super) fn hexadecimal_string(&mut self) -> Result<Vec<u8>> {
        let start = self.mark();
        let text = self.borrowed_string()?;
        let digits = text.strip_prefix("0x").filter(|digits| digits.len() % 2 == 0);
        digits
            .and_then(|digits| digits.as_bytes().chunks(2).map(|pair| hexadecimal_byte(pair[0], pair[1])).collect())
            .ok_or_else(|| self.error_at(start, "expected `0x` and pairs of hexadecimal digits in the string"))
    }

    /// Reads `indices, values`, or nothing.
    fn sparse(&mut self, ty: Type) -> Result<Attr> {
        let (start, rank) = (self.mark(), ty.rank() as i64);
        let shape = match self.list_length() {
            _ if self.peek(">") => vec![0, rank],
            Some((count, false)) if rank == 1 => vec![count],
            Some((count, _)) => vec![count, rank],
            None => vec![1, rank],
        };
        let indices = self.literal(Type::tensor(&shape, Type::I64))?;
        if start.offset != self.mark().offset {
            self.expect(",")?;
        }
        self.check_indices(&indices, ty, start)?;
        let values = self.literal(Type::tensor(&shape[..1], ty.element()))?;
        Ok(Attr::Sparse(ty, Arc::new((indices, values))))
    }

    /// The length of the list that is next, if one is, and whether it holds lists. It reads nothing.
    fn list_length(&mut self) -> Option<(i64, bool)> {
        let start = self.mark();
        self.eat("[").then_some(())?;
        let (mut count, mut depth, holds_lists) = (i64::from(!self.peek("]")), 1, self.peek("["));
        while depth > 0 && !self.peek(">") {
            match self.cursor.take_raw() {
                "[" => depth += 1,
                "]" => depth -= 1,
                "," if depth == 1 => count += 1,
                _ => {}
            }
        }
        self.jump(start);
        Some((count, holds_lists))
    }

    fn check_indices(&self, indices: &Attr, ty: Type, start: Mark) -> Result {
        let Attr::Dense(_, indices) = indices else { unreachable!("indices are numbers") };
        let count = if indices.len() == 1 { ty.rank() } else { indices.len() };
        match indices.iter().cycle().zip(ty.shape().iter().cycle()).take(count).find(|&(&at, &size)| at >= size as u64)
        {
            Some((&at, _)) => Err(self.error_at(start, format!("the index {} is outside {ty}", at as i64))),
            None => Ok(()),
        }
    }
}
