//! Tensor maps as a kernel builds and finds them.
//!
//! The copy engine caches maps. One in a parameter or a constant is safe to use. One in global memory must be
//! *acquired* first, even if the host wrote it, and if the block wrote it, *released* before that:
//!
//! ```text
//! tensormap.replace ...                           in shared memory
//! tensormap.cp_fenceproxy ... [map], [shared]     copies and releases
//! fence.proxy.tensormap::generic.acquire [map]    then a barrier, if other threads use it
//! ```

use rustc_hash::FxHashMap;

use super::proxy::Fences;
use super::tensor_map::{Field, TensorMap};
use crate::decode::{Action, Statement, action};
use crate::error::Parsed;
use crate::fault::FaultKind;
use crate::machine::{ALL, Context, Event, Outcome, lanes};
use crate::memory::{LOCAL_WINDOW, SHARED_WINDOW};
use crate::types::Type;

const SCOPES: [(&str, ()); 4] = [("cta", ()), ("cluster", ()), ("gpu", ()), ("sys", ())];

#[derive(Default)]
pub(super) struct MapFences {
    releases: Fences,
    /// By address, the fences that acquired the map as it is now.
    acquires: FxHashMap<u64, Vec<Event>>,
}

pub(super) fn decode(statement: &mut Statement) -> Parsed<Action> {
    match statement.one_of(&[("replace", true), ("cp_fenceproxy", false)])? {
        true => replace(statement),
        false => publish(statement),
    }
}

fn field(statement: &mut Statement, name: &str) -> Parsed<Field> {
    let mut dimension = |count: i64| {
        let dimension = statement.immediate()?;
        statement.ensure((0..count).contains(&dimension), "has no such dimension").map(|()| dimension as usize)
    };
    Ok(match name {
        "global_address" => Field::Address,
        "rank" => Field::LastDimension,
        "global_dim" => Field::Size(dimension(5)?),
        "global_stride" => Field::Stride(dimension(4)?),
        "box_dim" => Field::BoxSize(dimension(5)?),
        "element_stride" => Field::ElementStride(dimension(5)?),
        "elemtype" => Field::Element,
        "interleave_layout" => Field::Interleave,
        "swizzle_mode" => Field::Swizzle,
        "fill_mode" => Field::Fill,
        _ => return Err(statement.error("names no field that a tensor map has on sm_90")),
    })
}

fn replace(statement: &mut Statement) -> Parsed<Action> {
    statement.require_specific(90)?;
    statement.expect("tile")?;
    statement.expect("b1024")?;
    let space = statement.take_any(&["global", "shared::cta"]);
    let (name, address) = (statement.take_with(Some).unwrap_or_default(), statement.address()?);
    let field = field(statement, name)?;
    let ty = statement.ty(&[if matches!(field, Field::Address | Field::Stride(_)) { Type::B64 } else { Type::B32 }])?;
    let value = statement.source(ty)?;
    let (is_generic, is_shared, place) = (space.is_none(), space == Some("shared::cta"), field.place());
    action(move |context| {
        let (addresses, values) = (context.addresses(address), context.get::<u64>(value));
        for lane in lanes(context.active) {
            context.check_alignment(lane, addresses[lane], 64)?;
            let (at, bytes) = (addresses[lane] + place.start as u64, &values[lane].to_le_bytes()[..place.len()]);
            if is_shared || is_generic && (SHARED_WINDOW..LOCAL_WINDOW).contains(&at) {
                context.write_shared(context.actor(1 << lane), at % SHARED_WINDOW, bytes)?;
                context.counters().shared_wavefronts += 1;
            } else {
                context.write_global(lane, at, bytes)?;
                context.watch_global(lane, at, bytes.len(), true)?;
                context.counters().global_sectors += 1;
            }
        }
        Ok(())
    })
}

