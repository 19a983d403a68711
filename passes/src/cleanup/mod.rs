//! The passes that serve every dialect. They know ops through traits and interfaces alone, but for the jumps and
//! returns that they rewrite.

mod blocks;
mod cse;
mod dce;
mod inline;
mod licm;
mod mem2reg;
mod propagate;
mod symbol_dce;

use tegula_ir::{Greedy, Ir, Registry, Result, pass};

pub(crate) use self::blocks::order_blocks;
pub(crate) use self::cse::Spelling;
pub use self::cse::{CSE, cse};
pub use self::dce::{DCE, dce};
pub use self::inline::{INLINE, inline};
pub use self::licm::{HOIST_INVARIANTS, hoist_invariants};
pub use self::mem2reg::{MEM2REG, mem2reg};
pub use self::propagate::{OPTIMIZE_RANGES, SCCP, optimize_ranges, sccp};
pub use self::symbol_dce::{SYMBOL_DCE, symbol_dce};

/// Folds and simplifies ops, gathers constants, merges blocks and removes dead code, until nothing changes.
#[pass("canonicalize", isolated)]
pub fn canonicalize(ir: &mut Ir, registry: &Registry) -> Result {
    let driver = Greedy::new([]).canonicalizing(registry);
    // Unreachable code may use values before their definitions, which no pattern should have to expect.
    blocks::erase_unreachable(ir);
    // Patterns would shorten a long row of jumps from its end, a few blocks for each sweep.
    blocks::merge_straight_lines(ir);
    loop {
        driver.apply(ir)?;
        if !(dce::erase_dead_code(ir) | blocks::merge_straight_lines(ir)) {
            return Ok(());
        }
    }
}
