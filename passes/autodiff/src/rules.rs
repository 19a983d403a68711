//! The derivative of each op on floats. Where there is none, the choice is PyTorch's.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10};

use tegula_dialects::{arith, math};
use tegula_ir::{Ir, Op, Value};

use crate::algebra::Term;

/// What an op passes to one operand: `value` where `condition` holds, and exactly nothing elsewhere.
pub(crate) struct Partial {
    pub(crate) value: Value,
    pub(crate) condition: Option<Value>,
}

impl From<Term<'_>> for Partial {
    fn from(term: Term) -> Self {
        Self { value: term.value, condition: None }
    }
}

impl Term<'_> {
    pub(crate) fn when(self, condition: Self) -> Partial {
        Partial { value: self.value, condition: Some(condition.value) }
    }
}

pub(crate) struct Rule {
    /// How many operands, from the first, get a cotangent.
    pub(crate) operands: usize,
    /// It takes the result's cotangent, the result, and the operands.
    pub(crate) partials: fn(&[Term]) -> Vec<Partial>,
}

macro_rules! rules {
    ($cotangent:ident, $result:ident: $($dialect:ident::$op:ident($($operand:pat),+) => $($partial:expr),+;)+) => {
        pub(crate) fn rule(ir: &Ir, op: Op) -> Option<Rule> {
            $(if ir.is::<$dialect::$op>(op) {
                let partials = |terms: &[Term]| {
                    let &[$cotangent, $result, $($operand),+] = terms else { unreachable!("the op is verified") };
                    let _ = $result;
                    vec![$(Partial::from($partial)),+]
                };
                return Some(Rule { operands: [$(stringify!($partial)),+].len(), partials });
            })+
            None
        }
    };
}

// `g` is the cotangent of the result `r`. A rule has one formula for each operand.
rules! { g, r:
    arith::NegF(_)        => -g;
    arith::AddF(_, _)     => g, g;
    arith::SubF(_, _)     => g, -g;
    arith::MulF(a, b)     => g * b, g * a;
    arith::DivF(_, b)     => g / b, -(g / b * r);
    arith::RemF(a, b)     => g, -g * (a / b).trunc();
    arith::MaximumF(a, b) => tie(g, a, b).when(a.not_below(b)), tie(g, a, b).when(a.not_above(b));
    arith::MinimumF(a, b) => tie(g, a, b).when(a.not_above(b)), tie(g, a, b).when(a.not_below(b));
    arith::MaxNumF(a, b)  => tie(g, a, b).when(a.at_least(b) | b.is_nan()),
                             tie(g, a, b).when(a.not_above(b) & b.is_number());
    arith::MinNumF(a, b)  => tie(g, a, b).when(a.at_most(b) | b.is_nan()),
                             tie(g, a, b).when(a.not_below(b) & b.is_number());
    math::ClampF(x, l, h) => edge(g, x, l, h).when(x.not_below(l) & x.not_above(h)),
                             edge(g, x, l, h).when(x.below(l) | (x.equals(l) & l.below(h)) | h.below(l)),
                             edge(g, x, l, h).when((x.above(h) & l.at_most(h)) | (x.equals(h) & l.below(h)));
    math::AbsF(x)         => (g * x.sign()).when(x.above_or_below(0.0));
    math::CopySign(x, y)  => (g * x.sign() * y.sign()).when(x.not_equal(0.0));
    math::Fma(a, b, _)    => g * b, g * a, g;
    math::Sqrt(_)         => g / (2.0 * r);
    math::Rsqrt(_)        => g * (-0.5 * r * r * r);
    math::Cbrt(_)         => g / (3.0 * r * r);
    math::PowF(x, y)      => (g * (y * x.pow(y - 1.0))).when(y.not_equal(0.0)),
                             (g * (r * x.log())).when(x.not_equal(0.0) | y.not_at_least(0.0));
    math::FPowI(x, n)     => (g * (n.like(x) * x.pow_below(n))).when(n.like(x).not_equal(0.0));
    math::Exp(_)          => g * r;
    math::Exp2(_)         => g * r * LN_2;
    math::ExpM1(_)        => g * (r + 1.0);
    math::Log(x)          => g / x;
    math::Log2(x)         => g / (x * LN_2);
    math::Log10(x)        => g / (x * LN_10);
    math::Log1p(x)        => g / (x + 1.0);
    math::Erf(x)          => g * (FRAC_2_SQRT_PI * (-(x * x)).exp());
    math::Erfc(x)         => g * (-FRAC_2_SQRT_PI * (-(x * x)).exp());
    math::Sin(x)          => g * x.cos();
    math::Cos(x)          => g * -x.sin();
    math::Tan(_)          => g * (r * r + 1.0);
    math::Asin(x)         => g * (1.0 - x * x).rsqrt();
    math::Acos(x)         => g * -(1.0 - x * x).rsqrt();
    math::Atan(x)         => g / (x * x + 1.0);
    math::Atan2(y, x)     => angular(g * x, x, y), angular(g * -y, x, y);
    math::Sinh(x)         => g * x.cosh();
    math::Cosh(x)         => g * x.sinh();
    math::Tanh(_)         => g * (1.0 - r * r);
    math::Asinh(x)        => g * (x * x + 1.0).rsqrt();
    math::Acosh(x)        => g * (x * x - 1.0).rsqrt();
    math::Atanh(x)        => g / (1.0 - x * x);
}

/// Equal operands get half each.
fn tie<'a>(g: Term<'a>, a: Term<'a>, b: Term<'a>) -> Term<'a> {
    g.but(g * 0.5, a.equals(b))
}

/// A value shares with a bound that it equals, unless the bounds meet.
fn edge<'a>(g: Term<'a>, x: Term<'a>, low: Term<'a>, high: Term<'a>) -> Term<'a> {
    g.but(g * 0.5, (x.equals(low) | x.equals(high)) & low.below(high))
}

/// Divides by the square of the radius, and gives nothing at the origin.
fn angular<'a>(numerator: Term<'a>, x: Term<'a>, y: Term<'a>) -> Partial {
    let square = x * x + y * y;
    (numerator / square).when(square.not_equal(0.0))
}

/// Whether the op is constant between its steps.
pub(crate) fn is_flat(ir: &Ir, op: Op) -> bool {
    ir.is::<math::Ceil>(op)
        || ir.is::<math::Floor>(op)
        || ir.is::<math::Round>(op)
        || ir.is::<math::RoundEven>(op)
        || ir.is::<math::Trunc>(op)
}
