//! Makes the scalar code that runs for each element free of branches, so that it can run on many at once.
//!
//! Both arms of an `scf.if` are computed and a select picks one. That is safe because they have no effects, and because
//! division is later made total.

use rustc_hash::FxHashMap;
use tegula_dialects::arith::Build;
use tegula_dialects::{scf, tile, tt};
use tegula_ir::{Builder, Ir, Op, OpDef, Point, Region, Result, Traits, Type, Value, bail};

use super::structure::structure;

/// Straightens each combiner, and replaces each `tt.map_elementwise` with the same ops on whole tiles.
pub(super) fn remove_scalar_branches(ir: &mut Ir) -> Result {
    // Inner ops come first, since straightening moves and erases them.
    for op in ir.all_ops().into_iter().rev() {
        let exit = match () {
            () if ir.is::<tt::Reduce>(op) => tt::ReduceReturn::INFO,
            () if ir.is::<tt::Scan>(op) => tt::ScanReturn::INFO,
            () if ir.is::<tt::MapElementwise>(op) => tt::MapReturn::INFO,
            () => continue,
        };
        let (region, map) = (ir.regions(op)[0], ir.get::<tt::MapElementwise>(op));
        if ir.blocks(region).is_empty() || map.as_ref().is_some_and(|map| map.pack != 1) {
            return Err(ir.error(op, format!("`{}` is supported only with a body for one element", ir.name(op))));
        }
        let results: Vec<Type> = ir.result_types(op).into_iter().map(Type::element).collect();
        structure(ir, region, exit, &results)?;
        straighten(ir, region);
        if let Some(map) = map {
            let splat = |b: &mut Builder, source, result| b.value(tt::Splat { source, result });
            let results = widen(&mut Builder::before(ir, op), region, &map.sources, splat);
            let results = results.map_err(|error| error.at(ir.location(op)))?;
            if ir.types(&results) != map.results {
                return Err(ir.error(op, "`tt.map_elementwise` needs results in the shape of its sources"));
            }
            ir.replace(op, &results);
        }
    }
    Ok(())
}

/// Removes the branches of a region with one block.
pub fn straighten(ir: &mut Ir, region: Region) {
    let ops = ir.ops(ir.entry(region)).flat_map(|op| std::iter::once(op).chain(ir.walk(op)));
    for op in ops.collect::<Vec<_>>().into_iter().rev() {
        // In debug mode Triton checks even a combiner's sums for overflow, though their order is unspecified.
        if ir.is::<tt::Assert>(op) || ir.is::<tile::Assert>(op) {
            ir.erase(op);
            continue;
        }
        let Some(choice) = ir.get::<scf::If>(op) else { continue };
        if ir.walk(op).all(|inner| ir.has(inner, Traits::NoEffects)) {
            let [yes, no] = [choice.then_region, choice.else_region].map(|arm| hoist(ir, arm, op));
            let mut b = Builder::before(ir, op);
            let picked: Vec<Value> =
                yes.into_iter().zip(no).map(|(yes, no)| b.select(choice.condition, yes, no)).collect();
            b.replace(op, &picked);
        }
    }
}

/// Moves the ops of an arm before `op`, and gives what it yielded.
fn hoist(ir: &mut Ir, arm: Region, op: Op) -> Vec<Value> {
    let Some(&block) = ir.blocks(arm).first() else { return Vec::new() };
    let yielded = ir.yielded(arm).to_vec();
    ir.erase(ir.terminator(block));
    ir.inline_block(block, Point::Before(op), &[]);
    yielded
}

/// Applies the straight scalar code in `body` to each element of `sources`. The region is left for the caller to erase.
pub fn map_elementwise(b: &mut Builder, body: Region, sources: &[Value]) -> Result<Vec<Value>> {
    widen(b, body, sources, |b, value, result| b.value(tile::Splat { value, result }))
}

fn widen(
    b: &mut Builder,
    body: Region,
    sources: &[Value],
    splat: fn(&mut Builder, Value, Type) -> Value,
) -> Result<Vec<Value>> {
    let (block, tiles) = (b.entry(body), b.types(sources));
    let fits = tiles.iter().map(|tile| tile.element()).eq(b.types(b.arguments(block)))
        && tiles.iter().all(|tile| tile.shape() == tiles[0].shape());
    let Some(&like) = tiles.first().filter(|_| fits) else {
        bail!("`map_elementwise` needs tensors of one shape, and an argument for each source")
    };
    let mut wide: FxHashMap<Value, Value> = b.arguments(block).iter().copied().zip(sources.to_vec()).collect();
    let b = &mut b.at(b.point());
    for scalar in b.ops(block).collect::<Vec<_>>() {
        let is_uniform = b.operands(scalar).iter().all(|operand| !wide.contains_key(operand));
        let is_last = b.has(scalar, Traits::Terminator);
        if is_uniform && !is_last && b.has(scalar, Traits::NoEffects) {
            b.place(scalar);
            continue;
        }
        let mut state = b.state(scalar);
        let is_scalar = b.types(&state.operands).iter().chain(&state.results).all(|ty| ty.width().is_some());
        if !(is_scalar && (is_last || b.has(scalar, Traits::Elementwise))) {
            return Err(b.error(scalar, format!("`{}` is not supported in `map_elementwise`", b.name(scalar))));
        }
        b.locate(b.location(scalar).clone());
        for source in &mut state.operands {
            let result = like.with_element(b.ty(*source));
            *source = wide.get(source).copied().unwrap_or_else(|| splat(b, *source, result));
        }
        if is_last {
            return Ok(state.operands.to_vec());
        }
        state.results.iter_mut().for_each(|ty| *ty = like.with_element(*ty));
        let widened = b.create(state);
        wide.extend(b.results(scalar).zip(b.results(widened)));
    }
    bail!("the body of `map_elementwise` gives nothing")
}
