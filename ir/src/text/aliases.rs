//! Aliases: `#name = attribute` and `!name = type` at the top of a file. They are replaced as they are read.
//!
//! A location's alias may be defined after its use, as in `loc(#here)` ... `#here = loc("a.py":1:2)`. The first such
//! use indexes the definitions in the rest of the text, and each is then read when it is first needed. No op ever
//! holds a placeholder.

use rustc_hash::FxHashMap;

use super::Parser;
use super::cursor::Mark;
use crate::{Attr, Result, limits};

/// The aliases of one text. Their names include the sigil, and a type is held as an [`Attr::Type`].
#[derive(Clone, Default)]
pub(super) struct Aliases<'a> {
    defined: FxHashMap<&'a str, Alias>,
    /// Where the definitions start that are still ahead and unread.
    ahead: Option<FxHashMap<&'a str, Mark>>,
    /// The size of the aliases that the definition being read has used.
    expanded: usize,
}

#[derive(Clone)]
struct Alias {
    value: Attr,
    start: Mark,
    end: Mark,
    /// The nesting and the length of the value, were it written in full. Without them, a few aliases of aliases could
    /// make a value too deep to drop or too long to print.
    depth: usize,
    size: usize,
}

impl<'a> Parser<'a> {
    /// Reads the definition of an alias, if one is next.
    pub(super) fn alias_definition(&mut self) -> Result<bool> {
        if !matches!(self.cursor.byte(0), b'#' | b'!') {
            return Ok(false);
        }
        let name = self.peek_sigil_name();
        match self.aliases.defined.get(name) {
            None => self.define_alias()?,
            Some(alias) if alias.start.offset == self.mark().offset => self.jump(alias.end),
            Some(alias) => {
                let error = self.error(format!("the alias `{name}` is defined twice"));
                return Err(error.note(&self.location_at(alias.start), "the other definition is here"));
            }
        }
        Ok(true)
    }

    /// The `#name` or `!name` that is next, with its sigil.
    pub(super) fn peek_sigil_name(&self) -> &'a str {
        &self.cursor.rest()[..self.cursor.suffix_id_length()]
    }

    /// Whether the `#name` or `!name` that is next is an alias. A dialect's has a dot in it, or a `<` right after it.
    pub(super) fn peek_alias(&self) -> bool {
        let name = self.peek_sigil_name();
        !name.contains('.') && self.cursor.byte(name.len()) != b'<'
    }

    /// Whether the `#name` or `!name` that is next is an alias that has been defined.
    pub(super) fn peek_defined_alias(&self) -> bool {
        self.peek_alias() && self.aliases.defined.contains_key(self.peek_sigil_name())
    }

    /// Reads an alias, and returns its value.
    pub(super) fn alias(&mut self) -> Result<Attr> {
        let (start, name) = (self.mark(), self.peek_sigil_name());
        let Some(alias) = self.aliases.defined.get(name) else {
            let error = self.error(format!("the alias `{name}` is not defined"));
            return Err(error.suggest(name, self.aliases.defined.keys().copied()));
        };
        let (value, depth) = (alias.value.clone(), alias.depth);
        self.aliases.expanded = self.aliases.expanded.saturating_add(alias.size);
        self.descend(depth, start)?;
        self.cursor.advance(name.len());
        Ok(value)
    }

    /// Reads an alias that may be defined further on.
    pub(super) fn forward_alias(&mut self) -> Result<Attr> {
        let (start, name) = (self.mark(), self.peek_sigil_name());
        if !self.aliases.defined.contains_key(name) {
            let mut ahead = self.aliases.ahead.take().unwrap_or_else(|| self.definitions_ahead());
            // Once it is out of the index, a definition that needs itself finds nothing.
            let definition = ahead.remove(name);
            self.aliases.ahead = Some(ahead);
            if let Some(definition) = definition {
                self.jump(definition);
                self.define_alias()?;
            }
            self.jump(start);
        }
        self.alias()
    }

    /// Finds each `#name =` from here to the end of the text.
    fn definitions_ahead(&mut self) -> FxHashMap<&'a str, Mark> {
        let mut definitions = FxHashMap::default();
        while !self.at_end() {
            match self.cursor.scan(0, |byte| !matches!(byte, b'#' | b'"' | b'/' | b'\n')) {
                0 if self.peek("#") => {
                    let start = self.mark();
                    let name = self.cursor.take(self.cursor.suffix_id_length());
                    if self.peek("=") {
                        definitions.entry(name).or_insert(start);
                    }
                }
                0 => _ = self.cursor.take_raw(),
                plain => self.cursor.advance(plain),
            }
        }
        definitions
    }

    fn define_alias(&mut self) -> Result {
        let (start, name, sigil) = (self.mark(), self.peek_sigil_name(), self.cursor.byte(0));
        if self.suffix_id(sigil)?.contains('.') {
            return Err(self.error_at(start, "the name of an alias cannot have a `.`, which marks a dialect's names"));
        }
        self.expect("=")?;
        let outer_deepest = std::mem::replace(&mut self.cursor.deepest, self.cursor.depth);
        let outer_expanded = std::mem::take(&mut self.aliases.expanded);
        let value = if sigil == b'!' { Attr::Type(self.ty()?) } else { self.attr()? };
        let depth = std::mem::replace(&mut self.cursor.deepest, outer_deepest) - self.cursor.depth;
        let expanded = std::mem::replace(&mut self.aliases.expanded, outer_expanded);
        self.check_expansion(expanded, start)?;
        let end = self.mark();
        let size = expanded + (end.offset - start.offset);
        self.aliases.defined.insert(name, Alias { value, start, end, depth, size });
        Ok(())
    }

    /// Checks the number of bytes that the aliases in the value at `start` stand for.
    pub(super) fn check_expansion(&self, bytes: usize, start: Mark) -> Result {
        if bytes <= limits::ALIAS_BYTES {
            return Ok(());
        }
        Err(self.error_at(start, format!("aliases expand past the limit of {} bytes", limits::ALIAS_BYTES)))
    }
}
