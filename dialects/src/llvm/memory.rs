//! Plain loads and stores, and hints.

use tegula_ir::constraint::I1;
use tegula_ir::interp::{Datum, Scalar};
use tegula_ir::{Effect, Env, Eval, Evaluated, Flow, Ir, Op, Result, Type, Value, Verify, ensure, op};

use super::device::{AccessKind, record};
use super::types::{LOADABLE, POINTER};
use super::{Ordering, effects};

/// Reads a scalar or a vector.
///
/// ```mlir
/// %x = llvm.load %address {alignment = 16 : i64} : !llvm.ptr -> vector<4xf32>
/// %flag = llvm.load %address atomic syncscope("device") acquire {alignment = 4 : i64} : !llvm.ptr -> i32
/// ```
#[op("llvm.load")]
#[syntax(
    "(`volatile` $volatile^)? $address (`atomic` (`syncscope` `(` $syncscope^ `)`)? $ordering^)? attr-dict `:` \
     type($address) `->` type($result)"
)]
pub struct Load {
    #[ty(POINTER)]
    pub address: Value,
    pub alignment: Option<i64>,
    #[attr("volatile_", unit)]
    pub volatile: bool,
    pub ordering: Option<Ordering>,
    pub syncscope: Option<String>,
    #[result]
    #[ty(LOADABLE)]
    pub result: Type,
}

impl Load {
    /// A plain load of a `result` from an address that is a multiple of `alignment` bytes.
    pub fn new(address: Value, result: Type, alignment: i64) -> Self {
        Self { address, alignment: Some(alignment), volatile: false, ordering: None, syncscope: None, result }
    }
}

impl Verify for Load {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        ensure!(!matches!(self.ordering, Some(Ordering::Release | Ordering::AcquireRelease)), "cannot release");
        verify_access(self.result, self.alignment, self.ordering)
    }
}

impl Eval for Load {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (address, element) = (aligned(env.scalar(self.address), self.alignment)?, self.result.element());
        let kind = if self.ordering.is_some() { AccessKind::Atomic } else { AccessKind::Read };
        let mut load = |address| {
            let loaded = env.machine.memory.load(address, element)?;
            record(env, self.address, address, element, kind);
            Ok(loaded)
        };
        if !self.result.is_vector() {
            return load(address).map(Flow::from);
        }
        let lanes = addresses(address, self.result).map(load);
        Ok(lanes.collect::<Result<Datum>>()?.into())
    }
}

effects!(Load, |load| match load.volatile || load.ordering.is_some() {
    true => ANYWHERE.to_vec(),
    false => vec![Effect::Read(Some(load.address))],
});

/// Writes a scalar or a vector.
///
/// ```mlir
/// llvm.store %x, %address {alignment = 4 : i64} : f32, !llvm.ptr
/// ```
#[op("llvm.store")]
#[syntax(
    "(`volatile` $volatile^)? $value `,` $address (`atomic` (`syncscope` `(` $syncscope^ `)`)? $ordering^)? attr-dict \
     `:` type($value) `,` type($address)"
)]
pub struct Store {
    #[ty(LOADABLE)]
    pub value: Value,
    #[ty(POINTER)]
    pub address: Value,
    pub alignment: Option<i64>,
    #[attr("volatile_", unit)]
    pub volatile: bool,
    /// A hint that it need not be kept in any cache.
    #[attr("nontemporal", unit)]
    pub nontemporal: bool,
    pub ordering: Option<Ordering>,
    pub syncscope: Option<String>,
}

impl Store {
    /// A plain store to an address that is a multiple of `alignment` bytes.
    pub fn new(value: Value, address: Value, alignment: i64) -> Self {
        let (alignment, volatile, nontemporal) = (Some(alignment), false, false);
        Self { value, address, alignment, volatile, nontemporal, ordering: None, syncscope: None }
    }
}

impl Verify for Store {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        ensure!(!matches!(self.ordering, Some(Ordering::Acquire | Ordering::AcquireRelease)), "cannot acquire");
        verify_access(ir.ty(self.value), self.alignment, self.ordering)
    }
}

