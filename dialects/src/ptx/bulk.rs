//! Bulk copies of the boxes of a tensor map, and the waits for them.
//!
//! Upstream has such ops too, but its wait may sleep, and its load needs a pointer into a cluster's memory.

use tegula_ir::constraint::{Constraint, I32};
use tegula_ir::interp::Scalar;
use tegula_ir::{Builder, Env, Eval, Evaluated, Flow, Ir, Op, Result, Type, Value, Verify, ensure, op};

use super::{Assembly, Spell};
use crate::gpu::{BuiltMap, Place, Thread};
use crate::llvm::{self, ANYWHERE, AccessKind, aligned, effects, record};
use crate::nvvm::{IN_SHARED, Mbarrier};

const MAP: Constraint = Constraint::exactly("`!llvm.ptr`", llvm::ptr);

fn verify_rank(coordinates: &[Value]) -> Result {
    ensure!((1..=5).contains(&coordinates.len()), "takes 1 to 5 coordinates");
    Ok(())
}

/// The type of a box's elements, and where each is.
fn locate(env: &Env, map: Value, coordinates: &[Value], buffer: Value) -> Result<(Type, Vec<Place>)> {
    let (map, start) = (env.other::<BuiltMap>(map)?, aligned(env.scalar(buffer), Some(128))?);
    Ok((map.element(), map.locate(&env.indices(coordinates, "a coordinate")?, start)?))
}

/// Starts to copy a box to shared memory, with zeros outside the array, and counts its bytes on an `mbarrier`.
///
/// ```mlir
/// ptx.bulk_load %map[%column, %row] to %buffer signal %barrier
/// ```
#[op("ptx.bulk_load")]
#[syntax("$map `[` $coordinates `]` `to` $buffer `signal` $barrier attr-dict")]
pub struct BulkLoad {
    #[ty(MAP)]
    pub map: Value,
    #[ty(I32)]
    pub coordinates: Vec<Value>,
    #[ty(IN_SHARED)]
    pub buffer: Value,
    #[ty(IN_SHARED)]
    pub barrier: Value,
}

impl Verify for BulkLoad {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        verify_rank(&self.coordinates)
    }
}

impl Eval for BulkLoad {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (ty, places) = locate(env, self.map, &self.coordinates, self.buffer)?;
        let mut coming = Vec::new();
        for (shared, global) in places {
            coming.push((shared, ty, global.map_or(Ok(0.into()), |address| env.machine.memory.load(address, ty))?));
            env.machine.memory.store(shared, ty, Scalar::POISON)?;
        }
        let barrier = Mbarrier::at(env, self.barrier)?;
        barrier.bytes -= (coming.len() * ty.bytes().unwrap_or(0)) as i64;
        barrier.coming.extend(coming);
        Ok(Flow::NEXT)
    }
}

impl Spell for BulkLoad {
    fn spell(&self, b: &mut Builder, _: Op) -> Vec<Value> {
        let mut assembly = Assembly::new(&[]);
        let [buffer, map, barrier] = [self.buffer, self.map, self.barrier].map(|value| assembly.input(b, value));
        let (rank, coordinates) = (self.coordinates.len(), assembly.inputs(b, &self.coordinates));
        let name = format!("cp.async.bulk.tensor.{rank}d.shared::cluster.global.mbarrier::complete_tx::bytes");
        assembly.finish(b, format!("{name} [{buffer}], [{map}, {{{coordinates}}}], [{barrier}];"))
    }
}

/// Starts to copy a box from shared memory, dropping what is outside the array.
///
/// ```mlir
/// ptx.bulk_store %buffer to %map[%column, %row]
/// ```
#[op("ptx.bulk_store")]
#[syntax("$buffer `to` $map `[` $coordinates `]` attr-dict")]
pub struct BulkStore {
    #[ty(IN_SHARED)]
    pub buffer: Value,
    #[ty(MAP)]
    pub map: Value,
    #[ty(I32)]
    pub coordinates: Vec<Value>,
}

impl Verify for BulkStore {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        verify_rank(&self.coordinates)
    }
}

/// A thread's bulk stores that it has not waited for: the pointer to each box, its type and its places.
#[derive(Default)]
struct Stores(Vec<(Value, Type, Vec<Place>)>);

