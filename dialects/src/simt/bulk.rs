//! Bulk copies between views and shared memory, which one thread starts for the whole block.
//!
//! Each slot of a ring has a *signal*, which counts bytes. A *phase* of it ends when those that were announced have come:
//!
//! ```mlir
//! simt.expect %signals[%slot] bytes 256 : !simt.signals<3>
//! simt.bulk_read %view[%row] into %ring[%slot] signal %signals : !simt.ring<3, tensor<64xf32>>
//! simt.await %signals[%slot] parity %zero : !simt.signals<3>
//! ```

use std::sync::{Arc, Mutex};

use tegula_ir::constraint::{Constraint, I32, I64};
use tegula_ir::interp::Datum;
use tegula_ir::{
    Attr, Effect, Env, Eval, Evaluated, Flow, Ir, Op, Parametric, Result, Type, Value, Verify, ensure, op,
};

use super::ring::{Arrival, RING, SLOT_LIMIT, fill, holds_numbers, is_slot_count, ring_parts, select, tile_of};
use crate::llvm::effects;
use crate::tile::{self, Read, Write};

pub(super) static SIGNALS_TYPE: Parametric = Parametric::new("simt.signals", |parameters| {
    let is_valid = matches!(parameters, [slots] if is_slot_count(slots));
    ensure!(is_valid, "signals take 1 to {SLOT_LIMIT} slots, as in `!simt.signals<3>`");
    Ok(())
});

const SIGNALS: Constraint = Constraint::new("signals", |ty| signal_count(ty).is_some());
const NUMBERS: Constraint = Constraint::new("a tile of numbers of whole bytes", holds_numbers);

/// The most bytes that one phase of a signal can count.
const PHASE_BYTES: usize = (1 << 20) - 1;

/// `!simt.signals<slots>`
pub fn signals(slots: u32) -> Type {
    SIGNALS_TYPE.ty(vec![Attr::int(Type::I64, slots.into())])
}

/// The number of signals that the type has.
pub fn signal_count(ty: Type) -> Option<u32> {
    Some(ty.parameters(&SIGNALS_TYPE)?[0].as_int()? as u32)
}

fn signals_of(ring: Type) -> Option<Type> {
    Some(signals(ring_parts(ring)?.0))
}

fn view_of_tile(tile: Type) -> Option<Type> {
    tile.is_tensor().then(|| tile::view(tile.element(), tile.rank()))
}

fn view_of_ring(ring: Type) -> Option<Type> {
    view_of_tile(tile_of(ring)?)
}

#[derive(Clone, Default)]
struct Signal {
    /// The bytes that the present phase still waits for.
    expected: usize,
    /// How many phases have ended, and how many of those an await has seen.
    ended: usize,
    awaited: usize,
}

type Counters = Arc<Mutex<Vec<Signal>>>;

/// One phase of one signal.
pub(super) struct Phase {
    signals: Counters,
    slot: usize,
    number: usize,
}

impl Phase {
    pub(super) fn was_awaited(&self) -> bool {
        self.signals.lock().expect("no op panics").get(self.slot).is_none_or(|signal| signal.awaited > self.number)
    }
}

/// Makes a signal for each slot of a ring, in its phase 0. On a GPU each is an `mbarrier`.
///
/// ```mlir
/// %signals = simt.signals : !simt.signals<3>
/// ```
#[op("simt.signals")]
#[syntax("attr-dict `:` type($result)")]
pub struct Signals {
    #[result]
    #[ty(SIGNALS)]
    pub result: Type,
}

impl Eval for Signals {
    fn eval(&self, _: &mut Env) -> Evaluated {
        let signals = vec![Signal::default(); signal_count(self.result).unwrap_or(0) as usize];
        Ok(Datum::other(Counters::new(Mutex::new(signals))).into())
    }
}

effects!(Signals, |_| [Effect::Allocate]);

/// Announces the bytes that end the present phase of a signal. The phase before it must have been awaited.
///
/// ```mlir
/// simt.expect %signals[%slot] bytes 256 : !simt.signals<3>
/// ```
#[op("simt.expect")]
#[syntax("$signals `[` $slot `]` `bytes` $bytes attr-dict `:` type($signals)")]
pub struct Expect {
    #[ty(SIGNALS)]
    pub signals: Value,
    #[ty(I32)]
    pub slot: Value,
    pub bytes: usize,
}

impl Verify for Expect {
    fn verify(&self, _: &Ir, _: Op) -> Result {
        ensure!((1..=PHASE_BYTES).contains(&self.bytes), "can expect 1 to {PHASE_BYTES} bytes");
        Ok(())
    }
}

impl Eval for Expect {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (mut signals, slot) = select(env, env.other::<Counters>(self.signals)?, self.slot)?;
        let signal = &mut signals[slot];
        let is_idle = signal.expected == 0 && signal.awaited == signal.ended;
        ensure!(is_idle, "signal {slot} starts a phase before its last one was awaited");
        signal.expected = self.bytes;
        Ok(Flow::NEXT)
    }
}

effects!(Expect, |expect| [Effect::Write(Some(expect.signals))]);

