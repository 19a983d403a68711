//! Carrying a scalar round a loop in place of a tile that only moves as a whole.
//!
//! ```text
//! for ... iter_args(%p = %tile) {              for ... iter_args(%moved = 0 : i64) {
//!   load %p                              =>      load (offset %tile, splat %moved)
//!   yield (offset %p, splat %step)               yield (%moved + extsi %step)
//! }                                            }
//! ```
//!
//! Inner ops go first. What one of them gives is then itself a tile moved by a scalar, so that increments in nested
//! loops and under conditions need no rule of their own.

use rustc_hash::FxHashMap;
use tegula_dialects::arith::{AddI, Build, Select, SubI};
use tegula_dialects::tile::{Offset, Splat, pointee};
use tegula_ir::limits::recurse;
use tegula_ir::{Builder, Channel, Definition, Ir, Op, Point, Result, Type, Use, Value, pass};

use super::elements::{Elements, folded, resize};
use crate::cleanup::dce;

/// Replaces each carried tile of pointers or integers that only advances uniformly by a fixed tile and a carried scalar.
#[pass("tile-sink-increments")]
pub(crate) fn sink_increments(ir: &mut Ir) -> Result {
    let carries_tile = |op| ir.channels(op).iter().any(|channel| amount_type(ir.ty(channel.targets[0])).is_some());
    if ir.walk(ir.root()).any(carries_tile) {
        Sinker::default().visit(ir, ir.root());
        dce(ir);
    }
    Ok(())
}

/// The type of the scalar that a tile is moved by. For pointers it is as wide as they are, so that sums are exact.
fn amount_type(tile: Type) -> Option<Type> {
    let element =
        Some(tile.element()).filter(|_| tile.is_tensor() && tile.rank() > 0 && tile.element_count() > Some(0))?;
    pointee(element).map(|_| Type::I64).or(element.is_int().then_some(element))
}

/// A tile that equals `root` with `amount` added to every element.
#[derive(Clone, Copy)]
struct Moved {
    root: Value,
    amount: Option<Value>,
}

/// The tile that everything in a channel is a move of.
#[derive(Clone, Copy, PartialEq)]
enum Root {
    Unreached,
    One(Value),
    Several,
}

impl Root {
    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unreached, only) | (only, Self::Unreached) => only,
            _ if self == other => self,
            _ => Self::Several,
        }
    }
}

#[derive(Default)]
struct Sinker {
    elements: Elements,
    moves: FxHashMap<Value, Moved>,
}

impl Sinker {
    fn moved(&self, tile: Value) -> Moved {
        self.moves.get(&tile).copied().unwrap_or(Moved { root: tile, amount: None })
    }

    fn passed(&self, ir: &Ir, source: Use) -> Moved {
        self.moved(ir.operands(source.op)[source.position])
    }

    fn visit(&mut self, ir: &mut Ir, op: Op) {
        let blocks = ir.regions(op).iter().flat_map(|&region| ir.blocks(region));
        for inner in blocks.flat_map(|&block| ir.ops(block)).collect::<Vec<_>>() {
            recurse(|| self.visit(ir, inner));
        }
        self.sink(ir, op);
        if let Some(moved) = self.as_move(&mut Builder::before(ir, op), op) {
            self.moves.insert(ir.result(op), moved);
        }
    }

