//! Views as tensor maps, which the host builds from a launch's arguments.
//!
//! A map's axes are the view's, in the order that the tile's [panels](Panels) store them. One copy moves a *box*, which is
//! as wide as a panel and at most 256 long, so a 512x128 tile of `f16` takes four boxes of 256x64.
//!
//! The host cannot know a base that moves with the program, as that of one head of attention does. Such a map starts at
//! the pointer parameter, and has two more axes on which the kernel spells out the distance from it, in 16-byte steps.

use tegula_dialects::arith;
use tegula_dialects::gpu::{Formula, Operator, TensorMap};
use tegula_dialects::tile::{self, View};
use tegula_ir::{Definition, Ir, Type, Value};

use super::encoding::{element_bytes, is_shared, layout_of};
use crate::analysis::BlockFacts;
use crate::layout::Panels;

const BOX_LIMIT: u32 = 256;
const RANK_LIMIT: usize = 5;

/// The most ops that a formula repeats on the host.
const FORMULA_OPS: u32 = 64;

/// The bits of a moving base's distance, in bytes, that each of the two axes holds: the lowest, and how many. Addresses
/// wrap at 64 bits, so the distance may be negative.
pub(super) const DISTANCE_FIELDS: [(u32, u32); 2] = [(4, 30), (34, 30)];

/// How bulk copies move one tile of a view.
pub(super) struct Mapped {
    pub(super) map: TensorMap,
    /// The view's axis for each of the map's, but those for a moving base.
    pub(super) axes: Vec<usize>,
    /// The parameter that the base's distance counts from, if it moves.
    pub(super) origin: Option<Value>,
    /// For each box in the order that they are stored, where it starts in the tile along each of `axes`.
    pub(super) corners: Vec<Vec<u32>>,
}

impl Mapped {
    /// The way to move the shared `tile` to or from `view`, if there is one. It takes alignment for granted.
    pub(super) fn new(ir: &Ir, view: &View, tile: Type) -> Option<Self> {
        let (layout, bytes) = (is_shared(tile).then(|| layout_of(tile, 1))?, element_bytes(tile));
        let (Panels { order: axes, row_bytes }, sizes) = (Panels::of(&layout, bytes)?, layout.shape().sizes());
        // A box would fill the padding from beyond the tile.
        if !sizes.iter().all(|size| size.is_power_of_two()) || ir.constant_int(view.strides[axes[0]]) != Some(1) {
            return None;
        }
        let (base, offset) = locate(ir, view.base, bytes)?;
        let formula = |value| formula(ir, value, &mut { FORMULA_OPS });
        let stride = |&axis: &usize| Some(scaled(formula(view.strides[axis])?, bytes));
        let (box_sizes, corners) = boxes(&axes.iter().map(|&axis| sizes[axis]).collect::<Vec<_>>(), row_bytes / bytes);
        let mut map = TensorMap {
            base: parameter(ir, base)?,
            offset: offset.clone().unwrap_or(Formula::Constant(0)),
            element_bytes: bytes,
            sizes: axes.iter().map(|&axis| formula(view.shape[axis])).collect::<Option<_>>()?,
            strides: axes[1..].iter().map(stride).collect::<Option<_>>()?,
            box_sizes,
            swizzle: row_bytes,
        };
        for (lowest, bits) in DISTANCE_FIELDS.into_iter().filter(|_| offset.is_none()) {
            map.sizes.push(Formula::Constant(1 << bits));
            map.strides.push(Formula::Constant(1 << lowest));
            map.box_sizes.push(1);
        }
        let is_beyond =
            |formula: &Formula, least, most| matches!(*formula, Formula::Constant(x) if x < least || x > most);
        let is_encodable = map.sizes.len() <= RANK_LIMIT
            && !map.sizes.iter().any(|size| is_beyond(size, 1, TensorMap::SIZE_LIMIT))
            && !map.strides.iter().any(|stride| is_beyond(stride, 1, (1 << 40) - 1));
        is_encodable.then(|| Self { map, axes, origin: offset.is_none().then_some(base), corners })
    }

    /// Whether the base, the strides and the start of each box are sure to be multiples of 16 bytes.
    pub(super) fn is_aligned(&self, facts: &BlockFacts, view: &View, offsets: &[Value]) -> bool {
        let is_aligned = |pointer| facts.of(pointer).divisibility() >= View::ALIGNMENT.into();
        let is_promised = |axis| view.aligned && axis + 1 < offsets.len();
        (view.aligned || is_aligned(view.base))
            && self.origin.is_none_or(is_aligned)
            && self.axes[1..].iter().all(|&axis| is_promised(axis) || self.is_whole(facts, view.strides[axis]))
            && self.is_whole(facts, offsets[self.axes[0]])
    }

