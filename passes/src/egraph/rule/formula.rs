//! What a rule computes when it is applied: its guard, its new constants and attributes, and written shapes.
//!
//! An integer is a [set](Span), so an answer may be unknown. Only a guard that is known to be true passes.

use std::ops::RangeInclusive;
use std::sync::Arc;

use smallvec::SmallVec;
use tegula_dialects::arith::CmpI;
use tegula_ir::support::AttrCodec;
use tegula_ir::{Attr, Name, OpDef, OpInfo, Type, sign_extend};

use super::functions::{self, Function};
use super::pattern::{Bindings, find};
use super::span::Span;
use super::syntax::Variable;
use super::term::Literal;

/// A shape or a permutation.
pub(super) type Axes = SmallVec<[i64; 4]>;

pub(super) type Closure = Arc<dyn Fn(&Matched) -> Option<Value> + Send + Sync>;

/// The kind of [`Value`] that a formula gives. It is known when the rule is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sort {
    Int,
    Float,
    Bool,
    List,
    Type,
    /// Of a `cmpi`.
    Predicate,
    /// Any other attribute.
    Attribute,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Value {
    Int(Span),
    Float(f64),
    Bool(bool),
    List(Axes),
    Type(Type),
    Predicate(Attr),
    /// Nothing if the op lacks it.
    Attribute(Option<Attr>),
}

impl Sort {
    pub(super) fn description(self) -> &'static str {
        ["an integer", "a float", "a condition", "a list", "a type", "a predicate", "an attribute"][self as usize]
    }

    /// How rules see an attribute. Its declaration tells only which values it takes, so it is offered some.
    pub(super) fn of_attribute(info: &OpInfo, codec: AttrCodec) -> Self {
        let takes = |value: Value| value.to_attr(codec).is_some();
        // An enumeration may be stored as a number, but has no such case.
        match (takes(Value::Int(1000.into())), takes(Value::List(Axes::new())), takes(Value::Type(Type::I32))) {
            _ if info == CmpI::INFO => Self::Predicate,
            (true, false, false) => Self::Int,
            (false, true, false) => Self::List,
            (false, false, true) => Self::Type,
            _ => Self::Attribute,
        }
    }
}

impl Value {
    /// What an op stores for it, unless the attribute cannot have this value.
    pub(super) fn to_attr(&self, codec: AttrCodec) -> Option<Option<Attr>> {
        let take = |attr: Attr| (codec.normalize)(&attr);
        let types = |values: &[i64]| {
            let is_narrow = values.iter().all(|&value| i32::try_from(value).is_ok());
            [Type::I64, Type::INDEX].into_iter().chain(is_narrow.then_some(Type::I32))
        };
        let attr = match self {
            Self::Int(span) => {
                let value = span.single()?.try_into().ok()?;
                types(&[value]).find_map(|ty| take(Attr::int(ty, value)))
            }
            Self::List(items) => types(items).find_map(|ty| take(Attr::int_array(ty, items.iter().copied()))),
            Self::Float(value) => [Type::F64, Type::F32].into_iter().find_map(|ty| take(Attr::float(ty, *value))),
            Self::Bool(value) => match take(Attr::bool(*value)) {
                None => return take(Attr::Unit).map(|unit| value.then_some(unit)),
                attr => attr,
            },
            Self::Type(ty) => take(Attr::Type(*ty)),
            Self::Predicate(attr) | Self::Attribute(Some(attr)) => take(attr.clone()),
            Self::Attribute(None) => return Some(None),
        };
        Some(codec.unless_default(attr?))
    }

    /// Its bits as an element of `ty`, if it is one number that can be one.
    pub(super) fn bits(&self, ty: Type) -> Option<u64> {
        match *self {
            Self::Int(span) => Literal::Int(span.single()?).bits(ty),
            Self::Float(value) => Literal::Float(value).bits(ty),
            Self::Bool(value) => Literal::Bool(value).bits(ty),
            _ => None,
        }
    }
}

/// What a name on the left side stands for, with the site that first has it.
#[derive(Clone, Copy)]
pub(super) enum Binding {
    Variable(usize),
    Constant(usize),
    Type(usize),
    Op(usize),
    Attribute(usize, Attribute),
}

/// The declaration of an attribute that is not a flag.
#[derive(Clone, Copy)]
pub(super) struct Attribute {
    pub(super) name: Name,
    pub(super) codec: AttrCodec,
    pub(super) sort: Sort,
}

impl Binding {
    pub(super) fn description(self) -> &'static str {
        match self {
            Self::Variable(_) => "a variable",
            Self::Constant(_) => "a constant",
            Self::Type(_) => "a type",
            Self::Op(_) => "an op",
            Self::Attribute(..) => "an attribute",
        }
    }

    /// The site whose type the name can stand for.
    pub(super) fn typed_site(self) -> Option<usize> {
        if let Self::Variable(site) | Self::Constant(site) | Self::Type(site) = self { Some(site) } else { None }
    }
}

