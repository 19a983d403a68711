//! Arithmetic on constants and arguments, in 64 bits. An overflow or a division by zero is an error, never a value.

use tegula_ir::{Diagnostic, Location, Result, bail};
use tegula_runtime::Argument;
use tegula_runtime::formula::Operator;

use super::Arguments;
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
pub(super) struct Scope<'a> {
    pub(super) constants: &'a [i64],
    pub(super) arguments: Option<&'a Arguments<'a>>,
}

impl Expression {
    pub(super) fn needs_arguments(&self) -> bool {
        match &self.kind {
            Kind::Number(_) | Kind::Constant(_) => false,
            Kind::Parameter(_) | Kind::Size(..) => true,
            Kind::Binary(_, operands) => operands.iter().any(Self::needs_arguments),
        }
    }

    pub(super) fn evaluate(&self, scope: &Scope) -> Result<i64> {
        let value = match &self.kind {
            Kind::Number(value) => Ok(*value),
            Kind::Constant(position) => Ok(scope.constants[*position]),
            Kind::Parameter(name) => scope.integer(name),
            Kind::Size(name, axis) => scope.size(name, *axis),
            Kind::Binary(operator, operands) => {
                let lhs = operands[0].evaluate(scope)?;
                let apply = || operator.apply(lhs, operands[1].evaluate(scope)?).map_err(diagnostic);
                operator.decide(lhs).map_or_else(apply, Ok)
            }
        };
        value.map_err(|error| error.at(&self.location))
    }
}

/// The position of the parameter called `name`, among the `names` of those of `entry`.
pub(super) fn position(entry: &str, names: &[String], name: &str) -> Result<usize> {
    names.iter().position(|other| other == name).ok_or_else(|| {
        Diagnostic::new(format!("`@{entry}` has no parameter `{name}`")).suggest(name, names.iter().map(|name| &**name))
    })
}

impl Scope<'_> {
    fn argument(&self, name: &str) -> Result<&Argument> {
        let Some(Arguments { entry, names, values }) = self.arguments else {
            let error = Diagnostic::new(format!("`{name}` is not known until the kernel runs"));
            return Err(error.help("`${...}` takes only constants; `tegula.grid` and `tegula.require` take arguments"));
        };
        values.get(position(entry, names, name)?).ok_or_else(|| Diagnostic::new(format!("`{name}` has no argument")))
    }

    fn integer(&self, name: &str) -> Result<i64> {
        let error = || Diagnostic::new(format!("`{name}` is not a signed integer of up to 64 bits"));
        match self.argument(name)? {
            Argument::Scalar(number) if number.dtype().is_float() => Err(error()),
            Argument::Scalar(number) => number.to_string().parse().map_err(|_| error()),
            Argument::Buffer(_) => Err(error().help(format!("`size({name})` is its number of elements"))),
        }
    }

    fn size(&self, name: &str, axis: Option<usize>) -> Result<i64> {
        let Some(buffer) = self.argument(name)?.as_buffer() else { bail!("`{name}` is not a buffer") };
        let shape = buffer.shape();
        match axis.map_or(Some(buffer.bytes().len() / buffer.dtype().size()), |axis| shape.get(axis).copied()) {
            Some(size) => Ok(size as i64),
            None => bail!("`{name}` has the shape {shape:?}, with no such axis"),
        }
    }
}
