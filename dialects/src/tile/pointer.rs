//! Pointers, alone or in tiles, and masked accesses through them.

use tegula_ir::constraint::bool_like;
use tegula_ir::interp::{Datum, Scalar};
use tegula_ir::{
    Canonicalize, Effect, EffectList, Effects, Env, Eval, Evaluated, Flow, Fold, Folded, Ir, Match, Op, Result,
    Rewrite, Type, Value, Verify, ensure, op,
};

use super::types::{INTEGERS, POINTERS, VALUE, pointed_to, pointee, stride_of};
use super::{Ordering, Splat};

/// Moves pointers by a number of elements. The offset is sign-extended, and the address wraps at 64 bits.
///
/// ```mlir
/// %2 = tile.offset %0, %1 : tensor<64x!tile.ptr<f32>>, tensor<64xi32>
/// ```
#[op("tile.offset", Total, Elementwise, result = pointer)]
#[syntax("$pointer `,` $offset attr-dict `:` type($pointer) `,` type($offset)")]
pub struct Offset {
    #[ty(POINTERS)]
    pub pointer: Value,
    #[ty(INTEGERS)]
    pub offset: Value,
}

impl Verify for Offset {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        ensure!(ir.ty(self.pointer).shape() == ir.ty(self.offset).shape(), "needs an offset for each pointer");
        Ok(())
    }
}

impl Eval for Offset {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let stride = stride_of(accessed(env.ir, self.pointer));
        env.ints([self.pointer, self.offset], |[pointer, offset]| {
            Some(pointer.signed().wrapping_add(offset.signed().wrapping_mul(stride)))
        })
    }
}

// Two offsets in a row are never merged: their sum could wrap in its own type, where the address does not.
impl Fold for Offset {
    fn fold(&self, ir: &Ir) -> Option<Folded> {
        (uniform(ir, self.offset)? == 0).then(|| self.pointer.into())
    }
}

/// Reads an address as a pointer to another type, a pointer as an `i64`, or an `i64` as a pointer.
///
/// ```mlir
/// %1 = tile.cast %0 : !tile.ptr<f32> to !tile.ptr<i32>
/// ```
#[op("tile.cast", Total, Elementwise)]
#[syntax("$source attr-dict `:` type($source) `to` type($result)")]
pub struct Cast {
    #[ty(VALUE)]
    pub source: Value,
    #[result]
    #[ty(VALUE)]
    pub result: Type,
}

impl Verify for Cast {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let source = ir.ty(self.source);
        ensure!(source.shape() == self.result.shape(), "cannot change the shape");
        let is_address = |ty: Type| ty.element() == Type::I64 || pointee(ty.element()).is_some();
        ensure!(is_address(source) && is_address(self.result), "converts only among pointers and i64");
        Ok(())
    }
}

impl Eval for Cast {
    fn eval(&self, env: &mut Env) -> Evaluated {
        Ok(env.get(self.source).clone().into())
    }
}

impl Fold for Cast {
    fn fold(&self, _: &Ir) -> Option<Folded> {
        Some(self.source.into())
    }
}

impl Canonicalize for Cast {
    fn canonicalize(self, m: Match) -> Rewrite {
        let inner: Self = m.def(self.source)?;
        m.replace_with(Self { source: inner.source, ..self })
    }
}

/// Reads through pointers. A lane whose mask is false touches no memory, and gives `other`, or else zero. With an
/// ordering, each lane's read is atomic.
///
/// ```mlir
/// %x = tile.load %pointers mask %live other %ones : tensor<64x!tile.ptr<f32>>
/// %flag = tile.load %pointer atomic acquire : !tile.ptr<i32>
/// ```
#[op("tile.load", result = pointed_to(pointer))]
#[syntax(
    "$pointer (`mask` $mask^)? (`other` $other^)? (`volatile` $volatile^)? (`atomic` $ordering^)? attr-dict \
          `:` type($pointer)"
)]
pub struct Load {
    #[ty(POINTERS)]
    pub pointer: Value,
    #[ty(bool_like(pointer))]
    pub mask: Option<Value>,
    #[ty(pointed_to(pointer))]
    pub other: Option<Value>,
    #[attr(unit)]
    pub volatile: bool,
    pub ordering: Option<Ordering>,
}

impl Load {
    /// A plain load.
    pub fn new(pointer: Value, mask: Option<Value>, other: Option<Value>) -> Self {
        Self { pointer, mask, other, volatile: false, ordering: None }
    }
}

impl Verify for Load {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        ensure!(self.mask.is_some() || self.other.is_none(), "has `other` but no mask");
        let releases = matches!(self.ordering, Some(Ordering::Release | Ordering::AcquireRelease));
        ensure!(!releases, "can be `relaxed` or `acquire`, but cannot release");
        Ok(())
    }
}

