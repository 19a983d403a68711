//! Arithmetic on constants and arguments, as it was written.
//!
//! Giving its names their meanings makes a [`Formula`], which the runtime evaluates: here, and at a bundle's launch.

use tegula_ir::{Diagnostic, Location, Result, bail};
use tegula_runtime::formula::{Formula, Operator, Term};
use tegula_runtime::{Argument, Parameter};

use super::{Parameters, syntax};
use crate::console::diagnostic;

pub(super) struct Expression {
    pub(super) location: Location,
    pub(super) kind: Kind,
}

pub(super) enum Kind {
    Number(i64),
    /// The constant at this position among those declared.
    Constant(usize),
    /// The integer argument for the parameter of this name, with its `%`.
    Parameter(String),
    /// The elements of a buffer, or its size along one axis.
    Size(String, Option<usize>),
    Binary(Operator, Box<[Expression; 2]>),
}

/// What the names stand for.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub(super) constants: &'a [i64],
    pub(super) parameters: Option<&'a Parameters>,
}

/// A formula, and the place in the file of each of its terms.
pub(super) struct Bound<'e> {
    pub(super) formula: Formula,
    locations: Vec<&'e Location>,
}

impl Expression {
    pub(super) fn needs_arguments(&self) -> bool {
        match &self.kind {
            Kind::Number(_) | Kind::Constant(_) => false,
            Kind::Parameter(_) | Kind::Size(..) => true,
            Kind::Binary(_, operands) => operands.iter().any(Self::needs_arguments),
        }
    }

    pub(super) fn bind(&self, scope: Scope) -> Result<Bound<'_>> {
        let mut steps = Vec::new();
        let text = self.add(scope, false, &mut steps)?;
        let (terms, locations) = steps.into_iter().unzip();
        Ok(Bound { formula: Formula::new(text, terms), locations })
    }

    /// Appends its terms, and gives its text, in brackets if it `is_operand` of an infix operator.
    fn add<'e>(&'e self, scope: Scope, is_operand: bool, steps: &mut Vec<(Term, &'e Location)>) -> Result<String> {
        let find = |name, is_buffer| scope.find(name, is_buffer).map_err(|error| error.at(&self.location));
        let (term, text) = match &self.kind {
            &Kind::Number(value) => (Term::Number(value), value.to_string()),
            &Kind::Constant(at) => (Term::Number(scope.constants[at]), scope.constants[at].to_string()),
            Kind::Parameter(name) => (Term::Integer(find(name, false)?), name.clone()),
            Kind::Size(name, None) => (Term::Size(find(name, true)?, None), format!("size({name})")),
            Kind::Size(name, Some(axis)) => {
                (Term::Size(find(name, true)?, Some(*axis)), format!("size({name}, {axis})"))
            }
            Kind::Binary(operator, operands) => {
                let (spelling, is_infix) = syntax::spelling(*operator);
                let (lhs, rhs) = (operands[0].add(scope, is_infix, steps)?, operands[1].add(scope, is_infix, steps)?);
                let text = match (is_infix, is_operand) {
                    (false, _) => format!("{spelling}({lhs}, {rhs})"),
                    (true, false) => format!("{lhs} {spelling} {rhs}"),
                    (true, true) => format!("({lhs} {spelling} {rhs})"),
                };
                (Term::Apply(*operator), text)
            }
        };
        steps.push((term, &self.location));
        Ok(text)
    }
}

impl Bound<'_> {
    pub(super) fn evaluate(&self, arguments: &[Argument]) -> Result<i64> {
        self.formula.work_out(arguments).map_err(|(term, cause)| diagnostic(cause).at(self.locations[term]))
    }
}

impl Scope<'_> {
    /// The position of the parameter called `name`, which must be a buffer or else an integer.
    fn find(self, name: &str, is_buffer: bool) -> Result<usize> {
        let Some(Parameters { signature, names }) = self.parameters else {
            let error = Diagnostic::new(format!("`{name}` is not known until the kernel runs"));
            return Err(error.help("`${...}` takes only constants; `tegula.grid` and `tegula.require` take arguments"));
        };
        let Some(position) = names.iter().position(|other| other == name) else {
            let error = Diagnostic::new(format!("`@{}` has no parameter `{name}`", signature.name));
            return Err(error.suggest(name, names.iter().map(String::as_str)));
        };
        let no_integer = || Diagnostic::new(format!("`{name}` is not an integer"));
        match (&signature.parameters[position], is_buffer) {
            (Parameter::Scalar(_), true) => bail!("`{name}` is not a buffer"),
            (Parameter::Scalar(dtype), false) if dtype.is_float() => Err(no_integer()),
            (Parameter::Scalar(_), false) | (_, true) => Ok(position),
            (_, false) => Err(no_integer().help(format!("`size({name})` is its number of elements"))),
        }
    }
}
