//! What passes can find out about a function or a module. Dominance is in `tegula_ir`, whose verifier needs it.
//!
//! | To know | Ask |
//! |---|---|
//! | a fact of your own for every value, and which blocks can run | [`Solution`], with a [`Lattice`] |
//! | which values are constants | [`Solution`], with [`Constancy`] |
//! | ranges, divisibility and contiguity | [`BlockFacts`] |
//! | where a value is still needed | [`Liveness`] |
//! | whether two buffers, views or pointers may overlap | [`Origins`] |
//! | which function calls which | [`CallGraph`] |

mod axes;
mod block_facts;
mod calls;
mod constants;
mod dataflow;
mod equations;
mod facts;
mod liveness;
mod origins;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod transfer;

use tegula_ir::{Ir, Value};

pub(crate) use self::axes::{AxisMap, is_pointer_rename};
pub use self::block_facts::BlockFacts;
pub use self::calls::CallGraph;
pub(crate) use self::calls::{callee_name, each_reference};
pub use self::constants::Constancy;
pub use self::dataflow::{Lattice, Solution};
pub use self::facts::Facts;
pub use self::liveness::{LiveRange, Liveness};
pub use self::origins::Origins;
pub(crate) use self::transfer::arithmetic;

/// Every result and block argument inside the root.
pub(crate) fn defined_values(ir: &Ir) -> impl Iterator<Item = Value> + '_ {
    std::iter::once(ir.root()).chain(ir.walk(ir.root())).flat_map(|op| {
        let blocks = ir.regions(op).iter().flat_map(|&region| ir.blocks(region));
        blocks.flat_map(|&block| ir.arguments(block)).copied().chain(ir.results(op))
    })
}
