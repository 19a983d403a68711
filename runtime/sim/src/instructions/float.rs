//! Floating-point arithmetic.
//!
//! An `.approx` instruction gives the correctly rounded result, which is within what PTX allows, but need not be the
//! hardware's to the last bit. No multiplication and addition are fused that the text keeps apart.

use super::lanewise::{Inputs, binary, elementwise, general, ternary, unary};
use super::rounding::{Format, ROUNDINGS, Rounding};
use crate::decode::{Action, Statement};
use crate::error::Parsed;
use crate::types::Type::{self, *};

const ALL_TYPES: &[Type] = &[F32, F64, F16, F16x2, BF16, BF16x2];

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Add,
    Subtract,
    Multiply,
    MultiplyAdd,
    Divide,
    /// `div.approx`, which multiplies by a reciprocal that may underflow.
    DivideRoughly,
    Reciprocal,
    SquareRoot,
    Approximate(Function),
    Absolute,
    Negate,
    CopySign,
    Extreme(Extreme),
}

#[derive(Clone, Copy, PartialEq)]
enum Function {
    InverseRoot,
    Sine,
    Cosine,
    Logarithm,
    Exponential,
    HyperbolicTangent,
}

/// `min` or `max`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Extreme {
    pub is_max: bool,
    pub keeps_nan: bool,
    /// `.xorsign.abs`
    pub by_magnitude: bool,
}

#[derive(Clone, Copy)]
struct Arithmetic {
    operation: Operation,
    format: Format,
    rounding: Rounding,
    flushes: bool,
    saturates: bool,
    rectifies: bool,
}

pub(super) fn decode(statement: &mut Statement) -> Parsed<Action> {
    let ty = statement.ty(match statement.name {
        "div" | "rcp" | "sqrt" | "rsqrt" | "copysign" | "mad" => &[F32, F64],
        "sin" | "cos" | "lg2" => &[F32],
        "ex2" | "tanh" => &[F32, F16, F16x2, BF16, BF16x2],
        _ => ALL_TYPES,
    })?;
    let (operation, rounding) = operation(statement, ty)?;
    statement.require(first_target(operation, ty))?;
    let is_rough = statement.opcode().contains(".approx");
    let can_flush = matches!(ty.element(), F32 | F16) || is_rough;
    let is_sum =
        matches!(operation, Operation::Add | Operation::Subtract | Operation::Multiply | Operation::MultiplyAdd);
    let arithmetic = Arithmetic {
        operation,
        format: Format::of(ty),
        rounding,
        flushes: can_flush && operation != Operation::CopySign && statement.take("ftz"),
        saturates: is_sum && can_flush && statement.take("sat"),
        rectifies: statement.name == "fma" && ty.element().bits() == 16 && statement.take("relu"),
    };
    let fast = match ty {
        _ if rounding != Rounding::Nearest || arithmetic.saturates => None,
        F32 => single(statement, arithmetic),
        F64 if !arithmetic.flushes => double(statement, operation),
        _ => None,
    };
    fast.unwrap_or_else(|| {
        general(statement, &[ty; 4][..=operation.sources()], elementwise(ty, move |inputs| arithmetic.apply(inputs)))
    })
}

