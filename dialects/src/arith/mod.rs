//! The `arith` dialect: constants, arithmetic, comparisons and casts, on scalars, vectors and tensors alike.
//!
//! Integers wrap. A broken promise (`nsw`, `exact`, `nnan`), a shift by the width or more, and a float that does not
//! fit its integer give poison. Only division has undefined behaviour. Floats follow IEEE 754 and round once, to
//! nearest; the sign and payload of a NaN that arithmetic gives are unspecified.
//!
//! ```text
//! let one = b.int(Type::I32, 1);              // through `Build`
//! let next = b.value(AddI::new(count, one));  // or from the op's struct
//! ```

mod atomic;
mod build;
pub(crate) mod canonicalize;
mod cast;
mod compare;
mod constant;
mod extended;
mod float;
pub(crate) mod fold;
mod integer;
mod scaling;

use tegula_ir::{Dialect, ops};

pub use self::atomic::AtomicKind;
pub use self::build::Build;
pub use self::cast::*;
pub use self::compare::*;
pub use self::constant::Constant;
pub use self::extended::*;
pub use self::float::*;
pub use self::integer::*;
pub use self::scaling::{ScalingExtF, ScalingTruncF};

/// The `arith` dialect.
#[rustfmt::skip]
pub static DIALECT: Dialect = Dialect::new("arith", ops![
    Constant, AddI, SubI, MulI, ShLI, DivSI, DivUI, RemSI, RemUI, CeilDivSI, CeilDivUI, FloorDivSI, AndI, OrI, XOrI,
    ShRSI, ShRUI, MinSI, MinUI, MaxSI, MaxUI, AddUIExtended, MulSIExtended, MulUIExtended,
    AddF, SubF, MulF, DivF, RemF, MinNumF, MaxNumF, MinimumF, MaximumF, NegF, CmpI, CmpF, Select,
    ExtSI, ExtUI, TruncI, ExtF, TruncF, SIToFP, UIToFP, FPToSI, FPToUI, Bitcast, IndexCast, IndexCastUI,
    ScalingExtF, ScalingTruncF,
])
.constants(constant::materialize);
