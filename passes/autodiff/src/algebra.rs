//! Values with operators that build ops, so that a rule can be written as its formula.

use std::cell::RefCell;
use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Sub};

use tegula_dialects::arith::{Build as _, FloatPredicate, NegF, SIToFP};
use tegula_dialects::math;
use tegula_ir::{Builder, Value};

/// A shared builder. Behind `dyn`, its own lifetime is not part of a term's type.
trait Sink {
    fn emit(&self, build: &dyn Fn(&mut Builder) -> Value) -> Value;
}

impl Sink for RefCell<&mut Builder<'_>> {
    fn emit(&self, build: &dyn Fn(&mut Builder) -> Value) -> Value {
        build(&mut self.borrow_mut())
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Term<'a> {
    pub(crate) value: Value,
    sink: &'a dyn Sink,
}

/// Runs `formula` on `values` as terms.
pub(crate) fn with_terms<T>(b: &mut Builder, values: &[Value], formula: impl FnOnce(&[Term]) -> T) -> T {
    let sink = RefCell::new(b);
    formula(&values.iter().map(|&value| Term { value, sink: &sink }).collect::<Vec<_>>())
}

/// A term, or a number that takes the type of the term beside it.
pub(crate) trait Operand: Copy {
    fn beside(self, other: Term) -> Value;
}

impl Operand for Term<'_> {
    fn beside(self, _: Term) -> Value {
        self.value
    }
}

impl Operand for f64 {
    fn beside(self, other: Term) -> Value {
        other.sink.emit(&|b| b.float(b.ty(other.value), self))
    }
}

macro_rules! functions {
    ($($name:ident: $op:ty),+) => {$(
        pub(crate) fn $name(self) -> Self {
            self.then(|b| b.value(<$op>::new(self.value)))
        }
    )+};
}

macro_rules! comparisons {
    ($($name:ident: $predicate:ident),+) => {$(
        pub(crate) fn $name(self, other: impl Operand) -> Self {
            let other = other.beside(self);
            self.then(|b| b.cmpf(FloatPredicate::$predicate, self.value, other))
        }
    )+};
}

impl Term<'_> {
    fn then(self, build: impl Fn(&mut Builder) -> Value) -> Self {
        Self { value: self.sink.emit(&build), ..self }
    }

    functions! {
        exp: math::Exp, log: math::Log, rsqrt: math::Rsqrt, sin: math::Sin, cos: math::Cos, sinh: math::Sinh,
        cosh: math::Cosh, trunc: math::Trunc
    }

    // Those that begin with `not` hold if either side is NaN.
    comparisons! {
        equals: Oeq, above: Ogt, below: Olt, at_least: Oge, at_most: Ole, above_or_below: One,
        not_equal: Une, not_above: Ule, not_below: Uge, not_at_least: Ult
    }

    pub(crate) fn is_nan(self) -> Self {
        self.not_equal(self)
    }

    pub(crate) fn is_number(self) -> Self {
        self.equals(self)
    }

    /// 1 or -1, by the sign bit.
    pub(crate) fn sign(self) -> Self {
        let one = 1.0.beside(self);
        self.then(|b| b.value(math::CopySign::new(one, self.value)))
    }

    pub(crate) fn pow(self, power: Self) -> Self {
        self.then(|b| b.value(math::PowF::new(self.value, power.value)))
    }

    /// This to the power of one less than an integer.
    pub(crate) fn pow_below(self, power: Self) -> Self {
        self.then(|b| {
            let one = b.int(b.ty(power.value), 1);
            let less = b.subi(power.value, one);
            b.value(math::FPowI::new(self.value, less))
        })
    }

    /// This integer as a float of the type of `other`.
    pub(crate) fn like(self, other: Self) -> Self {
        self.then(|b| {
            let wide = b.cast_int(self.value, tegula_ir::Type::I64);
            b.value(SIToFP::new(wide, b.ty(other.value)))
        })
    }

    /// This, or `other` where `condition` holds.
    pub(crate) fn but(self, other: impl Operand, condition: Self) -> Self {
        let other = other.beside(self);
        self.then(|b| b.select(condition.value, other, self.value))
    }

    /// 1 where `condition` holds and 0 elsewhere, in the type of this.
    pub(crate) fn count(self, condition: Self) -> Self {
        Self { value: 0.0.beside(self), ..self }.but(1.0, condition)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $build:ident),+; $($float_trait:ident $float_method:ident),+) => {
        $(impl<T: Operand> $trait<T> for Term<'_> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                let other = other.beside(self);
                self.then(|b| b.$build(self.value, other))
            }
        })+
        $(impl<'a> $float_trait<Term<'a>> for f64 {
            type Output = Term<'a>;

            fn $float_method(self, other: Term<'a>) -> Term<'a> {
                Term { value: self.beside(other), ..other }.$float_method(other)
            }
        })+
    };
}

operators! {
    Add add addf, Sub sub subf, Mul mul mulf, Div div divf, BitAnd bitand andi, BitOr bitor ori;
    Sub sub, Mul mul
}

impl Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.then(|b| b.value(NegF::new(self.value)))
    }
}
