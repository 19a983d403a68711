//! Keeping asynchronous products in flight from one iteration into the next, so that the tensor cores never idle.
//!
//! ```text
//! for (sum) {                          for (sum) {
//!   flying = mma_async a, b, sum         flying = mma_async a, b, sum
//!   yield (mma_wait flying 0)      =>    mma_wait pending 1
//! }                                      yield flying
//!                                      }
//!                                      mma_wait sum pending 0
//! ```
//!
//! Where the next iteration computes with the sum, as attention does, it must have a wait of its own before that, which
//! then finishes the sum too. Either way a product ends in the iteration after its own.

use tegula_dialects::scf::For;
use tegula_dialects::simt::{Convert, MmaAsync, MmaWait};
use tegula_ir::{Builder, Ir, Op, Use, Value};

use super::super::buffers::{owner, relabelled};
use super::super::dots::reads_factor;
use super::super::encoding::{is_shared, layout_of};
use super::transfer::Transfer;

pub(super) struct Overlap {
    /// The waits after the last product, whose tiles only go on to the next iteration.
    trailing: Vec<Op>,
    /// Where they are among the carried values.
    positions: Vec<usize>,
    /// The wait that finishes them in the next iteration, unless each is only added to there.
    finisher: Option<Op>,
    /// How many products an iteration leaves in flight.
    flying: usize,
}

impl Overlap {
    /// The way to overlap the iterations of a loop whose `transfers` are yet to be made.
    pub(super) fn new(ir: &Ir, repeat: &For, transfers: &[Transfer]) -> Option<Self> {
        let (body, carried) = (ir.entry(repeat.body), repeat.carried(ir));
        let (ops, outer): (Vec<Op>, Op) = (ir.ops(body).collect(), ir.block_owner(body)?);
        let is_async = |op| ir.is::<MmaAsync>(op) || ir.is::<MmaWait>(op);
        if ops.iter().any(|&op| ir.walk(op).any(is_async)) {
            return None;
        }
        let (before, after) = ops.split_at(ops.iter().rposition(|&op| ir.is::<MmaAsync>(op))? + 1);
        let trailing: Vec<Op> = after.iter().copied().filter(|&op| ir.is::<MmaWait>(op)).collect();
        let (mut positions, mut products) = (Vec::new(), Vec::new());
        for (&flying, finished) in trailing.iter().flat_map(|&wait| ir.operands(wait).iter().zip(ir.results(wait))) {
            let used =
                ir.uses(finished).next().filter(|used| used.op == ir.terminator(body) && ir.has_one_use(finished))?;
            positions.push(used.position);
            products.push(ir.def::<MmaAsync>(flying).filter(|_| ir.has_one_use(flying)).map(|_| flying)?);
        }
        let last_wait = before.iter().copied().rfind(|&op| ir.is::<MmaWait>(op));
        let is_late = |op| last_wait.is_none_or(|wait| ir.is_before(wait, op));
        // A product that goes on reading its operands must find them unchanged.
        let is_kept = |tile| match is_shared(ir.ty(tile)) {
            true => owner(ir, tile)
                .is_some_and(|op| !ir.is_defined_inside(ir.result(op), outer) || is_in_ring(ir, op, transfers)),
            false => !ir.is_defined_inside(tile, outer) || follows(ir, tile, last_wait),
        };
        let flying: Vec<MmaAsync> = before.iter().filter(|&&op| is_late(op)).filter_map(|&op| ir.get(op)).collect();
        if positions.is_empty() || !flying.iter().all(|product| is_kept(product.lhs) && is_kept(product.rhs)) {
            return None;
        }
        // Nor may anything else read its registers, from its start to the next iteration's wait.
        for (position, &op) in before.iter().enumerate().filter(|&(_, &op)| is_late(op)) {
            let Some(product) = ir.get::<MmaAsync>(op) else { continue };
            let exposed = if ir.is_defined_inside(product.lhs, outer) { &ops[position..] } else { &ops[..] };
            if exposed.iter().any(|&op| reads_factor(ir, op, &product)) {
                return None;
            }
        }
        let sums = positions.iter().map(|&position| carried[position]);
        let is_possible = match last_wait {
            Some(wait) => {
                let mut users = sums.flat_map(|sum| ir.users(sum)).filter_map(|user| ir.ancestor_in(body, user));
                ir.get::<MmaWait>(wait)?.pending == 0 && users.all(is_late)
            }
            None => {
                let is_chained = |(&sum, carried)| {
                    let earlier = |&sum: &Value| ir.def::<MmaAsync>(sum).map(|product| product.acc);
                    let chain: Vec<Value> = std::iter::successors(Some(sum), earlier).collect();
                    chain.last() == Some(&carried) && chain.iter().all(|&sum| ir.has_one_use(sum))
                };
                products.iter().zip(sums).all(is_chained)
            }
        };
        is_possible.then_some(Self { trailing, positions, finisher: last_wait, flying: flying.len() })
    }

