//! The words of a text, and which line each is on.

use tegula_base::{Result, error};

/// A place in a text. Lines end with LF, CRLF or CR.
pub(super) struct Lines<'a> {
    text: &'a str,
    position: usize,
}

fn is_line_end(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

/// As much of a word as a message should show.
pub(super) fn quoted(word: &str) -> String {
    format!("`{}`", word.chars().take(40).flat_map(char::escape_debug).collect::<String>())
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Self {
        // Without the last line's end, an error there is not blamed on a line after it.
        Self { text: text.trim_ascii_end(), position: 0 }
    }

    /// The current line, from 1. Only an error needs it, so it is counted only then.
    pub fn number(&self) -> usize {
        let before = &self.text[..self.position];
        1 + before.matches('\n').count() + before.matches('\r').count() - before.matches("\r\n").count()
    }

    pub fn bytes_left(&self) -> usize {
        self.text.len() - self.position
    }

    /// Whether what comes next is compressed, or in UTF-16.
    pub fn is_binary(&self) -> bool {
        self.text[self.position..].chars().take(4).any(|c| c == '\0' || c == char::REPLACEMENT_CHARACTER)
    }

    /// Passes over bytes for as long as they meet a condition, which must be the same for all beyond ASCII.
    fn take(&mut self, condition: impl Fn(u8) -> bool) -> &'a str {
        let start = self.position;
        self.position += self.text.as_bytes()[start..].iter().take_while(|&&byte| condition(byte)).count();
        &self.text[start..self.position]
    }

    /// The comment that comes next, if one does.
    pub fn comment(&mut self) -> Option<&'a str> {
        self.take(|byte| byte.is_ascii_whitespace());
        (self.text.as_bytes().get(self.position) == Some(&b'%')).then(|| self.take(|byte| !is_line_end(byte)))
    }

    /// Passes over comments and blank lines, and says whether anything follows.
    pub fn seek_data(&mut self) -> bool {
        while self.comment().is_some() {}
        self.bytes_left() > 0
    }

    /// The next word of this line, which is empty at its end.
    fn word(&mut self) -> &'a str {
        self.take(|byte| byte == b' ' || byte == b'\t');
        self.take(|byte| !byte.is_ascii_whitespace() && byte != b'%')
    }

    /// Checks that this line has no more words.
    pub fn end_line(&mut self) -> Result<()> {
        match self.word() {
            "" => Ok(()),
            word => Err(error!(Value, "expected the end of the line, but found {}", quoted(word))),
        }
    }

    /// An integer on this line.
    pub fn whole(&mut self, what: &str) -> Result<usize> {
        let word = self.word();
        // Programs that write a table of numbers spell indices as they spell values.
        let as_real = || real(word).filter(|number| number.fract() == 0.0 && (0.0..1e15).contains(number));
        let whole = word.parse().ok().or_else(|| as_real().map(|number| number as usize));
        whole.ok_or_else(|| error!(Value, "expected {what}, but found {}", found(word)))
    }

    /// A number on this line.
    pub fn real(&mut self) -> Result<f64> {
        let word = self.word();
        real(word).ok_or_else(|| error!(Value, "expected a finite number, but found {}", found(word)))
    }

    /// A number on this line or a later one, as a part of `what`.
    pub fn next_real(&mut self, what: &str) -> Result<f64> {
        if self.seek_data() { self.real() } else { Err(error!(Value, "the file ends within {what}")) }
    }
}

fn found(word: &str) -> String {
    if word.is_empty() { "the end of the line".into() } else { quoted(word) }
}

fn real(word: &str) -> Option<f64> {
    // Fortran marks the exponent of a double with a D.
    word.parse().or_else(|_| word.replace(['d', 'D'], "e").parse()).ok().filter(|number: &f64| number.is_finite())
}
