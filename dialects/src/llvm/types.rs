//! `!llvm.ptr`, `!llvm.array` and `!llvm.struct`.

use tegula_ir::constraint::{Constraint, lane};
use tegula_ir::{Attr, Parametric, Type, ensure};

pub(super) static POINTER_TYPE: Parametric = Parametric::new("llvm.ptr", |parameters| {
    let is_space = |space: &Attr| space.as_int().is_some_and(|space| (1..1 << 24).contains(&space));
    ensure!(parameters.len() <= 1 && parameters.iter().all(is_space), "expected a positive address space, or none");
    Ok(())
})
.scalar(64);

pub(super) static ARRAY_TYPE: Parametric = Parametric::new("llvm.array", |_| Ok(())).syntax(
    |parser| {
        parser.expect("<")?;
        let length: u32 = parser.integer()?;
        parser.expect("x")?;
        let element = parser.ty()?;
        parser.expect(">")?;
        Ok(vec![Attr::int(Type::I64, length.into()), Attr::Type(element)])
    },
    |parameters, f| write!(f, "<{} x {}>", parameters[0].as_int().unwrap_or(0), parameters[1]),
);

pub(super) static STRUCT_TYPE: Parametric = Parametric::new("llvm.struct", |_| Ok(())).syntax(
    |parser| {
        parser.expect("<")?;
        let fields = parser.delimited("(", ")", |parser| parser.ty().map(Attr::Type))?;
        parser.expect(">")?;
        Ok(fields)
    },
    |fields, f| write!(f, "<{}>", Type::list(&fields.iter().filter_map(Attr::as_type).collect::<Vec<_>>())),
);

/// `!llvm.ptr`
pub fn ptr() -> Type {
    ptr_in(0)
}

/// A pointer into an address space, such as `!llvm.ptr<3>`.
pub fn ptr_in(space: u32) -> Type {
    POINTER_TYPE.ty((space != 0).then(|| Attr::int(Type::I64, space.into())).into_iter().collect())
}

/// The address space of `ty`, if it is a pointer.
pub fn address_space(ty: Type) -> Option<u32> {
    Some(ty.parameters(&POINTER_TYPE)?.first().and_then(Attr::as_int).unwrap_or(0) as u32)
}

/// `!llvm.array<length x element>`
pub fn array(length: u32, element: Type) -> Type {
    ARRAY_TYPE.ty(vec![Attr::int(Type::I64, length.into()), Attr::Type(element)])
}

/// `!llvm.struct<(fields)>`
pub fn structure(fields: &[Type]) -> Type {
    STRUCT_TYPE.ty(fields.iter().copied().map(Attr::Type).collect())
}

/// The types of the fields of `ty`, if it is a struct.
pub fn field_types(ty: Type) -> Option<Vec<Type>> {
    ty.parameters(&STRUCT_TYPE)?.iter().map(Attr::as_type).collect()
}

pub(super) const POINTER: Constraint = Constraint::new("a pointer", |ty| address_space(ty).is_some());
pub(super) const POINTER_LIKE: Constraint =
    Constraint::new("a pointer or a vector of them", |ty| is_first_class(ty) && POINTER.accepts(lane(ty)));
pub(super) const INTEGER_LIKE: Constraint =
    Constraint::new("an integer or a vector of them", |ty| is_first_class(ty) && lane(ty).is_int());
pub(super) const LOADABLE: Constraint = Constraint::new("a number, a pointer or a vector of them", is_first_class);

fn is_first_class(ty: Type) -> bool {
    let scalar = if ty.is_vector() && ty.rank() == 1 { ty.element() } else { ty };
    scalar.is_int() || scalar.is_float() || address_space(scalar).is_some()
}
