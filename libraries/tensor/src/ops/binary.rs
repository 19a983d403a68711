//! Elementwise ops of two operands.

use super::elementwise::{ANY, BITS, FLOATS, INTEGERS, NUMBERS, arithmetic, elementwise, function, predicate};
use crate::define::Expr;
use crate::dispatch::declare;
use crate::types::{real, require, result_type};
use crate::{DType, Result, Tensor};

/// It goes by the exact remainder, since `a / b` may round up to a whole number.
fn floor_quotient<'b>(a: Expr<'b>, b: Expr<'b>) -> Expr<'b> {
    let (rest, rough) = (a % b, a / b);
    let whole = ((a - rest) / b).round();
    let exact = (rest.ne(0) & (rest.lt(0) ^ b.lt(0))).select(whole - 1, whole);
    b.eq(0).select(rough, exact.eq(0).select(a.like(0).copysign(rough), exact)).floor()
}

/// Squares and multiplies, for each bit of the exponent.
fn integer_power<'b>(base: Expr<'b>, exponent: Expr<'b>) -> Expr<'b> {
    let (mut power, mut square) = (base.like(1), base);
    for bit in 0..base.dtype().bits() {
        power = (exponent & 1_i64 << bit).ne(0).select(power * square, power);
        square = square * square;
    }
    (exponent.ge(0) | base.abs().eq(1)).select(power, 0)
}

fn neighbour<'b>(from: Expr<'b>, toward: Expr<'b>) -> Expr<'b> {
    let as_wide = [DType::I16, DType::I32, DType::I64].into_iter().find(|bits| bits.size() == from.dtype().size());
    let bits = from.bitcast(as_wide.expect("a float has 16 to 64 bits"));
    let step = (from.lt(toward) ^ from.gt(0)).select(bits - 1, bits + 1).bitcast(from.dtype());
    let least = bits.like(1).bitcast(from.dtype());
    let next = from.eq(0).select(toward.gt(0).select(least, -least), step);
    (from.is_nan() | toward.is_nan()).select(from + toward, from.eq(toward).select(toward, next))
}

