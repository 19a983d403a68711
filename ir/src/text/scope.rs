//! What `%name` and `^name` stand for while an isolated op is read.
//!
//! A value may be used before it is defined. The use then gets a stand-in of the type that it expects, and all the
//! stand-ins are replaced when the isolated op ends.

use std::mem::{replace, take};

use rustc_hash::FxHashMap;

use super::Parser;
use super::cursor::Mark;
use crate::{Block, Diagnostic, Ir, Location, Op, Region, Result, Type, Value};

/// A `%name` that has been read, but not yet [resolved](Parser::resolve) to a value or bound to one.
#[derive(Clone, Copy)]
pub struct Unresolved {
    /// Its place in [`Scope::slots`].
    slot: u32,
    /// The 1 of `%name#1`.
    number: u32,
    pub(super) mark: Mark,
}

/// The values that one name stands for.
#[derive(Clone, Copy)]
pub(super) enum Binding {
    Argument(Value),
    Results { op: Op, first: u32, count: u32 },
}

/// All that is known about one name.
struct Slot<'a> {
    name: &'a str,
    definition: Option<(Binding, Mark)>,
    /// The uses that wait for a definition, with their stand-ins.
    waiting: Vec<(Unresolved, Value)>,
}

struct Label {
    block: Block,
    /// The definition, or until then the first use.
    mark: Mark,
    defined: bool,
}

/// The names that end with a region.
#[derive(Default)]
pub(super) struct RegionScope<'a> {
    labels: FxHashMap<&'a str, Label>,
    bound: Vec<u32>,
}

/// An isolated op in the making, and the names inside it.
pub(super) struct Scope<'a> {
    pub(super) ir: Ir,
    slot_of: FxHashMap<&'a str, u32>,
    slots: Vec<Slot<'a>>,
    region: RegionScope<'a>,
    /// A block in no region, whose arguments are the stand-ins.
    stand_ins: Option<Block>,
    /// Each stand-in with its value. They are swapped late, since an op that is still being read may hold one.
    replacements: Vec<(Value, Value)>,
    /// The locations of arguments that are yet to be made, by the offsets of their names.
    pub(super) argument_locations: FxHashMap<usize, Location>,
}

impl Scope<'_> {
    pub(super) fn new() -> Self {
        let (slot_of, slots, region, stand_ins, replacements, argument_locations) = Default::default();
        Self { ir: Ir::empty(), slot_of, slots, region, stand_ins, replacements, argument_locations }
    }

    fn defines(&self, name: &str) -> bool {
        self.slot_of.get(name).is_some_and(|&slot| self.slots[slot as usize].definition.is_some())
    }
}

impl<'a> Parser<'a> {
    /// The IR that the op being read will be part of.
    pub fn ir(&mut self) -> &mut Ir {
        &mut self.scope.ir
    }

    /// Reads a `%name` that is about to be defined, such as an argument of a [region](Self::region).
    pub fn argument(&mut self) -> Result<Unresolved> {
        let mark = self.mark();
        let name = self.suffix_id(b'%')?;
        let Scope { slot_of, slots, .. } = &mut self.scope;
        let slot = *slot_of.entry(name).or_insert_with(|| {
            slots.push(Slot { name, definition: None, waiting: Vec::new() });
            slots.len() as u32 - 1
        });
        Ok(Unresolved { slot, number: 0, mark })
    }

    /// Reads `%name` or `%name#1`.
    pub fn operand(&mut self) -> Result<Unresolved> {
        let mut operand = self.argument()?;
        if self.cursor.byte(1).is_ascii_digit() && self.eat("#") {
            operand.number = self.integer()?;
        }
        Ok(operand)
    }

    /// Reads any number of operands, with commas between them.
    pub fn operands(&mut self) -> Result<Vec<Unresolved>> {
        if self.peek("%") { self.list(Self::operand) } else { Ok(Vec::new()) }
    }

    /// The value that an operand names, which must have type `ty`.
    pub fn resolve(&mut self, operand: Unresolved, ty: Type) -> Result<Value> {
        let Scope { ir, slots, stand_ins, .. } = &mut self.scope;
        let slot = &mut slots[operand.slot as usize];
        if let Some((binding, definition)) = slot.definition {
            return self.select(operand, ty, binding, definition);
        }
        let block = *stand_ins.get_or_insert_with(|| ir.new_block(&[]));
        let stand_in = ir.add_argument(block, ty);
        slot.waiting.push((operand, stand_in));
        Ok(stand_in)
    }

    /// Resolves each operand with the type at the same position.
    pub fn resolve_all(&mut self, operands: &[Unresolved], types: &[Type]) -> Result<Vec<Value>> {
        self.check_type_count(operands, types)?;
        operands.iter().zip(types).map(|(&operand, &ty)| self.resolve(operand, ty)).collect()
    }

    pub(super) fn check_type_count(&self, operands: &[Unresolved], types: &[Type]) -> Result {
        if operands.len() == types.len() {
            return Ok(());
        }
        let message = format!("found {} but {}", counted(operands.len(), "operand"), counted(types.len(), "type"));
        Err(match operands.first() {
            Some(first) => self.error_at(first.mark, message),
            None => Diagnostic::new(message).at(&self.frame.location),
        })
    }

