//! Errors that point at source text.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::interp::Overrun;
use crate::{Location, Name, Position};

/// The result of anything that can meet bad input.
pub type Result<T = (), E = Diagnostic> = std::result::Result<T, E>;

/// Returns early with a formatted [`Diagnostic`]. The parser, verifier or interpreter that called adds the location.
#[macro_export]
macro_rules! bail {
    ($($message:tt)+) => { return Err($crate::Diagnostic::new(format!($($message)+))) };
}

/// Does as [`bail!`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => { if !$condition { $crate::bail!($($message)+) } };
}

/// What went wrong, where, and what may fix it.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic(Box<Contents>);

/// How grave a [`Diagnostic`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Severity {
    /// From [`Diagnostic::new`].
    Error,
    /// From [`Diagnostic::warning`].
    Warning,
    /// From [`Diagnostic::remark`].
    Remark,
}

impl Severity {
    fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Remark => "remark",
        }
    }

    fn level(self) -> Level<'static> {
        match self {
            Self::Error => Level::ERROR,
            Self::Warning => Level::WARNING,
            Self::Remark => Level::INFO.with_name(self.name()),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
struct Contents {
    severity: Severity,
    message: String,
    location: Location,
    notes: Vec<(Location, String)>,
    help: Option<String>,
    overrun: Option<Overrun>,
}

impl Diagnostic {
    /// An error with no location yet.
    pub fn new(message: impl Into<String>) -> Self {
        Self::with_severity(Severity::Error, message)
    }

    /// A fault that stops nothing, for a pass to [report](crate::PassContext::report).
    pub fn warning(message: impl Into<String>) -> Self {
        Self::with_severity(Severity::Warning, message)
    }

    /// Something that the user asked to be told, for a pass to [report](crate::PassContext::report).
    pub fn remark(message: impl Into<String>) -> Self {
        Self::with_severity(Severity::Remark, message)
    }

    /// One of any severity, with no location yet.
    pub fn with_severity(severity: Severity, message: impl Into<String>) -> Self {
        Self(Box::new(Contents {
            severity,
            message: message.into(),
            location: Location::Unknown,
            notes: Vec::new(),
            help: None,
            overrun: None,
        }))
    }

    /// How grave it is.
    pub fn severity(&self) -> Severity {
        self.0.severity
    }

    /// Places the error at `location`, unless it has a place already.
    pub fn at(mut self, location: &Location) -> Self {
        if self.0.location == Location::Unknown {
            self.0.location = location.clone();
        }
        self
    }

    /// Adds a remark about another place, which may be unknown.
    pub fn note(mut self, location: &Location, message: impl Into<String>) -> Self {
        self.0.notes.push((location.clone(), message.into()));
        self
    }

    /// Says how to fix the error.
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// Suggests the candidate nearest to a misspelt word, if any is near.
    pub fn suggest<'a>(self, word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        let nearest = candidates.into_iter().map(|other| (strsim::damerau_levenshtein(word, other), other)).min();
        match nearest {
            Some((distance, other)) if distance <= (word.len() / 3).max(1) => {
                self.help(format!("did you mean `{other}`?"))
            }
            _ => self,
        }
    }

    pub(crate) fn prefixed(mut self, prefix: impl fmt::Display) -> Self {
        self.0.message = format!("{prefix}{}", self.0.message);
        self
    }

    pub(crate) fn unplaced(mut self) -> Self {
        self.0.location = Location::Unknown;
        self
    }

    pub(crate) fn caused_by(mut self, overrun: Overrun) -> Self {
        self.0.overrun = Some(overrun);
        self
    }

    /// The access that missed its buffer, if that is why a run failed.
    pub fn overrun(&self) -> Option<&Overrun> {
        self.0.overrun.as_ref()
    }

    /// The cause, in one line.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The place of the error.
    pub fn location(&self) -> &Location {
        &self.0.location
    }

    /// The remarks that follow the error.
    pub fn notes(&self) -> &[(Location, String)] {
        &self.0.notes
    }

    /// How to fix the error, if that is known.
    pub fn advice(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    /// The error as a person should see it, with the source lines of the files whose text `source` gives.
    pub fn render(&self, colour: bool, source: impl Fn(Name) -> Option<String>) -> String {
        let group = |title, position: Option<Position>| {
            let group = Group::with_title(title);
            let Some(Position { file, line, column }) = position else { return group };
            let text = source(file).and_then(|text| {
                let line = text.trim_start_matches('\u{feff}').lines().nth((line as usize).checked_sub(1)?)?;
                Some(line.to_owned())
            });
            let Some(text) = text else {
                return group.element(Origin::path(file.as_str()).line(line as usize).char_column(column as usize));
            };
            let marker = AnnotationKind::Primary.span(word_at(&text, column as usize));
            group.element(Snippet::source(text).path(file.as_str()).line_start(line as usize).annotation(marker))
        };
        let Contents { severity, message, location, notes, help, .. } = &*self.0;
        let mut error = group(severity.level().primary_title(message.as_str()), location.position());
        let (placed, unplaced): (Vec<_>, Vec<_>) = notes.iter().partition(|note| note.0.position().is_some());
        error = error.elements(unplaced.iter().map(|note| Level::NOTE.message(note.1.as_str())));
        error = error.elements(help.iter().map(|help| Level::HELP.message(help.as_str())));
        let mut groups = vec![error];
        let caller = location.outermost_caller();
        groups.extend(caller.map(|caller| group(Level::NOTE.primary_title("called from here"), Some(caller))));
        groups.extend(placed.iter().map(|note| group(Level::NOTE.primary_title(note.1.as_str()), note.0.position())));
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&groups) + "\n"
    }
}

/// The bytes of the word that starts at `column`, or of the one character there.
fn word_at(line: &str, column: usize) -> std::ops::Range<usize> {
    let start = line.floor_char_boundary(column.saturating_sub(1));
    let mut characters = line[start..].chars();
    let first = characters.next().map_or(0, char::len_utf8);
    let rest = characters.take_while(|&c| c.is_ascii_alphanumeric() || c == '_' || c == '.').count();
    start..start + first + rest
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(Position { file, line, column }) = self.location().position() {
            write!(f, "{file}:{line}:{column}: ")?;
        }
        write!(f, "{}: {}", self.0.severity.name(), self.message())
    }
}

impl std::error::Error for Diagnostic {}
