//! `cp.async`: a thread's copies from global to shared memory, which it waits for in groups.
//!
//! In the interpreter a copy's destination is poison until its wait, and counts as written both then and at the start.

use std::collections::VecDeque;

use tegula_ir::constraint::{Constraint, I32};
use tegula_ir::interp::Scalar;
use tegula_ir::{Env, Eval, Evaluated, Flow, Ir, Op, Result, Type, Value, Verify, ensure, enum_attr, op};

use crate::gpu::{GLOBAL_SPACE, SHARED_SPACE};
use crate::llvm::{self, ANYWHERE, AccessKind, aligned, effects, record};

pub(crate) const IN_SHARED: Constraint = Constraint::exactly("`!llvm.ptr<3>`", || llvm::ptr_in(SHARED_SPACE));
const IN_GLOBAL: Constraint = Constraint::exactly("`!llvm.ptr<1>`", || llvm::ptr_in(GLOBAL_SPACE));

enum_attr! {
    /// Which caches keep what a copy reads.
    pub enum CopyCache: "#nvvm<load_cache_modifier " {
        /// Those of every level.
        All "ca" = 0,
        /// Only the second level.
        Global "cg" = 1,
    }
}

/// A number that is on its way to shared memory.
struct Part {
    pointer: Value,
    address: u64,
    ty: Type,
    value: Scalar,
}

/// The copies of one thread that it has not waited for.
#[derive(Default)]
struct InFlight {
    open: Vec<Part>,
    groups: VecDeque<Vec<Part>>,
}

/// Starts to copy 4, 8 or 16 bytes. With `read_bytes`, only so many are read, and the rest become zeros.
///
/// ```mlir
/// nvvm.cp.async.shared.global %to, %from, 16, cache = cg, %bytes : !llvm.ptr<3>, !llvm.ptr<1>, i32
/// ```
#[op("nvvm.cp.async.shared.global")]
#[syntax(
    "$destination `,` $source `,` $size `,` `cache` `=` $modifier (`,` $read_bytes^)? attr-dict `:` \
     type($destination) `,` type($source) (`,` type($read_bytes)^)?"
)]
pub struct CopyAsync {
    #[ty(IN_SHARED)]
    pub destination: Value,
    #[ty(IN_GLOBAL)]
    pub source: Value,
    pub size: i32,
    pub modifier: CopyCache,
    #[ty(I32)]
    pub read_bytes: Option<Value>,
}

impl Verify for CopyAsync {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        ensure!(matches!(self.size, 4 | 8 | 16), "copies 4, 8 or 16 bytes, not {}", self.size);
        ensure!(self.modifier == CopyCache::All || self.size == 16, "can bypass a cache only for 16 bytes");
        Ok(())
    }
}

impl Eval for CopyAsync {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let size = i64::from(self.size);
        let read = self.read_bytes.map_or(Ok(size), |bytes| env.int(bytes, "a size"))?;
        ensure!((0..=size).contains(&read), "a copy of {size} bytes cannot read {read}");
        let destination = aligned(env.scalar(self.destination), Some(size))?;
        let source = if read > 0 { aligned(env.scalar(self.source), Some(size))? } else { 0 };
        let (ty, step) = if read % 4 == 0 { (Type::I32, 4) } else { (Type::I8, 1) };
        for at in (0..size as u64).step_by(step) {
            let mut value = 0.into();
            if at < read as u64 {
                value = env.machine.memory.load(source + at, ty)?;
                record(env, self.source, source + at, ty, AccessKind::Read);
            }
            let part = Part { pointer: self.destination, address: destination + at, ty, value };
            part.write(env, Scalar::POISON)?;
            env.machine.state::<InFlight>().open.push(part);
        }
        Ok(Flow::NEXT)
    }
}

impl Part {
    fn write(&self, env: &mut Env, value: Scalar) -> Result {
        record(env, self.pointer, self.address, self.ty, AccessKind::Write(self.value));
        env.machine.memory.store(self.address, self.ty, value)
    }
}

/// Makes a group of the thread's copies since the last one.
///
/// ```mlir
/// nvvm.cp.async.commit.group
/// ```
#[op("nvvm.cp.async.commit.group")]
#[syntax("attr-dict")]
pub struct CommitCopies {}

impl Eval for CommitCopies {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let InFlight { open, groups } = env.machine.state();
        groups.push_back(std::mem::take(open));
        Ok(Flow::NEXT)
    }
}

/// Waits for all the thread's groups of copies but the `pending` newest.
///
/// ```mlir
/// nvvm.cp.async.wait.group 1
/// ```
#[op("nvvm.cp.async.wait.group")]
#[syntax("$pending attr-dict")]
pub struct WaitCopies {
    #[attr("n")]
    pub pending: i32,
}

impl Verify for WaitCopies {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        ensure!(self.pending >= 0, "cannot leave {} groups pending", self.pending);
        Ok(())
    }
}

impl Eval for WaitCopies {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let groups = &mut env.machine.state::<InFlight>().groups;
        let finished: Vec<Part> =
            groups.drain(..groups.len().saturating_sub(self.pending as usize)).flatten().collect();
        finished.iter().try_for_each(|part| part.write(env, part.value))?;
        Ok(Flow::NEXT)
    }
}

effects!(CopyAsync, |_| ANYWHERE);
effects!(CommitCopies, |_| ANYWHERE);
effects!(WaitCopies, |_| ANYWHERE);