/// A computation on a match.
#[derive(Clone)]
pub(super) enum Formula {
    Fixed(Value),
    Read(Binding),
    /// `MIN` or `MAX`, in the type at a site.
    Limit(Literal, usize),
    List(Vec<Formula>),
    Call(&'static Function, Vec<Formula>),
    /// `and` if it is decided by `false`, and `or` if by `true`.
    Junction(bool, Vec<Formula>),
    Closure(Closure),
}

/// A match of a rule's left side, as the closures of a rule in Rust see it. Each method gives nothing if the name is
/// not on the left side, or stands for something else.
pub struct Matched<'a> {
    pub(super) bindings: &'a dyn Bindings,
    pub(super) names: &'a [(Name, Binding)],
}

impl Matched<'_> {
    pub(super) fn evaluate(&self, formula: &Formula) -> Option<Value> {
        match formula {
            Formula::Fixed(value) => Some(value.clone()),
            Formula::Read(binding) => self.read(*binding),
            &Formula::Limit(limit, site) => number(limit.bits(self.bindings.ty(site))?, self.bindings.ty(site)),
            Formula::List(items) => {
                items.iter().map(|item| single(self.evaluate(item)?)).collect::<Option<_>>().map(Value::List)
            }
            Formula::Call(function, arguments) => {
                let mut values = SmallVec::<[Value; 3]>::new();
                for argument in arguments {
                    values.push(self.evaluate(argument)?);
                }
                (function.apply)(&values)
            }
            Formula::Junction(decider, parts) => {
                let mut answer = Some(Value::Bool(!decider));
                for part in parts {
                    match self.evaluate(part) {
                        Some(Value::Bool(value)) if value == *decider => return Some(Value::Bool(value)),
                        Some(_) => {}
                        None => answer = None,
                    }
                }
                answer
            }
            Formula::Closure(closure) => closure(self),
        }
    }

    fn read(&self, binding: Binding) -> Option<Value> {
        match binding {
            Binding::Variable(site) => {
                functions::width(self.bindings.ty(site)).map(|_| Value::Int(self.bindings.known(site).into()))
            }
            Binding::Constant(site) => number(self.bindings.bits(site), self.bindings.ty(site)),
            Binding::Type(site) => Some(Value::Type(self.bindings.ty(site))),
            Binding::Op(_) => None,
            Binding::Attribute(site, attribute) => match (attribute.sort, self.stored(site, attribute)) {
                (Sort::Int, Some(attr)) => Some(Value::Int(i128::from(attr.as_int()?).into())),
                (Sort::List, Some(Attr::DenseArray(ty, items))) => {
                    let width = ty.width()?;
                    Some(Value::List(items.iter().map(|&bits| sign_extend(bits, width)).collect()))
                }
                (Sort::Type, Some(Attr::Type(ty))) => Some(Value::Type(ty)),
                (Sort::Predicate, Some(attr)) => Some(Value::Predicate(attr)),
                (_, attr) => Some(Value::Attribute(attr)),
            },
        }
    }

    pub(super) fn stored(&self, site: usize, attribute: Attribute) -> Option<Attr> {
        let written = find(self.bindings.op(site).1, attribute.name).cloned();
        written.or_else(|| attribute.codec.default.map(|default| default()))
    }

    fn binding(&self, variable: Variable) -> Option<Binding> {
        self.names.iter().find(|entry| entry.0 == variable.0).map(|entry| entry.1)
    }

    /// The type of a variable or a constant, or the one that a capital was bound to.
    pub fn ty(&self, name: Variable) -> Option<Type> {
        Some(self.bindings.ty(self.binding(name)?.typed_site()?))
    }

    /// An integer constant or attribute, read as signed.
    pub fn int(&self, name: Variable) -> Option<i64> {
        single(self.read(self.binding(name).filter(|binding| !matches!(binding, Binding::Variable(_)))?)?)
    }

    /// A float constant.
    pub fn float(&self, name: Variable) -> Option<f64> {
        if let Value::Float(value) = self.read(self.binding(name)?)? { Some(value) } else { None }
    }

    /// An attribute, or its default.
    pub fn attribute(&self, name: Variable) -> Option<Attr> {
        if let Binding::Attribute(site, attribute) = self.binding(name)? { self.stored(site, attribute) } else { None }
    }

    /// Whether every value of an integer variable is known to be within `range`, read as signed.
    pub fn is_within(&self, name: Variable, range: RangeInclusive<i64>) -> bool {
        self.span(name).and_then(|span| span.is_within((*range.start()).into(), (*range.end()).into())) == Some(true)
    }

    /// Whether every value of an integer variable is known to be a multiple of `divisor`.
    pub fn is_multiple(&self, name: Variable, divisor: i64) -> bool {
        self.span(name).and_then(|span| span.remainder(i128::from(divisor).into())?.single()) == Some(0)
    }

    fn span(&self, name: Variable) -> Option<Span> {
        if let Value::Int(span) = self.read(self.binding(name)?)? { Some(span) } else { None }
    }
}

fn number(bits: u64, ty: Type) -> Option<Value> {
    match functions::format(ty) {
        Some(format) => Some(Value::Float(format.decode(bits))),
        None => Some(Value::Int(i128::from(sign_extend(bits, functions::width(ty)?)).into())),
    }
}

fn single(value: Value) -> Option<i64> {
    if let Value::Int(span) = value { span.single()?.try_into().ok() } else { None }
}
