//! Starting the second product of a chain one iteration late, so that it overlaps the arithmetic between the two.
//!
//! In attention the softmax needs the first product and the second needs the softmax, so the tensor cores idle through
//! it. The second product of the iteration *before* needs nothing from this one, and can fill that time:
//!
//! ```text
//! for (sum) {                            the first iteration, without its second product
//!   first = mma_async q, k               for (scaled, p, v) {
//!   sum, s = mma_wait sum, first           first = mma_async q, k
//!   p = softmax s                  =>      second = mma_async p, v, scaled
//!   scaled = rescale sum                   next = softmax (mma_wait first pending 1)
//!   yield mma_async p, v, scaled           yield rescale (mma_wait second), next, this iteration's v
//! }                                      }
//!                                        mma_wait (mma_async p, v, scaled)
//! ```
//!
//! The product already ended in the iteration after its own, so its slot needs to be kept no longer than it was. The idea
//! is FlashAttention-3's.

use rustc_hash::FxHashSet;
use tegula_dialects::arith::{Build, IntPredicate};
use tegula_dialects::gpu::Resources;
use tegula_dialects::scf::{Build as _, For};
use tegula_dialects::simt::{BulkRead, CopyTile, MmaAsync, MmaWait, Slot};
use tegula_ir::{Builder, Ir, Mapping, Op, Point, Result, Value, pass};

use super::buffers::is_alias;
use super::encoding::{element_bytes, is_shared, laid_out, layout_of};
use super::warps;

/// The registers that the loop needs beside the products' tiles, if it is not to spill.
const OTHER_REGISTERS: u32 = 48;

/// In a pipelined loop of two chained asynchronous products, starts the second one an iteration late, so that it
/// overlaps the arithmetic between them.
#[pass("simt-skew-products")]
pub(super) fn skew_products(ir: &mut Ir) -> Result {
    let Some(Resources { warps, .. }) = laid_out(ir)? else { return Ok(()) };
    for op in ir.all::<For>() {
        if let Some(chain) = Chain::new(ir, op).filter(|chain| chain.fits(ir, warps)) {
            chain.skew(ir, op);
        }
    }
    Ok(())
}

/// A loop in the form on the left above.
struct Chain {
    first: Op,
    wait: Op,
    second: Op,
    /// Where the second product's sums are among the carried values.
    position: usize,
    /// The `simt.slot` of its right factor, and the ops that rename that.
    renamings: Vec<Op>,
    /// The ops that must follow the second product's wait: those that need its sums or overwrite its left factor.
    tail: Vec<Op>,
}

impl Chain {
    fn new(ir: &Ir, op: Op) -> Option<Self> {
        let repeat: For = ir.get(op)?;
        let body = ir.entry(repeat.body);
        let steps: Vec<Op> = ir.walk(op).filter(|&op| ir.is::<MmaAsync>(op) || ir.is::<MmaWait>(op)).collect();
        let &[first, wait, second] = &steps[..] else { return None };
        let (MmaWait { tiles, pending: 0 }, MmaAsync { lhs, rhs, .. }) = (ir.get(wait)?, ir.get(second)?) else {
            return None;
        };
        let position = ir.yielded(repeat.body).iter().position(|&value| value == ir.result(second))?;
        let sums = repeat.carried(ir)[position];
        let is_chain = ir.is::<MmaAsync>(first)
            && steps.iter().all(|&op| ir.parent_block(op) == Some(body))
            && tiles == [sums, ir.result(first)]
            && ir.has_one_use(sums)
            && ir.has_one_use(ir.result(second))
            && !is_shared(ir.ty(lhs));
        let renamed = |&op: &Op| ir.defining_op(ir.operands(op)[0]).filter(|_| is_alias(ir, op) && !ir.is::<Slot>(op));
        let mut renamings: Vec<Op> = std::iter::successors(ir.defining_op(rhs), renamed).collect();
        renamings.reverse();
        ir.get::<Slot>(*renamings.first()?).filter(|slot| is_chain && !ir.is_defined_inside(slot.ring, op))?;
        let is_inside = renamings.iter().all(|&op| ir.parent_block(op) == Some(body));
        Some(Self { first, wait, second, position, renamings, tail: tail(ir, wait, second).filter(|_| is_inside)? })
    }

    /// Whether both products' tiles fit in registers together. Only factors of 16 or 32 bits are carried as whole words.
    fn fits(&self, ir: &Ir, warps: u32) -> bool {
        let tiles = [self.first, self.second].into_iter().flat_map(|op| [ir.operands(op)[0], ir.result(op)]);
        let held = tiles.map(|tile| ir.ty(tile)).filter(|&ty| !is_shared(ty));
        let registers: u32 = held.map(|ty| warps::registers(ty, &layout_of(ty, warps))).sum();
        registers + OTHER_REGISTERS <= warps::register_limit(warps)
            && element_bytes(ir.ty(ir.operands(self.second)[0])) > 1
    }