impl Effects for Load {
    fn effects(&self, _: &Ir) -> EffectList {
        match self.ordering.or(self.volatile.then_some(Ordering::Relaxed)) {
            Some(ordering) => ordering.effects(self.pointer),
            None => std::iter::once(Effect::Read(Some(self.pointer))).collect(),
        }
    }
}

impl Eval for Load {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (ty, other) = (accessed(env.ir, self.pointer), self.other.map(|other| env.get(other).clone()));
        let loaded = each_lane(env, self.pointer, self.mask, |env, lane, address| match address {
            Some(address) => env.machine.memory.load(address, ty),
            None => Ok(other.as_ref().map_or(0.into(), |other| other.lane(lane))),
        });
        Ok(loaded?.into())
    }
}

impl Canonicalize for Load {
    fn canonicalize(self, m: Match) -> Rewrite {
        match (uniform(&m, self.mask?), self.other) {
            (Some(1), _) => m.replace_with(Self { mask: None, other: None, ..self }),
            (Some(0), Some(other)) => m.replace(&[other]),
            (_, Some(other)) if uniform(&m, other) == Some(0) => m.replace_with(Self { other: None, ..self }),
            _ => None,
        }
    }
}

/// Writes through pointers. A lane whose mask is false touches no memory. Of several lanes with one address, any may
/// win. With an ordering, each lane's write is atomic.
///
/// ```mlir
/// tile.store %x, %pointers mask %live : tensor<64x!tile.ptr<f32>>
/// ```
#[op("tile.store")]
#[syntax("$value `,` $pointer (`mask` $mask^)? (`atomic` $ordering^)? attr-dict `:` type($pointer)")]
pub struct Store {
    #[ty(POINTERS)]
    pub pointer: Value,
    #[ty(pointed_to(pointer))]
    pub value: Value,
    #[ty(bool_like(pointer))]
    pub mask: Option<Value>,
    pub ordering: Option<Ordering>,
}

impl Store {
    /// A plain store.
    pub fn new(pointer: Value, value: Value, mask: Option<Value>) -> Self {
        Self { pointer, value, mask, ordering: None }
    }
}

impl Verify for Store {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        let acquires = matches!(self.ordering, Some(Ordering::Acquire | Ordering::AcquireRelease));
        ensure!(!acquires, "can be `relaxed` or `release`, but cannot acquire");
        Ok(())
    }
}

impl Effects for Store {
    fn effects(&self, _: &Ir) -> EffectList {
        let plain = || std::iter::once(Effect::Write(Some(self.pointer))).collect();
        self.ordering.map_or_else(plain, |ordering| ordering.effects(self.pointer))
    }
}

impl Eval for Store {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (ty, value) = (accessed(env.ir, self.pointer), env.get(self.value).clone());
        each_lane(env, self.pointer, self.mask, |env, lane, address| {
            address.map_or(Ok(()), |address| env.machine.memory.store(address, ty, value.lane(lane)))?;
            Ok(Scalar::POISON)
        })?;
        Ok(Flow::NEXT)
    }
}

impl Canonicalize for Store {
    fn canonicalize(self, m: Match) -> Rewrite {
        if uniform(&m, self.mask?)? == 0 { m.erase() } else { m.replace_with(Self { mask: None, ..self }) }
    }
}

/// The bits that every element of `value` is known to have.
pub(super) fn uniform(ir: &Ir, value: Value) -> Option<u64> {
    ir.constant(ir.def::<Splat>(value).map_or(value, |splat| splat.value))?.as_bits()
}

/// The type of the scalars behind a pointer or a tile of them.
pub(super) fn accessed(ir: &Ir, pointer: Value) -> Type {
    pointee(ir.ty(pointer).element()).expect("verified to be a pointer")
}

/// Runs `access` on each lane in order, with its address unless it is masked off, and collects what it gives.
pub(super) fn each_lane(
    env: &mut Env,
    pointer: Value,
    mask: Option<Value>,
    mut access: impl FnMut(&mut Env, usize, Option<u64>) -> Result<Scalar>,
) -> Result<Datum> {
    let (pointers, mask) = (env.get(pointer).clone(), mask.map_or(1.into(), |mask| env.get(mask).clone()));
    let mut at = |lane| {
        let is_live = mask.lane(lane).defined("a mask")? == 1;
        access(env, lane, is_live.then(|| pointers.lane(lane).defined("an address")).transpose()?)
    };
    match &pointers {
        Datum::Shaped(lanes) => (0..lanes.len()).map(at).collect(),
        _ => at(0).map(Datum::from),
    }
}
