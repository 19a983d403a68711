//! Where the lanes of a load, a store or an atomic go, and what that costs.

use super::moves::{Words, space_of, window};
use crate::decode::{Address, Statement};
use crate::error::Parsed;
use crate::fault::FaultKind;
use crate::machine::{Actor, Context, Lanes, Mask, Outcome, lanes, mask_of, traffic};
use crate::types::Space;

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
    pub pattern: Pattern,
}

/// The commonest arrangements of addresses need no work for each lane.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pattern {
    Uniform,
    /// The lanes are a range, and each one's bytes follow those of the last.
    Dense,
    Scattered,
}

impl<'a> Part<'a> {
    #[inline(always)]
    fn new(space: Space, members: Mask, addresses: &'a Lanes<u64>, bytes: usize) -> Self {
        let first = members.trailing_zeros() as usize % 32;
        let (shift, is_range) = (bytes.trailing_zeros(), (members >> first).wrapping_add(1) & members >> first == 0);
        let origin = addresses[first].wrapping_sub((first as u64) << shift);
        let pattern = if is_range
            && members & !mask_of(|lane| addresses[lane] == origin.wrapping_add((lane as u64) << shift)) == 0
        {
            Pattern::Dense
        } else if members & !mask_of(|lane| addresses[lane] == addresses[first]) == 0 {
            Pattern::Uniform
        } else {
            Pattern::Scattered
        };
        Self { space, lanes: members, addresses, pattern }
    }

    #[inline(always)]
    pub fn first(&self) -> usize {
        self.lanes.trailing_zeros() as usize % 32
    }

    /// How many aligned units of `unit` bytes a pattern other than a scattered one touches.
    #[inline(always)]
    fn units(&self, bytes: usize, unit: u64) -> u64 {
        let count = if self.pattern == Pattern::Dense { self.lanes.count_ones().into() } else { 1 };
        (self.addresses[self.first()] % unit + count * bytes as u64).div_ceil(unit)
    }

    #[inline(always)]
    fn count(&self, context: &mut Context, bytes: usize) {
        let (counters, addresses) = (context.counters(), lanes(self.lanes).map(|lane| self.addresses[lane]));
        match (self.space, self.pattern) {
            (Space::Global, Pattern::Scattered) => counters.global_sectors += traffic::sectors(addresses),
            (Space::Global, _) => counters.global_sectors += self.units(bytes, 32),
            (Space::Shared, Pattern::Scattered) => counters.shared_wavefronts += traffic::wavefronts(addresses, bytes),
            (Space::Shared, _) => counters.shared_wavefronts += self.units(bytes, 4).div_ceil(32),
            _ => {}
        }
    }
}

/// Takes a scope such as `.gpu`. Memory here is sequentially consistent, so they are all alike.
pub(super) fn scope(statement: &mut Statement) -> Parsed<bool> {
    let scope = statement.take_any(&["cta", "cluster", "gpu", "sys"]);
    statement.require(if scope == Some("cluster") { 90 } else { 0 }).map(|()| scope.is_some())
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
        for (space, members) in parts {
            if members == 0 {
                continue;
            }
            if space == Space::Global && self.is_strong {
                context.take_turn()?;
            }
            let part = Part::new(space, members, &addresses, self.bytes);
            part.count(context, self.bytes);
            if space == Space::Global && context.grid.program.has_bulk_copies {
                lanes(members)
                    .try_for_each(|lane| context.watch_global(lane, addresses[lane], self.bytes, self.writes))?;
            }
            visit(context, part)?;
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

    /// Writes for some lanes that all have the same address, and for one alone if the access is strong.
    #[inline(always)]
    pub fn write(self, context: &mut Context, space: Space, members: Mask, address: u64, value: [u8; 16]) -> Outcome {
        let lane = members.trailing_zeros() as usize;
        match space {
            Space::Shared => {
                context.store_shared(self.actor(context, members), address, self.bytes, value)?;
                if self.releases || (self.is_strong && context.warp.fenced & members != 0) {
                    let clock = context.block.shared.released.entry(address).or_default();
                    context.block.order.release(context.warp.index, members, clock);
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
    let pair = |low: usize| u64::from(words[low][lane]) | u64::from(words[low + 1][lane]) << 32;
    (u128::from(pair(0)) | u128::from(pair(2)) << 64).to_le_bytes()
}

#[inline(always)]
pub(super) fn set_bytes(words: &mut Words, lane: usize, bytes: [u8; 16]) {
    for (word, &chunk) in words.iter_mut().zip(bytes.as_chunks().0) {
        word[lane] = u32::from_le_bytes(chunk);
    }
}
