//! What a job makes, as the bytes that the cache keeps.
//!
//! These are the job's parts and then its warnings as JSON, each after its length. The key has the compiler's build,
//! so no other build ever reads them, and they need no version beyond that of the cache's entries.

use serde::{Deserialize, Serialize};
use tegula_ir::{Diagnostic, Ir, Location, Name, ParseOptions, Position, PrintOptions, Registry, Result, Severity};

/// The result of a job, and what its passes said on the way.
pub(super) struct Product {
    pub(super) parts: Vec<Vec<u8>>,
    pub(super) warnings: Vec<Diagnostic>,
}

impl Product {
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let warnings: Vec<_> = self.warnings.iter().map(Warning::of).collect();
        let warnings = serde_json::to_vec(&warnings).expect("a warning is only text and numbers");
        let mut bytes = Vec::new();
        for part in self.parts.iter().chain([&warnings]) {
            bytes.extend(part.len().to_le_bytes());
            bytes.extend(part);
        }
        bytes
    }

    /// Reads one with so many parts.
    pub(super) fn from_bytes(mut bytes: &[u8], parts: usize) -> Option<Self> {
        let mut next = || {
            let (length, rest) = bytes.split_first_chunk()?;
            bytes = rest;
            bytes.split_off(..usize::from_le_bytes(*length))
        };
        let parts = (0..parts).map(|_| next().map(Vec::from)).collect::<Option<_>>()?;
        let warnings: Vec<Warning> = serde_json::from_slice(next()?).ok()?;
        Some(Self { parts, warnings: warnings.into_iter().map(Warning::into_diagnostic).collect() })
    }
}

/// The text of all that there is to `module`. The generic form leaves nothing to an op's own printer.
pub(super) fn freeze(module: &Ir) -> Vec<u8> {
    module.print(&PrintOptions { generic: true, locations: true }).into_bytes()
}

pub(super) fn thaw(registry: &Registry, frozen: &[u8]) -> Result<Ir> {
    let options = ParseOptions { allow_unregistered: true, ..ParseOptions::default() };
    registry.parse_with(&String::from_utf8_lossy(frozen), "<cache>", &options)
}

/// All that is shown of a [`Diagnostic`]. Its source lines are read when it is shown, and so are never out of date.
#[derive(Serialize, Deserialize)]
struct Warning {
    /// A position in [`SEVERITIES`].
    severity: usize,
    message: String,
    place: Option<Place>,
    caller: Option<Place>,
    notes: Vec<(Option<Place>, String)>,
    help: Option<String>,
}

const SEVERITIES: [Severity; 3] = [Severity::Error, Severity::Warning, Severity::Remark];

/// A file, a line and a column.
type Place = (String, u32, u32);

impl Warning {
    fn of(diagnostic: &Diagnostic) -> Self {
        let place = |Position { file, line, column }| (file.to_string(), line, column);
        let (message, location) = (diagnostic.message(), diagnostic.location());
        Self {
            severity: SEVERITIES.iter().position(|&severity| severity == diagnostic.severity()).unwrap_or(0),
            message: message.into(),
            place: location.position().map(place),
            caller: location.outermost_caller().map(place),
            notes: diagnostic.notes().iter().map(|(at, note)| (at.position().map(place), note.clone())).collect(),
            help: diagnostic.advice().map(Into::into),
        }
    }

    fn into_diagnostic(self) -> Diagnostic {
        let location = |place: Option<Place>| match place {
            Some((file, line, column)) => Location::File(Position { file: Name::new(&file), line, column }),
            None => Location::Unknown,
        };
        let diagnostic = Diagnostic::with_severity(SEVERITIES[self.severity], self.message);
        let diagnostic = match self.caller {
            None => diagnostic.at(&location(self.place)),
            caller => diagnostic.at(&location(self.place).called_from(&location(caller))),
        };
        let noted = self.notes.into_iter().fold(diagnostic, |noted, (at, note)| noted.note(&location(at), note));
        self.help.into_iter().fold(noted, Diagnostic::help)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_product_comes_back_whole_or_not_at_all() {
        let at = |line| Location::File(Position { file: Name::new("a b: é.mlir"), line, column: 3 });
        let warning = Diagnostic::warning("remark: slow").at(&at(1).called_from(&at(9))).help("hurry");
        let remark = Diagnostic::remark("").note(&at(2), "here").note(&Location::Unknown, "nowhere");
        let product = Product { parts: vec![vec![0, 255], vec![]], warnings: vec![warning, remark] };
        let bytes = product.to_bytes();
        let read = Product::from_bytes(&bytes, 2).unwrap();
        assert_eq!((read.parts, read.warnings), (product.parts, product.warnings));
        assert!((0..bytes.len()).all(|length| Product::from_bytes(&bytes[..length], 2).is_none()));
    }
}
