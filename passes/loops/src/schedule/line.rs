//! One step as a line of text, in both directions.

use std::fmt;
use std::ops::RangeInclusive;

use tegula_ir::{Diagnostic, Location, Name, Position, Result};

use crate::steps::Step;
use crate::tree::LoopName;

/// How each kind of line is written.
pub(super) const FORMS: [&str; 22] = [
    "version NUMBER",
    "function @NAME [BLOCK]",
    "split STATEMENT.LOOP FACTOR OUTER",
    "reorder STATEMENT LOOP LOOP...",
    "fuse STATEMENT.LOOP INNER FUSED",
    "merge STATEMENT.LOOP STATEMENT.LOOP [LAG]",
    "distribute STATEMENT.LOOP",
    "skew STATEMENT.LOOP OUTER FACTOR",
    "partition STATEMENT.LOOP",
    "inline BUFFER",
    "compute-at BUFFER STATEMENT.LOOP",
    "store-at BUFFER STATEMENT.LOOP",
    "expand BUFFER STATEMENT.LOOP",
    "pack BUFFER STATEMENT.LOOP PACKED [DIMENSION...]",
    "split-reduction STATEMENT.LOOP PARTIAL",
    "vectorize STATEMENT.LOOP LANES",
    "unroll STATEMENT.LOOP FACTOR",
    "unroll-jam STATEMENT.LOOP FACTOR",
    "parallelize STATEMENT.LOOP",
    "blocks STATEMENT.LOOP x|y|z",
    "threads STATEMENT.LOOP",
    "contract STATEMENT.LOOP",
];

const AXES: [&str; 3] = ["x", "y", "z"];

/// The greatest factor, lag or number of lanes that can be written.
const MOST: i64 = i32::MAX as i64;

/// The words of a line, which are taken from the left.
pub(super) struct Words<'a> {
    /// What has not been taken, without any comment.
    rest: &'a str,
    /// Where `rest` starts.
    position: Position,
    /// Where the last word that was taken starts.
    last: Position,
}

impl<'a> Words<'a> {
    pub(super) fn new(text: &'a str, file: Name, line: u32) -> Self {
        let position = Position { file, line, column: 1 };
        Self { rest: text.split('#').next().unwrap_or_default().trim_end(), position, last: position }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    /// Where the last word is.
    pub(super) fn location(&self) -> Location {
        Location::File(self.last)
    }

    pub(super) fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(message).at(&self.location())
    }

    /// The next word, which should be `what`.
    pub(super) fn word(&mut self, what: &str) -> Result<&'a str> {
        let trimmed = self.rest.trim_start();
        let (word, rest) = trimmed.split_at(trimmed.find(char::is_whitespace).unwrap_or(trimmed.len()));
        self.last.column = self.position.column + (self.rest.len() - trimmed.len()) as u32;
        (self.position.column, self.rest) = (self.last.column + word.len() as u32, rest);
        if word.is_empty() { Err(self.error(format!("expected {what} before the end of the line"))) } else { Ok(word) }
    }

    fn parsed<T>(&mut self, what: &str, parse: impl FnOnce(&'a str) -> Option<T>) -> Result<T> {
        let word = self.word(what)?;
        parse(word).ok_or_else(|| self.error(format!("expected {what}, not `{word}`")))
    }

    pub(super) fn number<T: TryFrom<i64>>(&mut self, range: RangeInclusive<i64>) -> Result<T> {
        let what = format!("a whole number from {} to {}", range.start(), range.end());
        self.parsed(&what, |word| word.parse().ok().filter(|number| range.contains(number))?.try_into().ok())
    }

    fn name(&mut self, what: &str) -> Result<Name> {
        self.parsed(what, |word| Some(Name::new(word)))
    }

    /// The name of a function, as [`symbol`] writes it.
    pub(super) fn symbol(&mut self) -> Result<Name> {
        self.parsed("a function, such as `@main`", |word| {
            let mut pieces = word.strip_prefix('@')?.split('\\');
            let mut name = pieces.next()?.to_owned();
            for piece in pieces {
                let (code, rest) = piece.strip_prefix("u{")?.split_once('}')?;
                name.push(char::from_u32(u32::from_str_radix(code, 16).ok()?)?);
                name += rest;
            }
            Some(Name::new(&name))
        })
    }

    /// The name of a loop by itself, or of something new.
    fn plain_name(&mut self) -> Result<Name> {
        let is_plain = |word: &str| word.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
        self.parsed("a name of letters, digits and `_`", |word| is_plain(word).then(|| Name::new(word)))
    }

    fn loop_name(&mut self) -> Result<LoopName> {
        self.parsed("a loop, such as `S0.i`", |word| {
            let (statement, name) =
                word.rsplit_once('.').filter(|(left, right)| !left.is_empty() && !right.is_empty())?;
            Some(LoopName { statement: Name::new(statement), name: Name::new(name) })
        })
    }

    fn remaining<T>(&mut self, mut read: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        std::iter::from_fn(|| (!self.is_empty()).then(|| read(self))).collect()
    }

    /// Refuses any word that is left.
    pub(super) fn finish(&mut self) -> Result {
        self.word("nothing")
            .map_or(Ok(()), |word| Err(self.error(format!("expected the end of the line, not `{word}`"))))
    }

    /// The rest of a step, or `None` if `keyword` starts none.
    pub(super) fn step(&mut self, keyword: &str) -> Result<Option<Step>> {
        Ok(Some(match keyword {
            "split" => Step::Split { at: self.loop_name()?, factor: self.number(1..=MOST)?, outer: self.plain_name()? },
            "reorder" => {
                let (statement, first) = (self.name("a statement")?, [self.plain_name()?, self.plain_name()?]);
                Step::Reorder { statement, order: [first.to_vec(), self.remaining(Self::plain_name)?].concat() }
            }
            "fuse" => Step::Fuse { outer: self.loop_name()?, inner: self.plain_name()?, fused: self.plain_name()? },
            "merge" => {
                let (first, second) = (self.loop_name()?, self.loop_name()?);
                Step::Merge { first, second, lag: if self.is_empty() { 0 } else { self.number(0..=MOST)? } }
            }
            "distribute" => Step::Distribute { at: self.loop_name()? },
            "skew" => Step::Skew { at: self.loop_name()?, by: self.plain_name()?, factor: self.number(-MOST..=MOST)? },
            "partition" => Step::Partition { at: self.loop_name()? },
            "inline" => Step::Inline { buffer: self.name("a buffer")? },
            "compute-at" => Step::ComputeAt { buffer: self.name("a buffer")?, at: self.loop_name()? },
            "store-at" => Step::StoreAt { buffer: self.name("a buffer")?, at: self.loop_name()? },
            "expand" => Step::Expand { buffer: self.name("a buffer")?, at: self.loop_name()? },
            "pack" => {
                let (buffer, at, packed) = (self.name("a buffer")?, self.loop_name()?, self.plain_name()?);
                Step::Pack { buffer, at, packed, order: self.remaining(|words| words.number(0..=MOST))? }
            }
            "split-reduction" => Step::SplitReduction { at: self.loop_name()?, partial: self.plain_name()? },
            "vectorize" => Step::Vectorize { at: self.loop_name()?, lanes: self.number(1..=MOST)? },
            "unroll" => Step::Unroll { at: self.loop_name()?, factor: self.number(1..=MOST)? },
            "unroll-jam" => Step::UnrollJam { at: self.loop_name()?, factor: self.number(1..=MOST)? },
            "parallelize" => Step::Parallelize { at: self.loop_name()? },
            "blocks" => {
                let (at, position) = (self.loop_name()?, |word| AXES.iter().position(|&axis| axis == word));
                Step::Blocks { at, axis: self.parsed("`x`, `y` or `z`", position)? as u8 }
            }
            "threads" => Step::Threads { at: self.loop_name()? },
            "contract" => Step::Contract { at: self.loop_name()? },
            _ => return Ok(None),
        }))
    }
}

