//! The order in which the greedy driver visits ops.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use crate::{Ir, Op};

/// The ops that wait for a visit, each at most once.
///
/// A visit to an op with regions may read all that it holds, and every erasure inside it asks for another. So such
/// ops wait until nothing else does, and go innermost first: many erasures then share one visit.
#[derive(Default)]
pub(super) struct Worklist {
    leaves: VecDeque<Op>,
    /// By depth, then by arrival.
    holders: BinaryHeap<(usize, Reverse<usize>, Op)>,
    arrivals: usize,
    waiting: Vec<bool>,
}

impl Worklist {
    pub(super) fn push(&mut self, ir: &Ir, op: Op) {
        if self.waiting.len() <= op.index() {
            self.waiting.resize(ir.op_capacity(), false);
        }
        if std::mem::replace(&mut self.waiting[op.index()], true) {
            return;
        }
        if ir.regions(op).is_empty() {
            self.leaves.push_back(op);
        } else {
            self.arrivals += 1;
            self.holders.push((ir.ancestors(op).count(), Reverse(self.arrivals), op));
        }
    }

    /// The next op that is still in a block.
    pub(super) fn pop(&mut self, ir: &Ir) -> Option<Op> {
        loop {
            let op = self.leaves.pop_front().or_else(|| self.holders.pop().map(|(_, _, op)| op))?;
            self.waiting[op.index()] = false;
            if ir.contains(op) && ir.parent_block(op).is_some() {
                return Some(op);
            }
        }
    }
}
