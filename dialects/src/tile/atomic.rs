//! Atomic updates. Each lane is atomic by itself, and the lanes of one op take effect in any order.

use tegula_ir::constraint::bool_like;
use tegula_ir::interp::Scalar;
use tegula_ir::{
    Canonicalize, Effect, EffectList, Effects, Env, Eval, Evaluated, Ir, Match, Op, Result, Rewrite, Type, Value,
    Verify, ensure, enum_attr, op, sign_extend, truncate,
};

use super::pointer::{accessed, each_lane, uniform};
use super::types::{POINTERS, pointed_to};

enum_attr! {
    /// How an atomic access orders the accesses around it, as in C++.
    #[derive(Default)]
    pub enum Ordering: "#tile.ordering<" {
        Relaxed "relaxed" = 0,
        Acquire "acquire" = 1,
        Release "release" = 2,
        #[default]
        AcquireRelease "acq_rel" = 3,
    }
}

impl Ordering {
    /// An access that orders others acts as if it touched all memory, so that none is moved across it.
    pub(super) fn effects(self, pointer: Value) -> EffectList {
        let touched = (self == Self::Relaxed).then_some(pointer);
        [Effect::Read(touched), Effect::Write(touched)].into()
    }
}

enum_attr! {
    /// Who sees an access as atomic: this program, all on the device, or the host and other devices too.
    #[derive(Default)]
    pub enum Scope: "#tile.scope<" {
        Program "program" = 0,
        #[default]
        Device "device" = 1,
        System "system" = 2,
    }
}

enum_attr! {
    /// What an atomic update does. `add` and `exchange` work on floats as well as on integers.
    pub enum RmwKind: "#tile.rmw<" {
        Add "add" = 0,
        And "and" = 1,
        Or "or" = 2,
        Xor "xor" = 3,
        MaxS "maxs" = 4,
        MinS "mins" = 5,
        MaxU "maxu" = 6,
        MinU "minu" = 7,
        Exchange "exchange" = 8,
    }
}

impl RmwKind {
    pub(crate) fn apply(self, ty: Type, old: Scalar, operand: Scalar) -> Option<u64> {
        let (new, width) = (operand.bits()?, ty.width()?);
        let signed = |bits: &u64| sign_extend(*bits, width);
        Some(match (self, ty.float_kind()) {
            (Self::Exchange, _) => new,
            (Self::Add, Some(kind)) => kind.encode(kind.decode(old.bits()?) + kind.decode(new)),
            (Self::Add, None) => truncate(old.bits()?.wrapping_add(new), width),
            (Self::And, _) => old.bits()? & new,
            (Self::Or, _) => old.bits()? | new,
            (Self::Xor, _) => old.bits()? ^ new,
            (Self::MaxS, _) => std::cmp::max_by_key(old.bits()?, new, signed),
            (Self::MinS, _) => std::cmp::min_by_key(old.bits()?, new, signed),
            (Self::MaxU, _) => old.bits()?.max(new),
            (Self::MinU, _) => old.bits()?.min(new),
        })
    }
}

/// Updates memory atomically, and gives what it held. A lane whose mask is false touches no memory and gives zero.
///
/// ```mlir
/// %old = tile.atomic add %pointers, %ones mask %live ordering relaxed : tensor<64x!tile.ptr<i32>>
/// ```
#[op("tile.atomic", result = pointed_to(pointer))]
#[syntax(
    "$kind $pointer `,` $value (`mask` $mask^)? (`ordering` $ordering^)? (`scope` $scope^)? attr-dict \
          `:` type($pointer)"
)]
pub struct Atomic {
    pub kind: RmwKind,
    #[ty(POINTERS)]
    pub pointer: Value,
    #[ty(pointed_to(pointer))]
    pub value: Value,
    #[ty(bool_like(pointer))]
    pub mask: Option<Value>,
    #[attr(default)]
    pub ordering: Ordering,
    #[attr(default)]
    pub scope: Scope,
}

impl Verify for Atomic {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let ty = accessed(ir, self.pointer);
        let on_floats = ty.is_float() && matches!(self.kind, RmwKind::Add | RmwKind::Exchange);
        ensure!(on_floats || (ty.is_int() && ty != Type::I1), "cannot do this kind of update on {ty}");
        Ok(())
    }
}

impl Effects for Atomic {
    fn effects(&self, _: &Ir) -> EffectList {
        self.ordering.effects(self.pointer)
    }
}

impl Eval for Atomic {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (ty, value) = (accessed(env.ir, self.pointer), env.get(self.value).clone());
        let old = each_lane(env, self.pointer, self.mask, |env, lane, address| {
            let Some(address) = address else { return Ok(0.into()) };
            let old = env.machine.memory.load(address, ty)?;
            env.machine.memory.store(address, ty, self.kind.apply(ty, old, value.lane(lane)).into())?;
            Ok(old)
        });
        Ok(old?.into())
    }
}

impl Canonicalize for Atomic {
    fn canonicalize(self, m: Match) -> Rewrite {
        m.require(uniform(&m, self.mask?)? == 1)?;
        m.replace_with(Self { mask: None, ..self })
    }
}

/// Writes `value` wherever memory holds the bits of `expected`, and gives what it held.
///
/// ```mlir
/// %old = tile.compare_and_swap %lock, %zero, %one : !tile.ptr<i32>
/// ```
#[op("tile.compare_and_swap", result = pointed_to(pointer))]
#[syntax("$pointer `,` $expected `,` $value (`ordering` $ordering^)? (`scope` $scope^)? attr-dict `:` type($pointer)")]
pub struct CompareAndSwap {
    #[ty(POINTERS)]
    pub pointer: Value,
    #[ty(pointed_to(pointer))]
    pub expected: Value,
    #[ty(pointed_to(pointer))]
    pub value: Value,
    #[attr(default)]
    pub ordering: Ordering,
    #[attr(default)]
    pub scope: Scope,
}

impl Verify for CompareAndSwap {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let ty = accessed(ir, self.pointer);
        ensure!((ty.is_int() || ty.is_float()) && ty != Type::I1, "cannot swap {ty}");
        Ok(())
    }
}

impl Effects for CompareAndSwap {
    fn effects(&self, _: &Ir) -> EffectList {
        self.ordering.effects(self.pointer)
    }
}

impl Eval for CompareAndSwap {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (ty, operands) = (accessed(env.ir, self.pointer), env.data(&[self.expected, self.value]));
        let old = each_lane(env, self.pointer, None, |env, lane, address| {
            let address = address.expect("there is no mask");
            let old = env.machine.memory.load(address, ty)?;
            if old.defined("a value to compare")? == operands[0].lane(lane).defined("a value to compare")? {
                env.machine.memory.store(address, ty, operands[1].lane(lane))?;
            }
            Ok(old)
        });
        Ok(old?.into())
    }
}
