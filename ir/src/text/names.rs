//! The names that values and blocks are printed with.
//!
//! As upstream does, a region numbers all its own values before any region inside it, and regions that are side by side
//! use the same numbers.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Attr, Block, Ir, Op, Region, Traits, Type, Value, limits};

/// What a constant is called.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Stem {
    /// `%true`
    Bool(bool),
    /// `%c1_i32`, or `%c1` for an index.
    Int(i64, Type),
    /// `%cst`
    Other,
}

#[derive(Clone, Copy)]
pub(super) enum ValueName {
    /// `%0`, which is shared by all the results of an op.
    Number(u32),
    /// `%arg0`
    Argument(u32),
    /// `%cst`, or `%cst_0` where that is taken.
    Constant(Stem, Option<u32>),
}

/// The next number for each kind of name.
#[derive(Clone, Copy, Default)]
struct Counters {
    number: u32,
    argument: u32,
    suffix: u32,
}

/// The names inside one isolated op.
pub(super) struct Names {
    values: Vec<Option<ValueName>>,
    blocks: Vec<Option<u32>>,
    /// Where each isolated op inside starts counting, since upstream's parser lets few of them shadow a name.
    starts: FxHashMap<Op, Counters>,
    names_constants: bool,
    has_named_constant: bool,
    /// The stems that are in scope without a suffix.
    taken: FxHashSet<Stem>,
}

impl Names {
    pub(super) fn new(ir: &Ir, names_constants: bool) -> Self {
        Self::starting_at(ir, Counters::default(), names_constants)
    }

    /// The names for an isolated op inside this one, whose own IR is `ir`.
    pub(super) fn nested(&self, op: Op, ir: &Ir) -> Self {
        Self::starting_at(ir, self.starts[&op], self.names_constants && !self.has_named_constant)
    }

    fn starting_at(ir: &Ir, start: Counters, names_constants: bool) -> Self {
        let mut names = Self {
            values: vec![None; ir.value_capacity()],
            blocks: vec![None; ir.block_capacity()],
            starts: FxHashMap::default(),
            names_constants,
            has_named_constant: false,
            taken: FxHashSet::default(),
        };
        ir.regions(ir.root()).iter().for_each(|&region| names.name_region(ir, region, start));
        names
    }

    /// How many isolated ops are inside.
    pub(super) fn isolated_ops(&self) -> usize {
        self.starts.len()
    }

    /// The value's name. Only invalid IR refers to a value that has none.
    pub(super) fn value(&self, value: Value) -> Option<ValueName> {
        *self.values.get(value.index())?
    }

    /// The block's position in its region.
    pub(super) fn block(&self, block: Block) -> Option<u32> {
        *self.blocks.get(block.index())?
    }

    fn name_region(&mut self, ir: &Ir, region: Region, mut next: Counters) {
        let (mut stems, mut inner, mut isolated) = (Vec::new(), Vec::new(), Vec::new());
        for (position, &block) in ir.blocks(region).iter().enumerate() {
            self.blocks[block.index()] = Some(position as u32);
            for argument in ir.arguments(block) {
                self.values[argument.index()] = Some(match position {
                    0 => ValueName::Argument(advance(&mut next.argument)),
                    _ => ValueName::Number(advance(&mut next.number)),
                });
            }
            for op in ir.ops(block) {
                inner.extend_from_slice(ir.regions(op));
                isolated.extend(ir.nested(op).map(|_| op));
                if ir.results(op).len() == 0 {
                    continue;
                }
                let name = match self.names_constants.then(|| stem(ir, op)).flatten() {
                    Some(stem) if self.taken.insert(stem) => {
                        stems.push(stem);
                        ValueName::Constant(stem, None)
                    }
                    Some(stem) => ValueName::Constant(stem, Some(advance(&mut next.suffix))),
                    None => ValueName::Number(advance(&mut next.number)),
                };
                ir.results(op).for_each(|result| self.values[result.index()] = Some(name));
            }
        }
        self.has_named_constant |= !stems.is_empty();
        self.starts.extend(isolated.into_iter().map(|op| (op, next)));
        inner.into_iter().for_each(|region| limits::recurse(|| self.name_region(ir, region, next)));
        stems.iter().for_each(|stem| _ = self.taken.remove(stem));
    }
}

fn advance(counter: &mut u32) -> u32 {
    std::mem::replace(counter, *counter + 1)
}

fn stem(ir: &Ir, op: Op) -> Option<Stem> {
    ir.has(op, Traits::Constant).then(|| match ir.attr(op, "value") {
        Some(&Attr::Number(ty, bits)) if ty == Type::I1 => Stem::Bool(bits != 0),
        Some(number @ &Attr::Number(ty, _)) => number.as_int().map_or(Stem::Other, |value| Stem::Int(value, ty)),
        _ => Stem::Other,
    })
}
