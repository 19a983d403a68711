//! The ways to make IR smaller. None need keep its meaning, or even keep it valid.

use tegula_dialects::cf;
use tegula_ir::{Attr, Builder, Ir, Location, Op, Point, Registry, Traits, Type, Value};

use super::signature;

/// What takes the place of a value that is removed.
#[derive(Clone, Copy)]
pub(super) enum Filler {
    /// A new parameter, which can have any value that the old one had.
    Parameter,
    Constant(u8),
}

#[derive(Clone, Copy)]
pub(super) enum Edit {
    /// Removes an op whose results are not used.
    Erase,
    /// Removes an op, and fills in for its results.
    Replace(Filler),
    /// Removes an op, and uses one of its operands for its results.
    Bypass,
    /// Makes the function return an op's results, and removes all that follows it.
    ReturnEarly,
    /// Puts the ops of one of an op's regions in its place.
    Unwrap(Filler),
    /// Removes a value that a loop or a conditional carries.
    Uncarry(Filler),
    /// Always jumps to one successor, and removes the blocks that are left with no way in.
    Jump,
    /// Joins a block to the one before it, if that is its only way in.
    Merge,
    DropResult,
    DropParameter,
    DropAttribute,
}

/// The edits that tend to remove most come first.
pub(super) const EDITS: &[Edit] = &[
    Edit::Erase,
    Edit::Replace(Filler::Parameter),
    Edit::DropResult,
    Edit::DropParameter,
    Edit::Unwrap(Filler::Parameter),
    Edit::Jump,
    Edit::Merge,
    Edit::ReturnEarly,
    Edit::Bypass,
    Edit::Uncarry(Filler::Parameter),
    Edit::Replace(Filler::Constant(1)),
    Edit::Replace(Filler::Constant(0)),
    Edit::Unwrap(Filler::Constant(0)),
    Edit::Uncarry(Filler::Constant(1)),
    Edit::DropAttribute,
];

impl Edit {
    /// In how many ways the edit applies at `op`.
    pub(super) fn parts(self, ir: &Ir, op: Op) -> usize {
        let is_root = op == ir.root();
        let is_removable = !is_root && !ir.has(op, Traits::Terminator) && ir.successors(op).is_empty();
        let is_used = ir.results(op).any(|value| ir.is_used(value));
        let (applies, parts) = match self {
            Self::Erase => (is_removable && !is_used, 1),
            Self::Replace(Filler::Parameter) => (is_removable && ir.nested(op).is_none(), 1),
            Self::Replace(Filler::Constant(_)) => (is_removable && is_used && !ir.has(op, Traits::Constant), 1),
            Self::Bypass => (is_removable && is_used, ir.operands(op).len()),
            Self::ReturnEarly => (is_removable && is_used && signature::can_return_after(ir, op), 1),
            Self::Unwrap(_) => (is_removable, ir.regions(op).len()),
            Self::Uncarry(_) => (true, ir.channels(op).len()),
            Self::Jump => (ir.successors(op).len() > 1, ir.successors(op).len()),
            Self::Merge => (ir.is::<cf::Br>(op), 1),
            Self::DropResult => (is_root, signature::of(ir).1.len()),
            Self::DropParameter => (is_root, signature::of(ir).0.len()),
            Self::DropAttribute => (ir.nested(op).is_none(), ir.attrs(op).len()),
        };
        if applies { parts } else { 0 }
    }

    /// Gives nothing if it cannot be done, and the IR may then be half changed.
    pub(super) fn apply(self, registry: &Registry, ir: &mut Ir, op: Op, part: usize) -> Option<()> {
        let fill = |filler: Filler, ir: &mut Ir, ty| filler.make(registry, ir, op, ty);
        match self {
            Self::Erase => ir.erase(op),
            Self::Replace(filler) => replace(ir, op, |ir, _, ty| fill(filler, ir, ty))?,
            Self::Bypass => {
                let operand = ir.operands(op)[part];
                replace(ir, op, |ir, _, ty| {
                    (ir.ty(operand) == ty && ir.defining_op(operand) != Some(op)).then_some(operand)
                })?
            }
            Self::ReturnEarly => signature::return_after(ir, op),
            Self::Unwrap(filler) => unwrap(ir, op, part, |ir, ty| fill(filler, ir, ty))?,
            Self::Uncarry(filler) => {
                let channel = ir.channels(op).swap_remove(part);
                for &target in &channel.targets {
                    fill_in(ir, target, |ir, ty| fill(filler, ir, ty))?;
                }
                ir.erase_channels(&[channel]);
            }
            Self::Jump => jump(ir, op, part)?,
            Self::Merge => merge(ir, op)?,
            Self::DropResult => signature::drop_result(ir, part)?,
            Self::DropParameter => signature::drop_parameter(ir, part)?,
            Self::DropAttribute => ir.set_attr(op, ir.attrs(op)[part].0, None),
        }
        Some(())
    }
}

