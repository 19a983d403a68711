//! Inlining.
//!
//! It goes from the top down, starting at what can be seen from outside the module. A private function that all its
//! callers absorb is then never worked on, so a chain of calls costs its length and not the square of that.

use rustc_hash::FxHashMap;
use tegula_dialects::{cf, func, memref, scf};
use tegula_ir::{Attr, Builder, Ir, Mapping, Name, Op, OpDef, Point, Region, Traits, Type, Value, pass};

use super::symbol_dce::erase_unreferenced;
use crate::analysis::{CallGraph, callee_name};

/// How many ops inlining may add to a module. Functions that each call the next twice would never fit in memory.
const GROWTH: usize = 1 << 18;

/// How deeply inlined calls may nest. Each level wraps the locations of its ops once more.
const DEPTH: usize = 200;

/// Replaces calls with their callees' bodies, and erases the private functions that are then unused.
///
/// Recursive functions and those marked `no_inline` stay as calls.
#[pass("inline", isolated)]
pub fn inline(module: &mut Ir) {
    if !module.has(module.root(), Traits::SymbolTable) {
        return;
    }
    let mut inliner = Inliner { callees: inlinable(module), allowance: GROWTH };
    let has_body = |module: &Ir, _, op| module.nested(op).and_then(Ir::function_body).is_some();
    erase_unreferenced(module, has_body, |nested| {
        if nested.function_body().is_some() {
            inliner.inline_into(nested);
        }
    });
}

/// A copy of each function that is called and may be inlined.
fn inlinable(module: &Ir) -> FxHashMap<Name, Callee> {
    let graph = CallGraph::new(module);
    let wanted = module.symbols().filter(|&(_, op)| graph.callers(op).next().is_some() && !graph.is_recursive(op));
    wanted.filter_map(|(name, op)| Some((name, Callee::new(module.nested(op)?)?))).collect()
}

struct Callee {
    ir: Ir,
    body: Region,
    size: usize,
    /// Whether it may be inlined only at the top level of a function.
    needs_own_scope: bool,
}

impl Callee {
    fn new(ir: &Ir) -> Option<Self> {
        let body = ir.function_body().filter(|_| ir.attr(ir.root(), "no_inline").is_none())?;
        let returns = exits(ir, body).into_iter().all(|exit| ir.is::<func::Return>(exit));
        // Stack memory lasts until the function returns, so in a caller's loop it would pile up.
        let needs_own_scope = ir.walk(ir.root()).any(|op| ir.is::<memref::Alloca>(op) || uses_affine_symbol(ir, op));
        returns.then(|| Self { ir: ir.clone(), body, size: ir.walk(ir.root()).count(), needs_own_scope })
    }
}

/// A value of a function's top level is a symbol to affine ops, and would stop being one inside a loop or a branch.
fn uses_affine_symbol(ir: &Ir, op: Op) -> bool {
    let is_affine = |(_, attr): &(Name, Attr)| matches!(attr, Attr::AffineMap(_) | Attr::IntegerSet(_));
    let is_top_level = |value| ir.defining_block(value).and_then(|block| ir.block_owner(block)) == Some(ir.root());
    let is_symbol = |&value: &Value| ir.ty(value) == Type::INDEX && is_top_level(value) && ir.constant(value).is_none();
    ir.attrs(op).iter().any(is_affine) && ir.operands(op).iter().any(is_symbol)
}

/// The terminators that leave the region.
fn exits(ir: &Ir, region: Region) -> Vec<Op> {
    ir.blocks(region).iter().map(|&block| ir.terminator(block)).filter(|&op| ir.successors(op).is_empty()).collect()
}

struct Inliner {
    callees: FxHashMap<Name, Callee>,
    allowance: usize,
}

impl Inliner {
    fn inline_into(&mut self, ir: &mut Ir) {
        // The last call goes first, so that no op is moved by more than one split of its block.
        let mut pending: Vec<(Op, usize)> = ir.walk(ir.root()).map(|op| (op, 0)).collect();
        while let Some((call, depth)) = pending.pop() {
            let Some(callee) = callee_name(ir, call).and_then(|name| self.callees.get(&name)) else { continue };
            let fits = !callee.needs_own_scope || ir.parent_op(call) == Some(ir.root());
            if !fits || depth == DEPTH || callee.size > self.allowance || ir.attr(call, "no_inline").is_some() {
                continue;
            }
            self.allowance -= callee.size;
            let body = ir.import_region(&callee.ir, callee.body, &mut Mapping::default());
            let outermost = ir.blocks(body).iter().flat_map(|&block| ir.ops(block));
            let copies: Vec<Op> = outermost.flat_map(|op| [op].into_iter().chain(ir.walk(op))).collect();
            for op in copies {
                ir.set_location(op, ir.location(op).called_from(ir.location(call)));
                pending.extend(callee_name(ir, op).map(|_| (op, depth + 1)));
            }
            splice(ir, call, body);
        }
    }
}

/// Replaces a call with a copy of its callee's body.
fn splice(ir: &mut Ir, call: Op, body: Region) {
    let (entry, exits) = (ir.entry(body), exits(ir, body));
    let arguments = ir.as_call(call).expect("only calls are inlined").arguments().to_vec();
    for (position, argument) in arguments.into_iter().enumerate().rev() {
        ir.replace_uses(ir.arguments(entry)[position], argument);
        ir.erase_argument(entry, position);
    }
    let results = match *exits {
        [exit] if ir.blocks(body).len() == 1 => {
            let results = ir.operands(exit).to_vec();
            ir.erase(exit);
            ir.inline_block(entry, Point::Before(call), &[]);
            ir.erase_region(body);
            results
        }
        _ if ir.parent_op(call) != Some(ir.root()) => {
            exits.into_iter().for_each(|exit| ir.set_info(exit, scf::Yield::INFO));
            let results = ir.result_types(call);
            Builder::before(ir, call).values(scf::ExecuteRegion { body, results, no_inline: false })
        }
        _ => splice_blocks(ir, call, body, &exits),
    };
    ir.replace(call, &results);
}

/// Splits the call's block, and puts the body's blocks between the halves. Gives the second half's arguments.
fn splice_blocks(ir: &mut Ir, call: Op, body: Region, exits: &[Op]) -> Vec<Value> {
    let head = ir.parent_block(call).expect("a call is in a block");
    let region = ir.parent_region(head).expect("a call's block is in a region");
    let tail = ir.split_block(call);
    for &exit in exits {
        let arguments = ir.operands(exit).to_vec();
        Builder::before(ir, exit).build(cf::Br { target: tail, arguments });
        ir.erase(exit);
    }
    ir.inline_block(ir.entry(body), Point::End(head), &[]);
    let position = ir.blocks(region).iter().position(|&block| block == tail).expect("the tail is in the region");
    for (offset, block) in ir.blocks(body).to_vec().into_iter().enumerate() {
        ir.move_block(block, region, position + offset);
    }
    ir.erase_region(body);
    ir.result_types(call).into_iter().map(|ty| ir.add_argument(tail, ty)).collect()
}
