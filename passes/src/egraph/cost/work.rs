//! The sort of work that each of our ops is, on any target.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use tegula_dialects::{arith, graph, index, math, simt, tile, vector};
use tegula_ir::{OpInfo, Traits, Type, ops};

use super::Operation;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Work {
    /// A constant.
    Nothing,
    /// Gives other names to elements that stay where they are, as a broadcast does.
    Renaming,
    /// One quick instruction for each element.
    Addition,
    Product,
    IntegerDivision,
    /// A division of floats, or a root.
    FloatDivision,
    Elementary,
    /// Moves every element, as a transposition does.
    Shuffle,
    Dot,
    Unknown,
}

impl Work {
    pub(super) fn of(op: &Operation) -> Self {
        let long_axes = |ty: Type| ty.shape().iter().filter(|&&size| size != 1);
        match *op.operands {
            _ if op.info.has(Traits::Constant) => Self::Nothing,
            [source] if op.is::<tile::Reshape>() && long_axes(source).eq(long_axes(op.results[0])) => Self::Renaming,
            // It reads one element, however many its source has.
            _ if op.is::<graph::Read>() => Self::Renaming,
            _ => TABLE.get(op.info).copied().unwrap_or(Self::Unknown),
        }
    }
}

/// A later row overrides an earlier one.
static TABLE: LazyLock<FxHashMap<&OpInfo, Work>> = LazyLock::new(|| {
    let rows: [(Work, &[&OpInfo]); _] = [
        (Work::Addition, arith::DIALECT.ops()),
        (Work::Addition, index::DIALECT.ops()),
        (Work::Elementary, math::DIALECT.ops()),
        (Work::Addition, ops![math::AbsF, math::AbsI, math::CopySign, math::ClampF, math::Ceil, math::Floor]),
        (Work::Addition, ops![math::Round, math::RoundEven, math::Trunc, math::CtPop, math::Ctlz, math::Cttz]),
        (Work::Addition, ops![math::IsNaN, math::IsInf, math::IsFinite, math::IsNormal, tile::Offset, tile::Range]),
        (Work::Product, ops![arith::MulI, arith::MulF, index::Mul, math::Fma, vector::Fma]),
        // A shift costs as much as a product, so that neither replaces the other: the analyses of addresses read
        // products, and instruction selection makes shifts of them anyway.
        (Work::Product, ops![arith::ShLI, arith::ShRSI, arith::ShRUI, index::Shl, index::ShrS, index::ShrU]),
        (Work::Product, ops![arith::MulSIExtended, arith::MulUIExtended]),
        (Work::IntegerDivision, ops![arith::DivSI, arith::DivUI, arith::RemSI, arith::RemUI]),
        (Work::IntegerDivision, ops![arith::CeilDivSI, arith::CeilDivUI, arith::FloorDivSI]),
        (Work::IntegerDivision, ops![index::DivS, index::DivU, index::RemS, index::RemU]),
        (Work::IntegerDivision, ops![index::CeilDivS, index::CeilDivU, index::FloorDivS]),
        (Work::FloatDivision, ops![arith::DivF, math::Sqrt, math::Rsqrt]),
        (Work::Elementary, ops![arith::RemF]),
        (Work::Renaming, ops![tile::Splat, tile::Broadcast, tile::Cast, tile::View, simt::Hint, vector::Broadcast]),
        (Work::Shuffle, ops![tile::Transpose, tile::Reshape, tile::Slice, tile::Join, tile::Split, tile::Gather]),
        (Work::Shuffle, ops![vector::Transpose, graph::Transpose, graph::Reshape]),
        (Work::Renaming, ops![graph::Broadcast, graph::Dim]),
        (Work::Addition, ops![graph::Sum]),
        (Work::Dot, ops![tile::Dot, graph::Matmul]),
    ];
    rows.into_iter().flat_map(|(work, ops)| ops.iter().map(move |&info| (info, work))).collect()
});