impl Filler {
    /// A value of type `ty` that `op` could use.
    fn make(self, registry: &Registry, ir: &mut Ir, op: Op, ty: Type) -> Option<Value> {
        let Self::Constant(number) = self else { return signature::add_parameter(ir, ty) };
        let attr = match ty.element() {
            _ if ty.is_memref() || ty.element_count().is_none() => return None,
            element if element.width().is_none_or(|width| width > 64) => return None,
            element if element.is_float() => Attr::float(ty, number.into()),
            _ => Attr::int(ty, number.into()),
        };
        let point = Point::Start(ir.parent_block(op)?);
        registry.materialize(&mut Builder::new(ir, point, Location::Unknown), &attr, ty)
    }
}

fn fill_in(ir: &mut Ir, value: Value, make: impl FnOnce(&mut Ir, Type) -> Option<Value>) -> Option<()> {
    if ir.is_used(value) {
        let filler = make(ir, ir.ty(value))?;
        ir.replace_uses(value, filler);
    }
    Some(())
}

/// Erases `op`, with what `make` gives for the position and type of each result that is used.
fn replace(ir: &mut Ir, op: Op, make: impl Fn(&mut Ir, usize, Type) -> Option<Value>) -> Option<()> {
    for (position, result) in ir.results(op).enumerate() {
        fill_in(ir, result, |ir, ty| make(ir, position, ty))?;
    }
    ir.erase(op);
    Some(())
}

fn unwrap(ir: &mut Ir, op: Op, region: usize, fill: impl Fn(&mut Ir, Type) -> Option<Value>) -> Option<()> {
    let &[block] = ir.blocks(ir.regions(op)[region]) else { return None };
    let terminator =
        ir.last_op(block).filter(|&last| ir.has(last, Traits::Terminator) || !ir.info(last).is_registered());
    let arguments = ir.types(ir.arguments(block)).into_iter().map(|ty| fill(ir, ty)).collect::<Option<Vec<_>>>()?;
    terminator.is_none_or(|last| ir.results(last).len() == 0 && ir.successors(last).is_empty()).then_some(())?;
    ir.inline_block(block, Point::Before(op), &arguments);
    let yielded = terminator.map_or_else(Vec::new, |last| ir.operands(last).to_vec());
    terminator.into_iter().for_each(|last| ir.erase(last));
    let is_fit = |ir: &Ir, value: Value, ty| ir.ty(value) == ty && ir.defining_op(value) != Some(op);
    replace(ir, op, |ir, position, ty| {
        yielded.get(position).copied().filter(|&value| is_fit(ir, value, ty)).or_else(|| fill(ir, ty))
    })
}

fn jump(ir: &mut Ir, op: Op, successor: usize) -> Option<()> {
    let (target, region) = (ir.successors(op)[successor], ir.parent_region(ir.parent_block(op)?)?);
    let arguments = ir.operands(op)[ir.as_branch(op)?.passed(successor)].to_vec();
    Builder::before(ir, op).build(cf::Br { target, arguments });
    ir.erase(op);

    let (mut is_reached, mut pending) = (vec![false; ir.block_capacity()], vec![ir.entry(region)]);
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut is_reached[block.index()], true) {
            pending.extend(ir.last_op(block).iter().flat_map(|&last| ir.successors(last)));
        }
    }
    let unreached: Vec<_> = ir.blocks(region).iter().copied().filter(|block| !is_reached[block.index()]).collect();
    ir.erase_blocks(&unreached);
    Some(())
}

fn merge(ir: &mut Ir, op: Op) -> Option<()> {
    let (cf::Br { target, arguments }, block) = (ir.get(op)?, ir.parent_block(op)?);
    let terminators = ir.blocks(ir.parent_region(block)?).iter().filter_map(|&other| ir.last_op(other));
    let ways_in = terminators.flat_map(|last| ir.successors(last)).filter(|&&other| other == target).count();
    (ways_in == 1 && target != block).then_some(())?;
    ir.erase(op);
    ir.inline_block(target, Point::End(block), &arguments);
    Some(())
}
