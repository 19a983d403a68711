//! Dependence analysis, loop transforms, schedules and the autoscheduler.
//!
//! All of them work on a [`tree::Program`]: the loops of one block, lifted out of the IR into a small value that is
//! cheap to copy. A [`steps::Step`] proves itself legal and changes the tree, and the tree is then written back.

mod cleanup;
pub mod contraction;
pub mod dependence;
mod emit;
mod lift;
pub mod marks;
mod passes;
pub mod region;
pub mod schedule;
pub mod search;
pub mod steps;
#[cfg(test)]
mod testing;
pub mod tree;

pub use tegula_sets as sets;

pub use self::lift::{is_formula, lift, lift_in, lift_op, reschedule, rewrite};

use tegula_ir::Registry;

/// Adds every pass of this crate to `registry`.
pub fn register(registry: &mut Registry) {
    registry.survey::<lift::CallSites>();
    passes::register(registry);
    registry.pass(&schedule::passes::APPLY_SCHEDULE).pass(&schedule::passes::AUTOSCHEDULE);
    cleanup::register(registry);
}
