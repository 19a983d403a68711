//! Functions of integers.

use tegula_ir::constraint::INT_LIKE;
use tegula_ir::interp::Int;
use tegula_ir::{Env, Eval, Evaluated, Value, op};

macro_rules! unary {
    ($(#[$doc:meta] $op:ident $name:literal $lane:expr;)+) => {$(
        #[$doc]
        #[doc = concat!("\n ```mlir\n %1 = ", $name, " %0 : i32\n ```")]
        #[op($name, Total, Elementwise, result = operand)]
        #[syntax("$operand attr-dict `:` type($result)")]
        pub struct $op {
            #[ty(INT_LIKE)]
            pub operand: Value,
        }

        impl $op {
            /// The op on this operand.
            pub fn new(operand: Value) -> Self {
                Self { operand }
            }
        }

        impl Eval for $op {
            fn eval(&self, env: &mut Env) -> Evaluated {
                let lane: fn(Int) -> i64 = $lane;
                env.ints([self.operand], |[x]| Some(lane(x)))
            }
        }
    )+};
}

unary! {
    /// The magnitude of a signed integer. That of the lowest integer wraps to itself.
    AbsI "math.absi" |x| x.signed().wrapping_abs();
    /// Counts the bits that are one.
    CtPop "math.ctpop" |x| x.bits.count_ones().into();
    /// Counts the zeros above the highest one. Zero gives the width.
    Ctlz "math.ctlz" |x| (x.bits.leading_zeros() + x.width - 64).into();
    /// Counts the zeros below the lowest one. Zero gives the width.
    Cttz "math.cttz" |x| x.bits.trailing_zeros().min(x.width).into();
}

/// A signed integer to a signed power, wrapping. A negative power rounds toward zero, and of zero it gives poison.
///
/// ```mlir
/// %2 = math.ipowi %0, %1 : i32
/// ```
#[op("math.ipowi", Pure, Elementwise, result = lhs)]
#[syntax("$lhs `,` $rhs attr-dict `:` type($result)")]
pub struct IPowI {
    #[ty(INT_LIKE)]
    pub lhs: Value,
    #[ty(same_as(lhs))]
    pub rhs: Value,
}

impl IPowI {
    /// The op on these operands.
    pub fn new(lhs: Value, rhs: Value) -> Self {
        Self { lhs, rhs }
    }
}

impl Eval for IPowI {
    fn eval(&self, env: &mut Env) -> Evaluated {
        env.ints([self.lhs, self.rhs], |[base, power]| {
            let base = if power.signed() < 0 { 1i64.checked_div(base.signed())? } else { base.signed() };
            let factors = (0..power.width).rev().map(|bit| if power.bits >> bit & 1 == 1 { base } else { 1 });
            Some(factors.fold(1i64, |product, factor| product.wrapping_mul(product).wrapping_mul(factor)))
        })
    }
}