    /// Rewrites the loop `op`.
    pub(super) fn apply(&self, ir: &mut Ir, op: Op) {
        let repeat: For = ir.get(op).expect("only such loops are pipelined");
        match self.finisher {
            Some(wait) => {
                let sums: Vec<Value> = self.positions.iter().map(|&position| repeat.carried(ir)[position]).collect();
                let (own, b) = (ir.operands(wait).to_vec(), &mut Builder::before(ir, wait));
                let finished = wait_for(b, &sums, &own);
                b.replace(wait, &finished);
            }
            None => {
                Builder::before(ir, self.trailing[0]).build(MmaWait { tiles: Vec::new(), pending: self.flying });
            }
        }
        for &wait in &self.trailing {
            let flying = ir.operands(wait).to_vec();
            ir.replace(wait, &flying);
        }
        // The first sums pass through a wait too, which keeps them in the loop's registers. LLVM would otherwise set them
        // anew on the path that skips the loop, and `ptxas` takes that for a write to sums in flight.
        let firsts: Vec<Use> = self
            .positions
            .iter()
            .map(|&at| Use { op, position: ir.operands(op).len() - repeat.inits.len() + at })
            .collect();
        let tiles = firsts.iter().map(|first| ir.operands(op)[first.position]).collect();
        let settled = Builder::before(ir, op).values(MmaWait { tiles, pending: 0 });
        firsts.iter().zip(settled).for_each(|(first, tile)| ir.set_operand(op, first.position, tile));
        let sums: Vec<Value> = self.positions.iter().filter_map(|&position| ir.results(op).get(position)).collect();
        wait_for(&mut Builder::after(ir, op), &sums, &[]);
    }
}

/// Builds a wait for everything, gives the users of `sums` their finished tiles, and returns those of `others`.
fn wait_for(b: &mut Builder, sums: &[Value], others: &[Value]) -> Vec<Value> {
    let wait = b.build(MmaWait { tiles: [sums, others].concat(), pending: 0 });
    let mut finished = b.results(wait).to_vec();
    sums.iter().zip(&finished).for_each(|(&sum, &tile)| b.replace_uses_if(sum, tile, |_, used| used.op != wait));
    finished.split_off(sums.len())
}

/// Whether a tile's registers are first written after `wait`.
fn follows(ir: &Ir, tile: Value, wait: Option<Op>) -> bool {
    wait.zip(ir.defining_op(tile)).is_some_and(|(wait, op)| ir.is_before(wait, op))
}

/// Whether the conversion `op` to shared memory will become a slot.
fn is_in_ring(ir: &Ir, op: Op, transfers: &[Transfer]) -> bool {
    let Some(Convert { source, result }) = ir.get(op) else { return false };
    let earlier = |&op: &Op| ir.defining_op(*ir.operands(op).first()?);
    let mut path = Vec::new();
    for op in std::iter::successors(ir.defining_op(source), earlier) {
        if let Some(transfer) = transfers.iter().find(|transfer| transfer.load == op) {
            let stored =
                path.iter().rev().try_fold(layout_of(transfer.tile, 1), |layout, &op| relabelled(ir, op, &layout));
            return stored == Some(layout_of(result, 1));
        }
        path.push(op);
    }
    false
}
