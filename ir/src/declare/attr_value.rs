//! The Rust types that an op's struct can use for its attributes.

#![allow(missing_docs, reason = "what only the macros use is hidden from the API")]

use std::fmt::Write;

use crate::{AffineMap, Attr, IntegerSet, Name, Parser, Printer, Result, Symbol, Type, sign_extend};

/// A Rust value that is stored as an [`Attr`].
pub trait AttrValue: Sized {
    /// What a right attribute is, to follow "must be" in an error.
    const DESCRIPTION: &'static str;

    /// The stored form.
    fn to_attr(&self) -> Attr;

    /// The value, if `attr` is of the right form.
    fn from_attr(attr: &Attr) -> Option<Self>;

    /// Reads the form that `$field` has in an op's format: by default, the whole attribute.
    fn parse(parser: &mut Parser) -> Result<Self> {
        let location = parser.location();
        let wrong = || crate::Diagnostic::new(format!("expected {}", Self::DESCRIPTION)).at(&location);
        Self::from_attr(&parser.attr()?).ok_or_else(wrong)
    }

    /// Writes what [`parse`](Self::parse) reads.
    fn print(&self, printer: &mut Printer) {
        printer.attr(&self.to_attr());
    }
}

/// An [`AttrValue`] with its Rust type erased.
#[derive(Clone, Copy)]
pub struct AttrCodec {
    pub description: &'static str,
    /// The stored form of an attribute as it was written, or nothing if it is of the wrong form.
    pub normalize: fn(&Attr) -> Option<Attr>,
    /// The stored form of the value that an absent attribute stands for. Storage never holds it.
    pub default: Option<fn() -> Attr>,
    pub parse: fn(&mut Parser) -> Result<Attr>,
    pub(crate) print: fn(&Attr, &mut Printer),
}

impl AttrCodec {
    pub const fn of<A: AttrValue>(default: Option<fn() -> Attr>) -> Self {
        Self {
            description: A::DESCRIPTION,
            normalize: |attr| Some(A::from_attr(attr)?.to_attr()),
            default,
            parse: |parser| Ok(A::parse(parser)?.to_attr()),
            print: |attr, printer| A::from_attr(attr).expect("custom syntax is for verified ops").print(printer),
        }
    }

    /// What storage holds for a value in its stored form.
    pub fn unless_default(&self, value: Attr) -> Option<Attr> {
        self.default.is_none_or(|default| default() != value).then_some(value)
    }
}

macro_rules! wrapped {
    ($($ty:ty, $variant:ident, $description:literal;)*) => {$(
        impl AttrValue for $ty {
            const DESCRIPTION: &'static str = $description;

            fn to_attr(&self) -> Attr {
                Attr::$variant(Clone::clone(self))
            }

            fn from_attr(attr: &Attr) -> Option<Self> {
                if let Attr::$variant(value) = attr { Some(Clone::clone(value)) } else { None }
            }
        }
    )*};
}

wrapped! {
    Type, Type, "a type";
    AffineMap, AffineMap, "an affine map";
    IntegerSet, IntegerSet, "an integer set";
}

macro_rules! integers {
    ($($int:ty, $stored:expr, $one:literal, $many:literal;)*) => {$(
        /// Written as a bare number in a format.
        impl AttrValue for $int {
            const DESCRIPTION: &'static str = $one;

            fn to_attr(&self) -> Attr {
                Attr::int($stored, *self as i64)
            }

            fn from_attr(attr: &Attr) -> Option<Self> {
                attr.as_int().filter(|_| attr.ty() == Some($stored))?.try_into().ok()
            }

            fn parse(parser: &mut Parser) -> Result<Self> {
                parser.integer()
            }

            fn print(&self, printer: &mut Printer) {
                let _ = write!(printer, "{self}");
            }
        }

        /// Stored as an `array<...>`, and written as `[1, 2]` in a format.
        impl AttrValue for Vec<$int> {
            const DESCRIPTION: &'static str = $many;

            fn to_attr(&self) -> Attr {
                Attr::int_array($stored, self.iter().map(|&value| value as i64))
            }

            fn from_attr(attr: &Attr) -> Option<Self> {
                let Attr::DenseArray(ty, elements) = attr else { return None };
                let width = ty.width().filter(|_| *ty == $stored)?;
                elements.iter().map(|&bits| sign_extend(bits, width).try_into().ok()).collect()
            }

            fn parse(parser: &mut Parser) -> Result<Self> {
                parser.delimited("[", "]", Parser::integer)
            }

            fn print(&self, printer: &mut Printer) {
                let _ = write!(printer, "{self:?}");
            }
        }
    )*};
}

