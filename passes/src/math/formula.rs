//! Values that build ops when they are computed with, so that an expansion reads like its formula.
//!
//! ```text
//! let square = x * x;                      // builds an arith.mulf
//! x.lt(0.0).select(-square, square + 1.0)  // a number becomes a constant of the other operand's type
//! ```
//!
//! A formula is written once for `f32` and `f64`, in any shape. Its ops have no fast-math flags, since its error bound
//! depends on each rounding.

use std::cell::RefCell;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Shl, Shr, Sub};

use tegula_dialects::arith::{self, Build, FloatPredicate, IntPredicate};
use tegula_dialects::math;
use tegula_ir::{Builder, FloatKind, OpDef, Type, Value};

/// The builder that the values of one formula share, since an operator cannot be passed one.
pub(super) type Shared<'f> = RefCell<Builder<'f>>;

/// A value of a formula. `Kind` says what its elements are.
#[derive(Clone, Copy)]
pub(super) struct Term<'f, Kind> {
    builder: &'f Shared<'f>,
    pub(super) value: Value,
    kind: std::marker::PhantomData<Kind>,
}

pub(super) type Float<'f> = Term<'f, f64>;
pub(super) type Integer<'f> = Term<'f, i64>;
pub(super) type Mask<'f> = Term<'f, bool>;

/// A term, or a number that stands for a constant.
pub(super) trait Operand<'f, Kind>: Copy {
    fn like(self, other: Term<'f, Kind>) -> Term<'f, Kind>;
}

impl<'f, Kind: Copy> Operand<'f, Kind> for Term<'f, Kind> {
    fn like(self, _: Self) -> Self {
        self
    }
}

impl<'f> Operand<'f, f64> for f64 {
    fn like(self, other: Float<'f>) -> Float<'f> {
        let ty = other.ty();
        other.with(|b| b.float(ty, self))
    }
}

impl<'f> Operand<'f, i64> for i64 {
    fn like(self, other: Integer<'f>) -> Integer<'f> {
        let ty = other.ty();
        other.with(|b| b.int(ty, self))
    }
}

impl<'f, Kind: Copy> Term<'f, Kind> {
    pub(super) fn new(builder: &'f Shared<'f>, value: Value) -> Self {
        Self { builder, value, kind: std::marker::PhantomData }
    }

    fn with<New: Copy>(self, build: impl FnOnce(&mut Builder) -> Value) -> Term<'f, New> {
        Term::new(self.builder, build(&mut self.builder.borrow_mut()))
    }

    /// Builds any op in the same formula.
    pub(super) fn build<New: Copy>(self, op: impl OpDef) -> Term<'f, New> {
        self.with(|b| b.value(op))
    }

    /// Builds a cast to `element`, in the same shape.
    pub(super) fn cast<New: Copy, T: OpDef>(self, cast: fn(Value, Type) -> T, element: Type) -> Term<'f, New> {
        self.build(cast(self.value, self.ty().with_element(element)))
    }

    fn ty(self) -> Type {
        self.builder.borrow().ty(self.value)
    }

    pub(super) fn element(self) -> Type {
        self.ty().element()
    }

    pub(super) fn width(self) -> i64 {
        self.element().width().unwrap_or(64).into()
    }
}

macro_rules! operators {
    ($($kind:ty: $($trait:ident $method:ident $op:ident),+;)+) => {$($(
        impl<'f, Rhs: Operand<'f, $kind>> $trait<Rhs> for Term<'f, $kind> {
            type Output = Self;

            fn $method(self, rhs: Rhs) -> Self {
                self.build(arith::$op::new(self.value, rhs.like(self).value))
            }
        }

        operators!(@reversed $kind, $trait $method);
    )+)+};
    (@reversed $kind:ty, Sub sub) => { operators!(@number_first $kind, Sub sub); };
    (@reversed $kind:ty, Div div) => { operators!(@number_first $kind, Div div); };
    (@reversed $($other:tt)+) => {};
    (@number_first $kind:ty, $trait:ident $method:ident) => {
        impl<'f> $trait<Term<'f, $kind>> for $kind {
            type Output = Term<'f, $kind>;

            fn $method(self, rhs: Self::Output) -> Self::Output {
                self.like(rhs).$method(rhs)
            }
        }
    };
}

operators! {
    f64: Add add AddF, Sub sub SubF, Mul mul MulF, Div div DivF;
    i64: Add add AddI, Sub sub SubI, Mul mul MulI, Shl shl ShLI, Shr shr ShRUI,
        BitAnd bitand AndI, BitOr bitor OrI, BitXor bitxor XOrI;
    bool: BitAnd bitand AndI, BitOr bitor OrI;
}

macro_rules! comparisons {
    ($kind:ty, $op:ident, $predicates:ident: $($method:ident $predicate:ident),+) => {
        impl<'f> Term<'f, $kind> {$(
            pub(super) fn $method(self, rhs: impl Operand<'f, $kind>) -> Mask<'f> {
                self.build(arith::$op::new($predicates::$predicate, self.value, rhs.like(self).value))
            }
        )+}
    };
}

comparisons!(f64, CmpF, FloatPredicate: eq Oeq, ne Une, lt Olt, gt Ogt, ge Oge);
comparisons!(i64, CmpI, IntPredicate: ne Ne, lt Slt, lt_unsigned Ult);

impl<'f> Mask<'f> {
    pub(super) fn select<Kind: Copy>(self, yes: impl Operand<'f, Kind>, no: Term<'f, Kind>) -> Term<'f, Kind> {
        self.build(arith::Select::new(self.value, yes.like(no).value, no.value))
    }
}

impl Neg for Float<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.build(arith::NegF::new(self.value))
    }
}

