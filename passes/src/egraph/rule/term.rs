//! A rule as it is written, in text or in Rust, before its names and types are known.
//!
//! Sides, guards, attributes and written types share one grammar, so all of them are [`Term`]s.

use std::fmt;
use std::sync::Arc;

use tegula_ir::{Attr, Diagnostic, Location, Name, OpInfo, Position, Type, truncate};

use super::formula::{Closure, Sort};

/// A part of a rule. [`rules!`](crate::rules) shows how to write one in Rust.
#[derive(Clone)]
pub struct Term {
    pub(super) form: Form,
    /// Where it is in its line, or zero if it was written in Rust.
    pub(super) column: u32,
}

#[derive(Clone)]
pub(super) enum Form {
    Name(Name),
    Literal(Literal),
    List(Vec<Term>),
    Call(Callee, Vec<Term>),
    /// `term: type`
    Typed(Box<[Term; 2]>),
    /// `name = term`, among the arguments of an op.
    Setting(Name, Box<Term>),
    /// A type or an attribute in the IR's own syntax.
    Quoted(Arc<str>),
    Attr(Attr),
    Closure(Sort, Closure),
}

/// What is applied to arguments.
#[derive(Clone, Copy)]
pub(super) enum Callee {
    /// An operator, a function, or the name of an op.
    Word(&'static str),
    Op(&'static OpInfo),
    /// `?f`
    Any(Name),
}

/// A number that takes its type from its place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Literal {
    Int(i128),
    Float(f64),
    Bool(bool),
    /// The lowest signed integer.
    Min,
    /// The highest signed integer.
    Max,
}

impl Literal {
    /// Its bits as an element of `ty`, unless it cannot be one. An integer may fit as signed or as unsigned.
    pub(crate) fn bits(self, ty: Type) -> Option<u64> {
        let element = Some(ty.element()).filter(|element| element.is_computable())?;
        let width = || element.width().filter(|&width| element.is_int_or_index() && width > 0);
        match self {
            Self::Float(value) => Some(element.float_kind()?.encode(value)),
            Self::Bool(value) => (element == Type::I1).then_some(value.into()),
            Self::Min => Some(1 << (width()? - 1)),
            Self::Max => Some((1 << (width()? - 1)) - 1),
            Self::Int(value) => {
                let width = width()?;
                (-(1 << (width - 1))..1 << width).contains(&value).then(|| truncate(value as u64, width))
            }
        }
    }
}

/// One line of rules.
#[derive(Clone)]
pub(super) struct Statement {
    pub(super) name: Option<Name>,
    pub(super) left: Term,
    pub(super) right: Term,
    pub(super) is_two_way: bool,
    /// The types after `for`.
    pub(super) domain: Vec<Term>,
    pub(super) guard: Option<Term>,
    pub(super) text: Arc<str>,
    pub(super) start: Position,
}

impl Term {
    pub(super) fn new(form: Form, column: u32) -> Self {
        Self { form, column }
    }

    /// The terms directly inside it.
    pub(super) fn parts(&self) -> &[Term] {
        match &self.form {
            Form::List(parts) | Form::Call(_, parts) => parts,
            Form::Typed(parts) => &parts[..],
            Form::Setting(_, value) => std::slice::from_ref(value),
            _ => &[],
        }
    }

    /// Adds the literals in it to `all`.
    pub(super) fn collect_literals(&self, all: &mut Vec<Literal>) {
        match self.form {
            Form::Literal(literal) => all.push(literal),
            _ => self.parts().iter().for_each(|part| part.collect_literals(all)),
        }
    }

    pub(super) fn as_name(&self) -> Option<Name> {
        if let Form::Name(name) = self.form { Some(name) } else { None }
    }

    pub(super) fn as_call(&self) -> Option<(&'static str, &[Term])> {
        if let Form::Call(Callee::Word(word), arguments) = &self.form { Some((word, arguments)) } else { None }
    }
}

impl fmt::Debug for Term {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.form {
            Form::Name(name) => write!(f, "{name}"),
            Form::Literal(literal) => write!(f, "{literal:?}"),
            Form::List(items) => write!(f, "{items:?}"),
            Form::Call(Callee::Word(word), arguments) => write!(f, "{word}{arguments:?}"),
            Form::Call(Callee::Op(info), arguments) => write!(f, "{info:?}{arguments:?}"),
            Form::Call(Callee::Any(name), arguments) => write!(f, "{name}{arguments:?}"),
            Form::Typed(parts) => write!(f, "({:?}: {:?})", parts[0], parts[1]),
            Form::Setting(name, value) => write!(f, "{name} = {value:?}"),
            Form::Quoted(text) => write!(f, "`{text}`"),
            Form::Attr(attr) => write!(f, "`{attr}`"),
            Form::Closure(..) => f.write_str("<closure>"),
        }
    }
}

/// Whether the name stands for something that is known when compiling: a constant, an attribute or a type.
pub(super) fn is_capital(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_uppercase())
}

/// An error in the rule at `start`, at a [term's column](Term::column).
pub(super) fn error_at(start: Position, column: u32, message: impl Into<String>) -> Diagnostic {
    let column = if column == 0 { start.column } else { column };
    Diagnostic::new(message).at(&Location::File(Position { column, ..start }))
}
