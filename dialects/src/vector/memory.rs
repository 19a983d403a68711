//! Vectors to and from memory. A vector's axes lie along the memref's last axes, starting at the indices.

use tegula_ir::constraint::{INDEX, MEMREF, VECTOR, bool_like};
use tegula_ir::interp::{Datum, MemRef};
use tegula_ir::{
    Env, Eval, Evaluated, Flow, Ir, Op, Result, Type, TypeKind, Value, Verify, ensure, op, row_major_strides,
};

use super::mask::bits;
use super::shape::{FIXED, lanes};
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
    pub nontemporal: Option<bool>,
    pub alignment: Option<i64>,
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
    pub nontemporal: Option<bool>,
    pub alignment: Option<i64>,
}

impl Load {
    /// The load with no hints.
    pub fn new(memref: Value, indices: Vec<Value>, result: Type) -> Self {
        Self { memref, indices, result, nontemporal: None, alignment: None }
    }
}

impl Store {
    /// The store with no hints.
    pub fn new(value: Value, memref: Value, indices: Vec<Value>) -> Self {
        Self { value, memref, indices, nontemporal: None, alignment: None }
    }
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
    pub alignment: Option<i64>,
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
    pub alignment: Option<i64>,
}

/// Reads consecutive elements into the lanes where the mask is set, row by row. The rest come from `other`.
///
/// ```mlir
/// %v = vector.expandload %a[%i], %mask, %zeros : memref<?xf32>, vector<8xi1>, vector<8xf32> into vector<8xf32>
/// ```
#[op("vector.expandload", result = other)]
#[syntax(
    "$memref `[` $indices `]` `,` $mask `,` $other attr-dict
     `:` type($memref) `,` type($mask) `,` type($other) `into` type($result)"
)]
pub struct ExpandLoad {
    #[ty(MEMREF)]
    pub memref: Value,
    #[ty(INDEX)]
    pub indices: Vec<Value>,
    #[ty(bool_like(other))]
    pub mask: Value,
    #[ty(FIXED)]
    pub other: Value,
    pub alignment: Option<i64>,
}

/// Writes the lanes where the mask is set to consecutive elements, row by row.
///
/// ```mlir
/// vector.compressstore %a[%i], %mask, %v : memref<?xf32>, vector<8xi1>, vector<8xf32>
/// ```
#[op("vector.compressstore")]
#[syntax("$memref `[` $indices `]` `,` $mask `,` $value attr-dict `:` type($memref) `,` type($mask) `,` type($value)")]
pub struct CompressStore {
    #[ty(MEMREF)]
    pub memref: Value,
    #[ty(INDEX)]
    pub indices: Vec<Value>,
    #[ty(bool_like(value))]
    pub mask: Value,
    #[ty(FIXED)]
    pub value: Value,
    pub alignment: Option<i64>,
}

accesses! { Read: Load, MaskedLoad, ExpandLoad; Write: Store, MaskedStore, CompressStore; }

/// Checks that `vector` is the memref's element, or a block of its elements.
pub(crate) fn verify_vector_access(memref: Type, vector: Type) -> Result {
    let is_block = memref.element() == vector.element() && (vector.rank() <= memref.rank() || vector.shape() == [1]);
    ensure!(is_block || memref.element() == vector, "cannot access {memref} as {vector}");
    Ok(())
}

pub(super) fn verify_alignment(alignment: Option<i64>) -> Result {
    let is_valid = alignment.is_none_or(|bytes| bytes > 0 && bytes.count_ones() == 1);
    ensure!(is_valid, "needs an alignment that is a power of two");
    Ok(())
}

fn verify(memref: Type, indices: &[Value], vector: Type, alignment: Option<i64>) -> Result {
    verify_index_count(memref, indices.len())?;
    ensure!(memref.element() == vector.element() || memref.element() == vector, "cannot access {memref} as {vector}");
    verify_alignment(alignment)
}

/// Whether the lanes along the vector's last axis are next to each other in memory.
pub(super) fn is_contiguous(memref: Type, vector: Type) -> bool {
    vector.element_count() == Some(1)
        || memref.strides().is_none_or(|(strides, _)| strides.last().is_none_or(|&stride| stride == 1))
}

fn verify_whole(memref: Type, indices: &[Value], vector: Type, alignment: Option<i64>) -> Result {
    ensure!(is_contiguous(memref, vector), "needs a last stride of 1, but got {memref}");
    verify(memref, indices, vector, alignment)
}

impl Verify for Load {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        verify_whole(ir.ty(self.memref), &self.indices, self.result, self.alignment)
    }
}

impl Verify for Store {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        verify_whole(ir.ty(self.memref), &self.indices, ir.ty(self.value), self.alignment)
    }
}