    /// Whether a count of elements is sure to be a multiple of 16 bytes.
    pub(super) fn is_whole(&self, facts: &BlockFacts, elements: Value) -> bool {
        facts.of(elements).divisibility() >= (View::ALIGNMENT / self.map.element_bytes).into()
    }
}

/// The sizes of a box, and the corner of each, for a tile of `sizes` in panels of `width`.
fn boxes(sizes: &[u32], width: u32) -> (Vec<u32>, Vec<Vec<u32>>) {
    // A box is dense, so it cannot go on to another axis from one that it does not cover.
    let is_reached = |axis: usize| sizes[1..axis].iter().all(|&size| size <= BOX_LIMIT);
    let outer = (1..sizes.len()).map(|axis| if is_reached(axis) { sizes[axis].min(BOX_LIMIT) } else { 1 });
    let box_sizes: Vec<u32> = std::iter::once(width).chain(outer).collect();
    let count = sizes.iter().product::<u32>() / box_sizes.iter().product::<u32>();
    let corner = |mut number: u32| {
        let mut corner = vec![0; sizes.len()];
        for axis in (1..sizes.len()).chain([0]) {
            let along = sizes[axis] / box_sizes[axis];
            (corner[axis], number) = (number % along * box_sizes[axis], number / along);
        }
        corner
    };
    let corners = (0..count).map(corner).collect();
    (box_sizes, corners)
}

/// The pointer that `base` is an offset from, and that offset in bytes if the host can work it out.
fn locate(ir: &Ir, mut base: Value, bytes: u32) -> Option<(Value, Option<Formula>)> {
    let (mut elements, mut budget) = (Some(Formula::Constant(0)), FORMULA_OPS);
    while let Some(tile::Offset { pointer, offset }) = ir.def(base) {
        let step = formula(ir, offset, &mut budget);
        elements = elements.zip(step).map(|(so_far, step)| match so_far {
            Formula::Constant(0) => step,
            _ => Formula::binary(Operator::Add, so_far, step),
        });
        base = pointer;
    }
    parameter(ir, base).map(|_| (base, elements.map(|elements| scaled(elements, bytes))))
}

fn scaled(elements: Formula, bytes: u32) -> Formula {
    Formula::binary(Operator::Mul, elements, Formula::Constant(bytes.into()))
}

fn parameter(ir: &Ir, value: Value) -> Option<usize> {
    let Definition::Argument(block, position) = ir.definition(value) else { return None };
    (block == ir.entry(ir.function_body()?)).then_some(position as usize)
}

/// An integer with its sign extended, if it follows from the kernel's parameters by at most `budget` ops.
fn formula(ir: &Ir, value: Value, budget: &mut u32) -> Option<Formula> {
    *budget = budget.checked_sub(1)?;
    let width = Some(ir.ty(value).width().unwrap_or(64)).filter(|width| (2..=64).contains(width))?;
    if let Some(known) = ir.constant_int(value).map(Formula::Constant).or(parameter(ir, value).map(Formula::Parameter))
    {
        return Some(known);
    }
    let op = ir.defining_op(value)?;
    macro_rules! is {
        ($($name:ident)|+) => { $(ir.is::<arith::$name>(op))||+ };
    }
    let mut operand = |position: usize| formula(ir, *ir.operands(op).get(position)?, budget);
    let lhs = operand(0)?;
    let (operator, rhs) = match () {
        () if is!(ExtSI) => return Some(lhs),
        () if is!(TruncI | IndexCast) => return Some(Formula::Wrap(width, Box::new(lhs))),
        () if is!(ExtUI) => (Operator::And, Formula::Constant(i64::MAX >> (63 - ir.ty(ir.operands(op)[0]).width()?))),
        () if is!(ShLI) => {
            let places = ir.constant_int(ir.operands(op)[1])?.try_into().ok()?;
            (Operator::Mul, Formula::Constant(1i64.checked_shl(places)?))
        }
        () if is!(AddI) => (Operator::Add, operand(1)?),
        () if is!(SubI) => (Operator::Sub, operand(1)?),
        () if is!(MulI) => (Operator::Mul, operand(1)?),
        () if is!(DivSI) => (Operator::Div, operand(1)?),
        () if is!(MinSI) => (Operator::Min, operand(1)?),
        () if is!(MaxSI) => (Operator::Max, operand(1)?),
        () if is!(AndI) => (Operator::And, operand(1)?),
        () => return None,
    };
    let whole = Formula::binary(operator, lhs, rhs);
    Some(if width == 64 { whole } else { Formula::Wrap(width, Box::new(whole)) })
}
