//! Copies between registers, and conversions of addresses.

use super::lanewise::{general, infallible, unary};
use crate::decode::{Action, Statement, action};
use crate::error::Parsed;
use crate::machine::{Context, Lanes, Register};
use crate::memory::{LOCAL_WINDOW, PARAMETERS, SHARED_WINDOW};
use crate::syntax::Form;
use crate::types::Space;
use crate::types::Type::{self, *};

/// Up to 16 bytes for each lane.
pub(super) type Words = [Lanes<u32>; 4];

/// Lays registers of type `ty` side by side.
#[inline(always)]
pub(super) fn pack(context: &Context, sources: &[Register], ty: Type) -> Words {
    let (mut words, bits) = ([[0; 32]; 4], ty.bits());
    for (source, start) in sources.iter().zip((0..).step_by(bits as usize)) {
        for word in 0..bits.div_ceil(32) {
            let (row, kept) = (context.warp.registers.row(source.row + word), u32::MAX >> 32u32.saturating_sub(bits));
            for (packed, value) in words[(start / 32 + word) as usize].iter_mut().zip(row) {
                *packed |= (value & kept) << (start % 32);
            }
        }
    }
    words
}

/// The opposite of [`pack`]. A register that is wider than `ty` gets its value extended.
#[inline(always)]
pub(super) fn unpack(context: &mut Context, destinations: &[Register], ty: Type, words: &Words) {
    let (bits, is_signed) = (ty.bits(), ty.is_signed());
    for (&to, start) in destinations.iter().zip((0..).step_by(bits as usize)) {
        let own = &words[start as usize / 32..];
        if bits >= 32 && bits == u32::from(to.bits) {
            for word in 0..bits / 32 {
                context.set(to.word(word), &own[word as usize]);
            }
            continue;
        }
        let (mut values, spare) = (own[0], 32 - bits);
        for value in &mut values {
            let top = *value << (spare - start % 32);
            *value = if is_signed { (top as i32 >> spare) as u32 } else { top >> spare };
        }
        context.set(to.word(0), &values);
        if to.bits > 32 {
            context.set(to.word(1), &values.map(|value| if is_signed { (value as i32 >> 31) as u32 } else { 0 }));
        }
    }
}

pub(super) fn copy(statement: &mut Statement) -> Parsed<Action> {
    let count = statement.choose(&[("v2", 2), ("v4", 4)]);
    let ty = statement.ty(&[Pred, B16, B32, B64, B128, U16, U32, U64, S16, S32, S64, F32, F64])?;
    let lengths = [statement.length(0), statement.length(1)];
    if count.is_some() || lengths.iter().any(|&length| length > 1) {
        return regroup(statement, ty, count, lengths);
    }
    let to = statement.destinations(ty, 1)?[0];
    if matches!(
        statement.peek(),
        Some(Form::Name { name: "%clock" | "%clock64" | "%globaltimer" | "%globaltimer_lo", .. })
    ) {
        statement.skip();
        statement.ensure(matches!(ty.bits(), 32 | 64), "cannot hold a time")?;
        // Time passes as the block executes instructions.
        return infallible(move |context| context.set(to, &[context.block.steps; 32]));
    }
    let from = statement.sources(ty, 1)?[0];
    match ty.bits().div_ceil(32) {
        _ if ty == Pred => action(move |context| {
            let registers = &mut context.warp.registers;
            registers.set_predicate(to, context.active, registers.predicate(from));
            Ok(())
        }),
        words => infallible(
            #[inline(always)]
            move |context| {
                for word in 0..words {
                    context.set(to.word(word), &context.get::<u32>(from.word(word)));
                }
            },
        ),
    }
}

/// A `mov` with a vector on either side or on both.
fn regroup(statement: &mut Statement, ty: Type, count: Option<usize>, lengths: [usize; 2]) -> Parsed<Action> {
    let bits = ty.bits() as usize * count.unwrap_or(1);
    let element = |length: usize| [B8, B16, B32, B64, B128].into_iter().find(|ty| ty.bits() as usize * length == bits);
    let (Some(to), Some(from), true) = (element(lengths[0]), element(lengths[1]), bits <= 128) else {
        return Err(statement.error("cannot be cut into this many elements"));
    };
    let (destinations, sources) = (statement.destinations(to, lengths[0])?, statement.sources(from, lengths[1])?);
    infallible(
        #[inline(always)]
        move |context| unpack(context, &destinations, to, &pack(context, &sources, from)),
    )
}

/// Takes the state space of an instruction that accesses memory.
pub(super) fn space(statement: &mut Statement) -> Parsed<Space> {
    // A cluster is one block, so its shared memory is the block's.
    if statement.take("shared::cluster") {
        return statement.require(90).map(|()| Space::Shared);
    }
    let space = statement.take_with(|name| match name {
        "global" => Some(Space::Global),
        "shared" | "shared::cta" => Some(Space::Shared),
        "local" => Some(Space::Local),
        "const" => Some(Space::Constant),
        "param" | "param::entry" | "param::func" => Some(Space::Parameter),
        _ => None,
    });
    Ok(space.unwrap_or(Space::Generic))
}

/// The generic address of address 0 of a space.
pub(super) fn window(space: Space) -> u64 {
    match space {
        Space::Shared => SHARED_WINDOW,
        Space::Local => LOCAL_WINDOW,
        _ => 0,
    }
}

/// The space that a generic address is in. Constants and parameters count as global.
#[inline]
pub(super) fn space_of(address: u64) -> Space {
    match address >> 32 << 32 {
        SHARED_WINDOW => Space::Shared,
        LOCAL_WINDOW => Space::Local,
        _ => Space::Global,
    }
}

/// `cvta` and `isspacep`.
pub(super) fn generic_address(statement: &mut Statement) -> Parsed<Action> {
    let space = space(statement)?;
    statement.ensure(space != Space::Generic, "needs a state space")?;
    if statement.name == "isspacep" {
        statement.ensure(space != Space::Constant, "is not supported: constants lie in global memory here")?;
        return general(statement, &[Pred, U64], move |[address, ..]| match space {
            Space::Parameter => (address >> 32 == PARAMETERS >> 32).into(),
            _ => (space_of(address) == space).into(),
        });
    }
    let offset = if statement.take("to") { window(space).wrapping_neg() } else { window(space) };
    statement.ty(&[U64])?;
    unary(statement, [U64; 2], move |address: u64| address.wrapping_add(offset))
}

/// There are no caches, so a policy is an arbitrary number.
pub(super) fn create_policy(statement: &mut Statement) -> Parsed<Action> {
    statement.require(80)?;
    let kind = statement.one_of(&[("fractional", "fractional"), ("range", "range"), ("cvt", "cvt")])?;
    let priorities = ["L2", "L2::evict_last", "L2::evict_normal", "L2::evict_first", "L2::evict_unchanged", "global"];
    while statement.take_any(&priorities).is_some() {}
    statement.ty(&[B64])?;
    let to = statement.destination(B64)?;
    match kind {
        "range" => drop((statement.address()?, statement.source(U32)?, statement.source(U32)?)),
        "cvt" => drop(statement.source(B64)?),
        _ if statement.operands_left() > 0 => drop(statement.source(F32)?),
        _ => {}
    }
    infallible(move |context| context.set(to, &[0u64; 32]))
}
