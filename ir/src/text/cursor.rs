//! The tokens of the text. There is no lexer: each method reads the bytes that its caller expects, which is what lets
//! `4x8xf32` be a shape in one place and `x8xf32` a keyword in another.
//!
//! The cursor always rests on the first byte of a token, since taking one also takes the space and comments after it.
//! Looking ahead is therefore one comparison, and needs no `&mut`.

use std::borrow::Cow;

use super::Parser;
use crate::{Diagnostic, Location, Name, Position, Result, limits};

/// A place in the text, to report an error at or to return to.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub(super) offset: usize,
    line: u32,
    column: u32,
}

/// The text, and how far it has been read.
#[derive(Clone)]
pub(super) struct Cursor<'a> {
    text: &'a str,
    file: Name,
    offset: usize,
    line: u32,
    line_start: usize,
    /// How many calls of [`Parser::nested`] are open.
    pub(super) depth: usize,
    /// The greatest `depth` so far, by which an alias learns how deep its value is.
    pub(super) deepest: usize,
}

/// Whether a keyword can start with `byte`.
#[inline]
pub(super) fn starts_keyword(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_'
}

/// Whether a keyword can go on with `byte`.
#[inline]
pub(super) fn continues_keyword(byte: u8) -> bool {
    static TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0u8);
        while byte.is_ascii() {
            table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'.');
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str, file: Name, first_line: u32) -> Self {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let mut cursor = Self { text, file, offset: 0, line: first_line, line_start: 0, depth: 0, deepest: 0 };
        cursor.advance(0);
        cursor
    }

    /// The byte so far ahead of the cursor, or zero past the end.
    #[inline]
    pub(super) fn byte(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.offset + ahead).copied().unwrap_or(0)
    }

    pub(super) fn offset(&self) -> usize {
        self.offset
    }

    /// The text that has not been read.
    #[inline]
    pub(super) fn rest(&self) -> &'a str {
        &self.text[self.offset..]
    }

    /// The line that the cursor is on, up to the cursor.
    pub(super) fn line_so_far(&self) -> &'a str {
        self.around(self.line_start, 0)
    }

    /// Goes on by `length` bytes, which may be many lines, to the start of a token.
    pub(super) fn skip(&mut self, length: usize) {
        let passed = &self.rest()[..length];
        self.line = self.line.saturating_add(passed.bytes().filter(|&byte| byte == b'\n').count() as u32);
        self.line_start = passed.rfind('\n').map_or(self.line_start, |newline| self.offset + newline + 1);
        self.offset += length;
    }

    /// The text from `offset` to so far `ahead` of the cursor.
    pub(super) fn around(&self, offset: usize, ahead: usize) -> &'a str {
        &self.text[offset..self.offset + ahead]
    }

    /// How far ahead the first byte is, from `ahead` on, that `accept` refuses.
    #[inline]
    pub(super) fn scan(&self, ahead: usize, accept: impl Fn(u8) -> bool) -> usize {
        let bytes = self.text.as_bytes().get(self.offset + ahead..).unwrap_or_default();
        ahead + bytes.iter().position(|&byte| !accept(byte)).unwrap_or(bytes.len())
    }

    /// Passes `length` bytes of one line, and the space and comments after them.
    #[inline]
    pub(super) fn advance(&mut self, length: usize) {
        self.offset += length;
        self.offset += usize::from(self.byte(0) == b' ');
        if matches!(self.byte(0), 0..=b' ' | b'/') {
            self.pass_space();
        }
    }

    fn pass_space(&mut self) {
        loop {
            match self.byte(0) {
                b' ' | b'\t' | b'\r' => self.offset += self.scan(1, |byte| byte == b' '),
                b'\n' => {
                    self.offset += 1;
                    self.line = self.line.saturating_add(1);
                    self.line_start = self.offset;
                }
                b'/' if self.byte(1) == b'/' => self.offset += self.scan(2, |byte| !matches!(byte, b'\n' | b'\r')),
                _ => return,
            }
        }
    }

    /// Returns the next `length` bytes, and [advances](Self::advance) past them.
    #[inline]
    pub(super) fn take(&mut self, length: usize) -> &'a str {
        let token = &self.text[self.offset..self.offset + length];
        self.advance(length);
        token
    }

    /// Takes a string literal with its quotes, or else one character. It passes over text that is read later or never.
    pub(super) fn take_raw(&mut self) -> &'a str {
        let string = if self.byte(0) == b'"' { self.string_length() } else { None };
        self.take(string.unwrap_or_else(|| self.rest().chars().next().map_or(0, char::len_utf8)))
    }

    /// The length of the string literal here with its quotes, if it ends on this line.
    fn string_length(&self) -> Option<usize> {
        let mut length = 1;
        loop {
            length = self.scan(length, |byte| !matches!(byte, b'"' | b'\\' | b'\n'));
            match self.byte(length) {
                b'"' => return Some(length + 1),
                b'\\' if self.byte(length + 1) != b'\n' => length += 2,
                _ => return None,
            }
        }
    }

    /// The length of the `%name`, `#name` or the like here, with its sigil.
    #[inline]
    pub(super) fn suffix_id_length(&self) -> usize {
        if self.byte(1).is_ascii_digit() {
            return self.scan(1, |byte| byte.is_ascii_digit());
        }
        self.scan(1, |byte| continues_keyword(byte) || byte == b'-')
    }
}