/// The coefficients of one approximation in each format, lowest power first.
pub(super) struct Polynomial {
    pub(super) single: &'static [f32],
    pub(super) double: &'static [f64],
}

/// A real constant as its nearest `f64`, and what that leaves over.
#[derive(Clone, Copy)]
pub(super) struct Precise(pub(super) f64, pub(super) f64);

impl Precise {
    pub(super) const LN_2: Self = Self(std::f64::consts::LN_2, 2.3190468138462996e-17);
    pub(super) const FRAC_PI_2: Self = Self(std::f64::consts::FRAC_PI_2, 6.123233995736766e-17);

    /// The constant times a power of two, as a float in the format of `like` and what that leaves over.
    pub(super) fn split(self, factor: f64, like: Float) -> (f64, f64) {
        let high = like.format().decode(like.format().encode(self.0));
        (high * factor, (self.0 - high + self.1) * factor)
    }
}

impl<'f> Float<'f> {
    fn format(self) -> FloatKind {
        self.element().float_kind().expect("a float term holds floats")
    }

    pub(super) fn is_single(self) -> bool {
        self.format() == FloatKind::F32
    }

    /// The bits below the exponent.
    pub(super) fn fraction_bits(self) -> i64 {
        i64::from(self.format().precision()) - 1
    }

    /// What is added to an exponent to store it, which is also the highest exponent.
    pub(super) fn bias(self) -> i64 {
        (1 << (self.width() - self.fraction_bits() - 2)) - 1
    }

    /// The bits of `number` in this format.
    pub(super) fn bits_of(self, number: f64) -> i64 {
        self.format().encode(number) as i64
    }

    /// Adding this rounds a number to an integer, and leaves that in the low bits of the sum.
    pub(super) fn shifter(self) -> f64 {
        1.5 * power_of_two(self.fraction_bits())
    }

    pub(super) fn bits(self) -> Integer<'f> {
        self.cast(arith::Bitcast::new, Type::int(self.format().width()))
    }

    /// The nearest float of type `element`, which has another width or is the same type.
    pub(super) fn convert(self, element: Type) -> Self {
        match self.element().width().cmp(&element.width()) {
            std::cmp::Ordering::Less => self.cast(arith::ExtF::new, element),
            std::cmp::Ordering::Equal => self,
            std::cmp::Ordering::Greater => self.cast(arith::TruncF::new, element),
        }
    }

    /// `self * factor + addend`, rounded once.
    pub(super) fn fma(self, factor: impl Operand<'f, f64>, addend: impl Operand<'f, f64>) -> Self {
        self.build(math::Fma::new(self.value, factor.like(self).value, addend.like(self).value))
    }

    pub(super) fn abs(self) -> Self {
        self.build(math::AbsF::new(self.value))
    }

    pub(super) fn sqrt(self) -> Self {
        self.build(math::Sqrt::new(self.value))
    }

    pub(super) fn round_to_even(self) -> Self {
        self.build(math::RoundEven::new(self.value))
    }

    pub(super) fn copysign(self, sign: Self) -> Self {
        self.build(math::CopySign::new(self.value, sign.value))
    }

    /// Flips the sign wherever the top bit of `bits` is set.
    pub(super) fn flip_sign(self, bits: Integer<'f>) -> Self {
        (self.bits() ^ (bits & self.bits_of(-0.0))).reinterpret(self.element())
    }

    /// Keeps NaN. As a comparison and a select it is one instruction on x86, where `minimumf` is several.
    pub(super) fn at_most(self, limit: f64) -> Self {
        let limit = limit.like(self);
        self.gt(limit).select(limit, self)
    }

    /// The counterpart of [`at_most`](Self::at_most).
    pub(super) fn at_least(self, limit: f64) -> Self {
        let limit = limit.like(self);
        self.lt(limit).select(limit, self)
    }

    /// Keeps NaN, and orders the two zeros.
    pub(super) fn clamp(self, min: Self, max: Self) -> Self {
        let capped: Self = self.build(arith::MinimumF::new(self.value, max.value));
        self.build(arith::MaximumF::new(capped.value, min.value))
    }

    /// The polynomial at this point.
    pub(super) fn evaluate(self, polynomial: &Polynomial) -> Self {
        if self.is_single() { self.horner(polynomial.single) } else { self.horner(polynomial.double) }
    }

    pub(super) fn horner<T: Copy + Into<f64>>(self, coefficients: &[T]) -> Self {
        let terms = coefficients.iter().rev().map(|&coefficient| coefficient.into().like(self));
        terms.reduce(|sum, coefficient| sum.fma(self, coefficient)).expect("a polynomial has coefficients")
    }

    /// `x + x^3 P(x^2)`.
    pub(super) fn odd(self, polynomial: &Polynomial) -> Self {
        let square = self * self;
        (square.evaluate(polynomial) * square).fma(self, self)
    }
}

impl<'f> Integer<'f> {
    /// The float of type `element` with these bits.
    pub(super) fn reinterpret(self, element: Type) -> Float<'f> {
        self.cast(arith::Bitcast::new, element)
    }

    /// Truncates to `element`, or extends the sign.
    pub(super) fn resize(self, element: Type) -> Self {
        self.with(|b| b.cast_int(self.value, element))
    }

    pub(super) fn shift_right_signed(self, places: i64) -> Self {
        self.build(arith::ShRSI::new(self.value, places.like(self).value))
    }

    /// The high half of the unsigned product.
    pub(super) fn multiply_high(self, rhs: Self) -> Self {
        self.with(|b| b.values(arith::MulUIExtended::new(self.value, rhs.value))[1])
    }

    /// Whether any of `bits` is set.
    pub(super) fn has(self, bits: i64) -> Mask<'f> {
        (self & bits).ne(0)
    }
}

/// `2^exponent`, for the exponent of a normal `f64`.
pub(super) fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}
