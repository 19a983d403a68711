//! Where a thread is, and how it meets the others.

use tegula_ir::constraint::{Constraint, I1, I32, INDEX};
use tegula_ir::interp::Datum;
use tegula_ir::{Attr, AttrValue, DYNAMIC, Parser, Printer, Result};
use tegula_ir::{Effect, Env, Eval, Evaluated, Flow, Type, Value, ensure, enum_attr, op};

use super::WARP_SIZE;
use super::collective::NUMBERS;
use super::coroutine::{Group, Thread};
use crate::llvm::{ANYWHERE, effects};

enum_attr! {
    /// An axis of a grid or of a block.
    pub enum Dimension: "#gpu<dim " {
        X "x" = 0,
        Y "y" = 1,
        Z "z" = 2,
    }
}

/// A number that is stored as an `index` attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bound(pub i64);

impl AttrValue for Bound {
    const DESCRIPTION: &'static str = "an index";

    fn to_attr(&self) -> Attr {
        Attr::int(Type::INDEX, self.0)
    }

    fn from_attr(attr: &Attr) -> Option<Self> {
        attr.as_int().filter(|_| attr.ty() == Some(Type::INDEX)).map(Self)
    }

    fn parse(parser: &mut Parser) -> Result<Self> {
        parser.integer().map(Self)
    }

    fn print(&self, printer: &mut Printer) {
        printer.text(&self.0.to_string());
    }
}

macro_rules! positions {
    ($($(#[$doc:meta])* $name:ident $text:tt $(= |$thread:ident| $position:expr)?;)*) => {$(
        $(#[$doc])*
        #[op($text, Pure, result = INDEX)]
        #[syntax("$dimension (`upper_bound` $upper_bound^)? attr-dict")]
        pub struct $name {
            pub dimension: Dimension,
            pub upper_bound: Option<Bound>,
        }

        impl $name {
            /// The op with no bound.
            pub fn new(dimension: Dimension) -> Self {
                Self { dimension, upper_bound: None }
            }
        }

        $(impl Eval for $name {
            fn eval(&self, env: &mut Env) -> Evaluated {
                let $thread = Thread::of(env)?;
                Ok(u64::from($position[self.dimension as usize]).into())
            }
        })?
    )*};
}

macro_rules! subgroup_positions {
    ($($(#[$doc:meta])* $name:ident $text:tt $syntax:tt $(= |$thread:pat_param| $position:expr)?;)*) => {$(
        $(#[$doc])*
        #[op($text, Pure, result = INDEX)]
        #[syntax($syntax)]
        pub struct $name {
            pub upper_bound: Option<Bound>,
        }

        $(impl Eval for $name {
            fn eval(&self, env: &mut Env) -> Evaluated {
                let $thread = Thread::of(env)?;
                Ok(u64::from($position).into())
            }
        })?
    )*};
}

subgroup_positions! {
    /// The thread's position in its subgroup, or warp.
    LaneId "gpu.lane_id" "(`upper_bound` $upper_bound^)? attr-dict" = |thread| thread.number % WARP_SIZE;
    /// The subgroup's position in its block.
    SubgroupId "gpu.subgroup_id" "(`upper_bound` $upper_bound^)? attr-dict `:` type($result)" = |thread| thread.number / WARP_SIZE;
    /// The number of threads in a subgroup.
    SubgroupSize "gpu.subgroup_size" "(`upper_bound` $upper_bound^)? attr-dict `:` type($result)" = |_| WARP_SIZE;
    /// The number of subgroups in a block.
    NumSubgroups "gpu.num_subgroups" "(`upper_bound` $upper_bound^)? attr-dict `:` type($result)";
}

/// The block's shared memory whose size is given at the launch.
///
/// ```mlir
/// %bytes = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
/// ```
#[op("gpu.dynamic_shared_memory", Pure)]
#[syntax("attr-dict `:` type($result)")]
pub struct DynamicSharedMemory {
    #[result]
    #[ty(BYTES)]
    pub result: Type,
}

const BYTES: Constraint =
    Constraint::new("a `memref<?xi8>`", |ty| ty.is_memref() && ty.shape() == [DYNAMIC] && ty.element() == Type::I8);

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
    /// The number of threads in a block.
    BlockDim "gpu.block_dim";
    /// The thread's position in the whole grid.
    GlobalId "gpu.global_id";
    /// The cluster's position in the grid.
    ClusterId "gpu.cluster_id";
    /// The number of clusters in the grid.
    ClusterDim "gpu.cluster_dim";
    /// The block's position in its cluster.
    ClusterBlockId "gpu.cluster_block_id";
    /// The number of blocks in a cluster.
    ClusterDimBlocks "gpu.cluster_dim_blocks";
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
        Thread::gather(env, Group::Block, Vec::new())?;
        Ok(Flow::NEXT)
    }
}

effects!(Barrier, |_| ANYWHERE);

enum_attr! {
    /// How a [`Shuffle`] names the lane to read from.
    pub enum ShuffleMode: "#gpu<shuffle_mode " {
        /// By the bits in which it differs from the reader.
        Xor "xor" = 0,
        Down "down" = 1,
        Up "up" = 2,
        /// By its number.
        Index "idx" = 3,
    }
}

/// Gives the `value` of another lane of the warp, and whether there is such a lane. The whole warp takes part.
///
/// ```mlir
/// %other, %valid = gpu.shuffle xor %x, %one, %thirty_two : f32
/// ```
#[op("gpu.shuffle", result = value, valid = I1)]
#[syntax("$mode $value `,` $offset `,` $width attr-dict `:` type($value)")]
pub struct Shuffle {
    pub mode: ShuffleMode,
    #[ty(NUMBERS)]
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
        ensure!(!env.ir.ty(self.value).is_vector(), "a shuffle of a vector cannot be run");
        let lane = match self.mode {
            ShuffleMode::Xor => own ^ offset,
            ShuffleMode::Index => offset,
            _ => tegula_ir::bail!("a shuffle up or down cannot be run"),
        };
        ensure!(lane < WARP_SIZE, "a shuffle from lane {lane}, which is outside the warp");
        let received = Thread::gather(env, Group::Warp, vec![env.scalar(self.value)])?[lane as usize][0];
        Ok(Flow::Next([Datum::from(received), Datum::from(1)].into_iter().collect()))
    }
}

// It touches no memory, but the other lanes see it, so it may be neither dropped nor moved into a branch.
effects!(Shuffle, |_| [Effect::Output]);
