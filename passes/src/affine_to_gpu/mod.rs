//! `affine-to-gpu`: from marked loop nests to tile kernels, and a host function that launches them.
//!
//! ```text
//! for t in 0..steps                           func.func @main(..) attributes {tile.host} {
//!   blocks io in 0..n step 128                  affine.for %t = 0 to %steps {
//!     threads i in io..min(io + 128, n)   =>      gpu.launch_func @kernels::@main_0 blocks in (%count, ..)
//!       y[i] = y[i] + x[t, i]                 gpu.module @kernels {
//!                                               func.func @main_0(..) { .. tile.load .. tensor<128x..> .. }
//! ```
//!
//! A `threads` loop becomes an axis of tiles and no more. Which thread holds which lane, how wide the accesses are and
//! where barriers go is left to the passes that any tile kernel goes through.

mod formulas;
mod group;
mod kernel;
mod lanes;
mod locals;
mod parameters;
mod plan;
mod reductions;
mod statements;
mod waits;

use std::collections::BTreeSet;

use tegula_dialects::arith::Build as _;
use tegula_dialects::{func, gpu, memref, tile};
use tegula_ir::{Attr, Builder, Diagnostic, Ir, Name, Op, PassContext, Point, Result, Symbol, Type, Value, pass};
use tegula_loops::search::{Autoscheduler, Beam, Gpu};
use tegula_loops::sets::Index;
use tegula_loops::tree::{Mode, Path, Program};

use self::parameters::Arguments;
use self::plan::Plan;
use crate::cleanup;
use crate::contractions::{Kernel as Product, Machine};
use crate::gpu::{HOST, KERNELS, NUM_WARPS, is_host};

/// Turns each outermost `blocks` or `contraction` loop into a tile kernel, and what is between them into kernels of one
/// block. The loops around them stay in their function, which then runs on the host and launches them.
///
/// If no loop is marked for a GPU, but some are `affine.parallel`, the autoscheduler maps them first.
#[pass("affine-to-gpu", module)]
pub(crate) fn affine_to_gpu(module: &mut Ir, context: &PassContext) -> Result {
    let is_due = |op| module.nested(op).is_some_and(is_plain_function);
    let functions: Vec<Op> = module.symbols().map(|(_, op)| op).filter(|&op| is_due(op)).collect();
    if !functions.iter().filter_map(|&op| module.nested(op)).any(reaches_memrefs) {
        return Ok(());
    }
    if has_unmapped_parallel_loops(module) {
        let device = Gpu::default();
        Autoscheduler { space: &device, model: &device, search: &Beam::default() }.schedule(module, 0)?;
    }
    let existing = module.lookup(&Symbol::new(KERNELS)).map(|(holder, _)| holder.symbols());
    let taken = module.symbols().chain(existing.into_iter().flatten()).map(|(name, _)| name.to_string()).collect();
    let mut outliner = Outliner { taken, kernels: Vec::new() };
    for &op in &functions {
        outliner.function(module.nested_mut(op).expect("a function is isolated"), context)?;
    }
    add_kernels(module, functions[0], outliner.kernels)
}

/// Whether it is a function with a body that is neither a kernel nor a host function yet.
fn is_plain_function(ir: &Ir) -> bool {
    let is_of_kernel = |op| matches!(ir.info(op).dialect(), "tile" | "simt" | "gpu");
    ir.is::<func::Func>(ir.root())
        && ir.function_body().is_some()
        && !is_host(ir)
        && !ir.walk(ir.root()).any(is_of_kernel)
}

/// A parameter counts even if nothing uses it, as when all the loops were empty, since no kernel can take one.
fn reaches_memrefs(ir: &Ir) -> bool {
    let has_memref = |values: &[Value]| values.iter().any(|&value| ir.ty(value).is_memref());
    ir.function_body().is_some_and(|body| has_memref(ir.arguments(ir.entry(body))))
        || ir.walk(ir.root()).any(|op| has_memref(ir.operands(op)))
}

fn has_unmapped_parallel_loops(module: &Ir) -> bool {
    let functions = module.children().filter(|function| is_plain_function(function));
    let modes: Vec<Mode> = functions.flat_map(|ir| ir.walk(ir.root()).map(|op| Mode::of(ir, op))).collect();
    modes.contains(&Mode::Independent) && !modes.iter().any(|&mode| mode == Mode::Threads || group::is_kernel(mode))
}

fn add_kernels(module: &mut Ir, before: Op, kernels: Vec<Ir>) -> Result {
    let named = module.symbols().find(|(name, _)| name.as_str() == KERNELS).map(|(_, op)| op);
    let holder = match named {
        Some(op) if module.is::<gpu::Module>(op) => op,
        Some(op) => return Err(module.error(op, format!("the name `@{KERNELS}` is needed for the GPU's kernels"))),
        None => {
            let holder = Ir::build(module.location(before).clone(), |b| {
                let body = b.region(&[], |_, _| {});
                gpu::Module { sym_name: Name::new(KERNELS), targets: None, handler: None, body }
            });
            Builder::before(module, before).insert(holder)
        }
    };
    let holder = module.nested_mut(holder).expect("a module is isolated");
    let (end, location) =
        (Point::End(holder.entry(holder.regions(holder.root())[0])), holder.location(holder.root()).clone());
    let mut b = Builder::new(holder, end, location);
    kernels.into_iter().for_each(|kernel| _ = b.insert(kernel));
    Ok(())
}

struct Outliner {
    taken: BTreeSet<String>,
    kernels: Vec<Ir>,
}

