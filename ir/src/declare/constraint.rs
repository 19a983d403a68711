//! The constraints and rules that `#[ty(...)]` commonly takes. A dialect can define more of either.

use crate::{Type, TypeKind};

/// A set of types that a field may have.
pub struct Constraint {
    pub(crate) description: &'static str,
    accepts: fn(Type) -> bool,
    exact: Option<fn() -> Type>,
}

impl Constraint {
    /// The types that `accepts`. The description follows "must be" in an error.
    pub const fn new(description: &'static str, accepts: fn(Type) -> bool) -> Self {
        Self { description, accepts, exact: None }
    }

    /// Just one type, which therefore need not be written in the op's syntax.
    pub const fn exactly(description: &'static str, ty: fn() -> Type) -> Self {
        Self { description, accepts: |_| true, exact: Some(ty) }
    }

    /// Whether `ty` is in the set.
    pub fn accepts(&self, ty: Type) -> bool {
        self.exact().map_or_else(|| (self.accepts)(ty), |exact| ty == exact)
    }

    /// The only type in the set, if it was made with [`exactly`](Self::exactly).
    pub fn exact(&self) -> Option<Type> {
        self.exact.map(|exact| exact())
    }
}

/// The scalar that an elementwise op on `ty` works on: the element of a tensor or vector, or else the type itself.
pub fn lane(ty: Type) -> Type {
    match ty.kind() {
        TypeKind::MemRef { .. } | TypeKind::UnrankedMemRef { .. } => ty,
        _ => ty.element(),
    }
}

macro_rules! constraints {
    ($($name:ident = $make:ident($description:literal, $function:expr);)*) => {$(
        #[doc = concat!("A field that must be ", $description, ".")]
        pub const $name: Constraint = Constraint::$make($description, $function);
    )*};
}

constraints! {
    I1 = exactly("i1", || Type::I1);
    I32 = exactly("i32", || Type::I32);
    I64 = exactly("i64", || Type::I64);
    INDEX = exactly("index", || Type::INDEX);
    INT = new("a signless integer", Type::is_int);
    INT_OR_INDEX = new("a signless integer or index", Type::is_int_or_index);
    FLOAT = new("a float", Type::is_float);
    BOOL_LIKE = new("i1, or a tensor or vector of it", |ty| lane(ty) == Type::I1);
    INT_LIKE = new("a signless integer or index, or a tensor or vector of them", |ty| lane(ty).is_int_or_index());
    FIXED_INT_LIKE = new("a signless integer, or a tensor or vector of them", |ty| lane(ty).is_int());
    FLOAT_LIKE = new("a float, or a tensor or vector of them", |ty| lane(ty).is_float());
    VECTOR = new("a vector", Type::is_vector);
    MEMREF = new("a ranked memref", Type::is_memref);
}

/// The rule for a mask or a comparison's result: `i1` in the shape of `ty`.
pub fn bool_like(ty: Type) -> Option<Type> {
    Some(if lane(ty) == ty { Type::I1 } else { ty.with_element(Type::I1) })
}

/// The rule for an element of a vector, tensor or memref.
pub fn element_of(ty: Type) -> Option<Type> {
    (ty.element() != ty).then(|| ty.element())
}
