//! Giving a name to whatever the IR left without one, or gave the same as another.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tegula_ir::Name;

use crate::marks::{loop_name, numbered};
use crate::tree::{Node, Program, Storage};

/// The name of what has none yet.
pub(super) const UNNAMED: &str = "";

/// Hands out names that differ from each other, and leaves those that the IR gave to their first holders.
struct Namer {
    reserved: FxHashSet<Name>,
    used: FxHashSet<Name>,
}

impl Namer {
    fn new(given: impl Iterator<Item = Name>) -> Self {
        Self { reserved: given.collect(), used: FxHashSet::default() }
    }

    fn choose(&mut self, given: Name, default: Name) -> Name {
        let is_named = given.as_str() != UNNAMED;
        if is_named && self.used.insert(given) {
            return given;
        }
        let stem = if is_named { given } else { default };
        let mut name = stem;
        let mut attempt = self.used.len();
        while self.reserved.contains(&name) || !self.used.insert(name) {
            name = numbered(&format!("{stem}_"), attempt);
            attempt += 1;
        }
        name
    }
}

pub(super) fn complete(program: &mut Program) {
    let mut buffers = Namer::new(program.buffers.iter().map(|buffer| buffer.name));
    let (mut arrays, mut temporaries) = (0, 0);
    for buffer in &mut program.buffers {
        let is_temporary = buffer.storage == Storage::Temporary;
        let (stem, count) = if is_temporary { ("t", &mut temporaries) } else { ("b", &mut arrays) };
        let default = numbered(stem, *count);
        *count += usize::from(buffer.name.as_str() == UNNAMED || buffer.name == default);
        buffer.name = buffers.choose(buffer.name, default);
    }
    let mut statements = Namer::new(program.body.iter().flat_map(Node::statements).map(|statement| statement.name));
    name_nodes(&mut program.body, &mut statements, &mut Vec::new());
}

fn name_nodes(nodes: &mut [Node], statements: &mut Namer, around: &mut Vec<Name>) {
    for node in nodes {
        match node {
            Node::Statement(statement) => {
                let name = statements.choose(statement.name, numbered("S", statements.used.len()));
                Arc::make_mut(statement).name = name;
            }
            Node::Guard(guard) => guard.bodies.iter_mut().for_each(|body| name_nodes(body, statements, around)),
            Node::Loop(inner) => {
                let mut namer = Namer { reserved: FxHashSet::default(), used: around.iter().copied().collect() };
                collect_loop_names(&inner.body, &mut namer.reserved);
                inner.name = namer.choose(inner.name, loop_name(around.len()));
                around.push(inner.name);
                name_nodes(&mut inner.body, statements, around);
                around.pop();
            }
        }
    }
}

fn collect_loop_names(nodes: &[Node], names: &mut FxHashSet<Name>) {
    for node in nodes {
        names.extend(node.as_loop().map(|inner| inner.name));
        node.bodies().iter().for_each(|body| collect_loop_names(body, names));
    }
}
