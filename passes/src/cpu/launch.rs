//! Passes a kernel its place in the grid, and its scratch memory, as parameters.
//!
//! ```text
//! func.func @f() {                          func.func @f(%x, %y, %z, %nx, %ny, %nz: i32, %scratch: !llvm.ptr)
//!   %y = tile.program_id 1                      attributes {tile.scratch_bytes = 64} {
//!   %m = memref.alloca() {tile.scratch}  =>   ... uses of %y and %scratch ...
//!   %p = unrealized_conversion_cast %m      }
//! ```
//!
//! Tiles can be too large for a stack, so the launcher keeps one block of memory for each thread. It is used like a
//! stack whose frames are known in advance: a function's buffers come first, and its callees get what follows them.

use std::collections::BTreeMap;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use tegula_dialects::arith::Build as _;
use tegula_dialects::{cf, func, llvm, memref, tile, vector};
use tegula_ir::builtin::UnrealizedConversionCast;
use tegula_ir::{Attr, Builder, Ir, Op, Result, Type, Value, pass};

use super::SCRATCH;

/// On a function, the scratch memory that it and its callees need. It also says that the function has been lowered.
const SCRATCH_BYTES: &str = "tile.scratch_bytes";

/// A cache line, and the widest vector.
const ALIGNMENT: usize = 64;

const SCRATCH_LIMIT: usize = 256 << 20;

/// The scratch bytes of each function that gets the parameters, by its name.
type Plan = BTreeMap<&'static str, usize>;

/// Gives each function that needs them the program's id, the grid's size and scratch memory as its last seven
/// parameters, and lowers the scalar `tile.print` and `tile.assert`.
#[pass("lower-launch", module)]
pub(crate) fn lower_launch(module: &mut Ir) -> Result {
    let plan = plan(module)?;
    module.for_each_child(false, |function| {
        if function.is::<func::Func>(function.root()) {
            lower_output(function);
            if let Some(&bytes) = plan.get(name(function)) {
                add_parameters(function, bytes, &plan)?;
            }
        }
        Ok(())
    })
}

fn name(function: &Ir) -> &'static str {
    function.symbol_name(function.root()).map_or("", |name| name.as_str())
}

fn callees(function: &Ir) -> impl Iterator<Item = (Op, &'static str)> {
    let callee = |op| Some((op, function.get::<func::Call>(op)?.callee.path()[0].as_str()));
    function.all_ops().into_iter().filter_map(callee)
}

/// Works from callees to callers, since a function needs the parameters if any that it calls does.
fn plan(module: &Ir) -> Result<Plan> {
    let is_pending =
        |child: &&Ir| child.is::<func::Func>(child.root()) && child.attr(child.root(), SCRATCH_BYTES).is_none();
    let mut graph = DiGraph::<&Ir, ()>::new();
    let nodes: BTreeMap<_, _> =
        module.children().filter(is_pending).map(|child| (name(child), graph.add_node(child))).collect();
    for &caller in nodes.values() {
        for &callee in callees(graph[caller]).filter_map(|(_, callee)| nodes.get(callee)) {
            graph.add_edge(caller, callee, ());
        }
    }
    let mut plan = Plan::new();
    for cycle in kosaraju_scc(&graph) {
        if let Some(bytes) = scratch_needed(&graph, &cycle, &plan)? {
            plan.extend(cycle.iter().map(|&node| (name(graph[node]), bytes)));
        }
    }
    Ok(plan)
}

/// The scratch bytes for one function, or for several that call each other, unless they need no parameters at all.
fn scratch_needed(graph: &DiGraph<&Ir, ()>, cycle: &[NodeIndex], plan: &Plan) -> Result<Option<usize>> {
    let mut needed = None;
    for &node in cycle {
        let function = graph[node];
        let (buffers, own) = frame(function)?;
        if own > 0 && (cycle.len() > 1 || graph.contains_edge(node, node)) {
            return Err(function.error(function.root(), "a recursive function cannot keep tiles in memory on a CPU"));
        }
        let below = graph.neighbors(node).filter_map(|callee| plan.get(name(graph[callee])).copied()).max();
        let asks = |op| function.is::<tile::ProgramId>(op) || function.is::<tile::NumPrograms>(op);
        if below.is_some() || !buffers.is_empty() || function.all_ops().into_iter().any(asks) {
            needed = needed.max(Some(within_limit(function, function.root(), own + below.unwrap_or(0))?));
        }
    }
    Ok(needed)
}

