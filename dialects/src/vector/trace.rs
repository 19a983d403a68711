//! Simplifying chains of ops that only move lanes.
//!
//! Each lane of a result is followed back through the ops that [move](Moves) it. If at some depth the lanes are what
//! one op would give, that op replaces the chain. So one rule covers, among many others:
//!
//! ```text
//! transpose(transpose(v))                        => v
//! extract(shape_cast(from_elements(a, b)))       => a
//! insert(b, insert(a, v, 0), 1)                  => from_elements(a, b)
//! extract_strided_slice(insert_strided_slice(p)) => p
//! ```

use rustc_hash::FxHashMap;
use tegula_ir::{Attr, Ir, Match, Rewrite, Type, Value};

use super::create::can_broadcast;
use super::moves::{Lane, Moves};
use super::shape::{lanes, unravel};
use super::{Broadcast, ConstantMask, Extract, ExtractStridedSlice, FromElements, Insert, InsertStridedSlice};
use super::{Interleave, List, ShapeCast, Shuffle, ToElements, Transpose};
use crate::arith::Constant;
use crate::ub::Poison;

/// The most lanes that are followed, and the most ops that they are followed through. They keep the work linear.
const MOST_LANES: usize = 256;
const MOST_STEPS: usize = 32;

/// Whether positions in the type are known, and safe to compute with.
fn is_traceable(ty: Type) -> bool {
    !ty.is_vector() || ty.element_count().is_some_and(|count| u32::try_from(count).is_ok())
}

/// One result of a `vector.to_elements`.
struct Element(Lane);

impl Moves for Element {
    fn origin(&self, _: &Ir, _: usize) -> Option<Lane> {
        Some(self.0)
    }
}

fn mover(ir: &Ir, value: Value) -> Option<Box<dyn Moves>> {
    fn boxed(op: Option<impl Moves + 'static>) -> Option<Box<dyn Moves>> {
        Some(Box::new(op?))
    }
    let op = ir.defining_op(value)?;
    let element = || {
        let source = *ir.operands(op).first().filter(|_| ir.is::<ToElements>(op))?;
        Some(Element((source, ir.results(op).take(MOST_LANES).position(|result| result == value)?)))
    };
    let mover = boxed(ir.get::<Extract>(op).filter(|op| op.indices.is_empty()))
        .or_else(|| boxed(ir.get::<Insert>(op).filter(|op| op.indices.is_empty())))
        .or_else(|| boxed(ir.get::<Broadcast>(op)))
        .or_else(|| boxed(ir.get::<ShapeCast>(op)))
        .or_else(|| boxed(ir.get::<Shuffle>(op)))
        .or_else(|| boxed(ir.get::<Transpose>(op)))
        .or_else(|| boxed(ir.get::<Interleave>(op)))
        .or_else(|| boxed(ir.get::<FromElements>(op)))
        .or_else(|| boxed(ir.get::<ExtractStridedSlice>(op)))
        .or_else(|| boxed(ir.get::<InsertStridedSlice>(op)))
        .or_else(|| boxed(element()))?;
    ir.operands(op).iter().chain([&value]).all(|&value| is_traceable(ir.ty(value))).then_some(mover)
}

/// Follows each lane back through one op, and says whether any moved. A lane that is poison becomes nothing.
fn step(ir: &Ir, origins: &mut [Option<Lane>]) -> bool {
    let (mut movers, mut has_moved) = (FxHashMap::default(), false);
    for origin in origins {
        let Some((value, lane)) = *origin else { continue };
        if let Some(mover) = movers.entry(value).or_insert_with(|| mover(ir, value)) {
            *origin = mover.origin(ir, lane).filter(|&(source, _)| ir.def::<Poison>(source).is_none());
            has_moved = true;
        }
    }
    has_moved
}

/// What a chain can be replaced with.
enum Shortcut {
    Value(Value),
    Poison,
    Constant(Attr),
    ShapeCast(ShapeCast),
    Broadcast(Broadcast),
    Extract(Extract),
    Slice(ExtractStridedSlice),
    Elements(FromElements),
}

fn constant_bits(ir: &Ir, (value, lane): Lane) -> Option<u64> {
    if let Some(ConstantMask { bounds, result }) = ir.def(value) {
        let point = unravel(lane, result.shape());
        return Some(u64::from(bounds[0] > 0 && point.iter().zip(&bounds).all(|(index, bound)| index < bound)));
    }
    match ir.constant(value).filter(|_| ir.ty(value).is_computable())? {
        Attr::Dense(_, elements) if elements.len() > 1 => Some(elements[lane]),
        splat => splat.as_bits(),
    }
}

/// The constant with these lanes, where a poison lane may be anything.
fn as_constant(ir: &Ir, origins: &[Option<Lane>], ty: Type) -> Option<Shortcut> {
    let Some(&first) = origins.iter().flatten().next() else { return Some(Shortcut::Poison) };
    let bits: Vec<u64> = origins.iter().map(|lane| constant_bits(ir, lane.unwrap_or(first))).collect::<Option<_>>()?;
    Some(Shortcut::Constant(if ty.is_vector() { Attr::dense(ty, &bits) } else { Attr::bits(ty, bits[0]) }))
}