fn size(statement: &mut Statement) -> Parsed<()> {
    let bytes = statement.immediate()?;
    statement.ensure(bytes == 128, "needs the size 128")
}

fn publish(statement: &mut Statement) -> Parsed<Action> {
    statement.require(90)?;
    let modifiers = ["global", "shared::cta", "tensormap::generic", "release", "sync", "aligned"];
    modifiers.into_iter().try_for_each(|modifier| statement.expect(modifier))?;
    statement.one_of(&SCOPES)?;
    let (to, from) = (statement.address()?, statement.address()?);
    size(statement)?;
    action(move |context| {
        context.whole_warp()?;
        let (to, from) = (context.addresses(to), context.addresses(from));
        // Each lane moves one word.
        for lane in 0..32 {
            context.check_alignment(lane, to[lane] | from[lane], 64)?;
            let (offset, mut word) = (4 * lane as u64, [0; 4]);
            word.copy_from_slice(context.read_shared(context.actor(1 << lane), from[lane] + offset, 4)?);
            context.write_global(lane, to[lane] + offset, &word)?;
            context.watch_global(lane, to[lane] + offset, 4, true)?;
        }
        context.counters().shared_wavefronts += 1;
        context.counters().global_sectors += 4;
        let actor = context.actor(ALL);
        context.block.asynchronous.maps.releases.record(actor, &mut context.block.order);
        Ok(())
    })
}

/// `fence.proxy.tensormap::generic`.
pub(super) fn fence(statement: &mut Statement) -> Parsed<Action> {
    statement.one_of(&SCOPES)?;
    if statement.one_of(&[("release", true), ("acquire", false)])? {
        return action(|context| {
            let actor = context.actor(context.active);
            context.block.asynchronous.maps.releases.record(actor, &mut context.block.order);
            Ok(())
        });
    }
    let address = statement.address()?;
    size(statement)?;
    action(move |context| {
        let addresses = context.addresses(address);
        for lane in lanes(context.active) {
            let (actor, address) = (context.actor(1 << lane), addresses[lane]);
            context.buffer(lane, address, 128, false)?;
            let (state, order) = (&mut context.block.asynchronous, &mut context.block.order);
            let is_released = |write| state.maps.releases.separate(write, actor.thread(), order);
            if state.global.ordinary(address, 128).all(is_released) {
                state.maps.acquires.entry(address).or_default().push(Event { actor, time: order.tick() });
            }
        }
        Ok(())
    })
}

/// The map that one lane names in a bulk copy.
pub(super) fn fetch(context: &Context, lane: usize, address: u64) -> Outcome<TensorMap> {
    context.check_alignment(lane, address, 64)?;
    let (buffer, mut bytes) = (context.buffer(lane, address, 128, false)?, [0; 128]);
    if buffer.writable {
        check_acquired(context, lane, address)?;
    }
    buffer.read(address, &mut bytes);
    TensorMap::decode(&bytes).map_err(|invalid| context.fault(FaultKind::Undefined, lane, invalid.to_string()))
}

fn check_acquired(context: &Context, lane: usize, address: u64) -> Outcome {
    let (state, order, thread) = (&context.block.asynchronous, &context.block.order, context.thread(lane));
    let written = state.global.ordinary(address, 128).max_by_key(|write| write.time);
    let acquires = state.maps.acquires.get(&address).into_iter().flatten().rev();
    let mut fresh = acquires.take_while(|acquire| written.is_none_or(|write| write.time <= acquire.time));
    if fresh.any(|&acquire| order.knows_any(acquire, thread)) {
        return Ok(());
    }
    let fault = |message| context.fault(FaultKind::Race, lane, message);
    Err(match written {
        Some(write) => fault("no releasing and then acquiring `fence.proxy.tensormap` follows a write to a tensor map")
            .and(write.actor.thread(), write.actor.pc),
        None => fault("no acquiring `fence.proxy.tensormap` comes before the use of a tensor map in global memory"),
    })
}
