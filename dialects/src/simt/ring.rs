//! Rings of buffers in shared memory, and the asynchronous copies with which each thread fills its part of one.
//!
//! ```mlir
//! %ring = simt.ring : !simt.ring<2, tensor<64xf32>>
//! simt.copy %pointers mask %live into %ring[%zero] : tensor<64x!tile.ptr<f32>>, !simt.ring<2, tensor<64xf32>>
//! simt.commit
//! simt.wait %ring pending 0 : !simt.ring<2, tensor<64xf32>>
//! %tile = simt.slot %ring[%zero] : !simt.ring<2, tensor<64xf32>>
//! ```
//!
//! It is an error to read a slot, or to fill it again, before a wait has covered its copy.

use std::sync::{Mutex, MutexGuard};

use tegula_ir::constraint::{Constraint, I32, bool_like};
use tegula_ir::interp::Datum;
use tegula_ir::{Attr, Effect, Env, Eval, Evaluated, Flow, Ir, Op, Parametric, Result, Type, Value, Verify};
use tegula_ir::{bail, ensure, op};

use super::bulk::Phase;
use crate::llvm::effects;
use crate::tile::{self, Load};

/// The most slots that a ring may have.
pub const SLOT_LIMIT: u32 = 64;

pub(super) static RING_TYPE: Parametric = Parametric::new("simt.ring", |parameters| {
    let is_valid = matches!(parameters, [slots, Attr::Type(tile)] if is_slot_count(slots) && holds_numbers(*tile));
    ensure!(
        is_valid,
        "a ring takes 1 to {SLOT_LIMIT} slots and a tile of numbers, as in `!simt.ring<3, tensor<8xf32>>`"
    );
    Ok(())
});

pub(super) const RING: Constraint = Constraint::new("a ring", |ty| ring_parts(ty).is_some());

pub(super) fn is_slot_count(slots: &Attr) -> bool {
    slots.ty() == Some(Type::I64) && slots.as_int().is_some_and(|slots| (1..=SLOT_LIMIT.into()).contains(&slots))
}

/// Whether the type is a tile whose elements are whole bytes of plain data, which a copy can move.
pub fn holds_numbers(tile: Type) -> bool {
    let element = tile.element();
    let is_number = element.is_float() || element.is_int();
    tile::TILE.accepts(tile) && is_number && matches!(element.width(), Some(8 | 16 | 32 | 64))
}

/// `!simt.ring<slots, tile>`
pub fn ring(slots: u32, tile: Type) -> Type {
    RING_TYPE.ty(vec![Attr::int(Type::I64, slots.into()), Attr::Type(tile)])
}

/// The number of slots of a ring, and the tile that each holds.
pub fn ring_parts(ty: Type) -> Option<(u32, Type)> {
    let parameters = ty.parameters(&RING_TYPE)?;
    Some((parameters[0].as_int()? as u32, parameters[1].as_type()?))
}

pub(super) fn tile_of(ring: Type) -> Option<Type> {
    Some(ring_parts(ring)?.1)
}

/// What must have happened before a copy's tile is in its slot.
pub(super) enum Arrival {
    /// A wait has covered the group with this number.
    Group(usize),
    Signal(Phase),
}

/// The slots of a ring in the interpreter, each with the last copy into it.
struct Slots(Mutex<Vec<Option<(Datum, Arrival)>>>);

/// How many groups of copies have been committed, and how many of those are known to have finished.
#[derive(Clone, Copy, Default)]
struct Groups {
    committed: usize,
    finished: usize,
}

impl Arrival {
    fn has_happened(&self, groups: Groups) -> bool {
        match self {
            Self::Group(number) => *number < groups.finished,
            Self::Signal(phase) => phase.was_awaited(),
        }
    }
}

/// The entries of something that has one for each slot, and the position that `slot` names among them.
pub(super) fn select<'a, T>(
    env: &Env,
    entries: &'a Mutex<Vec<T>>,
    slot: Value,
) -> Result<(MutexGuard<'a, Vec<T>>, usize)> {
    let (entries, slot) = (entries.lock().expect("no op panics"), env.int(slot, "a slot")?);
    ensure!((0..entries.len() as i64).contains(&slot), "slot {slot} is outside a ring of {}", entries.len());
    Ok((entries, slot as usize))
}

/// Runs `read`, an op that gives a tile, as a copy into a slot.
pub(super) fn fill(env: &mut Env, ring: Value, slot: Value, read: impl Eval, arrival: Arrival) -> Evaluated {
    let Flow::Next(mut tile) = read.eval(env)? else { unreachable!("a read goes on to the next op") };
    let groups = *env.machine.state::<Groups>();
    let (mut slots, slot) = select(env, &env.other::<Slots>(ring)?.0, slot)?;
    let is_free = slots[slot].as_ref().is_none_or(|(_, earlier)| earlier.has_happened(groups));
    ensure!(is_free, "slot {slot} is filled again before a wait has covered its last copy");
    slots[slot] = Some((tile.remove(0), arrival));
    Ok(Flow::NEXT)
}

