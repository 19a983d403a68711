//! Asynchronous copies, and what orders them.

use crate::decode::{Action, Statement};
use crate::error::Parsed;
use crate::machine::{Block, Context, Outcome, Warp};

/// A block's part of the state, made anew for each block.
#[derive(Default)]
pub(crate) struct BlockState {}

/// A warp's part of the state, made anew for each block.
#[derive(Default)]
pub(crate) struct WarpState {}

/// Decodes the statement if it is one of this module's.
pub(crate) fn decode(_statement: &mut Statement) -> Option<Parsed<Action>> {
    None
}

/// Runs before each instruction of a warp whose `is_watched` is set.
pub(crate) fn check_registers(_context: &mut Context) -> Outcome {
    Ok(())
}

/// Runs when every thread of a block has exited.
pub(crate) fn finish(_block: &mut Block, _warps: &mut [Warp]) -> Outcome {
    Ok(())
}
