//! A rough count, made at run time, of the work in a loop.
//!
//! A schedule shares a loop among the cores for the sizes that it expects. One kernel may serve far smaller ones, for
//! which waking another core takes longer than the loop.

use tegula_dialects::affine::{self, Span};
use tegula_dialects::arith::{Build as _, IntPredicate};
use tegula_dialects::llvm;
use tegula_ir::{Builder, Ir, Op, Value};

use super::marks::{Iterations, most_trips, vector_lanes};

/// The work that repays sharing. Adding two vectors of 32,768 elements is this much.
const WORTH_SHARING: i64 = 1 << 17;

/// The work of an op outside a vector loop, and that of an elementary function, over that of an op in one lane.
const SCALAR: i64 = 8;
const FUNCTION: i64 = 16;

/// Whether `count` iterations of the loop `shared` are too few to share, if its sizes tell that only at run time.
pub(super) fn is_slight(b: &mut Builder, shared: Op, count: Value) -> Option<Value> {
    let mut counter = Counter { shared, is_dynamic: b.constant_int(count).is_none() };
    let each = counter.inside(b, shared, SCALAR).filter(|_| counter.is_dynamic)?;
    let (work, enough) = (b.muli(count, each), b.index(WORTH_SHARING));
    Some(b.cmpi(IntPredicate::Ult, work, enough))
}

struct Counter {
    shared: Op,
    is_dynamic: bool,
}

impl Counter {
    /// The work of one pass through the regions of `holder`, where a plain op counts as `weight`.
    fn inside(&mut self, b: &mut Builder, holder: Op, weight: i64) -> Option<Value> {
        let blocks = b.regions(holder).iter().flat_map(|&region| b.blocks(region));
        let ops: Vec<Op> = blocks.flat_map(|&block| b.ops(block)).collect();
        let mut work = b.index(weight * ops.iter().map(|&op| own_work(b, op)).sum::<i64>());
        for op in ops {
            if !b.regions(op).is_empty() {
                let weight = if vector_lanes(b, op).is_some() { 1 } else { weight };
                let (times, each) = (self.times(b, op)?, tegula_ir::limits::recurse(|| self.inside(b, op, weight))?);
                let all = b.muli(times, each);
                work = b.addi(work, all);
            }
        }
        Some(work)
    }

    /// The most times that the regions of `op` run, if that can be had before the shared loop.
    fn times(&mut self, b: &mut Builder, op: Op) -> Option<Value> {
        if b.as_loop(op).is_none() && !b.is::<affine::Parallel>(op) {
            return Some(b.index(1));
        }
        let span: Span = b.get::<affine::For>(op)?.span();
        if let Some(trips) = most_trips(b, &span) {
            return Some(b.index(trips));
        }
        let mut operands = span.lower.operands.iter().chain(span.upper.operands.iter());
        self.is_dynamic = true;
        operands.all(|&operand| !b.is_defined_inside(operand, self.shared)).then(|| Iterations::new(b, &span).count)
    }
}

/// Addresses and indices count for nothing.
fn own_work(ir: &Ir, op: Op) -> i64 {
    let is_float = ir.regions(op).is_empty() && ir.results(op).any(|result| ir.ty(result).is_float());
    match () {
        () if crate::math::is_expanded(ir, op) => FUNCTION,
        () => i64::from(is_float || ir.is::<llvm::Load>(op) || ir.is::<llvm::Store>(op)),
    }
}