impl Outliner {
    fn function(&mut self, ir: &mut Ir, context: &PassContext) -> Result {
        formulas::prepare(ir)?;
        let (original, mut warnings) = (ir.clone(), Vec::new());
        tegula_loops::rewrite(ir, context, |program| {
            warnings.extend(group::group(&original, program));
            Ok(())
        })?;
        warnings.into_iter().for_each(|warning| context.report(ir, warning));
        for op in ir.all_ops() {
            let is_due = ir.contains(op) && group::is_kernel(Mode::of(ir, op));
            let nest = is_due.then(|| tegula_loops::lift_op(ir, context, op)).flatten();
            if let Some(nest) = nest.filter(|nest| group::is_whole(ir, nest)) {
                self.outline(ir, context, op, &nest);
            }
        }
        cleanup::cse(ir);
        cleanup::dce(ir);
        waits::place(ir);
        ir.set_attr(ir.root(), HOST, Attr::Unit);
        Ok(())
    }

    /// A name after the host function's, in the letters that PTX allows.
    fn fresh_name(&mut self, host: &Ir) -> Name {
        let stem = host.symbol_name(host.root()).map_or("", |name| name.as_str());
        let stem = stem.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        let prefix = if stem.starts_with(|letter: char| letter.is_ascii_alphabetic()) { "" } else { "kernel" };
        let mut names = (0..).map(|number| format!("{prefix}{stem}_{number}"));
        Name::new(&names.find(|name| self.taken.insert(name.clone())).expect("there is always another number"))
    }

    /// Replaces a loop with the launch of a kernel.
    fn outline(&mut self, ir: &mut Ir, context: &PassContext, op: Op, nest: &Program) {
        let (name, location) = (self.fresh_name(ir), ir.location(op).clone());
        let is_product = Mode::of(ir, op) == Mode::Contraction;
        let product = is_product.then(|| Product::new(ir, nest, &Path::default().child(0, 0), Machine::Gpu));
        if let Some(Err(cause)) = &product {
            let warning = Diagnostic::warning(format!("this nest runs in one thread: {}", cause.message()));
            context.report(ir, warning.at(&location));
        }
        let b = &mut Builder::before(ir, op);
        let mut kernel = match product {
            Some(Ok(product)) => launch_product(b, name, nest, &product),
            _ => launch_nest(b, name, &Plan::new(nest)),
        };
        b.erase(op);
        kernel.set_location(kernel.root(), location);
        cleanup::cse(&mut kernel);
        cleanup::dce(&mut kernel);
        limit_warps(&mut kernel);
        self.kernels.push(kernel);
    }
}

fn launch_nest(b: &mut Builder, name: Name, plan: &Plan) -> Ir {
    let arguments = Arguments::new(b, &plan.program, &plan.scratch);
    let (kernel, passed) = arguments.kernel(b, name, |kernel, inputs| kernel::write(kernel, b, plan, inputs));
    let grid = plan.grid.each_ref().map(|axis| axis.as_ref().map_or(Index::from(1), |axis| axis.blocks.clone()));
    let grid = grid.map(|blocks| arguments.evaluate(b, &blocks));
    launch(b, name, grid, passed);
    arguments.scratch.iter().for_each(|&memref| _ = b.build(memref::Dealloc { memref }));
    kernel
}

/// A contraction's blocks are numbered along x.
fn launch_product(b: &mut Builder, name: Name, nest: &Program, product: &Product) -> Ir {
    let arguments = Arguments::new(b, nest, &[]);
    let (mut kernel, passed) = arguments.kernel(b, name, |b, inputs| {
        let id = b.value(tile::ProgramId { axis: 0 });
        let block = b.cast_int(id, Type::I64);
        product.emit(b, block, inputs);
    });
    kernel.set_attr(kernel.root(), crate::gpu::NO_BULK_COPIES, Attr::Unit);
    let one = b.index(1);
    let blocks = product.grid().iter().fold(one, |total, count| {
        let count = arguments.evaluate(b, count);
        b.muli(total, count)
    });
    launch(b, name, [blocks, one, one], passed);
    kernel
}

/// The block's size is a placeholder until `convert-tile-to-gpu` knows it.
fn launch(b: &mut Builder, kernel: Name, [grid_x, grid_y, grid_z]: [Value; 3], arguments: Vec<Value>) {
    let ([block_x, block_y, block_z], kernel) = ([b.index(1); 3], Symbol::nested(KERNELS, kernel));
    let (after, cluster_x, cluster_y, cluster_z, shared_bytes, stream, token) = Default::default();
    #[rustfmt::skip]
    let launch = gpu::LaunchFunc {
        after, grid_x, grid_y, grid_z, block_x, block_y, block_z, cluster_x, cluster_y, cluster_z, shared_bytes,
        arguments, stream, kernel, token,
    };
    b.build(launch);
}

/// Warps beyond a kernel's lanes would only repeat the work of the others.
fn limit_warps(kernel: &mut Ir) {
    let results = kernel.walk(kernel.root()).flat_map(|op| kernel.results(op));
    let lanes = results.map(|value| kernel.ty(value).shape().iter().product::<i64>()).max().unwrap_or(1);
    let warps = plan::padded(lanes / i64::from(gpu::WARP_SIZE));
    if warps <= 8 && kernel.all::<tile::Dot>().is_empty() {
        kernel.set_attr(kernel.root(), NUM_WARPS, Attr::int(Type::I64, warps));
    }
}
