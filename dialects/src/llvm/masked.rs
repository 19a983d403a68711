//! Vector accesses in which only the lanes of a mask touch memory.

use tegula_ir::constraint::{VECTOR, bool_like};
use tegula_ir::interp::Datum;
use tegula_ir::{Effect, Env, Eval, Evaluated, Flow, Ir, Op, Result, Type, Value, Verify, ensure, op};

use super::effects;
use super::memory::{addresses, aligned, verify_access};
use super::types::{LOADABLE, POINTER, POINTER_LIKE};

macro_rules! masked_loads {
    ($($(#[$doc:meta])* $name:ident $text:tt, $pointers:ident;)*) => {$(
        $(#[$doc])*
        #[op($text, result = pass_through)]
        #[syntax("$address `,` $mask `,` $pass_through attr-dict `:` functional-type(operands, results)")]
        pub struct $name {
            #[ty($pointers)]
            pub address: Value,
            #[ty(bool_like(pass_through))]
            pub mask: Value,
            #[ty(VECTOR)]
            pub pass_through: Value,
            pub alignment: i32,
        }

        impl $name {
            /// Reads the lanes of `mask`, and takes the others from `pass_through`.
            pub fn new(address: Value, mask: Value, pass_through: Value, alignment: i64) -> Self {
                Self { address, mask, pass_through, alignment: alignment as i32 }
            }
        }

        impl Verify for $name {
            fn verify(&self, ir: &Ir, _: Op) -> Result {
                verify(ir.ty(self.address), ir.ty(self.pass_through), self.alignment)
            }
        }

        impl Eval for $name {
            fn eval(&self, env: &mut Env) -> Evaluated {
                let ty = env.result_type();
                let lanes = active(env, self.address, self.mask, ty, self.alignment)?.into_iter();
                let lanes = lanes.zip(env.get(self.pass_through).lanes().to_vec()).map(|(address, other)| {
                    address.map_or(Ok(other), |address| env.machine.memory.load(address, ty.element()))
                });
                Ok(lanes.collect::<Result<Datum>>()?.into())
            }
        }

        effects!($name, |load| [Effect::Read(Some(load.address))]);
    )*};
}

macro_rules! masked_stores {
    ($($(#[$doc:meta])* $name:ident $text:tt, $pointers:ident;)*) => {$(
        $(#[$doc])*
        #[op($text)]
        #[syntax("$value `,` $address `,` $mask attr-dict `:` type($value) `,` type($mask) `into` type($address)")]
        pub struct $name {
            #[ty(VECTOR)]
            pub value: Value,
            #[ty($pointers)]
            pub address: Value,
            #[ty(bool_like(value))]
            pub mask: Value,
            pub alignment: i32,
        }

        impl $name {
            /// Writes the lanes of `mask`.
            pub fn new(value: Value, address: Value, mask: Value, alignment: i64) -> Self {
                Self { value, address, mask, alignment: alignment as i32 }
            }
        }

        impl Verify for $name {
            fn verify(&self, ir: &Ir, _: Op) -> Result {
                verify(ir.ty(self.address), ir.ty(self.value), self.alignment)
            }
        }

        impl Eval for $name {
            fn eval(&self, env: &mut Env) -> Evaluated {
                let (ty, value) = (env.ir.ty(self.value), env.get(self.value).clone());
                let lanes = active(env, self.address, self.mask, ty, self.alignment)?.into_iter().zip(value.lanes());
                for (address, &lane) in lanes.filter_map(|(address, lane)| Some((address?, lane))) {
                    env.machine.memory.store(address, ty.element(), lane)?;
                }
                Ok(Flow::NEXT)
            }
        }

        effects!($name, |store| [Effect::Write(Some(store.address))]);
    )*};
}

masked_loads! {
    /// Reads some lanes of a vector.
    ///
    /// ```mlir
    /// %x = llvm.intr.masked.load %address, %mask, %other {alignment = 4 : i32}
    ///     : (!llvm.ptr, vector<4xi1>, vector<4xf32>) -> vector<4xf32>
    /// ```
    MaskedLoad "llvm.intr.masked.load", POINTER;
    /// Reads some lanes, each from its own address.
    ///
    /// ```mlir
    /// %x = llvm.intr.masked.gather %addresses, %mask, %other {alignment = 4 : i32}
    ///     : (vector<4x!llvm.ptr>, vector<4xi1>, vector<4xf32>) -> vector<4xf32>
    /// ```
    MaskedGather "llvm.intr.masked.gather", POINTER_LIKE;
}

masked_stores! {
    /// Writes some lanes of a vector.
    ///
    /// ```mlir
    /// llvm.intr.masked.store %x, %address, %mask {alignment = 4 : i32} : vector<4xf32>, vector<4xi1> into !llvm.ptr
    /// ```
    MaskedStore "llvm.intr.masked.store", POINTER;
    /// Writes some lanes, each to its own address, from the first lane to the last.
    ///
    /// ```mlir
    /// llvm.intr.masked.scatter %x, %addresses, %mask {alignment = 4 : i32}
    ///     : vector<4xf32>, vector<4xi1> into vector<4x!llvm.ptr>
    /// ```
    MaskedScatter "llvm.intr.masked.scatter", POINTER_LIKE;
}

fn verify(address: Type, data: Type, alignment: i32) -> Result {
    ensure!(LOADABLE.accepts(data), "cannot access a value of type {data}");
    ensure!(!address.is_vector() || address.shape() == data.shape(), "needs a pointer for each lane");
    verify_access(data, Some(alignment.into()), None)
}

/// The address of each lane of `mask`.
fn active(env: &Env, address: Value, mask: Value, ty: Type, alignment: i32) -> Result<Vec<Option<u64>>> {
    let (pointers, is_gather) = (env.get(address), env.ir.ty(address).is_vector());
    let lane = |(lane, offset): (usize, u64)| {
        if env.get(mask).lane(lane).defined("a mask")? == 0 {
            return Ok(None);
        }
        let first = aligned(pointers.lane(lane), Some(alignment.into()))?;
        Ok(Some(if is_gather { first } else { first.wrapping_add(offset) }))
    };
    addresses(0, ty).enumerate().map(lane).collect()
}
