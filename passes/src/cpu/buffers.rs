//! Accesses to `tile.buffer`s and scratch buffers, as address arithmetic.
//!
//! After this pass a kernel reaches all memory through `llvm.load` and `llvm.store`, whether it began as a view or as a
//! tile of pointers, so the vectoriser has one kind of access to understand.

use tegula_dialects::arith::Build as _;
use tegula_dialects::{affine, llvm, memref, tile, vector};
use tegula_ir::builtin::UnrealizedConversionCast;
use tegula_ir::{Builder, DYNAMIC, Ir, Op, Result, Value, pass};

use super::{SCRATCH, alignment};
use crate::convert::lower_affine::expand;

/// Turns the accesses to the memrefs that `tile-to-affine` made into pointer loads and stores.
#[pass("lower-buffers")]
pub(crate) fn lower_buffers(ir: &mut Ir) -> Result {
    for op in ir.all_ops() {
        if ir.contains(op) && (ir.is::<tile::Buffer>(op) || is_scratch_in_use(ir, op)) {
            lower_buffer(ir, op)?;
        }
    }
    // The vectoriser follows addresses through arithmetic alone.
    for op in ir.all::<affine::Apply>() {
        let apply: affine::Apply = ir.get(op).expect("listed as one");
        let expanded = expand(&mut Builder::before(ir, op), &apply.map, &apply.operands);
        ir.replace(op, &expanded);
    }
    Ok(())
}

fn is_scratch_in_use(ir: &Ir, op: Op) -> bool {
    ir.is::<memref::Alloca>(op)
        && ir.attr(op, SCRATCH).is_some()
        && ir.users(ir.result(op)).any(|user| !ir.is::<UnrealizedConversionCast>(user))
}

fn lower_buffer(ir: &mut Ir, op: Op) -> Result {
    let memref = ir.result(op);
    let accesses: Vec<Op> = ir.users(memref).collect();
    let mut b = Builder::after(ir, op);
    let (base, dynamic) = match b.get::<tile::Buffer>(op) {
        Some(buffer) => (buffer.base, buffer.strides),
        None => (b.value(UnrealizedConversionCast { inputs: vec![memref], outputs: vec![llvm::ptr()] }), Vec::new()),
    };
    let mut dynamic = dynamic.into_iter();
    let strides = b.ty(memref).strides().filter(|(_, offset)| *offset == 0).and_then(|(strides, _)| {
        strides
            .into_iter()
            .map(|stride| if stride == DYNAMIC { dynamic.next() } else { Some(b.index(stride)) })
            .collect()
    });
    let Some::<Vec<Value>>(strides) = strides.filter(|_| b.ty(base) == llvm::ptr()) else {
        return Err(ir.error(op, format!("a buffer of type {} over {} cannot be lowered", ir.ty(memref), ir.ty(base))));
    };
    accesses.into_iter().try_for_each(|access| lower_access(ir, access, memref, base, &strides))?;
    if ir.is::<tile::Buffer>(op) {
        ir.erase(op);
    }
    Ok(())
}

fn lower_access(ir: &mut Ir, op: Op, memref: Value, base: Value, strides: &[Value]) -> Result {
    let mut b = Builder::before(ir, op);
    let (stored, indices) = if let Some(load) = b.get::<affine::Load>(op) {
        (None, expand(&mut b, &load.map, &load.indices))
    } else if let Some(store) = b.get::<affine::Store>(op) {
        (Some(store.value), expand(&mut b, &store.map, &store.indices))
    } else if b.is::<memref::Load>(op) || b.is::<vector::Load>(op) {
        (None, b.operands(op)[1..].to_vec())
    } else if b.is::<memref::Store>(op) || b.is::<vector::Store>(op) {
        (Some(b.operands(op)[0]), b.operands(op)[2..].to_vec())
    } else {
        return Err(b.error(op, format!("`{}` of a tile's buffer cannot be lowered", b.name(op))));
    };
    let element = b.ty(memref).element();
    let mut offset = b.index(0);
    for (index, &stride) in indices.into_iter().zip(strides) {
        let step = b.muli(index, stride);
        offset = b.addi(offset, step);
    }
    let offset = b.cast_int(offset, tegula_ir::Type::I64);
    let address = llvm::GetElementPtr::new(&b, base, offset, element);
    let address = b.value(address);
    let replacement = match stored {
        Some(value) => b.values(llvm::Store::new(value, address, alignment(element))),
        None => {
            let ty = b.ty(b.result(op));
            b.values(llvm::Load::new(address, ty, alignment(element)))
        }
    };
    ir.replace(op, &replacement);
    Ok(())
}
