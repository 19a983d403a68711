//! The types and attributes that a dialect declares.

use std::fmt;

use crate::interp::Sampling;
use crate::{Attr, Parser, Result, Type, TypeKind};

type Parse = fn(&mut Parser) -> Result<Vec<Attr>>;
type Print = fn(&[Attr], &mut fmt::Formatter) -> fmt::Result;

/// The declaration of a type or attribute that is a name and a list of attributes, as in `!tile.view<f32, 2>`.
///
/// Declare it as a `static`, and list it in its [`Dialect`](crate::Dialect). Unless it has its own
/// [syntax](Self::syntax), the parameters are written between angle brackets, `i64` numbers without their type, and
/// an empty list is left out.
pub struct Parametric {
    pub(crate) name: &'static str,
    pub(crate) check: fn(&[Attr]) -> Result,
    pub(crate) syntax: Option<(Parse, Print)>,
    pub(crate) width: Option<u32>,
    pub(crate) sampling: Option<&'static dyn Sampling>,
}

impl Parametric {
    /// Declares `name`, such as `tile.ptr`. `check` refuses wrong parameters when they are parsed.
    pub const fn new(name: &'static str, check: fn(&[Attr]) -> Result) -> Self {
        Self { name, check, syntax: None, width: None, sampling: None }
    }

    /// Gives it a syntax of its own. Both functions handle all that follows the name, brackets included.
    pub const fn syntax(self, parse: Parse, print: Print) -> Self {
        Self { syntax: Some((parse, print)), ..self }
    }

    /// Makes it a scalar type of so many bits, which can be an element of a tensor, a vector or a memref.
    pub const fn scalar(self, width: u32) -> Self {
        Self { width: Some(width), ..self }
    }

    /// Says how a checker can make and compare values of the type.
    pub const fn sampled(self, sampling: &'static dyn Sampling) -> Self {
        Self { sampling: Some(sampling), ..self }
    }

    /// The type with these parameters.
    pub fn ty(&'static self, parameters: Vec<Attr>) -> Type {
        Type::new(TypeKind::Dialect(self, parameters))
    }

    /// The attribute with these parameters.
    pub fn attr(&'static self, parameters: Vec<Attr>) -> Attr {
        Attr::Dialect(self, parameters.into())
    }
}
