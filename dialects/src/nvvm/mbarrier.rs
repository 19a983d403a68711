//! `mbarrier` objects, which count the arrivals of threads and of bytes, and the other ops that bulk copies need.
//!
//! In the interpreter, the bytes of a bulk copy come when a thread first sees the end of their phase.

use rustc_hash::FxHashMap;
use tegula_ir::constraint::{I1, I32};
use tegula_ir::interp::Scalar;
use tegula_ir::{Effect, Env, Eval, Evaluated, Flow, Ir, Op, Result, Type, Value, Verify, bail, ensure, enum_attr, op};

use super::copy::IN_SHARED;
use crate::gpu::{Group, Thread, WARP_SIZE};
use crate::llvm::{ANYWHERE, aligned, effects};

/// One `mbarrier` in the interpreter.
#[derive(Default)]
pub(crate) struct Mbarrier {
    /// The arrivals that end a phase, and those that the present one has had.
    count: i64,
    arrivals: i64,
    /// The bytes that were announced, less those that were copied.
    pub(crate) bytes: i64,
    pub(crate) phase: i64,
    /// The address, the type and the value of each element that is on its way.
    pub(crate) coming: Vec<(u64, Type, Scalar)>,
}

type Mbarriers = FxHashMap<u64, Mbarrier>;

impl Mbarrier {
    /// The one that `pointer` points to.
    pub(crate) fn at<'a>(env: &'a mut Env, pointer: Value) -> Result<&'a mut Self> {
        let address = aligned(env.scalar(pointer), Some(8))?;
        let Some(barrier) = Thread::block_state::<Mbarriers>(env).get_mut(&address) else {
            bail!("there is no `mbarrier` at this address")
        };
        Ok(barrier)
    }

    /// Ends the phase if nothing more is to come, and gives what was on its way.
    pub(crate) fn settle(&mut self) -> Vec<(u64, Type, Scalar)> {
        if self.arrivals < self.count || self.bytes != 0 {
            return Vec::new();
        }
        (self.arrivals, self.phase) = (0, self.phase + 1);
        std::mem::take(&mut self.coming)
    }
}

/// Makes an `mbarrier` whose every phase takes `count` arrivals.
///
/// ```mlir
/// nvvm.mbarrier.init %barrier, %one : !llvm.ptr<3>, i32
/// ```
#[op("nvvm.mbarrier.init")]
#[syntax("$barrier `,` $count attr-dict `:` type($barrier) `,` type($count)")]
pub struct MbarrierInit {
    #[ty(IN_SHARED)]
    pub barrier: Value,
    #[ty(I32)]
    pub count: Value,
}

impl Eval for MbarrierInit {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (address, count) = (aligned(env.scalar(self.barrier), Some(8))?, env.int(self.count, "a count")?);
        ensure!(count > 0, "an `mbarrier` cannot count {count} arrivals");
        env.machine.memory.store(address, Type::I64, Scalar::POISON)?;
        let old = Thread::block_state::<Mbarriers>(env).insert(address, Mbarrier { count, ..Mbarrier::default() });
        ensure!(old.is_none(), "there is an `mbarrier` here already, which was not invalidated");
        Ok(Flow::NEXT)
    }
}

/// Frees the memory of an `mbarrier` for other uses.
///
/// ```mlir
/// nvvm.mbarrier.inval %barrier : !llvm.ptr<3>
/// ```
#[op("nvvm.mbarrier.inval")]
#[syntax("$barrier attr-dict `:` type($barrier)")]
pub struct MbarrierInvalidate {
    #[ty(IN_SHARED)]
    pub barrier: Value,
}

impl Eval for MbarrierInvalidate {
    fn eval(&self, env: &mut Env) -> Evaluated {
        ensure!(Mbarrier::at(env, self.barrier)?.coming.is_empty(), "a copy is still in flight on this `mbarrier`");
        let address = aligned(env.scalar(self.barrier), None)?;
        Thread::block_state::<Mbarriers>(env).remove(&address);
        Ok(Flow::NEXT)
    }
}

/// Adds to the bytes that the present phase of an `mbarrier` waits for, and then arrives at it.
///
/// ```mlir
/// nvvm.mbarrier.arrive.expect_tx %barrier, %bytes : !llvm.ptr<3>, i32
/// ```
#[op("nvvm.mbarrier.arrive.expect_tx")]
#[syntax("$barrier `,` $bytes attr-dict `:` type($barrier) `,` type($bytes)")]
pub struct MbarrierExpect {
    #[ty(IN_SHARED)]
    pub barrier: Value,
    #[ty(I32)]
    pub bytes: Value,
}

impl Eval for MbarrierExpect {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let bytes = env.int(self.bytes, "a size")?;
        let barrier = Mbarrier::at(env, self.barrier)?;
        ensure!(barrier.arrivals < barrier.count, "an arrival at an `mbarrier` whose last phase was not waited for");
        (barrier.arrivals, barrier.bytes) = (barrier.arrivals + 1, barrier.bytes + bytes);
        Ok(Flow::NEXT)
    }
}

/// Gives true in one lane of the warp, which is the same each time. The whole warp takes part.
///
/// ```mlir
/// %is_leader = nvvm.elect.sync -> i1
/// ```
#[op("nvvm.elect.sync", result = I1)]
#[syntax("attr-dict `->` type($result)")]
pub struct Elect {}

impl Eval for Elect {
    fn eval(&self, env: &mut Env) -> Evaluated {
        Thread::gather(env, Group::Warp, Vec::new())?;
        Ok(u64::from(Thread::of(env)?.number % WARP_SIZE == 0).into())
    }
}

enum_attr! {
    /// The way of reaching memory that a fence orders with the ordinary one.
    pub enum Proxy: "#nvvm.proxy_kind<" {
        Alias "alias" = 0,
        Async "async" = 1,
        AsyncGlobal "async.global" = 2,
        AsyncShared "async.shared" = 3,
    }
}

enum_attr! {
    /// Whose shared memory is meant.
    pub enum SharedSpace: "#nvvm.shared_space<" {
        Block "cta" = 0,
        Cluster "cluster" = 1,
    }
}

/// Orders the thread's ordinary accesses with those through another proxy. The interpreter does not check for it.
///
/// ```mlir
/// nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cta>}
/// ```
#[op("nvvm.fence.proxy")]
#[syntax("attr-dict")]
pub struct ProxyFence {
    pub kind: Proxy,
    pub space: Option<SharedSpace>,
}

impl Verify for ProxyFence {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        ensure!(self.space.is_some() == (self.kind == Proxy::AsyncShared), "takes a space for `async.shared` alone");
        Ok(())
    }
}

impl Eval for ProxyFence {
    fn eval(&self, _: &mut Env) -> Evaluated {
        Ok(Flow::NEXT)
    }
}

effects!(MbarrierInit, |_| ANYWHERE);
effects!(MbarrierInvalidate, |_| ANYWHERE);
effects!(MbarrierExpect, |_| ANYWHERE);
effects!(ProxyFence, |_| ANYWHERE);
effects!(Elect, |_| [Effect::Output]);
