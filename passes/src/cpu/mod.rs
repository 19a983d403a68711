//! The passes between tiles and code that MLIR can convert for a CPU, in the order that they run:
//! [`to_affine`], [`buffers`], [`cores`], [`vectorize`], `launch` and [`allocations`].

pub(crate) mod allocations;
pub(crate) mod buffers;
pub(crate) mod cores;
pub(crate) mod launch;
pub(crate) mod marks;
mod serial;
pub(crate) mod to_affine;
pub(crate) mod vectorize;
mod work;

use tegula_dialects::arith::Build as _;
use tegula_dialects::llvm;
use tegula_ir::limits::recurse;
use tegula_ir::{Builder, Mapping, Op, Result, Type, Value, ensure};

/// Marks a `memref.alloca` that belongs in the scratch memory of the thread, not on its stack.
const SCRATCH: &str = "tile.scratch";

const CACHE_LINE: i64 = 64;

/// The target's vector registers.
#[derive(Clone, Copy)]
pub(crate) struct Vectors {
    pub(crate) bits: u32,
    pub(crate) registers: u32,
}

impl Vectors {
    pub(crate) fn new(bits: u32, registers: u32) -> Result<Self> {
        ensure!(
            bits.is_power_of_two() && (64..=2048).contains(&bits),
            "`vector-bits` must be a power of two from 64 to 2048"
        );
        ensure!((8..=64).contains(&registers), "`vector-registers` must be from 8 to 64");
        Ok(Self { bits, registers })
    }

    /// How many scalars of this type fill a register.
    pub(crate) fn lanes(self, element: Type) -> i64 {
        (i64::from(self.bits) / 8 / alignment(element)).max(1)
    }
}

/// The size of a scalar in bytes, which is all the alignment that any access may count on.
pub(crate) fn alignment(element: Type) -> i64 {
    element.bytes().expect("only scalars are held in a tile's memory") as i64
}

/// The number zero, or the null pointer.
fn zero(b: &mut Builder, ty: Type) -> Value {
    if ty != llvm::ptr() {
        return b.zero(ty);
    }
    let operand = b.zero(Type::I64);
    b.value(llvm::IntToPtr { operand, result: ty })
}

/// Works out a value of the loop `holder` at the builder, with the variables that `mapping` gives, if that takes only
/// arithmetic that cannot trap.
fn recompute(b: &mut Builder, holder: Op, value: Value, mapping: &mut Mapping) -> Option<Value> {
    recompute_by(b, holder, value, mapping, &|b, op, mapping| {
        b.clone_op(op, mapping);
        Some(())
    })
}

/// As [`recompute`], with a function that copies one op and maps its results, or declines to.
fn recompute_by(
    b: &mut Builder,
    holder: Op,
    value: Value,
    mapping: &mut Mapping,
    copy: &dyn Fn(&mut Builder, Op, &mut Mapping) -> Option<()>,
) -> Option<Value> {
    if mapping.contains(value) || !b.is_defined_inside(value, holder) {
        return Some(mapping.get(value));
    }
    let op = b.defining_op(value).filter(|&op| b.regions(op).is_empty() && b.is_speculatable(op))?;
    for operand in b.operands(op).to_vec() {
        recurse(|| recompute_by(b, holder, operand, mapping, copy))?;
    }
    copy(b, op, mapping)?;
    Some(mapping.get(value))
}
