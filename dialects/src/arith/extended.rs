//! Integer arithmetic that keeps the bits that would wrap, as a second result.

use tegula_ir::constraint::{INT_LIKE, bool_like};
use tegula_ir::interp::Int;
use tegula_ir::{Env, Eval, Evaluated, Flow, Value, op, truncate};

use super::integer::{signed, unsigned};

macro_rules! extended {
    ($($(#[$doc:meta])+ $op:ident($($header:tt)+) $syntax:tt $exact:expr;)+) => {$(
        $(#[$doc])+
        #[op($($header)+, Total, Commutative, Elementwise)]
        #[syntax($syntax)]
        pub struct $op {
            #[ty(INT_LIKE)]
            pub lhs: Value,
            #[ty(same_as(lhs))]
            pub rhs: Value,
        }

        impl $op {
            /// The op on these operands.
            pub fn new(lhs: Value, rhs: Value) -> Self {
                Self { lhs, rhs }
            }
        }

        impl Eval for $op {
            fn eval(&self, env: &mut Env) -> Evaluated {
                halves(env, [self.lhs, self.rhs], $exact)
            }
        }
    )+};
}

extended! {
    /// Unsigned addition, with its carry.
    ///
    /// ```mlir
    /// %sum, %carry = arith.addui_extended %0, %1 : i32, i1
    /// ```
    AddUIExtended("arith.addui_extended", sum = lhs, overflow = bool_like(lhs))
        "$lhs `,` $rhs attr-dict `:` type($sum) `,` type($overflow)" |a, b| unsigned(a) + unsigned(b);
    /// Signed multiplication, giving both halves of the product.
    ///
    /// ```mlir
    /// %low, %high = arith.mulsi_extended %0, %1 : i32
    /// ```
    MulSIExtended("arith.mulsi_extended", low = lhs, high = lhs)
        "$lhs `,` $rhs attr-dict `:` type($lhs)" |a, b| signed(a) * signed(b);
    /// Unsigned multiplication, giving both halves of the product.
    ///
    /// ```mlir
    /// %low, %high = arith.mului_extended %0, %1 : i32
    /// ```
    MulUIExtended("arith.mului_extended", low = lhs, high = lhs)
        "$lhs `,` $rhs attr-dict `:` type($lhs)" |a, b| unsigned(a).wrapping_mul(unsigned(b));
}

fn halves(env: &Env, operands: [Value; 2], exact: fn(Int, Int) -> i128) -> Evaluated {
    let width = env.result_type().element().width().unwrap_or(64);
    let half = |shift: u32| {
        env.zip(operands, |[a, b]| {
            let whole = a.bits().zip(b.bits()).map(|(a, b)| exact(Int { bits: a, width }, Int { bits: b, width }));
            Ok(whole.map(|whole| truncate((whole >> shift) as u64, width)).into())
        })
    };
    Ok(Flow::Next([half(0)?, half(width)?].into_iter().collect()))
}
