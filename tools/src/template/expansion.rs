//! A template's text with its holes filled, and the way back from places in that to places in the file.

use std::borrow::Cow;
use std::ops::Range;

use tegula_ir::{Diagnostic, Ir, Location, Name, ParseOptions, Position, Registry, Result, limits};

use super::Template;

/// Text for the parser. Each of its lines is the same line of the file, but columns have moved.
pub(crate) struct Expansion<'s> {
    file: &'s str,
    text: Cow<'s, str>,
    splices: Vec<Splice>,
    /// What the constants are, for errors to say.
    note: Option<String>,
}

/// The columns of a hole, and of the number that took its place.
struct Splice {
    line: u32,
    hole: Range<u32>,
    number: Range<u32>,
}

impl<'s> Template<'s> {
    /// The text for these `values` of the constants.
    pub(crate) fn expand(&self, values: &[i64]) -> Result<Expansion<'s>> {
        let original = self.source.text.as_str();
        let (mut text, mut splices, mut copied) = (String::new(), Vec::<Splice>::new(), 0);
        for hole in &self.holes {
            let number = self.evaluate(&hole.expression, values, None)?.to_string();
            text.extend([&original[copied..hole.bytes.start], &number]);
            copied = hole.bytes.end;
            let previous = splices.last().filter(|previous| previous.line == hole.line);
            let start = previous.map_or(hole.column, |previous| previous.number.end + hole.column - previous.hole.end);
            let (columns, number) =
                (hole.column..hole.column + hole.bytes.len() as u32, start..start + number.len() as u32);
            splices.push(Splice { line: hole.line, hole: columns, number });
        }
        let text = if splices.is_empty() { original.into() } else { (text + &original[copied..]).into() };
        Ok(Expansion { file: &self.source.name, text, splices, note: self.describe(values) })
    }
}

impl Expansion<'_> {
    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Parses it. The locations of the ops, or of the error, are places in the file as it was written.
    pub(crate) fn parse(&self, registry: &Registry, options: &ParseOptions) -> Result<Ir> {
        self.parse_lines(registry, &self.text, options)
    }

    /// As [`parse`](Self::parse), for whole lines of the text that start at `options.first_line`.
    pub(crate) fn parse_lines(&self, registry: &Registry, lines: &str, options: &ParseOptions) -> Result<Ir> {
        let parsed = registry.parse_with(lines, self.file, options);
        if self.splices.is_empty() {
            return parsed;
        }
        let mut module = parsed.map_err(|error| self.relocate_error(&error))?;
        self.relocate_ops(&mut module);
        Ok(module)
    }

    fn relocate_ops(&self, ir: &mut Ir) {
        for op in ir.walk(ir.root()).collect::<Vec<_>>() {
            ir.set_location(op, self.relocate(ir.location(op)));
            if let Some(nested) = ir.nested_mut(op) {
                limits::recurse(|| self.relocate_ops(nested));
            }
        }
    }

    fn relocate_error(&self, error: &Diagnostic) -> Diagnostic {
        let notes = error.notes().iter().cloned().chain(self.note.clone().map(|note| (Location::Unknown, note)));
        let moved = Diagnostic::new(error.message()).at(&self.relocate(error.location()));
        let moved = notes.fold(moved, |moved, (location, note)| moved.note(&self.relocate(&location), note));
        error.advice().into_iter().fold(moved, Diagnostic::help)
    }

    fn relocate(&self, location: &Location) -> Location {
        let &Location::File(Position { file, line, column }) = location else { return location.clone() };
        let before = self.splices.partition_point(|splice| (splice.line, splice.number.start) <= (line, column));
        let nearest =
            self.splices[..before].last().filter(|splice| splice.line == line && file == Name::new(self.file));
        let column = nearest.map_or(column, |Splice { hole, number, .. }| match column.checked_sub(number.end) {
            Some(beyond) => hole.end.saturating_add(beyond),
            None => hole.start,
        });
        Location::File(Position { file, line, column })
    }
}
