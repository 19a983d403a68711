//! The `affine` dialect: loops, conditions and accesses whose bounds and indices are affine maps.
//!
//! ```mlir
//! affine.for %i = 1 to %n {
//!   %x = affine.load %a[%i - 1] : memref<?xf32>
//!   affine.store %x, %b[symbol(%n) - %i] : memref<?xf32>
//! }
//! ```
//!
//! A map's operands are *symbols*, which stay fixed throughout a nest, and *dimensions*, which are affine functions
//! of its loops' indices; [`Roles`] tells which values may be which. Sums and products wrap. A `mod`, `floordiv` or
//! `ceildiv` by a number that is not positive gives poison.

mod access;
mod applied;
mod apply;
mod attributes;
mod build;
mod condition;
mod linear;
mod linearize;
mod loops;
mod parallel;
mod roles;
mod transfer;

use tegula_ir::{Dialect, Ir, Op, Region, Result, Type, Value, Verify, bail, ensure, op, ops};

pub use self::access::{Load, Store, VectorLoad, VectorStore};
pub use self::applied::Applied;
pub use self::apply::{Apply, Max, Min};
pub use self::attributes::{Groups, Reductions, Step, Steps};
pub use self::build::Build;
pub use self::condition::If;
pub use self::linearize::{DelinearizeIndex, Disjoint, LinearizeIndex};
pub use self::loops::{For, Span};
pub use self::parallel::Parallel;
pub use self::roles::Roles;
pub use self::transfer::{DmaStart, DmaWait, Prefetch};

/// The `affine` dialect.
#[rustfmt::skip]
pub static DIALECT: Dialect = Dialect::new("affine", ops![
    Apply, Min, Max, DelinearizeIndex, LinearizeIndex, For, Parallel, If, Yield,
    Load, Store, VectorLoad, VectorStore, Prefetch, DmaStart, DmaWait,
]);

/// Ends the body of an affine loop or condition, and passes values to it.
///
/// ```mlir
/// affine.yield %sum : f32
/// ```
#[op("affine.yield", Pure, Terminator)]
#[syntax("attr-dict ($operands^ `:` type($operands))?")]
pub struct Yield {
    pub operands: Vec<Value>,
}

impl Verify for Yield {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        let is_affine = |parent| ir.is::<For>(parent) || ir.is::<If>(parent) || ir.is::<Parallel>(parent);
        ensure!(ir.parent_op(op).is_some_and(is_affine), "must end an `affine.for`, `affine.if` or `affine.parallel`");
        Ok(())
    }
}

/// Checks that a region of `op` takes `arguments` and yields the op's results.
fn verify_body(ir: &Ir, op: Op, region: Region, arguments: &[Type]) -> Result {
    let &[block] = ir.blocks(region) else { bail!("needs a block in its body") };
    let taken = ir.types(ir.arguments(block));
    ensure!(taken == arguments, "needs a body that takes {}, not {}", Type::list(arguments), Type::list(&taken));
    ensure!(ir.is::<Yield>(ir.terminator(block)), "needs a body that ends in `affine.yield`");
    let (yielded, results) = (ir.types(ir.yielded(region)), ir.result_types(op));
    ensure!(yielded == results, "yields {}, but its results are {}", Type::list(&yielded), Type::list(&results));
    Ok(())
}
