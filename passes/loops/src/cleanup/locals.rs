//! Local buffers that need no memory: those that nothing reads, and those whose every access names a known element.
//!
//! ```text
//! for io in 0..n step 2
//!   local sum[2]
//!   sum[0] = 0; sum[1] = 0               two temporaries
//!   for k in 0..m
//!     sum[0] += ...; sum[1] += ...
//! ```

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use tegula_sets::Var;

use super::{is_fence, new_temporary, scalar};
use crate::tree::{Access, Action, BufferId, Loop, Mode, Node, Program, Storage};

/// The most temporaries that one buffer becomes.
const MOST_ELEMENTS: usize = 256;
/// How many times removing statements is followed by another look for unread buffers.
const MOST_ROUNDS: usize = 16;

/// The distinct accesses to each buffer, unless it has to stay in memory.
type Elements = FxHashMap<BufferId, Option<IndexMap<Access, Option<BufferId>, FxBuildHasher>>>;

/// Makes a temporary of each element of the local buffers that allow it.
pub(super) fn scalarize(program: &mut Program) {
    let mut elements = Elements::default();
    program.body.iter().for_each(|node| survey(program, node, &mut Vec::new(), &mut elements));
    for number in 0..program.buffers.len() as u32 {
        let ty = program.buffer(BufferId(number)).element;
        for temporary in elements.get_mut(&BufferId(number)).into_iter().flatten().flat_map(IndexMap::values_mut) {
            *temporary = Some(new_temporary(program, ty));
        }
    }
    replace(&mut program.locals, &mut program.body, &elements);
}

fn survey<'a>(program: &Program, node: &'a Node, around: &mut Vec<&'a Loop>, elements: &mut Elements) {
    if let Node::Statement(statement) = node {
        let outputs = if let Action::Opaque { outputs, .. } = &statement.action { &outputs[..] } else { &[] };
        let written = statement.target().into_iter().chain(outputs.iter().flatten()).map(|access| (access, true));
        for (access, writes) in statement.loads().map(|access| (access, false)).chain(written) {
            if program.buffer(access.buffer).storage == Storage::Local {
                let known = elements.entry(access.buffer).or_insert_with(|| Some(IndexMap::default()));
                *known = known.take().filter(|known| is_nameable(access, writes, around) && fits(access, known));
                known.iter_mut().for_each(|known| _ = known.insert(access.clone(), None));
            }
        }
    }
    let depth = around.len();
    around.extend(node.as_loop());
    node.bodies().iter().flatten().for_each(|inner| survey(program, inner, around, elements));
    around.truncate(depth);
}

/// Whether the access is to one element for as long as its buffer lives, and could be to a value instead.
fn is_nameable(access: &Access, writes: bool, around: &[&Loop]) -> bool {
    let mut inside = around.iter().rev().take_while(|outer| !outer.locals.contains(&access.buffer));
    let moves = |var: Var| access.indices().is_none_or(|indices| indices.iter().any(|index| index.uses(var)));
    access.indices().is_some()
        && inside
            .all(|outer| !(moves(outer.var) || is_fence(outer.mode) || (writes && outer.mode == Mode::Independent)))
}

fn fits(access: &Access, known: &IndexMap<Access, Option<BufferId>, FxBuildHasher>) -> bool {
    known.contains_key(access) || (known.len() < MOST_ELEMENTS && known.keys().all(|other| other.is_apart_from(access)))
}

fn replace(locals: &mut Vec<BufferId>, nodes: &mut [Node], elements: &Elements) {
    let parts = |buffer: &BufferId| elements.get(buffer).and_then(Option::as_ref);
    let owned = locals
        .iter()
        .flat_map(|local| parts(local).map_or(vec![*local], |all| all.values().flatten().copied().collect()));
    *locals = owned.collect();
    for node in nodes {
        match node {
            Node::Loop(inner) => replace(&mut inner.locals, &mut inner.body, elements),
            Node::Guard(guard) => guard.bodies.iter_mut().for_each(|body| replace(&mut Vec::new(), body, elements)),
            Node::Statement(statement) => {
                for access in Arc::make_mut(statement).accesses_mut() {
                    if let Some(temporary) = parts(&access.buffer).and_then(|all| all[&*access]) {
                        *access = scalar(temporary);
                    }
                }
            }
        }
    }
}

/// Removes the stores to the local buffers and temporaries that nothing reads, and the loops that this leaves empty.
pub(super) fn remove_unread(program: &mut Program) {
    for _ in 0..MOST_ROUNDS {
        let statements: Vec<_> = program.body.iter().flat_map(Node::statements).collect();
        let read = statements.iter().flat_map(|statement| {
            let own = statement.target().map(|target| target.buffer);
            statement.loads().map(|load| load.buffer).filter(move |&buffer| Some(buffer) != own)
        });
        let read: FxHashSet<BufferId> = read.collect();
        let written = statements.iter().filter_map(|statement| Some(statement.target()?.buffer));
        let is_unread = |id: &BufferId| !read.contains(id) && !matches!(program.buffer(*id).storage, Storage::Outer(_));
        let unread: FxHashSet<BufferId> = written.filter(is_unread).collect();
        if unread.is_empty() {
            return;
        }
        remove_stores(&mut program.body, &unread);
    }
}

fn remove_stores(nodes: &mut Vec<Node>, buffers: &FxHashSet<BufferId>) {
    nodes.retain_mut(|node| match node {
        Node::Statement(statement) => statement.target().is_none_or(|target| !buffers.contains(&target.buffer)),
        _ => {
            node.bodies_mut().iter_mut().for_each(|body| remove_stores(body, buffers));
            node.bodies().iter().any(|body| !body.is_empty())
        }
    });
}
