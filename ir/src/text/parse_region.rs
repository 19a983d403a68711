//! Reading regions, their blocks, and the file that holds them all.

use super::scope::{Binding, Scope};
use super::{Parser, Unresolved};
use crate::builtin::Module;
use crate::{Block, Ir, OpDef, Point, Region, Result, Traits, Type, declare};

impl Parser<'_> {
    /// Reads the whole text.
    pub(super) fn top_level(mut self) -> Result<Ir> {
        let location = self.location();
        let body = self.empty_region();
        let block = self.scope.ir.add_block(body, &[]);
        let outer = self.open_region();
        while !self.at_end() {
            if !self.alias_definition()? {
                self.operation(block)?;
            }
        }
        self.close_region(outer)?;
        let mut ir = self.close_scope(Scope::new())?;
        let only_module = ir.first_op(block).filter(|&op| ir.next_op(op).is_none() && ir.is::<Module>(op));
        if let Some(module) = only_module.and_then(|op| ir.nested_mut(op)) {
            return Ok(std::mem::replace(module, Ir::empty()));
        }
        let state = declare::write(&ir, Module { sym_name: None, body });
        Ok(ir.with_root(state, location))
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
                parser.optional_location()?;
                parser.add_argument(block, name, ty)
            })?;
        }
        self.expect(":")?;
        Ok(block)
    }

    fn add_argument(&mut self, block: Block, name: Unresolved, ty: Type) -> Result {
        let value = self.scope.ir.add_argument(block, ty);
        self.bind(name, Binding::Argument(value))
    }

    fn at_block_end(&self) -> bool {
        self.peek("}") || self.peek("^")
    }

    fn block_body(&mut self, block: Block) -> Result {
        while !self.at_block_end() {
            if self.at_end() {
                let error = self.error("expected `}`, but the text has ended");
                return Err(error.note(&self.frame.location, "the region belongs to this op"));
            }
            self.operation(block)?;
        }
        Ok(())
    }
}
