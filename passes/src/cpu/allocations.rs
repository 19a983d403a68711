//! Where a function's own buffers live.
//!
//! A schedule gives each iteration of a loop its own buffers, which says what is private but must not cost anything:
//!
//! ```text
//! scf.for %i = ... {                       %row = memref.alloca() : memref<64xf32>
//!   %row = memref.alloca()                 %tile = memref.alloc(%n) : memref<?xf32>
//!   %tile = memref.alloc(%n)         =>    scf.for %i = ... {
//!   ...                                      ...
//!   memref.dealloc %tile                   }
//! }                                        memref.dealloc %tile
//! ```
//!
//! This runs once loops are serial, since the iterations then share the memory.

use rustc_hash::FxHashSet;
use tegula_dialects::arith::Build as _;
use tegula_dialects::{func, llvm, memref, scf};
use tegula_ir::{Builder, Ir, Op, Point, Traits, Type, Use, Value, pass};

use super::SCRATCH;
use super::cores::CAPTURE;

/// The largest buffer that stays on the stack, which on a caller's thread may be small.
const STACK_BYTES: usize = 64 << 10;

/// A cache line, and the widest vector.
const ALIGNMENT: i64 = 64;

/// Moves allocations out of serial loops, and large ones from the stack to the heap.
#[pass("place-buffers")]
pub(crate) fn place_buffers(ir: &mut Ir) {
    for op in ir.all::<memref::Alloca>() {
        if ir.attr(op, SCRATCH).is_none() && ir.ty(ir.result(op)).strides().is_some() {
            place_on_stack(ir, op);
        }
    }
    for op in ir.all::<memref::Alloc>() {
        hoist_from_loops(ir, op);
    }
}

fn is_serial(ir: &Ir, op: Op) -> bool {
    ir.is::<scf::For>(op) || ir.is::<scf::While>(op) || ir.is::<scf::If>(op)
}

fn place_on_stack(ir: &mut Ir, op: Op) {
    let memref::Alloca { sizes, symbols, alignment, result } = ir.get(op).expect("listed as one");
    let (entry, block) = (ir.entry(ir.regions(ir.root())[0]), ir.parent_block(op).expect("it is in a function"));
    let is_nested = ir.parent_op(op) != Some(ir.root());
    let can_move = || ir.ancestors(op).skip(1).all(|holder| holder == ir.root() || is_serial(ir, holder));
    if block != entry && !(is_nested && can_move() && is_confined(ir, ir.result(op))) {
        return;
    }
    let bytes = result.element_count().zip(result.element().bytes()).map(|(count, size)| count.saturating_mul(size));
    let is_static = sizes.is_empty() && symbols.is_empty();
    if is_static && is_nested {
        ir.move_op(op, Point::Start(entry));
    }
    if let Some(bytes) = bytes.filter(|&bytes| is_static && bytes <= STACK_BYTES) {
        if bytes >= ALIGNMENT as usize {
            ir.update(op, |alloca: &mut memref::Alloca| alloca.alignment = alignment.max(Some(ALIGNMENT)));
        }
        return;
    }
    let ends = if is_static || !is_nested { ir.all::<func::Return>() } else { vec![ir.terminator(block)] };
    let memref = Builder::before(ir, op).value(memref::Alloc { sizes, symbols, alignment, result });
    ir.replace(op, &[memref]);
    for end in ends {
        Builder::before(ir, end).build(memref::Dealloc { memref });
    }
}

/// Whether nothing can reach a buffer once control has left the block that allocates it.
fn is_confined(ir: &Ir, buffer: Value) -> bool {
    let (mut pending, mut seen) = (vec![buffer], FxHashSet::default());
    while let Some(value) = pending.pop() {
        for Use { op, position } in ir.uses(value) {
            let is_stored = position == 0
                && (ir.is::<llvm::Store>(op) || ir.as_access(op).is_some_and(|access| access.stored() == Some(value)));
            let passes_on =
                ir.has(op, Traits::Terminator) || !ir.regions(op).is_empty() || ir.own_effects(op).is_none();
            if passes_on || (is_stored && ir.attr(op, CAPTURE).is_none()) {
                return false;
            }
            // A size or a stride is no way back to the buffer, and nor is a comparison of addresses.
            let is_size = |result| {
                ir.ty(value).is_memref()
                    && ir.ty(result) == Type::INDEX
                    && !ir.is::<memref::ExtractAlignedPointerAsIndex>(op)
            };
            let leads_back = |&result: &Value| !is_size(result) && ir.ty(result).element() != Type::I1;
            if ir.has(op, Traits::NoEffects) {
                pending.extend(ir.results(op).filter(leads_back).filter(|&result| seen.insert(result)));
            }
        }
    }
    true
}

/// Moves an allocation that its own block frees out of each loop that does not change its sizes.
fn hoist_from_loops(ir: &mut Ir, op: Op) {
    let frees: Vec<Op> = ir.users(ir.result(op)).filter(|&user| ir.is::<memref::Dealloc>(user)).collect();
    let &[free] = &frees[..] else { return };
    let can_leave =
        |&holder: &Op| is_serial(ir, holder) && ir.operands(op).iter().all(|&size| !ir.is_defined_inside(size, holder));
    let outermost =
        ir.ancestors(op).skip(1).take_while(can_leave).filter(|&holder| ir.as_loop(holder).is_some()).last();
    let Some(outermost) = outermost.filter(|_| ir.parent_block(free) == ir.parent_block(op)) else { return };
    ir.move_op(op, Point::Before(outermost));
    ir.move_op(free, Point::After(outermost));
    // A size may be negative where the loop does not run.
    let (sizes, mut b) = (ir.get::<memref::Alloc>(op).expect("listed as one").sizes, Builder::before(ir, op));
    for (position, size) in sizes.into_iter().enumerate() {
        let none = b.index(0);
        let size = b.maxsi(size, none);
        b.set_operand(op, position, size);
    }
}
