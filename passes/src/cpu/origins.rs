//! Which parameter each pointer or view was derived from. Two that come from different parameters cannot alias, since
//! the buffers given to a function that nothing in its module calls are distinct.

use rustc_hash::FxHashMap;
use tegula_dialects::tile;
use tegula_ir::{Ir, Traits, Value};

/// The function attribute that says that its buffers may overlap after all.
const MAY_ALIAS: &str = "tile.may_alias";

/// For each pointer, a parameter's position, or nothing if it may point anywhere.
pub(crate) struct Origins(FxHashMap<Value, Option<usize>>);

impl Origins {
    pub(crate) fn new(ir: &Ir, is_entry_point: bool) -> Self {
        let mut origins = FxHashMap::default();
        let Some(body) = ir.function_body().filter(|_| is_entry_point && ir.attr(ir.root(), MAY_ALIAS).is_none())
        else {
            return Self(origins);
        };
        let points =
            |value: &Value| tile::pointee(ir.ty(*value).element()).is_some() || tile::viewed(ir.ty(*value)).is_some();
        let parameters = ir.arguments(ir.entry(body)).iter().enumerate();
        let mut pending: Vec<_> = parameters.map(|(position, &parameter)| (parameter, Some(position))).collect();
        let mut flows = FxHashMap::<Value, Vec<Value>>::default();
        for op in ir.walk(ir.root()) {
            let mut edges = ir.forwarded(op);
            if ir.has(op, Traits::Pure) && ir.regions(op).is_empty() {
                let sources = ir.operands(op).iter().copied().filter(points);
                edges.extend(sources.flat_map(|source| ir.results(op).map(move |result| (source, result))));
            }
            let blocks = ir.regions(op).iter().flat_map(|&region| ir.blocks(region).first());
            let defined = blocks.flat_map(|&block| ir.arguments(block)).copied().chain(ir.results(op));
            let fresh = defined.filter(|value| points(value) && !edges.iter().any(|edge| edge.1 == *value));
            pending.extend(fresh.map(|value| (value, None)));
            edges.into_iter().for_each(|(source, target)| flows.entry(source).or_default().push(target));
        }
        while let Some((value, incoming)) = pending.pop() {
            let old = origins.get(&value).copied();
            let new = incoming.filter(|_| old.is_none_or(|old| old == incoming));
            if points(&value) && old != Some(new) {
                origins.insert(value, new);
                pending.extend(flows.get(&value).into_iter().flatten().map(|&target| (target, new)));
            }
        }
        Self(origins)
    }

    /// The position of the one parameter whose buffer `pointer` is in, if that is known.
    pub(crate) fn parameter(&self, pointer: Value) -> Option<usize> {
        *self.0.get(&pointer)?
    }
}