    /// The value of `binding` that the operand picks, checked against the type that its use expects.
    fn select(&self, operand: Unresolved, ty: Type, binding: Binding, definition: Mark) -> Result<Value> {
        let ir = &self.scope.ir;
        let (value, count) = match binding {
            Binding::Argument(value) => (Some(value), 1),
            Binding::Results { op, first, count } => {
                (ir.results(op).get(first as usize + operand.number as usize), count)
            }
        };
        let name = self.spelling(operand);
        let message = match value.filter(|_| operand.number < count) {
            Some(value) if ir.ty(value) == ty => return Ok(value),
            Some(value) => format!("`%{name}` has type {}, but is used here as {ty}", ir.ty(value)),
            None => format!("`%{name}#{}` is out of range: `%{name}` is {}", operand.number, counted(count, "value")),
        };
        Err(self.error_at(operand.mark, message).note(&self.location_at(definition), "defined here"))
    }

    /// How a value that has been read is spelled, without its `%`.
    pub fn spelling(&self, name: Unresolved) -> &'a str {
        self.scope.slots[name.slot as usize].name
    }

    /// Defines a name until the current region ends.
    pub(super) fn bind(&mut self, name: Unresolved, binding: Binding) -> Result {
        let slot = &mut self.scope.slots[name.slot as usize];
        if let Some((_, earlier)) = slot.definition.replace((binding, name.mark)) {
            let error = self.error_at(name.mark, format!("redefinition of value `%{}`", self.spelling(name)));
            return Err(error.note(&self.location_at(earlier), "first defined here"));
        }
        self.scope.region.bound.push(name.slot);
        for (operand, stand_in) in take(&mut slot.waiting) {
            let value = self.select(operand, self.scope.ir.ty(stand_in), binding, name.mark)?;
            self.scope.replacements.push((stand_in, value));
        }
        Ok(())
    }

    /// Reads `^name`, which stands for a block of the region that the op is in.
    pub fn successor(&mut self) -> Result<Block> {
        let mark = self.mark();
        let name = self.suffix_id(b'^')?;
        Ok(self.label(name, mark).block)
    }

    fn label(&mut self, name: &'a str, mark: Mark) -> &mut Label {
        let Scope { ir, region, .. } = &mut self.scope;
        region.labels.entry(name).or_insert_with(|| Label { block: ir.new_block(&[]), mark, defined: false })
    }

    /// Reads the `^name` that starts a block, and puts that block at the end of `region`.
    pub(super) fn define_block(&mut self, region: Region) -> Result<Block> {
        let mark = self.mark();
        let name = self.suffix_id(b'^')?;
        let label = self.label(name, mark);
        let (block, earlier) = (label.block, replace(&mut label.mark, mark));
        if replace(&mut label.defined, true) {
            let error = self.error_at(mark, format!("redefinition of block `^{name}`"));
            return Err(error.note(&self.location_at(earlier), "first defined here"));
        }
        let position = self.scope.ir.blocks(region).len();
        self.scope.ir.move_block(block, region, position);
        Ok(block)
    }

    /// Starts a region's names, and gives those of the region around it.
    pub(super) fn open_region(&mut self) -> RegionScope<'a> {
        take(&mut self.scope.region)
    }

    /// Forgets the names that the current region defined, and returns to the `outer` one.
    pub(super) fn close_region(&mut self, outer: RegionScope<'a>) -> Result {
        let RegionScope { labels, bound } = replace(&mut self.scope.region, outer);
        bound.into_iter().for_each(|slot| self.scope.slots[slot as usize].definition = None);
        let undefined = labels.iter().filter(|(_, label)| !label.defined).min_by_key(|(_, label)| label.block);
        match undefined {
            Some((name, label)) => Err(self.error_at(label.mark, format!("use of undefined block `^{name}`"))),
            None => Ok(()),
        }
    }

    /// Ends an isolated op and returns to the `outer` one. It gives the IR, which lacks only its root.
    pub(super) fn close_scope(&mut self, outer: Scope<'a>) -> Result<Ir> {
        let Scope { mut ir, slots, stand_ins, replacements, .. } = replace(&mut self.scope, outer);
        let Some(stand_ins) = stand_ins else { return Ok(ir) };
        let waiting = slots.iter().filter_map(|slot| Some((slot.name, *slot.waiting.first()?)));
        if let Some((name, (operand, _))) = waiting.min_by_key(|&(_, (_, stand_in))| stand_in) {
            let error = self.error_at(operand.mark, format!("use of undefined value `%{name}`"));
            let outside = self.scope.defines(name);
            return Err(if outside { error.help("an isolated op cannot use a value from outside it") } else { error });
        }
        replacements.into_iter().for_each(|(stand_in, value)| ir.replace_uses(stand_in, value));
        ir.erase_blocks(&[stand_ins]);
        Ok(ir)
    }
}

/// `1 type`, `2 types`.
pub(super) fn counted<N: std::fmt::Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    format!("{count} {noun}{}", if count == N::from(1) { "" } else { "s" })
}
