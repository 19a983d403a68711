//! Updating an element in one indivisible step.

use smallvec::smallvec;
use tegula_ir::constraint::{Constraint, INDEX, element_of};
use tegula_ir::interp::{MemRef, Scalar};
use tegula_ir::{Effect, EffectList, Effects, Env, Eval, Evaluated, Ir, Op, Parser, Printer, Region, RegionStyle};
use tegula_ir::{Result, Syntax, Type, Value, Verify, bail, ensure, op};

use super::access::{element_bytes, parse_place, print_place, verify_index_count};
use crate::arith::AtomicKind;

const NUMBERS: Constraint = Constraint::new("a memref of signless integers or floats", |ty| {
    ty.is_memref() && (ty.element().is_int() || ty.element().is_float())
});

/// Combines an element with a value, and gives the element as it was.
///
/// ```mlir
/// %old = memref.atomic_rmw addf %x, %buffer[%i] : (f32, memref<8xf32>) -> f32
/// ```
#[op("memref.atomic_rmw", result = value)]
#[syntax(
    "$kind $value `,` $memref `[` $indices `]` attr-dict `:` `(` type($value) `,` type($memref) `)` `->` type($result)"
)]
pub struct AtomicRmw {
    pub kind: AtomicKind,
    #[ty(element_of(memref))]
    pub value: Value,
    #[ty(NUMBERS)]
    pub memref: Value,
    #[ty(INDEX)]
    pub indices: Vec<Value>,
}

impl Verify for AtomicRmw {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let ty = ir.ty(self.value);
        ensure!(self.kind.accepts(ty), "cannot combine {ty} with `{}`", self.kind.keyword());
        verify_index_count(ir.ty(self.memref), self.indices.len())
    }
}

impl Eval for AtomicRmw {
    fn eval(&self, env: &mut Env) -> Evaluated {
        update(env, self.memref, &self.indices, |env, old| {
            Ok(self.kind.apply(env.result_type(), old, env.scalar(self.value)))
        })
    }
}

/// Replaces an element with what the body, which has no effects, computes from it. It gives the new element.
///
/// ```mlir
/// %new = memref.generic_atomic_rmw %buffer[%i] : memref<8xf32> {
/// ^bb0(%old: f32):
///   %square = arith.mulf %old, %old : f32
///   memref.atomic_yield %square : f32
/// }
/// ```
#[op("memref.generic_atomic_rmw", RecursiveEffects, SingleBlock, result = element_of(memref))]
pub struct GenericAtomicRmw {
    #[ty(NUMBERS)]
    pub memref: Value,
    #[ty(INDEX)]
    pub indices: Vec<Value>,
    pub body: Region,
}

impl Syntax for GenericAtomicRmw {
    fn parse(parser: &mut Parser) -> Result<Self> {
        let ((memref, indices), ty) = (parse_place(parser)?, parser.colon_type()?);
        let (memref, body) = (parser.resolve(memref, ty)?, parser.region(&[])?);
        parser.attr_dict()?;
        Ok(Self { memref, indices, body })
    }

    fn print(&self, printer: &mut Printer, op: Op) {
        print_place(printer, self.memref, &self.indices).text(" : ").type_of(self.memref).text(" ");
        printer.region(self.body, RegionStyle { entry_arguments: true, empty_terminator: true }).attr_dict(op, &[]);
    }
}

impl Verify for GenericAtomicRmw {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        let ty: Type = ir.ty(self.memref).element();
        let exit: AtomicYield = crate::scf::check_region(ir, self.body, "body", &[ty])?;
        crate::scf::check_yielded(ir, "body", &[exit.value], &[ty])?;
        if let Some(held) = ir.walk(op).find(|&held| ir.own_effects(held).is_some_and(|effects| !effects.is_empty())) {
            bail!("may run its body many times, so it cannot hold `{}`, which has effects", ir.name(held));
        }
        verify_index_count(ir.ty(self.memref), self.indices.len())
    }
}

impl Eval for GenericAtomicRmw {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let mut new = Scalar::POISON;
        update(env, self.memref, &self.indices, |env, old| {
            new = env.run(self.body, &[old.into()])?.values[0].lane(0);
            Ok(new)
        })?;
        Ok(new.into())
    }
}

/// Stores what `change` makes of an element, and gives the element as it was.
fn update(
    env: &mut Env,
    memref: Value,
    indices: &[Value],
    change: impl FnOnce(&mut Env, Scalar) -> Result<Scalar>,
) -> Evaluated {
    let ty = env.result_type();
    let address = env.other::<MemRef>(memref)?.address(&env.indices(indices, "an index")?, element_bytes(ty)?)?;
    let old = env.machine.memory.load(address, ty)?;
    let new = change(env, old)?;
    env.machine.memory.store(address, ty, new)?;
    Ok(old.into())
}

impl Effects for AtomicRmw {
    fn effects(&self, _: &Ir) -> EffectList {
        smallvec![Effect::Read(Some(self.memref)), Effect::Write(Some(self.memref))]
    }
}

impl Effects for GenericAtomicRmw {
    fn effects(&self, _: &Ir) -> EffectList {
        smallvec![Effect::Read(Some(self.memref)), Effect::Write(Some(self.memref))]
    }
}

/// Ends the body of a [`GenericAtomicRmw`] with the new element.
///
/// ```mlir
/// memref.atomic_yield %square : f32
/// ```
#[op("memref.atomic_yield", Terminator, Pure)]
#[syntax("$value attr-dict `:` type($value)")]
pub struct AtomicYield {
    pub value: Value,
}

impl Verify for AtomicYield {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        let is_held = ir.parent_op(op).is_some_and(|parent| ir.is::<GenericAtomicRmw>(parent));
        ensure!(is_held, "must end a `memref.generic_atomic_rmw`");
        Ok(())
    }
}
