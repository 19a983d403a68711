//! Attributes that are one of several keywords, or a set of them.

use std::fmt::Write;

use crate::{Attr, Parser, Printer, Result, Type};

/// The declaration behind [`enum_attr!`](crate::enum_attr) and [`flags_attr!`](crate::flags_attr).
#[doc(hidden)]
pub struct Enumeration {
    /// How it is stored: `i32` or `i64` for a plain number, or else the text before the keywords, such as
    /// `#arith.fastmath<` or `#gpu<dim `.
    pub name: &'static str,
    pub cases: &'static [(&'static str, u32)],
    pub is_flags: bool,
}

impl Enumeration {
    fn number_type(&self) -> Option<Type> {
        [("i32", Type::I32), ("i64", Type::I64)].into_iter().find_map(|(name, ty)| (name == self.name).then_some(ty))
    }

    fn case(&self, keyword: &str) -> Option<u32> {
        self.cases.iter().find(|case| case.0 == keyword).map(|case| case.1)
    }

    /// The keywords for `value`. A case that covers several flags, such as `fast`, is preferred to them.
    pub(crate) fn keywords(&self, value: u32) -> String {
        if let Some((keyword, _)) = self.cases.iter().find(|case| case.1 == value) {
            return (*keyword).to_owned();
        }
        let set = self.cases.iter().filter(|case| case.1.is_power_of_two() && value & case.1 != 0);
        set.map(|case| case.0).collect::<Vec<_>>().join(",")
    }

    pub fn to_attr(&'static self, value: u32) -> Attr {
        self.number_type().map_or(Attr::Enum(self, value), |ty| Attr::int(ty, value.into()))
    }

    pub fn value_of(&self, attr: &Attr) -> Option<u32> {
        match attr {
            Attr::Enum(own, value) => (*own == self).then_some(*value),
            Attr::Number(ty, bits) if Some(*ty) == self.number_type() => u32::try_from(*bits).ok(),
            Attr::Opaque(text) => {
                let keywords = text.strip_prefix(self.name)?.strip_suffix('>')?;
                let cases: Vec<u32> = keywords.split(',').map(|word| self.case(word.trim())).collect::<Option<_>>()?;
                (self.is_flags || cases.len() == 1).then(|| cases.iter().fold(0, |all, case| all | case))
            }
            _ => None,
        }
    }

    /// Reads `keyword` or `"keyword"`, or `<keyword, ...>` for flags.
    pub fn parse(&self, parser: &mut Parser) -> Result<u32> {
        let one = |parser: &mut Parser| Ok(self.cases[parser.one_of(self.cases.iter().map(|case| case.0))?].1);
        if !self.is_flags && parser.peek("\"") {
            let (location, word) = (parser.location(), parser.string()?);
            let unknown = || crate::Diagnostic::new(format!("`{word}` is not one of this attribute's cases"));
            return self.case(&word).ok_or_else(|| unknown().at(&location));
        }
        if !self.is_flags {
            return one(parser);
        }
        Ok(parser.delimited("<", ">", one)?.iter().fold(0, |all, case| all | case))
    }

    pub fn print(&self, value: u32, printer: &mut Printer) {
        let (open, close) = if self.is_flags { ("<", ">") } else { ("", "") };
        let _ = write!(printer, "{open}{}{close}", self.keywords(value));
    }
}

/// Declares an enum that an op can hold as an attribute. The string after its name says how upstream stores it: as
/// `"i32"` or `"i64"`, or as a dialect attribute that starts with that text.
///
/// ```
/// tegula_ir::enum_attr! {
///     /// An axis of the grid.
///     pub enum Dimension: "#gpu<dim " {
///         /// The fastest.
///         X "x" = 0,
///         /// The next.
///         Y "y" = 1,
///     }
/// }
/// ```
#[macro_export]
macro_rules! enum_attr {
    ($(#[$meta:meta])* $visibility:vis enum $name:ident: $storage:literal {
        $($(#[$case_meta:meta])* $case:ident $keyword:literal = $value:literal,)+
    }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        $(#[$meta])*
        $visibility enum $name {
            $(#[doc = concat!("`", $keyword, "`.")] $(#[$case_meta])* $case = $value,)+
        }

        #[allow(dead_code, reason = "few enums are written by hand")]
        impl $name {
            /// The word that stands for it in text.
            pub fn keyword(self) -> &'static str {
                match self {
                    $(Self::$case => $keyword,)+
                }
            }

            /// The case that `word` stands for.
            pub fn from_keyword(word: &str) -> Option<Self> {
                [$(Self::$case),+].into_iter().find(|case| case.keyword() == word)
            }
        }

        $crate::keyword_attr!($name, $storage, false, [$($keyword = $value),+], |case| *case as u32, |value| {
            match value {
                $($value => Some($name::$case),)+
                _ => None,
            }
        });
    };
}

/// Declares a set of flags that an op can hold as an attribute, as [`enum_attr!`] declares an enum. Its default is
/// the empty set, and it has `&`, `|` and `contains`.
#[macro_export]
macro_rules! flags_attr {
    ($(#[$meta:meta])* $visibility:vis struct $name:ident: $storage:literal {
        $($(#[$case_meta:meta])* $case:ident $keyword:literal = $value:literal,)+
    }) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        $(#[$meta])*
        $visibility struct $name(u32);

        impl $name {
            $(#[doc = concat!("`", $keyword, "`.")] $(#[$case_meta])* pub const $case: Self = Self($value);)+

            /// Whether all of `flags` are set.
            pub fn contains(self, flags: Self) -> bool {
                self.0 & flags.0 == flags.0
            }
        }

        impl std::ops::BitAnd for $name {
            type Output = Self;

            fn bitand(self, other: Self) -> Self {
                Self(self.0 & other.0)
            }
        }

        impl std::ops::BitOr for $name {
            type Output = Self;

            fn bitor(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }
        }

        $crate::keyword_attr!($name, $storage, true, [$($keyword = $value),+], |flags| flags.0, |value| {
            (value & !(0 $(| $value)+) == 0).then_some($name(value))
        });
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! keyword_attr {
    ($name:ident, $storage:literal, $is_flags:literal, [$($keyword:literal = $value:literal),+], $to:expr, $from:expr) => {
        const _: () = {
            static CASES: $crate::Enumeration =
                $crate::Enumeration { name: $storage, cases: &[$(($keyword, $value)),+], is_flags: $is_flags };
            const TO: fn(&$name) -> u32 = $to;
            const FROM: fn(u32) -> Option<$name> = $from;

            impl $crate::AttrValue for $name {
                const DESCRIPTION: &'static str = concat!("one of" $(, " `", $keyword, "`")+);

                fn to_attr(&self) -> $crate::Attr {
                    CASES.to_attr(TO(self))
                }

                fn from_attr(attr: &$crate::Attr) -> Option<Self> {
                    FROM(CASES.value_of(attr)?)
                }

                fn parse(parser: &mut $crate::Parser) -> $crate::Result<Self> {
                    Ok(FROM(CASES.parse(parser)?).expect("only declared cases are parsed"))
                }

                fn print(&self, printer: &mut $crate::Printer) {
                    CASES.print(TO(self), printer);
                }
            }
        };
    };
}
