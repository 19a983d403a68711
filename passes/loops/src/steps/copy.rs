//! Copies of parts of a program, and names for new parts.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tegula_ir::{Diagnostic, Name, Result};

use crate::tree::{Action, Buffer, BufferId, Node, Path, Program};

/// Makes copies that may live beside their original: their statements have new names, and their loops new locals.
pub(crate) struct Copier {
    taken: FxHashSet<Name>,
    /// Suffixes only grow, so that finding a free one takes no longer for the last copy than for the first.
    suffix: u32,
}

impl Copier {
    /// One that avoids the names that `program` has now.
    pub(crate) fn new(program: &Program) -> Self {
        let statements = program.body.iter().flat_map(Node::statements).map(|statement| statement.name);
        Self { taken: statements.chain(program.buffers.iter().map(|buffer| buffer.name)).collect(), suffix: 0 }
    }

    /// A copy of `nodes`, with new buffers for their own locals and for those in `owned`, which is updated.
    pub(crate) fn copy(&mut self, program: &mut Program, nodes: &[Node], owned: &mut [BufferId]) -> Vec<Node> {
        let mut renamed = Vec::new();
        self.suffix += 1;
        self.replace(program, owned, &mut renamed);
        let mut nodes = nodes.to_vec();
        nodes.iter_mut().for_each(|node| self.refresh(program, node, &mut renamed));
        nodes
    }

    fn name(&mut self, original: Name) -> Name {
        loop {
            let name = Name::from(format!("{original}_{}", self.suffix).as_str());
            if self.taken.insert(name) {
                return name;
            }
            self.suffix += 1;
        }
    }

    fn replace(&mut self, program: &mut Program, locals: &mut [BufferId], renamed: &mut Vec<(BufferId, BufferId)>) {
        for local in locals {
            let old = program.buffer(*local).clone();
            let new = program.add_buffer(Buffer { name: self.name(old.name), ..old });
            renamed.push((std::mem::replace(local, new), new));
        }
    }

    fn refresh(&mut self, program: &mut Program, node: &mut Node, renamed: &mut Vec<(BufferId, BufferId)>) {
        let outer = renamed.len();
        match node {
            Node::Loop(inner) => self.replace(program, &mut inner.locals, renamed),
            Node::Guard(_) => {}
            Node::Statement(statement) => {
                let rename = |buffer: &mut BufferId| {
                    *buffer = renamed.iter().find(|(old, _)| old == buffer).map_or(*buffer, |(_, new)| *new);
                };
                let statement = Arc::make_mut(statement);
                statement.name = self.name(statement.name);
                statement.accesses_mut().for_each(|access| rename(&mut access.buffer));
                if let Action::Opaque { reads, writes, .. } = &mut statement.action {
                    reads.iter_mut().chain(writes).for_each(rename);
                }
            }
        }
        node.bodies_mut().iter_mut().flatten().for_each(|inner| self.refresh(program, inner, renamed));
        renamed.truncate(outer);
    }
}

impl Program {
    /// Puts `nodes` in the place of the node at `path`.
    pub(crate) fn splice(&mut self, path: &Path, nodes: impl IntoIterator<Item = Node>) {
        self.siblings_mut(path).splice(path.position()..=path.position(), nodes);
    }

    /// Gives `locals` to the innermost loop around `path`, or else to the program.
    pub(crate) fn adopt_around(&mut self, path: &Path, locals: impl IntoIterator<Item = BufferId>) {
        match self.loops_around(path).pop().map(|(owner, _)| owner) {
            Some(owner) => self.loop_at_mut(&owner).locals.extend(locals),
            None => self.locals.extend(locals),
        }
    }

    /// Whether a loop at `path`, around it or inside it has this name.
    fn nest_has(&self, path: &Path, name: Name) -> bool {
        self.loops_around(path).iter().any(|(_, outer)| outer.name == name) || has_loop(self.node(path), name)
    }

    /// Refuses a name for a new loop at `path` that its nest has already.
    pub(super) fn require_unused(&self, path: &Path, name: Name) -> Result {
        if self.nest_has(path, name) {
            return Err(Diagnostic::new(format!("the nest already has a loop called `{name}`")));
        }
        Ok(())
    }

    /// `wanted`, with a number after it if the nest at `path` has a loop of that name.
    pub(crate) fn unused_loop_name(&self, path: &Path, wanted: &str) -> Name {
        let mut name = Name::from(wanted);
        let mut suffix = 1;
        while self.nest_has(path, name) {
            suffix += 1;
            name = format!("{wanted}{suffix}").as_str().into();
        }
        name
    }
}

fn has_loop(node: &Node, name: Name) -> bool {
    node.as_loop().is_some_and(|inner| inner.name == name)
        || node.bodies().iter().flatten().any(|inner| has_loop(inner, name))
}
