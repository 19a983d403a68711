//! Making the threads of a block keep a program's accesses in order.
//!
//! One op's accesses are spread over all threads, and the next op may give the same address to another thread. So the
//! pass tracks the [accesses](super::hazards) that are *pending* since the last barrier, and puts a barrier before an op
//! that would conflict with one. That covers global memory too: a tile that is stored and then loaded back needs no
//! barrier from the kernel's author. In the same way it tracks the ordinary accesses of shared memory that are *unfenced*,
//! and puts a fence before a conflicting one by the asynchronous proxy.
//!
//! Inner ops go first, and then count as one op. So a loop's body gets only the barriers that its own accesses call for,
//! and one that is owed to what came before the loop stays outside.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use tegula_dialects::simt::Fence;
use tegula_dialects::tile::Barrier;
use tegula_ir::limits::recurse;
use tegula_ir::{Block, Builder, Ir, Op, Result, Traits, pass};

use super::encoding::laid_out;
use super::hazards::{Access, Survey};

/// Puts a barrier between each two accesses, of shared or global memory, that may conflict, and a fence as well where
/// the second goes through the asynchronous proxy.
#[pass("simt-place-barriers")]
pub(super) fn place_barriers(ir: &mut Ir) -> Result {
    if let Some(resources) = laid_out(ir)? {
        Placer { survey: Survey::new(ir, resources.warps), summaries: FxHashMap::default() }.regions(ir, ir.root());
    }
    Ok(())
}

/// What some code does, as seen by one kind of separator: barriers, or fences.
#[derive(Clone, Default)]
struct Span {
    /// The accesses that may come before its first separator.
    exposed: BTreeSet<Access>,
    /// Those that may come after its last.
    left: BTreeSet<Access>,
    /// Whether every way through it has one.
    is_separated: bool,
}

impl Span {
    fn conflicts_with(&self, next: &Self) -> bool {
        next.exposed.iter().any(|later| self.left.iter().any(|earlier| earlier.conflicts_with(later)))
    }

    fn separate(&mut self) {
        self.left.clear();
        self.is_separated = true;
    }

    fn append(&mut self, next: &Self, lap: Lap) {
        self.exposed.extend(next.exposed.iter().filter(|_| !self.is_separated));
        if next.is_separated {
            self.separate();
        }
        self.left.extend(next.left.iter().filter(|_| lap == Lap::Own));
    }

    /// Takes in code that may run instead.
    fn merge(&mut self, other: Self) {
        self.exposed.extend(other.exposed);
        self.left.extend(other.left);
    }
}

#[derive(Clone, Default)]
struct Summary {
    barriers: Span,
    fences: Span,
}

/// A loop's body is walked a second time for what its end leaves. That walk adds no accesses, so it is final.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Lap {
    Own,
    Carried,
}

struct Placer {
    survey: Survey,
    /// Of the ops with regions, which have their barriers already.
    summaries: FxHashMap<Op, Summary>,
}

impl Placer {
    /// Places the barriers inside an op, which may run any of its blocks or none and, if it is a loop, any after any.
    fn regions(&mut self, ir: &mut Ir, op: Op) -> Summary {
        let blocks: Vec<Block> = ir.regions(op).iter().flat_map(|&region| ir.blocks(region)).copied().collect();
        for inner in blocks.iter().flat_map(|&block| ir.ops(block)).collect::<Vec<_>>() {
            if ir.has(inner, Traits::RecursiveEffects) && !self.survey.of(ir, inner).has_barrier {
                let summary = recurse(|| self.regions(ir, inner));
                self.summaries.insert(inner, summary);
            }
        }
        let summary = self.blocks(ir, &blocks, &Summary::default(), Lap::Own);
        if ir.as_loop(op).is_none() {
            return summary;
        }
        self.blocks(ir, &blocks, &summary, Lap::Carried);
        self.blocks(ir, &blocks, &Summary::default(), Lap::Own)
    }

    fn blocks(&self, ir: &mut Ir, blocks: &[Block], start: &Summary, lap: Lap) -> Summary {
        let mut all = Summary::default();
        for &block in blocks {
            let Summary { barriers, fences } = self.block(ir, block, start.clone(), lap);
            all.barriers.merge(barriers);
            all.fences.merge(fences);
        }
        all
    }

    fn block(&self, ir: &mut Ir, block: Block, mut state: Summary, lap: Lap) -> Summary {
        // The last barrier, as long as all that is unfenced since then is pending too.
        let mut last_barrier = None;
        for op in ir.ops(block).collect::<Vec<_>>() {
            if ir.is::<Barrier>(op) {
                state.barriers.separate();
                last_barrier = Some(op);
                continue;
            } else if ir.is::<Fence>(op) {
                state.fences.separate();
                continue;
            }
            let next = self.summary(ir, op);
            // Nothing is left at a branch, so each block starts afresh.
            let is_due = |span: &Span, next| {
                span.conflicts_with(next) || (!ir.successors(op).is_empty() && !span.left.is_empty())
            };
            let needs_fence = is_due(&state.fences, &next.fences);
            if is_due(&state.barriers, &next.barriers) || (needs_fence && last_barrier.is_none()) {
                last_barrier = Some(Builder::before(ir, op).build(Barrier {}));
                state.barriers.separate();
            }
            // Each thread fences its own accesses, and the barrier then passes that on.
            if let Some(barrier) = last_barrier.filter(|_| needs_fence) {
                Builder::before(ir, barrier).build(Fence {});
                state.fences.left.retain(|access| state.barriers.left.contains(access));
                state.fences.is_separated = true;
            }
            let keeps_pending = !next.barriers.is_separated && next.fences.left.is_subset(&next.barriers.left);
            last_barrier = last_barrier.filter(|_| keeps_pending);
            state.barriers.append(&next.barriers, lap);
            state.fences.append(&next.fences, lap);
        }
        state
    }

    fn summary(&self, ir: &Ir, op: Op) -> Summary {
        let hazards = self.survey.of(ir, op);
        let made = hazards.leaves.iter().chain(hazards.needs.iter().filter(|_| hazards.has_barrier));
        let unfenced = made.filter(|access| self.survey.has_proxy && access.is_ordinary_in_shared());
        let by_proxy = hazards.needs.iter().filter(|access| access.is_by_proxy);
        let mut fences =
            Span { exposed: by_proxy.copied().collect(), left: unfenced.copied().collect(), is_separated: false };
        let (exposed, left) = (BTreeSet::from_iter(hazards.needs), BTreeSet::from_iter(hazards.leaves));
        let mut barriers = Span { exposed, left, is_separated: hazards.has_barrier };
        if let Some(inner) = self.summaries.get(&op) {
            barriers.merge(inner.barriers.clone());
            fences.merge(inner.fences.clone());
        }
        Summary { barriers, fences }
    }
}
