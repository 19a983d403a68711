//! Writing an op by its [`Format`].

use std::ops::Range;

use smallvec::SmallVec;

use super::format::{Element, Format, Item, Typed};
use super::{Printer, RegionStyle};
use crate::declare::Part;
use crate::{Ir, Op, Value};

/// An op that is being written.
struct Writing<'a> {
    format: &'a Format,
    ir: &'a Ir,
    op: Op,
    ranges: &'a [Range<usize>],
    results: SmallVec<[Value; 4]>,
}

impl Format {
    /// Writes what follows the op's name. `ranges` says where each field's items lie.
    pub(super) fn print(&self, printer: &mut Printer, op: Op, ranges: &[Range<usize>]) {
        let ir = printer.ir();
        Writing { format: self, ir, op, ranges, results: ir.results(op).collect() }.items(printer, &self.items);
    }
}

impl Writing<'_> {
    fn items(&self, printer: &mut Printer, items: &[Item]) {
        for item in items {
            if item.space_before {
                printer.text(" ");
            }
            match item.element {
                Element::Literal(text) => _ = printer.text(text),
                Element::Newline => _ = printer.newline(),
                Element::Field(position) => self.field(printer, position),
                Element::Types(typed) => _ = printer.types_of(self.values(typed)),
                Element::FunctionalType(inputs, results) => {
                    printer.functional_type(self.values(inputs), self.values(results));
                }
                Element::AttrDict { keyword: false } => _ = printer.attr_dict(self.op, &self.format.elided),
                Element::AttrDict { keyword: true } => _ = printer.attr_dict_with_keyword(self.op, &self.format.elided),
                Element::Group(ref items, anchor) if self.is_present(anchor) => self.items(printer, items),
                Element::Group(..) | Element::Blank => {}
            }
        }
    }

    fn values(&self, typed: Typed) -> &[Value] {
        let all = |part| if part == Part::Operand { self.ir.operands(self.op) } else { &self.results[..] };
        match typed {
            Typed::All(part) => all(part),
            Typed::Field(position) => &all(self.format.info.fields[position].part)[self.ranges[position].clone()],
        }
    }

    fn is_present(&self, position: usize) -> bool {
        let (field, range) = (&self.format.info.fields[position], self.ranges[position].clone());
        match field.attribute {
            Some((name, _)) => self.ir.attr(self.op, name).is_some(),
            None if field.part == Part::Region => {
                self.ir.regions(self.op)[range].iter().any(|&region| !self.ir.blocks(region).is_empty())
            }
            None => !range.is_empty(),
        }
    }

    fn field(&self, printer: &mut Printer, position: usize) {
        let (field, range) = (&self.format.info.fields[position], self.ranges[position].clone());
        if let Some((name, codec)) = field.attribute {
            match (self.ir.attr(self.op, name), codec.default) {
                (Some(value), _) => (codec.print)(value, printer),
                (None, Some(default)) => (codec.print)(&default(), printer),
                (None, None) => {}
            }
            return;
        }
        let style = RegionStyle { entry_arguments: true, empty_terminator: true };
        match field.part {
            Part::Region => printer.list(&self.ir.regions(self.op)[range], |p, &region| _ = p.region(region, style)),
            Part::Successor => printer.list(&self.ir.successors(self.op)[range], |p, &block| _ = p.successor(block)),
            _ => printer.values(&self.ir.operands(self.op)[range]),
        };
    }
}
