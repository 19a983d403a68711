//! Which temporaries each loop and branch has as its results: those that it writes, and that are read afterwards.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::tree::{Action, BufferId, Node, Program, Storage};

/// The temporaries that may be read before they are next written.
type Live = BTreeSet<BufferId>;

/// Whether the buffer is an SSA value in IR.
pub(super) fn is_value(program: &Program, id: BufferId) -> bool {
    program.buffer(id).storage == Storage::Temporary && program.buffer(id).sizes.is_empty()
}

/// The results of each loop and branch of a program, by its address.
pub(super) struct Carried(FxHashMap<*const Node, Vec<BufferId>>);

/// What some nodes do to temporaries, as seen from outside.
#[derive(Default)]
struct Summary {
    /// Those that they may read before they write them.
    needed: Live,
    /// Those that they may write.
    written: Live,
    /// Those that they are sure to write.
    replaced: Live,
}

impl Summary {
    fn of_all(program: &Program, nodes: &[Node]) -> Self {
        nodes.iter().map(|node| Self::of(program, node)).fold(Self::default(), |mut all, next| {
            all.needed.extend(next.needed.difference(&all.replaced));
            all.written.extend(next.written);
            all.replaced.extend(next.replaced);
            all
        })
    }

    fn of(program: &Program, node: &Node) -> Self {
        match node {
            Node::Statement(statement) => {
                let written: Vec<BufferId> = match &statement.action {
                    Action::Store(access, _) => vec![access.buffer],
                    Action::Opaque { outputs, .. } => outputs.iter().flatten().map(|access| access.buffer).collect(),
                };
                let written: Live = written.into_iter().filter(|&id| is_value(program, id)).collect();
                let needed =
                    statement.loads().map(|access| access.buffer).filter(|&id| is_value(program, id)).collect();
                Self { needed, replaced: written.clone(), written }
            }
            Node::Loop(inner) => {
                let (body, own) = (Self::of_all(program, &inner.body), inner.locals.iter().copied().collect());
                Self { needed: &body.needed - &own, written: &body.written - &own, replaced: Live::new() }
            }
            Node::Guard(guard) => {
                let [yes, no] = guard.bodies.each_ref().map(|body| Self::of_all(program, body));
                let replaced = &yes.replaced & &no.replaced;
                Self { needed: &yes.needed | &no.needed, written: &yes.written | &no.written, replaced }
            }
        }
    }
}

impl Carried {
    pub(super) fn new(program: &Program) -> Self {
        let mut carried = Self(FxHashMap::default());
        carried.visit(program, &program.body, Live::new());
        carried
    }

    pub(super) fn by(&self, node: &Node) -> Vec<BufferId> {
        self.0[&std::ptr::from_ref(node)].clone()
    }

    /// `live` is what is live after the nodes, among the temporaries that they write.
    fn visit(&mut self, program: &Program, nodes: &[Node], mut live: Live) {
        for node in nodes.iter().rev() {
            let Summary { needed, written, replaced } = Summary::of(program, node);
            let repeats = node.as_loop().is_some();
            let results = written.into_iter().filter(|id| live.contains(id) || (repeats && needed.contains(id)));
            if !node.bodies().is_empty() {
                let results: Vec<BufferId> = results.collect();
                node.bodies().iter().for_each(|body| self.visit(program, body, results.iter().copied().collect()));
                self.0.insert(node, results);
            }
            replaced.iter().for_each(|id| _ = live.remove(id));
            live.extend(needed);
        }
    }
}
