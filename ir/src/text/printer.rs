//! Writing ops and regions.

use std::fmt::{self, Write};
use std::mem::replace;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::names::{Names, Stem, ValueName};
use super::{PrintOptions, display};
use crate::declare::{Ranges, SEGMENT_SIZES};
use crate::verify::PARALLEL_CHILDREN;
use crate::{
    AffineExpr, AffineMap, Attr, Block, Definition, Ir, Location, Name, Op, OpInfo, Region, Traits, Type, Value, limits,
};

/// The parts of a region that an op's syntax does not imply, and that must therefore be written.
#[derive(Clone, Copy, Debug)]
pub struct RegionStyle {
    /// Whether to write the entry block's label and arguments, if it has arguments.
    pub entry_arguments: bool,
    /// Whether to write a last terminator that has no operands or attributes.
    pub empty_terminator: bool,
}

/// Writes text. An op's custom form starts right after its name, so it writes its own leading space.
pub struct Printer<'a> {
    out: String,
    options: &'a PrintOptions,
    /// The innermost isolated op that is being written.
    ir: &'a Ir,
    names: Arc<Names>,
    depth: usize,
    /// The dialect whose prefix is left out here.
    default_dialect: Option<&'static str>,
    /// A program has few types, and writes them very often.
    type_text: FxHashMap<Type, String>,
    /// Where each op starts in `out`, and its location, if those are wanted.
    origins: Option<Vec<(usize, Location)>>,
}

impl Write for Printer<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.out.write_str(text)
    }
}

impl<'a> Printer<'a> {
    pub(super) fn print(ir: &'a Ir, options: &'a PrintOptions, traced: bool) -> (String, Vec<(usize, Location)>) {
        let mut printer = Self {
            out: String::new(),
            options,
            ir,
            names: Arc::new(Names::new(ir, !options.generic)),
            depth: 0,
            default_dialect: Some("builtin"),
            type_text: FxHashMap::default(),
            origins: traced.then(Vec::new),
        };
        printer.operation(ir.root());
        if let Some(resources) = &ir.resources {
            printer.text("\n\n").display(resources);
        }
        (printer.out + "\n", printer.origins.unwrap_or_default())
    }