integers! {
    i32, Type::I32, "an i32", "an array of i32";
    i64, Type::I64, "an i64", "an array of i64";
    usize, Type::I64, "an i64 that is not negative", "an array of i64 that are not negative";
}

impl AttrValue for Attr {
    const DESCRIPTION: &'static str = "an attribute";

    fn to_attr(&self) -> Attr {
        self.clone()
    }

    fn from_attr(attr: &Attr) -> Option<Self> {
        Some(attr.clone())
    }
}

impl AttrValue for Vec<Attr> {
    const DESCRIPTION: &'static str = "an array";

    fn to_attr(&self) -> Attr {
        Attr::Array(self.as_slice().into())
    }

    fn from_attr(attr: &Attr) -> Option<Self> {
        attr.as_array().map(<[Attr]>::to_vec)
    }
}

/// `true` or `false`. A field marked `#[attr(unit)]` is instead a flag that is there or not.
impl AttrValue for bool {
    const DESCRIPTION: &'static str = "true or false";

    fn to_attr(&self) -> Attr {
        Attr::bool(*self)
    }

    fn from_attr(attr: &Attr) -> Option<Self> {
        attr.as_bits().filter(|_| attr.ty() == Some(Type::I1)).map(|bits| bits != 0)
    }
}

/// The unit attribute, which has no text in a format.
impl AttrValue for () {
    const DESCRIPTION: &'static str = "the unit attribute";

    fn to_attr(&self) -> Attr {
        Attr::Unit
    }

    fn from_attr(attr: &Attr) -> Option<Self> {
        (*attr == Attr::Unit).then_some(())
    }

    fn parse(_: &mut Parser) -> Result<Self> {
        Ok(())
    }

    fn print(&self, _: &mut Printer) {}
}

impl AttrValue for String {
    const DESCRIPTION: &'static str = "a string";

    fn to_attr(&self) -> Attr {
        Attr::string(self)
    }

    fn from_attr(attr: &Attr) -> Option<Self> {
        attr.as_str().map(str::to_owned)
    }

    /// A type after the string belongs to the op, so it is not read here.
    fn parse(parser: &mut Parser) -> Result<Self> {
        parser.string()
    }
}

/// The name that a symbol is given: stored as a string, and written as `@name` in a format.
impl AttrValue for Name {
    const DESCRIPTION: &'static str = "a string";

    fn to_attr(&self) -> Attr {
        Attr::string(self)
    }

    fn from_attr(attr: &Attr) -> Option<Self> {
        attr.as_str().map(Name::new)
    }

    fn parse(parser: &mut Parser) -> Result<Self> {
        parser.symbol_name()
    }

    fn print(&self, printer: &mut Printer) {
        printer.symbol_name(self);
    }
}

impl AttrValue for Symbol {
    const DESCRIPTION: &'static str = "a symbol such as `@name`";

    fn to_attr(&self) -> Attr {
        Attr::Symbol(self.0.clone())
    }

    fn from_attr(attr: &Attr) -> Option<Self> {
        if let Attr::Symbol(path) = attr { Some(Symbol(path.clone())) } else { None }
    }
}
