//! Atomic updates with their ordering and scope, both of which LLVM 22 drops from an `atomicrmw`.

use tegula_ir::constraint::{Constraint, I1};
use tegula_ir::interp::Scalar;
use tegula_ir::{Builder, Env, Eval, Evaluated, Flow, Ir, Op, Result, Type, Value, Verify, ensure, op};

use super::registers::{self, REGISTER, bytes, guard, is_true, list, place, vector_modifier, verify_vector};
use super::{Assembly, Spell};
use crate::arith::Build;
use crate::gpu::GLOBAL_SPACE;
use crate::llvm::{ANYWHERE, AccessKind, address_space, effects, record};
use crate::tile::{Ordering, RmwKind, Scope};

const GLOBAL: Constraint = Constraint::new("a pointer to global memory", |ty| address_space(ty) == Some(GLOBAL_SPACE));

/// Updates each element of one aligned vector of registers, `offset` bytes past `address`, and gives what they held. If
/// `predicate` is false it gives zeros. It is `red` if the results are unused and it need not acquire, and else `atom`.
/// Several registers, and `bf16`, need `sm_90`.
///
/// ```mlir
/// %old = ptx.atomic add relaxed device %address offset 0 if %live values %x : !llvm.ptr<1>, f32
/// ```
#[op("ptx.atomic", results = values)]
#[syntax(
    "$kind $ordering $scope $address `offset` $offset `if` $predicate `values` $values attr-dict `:` \
     type($address) `,` type($values)"
)]
pub struct Atomic {
    pub kind: RmwKind,
    pub ordering: Ordering,
    pub scope: Scope,
    #[ty(GLOBAL)]
    pub address: Value,
    pub offset: i32,
    #[ty(I1)]
    pub predicate: Value,
    #[ty(REGISTER)]
    pub values: Vec<Value>,
}

impl Atomic {
    /// Whether PTX has an instruction for this `kind` of update on `count` registers of type `ty`.
    pub fn exists(kind: RmwKind, ty: Type, count: usize) -> bool {
        match kind {
            RmwKind::Add if ty.element().is_float() => bytes(ty.element()) > 1 && (count == 1 || bytes(ty) == 4),
            _ => count == 1 && !ty.is_vector() && bytes(ty) >= 4 && (ty.is_int() || kind == RmwKind::Exchange),
        }
    }

    fn operation(&self, ty: Type) -> String {
        let (vector, bits) = (vector_modifier(self.values.len()), 8 * bytes(ty));
        match self.kind {
            RmwKind::Add if ty.is_vector() => format!("add.noftz{vector}.{}x2", ty.element()),
            RmwKind::Add if bits == 16 => format!("add.noftz.{ty}"),
            RmwKind::Add if ty.is_float() => format!("add{vector}.{ty}"),
            RmwKind::Add => format!("add.u{bits}"),
            RmwKind::And | RmwKind::Or | RmwKind::Xor => format!("{}.b{bits}", self.kind.keyword()),
            RmwKind::MaxS => format!("max.s{bits}"),
            RmwKind::MinS => format!("min.s{bits}"),
            RmwKind::MaxU => format!("max.u{bits}"),
            RmwKind::MinU => format!("min.u{bits}"),
            RmwKind::Exchange => format!("exch.b{bits}"),
        }
    }
}

impl Verify for Atomic {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let types = ir.types(&self.values);
        verify_vector(&types)?;
        ensure!(Self::exists(self.kind, types[0], types.len()), "cannot do this kind of update on {}", types[0]);
        Ok(())
    }
}

impl Eval for Atomic {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (types, operands) = (env.ir.types(&self.values), registers::elements(env, &self.values));
        let (ty, mut old) = (types[0].element(), vec![Scalar::from(0); operands.len()]);
        if env.int(self.predicate, "a mask")? != 0 {
            let first = registers::address(env, self.address, self.offset, types.len() * bytes(types[0]))?;
            for ((distance, operand), old) in registers::distances(&types).zip(operands).zip(&mut old) {
                *old = env.machine.memory.load(first + distance, ty)?;
                env.machine.memory.store(first + distance, ty, self.kind.apply(ty, *old, operand).into())?;
                record(env, self.address, first + distance, ty, AccessKind::Atomic);
            }
        }
        Ok(Flow::Next(registers::from_elements(types[0], &old)))
    }
}

effects!(Atomic, |_| ANYWHERE);

impl Spell for Atomic {
    fn spell(&self, b: &mut Builder, op: Op) -> Vec<Value> {
        let (types, count) = (b.types(&self.values), self.values.len());
        let is_used = b.results(op).any(|result| b.is_used(result));
        let only_releases = matches!(self.ordering, Ordering::Relaxed | Ordering::Release);
        let is_reduction = !is_used && only_releases && self.kind != RmwKind::Exchange;
        let mut assembly = if is_used && !is_true(b, self.predicate) {
            let zero = b.zero(types[0]);
            Assembly::updating(b, &vec![zero; count])
        } else {
            Assembly::new(if is_reduction { &[] } else { &types })
        };
        let (guard, place) =
            (guard(&mut assembly, b, self.predicate), place(&mut assembly, b, self.address, self.offset));
        let scope = ["cta", "gpu", "sys"][self.scope as usize];
        let modifiers = format!("{}.{scope}.global.{}", self.ordering.keyword(), self.operation(types[0]));
        let values: Vec<Value> = self.values.iter().map(|&value| registers::as_integer(b, value)).collect();
        let inputs = list(count, assembly.inputs(b, &values));
        if is_reduction {
            assembly.finish(b, format!("{guard}red.{modifiers} {place}, {inputs};"));
            // Nothing uses the results, so any values of their types can take their place.
            return self.values.clone();
        }
        let outputs = list(count, assembly.outputs());
        assembly.finish(b, format!("{guard}atom.{modifiers} {outputs}, {place}, {inputs};"))
    }
}
