//! Single elements of a tile, computed by the tile's own arithmetic on scalars.
//!
//! A scalar is built on demand, just before the op that makes its tile. So it is there wherever the tile is, and stays
//! out of the loops that the tile is out of. One that turns out not to be needed is left for `dce`.

use rustc_hash::FxHashMap;
use tegula_dialects::arith::{Build, Constant};
use tegula_dialects::tile::{Range, Splat};
use tegula_ir::limits::recurse;
use tegula_ir::{Attr, Builder, Folded, Ir, Op, Traits, Type, Value};

use crate::analysis::AxisMap;

/// The most ops that are repeated for one element other than the first, which keeps long chains from taking square time.
const MOST_REPEATED: usize = 512;

/// A position in a tile: an `i64` for each axis, or nothing for zero.
pub(super) type Index = Vec<Option<Value>>;

/// The scalars that have been built so far.
#[derive(Default)]
pub(super) struct Elements {
    uniform: FxHashMap<Value, Option<Value>>,
    first: FxHashMap<Value, Option<Value>>,
}

impl Elements {
    /// The scalar that every element of `tile` equals, if the way it is made shows one. A scalar is its own.
    pub fn uniform(&mut self, ir: &mut Ir, tile: Value) -> Option<Value> {
        if !ir.ty(tile).is_tensor() {
            return Some(tile);
        }
        if let Some(&known) = self.uniform.get(&tile) {
            return known;
        }
        // Unreachable code may use its own result.
        self.uniform.insert(tile, None);
        let scalar = recurse(|| self.find_uniform(ir, tile));
        self.uniform.insert(tile, scalar);
        scalar
    }

    fn find_uniform(&mut self, ir: &mut Ir, tile: Value) -> Option<Value> {
        let (op, element) = (ir.defining_op(tile)?, ir.ty(tile).element());
        if let Some(Splat { value, .. }) = ir.get(op) {
            Some(value)
        } else if let Some(Constant { value }) = ir.get(op) {
            Some(Builder::before(ir, op).value(Constant { value: Attr::bits(element, value.as_bits()?) }))
        } else if let Some(Range { start, result }) = ir.get(op) {
            (result.shape() == [1]).then(|| Builder::before(ir, op).int(element, start))
        } else if let Some(map) = AxisMap::of(ir, tile) {
            self.uniform(ir, map.source)
        } else {
            on_scalars(&mut Builder::before(ir, op), op, |b, operand| self.uniform(b, operand))
        }
    }

    /// The first element of a tile that is made from ranges and scalars.
    pub fn first(&mut self, ir: &mut Ir, tile: Value) -> Option<Value> {
        if let Some(known) = self.uniform(ir, tile).map(Some).or_else(|| self.first.get(&tile).copied()) {
            return known;
        }
        self.first.insert(tile, None);
        let op = ir.defining_op(tile)?;
        let scalar = recurse(|| match (ir.get(op), AxisMap::of(ir, tile)) {
            (Some(Range { start, result }), _) => Some(Builder::before(ir, op).int(result.element(), start)),
            (_, Some(map)) => self.first(ir, map.source),
            _ => on_scalars(&mut Builder::before(ir, op), op, |b, operand| self.first(b, operand)),
        });
        self.first.insert(tile, scalar);
        scalar
    }

    /// Any element of such a tile. What depends on `index` is built by `b`.
    pub fn at(&mut self, b: &mut Builder, tile: Value, index: Index) -> Option<Value> {
        self.find_at(b, tile, index, &mut FxHashMap::default())
    }

    fn find_at(
        &mut self,
        b: &mut Builder,
        tile: Value,
        index: Index,
        built: &mut FxHashMap<(Value, Index), Option<Value>>,
    ) -> Option<Value> {
        if index.iter().all(Option::is_none) || self.uniform(b, tile).is_some() {
            return self.first(b, tile);
        }
        let key = (tile, index.clone());
        if let Some(&known) = built.get(&key) {
            return known;
        }
        built.insert(key.clone(), None);
        let op = b.defining_op(tile).filter(|_| built.len() <= MOST_REPEATED)?;
        let scalar = if let Some(Range { start, result }) = b.get(op) {
            let (start, position) = (b.int(result.element(), start), resize(b, index[0]?, result));
            Some(folded(b, |b| b.addi(position, start)))
        } else if let Some(map) = AxisMap::of(b, tile) {
            let index = map.backward(b, &index);
            recurse(|| self.find_at(b, map.source, index, built))
        } else {
            on_scalars(b, op, |b, operand| recurse(|| self.find_at(b, operand, index.clone(), built)))
        };
        built.insert(key, scalar);
        scalar
    }
}

/// Repeats an elementwise op on one element of each operand.
fn on_scalars(b: &mut Builder, op: Op, mut element: impl FnMut(&mut Builder, Value) -> Option<Value>) -> Option<Value> {
    if !b.has(op, Traits::Elementwise.with(Traits::NoEffects)) || b.results(op).len() != 1 || !b.regions(op).is_empty()
    {
        return None;
    }
    let mut state = b.state(op);
    state.results[0] = state.results[0].element();
    for operand in &mut state.operands {
        *operand = element(b, *operand)?;
    }
    Some(folded(b, |b| {
        let copy = b.create(state);
        b.result(copy)
    }))
}

/// Builds an op and gives its result, or what that folds to. The back ends rely on seeing constant strides as such.
pub(super) fn folded(b: &mut Builder, build: impl FnOnce(&mut Builder) -> Value) -> Value {
    let value = build(b);
    let op = b.defining_op(value).filter(|&op| b.results(op).len() == 1 && !b.has(op, Traits::Constant));
    match op.and_then(|op| b.fold(op)?.pop()) {
        Some(Folded::Value(same)) => same,
        Some(Folded::Constant(constant @ Attr::Number(..))) => b.value(Constant { value: constant }),
        _ => value,
    }
}

/// Sign-extends or truncates a scalar to the element type of `ty`.
pub(super) fn resize(b: &mut Builder, value: Value, ty: Type) -> Value {
    folded(b, |b| b.cast_int(value, ty))
}
