//! Which values are *active*: a change in the parameter may change them, and they may change a result.

use rustc_hash::{FxHashMap, FxHashSet};
use tegula_dialects::arith::{ExtF, Select, TruncF};
use tegula_dialects::graph::{Define, Read, Reduce, Reshape, Scan, Scatter, element_and_rank};
use tegula_ir::{Definition, Ir, Op, Result, Value};

use crate::nest::{inputs, yielded};
use crate::rules::{is_flat, rule};

pub(crate) struct Activity {
    /// For each active value, the active values that its cotangent flows to.
    sources: FxHashMap<Value, Vec<Value>>,
    /// The values that some cotangent reaches without passing a `select`.
    exposed: FxHashSet<Value>,
}

impl Activity {
    /// It fails if an active value has no rule.
    pub(crate) fn of(ir: &Ir, parameter: Value, results: &[Value]) -> Result<Self> {
        let mut targets: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
        let useful = reach(results, |value| {
            let sources = sources(ir, value);
            sources.iter().for_each(|&source| targets.entry(source).or_default().push(value));
            sources
        });
        let start: Vec<Value> = useful.get(&parameter).copied().into_iter().collect();
        let active = reach(&start, |value| targets.remove(&value).unwrap_or_default());
        let is_stuck = |&op: &Op| ir.results(op).any(|result| active.contains(&result)) && !is_known(ir, op);
        if let Some(op) = ir.walk(ir.root()).find(is_stuck) {
            let error = ir.error(op, format!("`{}` cannot be differentiated, since it has no rule", ir.name(op)));
            let help = "a combiner must give each float with one `addf`, `mulf`, maximum or minimum";
            return Err(if ir.is::<Reduce>(op) { error.help(help) } else { error });
        }
        let exposed =
            reach(results, |value| if ir.def::<Select>(value).is_some() { vec![] } else { sources(ir, value) });
        let edges = |&value: &Value| (value, sources(ir, value).into_iter().filter(|it| active.contains(it)).collect());
        Ok(Self { sources: active.iter().map(edges).collect(), exposed })
    }

    pub(crate) fn has(&self, value: Value) -> bool {
        self.sources.contains_key(&value)
    }

    /// Whether every way from `value` to a result passes a `select`, which may turn it down.
    pub(crate) fn is_optional(&self, value: Value) -> bool {
        !self.exposed.contains(&value)
    }

    /// The numbers from outside `op` that a cotangent flows to from inside it, each once.
    pub(crate) fn captured(&self, ir: &Ir, op: Op) -> Vec<Value> {
        let results = std::iter::once(op).chain(ir.walk(op)).flat_map(|inner| ir.results(inner));
        let (mut seen, sources) = (FxHashSet::default(), results.filter_map(|result| self.sources.get(&result)));
        let is_captured = |&value: &Value| ir.ty(value).is_float() && !ir.is_defined_inside(value, op);
        sources.flatten().copied().filter(is_captured).filter(|&value| seen.insert(value)).collect()
    }
}

fn reach(start: &[Value], mut next: impl FnMut(Value) -> Vec<Value>) -> FxHashSet<Value> {
    let (mut seen, mut pending) = (FxHashSet::default(), start.to_vec());
    while let Some(value) = pending.pop() {
        if seen.insert(value) {
            pending.extend(next(value));
        }
    }
    seen
}

/// What a cotangent of `value` flows to.
fn sources(ir: &Ir, value: Value) -> Vec<Value> {
    let Definition::Result(op, position) = ir.definition(value) else { return Vec::new() };
    let mut sources = if is_flat(ir, op) {
        Vec::new()
    } else if let Some(rule) = rule(ir, op) {
        ir.operands(op)[..rule.operands].to_vec()
    } else if is_known(ir, op) && !ir.regions(op).is_empty() {
        [ir.operands(op), &[yielded(ir, op)[position as usize]]].concat()
    } else {
        inputs(ir, op)
    };
    let is_float = |ty| element_and_rank(ty).map_or(ty.element(), |(element, _)| element).is_float();
    sources.retain(|&source| is_float(ir.ty(source)));
    sources
}

fn is_known(ir: &Ir, op: Op) -> bool {
    let on_numbers = rule(ir, op).is_some() || ir.is::<Select>(op) || ir.is::<ExtF>(op) || ir.is::<TruncF>(op);
    (on_numbers && ir.ty(ir.result(op)).is_float())
        || ir.is::<Define>(op)
        || ir.is::<Read>(op)
        || ir.is::<Reshape>(op)
        || ir.is::<Scan>(op)
        || ir.is::<Scatter>(op)
        || ir.get::<Reduce>(op).is_some_and(|reduce| reduce.kind.is_some())
}
