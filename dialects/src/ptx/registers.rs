//! The values that one PTX register holds, and how they lie in memory.
//!
//! Elements narrower than a register are packed as a `vector<2xf16>` or a `vector<4xi8>`. Unlike an `i32`, such a vector
//! keeps one element's poison from its neighbours.

use tegula_ir::constraint::Constraint;
use tegula_ir::interp::{Datum, Scalar};
use tegula_ir::{Builder, Env, Result, Type, Value, ensure};

use super::Assembly;
use crate::arith::{self, Build};
use crate::llvm::{AccessKind, aligned, record};
use crate::vector;

pub(super) const REGISTER: Constraint =
    Constraint::new("a number, a pointer, or a vector of 16 or 32 bits", |ty| match ty.is_vector() {
        true => ty.rank() == 1 && ty.element() != Type::I1 && lanes(ty) > 1 && matches!(bytes(ty), 2 | 4),
        false => !ty.is_tensor() && !ty.is_memref() && matches!(ty.width(), Some(1 | 8 | 16 | 32 | 64)),
    });

fn lanes(ty: Type) -> usize {
    ty.element_count().unwrap_or(1)
}

pub(super) fn bytes(ty: Type) -> usize {
    lanes(ty) * ty.element().bytes().unwrap_or(0)
}

/// Checks that `types` are the registers of one vector access.
pub(super) fn verify_vector(types: &[Type]) -> Result {
    let is_uniform = matches!(types.len(), 1 | 2 | 4) && types.iter().all(|&ty| ty == types[0]);
    ensure!(is_uniform && types.len() * bytes(types[0]) <= 16, "moves 1, 2 or 4 registers of one type, up to 16 bytes");
    Ok(())
}

/// The address that is `offset` bytes past `base`, which must be a multiple of `alignment`.
pub(super) fn address(env: &Env, base: Value, offset: i32, alignment: usize) -> Result<u64> {
    let base = env.scalar(base).defined("an address")?;
    aligned(base.wrapping_add_signed(offset.into()).into(), Some(alignment as i64))
}

/// Where each element of registers of `types` is, in bytes from the first.
pub(super) fn distances(types: &[Type]) -> impl Iterator<Item = u64> + use<> {
    (0..(types.len() * bytes(types[0])) as u64).step_by(bytes(types[0].element()))
}

/// The elements of `registers`, in order.
pub(super) fn elements(env: &Env, registers: &[Value]) -> Vec<Scalar> {
    registers.iter().flat_map(|&register| env.get(register).lanes().to_vec()).collect()
}

/// The registers of type `ty` that hold `elements`.
pub(super) fn from_elements<T: FromIterator<Datum>>(ty: Type, elements: &[Scalar]) -> T {
    let register = |part: &[Scalar]| if ty.is_vector() { part.iter().copied().collect() } else { part[0].into() };
    elements.chunks(lanes(ty)).map(register).collect()
}

pub(super) fn load(env: &mut Env, pointer: Value, address: u64, ty: Type) -> Result<Scalar> {
    let loaded = env.machine.memory.load(address, ty)?;
    record(env, pointer, address, ty, AccessKind::Read);
    Ok(loaded)
}

pub(super) fn store(env: &mut Env, pointer: Value, address: u64, ty: Type, value: Scalar) -> Result {
    env.machine.memory.store(address, ty, value)?;
    record(env, pointer, address, ty, AccessKind::Write(value));
    Ok(())
}

/// The value in a type that inline assembly takes. PTX has no register of 8 bits.
pub(super) fn widen(b: &mut Builder, value: Value) -> Value {
    match b.ty(value) {
        ty if bytes(ty) == 1 => b.value(arith::ExtUI::new(value, Type::I16)),
        ty if bytes(ty) == 2 && ty.is_vector() => as_integer(b, value),
        _ => value,
    }
}

/// The bits of a value that is to be written to memory. Left to itself LLVM casts them only as it selects instructions,
/// and a load that gives the value then takes the source line of the write, which a fault would be blamed on.
pub(super) fn as_integer(b: &mut Builder, value: Value) -> Value {
    let ty = b.ty(value);
    let integer = Type::int(8 * bytes(ty) as u32);
    if ty.is_vector() {
        let source = b.value(vector::BitCast { source: value, result: Type::vector(&[1], integer) });
        return b.value(vector::Extract::at(b, source, &[0]));
    }
    if ty.is_float() { b.value(arith::Bitcast::new(value, integer)) } else { value }
}

/// The `ty` that [`widen`] made `value` from.
pub(super) fn narrow(b: &mut Builder, value: Value, ty: Type) -> Value {
    match b.ty(value) {
        held if held == ty => value,
        _ if !ty.is_vector() => b.cast_int(value, ty),
        held => {
            let source = b.value(vector::FromElements { elements: vec![value], result: Type::vector(&[1], held) });
            b.value(vector::BitCast { source, result: ty })
        }
    }
}

/// The modifier for a vector of `count` registers.
pub(super) fn vector_modifier(count: usize) -> String {
    if count == 1 { String::new() } else { format!(".v{count}") }
}

/// The operand for `count` registers with the given `names`.
pub(super) fn list(count: usize, names: String) -> String {
    if count == 1 { names } else { format!("{{{names}}}") }
}

/// The operand for an address.
pub(super) fn place(assembly: &mut Assembly, b: &mut Builder, base: Value, offset: i32) -> String {
    let base = assembly.input(b, base);
    if offset == 0 { format!("[{base}]") } else { format!("[{base}+{offset}]") }
}

/// What makes an instruction run only where `predicate` holds.
pub(super) fn guard(assembly: &mut Assembly, b: &mut Builder, predicate: Value) -> String {
    if is_true(b, predicate) { String::new() } else { format!("@{} ", assembly.input(b, predicate)) }
}

pub(super) fn is_true(b: &Builder, predicate: Value) -> bool {
    b.constant_int(predicate).is_some_and(|truth| truth != 0)
}
