//! Turns a read into a load, with its boundary.
//!
//! `clamp` is a `min` and a `max` in the subscript, and `constant` is that and a `select`, so a schedule can cut a loop
//! where they stop mattering. Each is left out at an edge that the subscript cannot pass.

use tegula_dialects::affine::{self, Applied};
use tegula_dialects::arith::{self, Build as _, IntPredicate};
use tegula_dialects::graph::{Boundary, Load, Read};
use tegula_dialects::memref;
use tegula_ir::{Builder, Op, Value};
use tegula_loops::sets::Index;

use super::bounds::{Bounds, Subscript};
use super::nests::Buffer;
use super::unknowns::{Unknown, Unknowns};

/// A subscript of a load.
enum Place {
    Known(Index),
    /// One that no expression can spell, as when it needs a division by a dynamic size.
    Computed(Value),
}

/// Replaces `op`, whose source is in `buffer`.
pub(super) fn lower(b: &mut Builder, op: Op, read: &Read, buffer: &Buffer, bounds: &Bounds) {
    let (unknowns, shape) = (&bounds.unknowns, bounds.shapes.get(&read.source));
    let (mut places, mut margins) = (Vec::new(), Vec::new());
    let is_whole = b.def::<Load>(read.source).is_some();
    for (axis, subscript @ Subscript { index, is_low, is_high }) in bounds.reads[&op].iter().enumerate() {
        let Some(size) = shape.map(|shape| &shape[axis]).filter(|_| *is_low || *is_high) else {
            places.push(Place::Known(index.clone() - buffer.origin[axis].clone()));
            continue;
        };
        margins.extend(is_low.then(|| index.clone()));
        margins.extend(is_high.then(|| size.clone() - 1 - index.clone()));
        places.push(match read.boundary {
            // These read the whole axis, so the buffer starts at zero.
            Some(Boundary::Wrap) => wrap(b, unknowns, index, size),
            Some(Boundary::Mirror) => mirror(b, unknowns, index, size),
            // Only a wrong program is beyond an edge here, so either edge will do, for half the work of a clamp.
            None if is_whole && index.as_var().is_some_and(|var| matches!(unknowns.get(var), Unknown::Data(_))) => {
                let (place, last) = (unknowns.value(b, index), unknowns.value(b, &(size.clone() - 1)));
                Place::Computed(b.value(arith::MinUI::new(place, last)))
            }
            _ => Place::Known(clamp(subscript, size) - buffer.origin[axis].clone()),
        });
    }
    let mut element = load(b, unknowns, buffer.memref, &places);
    if let Some(fill) = read.fill {
        let zero = b.index(0);
        let mut inside = None;
        for margin in margins {
            let margin = unknowns.value(b, &margin);
            let holds = b.cmpi(IntPredicate::Sge, margin, zero);
            inside = Some(inside.map_or(holds, |others| b.andi(others, holds)));
        }
        element = inside.map_or(element, |inside| b.select(inside, element, fill));
    }
    b.replace(op, &[element]);
}

fn clamp(Subscript { index, is_low, is_high }: &Subscript, size: &Index) -> Index {
    let capped = if *is_high { Index::least([index.clone(), size.clone() - 1]) } else { index.clone() };
    if *is_low { Index::greatest([capped, 0.into()]) } else { capped }
}

fn wrap(b: &mut Builder, unknowns: &Unknowns, index: &Index, period: &Index) -> Place {
    if let Some(period) = period.as_constant() {
        return Place::Known(index.clone().modulo(period.max(1)));
    }
    let (index, period, zero) = (unknowns.value(b, index), unknowns.value(b, period), b.index(0));
    let remainder = b.value(arith::RemSI::new(index, period));
    let (is_negative, raised) = (b.cmpi(IntPredicate::Slt, remainder, zero), b.addi(remainder, period));
    Place::Computed(b.select(is_negative, raised, remainder))
}

fn mirror(b: &mut Builder, unknowns: &Unknowns, index: &Index, size: &Index) -> Place {
    let period = size.clone() * 2;
    match wrap(b, unknowns, index, &period) {
        Place::Known(turn) => Place::Known(Index::least([turn.clone(), period - 1 - turn])),
        Place::Computed(turn) => {
            let last = unknowns.value(b, &(period - 1));
            let back = b.subi(last, turn);
            Place::Computed(b.minsi(turn, back))
        }
    }
}

fn load(b: &mut Builder, unknowns: &Unknowns, memref: Value, places: &[Place]) -> Value {
    let as_affine = |place: &Place| match place {
        Place::Known(index) if unknowns.is_affine(index) => Some(index.clone()),
        _ => None,
    };
    if let Some(indices) = places.iter().map(as_affine).collect::<Option<Vec<_>>>() {
        let Applied { map, operands } = unknowns.applied(b, &indices);
        return b.value(affine::Load { memref, indices: operands, map });
    }
    let value = |place: &Place| match place {
        Place::Known(index) => unknowns.value(b, index),
        Place::Computed(value) => *value,
    };
    let indices: Vec<Value> = places.iter().map(value).collect();
    b.value(memref::Load::new(memref, &indices))
}
