//! Rules in Rust: the terms that the parser reads, built with Rust's own operators.

use std::sync::Arc;

use tegula_ir::{Attr, AttrValue, Diagnostic, Location, Name, OpDef, Position, Registry, Result, Type};

use super::RuleSet;
use super::draft::Loader;
use super::formula::{Matched, Sort, Value};
use super::term::{Callee, Form, Literal, Statement, Term};

/// A set of rules, one a line, after the names that they use. It gives a [`Result`] of a [`RuleSet`], since they have
/// the same checks as rules in text.
///
/// ```
/// use tegula_dialects::arith::{DivUI, ShRUI};
/// use tegula_passes::egraph::Term;
///
/// let rules = tegula_passes::rules! { |x, y, z, K|
///     (x + y) - y => x, as cancel;
///     (x * 2) / 2 => x, if Term::word("nsw");
///     x * y + x * z => x * (y + z), both ways, for [Term::word("float")], if Term::word("reassoc");
///     Term::op::<DivUI>((x, K)) => Term::op::<ShRUI>((x, Term::int(move |m| Some(m.int(K)?.ilog2().into())))),
///         if Term::test(move |m| m.int(K).is_some_and(|k| k > 0 && k.count_ones() == 1));
/// }?;
/// assert_eq!(rules.len(), 5);
/// # Ok::<(), tegula_ir::Diagnostic>(())
/// ```
#[macro_export]
macro_rules! rules {
    (|$($variable:ident),*| $($left:expr => $right:expr $(, both $ways:ident)? $(, for [$($ty:expr),+])?
        $(, if $guard:expr)? $(, as $name:ident)?;)*) => {{
        $(#[allow(non_snake_case)] let $variable = $crate::egraph::Variable::new(stringify!($variable));)*
        #[allow(clippy::eq_op, clippy::erasing_op, clippy::identity_op, clippy::modulo_one, clippy::neg_multiply)]
        let lines = [$({
            let line = $crate::egraph::Line::new(stringify!($left => $right), $left, $right);
            $(let line = $crate::rules!(@both $ways line);)?
            line $($(.on($ty))+)? $(.when($guard))? $(.named(stringify!($name)))?
        }),*];
        $crate::egraph::RuleSet::from_lines(lines)
    }};
    (@both ways $line:ident) => { $line.both_ways() };
}

/// A name in a rule. As in text, a capital makes it a constant, an attribute or a type.
#[derive(Clone, Copy, Debug)]
pub struct Variable(pub(super) Name);

impl Variable {
    /// The variable of this name.
    pub fn new(name: &str) -> Self {
        Self(Name::new(name))
    }
}

/// A rule that has yet to be checked. [`rules!`](crate::rules) makes one of each line, and a loop can make more.
#[derive(Clone)]
pub struct Line(Statement);

impl Line {
    /// `left => right`. Reports show `text` if there is no name.
    #[track_caller]
    pub fn new(text: &str, left: impl Into<Term>, right: impl Into<Term>) -> Self {
        let caller = std::panic::Location::caller();
        Self(Statement {
            name: None,
            left: left.into(),
            right: right.into(),
            is_two_way: false,
            domain: Vec::new(),
            guard: None,
            text: text.into(),
            start: Position { file: Name::new(caller.file()), line: caller.line(), column: caller.column() },
        })
    }

    /// Gives it a name.
    pub fn named(self, name: &str) -> Self {
        Self(Statement { name: Some(Name::new(name)), ..self.0 })
    }

    /// Makes it `left <=> right`.
    pub fn both_ways(self) -> Self {
        Self(Statement { is_two_way: true, ..self.0 })
    }

    /// Adds a type to those after `for`.
    pub fn on(mut self, ty: impl Into<Term>) -> Self {
        self.0.domain.push(ty.into());
        self
    }

    /// Adds a condition to the guard.
    pub fn when(mut self, condition: impl Into<Term>) -> Self {
        self.0.guard = Some(match self.0.guard {
            Some(guard) => guard.and(condition),
            None => condition.into(),
        });
        self
    }
}

impl RuleSet {
    /// Checks rules that are written in Rust.
    pub fn from_lines(lines: impl IntoIterator<Item = Line>) -> Result<Self> {
        let (mut set, registry) = (Self::default(), Registry::new());
        let mut loader = Loader::new(&registry);
        for Line(statement) in lines {
            // A macro gives all its lines one place, so the text must tell which is meant.
            let blame = |error: Diagnostic| error.note(&Location::Unknown, format!("in the rule `{}`", statement.text));
            set.load(&mut loader, &statement).map_err(blame)?;
        }
        Ok(set)
    }
}

/// The operands of an op or the arguments of a function: a tuple of up to four terms, or one, or a `Vec`.
pub trait Arguments {
    /// The terms, in order.
    fn terms(self) -> Vec<Term>;
}

impl<T: Into<Term>> Arguments for T {
    fn terms(self) -> Vec<Term> {
        vec![self.into()]
    }
}

impl Arguments for Vec<Term> {
    fn terms(self) -> Vec<Term> {
        self
    }
}

macro_rules! tuples {
    ($(($($item:ident: $ty:ident),*))*) => {$(
        impl<$($ty: Into<Term>),*> Arguments for ($($ty,)*) {
            fn terms(self) -> Vec<Term> {
                let ($($item,)*) = self;
                vec![$($item.into()),*]
            }
        }
    )*};
}

tuples!(() (a: A, b: B) (a: A, b: B, c: C) (a: A, b: B, c: C, d: D));

impl Term {
    /// `MIN`
    pub const MIN: Self = Self { form: Form::Literal(Literal::Min), column: 0 };
    /// `MAX`
    pub const MAX: Self = Self { form: Form::Literal(Literal::Max), column: 0 };

    /// The op that `T` declares.
    pub fn op<T: OpDef>(operands: impl Arguments) -> Self {
        Self::new(Form::Call(Callee::Op(T::INFO), operands.terms()), 0)
    }

    /// `?name(operands)`
    pub fn any_op(name: &str, operands: impl Arguments) -> Self {
        Self::new(Form::Call(Callee::Any(Name::new(&format!("?{name}"))), operands.terms()), 0)
    }

    /// A function such as `log2`, a comparison such as `<` or `ult`, or `not`.
    pub fn call(function: &'static str, arguments: impl Arguments) -> Self {
        Self::new(Form::Call(Callee::Word(function), arguments.terms()), 0)
    }

    /// A flag such as `nsw`, or a class of types such as `float`.
    pub fn word(word: &str) -> Self {
        Variable::new(word).into()
    }

    /// A fixed value for an attribute.
    pub fn attribute(value: impl AttrValue) -> Self {
        Self::new(Form::Attr(value.to_attr()), 0)
    }

    /// Gives an op an attribute.
    ///
    /// # Panics
    /// If the term is not an op.
    pub fn with(mut self, name: &str, value: impl Into<Term>) -> Self {
        let Form::Call(_, arguments) = &mut self.form else { panic!("only an op can have the attribute `{name}`") };
        arguments.push(Self::new(Form::Setting(Name::new(name), Box::new(value.into())), 0));
        self
    }

    /// `(term: ty)`
    pub fn typed(term: impl Into<Term>, ty: impl Into<Term>) -> Self {
        Self::new(Form::Typed(Box::new([term.into(), ty.into()])), 0)
    }

    /// Both conditions.
    pub fn and(self, other: impl Into<Term>) -> Self {
        Self::call("and", (self, other))
    }

    /// Either condition.
    pub fn or(self, other: impl Into<Term>) -> Self {
        Self::call("or", (self, other))
    }

    /// A condition that a closure decides.
    pub fn test(test: impl Fn(&Matched) -> bool + Send + Sync + 'static) -> Self {
        // `false` may only mean that too little is known, so its opposite must not pass for true.
        Self::closure(Sort::Bool, move |matched| test(matched).then_some(Value::Bool(true)))
    }

    /// An integer that a closure computes. Where it gives nothing, the rule does not apply.
    pub fn int(compute: impl Fn(&Matched) -> Option<i64> + Send + Sync + 'static) -> Self {
        Self::closure(Sort::Int, move |matched| Some(Value::Int(i128::from(compute(matched)?).into())))
    }

    /// As [`int`](Self::int), for a float.
    pub fn float(compute: impl Fn(&Matched) -> Option<f64> + Send + Sync + 'static) -> Self {
        Self::closure(Sort::Float, move |matched| compute(matched).map(Value::Float))
    }

    /// As [`int`](Self::int), for a shape or a permutation.
    pub fn list(compute: impl Fn(&Matched) -> Option<Vec<i64>> + Send + Sync + 'static) -> Self {
        Self::closure(Sort::List, move |matched| Some(Value::List(compute(matched)?.into())))
    }

    /// As [`int`](Self::int), for any attribute.
    pub fn computed_attribute(compute: impl Fn(&Matched) -> Option<Attr> + Send + Sync + 'static) -> Self {
        Self::closure(Sort::Attribute, move |matched| Some(Value::Attribute(Some(compute(matched)?))))
    }

    fn closure(sort: Sort, closure: impl Fn(&Matched) -> Option<Value> + Send + Sync + 'static) -> Self {
        Self::new(Form::Closure(sort, Arc::new(closure)), 0)
    }
}

macro_rules! conversions {
    ($($value:ident: $ty:ty => $form:expr;)*) => {$(
        impl From<$ty> for Term {
            fn from($value: $ty) -> Self {
                Self::new($form, 0)
            }
        }
    )*};
}

conversions! {
    variable: Variable => Form::Name(variable.0);
    value: i64 => Form::Literal(Literal::Int(value.into()));
    value: f64 => Form::Literal(Literal::Float(value));
    value: bool => Form::Literal(Literal::Bool(value));
    ty: Type => Form::Attr(Attr::Type(ty));
}

impl<const N: usize> From<[i64; N]> for Term {
    fn from(items: [i64; N]) -> Self {
        Self::new(Form::List(items.map(Term::from).into()), 0)
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $symbol:literal)*) => {
        $(operators!(@infix $name $method $symbol for Term, Variable);)*
        operators!(@prefix Neg neg "-" for Term, Variable);
        operators!(@prefix Not not "!" for Term, Variable);
    };
    (@infix $name:ident $method:ident $symbol:literal for $($ty:ty),*) => {$(
        impl<Right: Into<Term>> std::ops::$name<Right> for $ty {
            type Output = Term;

            fn $method(self, right: Right) -> Term {
                Term::call($symbol, (self, right))
            }
        }

        operators!(@number $name $method $symbol $ty, i64);
        operators!(@number $name $method $symbol $ty, f64);
    )*};
    (@number $name:ident $method:ident $symbol:literal $ty:ty, $number:ty) => {
        impl std::ops::$name<$ty> for $number {
            type Output = Term;

            fn $method(self, right: $ty) -> Term {
                Term::call($symbol, (self, right))
            }
        }
    };
    (@prefix $name:ident $method:ident $symbol:literal for $($ty:ty),*) => {$(
        impl std::ops::$name for $ty {
            type Output = Term;

            fn $method(self) -> Term {
                Term::call($symbol, self)
            }
        }
    )*};
}

operators! {
    Add add "+" Sub sub "-" Mul mul "*" Div div "/" Rem rem "%"
    Shl shl "<<" Shr shr ">>" BitAnd bitand "&" BitOr bitor "|" BitXor bitxor "^"
}
