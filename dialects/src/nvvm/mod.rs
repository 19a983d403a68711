//! The part of upstream's `nvvm` dialect that Tegula emits: NVIDIA's tensor-core, copy and barrier instructions.
//!
//! The instructions that upstream lacks are in [`ptx`](crate::ptx).

mod copy;
mod mbarrier;
mod mma;
mod redux;

use tegula_ir::{Dialect, ops};

pub use self::copy::{CommitCopies, WaitCopies};
pub(crate) use self::copy::{IN_SHARED, start_copy};
pub(crate) use self::mbarrier::Mbarrier;
pub use self::mbarrier::{Elect, MbarrierExpect, MbarrierInit, MbarrierInvalidate, Proxy, ProxyFence, SharedSpace};
pub use self::mma::{MmaLayout, MmaOverflow, MmaSync, MmaType, WgmmaCommit};
pub(crate) use self::mma::{add_products, place_of_sum};
pub use self::redux::{Redux, ReduxKind};

/// The `nvvm` dialect.
#[rustfmt::skip]
pub static DIALECT: Dialect = Dialect::new("nvvm", ops![
    // Matrices.
    MmaSync, WgmmaCommit,

    // Accesses and warp collectives.
    Redux,

    // Asynchronous copies.
    CommitCopies, WaitCopies, MbarrierInit, MbarrierInvalidate, MbarrierExpect, Elect, ProxyFence,
])
.attributes(&[&mma::SHAPE])
.partial();
