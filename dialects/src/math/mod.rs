//! The `math` dialect: elementary functions and bit counts, on scalars, vectors and tensors alike.
//!
//! Signs, roundings, `sqrt`, `fma` and the integer ops are exact. The other functions are evaluated by the `libm` crate
//! in `f64` and rounded to their type, so they fold alike on every host. Compiled code approximates them, within the
//! bounds in `docs/math.md`.
//!
//! ```text
//! let growth = b.value(Exp::new(rate));
//! ```

mod float;
mod integer;
mod simplify;

use tegula_ir::{Dialect, ops};

pub use self::float::*;
pub use self::integer::*;

/// The `math` dialect.
#[rustfmt::skip]
pub static DIALECT: Dialect = Dialect::new("math", ops![
    AbsF, CopySign, Ceil, Floor, Round, RoundEven, Trunc, Fma, ClampF, Sqrt, Rsqrt, Cbrt, PowF, FPowI,
    Exp, Exp2, ExpM1, Log, Log2, Log10, Log1p, Erf, Erfc, Sin, Cos, SinCos, Tan, Asin, Acos, Atan, Atan2,
    Sinh, Cosh, Tanh, Asinh, Acosh, Atanh, IsNaN, IsInf, IsFinite, IsNormal, AbsI, CtPop, Ctlz, Cttz, IPowI,
]);
