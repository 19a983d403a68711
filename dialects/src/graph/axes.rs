//! What the ops with a body share: named indices with sizes, as in `(%y < %h, %c < 3)`, and the body over them.

use std::fmt::Write;

use tegula_ir::{Attr, AttrValue, DYNAMIC, Ir, Name, Op, Parser, Printer, Region, RegionStyle, Result, Type};
use tegula_ir::{Unresolved, Value, bail, ensure};

use super::{Yield, element_and_rank};
use crate::mixed::Mixed;

/// What schedules call an op's results or its indices, in order. One that is empty or missing is left to the compiler.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Names(pub Vec<Name>);

impl Names {
    /// The name at `position`, if there is one.
    pub fn get(&self, position: usize) -> Option<Name> {
        self.0.get(position).copied().filter(|name| !name.is_empty())
    }

    /// Checks that there are at most `count`, each of which a schedule can spell.
    pub(super) fn verify(&self, count: usize, what: &str) -> Result {
        ensure!(self.0.len() <= count, "has {} names for {count} {what}", self.0.len());
        match self.0.iter().find(|name| !name.is_empty() && !is_word(name)) {
            Some(name) => bail!("cannot use the name `{name}`: a name is a letter or `_`, then those or digits"),
            None => Ok(()),
        }
    }
}

impl<T: Into<Name>> FromIterator<T> for Names {
    fn from_iter<I: IntoIterator<Item = T>>(names: I) -> Self {
        Self(names.into_iter().map(Into::into).collect())
    }
}

impl AttrValue for Names {
    const DESCRIPTION: &'static str = "an array of strings";

    fn to_attr(&self) -> Attr {
        Attr::Array(self.0.iter().map(Name::to_attr).collect())
    }

    fn from_attr(attr: &Attr) -> Option<Self> {
        attr.as_array()?.iter().map(Name::from_attr).collect()
    }
}

fn is_word(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The indices of an op that is being read.
pub(super) struct Axes {
    indices: Vec<Unresolved>,
    pub(super) names: Names,
    /// The size of each index that has one.
    pub(super) shape: Vec<i64>,
    /// The values of the dynamic ones.
    pub(super) sizes: Vec<Value>,
}

impl Axes {
    /// Reads `(%y < %h, %arg3 "c" < 3)`, where sizes may be left out. An index with no string is called what its value
    /// is, unless the printer could have made that name up.
    pub(super) fn parse(parser: &mut Parser) -> Result<Self> {
        let (mut names, mut shape, mut sizes) = (Vec::new(), Vec::new(), Vec::new());
        let indices = parser.delimited("(", ")", |parser| {
            let index = parser.argument()?;
            let is_chosen = |word: &&str| is_word(word) && is_word(word.strip_prefix("arg").unwrap_or(word));
            let implied = Name::new(Some(parser.spelling(index)).filter(is_chosen).unwrap_or(""));
            names.push(if parser.peek("\"") { Name::new(&parser.string()?) } else { implied });
            if !parser.eat("<") {
                return Ok(index);
            }
            if parser.peek("%") {
                let size = parser.operand()?;
                sizes.push(parser.resolve(size, Type::INDEX)?);
                shape.push(DYNAMIC);
            } else {
                shape.push(parser.integer()?);
            }
            Ok(index)
        })?;
        while names.pop_if(|name| name.is_empty()).is_some() {}
        Ok(Self { indices, names: Names(names), shape, sizes })
    }

    pub(super) fn rank(&self) -> usize {
        self.indices.len()
    }

    /// Reads the region that takes these indices.
    pub(super) fn parse_body(&self, parser: &mut Parser) -> Result<Region> {
        parser.region(&self.indices.iter().map(|&index| (index, Type::INDEX)).collect::<Vec<_>>())
    }
}

/// Writes what [`Axes::parse`] reads.
pub(super) fn print_axes(printer: &mut Printer, body: Region, names: &Names, sizes: Mixed) {
    let (indices, mut sizes) = (printer.ir().arguments(printer.ir().entry(body)), sizes.entries());
    printer.text(" (").list(indices.iter().enumerate(), |printer, (axis, &index)| {
        printer.value(index);
        if let Some(name) = names.get(axis) {
            printer.text(" ").attr(&name.to_attr());
        }
        match sizes.next() {
            Some((_, Some(size))) => _ = printer.text(" < ").value(size),
            Some((size, None)) => _ = write!(printer, " < {size}"),
            None => {}
        }
    });
    printer.text(")");
}

/// Writes a region whose arguments have been written.
pub(super) fn print_body(printer: &mut Printer, body: Region) {
    printer.text(" ").region(body, RegionStyle { entry_arguments: false, empty_terminator: true });
}

/// Checks that a region, which errors call `what`, takes `arguments` and yields `elements`.
pub(super) fn verify_region(ir: &Ir, region: Region, what: &str, arguments: &[Type], elements: &[Type]) -> Result {
    let &[block] = ir.blocks(region) else { bail!("needs {what}") };
    ensure!(ir.types(ir.arguments(block)) == arguments, "needs {what} that takes {}", Type::list(arguments));
    let yielded = ir.last_op(block).and_then(|last| ir.get::<Yield>(last)).map(|last| ir.types(&last.operands));
    ensure!(
        yielded.as_deref() == Some(elements),
        "needs {what} that ends in a `graph.yield` of {}",
        Type::list(elements)
    );
    Ok(())
}

/// Checks that the regions of `op` only compute numbers.
pub(super) fn verify_purity(ir: &Ir, op: Op) -> Result {
    for inner in ir.walk(op) {
        let name = ir.name(inner);
        ensure!(ir.own_effects(inner).is_some_and(|own| own.is_empty()), "cannot hold `{name}`, which has effects");
        let is_whole = ir.results(inner).any(|result| element_and_rank(ir.ty(result)).is_some());
        ensure!(!is_whole, "cannot hold a `{name}` that gives a tensor or a field: define it before, and read it");
    }
    Ok(())
}
