//! Ops that only move lanes. Each says where a lane of its result comes from, and that one rule both runs the op and
//! lets `canonicalize` see through it.

use tegula_ir::interp::Scalar;
use tegula_ir::{Env, Eval, Evaluated, Ir, Value};

use super::shape::lanes;
use super::{ExtractStridedSlice, FromElements, InsertStridedSlice, Interleave, ShapeCast, Shuffle, Transpose};

/// A value, and a row-major position in it. A scalar has just the position 0.
pub(super) type Lane = (Value, usize);

pub(super) trait Moves {
    /// The lane that a lane of the result copies, or nothing if it is poison. No type of the op is scalable.
    fn origin(&self, ir: &Ir, lane: usize) -> Option<Lane>;

    fn run(&self, env: &Env) -> Evaluated {
        let ty = env.result_type();
        let copy = |lane| self.origin(env.ir, lane).map_or(Scalar::POISON, |(value, lane)| env.get(value).lane(lane));
        Ok(super::datum(ty, (0..lanes(ty.shape())).map(copy)).into())
    }
}

macro_rules! run_by_moving {
    ($($op:ty),*) => {$(
        impl Eval for $op {
            fn eval(&self, env: &mut Env) -> Evaluated {
                self.run(env)
            }
        }
    )*};
}

run_by_moving!(ExtractStridedSlice, FromElements, InsertStridedSlice, Interleave, ShapeCast, Shuffle, Transpose);