fn operation(statement: &mut Statement, ty: Type) -> Parsed<(Operation, Rounding)> {
    let roundings = if ty.element().bits() == 16 { &ROUNDINGS[..1] } else { &ROUNDINGS };
    let operation = match statement.name {
        "add" => Operation::Add,
        "sub" => Operation::Subtract,
        "mul" => Operation::Multiply,
        "mad" | "fma" => Operation::MultiplyAdd,
        "div" => Operation::Divide,
        "rcp" => Operation::Reciprocal,
        "sqrt" => Operation::SquareRoot,
        "abs" => Operation::Absolute,
        "neg" => Operation::Negate,
        "copysign" => Operation::CopySign,
        "min" | "max" => Operation::Extreme(extreme(statement, ty)?),
        name => {
            statement.expect("approx")?;
            Operation::Approximate(match name {
                "rsqrt" => Function::InverseRoot,
                "sin" => Function::Sine,
                "cos" => Function::Cosine,
                "lg2" => Function::Logarithm,
                "ex2" => Function::Exponential,
                _ => Function::HyperbolicTangent,
            })
        }
    };
    let rounding = match operation {
        Operation::Add | Operation::Subtract | Operation::Multiply => statement.choose(roundings),
        Operation::Divide if ty == F32 && statement.take("full") => None,
        Operation::Divide if ty == F32 && statement.take("approx") => {
            return Ok((Operation::DivideRoughly, Rounding::Nearest));
        }
        Operation::Reciprocal if statement.take("approx") => None,
        Operation::SquareRoot if ty == F32 && statement.take("approx") => None,
        Operation::MultiplyAdd | Operation::Divide | Operation::Reciprocal | Operation::SquareRoot => {
            Some(statement.one_of(roundings)?)
        }
        _ => None,
    };
    Ok((operation, rounding.unwrap_or(Rounding::Nearest)))
}

fn extreme(statement: &mut Statement, ty: Type) -> Parsed<Extreme> {
    let (keeps_nan, by_magnitude) = (ty != F64 && statement.take("NaN"), ty != F64 && statement.take("xorsign"));
    if by_magnitude {
        statement.expect("abs")?;
    }
    statement.require(if by_magnitude { 86 } else { 80 * u32::from(keeps_nan) })?;
    Ok(Extreme { is_max: statement.name == "max", keeps_nan, by_magnitude })
}

fn first_target(operation: Operation, ty: Type) -> u32 {
    match (ty.element(), operation) {
        (BF16, Operation::Add | Operation::Subtract | Operation::Multiply | Operation::Approximate(_)) => 90,
        (BF16, _) | (F16, Operation::Extreme(_)) => 80,
        (F16, Operation::Approximate(_)) | (_, Operation::Approximate(Function::HyperbolicTangent)) => 75,
        (F16, _) => 53,
        _ => 0,
    }
}

impl Operation {
    fn sources(self) -> usize {
        match self {
            Self::Reciprocal | Self::SquareRoot | Self::Approximate(_) | Self::Absolute | Self::Negate => 1,
            Self::MultiplyAdd => 3,
            _ => 2,
        }
    }
}

impl Function {
    #[inline]
    fn apply(self, a: f64) -> f64 {
        match self {
            Self::InverseRoot => a.sqrt().recip(),
            Self::Sine => a.sin(),
            Self::Cosine => a.cos(),
            Self::Logarithm => a.log2(),
            Self::Exponential => a.exp2(),
            Self::HyperbolicTangent => a.tanh(),
        }
    }
}

impl Extreme {
    pub fn apply(self, format: Format, a: u64, b: u64) -> u64 {
        let kept = if self.by_magnitude { !format.sign() } else { u64::MAX };
        let (x, y) = (format.value(a & kept), format.value(b & kept));
        let chosen = match (x.is_nan(), y.is_nan()) {
            (false, false) if x.total_cmp(&y).is_gt() == self.is_max => a,
            (false, true) if !self.keeps_nan => a,
            (false, false) => b,
            (true, false) if !self.keeps_nan => b,
            _ => return format.nan(),
        };
        chosen & kept | (a ^ b) & !kept
    }
}

