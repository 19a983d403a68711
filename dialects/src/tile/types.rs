//! `!tile.ptr<f32>` and `!tile.view<f32, 2>`, and the constraints that the dialect's ops share.

use tegula_ir::constraint::Constraint;
use tegula_ir::limits::TILE_ELEMENTS;
use tegula_ir::{Attr, Parametric, Type, ensure};

pub(super) static POINTER_TYPE: Parametric = Parametric::new("tile.ptr", |parameters| {
    let is_valid = matches!(parameters, [Attr::Type(pointee)] if is_scalar(*pointee));
    ensure!(is_valid, "a pointer takes the scalar type that it points to, as in `!tile.ptr<f32>`");
    Ok(())
})
.scalar(64);

pub(super) static VIEW_TYPE: Parametric = Parametric::new("tile.view", |parameters| {
    let is_rank = |rank: &Attr| rank.ty() == Some(Type::I64) && rank.as_int() > Some(0);
    let is_valid = matches!(parameters, [Attr::Type(element), rank] if is_scalar(*element) && is_rank(rank));
    ensure!(is_valid, "a view takes a scalar type and a positive rank, as in `!tile.view<f32, 2>`");
    Ok(())
});

/// `!tile.ptr<pointee>`
pub fn ptr(pointee: Type) -> Type {
    POINTER_TYPE.ty(vec![Attr::Type(pointee)])
}

/// What a scalar pointer points to.
pub fn pointee(ty: Type) -> Option<Type> {
    ty.parameters(&POINTER_TYPE)?[0].as_type()
}

/// `!tile.view<element, rank>`
pub fn view(element: Type, rank: usize) -> Type {
    VIEW_TYPE.ty(vec![Attr::Type(element), Attr::int(Type::I64, rank as i64)])
}

/// The element type and rank of a view.
pub fn viewed(ty: Type) -> Option<(Type, usize)> {
    let parameters = ty.parameters(&VIEW_TYPE)?;
    Some((parameters[0].as_type()?, parameters[1].as_int()? as usize))
}

/// The tile of this shape or, for no axes, the scalar.
pub fn shaped(shape: &[i64], element: Type) -> Type {
    if shape.is_empty() { element } else { Type::tensor(shape, element) }
}

fn is_number(ty: Type) -> bool {
    ty.is_float() || (ty.is_int() && matches!(ty.width(), Some(1 | 8 | 16 | 32 | 64)))
}

fn is_scalar(ty: Type) -> bool {
    is_number(ty) || pointee(ty).is_some()
}

fn is_tile(ty: Type) -> bool {
    let fits = ty.element_count().is_some_and(|count| (1..=TILE_ELEMENTS).contains(&count));
    ty.is_tensor() && ty.rank() > 0 && fits && is_scalar(ty.element())
}

fn is_value(ty: Type) -> bool {
    is_scalar(ty) || is_tile(ty)
}

pub(crate) const TILE: Constraint = Constraint::new(
    "a tile: a tensor of numbers or pointers, with a static shape within the tile size limit of 2^20 elements",
    is_tile,
);
pub(super) const VALUE: Constraint =
    Constraint::new("a number, a pointer, or a tile of them within the tile size limit of 2^20 elements", is_value);
pub(super) const NUMBERS: Constraint =
    Constraint::new("a number, or a tile of them within the tile size limit of 2^20 elements", |ty| {
        is_value(ty) && is_number(ty.element())
    });
pub(super) const INTEGERS: Constraint =
    Constraint::new("an integer, or a tile of them within the tile size limit of 2^20 elements", |ty| {
        is_value(ty) && ty.element().is_int()
    });
pub(super) const BOOLEANS: Constraint =
    Constraint::new("i1 or a tile of i1", |ty| is_value(ty) && ty.element() == Type::I1);
pub(super) const POINTERS: Constraint =
    Constraint::new("a pointer, or a tile of them within the tile size limit of 2^20 elements", |ty| {
        is_value(ty) && pointee(ty.element()).is_some()
    });

/// The rule for what is found behind pointers: their pointee, in their shape.
pub(super) fn pointed_to(pointers: Type) -> Option<Type> {
    Some(pointers.with_element(pointee(pointers.element())?))
}

/// The size of a scalar in memory.
pub(super) fn stride_of(scalar: Type) -> i64 {
    scalar.bytes().expect("every scalar has a size") as i64
}

/// The number of elements of a scalar or a tile.
pub(super) fn lane_count(ty: Type) -> usize {
    ty.shape().iter().product::<i64>() as usize
}

/// Calls `visit` with the index of each element of a shape, in row-major order, and collects what it gives.
pub(super) fn map_indices<T, C: FromIterator<T>>(shape: &[i64], mut visit: impl FnMut(&[i64]) -> T) -> C {
    let mut index = vec![0; shape.len()];
    let step = |_| {
        let item = visit(&index);
        for (place, &size) in index.iter_mut().zip(shape).rev() {
            *place = (*place + 1) % size;
            if *place != 0 {
                break;
            }
        }
        item
    };
    (0..shape.iter().product()).map(step).collect()
}