impl Eval for BulkStore {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let is_natural = env.indices(&self.coordinates, "a coordinate")?.iter().all(|&coordinate| coordinate >= 0);
        ensure!(is_natural, "a bulk store takes no negative coordinate");
        let (ty, places) = locate(env, self.map, &self.coordinates, self.buffer)?;
        env.machine.state::<Stores>().0.push((self.buffer, ty, places));
        Ok(Flow::NEXT)
    }
}

impl Spell for BulkStore {
    fn spell(&self, b: &mut Builder, _: Op) -> Vec<Value> {
        let mut assembly = Assembly::new(&[]);
        let [map, buffer] = [self.map, self.buffer].map(|value| assembly.input(b, value));
        let (rank, coordinates) = (self.coordinates.len(), assembly.inputs(b, &self.coordinates));
        let name = format!("cp.async.bulk.tensor.{rank}d.global.shared::cta.bulk_group");
        assembly.finish(b, format!("{name} [{map}, {{{coordinates}}}], [{buffer}];"))
    }
}

/// Waits for all the thread's bulk stores: until they have written their arrays, or only until they have `read` their
/// buffers.
///
/// ```mlir
/// ptx.bulk_drain read
/// ```
#[op("ptx.bulk_drain")]
#[syntax("(`read` $read^)? attr-dict")]
pub struct BulkDrain {
    #[attr(unit)]
    pub read: bool,
}

impl Eval for BulkDrain {
    fn eval(&self, env: &mut Env) -> Evaluated {
        for (buffer, ty, places) in std::mem::take(&mut env.machine.state::<Stores>().0) {
            for (shared, global) in places.into_iter().filter_map(|(shared, global)| Some((shared, global?))) {
                record(env, buffer, shared, ty, AccessKind::Read);
                let value = env.machine.memory.load(shared, ty)?;
                env.machine.memory.store(global, ty, value)?;
            }
        }
        Ok(Flow::NEXT)
    }
}

impl Spell for BulkDrain {
    fn spell(&self, b: &mut Builder, _: Op) -> Vec<Value> {
        let read = if self.read { ".read" } else { "" };
        Assembly::new(&[]).finish(b, format!("cp.async.bulk.commit_group;\n\tcp.async.bulk.wait_group{read} 0;"))
    }
}

/// Waits for the end of the phase of an `mbarrier` whose lowest bit is `parity`.
///
/// ```mlir
/// ptx.mbarrier_wait %barrier parity %parity
/// ```
#[op("ptx.mbarrier_wait")]
#[syntax("$barrier `parity` $parity attr-dict")]
pub struct MbarrierWait {
    #[ty(IN_SHARED)]
    pub barrier: Value,
    #[ty(I32)]
    pub parity: Value,
}

impl Eval for MbarrierWait {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let parity = env.int(self.parity, "a parity")?;
        Thread::poll(env, |env| {
            let barrier = Mbarrier::at(env, self.barrier)?;
            let arrived = if (barrier.phase ^ parity) & 1 == 0 { barrier.settle() } else { Vec::new() };
            let has_ended = (barrier.phase ^ parity) & 1 == 1;
            arrived.into_iter().try_for_each(|(address, ty, value)| env.machine.memory.store(address, ty, value))?;
            Ok(has_ended)
        })?;
        Ok(Flow::NEXT)
    }
}

impl Spell for MbarrierWait {
    fn spell(&self, b: &mut Builder, _: Op) -> Vec<Value> {
        let mut assembly = Assembly::new(&[]);
        let [barrier, parity] = [self.barrier, self.parity].map(|value| assembly.input(b, value));
        let poll = format!("mbarrier.try_wait.parity.shared::cta.b64 has_ended, [{barrier}], {parity};");
        assembly.finish(b, format!("{{\n\t.reg .pred has_ended;\nagain:\n\t{poll}\n\t@!has_ended bra again;\n\t}}"))
    }
}

effects!(BulkLoad, |_| ANYWHERE);
effects!(BulkStore, |_| ANYWHERE);
effects!(BulkDrain, |_| ANYWHERE);
effects!(MbarrierWait, |_| ANYWHERE);
