//! What the steps that move storage share: who owns and uses a buffer, new buffers, and nests that sweep a box.

use std::sync::Arc;

use tegula_ir::{Diagnostic, Location, Name, Result};
use tegula_sets::Index;

use crate::region::{Scope, Span, Window, stores};
use crate::tree::{
    Access, Action, Buffer, BufferId, Condition, Guard, Loop, Mode, Node, Path, Program, Statement, Storage, Subscript,
    Term, TermId,
};

/// The buffers that a statement may read.
pub(super) fn read_by(statement: &Statement) -> impl Iterator<Item = BufferId> {
    let wholly = if let Action::Opaque { reads, .. } = &statement.action { &reads[..] } else { &[] };
    statement.loads().map(|access| access.buffer).chain(wholly.iter().copied())
}

/// The buffers that a statement may write.
pub(super) fn written_by(statement: &Statement) -> impl Iterator<Item = BufferId> {
    let wholly = if let Action::Opaque { writes, .. } = &statement.action { &writes[..] } else { &[] };
    stores(statement).map(|access| access.buffer).chain(wholly.iter().copied())
}

pub(super) fn reads(statement: &Statement, buffer: BufferId) -> bool {
    read_by(statement).any(|read| read == buffer)
}

pub(super) fn writes(statement: &Statement, buffer: BufferId) -> bool {
    written_by(statement).any(|written| written == buffer)
}

pub(super) fn touches(statement: &Statement, buffer: BufferId) -> bool {
    reads(statement, buffer) || writes(statement, buffer)
}

pub(super) fn is_barrier(statement: &Statement) -> bool {
    matches!(statement.action, Action::Opaque { is_barrier: true, .. })
}

/// The loops in a node, itself included, each before those inside it.
pub(super) fn loops_in(node: &Node) -> Vec<&Loop> {
    node.as_loop().into_iter().chain(node.bodies().iter().flatten().flat_map(loops_in)).collect()
}

/// The buffers that the loops in a node own.
pub(super) fn owned_in(node: &Node) -> Vec<BufferId> {
    loops_in(node).into_iter().flat_map(|inner| inner.locals.iter().copied()).collect()
}

/// Every statement that may read or write `buffer`, in order.
pub(crate) fn users(program: &Program, buffer: BufferId) -> Vec<(Path, &Statement)> {
    let statements = program.walk().into_iter().filter_map(|(path, node)| match node {
        Node::Statement(statement) => Some((path, &**statement)),
        _ => None,
    });
    statements.filter(|(_, statement)| touches(statement, buffer)).collect()
}

/// Changes the statements in a node that use `buffer`. The others stay shared with copies of the program.
pub(super) fn change_users(node: &mut Node, buffer: BufferId, change: &mut dyn FnMut(&mut Statement)) {
    match node {
        Node::Statement(statement) if touches(statement, buffer) => change(Arc::make_mut(statement)),
        _ => node.bodies_mut().iter_mut().flatten().for_each(|inner| change_users(inner, buffer, change)),
    }
}

/// Changes each access to `buffer` in a node.
pub(super) fn change_accesses(node: &mut Node, buffer: BufferId, change: &dyn Fn(&mut Access)) {
    change_users(node, buffer, &mut |statement| {
        statement.accesses_mut().filter(|access| access.buffer == buffer).for_each(change);
    });
}

/// Counts each subscript from the origin of its window. That of a computed subscript is zero.
pub(super) fn rebase(access: &mut Access, windows: &[Window]) {
    for (subscript, window) in access.subscripts.iter_mut().zip(windows) {
        if let Subscript::Affine(index) = subscript {
            *index = std::mem::take(index) - window.origin.clone();
        }
    }
}

/// Room for a box of `buffer`, wherever it lies as the loops of `scope` run.
pub(super) fn windows(program: &Program, scope: &Scope, buffer: BufferId, region: &[Span]) -> Vec<Window> {
    region.iter().zip(&program.buffer(buffer).sizes).map(|(part, whole)| scope.window(part, whole)).collect()
}

/// The loop that owns a local buffer, or the empty path if no loop does.
pub(super) fn owner(program: &Program, buffer: BufferId) -> Path {
    let owns = |node: &Node| node.as_loop().is_some_and(|inner| inner.locals.contains(&buffer));
    program.walk().into_iter().find_map(|(path, node)| owns(node).then_some(path)).unwrap_or_default()
}

