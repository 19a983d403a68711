//! Arithmetic on a launch's arguments, as a file's `tegula.grid` and `tegula.require` have it.
//!
//! The terms are in postfix order, so that neither reading nor evaluating a formula recurses. `cdiv(%size, 1024)` is
//!
//! ```json
//! [{"integer": 3}, {"number": 1024}, {"apply": "divide_up"}]
//! ```

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Argument, Buffer, DType, Error, Result, Scalar, error, gpu};

/// An integer of 64 bits that depends on a launch's arguments. It prints as it was written, with its constants' values.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Formula {
    text: String,
    terms: Vec<Term>,
}

/// One step of a [`Formula`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Term {
    /// A constant.
    Number(i64),
    /// The integer argument at a position.
    Integer(usize),
    /// The elements of the buffer at a position, or its size along one axis.
    Size(usize, Option<usize>),
    /// An operation on the two values before it.
    Apply(Operator),
}

/// An operation on signed integers. A truth is 0 or 1, and division truncates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the variants are named after their operations")]
pub enum Operator {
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

/// What a formula can ask of an argument.
pub trait Operand {
    /// Its value, if it is a number.
    fn number(&self) -> Option<Scalar>;
    /// Its size along each axis, if it is a buffer and that is known.
    fn shape(&self) -> Option<&[usize]>;
}

impl Formula {
    /// The formula that prints as `text`.
    pub fn new(text: String, terms: Vec<Term>) -> Self {
        Self { text, terms }
    }

    /// Its terms, in postfix order.
    pub fn terms(&self) -> &[Term] {
        &self.terms
    }

    /// Its value. An overflow or a division by zero is an error, unless `&&` or `||` does not need that operand.
    pub fn evaluate(&self, arguments: &[impl Operand]) -> Result<i64> {
        self.work_out(arguments).map_err(|(_, cause)| error!("cannot work out `{self}`: {cause}"))
    }

    /// Its [value](Self::evaluate), or else the position of the term that has none, and why.
    pub fn work_out(&self, arguments: &[impl Operand]) -> Result<i64, (usize, Error)> {
        let malformed = || (0, error!("it is malformed"));
        let mut stack: Vec<Result<i64, _>> = Vec::new();
        for (at, &term) in self.terms.iter().enumerate() {
            let blame = |cause| (at, cause);
            let value = match term {
                Term::Number(value) => Ok(value),
                Term::Integer(position) => integer(arguments, position).map_err(blame),
                Term::Size(position, axis) => size(arguments, position, axis).map_err(blame),
                Term::Apply(operator) => {
                    let (rhs, lhs) = stack.pop().zip(stack.pop()).ok_or_else(malformed)?;
                    let apply = |lhs| operator.apply(lhs, rhs?).map_err(blame);
                    lhs.and_then(|lhs| operator.decide(lhs).map_or_else(|| apply(lhs), Ok))
                }
            };
            stack.push(value);
        }
        let [value] = stack.try_into().map_err(|_| malformed())?;
        value
    }

    /// Its `value`, as the number of programs along an axis of a grid.
    pub fn programs(&self, value: i64) -> Result<u32> {
        let fitted = i32::try_from(value).ok().and_then(|value| value.try_into().ok());
        fitted.ok_or_else(|| error!("`{self}` is {value}, but a grid's axis has 0 to {} programs", i32::MAX))
    }
}

fn integer(arguments: &[impl Operand], position: usize) -> Result<i64> {
    let number = arguments.get(position).and_then(Operand::number);
    let value = number.and_then(|number| match number.dtype() {
        dtype if dtype.is_float() => None,
        dtype if dtype.is_unsigned() || dtype == DType::Bool => number.bits().try_into().ok(),
        _ => Some(number.signed()),
    });
    value.ok_or_else(|| error!("argument {position} is not a signed integer of up to 64 bits"))
}

fn size(arguments: &[impl Operand], position: usize, axis: Option<usize>) -> Result<i64> {
    let shape = arguments.get(position).and_then(Operand::shape);
    let shape = shape.ok_or_else(|| error!("argument {position} is not a buffer"))?;
    let size = axis.map_or_else(|| Some(shape.iter().product()), |axis| shape.get(axis).copied());
    size.map(|size| size as i64).ok_or_else(|| error!("argument {position} has the shape {shape:?}, with no such axis"))
}

impl Operand for Argument {
    fn number(&self) -> Option<Scalar> {
        if let Self::Scalar(number) = self { Some(*number) } else { None }
    }

    fn shape(&self) -> Option<&[usize]> {
        self.as_buffer().map(Buffer::shape)
    }
}

impl Operand for gpu::Value<'_> {
    fn number(&self) -> Option<Scalar> {
        if let Self::Scalar(number) = self { Some(*number) } else { None }
    }

    fn shape(&self) -> Option<&[usize]> {
        None
    }
}

impl Operator {
    /// The result, if the first operand alone decides it.
    fn decide(self, lhs: i64) -> Option<i64> {
        match self {
            Self::And if lhs == 0 => Some(0),
            Self::Or if lhs != 0 => Some(1),
            _ => None,
        }
    }

    /// The exact result, unless there is none that fits.
    fn apply(self, lhs: i64, rhs: i64) -> Result<i64> {
        if rhs == 0 && matches!(self, Self::Divide | Self::Remainder | Self::DivideUp) {
            return Err(error!("division by zero"));
        }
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
        exact.try_into().map_err(|_| error!("the result, {exact}, does not fit in 64 bits"))
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::Operator::*;
    use super::Term::*;
    use super::*;

    #[test]
    fn a_formula_has_a_value_or_says_why_not() {
        let arguments: [Argument; 3] =
            [Buffer::zeros(DType::F32, &[2, 5]).unwrap().into(), (-7i32).into(), 1f32.into()];
        for (terms, expected) in [
            (&[Size(0, None), Number(4), Apply(DivideUp), Integer(1), Apply(Subtract)][..], "10"),
            (&[Size(0, Some(1))], "5"),
            (&[Number(1), Number(1), Number(0), Apply(Divide), Apply(Or)], "1"),
            (&[Number(1), Number(1), Number(0), Apply(Divide), Apply(And)], "cannot work out `f`: division by zero"),
            (&[Number(i64::MAX), Number(2), Apply(Multiply)], "does not fit in 64 bits"),
            (&[Integer(2)], "argument 2 is not a signed integer of up to 64 bits"),
            (&[Size(9, None)], "argument 9 is not a buffer"),
            (&[Size(0, Some(2))], "has the shape [2, 5], with no such axis"),
            (&[], "is malformed"),
            (&[Number(1), Apply(Add)], "is malformed"),
            (&[Number(1), Number(1)], "is malformed"),
        ] {
            let value = Formula::new("f".into(), terms.into()).evaluate(&arguments);
            assert!(value.map_or_else(|error| error.0, |value| value.to_string()).ends_with(expected), "{terms:?}");
        }
    }
}
