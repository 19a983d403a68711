//! Reading regions, their blocks, and the file that holds them all.

use std::sync::Arc;

use super::parse_ahead::ReadAhead;
use super::scope::{Binding, Scope};
use super::{Parser, Resources, Unresolved};
use crate::builtin::Module;
use crate::{Block, Ir, OpDef, Point, Region, Result, Traits, Type, declare};

impl Parser<'_> {
    /// Reads the whole text.
    pub(super) fn top_level(mut self) -> Result<Ir> {
        let location = self.location();
        let body = self.empty_region();
        let block = self.scope.ir.add_block(body, &[]);
        let outer = self.open_region();
        let (mut resources, mut ahead) = (Resources::default(), ReadAhead::default());
        while !self.at_end() {
            if self.peek("{-#") {
                self.resources(&mut resources)?;
            } else if self.alias_definition()? {
                ahead.discard();
            } else {
                self.next_operation(block, &mut ahead)?;
            }
        }
        self.close_region(outer)?;
        let mut ir = self.close_scope(Scope::new())?;
        let only_module = ir.first_op(block).filter(|&op| ir.next_op(op).is_none() && ir.is::<Module>(op));
        let mut module = match only_module.and_then(|op| ir.nested_mut(op)) {
            Some(module) => std::mem::replace(module, Ir::empty()),
            None => {
                let state = declare::write(&ir, Module { sym_name: None, body });
                ir.with_root(state, location)
            }
        };
        module.resources = (!resources.is_empty()).then(|| Arc::new(resources));
        Ok(module)
    }

    /// A region with no blocks, for one that the text leaves out.
    pub fn empty_region(&mut self) -> Region {
        self.scope.ir.new_region()
    }

    /// Reads `{ ... }`. If the op's syntax has named the entry block's `arguments`, that block has no label.
    pub fn region(&mut self, arguments: &[(Unresolved, Type)]) -> Result<Region> {
        self.nested(|parser| {
            parser.expect("{")?;
            let region = parser.empty_region();
            let outer = parser.open_region();
            if !arguments.is_empty() && parser.peek("^") {
                return Err(parser.error("the entry block's arguments are already named, so it cannot have a label"));
            }
            if !arguments.is_empty() || !parser.at_block_end() {
                let entry = parser.scope.ir.add_block(region, &[]);
                arguments.iter().try_for_each(|&(name, ty)| parser.add_argument(entry, name, ty))?;
                parser.block_body(entry)?;
            }
            while !parser.eat("}") {
                let block = parser.block_header(region)?;
                parser.block_body(block)?;
            }
            parser.close_region(outer)?;
            Ok(region)
        })
    }

    /// Ends the region with `terminator`, unless the text gave it one. A region with no blocks first gets one.
    pub fn ensure_terminator<T: OpDef>(&mut self, region: Region, terminator: T) {
        let ir = &mut self.scope.ir;
        let block = ir.blocks(region).last().copied().unwrap_or_else(|| ir.add_block(region, &[]));
        if !ir.last_op(block).is_some_and(|last| ir.has(last, Traits::Terminator)) {
            let op = ir.create(declare::write(ir, terminator), self.frame.location.clone());
            ir.move_op(op, Point::End(block));
        }
    }

    /// Reads `^name(%argument: type, ...):`.
    fn block_header(&mut self, region: Region) -> Result<Block> {
        let block = self.define_block(region)?;
        if self.peek("(") {
            self.delimited("(", ")", |parser| {
                let (name, ty) = (parser.argument()?, parser.colon_type()?);
                parser.argument_location(name)?;
                parser.add_argument(block, name, ty)
            })?;
        }
        self.expect(":")?;
        Ok(block)
    }

    /// Reads the `loc(...)` that may follow the type of the argument `name`. It is given to the argument once a
    /// [region](Self::region) defines it.
    pub fn argument_location(&mut self, name: Unresolved) -> Result {
        if let Some(location) = self.optional_location()? {
            self.scope.argument_locations.insert(name.mark.offset, location);
        }
        Ok(())
    }

    fn add_argument(&mut self, block: Block, name: Unresolved, ty: Type) -> Result {
        let value = self.scope.ir.add_argument(block, ty);
        if let Some(location) = self.scope.argument_locations.remove(&name.mark.offset) {
            self.scope.ir.set_argument_location(value, location);
        }
        self.bind(name, Binding::Argument(value))
    }

    fn at_block_end(&self) -> bool {
        self.peek("}") || self.peek("^")
    }

    fn block_body(&mut self, block: Block) -> Result {
        let mut ahead = ReadAhead::default();
        while !self.at_block_end() {
            if self.at_end() {
                let error = self.error("expected `}`, but the text has ended");
                return Err(error.note(&self.frame.location, "the region belongs to this op"));
            }
            self.next_operation(block, &mut ahead)?;
        }
        Ok(())
    }
}
