//! Making the threads of a block keep a program's accesses in order.
//!
//! One op's accesses are spread over all threads, and the next op may give the same address to another thread. So the
//! pass tracks the accesses that are *pending* since the last barrier, and puts a barrier before an op that would
//! conflict with one. That covers global memory too: a tile that is stored and then loaded back needs no barrier from
//! the kernel's author.

use std::collections::BTreeSet;

use tegula_dialects::tile::Barrier;
use tegula_ir::limits::recurse;
use tegula_ir::{Builder, Effect, Ir, Op, Region, Result, Traits, Value, pass};

use super::encoding::{is_shared, laid_out, offset};
use super::scratch::buffer_bytes;
use crate::analysis::Origins;

/// Puts a barrier between each two accesses, of shared or global memory, that may conflict.
#[pass("simt-place-barriers")]
pub(super) fn place_barriers(ir: &mut Ir) -> Result {
    if let (Some(resources), Some(body)) = (laid_out(ir)?, ir.function_body()) {
        let placer = Placer { warps: resources.warps, origins: Origins::new(ir, true) };
        placer.region(ir, body, Pending::new(), Lap::First);
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    /// From one byte up to another.
    Shared(u32, u32),
    /// The buffer of one parameter, or any.
    Global(Option<usize>),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Access {
    place: Place,
    writes: bool,
}

impl Access {
    fn conflicts_with(&self, other: &Self) -> bool {
        (self.writes || other.writes)
            && match (self.place, other.place) {
                (Place::Shared(start, end), Place::Shared(other_start, other_end)) => {
                    start < other_end && other_start < end
                }
                (Place::Global(first), Place::Global(second)) => first.zip(second).is_none_or(|(a, b)| a == b),
                _ => false,
            }
    }
}

type Pending = BTreeSet<Access>;

/// A loop's body is walked a second time for what its end leaves pending. That walk adds no accesses, so it is final.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Lap {
    First,
    Second,
}

struct Placer {
    warps: u32,
    origins: Origins,
}

impl Placer {
    /// Places the barriers of a region that starts with `pending`, and gives what may be pending at its end.
    fn region(&self, ir: &mut Ir, region: Region, mut pending: Pending, lap: Lap) -> Pending {
        let mut left = Pending::new();
        for block in ir.blocks(region).to_vec() {
            for op in ir.ops(block).collect::<Vec<_>>() {
                self.op(ir, op, &mut pending, lap);
            }
            // Nothing is pending at a branch, so each later block starts afresh.
            left.append(&mut pending);
        }
        left
    }

    fn op(&self, ir: &mut Ir, op: Op, pending: &mut Pending, lap: Lap) {
        let accesses = self.accesses(ir, op);
        let conflicts = |earlier| accesses.iter().any(|access| access.conflicts_with(earlier));
        if ir.is::<Barrier>(op) {
            return pending.clear();
        } else if pending.iter().any(conflicts) || (!ir.successors(op).is_empty() && !pending.is_empty()) {
            Builder::before(ir, op).build(Barrier {});
            pending.clear();
        }
        pending.extend(accesses.iter().filter(|_| lap == Lap::First));
        if let Some(place) = self.buffer(ir, op).filter(|_| !ir.results(op).any(|result| is_shared(ir.ty(result)))) {
            // An op with scratch space has a barrier of its own, and only reads after it.
            *pending = (lap == Lap::First).then_some(Access { place, writes: false }).into_iter().collect();
        } else if ir.has(op, Traits::RecursiveEffects) {
            recurse(|| self.regions(ir, op, pending, lap));
        }
    }

    /// The op may run any of its regions or none and, if it is a loop, any of them after any other.
    fn regions(&self, ir: &mut Ir, op: Op, pending: &mut Pending, lap: Lap) {
        let regions = ir.regions(op).to_vec();
        let left: Pending = regions.iter().flat_map(|&region| self.region(ir, region, pending.clone(), lap)).collect();
        if lap == Lap::First && ir.as_loop(op).is_some() {
            regions.iter().for_each(|&region| drop(self.region(ir, region, left.clone(), Lap::Second)));
        }
        pending.extend(left);
    }

    fn buffer(&self, ir: &Ir, op: Op) -> Option<Place> {
        let (start, bytes) = (offset(ir, op)?, buffer_bytes(ir, op, self.warps));
        (bytes > 0).then_some(Place::Shared(start, start + bytes))
    }

    fn accesses(&self, ir: &Ir, op: Op) -> Vec<Access> {
        let global =
            |pointer: Option<Value>| Place::Global(pointer.and_then(|pointer| self.origins.parameter(pointer)));
        let effects = ir.own_effects(op).unwrap_or_default().into_iter().filter_map(|effect| match effect {
            Effect::Read(pointer) => Some((global(pointer), false)),
            Effect::Write(pointer) => Some((global(pointer), true)),
            _ => None,
        });
        let shared = ir.operands(op).iter().filter(|&&operand| is_shared(ir.ty(operand)));
        let reads = shared.filter_map(|&operand| Some((self.buffer(ir, ir.defining_op(operand)?)?, false)));
        let write = self.buffer(ir, op).map(|place| (place, true));
        effects.chain(reads).chain(write).map(|(place, writes)| Access { place, writes }).collect()
    }
}