/// Takes a local buffer from its owner.
pub(super) fn disown(program: &mut Program, buffer: BufferId) {
    let path = owner(program, buffer);
    let locals = if path.0.is_empty() { &mut program.locals } else { &mut program.loop_at_mut(&path).locals };
    locals.retain(|&local| local != buffer);
}

/// A local buffer with the elements of `like`, and no owner yet.
pub(super) fn add_local(program: &mut Program, name: Name, like: BufferId, sizes: Vec<Index>) -> BufferId {
    let element = program.buffer(like).element;
    program.add_buffer(Buffer { name, element, sizes, storage: Storage::Local, overlaps: Vec::new() })
}

/// `wanted`, with a number after it if a buffer or a statement has that name.
pub(super) fn unused_name(program: &Program, wanted: &str) -> Name {
    let statements = program.body.iter().flat_map(Node::statements).map(|statement| statement.name);
    let taken: Vec<Name> = statements.chain(program.buffers.iter().map(|buffer| buffer.name)).collect();
    let candidates = [wanted.to_owned()].into_iter().chain((2..).map(|suffix| format!("{wanted}{suffix}")));
    let mut free = candidates.filter(|name| !taken.iter().any(|other| other.as_str() == name));
    Name::new(&free.next().expect("names do not run out"))
}

/// Refuses a name for a new buffer that another has.
pub(super) fn require_new_name(program: &Program, name: Name) -> Result {
    if program.buffers.iter().any(|buffer| buffer.name == name) {
        return Err(Diagnostic::new(format!("there is already a buffer called `{name}`")));
    }
    Ok(())
}

/// Refuses a buffer whose contents something other than this program's accesses to it can see.
pub(super) fn require_local(program: &Program, id: BufferId) -> Result {
    let buffer = program.buffer(id);
    if matches!(buffer.storage, Storage::Outer(_)) {
        return Err(Diagnostic::new(format!("`{}` is not a local buffer: it is seen afterwards", buffer.name)));
    }
    if let Some(&other) = buffer.overlaps.first() {
        let other = program.buffer(other).name;
        return Err(Diagnostic::new(format!("`{}` may share memory with `{other}`", buffer.name)));
    }
    program.body.iter().try_for_each(|node| require_subscripts(program, node, id))
}

/// Refuses a node that may reach the memory of a buffer other than by subscripts of it.
pub(super) fn require_subscripts(program: &Program, node: &Node, id: BufferId) -> Result {
    let buffer = program.buffer(id);
    for statement in node.statements() {
        let refuse = |why: String| Err(Diagnostic::new(format!("`{}` {why}", statement.name)).at(&statement.location));
        if let Action::Opaque { reads, writes, is_barrier, .. } = &statement.action
            && (reads.contains(&id)
                || writes.contains(&id)
                || *is_barrier && matches!(buffer.storage, Storage::Outer(_)))
        {
            return refuse(format!("may use any element of `{}`", buffer.name));
        }
        if let Some(&other) = buffer.overlaps.iter().find(|&&other| touches(statement, other)) {
            return refuse(format!(
                "uses `{}`, which may share memory with `{}`",
                program.buffer(other).name,
                buffer.name
            ));
        }
    }
    Ok(())
}

/// Refuses to run `moved` after `passed` if that could change what it reads.
pub(super) fn require_same_inputs(program: &Program, moved: &Statement, passed: &Node) -> Result {
    let mut inputs: Vec<BufferId> = read_by(moved).collect();
    inputs.sort_unstable();
    inputs.dedup();
    for later in passed.statements() {
        let is_changed = |&input: &BufferId| {
            let buffer = program.buffer(input);
            is_barrier(later) && matches!(buffer.storage, Storage::Outer(_))
                || written_by(later).any(|written| written == input || buffer.overlaps.contains(&written))
        };
        if let Some(input) = inputs.iter().copied().find(is_changed) {
            let (input, source, sink) = (program.buffer(input).name, moved.name, later.name);
            let message = format!("it would break the anti dependence on `{input}` from `{source}` to `{sink}`");
            return Err(Diagnostic::new(message)
                .at(&moved.location)
                .note(&later.location, "it may be overwritten here"));
        }
    }
    Ok(())
}