/// The op of one operand, or the value itself, that gives these lanes.
fn as_view(ir: &Ir, origins: &[Option<Lane>], result: Type) -> Option<Shortcut> {
    let (source, start) = origins[0]?;
    origins.iter().flatten().all(|origin| origin.0 == source).then_some(())?;
    let (ty, gives) = (ir.ty(source), |op: &dyn Moves| {
        origins.iter().enumerate().all(|(lane, &origin)| origin.is_none() || origin == op.origin(ir, lane))
    });
    let (cast, broadcast) = (ShapeCast { source, result }, Broadcast { source, result });
    let is_whole = lanes(ty.shape()) == origins.len() && gives(&cast);
    if is_whole && ty == result {
        return Some(Shortcut::Value(source));
    } else if can_broadcast(ty, result) && gives(&broadcast) {
        return Some(Shortcut::Broadcast(broadcast));
    } else if is_whole && ty.is_vector() && result.is_vector() {
        return Some(Shortcut::ShapeCast(cast));
    }
    let (corner, outer) =
        (unravel(start, ty.shape()), ty.rank().checked_sub(result.rank()).filter(|_| ty.is_vector())?);
    let extract = Extract::at(ir, source, &corner[..outer]);
    if extract.result == result && gives(&extract) {
        return Some(Shortcut::Extract(extract));
    }
    let fits = (0..result.rank()).all(|axis| corner[axis] + result.shape()[axis] <= ty.shape()[axis]);
    let [offsets, sizes, strides] = [corner.to_vec(), result.shape().to_vec(), vec![1; ty.rank()]].map(List);
    let slice = ExtractStridedSlice { source, offsets, sizes, strides, result };
    (outer == 0 && ty.rank() > 0 && fits && gives(&slice)).then_some(Shortcut::Slice(slice))
}

fn as_elements(ir: &Ir, origins: &[Option<Lane>], result: Type) -> Option<Shortcut> {
    let scalar = |origin: &Option<Lane>| origin.map(|lane| lane.0).filter(|&value| !ir.ty(value).is_vector());
    let elements = origins.iter().map(scalar).collect::<Option<_>>()?;
    Some(Shortcut::Elements(FromElements { elements, result }))
}

fn shortcut(ir: &Ir, value: Value) -> Option<Shortcut> {
    let (ty, op) = (ir.ty(value), ir.defining_op(value)?);
    let count = ty.element_count().filter(|&count| count <= MOST_LANES)?;
    let (mut origins, mut best): (Vec<_>, _) = ((0..count).map(|lane| Some((value, lane))).collect(), None);
    for depth in 0..MOST_STEPS {
        if !step(ir, &mut origins) {
            break;
        }
        if let constant @ Some(_) = as_constant(ir, &origins, ty) {
            return constant;
        }
        // To replace an op with another on the same operand would be no progress.
        let is_progress = |view: &Shortcut| depth > 0 || matches!(view, Shortcut::Value(_));
        let elements = || (depth > 0 && ir.is::<Insert>(op)).then(|| as_elements(ir, &origins, ty)).flatten();
        match as_view(ir, &origins, ty).filter(is_progress).or_else(elements) {
            found @ Some(Shortcut::Value(_)) => return found,
            found => best = found.or(best),
        }
    }
    best
}

/// Replaces an op that moves lanes, and those before it, with one op or none.
pub(super) fn shorten(m: Match) -> Rewrite {
    match shortcut(&m, m.result())? {
        Shortcut::Value(value) => m.replace(&[value]),
        Shortcut::Poison => {
            let poison = Poison::new(m.ty(m.result()));
            m.replace_with(poison)
        }
        Shortcut::Constant(value) => m.replace_with(Constant { value }),
        Shortcut::ShapeCast(op) => m.replace_with(op),
        Shortcut::Broadcast(op) => m.replace_with(op),
        Shortcut::Extract(op) => m.replace_with(op),
        Shortcut::Slice(op) => m.replace_with(op),
        Shortcut::Elements(op) => m.replace_with(op),
    }
}

/// Replaces a `vector.to_elements` whose lanes all come from scalars with those scalars.
pub(super) fn find_elements(m: Match, op: &ToElements) -> Rewrite {
    m.require(op.elements.len() <= MOST_LANES)?;
    let mut origins: Vec<_> = (0..op.elements.len()).map(|lane| Some((op.source, lane))).collect();
    let found =
        (0..MOST_STEPS).find_map(|_| step(&m, &mut origins).then(|| as_elements(&m, &origins, m.ty(op.source)))?);
    let Shortcut::Elements(FromElements { elements, .. }) = found? else { return None };
    m.replace(&elements)
}
