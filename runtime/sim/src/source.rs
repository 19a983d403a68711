//! The text of a module, and the lines of the program that it was compiled from.

use std::fmt;

use rustc_hash::FxHashMap;

/// A line of a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct SourceLine {
    /// As `.file` spells it, or the name of the PTX text.
    pub file: String,
    /// Counted from 1. Code that belongs to no line has 0.
    pub line: u32,
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// The numbers of a `.loc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Position {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

/// Where an instruction comes from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin {
    /// Its offset in the PTX text.
    pub at: u32,
    /// Its `.loc`, and the outermost call that this was inlined at (or the same again).
    pub positions: Option<(Position, Position)>,
}

pub(crate) struct Source {
    pub name: String,
    pub text: String,
    pub files: FxHashMap<u32, String>,
    line_starts: Vec<usize>,
}

impl Source {
    pub fn new(name: &str, text: &str) -> Self {
        let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { name: name.to_owned(), text: text.to_owned(), files: FxHashMap::default(), line_starts }
    }

    fn line_index(&self, at: u32) -> usize {
        self.line_starts.partition_point(|&start| start <= at as usize) - 1
    }

    pub fn line_and_column(&self, at: u32) -> (u32, u32) {
        let index = self.line_index(at);
        let before = self.text.get(self.line_starts[index]..at as usize).unwrap_or_default();
        (index as u32 + 1, before.chars().count() as u32 + 1)
    }

    /// The line that holds `at`, fit for a message.
    pub fn excerpt(&self, at: u32) -> String {
        const LONGEST: usize = 120;
        let line = self.text[self.line_starts[self.line_index(at)]..].lines().next().unwrap_or_default();
        let line = line.split_whitespace().take(LONGEST).collect::<Vec<_>>().join(" ").replace(char::is_control, "?");
        line.char_indices().nth(LONGEST).map_or(line.clone(), |(end, _)| format!("{}...", &line[..end]))
    }

    pub fn ptx_line(&self, at: u32) -> SourceLine {
        SourceLine { file: self.name.clone(), line: self.line_index(at) as u32 + 1 }
    }

    pub fn source_line(&self, position: Position) -> SourceLine {
        let file = self.files.get(&position.file).cloned().unwrap_or_else(|| format!("file {}", position.file));
        SourceLine { file, line: position.line }
    }
}
