//! `--verify-diagnostics`: comments that say which error a chunk must give.
//!
//! ```text
//! // expected-error @+1 {{part of the message}}
//! ```
//!
//! The line is the comment's own, or else `@+N`, `@-N`, `@above` or `@below` (the nearest without such a comment), or
//! `@unknown` for any. `expected-note` works alike, but a note that none names is no failure.

use tegula_ir::{Diagnostic, Location, Name, Position};

use super::Chunk;

const MARKER: &str = "expected-";

struct Expectation<'a> {
    kind: &'a str,
    line: Option<u32>,
    text: &'a str,
}

impl Expectation<'_> {
    fn is_met_by(&self, location: &Location, message: &str) -> bool {
        message.contains(self.text)
            && self.line.is_none_or(|line| location.position().is_some_and(|at| at.line == line))
    }
}

/// The ways in which `error`, the outcome of `chunk`, differs from what its comments expect.
pub(super) fn check(chunk: &Chunk, file: &str, error: Option<Diagnostic>) -> Vec<Diagnostic> {
    let lines: Vec<_> = chunk.text.lines().collect();
    let (mut failures, mut was_expected) = (Vec::new(), false);
    for (index, line) in lines.iter().enumerate() {
        let Some((kind, rest)) = directive(line) else { continue };
        let column = (line.len() - rest.len() - kind.len() - MARKER.len()) as u32 + 1;
        let here = Location::File(Position { file: Name::new(file), line: chunk.first_line + index as u32, column });
        let Some(expected) = parse(kind, rest, &lines, index, chunk.first_line) else {
            failures.push(Diagnostic::new("expected a line such as `@+1` or none, and then `{{text}}`").at(&here));
            continue;
        };
        let met = error.as_ref().is_some_and(|error| match expected.kind {
            "error" => expected.is_met_by(error.location(), error.message()),
            _ => error.notes().iter().any(|(location, message)| expected.is_met_by(location, message)),
        });
        was_expected |= met && kind == "error";
        if !met {
            failures.push(Diagnostic::new(format!("the expected {kind} `{}` did not occur", expected.text)).at(&here));
        }
    }
    error.filter(|_| !was_expected).into_iter().chain(failures).collect()
}

/// The kind of a line's `expected-` comment, and what follows that.
fn directive(line: &str) -> Option<(&'static str, &str)> {
    let (_, rest) = line.split_once("//")?.1.split_once(MARKER)?;
    ["error", "note"].into_iter().find_map(|kind| Some((kind, rest.strip_prefix(kind)?)))
}

fn parse<'a>(kind: &'a str, rest: &'a str, lines: &[&str], index: usize, first_line: u32) -> Option<Expectation<'a>> {
    let (place, text) = rest.split_once("{{")?;
    let is_plain = |&other: &usize| directive(lines[other]).is_none();
    let target = match place.trim() {
        "" => Some(index),
        "@unknown" => None,
        "@above" => Some((0..index).rev().find(is_plain)?),
        "@below" => Some((index..lines.len()).find(is_plain)?),
        offset => Some(index.checked_add_signed(offset.strip_prefix('@')?.parse::<i16>().ok()?.into())?),
    };
    Some(Expectation { kind, line: target.map(|index| first_line + index as u32), text: text.rsplit_once("}}")?.0 })
}
