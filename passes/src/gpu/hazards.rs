//! What each op does to memory, as far as barriers and fences are concerned.
//!
//! An asynchronous op touches memory at some time between its start and its wait. So its accesses must be ordered after
//! what comes before the start, and later ones after the wait: the start *needs* them, and the wait *leaves* them. That
//! makes a ring one place, whatever its slots hold. In a pipelined loop,
//!
//! ```text
//! simt.wait %ring         leaves a write of the ring
//! tile.barrier            shows it to all, and ends the last iteration's reads
//! simt.copy into %ring    needs to write it
//! tile.dot                needs to read it, and leaves that
//! ```
//!
//! No barrier can help a slot that is touched while its own copy is in flight. The schedule sees to that.

use rustc_hash::FxHashMap;
use tegula_dialects::simt::{Await, BulkRead, BulkWrite, CopyTile, Expect, MmaAsync, Ring, Wait};
use tegula_ir::{Effect, Ir, Op, Value};

use super::buffers::{finishers, is_alias, is_stored, owner};
use super::encoding::offset;
use super::scratch::buffer_bytes;
use crate::analysis::Origins;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    /// From one byte up to another.
    Shared(u32, u32),
    /// The buffer of one parameter, or any.
    Global(Option<usize>),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Access {
    place: Place,
    writes: bool,
    /// Whether it goes through the asynchronous proxy, which a barrier alone does not order after ordinary accesses.
    pub(super) is_by_proxy: bool,
}

impl Access {
    pub(super) fn conflicts_with(&self, other: &Self) -> bool {
        (self.writes || other.writes)
            && match (self.place, other.place) {
                (Place::Shared(start, end), Place::Shared(other_start, other_end)) => {
                    start < other_end && other_start < end
                }
                (Place::Global(first), Place::Global(second)) => first.zip(second).is_none_or(|(a, b)| a == b),
                _ => false,
            }
    }

    /// Whether a fence must come between this and a conflicting access by proxy.
    pub(super) fn is_ordinary_in_shared(&self) -> bool {
        !self.is_by_proxy && matches!(self.place, Place::Shared(..))
    }
}

/// The accesses of one op, without those of its regions.
#[derive(Default)]
pub(super) struct Hazards {
    /// What must be ordered after earlier ops.
    pub(super) needs: Vec<Access>,
    /// Whether the op has a barrier of its own, after those.
    pub(super) has_barrier: bool,
    /// What later ops must be ordered after.
    pub(super) leaves: Vec<Access>,
}

/// The hazards of a kernel's ops.
pub(super) struct Survey {
    warps: u32,
    origins: Origins,
    /// For each wait, the asynchronous products that it may finish.
    products: FxHashMap<Op, Vec<Op>>,
    /// Whether any op goes through the asynchronous proxy.
    pub(super) has_proxy: bool,
}

impl Survey {
    pub(super) fn new(ir: &Ir, warps: u32) -> Self {
        let mut products = FxHashMap::<Op, Vec<Op>>::default();
        for product in ir.all::<MmaAsync>() {
            finishers(ir, product).into_iter().for_each(|wait| products.entry(wait).or_default().push(product));
        }
        let has_proxy = ir.walk(ir.root()).any(|op| uses_proxy(ir, op));
        Self { warps, origins: Origins::new(ir, true), products, has_proxy }
    }

    pub(super) fn of(&self, ir: &Ir, op: Op) -> Hazards {
        if is_alias(ir, op) || ir.is::<Ring>(op) {
            return Hazards::default();
        }
        let mut accesses = self.accesses(ir, op);
        if ir.is::<CopyTile>(op) || ir.is::<BulkRead>(op) || ir.is::<Expect>(op) {
            return Hazards { needs: accesses, ..Hazards::default() };
        } else if let Some(Wait { rings, .. }) = ir.get(op) {
            let copies = rings.iter().flat_map(|&ring| ir.users(ring)).filter(|&user| ir.is::<CopyTile>(user));
            return Hazards { leaves: copies.flat_map(|copy| self.accesses(ir, copy)).collect(), ..Hazards::default() };
        } else if let Some(products) = self.products.get(&op) {
            let leaves = products.iter().flat_map(|&product| self.accesses(ir, product)).collect();
            return Hazards { leaves, ..Hazards::default() };
        }
        let own = self.buffer(ir, op).map(|place| Access { place, writes: true, is_by_proxy: false });
        accesses.extend(own);
        match own.filter(|_| !ir.results(op).any(|result| is_stored(ir.ty(result)))) {
            // An op with scratch space has a barrier of its own, and only reads after it.
            Some(scratch) => {
                Hazards { needs: accesses, has_barrier: true, leaves: vec![Access { writes: false, ..scratch }] }
            }
            None => Hazards { needs: accesses.clone(), has_barrier: false, leaves: accesses },
        }
    }

    fn buffer(&self, ir: &Ir, op: Op) -> Option<Place> {
        let (start, bytes) = (offset(ir, op)?, buffer_bytes(ir, op, self.warps));
        (bytes > 0).then_some(Place::Shared(start, start + bytes))
    }

    /// What the op does through its operands.
    fn accesses(&self, ir: &Ir, op: Op) -> Vec<Access> {
        let effects = ir.own_effects(op).unwrap_or_default();
        let global = |pointer: Option<Value>, writes| {
            let place = Place::Global(pointer.and_then(|pointer| self.origins.parameter(pointer)));
            pointer.is_none_or(|pointer| !is_stored(ir.ty(pointer))).then_some((place, writes))
        };
        let in_global = effects.iter().filter_map(|&effect| match effect {
            Effect::Read(pointer) => global(pointer, false),
            Effect::Write(pointer) => global(pointer, true),
            _ => None,
        });
        let stored = ir.operands(op).iter().filter(|&&operand| is_stored(ir.ty(operand)));
        let in_shared = stored.filter_map(|&operand| {
            // Any number of threads may watch a signal at once.
            let writes = effects.contains(&Effect::Write(Some(operand))) && !ir.is::<Await>(op);
            Some((self.buffer(ir, owner(ir, operand)?)?, writes))
        });
        let is_by_proxy = uses_proxy(ir, op);
        in_global.chain(in_shared).map(|(place, writes)| Access { place, writes, is_by_proxy }).collect()
    }
}

/// Signals count as such, since what ends their phases is a bulk copy.
fn uses_proxy(ir: &Ir, op: Op) -> bool {
    ir.is::<MmaAsync>(op)
        || ir.is::<BulkRead>(op)
        || ir.is::<BulkWrite>(op)
        || ir.is::<Expect>(op)
        || ir.is::<Await>(op)
}