/// Starts to copy what `tile.read` would give into a slot, and counts its bytes on that slot's signal.
///
/// ```mlir
/// simt.bulk_read %view[%row, %column] into %ring[%slot] signal %signals : !simt.ring<3, tensor<8x64xf16>>
/// ```
#[op("simt.bulk_read")]
#[syntax("$view `[` $offsets `]` `into` $ring `[` $slot `]` `signal` $signals attr-dict `:` type($ring)")]
pub struct BulkRead {
    #[ty(view_of_ring(ring))]
    pub view: Value,
    #[ty(I64)]
    pub offsets: Vec<Value>,
    #[ty(RING)]
    pub ring: Value,
    #[ty(I32)]
    pub slot: Value,
    #[ty(signals_of(ring))]
    pub signals: Value,
}

impl BulkRead {
    fn read(&self, ir: &Ir) -> Read {
        let result = tile_of(ir.ty(self.ring)).expect("checked to be a ring");
        Read { view: self.view, offsets: self.offsets.clone(), padding: None, result }
    }
}

impl Verify for BulkRead {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        self.read(ir).verify(ir, op)
    }
}

impl Eval for BulkRead {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (read, counters) = (self.read(env.ir), env.other::<Counters>(self.signals)?.clone());
        let bytes = read.result.element_count().unwrap_or(0) * read.result.element().bytes().unwrap_or(0);
        let (mut signals, slot) = select(env, &counters, self.slot)?;
        let Signal { expected, ended, .. } = &mut signals[slot];
        ensure!(bytes <= *expected, "{bytes} bytes are copied, but signal {slot} expects {expected}");
        let phase = Phase { signals: counters.clone(), slot, number: *ended };
        *expected -= bytes;
        *ended += usize::from(*expected == 0);
        drop(signals);
        fill(env, self.ring, self.slot, read, Arrival::Signal(phase))
    }
}

effects!(BulkRead, |read| [Effect::Read(Some(read.view)), Effect::Write(Some(read.ring))]);

/// Waits for the end of a signal's phase, which is named by its lowest bit.
///
/// ```mlir
/// simt.await %signals[%slot] parity %parity : !simt.signals<3>
/// ```
#[op("simt.await")]
#[syntax("$signals `[` $slot `]` `parity` $parity attr-dict `:` type($signals)")]
pub struct Await {
    #[ty(SIGNALS)]
    pub signals: Value,
    #[ty(I32)]
    pub slot: Value,
    #[ty(I32)]
    pub parity: Value,
}

impl Eval for Await {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let (mut signals, slot) = select(env, env.other::<Counters>(self.signals)?, self.slot)?;
        let Signal { ended, awaited, .. } = &mut signals[slot];
        ensure!(
            (*ended as i64 ^ env.int(self.parity, "a parity")?) & 1 == 1,
            "phase {ended} of signal {slot} never ends"
        );
        *awaited = *ended;
        Ok(Flow::NEXT)
    }
}

effects!(Await, |wait| [Effect::Write(Some(wait.signals))]);

/// Ends the life of signals, none of which may have a copy in flight. Without it their memory is never reused.
///
/// ```mlir
/// simt.release %signals : !simt.signals<3>
/// ```
#[op("simt.release")]
#[syntax("$signals attr-dict `:` type($signals)")]
pub struct Release {
    #[ty(SIGNALS)]
    pub signals: Value,
}

impl Eval for Release {
    fn eval(&self, env: &mut Env) -> Evaluated {
        let mut signals = env.other::<Counters>(self.signals)?.lock().expect("no op panics");
        let is_idle = signals.drain(..).all(|signal| signal.expected == 0 && signal.awaited == signal.ended);
        ensure!(is_idle, "a signal is released before its last phase was awaited");
        Ok(Flow::NEXT)
    }
}

effects!(Release, |release| [Effect::Write(Some(release.signals))]);

/// A `tile.write` of a tile in shared memory, as a bulk copy. Each offset must be from 0 to 2^30.
///
/// ```mlir
/// simt.bulk_write %tile, %view[%row, %column] : tensor<8x64xf16>
/// ```
#[op("simt.bulk_write")]
#[syntax("$value `,` $view `[` $offsets `]` attr-dict `:` type($value)")]
pub struct BulkWrite {
    #[ty(view_of_tile(value))]
    pub view: Value,
    #[ty(I64)]
    pub offsets: Vec<Value>,
    #[ty(NUMBERS)]
    pub value: Value,
}

impl BulkWrite {
    /// The largest offset. The hardware takes no negative coordinate, and a tile's later boxes must not wrap to one.
    pub const OFFSET_LIMIT: i64 = 1 << 30;

    fn write(&self) -> Write {
        Write { view: self.view, offsets: self.offsets.clone(), value: self.value }
    }
}

impl Verify for BulkWrite {
    fn verify(&self, ir: &Ir, op: Op) -> Result {
        self.write().verify(ir, op)
    }
}

impl Eval for BulkWrite {
    fn eval(&self, env: &mut Env) -> Evaluated {
        for offset in env.indices(&self.offsets, "an offset")? {
            ensure!((0..=Self::OFFSET_LIMIT).contains(&offset), "a bulk copy cannot write at the offset {offset}");
        }
        self.write().eval(env)
    }
}

effects!(BulkWrite, |write| [Effect::Write(Some(write.view))]);

/// Orders each thread's ordinary accesses of shared memory before later ones by bulk copies and asynchronous products.
///
/// ```mlir
/// simt.fence
/// ```
#[op("simt.fence")]
#[syntax("attr-dict")]
pub struct Fence {}

impl Eval for Fence {
    fn eval(&self, _: &mut Env) -> Evaluated {
        Ok(Flow::NEXT)
    }
}

effects!(Fence, |_| [Effect::Output]);
