//! What a replacement saves, exactly.
//!
//! The ops that only the roots keep alive are *doomed*, and their cost is the most that can be saved. A replacement runs
//! up a [`Bill`]: the set of doomed ops that it keeps and of new ops that it needs. Being a set, it holds each once,
//! however often it is used. Every other value stays alive anyway, and is free.

use std::ops::BitOr;

use rustc_hash::FxHashMap;
use tegula_ir::{Ir, Op, Traits, Value};

/// The most doomed ops that are counted. Those beyond them are taken to stay.
const DOOMED: usize = 48;

/// A set of a [`Ledger`]'s items.
#[derive(Clone, Copy, Default)]
pub(super) struct Bill([u128; 2]);

impl Bill {
    const CAPACITY: usize = 256;

    pub(super) fn of(item: usize) -> Self {
        let mut bill = Self::default();
        bill.0[item / 128] = 1 << (item % 128);
        bill
    }

    pub(super) fn meets(self, other: Self) -> bool {
        (self.0[0] & other.0[0]) | (self.0[1] & other.0[1]) != 0
    }

    /// The items that `other` lacks, in the order that they were entered.
    pub(super) fn beyond(self, other: Self) -> impl Iterator<Item = usize> {
        (0..2).flat_map(move |word| {
            let rests =
                std::iter::successors(Some(self.0[word] & !other.0[word]), |rest| Some(rest & rest.wrapping_sub(1)));
            rests.take_while(|&rest| rest != 0).map(move |rest| word * 128 + rest.trailing_zeros() as usize)
        })
    }
}

impl BitOr for Bill {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self([self.0[0] | other.0[0], self.0[1] | other.0[1]])
    }
}

pub(super) struct Ledger {
    /// The roots, and then each other doomed op before its operands. They are the first items.
    pub(super) doomed: Vec<Op>,
    /// What keeping each doomed op keeps. A root cannot be kept: using it is using its replacement.
    keeps: FxHashMap<Op, Bill>,
    costs: Vec<u128>,
    /// The items that the roots so far have settled on.
    pub(super) paid: Bill,
}

impl Ledger {
    pub(super) fn new(ir: &Ir, roots: &[Op], cost: impl Fn(Op) -> u128) -> Self {
        let (mut doomed, mut done) = (roots.to_vec(), 0);
        let mut lost_uses = FxHashMap::<Value, usize>::default();
        while done < doomed.len() {
            for &operand in ir.operands(doomed[done]) {
                *lost_uses.entry(operand).or_default() += 1;
                let is_lost = |result| ir.uses(result).nth(lost_uses.get(&result).copied().unwrap_or(0)).is_none();
                let dies = |&op: &Op| ir.results(op).all(is_lost) && !roots.contains(&op) && is_removable(ir, op);
                doomed.extend(ir.defining_op(operand).filter(|op| doomed.len() < DOOMED && dies(op)));
            }
            done += 1;
        }
        let costs = doomed.iter().map(|&op| cost(op)).collect();
        let mut ledger = Self { doomed, keeps: FxHashMap::default(), costs, paid: Bill::default() };
        for item in (roots.len()..ledger.doomed.len()).rev() {
            let op = ledger.doomed[item];
            let bill = ir.operands(op).iter().fold(Bill::of(item), |bill, &operand| bill | ledger.keeping(ir, operand));
            ledger.keeps.insert(op, bill);
        }
        ledger
    }

    pub(super) fn keeping(&self, ir: &Ir, value: Value) -> Bill {
        ir.defining_op(value).and_then(|op| self.keeps.get(&op).copied()).unwrap_or_default()
    }

    /// Adds an item for a new op, if there is room.
    pub(super) fn enter(&mut self, cost: u128) -> Option<usize> {
        (self.costs.len() < Bill::CAPACITY).then(|| {
            self.costs.push(cost);
            self.costs.len() - 1
        })
    }

    /// The cost of the items that are not paid yet.
    pub(super) fn price(&self, bill: Bill) -> u128 {
        bill.beyond(self.paid).map(|item| self.costs[item]).sum()
    }

    /// The cost of the doomed ops, less all that is paid.
    pub(super) fn saving(&self) -> u128 {
        let paid = self.paid.beyond(Bill::default()).map(|item| self.costs[item]).sum();
        self.costs[..self.doomed.len()].iter().sum::<u128>().saturating_sub(paid)
    }
}

/// Whether the op may go once nothing uses it.
pub(super) fn is_removable(ir: &Ir, op: Op) -> bool {
    !ir.has(op, Traits::Terminator) && ir.is_effect_free(op)
}