    fn skew(&self, ir: &mut Ir, op: Op) {
        let (repeat, types, b) =
            (ir.get::<For>(op).expect("a chain is in a loop"), ir.result_types(op), &mut Builder::before(ir, op));
        let runs =
            b.cmpi(if repeat.unsigned { IntPredicate::Ult } else { IntPredicate::Slt }, repeat.lower, repeat.upper);
        let skewed = |b: &mut Builder| {
            let mut mapping = Mapping::default();
            let yielded = b.clone_body(repeat.body, &[&[repeat.lower], &repeat.inits[..]].concat(), &mut mapping);
            let inits = self.deferring(b, yielded.clone(), &mapping);
            let peeled = b.defining_op(yielded[self.position]).expect("the second product was copied");
            b.erase(peeled);

            self.rewrite_body(b, &repeat);
            let (lower, body) = (b.addi(repeat.lower, repeat.step), b.take_region(repeat.body));
            let mut results = b.values(For { lower, inits, body, ..repeat.clone() });
            let deferred = results.split_off(types.len());
            let flying = self.start(b, &deferred, results[self.position]);
            results[self.position] = b.value(MmaWait { tiles: vec![flying], pending: 0 });
            results
        };
        let results = b.if_else(runs, &types, skewed, |_| repeat.inits.clone());
        b.replace(op, &results);
        for &op in std::iter::once(&self.second).chain(self.renamings.iter().rev()) {
            if !b.is_used(b.result(op)) {
                b.erase(op);
            }
        }
    }

    /// What an iteration passes on in place of `yielded`, if it leaves its second product to the next: the sums that the
    /// product adds to, and after all else its left factor and its slot.
    fn deferring(&self, ir: &Ir, mut yielded: Vec<Value>, mapping: &Mapping) -> Vec<Value> {
        let (product, slot) = (ir.operands(self.second), ir.operands(self.renamings[0])[1]);
        yielded[self.position] = mapping.get(product[2]);
        yielded.extend([product[0], slot].map(|value| mapping.get(value)));
        yielded
    }

    /// Starts the second product on a `deferred` left factor and slot.
    fn start(&self, b: &mut Builder, deferred: &[Value], acc: Value) -> Value {
        let (mut mapping, operands) = (Mapping::default(), b.operands(self.second).to_vec());
        mapping.insert(b.operands(self.renamings[0])[1], deferred[1]);
        self.renamings.iter().for_each(|&op| _ = b.clone_op(op, &mut mapping));
        let product = b.clone_op(self.second, &mut Mapping::default());
        b.set_operands(product, &[deferred[0], mapping.get(operands[1]), acc]);
        b.result(product)
    }

    fn rewrite_body(&self, b: &mut Builder, repeat: &For) {
        let (body, sums) = (b.entry(repeat.body), repeat.carried(b)[self.position]);
        let end = b.terminator(body);
        let yielded = self.deferring(b, b.operands(end).to_vec(), &Mapping::default());
        let types = b.types(&yielded[repeat.inits.len()..]);
        let deferred: Vec<Value> = types.into_iter().map(|ty| b.add_argument(body, ty)).collect();
        b.set_operands(end, &yielded);

        let flying = self.start(&mut b.at(Point::After(self.first)), &deferred, sums);
        let tiles = vec![b.result(self.first)];
        let first = b.at(Point::Before(self.wait)).value(MmaWait { tiles, pending: 1 });
        // The left factor goes through the wait too, so that its registers are not reused before.
        let second = b.at(Point::Before(end)).values(MmaWait { tiles: vec![flying, deferred[0]], pending: 0 })[0];
        self.tail.iter().chain([&self.second]).for_each(|&op| b.move_op(op, Point::Before(end)));
        b.replace(self.wait, &[second, first]);
    }
}

/// The ops after `wait` that give the left factor of `second`, or need that or the sums. There is no such list if one of
/// them cannot be moved, or if a slot is filled among them.
fn tail(ir: &Ir, wait: Op, second: Op) -> Option<Vec<Op>> {
    let (mut late, mut tail) = (FxHashSet::from_iter(ir.results(wait).take(1)), Vec::new());
    let factor = ir.defining_op(ir.operands(second)[0]);
    for op in std::iter::successors(ir.next_op(wait), |&op| ir.next_op(op)) {
        let within = || std::iter::once(op).chain(ir.walk(op));
        let is_late =
            Some(op) == factor || within().any(|inner| ir.operands(inner).iter().any(|value| late.contains(value)));
        let moves = is_late && op != second && ir.next_op(op).is_some();
        if within().any(|inner| ir.is::<CopyTile>(inner) || ir.is::<BulkRead>(inner))
            || (moves && !ir.is_effect_free(op))
        {
            return None;
        } else if moves {
            late.extend(ir.results(op));
            tail.push(op);
        }
    }
    Some(tail)
}
