//! Where an op gives a number: neither a trap nor poison of its own.
//!
//! An op says that it always does with [`Traits::Total`]. Any other is *partial*, and the e-graph knows only that it
//! gives equal results on equal operands. The exceptions are here: a division or a shift is total on some operands.

use tegula_dialects::{arith, graph, index, tile, vector};
use tegula_ir::{OpDef, OpInfo, Traits, Type};

use super::known::limits;
use super::rule::Known;

/// Whether `info` declares one of these ops.
macro_rules! is {
    ($info:expr, $($op:path)|+) => { $($info == <$op as tegula_ir::OpDef>::INFO)||+ };
}

pub(super) use is;

/// The op of `arith` that means the same, or else the op itself.
pub(super) fn counterpart(info: &'static OpInfo) -> &'static OpInfo {
    macro_rules! pairs {
        ($($index:ident $arith:ident,)*) => { [$((index::$index::INFO, arith::$arith::INFO)),*] };
    }
    let pairs = pairs! {
        Add AddI, Sub SubI, Mul MulI, DivS DivSI, DivU DivUI, CeilDivS CeilDivSI, CeilDivU CeilDivUI,
        FloorDivS FloorDivSI, RemS RemSI, RemU RemUI, MaxS MaxSI, MaxU MaxUI, MinS MinSI, MinU MinUI, Shl ShLI,
        ShrS ShRSI, ShrU ShRUI, And AndI, Or OrI, XOr XOrI, CastS IndexCast, CastU IndexCastUI,
    };
    pairs.into_iter().find(|pair| pair.0 == info).map_or(info, |pair| pair.1)
}

/// Whether each element of the result is the one at the same place in the operand, once that is broadcast.
pub(super) fn spreads(info: &OpInfo) -> bool {
    is!(info, tile::Splat | tile::Broadcast | vector::Broadcast)
}

/// Whether each element of the result is some element of the one operand.
pub(super) fn moves(info: &OpInfo) -> bool {
    spreads(info)
        || is!(info, tile::Reshape | tile::Transpose | tile::Slice | tile::Extract)
        || is!(info, vector::ShapeCast | vector::Transpose | graph::Transpose)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Domain {
    Everywhere,
    Shift,
    UnsignedDivision,
    SignedDivision,
    Unknown,
}

impl Domain {
    pub(super) fn of(info: &'static OpInfo) -> Self {
        // A selection is not `Total` only because it hides the poison that it does not choose.
        if info.has(Traits::Total) || is!(info, arith::Select) {
            return Self::Everywhere;
        }
        match counterpart(info) {
            // Like elementwise ops on tensors, these need only that sizes agree, and no rule makes them disagree.
            op if is!(op, graph::Matmul | graph::Reshape | graph::Broadcast) => Self::Everywhere,
            op if is!(op, arith::ShLI | arith::ShRSI | arith::ShRUI) => Self::Shift,
            op if is!(op, arith::DivUI | arith::RemUI | arith::CeilDivUI) => Self::UnsignedDivision,
            op if is!(op, arith::DivSI | arith::RemSI | arith::CeilDivSI | arith::FloorDivSI) => Self::SignedDivision,
            _ => Self::Unknown,
        }
    }

    /// Whether it holds all the numbers that the operands of an op of type `ty` may be.
    pub(super) fn contains(self, ty: Type, operand: impl Fn(usize) -> Known) -> bool {
        let may_be = |position, number| (operand(position).min..=operand(position).max).contains(&number);
        match self {
            Self::Everywhere => true,
            Self::Shift => 0 <= operand(1).min && operand(1).max < ty.element().width().unwrap_or(0).into(),
            Self::UnsignedDivision => !may_be(1, 0),
            Self::SignedDivision => !(may_be(1, 0) || may_be(1, -1) && may_be(0, limits(ty).min)),
            Self::Unknown => false,
        }
    }

    /// Whether it also holds poison, of which ranges say nothing: dividing by poison traps, as does poison over -1.
    pub(super) fn contains_poison(self, ty: Type, operand: impl Fn(usize) -> Known) -> bool {
        let is_fixed = || operand(1).min == operand(1).max;
        self.contains(ty, &operand)
            && match self {
                Self::UnsignedDivision => is_fixed(),
                Self::SignedDivision => is_fixed() && operand(1).min != -1,
                _ => true,
            }
    }
}
