//! The groups in which a thread waits for its [asynchronous copies](crate::ptx::CopyAsync).
//!
//! In the interpreter a copy's destination is poison until its wait, and counts as written both then and at the start.

use std::collections::VecDeque;

use tegula_ir::constraint::Constraint;
use tegula_ir::interp::Scalar;
use tegula_ir::{Env, Eval, Evaluated, Flow, Ir, Op, Result, Type, Value, Verify, ensure, op};

use crate::gpu::SHARED_SPACE;
use crate::llvm::{self, ANYWHERE, AccessKind, effects, record};

pub(crate) const IN_SHARED: Constraint = Constraint::exactly("`!llvm.ptr<3>`", || llvm::ptr_in(SHARED_SPACE));

/// Four bytes that are on their way to shared memory.
struct Part {
    pointer: Value,
    address: u64,
    value: Scalar,
}

impl Part {
    fn write(&self, env: &mut Env, value: Scalar) -> Result {
        record(env, self.pointer, self.address, Type::I32, AccessKind::Write(self.value));
        env.machine.memory.store(self.address, Type::I32, value)
    }
}

/// The copies of one thread that it has not waited for.
#[derive(Default)]
struct InFlight {
    open: Vec<Part>,
    groups: VecDeque<Vec<Part>>,
}

/// Sends the `i32` in `value` on its way to `address`, which `pointer` leads to.
pub(crate) fn start_copy(env: &mut Env, pointer: Value, address: u64, value: Scalar) -> Result {
    let part = Part { pointer, address, value };
    part.write(env, Scalar::POISON)?;
    env.machine.state::<InFlight>().open.push(part);
    Ok(())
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

effects!(CommitCopies, |_| ANYWHERE);
effects!(WaitCopies, |_| ANYWHERE);
