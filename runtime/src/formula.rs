//! Arithmetic on a launch's arguments, as a file's `tegula.grid` and `tegula.require` have it.
//!
//! The terms are in postfix order, so that neither reading nor evaluating a formula recurses. `cdiv(%size, 1024)` is
//!
//! ```json
//! [{"integer": 3}, {"number": 1024}, {"apply": "divide_up"}]
//! ```

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Argument, Result, error};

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

impl Formula {
    /// The formula that prints as `text`.
    #[doc(hidden)]
    pub fn new(text: String, terms: Vec<Term>) -> Self {
        Self { text, terms }
    }

    /// Its terms, in postfix order.
    #[doc(hidden)]
    pub fn terms(&self) -> &[Term] {
        &self.terms
    }

    /// Its value. An overflow or a division by zero is an error, unless `&&` or `||` does not need that operand.
    pub fn evaluate(&self, arguments: &[Argument]) -> Result<i64> {
        let malformed = || error!("the formula `{self}` is malformed");
        let mut stack: Vec<Result<i64>> = Vec::new();
        for &term in &self.terms {
            let value = match term {
                Term::Number(value) => Ok(value),
                Term::Integer(position) => integer(arguments, position),
                Term::Size(position, axis) => size(arguments, position, axis),
                Term::Apply(operator) => {
                    let (rhs, lhs) = stack.pop().zip(stack.pop()).ok_or_else(malformed)?;
                    lhs.and_then(|lhs| operator.decide(lhs).map_or_else(|| operator.apply(lhs, rhs?), Ok))
                }
            };
            stack.push(value);
        }
        let [value] = stack.try_into().map_err(|_| malformed())?;
        value.map_err(|cause| error!("cannot work out `{self}`: {cause}"))
    }
}

fn integer(arguments: &[Argument], position: usize) -> Result<i64> {
    let value = match arguments.get(position) {
        Some(Argument::Scalar(number)) if !number.dtype().is_float() => number.to_string().parse().ok(),
        _ => None,
    };
    value.ok_or_else(|| error!("argument {position} is not a signed integer of up to 64 bits"))
}

fn size(arguments: &[Argument], position: usize, axis: Option<usize>) -> Result<i64> {
    let buffer = arguments.get(position).and_then(Argument::as_buffer);
    let shape = buffer.ok_or_else(|| error!("argument {position} is not a buffer"))?.shape();
    let size = axis.map_or_else(|| Some(shape.iter().product()), |axis| shape.get(axis).copied());
    size.map(|size| size as i64).ok_or_else(|| error!("argument {position} has the shape {shape:?}, with no such axis"))
}

impl Operator {
    /// The result, if the first operand alone decides it.
    pub fn decide(self, lhs: i64) -> Option<i64> {
        match self {
            Self::And if lhs == 0 => Some(0),
            Self::Or if lhs != 0 => Some(1),
            _ => None,
        }
    }

    /// The exact result, unless there is none that fits.
    pub fn apply(self, lhs: i64, rhs: i64) -> Result<i64> {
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
    use crate::{Buffer, DType};

    #[test]
    fn a_formula_has_a_value_or_says_why_not() {
        let arguments = [Buffer::zeros(DType::F32, &[2, 5]).unwrap().into(), (-7i32).into(), 1f32.into()];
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
