//! Where an op came from.

use std::sync::Arc;

use crate::{Attr, Name};

/// A place in a source file. Lines and columns count from one; columns count bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    /// The file's path, or `<stdin>`.
    pub file: Name,
    /// The line.
    pub line: u32,
    /// The column.
    pub column: u32,
}

/// The origin of an op, in the forms of upstream's `loc(...)`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Location {
    /// `unknown`
    #[default]
    Unknown,
    /// `"file":line:column`
    File(Position),
    /// `"file":line:column to line:column`: the start, and the line and column of the end.
    Range(Arc<(Position, u32, u32)>),
    /// `"name"(location)`
    Named(Name, Arc<Location>),
    /// `callsite(callee at caller)`
    CallSite(Arc<(Location, Location)>),
    /// `fused<metadata>[locations]`
    Fused(Arc<(Option<Attr>, Vec<Location>)>),
}

impl Location {
    /// The location of an op at `self` once it is inlined into a call at `caller`.
    pub fn called_from(&self, caller: &Location) -> Location {
        Location::CallSite(Arc::new((self.clone(), caller.clone())))
    }

    /// The most specific place in a file, if there is one.
    pub fn position(&self) -> Option<Position> {
        match self {
            Location::Unknown => None,
            Location::File(position) => Some(*position),
            Location::Range(range) => Some(range.0),
            Location::Named(_, inner) => inner.position(),
            Location::CallSite(site) => site.0.position().or_else(|| site.1.position()),
            Location::Fused(fused) => fused.1.iter().find_map(Location::position),
        }
    }

    /// The place of the outermost call that this location was inlined into.
    pub fn outermost_caller(&self) -> Option<Position> {
        match self {
            Location::Named(_, inner) => inner.outermost_caller(),
            Location::CallSite(site) => site.1.outermost_caller().or_else(|| site.1.position()),
            _ => None,
        }
    }
}
