//! Integer arithmetic on a kernel's arguments, which the host does before a launch.
//!
//! Every value has 64 bits and wraps. Narrower arithmetic says where it wraps, so `n * 2` in `i32` is
//!
//! ```json
//! {"wrap": [32, {"binary": ["mul", {"parameter": 3}, {"constant": 2}]}]}
//! ```

use serde::{Deserialize, Serialize};

use super::error::{ensure, failure};
use super::{Result, Value};

/// An integer that depends on a kernel's arguments.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Expression {
    /// A number.
    Constant(i64),
    /// The integer argument at a position, extended with its sign.
    Parameter(usize),
    /// So many low bits of a value, extended with their sign.
    Wrap(u32, Box<Self>),
    /// An operation on two values.
    Binary(Operator, Box<Self>, Box<Self>),
}

/// An operation on signed integers. Division truncates, and gives zero for a divisor of zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the variants are named after their operations")]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
    And,
}

impl Expression {
    pub(super) fn evaluate(&self, arguments: &[Value]) -> Result<i64> {
        Ok(match self {
            Self::Constant(value) => *value,
            Self::Parameter(position) => match arguments.get(*position) {
                Some(Value::Scalar(number)) if !number.dtype().is_float() => number.signed(),
                _ => return Err(failure!("argument {position} is not an integer")),
            },
            Self::Wrap(bits, value) => {
                ensure!((1..=64).contains(bits), "an integer has 1 to 64 bits, not {bits}");
                value.evaluate(arguments)? << (64 - bits) >> (64 - bits)
            }
            Self::Binary(operator, lhs, rhs) => operator.apply(lhs.evaluate(arguments)?, rhs.evaluate(arguments)?),
        })
    }
}

impl Operator {
    fn apply(self, lhs: i64, rhs: i64) -> i64 {
        match self {
            Self::Add => lhs.wrapping_add(rhs),
            Self::Sub => lhs.wrapping_sub(rhs),
            Self::Mul => lhs.wrapping_mul(rhs),
            Self::Div if rhs == 0 => 0,
            Self::Div => lhs.wrapping_div(rhs),
            Self::Min => lhs.min(rhs),
            Self::Max => lhs.max(rhs),
            Self::And => lhs & rhs,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{DType, Scalar};

    #[test]
    fn arithmetic_wraps_where_it_says() {
        let arguments = [-3, 1 << 30].map(|value: i64| Value::Scalar(Scalar::from_bits(DType::I32, value as u64)));
        let product = r#"{"binary": ["mul", {"parameter": 1}, {"constant": 2}]}"#;
        for (json, expected) in [
            (r#"{"parameter": 0}"#, Ok(-3)),
            (product, Ok(1 << 31)),
            (&format!(r#"{{"wrap": [32, {product}]}}"#), Ok(-1 << 31)),
            (r#"{"binary": ["div", {"parameter": 0}, {"constant": 2}]}"#, Ok(-1)),
            (r#"{"binary": ["div", {"parameter": 0}, {"constant": 0}]}"#, Ok(0)),
            (r#"{"parameter": 2}"#, Err("argument 2 is not an integer")),
            (r#"{"wrap": [0, {"constant": 1}]}"#, Err("an integer has 1 to 64 bits, not 0")),
        ] {
            let value = serde_json::from_str::<Expression>(json).unwrap().evaluate(&arguments);
            assert_eq!(value.map_err(|error| error.to_string()), expected.map_err(String::from), "{json}");
        }
    }
}