/// The offset of each of a function's scratch buffers, and their total size.
fn frame(function: &Ir) -> Result<(Vec<(Op, usize)>, usize)> {
    let (mut buffers, mut end) = (Vec::new(), 0);
    for op in function.all::<memref::Alloca>().into_iter().filter(|&op| function.attr(op, SCRATCH).is_some()) {
        let ty = function.ty(function.result(op));
        let Some((count, size)) = ty.element_count().zip(ty.element().bytes()) else {
            return Err(function.error(op, format!("a `{SCRATCH}` buffer needs a static size, which {ty} lacks")));
        };
        buffers.push((op, end));
        end = within_limit(function, op, count.saturating_mul(size).saturating_add(end))?.next_multiple_of(ALIGNMENT);
    }
    Ok((buffers, end))
}

fn within_limit(function: &Ir, op: Op, bytes: usize) -> Result<usize> {
    if bytes <= SCRATCH_LIMIT {
        return Ok(bytes);
    }
    let message = format!("the kernel's tiles are over the scratch memory limit of {} MiB", SCRATCH_LIMIT >> 20);
    Err(function.error(op, message).help("use smaller tiles"))
}

fn add_parameters(ir: &mut Ir, scratch_bytes: usize, plan: &Plan) -> Result {
    let (grid, scratch) = extend_signature(ir, scratch_bytes);
    for op in ir.all_ops() {
        let id = ir.get::<tile::ProgramId>(op).map(|id| id.axis);
        if let Some(position) = id.or_else(|| Some(3 + ir.get::<tile::NumPrograms>(op)?.axis)) {
            ir.replace(op, &[grid[position]]);
        }
    }
    let (buffers, own) = frame(ir)?;
    for (alloca, offset) in buffers {
        let address = advance(ir, alloca, scratch, offset);
        for user in ir.users(ir.result(alloca)).collect::<Vec<_>>() {
            if !ir.is::<UnrealizedConversionCast>(user)
                || ir.operands(user).len() > 1
                || ir.result_types(user) != [llvm::ptr()]
            {
                return Err(ir.error(user, format!("a `{SCRATCH}` buffer may only be cast to `!llvm.ptr`")));
            }
            ir.replace(user, &[address]);
        }
        ir.erase(alloca);
    }
    for (op, _) in callees(ir).filter(|(_, callee)| plan.contains_key(callee)).collect::<Vec<_>>() {
        let rest = advance(ir, op, scratch, own);
        ir.update(op, |call: &mut func::Call| {
            call.operands.extend(grid.into_iter().chain([rest]));
            call.arg_attrs.iter_mut().for_each(|attrs| attrs.resize(call.operands.len(), Attr::dictionary(vec![])));
        });
    }
    Ok(())
}

/// Appends the parameters, and gives those for the grid and the one for the scratch memory.
fn extend_signature(ir: &mut Ir, scratch_bytes: usize) -> ([Value; 6], Value) {
    let (root, entry) = (ir.root(), ir.entry(ir.regions(ir.root())[0]));
    let (grid, scratch) = ([Type::I32; 6].map(|ty| ir.add_argument(entry, ty)), ir.add_argument(entry, llvm::ptr()));
    let (inputs, (_, results)) = (ir.types(ir.arguments(entry)), ir.function_type().unwrap_or_default());
    let count = inputs.len();
    ir.update(root, |function: &mut func::Func| {
        function.function_type = Type::function(inputs, results.to_vec());
        function.arg_attrs.iter_mut().for_each(|attrs| attrs.resize(count, Attr::dictionary(vec![])));
    });
    // LLVM can then keep a tile's elements in registers across stores to the user's buffers.
    ir.set_parameter_attr(count - 1, "llvm.noalias", Attr::Unit);
    ir.set_attr(root, SCRATCH_BYTES, Attr::int(Type::I64, scratch_bytes as i64));
    (grid, scratch)
}

/// The address `bytes` past `base`, computed before `op`.
fn advance(ir: &mut Ir, op: Op, base: Value, bytes: usize) -> Value {
    if bytes == 0 {
        return base;
    }
    let mut b = Builder::before(ir, op);
    let offset = b.int(Type::I64, bytes as i64);
    b.value(llvm::GetElementPtr::new(&b, base, offset, Type::I8))
}

fn lower_output(ir: &mut Ir) {
    for op in ir.all_ops() {
        if ir.operands(op).iter().any(|&operand| ir.ty(operand).is_tensor()) {
            continue;
        }
        if let Some(tile::Assert { condition, message }) = ir.get(op) {
            Builder::before(ir, op).build(cf::Assert { condition, message });
            ir.erase(op);
        } else if let Some(print) = ir.get::<tile::Print>(op) {
            let mut b = Builder::before(ir, op);
            for (position, text) in print.texts().enumerate() {
                let value = print.values.get(position).copied();
                let text = if value.is_some() { text.to_owned() } else { format!("{text}\n") };
                if !text.is_empty() {
                    b.build(vector::Print::string(text));
                }
                if value.is_some() {
                    b.build(vector::Print { source: value, punctuation: vector::Punctuation::None, string: None });
                }
            }
            ir.erase(op);
        }
    }
}
