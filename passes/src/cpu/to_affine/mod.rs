//! Tile ops to affine loop nests, with fusion.
//!
//! A tile is either *stored*, in a scratch buffer, or *fused*: it has no code of its own, and each nest that needs an
//! element works it out on the spot. Nests are emitted only for stored tiles and for the ops that consume a whole
//! tile (writes, reductions, scans and dots). So this is one nest, and `%x` and `%y` never touch memory:
//!
//! ```text
//! %x = tile.read %in[%at]                affine.parallel (%i) = (0) to (512) {
//! %y = math.exp %x                 =>      %x = affine.load %in[%i]
//! tile.write %y, %out[%at]                 %y = math.exp %x
//!                                          affine.store %y, %out[%i]
//!                                        }
//! ```
//!
//! [`plan`] decides what is stored, [`element`] is the recursion that works an element out, and the other modules
//! each emit the nests of one family of ops. The tile ops stay in place, to be read, until the end.

/// Whether an op is of any of several kinds.
macro_rules! is_any {
    ($ir:expr, $op:expr, $($kind:ty)|+) => { $($ir.is::<$kind>($op))||+ };
}

mod access;
mod carry;
mod dot;
mod element;
mod lookahead;
mod microkernel;
mod nest;
mod plan;
mod reduce;
mod scratch;
mod streams;
mod window;

use rustc_hash::{FxHashMap, FxHashSet};
use tegula_dialects::{affine, llvm, scf, tile};
use tegula_ir::limits::{TILE_ELEMENTS, recurse};
use tegula_ir::{Attr, Block, Builder, Channel, Conversion, Ir, Op, Result, Traits, Type, Value, pass};

use self::lookahead::{Row, Upcoming};
pub(crate) use self::microkernel::multiply_add;
use self::plan::Plan;
use self::scratch::Buffer;
use self::window::Window;
use super::Vectors;
use crate::analysis::Origins;
use crate::cleanup::order_blocks;

/// Lowers tile ops to affine loops over scratch buffers, fusing elementwise chains into their consumers.
#[pass("tile-to-affine", module)]
pub(crate) fn tile_to_affine(
    module: &mut Ir,
    /// The width of the target's vector registers, for the `tile.dot` kernel.
    #[default(256)]
    vector_bits: u32,
    /// How many vector registers the target has.
    #[default(16)]
    vector_registers: u32,
) -> Result {
    let vectors = Vectors::new(vector_bits, vector_registers)?;
    let calls =
        module.children().flat_map(|function| function.walk(function.root()).filter_map(|op| function.as_call(op)));
    let called: FxHashSet<_> = calls.map(|call| call.callee().path()[0]).collect();
    let lower = |function: &mut Ir| {
        let is_called = function.symbol_name(function.root()).is_some_and(|name| called.contains(&name));
        lower_function(function, vectors, is_called)
    };
    if module.has(module.root(), Traits::Function) {
        lower_function(module, vectors, true)
    } else {
        module.for_each_child(true, lower)
    }
}

fn lower_function(ir: &mut Ir, vectors: Vectors, is_called: bool) -> Result {
    if !ir.has(ir.root(), Traits::Function) {
        return Ok(());
    }
    check_types(ir)?;
    if ir.walk(ir.root()).any(|op| ir.results(op).any(|result| is_tile(ir, result))) {
        order_blocks(ir);
    }
    let origins = Origins::new(ir, !is_called);
    let (plan, streams, columns) =
        (Plan::new(ir, &origins), streams::candidates(ir, &origins), lookahead::column_loads(ir));
    let pointees = erase_pointees(ir)?;
    let Some(body) = ir.function_body() else { return Ok(()) };
    let (entry, (buffers, windows, rows, matrices, passed, channels, spent)) = (ir.entry(body), Default::default());
    let mut lowering = Lowering {
        plan,
        streams,
        columns,
        pointees,
        vectors,
        entry,
        buffers,
        windows,
        rows,
        matrices,
        passed,
        channels,
        spent,
    };
    for block in ir.blocks(body).to_vec() {
        lowering.block(ir, block)?;
    }
    lowering.spent.iter().for_each(|&op| ir.set_operands(op, &[]));
    ir.erase_channels(&lowering.channels);
    lowering.spent.iter().for_each(|&op| ir.erase(op));
    Ok(())
}

/// Whether a value is a tile.
fn is_tile(ir: &Ir, value: Value) -> bool {
    ir.ty(value).is_tensor()
}

/// Refuses tiles that are too large, and tiles and views that would have to cross a call or a branch.
fn check_types(ir: &Ir) -> Result {
    let is_large = |ty: &Type| ty.is_tensor() || tile::viewed(*ty).is_some();
    let (inputs, results) = ir.function_type().unwrap_or_default();
    if let Some(ty) = inputs.iter().chain(results).find(|ty| is_large(ty)) {
        let error = ir.error(ir.root(), format!("a function that takes or gives {ty} cannot be compiled for the CPU"));
        return Err(error.help("pass tiles through memory, or make the function private so that it is inlined"));
    }
    for op in ir.walk(ir.root()) {
        for ty in ir.results(op).map(|value| ir.ty(value)).filter(|ty| ty.is_tensor()) {
            if ty.element_count().is_none_or(|count| !(1..=TILE_ELEMENTS).contains(&count)) {
                let limit = format!("a static shape of 1 to {TILE_ELEMENTS} elements");
                return Err(ir.error(op, format!("{ty} is outside the tile size limit: {limit}")));
            }
            if ty.element().width().is_none_or(|width| width > 64) {
                return Err(ir.error(op, format!("a tile of {} cannot be compiled for the CPU", ty.element())));
            }
        }
    }
    Ok(())
}

