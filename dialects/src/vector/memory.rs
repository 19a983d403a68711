//! Vectors to and from memory. A vector's axes lie along the memref's last axes, starting at the indices.

use tegula_ir::constraint::{INDEX, MEMREF, VECTOR, bool_like};
use tegula_ir::interp::Datum;
use tegula_ir::{Env, Eval, Evaluated, Flow, Ir, Op, Result, Type, Value, Verify, ensure, op};

use crate::memref::access::{accesses, lane_address, load, store, verify_index_count};

/// Reads a vector. Every lane must be within bounds.
///
/// ```mlir
/// %v = vector.load %a[%i, %j] : memref<4x64xf32>, vector<8xf32>
/// ```
#[op("vector.load")]
#[syntax("$memref `[` $indices `]` attr-dict `:` type($memref) `,` type($result)")]
pub struct Load {
    #[ty(MEMREF)]
    pub memref: Value,
    #[ty(INDEX)]
    pub indices: Vec<Value>,
    #[result]
    #[ty(VECTOR)]
    pub result: Type,
}

/// Writes a vector. Every lane must be within bounds.
///
/// ```mlir
/// vector.store %v, %a[%i, %j] : memref<4x64xf32>, vector<8xf32>
/// ```
#[op("vector.store")]
#[syntax("$value `,` $memref `[` $indices `]` attr-dict `:` type($memref) `,` type($value)")]
pub struct Store {
    #[ty(VECTOR)]
    pub value: Value,
    #[ty(MEMREF)]
    pub memref: Value,
    #[ty(INDEX)]
    pub indices: Vec<Value>,
}

/// Reads the lanes where the mask is set. The rest come from `other`, and touch no memory.
///
/// ```mlir
/// %v = vector.maskedload %a[%i], %mask, %zeros : memref<?xf32>, vector<8xi1>, vector<8xf32> into vector<8xf32>
/// ```
#[op("vector.maskedload", result = other)]
#[syntax(
    "$memref `[` $indices `]` `,` $mask `,` $other attr-dict
     `:` type($memref) `,` type($mask) `,` type($other) `into` type($result)"
)]
pub struct MaskedLoad {
    #[ty(MEMREF)]
    pub memref: Value,
    #[ty(INDEX)]
    pub indices: Vec<Value>,
    #[ty(bool_like(other))]
    pub mask: Value,
    #[ty(VECTOR)]
    pub other: Value,
}

/// Writes the lanes where the mask is set.
///
/// ```mlir
/// vector.maskedstore %a[%i], %mask, %v : memref<?xf32>, vector<8xi1>, vector<8xf32>
/// ```
#[op("vector.maskedstore")]
#[syntax("$memref `[` $indices `]` `,` $mask `,` $value attr-dict `:` type($memref) `,` type($mask) `,` type($value)")]
pub struct MaskedStore {
    #[ty(MEMREF)]
    pub memref: Value,
    #[ty(INDEX)]
    pub indices: Vec<Value>,
    #[ty(bool_like(value))]
    pub mask: Value,
    #[ty(VECTOR)]
    pub value: Value,
}

accesses! { Read: Load, MaskedLoad; Write: Store, MaskedStore; }

/// Checks that `vector` is the memref's element, or a block of its elements.
pub(crate) fn verify_vector_access(memref: Type, vector: Type) -> Result {
    let is_block = memref.element() == vector.element() && (vector.rank() <= memref.rank() || vector.shape() == [1]);
    ensure!(is_block || memref.element() == vector, "cannot access {memref} as {vector}");
    Ok(())
}

fn verify(memref: Type, indices: &[Value], vector: Type) -> Result {
    verify_index_count(memref, indices.len())?;
    let is_contiguous = memref.strides().is_none_or(|(strides, _)| strides.last().is_none_or(|&stride| stride == 1));
    ensure!(is_contiguous || vector.element_count() == Some(1), "needs a last stride of 1, but got {memref}");
    verify_vector_access(memref, vector)
}

impl Verify for Load {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        verify(ir.ty(self.memref), &self.indices, self.result)
    }
}

impl Verify for Store {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        verify(ir.ty(self.memref), &self.indices, ir.ty(self.value))
    }
}

impl Verify for MaskedLoad {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        verify(ir.ty(self.memref), &self.indices, ir.ty(self.other))
    }
}

impl Verify for MaskedStore {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        verify(ir.ty(self.memref), &self.indices, ir.ty(self.value))
    }
}

impl Eval for Load {
    fn eval(&self, env: &mut Env) -> Evaluated {
        load(env, self.memref, &env.indices(&self.indices, "an index")?)
    }
}

impl Eval for Store {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let indices = env.indices(&self.indices, "an index")?;
        store(env, self.value, self.memref, &indices)
    }
}

/// For each lane of a vector of type `ty`, its address if the mask is set there.
fn masked_addresses(env: &Env, memref: Value, indices: &[Value], mask: Value, ty: Type) -> Result<Vec<Option<u64>>> {
    let (view, element, indices) = (env.other(memref)?, env.ir.ty(memref).element(), env.indices(indices, "an index")?);
    let mask = env.get(mask).lanes().iter().enumerate();
    mask.map(|(lane, bit)| {
        (bit.defined("a mask")? != 0).then(|| lane_address(view, element, &indices, ty, lane)).transpose()
    })
    .collect()
}

impl Eval for MaskedLoad {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let ty = env.result_type();
        let addresses = masked_addresses(env, self.memref, &self.indices, self.mask, ty)?;
        let lanes = addresses.into_iter().zip(env.get(self.other).lanes());
        let read =
            lanes.map(|(address, &other)| address.map_or(Ok(other), |at| env.machine.memory.load(at, ty.element())));
        Ok(read.collect::<Result<Datum>>()?.into())
    }
}

impl Eval for MaskedStore {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (ty, value) = (env.ir.ty(self.value), env.get(self.value).clone());
        for (address, &scalar) in
            masked_addresses(env, self.memref, &self.indices, self.mask, ty)?.iter().zip(value.lanes())
        {
            address.map_or(Ok(()), |address| env.machine.memory.store(address, ty.element(), scalar))?;
        }
        Ok(Flow::NEXT)
    }
}
