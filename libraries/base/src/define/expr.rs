//! Numbers inside a definition. An operator picks the op that suits their type, and none can trap or give poison.

use std::ops;

use tegula::dialects::arith::{self, FloatPredicate, IntPredicate};
use tegula::dialects::math;
use tegula::ir::{OpDef, Value};

use super::{Body, Combine};
use crate::DType;

/// A number of a known type. The operands of an op must be of one type, or be literals.
#[derive(Clone, Copy)]
pub struct Expr<'b> {
    pub(super) body: &'b Body,
    value: Value,
    dtype: DType,
}

/// An expression, or a literal that takes the type of the one beside it.
pub trait Operand<'b>: Copy {
    fn beside(self, other: Expr<'b>) -> Expr<'b>;
}

impl<'b> Operand<'b> for Expr<'b> {
    fn beside(self, _: Expr<'b>) -> Expr<'b> {
        self
    }
}

macro_rules! literals {
    ($($ty:ty as $wide:ty),*) => {$(
        impl<'b> Operand<'b> for $ty {
            fn beside(self, other: Expr<'b>) -> Expr<'b> {
                other.body.constant(other.dtype, self as $wide)
            }
        }
    )*};
}
literals!(f64 as f64, i32 as i64, i64 as i64, usize as i64);

macro_rules! functions {
    ($($name:ident: $op:ident),*) => {
        $(pub fn $name(self) -> Self {
            self.same(math::$op::new(self.value))
        })*
    };
}

macro_rules! comparisons {
    ($($name:ident: $float:ident $signed:ident $unsigned:ident),*) => {
        $(pub fn $name(self, other: impl Operand<'b>) -> Self {
            let (lhs, rhs) = (self.value, other.beside(self).value);
            let integer = if self.is_signed() { IntPredicate::$signed } else { IntPredicate::$unsigned };
            match self.dtype.is_float() {
                true => self.body.op(DType::Bool, arith::CmpF::new(FloatPredicate::$float, lhs, rhs)),
                false => self.body.op(DType::Bool, arith::CmpI::new(integer, lhs, rhs)),
            }
        })*
    };
}

impl<'b> Expr<'b> {
    pub(super) fn new(body: &'b Body, value: Value, dtype: DType) -> Self {
        Self { body, value, dtype }
    }

    pub fn value(self) -> Value {
        self.value
    }

    pub fn dtype(self) -> DType {
        self.dtype
    }

    /// `operand`, as an expression of this one's type.
    pub fn like(self, operand: impl Operand<'b>) -> Self {
        operand.beside(self)
    }

    pub(super) fn is_signed(self) -> bool {
        !self.dtype.is_unsigned() && self.dtype != DType::Bool
    }

    fn same(self, op: impl OpDef) -> Self {
        self.body.op(self.dtype, op)
    }

    functions! {
        acos: Acos, acosh: Acosh, asin: Asin, asinh: Asinh, atan: Atan, atanh: Atanh, cbrt: Cbrt, ceil: Ceil, cos: Cos,
        cosh: Cosh, erf: Erf, erfc: Erfc, exp: Exp, exp2: Exp2, expm1: ExpM1, floor: Floor, log: Log, log10: Log10,
        log1p: Log1p, log2: Log2, round: RoundEven, rsqrt: Rsqrt, sin: Sin, sinh: Sinh, sqrt: Sqrt, tan: Tan,
        tanh: Tanh, trunc: Trunc
    }

    comparisons! {
        eq: Oeq Eq Eq, ne: Une Ne Ne, lt: Olt Slt Ult, le: Ole Sle Ule, gt: Ogt Sgt Ugt, ge: Oge Sge Uge
    }

    pub fn is_nan(self) -> Self {
        self.ne(self)
    }

    /// `yes` where this is true, and otherwise `no`, which may be a literal.
    pub fn select(self, yes: Self, no: impl Operand<'b>) -> Self {
        yes.same(arith::Select::new(self.value, yes.value, no.beside(yes).value))
    }

    pub fn combine(self, combine: Combine, other: impl Operand<'b>) -> Self {
        let (kind, other) = (combine.kind(self.dtype), other.beside(self).value);
        Self { value: self.body.build(|b| kind.combine(b, self.value, other)), ..self }
    }

    /// NaN if either is.
    pub fn max(self, other: impl Operand<'b>) -> Self {
        self.combine(Combine::Max, other)
    }

    /// NaN if either is.
    pub fn min(self, other: impl Operand<'b>) -> Self {
        self.combine(Combine::Min, other)
    }

    pub fn abs(self) -> Self {
        match self.dtype.is_float() {
            true => self.same(math::AbsF::new(self.value)),
            false if self.is_signed() => self.max(-self),
            false => self,
        }
    }

    pub fn atan2(self, x: Self) -> Self {
        self.same(math::Atan2::new(self.value, x.value))
    }

    pub fn copysign(self, sign: Self) -> Self {
        self.same(math::CopySign::new(self.value, sign.value))
    }

    pub fn powf(self, power: Self) -> Self {
        self.same(math::PowF::new(self.value, power.value))
    }

    /// Rounds toward minus infinity. Of integers.
    pub fn floor_div(self, divisor: impl Operand<'b>) -> Self {
        let divisor = divisor.beside(self);
        if self.dtype == DType::Index && divisor.is_positive_literal() {
            return self.same(arith::FloorDivSI::new(self.value, divisor.value));
        }
        let (quotient, rest) = (self / divisor, self % divisor);
        (rest.ne(0) & (rest.lt(0) ^ divisor.lt(0))).select(quotient - 1, quotient)
    }

    /// The remainder that has the divisor's sign. That of `%` has the dividend's.
    pub fn modulo(self, divisor: impl Operand<'b>) -> Self {
        let divisor = divisor.beside(self);
        if self.dtype == DType::Index && divisor.is_positive_literal() {
            return self - self.floor_div(divisor) * divisor;
        }
        let rest = self % divisor;
        (rest.ne(0) & (rest.lt(0) ^ divisor.lt(0))).select(rest + divisor, rest)
    }

    fn is_positive_literal(self) -> bool {
        self.body.build(|b| b.constant_int(self.value)) > Some(0)
    }

    /// 1 in place of the divisors that could trap, 0 and -1, and whether this is -1.
    fn as_divisor(self) -> (Self, Self) {
        let is_minus_one = if self.is_signed() { self.eq(-1) } else { self.body.constant(DType::Bool, false) };
        ((self.eq(0) | is_minus_one).select(self.like(1), self), is_minus_one)
    }

    /// Of integers, it rounds toward zero, and gives 0 for a divisor of 0.
    fn divide(self, divisor: Self) -> Self {
        if self.dtype.is_float() {
            return self.same(arith::DivF::new(self.value, divisor.value));
        }
        let (safe, is_minus_one) = divisor.as_divisor();
        let quotient = match self.is_signed() {
            true => self.same(arith::DivSI::new(self.value, safe.value)),
            false => self.same(arith::DivUI::new(self.value, safe.value)),
        };
        divisor.ne(0).select(is_minus_one.select(-quotient, quotient), 0)
    }

    fn remainder(self, divisor: Self) -> Self {
        match self.dtype.is_float() {
            true => self.same(arith::RemF::new(self.value, divisor.value)),
            false if self.is_signed() => self.same(arith::RemSI::new(self.value, divisor.as_divisor().0.value)),
            false => self.same(arith::RemUI::new(self.value, divisor.as_divisor().0.value)),
        }
    }

    fn subtract(self, other: Self) -> Self {
        match self.dtype.is_float() {
            true => self.same(arith::SubF::new(self.value, other.value)),
            false => self.same(arith::SubI::new(self.value, other.value)),
        }
    }

    /// Whether it is less than its type's width and not negative, and itself if so.
    fn as_shift(self) -> (Self, Self) {
        let width = i64::from(self.dtype.bits());
        let fits = self.ge(0) & self.lt(width);
        (fits, fits.select(self, width - 1))
    }

    fn shift_left(self, by: Self) -> Self {
        let (fits, by) = by.as_shift();
        fits.select(self.same(arith::ShLI::new(self.value, by.value)), 0)
    }

    fn shift_right(self, by: Self) -> Self {
        let (fits, by) = by.as_shift();
        match self.is_signed() {
            true => self.same(arith::ShRSI::new(self.value, by.value)),
            false => fits.select(self.same(arith::ShRUI::new(self.value, by.value)), 0),
        }
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident |$a:ident, $b:ident| $result:expr;)*) => {$(
        impl<'b, T: Operand<'b>> ops::$trait<T> for Expr<'b> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                let ($a, $b) = (self, other.beside(self));
                $result
            }
        }

        impl<'b> ops::$trait<Expr<'b>> for f64 {
            type Output = Expr<'b>;

            fn $method(self, other: Expr<'b>) -> Expr<'b> {
                ops::$trait::$method(self.beside(other), other)
            }
        }
    )*};
}

operators! {
    Add add |a, b| a.combine(Combine::Sum, b);
    Sub sub |a, b| a.subtract(b);
    Mul mul |a, b| a.combine(Combine::Product, b);
    Div div |a, b| a.divide(b);
    Rem rem |a, b| a.remainder(b);
    BitAnd bitand |a, b| a.same(arith::AndI::new(a.value, b.value));
    BitOr bitor |a, b| a.same(arith::OrI::new(a.value, b.value));
    BitXor bitxor |a, b| a.same(arith::XOrI::new(a.value, b.value));
    Shl shl |a, b| a.shift_left(b);
    Shr shr |a, b| a.shift_right(b);
}

impl ops::Neg for Expr<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        if self.dtype.is_float() { self.same(arith::NegF::new(self.value)) } else { self.like(0).subtract(self) }
    }
}

impl ops::Not for Expr<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.same(arith::XOrI::new(self.value, self.like(-1).value))
    }
}
