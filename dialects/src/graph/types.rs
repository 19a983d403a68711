//! `!graph.field<f32, 2>`, and the constraints that the dialect's ops share.

use tegula_ir::constraint::Constraint;
use tegula_ir::{Attr, DYNAMIC, Parametric, Result, Type, ensure};

pub(super) static FIELD_TYPE: Parametric = Parametric::new("graph.field", |parameters| {
    let is_rank = |rank: &Attr| rank.ty() == Some(Type::I64) && rank.as_int() > Some(0);
    let is_valid = matches!(parameters, [Attr::Type(element), rank] if is_number(*element) && is_rank(rank));
    ensure!(is_valid, "a field takes a number's type and a positive rank, as in `!graph.field<f32, 2>`");
    Ok(())
});

/// `!graph.field<element, rank>`
pub fn field(element: Type, rank: usize) -> Type {
    FIELD_TYPE.ty(vec![Attr::Type(element), Attr::int(Type::I64, rank as i64)])
}

/// The element type and the rank of a tensor or a field.
pub fn element_and_rank(ty: Type) -> Option<(Type, usize)> {
    if ty.is_tensor() {
        return Some((ty.element(), ty.rank()));
    }
    let parameters = ty.parameters(&FIELD_TYPE)?;
    Some((parameters[0].as_type()?, parameters[1].as_int()? as usize))
}

pub(super) fn is_number(ty: Type) -> bool {
    ty.is_float() || ty.is_int_or_index()
}

fn is_tensor(ty: Type) -> bool {
    is_number(ty.element()) && ty == Type::tensor(ty.shape(), ty.element())
}

pub(super) const NUMBER: Constraint = Constraint::new("a number", is_number);
pub(super) const TENSOR: Constraint = Constraint::new("a ranked tensor of numbers, with no encoding", is_tensor);
pub(super) const NUMBERS: Constraint =
    Constraint::new("a number, or a ranked tensor of them", |ty| is_number(ty) || is_tensor(ty));
pub(super) const READABLE: Constraint = Constraint::new("a ranked tensor of numbers, or a field", |ty| {
    is_tensor(ty) || ty.parameters(&FIELD_TYPE).is_some()
});
pub(super) const BUFFER: Constraint =
    Constraint::new("a ranked memref of numbers", |ty| ty.is_memref() && is_number(ty.element()));

/// The rule for what is read from a tensor or a field.
pub(super) fn element_read(ty: Type) -> Option<Type> {
    Some(element_and_rank(ty)?.0)
}

/// The rule for the tensor that a memref holds.
pub(super) fn contents(ty: Type) -> Option<Type> {
    BUFFER.accepts(ty).then(|| Type::tensor(ty.shape(), ty.element()))
}

/// What is known of a size that is both `first` and `second`, unless it cannot be.
pub(super) fn agreed(first: i64, second: i64) -> Option<i64> {
    if first == DYNAMIC { Some(second) } else { (second == DYNAMIC || first == second).then_some(first) }
}

/// Checks that `result` is the tensor of this shape with the elements of `source`.
pub(super) fn expect_result(source: Type, shape: &[i64], result: Type) -> Result {
    let wanted = Type::tensor(shape, source.element());
    ensure!(result == wanted, "gives {wanted}, not {result}");
    Ok(())
}

/// Checks that `axes` are some of `0..rank`, in increasing order.
pub(super) fn verify_axes(axes: &[usize], rank: usize) -> Result {
    let is_valid = axes.is_sorted_by(|a, b| a < b) && axes.last().is_none_or(|&last| last < rank);
    ensure!(is_valid, "needs distinct axes below {rank}, in increasing order");
    Ok(())
}

/// The items that are at these axes, and then the others.
pub(super) fn parted<T: Copy>(items: &[T], axes: &[usize]) -> (Vec<T>, Vec<T>) {
    let those =
        |wanted| (0..items.len()).filter(|axis| axes.contains(axis) == wanted).map(|axis| items[axis]).collect();
    (those(true), those(false))
}
