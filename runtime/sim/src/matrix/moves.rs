//! `ldmatrix`, `stmatrix` and `movmatrix`, which move 8x8 matrices of 16-bit elements.
//!
//! Matrix `i` is register `i` across the warp. Lanes `8 * i` to `8 * i + 7` give the addresses of its rows, and each
//! row's access counts as that lane's.

use super::{collective, fragment};
use crate::asynchronous::SharedAddress;
use crate::decode::{Action, Statement, action};
use crate::error::Parsed;
use crate::machine::{Context, Lanes, Outcome, traffic};
use crate::types::Type;

/// Takes the modifiers of a load or store, and gives the number of matrices and whether they are transposed.
fn modifiers(statement: &mut Statement) -> Parsed<(usize, bool)> {
    collective(statement)?;
    statement.expect("m8n8")?;
    statement.expect("b16")?;
    Ok((statement.one_of(&[("x1", 1), ("x2", 2), ("x4", 4)])?, statement.take("trans")))
}

/// Gathers the warp, and checks and counts the rows of `count` matrices.
fn rows(context: &mut Context, address: SharedAddress, count: usize) -> Outcome<Lanes<u64>> {
    context.whole_warp()?;
    let rows = address.of(context);
    (0..8 * count).try_for_each(|lane| context.check_alignment(lane, rows[lane], 16))?;
    let passes = rows.chunks(8).take(count).map(|matrix| traffic::wavefronts(matrix.iter().copied(), 16));
    context.counters().shared_wavefronts += passes.sum::<u64>();
    Ok(rows)
}

pub(super) fn load(statement: &mut Statement) -> Parsed<Action> {
    statement.require(75)?;
    let (count, transposed) = modifiers(statement)?;
    let (registers, address) = (statement.destinations(Type::B32, count)?, SharedAddress::decode(statement)?);
    action(move |context| {
        let rows = rows(context, address, count)?;
        for (matrix, &register) in registers.iter().enumerate() {
            let mut words = [0; 32];
            for (lane, row) in (8 * matrix..).zip(words.as_chunks_mut::<4>().0) {
                *row = fragment::words(context.load_shared(context.actor(1 << lane), rows[lane], 16)?);
            }
            context.set(register, &if transposed { fragment::transpose(&words) } else { words });
        }
        Ok(())
    })
}

pub(super) fn store(statement: &mut Statement) -> Parsed<Action> {
    statement.require(90)?;
    let (count, transposed) = modifiers(statement)?;
    let (address, registers) = (SharedAddress::decode(statement)?, statement.sources(Type::B32, count)?);
    action(move |context| {
        let rows = rows(context, address, count)?;
        for (matrix, &register) in registers.iter().enumerate() {
            let words = context.get::<u32>(register);
            let words = if transposed { fragment::transpose(&words) } else { words };
            for (lane, row) in (8 * matrix..).zip(words.as_chunks::<4>().0) {
                context.write_shared(context.actor(1 << lane), rows[lane], row.map(u32::to_le_bytes).as_flattened())?;
            }
        }
        Ok(())
    })
}

pub(super) fn transpose(statement: &mut Statement) -> Parsed<Action> {
    statement.require(75)?;
    collective(statement)?;
    ["m8n8", "trans", "b16"].into_iter().try_for_each(|modifier| statement.expect(modifier))?;
    let (to, from) = (statement.destination(Type::B32)?, statement.source(Type::B32)?);
    action(move |context| {
        context.whole_warp()?;
        context.set(to, &fragment::transpose(&context.get(from)));
        Ok(())
    })
}
