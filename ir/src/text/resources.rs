//! The section at the end of a file that holds large blobs, such as the elements of a `dense_resource<weights>`:
//!
//! ```text
//! {-#
//!   dialect_resources: { builtin: { weights: "0x0400000001000000" } },
//!   external_resources: { reproducer: { pipeline: "cse", verify: true } }
//! #-}
//! ```
//!
//! It stays with the outermost module and is written back as it was read.

use std::fmt::{self, Display, Formatter};

use super::Parser;
use super::display::write_name;
use crate::{Attr, Name, Result};

const SECTIONS: [&str; 2] = ["dialect_resources", "external_resources"];

/// The keys and values of one dialect or tool.
type Group = (Name, Vec<(Name, Attr)>);

/// The groups in each of the [`SECTIONS`].
#[derive(Default)]
pub(crate) struct Resources([Vec<Group>; 2]);

impl Resources {
    pub(super) fn is_empty(&self) -> bool {
        self.0.iter().all(Vec::is_empty)
    }
}

impl Parser<'_> {
    /// Reads `{-# ... #-}`, and adds what it holds to `resources`.
    pub(super) fn resources(&mut self, resources: &mut Resources) -> Result {
        self.delimited("{-#", "#-}", |parser| {
            let section = parser.one_of(SECTIONS.into_iter())?;
            parser.expect(":")?;
            let mut groups = parser.entries(|parser, owner| {
                let are_blobs = section == 0 && &*owner == "builtin";
                parser.entries(|parser, _| parser.resource(are_blobs))
            })?;
            groups.retain(|(_, entries)| !entries.is_empty());
            resources.0[section].append(&mut groups);
            Ok(())
        })?;
        Ok(())
    }

    /// Reads `{name: value, ...}`.
    fn entries<T>(&mut self, mut value: impl FnMut(&mut Self, Name) -> Result<T>) -> Result<Vec<(Name, T)>> {
        self.delimited("{", "}", |parser| {
            let name = parser.name()?;
            parser.expect(":")?;
            Ok((name, value(parser, name)?))
        })
    }

    fn resource(&mut self, is_blob: bool) -> Result<Attr> {
        let start = self.mark();
        if is_blob {
            let alignment = self.hexadecimal_string()?.first_chunk().copied().map(u32::from_le_bytes);
            if !alignment.is_some_and(|alignment| alignment == 0 || alignment.is_power_of_two()) {
                return Err(self.error_at(start, "a blob starts with its alignment: a power of two, in four bytes"));
            }
            self.jump(start);
        }
        if self.peek("\"") || self.peek("true") || self.peek("false") {
            return self.attr();
        }
        Err(self.expected("a string, `true` or `false`"))
    }
}

/// Writes each item on a line of its own, as `name: value`.
fn write_lines<'n, T>(
    f: &mut Formatter,
    indent: usize,
    items: impl Iterator<Item = (&'n str, T)>,
    mut write_value: impl FnMut(&mut Formatter, T) -> fmt::Result,
) -> fmt::Result {
    for (position, (name, value)) in items.enumerate() {
        write!(f, "{}\n{:indent$}  ", if position > 0 { "," } else { "" }, "")?;
        write_name(f, name)?;
        f.write_str(": ")?;
        write_value(f, value)?;
    }
    write!(f, "\n{:indent$}", "")
}

fn write_group<T>(
    f: &mut Formatter,
    indent: usize,
    entries: &[(Name, T)],
    write_value: impl FnMut(&mut Formatter, &T) -> fmt::Result,
) -> fmt::Result {
    f.write_str("{")?;
    write_lines(f, indent, entries.iter().map(|(name, value)| (name.as_str(), value)), write_value)?;
    f.write_str("}")
}

impl Display for Resources {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str("{-#")?;
        let sections = SECTIONS.into_iter().zip(&self.0).filter(|(_, groups)| !groups.is_empty());
        write_lines(f, 0, sections, |f, groups| {
            write_group(f, 2, groups, |f, entries| write_group(f, 4, entries, |f, value| value.fmt(f)))
        })?;
        f.write_str("#-}")
    }
}
