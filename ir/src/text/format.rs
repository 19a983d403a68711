//! `#[syntax]`: upstream's assembly format, which gives an op both its parser and its printer.
//!
//! ```text
//! $lhs `,` $rhs (`overflow` `` $flags^)? attr-dict `:` type($result)      %0, %1 overflow<nsw> : i32
//! ```
//!
//! A format is compiled once, when its op is first met. That settles where the spaces go, and how each type that is not
//! written follows from those that are.

use crate::declare::constraint::Constraint;
use crate::declare::{Arity, Derived, Field, Part, SEGMENT_SIZES};
use crate::{AttrValue, Name, OpInfo, Type};

/// A compiled `#[syntax]`.
pub(crate) struct Format {
    pub(super) info: &'static OpInfo,
    pub(super) items: Vec<Item>,
    /// The attributes that have a place of their own, and so are left out of `attr-dict`.
    pub(super) elided: Vec<&'static str>,
    /// The name of the attribute that holds the sizes of the operand groups, if the op needs it.
    pub(super) segment_sizes: Option<Name>,
    /// The fields whose types are not written, in an order in which they can be worked out.
    pub(super) inferences: Inferences,
}

pub(super) struct Item {
    pub(super) element: Element,
    pub(super) space_before: bool,
    /// Whether it has the `^` that decides if its group is printed.
    pub(super) is_anchor: bool,
}

pub(super) enum Element {
    Literal(&'static str),
    /// ` `` ` or `` ` ` ``, which matter only to spacing.
    Blank,
    Newline,
    /// `$name`, as the field's position.
    Field(usize),
    Types(Typed),
    FunctionalType(Typed, Typed),
    AttrDict {
        keyword: bool,
    },
    /// `( ... )?`, and the field that its anchor names.
    Group(Vec<Item>, usize),
}

/// The values whose types a directive writes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Typed {
    Field(usize),
    /// `operands` or `results`.
    All(Part),
}

/// Fields, by position, each with the source of its types.
type Inferences = Vec<(usize, Inference)>;

/// Where a type that is not written comes from.
#[derive(Clone, Copy)]
pub(super) enum Inference {
    Exact(Type),
    Derived(Derived),
}

impl Format {
    /// Compiles a format. A malformed one is a mistake in the op's declaration, and panics.
    pub(crate) fn new(info: &'static OpInfo, syntax: &'static str) -> Self {
        let mut compiler = Compiler {
            fields: info.fields,
            rest: syntax,
            placed: vec![false; info.fields.len()],
            typed: vec![false; info.fields.len()],
            has_attr_dict: false,
            wants_space: true,
            after_punctuation: false,
        };
        let (items, inferences) =
            compiler.compile().unwrap_or_else(|problem| panic!("the syntax of `{}` {problem}", info.name()));
        let placed = info.fields.iter().zip(compiler.placed).filter(|(_, placed)| *placed);
        Self {
            info,
            items,
            elided: placed.filter_map(|(field, _)| Some(field.attribute?.0)).collect(),
            segment_sizes: info.has_segment_sizes().then(|| Name::new(SEGMENT_SIZES)),
            inferences,
        }
    }
}

/// Its error is what is wrong with the format, to follow "the syntax of `op`".
type Compiled<T> = Result<T, String>;

struct Compiler {
    fields: &'static [Field],
    rest: &'static str,
    /// For each field, whether the format has its `$name`.
    placed: Vec<bool>,
    /// For each field, whether its types are known.
    typed: Vec<bool>,
    has_attr_dict: bool,
    wants_space: bool,
    after_punctuation: bool,
}

impl Compiler {
    fn compile(&mut self) -> Compiled<(Vec<Item>, Inferences)> {
        let items = self.items()?;
        if !self.rest.is_empty() {
            return Err(self.expected("an element"));
        }
        if items.iter().any(|item| item.is_anchor) {
            return Err("has a `^` outside a group".into());
        }
        if !self.has_attr_dict {
            return Err("has no `attr-dict`".into());
        }
        let mut needed = self.fields.iter().zip(&self.placed);
        match needed.find(|(field, placed)| !**placed && !matches!(field.part, Part::Result | Part::Attribute)) {
            Some((field, _)) => Err(format!("leaves out `${}`", field.name)),
            None => Ok((items, self.inferences()?)),
        }
    }

