//! Giving a statement a nest of its own. Statements on a cycle of dependences stay together, and a local that passes
//! from one nest to another gets a place for each iteration.
//!
//! ```text
//! for i in 0..n                   for i in 0..n
//!   S0: sum[] = 0                   S0: sum[i] = 0
//!   for k in 0..m                 for i in 0..n
//!     S1: sum[] += a[i, k]          for k in 0..m
//!   S2: y[i] = sum[]                  S1: sum[i] += a[i, k]
//!                                 for i in 0..n
//!                                   S2: y[i] = sum[i]
//! ```

use indexmap::IndexSet;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Reversed, Walker};
use tegula_ir::{Diagnostic, Name, Result};

use super::buffers::touches;
use super::expand::expand;
use crate::dependence::{Dependence, within};
use crate::tree::{BufferId, Guard, Loop, Node, Path, Program, Statement};

/// The statements by their position, with an edge to each that must follow.
type Graph = DiGraph<(), (), usize>;

/// The nest that a statement goes to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Before,
    Own,
    After,
}

/// A local of one of the loops, and the statements that use it, by their position.
struct Local {
    buffer: BufferId,
    owner: Path,
    users: Vec<usize>,
}

/// Makes up to three nests of the loop at `path`: one for `statement` and whatever cannot be parted from it, and one
/// each for what goes before and after.
pub(crate) fn distribute(program: &mut Program, path: &Path, statement: Name) -> Result {
    let names: IndexSet<Name> = program.node(path).statements().iter().map(|each| each.name).collect();
    if names.len() == 1 {
        return Ok(());
    }
    let position = |name| names.get_index_of(&name).expect("the statement is in the loop");
    let dependences: Vec<_> = within(program, path).into_iter().filter(|found| !found.is_reduction).collect();
    let mut graph = Graph::from_edges((0..names.len()).map(|each| (each, each)));
    graph.extend_with_edges(dependences.iter().map(|found| (position(found.source.name), position(found.sink.name))));
    let (locals, mut obstacle) = (locals(program, path), None);
    loop {
        let parts = parts(&graph, position(statement));
        if parts.iter().all(|&part| part == Part::Own) {
            let attempt = format!("cannot part `{statement}` from the rest of `{}`", program.loop_at(path).name);
            let backward = |found: &&Dependence| position(found.sink.name) < position(found.source.name);
            return Err(match obstacle {
                Some(obstacle) => Diagnostic::new(format!("{attempt}: {obstacle}")),
                None => dependences.iter().find(backward).expect("a cycle has a backward edge").refusal(attempt),
            });
        }
        let mut crossing =
            locals.iter().filter(|local| local.users.iter().any(|&user| parts[user] != parts[local.users[0]]));
        let mut expanded = program.clone();
        match crossing.find_map(|local| Some((local, hoist(&mut expanded, local, path).err()?))) {
            Some((local, error)) => {
                graph.extend_with_edges(
                    local.users.windows(2).flat_map(|pair| [(pair[0], pair[1]), (pair[1], pair[0])]),
                );
                obstacle = Some(format!("they share `{}`, and {}", program.buffer(local.buffer).name, error.message()));
            }
            None => {
                *program = expanded;
                let nest = |part| keep(program.node(path), &|each| parts[position(each.name)] == part);
                let nests = [Part::Before, Part::Own, Part::After].map(nest);
                program.splice(path, nests.into_iter().flatten());
                return Ok(());
            }
        }
    }
}

/// Where each statement goes. One that is free to go anywhere stays on the side of `own` where it is.
fn parts(graph: &Graph, own: usize) -> Vec<Part> {
    let mut parts = vec![Part::After; graph.node_count()];
    let dependents: IndexSet<usize> = Dfs::new(graph, own.into()).iter(graph).map(NodeIndex::index).collect();
    let mut needed = Dfs::empty(graph);
    needed.stack.extend((0..own).filter(|earlier| !dependents.contains(earlier)).chain([own]).map(NodeIndex::new));
    for each in needed.iter(Reversed(graph)).map(NodeIndex::index) {
        parts[each] = if dependents.contains(&each) { Part::Own } else { Part::Before };
    }
    parts
}

/// The locals of the loop at `path` and of those inside it.
fn locals(program: &Program, path: &Path) -> Vec<Local> {
    let statements = program.node(path).statements();
    let users = |buffer| (0..statements.len()).filter(|&at| touches(statements[at], buffer)).collect();
    let mut found = Vec::new();
    for (owner, node) in program.walk().into_iter().filter(|(inner, _)| path.contains(inner)) {
        let owned = node.as_loop().into_iter().flat_map(|inner| &inner.locals);
        found.extend(owned.map(|&buffer| Local { buffer, owner: owner.clone(), users: users(buffer) }));
    }
    found
}

/// Expands `local` until it outlives the loop at `top`.
fn hoist(program: &mut Program, local: &Local, top: &Path) -> Result {
    let mut around: Vec<Path> = program.loops_around(&local.owner).into_iter().map(|(path, _)| path).collect();
    around.push(local.owner.clone());
    around.iter().rev().take_while(|path| top.contains(path)).try_for_each(|path| expand(program, local.buffer, path))
}

/// What is left of `node` with just the statements that are `wanted`, and the locals that they use.
fn keep(node: &Node, wanted: &dyn Fn(&Statement) -> bool) -> Option<Node> {
    let kept = |nodes: &[Node]| nodes.iter().filter_map(|inner| keep(inner, wanted)).collect::<Vec<_>>();
    let node = match node {
        Node::Statement(statement) => return wanted(statement).then(|| node.clone()),
        Node::Guard(Guard { conditions, bodies: [then, otherwise], location }) => {
            let (conditions, location) = (conditions.clone(), location.clone());
            Node::Guard(Guard { conditions, bodies: [kept(then), kept(otherwise)], location })
        }
        Node::Loop(inner) => {
            let (body, mut locals) = (kept(&inner.body), inner.locals.clone());
            locals.retain(|&local| body.iter().flat_map(Node::statements).any(|statement| touches(statement, local)));
            let (lower, upper, location) = (inner.lower.clone(), inner.upper.clone(), inner.location.clone());
            Loop { lower, upper, locals, body, location, ..*inner }.into()
        }
    };
    node.bodies().iter().any(|body| !body.is_empty()).then_some(node)
}
