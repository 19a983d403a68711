//! Commit groups, as `cp.async` and bulk stores have them.
//!
//! Each thread has its own sequence of groups, empty ones included, and `wait_group N` completes all but its newest
//! `N`. The lanes of a warp nearly always act together, so they share one queue with masks.

use std::collections::VecDeque;

use crate::decode::Statement;
use crate::error::Parsed;
use crate::machine::{Mask, Operation, Order, lanes};

/// Operations, each with the lanes that have not waited for it.
type Members = Vec<(Operation, Mask)>;

#[derive(Default)]
pub(super) struct Groups {
    uncommitted: Members,
    /// Oldest first, each with the lanes that committed it and have not waited for it.
    committed: VecDeque<(Mask, Members)>,
}

impl Groups {
    pub fn add(&mut self, operation: Operation, owners: Mask) {
        self.uncommitted.push((operation, owners));
    }

    pub fn commit(&mut self, active: Mask) {
        self.committed.push_back((active, take(&mut self.uncommitted, active)));
    }

    pub fn wait(&mut self, active: Mask, pending: u32, order: &mut Order) {
        let mut newer = [0; 32];
        for (owners, members) in self.committed.iter_mut().rev() {
            let mut due = 0;
            for lane in lanes(*owners & active) {
                due |= Mask::from(newer[lane] >= pending) << lane;
                newer[lane] += 1;
            }
            *owners &= !due;
            take(members, due).into_iter().for_each(|(operation, waiting)| order.complete(operation, waiting));
        }
        self.committed.retain(|&(owners, _)| owners != 0);
    }

    /// Whether every operation has been waited for.
    pub fn is_idle(&self) -> bool {
        self.uncommitted.is_empty() && self.committed.iter().all(|(_, members)| members.is_empty())
    }
}

/// Removes the part that `taken` lanes have in each operation, and gives it.
pub(super) fn take(members: &mut Members, taken: Mask) -> Members {
    let parts = members.iter().map(|&(operation, owners)| (operation, owners & taken));
    let parts = parts.filter(|&(_, owners)| owners != 0).collect();
    members.retain_mut(|(_, owners)| {
        *owners &= !taken;
        *owners != 0
    });
    parts
}

/// Takes the operand of a `wait_group`.
pub(crate) fn pending_groups(statement: &mut Statement) -> Parsed<u32> {
    u32::try_from(statement.immediate()?).map_err(|_| statement.error("needs a number of groups that is not negative"))
}