/// `node`, to be run only if the conditions hold.
pub(super) fn guarded(conditions: Vec<Condition>, node: Node, location: &Location) -> Node {
    if conditions.is_empty() {
        return node;
    }
    Node::Guard(Guard { conditions, bodies: [vec![node], Vec::new()], location: location.clone() })
}

/// The statement `to = from`.
pub(super) fn assignment(name: Name, to: Access, from: Term, location: &Location) -> Statement {
    Statement { name, terms: vec![from], action: Action::Store(to, TermId(0)), location: location.clone() }
}

/// Loops over a box, waiting for their body.
pub(super) struct Sweep {
    /// The element that the body is at.
    pub(super) indices: Vec<Index>,
    /// For each dimension, the loop over it, unless the box is one element wide there.
    pub(super) loops: Vec<Option<Loop>>,
    conditions: Vec<Condition>,
    location: Location,
}

impl Sweep {
    /// One over the part inside `buffer` of a box that the loop at `path` uses, to run where `scope` holds. Its loops
    /// are called `p0`, `p1` and so on, by dimension.
    pub(super) fn new(program: &mut Program, path: &Path, scope: &Scope, buffer: BufferId, region: &[Span]) -> Self {
        let location = program.loop_at(path).location.clone();
        let is_used = surely_touches(program.node(path), buffer, &mut Scope::around(program, path));
        let mut sweep = Self { indices: Vec::new(), loops: Vec::new(), conditions: Vec::new(), location };
        for (dimension, part) in region.iter().enumerate() {
            let size = program.buffer(buffer).sizes[dimension].clone();
            if part.extent().as_constant() == Some(1) {
                // Every access has this subscript, so it is in bounds if any of them runs.
                let margins = [part.start.clone(), size - part.end.clone()].into_iter();
                let unknown = margins.filter(|margin| !is_used && !scope.is_at_most(&0.into(), margin));
                sweep.conditions.extend(unknown.map(Condition::non_negative));
                sweep.indices.push(part.start.clone());
                sweep.loops.push(None);
            } else {
                let range = scope.overlap(part.clone(), Span { start: 0.into(), end: size });
                let name = program.unused_loop_name(path, &format!("p{dimension}"));
                let inner = empty_loop(program, name, range, &sweep.location);
                sweep.indices.push(inner.var.into());
                sweep.loops.push(Some(inner));
            }
        }
        sweep
    }

    /// The nest, with `statement` as its body.
    pub(super) fn around(self, statement: Statement) -> Node {
        let inside_out = self.loops.into_iter().flatten().rev();
        let nest = inside_out.fold(statement.into(), |body, inner| Loop { body: vec![body], ..inner }.into());
        guarded(self.conditions, nest, &self.location)
    }
}

/// A serial loop over `range` with no body yet.
pub(super) fn empty_loop(program: &mut Program, name: Name, range: Span, location: &Location) -> Loop {
    let (var, location) = (program.new_var(), location.clone());
    let (lower, upper) = (range.start, range.end);
    Loop { name, var, lower, upper, step: 1, mode: Mode::Serial, locals: Vec::new(), body: Vec::new(), location }
}

/// Whether every run of the node is shown to use `buffer`.
fn surely_touches(node: &Node, buffer: BufferId, scope: &mut Scope) -> bool {
    match node {
        Node::Statement(statement) => touches(statement, buffer),
        Node::Loop(inner) if scope.is_at_most(&(inner.lower.clone() + 1), &inner.upper) => {
            scope.enter(inner);
            let is_sure = inner.body.iter().any(|node| surely_touches(node, buffer, scope));
            scope.leave();
            is_sure
        }
        _ => false,
    }
}

/// The first value of the form `lower + step * n` that is not below `bound`.
pub(super) fn round_up(bound: Index, inner: &Loop) -> Index {
    let each = bound.max_choices().into_iter();
    Index::greatest(
        each.map(|bound| (bound - inner.lower.clone()).ceil_div(inner.step) * inner.step + inner.lower.clone()),
    )
}

/// The error for a buffer that a loop does not use.
pub(super) fn unused_in(program: &Program, buffer: BufferId, path: &Path) -> Diagnostic {
    let inner = program.loop_at(path);
    Diagnostic::new(format!("the loop `{}` does not use `{}`", inner.name, program.buffer(buffer).name))
        .at(&inner.location)
}