declare!(
    /// The sum. Integers wrap, and for bools it is their "or".
    pub fn add(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        arithmetic([x1, x2], ANY, |[a, b]| a + b)
    }

    /// The difference.
    pub fn subtract(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        arithmetic([x1, x2], NUMBERS, |[a, b]| a - b)
    }

    /// The product.
    pub fn multiply(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        arithmetic([x1, x2], ANY, |[a, b]| a * b)
    }

    /// The quotient, as a float.
    pub fn divide(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        function([x1, x2], |[a, b]| a / b)
    }

    /// The quotient, rounded down. An integer divided by zero gives 0.
    pub fn floor_divide(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        arithmetic([x1, x2], NUMBERS, |[a, b]| if a.dtype().is_float() { floor_quotient(a, b) } else { a.floor_div(b) })
    }

    /// The quotient, rounded toward zero.
    pub fn trunc_divide(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        match result_type(&[x1, x2])?.is_float() {
            true => super::trunc(&divide(x1, x2)?),
            false => arithmetic([x1, x2], NUMBERS, |[a, b]| a / b),
        }
    }

    /// What `floor_divide` leaves, which has the sign of `x2`.
    pub fn remainder(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        arithmetic([x1, x2], NUMBERS, |[a, b]| {
            // Adding +0 clears the sign of a zero, and unlike a choice it keeps the gradient.
            let rest = a.modulo(b);
            if a.dtype().is_float() { b.lt(0).select(-(-rest + 0), rest + 0) } else { rest }
        })
    }

    /// What `trunc_divide` leaves, which has the sign of `x1`.
    pub fn fmod(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        arithmetic([x1, x2], NUMBERS, |[a, b]| a % b)
    }

    /// `x1` to the power of `x2`. A negative power of an integer rounds toward zero.
    pub fn pow(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        let exponent = x2.view.as_constant().filter(|_| x2.is_number()).map(real);
        arithmetic([x1, x2], NUMBERS, |[a, b]| match exponent {
            Some(1.0) => a,
            Some(2.0) => a * a,
            Some(3.0) => a * a * a,
            _ if !a.dtype().is_float() => integer_power(a, b),
            Some(0.5) => a.sqrt(),
            Some(-0.5) => a.rsqrt(),
            Some(-1.0) => 1.0 / a,
            Some(-2.0) => 1.0 / (a * a),
            _ => a.powf(b),
        })
    }

    /// The greater, or NaN if either is.
    pub fn maximum(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        arithmetic([x1, x2], ANY, |[a, b]| a.max(b))
    }

    /// The lesser, or NaN if either is.
    pub fn minimum(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        arithmetic([x1, x2], ANY, |[a, b]| a.min(b))
    }

    /// The angle, within ±π, of the point (`x2`, `x1`).
    pub fn atan2(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        function([x1, x2], |[a, b]| a.atan2(b))
    }

    /// The magnitude of `x1` with the sign of `x2`.
    pub fn copysign(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        function([x1, x2], |[a, b]| a.copysign(b))
    }

    /// `sqrt(x1² + x2²)`, with no overflow on the way.
    pub fn hypot(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        function([x1, x2], |[a, b]| {
            let (large, small) = (a.abs().max(b.abs()), a.abs().min(b.abs()));
            let is_infinite = a.abs().eq(f64::INFINITY) | b.abs().eq(f64::INFINITY);
            let length = large * ((small / large) * (small / large) + 1).sqrt();
            is_infinite.select(a.like(f64::INFINITY), large.ne(0).select(length, 0))
        })
    }

    /// `log(exp(x1) + exp(x2))`, with no overflow on the way.
    pub fn logaddexp(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        function([x1, x2], |[a, b]| {
            let sum = a.max(b) + (-(a - b).abs()).exp().log1p();
            (a.eq(b) & a.abs().eq(f64::INFINITY)).select(a, sum)
        })
    }

    /// The float next to `x1` in the direction of `x2`.
    pub fn nextafter(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        let dtype = require(result_type(&[x1, x2])?, FLOATS)?;
        elementwise([&x1.detach(), &x2.detach()], [dtype; 2], dtype, |[a, b]| neighbour(a.cast(dtype), b.cast(dtype)))
    }

    /// `x1 == x2`.
    pub fn equal(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        predicate([x1, x2], |[a, b]| a.eq(b))
    }

    /// `x1 != x2`.
    pub fn not_equal(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        predicate([x1, x2], |[a, b]| a.ne(b))
    }

    /// `x1 < x2`.
    pub fn less(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        predicate([x1, x2], |[a, b]| a.lt(b))
    }

    /// `x1 <= x2`.
    pub fn less_equal(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        predicate([x1, x2], |[a, b]| a.le(b))
    }

    /// `x1 > x2`.
    pub fn greater(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        predicate([x1, x2], |[a, b]| a.gt(b))
    }

    /// `x1 >= x2`.
    pub fn greater_equal(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        predicate([x1, x2], |[a, b]| a.ge(b))
    }

    /// The bits that are set in both.
    pub fn bitwise_and(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        arithmetic([x1, x2], BITS, |[a, b]| a & b)
    }

    /// Whether both are other than zero.
    pub fn logical_and(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        elementwise([x1, x2], [DType::Bool; 2], DType::Bool, |[a, b]| a & b)
    }

    /// The bits that are set in either.
    pub fn bitwise_or(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        arithmetic([x1, x2], BITS, |[a, b]| a | b)
    }

    /// Whether either is other than zero.
    pub fn logical_or(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        elementwise([x1, x2], [DType::Bool; 2], DType::Bool, |[a, b]| a | b)
    }

    /// The bits that are set in just one.
    pub fn bitwise_xor(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        arithmetic([x1, x2], BITS, |[a, b]| a ^ b)
    }

    /// Whether just one is other than zero.
    pub fn logical_xor(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        elementwise([x1, x2], [DType::Bool; 2], DType::Bool, |[a, b]| a ^ b)
    }

    /// `x1 << x2`. A shift that is negative or too long leaves 0.
    pub fn bitwise_left_shift(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        arithmetic([x1, x2], INTEGERS, |[a, b]| a << b)
    }

    /// `x1 >> x2`. A shift that is negative or too long leaves only the sign.
    pub fn bitwise_right_shift(x1: &Tensor, x2: &Tensor) -> Result<Tensor> {
        arithmetic([x1, x2], INTEGERS, |[a, b]| a >> b)
    }
);
