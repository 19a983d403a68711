//! Tokens. Each `.name` is one of its own, so `ld.shared::cta.b32` is three and `%tid.x` two.

use crate::error::{Parsed, refuse};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Word,
    /// Its text starts with the dot.
    Dotted,
    Number,
    /// Its text includes the quotes.
    String,
    Symbol,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub at: u32,
}

pub(super) struct Lexer<'a> {
    text: &'a str,
    /// The next token.
    pub token: Token<'a>,
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$'
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Parsed<Self> {
        let mut lexer = Self { text, token: Token { kind: Kind::End, text: "", at: 0 } };
        lexer.advance()?;
        Ok(lexer)
    }

    /// Takes the next token.
    pub fn advance(&mut self) -> Parsed<Token<'a>> {
        let at = self.skip_blanks(self.token.at as usize + self.token.text.len())?;
        let rest = &self.text.as_bytes()[at..];
        let word_end = |from: usize| from + rest[from..].iter().take_while(|&&byte| is_word(byte)).count();
        let (kind, length) = match *rest {
            [] => (Kind::End, 0),
            [b'0'..=b'9', ..] => (Kind::Number, number_length(rest)),
            [b'.', next, ..] if is_word(next) => {
                let mut end = word_end(1);
                while rest[end..].starts_with(b"::") {
                    end = word_end(end + 2);
                }
                (Kind::Dotted, end)
            }
            [b'%', first, ..] | [first, ..] if is_word(first) => (Kind::Word, word_end(1)),
            [b'"', ..] => match string_length(rest) {
                Some(length) => (Kind::String, length),
                None => return refuse(at as u32, "this string does not end on its line"),
            },
            [b'<', b'<', ..] | [b'>', b'>', ..] => (Kind::Symbol, 2),
            [b'#', ..] => return refuse(at as u32, "preprocessor directives are not supported"),
            [byte, ..] if byte.is_ascii_punctuation() => (Kind::Symbol, 1),
            _ => {
                let character = self.text[at..].chars().next().unwrap_or_default();
                return refuse(at as u32, format!("unexpected character {character:?}"));
            }
        };
        Ok(std::mem::replace(&mut self.token, Token { kind, text: &self.text[at..at + length], at: at as u32 }))
    }

    fn skip_blanks(&self, mut at: usize) -> Parsed<usize> {
        loop {
            let rest = self.text[at..].trim_ascii_start();
            at = self.text.len() - rest.len();
            if rest.starts_with("//") {
                at += rest.find(['\n', '\r']).unwrap_or(rest.len());
            } else if let Some(comment) = rest.strip_prefix("/*") {
                let Some(length) = comment.find("*/") else { return refuse(at as u32, "this comment does not end") };
                at += length + 4;
            } else {
                return Ok(at);
            }
        }
    }

    /// Takes the next token if it is `text`.
    pub fn eat(&mut self, text: &str) -> Parsed<bool> {
        if self.token.text == text { self.advance().map(|_| true) } else { Ok(false) }
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text)? { Ok(()) } else { self.unexpected(&format!("`{text}`")) }
    }

    pub fn take(&mut self, kind: Kind, expected: &str) -> Parsed<Token<'a>> {
        if self.token.kind == kind { self.advance() } else { self.unexpected(expected) }
    }

    pub fn unexpected<T>(&self, expected: &str) -> Parsed<T> {
        let found = match self.token.kind {
            Kind::End => "the end of the file".to_owned(),
            _ => format!("`{:.60}`", self.token.text),
        };
        refuse(self.token.at, format!("expected {expected}, found {found}"))
    }

    /// One or more of `item`, with commas between.
    pub fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",")? {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of `item`, with commas between, and then `close`.
    pub fn list<T>(&mut self, close: &str, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let items = if self.token.text == close { Vec::new() } else { self.separated(item)? };
        self.expect(close)?;
        Ok(items)
    }

    /// Takes everything up to and including `text`.
    pub fn skip_past(&mut self, text: &str) -> Parsed<()> {
        while self.token.text != text && self.token.kind != Kind::End {
            self.advance()?;
        }
        self.expect(text)
    }
}

fn number_length(text: &[u8]) -> usize {
    let is_decimal = !text.get(1).is_some_and(|letter| b"xXfFdDbB".contains(letter));
    let continues = |pair: &[u8]| match pair[1] {
        b'.' => is_decimal,
        b'+' | b'-' => is_decimal && pair[0].eq_ignore_ascii_case(&b'e'),
        other => is_word(other),
    };
    1 + text.windows(2).take_while(|pair| continues(pair)).count()
}

fn string_length(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        match text.get(at)? {
            b'"' => return Some(at + 1),
            b'\n' => return None,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}
