//! Where a thread is, and how it meets the others.

use tegula_ir::constraint::{Constraint, I1, I32, INDEX};
use tegula_ir::interp::Datum;
use tegula_ir::{Effect, Env, Eval, Evaluated, Flow, Type, Value, ensure, enum_attr, op};

use super::WARP_SIZE;
use super::launch::{Thread, Wait};
use crate::llvm::{ANYWHERE, effects};

enum_attr! {
    /// An axis of a grid or of a block.
    pub enum Dimension: "#gpu<dim " {
        X "x" = 0,
        Y "y" = 1,
        Z "z" = 2,
    }
}

macro_rules! positions {
    ($($(#[$doc:meta])* $name:ident $text:tt = |$thread:ident| $position:expr;)*) => {$(
        $(#[$doc])*
        #[op($text, Pure, result = INDEX)]
        #[syntax("$dimension attr-dict")]
        pub struct $name {
            pub dimension: Dimension,
        }

        impl Eval for $name {
            fn eval(&self, env: &mut Env) -> Evaluated {
                let $thread = Thread::of(env)?;
                Ok(u64::from($position[self.dimension as usize]).into())
            }
        }
    )*};
}

positions! {
    /// The thread's position in its block.
    ///
    /// ```mlir
    /// %thread = gpu.thread_id x
    /// ```
    ThreadId "gpu.thread_id" = |thread| [thread.number, 0, 0];
    /// The block's position in the grid.
    ///
    /// ```mlir
    /// %block = gpu.block_id y
    /// ```
    BlockId "gpu.block_id" = |thread| thread.block;
    /// The number of blocks along an axis of the grid.
    ///
    /// ```mlir
    /// %blocks = gpu.grid_dim z
    /// ```
    GridDim "gpu.grid_dim" = |thread| thread.grid;
}

/// Waits for every thread of the block. What they wrote before it is visible after it.
///
/// ```mlir
/// gpu.barrier
/// ```
#[op("gpu.barrier")]
#[syntax("attr-dict")]
pub struct Barrier {}

impl Eval for Barrier {
    fn eval(&self, env: &mut Env) -> Evaluated {
        Thread::wait(env, Wait::Barrier(env.op()))?;
        Ok(Flow::NEXT)
    }
}

effects!(Barrier, |_| ANYWHERE);

enum_attr! {
    /// How a [`Shuffle`] names the lane to read from.
    pub enum ShuffleMode: "#gpu<shuffle_mode " {
        /// By the bits in which it differs from the reader.
        Xor "xor" = 0,
        /// By its number.
        Index "idx" = 3,
    }
}

const WORD: Constraint = Constraint::new("i32 or f32", |ty| ty == Type::I32 || ty == Type::F32);

/// Gives the `value` of another lane of the warp, and whether there is such a lane. The whole warp takes part.
///
/// ```mlir
/// %other, %valid = gpu.shuffle xor %x, %one, %thirty_two : f32
/// ```
#[op("gpu.shuffle", result = value, valid = I1)]
#[syntax("$mode $value `,` $offset `,` $width attr-dict `:` type($value)")]
pub struct Shuffle {
    pub mode: ShuffleMode,
    #[ty(WORD)]
    pub value: Value,
    #[ty(I32)]
    pub offset: Value,
    #[ty(I32)]
    pub width: Value,
}

impl Eval for Shuffle {
    fn eval(&self, env: &mut Env) -> Evaluated {
        ensure!(env.int(self.width, "a width")? == WARP_SIZE.into(), "a shuffle of part of a warp cannot be run");
        let (offset, own) = (env.int(self.offset, "a lane")? as u32, Thread::of(env)?.number % WARP_SIZE);
        let lane = if self.mode == ShuffleMode::Xor { own ^ offset } else { offset };
        ensure!(lane < WARP_SIZE, "a shuffle from lane {lane}, which is outside the warp");
        let received = Thread::wait(env, Wait::Shuffle { op: env.op(), value: env.scalar(self.value), lane })?;
        Ok(Flow::Next([Datum::from(received), Datum::from(1)].into_iter().collect()))
    }
}

// It touches no memory, but the other lanes see it, so it may be neither dropped nor moved into a branch.
effects!(Shuffle, |_| [Effect::Output]);