/// Makes every pointer an `!llvm.ptr`. Gives what the first operand of each op pointed to, and leaves that of each
/// parameter in an attribute, for the launcher to check arguments against.
fn erase_pointees(ir: &mut Ir) -> Result<FxHashMap<Op, Type>> {
    let erase = |ty| tile::pointee(ty).map(|_| llvm::ptr());
    let pointee = |ty: Type| tile::pointee(ty.element()).map(|pointee| pointee.replace(&erase));
    let pointees = ir.walk(ir.root()).filter_map(|op| Some((op, pointee(ir.ty(*ir.operands(op).first()?))?))).collect();
    for (position, &ty) in ir.function_type().unwrap_or_default().0.iter().enumerate() {
        if let Some(pointee) = pointee(ty).filter(|_| ty.element() == ty) {
            ir.set_parameter_attr(position, "tile.pointee", Attr::Type(pointee));
        }
    }
    Conversion::new().types(erase).apply(ir)?;
    Ok(pointees)
}

/// The state of lowering one function.
struct Lowering {
    plan: Plan,
    /// The writes that may go past the caches.
    streams: FxHashSet<Op>,
    /// The loads of matrices whose columns are known to be contiguous.
    columns: FxHashSet<Op>,
    pointees: FxHashMap<Op, Type>,
    vectors: Vectors,
    /// Where scratch buffers are declared: the body of the nearest parallel loop, or else the function's first block.
    entry: Block,
    /// Where each stored tile is.
    buffers: FxHashMap<Value, Buffer>,
    /// The memory behind each `tile.read` and `tile.write`.
    windows: FxHashMap<Op, Window>,
    /// The rows that are waiting to be prefetched.
    rows: Vec<Row>,
    /// The same of matrices, each with the read of it.
    matrices: Vec<(Op, Upcoming)>,
    /// The tiles that each op is yet to copy into the buffers of channels.
    passed: FxHashMap<Op, Vec<(Value, Buffer)>>,
    channels: Vec<Channel>,
    /// The ops whose work is now done by others.
    spent: Vec<Op>,
}

impl Lowering {
    fn block(&mut self, ir: &mut Ir, block: Block) -> Result {
        for op in ir.ops(block).collect::<Vec<_>>() {
            let mut b = Builder::before(ir, op);
            if self.op(&mut b, op)? {
                self.spent.push(op);
                continue;
            }
            self.open_channels(&mut b, op);
            let blocks: Vec<Block> = b.regions(op).iter().flat_map(|&region| b.blocks(region)).copied().collect();
            let mut defined = blocks.iter().flat_map(|&block| b.arguments(block)).copied().chain(b.results(op));
            let has_stray_tile = defined.any(|value| is_tile(&b, value) && !self.buffers.contains_key(&value));
            let has_view = b.operands(op).iter().any(|&value| tile::viewed(b.ty(value)).is_some());
            if has_stray_tile || has_view || !self.pass_on(&mut b, op) {
                let what = if has_view { "a view" } else { "tiles" };
                return Err(b.error(op, format!("`{}` on {what} cannot be compiled for the CPU", b.name(op))));
            }
            let outer = self.entry;
            if is_any!(b, op, affine::Parallel | scf::Parallel | scf::Forall) {
                // Iterations that shared a buffer would no longer be independent.
                self.entry = blocks[0];
            }
            blocks.into_iter().try_for_each(|block| recurse(|| self.block(&mut b, block)))?;
            self.entry = outer;
        }
        Ok(())
    }

    /// Emits what `op` needs at its own place, and says whether it can then go.
    fn op(&mut self, b: &mut Builder, op: Op) -> Result<bool> {
        if b.is::<tile::Read>(op) || b.is::<tile::Write>(op) {
            let window = self.open_window(b, op)?;
            self.windows.insert(op, window);
        }
        if b.is::<tile::Read>(op) {
            self.expect_row(b, op);
            self.expect_matrix(b, op);
        }
        if is_any!(b, op, tile::Reduce | tile::Scan) {
            self.lower_combiner(b, op)?;
        }
        if let Some(dot) = b.get(op) {
            self.dot(b, op, &dot);
        } else if let Some(reduce) = b.get(op) {
            self.reduce(b, op, &reduce);
        } else if let Some(scan) = b.get(op) {
            self.scan(b, op, &scan);
        } else if access::is_side_effect(b, op) {
            self.side_effect(b, op);
        } else if b.results(op).any(|result| is_tile(b, result)) && element::is_fusible(b, op) {
            for result in b.results(op) {
                if self.plan.is_stored(result) {
                    self.store(b, result);
                }
            }
        } else if element::needs_scalar_lowering(b, op) {
            let (old, new) = (b.result(op), self.scalar(b, op));
            b.replace_uses(old, new);
        } else {
            return Ok(b.is::<tile::View>(op));
        }
        Ok(true)
    }
}
