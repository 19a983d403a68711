//! The dialect's attributes.

use std::ops::Deref;

use tegula_ir::interp::Scalar;
use tegula_ir::{AffineMap, Attr, AttrValue, Diagnostic, Parser, Printer, Result, Type, TypeKind, enum_attr};

use crate::arith::AtomicKind;

enum_attr! {
    /// How a reduction combines lanes. `add` and `mul` serve integers and floats alike.
    pub enum CombiningKind: "#vector.kind<" {
        Add "add" = 0, Mul "mul" = 1, MinUI "minui" = 2, MinSI "minsi" = 3, MinNumF "minnumf" = 4, MaxUI "maxui" = 5,
        MaxSI "maxsi" = 6, MaxNumF "maxnumf" = 7, And "and" = 8, Or "or" = 9, XOr "xor" = 10,
        MinimumF "minimumf" = 11, MaximumF "maximumf" = 12,
    }
}

enum_attr! {
    /// Whether a loop of a `vector.contract` is summed over.
    pub enum IteratorType: "#vector.iterator_type<" { Parallel "parallel" = 0, Reduction "reduction" = 1, }
}

const KINDS: [(CombiningKind, AtomicKind); 15] = {
    use {AtomicKind as Atomic, CombiningKind::*};
    [
        (Add, Atomic::AddF),
        (Add, Atomic::AddI),
        (Mul, Atomic::MulF),
        (Mul, Atomic::MulI),
        (MinUI, Atomic::MinU),
        (MinSI, Atomic::MinS),
        (MaxUI, Atomic::MaxU),
        (MaxSI, Atomic::MaxS),
        (And, Atomic::AndI),
        (Or, Atomic::OrI),
        (XOr, Atomic::XOrI),
        (MinNumF, Atomic::MinNumF),
        (MaxNumF, Atomic::MaxNumF),
        (MinimumF, Atomic::MinimumF),
        (MaximumF, Atomic::MaximumF),
    ]
};

impl CombiningKind {
    /// The kind that combines as `kind` does. `assign` has none.
    pub fn of(kind: AtomicKind) -> Option<Self> {
        KINDS.iter().find(|pair| pair.1 == kind).map(|pair| pair.0)
    }

    /// What it does to scalars of type `element`, if it applies to them.
    pub(super) fn on(self, element: Type) -> Option<AtomicKind> {
        let is_number = matches!(element.kind(), TypeKind::Integer { .. } | TypeKind::Index | TypeKind::Float(_));
        let fits = |kind: AtomicKind| is_number && kind.is_float() == element.is_float();
        KINDS.iter().find(|pair| pair.0 == self && fits(pair.1)).map(|pair| pair.1)
    }

    pub(super) fn verify(self, element: Type) -> Result {
        tegula_ir::ensure!(self.on(element).is_some(), "has a kind that cannot combine {element}");
        Ok(())
    }

    /// The function that combines two scalars at run time.
    pub(super) fn combiner(self, element: Type) -> Result<impl Fn(Scalar, Scalar) -> Scalar> {
        let refusal = || Diagnostic::new(format!("`{}` of {element} cannot be run", self.keyword()));
        let kind = self.on(element).ok_or_else(refusal)?;
        Ok(move |lhs, rhs| kind.apply(element, lhs, rhs))
    }
}

/// Reads a case of an enum as `<case>`, or as the whole attribute.
pub(super) fn parse_case<A: AttrValue>(parser: &mut Parser) -> Result<A> {
    if parser.eat("<") {
        let case = A::parse(parser)?;
        return parser.expect(">").map(|()| case);
    }
    let error = parser.error(format!("expected {}", A::DESCRIPTION));
    A::from_attr(&parser.attr()?).ok_or(error)
}

pub(super) fn print_case(printer: &mut Printer, case: &impl AttrValue) {
    case.print(printer.text(" <"));
    printer.text(">");
}

/// A list that is stored as an array of attributes, such as `[true, false]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct List<T>(pub Vec<T>);

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

macro_rules! lists {
    ($($item:ty: $description:literal,)*) => {$(
        impl AttrValue for List<$item> {
            const DESCRIPTION: &'static str = $description;

            fn to_attr(&self) -> Attr {
                Attr::Array(self.iter().map(AttrValue::to_attr).collect())
            }

            fn from_attr(attr: &Attr) -> Option<Self> {
                attr.as_array()?.iter().map(<$item>::from_attr).collect::<Option<_>>().map(Self)
            }
        }
    )*};
}

lists! {
    i64: "a list of i64",
    bool: "a list of booleans",
    AffineMap: "a list of affine maps",
    IteratorType: "a list of iterator types",
}