/// The name of a function as one word, in which a space is `\u{20}`.
pub(super) fn symbol(name: Name) -> String {
    let spell = |letter: char| match letter {
        '#' | '\\' => letter.escape_unicode().to_string(),
        _ if letter.is_whitespace() => letter.escape_unicode().to_string(),
        _ => letter.to_string(),
    };
    std::iter::once("@".to_owned()).chain(name.chars().map(spell)).collect()
}

/// Each item after a space.
fn spaced(items: &[impl fmt::Display]) -> String {
    items.iter().map(|item| format!(" {item}")).collect::<Vec<_>>().concat()
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Split { at, factor, outer } => write!(f, "split {at} {factor} {outer}"),
            Self::Reorder { statement, order } => write!(f, "reorder {statement}{}", spaced(order)),
            Self::Fuse { outer, inner, fused } => write!(f, "fuse {outer} {inner} {fused}"),
            Self::Merge { first, second, lag: 0 } => write!(f, "merge {first} {second}"),
            Self::Merge { first, second, lag } => write!(f, "merge {first} {second} {lag}"),
            Self::Distribute { at } => write!(f, "distribute {at}"),
            Self::Skew { at, by, factor } => write!(f, "skew {at} {by} {factor}"),
            Self::Partition { at } => write!(f, "partition {at}"),
            Self::Inline { buffer } => write!(f, "inline {buffer}"),
            Self::ComputeAt { buffer, at } => write!(f, "compute-at {buffer} {at}"),
            Self::StoreAt { buffer, at } => write!(f, "store-at {buffer} {at}"),
            Self::Expand { buffer, at } => write!(f, "expand {buffer} {at}"),
            Self::Pack { buffer, at, packed, order } => write!(f, "pack {buffer} {at} {packed}{}", spaced(order)),
            Self::SplitReduction { at, partial } => write!(f, "split-reduction {at} {partial}"),
            Self::Vectorize { at, lanes } => write!(f, "vectorize {at} {lanes}"),
            Self::Unroll { at, factor } => write!(f, "unroll {at} {factor}"),
            Self::UnrollJam { at, factor } => write!(f, "unroll-jam {at} {factor}"),
            Self::Parallelize { at } => write!(f, "parallelize {at}"),
            Self::Blocks { at, axis } => write!(f, "blocks {at} {}", AXES.get(usize::from(*axis)).unwrap_or(&"?")),
            Self::Threads { at } => write!(f, "threads {at}"),
            Self::Contract { at } => write!(f, "contract {at}"),
        }
    }
}
