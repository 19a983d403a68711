//! Float arithmetic. A sum, product or quotient of narrower floats is computed in `f64` and rounded again, which gives
//! the correctly rounded result because `f64` has more than twice their precision.

use tegula_ir::constraint::FLOAT_LIKE;
use tegula_ir::{Env, Eval, Evaluated, FloatKind, Type, Value, flags_attr, op};

flags_attr! {
    /// Liberties that may be taken with a float op.
    pub struct FastMath: "#arith.fastmath<" {
        NONE "none" = 0,
        /// It may be reassociated.
        REASSOC "reassoc" = 1,
        /// A NaN among its operands or results gives poison.
        NNAN "nnan" = 2,
        /// An infinity among its operands or results gives poison.
        NINF "ninf" = 4,
        /// The sign of a zero does not matter.
        NSZ "nsz" = 8,
        /// A division may become a multiplication by the reciprocal.
        ARCP "arcp" = 16,
        /// It may be fused with another op, skipping a rounding.
        CONTRACT "contract" = 32,
        /// A function may be approximated more roughly.
        AFN "afn" = 64,
        /// All of them.
        FAST "fast" = 127,
    }
}

impl FastMath {
    /// Whether `value` keeps these promises.
    pub(crate) fn admits(self, value: f64) -> bool {
        !(self.contains(Self::NNAN) && value.is_nan() || self.contains(Self::NINF) && value.is_infinite())
    }

    /// As [`Env::bits`] for operands of one float type, with poison where a promise is broken.
    pub(crate) fn on_bits<const N: usize>(
        self,
        env: &Env,
        operands: [Value; N],
        lane: impl Fn([u64; N], FloatKind) -> u64,
    ) -> Evaluated {
        let (from, to) = (format(env.ir.ty(operands[0])), env.result_type().element().float_kind());
        env.bits(operands, |bits| {
            let result = lane(bits, from);
            let is_kept = self == Self::NONE
                || bits.iter().all(|&operand| self.admits(from.decode(operand)))
                    && to.is_none_or(|to| self.admits(to.decode(result)));
            is_kept.then_some(result)
        })
    }

    /// As [`Env::floats`], with poison where a promise is broken.
    pub(crate) fn on_floats<const N: usize>(
        self,
        env: &Env,
        operands: [Value; N],
        lane: impl Fn([f64; N]) -> f64,
    ) -> Evaluated {
        let to = format(env.result_type());
        self.on_bits(env, operands, |bits, from| to.encode(lane(bits.map(|bits| from.decode(bits)))))
    }
}

/// The format of the elements of a type that is declared to hold floats.
pub(crate) fn format(ty: Type) -> FloatKind {
    ty.element().float_kind().expect("the type is verified to hold floats")
}

pub(crate) fn sign_bit(format: FloatKind) -> u64 {
    1 << (format.width() - 1)
}

/// Declares ops whose operands and result are floats of one type. Each names the method of [`FastMath`] that runs it.
macro_rules! float_ops {
    ($syntax:tt $example:literal $fields:tt
        $($(#[doc = $doc:literal])+ $op:ident $name:literal $([$trait:ident])? $run:ident($lane:expr);)+) => {
        $(float_ops!(@one $syntax $example $fields $($doc)+, $op $name $([$trait])? $run($lane));)+
    };
    (@one $syntax:tt $example:literal {$first:ident $(, $rest:ident)*} $($doc:literal)+,
        $op:ident $name:literal $([$trait:ident])? $run:ident($lane:expr)) => {
        $(#[doc = $doc])+
        #[doc = concat!("\n ```mlir\n %result = ", $name, " ", $example, " : f32\n ```")]
        #[op($name, Total, Elementwise, $($trait,)? result = $first)]
        #[syntax($syntax)]
        pub struct $op {
            #[ty(FLOAT_LIKE)]
            pub $first: Value,
            $(#[ty(same_as($first))] pub $rest: Value,)*
            #[attr(default)]
            pub fastmath: FastMath,
        }

        impl $op {
            /// The op with no flags.
            pub fn new($first: Value $(, $rest: Value)*) -> Self {
                Self { $first, $($rest,)* fastmath: FastMath::NONE }
            }
        }

        impl Eval for $op {
            fn eval(&self, env: &mut Env) -> Evaluated {
                self.fastmath.$run(env, [self.$first $(, self.$rest)*], $lane)
            }
        }
    };
}

pub(crate) use float_ops;

float_ops! {
    "$operand (`fastmath` `` $fastmath^)? attr-dict `:` type($result)" "%0" {operand}
    /// Flips the sign bit, even of a zero or a NaN.
    NegF "arith.negf" on_bits(|[a], format| a ^ sign_bit(format));
}

float_ops! {
    "$lhs `,` $rhs (`fastmath` `` $fastmath^)? attr-dict `:` type($result)" "%0, %1" {lhs, rhs}
    /// Addition.
    AddF "arith.addf" [Commutative] on_floats(|[a, b]| a + b);
    /// Subtraction.
    SubF "arith.subf" on_floats(|[a, b]| a - b);
    /// Multiplication.
    MulF "arith.mulf" [Commutative] on_floats(|[a, b]| a * b);
    /// Division.
    DivF "arith.divf" on_floats(|[a, b]| a / b);
    /// The exact remainder of a division that rounds toward zero, as C's `fmod` gives it.
    RemF "arith.remf" on_floats(|[a, b]| a % b);
    /// The lesser operand, or the other if one is NaN. Of two zeros it may give either.
    MinNumF "arith.minnumf" [Commutative] on_floats(|[a, b]| min_number(a, b));
    /// The greater operand, or the other if one is NaN. Of two zeros it may give either.
    MaxNumF "arith.maxnumf" [Commutative] on_floats(|[a, b]| max_number(a, b));
    /// The lesser operand, or NaN if either is. -0 is less than +0.
    MinimumF "arith.minimumf" [Commutative] on_floats(|[a, b]| minimum(a, b));
    /// The greater operand, or NaN if either is. +0 is greater than -0.
    MaximumF "arith.maximumf" [Commutative] on_floats(|[a, b]| maximum(a, b));
}

/// `a < b`, with -0 below +0.
fn is_below(a: f64, b: f64) -> bool {
    a <= b && a.total_cmp(&b).is_lt()
}

pub(super) fn min_number(a: f64, b: f64) -> f64 {
    if b.is_nan() || is_below(a, b) { a } else { b }
}

pub(super) fn max_number(a: f64, b: f64) -> f64 {
    if b.is_nan() || is_below(b, a) { a } else { b }
}

pub(crate) fn minimum(a: f64, b: f64) -> f64 {
    if a.is_nan() || is_below(a, b) { a } else { b }
}

pub(crate) fn maximum(a: f64, b: f64) -> f64 {
    if a.is_nan() || is_below(b, a) { a } else { b }
}

/// Whether `value` is finite, and neither zero nor subnormal in `format`.
pub(crate) fn is_normal(value: f64, format: FloatKind) -> bool {
    value.is_finite() && value.abs() >= format.decode(1 << (format.precision() - 1))
}