    fn expected(&self, what: &str) -> String {
        format!("needs {what} before \"{}\"", self.rest)
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Compiled<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn items(&mut self) -> Compiled<Vec<Item>> {
        let mut items = Vec::new();
        while let Some((element, space_before)) = self.element()? {
            items.push(Item { element, space_before, is_anchor: self.eat("^") });
        }
        Ok(items)
    }

    /// The next element, and whether a space goes before it.
    fn element(&mut self) -> Compiled<Option<(Element, bool)>> {
        Ok(Some(if self.eat("`") {
            let (text, rest) = self.rest.split_once('`').ok_or("has a literal that does not end")?;
            self.rest = rest;
            self.literal(text)
        } else if self.eat("$") {
            let position = self.field()?;
            let field = &self.fields[position];
            if field.part == Part::Result || std::mem::replace(&mut self.placed[position], true) {
                return Err(format!("cannot have `${}` here: it is a result, or is there already", field.name));
            }
            let has_no_text = field.attribute.is_some_and(|(_, codec)| codec.description == <()>::DESCRIPTION);
            (Element::Field(position), !has_no_text && self.space_before_value())
        } else if self.eat("type(") {
            (Element::Types(self.typed_until(")")?), self.space_before_value())
        } else if self.eat("functional-type(") {
            (Element::FunctionalType(self.typed_until(",")?, self.typed_until(")")?), self.space_before_value())
        } else if self.eat("attr-dict") {
            (self.has_attr_dict, self.after_punctuation) = (true, false);
            (Element::AttrDict { keyword: self.eat("-with-keyword") }, false)
        } else if self.eat("(") {
            (self.group()?, false)
        } else {
            return Ok(None);
        }))
    }

    /// Spaces a literal as upstream does, so that the two print the same text.
    fn literal(&mut self, text: &'static str) -> (Element, bool) {
        if let "" | " " | "\\n" | "\n" = text {
            (self.wants_space, self.after_punctuation) = (false, text != " ");
            return (if text.len() > 1 || text == "\n" { Element::Newline } else { Element::Blank }, text == " ");
        }
        let is_one_of = |characters: &str| text.len() == 1 && characters.contains(text);
        let space = self.wants_space && !is_one_of(if self.after_punctuation { ">)}]," } else { "<>(){}[]," });
        self.wants_space = !is_one_of("<({[");
        self.after_punctuation = !text.starts_with(|first: char| first == '_' || first.is_ascii_alphabetic());
        (Element::Literal(text), space)
    }

    fn space_before_value(&mut self) -> bool {
        let space = self.wants_space || !self.after_punctuation;
        (self.wants_space, self.after_punctuation) = (true, false);
        space
    }

    fn field(&mut self) -> Compiled<usize> {
        let end = self.rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(self.rest.len());
        let name;
        (name, self.rest) = self.rest.split_at(end);
        self.fields.iter().position(|field| field.name == name).ok_or_else(|| format!("names no field in `${name}`"))
    }

    /// The argument of a type directive, and the token after it.
    fn typed_until(&mut self, end: &str) -> Compiled<Typed> {
        let typed = if self.eat("operands") {
            Typed::All(Part::Operand)
        } else if self.eat("results") {
            Typed::All(Part::Result)
        } else {
            self.expect("$")?;
            Typed::Field(self.field()?)
        };
        for (position, field) in self.fields.iter().enumerate() {
            let is_named = typed == Typed::Field(position) || typed == Typed::All(field.part);
            if is_named && (!has_types(field) || std::mem::replace(&mut self.typed[position], true)) {
                return Err(format!("cannot have the type of `${}` here: it has none, or it is there", field.name));
            }
        }
        self.expect(end)?;
        Ok(typed)
    }

    fn group(&mut self) -> Compiled<Element> {
        let items = self.items()?;
        self.expect(")")?;
        self.expect("?")?;
        let anchors: Vec<&Element> = items.iter().filter(|item| item.is_anchor).map(|item| &item.element).collect();
        let [&Element::Field(anchor) | &Element::Types(Typed::Field(anchor))] = anchors[..] else {
            return Err("needs one `$field^` or `type($field)^` in each group".into());
        };
        let first = items.iter().map(|item| &item.element).find(|element| !element.is_spacing());
        if !matches!(first, Some(Element::Literal(_) | Element::Field(_) | Element::Types(_))) {
            return Err("has a group that does not start with a literal, a field or a type".into());
        }
        Ok(Element::Group(items, anchor))
    }

    fn inferences(&mut self) -> Compiled<Inferences> {
        let mut inferences = Vec::new();
        loop {
            let mut unknown = (0..self.fields.len()).filter(|&at| has_types(&self.fields[at]) && !self.typed[at]);
            let Some((position, inference)) = unknown.clone().find_map(|at| Some((at, self.inference(at)?))) else {
                let stuck = |at: usize| Err(format!("gives no way to tell the type of `${}`", self.fields[at].name));
                return unknown.next().map_or(Ok(inferences), stuck);
            };
            self.typed[position] = true;
            inferences.push((position, inference));
        }
    }

    /// A way to tell a field's types from what is known so far.
    fn inference(&self, position: usize) -> Option<Inference> {
        let field = &self.fields[position];
        let is_known = |other: usize| self.typed[other] || self.fields[other].part == Part::Attribute;
        let count_is_known = field.part == Part::Operand || field.arity == Arity::One;
        if let Some(exact) = field.constraint.and_then(Constraint::exact).filter(|_| count_is_known) {
            return Some(Inference::Exact(exact));
        }
        if let Some(derived) = field.derived.filter(|derived| is_known(derived.from)) {
            return Some(Inference::Derived(derived));
        }
        // Sameness also works backwards, best from a field that is sure to be there.
        let copies = |other: &Field| other.derived.is_some_and(|same| same.from == position && same.rule.is_none());
        let sources = (0..self.fields.len()).filter(|&other| is_known(other) && copies(&self.fields[other]));
        let from = sources.min_by_key(|&other| self.fields[other].arity != Arity::One)?;
        Some(Inference::Derived(Derived { from, rule: None }))
    }
}

impl Element {
    pub(super) fn is_spacing(&self) -> bool {
        matches!(self, Element::Blank | Element::Newline)
    }
}

fn has_types(field: &Field) -> bool {
    matches!(field.part, Part::Operand | Part::Result)
}
