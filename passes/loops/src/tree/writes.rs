//! A quick test of what a part of a program may overwrite, which looks at no loop's bounds.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Access, Action, BufferId, Node, Program, Storage, Subscript};

/// What some nodes write.
#[derive(Default)]
pub(crate) struct Writes<'a> {
    elements: FxHashMap<BufferId, Vec<&'a Access>>,
    buffers: FxHashSet<BufferId>,
    has_barrier: bool,
}

impl<'a> Writes<'a> {
    pub(crate) fn of(nodes: &'a [Node]) -> Self {
        let mut writes = Self::default();
        for statement in nodes.iter().flat_map(Node::statements) {
            match &statement.action {
                Action::Store(access, _) => writes.add(access),
                Action::Opaque { outputs, writes: buffers, is_barrier, .. } => {
                    outputs.iter().flatten().for_each(|access| writes.add(access));
                    writes.buffers.extend(buffers);
                    writes.has_barrier |= is_barrier;
                }
            }
        }
        writes
    }

    fn add(&mut self, access: &'a Access) {
        self.elements.entry(access.buffer).or_default().push(access);
    }

    /// Whether they may write any element of the buffer by its own name.
    pub(crate) fn names(&self, buffer: BufferId) -> bool {
        self.buffers.contains(&buffer) || self.elements.contains_key(&buffer)
    }

    /// Whether they may write `element`, whose subscripts use no loop of theirs.
    pub(crate) fn may_change(&self, program: &Program, element: &Access) -> bool {
        let buffer = program.buffer(element.buffer);
        (self.has_barrier && matches!(buffer.storage, Storage::Outer(_)))
            || self.buffers.contains(&element.buffer)
            || buffer.overlaps.iter().any(|&other| self.names(other))
            || self.elements.get(&element.buffer).is_some_and(|all| all.iter().any(|it| !it.is_apart_from(element)))
    }
}

impl Access {
    /// Whether two accesses to one buffer are a constant distance apart along some axis, which is not zero.
    pub(crate) fn is_apart_from(&self, other: &Self) -> bool {
        self.subscripts.iter().zip(&other.subscripts).any(|pair| match pair {
            (Subscript::Affine(own), Subscript::Affine(other)) => own.terms() == other.terms() && own != other,
            _ => false,
        })
    }
}
