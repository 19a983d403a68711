//! Operands, and the list of uses that is threaded through them for each value.

use super::{Handle, Ir, Op, Operand, UseLink, Value, span};

/// One operand of an op.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Use {
    /// The op.
    pub op: Op,
    /// The position among its operands.
    pub position: usize,
}

impl Ir {
    /// Each operand that is `value`, newest first.
    pub fn uses(&self, value: Value) -> impl Iterator<Item = Use> + '_ {
        std::iter::successors(self.values[value].first_use, |operand| self.links[operand.index()].next).map(|operand| {
            let op = self.links[operand.index()].owner;
            Use { op, position: operand.index() - self.ops[op].operands.start as usize }
        })
    }

    /// The op of each [use](Self::uses).
    pub fn users(&self, value: Value) -> impl Iterator<Item = Op> + '_ {
        self.uses(value).map(|used| used.op)
    }

    /// Whether anything uses the value.
    #[inline]
    pub fn is_used(&self, value: Value) -> bool {
        self.values[value].first_use.is_some()
    }

    /// Whether exactly one operand is this value.
    pub fn has_one_use(&self, value: Value) -> bool {
        self.values[value].first_use.is_some_and(|operand| self.links[operand.index()].next.is_none())
    }

    /// Changes one operand.
    pub fn set_operand(&mut self, op: Op, position: usize, value: Value) {
        let slot = span(&self.ops[op].operands).nth(position);
        self.redirect(Operand::at(slot.expect("the op has no operand at that position")), value);
    }

    /// Changes all of an op's operands. [`update`](Self::update) also keeps the sizes of its operand groups right.
    pub fn set_operands(&mut self, op: Op, values: &[Value]) {
        self.drop_operands(op);
        self.attach_operands(op, values);
        self.touch(Some(op));
    }

    /// Makes every use of `old` a use of `new`.
    pub fn replace_uses(&mut self, old: Value, new: Value) {
        while let Some(operand) = self.values[old].first_use.filter(|_| old != new) {
            self.redirect(operand, new);
        }
    }

    /// Makes the chosen uses of `old` uses of `new`.
    pub fn replace_uses_if(&mut self, old: Value, new: Value, chosen: impl Fn(&Ir, Use) -> bool) {
        for Use { op, position } in self.uses(old).filter(|&used| chosen(self, used)).collect::<Vec<_>>() {
            self.set_operand(op, position, new);
        }
    }

    pub(super) fn attach_operands(&mut self, op: Op, values: &[Value]) {
        let start = self.operands.len();
        self.operands.extend_from_slice(values);
        self.links.resize(self.operands.len(), UseLink { owner: op, previous: None, next: None });
        self.ops[op].operands = start as u32..self.operands.len() as u32;
        (start..self.operands.len()).for_each(|slot| self.link(Operand::at(slot)));
    }

    pub(super) fn drop_operands(&mut self, op: Op) {
        span(&std::mem::take(&mut self.ops[op].operands)).for_each(|slot| self.unlink(Operand::at(slot)));
    }

    fn redirect(&mut self, operand: Operand, value: Value) {
        self.unlink(operand);
        self.operands[operand.index()] = value;
        self.link(operand);
        self.touch(Some(self.links[operand.index()].owner));
    }

    fn link(&mut self, operand: Operand) {
        let next = self.values[self.operands[operand.index()]].first_use.replace(operand);
        let link = &mut self.links[operand.index()];
        (link.previous, link.next) = (None, next);
        if let Some(next) = next {
            self.links[next.index()].previous = Some(operand);
        }
    }

    fn unlink(&mut self, operand: Operand) {
        let value = self.operands[operand.index()];
        let UseLink { previous, next, .. } = self.links[operand.index()];
        match previous {
            Some(previous) => self.links[previous.index()].next = next,
            None => self.values[value].first_use = next,
        }
        if let Some(next) = next {
            self.links[next.index()].previous = previous;
        }
        if self.journal.is_some() {
            // The definition may now be dead, and a last remaining user may now absorb it.
            let definer = match self.definition(value) {
                super::Definition::Result(op, _) => Some(op),
                super::Definition::Argument(block, _) => self.block_owner(block).filter(|_| !self.is_used(value)),
            };
            self.touch(definer);
            if let Some(only) = self.values[value].first_use.filter(|_| self.has_one_use(value)) {
                self.touch(Some(self.links[only.index()].owner));
            }
        }
    }
}
