//! Loads and stores, in every state space.

use std::sync::atomic::Ordering::Relaxed;

use super::lanewise::vectorised;
use super::moves::{Words, pack, space, space_of, unpack, window};
use crate::decode::{Action, Address, Fit, Statement, action};
use crate::error::Parsed;
use crate::fault::FaultKind;
use crate::machine::{ALL, Actor, Context, Lanes, Mask, Outcome, lanes, traffic};
use crate::types::Space;
use crate::types::Type::{self, *};

const TYPES: &[Type] = &[B8, B16, B32, B64, B128, U8, U16, U32, U64, S8, S16, S32, S64, F32, F64];

/// What `ld`, `st` and `atom` have in common.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub space: Space,
    pub address: Address,
    /// For each lane.
    pub bytes: usize,
    /// Whether it is volatile or atomic.
    pub is_strong: bool,
    pub releases: bool,
    pub writes: bool,
}

/// The lanes of an access that go to one space, and their addresses in it.
pub(super) struct Part<'a> {
    pub space: Space,
    pub lanes: Mask,
    pub addresses: &'a Lanes<u64>,
}

/// Takes a scope such as `.gpu`. Memory here is sequentially consistent, so they are all alike.
pub(super) fn scope(statement: &mut Statement) -> Parsed<bool> {
    let scope = statement.take_any(&["cta", "cluster", "gpu", "sys"]);
    statement.require(if scope == Some("cluster") { 90 } else { 0 }).map(|()| scope.is_some())
}

/// The modifiers of `ld` and `st`.
struct Spelling {
    space: Space,
    ty: Type,
    count: usize,
    order: Option<&'static str>,
    has_policy: bool,
}

impl Spelling {
    fn take(statement: &mut Statement, ordering: &'static str, caching: &[&str]) -> Parsed<Self> {
        statement.fit = Fit::OrWider;
        let order = statement.choose(&[("volatile", "volatile"), ("relaxed", "relaxed"), (ordering, ordering)]);
        match order {
            None => _ = (statement.take("weak"), statement.take_any(caching)),
            Some("volatile") => {}
            Some(_) => {
                statement.take("mmio");
                statement.require(70)?;
                let has_scope = scope(statement)?;
                statement.ensure(has_scope, "needs a scope such as .gpu")?;
            }
        }
        statement.take_any(&[
            "L1::evict_normal",
            "L1::evict_unchanged",
            "L1::evict_first",
            "L1::evict_last",
            "L1::no_allocate",
        ]);
        let has_policy = statement.take("L2::cache_hint");
        statement.require(if has_policy { 80 } else { 0 })?;
        let (space, count) = (space(statement)?, statement.choose(&[("v2", 2), ("v4", 4)]).unwrap_or(1));
        let ty = statement.ty(TYPES)?;
        statement.ensure(ty.bytes() * count <= 16, "moves more than 16 bytes")?;
        Ok(Self { space, ty, count, order, has_policy })
    }

    /// Takes the last operand too.
    fn finish(&self, statement: &mut Statement, address: Address) -> Parsed<Access> {
        if self.has_policy && statement.operands_left() > 0 {
            statement.source(B64)?;
        }
        let (bytes, is_strong) = (self.ty.bytes() * self.count, self.order.is_some());
        Access {
            space: self.space,
            address,
            bytes,
            is_strong,
            releases: self.order == Some("release"),
            writes: statement.name == "st",
        }
        .resolve(statement)
    }
}

impl Access {
    /// Settles the space where the address names a variable.
    pub fn resolve(self, statement: &Statement) -> Parsed<Self> {
        let space = match (self.space, self.address.space) {
            // The parameters of functions and calls are in the thread's frame.
            (Space::Parameter, Some(Space::Local)) => Space::Local,
            (Space::Parameter, None) if !statement.is_in_kernel() => Space::Local,
            (Space::Generic, Some(space)) | (space, None) => space,
            (space, Some(own)) if space == own => space,
            _ => return Err(statement.error("names a variable of another state space")),
        };
        Ok(Self { space, ..self })
    }

