//! Arithmetic on constants and arguments, in 64 bits. An overflow or a division by zero is an error, never a value.

use tegula_ir::{Diagnostic, Location, Result, bail, ensure};
use tegula_runtime::Argument;

use super::Arguments;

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

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operator {
    Or,
    And,
    Equal,
    Unequal,
    AtMost,
    AtLeast,
    Less,
    Greater,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    DivideUp,
    Min,
    Max,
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
            Kind::Binary(operator, operands) => match (operator, operands[0].evaluate(scope)?) {
                (Operator::And, 0) => Ok(0),
                (Operator::Or, lhs) if lhs != 0 => Ok(1),
                (_, lhs) => operator.apply(lhs, operands[1].evaluate(scope)?),
            },
        };
        value.map_err(|error| error.at(&self.location))
    }
}

impl Operator {
    fn apply(self, lhs: i64, rhs: i64) -> Result<i64> {
        ensure!(rhs != 0 || !matches!(self, Self::Divide | Self::Remainder | Self::DivideUp), "division by zero");
        let (a, b) = (i128::from(lhs), i128::from(rhs));
        let exact = match self {
            Self::Or => (a != 0 || b != 0).into(),
            Self::And => (a != 0 && b != 0).into(),
            Self::Equal => (a == b).into(),
            Self::Unequal => (a != b).into(),
            Self::AtMost => (a <= b).into(),
            Self::AtLeast => (a >= b).into(),
            Self::Less => (a < b).into(),
            Self::Greater => (a > b).into(),
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Remainder => a % b,
            Self::DivideUp => a / b + i128::from(a % b != 0 && (a < 0) == (b < 0)),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
        };
        exact.try_into().map_err(|_| Diagnostic::new(format!("the result, {exact}, does not fit in 64 bits")))
    }
}

impl Scope<'_> {
    fn argument(&self, name: &str) -> Result<&Argument> {
        let Some(Arguments { entry, names, values }) = self.arguments else {
            let error = Diagnostic::new(format!("`{name}` is not known until the kernel runs"));
            return Err(error.help("`${...}` takes only constants; `tegula.grid` and `tegula.require` take arguments"));
        };
        names.iter().position(|other| other == name).and_then(|position| values.get(position)).ok_or_else(|| {
            Diagnostic::new(format!("`@{entry}` has no parameter `{name}`"))
                .suggest(name, names.iter().map(|name| &**name))
        })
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