/// Makes a ring whose slots are empty.
///
/// ```mlir
/// %ring = simt.ring : !simt.ring<3, tensor<64xf32>>
/// ```
#[op("simt.ring")]
#[syntax("attr-dict `:` type($result)")]
pub struct Ring {
    #[result]
    #[ty(RING)]
    pub result: Type,
}

impl Eval for Ring {
    fn eval(&self, _: &mut Env) -> Evaluated {
        let slots = ring_parts(self.result).map_or(0, |(slots, _)| slots);
        Ok(Datum::other(Slots(Mutex::new((0..slots).map(|_| None).collect()))).into())
    }
}

effects!(Ring, |_| [Effect::Allocate]);

/// Starts to copy what `tile.load` would give into a slot, with zeros where the mask is false. The memory that it reads
/// must not change until a `simt.wait` has covered it.
///
/// ```mlir
/// simt.copy %pointers mask %live into %ring[%slot] : tensor<64x!tile.ptr<f32>>, !simt.ring<3, tensor<64xf32>>
/// ```
#[op("simt.copy")]
#[syntax("$pointer (`mask` $mask^)? `into` $ring `[` $slot `]` attr-dict `:` type($pointer) `,` type($ring)")]
pub struct CopyTile {
    pub pointer: Value,
    #[ty(RING)]
    pub ring: Value,
    #[ty(I32)]
    pub slot: Value,
    #[ty(bool_like(pointer))]
    pub mask: Option<Value>,
}

impl Verify for CopyTile {
    fn verify(&self, ir: &Ir, _: Op) -> Result {
        let (pointers, held) = (ir.ty(self.pointer), tile_of(ir.ty(self.ring)).expect("checked to be a ring"));
        let fits = pointers.is_tensor() && pointers.shape() == held.shape();
        ensure!(fits && pointers.element() == tile::ptr(held.element()), "needs a pointer to each element of {held}");
        Ok(())
    }
}

impl Eval for CopyTile {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let group = Arrival::Group(env.machine.state::<Groups>().committed);
        fill(env, self.ring, self.slot, Load::new(self.pointer, self.mask, None), group)
    }
}

effects!(CopyTile, |copy| [Effect::Read(Some(copy.pointer)), Effect::Write(Some(copy.ring))]);

/// Makes a group, which may be empty, of the copies that have started since the last one.
///
/// ```mlir
/// simt.commit
/// ```
#[op("simt.commit")]
#[syntax("attr-dict")]
pub struct Commit {}

impl Eval for Commit {
    fn eval(&self, env: &mut Env) -> Evaluated {
        env.machine.state::<Groups>().committed += 1;
        Ok(Flow::NEXT)
    }
}

effects!(Commit, |_| [Effect::Output]);

/// Waits for all groups of copies but the `pending` newest. It lists the rings that are read on the strength of it.
///
/// ```mlir
/// simt.wait %ring pending 1 : !simt.ring<3, tensor<64xf32>>
/// ```
#[op("simt.wait")]
#[syntax("$rings `pending` $pending attr-dict `:` type($rings)")]
pub struct Wait {
    #[ty(RING)]
    pub rings: Vec<Value>,
    pub pending: usize,
}

impl Verify for Wait {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        ensure!(!self.rings.is_empty(), "needs a ring");
        ensure!(self.pending <= SLOT_LIMIT as usize, "can leave at most {SLOT_LIMIT} groups pending");
        Ok(())
    }
}

impl Eval for Wait {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let groups = env.machine.state::<Groups>();
        groups.finished = groups.finished.max(groups.committed.saturating_sub(self.pending));
        Ok(Flow::NEXT)
    }
}

effects!(Wait, |wait| wait.rings.iter().map(|&ring| Effect::Write(Some(ring))));

/// The tile in a slot. It stays where it is, so its readers must finish before the slot is filled again.
///
/// ```mlir
/// %tile = simt.slot %ring[%slot] : !simt.ring<3, tensor<64xf32>>
/// ```
#[op("simt.slot", result = tile_of(ring))]
#[syntax("$ring `[` $slot `]` attr-dict `:` type($ring)")]
pub struct Slot {
    #[ty(RING)]
    pub ring: Value,
    #[ty(I32)]
    pub slot: Value,
}

impl Eval for Slot {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let groups = *env.machine.state::<Groups>();
        let (slots, slot) = select(env, &env.other::<Slots>(self.ring)?.0, self.slot)?;
        let Some((tile, arrival)) = &slots[slot] else { bail!("slot {slot} is read, but nothing was copied into it") };
        ensure!(arrival.has_happened(groups), "slot {slot} is read before a wait has covered its copy");
        Ok(tile.clone().into())
    }
}

effects!(Slot, |slot| [Effect::Read(Some(slot.ring))]);