    /// Checks alignment, counts the traffic, and hands each space's lanes to `visit`.
    #[inline(always)]
    pub fn for_each_part(self, context: &mut Context, mut visit: impl FnMut(&mut Context, Part) -> Outcome) -> Outcome {
        let mut addresses = context.addresses(self.address);
        if addresses.iter().fold(0, |all, address| all | address) & (self.bytes as u64 - 1) != 0 {
            lanes(context.active).try_for_each(|lane| context.check_alignment(lane, addresses[lane], self.bytes))?;
        }
        let mut parts = [(self.space, context.active), (Space::Shared, 0), (Space::Local, 0)];
        if self.space == Space::Generic {
            parts[0] = (Space::Global, 0);
            for lane in lanes(context.active) {
                let space = space_of(addresses[lane]);
                addresses[lane] -= window(space);
                parts.iter_mut().for_each(|part| part.1 |= u32::from(part.0 == space) << lane);
            }
        }
        for (space, members) in parts.into_iter().filter(|&(_, members)| members != 0) {
            let own = lanes(members).map(|lane| addresses[lane]);
            match space {
                Space::Global
                    if self.is_strong
                        && let Err(stop) = context.take_turn() =>
                {
                    return Err(stop);
                }
                Space::Global => context.counters().global_sectors += traffic::sectors(own),
                Space::Shared => context.counters().shared_wavefronts += traffic::wavefronts(own, self.bytes),
                _ => {}
            }
            if space == Space::Global && context.grid.program.has_bulk_copies {
                lanes(members)
                    .try_for_each(|lane| context.watch_global(lane, addresses[lane], self.bytes, self.writes))?;
            }
            visit(context, Part { space, lanes: members, addresses: &addresses })?;
        }
        Ok(())
    }

    #[inline(always)]
    fn actor(self, context: &Context, members: Mask) -> Actor {
        Actor { strong: self.is_strong, ..context.actor(members) }
    }

    /// Reads for some lanes that all have the same address.
    #[inline(always)]
    pub fn read(self, context: &mut Context, space: Space, members: Mask, address: u64) -> Outcome<[u8; 16]> {
        let (lane, mut value) = (members.trailing_zeros() as usize, [0; 16]);
        match space {
            Space::Shared => {
                if self.is_strong
                    && let Some(clock) = context.block.shared.released.get(&address)
                {
                    context.block.order.acquire(context.warp.index, members, clock);
                }
                value = context.load_shared(self.actor(context, members), address, self.bytes)?;
            }
            Space::Local => value[..self.bytes].copy_from_slice(local(context, lane, address, self.bytes)?),
            _ => context.read_global(lane, address, &mut value[..self.bytes])?,
        }
        Ok(value)
    }

    #[inline(always)]
    pub fn write(self, context: &mut Context, space: Space, lane: usize, address: u64, value: [u8; 16]) -> Outcome {
        match space {
            Space::Shared => {
                context.store_shared(self.actor(context, 1 << lane), address, self.bytes, value)?;
                if self.releases || (self.is_strong && context.warp.fenced >> lane & 1 != 0) {
                    let clock = context.block.shared.released.entry(address).or_default();
                    context.block.order.release(context.warp.index, 1 << lane, clock);
                }
            }
            Space::Local => {
                let old = local(context, lane, address, self.bytes)?;
                let is_changed = *old != value[..self.bytes];
                old.copy_from_slice(&value[..self.bytes]);
                context.block.changes += u64::from(is_changed);
            }
            _ => context.write_global(lane, address, &value[..self.bytes])?,
        }
        Ok(())
    }
}

pub(super) fn local<'a>(context: &'a mut Context, lane: usize, address: u64, bytes: usize) -> Outcome<&'a mut [u8]> {
    if context.warp.local.bytes(lane, address, bytes).is_none() {
        return Err(context.fault(FaultKind::OutOfBounds, lane, context.warp.local.explain(lane, address, bytes)));
    }
    Ok(context.warp.local.bytes(lane, address, bytes).unwrap_or_default())
}

#[inline(always)]
pub(super) fn bytes_of(words: &Words, lane: usize) -> [u8; 16] {
    let mut bytes = [0; 16];
    bytes.as_chunks_mut().0.iter_mut().zip(words).for_each(|(chunk, word)| *chunk = word[lane].to_le_bytes());
    bytes
}

#[inline(always)]
pub(super) fn set_bytes(words: &mut Words, lane: usize, bytes: [u8; 16]) {
    words.iter_mut().zip(bytes.as_chunks().0).for_each(|(word, &chunk)| word[lane] = u32::from_le_bytes(chunk));
}

