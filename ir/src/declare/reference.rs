//! A dialect's reference page, made from its declarations. An op's entry is its doc comment, and then:
//!
//! ```text
//! | `lhs` | operand | a signless integer |
//! | `rhs` | operand | the type of `lhs` |
//!
//! Traits: `Pure`, `Commutative`. Interfaces: `Eval`, `Fold`.
//! ```

use std::fmt::{self, Formatter};

use super::{Arity, Derived, Field, OpInfo, Part, Traits};
use crate::Dialect;

macro_rules! named_traits {
    ($($name:ident)*) => { [$((stringify!($name), Traits::$name)),*] };
}

impl Dialect {
    /// The reference page, in Markdown.
    pub fn reference(&self) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            let mut ops = self.ops().to_vec();
            ops.sort_by_key(|info| info.name());
            writeln!(f, "# The `{}` dialect\n", self.name())?;
            write_list(f, "Types and attributes", self.parametric_names(), "\n\n")?;
            let link = |info: &&OpInfo| format!("[`{}`](#{})", info.name(), info.name().replace('.', ""));
            writeln!(f, "{}", ops.iter().map(link).collect::<Vec<_>>().join(" "))?;
            ops.iter().try_for_each(|info| info.write_entry(f))
        })
    }
}

impl OpInfo {
    fn write_entry(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "\n## `{}`\n", self.name)?;
        for line in self.doc.trim_end().lines() {
            writeln!(f, "{}", without_links(line.strip_prefix(' ').unwrap_or(line)))?;
        }
        if !self.fields.is_empty() {
            writeln!(f, "\n| Field | Is | Must be |\n|---|---|---|")?;
        }
        for field in self.fields {
            let name = field.attribute.map_or(field.name, |(name, _)| name);
            writeln!(f, "| `{name}` | {} | {} |", role(field), self.requirement(field).replace('|', "\\|"))?;
        }
        if let Some(syntax) = self.syntax {
            writeln!(f, "\n- Syntax: ``` {} ```", syntax.split_whitespace().collect::<Vec<_>>().join(" "))?;
        } else {
            writeln!(f, "\n- Syntax: {}", if self.hooks.parse.is_some() { "custom" } else { "generic" })?;
        }
        write_list(f, "- Traits", self.trait_names(), "\n")?;
        write_list(f, "- Interfaces", self.interface_names(), "\n")
    }

    fn requirement(&self, field: &Field) -> String {
        let derived = field.derived.map(|Derived { from, rule }| {
            let relation = if rule.is_some() { "a type that follows from" } else { "of the type of" };
            format!("{relation} `{}`", self.fields[from].name)
        });
        let constraint = field.constraint.map(|constraint| constraint.description.to_owned());
        let attribute = field.attribute.map(|(_, codec)| codec.description.to_owned());
        [attribute, constraint, derived].into_iter().flatten().collect::<Vec<_>>().join("; ")
    }

    /// Leaves out a trait that another implies.
    fn trait_names(&self) -> impl Iterator<Item = &'static str> {
        let all = named_traits![NoEffects Pure Total RecursiveEffects Commutative Elementwise Constant Terminator
            NoTerminator SingleBlock GraphRegions Isolated SymbolTable Function AffineScope DefaultDialect EqualGroups
            PlainAttributes ExtraArguments];
        let is_implied = move |own: Traits| {
            all.iter().any(|&(_, other)| other != own && other.with(own) == other && self.has(other))
        };
        all.into_iter().filter(move |&(_, own)| self.has(own) && !is_implied(own)).map(|(name, _)| name)
    }

    fn interface_names(&self) -> impl Iterator<Item = &'static str> {
        let hooks = &self.hooks;
        let interfaces = [
            ("Verify", hooks.verify.is_some()),
            ("SymbolUser", hooks.symbols.is_some()),
            ("Eval", hooks.eval.is_some()),
            ("Fold", hooks.fold.is_some()),
            ("Canonicalize", hooks.canonicalize.is_some()),
            ("Effects", hooks.effects.is_some()),
            ("Forwarding", hooks.forwarding.is_some()),
            ("Loop", hooks.as_loop.is_some()),
            ("Choice", hooks.as_choice.is_some()),
            ("Access", hooks.as_access.is_some()),
            ("Branch", hooks.as_branch.is_some()),
            ("Call", hooks.as_call.is_some()),
        ];
        interfaces.into_iter().filter_map(|(name, is_implemented)| is_implemented.then_some(name))
    }
}

fn role(field: &Field) -> String {
    let part = match field.part {
        Part::Operand => "operand",
        Part::Result => "result",
        Part::Region => "region",
        Part::Successor => "successor",
        Part::Attribute => "attribute",
    };
    match field.arity {
        Arity::One => part.to_owned(),
        Arity::Optional => format!("optional {part}"),
        Arity::Variadic => format!("{part}s"),
    }
}

/// Writes ``title: `a`, `b` `` and then `end`, or nothing if there are no names.
fn write_list(f: &mut Formatter, title: &str, names: impl Iterator<Item: fmt::Display>, end: &str) -> fmt::Result {
    let names: Vec<_> = names.map(|name| format!("`{name}`")).collect();
    if names.is_empty() { Ok(()) } else { write!(f, "{title}: {}{end}", names.join(", ")) }
}

/// Turns ``[`Name`]`` and ``[`Name`](path)``, which only rustdoc can follow, into `` `Name` ``.
fn without_links(mut line: &str) -> String {
    let mut plain = String::new();
    while let Some((before, (name, after))) =
        line.split_once("[`").and_then(|(before, rest)| Some((before, rest.split_once("`]")?)))
    {
        plain += &format!("{before}`{name}`");
        line = after.strip_prefix('(').and_then(|target| target.split_once(')')).map_or(after, |(_, rest)| rest);
    }
    plain + line
}
