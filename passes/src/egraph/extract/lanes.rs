//! Which elements of a value reach each element of the op that is being replaced, the *root*.
//!
//! Poison spreads element by element, so it is not enough that the old and the new form both use a tile: under
//! `a + transpose(b)`, the root's element `[i, j]` is poison if `b[j, i]` is, and `b[i, j]` has nothing to do with it.

use smallvec::SmallVec;
use tegula_dialects::{arith, graph, index, math, tile, vector};
use tegula_ir::{AttrValue, Traits, Type};

use crate::egraph::cost::Operation;
use crate::egraph::domain::moves;

/// Which positions along one axis reach an element of the root.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Reach {
    /// The one that the element has along this axis of the root.
    Along(usize),
    All,
    /// At least one.
    Any,
}

/// Which way to err where an op is not understood.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Bound {
    /// Only elements whose poison is sure to reach the root.
    Surely,
    /// Every element whose poison may.
    Possibly,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Lanes {
    /// The length and reach of each axis that is longer than one, in some shape with the value's row-major order. So
    /// reshaping changes nothing.
    axes: SmallVec<[(i64, Reach); 3]>,
    /// They reach only the root's elements at which the condition of this number has this value.
    pub(super) guard: Option<(usize, bool)>,
}

impl Lanes {
    pub(super) fn of_root(ty: Type) -> Self {
        Self { axes: long_axes(ty).enumerate().map(|(axis, size)| (size, Reach::Along(axis))).collect(), guard: None }
    }

    /// Whether these include all of `other`, guards apart.
    pub(super) fn include(&self, other: &Self) -> bool {
        let includes = |(&(size, reach), &(other_size, other)): (&(i64, Reach), &(i64, Reach))| {
            size == other_size && (reach == Reach::All || (reach == other && reach != Reach::Any))
        };
        self.is_whole() || (self.axes.len() == other.axes.len() && self.axes.iter().zip(&other.axes).all(includes))
    }

    /// Whether just one element reaches each of the root's, and it is known which.
    pub(super) fn is_exact(&self) -> bool {
        self.axes.iter().all(|(_, reach)| matches!(reach, Reach::Along(_)))
    }

    fn is_whole(&self) -> bool {
        self.axes.iter().all(|&(_, reach)| reach == Reach::All)
    }

    /// The lanes of one operand of an op whose result has these, if any is within the bound. The arms of a select are
    /// left to the caller, who knows its condition.
    pub(super) fn of_operand(&self, op: &Operation, position: usize, bound: Bound) -> Option<Self> {
        let (operand, result) = (op.operands[position], op.results[0]);
        let unknown = if bound == Bound::Surely { Reach::Any } else { Reach::All };
        let mut reaches: SmallVec<[Reach; 4]>;
        if is_strict_by_element(op) || op.is::<tile::Reshape>() || op.is::<vector::ShapeCast>() || is_static_reshape(op)
        {
            let axes = if operand == operand.element() { SmallVec::new() } else { self.axes.clone() };
            return Some(Self { axes, ..*self });
        } else if op.is::<tile::Broadcast>() {
            reaches = self.in_shape(result, unknown);
        } else if op.is::<graph::Broadcast>() && position == 0 {
            let (new, all) = (Vec::<usize>::from_attr(op.attr("axes")?)?, self.in_shape(result, unknown));
            reaches = all.into_iter().enumerate().filter(|(axis, _)| !new.contains(axis)).map(|kept| kept.1).collect();
        } else if op.is::<tile::Transpose>() || op.is::<graph::Transpose>() {
            let (order, moved) = (Vec::<usize>::from_attr(op.attr("order")?)?, self.in_shape(result, unknown));
            reaches = moved.clone();
            order.into_iter().zip(moved).for_each(|(axis, reach)| reaches[axis] = reach);
        } else if op.is::<graph::Sum>() {
            reaches = self.in_shape(result, unknown);
            Vec::<usize>::from_attr(op.attr("axes")?)?.into_iter().for_each(|axis| reaches.insert(axis, Reach::All));
        } else if op.is::<tile::Dot>() || op.is::<graph::Matmul>() {
            reaches = self.in_shape(result, unknown);
            // The left factor is summed along its last axis, and the right one along the axis before that.
            if position < 2 {
                reaches[result.rank() - 1 - position] = Reach::All;
            }
        } else if bound == Bound::Possibly || moves(op.info) {
            reaches = SmallVec::from_elem(unknown, operand.rank());
        } else {
            return None;
        }
        let axes = operand.shape().iter().copied().zip(reaches).filter(|&(size, _)| size != 1).collect();
        Some(Self { axes, ..*self })
    }

    /// The reach along each axis of `ty`, which is the value's own type.
    fn in_shape(&self, ty: Type, unknown: Reach) -> SmallVec<[Reach; 4]> {
        if !long_axes(ty).eq(self.axes.iter().map(|&(size, _)| size)) {
            return SmallVec::from_elem(if self.is_whole() { Reach::All } else { unknown }, ty.rank());
        }
        let mut reaches = self.axes.iter().map(|&(_, reach)| reach);
        ty.shape().iter().map(|&size| if size == 1 { None } else { reaches.next() }.unwrap_or(Reach::All)).collect()
    }
}

/// Dynamic sizes that look alike may not be, so only static ones show where an element goes.
fn is_static_reshape(op: &Operation) -> bool {
    op.is::<graph::Reshape>() && op.operands.iter().chain(op.results).all(|ty| ty.element_count().is_some())
}

fn long_axes(ty: Type) -> impl Iterator<Item = i64> {
    ty.shape().iter().copied().filter(|&size| size != 1)
}

/// Whether each element of the result is poison if that of any operand is, or for a select, that of its condition.
fn is_strict_by_element(op: &Operation) -> bool {
    let is_arithmetic =
        || [&arith::DIALECT, &math::DIALECT, &index::DIALECT].iter().any(|ours| ours.ops().contains(&op.info));
    let is_unshaped = || op.operands.iter().chain(op.results).all(|&ty| ty == ty.element());
    (op.info.has(Traits::Total) && (op.info.has(Traits::Elementwise) || is_unshaped())) || is_arithmetic()
}
