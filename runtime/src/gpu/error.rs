//! Failures that may have a place in the PTX and in the source that it came from.

use std::fmt;

/// The result of anything on a GPU device that can fail.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// A place in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The file's name.
    pub file: String,
    /// The line, counted from 1.
    pub line: u32,
    /// The column, counted from 1.
    pub column: u32,
}

/// Something said about one instruction, or about none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Remark {
    /// What it says.
    pub message: String,
    /// The place in the PTX.
    pub ptx: Option<Place>,
    /// The place that the PTX's `.loc` gives for it.
    pub source: Option<Place>,
}

/// What went wrong, where, and what may fix it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// The cause, and then the notes.
    remarks: Vec<Remark>,
    help: Option<String>,
}

impl Error {
    pub(super) fn new(cause: impl Into<Remark>) -> Self {
        Self { remarks: vec![cause.into()], help: None }
    }

    pub(super) fn with_note(mut self, note: impl Into<Remark>) -> Self {
        self.remarks.push(note.into());
        self
    }

    pub(super) fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Says what the cause is about, such as `argument 2`.
    pub(super) fn about(mut self, subject: impl fmt::Display) -> Self {
        self.remarks[0].message = format!("{subject}: {}", self.remarks[0].message);
        self
    }

    /// What went wrong.
    pub fn cause(&self) -> &Remark {
        &self.remarks[0]
    }

    /// More about it, such as the other side of a race.
    pub fn notes(&self) -> &[Remark] {
        &self.remarks[1..]
    }

    /// What may fix it.
    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }
}

impl From<String> for Remark {
    fn from(message: String) -> Self {
        Self { message, ..Self::default() }
    }
}

impl From<crate::Error> for Error {
    fn from(error: crate::Error) -> Self {
        Self::new(error.0)
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(Place { file, line, column }) = self.source.as_ref().or(self.ptx.as_ref()) {
            write!(f, "{file}:{line}:{column}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.cause())?;
        self.notes().iter().try_for_each(|note| write!(f, "\nnote: {note}"))?;
        self.help.iter().try_for_each(|help| write!(f, "\nhelp: {help}"))
    }
}

impl std::error::Error for Error {}

/// Makes an [`Error`], as `format!` makes a string.
macro_rules! failure {
    ($($format:tt)*) => { $crate::gpu::Error::new(format!($($format)*)) };
}

/// Returns a [`failure`] unless a condition holds.
macro_rules! ensure {
    ($condition:expr, $($format:tt)*) => {
        if !$condition {
            return Err($crate::gpu::error::failure!($($format)*));
        }
    };
}
pub(super) use {ensure, failure};
