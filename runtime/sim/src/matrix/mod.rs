//! Tensor-core instructions, written from the PTX ISA alone.

mod descriptor;
mod element;
mod fragment;
mod mma;
mod moves;
mod pipeline;
mod wgmma;

pub(crate) use pipeline::{Pipeline, Role, Warpgroups, check_registers};

use crate::decode::{Action, Statement};
use crate::error::Parsed;

/// Decodes the statement if it is one of this module's.
pub(crate) fn decode(statement: &mut Statement) -> Option<Parsed<Action>> {
    Some(match statement.name {
        "ldmatrix" => moves::load(statement),
        "stmatrix" => moves::store(statement),
        "movmatrix" => moves::transpose(statement),
        "mma" => mma::decode(statement),
        "wgmma" => wgmma::decode(statement),
        _ => return None,
    })
}

/// Takes the `.sync.aligned` that every instruction here must have.
fn collective(statement: &mut Statement) -> Parsed<()> {
    statement.expect("sync")?;
    statement.expect("aligned")
}

/// Takes a modifier such as `.m16n8k16`.
fn shape(statement: &mut Statement) -> Parsed<[usize; 3]> {
    let shape = statement.take_with(|name| {
        let (m, rest) = name.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k')?;
        Some([m.parse().ok()?, n.parse().ok()?, k.parse().ok()?])
    });
    shape.ok_or_else(|| statement.error("needs a shape"))
}
