//! Reads attributes and locations.

use std::sync::Arc;

use super::Parser;
use super::parse_type::is_type_keyword;
use crate::{Attr, DYNAMIC, Location, Name, Parametric, Position, Result, Type, TypeKind};

const KEYWORDS: [&str; 12] = [
    "affine_map",
    "affine_set",
    "array",
    "dense",
    "dense_resource",
    "distinct",
    "false",
    "loc",
    "sparse",
    "strided",
    "true",
    "unit",
];

impl Parser<'_> {
    /// Reads an attribute.
    pub fn attr(&mut self) -> Result<Attr> {
        if let Some(word) = self.peek_keyword() {
            return self.keyword_attr(word);
        }
        match self.cursor.byte(0) {
            b'0'..=b'9' | b'-' => self.number(),
            b'"' => self.string_attr(),
            b'[' => Ok(Attr::Array(self.nested(|parser| parser.delimited("[", "]", Self::attr))?.into())),
            b'{' => self.dictionary(),
            b'@' => self.symbol(),
            b'#' if self.peek_alias() => self.alias(),
            b'#' => self.nested(Self::dialect_attr),
            b'(' | b'!' => self.ty().map(Attr::Type),
            _ => Err(self.expected("an attribute")),
        }
    }

    /// Reads an attribute whose type is known, so that a number or a `dense` constant has no `: type` after it.
    pub fn attr_of_type(&mut self, ty: Type) -> Result<Attr> {
        if self.peek_integer() {
            self.check_number_type(ty, self.mark())?;
            return self.number_of_type(ty);
        }
        match self.peek_keyword() {
            Some("dense" | "dense_resource" | "sparse") => self.elements(Some(ty)),
            _ => self.attr(),
        }
    }

    /// Reads `{name = attribute, flag, ...}`.
    pub fn dictionary(&mut self) -> Result<Attr> {
        let mut entries = self.nested(|parser| {
            parser.delimited("{", "}", |parser| {
                let start = parser.mark();
                let name = parser.name()?;
                if name.is_empty() {
                    return Err(parser.error_at(start, "the name of an attribute cannot be empty"));
                }
                Ok((name, if parser.eat("=") { parser.attr()? } else { Attr::Unit }, start))
            })
        })?;
        entries.sort_by_key(|entry| entry.0);
        if let Some([_, (name, _, start)]) = entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(self.error_at(*start, format!("the attribute `{name}` is given twice")));
        }
        Ok(Attr::Dictionary(entries.into_iter().map(|(name, value, _)| (name, value)).collect()))
    }

    /// Reads `loc(...)`, if it is next.
    pub fn optional_location(&mut self) -> Result<Option<Location>> {
        if self.eat("loc") { self.parenthesized_location().map(Some) } else { Ok(None) }
    }

    fn keyword_attr(&mut self, word: &str) -> Result<Attr> {
        let rest: fn(&mut Self) -> Result<Attr> = match word {
            "true" => |_| Ok(Attr::bool(true)),
            "false" => |_| Ok(Attr::bool(false)),
            "unit" => |_| Ok(Attr::Unit),
            "affine_map" => |parser| parser.angled(Self::affine_map).map(Attr::AffineMap),
            "affine_set" => |parser| parser.angled(Self::integer_set).map(Attr::IntegerSet),
            "array" => |parser| parser.angled(Self::dense_array_body),
            "strided" => |parser| parser.angled(Self::strided_body),
            "loc" => |parser| parser.parenthesized_location().map(Attr::Location),
            "distinct" => Self::distinct,
            "dense" | "dense_resource" | "sparse" => return self.elements(None),
            _ if is_type_keyword(word) => return self.ty().map(Attr::Type),
            _ => return Err(self.expected("an attribute").suggest(word, KEYWORDS)),
        };
        self.cursor.advance(word.len());
        rest(self)
    }

    fn string_attr(&mut self) -> Result<Attr> {
        let string = self.text_or_bytes()?;
        let ty = self.eat(":").then(|| self.ty()).transpose()?.filter(|ty| *ty.kind() != TypeKind::None);
        Ok(match string {
            Ok(text) if ty.is_none() => Attr::string(&text),
            Ok(text) => Attr::Bytes(text.as_bytes().into(), ty),
            Err(bytes) => Attr::Bytes(bytes.into(), ty),
        })
    }

    /// Reads `[number]<attribute>`.
    fn distinct(&mut self) -> Result<Attr> {
        let start = self.mark();
        self.expect("[")?;
        let number = self.integer()?;
        self.expect("]")?;
        let held = self.angled(|parser| if parser.peek(">") { Ok(Attr::Unit) } else { parser.attr() })?;
        if *self.distinct.entry(number).or_insert_with(|| held.clone()) != held {
            return Err(self.error_at(start, format!("`distinct[{number}]` holds another attribute elsewhere")));
        }
        Ok(Attr::Distinct(number, Arc::new(held)))
    }

    fn symbol(&mut self) -> Result<Attr> {
        let mut path = vec![self.symbol_name()?];
        while self.eat("::") {
            path.push(self.symbol_name()?);
        }
        Ok(Attr::Symbol(path.into()))
    }

    fn strided_body(&mut self) -> Result<Attr> {
        let number = |parser: &mut Self| {
            let start = parser.mark();
            if parser.eat("?") {
                return Ok(DYNAMIC);
            }
            match parser.integer()? {
                DYNAMIC => Err(parser.error_at(start, format!("the integer {DYNAMIC} is out of range"))),
                value => Ok(value),
            }
        };
        let strides = self.delimited("[", "]", number)?.into();
        if !self.eat(",") {
            return Ok(Attr::Strided(strides, 0));
        }
        self.expect("offset")?;
        self.expect(":")?;
        Ok(Attr::Strided(strides, number(self)?))
    }

    fn dialect_attr(&mut self) -> Result<Attr> {
        if let Some(declaration) = self.registry.attribute_declaration(&self.peek_sigil_name()[1..]) {
            return Ok(declaration.attr(self.parameters(declaration)?));
        }
        let text = self.opaque_text()?;
        Ok(Attr::Opaque(if self.eat(":") { format!("{text} : {}", self.ty()?) } else { text }.into()))
    }

    /// Reads a type or an attribute that `declaration` declares, from its sigil on, and returns its parameters.
    pub(super) fn parameters(&mut self, declaration: &Parametric) -> Result<Vec<Attr>> {
        let location = self.location();
        self.cursor.advance(1 + declaration.name.len());
        let parameters = match declaration.syntax {
            Some((parse, _)) => parse(self),
            None if self.peek("<") => self.delimited("<", ">", Self::attr),
            None => Ok(Vec::new()),
        };
        let checked = parameters.and_then(|parameters| (declaration.check)(&parameters).map(|()| parameters));
        checked.map_err(|error| error.at(&location))
    }

    /// Reads a type or an attribute that nothing declares, as text that can stand alone: aliases in it are replaced.
    /// The rest is kept to the letter, since upstream compares such text.
    pub(super) fn opaque_text(&mut self) -> Result<String> {
        let (start, name) = (self.mark(), self.peek_sigil_name());
        let has_body = self.cursor.byte(name.len()) == b'<';
        self.suffix_id(self.cursor.byte(0))?;
        let mut text = name.to_owned();
        if !has_body {
            return Ok(text);
        }
        let (mut closers, mut expanded) = (Vec::new(), 0);
        loop {
            let (offset, first) = (self.mark().offset, self.cursor.byte(0));
            match first {
                b'<' => closers.push(b'>'),
                b'(' => closers.push(b')'),
                b'[' => closers.push(b']'),
                b'{' => closers.push(b'}'),
                b'>' if self.peek(">=") && closers.last() != Some(&b'>') => {}
                b'>' | b')' | b']' | b'}' | 0 => match closers.pop() {
                    Some(closer) if closer != first => {
                        return Err(self.expected(format_args!("`{}`", char::from(closer))));
                    }
                    _ => {}
                },
                _ => {}
            }
            let length = if matches!(first, b'#' | b'!') && self.peek_defined_alias() {
                let length = self.peek_sigil_name().len();
                let value = self.alias()?.to_string();
                expanded += value.len();
                self.check_expansion(expanded, start)?;
                text.push_str(&value);
                length
            } else {
                let piece = if self.peek("->") { self.cursor.take(2) } else { self.cursor.take_raw() };
                text.push_str(piece);
                piece.len()
            };
            if closers.is_empty() {
                return Ok(text);
            }
            text.push_str(self.cursor.around(offset + length, 0));
        }
    }

    fn parenthesized_location(&mut self) -> Result<Location> {
        self.expect("(")?;
        let location = self.bare_location()?;
        self.expect(")")?;
        Ok(location)
    }

    /// Reads what stands inside `loc(...)`.
    fn bare_location(&mut self) -> Result<Location> {
        let start = self.mark();
        self.nested(|parser| match parser.cursor.byte(0) {
            b'"' => parser.file_or_named_location(),
            b'#' => match parser.forward_alias()? {
                Attr::Location(location) => Ok(location),
                _ => Err(parser.error_at(start, "the alias is not a location")),
            },
            _ if parser.eat("unknown") => Ok(Location::Unknown),
            _ if parser.eat("callsite") => {
                parser.expect("(")?;
                let callee = parser.bare_location()?;
                parser.expect("at")?;
                let caller = parser.bare_location()?;
                parser.expect(")")?;
                Ok(Location::CallSite(Arc::new((callee, caller))))
            }
            _ if parser.eat("fused") => {
                let metadata = if parser.peek("<") { Some(parser.angled(Self::attr)?) } else { None };
                Ok(Location::Fused(Arc::new((metadata, parser.delimited("[", "]", Self::bare_location)?))))
            }
            _ => Err(parser.expected("a location")),
        })
    }

    fn file_or_named_location(&mut self) -> Result<Location> {
        let name = Name::new(&self.borrowed_string()?);
        if !self.eat(":") {
            let inner = if self.peek("(") { self.parenthesized_location()? } else { Location::Unknown };
            return Ok(Location::Named(name, Arc::new(inner)));
        }
        let line = self.integer()?;
        let column = if self.eat(":") { self.integer()? } else { 0 };
        let start = Position { file: name, line, column };
        if !self.eat("to") {
            return Ok(Location::File(start));
        }
        let end_line = if self.peek(":") { line } else { self.integer()? };
        self.expect(":")?;
        Ok(Location::Range(Arc::new((start, end_line, self.integer()?))))
    }
}