impl Eval for Store {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (address, ty) = (aligned(env.scalar(self.address), self.alignment)?, env.ir.ty(self.value));
        let value = env.get(self.value).clone();
        for (address, &lane) in addresses(address, ty).zip(value.lanes()) {
            env.machine.memory.store(address, ty.element(), lane)?;
            let kind = if self.ordering.is_some() { AccessKind::Atomic } else { AccessKind::Write(lane) };
            record(env, self.address, address, ty.element(), kind);
        }
        Ok(Flow::NEXT)
    }
}

effects!(Store, |store| match store.volatile || store.ordering.is_some() {
    true => ANYWHERE.to_vec(),
    false => vec![Effect::Write(Some(store.address))],
});

/// Asks for the cache line at an address, which need not be valid. `hint` is from 0 to 3, the nearest cache.
///
/// ```mlir
/// "llvm.intr.prefetch"(%address) <{cache = 1 : i32, hint = 3 : i32, rw = 0 : i32}> : (!llvm.ptr) -> ()
/// ```
#[op("llvm.intr.prefetch")]
pub struct Prefetch {
    #[ty(POINTER)]
    pub address: Value,
    pub rw: i32,
    pub hint: i32,
    pub cache: i32,
}

impl Prefetch {
    /// Fetches data to be read into the nearest cache.
    pub fn read(address: Value) -> Self {
        Self { address, rw: 0, hint: 3, cache: 1 }
    }
}

impl Eval for Prefetch {
    fn eval(&self, _: &mut Env) -> Evaluated {
        Ok(Flow::NEXT)
    }
}

effects!(Prefetch, |_| [Effect::Output]);

/// Promises that a condition holds.
///
/// ```mlir
/// llvm.intr.assume %positive : i1
/// ```
#[op("llvm.intr.assume")]
#[syntax("$condition `:` type($condition) attr-dict")]
pub struct Assume {
    #[ty(I1)]
    pub condition: Value,
}

impl Eval for Assume {
    fn eval(&self, env: &mut Env) -> Evaluated {
        ensure!(env.int(self.condition, "an assumption")? != 0, "this assumption is false");
        Ok(Flow::NEXT)
    }
}

effects!(Assume, |_| [Effect::Output]);

/// Stops poison: a lane that is poison becomes some fixed value, and the others are unchanged.
///
/// ```mlir
/// %1 = llvm.freeze %0 : vector<8xi64>
/// ```
#[op("llvm.freeze", Pure, result = operand)]
#[syntax("$operand attr-dict `:` type($operand)")]
pub struct Freeze {
    #[ty(LOADABLE)]
    pub operand: Value,
}

impl Eval for Freeze {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let width = env.result_type().element().width().unwrap_or(64);
        let arbitrary = tegula_ir::truncate(env.machine.choices.arbitrary, width);
        Ok(env.zip([self.operand], |[lane]| Ok(lane.bits().unwrap_or(arbitrary).into()))?.into())
    }
}

/// The effects of an op that orders accesses: none may move across it.
pub(crate) const ANYWHERE: [Effect; 2] = [Effect::Read(None), Effect::Write(None)];

pub(super) fn verify_access(ty: Type, alignment: Option<i64>, ordering: Option<Ordering>) -> Result {
    ensure!(alignment.is_none_or(|bytes| bytes > 0 && bytes.count_ones() == 1), "needs a power of two as alignment");
    ensure!(!ty.is_vector() || ty.element() != Type::I1, "on a vector of packed bits is not supported");
    ensure!(ordering.is_none() || (alignment.is_some() && !ty.is_vector()), "can be atomic only on an aligned scalar");
    Ok(())
}

/// The address that `pointer` holds, which has to be a multiple of `alignment`.
pub(crate) fn aligned(pointer: Scalar, alignment: Option<i64>) -> Result<u64> {
    let (address, bytes) = (pointer.defined("an address")?, alignment.unwrap_or(1) as u64);
    ensure!(address % bytes == 0, "misaligned access: {} bytes past a multiple of {bytes}", address % bytes);
    Ok(address)
}

/// The address of each element of a `ty` that starts at `first`.
pub(super) fn addresses(first: u64, ty: Type) -> impl Iterator<Item = u64> {
    let size = ty.element().bytes().unwrap_or(0);
    (0..ty.element_count().unwrap_or(0)).map(move |lane| first.wrapping_add((lane * size) as u64))
}
