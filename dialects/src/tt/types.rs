//! `!tt.ptr<f32>` and `!tt.tensordesc<16x16xf32>`.

use tegula_ir::constraint::Constraint;
use tegula_ir::{Attr, Parametric, Parser, Result, Type, ensure};

/// An address space may follow the pointee. They all hold the same memory.
pub(super) static POINTER_TYPE: Parametric = Parametric::new("tt.ptr", |parameters| {
    let is_valid = matches!(parameters, [Attr::Type(pointee)] | [Attr::Type(pointee), _] if is_scalar(*pointee));
    ensure!(is_valid, "a pointer takes the scalar type that it points to, as in `!tt.ptr<f32>`");
    Ok(())
})
.scalar(64);

pub(super) static DESCRIPTOR_TYPE: Parametric = Parametric::new("tt.tensordesc", |_| Ok(())).syntax(
    |parser| Ok(vec![Attr::Type(parse_block(parser)?)]),
    |parameters, f| f.write_str(parameters[0].to_string().trim_start_matches("tensor")),
);

/// Reads `<16x16xf32>` as a tensor type. Triton 3.6 writes `<tensor<16x16xf32>>`.
pub(super) fn parse_block(parser: &mut Parser) -> Result<Type> {
    parser.expect("<")?;
    let is_nested = parser.eat("tensor");
    if is_nested {
        parser.expect("<")?;
    }
    let (shape, element) = (parser.shape()?, parser.ty()?);
    if shape.is_empty() || shape.iter().any(|&size| size < 1) || element.width().is_none() {
        return Err(parser.error("a descriptor takes the static shape and the element type of its blocks"));
    }
    if is_nested {
        parser.expect(">")?;
    }
    parser.expect(">")?;
    Ok(Type::tensor(&shape, element))
}

/// What a scalar pointer points to.
pub fn pointee(ty: Type) -> Option<Type> {
    ty.parameters(&POINTER_TYPE)?[0].as_type()
}

/// The tensor that a descriptor loads. An integer element says whether it is signed.
pub fn block_of(ty: Type) -> Option<Type> {
    ty.parameters(&DESCRIPTOR_TYPE)?[0].as_type()
}

fn is_scalar(ty: Type) -> bool {
    ty.is_float() || (ty.is_int() && matches!(ty.width(), Some(1 | 8 | 16 | 32 | 64))) || pointee(ty).is_some()
}

fn is_tile(ty: Type) -> bool {
    ty.is_tensor() && ty.rank() > 0 && ty.element_count() > Some(0) && is_scalar(ty.element())
}

fn is_value(ty: Type) -> bool {
    is_scalar(ty) || is_tile(ty)
}

pub(super) const TILE: Constraint = Constraint::new("a tensor with a static shape", is_tile);
pub(super) const VALUE: Constraint = Constraint::new("a number, a pointer or a tensor of them", is_value);
pub(super) const INTEGERS: Constraint =
    Constraint::new("an integer or a tensor of integers", |ty| is_value(ty) && ty.element().is_int());
pub(super) const POINTERS: Constraint =
    Constraint::new("a pointer or a tensor of pointers", |ty| is_value(ty) && pointee(ty.element()).is_some());
pub(super) const DESCRIPTOR: Constraint = Constraint::new("a tensor descriptor", |ty| block_of(ty).is_some());

/// The rule for what is found behind pointers: their pointee, in their shape.
pub(super) fn pointed_to(pointers: Type) -> Option<Type> {
    Some(pointers.with_element(pointee(pointers.element())?))
}
