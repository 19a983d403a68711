//! Views as tiles of pointers.
//!
//! Along each axis, a tile's places are `offset + range`. They give the pointers when scaled by the strides, and the
//! mask when held against the view's shape. What an `aligned` view promises is put on its base and strides, where the
//! analysis finds it.

use tegula_dialects::arith::{Build, IntPredicate};
use tegula_dialects::simt::{BulkRead, BulkWrite, Hint, Window};
use tegula_dialects::tile::{self, Broadcast, Load, Offset, Range, Read, Reshape, Splat, Store, View, Write};
use tegula_ir::{Builder, Ir, Op, Result, Type, Value, pass};

use super::encoding::element_bytes;

/// Rewrites reads and writes of views as masked loads and stores through tiles of pointers.
#[pass("tile-expand-views")]
pub(super) fn expand_views(
    ir: &mut Ir,
    /// Whether the pointers remember their views, so that `simt-pipeline` can use bulk copies.
    #[default(false)]
    windows: bool,
) -> Result {
    let windows = windows && ir.attr(ir.root(), super::NO_BULK_COPIES).is_none();
    for op in ir.all_ops() {
        let b = &mut Builder::before(ir, op);
        if let Some(Read { view, offsets, padding, result }) = b.get(op) {
            let (pointers, mask) = locate(b, op, view, &offsets, result.shape(), windows)?;
            let other = padding.map(|padding| splat(b, padding, result.shape()));
            let loaded = b.value(Load::new(pointers, Some(mask), other));
            b.replace(op, &[loaded]);
        } else if let Some(Write { view, offsets, value }) = b.get(op) {
            let shape = b.ty(value).shape();
            let (pointers, mask) = locate(b, op, view, &offsets, shape, windows)?;
            b.build(Store::new(pointers, value, Some(mask)));
            b.erase(op);
        }
    }
    for op in ir.all::<View>() {
        // A kernel that has been through the pipeline before has bulk copies already.
        let keeps_view = |user| ir.is::<Window>(user) || ir.is::<BulkRead>(user) || ir.is::<BulkWrite>(user);
        if let Some(user) = ir.users(ir.result(op)).find(|&user| !keeps_view(user)) {
            return Err(ir.error(user, format!("`{}` cannot take a view: only reads and writes can", ir.name(user))));
        } else if ir.is_dead(op) {
            ir.erase(op);
        }
    }
    Ok(())
}

/// The pointers of the tile of `shape` at `offsets`, and the mask of those that are inside the view.
fn locate(
    b: &mut Builder,
    op: Op,
    whole: Value,
    offsets: &[Value],
    shape: &[i64],
    has_window: bool,
) -> Result<(Value, Value)> {
    let Some(view) = b.def::<View>(whole).map(|view| with_promises(b, view)) else {
        return Err(b.error(op, "the view must come straight from a `tile.view`, and not through control flow"));
    };
    let (mut pointer, mut mask) = (splat(b, view.base, shape), None);
    for (axis, &length) in shape.iter().enumerate() {
        let zero = b.zero(Type::I64);
        let size = b.maxsi(view.shape[axis], zero);
        let [start, size, stride] = [offsets[axis], size, view.strides[axis]].map(|scalar| splat(b, scalar, &[length]));
        let steps = b.value(Range::new(length, Type::I64));
        let places = b.addi(start, steps);
        // As an unsigned number, a negative place is beyond every size.
        let (inside, distance) = (b.cmpi(IntPredicate::Ult, places, size), b.muli(places, stride));
        let [inside, offset] = [inside, distance].map(|line| spread(b, line, axis, shape));
        pointer = b.value(Offset { pointer, offset });
        mask = Some(mask.map_or(inside, |earlier| b.andi(earlier, inside)));
    }
    if has_window {
        pointer = b.value(Window { pointer, view: whole, offsets: offsets.to_vec() });
    }
    Ok((pointer, mask.expect("a tile has an axis")))
}

fn with_promises(b: &mut Builder, mut view: View) -> View {
    if view.aligned {
        let bytes = tile::viewed(view.result).map_or(1, |(element, _)| element_bytes(element));
        let multiple = |value, divisor: u32| Hint { divisibility: Some(vec![divisor.into()]), ..Hint::new(value) };
        view.base = b.value(multiple(view.base, View::ALIGNMENT));
        for stride in view.strides.iter_mut().rev().skip(1) {
            let promised = b.value(multiple(*stride, View::ALIGNMENT / bytes));
            // Dense rows are as long as their stride, so their masks cut no vector.
            view.shape.iter_mut().filter(|size| *size == stride).for_each(|size| *size = promised);
            *stride = promised;
        }
    }
    view
}

fn splat(b: &mut Builder, scalar: Value, shape: &[i64]) -> Value {
    b.value(Splat { value: scalar, result: tile::shaped(shape, b.ty(scalar)) })
}

/// Lays `line` along `axis` of `shape`, and repeats it along the others.
fn spread(b: &mut Builder, line: Value, axis: usize, shape: &[i64]) -> Value {
    let thin: Vec<i64> = (0..shape.len()).map(|own| if own == axis { shape[own] } else { 1 }).collect();
    let line = if shape.len() == 1 { line } else { b.value(Reshape::new(b, line, &thin)) };
    if thin == shape { line } else { b.value(Broadcast::new(b, line, shape)) }
}
