//! Tensor-core instructions.

use crate::decode::{Action, Statement};
use crate::error::Parsed;

/// Decodes the statement if it is one of this module's.
pub(crate) fn decode(_statement: &mut Statement) -> Option<Parsed<Action>> {
    None
}
