//! What pointer ops share with the launch of a GPU kernel, when they run in one.

use tegula_ir::interp::Scalar;
use tegula_ir::{Env, Op, Type, Value};

use super::address_space;
use crate::gpu::SHARED_SPACE;

/// The state of a machine that runs a GPU thread.
pub(crate) struct Device {
    /// The address of the block's shared memory.
    pub(crate) shared: u64,
    /// What the thread has touched.
    pub(crate) accesses: Vec<Access>,
}

/// One scalar that an op has touched.
pub(crate) struct Access {
    pub(crate) op: Op,
    pub(crate) address: u64,
    pub(crate) bytes: u64,
    pub(crate) is_shared: bool,
    pub(crate) kind: AccessKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AccessKind {
    Read,
    Write(Scalar),
    Atomic,
}

/// Notes that the running op has touched a `ty` at `address`, through `pointer`.
pub(crate) fn record(env: &mut Env, pointer: Value, address: u64, ty: Type, kind: AccessKind) {
    let (op, ir) = (env.op(), env.ir);
    if let Some(device) = env.machine.state::<Option<Device>>() {
        let is_shared = address_space(ir.ty(pointer)) == Some(SHARED_SPACE);
        device.accesses.push(Access { op, address, bytes: ty.bytes().unwrap_or(0) as u64, is_shared, kind });
    }
}
