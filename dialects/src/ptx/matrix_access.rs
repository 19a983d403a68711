//! `ldmatrix` and `stmatrix`: a warp moves up to four matrices of eight rows between shared memory and its registers.
//!
//! A row has 16 bytes, and lane `8 * m + r` gives the address of row `r` of matrix `m`. Each lane has one register of
//! each matrix. In lane `l` that holds word `l % 4` of row `l / 4` or, if transposed, half-word `l / 4` of rows
//! `2 * (l % 4)` and the next.
//!
//! Upstream's ops hold the registers as `i32`, in which one element's poison would spread to its neighbour.

use tegula_ir::constraint::Constraint;
use tegula_ir::{Builder, Effect, Env, Eval, Evaluated, Flow, Ir, Op, Result, Type, Value, Verify, ensure, op};

use super::registers::{self, REGISTER, bytes, place, verify_vector};
use super::{Assembly, Spell};
use crate::gpu::{Group, SHARED_SPACE, Thread, WARP_SIZE};
use crate::llvm::{address_space, effects};

const ROW_BYTES: usize = 16;

const SHARED: Constraint = Constraint::new("a pointer to shared memory", |ty| address_space(ty) == Some(SHARED_SPACE));

/// Reads one matrix for each result. Each lane's row is `offset` bytes past its `address`.
///
/// ```mlir
/// %x:2 = ptx.ldmatrix %row offset 1024 transposed : !llvm.ptr<3> -> vector<2xf16>, vector<2xf16>
/// ```
#[op("ptx.ldmatrix")]
#[syntax("$address `offset` $offset (`transposed` $transposed^)? attr-dict `:` type($address) `->` type($results)")]
pub struct LoadMatrices {
    #[ty(SHARED)]
    pub address: Value,
    pub offset: i32,
    #[attr(unit)]
    pub transposed: bool,
    #[result]
    #[ty(REGISTER)]
    pub results: Vec<Type>,
}

impl Verify for LoadMatrices {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        verify_matrices(&self.results, self.transposed)
    }
}

impl Eval for LoadMatrices {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let addresses = addresses(env, self.address, self.offset, &self.results, self.transposed)?;
        let load = |address| registers::load(env, self.address, address, self.results[0].element());
        let elements = addresses.into_iter().map(load).collect::<Result<Vec<_>>>()?;
        Ok(Flow::Next(registers::from_elements(self.results[0], &elements)))
    }
}

effects!(LoadMatrices, |load| [Effect::Read(Some(load.address))]);

impl Spell for LoadMatrices {
    fn spell(&self, b: &mut Builder, _: Op) -> Vec<Value> {
        let mut assembly = Assembly::new(&self.results);
        let (modifiers, outputs) = (modifiers(self.results.len(), self.transposed), assembly.outputs());
        let place = place(&mut assembly, b, self.address, self.offset);
        assembly.finish(b, format!("ldmatrix{modifiers} {{{outputs}}}, {place};"))
    }
}

/// Writes one matrix for each value, as [`LoadMatrices`] reads them. It needs `sm_90`.
///
/// ```mlir
/// ptx.stmatrix %row offset 0 values %x, %y : !llvm.ptr<3>, vector<2xf16>, vector<2xf16>
/// ```
#[op("ptx.stmatrix")]
#[syntax(
    "$address `offset` $offset (`transposed` $transposed^)? `values` $values attr-dict `:` type($address) `,` \
     type($values)"
)]
pub struct StoreMatrices {
    #[ty(SHARED)]
    pub address: Value,
    pub offset: i32,
    #[attr(unit)]
    pub transposed: bool,
    #[ty(REGISTER)]
    pub values: Vec<Value>,
}

impl Verify for StoreMatrices {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        verify_matrices(&ir.types(&self.values), self.transposed)
    }
}

impl Eval for StoreMatrices {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let types = env.ir.types(&self.values);
        let addresses = addresses(env, self.address, self.offset, &types, self.transposed)?;
        for (address, value) in addresses.into_iter().zip(registers::elements(env, &self.values)) {
            registers::store(env, self.address, address, types[0].element(), value)?;
        }
        Ok(Flow::NEXT)
    }
}

effects!(StoreMatrices, |store| [Effect::Write(Some(store.address))]);

impl Spell for StoreMatrices {
    fn spell(&self, b: &mut Builder, _: Op) -> Vec<Value> {
        let (mut assembly, modifiers) = (Assembly::new(&[]), modifiers(self.values.len(), self.transposed));
        let (place, inputs) = (place(&mut assembly, b, self.address, self.offset), assembly.inputs(b, &self.values));
        assembly.finish(b, format!("stmatrix{modifiers} {place}, {{{inputs}}};"))
    }
}

fn verify_matrices(types: &[Type], transposed: bool) -> Result {
    verify_vector(types)?;
    ensure!(bytes(types[0]) == 4, "moves registers of 32 bits, not {}", types[0]);
    ensure!(!transposed || types[0].is_vector(), "cannot transpose elements of 32 bits");
    Ok(())
}

/// Meets the warp, and gives the address of each element of the running thread's registers.
fn addresses(env: &mut Env, base: Value, offset: i32, types: &[Type], transposed: bool) -> Result<Vec<u64>> {
    let (lane, own) =
        (u64::from(Thread::of(env)?.number % WARP_SIZE), registers::address(env, base, offset, ROW_BYTES)?);
    let rows = Thread::gather(env, Group::Warp, vec![own.into()])?;
    let address = |distance: u64| {
        let (matrix, byte) = (distance / 4, distance % 4);
        let (row, column) = match transposed {
            true => (2 * (lane % 4) + byte / 2, 2 * (lane / 4) + byte % 2),
            false => (lane / 4, 4 * (lane % 4) + byte),
        };
        Ok(rows[(8 * matrix + row) as usize][0].defined("an address")? + column)
    };
    registers::distances(types).map(address).collect()
}

fn modifiers(count: usize, transposed: bool) -> String {
    format!(".sync.aligned.m8n8.x{count}{}.shared.b16", if transposed { ".trans" } else { "" })
}