/// Upstream lets a vector have more axes than its memref, but does not say where their lanes lie.
fn require_block(memref: Type, vector: Type) -> Result {
    let extra = &vector.shape()[..vector.rank().saturating_sub(memref.rank())];
    ensure!(memref.element() == vector || lanes(extra) == 1, "an access to {memref} as {vector} cannot be run");
    Ok(())
}

impl Eval for Load {
    fn eval(&self, env: &mut Env) -> Evaluated {
        require_block(env.ir.ty(self.memref), self.result)?;
        load(env, self.memref, &env.indices(&self.indices, "an index")?)
    }
}

impl Eval for Store {
    fn eval(&self, env: &mut Env) -> Evaluated {
        require_block(env.ir.ty(self.memref), env.ir.ty(self.value))?;
        let indices = env.indices(&self.indices, "an index")?;
        store(env, self.value, self.memref, &indices)
    }
}

/// For each lane, its address if the mask is set there. If `is_packed`, the set lanes of a row are consecutive.
fn addresses(
    env: &Env,
    memref: Value,
    indices: &[Value],
    mask: Value,
    ty: Type,
    is_packed: bool,
) -> Result<Vec<Option<u64>>> {
    require_block(env.ir.ty(memref), ty)?;
    let (view, element, indices) = (env.other(memref)?, env.ir.ty(memref).element(), env.indices(indices, "an index")?);
    let (row, mut next) = (ty.shape().last().map_or(1, |&size| size as usize), 0);
    let address = |(lane, is_set): (usize, bool)| {
        let place = if is_packed && lane % row != 0 { next } else { lane };
        next = place + usize::from(is_set);
        is_set.then(|| lane_address(view, element, &indices, ty, place)).transpose()
    };
    bits(env, mask)?.into_iter().enumerate().map(address).collect()
}

macro_rules! masked_accesses {
    ($($load:ident, $store:ident, is_packed: $is_packed:literal;)*) => {$(
        impl Verify for $load {
            fn verify(&self, ir: &Ir, _: Op) -> Result {
                verify(ir.ty(self.memref), &self.indices, ir.ty(self.other), self.alignment)
            }
        }

        impl Verify for $store {
            fn verify(&self, ir: &Ir, _: Op) -> Result {
                verify(ir.ty(self.memref), &self.indices, ir.ty(self.value), self.alignment)
            }
        }

        impl Eval for $load {
            fn eval(&self, env: &mut Env) -> Evaluated {
                let (ty, memory) = (env.result_type(), &env.machine.memory);
                let addresses = addresses(env, self.memref, &self.indices, self.mask, ty, $is_packed)?;
                let lanes = addresses.into_iter().zip(env.get(self.other).lanes());
                let read = lanes.map(|(address, &other)| address.map_or(Ok(other), |at| memory.load(at, ty.element())));
                Ok(read.collect::<Result<Datum>>()?.into())
            }
        }

        impl Eval for $store {
            fn eval(&self, env: &mut Env) -> Evaluated {
                let (ty, value) = (env.ir.ty(self.value), env.get(self.value).clone());
                let addresses = addresses(env, self.memref, &self.indices, self.mask, ty, $is_packed)?;
                for (address, &scalar) in addresses.iter().zip(value.lanes()) {
                    address.map_or(Ok(()), |address| env.machine.memory.store(address, ty.element(), scalar))?;
                }
                Ok(Flow::NEXT)
            }
        }
    )*};
}

masked_accesses! {
    MaskedLoad, MaskedStore, is_packed: false;
    ExpandLoad, CompressStore, is_packed: true;
}

/// Views the last axes of a row-major memref as those of a vector element.
///
/// ```mlir
/// %whole = vector.type_cast %a : memref<4x8xf32> to memref<vector<4x8xf32>>
/// ```
#[op("vector.type_cast", Pure)]
#[syntax("$source attr-dict `:` type($source) `to` type($result)")]
pub struct TypeCast {
    #[ty(MEMREF)]
    pub source: Value,
    #[result]
    #[ty(MEMREF)]
    pub result: Type,
}

impl Verify for TypeCast {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (source, result) = (ir.ty(self.source), self.result);
        let flattened = |ty: Type| {
            let TypeKind::MemRef { space, .. } = ty.kind() else { return None };
            let is_plain = ty.element_count().is_some() && ty.strides() == Some((row_major_strides(ty.shape()), 0));
            is_plain.then(|| ([ty.shape(), ty.element().shape()].concat(), ty.element().element(), space))
        };
        ensure!(
            flattened(source).is_some() && flattened(source) == flattened(result),
            "cannot view {source} as {result}"
        );
        Ok(())
    }
}

impl Eval for TypeCast {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (base, sizes) = (env.other::<MemRef>(self.source)?.base, self.result.shape());
        Ok(Datum::from(MemRef { base, offset: 0, sizes: sizes.to_vec(), strides: row_major_strides(sizes) }).into())
    }
}
