//! The pass that puts strides and bounds together.

use tegula_dialects::arith::Build;
use tegula_dialects::tile::{Load, Read, Store, View, Write};
use tegula_ir::{Builder, Ir, Op, Result, Type, Value, pass};

use super::bounds::{Bounds, Interval, Masks};
use super::elements::{folded, resize};
use super::strides::{Fit, Stride, Strides};
use crate::cleanup::dce;

/// Turns loads and stores through tiles of pointers into reads and writes of views.
///
/// The addresses must have a stride along each axis, and the mask must be a box. Any other access is left as it is.
/// Where 32-bit offsets may wrap, neighbouring active elements are taken to be less than 2^31 elements apart.
#[pass("tile-infer-views")]
pub(crate) fn infer_views(ir: &mut Ir) -> Result {
    let mut accesses = ir.all_ops();
    accesses.retain(|&op| (ir.is::<Load>(op) || ir.is::<Store>(op)) && ir.ty(ir.operands(op)[0]).is_tensor());
    if accesses.is_empty() {
        return Ok(());
    }
    let mut inference = Inference { strides: Strides::new(ir), masks: Masks::default() };
    let views = accesses.into_iter().filter_map(|op| Some((op, inference.access(&mut Builder::before(ir, op), op)?)));
    // Loads are replaced last, so that every tile that is looked at is one that the analysis has seen.
    for (old, new) in views.collect::<Vec<_>>() {
        ir.replace(old, &ir.results(new).to_vec());
    }
    dce(ir);
    Ok(())
}

struct Inference {
    strides: Strides,
    masks: Masks,
}

impl Inference {
    /// Builds the read or write that does what `op` does, if there is one.
    fn access(&mut self, b: &mut Builder, op: Op) -> Option<Op> {
        if let Some(Load { pointer, mask, other, volatile: false, ordering: None }) = b.get(op) {
            let padding = other.map_or(Some(None), |other| self.strides.elements.uniform(b, other).map(Some))?;
            let strides = self.strides(b, pointer)?;
            let (view, offsets) = self.view(b, pointer, strides, mask)?;
            let result = b.ty(b.result(op));
            return Some(b.build(Read { view, offsets, padding, result }));
        }
        let Store { pointer, value, mask, ordering: None } = b.get(op)? else { return None };
        let strides = self.strides(b, pointer)?;
        let mut axes = strides.iter().zip(b.ty(pointer).shape());
        if axes.any(|(&stride, &size)| size > 1 && b.constant_int(stride) == Some(0)) {
            return None;
        }
        let (view, offsets) = self.view(b, pointer, strides, mask)?;
        Some(b.build(Write { view, offsets, value }))
    }

    /// The distance between active neighbours along each axis. Being under 2^31, it is told by its low 32 bits.
    fn strides(&mut self, b: &mut Builder, pointer: Value) -> Option<Vec<Value>> {
        let strides = self.strides.of(b, pointer)?;
        let distance = |Stride { value, fit }| {
            let low = if fit == Fit::Low32 { resize(b, value, Type::I32) } else { value };
            resize(b, low, Type::I64)
        };
        Some(strides.into_iter().map(distance).collect())
    }

    /// A view of just the active elements, and where the tile lies in it.
    ///
    /// It starts at the first active element, since the address of an inactive one may have wrapped to anywhere.
    fn view(
        &mut self,
        b: &mut Builder,
        pointer: Value,
        strides: Vec<Value>,
        mask: Option<Value>,
    ) -> Option<(Value, Vec<Value>)> {
        let sizes = b.ty(pointer).shape();
        let Bounds { axes, condition } = match mask {
            Some(mask) => self.masks.bounds(b, &mut self.strides, mask)?,
            None => Bounds::whole(sizes.len()),
        };
        let base = self.strides.elements.at(b, pointer, axes.iter().map(|axis| axis.start).collect())?;
        let zero = b.zero(Type::I64);
        let place = |(&Interval { start, end }, &size): (&Interval, &i64)| {
            let end = end.unwrap_or_else(|| b.int(Type::I64, size));
            let Some(start) = start else { return (end, zero) };
            let end = folded(b, |b| b.maxsi(end, start));
            (folded(b, |b| b.subi(end, start)), folded(b, |b| b.subi(zero, start)))
        };
        let (mut shape, offsets): (Vec<_>, Vec<_>) = axes.iter().zip(sizes).map(place).unzip();
        if let Some(condition) = condition {
            // Emptying an axis that has a bound anyway keeps the others visibly whole.
            let axis = axes.iter().position(|axis| axis.start.or(axis.end).is_some()).unwrap_or(0);
            shape[axis] = folded(b, |b| b.select(condition, shape[axis], zero));
        }
        let view = View::new(b, base, shape, strides);
        Some((b.value(view), offsets))
    }
}