pub(super) fn load(statement: &mut Statement) -> Parsed<Action> {
    let spelling = Spelling::take(statement, "acquire", &["ca", "cg", "cs", "lu", "cv"])?;
    statement.take_any(&["L2::64B", "L2::128B", "L2::256B"]);
    if spelling.space == Space::Global && spelling.order.is_none() {
        statement.take("nc");
    }
    let (ty, destinations) = (spelling.ty, statement.destinations(spelling.ty, spelling.count)?);
    let address = statement.address()?;
    let access = spelling.finish(statement, address)?;
    action(move |context| {
        vectorised(
            #[inline(always)]
            || {
                let mut words = [[0; 32]; 4];
                access.for_each_part(
                    context,
                    #[inline(always)]
                    |context, part| load_part(context, access, part, &mut words),
                )?;
                unpack(context, &destinations, ty, &words);
                context.warp.polled |= access.is_strong;
                Ok(())
            },
        )
    })
}

#[inline(always)]
fn load_part(context: &mut Context, access: Access, part: Part, words: &mut Words) -> Outcome {
    let Part { space, lanes: mut pending, addresses } = part;
    let first = pending.trailing_zeros() as usize % 32;
    if space == Space::Global {
        let mut buffer = context.buffer(first, addresses[first], access.bytes, false)?;
        for lane in lanes(pending) {
            let address = addresses[lane];
            if !buffer.holds(address, access.bytes) {
                buffer = context.buffer(lane, address, access.bytes, false)?;
            }
            words[0][lane] = buffer.word(address).load(Relaxed) >> (8 * (address % 4));
            for word in 1..access.bytes / 4 {
                words[word][lane] = buffer.word(address + 4 * word as u64).load(Relaxed);
            }
        }
        return Ok(());
    }
    while pending != 0 {
        // Neighbours often read the same address, which then is checked once.
        let address = addresses[pending.trailing_zeros() as usize % 32];
        let alike = lanes(pending).take(if space == Space::Local { 1 } else { 32 });
        let members = alike.take_while(|&lane| addresses[lane] == address).fold(0, |all, lane| all | 1 << lane);
        let value = access.read(context, space, members, address)?;
        if members == ALL {
            words.iter_mut().zip(value.as_chunks().0).for_each(|(word, &chunk)| word.fill(u32::from_le_bytes(chunk)));
        } else {
            lanes(members).for_each(|lane| set_bytes(words, lane, value));
        }
        pending &= !members;
    }
    Ok(())
}

pub(super) fn store(statement: &mut Statement) -> Parsed<Action> {
    let spelling = Spelling::take(statement, "release", &["wb", "cg", "cs", "wt"])?;
    let address = statement.address()?;
    let (ty, sources) = (spelling.ty, statement.sources(spelling.ty, spelling.count)?);
    let access = spelling.finish(statement, address)?;
    statement.ensure(!matches!(access.space, Space::Constant | Space::Parameter), "writes to a read-only space")?;
    action(move |context| {
        vectorised(
            #[inline(always)]
            || {
                let words = pack(context, &sources, ty);
                access.for_each_part(
                    context,
                    #[inline(always)]
                    |context, part| store_part(context, access, part, &words),
                )
            },
        )
    })
}

#[inline(always)]
fn store_part(context: &mut Context, access: Access, part: Part, words: &Words) -> Outcome {
    let Part { space, lanes: members, addresses } = part;
    if space != Space::Global {
        return lanes(members)
            .try_for_each(|lane| access.write(context, space, lane, addresses[lane], bytes_of(words, lane)));
    }
    let first = members.trailing_zeros() as usize % 32;
    let (mut buffer, mut is_changed) = (context.buffer(first, addresses[first], access.bytes, true)?, false);
    for lane in lanes(members) {
        let address = addresses[lane];
        if !buffer.holds(address, access.bytes) {
            buffer = context.buffer(lane, address, access.bytes, true)?;
        }
        if access.bytes < 4 {
            is_changed |= buffer.write_part(address, words[0][lane], (1 << (8 * access.bytes)) - 1);
        }
        for (word, at) in words[..access.bytes / 4].iter().zip((address..).step_by(4)) {
            is_changed |= buffer.word(at).load(Relaxed) != word[lane];
            buffer.word(at).store(word[lane], Relaxed);
        }
    }
    context.block.global_changes += u64::from(is_changed);
    Ok(())
}
