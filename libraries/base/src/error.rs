//! What can go wrong.

use std::fmt;
use std::sync::Arc;

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Shapes that do not fit together, or an argument that is out of range.
    Value,
    /// An element type that the op does not take, or an argument of the wrong kind.
    Type,
    /// An index or an axis that is out of range.
    Index,
    /// A kernel could not be compiled or run.
    Run,
}

/// Why an op was refused, or could not be run.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    op: Option<Arc<str>>,
    message: String,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// The result of anything here that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// An error with this message.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, op: None, message: message.into(), source: None }
    }

    /// The failure of a user's own code, which [`source`](std::error::Error::source) gives back.
    pub fn other(source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { message: source.to_string(), source: Some(Arc::new(source)), kind: ErrorKind::Run, op: None }
    }

    /// Its kind.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Blames `op`, rather than any op that it is made of.
    #[doc(hidden)]
    pub fn within(self, op: &str) -> Self {
        Self { op: Some(op.into()), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.op.iter().try_for_each(|op| write!(f, "{op}: "))?;
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}

impl From<tegula::runtime::Error> for Error {
    fn from(error: tegula::runtime::Error) -> Self {
        Self::new(ErrorKind::Run, error.to_string())
    }
}

impl From<tegula::ir::Diagnostic> for Error {
    fn from(diagnostic: tegula::ir::Diagnostic) -> Self {
        let text = diagnostic.render(false, |file| std::fs::read_to_string(file.as_str()).ok());
        Self::new(ErrorKind::Run, text.trim_start_matches("error: ").trim_end())
    }
}

/// Makes an [`Error`] of a kind, as `format!` makes a string.
#[doc(hidden)]
#[macro_export]
macro_rules! error {
    ($kind:ident, $($format:tt)*) => { $crate::Error::new($crate::ErrorKind::$kind, format!($($format)*)) };
}

/// Returns an [`Error`] of a kind unless a condition holds.
#[doc(hidden)]
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error!($($error)*));
        }
    };
}

pub use crate::{ensure, error};
