//! Errors in the text of a module.

use std::fmt;

use crate::source::Source;

/// Why a module was refused, and where.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Error {
    /// The name that the text was given.
    pub file: String,
    /// Counted from 1.
    pub line: u32,
    /// In characters, counted from 1.
    pub column: u32,
    /// The cause.
    pub message: String,
    excerpt: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}:{}: {}", self.file, self.line, self.column, self.message)?;
        if self.excerpt.is_empty() { Ok(()) } else { write!(f, "\n    {}", self.excerpt) }
    }
}

impl std::error::Error for Error {}

/// An [`Error`] that knows only its offset in the text.
#[derive(Debug)]
pub(crate) struct Refusal {
    pub at: u32,
    pub message: String,
}

pub(crate) type Parsed<T> = Result<T, Refusal>;

pub(crate) fn refuse<T>(at: u32, message: impl Into<String>) -> Parsed<T> {
    Err(Refusal { at, message: message.into() })
}

impl Refusal {
    pub fn locate(self, source: &Source) -> Error {
        let (line, column) = source.line_and_column(self.at);
        Error { file: source.name.clone(), line, column, message: self.message, excerpt: source.excerpt(self.at) }
    }
}