impl<'a> Parser<'a> {
    /// The place of the next token.
    pub fn location(&self) -> Location {
        self.location_at(self.mark())
    }

    /// An error at the next token.
    #[cold]
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        self.error_at(self.mark(), message)
    }

    /// Whether `token`, which is punctuation or a whole keyword, is next.
    #[inline]
    pub fn peek(&self, token: &str) -> bool {
        // Tokens are short and mostly differ at once, so a loop beats a call to `memcmp`.
        if !token.bytes().enumerate().all(|(ahead, byte)| self.cursor.byte(ahead) == byte) {
            return false;
        }
        let after = self.cursor.byte(token.len());
        match token.as_bytes() {
            b"-" => after != b'>',
            [first, ..] if starts_keyword(*first) => !continues_keyword(after),
            _ => true,
        }
    }

    /// Takes `token` if it is next.
    #[inline]
    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.peek(token);
        if found {
            self.cursor.advance(token.len());
        }
        found
    }

    /// Takes `token`, which must be next.
    #[inline]
    pub fn expect(&mut self, token: &str) -> Result {
        if self.eat(token) { Ok(()) } else { Err(self.expected(format_args!("`{token}`"))) }
    }

    /// Reads a bare word, such as `step` or `arith.addi`.
    #[inline]
    pub fn keyword(&mut self) -> Result<&'a str> {
        match self.peek_keyword() {
            Some(word) => Ok(self.cursor.take(word.len())),
            None => Err(self.expected("a keyword")),
        }
    }

    /// Reads one of `keywords`, and returns its position among them.
    pub fn one_of<'k>(&mut self, keywords: impl Iterator<Item = &'k str> + Clone) -> Result<usize> {
        if let Some(position) = keywords.clone().position(|keyword| self.eat(keyword)) {
            return Ok(position);
        }
        let quoted: Vec<String> = keywords.clone().map(|keyword| format!("`{keyword}`")).collect();
        let error = self.expected(format_args!("one of {}", quoted.join(", ")));
        Err(match self.peek_keyword() {
            Some(word) => error.suggest(word, keywords),
            None => error,
        })
    }

    /// Whether an integer is next.
    #[inline]
    pub fn peek_integer(&self) -> bool {
        self.cursor.byte(usize::from(self.cursor.byte(0) == b'-')).is_ascii_digit()
    }

    /// Reads a decimal or hexadecimal integer, which must fit in `T`.
    pub fn integer<T: TryFrom<i128>>(&mut self) -> Result<T> {
        let start = self.mark();
        let negative = self.eat("-");
        let (prefix, radix) = if self.peek_hexadecimal() { (2, 16) } else { (0, 10) };
        let length = self.cursor.scan(prefix, |byte| char::from(byte).is_digit(radix));
        if length == 0 || self.peek_float() {
            return Err(self.expected("an integer"));
        }
        let digits = self.cursor.take(length);
        let magnitude = i128::from_str_radix(&digits[prefix..], radix).ok();
        magnitude.and_then(|magnitude| T::try_from(if negative { -magnitude } else { magnitude }).ok()).ok_or_else(
            || self.error_at(start, format!("the integer {}{digits} is out of range", if negative { "-" } else { "" })),
        )
    }

    /// Reads a quoted string.
    pub fn string(&mut self) -> Result<String> {
        self.borrowed_string().map(Cow::into_owned)
    }

    /// Reads `@name` or `@"name"`.
    pub fn symbol_name(&mut self) -> Result<Name> {
        let first = self.cursor.byte(1);
        if self.cursor.byte(0) != b'@' || !(first == b'"' || starts_keyword(first)) {
            return Err(self.expected("a symbol such as `@name`"));
        }
        self.cursor.advance(1);
        self.name()
    }

    /// Reads one or more items with commas between them.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::with_capacity(4);
        items.push(item(self)?);
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Reads a [list](Self::list), which may be empty, between `open` and `close`.
    pub fn delimited<T>(
        &mut self,
        open: &str,
        close: &str,
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.expect(open)?;
        let items = if self.peek(close) { Vec::new() } else { self.list(item)? };
        if self.eat(close) { Ok(items) } else { Err(self.expected(format_args!("`,` or `{close}`"))) }
    }

    pub(super) fn at_end(&self) -> bool {
        self.cursor.offset == self.cursor.text.len()
    }

    #[inline]
    pub(super) fn mark(&self) -> Mark {
        let Cursor { offset, line, line_start, .. } = self.cursor;
        Mark { offset, line, column: (offset - line_start + 1) as u32 }
    }

    /// Goes back, or on, to `mark`.
    pub(super) fn jump(&mut self, mark: Mark) {
        self.cursor.offset = mark.offset;
        self.cursor.line = mark.line;
        self.cursor.line_start = mark.offset + 1 - mark.column as usize;
    }

    #[inline]
    pub(super) fn location_at(&self, mark: Mark) -> Location {
        Location::File(Position { file: self.cursor.file, line: mark.line, column: mark.column })
    }

    #[cold]
    pub(super) fn error_at(&self, mark: Mark, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(message).at(&self.location_at(mark))
    }

    /// The error for a next token that is not `what`.
    #[cold]
    pub(super) fn expected(&self, what: impl std::fmt::Display) -> Diagnostic {
        let rest = self.cursor.rest();
        let found = match rest.chars().next() {
            None => "the end of the text".to_owned(),
            Some('"') => "a string".to_owned(),
            Some(first) if first.is_ascii_alphanumeric() || "_%^#!@".contains(first) => {
                format!("`{}`", &rest[..self.cursor.scan(1, continues_keyword).min(40)])
            }
            Some(first) if first.is_ascii_graphic() => format!("`{first}`"),
            Some(first) => format!("the character U+{:04X}", u32::from(first)),
        };
        self.error(format!("expected {what}, found {found}"))
    }

    #[inline]
    pub(super) fn peek_keyword(&self) -> Option<&'a str> {
        starts_keyword(self.cursor.byte(0)).then(|| &self.cursor.rest()[..self.cursor.scan(1, continues_keyword)])
    }

    /// Whether the digits here start with `0x`.
    pub(super) fn peek_hexadecimal(&self) -> bool {
        self.cursor.byte(0) == b'0' && self.cursor.byte(1) == b'x' && self.cursor.byte(2).is_ascii_hexdigit()
    }

    /// Whether the digits here go on with a decimal point.
    pub(super) fn peek_float(&self) -> bool {
        let digits = self.cursor.scan(0, |byte| byte.is_ascii_digit());
        digits > 0 && self.cursor.byte(digits) == b'.'
    }

    /// Reads `%name`, `^name`, `#name` or `!name`, and returns the name without its sigil.
    #[inline]
    pub(super) fn suffix_id(&mut self, sigil: u8) -> Result<&'a str> {
        let length = self.cursor.suffix_id_length();
        if self.cursor.byte(0) != sigil || length == 1 {
            return Err(self.expected(format_args!("a name that starts with `{}`", char::from(sigil))));
        }
        Ok(&self.cursor.take(length)[1..])
    }

    /// Reads a name that is a keyword or a string.
    pub(super) fn name(&mut self) -> Result<Name> {
        match self.cursor.byte(0) {
            b'"' => Ok(Name::new(&self.borrowed_string()?)),
            first if starts_keyword(first) => self.keyword().map(Name::new),
            _ => Err(self.expected("a name")),
        }
    }

    /// Reads a quoted string, and copies it only if it has escapes.
    pub(super) fn borrowed_string(&mut self) -> Result<Cow<'a, str>> {
        let start = self.mark();
        self.text_or_bytes()?.map_err(|_| self.error_at(start, "this string must be UTF-8"))
    }

    /// Reads a quoted string of any bytes.
    pub(super) fn bytes(&mut self) -> Result<Box<[u8]>> {
        Ok(self.text_or_bytes()?.map_or_else(Box::from, |text| text.as_bytes().into()))
    }

    /// Reads a quoted string: its text, or its bytes if they are not UTF-8.
    pub(super) fn text_or_bytes(&mut self) -> Result<Result<Cow<'a, str>, Vec<u8>>> {
        if self.cursor.byte(0) != b'"' {
            return Err(self.expected("a string"));
        }
        let start = self.mark();
        let length = self.cursor.string_length().ok_or_else(|| self.error("the string has no closing quote"))?;
        let text = &self.cursor.take(length)[1..length - 1];
        if !text.contains('\\') {
            return Ok(Ok(text.into()));
        }
        let bytes = unescape(text).ok_or_else(|| self.error_at(start, "unknown escape in a string"))?;
        Ok(String::from_utf8(bytes).map(Cow::Owned).map_err(|error| error.into_bytes()))
    }

    /// Runs `level` one level deeper. Every recursion of the parser goes through here.
    pub(super) fn nested<T>(&mut self, level: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.descend(1, self.mark())?;
        self.cursor.depth += 1;
        let result = limits::recurse(|| level(self));
        self.cursor.depth -= 1;
        result
    }

    /// Checks that what starts at `mark` may nest so many `levels` deeper than the text around it.
    pub(super) fn descend(&mut self, levels: usize, mark: Mark) -> Result {
        let depth = self.cursor.depth + levels;
        if depth > limits::NESTING {
            return Err(self.error_at(mark, format!("the nesting limit of {} levels is exceeded", limits::NESTING)));
        }
        self.cursor.deepest = self.cursor.deepest.max(depth);
        Ok(())
    }
}

/// The byte that two hexadecimal digits stand for.
pub(super) fn hexadecimal_byte(high: u8, low: u8) -> Option<u8> {
    Some((char::from(high).to_digit(16)? * 16 + char::from(low).to_digit(16)?) as u8)
}

fn unescape(text: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    loop {
        let (byte, length) = match *rest {
            [] => return Some(bytes),
            [b'\\', byte @ (b'"' | b'\\'), ..] => (byte, 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', high, low, ..] if let Some(byte) = hexadecimal_byte(high, low) => (byte, 3),
            [b'\\', ..] => return None,
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
