//! The IR as text, in upstream MLIR's syntax.
//!
//! Every op has the generic form, which spells out all its parts. A declared op may also have a custom form, from its
//! `#[syntax]` or its [`Syntax`](crate::Syntax) impl. These two lines are the same op:
//!
//! ```text
//! %2 = "arith.addi"(%0, %1) <{overflowFlags = #arith.overflow<nsw>}> : (i32, i32) -> i32
//! %2 = arith.addi %0, %1 overflow<nsw> : i32
//! ```
//!
//! The parser reads straight from the text into the arenas, with no tokens and no syntax tree in between.

mod aliases;
mod cursor;
mod display;
mod display_affine;
mod display_number;
mod format;
mod format_parse;
mod format_print;
mod names;
mod parse_affine;
mod parse_ahead;
mod parse_attr;
mod parse_elements;
mod parse_number;
mod parse_op;
mod parse_region;
mod parse_type;
mod printer;
mod resources;
mod scope;
mod signature;

use std::fmt;

use rustc_hash::FxHashMap;

use self::aliases::Aliases;
use self::cursor::Cursor;
pub(crate) use self::format::Format;
use self::parse_op::Frame;
pub use self::printer::{Printer, RegionStyle};
pub(crate) use self::resources::Resources;
use self::scope::Scope;
pub use self::scope::Unresolved;
pub use self::signature::FunctionSignature;
use crate::{Attr, Diagnostic, Ir, Location, Name, Registry, Result, Type};

/// How to read text.
#[derive(Clone, Debug)]
pub struct ParseOptions {
    /// Accepts the ops, types and attributes of dialects that the registry does not know, or knows only
    /// [in part](crate::Dialect::partial). Ops must be in generic form.
    pub allow_unregistered: bool,
    /// The number of the text's first line, for text that was cut from a larger file.
    pub first_line: u32,
}

impl Default for ParseOptions {
    fn default() -> Self {
        Self { allow_unregistered: false, first_line: 1 }
    }
}

/// How to write text.
#[derive(Clone, Debug, Default)]
pub struct PrintOptions {
    /// Writes every op in generic form, which is safe even for IR that does not verify.
    pub generic: bool,
    /// Writes `loc(...)` after each op, and after each block argument that has one.
    pub locations: bool,
}

/// Reads text. Each method first skips space and comments, and places its errors at the next token.
pub struct Parser<'a> {
    cursor: Cursor<'a>,
    aliases: Aliases<'a>,
    /// What each `distinct[number]` holds.
    distinct: FxHashMap<u64, Attr>,
    plain_types: FxHashMap<&'a str, Type>,
    has_read_ahead: bool,
    registry: &'a Registry,
    options: &'a ParseOptions,
    /// The innermost isolated op that is being read.
    scope: Scope<'a>,
    /// The innermost op that is being read.
    frame: Frame,
}

impl Registry {
    /// Reads and verifies `text`, which errors say is in `file`. Its ops are put in a module, unless it is just one.
    pub fn parse(&self, text: &str, file: &str) -> Result<Ir> {
        self.parse_with(text, file, &ParseOptions::default())
    }

    /// Does as [`parse`](Self::parse), with options.
    pub fn parse_with(&self, text: &str, file: &str, options: &ParseOptions) -> Result<Ir> {
        let ir = self.parser(text, file, options).top_level()?;
        ir.verify()?;
        Ok(ir)
    }

    /// Reads the whole of `text` with `read`, such as [`Parser::ty`]. An error has no location.
    pub fn parse_fragment<T>(&self, text: &str, read: impl FnOnce(&mut Parser) -> Result<T>) -> Result<T> {
        let options = ParseOptions::default();
        let mut parser = self.parser(text, "", &options);
        let read = read(&mut parser);
        let whole = read.and_then(|read| if parser.at_end() { Ok(read) } else { Err(parser.expected("nothing more")) });
        whole.map_err(Diagnostic::unplaced)
    }

    fn parser<'a>(&'a self, text: &'a str, file: &str, options: &'a ParseOptions) -> Parser<'a> {
        Parser {
            cursor: Cursor::new(text, Name::new(file), options.first_line),
            aliases: Aliases::default(),
            distinct: FxHashMap::default(),
            plain_types: FxHashMap::default(),
            has_read_ahead: false,
            registry: self,
            options,
            scope: Scope::new(),
            frame: Frame::top_level(),
        }
    }
}

impl Ir {
    /// The IR as text, ending in a newline. Custom forms rely on the IR being valid.
    pub fn print(&self, options: &PrintOptions) -> String {
        Printer::print(self, options, false).0
    }

    /// Does as [`print`](Self::print), and also gives each op's offset in the text and its location, in order.
    pub fn print_traced(&self, options: &PrintOptions) -> (String, Vec<(usize, Location)>) {
        Printer::print(self, options, true)
    }
}

impl fmt::Display for Ir {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.print(&PrintOptions::default()))
    }
}

impl fmt::Debug for Ir {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.print(&PrintOptions { generic: true, locations: false }))
    }
}
