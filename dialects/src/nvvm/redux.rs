//! A warp's reduction of integers in one instruction.

use tegula_ir::constraint::I32;
use tegula_ir::{Effect, Env, Eval, Evaluated, Value, ensure, enum_attr, op};

use crate::gpu::{Group, Thread};
use crate::llvm::effects;

enum_attr! {
    /// How a [`Redux`] combines.
    pub enum ReduxKind: "#nvvm<redux_kind " {
        Add "add" = 1,
        And "and" = 2,
        MaxS "max" = 3,
        MinS "min" = 4,
        Or "or" = 5,
        MaxU "umax" = 6,
        MinU "umin" = 7,
        Xor "xor" = 8,
    }
}

/// Combines the `value` of each lane in `members`, and gives them all the result.
///
/// ```mlir
/// %sum = nvvm.redux.sync add %x, %all : i32 -> i32
/// ```
#[op("nvvm.redux.sync", result = value)]
#[syntax("$kind $value `,` $members attr-dict `:` type($value) `->` type($result)")]
pub struct Redux {
    pub kind: ReduxKind,
    #[ty(I32)]
    pub value: Value,
    #[ty(I32)]
    pub members: Value,
}

impl Eval for Redux {
    fn eval(&self, env: &mut Env) -> Evaluated {
        ensure!(env.int(self.members, "a set of lanes")? == -1, "a reduction of part of a warp cannot be run");
        let sent = Thread::gather(env, Group::Warp, vec![env.scalar(self.value)])?;
        let values: Option<Vec<u32>> = sent.iter().map(|sent| Some(sent[0].bits()? as u32)).collect();
        let combine = |x: u32, y: u32| match self.kind {
            ReduxKind::Add => x.wrapping_add(y),
            ReduxKind::And => x & y,
            ReduxKind::Or => x | y,
            ReduxKind::Xor => x ^ y,
            ReduxKind::MaxS => (x as i32).max(y as i32) as u32,
            ReduxKind::MinS => (x as i32).min(y as i32) as u32,
            ReduxKind::MaxU => x.max(y),
            ReduxKind::MinU => x.min(y),
        };
        let total = values.and_then(|values| values.into_iter().reduce(combine));
        Ok(tegula_ir::interp::Scalar::from(total.map(u64::from)).into())
    }
}

// It touches no memory, but the other lanes see it, so it may be neither dropped nor moved into a branch.
effects!(Redux, |_| [Effect::Output]);
