//! Shapes, in which an axis may be scalable, and the positions of lanes in them.

use tegula_ir::constraint::Constraint;
use tegula_ir::{Result, Type, ensure};

pub(super) use crate::memref::access::unravel;

pub(super) const MASK: Constraint = Constraint::new("a vector of i1", |ty| ty.is_vector() && ty.element() == Type::I1);
pub(super) const FIXED: Constraint =
    Constraint::new("a vector that is not scalable", |ty| ty.is_vector() && !ty.is_scalable());
pub(super) const WITH_AXES: Constraint =
    Constraint::new("a vector with at least one axis", |ty| ty.is_vector() && ty.rank() > 0);
pub(super) const ONE_AXIS: Constraint =
    Constraint::new("a vector with one axis", |ty| ty.is_vector() && ty.rank() == 1);

/// One axis of a vector. A scalable one has `size * vscale` lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Axis {
    pub size: i64,
    pub is_scalable: bool,
}

impl Axis {
    pub const UNIT: Self = Self { size: 1, is_scalable: false };
}

/// The axes of a vector. Any other type has none.
pub(super) fn axes(ty: Type) -> Vec<Axis> {
    let sizes = if ty.is_vector() { ty.shape() } else { &[] };
    sizes.iter().zip(ty.scalable_axes()).map(|(&size, is_scalable)| Axis { size, is_scalable }).collect()
}

pub(super) fn vector_of(axes: &[Axis], element: Type) -> Type {
    let (shape, scalable): (Vec<_>, Vec<_>) = axes.iter().map(|axis| (axis.size, axis.is_scalable)).unzip();
    Type::scalable_vector(&shape, &scalable, element)
}

/// The vector with these axes or, if there are none, the element itself.
pub(super) fn vector_or_element(axes: &[Axis], element: Type) -> Type {
    if axes.is_empty() { element } else { vector_of(axes, element) }
}

pub(super) fn verify_result(result: Type, wanted: Type) -> Result {
    ensure!(result == wanted, "gives {wanted}, not {result}");
    Ok(())
}

/// The number of lanes in a shape that the interpreter has accepted.
pub(super) fn lanes(shape: &[i64]) -> usize {
    shape.iter().product::<i64>() as usize
}

/// The row-major position of a point.
pub(super) fn ravel(point: impl IntoIterator<Item = i64>, shape: &[i64]) -> usize {
    point.into_iter().zip(shape).fold(0, |position, (index, size)| position * size + index) as usize
}