    /// The IR that holds the op being written. For an isolated op, that is its own.
    pub fn ir(&self) -> &'a Ir {
        self.ir
    }

    /// Writes `text` as it is.
    #[inline]
    pub fn text(&mut self, text: &str) -> &mut Self {
        self.out.push_str(text);
        self
    }

    fn display(&mut self, item: impl fmt::Display) -> &mut Self {
        let _ = write!(self.out, "{item}");
        self
    }

    /// Much of the output is the numbers in names, and this is several times faster than `write!`.
    fn number(&mut self, number: u32) -> &mut Self {
        if number >= 10 {
            self.number(number / 10);
        }
        self.out.push(char::from(b'0' + (number % 10) as u8));
        self
    }

    /// Starts a new line, indented as the op is.
    pub fn newline(&mut self) -> &mut Self {
        self.out.push('\n');
        (0..self.depth).for_each(|_| self.out.push_str("  "));
        self
    }

    /// Writes each item with `write`, with commas between them.
    pub fn list<T>(&mut self, items: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut Self, T)) -> &mut Self {
        for (position, item) in items.into_iter().enumerate() {
            if position > 0 {
                self.text(", ");
            }
            write(self, item);
        }
        self
    }

    /// Writes `%0` or `%0#1`.
    pub fn value(&mut self, value: Value) -> &mut Self {
        self.value_name(value);
        match self.ir.definition(value) {
            Definition::Result(op, position) if self.ir.results(op).len() > 1 => self.text("#").number(position),
            _ => self,
        }
    }

    fn value_name(&mut self, value: Value) -> &mut Self {
        let (stem, suffix) = match self.names.value(value) {
            None => return self.text("<<unknown value>>"),
            Some(ValueName::Number(number)) => return self.text("%").number(number),
            Some(ValueName::Argument(number)) => return self.text("%arg").number(number),
            Some(ValueName::Constant(stem, suffix)) => (stem, suffix),
        };
        match stem {
            Stem::Bool(value) => self.text(if value { "%true" } else { "%false" }),
            Stem::Int(value, ty) if ty == Type::INDEX => self.text("%c").display(value),
            Stem::Int(value, ty) => self.text("%c").display(value).text("_").ty(ty),
            Stem::Other => self.text("%cst"),
        };
        match suffix {
            Some(suffix) => self.text("_").number(suffix),
            None => self,
        }
    }

    /// Writes `%0, %1`.
    pub fn values(&mut self, values: &[Value]) -> &mut Self {
        self.list(values, |printer, &value| _ = printer.value(value))
    }

    /// Writes `%arg0: i32`.
    pub fn argument(&mut self, value: Value) -> &mut Self {
        self.value(value).text(": ").type_of(value)
    }

    /// Writes the ` loc(...)` that [`Parser::argument_location`](super::Parser::argument_location) reads, if the
    /// argument has one and locations are wanted.
    pub fn argument_location(&mut self, argument: Value) -> &mut Self {
        match self.ir.argument_location(argument).filter(|_| self.options.locations) {
            Some(location) => self.text(" ").display(location),
            None => self,
        }
    }

    /// Writes a type.
    pub fn ty(&mut self, ty: Type) -> &mut Self {
        self.out.push_str(self.type_text.entry(ty).or_insert_with(|| ty.to_string()));
        self
    }

    /// Writes `i32, f32`.
    pub fn types(&mut self, types: &[Type]) -> &mut Self {
        self.list(types, |printer, &ty| _ = printer.ty(ty))
    }

    /// Writes the value's type.
    pub fn type_of(&mut self, value: Value) -> &mut Self {
        self.ty(self.ir.ty(value))
    }

    /// Writes the values' types, with commas between them.
    pub fn types_of(&mut self, values: &[Value]) -> &mut Self {
        self.list(values, |printer, &value| _ = printer.type_of(value))
    }

    /// Writes ` -> i32` or ` -> (i32, f32)`, or nothing if there are no types.
    pub fn arrow_types(&mut self, types: &[Type]) -> &mut Self {
        if types.is_empty() { self } else { self.text(" -> ").result_types(types) }
    }

    fn result_types(&mut self, types: &[Type]) -> &mut Self {
        match types {
            [only] if only.signature().is_none() => self.ty(*only),
            _ => self.text("(").types(types).text(")"),
        }
    }

    /// Writes `(i32, f32) -> f32`, for the types of these values.
    pub(super) fn functional_type(&mut self, inputs: &[Value], results: &[Value]) -> &mut Self {
        let results: smallvec::SmallVec<[Type; 4]> = results.iter().map(|&value| self.ir.ty(value)).collect();
        self.text("(").types_of(inputs).text(") -> ").result_types(&results)
    }

    /// Writes an attribute.
    pub fn attr(&mut self, attr: &Attr) -> &mut Self {
        self.display(attr)
    }

    /// Writes a number or a `dense` constant as [`Parser::attr_of_type`](super::Parser::attr_of_type) reads it.
    pub fn attr_without_type(&mut self, attr: &Attr) -> &mut Self {
        let (text, suffix) = (attr.to_string(), attr.ty().map(|ty| format!(" : {ty}")).unwrap_or_default());
        self.text(text.strip_suffix(&suffix).unwrap_or(&text))
    }

    /// Writes `@name`, in quotes if it needs them.
    pub fn symbol_name(&mut self, name: &str) -> &mut Self {
        let _ = display::write_symbol_name(&mut self.out, name);
        self
    }

    /// Writes ` {name = value, ...}` for the op's attributes that are not `elided`, if there are any.
    pub fn attr_dict(&mut self, op: Op, elided: &[&str]) -> &mut Self {
        self.other_attrs(op, " ", elided)
    }

    /// Does as [`attr_dict`](Self::attr_dict), with the word `attributes` first.
    pub fn attr_dict_with_keyword(&mut self, op: Op, elided: &[&str]) -> &mut Self {
        self.other_attrs(op, " attributes ", elided)
    }

    /// An op's own `operandSegmentSizes` follow from its custom form, but on any other op it is just an attribute.
    fn other_attrs(&mut self, op: Op, before: &str, elided: &[&str]) -> &mut Self {
        let info = self.ir.info(op);
        self.dictionary(op, before, "", |name| {
            !(elided.contains(&name) || name == SEGMENT_SIZES && info.has_segment_sizes())
        })
    }

    fn dictionary(&mut self, op: Op, before: &str, after: &str, shown: impl Fn(&str) -> bool) -> &mut Self {
        let mut entries = self.ir.attrs(op).iter().filter(|entry: &&(Name, Attr)| shown(&entry.0)).peekable();
        if entries.peek().is_none() {
            return self;
        }
        let _ = display::write_dictionary(&mut self.text(before).out, entries);
        self.text(after)
    }

    /// Writes `^bb1`.
    pub fn successor(&mut self, block: Block) -> &mut Self {
        match self.names.block(block) {
            Some(number) => self.text("^bb").number(number),
            None => self.text("<<unknown block>>"),
        }
    }

    /// Writes `%i + 1, symbol(%n)`: the map's results, with `operands` for its dimensions and then its symbols.
    pub fn affine_map_of_operands(&mut self, map: &AffineMap, operands: &[Value]) -> &mut Self {
        let (dims, symbols) = operands.split_at(map.dims());
        let mut leaf = |printer: &mut Self, leaf: &AffineExpr| {
            match *leaf {
                AffineExpr::Dim(position) => printer.value(dims[position]),
                AffineExpr::Symbol(position) => printer.text("symbol(").value(symbols[position]).text(")"),
                _ => printer.display(leaf),
            };
            Ok(())
        };
        self.list(map.results(), |printer, expr| _ = display::write_affine_expr(printer, expr, &mut leaf))
    }

    /// Writes `{ ... }`.
    pub fn region(&mut self, region: Region, style: RegionStyle) -> &mut Self {
        let ir = self.ir;
        let has_arguments = ir.blocks(region).first().is_some_and(|&entry| !ir.arguments(entry).is_empty());
        let last = ir.blocks(region).last().and_then(|&block| ir.last_op(block));
        let implied = last.filter(|&op| {
            let is_bare = || ir.operands(op).is_empty() && ir.attrs(op).is_empty() && ir.successors(op).is_empty();
            !style.empty_terminator && ir.has(op, Traits::Terminator) && is_bare()
        });
        self.blocks(region, style.entry_arguments && has_arguments, implied)
    }

    fn blocks(&mut self, region: Region, entry_label: bool, skipped: Option<Op>) -> &mut Self {
        let ir = self.ir;
        let owner = ir.region_owner(region).map(|op| ir.info(op)).filter(|info| info.has(Traits::DefaultDialect));
        let outer_dialect = replace(&mut self.default_dialect, owner.map(OpInfo::dialect));
        self.text("{");
        for (position, &block) in ir.blocks(region).iter().enumerate() {
            if position > 0 || entry_label {
                self.newline().block_header(block);
            }
            self.depth += 1;
            limits::recurse(|| self.operations(ir.ops(block).filter(|&op| Some(op) != skipped)));
            self.depth -= 1;
        }
        self.default_dialect = outer_dialect;
        self.newline().text("}")
    }

    /// Writes each op on a line of its own. Where there are many functions, each core writes some.
    fn operations(&mut self, ops: impl Iterator<Item = Op>) {
        if self.names.isolated_ops() < PARALLEL_CHILDREN || self.origins.is_some() {
            return ops.for_each(|op| self.newline().operation(op));
        }
        let write = |ops: &[Op]| {
            let mut part = Self {
                out: String::new(),
                names: self.names.clone(),
                type_text: FxHashMap::default(),
                origins: None,
                ..*self
            };
            ops.iter().for_each(|&op| part.newline().operation(op));
            part.out
        };
        let ops: Vec<Op> = ops.collect();
        let parts: Vec<String> = crate::with_threads(|| ops.par_chunks(PARALLEL_CHILDREN).map(write).collect());
        // The little that follows must not make so large a text grow, which would copy it.
        self.out.reserve(parts.iter().map(String::len).sum::<usize>() + 4096);
        parts.into_iter().for_each(|part| self.out.push_str(&part));
    }

    fn block_header(&mut self, block: Block) {
        self.successor(block);
        let arguments = self.ir.arguments(block);
        if !arguments.is_empty() {
            self.text("(")
                .list(arguments, |printer, &argument| _ = printer.argument(argument).argument_location(argument))
                .text(")");
        }
        self.text(":");
    }

    fn operation(&mut self, op: Op) {
        let ir = self.ir;
        if let Some(nested) = ir.nested(op) {
            let names = Arc::new(self.names.nested(op, nested));
            let outer = (replace(&mut self.ir, nested), replace(&mut self.names, names));
            self.operation(nested.root());
            (self.ir, self.names) = outer;
            return;
        }
        if let Some(origins) = &mut self.origins {
            origins.push((self.out.len(), ir.location(op).clone()));
        }
        let results = ir.results(op);
        if let Some(first) = results.get(0) {
            self.value_name(first);
            if results.len() > 1 {
                self.text(":").number(results.len() as u32);
            }
            self.text(" = ");
        }
        self.op_without_results(op);
    }

    /// Writes an op that is not isolated, from its name on: for an op whose syntax holds another inline.
    pub fn op_without_results(&mut self, op: Op) -> &mut Self {
        let ir = self.ir;
        if self.options.generic || self.custom_form(op).is_none() {
            self.generic_form(op);
        }
        if self.options.locations {
            self.text(" ").display(ir.location(op));
        }
        self
    }

    /// Writes the op's custom form, if it has one and the right number of parts for it.
    fn custom_form(&mut self, op: Op) -> Option<()> {
        let info = self.ir.info(op);
        let spans = self.ir.spans(op).ok()?;
        match info.hooks.print {
            Some(print) => print(self.op_name(info), op),
            None => info.format()?.print(self.op_name(info), op, &spans.collect::<Ranges>()),
        }
        Some(())
    }

    fn op_name(&mut self, info: &OpInfo) -> &mut Self {
        let short = self.default_dialect.and_then(|dialect| info.name().strip_prefix(dialect)?.strip_prefix('.'));
        self.text(short.filter(|short| !short.contains('.')).unwrap_or(info.name()))
    }

    fn generic_form(&mut self, op: Op) {
        let (ir, info) = (self.ir, self.ir.info(op));
        let _ = display::write_string(&mut self.out, info.name());
        self.text("(").values(ir.operands(op)).text(")");
        if !ir.successors(op).is_empty() {
            self.text("[").list(ir.successors(op), |printer, &block| _ = printer.successor(block)).text("]");
        }
        let opaque = (!info.is_registered()).then(|| ir.attr(op, OpInfo::PROPERTIES)).flatten();
        match opaque {
            Some(properties) => self.text(" <").attr(properties).text(">"),
            None => self.dictionary(op, " <", ">", |name| is_property(info, name)),
        };
        if !ir.regions(op).is_empty() {
            // Without its label, an empty entry block would not be read back.
            let needs_label = |&entry: &Block| !ir.arguments(entry).is_empty() || ir.first_op(entry).is_none();
            self.text(" (").list(ir.regions(op), |printer, &region| {
                printer.blocks(region, ir.blocks(region).first().is_some_and(needs_label), None);
            });
            self.text(")");
        }
        self.dictionary(op, " ", "", |name| {
            !is_property(info, name) && (opaque.is_none() || name != OpInfo::PROPERTIES)
        });
        let results: smallvec::SmallVec<[Value; 4]> = ir.results(op).collect();
        self.text(" : ").functional_type(ir.operands(op), &results);
    }
}

fn is_property(info: &OpInfo, name: &str) -> bool {
    info.is_inherent(name) && !info.has(Traits::PlainAttributes)
}
