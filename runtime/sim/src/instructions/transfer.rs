//! Loads and stores, in every state space.

use std::sync::atomic::Ordering::Relaxed;

use super::access::{Access, Part, Pattern, bytes_of, scope, set_bytes};
use super::lanewise::vectorised;
use super::moves::{Words, pack, space, unpack};
use crate::decode::{Action, Address, Fit, Statement, action};
use crate::error::Parsed;
use crate::machine::{ALL, Context, Outcome, lanes, mask_of};
use crate::types::Space;
use crate::types::Type::{self, *};

const TYPES: &[Type] = &[B8, B16, B32, B64, B128, U8, U16, U32, U64, S8, S16, S32, S64, F32, F64];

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
    if part.space == Space::Global && part.pattern != Pattern::Uniform {
        return load_global(context, access.bytes, part, words);
    }
    let mut pending = part.lanes;
    while pending != 0 {
        // Lanes that read the same address are checked together.
        let first = pending.trailing_zeros() as usize % 32;
        let members = match part.pattern {
            _ if part.space == Space::Local => 1 << first,
            Pattern::Dense => 1 << first,
            Pattern::Uniform => pending,
            Pattern::Scattered => pending & mask_of(|lane| part.addresses[lane] == part.addresses[first]),
        };
        let value = access.read(context, part.space, members, part.addresses[first])?;
        if members == ALL {
            for (word, &chunk) in words.iter_mut().zip(value.as_chunks().0) {
                *word = [u32::from_le_bytes(chunk); 32];
            }
        } else {
            for lane in lanes(members) {
                set_bytes(words, lane, value);
            }
        }
        pending &= !members;
    }
    Ok(())
}

#[inline(always)]
fn load_global(context: &Context, bytes: usize, part: Part, words: &mut Words) -> Outcome {
    let (first, count) = (part.first(), part.lanes.count_ones() as usize);
    let mut buffer = context.buffer(first, part.addresses[first], bytes, false)?;
    if part.pattern == Pattern::Dense && bytes >= 4 && buffer.holds(part.addresses[first], count * bytes) {
        let (stride, span) = (bytes / 4, buffer.words_from(part.addresses[first]));
        for (index, word) in words[..stride].iter_mut().enumerate() {
            for (lane, value) in word[first..first + count].iter_mut().enumerate() {
                *value = span[lane * stride + index].load(Relaxed);
            }
        }
        return Ok(());
    }
    for lane in lanes(part.lanes) {
        let address = part.addresses[lane];
        if !buffer.holds(address, bytes) {
            buffer = context.buffer(lane, address, bytes, false)?;
        }
        let span = buffer.words_from(address);
        words[0][lane] = span[0].load(Relaxed) >> (8 * (address % 4));
        for index in 1..bytes / 4 {
            words[index][lane] = span[index].load(Relaxed);
        }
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
    if part.space == Space::Global {
        let is_changed = store_global(context, access.bytes, part, words)?;
        context.block.global_changes += u64::from(is_changed);
        return Ok(());
    }
    // After a butterfly reduction whose operator does not commute to the last bit, Triton stores from every lane to
    // one address, and any of the values will do. So such lanes make one write together, which is no race.
    let may_join = part.space == Space::Shared && part.pattern != Pattern::Dense && !access.is_strong;
    let (mut pending, butterflies) = (part.lanes, if may_join { context.warp.butterflies as usize } else { 0 });
    while let Some(first) = lanes(pending).next() {
        let address = part.addresses[first];
        let is_partner = |lane: usize| ((lane ^ first) & !butterflies == 0) & (part.addresses[lane] == address);
        let members = if butterflies == 0 { 1 << first } else { pending & mask_of(is_partner) };
        access.write(context, part.space, members, address, bytes_of(words, first))?;
        pending &= !members;
    }
    Ok(())
}

/// Gives whether any byte changed.
#[inline(always)]
fn store_global(context: &Context, bytes: usize, part: Part, words: &Words) -> Outcome<bool> {
    let (first, count) = (part.first(), part.lanes.count_ones() as usize);
    let (mut buffer, mut is_changed) = (context.buffer(first, part.addresses[first], bytes, true)?, false);
    if part.pattern == Pattern::Dense && bytes <= 4 && buffer.holds(part.addresses[first], count * bytes) {
        // Parts of words are joined first, since each would need an atomic update. Later lanes overwrite the excess.
        let mut joined = [0; 132];
        for (lane, value) in words[0][first..first + count].iter().enumerate() {
            joined[lane * bytes..][..4].copy_from_slice(&value.to_le_bytes());
        }
        return Ok(buffer.write(part.addresses[first], &joined[..count * bytes]));
    }
    for lane in lanes(part.lanes) {
        let address = part.addresses[lane];
        if !buffer.holds(address, bytes) {
            buffer = context.buffer(lane, address, bytes, true)?;
        }
        if bytes < 4 {
            is_changed |= buffer.write_part(address, words[0][lane], (1 << (8 * bytes)) - 1);
        }
        for (word, stored) in words[..bytes / 4].iter().zip(buffer.words_from(address)) {
            is_changed |= stored.load(Relaxed) != word[lane];
            stored.store(word[lane], Relaxed);
        }
    }
    Ok(is_changed)
}
