//! How the passes leave their decisions in the IR for each other.

use tegula_dialects::gpu::Resources;
use tegula_dialects::{func, simt, tile};
use tegula_ir::limits::TILE_ELEMENTS;
use tegula_ir::{Attr, Definition, Ir, Op, Result, Type, Value};

use super::buffers::is_alias;
use crate::layout::{Input, LANE_BITS, Layout, Matrix, Shape};

/// On an op that has a buffer in shared memory: the buffer's first byte.
const OFFSET: &str = "simt.offset";

/// The most elements of one tile that a thread may hold. Each is a value of its own, so this bounds the code's size.
pub(super) const THREAD_ELEMENT_LIMIT: usize = 1024;

pub(super) fn shape_of(ty: Type) -> Shape {
    ty.shape().iter().filter(|_| ty.is_tensor()).map(|&size| size as u32).collect()
}

pub(super) fn with_layout(ty: Type, layout: &Layout) -> Type {
    simt::with_layout(ty, Input::ALL.map(|input| layout.bases(input).columns().collect()))
}

/// The layout of a tile, on a block of `warps`. A scalar is a tile with no axes, of which every thread has a copy.
pub(super) fn layout_of(ty: Type, warps: u32) -> Layout {
    match simt::layout(ty) {
        Some(bases) => Layout::new(shape_of(ty), |input| bases[input as usize].iter().copied().collect()),
        None => {
            Layout::distributed(shape_of(ty), Matrix::default(), Matrix::zero(LANE_BITS), Matrix::zero(warps.ilog2()))
        }
    }
}

pub(super) fn is_shared(ty: Type) -> bool {
    simt::layout(ty).is_some() && layout_of(ty, 1).is_shared()
}

pub(super) fn element_bytes(ty: Type) -> u32 {
    ty.element().bytes().unwrap_or(1) as u32
}

pub(super) fn offset(ir: &Ir, op: Op) -> Option<u32> {
    ir.attr(op, OFFSET)?.as_int()?.try_into().ok().filter(|&offset| offset < 1 << 30)
}

pub(super) fn set_offset(ir: &mut Ir, op: Op, offset: u32) {
    ir.set_attr(op, OFFSET, Attr::int(Type::I64, offset.into()));
}

/// Every value of the function that is a tensor, with the op that defines it.
pub(super) fn tiles(ir: &Ir) -> impl Iterator<Item = (Value, Op)> + '_ {
    let defined = move |op| {
        let blocks = ir.regions(op).iter().flat_map(|&region| ir.blocks(region));
        ir.results(op)
            .chain(blocks.flat_map(|&block| ir.arguments(block).iter().copied()))
            .map(move |value| (value, op))
    };
    let ops = std::iter::once(ir.root()).chain(ir.walk(ir.root()));
    ops.flat_map(defined).filter(|&(value, _)| ir.ty(value).is_tensor())
}

/// Refuses the tensors that are not tiles, or that no thread could be given.
pub(super) fn check_tiles(ir: &Ir) -> Result {
    for (value, op) in tiles(ir) {
        let (ty, element) = (ir.ty(value), ir.ty(value).element());
        let is_number =
            element.is_float() || (element.is_int() && matches!(element.width(), Some(1 | 8 | 16 | 32 | 64)));
        let has_size = ty.rank() > 0 && ty.element_count().is_some_and(|count| (1..=TILE_ELEMENTS).contains(&count));
        if !has_size || !(is_number || tile::pointee(element).is_some()) {
            return Err(ir.error(op, format!("{ty} is not a tile, so a GPU cannot hold it")));
        }
        if op == ir.root()
            && matches!(ir.definition(value), Definition::Argument(block, _) if block == ir.entry(ir.regions(op)[0]))
        {
            return Err(ir.error(op, format!("a GPU kernel takes numbers and pointers, not {ty}")));
        }
    }
    Ok(())
}

/// Refuses a tile that is too large for `warps`.
pub(super) fn check_size(ir: &Ir, op: Op, ty: Type, held: usize) -> Result {
    if held <= THREAD_ELEMENT_LIMIT {
        return Ok(());
    }
    let message = format!(
        "each thread would hold {held} elements of a {:?} tile, over the limit of {THREAD_ELEMENT_LIMIT}",
        ty.shape()
    );
    Err(ir.error(op, message).help("use smaller tiles, or more warps"))
}

/// The resources of a tile kernel whose layouts have been assigned, once they are found to be sound. Any other function
/// has none.
pub(super) fn laid_out(ir: &Ir) -> Result<Option<Resources>> {
    let Some(resources) = Resources::of(ir).filter(|_| ir.is::<func::Func>(ir.root())) else { return Ok(None) };
    check_tiles(ir)?;
    for (value, op) in tiles(ir) {
        let layout = layout_of(ir.ty(value), resources.warps);
        let fits = match layout.is_shared() {
            true => {
                ir.is::<simt::Convert>(op)
                    || ir.is::<simt::Slot>(op)
                    || ir.is::<tile::Transpose>(op)
                    || ir.is::<tile::Reshape>(op)
            }
            false => Some(resources.warps) == 1u32.checked_shl(layout.bases(Input::Warp).bits()),
        };
        if !fits || !layout.is_well_formed() {
            return Err(ir.error(op, format!("{} has no valid layout for {} warps", ir.ty(value), resources.warps)));
        }
        check_size(ir, op, ir.ty(value), layout.registers().len())?;
    }
    ir.walk(ir.root()).try_for_each(|op| check_buffers(ir, op))?;
    Ok(Some(resources))
}

/// Refuses an op whose buffer in shared memory could not be followed, or has no layout.
fn check_buffers(ir: &Ir, op: Op) -> Result {
    let is_handle =
        |ty| simt::ring_parts(ty).is_some() || simt::signal_count(ty).is_some() || tile::viewed(ty).is_some();
    let is_made = |value| {
        ir.defining_op(value)
            .is_some_and(|op| ir.is::<simt::Ring>(op) || ir.is::<simt::Signals>(op) || ir.is::<tile::View>(op))
    };
    let is_followed = |value| ir.info(op).dialect() == simt::DIALECT.name() && is_made(value);
    if let Some(&lost) = ir.operands(op).iter().find(|&&value| is_handle(ir.ty(value)) && !is_followed(value)) {
        return Err(ir.error(op, format!("on a GPU, `{}` cannot take this {}", ir.name(op), ir.ty(lost))));
    }
    let ring = ir.get::<simt::Ring>(op).and_then(|ring| simt::ring_parts(ring.result));
    if ring.is_some_and(|(_, tile)| !is_shared(tile) || !layout_of(tile, 1).is_well_formed()) {
        return Err(ir.error(op, "the tile of a ring needs a valid layout in shared memory"));
    }
    let moves =
        ir.results(op).any(|result| is_shared(ir.ty(result))) && !ir.is::<simt::Convert>(op) && !is_alias(ir, op);
    if moves {
        Err(ir.error(op, format!("in shared memory, `{}` must leave each element where it is", ir.name(op))))
    } else {
        Ok(())
    }
}
