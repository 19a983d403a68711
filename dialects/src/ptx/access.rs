//! Predicated accesses. LLVM would branch around a masked one, and a branch keeps the next load from starting early.

use tegula_ir::constraint::{Constraint, I1};
use tegula_ir::{Builder, Effect, Env, Eval, Evaluated, Flow, Ir, Op, Result, Type, Value, Verify, ensure, op};

use super::registers::{self, REGISTER, bytes, guard, list, place, vector_modifier, verify_vector, widen};
use super::{Assembly, Spell};
use crate::gpu::{GLOBAL_SPACE, SHARED_SPACE};
use crate::llvm::{address_space, effects};

const ADDRESS: Constraint = Constraint::new("a pointer to global or shared memory", |ty| {
    matches!(address_space(ty), Some(GLOBAL_SPACE | SHARED_SPACE))
});

/// Reads one aligned vector of registers, `offset` bytes past `address`, or gives `others` if `predicate` is false.
///
/// ```mlir
/// %x:2 = ptx.load %address offset 512 if %live else %zero, %zero : !llvm.ptr<1>, f32, f32
/// ```
#[op("ptx.load", results = others)]
#[syntax("$address `offset` $offset `if` $predicate `else` $others attr-dict `:` type($address) `,` type($others)")]
pub struct Load {
    #[ty(ADDRESS)]
    pub address: Value,
    pub offset: i32,
    #[ty(I1)]
    pub predicate: Value,
    #[ty(REGISTER)]
    pub others: Vec<Value>,
}

impl Verify for Load {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        verify_vector(&ir.types(&self.others))
    }
}

impl Eval for Load {
    fn eval(&self, env: &mut Env) -> Evaluated {
        if env.int(self.predicate, "a mask")? == 0 {
            return Ok(Flow::Next(env.data(&self.others)));
        }
        let types = env.ir.types(&self.others);
        let first = registers::address(env, self.address, self.offset, types.len() * bytes(types[0]))?;
        let load = |distance| registers::load(env, self.address, first + distance, types[0].element());
        let elements = registers::distances(&types).map(load).collect::<Result<Vec<_>>>()?;
        Ok(Flow::Next(registers::from_elements(types[0], &elements)))
    }
}

effects!(Load, |load| [Effect::Read(Some(load.address))]);

impl Spell for Load {
    fn spell(&self, b: &mut Builder, _: Op) -> Vec<Value> {
        let (ty, count) = (b.ty(self.others[0]), self.others.len());
        let others: Vec<Value> = self.others.iter().map(|&other| widen(b, other)).collect();
        let mut assembly = Assembly::updating(b, &others);
        let (guard, place) =
            (guard(&mut assembly, b, self.predicate), place(&mut assembly, b, self.address, self.offset));
        let (modifiers, outputs) = (modifiers(b.ty(self.address), ty, count), list(count, assembly.outputs()));
        let loaded = assembly.finish(b, format!("{guard}ld{modifiers} {outputs}, {place};"));
        loaded.into_iter().map(|value| registers::narrow(b, value, ty)).collect()
    }
}

/// Writes one aligned vector of registers, `offset` bytes past `address`, if `predicate` is true.
///
/// ```mlir
/// ptx.store %address offset 0 if %live values %x, %y : !llvm.ptr<1>, vector<2xf16>, vector<2xf16>
/// ```
#[op("ptx.store")]
#[syntax("$address `offset` $offset `if` $predicate `values` $values attr-dict `:` type($address) `,` type($values)")]
pub struct Store {
    #[ty(ADDRESS)]
    pub address: Value,
    pub offset: i32,
    #[ty(I1)]
    pub predicate: Value,
    #[ty(REGISTER)]
    pub values: Vec<Value>,
}

impl Verify for Store {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        verify_vector(&ir.types(&self.values))
    }
}

impl Eval for Store {
    fn eval(&self, env: &mut Env) -> Evaluated {
        if env.int(self.predicate, "a mask")? != 0 {
            let types = env.ir.types(&self.values);
            let first = registers::address(env, self.address, self.offset, types.len() * bytes(types[0]))?;
            for (distance, value) in registers::distances(&types).zip(registers::elements(env, &self.values)) {
                registers::store(env, self.address, first + distance, types[0].element(), value)?;
            }
        }
        Ok(Flow::NEXT)
    }
}

effects!(Store, |store| [Effect::Write(Some(store.address))]);

impl Spell for Store {
    fn spell(&self, b: &mut Builder, _: Op) -> Vec<Value> {
        let (ty, count) = (b.ty(self.values[0]), self.values.len());
        let values: Vec<Value> = self.values.iter().map(|&value| widen(b, value)).collect();
        let values: Vec<Value> = values.into_iter().map(|value| registers::as_integer(b, value)).collect();
        let mut assembly = Assembly::new(&[]);
        let (guard, place) =
            (guard(&mut assembly, b, self.predicate), place(&mut assembly, b, self.address, self.offset));
        let (modifiers, inputs) = (modifiers(b.ty(self.address), ty, count), list(count, assembly.inputs(b, &values)));
        assembly.finish(b, format!("{guard}st{modifiers} {place}, {inputs};"))
    }
}

fn modifiers(address: Type, register: Type, count: usize) -> String {
    let space = if address_space(address) == Some(SHARED_SPACE) { "shared" } else { "global" };
    format!(".{space}{}.b{}", vector_modifier(count), 8 * bytes(register))
}

/// Stops the kernel unless `condition` holds. Unlike an assertion it calls nothing, so it costs the kernel no stack and
/// leaves its tensor-core instructions free to overlap. The message is a comment in the PTX.
///
/// ```mlir
/// ptx.require %fits, "the block's first row is negative"
/// ```
#[op("ptx.require")]
#[syntax("$condition `,` $message attr-dict")]
pub struct Require {
    #[ty(I1)]
    pub condition: Value,
    pub message: String,
}

impl Verify for Require {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || " ,.'-".contains(letter);
        ensure!(self.message.chars().all(is_plain), "needs a message of plain words");
        Ok(())
    }
}

impl Eval for Require {
    fn eval(&self, env: &mut Env) -> Evaluated {
        ensure!(env.int(self.condition, "a requirement")? != 0, "{}", self.message);
        Ok(Flow::NEXT)
    }
}

effects!(Require, |_| [Effect::Output]);

impl Spell for Require {
    fn spell(&self, b: &mut Builder, _: Op) -> Vec<Value> {
        let mut assembly = Assembly::new(&[]);
        let condition = assembly.input(b, self.condition);
        assembly.finish(b, format!("@!{condition} trap; // {}", self.message))
    }
}
