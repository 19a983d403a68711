//! The ways in which a reduction or an atomic update combines two values.

use tegula_ir::interp::Scalar;
use tegula_ir::{Attr, Builder, Ir, Op, Type, Value, enum_attr, sign_extend, truncate};

use super::float::{format, max_number, maximum, min_number, minimum};
use super::{AddF, AddI, AndI, MaxNumF, MaxSI, MaxUI, MaximumF, MinNumF, MinSI, MinUI, MinimumF};
use super::{MulF, MulI, OrI, XOrI};

enum_attr! {
    /// The op that combines two values. `assign` keeps the second.
    pub enum AtomicKind: "i64" {
        AddF "addf" = 0, AddI "addi" = 1, AndI "andi" = 2, Assign "assign" = 3,
        MaximumF "maximumf" = 4, MaxNumF "maxnumf" = 5, MaxS "maxs" = 6, MaxU "maxu" = 7,
        MinimumF "minimumf" = 8, MinNumF "minnumf" = 9, MinS "mins" = 10, MinU "minu" = 11,
        MulF "mulf" = 12, MulI "muli" = 13, OrI "ori" = 14, XOrI "xori" = 15,
    }
}

macro_rules! combiners {
    ($($kind:ident: $op:ident),+) => {
        /// Builds the op on `lhs` and `rhs`.
        pub fn combine(self, b: &mut Builder, lhs: Value, rhs: Value) -> Value {
            match self {
                $(Self::$kind => b.value($op::new(lhs, rhs)),)+
                Self::Assign => rhs,
            }
        }

        /// The kind that `op` is the combiner of, whatever its flags.
        pub fn of(ir: &Ir, op: Op) -> Option<Self> {
            [$((ir.is::<$op>(op), Self::$kind)),+].into_iter().find_map(|(is_it, kind)| is_it.then_some(kind))
        }
    };
}

impl AtomicKind {
    combiners! {
        AddF: AddF, MulF: MulF, MaximumF: MaximumF, MinimumF: MinimumF, MaxNumF: MaxNumF, MinNumF: MinNumF,
        AddI: AddI, MulI: MulI, AndI: AndI, OrI: OrI, XOrI: XOrI, MaxS: MaxSI, MinS: MinSI, MaxU: MaxUI, MinU: MinUI
    }

    /// Whether it combines floats.
    pub fn is_float(self) -> bool {
        matches!(self, Self::AddF | Self::MulF | Self::MaximumF | Self::MinimumF | Self::MaxNumF | Self::MinNumF)
    }

    /// Whether it can combine numbers of type `ty`, or tensors or vectors of them.
    pub fn accepts(self, ty: Type) -> bool {
        let (is_float, is_integer) = (ty.element().is_float(), ty.element().is_int_or_index());
        if self.is_float() { is_float } else { is_integer || (self == Self::Assign && is_float) }
    }

    /// What its op gives at run time, on scalars of type `ty`.
    pub(crate) fn apply(self, ty: Type, lhs: Scalar, rhs: Scalar) -> Scalar {
        let Some((a, b)) = lhs.bits().zip(rhs.bits()) else {
            return if self == Self::Assign { rhs } else { Scalar::POISON };
        };
        let width = ty.width().unwrap_or(64);
        let signed = |bits: &u64| sign_extend(*bits, width);
        let floats = |op: fn(f64, f64) -> f64| format(ty).encode(op(format(ty).decode(a), format(ty).decode(b)));
        let bits = match self {
            Self::AddF => floats(|a, b| a + b),
            Self::MulF => floats(|a, b| a * b),
            Self::MaximumF => floats(maximum),
            Self::MinimumF => floats(minimum),
            Self::MaxNumF => floats(max_number),
            Self::MinNumF => floats(min_number),
            Self::AddI => a.wrapping_add(b),
            Self::MulI => a.wrapping_mul(b),
            Self::AndI => a & b,
            Self::OrI => a | b,
            Self::XOrI => a ^ b,
            Self::MaxS => std::cmp::max_by_key(a, b, signed),
            Self::MinS => std::cmp::min_by_key(a, b, signed),
            Self::MaxU => a.max(b),
            Self::MinU => a.min(b),
            Self::Assign => b,
        };
        truncate(bits, width).into()
    }

    /// The constant `e`, of a type that the kind [accepts](Self::accepts), for which combining `e` with any `x` gives
    /// `x`. So it is -0 for `addf`, and NaN for `maxnumf` and `minnumf`.
    pub fn identity(self, ty: Type) -> Attr {
        match self {
            Self::AddF => Attr::float(ty, -0.0),
            Self::MulF => Attr::float(ty, 1.0),
            Self::MaximumF => Attr::float(ty, f64::NEG_INFINITY),
            Self::MinimumF => Attr::float(ty, f64::INFINITY),
            Self::MaxNumF | Self::MinNumF => Attr::float(ty, f64::NAN),
            Self::AddI | Self::OrI | Self::XOrI | Self::MaxU | Self::Assign => Attr::bits(ty, 0),
            Self::MulI => Attr::int(ty, 1),
            Self::AndI | Self::MinU => Attr::int(ty, -1),
            Self::MaxS => Attr::signed_limit(ty, false),
            Self::MinS => Attr::signed_limit(ty, true),
        }
    }
}