    fn as_move(&mut self, b: &mut Builder, op: Op) -> Option<Moved> {
        let ty = amount_type(b.ty(b.results(op).next()?))?;
        if let Some(Select { condition, true_value, false_value, .. }) = b.get(op) {
            let (yes, no) = (self.moved(true_value), self.moved(false_value));
            let condition = self.elements.uniform(b, condition).filter(|_| yes.root == no.root)?;
            let [if_yes, if_no] = [yes, no].map(|arm| arm.amount.unwrap_or_else(|| b.zero(ty)));
            return Some(Moved { root: yes.root, amount: Some(b.select(condition, if_yes, if_no)) });
        }
        let (tile, step) = match *b.operands(op).to_vec() {
            [lhs, rhs] if b.is::<AddI>(op) && self.elements.uniform(b, rhs).is_none() => (rhs, lhs),
            [lhs, rhs] if b.is::<AddI>(op) || b.is::<SubI>(op) || b.is::<Offset>(op) => (lhs, rhs),
            _ => return None,
        };
        let (Moved { root, amount }, step) = (self.moved(tile), self.elements.uniform(b, step)?);
        let (amount, step) = (amount.unwrap_or_else(|| b.zero(ty)), resize(b, step, ty));
        let amount = folded(b, |b| if b.is::<SubI>(op) { b.subi(amount, step) } else { b.addi(amount, step) });
        Some(Moved { root, amount: Some(amount) })
    }

    /// Makes each channel of `op` that has one root carry just the amount.
    fn sink(&mut self, ir: &mut Ir, op: Op) {
        let mut channels = ir.channels(op);
        channels.retain(|channel| amount_type(ir.ty(channel.targets[0])).is_some());
        let mut sources = Vec::new();
        let mut targets = Vec::new();
        for (channel, root) in channels.iter().zip(self.roots(ir, op, &channels)) {
            let Root::One(root) = root else { continue };
            sources.extend(channel.sources.iter().map(|&source| (source, root, self.passed(ir, source))));
            targets.extend(channel.targets.iter().map(|&target| (target, root)));
        }
        for (target, root) in targets {
            self.rebuild(ir, op, target, root);
        }
        for (source, root, moved) in sources {
            let ty = amount_type(ir.ty(root)).expect("only such channels were kept");
            let b = &mut Builder::before(ir, source.op);
            let mut amount = moved.amount.unwrap_or_else(|| b.zero(ty));
            if moved.root != root {
                amount = folded(b, |b| b.addi(moved.root, amount));
            }
            b.set_operand(source.op, source.position, amount);
        }
    }

    /// The root of each channel. Channels may feed each other, as the two halves of an `scf.while` do.
    fn roots(&self, ir: &Ir, op: Op, channels: &[Channel]) -> Vec<Root> {
        let numbered = || channels.iter().enumerate();
        let owners: FxHashMap<Value, usize> =
            numbered().flat_map(|(at, channel)| channel.targets.iter().map(move |&target| (target, at))).collect();
        let (mut pending, mut fed) = (Vec::new(), vec![Vec::new(); channels.len()]);
        for (at, channel) in numbered() {
            for root in channel.sources.iter().map(|&source| self.passed(ir, source).root) {
                match owners.get(&root) {
                    Some(&owner) => fed[owner].push(at),
                    None if ir.is_defined_inside(root, op) => pending.push((at, Root::Several)),
                    None => pending.push((at, Root::One(root))),
                }
            }
        }
        let mut roots = vec![Root::Unreached; channels.len()];
        while let Some((at, root)) = pending.pop() {
            let joined = roots[at].join(root);
            if std::mem::replace(&mut roots[at], joined) != joined {
                pending.extend(fed[at].iter().map(|&next| (next, joined)));
            }
        }
        roots
    }

    /// Turns `target` into a scalar, and gives its users `root` moved by that.
    fn rebuild(&mut self, ir: &mut Ir, op: Op, target: Value, root: Value) {
        let (tile_type, uses) = (ir.ty(target), ir.uses(target).collect::<Vec<_>>());
        let ty = amount_type(tile_type).expect("only such channels were kept");
        ir.set_type(target, ty);
        let b = &mut Builder::after(ir, op);
        if let Definition::Argument(block, _) = b.definition(target) {
            b.seek(Point::Start(block));
        }
        let offset = b.value(Splat { value: target, result: tile_type.with_element(ty) });
        let tile =
            if ty == tile_type.element() { b.addi(root, offset) } else { b.value(Offset { pointer: root, offset }) };
        uses.into_iter().for_each(|used| b.set_operand(used.op, used.position, tile));
        self.moves.insert(tile, Moved { root, amount: Some(target) });
    }
}