impl Arithmetic {
    fn apply(self, inputs: Inputs) -> u64 {
        let Self { format, rounding, .. } = self;
        let flush = |bits| if self.flushes { format.flush(bits) } else { bits };
        let [first, second, third, _] = inputs.map(flush);
        let [a, b, c] = [first, second, third].map(|bits| format.value(bits));
        let result = flush(match self.operation {
            Operation::Add => format.multiply_add(a, 1.0, b, rounding),
            Operation::Subtract => format.multiply_add(a, 1.0, -b, rounding),
            Operation::Multiply => format.multiply(a, b, rounding),
            Operation::MultiplyAdd => format.multiply_add(a, b, c, rounding),
            Operation::Divide => format.divide(a, b, rounding),
            Operation::DivideRoughly if b.abs() > 2f64.powi(126) => format.multiply(a, 0f64.copysign(b), rounding),
            Operation::DivideRoughly => format.divide(a, b, rounding),
            Operation::Reciprocal => format.divide(1.0, a, rounding),
            Operation::SquareRoot => format.square_root(a, rounding),
            Operation::Approximate(function) => format.round(function.apply(a), rounding),
            Operation::Absolute => first & !format.sign(),
            Operation::Negate => first ^ format.sign(),
            Operation::CopySign => first & format.sign() | second & !format.sign(),
            Operation::Extreme(extreme) => extreme.apply(format, first, second),
        });
        let result = if self.saturates { format.saturate(result) } else { result };
        if self.rectifies { format.rectify(result) } else { result }
    }
}

/// The same as [`Arithmetic::apply`], on the host's `f32`.
fn single(statement: &mut Statement, arithmetic: Arithmetic) -> Option<Parsed<Action>> {
    let tiny = if arithmetic.flushes { f32::MIN_POSITIVE } else { 0.0 };
    let flush = move |a: f32| if a.abs() < tiny { 0f32.copysign(a) } else { a };
    let finish = move |a: f32| if a.is_nan() { f32::from_bits(0x7fff_ffff) } else { flush(a) };
    let (two, three) = ([F32; 2], [F32; 3]);
    Some(match arithmetic.operation {
        Operation::Add => binary(statement, three, move |a, b| finish(flush(a) + flush(b))),
        Operation::Subtract => binary(statement, three, move |a, b| finish(flush(a) - flush(b))),
        Operation::Multiply => binary(statement, three, move |a, b| finish(flush(a) * flush(b))),
        Operation::Divide => binary(statement, three, move |a, b| finish(flush(a) / flush(b))),
        Operation::MultiplyAdd => {
            ternary(statement, [F32; 4], move |a, b, c| finish(flush(a).mul_add(flush(b), flush(c))))
        }
        Operation::Reciprocal => unary(statement, two, move |a| finish(flush(a).recip())),
        Operation::SquareRoot => unary(statement, two, move |a| finish(flush(a).sqrt())),
        Operation::Approximate(function) => {
            unary(statement, two, move |a| finish(function.apply(flush(a).into()) as f32))
        }
        Operation::Absolute => unary(statement, two, move |a| flush(a).abs()),
        Operation::Negate => unary(statement, two, move |a| -flush(a)),
        Operation::Extreme(Extreme { is_max, keeps_nan, by_magnitude: false }) => {
            binary(statement, three, move |a, b| {
                let (a, b) = (flush(a), flush(b));
                let is_first =
                    if a.is_nan() | b.is_nan() { a.is_nan() == keeps_nan } else { a.total_cmp(&b).is_gt() == is_max };
                finish(if is_first { a } else { b })
            })
        }
        _ => return None,
    })
}

/// The same as [`Arithmetic::apply`], on the host's `f64`.
fn double(statement: &mut Statement, operation: Operation) -> Option<Parsed<Action>> {
    let finish = |a: f64| if a.is_nan() { f64::from_bits(Format::of(F64).nan()) } else { a };
    Some(match operation {
        Operation::Add => binary(statement, [F64; 3], move |a: f64, b: f64| finish(a + b)),
        Operation::Subtract => binary(statement, [F64; 3], move |a: f64, b: f64| finish(a - b)),
        Operation::Multiply => binary(statement, [F64; 3], move |a: f64, b: f64| finish(a * b)),
        Operation::Divide => binary(statement, [F64; 3], move |a: f64, b: f64| finish(a / b)),
        Operation::MultiplyAdd => ternary(statement, [F64; 4], move |a: f64, b, c| finish(a.mul_add(b, c))),
        Operation::SquareRoot => unary(statement, [F64; 2], move |a: f64| finish(a.sqrt())),
        Operation::Negate => unary(statement, [F64; 2], |a: f64| -a),
        _ => return None,
    })
}
