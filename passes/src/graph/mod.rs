//! From the `graph` dialect to affine loops.
//!
//! ```text
//! blur_x(y, x) = in[y, x] + in[y, x + 1]              for y in -1..h, x in 0..w
//! out(y < h, x < w) = blur_x[y - 1, x] + blur_x[y, x]   blur_x[y + 1, x] = in[y, x] + in[y, x + 1]
//!                                                     for y in 0..h, x in 0..w
//!                                                       out[y, x] = blur_x[y, x] + blur_x[y + 1, x]
//! ```
//!
//! Every op becomes a definition, or *stage* ([`expand`]). Tensors that can live in the caller's memory are found
//! ([`memory`]). From the last stage back to the first, each gets the box that its readers need ([`bounds`]). Then
//! each gets a buffer and a loop nest ([`nests`], [`reads`]). Nothing is fused: that is for a schedule to choose.
//!
//! [`scans`] and [`scatters`] are stages of their own kinds, which may work in the buffer of their operand.

mod bounds;
mod boxes;
mod expand;
mod hoist;
mod intervals;
mod memory;
mod names;
mod nests;
mod reads;
mod scans;
mod scatters;
#[cfg(test)]
mod tests;
mod unknowns;

use tegula_dialects::graph;
use tegula_ir::{Builder, Ir, Op, Registry, Result, Traits, Value, pass};

use self::bounds::Bounds;
use self::expand::Constants;
use crate::analysis::CallGraph;
use crate::{cleanup, egraph};

fn is_graph(ir: &Ir, op: Op) -> bool {
    ir.info(op).dialect() == graph::DIALECT.name()
}

/// The tensor that `op` starts from, if it is a scan or a scatter.
fn updated(ir: &Ir, op: Op) -> Option<Value> {
    (ir.is::<graph::Scan>(op) || ir.is::<graph::Scatter>(op)).then(|| ir.operands(op)[0])
}

fn has_graph(function: &Ir) -> bool {
    function.walk(function.root()).any(|op| is_graph(function, op))
}

/// Runs `inline`, `canonicalize`, `cse` and `egraph` on a module that has `graph` ops, and leaves any other alone.
#[pass("graph-optimize", module)]
pub(crate) fn graph_optimize(
    module: &mut Ir,
    registry: &Registry,
    /// The machine whose costs `egraph` goes by.
    target: egraph::Target,
    /// Whether to run `egraph`.
    #[default(true)]
    egraph: bool,
) -> Result {
    if !module.children().any(has_graph) {
        return Ok(());
    }
    let algebra = if egraph { format!(",egraph{{target={}}},canonicalize,cse", target.name()) } else { String::new() };
    registry.run(&format!("inline,canonicalize,cse{algebra}"), module)
}

/// Gives each `graph` op a buffer and a nest of affine loops, over just the elements that are read.
///
/// Results are written straight to the memrefs that they are stored in. Sizes that must agree, and reads that must be
/// in bounds, are checked by `cf.assert` before the loops start.
#[pass("graph-to-affine", isolated)]
pub(crate) fn graph_to_affine(module: &mut Ir) -> Result {
    if !module.has(module.root(), Traits::SymbolTable) {
        return Ok(());
    }
    let is_wanted =
        |&op: &Op| module.nested(op).is_some_and(|inner| inner.function_body().is_some() && has_graph(inner));
    let functions: Vec<Op> = module.symbols().map(|(_, op)| op).filter(is_wanted).collect();
    let Some(&first) = functions.first() else { return Ok(()) };
    let (calls, mut constants) = (CallGraph::new(module), Constants::new(module));
    for op in functions {
        let is_entry_point = calls.callers(op).next().is_none();
        lower(module.nested_mut(op).expect("it is a function"), is_entry_point, &mut constants)?;
    }
    let mut b = Builder::before(module, first);
    constants.globals.into_iter().for_each(|global| _ = b.build(global));
    Ok(())
}

fn lower(ir: &mut Ir, is_entry_point: bool, constants: &mut Constants) -> Result {
    cleanup::dce(ir);
    // The checks and allocations that go before the loops.
    let mut setup = expand::expand(ir, constants)?;
    cleanup::dce(ir);
    let homes = memory::find_homes(ir, is_entry_point, constants);
    let stages: Vec<Op> = ir.all_ops().into_iter().filter(|&op| bounds::is_outermost(ir, op)).collect();
    // A size can bound only the stages that come after it.
    hoist::hoist(ir, &stages, &setup);
    let mut bounds = Bounds::infer(ir, &stages, &homes)?;
    setup.extend(bounds.assert_reads(ir));
    setup.extend(nests::emit(ir, &bounds, &homes));
    hoist::hoist(ir, &nests::outermost(ir), &setup);
    cleanup::cse(ir);
    cleanup::dce(ir);
    Ok(())
}
