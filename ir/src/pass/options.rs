//! The options of passes, and how their values are read from text.

use std::fmt;

use super::Pass;
use crate::{Diagnostic, Result};

/// A type that a pass's option may have.
pub trait OptionValue: Sized {
    /// Reads a value. The text is empty for an option that is named with no `=`.
    fn parse(text: &str) -> Result<Self>;

    /// What to call a value in help, such as `int`.
    fn placeholder() -> String;
}

impl OptionValue for bool {
    fn parse(text: &str) -> Result<Self> {
        match text {
            "" | "true" | "True" | "TRUE" | "1" => Ok(true),
            "false" | "False" | "FALSE" | "0" => Ok(false),
            _ => Err(Diagnostic::new(format!("expected `true` or `false`, found `{text}`"))),
        }
    }

    fn placeholder() -> String {
        "bool".into()
    }
}

macro_rules! integer_options {
    ($($integer:ty),*) => {$(
        impl OptionValue for $integer {
            fn parse(text: &str) -> Result<Self> {
                text.parse().map_err(|_| {
                    Diagnostic::new(format!("expected an integer from {} to {}, found `{text}`", Self::MIN, Self::MAX))
                })
            }

            fn placeholder() -> String {
                "int".into()
            }
        }
    )*};
}

integer_options!(u8, u16, u32, u64, usize, i32, i64);

impl OptionValue for String {
    fn parse(text: &str) -> Result<Self> {
        Ok(text.into())
    }

    fn placeholder() -> String {
        "string".into()
    }
}

impl<T: OptionValue> OptionValue for Vec<T> {
    fn parse(text: &str) -> Result<Self> {
        text.split_terminator(',').map(|element| T::parse(element.trim())).collect()
    }

    fn placeholder() -> String {
        format!("{},...", T::placeholder())
    }
}

impl<T: OptionValue> OptionValue for Option<T> {
    fn parse(text: &str) -> Result<Self> {
        T::parse(text).map(Some)
    }

    fn placeholder() -> String {
        T::placeholder()
    }
}

/// The declaration of one option of a pass.
pub struct PassOption {
    name: &'static str,
    doc: &'static str,
    default: Option<&'static str>,
    placeholder: fn() -> String,
    check: fn(&str) -> Result,
}

impl PassOption {
    #[doc(hidden)]
    pub const fn new<T: OptionValue>(name: &'static str, doc: &'static str, default: Option<&'static str>) -> Self {
        Self { name, doc, default, placeholder: T::placeholder, check: |text| T::parse(text).map(drop) }
    }

    /// The name, such as `num-warps`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The doc comment of the parameter.
    pub fn doc(&self) -> &'static str {
        self.doc
    }

    /// The parameter's `#[default]`, as written. Without one the option is false, zero, empty or `None`.
    pub fn default(&self) -> Option<&'static str> {
        self.default
    }

    /// What to call a value in help, such as `int`.
    pub fn placeholder(&self) -> String {
        (self.placeholder)()
    }
}

/// The options that one use of a pass sets, as checked text.
#[doc(hidden)]
#[derive(Clone, Debug, Default)]
pub struct Arguments(Vec<(&'static str, String)>);

impl Arguments {
    pub(super) fn set(&mut self, pass: &Pass, name: &str, text: &str) -> Result {
        let Some(option) = pass.options.iter().find(|option| option.name == name) else {
            return Err(unknown_option(pass, name));
        };
        crate::ensure!(self.text(name).is_none(), "the option `{name}` of `{}` is given twice", pass.name);
        (option.check)(text).map_err(|error| error.prefixed(format!("the option `{name}` of `{}`: ", pass.name)))?;
        self.0.push((option.name, text.into()));
        Ok(())
    }

    fn text(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|argument| argument.0 == name).map(|argument| argument.1.as_str())
    }

    pub fn get<T: OptionValue>(&self, name: &str) -> Result<Option<T>> {
        self.text(name).map(T::parse).transpose()
    }
}

fn unknown_option(pass: &Pass, name: &str) -> Diagnostic {
    let names = || pass.options.iter().map(PassOption::name);
    let help = match pass.options {
        [] => "it takes no options".into(),
        _ => format!("its options are `{}`", names().collect::<Vec<_>>().join("`, `")),
    };
    Diagnostic::new(format!("the pass `{}` has no option `{name}`", pass.name)).help(help).suggest(name, names())
}

/// Writes `{a=1 flag b="x y"}`, or nothing if no option is set.
impl fmt::Display for Arguments {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (position, (name, text)) in self.0.iter().enumerate() {
            write!(f, "{}{name}", if position == 0 { '{' } else { ' ' })?;
            let is_plain = !text.contains(|c: char| c.is_whitespace() || "{}\"'".contains(c));
            match ['"', '\''].into_iter().find(|&quote| !text.contains(quote)) {
                _ if text.is_empty() => {}
                _ if is_plain => write!(f, "={text}")?,
                Some(quote) => write!(f, "={quote}{text}{quote}")?,
                None => write!(f, "={{{text}}}")?,
            }
        }
        if self.0.is_empty() { Ok(()) } else { f.write_str("}") }
    }
}
