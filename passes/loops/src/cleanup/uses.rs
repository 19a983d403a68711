//! What one loop does to memory, as far as moving an access out of it needs to know.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};
use tegula_sets::{Index, Var};

use super::is_fence;
use crate::tree::{Access, Action, BufferId, Condition, Guard, Loop, Mode, Node, Path, Program, Subscript};

/// One access of a statement in the loop.
pub(super) struct Use<'a> {
    pub access: &'a Access,
    pub path: Path,
    pub writes: bool,
    /// Whether it is made whenever the [entry conditions](Uses::entry) hold.
    pub is_sure: bool,
    /// Whether it has to stay in memory, where it is.
    pub is_pinned: bool,
}

/// The accesses in one loop.
#[derive(Default)]
pub(super) struct Uses<'a> {
    pub by_buffer: IndexMap<BufferId, Vec<Use<'a>>, FxBuildHasher>,
    /// What must hold for the loop to do anything, and is not known to.
    pub entry: Vec<Condition>,
    pub has_barrier: bool,
    /// The buffers that opaque statements read, and those that they write.
    opaque: [FxHashSet<BufferId>; 2],
    /// The indices and the locals of the loop, and of the loops inside it.
    vars: Vec<Var>,
    locals: FxHashSet<BufferId>,
}

/// What is true of every access under some node.
#[derive(Clone, Copy)]
struct Context {
    /// Whether the node is all that the loop runs.
    is_alone: bool,
    is_sure: bool,
    pins_reads: bool,
    pins_writes: bool,
}

impl<'a> Uses<'a> {
    pub(super) fn new(program: &'a Program, path: &Path) -> Self {
        let mut uses = Self::default();
        uses.visit(program, path, Context { is_alone: true, is_sure: true, pins_reads: false, pins_writes: false });
        uses
    }

    fn visit(&mut self, program: &'a Program, path: &Path, mut context: Context) {
        let node = program.node(path);
        match node {
            Node::Loop(inner) => context = self.enter(program, path, inner, context),
            Node::Guard(_) => (context.is_alone, context.is_sure) = (false, false),
            Node::Statement(statement) => {
                let mut written: Vec<&Access> = statement.target().into_iter().collect();
                if let Action::Opaque { outputs, reads, writes, is_barrier, .. } = &statement.action {
                    written.extend(outputs.iter().flatten());
                    self.opaque[0].extend(reads);
                    self.opaque[1].extend(writes);
                    self.has_barrier |= is_barrier;
                }
                let reads = statement.loads().map(|access| (access, false, context.pins_reads));
                for (access, writes, is_pinned) in
                    reads.chain(written.into_iter().map(|it| (it, true, context.pins_writes)))
                {
                    let found = Use { access, path: path.clone(), writes, is_sure: context.is_sure, is_pinned };
                    self.by_buffer.entry(access.buffer).or_default().push(found);
                }
            }
        }
        for (body, nodes) in node.bodies().iter().enumerate() {
            let context = Context { is_alone: context.is_alone && nodes.len() == 1, ..context };
            (0..nodes.len()).for_each(|position| self.visit(program, &path.child(body, position), context));
        }
    }

    fn enter(&mut self, program: &Program, path: &Path, inner: &Loop, mut context: Context) -> Context {
        let runs = Condition::non_negative(inner.upper.clone() - inner.lower.clone() - 1);
        let is_known = || runs.index.as_constant().map_or_else(|| program.proves(path, &runs), |slack| slack >= 0);
        if context.is_sure && !is_known() {
            context.is_sure = context.is_alone && self.is_invariant(&runs.index);
            self.entry.extend(context.is_sure.then_some(runs));
        }
        self.vars.push(inner.var);
        self.locals.extend(&inner.locals);
        Context {
            is_alone: context.is_alone && context.is_sure,
            is_sure: context.is_sure,
            pins_reads: context.pins_reads || is_fence(inner.mode),
            pins_writes: context.pins_writes || is_fence(inner.mode) || inner.mode == Mode::Independent,
        }
    }

    pub(super) fn is_invariant(&self, index: &Index) -> bool {
        !self.vars.iter().any(|&var| index.uses(var))
    }

    /// Whether the access is to the same element throughout the loop.
    pub(super) fn is_fixed(&self, access: &Access) -> bool {
        let is_invariant = |subscript: &Subscript| subscript.as_affine().is_some_and(|index| self.is_invariant(index));
        !self.locals.contains(&access.buffer) && access.subscripts.iter().all(is_invariant)
    }

    /// The accesses that are spelled as `element` is.
    pub(super) fn of<'b>(&'b self, element: &'b Access) -> impl Iterator<Item = &'b Use<'a>> {
        self.by_buffer.get(&element.buffer).into_iter().flatten().filter(move |it| it.access == element)
    }

    /// Whether anything that is not spelled as the fixed `element` may write it or, if `counts_reads`, read it.
    pub(super) fn has_rival(&self, program: &Program, element: &Access, counts_reads: bool) -> bool {
        let overlaps = &program.buffer(element.buffer).overlaps;
        let listed = |buffer| self.by_buffer.get(buffer).into_iter().flatten().filter(|it| it.writes || counts_reads);
        let is_opaque = |buffer| self.opaque[1].contains(buffer) || (counts_reads && self.opaque[0].contains(buffer));
        self.has_barrier
            || overlaps.iter().chain([&element.buffer]).any(is_opaque)
            || overlaps.iter().any(|buffer| listed(buffer).next().is_some())
            || listed(&element.buffer).any(|other| other.access != element && may_meet(program, other, element))
    }
}

fn may_meet(program: &Program, other: &Use, element: &Access) -> bool {
    if other.access.is_apart_from(element) {
        return false;
    }
    let mut meetings = program.domain(&other.path);
    for (own, other) in element.subscripts.iter().zip(&other.access.subscripts) {
        if let (Subscript::Affine(own), Subscript::Affine(other)) = (own, other) {
            meetings.require_zero(&(own.clone() - other.clone()));
        }
    }
    !meetings.is_empty()
}

/// Puts `before` and `after` round the loop at `path`, and all of it under `conditions`. It gives the loop's new path.
pub(super) fn surround(
    program: &mut Program,
    path: &Path,
    conditions: Vec<Condition>,
    before: Vec<Node>,
    after: Vec<Node>,
) -> Path {
    let (inner, position) = (program.loop_at(path).clone(), before.len());
    let location = inner.location.clone();
    let nodes: Vec<Node> = before.into_iter().chain([inner.into()]).chain(after).collect();
    if conditions.is_empty() {
        program.splice(path, nodes);
        return path.parent().child(path.0[path.0.len() - 1].0.into(), path.position() + position);
    }
    *program.node_mut(path) = Node::Guard(Guard { conditions, bodies: [nodes, Vec::new()], location });
    path.child(0, position)
}

/// The paths of the nodes directly inside the one at `path`, last first, so that each may be replaced by several.
pub(super) fn children(program: &Program, path: &Path) -> Vec<Path> {
    let bodies = if path.0.is_empty() { std::slice::from_ref(&program.body) } else { program.node(path).bodies() };
    let each = bodies.iter().enumerate().flat_map(|(body, nodes)| (0..nodes.len()).map(move |at| path.child(body, at)));
    each.rev().collect()
}
