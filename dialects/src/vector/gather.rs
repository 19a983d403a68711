//! Accesses in which each lane has its own index. It is read as signed, and added to the offset of the last axis.

use tegula_ir::constraint::{Constraint, INDEX};
use tegula_ir::{Effect, EffectList, Effects, Env, Eval, Evaluated, Ir, Op, Result, Type, TypeKind, Value, Verify};
use tegula_ir::{ensure, op, sign_extend};

use super::base::{self, BASE, Place};
use super::mask::{Enabled, bits};
use super::memory::verify_alignment;
use super::shape::{MASK, WITH_AXES};
use crate::memref::access::verify_index_count;

const INDICES: Constraint = Constraint::new("a vector of integers or indices", |ty| {
    ty.is_vector() && matches!(ty.element().kind(), TypeKind::Integer { .. } | TypeKind::Index)
});

/// Reads the lanes where the mask is set. The rest come from `other`, and touch no memory.
///
/// ```mlir
/// %v = vector.gather %a[%i] [%steps], %mask, %zeros
///     : memref<?xf32>, vector<8xi32>, vector<8xi1>, vector<8xf32> into vector<8xf32>
/// ```
#[op("vector.gather", result = other)]
#[syntax(
    "$base `[` $offsets `]` ` ` `[` $indices `]` `,` $mask `,` $other attr-dict
     `:` type($base) `,` type($indices) `,` type($mask) `,` type($other) `into` type($result)"
)]
pub struct Gather {
    #[ty(BASE)]
    pub base: Value,
    #[ty(INDEX)]
    pub offsets: Vec<Value>,
    #[ty(INDICES)]
    pub indices: Value,
    #[ty(MASK)]
    pub mask: Value,
    #[ty(WITH_AXES)]
    pub other: Value,
    pub alignment: Option<i64>,
}

/// Writes the lanes where the mask is set, first to last.
///
/// ```mlir
/// vector.scatter %a[%i] [%steps], %mask, %v : memref<?xf32>, vector<8xi32>, vector<8xi1>, vector<8xf32>
/// ```
#[op("vector.scatter")]
#[syntax(
    "$base `[` $offsets `]` ` ` `[` $indices `]` `,` $mask `,` $value attr-dict
     `:` type($base) `,` type($indices) `,` type($mask) `,` type($value) (`->` type($result)^)?"
)]
pub struct Scatter {
    #[ty(BASE)]
    pub base: Value,
    #[ty(INDEX)]
    pub offsets: Vec<Value>,
    #[ty(INDICES)]
    pub indices: Value,
    #[ty(MASK)]
    pub mask: Value,
    #[ty(WITH_AXES)]
    pub value: Value,
    pub alignment: Option<i64>,
    #[result]
    pub result: Option<Type>,
}

fn verify(ir: &Ir, offsets: &[Value], operands: [Value; 4]) -> Result {
    let [base, indices, mask, vector] = operands.map(|value| ir.ty(value));
    verify_index_count(base, offsets.len())?;
    ensure!(base.element() == vector.element(), "cannot access {base} as {vector}");
    let agree = indices.shape() == vector.shape() && mask.shape() == vector.shape();
    ensure!(agree, "needs indices and a mask in the shape of {vector}");
    Ok(())
}

impl Verify for Gather {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        verify(ir, &self.offsets, [self.base, self.indices, self.mask, self.other])?;
        verify_alignment(self.alignment)
    }
}

impl Verify for Scatter {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        verify(ir, &self.offsets, [self.base, self.indices, self.mask, self.value])?;
        base::verify_written(ir.ty(self.base), self.result)?;
        verify_alignment(self.alignment)
    }
}

impl Effects for Gather {
    fn effects(&self, ir: &Ir) -> EffectList {
        base::effects(ir.ty(self.base), Effect::Read(Some(self.base)))
    }
}

impl Effects for Scatter {
    fn effects(&self, ir: &Ir) -> EffectList {
        base::effects(ir.ty(self.base), Effect::Write(Some(self.base)))
    }
}

fn places(env: &Env, offsets: &[Value], indices: Value, mask: Value, enabled: &Enabled) -> Result<Vec<Option<Place>>> {
    let (start, width) = (env.indices(offsets, "an index")?, env.ir.ty(indices).element().width().unwrap_or(64));
    let place = |lane| {
        let (mut point, step) = (start.clone(), sign_extend(env.get(indices).lane(lane).defined("an index")?, width));
        match point.last_mut() {
            Some(last) => *last = last.wrapping_add(step),
            None => ensure!(step == 0, "out-of-bounds access: index {step} in a base with no axes"),
        }
        Ok((point, 0))
    };
    let lanes = bits(env, mask)?.into_iter().enumerate();
    lanes.map(|(lane, is_set)| (is_set && enabled.has(lane)).then(|| place(lane)).transpose()).collect()
}

impl Eval for Gather {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let enabled = Enabled::of(env)?;
        let places = places(env, &self.offsets, self.indices, self.mask, &enabled)?;
        let passthru = |lane| enabled.passthru(lane).filter(|_| !enabled.has(lane));
        base::read(env, self.base, &places, |lane| passthru(lane).unwrap_or(env.get(self.other).lane(lane)))
    }
}

impl Eval for Scatter {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let places = places(env, &self.offsets, self.indices, self.mask, &Enabled::default())?;
        base::write(env, self.base, &places, self.value)
    }
}
